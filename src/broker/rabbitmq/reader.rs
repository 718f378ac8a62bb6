//! The task that reads a classic or quorum queue ahead of the scan's caller, window by window.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::accounts::{Accounts, Role};
use super::config::QueueType;
use super::convert::Read;
use super::errors::Doing;
use super::headroom::Headroom;
use super::lane::{Lane, Protocol};
use super::origin::Origins;
use super::protocol_check::Scope;
use super::renewal::Renewal;
use super::rounds::{Rounds, Seen};
use super::scan::{Pump, Reading, Tally};
use super::window::{Delivered, Sizer, Window};
use crate::broker::{Batch, Held, ScanOptions, Step, Verdict};
use crate::error::{Error, Result};
use crate::model::{Millis, Value, now};

/// How often a scan reads on because something may have overtaken what it came for.
const MAX_EXTENSIONS: u32 = 3;
/// How many windows in a row may bring nothing that the scan can use, once it could use them.
const MAX_SETBACKS: u32 = 20;
/// How many connections a scan may open in order to get past messages that cannot be converted.
const MAX_SIEVE_LANES: usize = 400;
/// Small windows leave the broker less garbage to collect, which pays where a round trip is short.
const NEAR: Duration = Duration::from_millis(3);
const NEAR_WINDOW: usize = 500;

pub struct Reader {
    reading: Arc<Reading>,
    options: ScanOptions,
    stop: CancellationToken,
    rounds: Rounds,
    accounts: Accounts,
    renewal: Option<Renewal>,
    origins: Origins,
    headroom: Headroom,
    sizer: Sizer,
    started_at: Millis,
    /// Messages and their bytes so far.
    seen: (u64, u64),
    /// Counting to the first length may not have reached every message that was there.
    doubtful: bool,
    /// The last window got nothing.
    dry: bool,
    extensions: u32,
    setbacks: u32,
}

/// What a window has brought.
#[derive(Default)]
struct Taken {
    count: usize,
    bytes: usize,
    /// The bytes of those that are in memory.
    weight: usize,
    seen: Vec<Seen>,
    /// Over 0-9-1, messages are judged only once the window is full.
    unjudged: Vec<Read>,
    /// The tags of messages that there was no memory for, and of those among them that were renewed.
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
impl Pump for Reader {
    async fn step(&mut self) -> Result<Step> {
        if !self.rounds.is_under_way()
            && (self.dry || self.accounts.is_done())
            && let Some(verdict) = self.conclude().await?
        {
            return Ok(Step::End(verdict));
        }
        if let Some(verdict) = self.reason_to_stop().await? {
            return Ok(Step::End(verdict));
        }
        let step = self.read_window().await?;
        Ok(self.taken_back().map_or(step, Step::End))
    }

    async fn close(&mut self) -> Result<()> {
        // The check has used one of their reads, so worn messages are renewed all the same.
        let mut finished = Ok(());
        while self.rounds.cleared.worn > 0 && finished.is_ok() {
            match self.step().await {
                Ok(Step::End(_)) => break,
                step => finished = step.map(drop),
            }
        }
        match &mut self.renewal {
            Some(renewal) => renewal.close(&self.reading.lanes).await.and(finished),
            None => finished,
        }
    }
}

impl Reader {
    pub fn new(
        reading: Arc<Reading>,
        options: ScanOptions,
        scope: Scope,
        renewal: Option<Renewal>,
        stop: CancellationToken,
    ) -> Self {
        let cluster = &reading.cluster;
        let mut sizer = Sizer::new(reading.lanes.acknowledging);
        // If another tool has used up the limit, only one message is taken to find that out.
        if renewal.is_some() && scope.is_checking() {
            sizer.start_with_one();
        }
        Self {
            rounds: Rounds::new(reading.clone(), scope, options.hints.first.is_some()),
            accounts: Accounts { left: reading.initial, ..Accounts::default() },
            origins: Origins::new(cluster.clone()),
            headroom: Headroom::new(reading.queue.kind, cluster.options.max_held),
            doubtful: reading.contended,
            started_at: now(),
            reading,
            options,
            stop,
            renewal,
            sizer,
            seen: (0, 0),
            dry: false,
            extensions: 0,
            setbacks: 0,
        }
    }

