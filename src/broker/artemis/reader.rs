//! Reading a queue to its end. A browser gets no end marker, so the queue's own counts say when
//! everything has come; silence alone never does.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout};

use super::browser::Browser;
use super::client::Client;
use super::convert::{self, Browsed, Received};
use super::greeting::Version;
use super::key::Key;
use crate::broker::jms::Lookup;
use crate::broker::jms::config::{Queue, shortfall};
use crate::broker::{BatchRoom, Damaged, ScanOptions, Verdict};
use crate::error::{Error, Result};
use crate::model::Fingerprint;

const PROMPT_AFTER: Duration = Duration::from_millis(200);
/// After a silence the queue is browsed again from its head. The short one applies if the queue has
/// shrunk, and the long one if it has not.
const SHORT_SILENCE: Duration = Duration::from_secs(1);
const LONG_SILENCE: Duration = Duration::from_secs(15);
const PASSES: u32 = 3;
const REVIVED: &str =
    "the broker shows more messages than it counts, so some may have been moved before";
const REVIVED_HINT: &str =
    "restart the broker, which forgets those; then run the same command again";

pub struct Read {
    pub letters: Vec<Browsed>,
    pub damaged: Vec<Damaged>,
    room: BatchRoom,
}

impl Read {
    fn is_empty(&self) -> bool {
        self.letters.is_empty() && self.damaged.is_empty()
    }
}

pub struct BrowseReader {
    client: Arc<Client>,
    /// The queue as it was when the scan began.
    queue: Queue,
    /// Every id that the broker has given out since the scan began is higher than this.
    watermark: i64,
    options: ScanOptions,
    browser: Option<Browser>,
    seen: Seen,
    /// Messages still to come.
    due: u64,
    /// In a later pass: how many messages, seen before or not, the queue had at its start.
    due_in_pass: Option<u64>,
    /// The number of passes since the last one that brought a new message.
    passes: u32,
    arrivals: u64,
    newcomers: u64,
    /// The priorities met, until they have been checked.
    priorities: Option<HashSet<u8>>,
    verdict: Option<Verdict>,
}

/// The browser repeats messages when the broker loads pages meanwhile, as does a later pass.
#[derive(Default)]
struct Seen {
    hasher: RandomState,
    /// The digests of the messages met. It is a tree, since a hash table would take three times the
    /// room while it doubles.
    distinct: BTreeSet<u64>,
    /// The digests that the current pass has met, if it is not the first.
    again: Option<BTreeSet<u64>>,
    /// Twins that nothing tells apart: how many were handed out, and how many this pass has met.
    twins: HashMap<u64, (u32, u32)>,
}

struct Sighting {
    first_in_scan: bool,
    first_in_pass: bool,
}

impl Seen {
    fn meet(&mut self, Browsed { key, letter, .. }: &Browsed) -> Sighting {
        // The body is part of it in case a tool has copied another message's marks.
        let digest = self.hasher.hash_one((key, Fingerprint::of_id_and_body(letter)));
        if key.is_anonymous() {
            return self.meet_twin(digest);
        }
        Sighting {
            first_in_scan: self.distinct.insert(digest),
            first_in_pass: self.again.as_mut().is_some_and(|met| met.insert(digest)),
        }
    }

    fn meet_twin(&mut self, digest: u64) -> Sighting {
        let (handed_out, met) = self.twins.entry(digest).or_default();
        *met += 1;
        let first_in_scan = met > handed_out;
        *handed_out += u32::from(first_in_scan);
        Sighting { first_in_scan, first_in_pass: true }
    }

    fn begin_pass(&mut self) {
        self.again = Some(BTreeSet::new());
        self.twins.values_mut().for_each(|(_, met)| *met = 0);
    }
}

impl BrowseReader {
    pub fn new(client: Arc<Client>, queue: Queue, watermark: i64, options: ScanOptions) -> Self {
        Self {
            client,
            due: queue.visible(),
            queue,
            watermark,
            options,
            browser: None,
            seen: Seen::default(),
            due_in_pass: None,
            passes: 1,
            arrivals: 0,
            newcomers: 0,
            priorities: Some(HashSet::new()),
            verdict: None,
        }
    }

