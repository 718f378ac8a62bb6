//! What export and purge share: showing the plan, asking, and adding up the DLQs.

use super::changing::Consent;
use super::render::{count_of, explain};
use super::retention::prune_backups;
use super::session::Session;
use crate::broker::Verdict;
use crate::error::{Error, Result};
use crate::shell::is_standard_stream;
use crate::transfer::{Action, Destination, Export, Fate, Intent, Job, Report, Source, Tally};

pub async fn ask_and_run(session: &Session, job: Job, consent: &Consent) -> Result<Report> {
    let (ui, context) = (&session.ui, session.context());
    let removes = matches!(job.action, Action::Export(Export { remove: true, .. }));
    let archive_is_on_stdout = matches!(&job.action,
        Action::Export(Export { to: Destination::File(path), .. }) if is_standard_stream(path));
    let intent = match consent.intent() {
        Intent::Ask if !removes => Intent::Proceed,
        intent => intent,
    };
    if intent != Intent::Ask && !archive_is_on_stdout {
        ui.show_fates();
    }
    let plan = job.plan(intent, context).await?;
    if intent == Intent::Ask && plan.is_sound(context) {
        let backup = plan.archive().unwrap_or_default();
        for (source, tally) in plan.previews() {
            explain(ui, tally);
            let letters = count_of(tally.of(&[Fate::WouldRemove]), "dead letter");
            ui.insist(format_args!("plan: remove {letters} from {}", source.identity()));
            ui.insist(format_args!("  each is saved first, to {}", backup.display()));
        }
        if plan.previews().any(|(_, tally)| tally.would_handle() > 0) {
            consent.obtain(session).await?;
        }
        ui.show_fates();
    }
    plan.execute(context).await.inspect(|report| prune_backups(session, report))
}

/// Explains each DLQ's trouble, if there are several, and adds up their tallies.
pub fn total(session: &Session, parts: &[(Source, Tally)]) -> Tally {
    if let [(_, only)] = parts {
        return only.clone();
    }
    let mut total = Tally::default();
    total.verdict = Some(Verdict::Complete);
    let mut failures = 0;
    for (source, tally) in parts {
        explain(&session.ui, tally);
        if let Some(error) = &tally.error {
            let message = format!("{}: {error}", source.name());
            session.ui.error(&Error { message, ..error.clone() });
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