    /// The verdict, unless there is more to read after all.
    async fn conclude(&mut self) -> Result<Option<Verdict>> {
        let reading = &self.reading;
        let shared = reading.has_other_holders(!reading.contended).await?;
        let unread = match self.doubtful || self.dry {
            true => reading.count_or_fail().await?.ready.saturating_sub(self.accounts.spare),
            false => 0,
        };
        if unread > 0 && self.extensions < MAX_EXTENSIONS && !(shared && self.dry) {
            self.extensions += 1;
            (self.accounts.left, self.dry) = (unread.saturating_sub(self.accounts.owed), false);
            return Ok(None);
        }
        Ok(Some(if shared || (unread > 0 && self.dry) {
            Verdict::incomplete(
                format!(
                    "another consumer is attached to {:?} and may hold messages",
                    reading.queue.name
                ),
                "stop it or let it finish, then run the same command again",
            )
        } else if unread > 0 {
            self.overtaken()
        } else {
            Verdict::Complete
        }))
    }

    fn overtaken(&self) -> Verdict {
        let name = &self.reading.queue.name;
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
        let held = self.reading.kept.load(Ordering::Relaxed) + self.rounds.unsure();
        let mean_bytes = self.seen.1 / self.seen.0.max(1);
        let mut too_many = self.headroom.check(&self.reading.cluster, held, mean_bytes).await;
        if too_many.is_some() && self.rounds.unsure() > 0 && self.rounds.give_up_sampling().await? {
            too_many = None;
        }
        Ok(self.taken_back().or(too_many))
    }

    fn taken_back(&self) -> Option<Verdict> {
        self.reading.lanes.lost_any().then(|| {
            Verdict::incomplete(
                "the broker took back the messages that this run held, as it does after its \
                 consumer timeout or when the connection ends",
                "run the same command again; if it is slow, select less or work from an export",
            )
        })
    }

    fn window_size(&self, protocol: Protocol, most: u64) -> usize {
        let most = most.max(1) as usize;
        let cleared = &self.rounds.cleared;
        let fitting = match protocol {
            _ if self.rounds.sieve.is_some() && !self.sizer.has_backed_off => return most,
            Protocol::Amqp091 if cleared.len() > 0 => {
                cleared.fitting(self.sizer.bytes).min(self.sizer.ceiling())
            }
            _ => self.sizer.size(),
        };
        // A scan that keeps most of what it reads is searching, and hoards nothing by reading on.
        let held = self.reading.kept.load(Ordering::Relaxed) + self.rounds.unsure() + cleared.worn;
        let is_near = self.reading.round_trip < NEAR && protocol == Protocol::Amqp091;
        let least =
            (self.options.read_ahead / 2).min(if is_near { NEAR_WINDOW } else { usize::MAX });
        fitting.min(least.max(held as usize).max(1)).min(most)
    }

    async fn lane_for(&self, protocol: Protocol) -> Result<Arc<Lane>> {
        let Reading { lanes, kept, .. } = &*self.reading;
        if self.rounds.sieve.is_some() {
            return lanes.separate(protocol).await;
        }
        let is_keeping = !self.options.removing || kept.load(Ordering::Relaxed) > 0;
        let lane = lanes.reused(protocol, is_keeping).await?;
        if protocol == Protocol::Amqp10 {
            self.await_answers(&lane).await;
        }
        Ok(lane)
    }

    /// Any 1.0 window can crash its connection, and what was sent but not yet removed would then be
    /// duplicated.
    async fn await_answers(&self, lane: &Lane) {
        let mut unanswered = lane.unanswered.subscribe();
        self.stop.run_until_cancelled(unanswered.wait_for(|count| *count == 0)).await;
    }

    /// A quorum queue with a single active consumer gives nothing to another while our 1.0 link holds
    /// a message. Returns whether that stands in the way.
    async fn is_blocked_by_our_link(&self) -> Result<bool> {
        let Reading { lanes, queue, .. } = &*self.reading;
        if queue.kind == QueueType::Quorum && queue.has_single_active_consumer() {
            for link in lanes.open().into_iter().filter(|lane| lane.protocol() == Protocol::Amqp10)
            {
                self.await_answers(&link).await;
                if link.holding() > 0 {
                    return Ok(true);
                }
                lanes.close_lanes(vec![link]).await?;
            }
        }
        Ok(false)
    }

