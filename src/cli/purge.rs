//! `dlqctl purge`

use std::path::PathBuf;

use clap::Args;

use super::changing::{Batching, Consent, canonical, new_record};
use super::exit::Exit;
use super::report::{Report, Verb};
use super::selection::Selection;
use super::session::Session;
use super::storing::{Job, store_all};
use crate::archive::WriteOptions;
use crate::error::Result;
use crate::shell::shell_quote;
use crate::transfer::{Store, StoreTarget};

/// Remove dead letters, after saving them to an archive
#[derive(Args)]
#[command(after_help = "\
Examples:
  dlqctl purge orders.dlq --cause c41d09e7a2
  dlqctl purge --group orders --until 30d --backup old.csv.zst --yes")]
pub struct Purge {
    #[command(flatten)]
    selection: Selection,

    /// Where to save them [default: a new file in the state directory]
    #[arg(long, alias = "out", value_name = "PATH")]
    backup: Option<PathBuf>,

    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    batching: Batching,
}

impl Purge {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let mut report = Report::start(Verb::Written, self.consent.dry_run);
        let mut criteria = self.selection.criteria(session).await?;
        let source = self.selection.source(session, self.consent.access(), &mut criteria).await?;
        self.consent.check_terminal("purge")?;
        let (source, state) = (canonical(source, session).await?, session.state());
        let mut record = new_record("purge", &source, &self.selection.describe());
        let path = match &self.backup {
            Some(path) => path.clone(),
            None => state.backup_path(&record.id, !self.consent.dry_run)?,
        };
        let backup = std::path::absolute(&path).unwrap_or_default().display().to_string();
        record.backup = Some(backup.clone());

        let store = Store {
            source: &source,
            criteria,
            remove: true,
            limits: self.batching.limits(&source),
            state: &state,
        };
        let target =
            StoreTarget::file(&path, WriteOptions { durable: true, ..WriteOptions::default() });
        if self.backup.is_some() {
            target.check()?;
        }
        let tally =
            store_all(session, &[Job { store, record }], target, &self.consent).await?.tally;
        let is_saved = tally.confirmed() > 0;
        if !is_saved && self.backup.is_none() && tally.is_complete() {
            // Cron would otherwise pile up empty backups.
            _ = std::fs::remove_file(&path);
        }
        report.destination = format!("to {backup}");
        report.extra.insert("backup".into(), is_saved.then_some(&*backup).into());
        let exit = report.end(session, tally)?;
        if is_saved {
            // As it was typed, since a queue's URL also names its broker.
            let dlq = self.selection.queue.clone().unwrap_or_else(|| source.name());
            let (file, dlq) = (shell_quote(&backup), shell_quote(&dlq));
            let dlqctl = session.invocation();
            session
                .ui
                .say(format_args!("to put them back: {dlqctl} resend --file {file} --to {dlq}"));
        }
        Ok(exit)
    }
}
