//! `dlqctl resend` and `dlqctl redrive`

mod options;
mod plan;
mod result;
mod state;

use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use clap::Args;

use self::options::Options;
use self::state::LastingState;
use super::exit::Exit;
use super::metrics::Metrics;
use super::report::{ResultPrinter, Verb};
use super::retention::prune_backups;
use super::selection::Selection;
use super::session::Session;
use crate::archive;
use crate::broker::Broker;
use crate::error::{Error, ErrorKind, Result};
use crate::model::now;
use crate::select::{Criteria, RowChoice, chosen_rows};
use crate::shell::shell_quote;
use crate::transfer::{Action, Backoff, Fate, Job, Observer, Replay, Source, Sources};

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
  dlqctl redrive orders.dlq --cause c41d09e7a2 --canary 20 --max-bounce 5
  dlqctl redrive --all --backoff 1h --max-redrives 5 --yes --quiet
  dlqctl redrive orders.dlq --ids-from ticket.txt --edit '.currency = \"EUR\"'")]
pub struct Redrive {
    #[command(flatten)]
    options: Options,
}

impl Resend {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        run(session, &self.options, "resend", false).await
    }
}

impl Redrive {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        run(session, &self.options, "redrive", true).await
    }
}

async fn run(session: &Session, options: &Options, command: &str, remove: bool) -> Result<Exit> {
    let mut metrics = Metrics::default();
    let result = replay(session, options, command, remove, &mut metrics).await;
    if options.consent.dry_run {
        return result;
    }
    let succeeded = result.as_ref().is_ok_and(|exit| session.exit(*exit) == Exit::DONE);
    let saved = options.metrics_file.save(&mut metrics, command, succeeded);
    result.and_then(|exit| saved.map(|()| exit))
}

async fn replay(
    session: &Session,
    options: &Options,
    command: &str,
    remove: bool,
    metrics: &mut Metrics,
) -> Result<Exit> {
    let (ui, consent, context) = (&session.ui, &options.consent, session.context());
    options.encryption.apply_to(options.backup.as_deref())?;
    let state = LastingState::before_the_run(session);
    let (job, replay, knows_every_dlq) =
        connect_and_build_job(session, options, command, remove).await?;
    let is_listed = matches!(job.sources, Sources::Listed(..));
    let (mut printer, started) =
        (ResultPrinter::start(Verb::Sent, consent.dry_run), Instant::now());
    printer.suggests_again = replay.backoff.is_none();
    if consent.dry_run {
        ui.show_fates();
    }
    ui.show_diffs(consent.dry_run || consent.will_ask());
    let plan = job.plan(consent.intent(), context).await?;
    ui.show_diffs(false);

    let is_previewed = plan.previews().next().is_some();
    if !plan.is_sound(context) && !ui.shows_fates() {
        ui.show_fates();
        let missing = plan.previews().flat_map(|(_, tally)| tally.missing_ids());
        missing.for_each(|(id, why)| ui.note_fate(id, Fate::NotFound, Some(why)));
    } else if plan.is_sound(context) && plan.previews().any(|(_, it)| it.would_handle() > 0) {
        if consent.will_ask() {
            plan::warn(session, &plan, is_listed);
        }
        plan::show(session, &replay, &plan, started.elapsed(), consent.will_ask()).await;
        consent.obtain(session).await?;
    }
    if !consent.dry_run && plan.is_sound(context) {
        printer.restart_clock();
    }
    ui.show_fates();
    let report = plan.execute(context).await?;
    prune_backups(session, &report);

    for (source, tally) in &report.tallies {
        result::add_metrics(metrics, source, tally);
        if remove && !tally.removable && !is_previewed && tally.confirmed() > 0 {
            ui.say(plan::only_copies(source));
        }
    }
    // If nothing was sent, a file of the backup's name may be someone else's.
    let has_sent = report
        .tallies
        .iter()
        .any(|(_, it)| it.confirmed() + it.of(&[Fate::InDoubt, Fate::Rejected]) > 0);
    let is_saved = |path: &&PathBuf| has_sent && archive::exists(path).unwrap_or(false);
    if let Some(originals) = report.archive.as_ref().filter(is_saved) {
        printer.extra.insert("backup".into(), originals.to_string_lossy().into());
        ui.say(format_args!("the originals are in {}", originals.display()));
    }
    let mut tally = match (&report.tallies[..], is_listed) {
        ([(_, only)], false) => {
            printer.extra.extend(report.runs.first().map(|id| ("run".into(), (**id).into())));
            only.clone()
        }
        _ => result::total(session, &mut printer, &report),
    };
    let may_forget_waits =
        replay.backoff.is_some() && !consent.dry_run && state.warn(session, &tally);
    if !knows_every_dlq {
        tally.verdict = None;
    }
    printer.destination = result::destination(&tally);
    let exit = printer.end(session, tally)?;
    Ok(if may_forget_waits { Exit::PARTIAL } else { exit })
}

