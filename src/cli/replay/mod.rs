//! `dlqctl resend` and `dlqctl redrive`

mod options;
mod plan;

use std::path::Path;
use std::sync::Arc;

use clap::Args;
use tempfile::NamedTempFile;

use self::options::Options;
use super::changing::{canonical, end_run, new_record};
use super::exit::Exit;
use super::render::count_of;
use super::report::{Report, Verb, blame_archive};
use super::selection::option;
use super::session::Session;
use crate::broker::Broker;
use crate::error::{Error, Result};
use crate::shell::is_standard_stream;
use crate::transfer::{Fate, Journal, Observer, Plan, Replay, Source, Tally};

/// Send copies back to the group that failed; the dead letters stay
#[derive(Args)]
#[command(after_help = "\
Examples:
  dlqctl resend --group orders --since 2h
  dlqctl resend --file dead.csv --id 7f3a9c --yes
  dlqctl resend --file dead.csv --to-broker staging --to orders --yes")]
pub struct Resend {
    #[command(flatten)]
    options: Options,
}

/// Move dead letters back to the group that failed; each is removed once its copy is safe
#[derive(Args)]
#[command(after_help = "\
Examples:
  dlqctl redrive orders.dlq --dry-run
  dlqctl redrive orders.dlq --cause c41d09e7a2 --canary 20 --rate 200 --max-bounce 5
  dlqctl redrive orders.dlq --ids-from ticket.txt --expect 200 --edit '.currency = \"EUR\"' --yes")]
pub struct Redrive {
    #[command(flatten)]
    options: Options,
}

impl Resend {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        replay(session, &self.options, "resend", false).await
    }
}

impl Redrive {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        replay(session, &self.options, "redrive", true).await
    }
}

async fn replay(session: &Session, options: &Options, command: &str, remove: bool) -> Result<Exit> {
    let consent = &options.consent;
    let mut replay = assemble(session, options, command, remove).await?;
    let needs_plan = consent.dry_run || consent.will_ask() || replay.guards.need_a_plan();
    let named_source = replay.source.clone();
    let _spool = if needs_plan && !consent.dry_run {
        spool(session, &mut replay.source).await?
    } else {
        None
    };
    let mut report = Report::start(Verb::Sent, consent.dry_run);
    let mut plan = None;
    if needs_plan {
        let (made, refusal) = make_plan(session, options, &replay).await?;
        if consent.dry_run || refusal.is_some() || session.interrupt.exit_code().is_some() {
            return end(session, report, &named_source, ended_with_plan(session, made, refusal));
        }
        if made.tally.ready() > 0 || !made.tally.is_complete() {
            consent.obtain(session).await?;
        }
        plan = Some(made);
    }

    report.restart_clock();
    session.ui.show_outcomes();
    let run = replay
        .journal
        .as_ref()
        .ok_or_else(|| Error::failed("the journal is not open"))?
        .begin(&replay.record)?;
    let (mut tally, removable) = replay.run(plan.as_ref(), run.clone(), session.context()).await;
    blame_archive(&named_source, &mut tally);
    end_run(session, &run, &mut tally);
    if remove && !removable && !needs_plan && tally.confirmed() > 0 {
        session.ui.say(plan::only_copies(&named_source));
    }
    report.extra.insert("run".into(), replay.record.id.clone().into());
    if let Some(originals) = replay.record.backup.as_deref().filter(|path| Path::new(path).exists())
    {
        report.extra.insert("backup".into(), originals.into());
        session.ui.say(format_args!("the originals are in {originals}"));
    }
    end(session, report, &named_source, tally)
}

/// With the reason, if any, not to go on.
async fn make_plan(
    session: &Session,
    options: &Options,
    replay: &Replay,
) -> Result<(Plan, Option<Error>)> {
    let (ui, consent) = (&session.ui, &options.consent);
    if consent.dry_run {
        ui.show_outcomes();
    }
    ui.show_diffs(consent.dry_run || consent.will_ask());
    let started = std::time::Instant::now();
    let plan = replay.plan(session.context()).await?;
    ui.show_diffs(false);
    let refusal = plan.tally.error.clone().or_else(|| plan.check_expectation(replay).err());
    if refusal.is_none() && plan.tally.ready() > 0 && session.interrupt.exit_code().is_none() {
        plan::show(session, replay, &plan, started.elapsed(), consent.will_ask()).await;
    }
    Ok((plan, refusal))
}

