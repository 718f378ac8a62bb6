//! `--canary` and `--max-bounce`: counting a run's own bounces, between passes while nothing is held.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::arrivals::{ArrivalCounters, ArrivalMonitor, ArrivalSpike, exceeds};
use super::sent::SentSoFar;
use super::settings::Guards;
use crate::broker::{Broker, Verdict};
use crate::error::{Error, Result};
use crate::model::{DeadLetter, Fingerprint};
use crate::select::Criteria;
use crate::transfer::context::Context;
use crate::transfer::read::read;
use crate::transfer::report::Origins;
use crate::transfer::run::Preview;
use crate::transfer::source::Source;

const LAST_COUNT_AFTER: Duration = Duration::from_secs(1);
const SMALL_BACKLOG: u64 = 100;
const POLL: Duration = Duration::from_millis(250);
const FIX_THE_CONSUMER: &str = "fix the consumer, then run the same command again";

pub struct BounceGuard<'a> {
    guards: &'a Guards,
    source: &'a Source,
    target: &'a Arc<dyn Broker>,
    preview: &'a Preview,
    context: Context<'a>,
    /// This is the canary's size, until the canary has been observed.
    canary: Option<u64>,
    /// Bounces would land in these DLQs.
    dlqs: BTreeSet<String>,
    backlogs_before: HashMap<Arc<str>, u64>,
    /// The last count found this many.
    bounces: u64,
    background: f64,
}

struct BounceCount {
    seen: u64,
    saw_all: bool,
}

impl BounceCount {
    /// Where a DLQ cannot be seen whole, everything that arrived in it is taken for a bounce.
    fn or_at_least(&self, arrivals: u64) -> u64 {
        if self.saw_all { self.seen } else { self.seen.max(arrivals) }
    }
}

