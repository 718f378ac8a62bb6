//! The task that reads a classic or quorum queue ahead of the scan's caller, fetch by fetch.

mod deliver;
mod take;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::fetch::Sizer;
use super::holder::{Holder, Protocol};
use super::memory_budget::MemoryBudget;
use super::origin::Origins;
use super::protocol_check::CheckScope;
use super::remaining::Remaining;
use super::renewal::Renewal;
use super::rounds::{Rounds, Seen};
use super::state::{FetchReader, ScanState};
use crate::broker::rabbitmq::convert::Read;
use crate::broker::rabbitmq::topology::queue::QueueType;
use crate::broker::{Batch, ScanOptions, Step, Verdict};
use crate::error::Result;
use crate::model::{Millis, now};

/// How often a scan reads on because something may have overtaken what it came for.
const MAX_EXTENSIONS: u32 = 3;
/// How many fetches in a row may bring nothing that the scan can use, once it could use them.
const MAX_SETBACKS: u32 = 20;
/// Small fetches leave the broker less garbage to collect, which pays where a round trip is short.
const NEAR: Duration = Duration::from_millis(3);
const NEAR_FETCH: usize = 500;

pub struct QueueReader {
    state: Arc<ScanState>,
    options: ScanOptions,
    stop: CancellationToken,
    rounds: Rounds,
    remaining: Remaining,
    renewal: Option<Renewal>,
    origins: Origins,
    memory_budget: MemoryBudget,
    sizer: Sizer,
    started_at: Millis,
    /// Messages and their bytes so far.
    count_and_bytes: (u64, u64),
    /// Counting to the first length may not have reached every message that was there.
    doubtful: bool,
    /// The last fetch got nothing.
    came_up_empty: bool,
    extensions: u32,
    setbacks: u32,
}

/// What a fetch has brought.
#[derive(Default)]
struct Taken {
    count: usize,
    bytes: usize,
    /// The bytes of those that are in memory.
    weight: usize,
    seen: Vec<Seen>,
    /// Over 0-9-1, messages are judged only once the fetch is full.
    unclassified: Vec<Read>,
    /// The tags of messages that there was no memory for, and of those among them that were
    /// renewed.
    excess: Vec<u64>,
    replaced_excess: Vec<u64>,
}

impl Taken {
    fn push(&mut self, seen: Seen) {
        if let Seen::Whole(read) | Seen::Unproven(read) = &seen {
            self.weight += read.letter.weight();
        }
        self.seen.push(seen);
    }
}

#[async_trait]
impl FetchReader for QueueReader {
    async fn step(&mut self) -> Result<Step> {
        if !self.rounds.is_under_way()
            && (self.came_up_empty || self.remaining.is_done())
            && let Some(verdict) = self.conclude().await?
        {
            return Ok(Step::End(verdict));
        }
        if let Some(verdict) = self.reason_to_stop().await? {
            return Ok(Step::End(verdict));
        }
        let step = self.read_fetch().await?;
        Ok(self.taken_back().map_or(step, Step::End))
    }

    async fn close(&mut self) -> Result<()> {
        // The check has used one of their reads, so worn messages are renewed all the same.
        let mut finished = Ok(());
        while self.rounds.vetted.worn > 0 && finished.is_ok() {
            match self.step().await {
                Ok(Step::End(_)) => break,
                step => finished = step.map(drop),
            }
        }
        match &mut self.renewal {
            Some(renewal) => renewal.close(&self.state.holders).await.and(finished),
            None => finished,
        }
    }
}

impl QueueReader {
    pub fn new(
        state: Arc<ScanState>,
        options: ScanOptions,
        scope: CheckScope,
        renewal: Option<Renewal>,
        stop: CancellationToken,
    ) -> Self {
        let cluster = &state.cluster;
        let mut sizer = Sizer::new(state.holders.acknowledging);
        // If another tool has used up the limit, only one message is taken to find that out.
        if renewal.is_some() && scope.is_checking() {
            sizer.next = 1;
        }
        Self {
            rounds: Rounds::new(state.clone(), scope, options.hints.first.is_some()),
            remaining: Remaining { left: state.initial_depth, ..Remaining::default() },
            origins: Origins::new(cluster.clone()),
            memory_budget: MemoryBudget::new(state.queue.kind, cluster.options.max_held),
            doubtful: state.contended,
            started_at: now(),
            state,
            options,
            stop,
            renewal,
            sizer,
            count_and_bytes: (0, 0),
            came_up_empty: false,
            extensions: 0,
            setbacks: 0,
        }
    }

    /// Returns the verdict, unless there is more to read after all.
    async fn conclude(&mut self) -> Result<Option<Verdict>> {
        let state = &self.state;
        let shared = state.may_be_held_elsewhere(!state.contended).await?;
        let unread = match self.doubtful || self.came_up_empty {
            true => state.count_or_fail().await?.ready.saturating_sub(self.remaining.spare),
            false => 0,
        };
        if unread > 0 && self.extensions < MAX_EXTENSIONS && !(shared && self.came_up_empty) {
            self.extensions += 1;
            (self.remaining.left, self.came_up_empty) =
                (unread.saturating_sub(self.remaining.owed), false);
            return Ok(None);
        }
        Ok(Some(if shared || (unread > 0 && self.came_up_empty) {
            Verdict::incomplete(
                format!(
                    "another consumer is attached to {:?} and may hold messages",
                    state.queue.name
                ),
                match state.queue.kind {
                    // The queue keeps a cancelled consumer whose node has crashed.
                    QueueType::Quorum => {
                        "stop it or let it finish, then run the same command again; \
                         if its node has crashed, restart the queue's leader"
                    }
                    _ => "stop it or let it finish, then run the same command again",
                },
            )
        } else if unread > 0 {
            self.overtaken()
        } else {
            Verdict::Complete
        }))
    }