fn ended_with_plan(
    session: &Session,
    Plan { mut tally, .. }: Plan,
    refusal: Option<Error>,
) -> Tally {
    if !session.ui.shows_outcomes() {
        session.ui.show_outcomes();
        tally.missing_ids().for_each(|(id, why)| session.ui.outcome(id, Fate::NotFound, Some(why)));
    }
    tally.error = refusal;
    tally
}

fn end(session: &Session, mut report: Report, source: &Source, mut tally: Tally) -> Result<Exit> {
    blame_archive(source, &mut tally);
    report.destination = match tally.targets.keys().collect::<Vec<_>>()[..] {
        [only] => format!("to {only:?}"),
        ref several => format!("to {}", count_of(several.len() as u64, "target")),
    };
    report.end(session, tally)
}

async fn assemble(
    session: &Session,
    options: &Options,
    command: &str,
    remove: bool,
) -> Result<Replay> {
    let Options { selection, to, consent, .. } = options;
    let mut criteria = selection.criteria(session).await?;
    let source = selection.source(session, consent.access(), &mut criteria).await?;
    let target = connect_target(session, options, &source).await?;
    consent.check_terminal(command)?;
    let source = canonical(source, session).await?;

    let (state, mut words) = (session.state(), selection.describe());
    words.extend(options.edit.iter().map(|edit| option("edit", &edit.text)));
    let mut record = new_record(command, &source, &words);
    record.target = format!("{} {}", target.identity(), to.as_deref().unwrap_or("(each group)"));
    record.cluster = session.interruptible(target.cluster()).await?;
    if options.edit.is_some() && !consent.dry_run {
        let path = state.backup_path(&record.id, true)?;
        record.backup = Some(std::path::absolute(path).unwrap_or_default().display().to_string());
    }
    let journal = if consent.dry_run {
        Journal::open_if_present(&state)?
    } else {
        Some(Journal::open(&state)?)
    };
    Ok(Replay {
        limits: options.batching.limits(&source),
        source,
        criteria,
        target,
        to: to.clone(),
        remove,
        edit: options.edit.as_ref().map(|edit| edit.value.clone()),
        again: options.again,
        max_redrives: options.max_redrives,
        rate: options.rate,
        guards: options.guards(),
        record,
        state,
        journal,
    })
}

async fn connect_target(
    session: &Session,
    options: &Options,
    source: &Source,
) -> Result<Arc<dyn Broker>> {
    let (to, access) = (&options.to, options.consent.access());
    match (&options.to_broker, source) {
        (None, Source::Queue { broker, .. }) => Ok(broker.clone()),
        (None, Source::File(_)) => session.connect(&[to], access).await,
        (Some(name), _) => session.connect_other(name, to, access).await,
    }
}

/// A plan reads the source twice, so a pipe is saved to a temporary file first.
async fn spool(session: &Session, source: &mut Source) -> Result<Option<NamedTempFile>> {
    let Source::File(path) = source else { return Ok(None) };
    let is_stdin = is_standard_stream(path);
    if !is_stdin && (path.is_file() || path.is_dir() || !path.exists()) {
        return Ok(None);
    }
    let input = path.clone();
    let copy = move || {
        let mut file = NamedTempFile::with_prefix("dlqctl-input-")?;
        match is_stdin {
            true => std::io::copy(&mut std::io::stdin(), &mut file)?,
            false => std::io::copy(&mut std::fs::File::open(input)?, &mut file)?,
        };
        Ok::<_, std::io::Error>(file)
    };
    let file = session.blocking(copy).await?.map_err(|cause| Error::file("buffer", path, cause))?;
    *path = file.path().to_owned();
    Ok(Some(file))
}
