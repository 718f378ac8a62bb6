//! Showing what a replay is about to do.

use std::time::Duration;

use crate::cli::render::{count_of, duration, explain, explain_dlq, grouped};
use crate::cli::session::Session;
use crate::transfer::{Plan, Replay, Source, Tally};

const TARGETS_SHOWN: usize = 20;
/// A replay reads, sends and removes; the plan only read.
const WORK_PER_READ: u32 = 3;

pub fn only_copies(source: &Source) -> String {
    format!(
        "single messages cannot be removed from {:?}, so redrive acts as resend: the dead letters stay",
        source.name()
    )
}

/// Gives the dry run's warnings, for an operator who is about to be asked.
pub fn warn(session: &Session, plan: &Plan, is_listed: bool) {
    for (source, tally) in plan.previews() {
        match is_listed {
            true => explain_dlq(&session.ui, &source.name(), tally),
            false => explain(&session.ui, tally),
        }
    }
    explain(&session.ui, &plan.absent_ids(session.context()));
}

/// If the operator will be asked, the plan is shown even with `--quiet`.
pub async fn show(
    session: &Session,
    replay: &Replay,
    plan: &Plan,
    reading_took: Duration,
    asking: bool,
) {
    if session.ui.is_quiet() && !asking {
        return;
    }
    let (mut lines, mut total, mut dlqs) = (Vec::new(), 0, 0);
    for (source, tally) in plan.previews() {
        if tally.would_handle() > 0 && tally.error.is_none() {
            lines.extend(lines_of(source, tally, replay, asking).await);
            (total, dlqs) = (total + tally.would_handle(), dlqs + 1);
        }
    }
    if dlqs > 1 {
        lines.push(format!("in all: {} from {dlqs} DLQs", count_of(total, "dead letter")));
    }
    let guards = &replay.guards;
    let paced = guards.rate.map_or(Duration::ZERO, |it| Duration::from_secs_f64(total as f64 / it));
    // Reading a sample is mostly connecting, so its time says little about the run's.
    let is_sample = plan.previews().any(|(_, tally)| tally.sampled.is_some());
    let mut time = if is_sample { paced } else { paced.max(reading_took * WORK_PER_READ) };
    if let Some(canary) = guards.canary {
        let of_each = if dlqs > 1 { " from each DLQ" } else { "" };
        let (canary, observe) = (grouped(canary), in_words(guards.observe));
        lines.push(format!(
            "  a canary of {canary}{of_each} goes first, and is watched for {observe}"
        ));
        time = time.saturating_add(guards.observe.saturating_mul(dlqs));
    }
    let pace = guards.rate.map_or("at full speed".into(), |rate| format!("at {rate} a second"));
    if !is_sample || guards.rate.is_some() {
        let time = in_words(time.max(Duration::from_secs(1)));
        lines.push(format!("  {pace}, this takes about {time}"));
    }
    lines.iter().for_each(|line| session.ui.insist(line));
}

async fn lines_of(source: &Source, tally: &Tally, replay: &Replay, asking: bool) -> Vec<String> {
    let verb = if replay.remove && tally.removable { "move" } else { "copy" };
    let bound = match tally.sampled {
        Some(_) => "up to ",
        None if asking || tally.is_complete() => "",
        None => "at least ",
    };
    let letters = count_of(tally.would_handle(), "dead letter");
    let mut lines = vec![format!("plan: {verb} {bound}{letters} from {}", source.identity())];
    for (target, count) in tally.targets.iter().take(TARGETS_SHOWN) {
        let load = replay.target_broker.load(target).await.unwrap_or_default();
        let backlog = match (load.backlog, load.at_least) {
            (Some(backlog), _) => grouped(backlog),
            (None, 0) => "unknown".into(),
            (None, least) => format!("at least {}", grouped(least)),
        };
        let consumers = load.consumers.map_or("unknown".into(), grouped);
        lines.push(format!(
            "  {} to {target:?} (depth {backlog}, consumers {consumers})",
            grouped(*count)
        ));
    }
    if tally.targets.len() > TARGETS_SHOWN {
        let more = count_of((tally.targets.len() - TARGETS_SHOWN) as u64, "more target");
        lines.push(format!("  the rest to {more}"));
    }
    if source.dlq_on(&*replay.target_broker).is_none() {
        lines.push(format!("  on {}", replay.target_broker.identity()));
    }
    if replay.remove && !tally.removable {
        lines.push(format!("  {}", only_copies(source)));
    }
    if let Some(count) = tally.sampled.map(grouped) {
        lines.push(format!("  only the first {count} were read; --dry-run reads them all"));
    }
    if tally.skipped() > 0 {
        lines.push(format!("  {} will be skipped", grouped(tally.skipped())));
    }
    lines
}

fn in_words(time: Duration) -> String {
    duration(time.as_millis().try_into().unwrap_or(u64::MAX))
}