/// The flag is false if the broker could not list every DLQ.
async fn connect_and_build_job(
    session: &Session,
    options: &Options,
    command: &str,
    remove: bool,
) -> Result<(Job, Replay, bool)> {
    let Options { selection, all, consent, edit, rewrite, .. } = options;
    let mut criteria = selection.criteria(session).await?;
    let (sources, knows_every_dlq) =
        selection.sources(session, all, consent.access(), &mut criteria).await?;
    match &sources {
        Sources::One(Source::File(path)) => refuse_marks(path, &criteria, session).await?,
        Sources::One(source) if !remove => selection.warn_of_work_queue(session, source).await,
        _ => {}
    }
    if options.guards().expect.is_some() && !knows_every_dlq {
        return Err(Error::refused("cannot check --expect: not every DLQ can be seen")
            .hint("name one DLQ, or leave out --expect"));
    }
    let replay = Replay {
        target_broker: connect_target(session, options, &sources).await?,
        to: options.to.clone(),
        remove,
        edit: edit.clone().or(rewrite.clone()),
        backup: options.backup.clone(),
        again: options.again,
        max_redrives: options.max_redrives,
        backoff: options.backoff.map(|first_wait| Backoff { first_wait, now: now() }),
        guards: options.guards(),
    };
    consent.check_terminal(command)?;
    let job = Job {
        sources,
        allow_work_queue: selection.allow_work_queue,
        criteria,
        action: Action::Replay(replay.clone()),
        batching: options.batching.get(),
        command: command.to_owned(),
        options: [
            Selection::describe(session),
            session.as_typed("edit", "edit"),
            session.as_typed("rewrite", "rewrite"),
            session.as_typed("backoff", "backoff"),
        ]
        .concat(),
    };
    Ok((job, replay, knows_every_dlq))
}

/// An export in which someone has marked rows is not sent whole, unless a list says which to send.
async fn refuse_marks(path: &Path, criteria: &Criteria, session: &Session) -> Result<()> {
    if criteria.only.is_some() || !criteria.ids.is_empty() {
        return Ok(());
    }
    let file = path.to_owned();
    match session
        .interrupt
        .blocking(move || chosen_rows(&file, &RowChoice::AllUnlessMarked))
        .await?
    {
        Err(Error { kind: ErrorKind::Usage, message, hint: Some(hint), .. }) => {
            let file = shell_quote(&path.to_string_lossy()).to_string();
            Err(Error::usage(format!("will not send all of {file}: {message}"))
                .hint(format!("add --only {file}; then {hint}")))
        }
        // The scan reports a file that cannot be read.
        _ => Ok(()),
    }
}

async fn connect_target(
    session: &Session,
    options: &Options,
    sources: &Sources,
) -> Result<Arc<dyn Broker>> {
    let (to, access) = (&options.to, options.consent.access());
    match (&options.to_broker, sources) {
        (None, Sources::One(Source::Queue { broker, .. }) | Sources::Listed(broker, _)) => {
            Ok(broker.clone())
        }
        (None, Sources::One(Source::File(_))) => session.connect(&[to], access).await,
        (Some(name), _) => session.connect_other(name, to, access).await,
    }
}
