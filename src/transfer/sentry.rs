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
const LAST_LOOK_AFTER: Duration = Duration::from_secs(1);
const SMALL_BACKLOG: u64 = 100;
const POLL: Duration = Duration::from_millis(250);

pub(super) struct Sentry<'a> {
    replay: &'a Replay,
    plan: &'a Plan,
    courier: &'a Courier<'a>,
    context: Context<'a>,
    /// Its size, until it has been observed.
    pub canary: Option<u64>,
    /// Where bounces would land.
    dlqs: BTreeSet<String>,
    backlogs_before: HashMap<Arc<str>, u64>,
    /// At the last count.
    bounces: u64,
    background: f64,
}

/// Fails unless every target has one: a canary that dies without a trace would pass for healthy.
async fn landing_places(replay: &Replay, plan: &Plan) -> Result<BTreeSet<String>> {
    let broker = &*replay.target;
    // A framework parks failures in a queue that the broker's configuration does not name.
    let mut dlqs: BTreeSet<String> =
        replay.source.dlq_on(broker).map(str::to_owned).into_iter().collect();
    for dlq in plan.origins.dlqs.iter().filter(|_| matches!(replay.source, Source::File(_))) {
        dlqs.extend(broker.describe(dlq).await.ok().map(|found| found.name));
    }
    let died_here = !dlqs.is_empty();
    let to = replay.to.as_deref().map(|to| broker.group_name(to));
    for group in to.map_or_else(|| plan.origins.groups.clone(), |to| [to].into()) {
        match broker.dlq_of(&group).await {
            Ok(dlq) => _ = dlqs.insert(dlq),
            Err(_) if died_here && plan.origins.groups.contains(&group) => {}
            Err(error) => {
                return Err(Error::refused(format!("cannot watch {group:?} for bounces"))
                    .detail(error.message)
                    .hint(
                        "give it a DLQ with `dlqctl setup`, or leave out --canary and --max-bounce",
                    ));
            }
        }
    }
    Ok(dlqs)
}

impl<'a> Sentry<'a> {
    pub async fn post(
        replay: &'a Replay,
        plan: &'a Plan,
        courier: &'a Courier<'a>,
        context: Context<'a>,
    ) -> Result<Self> {
        let broker = &*replay.target;
        let dlqs = landing_places(replay, plan).await?;
        let mut backlogs_before = HashMap::new();
        for target in plan.tally.targets.keys().filter(|_| replay.guards.canary.is_some()) {
            backlogs_before.extend(broker.load(target).await?.backlog.map(|n| (target.clone(), n)));
        }
        Ok(Self {
            replay,
            plan,
            courier,
            context,
            canary: replay.guards.canary,
            dlqs,
            backlogs_before,
            bounces: 0,
            background: 0.0,
        })
    }

    /// The watch for the next pass, if `--max-bounce` asks for one.
    pub async fn watch(&self) -> Result<Option<Watch>> {
        let Some(percent) = self.replay.guards.max_bounce.filter(|_| self.canary.is_none()) else {
            return Ok(None);
        };
        let source = self.replay.source.dlq_on(&*self.replay.target);
        let others = self.dlqs.iter().filter(|dlq| Some(dlq.as_str()) != source);
        let lookouts = Lookouts::post(&self.replay.target, others, self.context).await?;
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

    /// The last messages of a run are sent after its last look.
    pub async fn take_last_look(&mut self) -> Result<()> {
        self.context.interrupt.unless_raised(sleep(LAST_LOOK_AFTER)).await;
        let (bounces, sent) = (self.count_bounces(0).await?, self.courier.sent.get());
        let percent = self.replay.guards.max_bounce.unwrap_or(0.0);
        if exceeds(bounces, sent, percent) {
            return Err(Error::refused(format!(
                "all were sent, but more than {percent}% died again"
            ))
            .detail(format!("{bounces} of the {sent} sent are back in the DLQ"))
            .hint("fix the consumer, then run the same command again"));
        }
        Ok(())
    }

    /// Waits out `--observe`, and fails as soon as too many canaries are seen dead.
    pub async fn observe_canary(&mut self, sent_to: &BTreeMap<Arc<str>, u64>) -> Result<()> {
        self.canary = None;
        if sent_to.is_empty() {
            return Err(Error::refused("stopped: the target took none of the canary"));
        }
        let (start, observe) = (Instant::now(), self.replay.guards.observe);
        let mut waiting: Vec<&Arc<str>> = sent_to.keys().collect();
        // A count reads the whole DLQ, so it waits for a reason, and for longer each time.
        let mut earliest_count = Duration::from_secs(1);
        let mut arrived = None;
        loop {
            let lookouts =
                Lookouts::post(&self.replay.target, self.dlqs.iter(), self.context).await?;
            let watching = async {
                let mut new = 0;
                // The first count needs no reason: quick bounces are back before a lookout is posted.
                while start.elapsed() < observe
                    && (start.elapsed() < earliest_count || (arrived.is_some() && new == 0))
                {
                    let left = observe.saturating_sub(start.elapsed());
                    self.context
                        .observer
                        .status(&format!("observing the canary for {} s more", left.as_secs() + 1));
                    sleep(POLL.min(left)).await;
                    new = lookouts.arrivals().await?;
                    waiting = self.still_waiting(&waiting).await?;
                }
                Ok::<_, Error>(new)
            };
            let watched = self.context.interrupt.unless_raised(watching).await;
            lookouts.close().await?;
            let Some(new) = watched.transpose()? else { return Ok(()) };
            let is_last = start.elapsed() >= observe;
            self.judge_canary(*arrived.insert(arrived.unwrap_or(0) + new)).await?;
            if is_last {
                return self.check_consumed(&waiting).await;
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

    /// The targets whose consumers have not yet worked through to the canary. A busy queue is never
    /// quite empty, so getting back down to a small backlog counts.
    async fn still_waiting<'t>(&self, targets: &[&'t Arc<str>]) -> Result<Vec<&'t Arc<str>>> {
        let mut waiting = Vec::new();
        for target in targets {
            let usual =
                self.backlogs_before.get(*target).map_or(0, |before| SMALL_BACKLOG.min(*before));
            if self.replay.target.load(target).await?.backlog.is_some_and(|backlog| backlog > usual)
            {
                waiting.push(*target);
            }
        }
        Ok(waiting)
    }

    /// Silence from a consumer that never got the canary proves nothing.
    async fn check_consumed(&self, waiting: &[&Arc<str>]) -> Result<()> {
        match self.still_waiting(waiting).await?.first() {
            None => Ok(()),
            Some(target) => Err(Error::refused(format!(
                "stopped: nothing consumed the canary in {target:?}, or not all of it"
            ))
            .hint("start the consumer or lengthen --observe, then run the same command again")),
        }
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