    async fn read_window(&mut self) -> Result<Step> {
        let reading = self.reading.clone();
        let (protocol, most) = self.rounds.next_window(&self.accounts).await?;
        if protocol == Protocol::Amqp091 && self.is_blocked_by_our_link().await? {
            return Ok(Step::End(Verdict::incomplete(
                "it has messages of both AMQP versions, and lets only one consumer read at a time",
                "move the AMQP 1.0 messages out first; they are the ones that this run has seen",
            )));
        }
        let size = self.window_size(protocol, most);
        let lane = self.lane_for(protocol).await?;
        let mut tally = reading.tally.lock().await;
        let mut taken = Taken::default();
        let letters = match self.take(&lane, size, &mut taken, &mut tally).await {
            Ok(()) => self.sort(lane, size, taken, &mut tally).await?,
            Err(error) => {
                self.rescue_last_reads(taken).await?;
                if !lane.has_crashed() {
                    return Err(error);
                }
                self.recover(protocol, size, &mut tally).await?;
                Vec::new()
            }
        };
        tally.unsure = self.rounds.unsure();
        Ok(Step::Batch(Batch { letters, damaged: Vec::new() }))
    }

    async fn take(
        &mut self,
        lane: &Lane,
        size: usize,
        taken: &mut Taken,
        tally: &mut Tally,
    ) -> Result<()> {
        let reading = self.reading.clone();
        let name = &reading.queue.name;
        reading.lanes.start_window(lane);
        let mut window = Window::open(lane, &reading.queue, size).await.doing("read", name)?;
        while let Some(delivered) = window.next().await.doing("read", name)? {
            let bytes = delivered.size();
            (taken.count, taken.bytes) = (taken.count + 1, taken.bytes + bytes);
            let is_excess = taken.weight > Sizer::TOO_MANY_BYTES;
            match delivered {
                Delivered::Amqp091(delivery) => match self.rounds.source.read(*delivery) {
                    read if is_excess => self.drop_excess(lane, read, taken, tally).await?,
                    // The sieve's windows are large, and it keeps few of their messages.
                    read if self.rounds.sieve.is_some() => {
                        for seen in self.rounds.see_amqp091(vec![read], self.renewal.as_ref()) {
                            taken.push(seen);
                        }
                    }
                    read => {
                        taken.weight += read.letter.weight();
                        taken.unjudged.push(read);
                    }
                },
                Delivered::Amqp10(tag, payload) => {
                    match self.rounds.see_amqp10(tag, payload, self.renewal.as_ref()).await {
                        Seen::Whole(read) if is_excess => {
                            self.drop_excess(lane, read, taken, tally).await?
                        }
                        seen => taken.push(seen),
                    }
                }
            }
        }
        Ok(())
    }

    /// Lets go of a message that there is no memory for, so that a smaller window takes it again.
    async fn drop_excess(
        &mut self,
        lane: &Lane,
        read: Read,
        taken: &mut Taken,
        tally: &mut Tally,
    ) -> Result<()> {
        let Some(renewal) = self.renewal.as_mut().filter(|it| it.is_last_read(read.returns)) else {
            taken.excess.push(read.tag);
            return Ok(());
        };
        // It could not be handed back, so it is renewed at once, and the scan waits for its copy.
        if renewal.copy(lane, &[(&read, renewal.mark(true))]).await? != [true] {
            return renewal
                .give_up(Vec::new(), "a message on its last read cannot be renewed")
                .await;
        }
        self.accounts.enter(&read, false);
        self.accounts.add_copy(&read, true);
        (tally.taken, tally.copies) = (tally.taken + 1, tally.copies + 1);
        taken.replaced_excess.push(read.tag);
        Ok(())
    }