    /// Returns the next messages, or the verdict.
    pub async fn next(&mut self) -> Result<Result<Read, Verdict>> {
        let room = BatchRoom::new(self.options.batch_size);
        let mut read = Read { letters: Vec::new(), damaged: Vec::new(), room };
        let mut heard_at = Instant::now();
        while !read.room.is_full() {
            if self.verdict.is_some() {
                break;
            } else if self.due == 0 || self.due_in_pass == Some(0) {
                self.conclude().await?;
            } else if let Some(message) = self.receive(read.is_empty()).await? {
                self.admit(message, &mut read).await?;
                heard_at = Instant::now();
            } else if !read.is_empty() {
                break;
            } else if self.on_silence(heard_at.elapsed()).await? {
                heard_at = Instant::now();
            }
        }
        Ok(self.verdict.clone().filter(|_| read.is_empty()).map_or(Ok(read), Err))
    }

    /// A batch that has begun waits only a moment for more.
    async fn receive(&mut self, patient: bool) -> Result<Option<Result<Received, String>>> {
        let browser = match &mut self.browser {
            Some(browser) => browser,
            none => none
                .insert(Browser::open(&self.client, &self.queue, self.options.read_ahead).await?),
        };
        browser.refill().await?;
        if let Some(ready) = browser.receive().now_or_never() {
            return ready.map(Some);
        }
        let wait = if patient { PROMPT_AFTER } else { Duration::from_millis(5) };
        timeout(wait, browser.receive()).await.ok().transpose()
    }

    async fn admit(&mut self, message: Result<Received, String>, read: &mut Read) -> Result<()> {
        let browsed = match message {
            Ok(message) => convert::read(message, &self.queue.name),
            Err(why) => {
                let sighting = self.seen.meet_twin(0);
                if self.count_sighting(&sighting) {
                    self.due -= 1;
                    let place = format!("a message in {:?}", self.queue.name);
                    read.room.take(0);
                    read.damaged.push(Damaged { place, id: None, why });
                }
                return Ok(());
            }
        };
        let weight = browsed.letter.weight();
        self.browser.iter_mut().for_each(|browser| browser.note_weight(weight));
        self.priorities.iter_mut().for_each(|met| _ = met.insert(browsed.priority));
        let sighting = self.seen.meet(&browsed);
        if self.count_sighting(&sighting) && !self.is_newcomer(&browsed.key).await? {
            self.due -= 1;
            self.passes = 1;
            read.room.take(weight);
            read.letters.push(browsed);
        }
        Ok(())
    }

    /// Returns whether the message is new to the scan.
    fn count_sighting(&mut self, sighting: &Sighting) -> bool {
        self.due_in_pass = self.due_in_pass.map(|due| due - u64::from(sighting.first_in_pass));
        sighting.first_in_scan
    }

    /// Returns whether it was sent after the scan began, as a bounce was. Ids from another broker
    /// may be high too, so no more are passed over than have arrived.
    async fn is_newcomer(&mut self, key: &Key) -> Result<bool> {
        let Key::Marked { original_id, .. } = key else { return Ok(false) };
        if *original_id <= self.watermark {
            return Ok(false);
        }
        if self.newcomers >= self.arrivals {
            self.look().await?;
        }
        let newcomer = self.newcomers < self.arrivals;
        self.newcomers += u64::from(newcomer);
        Ok(newcomer)
    }

    /// Returns the queue as it is now. One that the broker has deleted on becoming empty counts as
    /// empty.
    async fn look(&mut self) -> Result<Queue> {
        let now = self.client.find_queue(&self.queue.name).await?.unwrap_or_default();
        self.arrivals = arrivals(&self.queue, &now);
        Ok(now)
    }

    /// Returns whether a new pass has begun.
    async fn on_silence(&mut self, silence: Duration) -> Result<bool> {
        let now = self.look().await?;
        let shrunk = now.visible() < self.queue.visible() + self.arrivals;
        if now.visible() > 0 && silence < if shrunk { SHORT_SILENCE } else { LONG_SILENCE } {
            if let Some(browser) = &mut self.browser {
                browser.prompt().await?;
            }
            return Ok(false);
        }
        if now.visible() > 0 && self.passes == PASSES {
            self.verdict = Some(shortfall(self.due));
            return Ok(false);
        }
        self.close().await?;
        self.passes += 1;
        self.due_in_pass = Some(now.visible());
        self.seen.begin_pass();
        Ok(true)
    }