    fn overtaken(&self) -> Verdict {
        let name = &self.state.queue.name;
        Verdict::incomplete(
            format!("new messages keep reaching {name:?} and may have overtaken older ones"),
            "run the same command again",
        )
    }

    async fn reason_to_stop(&mut self) -> Result<Option<Verdict>> {
        if self.renewal.as_ref().is_some_and(Renewal::has_failed) {
            let why = "reading on could use up the delivery limit of more messages";
            return Ok(Some(Verdict::incomplete(
                why,
                "lift the limit, then run the same command again",
            )));
        }
        if self.setbacks > MAX_SETBACKS {
            return Ok(Some(self.overtaken()));
        }
        let held = self.state.kept.load(Ordering::Relaxed) + self.rounds.unsure();
        let mean_bytes = self.count_and_bytes.1 / self.count_and_bytes.0.max(1);
        let mut too_many = self.memory_budget.check(&self.state.cluster, held, mean_bytes).await;
        if too_many.is_some() && self.rounds.unsure() > 0 && self.rounds.give_up_sampling().await? {
            too_many = None;
        }
        Ok(self.taken_back().or(too_many))
    }

    fn taken_back(&self) -> Option<Verdict> {
        self.state.holders.lost_any().then(|| {
            Verdict::incomplete(
                "the broker took back the messages that this run held, as it does after its \
                 consumer timeout or when the connection ends",
                "run the same command again; if it is slow, select less or work from an export",
            )
        })
    }

    fn fetch_size(&self, protocol: Protocol, most: u64) -> usize {
        let most = most.max(1) as usize;
        let vetted = &self.rounds.vetted;
        let fitting = match protocol {
            _ if self.rounds.isolation.is_some() && !self.sizer.has_backed_off => return most,
            Protocol::Amqp091 if vetted.len() > 0 => {
                vetted.fitting(self.sizer.bytes).min(self.sizer.ceiling)
            }
            _ => self.sizer.next,
        };
        // A scan that keeps most of what it reads is searching, and hoards nothing by reading on.
        let held = self.state.kept.load(Ordering::Relaxed) + self.rounds.unsure() + vetted.worn;
        let is_near = self.state.round_trip < NEAR && protocol == Protocol::Amqp091;
        let least =
            (self.options.read_ahead / 2).min(if is_near { NEAR_FETCH } else { usize::MAX });
        fitting.min(least.max(held as usize).max(1)).min(most)
    }

    async fn holder_for(&self, protocol: Protocol) -> Result<Arc<Holder>> {
        let ScanState { holders, kept, .. } = &*self.state;
        if self.rounds.isolation.is_some() {
            return holders.open_separate(protocol).await;
        }
        let is_keeping = !self.options.removing || kept.load(Ordering::Relaxed) > 0;
        let holder = holders.reuse_or_open(protocol, is_keeping).await?;
        if protocol == Protocol::Amqp10 {
            self.await_answers(&holder).await;
        }
        Ok(holder)
    }

    /// Any 1.0 fetch can crash its connection, and what was sent but not yet removed would then be
    /// duplicated.
    async fn await_answers(&self, holder: &Holder) {
        let mut unanswered = holder.unanswered.subscribe();
        self.stop.run_until_cancelled(unanswered.wait_for(|count| *count == 0)).await;
    }

    /// A quorum queue with a single active consumer gives nothing to another while our 1.0 link
    /// holds a message. Returns whether that stands in the way.
    async fn is_blocked_by_our_link(&self) -> Result<bool> {
        let ScanState { holders, queue, .. } = &*self.state;
        if queue.kind == QueueType::Quorum && queue.has_single_active_consumer() {
            for link in holders
                .still_open()
                .into_iter()
                .filter(|holder| holder.protocol() == Protocol::Amqp10)
            {
                self.await_answers(&link).await;
                if link.holding() > 0 {
                    return Ok(true);
                }
                holders.close_some(vec![link]).await?;
            }
        }
        Ok(false)
    }

    async fn read_fetch(&mut self) -> Result<Step> {
        let state = self.state.clone();
        let (protocol, most) = self.rounds.next_fetch(&self.remaining).await?;
        if protocol == Protocol::Amqp091 && self.is_blocked_by_our_link().await? {
            return Ok(Step::End(Verdict::incomplete(
                "it has messages of both AMQP versions, and lets only one consumer read at a time",
                "move the AMQP 1.0 messages out first; they are the ones that this run has seen",
            )));
        }
        let size = self.fetch_size(protocol, most);
        let holder = self.holder_for(protocol).await?;
        let mut counts = state.counts.lock().await;
        let mut taken = Taken::default();
        let letters = match self.take(&holder, size, &mut taken, &mut counts).await {
            Ok(()) => self.triage(holder, size, taken, &mut counts).await?,
            Err(error) => {
                self.rescue_last_reads(taken).await?;
                if !holder.has_crashed() {
                    return Err(error);
                }
                self.recover(protocol, size, &mut counts).await?;
                Vec::new()
            }
        };
        counts.unsure = self.rounds.unsure();
        Ok(Step::Batch(Batch { letters, damaged: Vec::new() }))
    }
}