    /// Renews what is worn, hands back what must be taken again, and returns what the caller gets.
    async fn sort(
        &mut self,
        lane: Arc<Lane>,
        size: usize,
        taken: Taken,
        tally: &mut Tally,
    ) -> Result<Vec<Held>> {
        let Taken { count, bytes, mut seen, unjudged, excess, replaced_excess, .. } = taken;
        let was_cleared = lane.protocol() == Protocol::Amqp091 && self.rounds.cleared.len() > 0;
        let was_under_way = self.rounds.is_under_way();
        self.seen = (self.seen.0 + count as u64, self.seen.1 + bytes as u64);
        match () {
            () if !excess.is_empty() || !replaced_excess.is_empty() => {
                self.sizer.back_off(size, bytes / count)
            }
            () if !was_cleared => self.sizer.learn(count, bytes + count * 1024),
            () => {}
        }
        if !replaced_excess.is_empty() {
            lane.remove(replaced_excess)
                .await
                .doing("renew messages in", &self.reading.queue.name)?;
        }
        seen.extend(self.rounds.see_amqp091(unjudged, self.renewal.as_ref()));
        let (mut reads, mut again, mut unproven) =
            (Vec::with_capacity(seen.len()), Vec::new(), Vec::new());
        for seen in seen {
            match seen {
                Seen::Unsure(tag) => again.push(tag),
                Seen::Whole(read) => reads.push(read),
                Seen::Unproven(read) => {
                    unproven.push(read.letter.clone());
                    reads.push(read);
                }
            }
        }
        if let Some(renewal) = self.renewal.as_mut().filter(|_| !unproven.is_empty()) {
            let why = "a message was on its last read, so it was renewed as one protocol shows it; \
                       if it was published in the other, it may have lost table headers or AMQP 1.0 fields";
            renewal.give_up(unproven, why).await?;
        }
        let is_setback = reads.is_empty() && (was_cleared || !was_under_way);
        self.setbacks = if reads.is_empty() { self.setbacks + u32::from(is_setback) } else { 0 };
        let letters = self.renew_and_deliver(&lane, reads, was_cleared, tally).await?;

        // Over AMQP 1.0 a short window is the broker's word that no more is ready.
        let is_dry = count == 0 || (count < size && lane.protocol() == Protocol::Amqp10);
        self.dry = count == 0 && !was_cleared && self.rounds.unsure() == 0;
        let has_excess = !excess.is_empty();
        again.extend(excess);
        self.rounds.end_window(lane, again, count as u64, is_dry).await?;
        if has_excess {
            self.rounds.start_over().await?;
        }
        Ok(letters)
    }

    async fn renew_and_deliver(
        &mut self,
        lane: &Lane,
        reads: Vec<Read>,
        was_cleared: bool,
        tally: &mut Tally,
    ) -> Result<Vec<Held>> {
        let scan = self.renewal.as_ref().map(|renewal| renewal.scan);
        let roles: Vec<Role> = reads.iter().map(|read| self.enter(read, scan)).collect();
        tally.taken += reads.len() as u64;
        // Cleared messages that are worn must not wait for a slow caller, so all before them are
        // renewed too. Only a copy can be removed later, so a removing scan also waits for that.
        let is_hurried = was_cleared && self.rounds.cleared.worn > 0;
        let defers = self.options.removing || is_hurried;
        let mut replaced = vec![false; reads.len()];
        if let Some(renewal) = &mut self.renewal {
            let worn = reads.iter().filter(|read| was_cleared && renewal.is_worn(read)).count();
            self.rounds.cleared.worn = self.rounds.cleared.worn.saturating_sub(worn as u64);
            let is_due = |at: &usize| {
                let (read, is_wanted) = (&reads[*at], roles[*at] == Role::Wanted);
                read.parked.scan != renewal.scan
                    && (renewal.is_worn(read) || (is_hurried && is_wanted))
            };
            let due: Vec<usize> = (0..reads.len()).filter(is_due).collect();
            let parked = |at: usize| renewal.mark(defers && roles[at] == Role::Wanted);
            let copies: Vec<_> = due.iter().map(|at| (&reads[*at], parked(*at))).collect();
            let outcomes = renewal.replace(lane, &copies).await?;
            for ((at, (read, parked)), _) in due.iter().zip(copies).zip(outcomes).filter(|it| it.1)
            {
                replaced[*at] = true;
                tally.copies += 1;
                self.accounts.add_copy(read, parked.owed);
            }
        }
        let mut letters = Vec::with_capacity(reads.len());
        for ((mut read, role), replaced) in reads.into_iter().zip(roles).zip(replaced) {
            if role == Role::Wanted && !(replaced && defers) {
                self.origins.explain(&mut read.letter).await;
                letters.push(Held {
                    letter: read.letter,
                    receipt: lane.receipt(read.tag),
                    aliases: Vec::new(),
                });
            } else if !replaced {
                self.reading.kept.fetch_add(1, Ordering::Relaxed);
            }
        }
        if self.options.removing {
            lane.unanswered.send_modify(|count| *count += letters.len());
        }
        Ok(letters)
    }