    async fn conclude(&mut self) -> Result<()> {
        let now = self.look().await?;
        if let Some(verdict) = self.queue.verdict_on_miscount() {
            self.verdict = Some(verdict);
            return Ok(());
        }
        if self.due == 0 && self.may_be_overtaken().await? {
            self.due = self.arrivals.saturating_sub(self.newcomers);
            return Ok(());
        }
        if self.due == 0 && self.holds_uncounted().await? {
            self.verdict = Some(Verdict::incomplete(REVIVED, REVIVED_HINT));
            return Ok(());
        }
        // Consumers may have taken what did not come, or may have held some from the start.
        let before = if self.due == 0 { &self.queue } else { &now };
        self.verdict = Some(match () {
            () if self.due > 0 && now.messages_killed > self.queue.messages_killed => {
                Verdict::incomplete(
                    "messages died again inside the DLQ before they could be read",
                    "look for them at the DLQ's own dead-letter address",
                )
            }
            () if now.depth() == 0 => Verdict::Complete,
            () => before.unbrowsable(),
        });
        Ok(())
    }

    async fn may_revive(&self) -> Result<bool> {
        let Self { client, queue, .. } = self;
        Ok(client.version >= Version::REVIVES_PAGED && client.is_paging(queue).await?)
    }

    /// Reads the whole queue ahead of a replay. A revived message looks like any other, so only the
    /// queue's end shows that there is one.
    pub async fn refuse_if_revived(&self) -> Result<()> {
        if !self.may_revive().await? {
            return Ok(());
        }
        let (client, queue) = (self.client.clone(), self.queue.clone());
        let mut scout = Self::new(client, queue, self.watermark, ScanOptions::default());
        while scout.next().await?.is_ok() {}
        scout.close().await?;
        if scout.verdict != Some(Verdict::incomplete(REVIVED, REVIVED_HINT)) {
            return Ok(());
        }
        let name = &self.queue.name;
        Err(Error::refused(format!("cannot replay {name:?}: {REVIVED}")).hint(REVIVED_HINT))
    }

    /// A message that the broker has revived is counted in the place of the queue's last one.
    async fn holds_uncounted(&mut self) -> Result<bool> {
        if !self.may_revive().await? {
            return Ok(false);
        }
        let counted = self.queue.depth() + self.arrivals;
        let shown = match self.browser {
            Some(_) => self.read_on_past(counted).await?,
            // A browser's leaving could have a queue that seems empty auto-deleted.
            None => self.client.count_all(&self.queue.name, counted as usize).await? as u64,
        };
        if shown > counted {
            // The broker counts an arrival a moment after it shows it.
            sleep(SHORT_SILENCE).await;
            self.look().await?;
        }
        Ok(shown > self.queue.depth() + self.arrivals)
    }

    /// Returns how many messages the scan has met, once that is above `count` or no more come.
    async fn read_on_past(&mut self, count: u64) -> Result<u64> {
        while self.seen.distinct.len() as u64 <= count
            && let Some(message) = self.receive(true).await?
        {
            if let Ok(message) = message {
                self.seen.meet(&convert::read(message, &self.queue.name));
            }
        }
        Ok(self.seen.distinct.len() as u64)
    }

    /// An arrival with a higher priority is browsed first, and counted in an older message's place.
    async fn may_be_overtaken(&mut self) -> Result<bool> {
        let highest = self.priorities.take().and_then(|met| met.into_iter().max());
        let Some(highest) = highest.filter(|_| self.arrivals > self.newcomers) else {
            return Ok(false);
        };
        Ok(self.client.count(&self.queue.name, &format!("AMQPriority < {highest}"), 0).await? > 0)
    }

    pub async fn close(&mut self) -> Result<()> {
        match self.browser.take() {
            Some(browser) => browser.close().await,
            None => Ok(()),
        }
    }
}

/// The count starts again in a queue that the broker has deleted and created anew.
pub fn arrivals(before: &Queue, now: &Queue) -> u64 {
    let earlier = if now.id == before.id { before.messages_added } else { 0 };
    (now.messages_added - earlier).try_into().unwrap_or(0)
}
