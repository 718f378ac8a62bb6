//! What export and purge share: plan, ask, write each DLQ, and keep the record.

use super::changing::{Consent, end_run};
use super::render::{count_of, explain};
use super::report::blame_archive;
use super::session::Session;
use crate::broker::Verdict;
use crate::error::{Error, Result};
use crate::model::Multiset;
use crate::transfer::{Journal, RunRecord, Store, StoreTarget, Tally};

pub struct Job<'a> {
    pub store: Store<'a>,
    /// For the history; used only if messages are removed.
    pub record: RunRecord,
}

pub struct Outcome {
    pub tally: Tally,
    /// Each DLQ's name and tally.
    pub parts: Vec<(String, Tally)>,
}

/// One DLQ that fails does not stop the others.
pub async fn store_all(
    session: &Session,
    jobs: &[Job<'_>],
    mut target: StoreTarget,
    consent: &Consent,
) -> Result<Outcome> {
    let removing = jobs.iter().any(|job| job.store.remove) && !consent.dry_run;
    let mut plans: Vec<Option<Multiset>> = vec![None; jobs.len()];
    if removing && consent.will_ask() {
        plans = plan_and_ask(session, jobs, &target, consent).await?;
    }
    if !target.is_stdout() {
        session.ui.show_outcomes();
    }
    let journal = removing.then(|| Journal::open(&session.state())).transpose()?;
    let (mut parts, mut runs) = (Vec::new(), Vec::new());
    for (job, plan) in
        jobs.iter().zip(plans).take_while(|_| session.interrupt.exit_code().is_none())
    {
        runs.extend(journal.as_ref().map(|journal| journal.begin(&job.record)).transpose()?);
        let result = if consent.dry_run {
            job.store.dry_run(&target, session.context()).await.map(|(tally, _)| tally)
        } else {
            job.store.run(&mut target, plan, session.context()).await
        };
        parts.push((job.store.source.name(), result.unwrap_or_else(Tally::failed_with)));
    }
    // A file is worth having if any DLQ was read to its end, and the run was not cut short.
    let reached_end =
        parts.iter().any(|(_, tally)| tally.verdict.is_some() && tally.error.is_none());
    let finished = reached_end && session.interrupt.exit_code().is_none();
    let is_file = matches!(target, StoreTarget::File { .. }) && !target.is_stdout();
    let closed = target.close(finished).await;
    for (index, (job, (_, tally))) in jobs.iter().zip(&mut parts).enumerate() {
        if is_file && (!finished || closed.is_err()) {
            tally.discard_written();
        }
        if let Err(error) = &closed {
            tally.fail(error.clone());
        }
        blame_archive(job.store.source, tally);
        if let Some(run) = runs.get(index) {
            end_run(session, run, tally);
        }
    }
    Ok(Outcome { tally: total(session, &parts), parts })
}

async fn plan_and_ask(
    session: &Session,
    jobs: &[Job<'_>],
    target: &StoreTarget,
    consent: &Consent,
) -> Result<Vec<Option<Multiset>>> {
    let (mut plans, mut has_work) = (Vec::new(), false);
    for Job { store, record } in jobs {
        let (mut tally, plan) = store.dry_run(target, session.context()).await?;
        session.interruptible(async { tally.error.take().map_or(Ok(()), Err) }).await?;
        explain(&session.ui, &tally);
        let at_least = if plan.is_some() { "" } else { "at least " };
        let letters = count_of(tally.ready(), "dead letter");
        session.ui.insist(format_args!("plan: remove {at_least}{letters} from {}", record.source));
        session.ui.insist(format_args!(
            "  each is saved first, to {}",
            record.backup.as_deref().unwrap_or_default()
        ));
        has_work |= tally.ready() > 0 || plan.is_none();
        plans.push(plan);
    }
    if has_work {
        consent.obtain(session).await?;
    }
    Ok(plans)
}

fn total(session: &Session, parts: &[(String, Tally)]) -> Tally {
    if let [(_, only)] = parts {
        return only.clone();
    }
    let mut total = Tally::default();
    total.verdict = Some(Verdict::Complete);
    let mut failures = 0;
    for (name, tally) in parts {
        explain(&session.ui, tally);
        if let Some(error) = &tally.error {
            session.ui.error(&Error { message: format!("{name}: {error}"), ..error.clone() });
            failures += 1;
        }
        total.absorb(tally);
    }
    if failures == parts.len()
        && let Some(error) = parts.first().and_then(|(_, tally)| tally.error.as_ref())
    {
        total.fail(Error {
            message: "no DLQ could be exported".into(),
            details: Vec::new(),
            hint: None,
            ..*error
        });
    }
    total
}