/// Fails unless every target has a DLQ: a canary that dies without a trace would pass for healthy.
async fn dlqs_to_watch(
    source: &Source,
    broker: &dyn Broker,
    to: Option<&str>,
    origins: &Origins,
) -> Result<BTreeSet<String>> {
    // A framework moves failures to a queue that the broker's configuration does not name.
    let mut dlqs: BTreeSet<String> = source.dlq_on(broker).map(str::to_owned).into_iter().collect();
    if source.broker().is_none() {
        for dlq in &origins.dlqs {
            dlqs.extend(broker.describe(dlq).await.ok().map(|found| found.name));
        }
    }
    let died_here = !dlqs.is_empty();
    let to = to.map(|to| broker.group_name(to));
    for group in to.map_or_else(|| origins.groups.clone(), |to| [to].into()) {
        match broker.dlq_of(&group).await {
            Ok(dlq) => _ = dlqs.insert(dlq),
            Err(_) if died_here && origins.groups.contains(&group) => {}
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

impl<'a> BounceGuard<'a> {
    pub async fn new(
        guards: &'a Guards,
        source: &'a Source,
        target: &'a Arc<dyn Broker>,
        to: Option<&str>,
        preview: &'a Preview,
        context: Context<'a>,
    ) -> Result<Self> {
        let dlqs = dlqs_to_watch(source, &**target, to, &preview.origins).await?;
        let (canary, mut backlogs_before) = (guards.canary, HashMap::new());
        for name in preview.tally.targets.keys().take_while(|_| canary.is_some()) {
            backlogs_before.extend(target.load(name).await?.backlog.map(|it| (name.clone(), it)));
        }
        let (bounces, background) = (0, 0.0);
        Ok(Self {
            guards,
            source,
            target,
            preview,
            context,
            canary,
            dlqs,
            backlogs_before,
            bounces,
            background,
        })
    }

    pub fn canary(&self) -> Option<u64> {
        self.canary
    }

    fn percent(&self) -> f64 {
        self.guards.max_bounce.unwrap_or(0.0)
    }

    /// Gives a monitor for the next pass, if `--max-bounce` asks for one and the canary is over.
    pub async fn monitor(&self, sent: &SentSoFar) -> Result<Option<ArrivalMonitor>> {
        let (Some(percent), None) = (self.guards.max_bounce, self.canary) else { return Ok(None) };
        let source = self.source.dlq_on(&**self.target);
        let others = self.dlqs.iter().filter(|dlq| Some(dlq.as_str()) != source);
        let counters = ArrivalCounters::open(self.target, others, self.context).await?;
        Ok(Some(ArrivalMonitor::new(
            percent,
            self.background,
            source.is_some(),
            counters,
            sent.count(),
        )))
    }

    /// Fails if the spike was this run's bounces, and not someone else's dead letters.
    pub async fn check_spike(
        &mut self,
        spike: ArrivalSpike,
        monitor: &ArrivalMonitor,
        sent: &SentSoFar,
    ) -> Result<()> {
        let total = self.count_bounces(sent).await?.or_at_least(self.bounces + spike.arrivals);
        let new = total.saturating_sub(std::mem::replace(&mut self.bounces, total));
        let percent = self.percent();
        if exceeds(new.min(spike.arrivals), spike.sent, percent) {
            let message =
                format!("stopped: more than {percent}% of the latest messages died again");
            return Err(too_many(message, total, sent));
        }
        self.background = monitor.background_after(new);
        Ok(())
    }

    /// Counts once more, since the last messages of a run are sent after its last poll.
    pub async fn check_at_end(
        &self,
        monitor: &ArrivalMonitor,
        sent: &SentSoFar,
    ) -> Result<Verdict> {
        self.context.interrupt.unless_raised(sleep(LAST_COUNT_AFTER)).await;
        let (count, percent) = (self.count_bounces(sent).await?, self.percent());
        if exceeds(count.seen, sent.count(), percent)
            || monitor.ends_in_a_spike(sent.count(), count.seen.saturating_sub(self.bounces))
        {
            let message = format!("all were sent, but more than {percent}% died again");
            return Err(too_many(message, count.seen, sent));
        }
        Ok(match count.saw_all {
            true => Verdict::Complete,
            false => Verdict::incomplete(
                "--max-bounce could not see the whole DLQ, so the last messages may have died again",
                "see with `dlqctl list` whether the DLQ has grown",
            ),
        })
    }

    /// Waits out `--observe`, and fails as soon as too many canaries are seen dead.
    pub async fn observe_canary(
        &mut self,
        mut waiting: Vec<Arc<str>>,
        sent: &SentSoFar,
    ) -> Result<()> {
        self.canary = None;
        if waiting.is_empty() {
            return Err(Error::refused("stopped: the target took none of the canary"));
        }
        let (start, observe) = (Instant::now(), self.guards.observe);
        // A count reads the whole DLQ, so it waits for a reason, and for longer each time.
        let mut earliest_count = Duration::from_secs(1);
        let mut arrived = None;
        loop {
            let counters =
                ArrivalCounters::open(self.target, self.dlqs.iter(), self.context).await?;
            let watching = async {
                let mut new = 0;
                // The first count needs no reason: quick bounces are back before a counter is open.
                while start.elapsed() < observe
                    && (start.elapsed() < earliest_count || (arrived.is_some() && new == 0))
                {
                    let left = observe.saturating_sub(start.elapsed());
                    self.context
                        .observer
                        .status(&format!("observing the canary for {} s more", left.as_secs() + 1));
                    sleep(POLL.min(left)).await;
                    new = counters.arrivals().await?;
                    waiting = self.still_waiting(&waiting).await?;
                }
                Ok::<_, Error>(new)
            };
            let watched = self.context.interrupt.unless_raised(watching).await;
            counters.close().await?;
            let Some(new) = watched.transpose()? else { return Ok(()) };
            let is_last = start.elapsed() >= observe;
            self.judge_canary(*arrived.insert(arrived.unwrap_or(0) + new), sent).await?;
            if is_last {
                return self.check_consumed(&waiting).await;
            }
            earliest_count = start.elapsed() * 3;
        }
    }

    async fn judge_canary(&mut self, arrivals: u64, sent: &SentSoFar) -> Result<()> {
        self.bounces = self.count_bounces(sent).await?.or_at_least(arrivals);
        let (bounces, sent) = (self.bounces, sent.count());
        if exceeds(bounces, sent, self.percent()) {
            let message = format!("stopped: {bounces} of {sent} canary messages died again");
            return Err(Error::refused(message).hint(FIX_THE_CONSUMER));
        }
        Ok(())
    }

    /// Lists the targets whose consumers have not yet worked through to the canary. A busy queue is
    /// never quite empty, so getting back down to a small backlog counts.
    async fn still_waiting(&self, targets: &[Arc<str>]) -> Result<Vec<Arc<str>>> {
        let mut waiting = Vec::new();
        for target in targets {
            let usual =
                self.backlogs_before.get(target).map_or(0, |before| SMALL_BACKLOG.min(*before));
            if self.target.load(target).await?.backlog.is_some_and(|backlog| backlog > usual) {
                waiting.push(target.clone());
            }
        }
        Ok(waiting)
    }

    /// Silence from a consumer that never got the canary proves nothing.
    async fn check_consumed(&self, waiting: &[Arc<str>]) -> Result<()> {
        match self.still_waiting(waiting).await?.first() {
            None => Ok(()),
            Some(target) => Err(Error::refused(format!(
                "stopped: nothing consumed the canary in {target:?}, or not all of it"
            ))
            .hint("start the consumer or lengthen --observe, then run the same command again")),
        }
    }

    async fn count_bounces(&self, sent: &SentSoFar) -> Result<BounceCount> {
        self.context.observer.status("counting bounces");
        let (mut bounces, mut saw_all) = (0, true);
        for dlq in &self.dlqs {
            let source = Source::Queue { broker: self.target.clone(), dlq: dlq.clone() };
            let context = Context { observer: &(), ..self.context };
            let tally = read(&source, Criteria::default(), context, |letter| {
                bounces += u64::from(self.is_bounce(letter, sent));
                Ok(ControlFlow::Continue(()))
            })
            .await?;
            saw_all &= tally.is_complete();
            tally.error.map_or(Ok(()), Err)?;
        }
        self.context.observer.status("");
        Ok(BounceCount { seen: bounces, saw_all })
    }

    fn is_bounce(&self, letter: &DeadLetter, sent: &SentSoFar) -> bool {
        sent.has_our_stamp(letter)
            || (sent.resembles(letter) && !self.preview.selected.contains(Fingerprint::of(letter)))
    }
}

fn too_many(message: String, bounces: u64, sent: &SentSoFar) -> Error {
    Error::refused(message)
        .detail(format!("{bounces} of the {} sent are back in the DLQ", sent.count()))
        .hint(FIX_THE_CONSUMER)
}