    fn enter(&mut self, read: &Read, scan: Option<i64>) -> Role {
        let Reading { queue, sorts_by_priority, .. } = &*self.reading;
        let priority = read.letter.native.get("priority").and_then(Value::as_i64);
        // From 4.3 on, a message without a priority overtakes one with a low priority.
        let is_new = read.letter.died_at.is_some_and(|at| at / 1000 > self.started_at / 1000);
        let ranks_all = queue.kind == QueueType::Quorum && queue.is_from_v4_3();
        self.doubtful |= (*sorts_by_priority && priority > Some(0))
            || (ranks_all && (priority.is_some() || is_new));
        self.accounts.enter(read, scan == Some(read.parked.scan))
    }

    /// The broker deletes a message on its last read when the connection that holds it ends.
    async fn rescue_last_reads(&mut self, taken: Taken) -> Result<()> {
        let Some(renewal) = &mut self.renewal else { return Ok(()) };
        let seen = taken.seen.into_iter().filter_map(|seen| match seen {
            Seen::Whole(read) | Seen::Unproven(read) => Some(read),
            Seen::Unsure(_) => None,
        });
        let last = seen.chain(taken.unjudged).filter(|read| renewal.is_last_read(read.returns));
        let letters: Vec<_> = last.map(|read| read.letter).collect();
        if letters.is_empty() {
            return Ok(());
        }
        renewal.give_up(letters, "the connection ended while a message was on its last read").await
    }

    /// Goes on after the broker has ended a connection over a message that it could not convert.
    async fn recover(&mut self, protocol: Protocol, size: usize, tally: &mut Tally) -> Result<()> {
        let reading = self.reading.clone();
        for lane in reading.lanes.open().iter().filter(|lane| lane.has_crashed()) {
            let given = lane.end();
            let count = given.len() as u64;
            given.into_iter().for_each(|likeness| self.accounts.given.add(likeness));
            tally.taken = tally.taken.saturating_sub(count);
            _ = reading.kept.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |kept| {
                Some(kept.saturating_sub(count))
            });
        }
        tracing::debug!(?protocol, size, "the broker could not convert a message");
        // Half of a delivery limit is kept for reads that we cannot follow with a renewal.
        let spare_reads =
            self.renewal.as_ref().map_or(MAX_SIEVE_LANES, |it| it.limit.div_ceil(2) as usize);
        let may_go_on = self.rounds.note_crash(size).is_some_and(|crashes| crashes < spare_reads)
            && reading.lanes.open().len() < MAX_SIEVE_LANES + reading.lanes.channels_wanted();
        if !may_go_on || self.rounds.scope == Scope::Never {
            let why = "the broker drops the connection over a message that it cannot convert";
            if let Some(renewal) = &mut self.renewal {
                renewal.give_up(Vec::new(), why).await?;
            }
            self.rounds.start_over().await?;
            let error = Error::failed(format!("cannot read {:?}: {why}", reading.queue.name));
            return Err(match self.rounds.scope {
                Scope::Never if reading.queue.auto_delete => {
                    error.hint("consume its AMQP 1.0 messages with a 1.0 client")
                }
                Scope::Never => {
                    error.hint("it was published over AMQP 1.0: leave out --published-in")
                }
                _ => error.hint("take the messages in parts, with `export --remove --limit N`"),
            });
        }
        reading.has_other_holders(!reading.contended).await?;
        self.rounds.recover_from(protocol).await?;
        let to_come = reading.count().await?.ready + self.rounds.unsure();
        self.accounts.left = to_come.saturating_sub(self.accounts.owed + self.accounts.spare);
        Ok(())
    }
}
