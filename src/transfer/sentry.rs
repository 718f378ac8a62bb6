//! The verdicts of `--canary` and `--max-bounce`, reached between passes while nothing is held.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::bounce::{Lookouts, Suspicion, Watch, exceeds};
use super::courier::Courier;
use super::{Context, Plan, Replay, Source, read};
use crate::error::{Error, Result};
use crate::model::{DeadLetter, Fingerprint, Millis};
use crate::select::Criteria;

/// How far a broker's clock may lag before a bounce without a stamp is taken for an old message.
const CLOCK_SKEW: Millis = 2000;
const POLL: Duration = Duration::from_millis(250);

pub(super) struct Sentry<'a> {
    replay: &'a Replay,
    plan: &'a Plan,
    courier: &'a Courier<'a>,
    context: Context<'a>,
    /// Where bounces would land.
    dlqs: BTreeSet<String>,
    backlogs_before: HashMap<Arc<str>, u64>,
    /// At the last count.
    bounces: u64,
    background: f64,
}

impl<'a> Sentry<'a> {
    pub async fn post(
        replay: &'a Replay,
        plan: &'a Plan,
        courier: &'a Courier<'a>,
        context: Context<'a>,
    ) -> Result<Self> {
        let broker = &*replay.target;
        let mut dlqs: BTreeSet<String> =
            replay.source.dlq_on(broker).map(str::to_owned).into_iter().collect();
        let groups =
            replay.to.as_ref().map_or_else(|| plan.groups.clone(), |to| [to.clone()].into());
        for group in &groups {
            dlqs.extend(broker.dlq_of(group).await.ok());
        }
        // A framework parks failures in a queue that the broker's configuration does not name.
        for dlq in plan.dlqs.iter().filter(|_| matches!(replay.source, Source::File(_))) {
            dlqs.extend(broker.describe(dlq).await.ok().map(|found| found.name));
        }
        if dlqs.is_empty() {
            return Err(Error::refused("cannot watch for bounces: the target has no DLQ")
                .hint("give it one with `dlqctl setup`, or leave out --canary and --max-bounce"));
        }
        let mut backlogs_before = HashMap::new();
        for target in plan.tally.targets.keys().filter(|_| replay.guards.canary.is_some()) {
            backlogs_before.extend(broker.load(target).await?.backlog.map(|n| (target.clone(), n)));
        }
        Ok(Self {
            replay,
            plan,
            courier,
            context,
            dlqs,
            backlogs_before,
            bounces: 0,
            background: 0.0,
        })
    }

    /// The watch for the next pass, if `--max-bounce` asks for one.
    pub async fn watch(&self) -> Result<Option<Watch>> {
        let Some(percent) = self.replay.guards.max_bounce else { return Ok(None) };
        let source = self.replay.source.dlq_on(&*self.replay.target);
        let others = self.dlqs.iter().filter(|dlq| Some(dlq.as_str()) != source);
        let lookouts = Lookouts::post(&*self.replay.target, others).await?;
        Ok(Some(Watch::new(
            percent,
            self.background,
            source.is_some(),
            lookouts,
            self.courier.sent.get(),
        )))
    }

    pub async fn investigate(&mut self, suspicion: Suspicion, watch: &Watch) -> Result<()> {
        let percent = self.replay.guards.max_bounce.unwrap_or(0.0);
        let total = self.count_bounces(self.bounces + suspicion.arrivals).await?;
        let new = total.saturating_sub(std::mem::replace(&mut self.bounces, total));
        if exceeds(new.min(suspicion.arrivals), suspicion.sent, percent) {
            let sent = self.courier.sent.get();
            return Err(Error::refused(format!(
                "stopped: more than {percent}% of the latest messages died again"
            ))
            .detail(format!("{total} of the {sent} sent are back in the DLQ"))
            .hint("fix the consumer, then run the same command again"));
        }
        self.background = watch.background_after(new);
        Ok(())
    }

