//! What every changing command does first and last: ask, and keep a record.

use std::io::IsTerminal;

use clap::Args;

use super::exit::Exit;
use super::session::{Access, Session};
use crate::broker::ScanOptions;
use crate::error::{Error, Result};
use crate::transfer::{Limits, Run, RunRecord, Source, Tally};

#[derive(Args)]
pub struct Consent {
    /// Show what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,

    /// Do not ask; needed when there is no terminal
    #[arg(short, long)]
    pub yes: bool,
}

impl Consent {
    pub fn access(&self) -> Access {
        if self.dry_run { Access::Look } else { Access::Change }
    }

    pub fn will_ask(&self) -> bool {
        !self.yes && !self.dry_run
    }

    /// Fails if there is a question to ask and no one to answer it.
    pub fn check_terminal(&self, command: &str) -> Result<()> {
        if self.will_ask() && !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
            return Err(Error::usage(format!(
                "{command} changes things, and there is no terminal to ask on"
            ))
            .hint("add --yes, or --dry-run to see what it would do"));
        }
        Ok(())
    }

    /// Asks, unless `--yes` has answered.
    pub async fn obtain(&self, session: &Session) -> Result<()> {
        if !self.will_ask() {
            return Ok(());
        }
        session.ui.prompt("Go ahead? [y/N] ");
        let answer = session.blocking(|| std::io::stdin().lines().next()?.ok()).await?;
        match answer.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::refused("cancelled; nothing was changed")),
        }
    }
}

#[derive(Args)]
pub struct Batching {
    /// Messages per batch [default: 500 from RabbitMQ, else 250]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    batch_size: Option<u32>,

    /// Most messages unsettled at once; a crash duplicates no more than this
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    max_in_flight: u32,
}

impl Batching {
    pub fn limits(&self, source: &Source) -> Limits {
        let batch_size = match (self.batch_size, source) {
            (Some(size), _) => size as usize,
            (None, Source::Queue { broker, .. }) => broker.batch_size(),
            (None, Source::File(_)) => ScanOptions::BATCH_SIZE,
        };
        Limits { batch_size, max_in_flight: self.max_in_flight as usize }
    }
}

/// `source` under the broker's own name for it, so that every spelling shares a lock and a history.
pub async fn canonical(source: Source, session: &Session) -> Result<Source> {
    let Source::Queue { broker, dlq } = source else { return Ok(source) };
    let dlq = session.interruptible(broker.dlq_name(&dlq)).await?;
    Ok(Source::Queue { broker, dlq })
}

pub fn new_record(command: &str, source: &Source, selection: &[String]) -> RunRecord {
    let variable = |names: &[&str]| names.iter().find_map(|name| std::env::var(name).ok());
    let user = variable(&["SUDO_USER", "USER", "LOGNAME", "USERNAME"]);
    let started = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    RunRecord {
        id: format!("{started}-{:06x}", fastrand::u32(..1 << 24)),
        who: user.unwrap_or_else(numeric_user),
        command: command.to_owned(),
        source: source.identity(),
        selection: selection.join(" "),
        ..RunRecord::default()
    }
}

/// Containers often set no user name.
fn numeric_user() -> String {
    #[cfg(unix)]
    return format!("uid {}", rustix::process::getuid().as_raw());
    #[cfg(not(unix))]
    "unknown".to_owned()
}

/// Closes the run's record in the history.
pub fn end_run(session: &Session, run: &Run, tally: &mut Tally) {
    let outcome = session.exit(Exit::of_tally(tally)).outcome();
    if let Err(error) = run.end(outcome, tally) {
        tally.fail(error);
    }
}