    /// Waits out `--observe`, and fails as soon as too many canaries are seen dead.
    pub async fn observe_canary(&mut self, sent_to: &BTreeMap<Arc<str>, u64>) -> Result<()> {
        let start = Instant::now();
        let observe = self.replay.guards.observe;
        // A count reads the whole DLQ, so it waits for a reason, and for longer each time.
        let mut earliest_count = Duration::from_secs(1);
        let mut arrived = None;
        loop {
            let lookouts = Lookouts::post(&*self.replay.target, self.dlqs.iter()).await?;
            let mut new = 0;
            // The first count is unconditional: quick bounces are back before a lookout is posted.
            while self.context.interrupt.exit_code().is_none()
                && start.elapsed() < observe
                && (start.elapsed() < earliest_count || (arrived.is_some() && new == 0))
            {
                let left = observe.saturating_sub(start.elapsed());
                self.context
                    .observer
                    .status(&format!("observing the canary for {} s more", left.as_secs() + 1));
                sleep(POLL.min(left)).await;
                new = lookouts.arrivals().await?;
            }
            lookouts.close().await?;
            if self.context.interrupt.exit_code().is_some() {
                return Ok(());
            }
            let is_last = start.elapsed() >= observe;
            self.judge_canary(*arrived.insert(arrived.unwrap_or(0) + new)).await?;
            if is_last {
                return self.check_consumed(sent_to).await;
            }
            earliest_count = start.elapsed() * 3;
        }
    }

    async fn judge_canary(&mut self, arrivals: u64) -> Result<()> {
        let sent = self.courier.sent.get();
        self.bounces = self.count_bounces(arrivals).await?;
        if exceeds(self.bounces, sent, self.replay.guards.max_bounce.unwrap_or(0.0)) {
            return Err(Error::refused(format!(
                "stopped: {} of {sent} canary messages died again",
                self.bounces
            ))
            .hint("fix the consumer, then run the same command again"));
        }
        Ok(())
    }

    /// Silence from a consumer that never got the canary proves nothing.
    async fn check_consumed(&self, sent_to: &BTreeMap<Arc<str>, u64>) -> Result<()> {
        self.context.observer.status("");
        for (target, sent) in sent_to {
            let load = self.replay.target.load(target).await?;
            let (Some(before), Some(backlog)) = (self.backlogs_before.get(target), load.backlog)
            else {
                continue;
            };
            if backlog >= before + sent || (backlog > 0 && load.consumers == Some(0)) {
                return Err(Error::refused(format!(
                    "stopped: nothing consumed the canary in {target:?}"
                ))
                .detail(format!("its backlog went from {before} to {backlog}"))
                .hint(
                    "start the consumer or lengthen --observe, then run the same command again",
                ));
            }
        }
        Ok(())
    }

    /// This run's bounces. Where a DLQ cannot be seen whole, at least `arrivals`.
    async fn count_bounces(&self, arrivals: u64) -> Result<u64> {
        self.context.observer.status("counting bounces");
        let (mut bounces, mut saw_all) = (0, true);
        for dlq in &self.dlqs {
            let source = Source::Queue { broker: self.replay.target.clone(), dlq: dlq.clone() };
            let context = Context { observer: &(), ..self.context };
            let tally = read(&source, Criteria::default(), context, |letter| {
                bounces += u64::from(self.is_bounce(letter));
                Ok(ControlFlow::Continue(()))
            })
            .await?;
            saw_all &= tally.is_complete();
            tally.error.map_or(Ok(()), Err)?;
        }
        self.context.observer.status("");
        Ok(if saw_all { bounces } else { bounces.max(arrivals) })
    }

    /// A broker-side move, or a message with no room for it, goes without the stamp.
    fn is_bounce(&self, letter: &DeadLetter) -> bool {
        let was_planned = || {
            self.plan.selected.as_ref().is_some_and(|plan| plan.contains(Fingerprint::of(letter)))
        };
        self.courier.bears_our_stamp(letter)
            || (letter.died_at.is_none_or(|at| at >= self.courier.started_at - CLOCK_SKEW)
                && self.courier.sent_likenesses.borrow().contains(&self.courier.likeness(letter))
                && !was_planned())
    }
}
