//! Reading: the contract between a source of dead letters and the transfer loop.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::{Outcome, Receipt, Recycler, Rescue, Sink, SinkOptions};
use crate::error::{Error, Result};
use crate::model::{Caveat, DeadLetter, Decoder, LazyContent, Millis, read_framework_headers};

/// One pass over what a DLQ or an archive held when the pass began.
///
/// The caller has one `next` under way at a time, and calls the other methods meanwhile. It answers
/// every receipt with `remove` or `keep` without waiting for a later batch, so a scan that cannot
/// go on until earlier messages are removed may simply wait for the answers. A `next` may be
/// dropped unfinished; no other follows it. Whatever was not removed stays, also if the process is
/// killed.
#[async_trait]
pub trait Scan: Send + Sync {
    fn info(&self) -> ScanInfo;

    /// Returns the next messages, as soon as there are any, or the end. Each message comes once. A
    /// scan ends even while producers or bounces keep adding.
    async fn next(&self) -> Result<Step>;

    /// Notes that these messages will not be removed. They must not come again in this scan.
    fn keep(&self, _receipts: &[Receipt]) {}

    /// Returns where to put the latest messages once they are finished with.
    fn recycler(&self) -> Recycler {
        Recycler::default()
    }

    /// Removes the messages, and waits until the broker has taken note. Returns each message that
    /// may still be there, with the reason. Several calls may be under way at once. It is never
    /// called unless [`ScanOptions::removing`], and [`ScanInfo::removable`] or
    /// [`ScanInfo::removes_prefixes`].
    async fn remove(&self, secured: Secured) -> Result<Vec<(Receipt, String)>> {
        let why = "nothing can be removed from this source";
        Ok(secured.receipts().iter().map(|receipt| (*receipt, why.to_owned())).collect())
    }

    /// Says why a message could not be removed from a log, given what has been kept so far. A dry run
    /// asks this in place of `remove`.
    fn why_it_stays(&self, _receipt: Receipt) -> Option<String> {
        None
    }

    /// Returns how many messages have reached the DLQ since the scan was opened, as nearly as the
    /// broker can tell. It is asked about four times a second, also of a scan that is never read.
    async fn arrivals(&self) -> Result<u64>;

    /// Returns a sink that moves this scan's messages inside the broker, where that is more
    /// faithful than a copy. What it confirms has left the DLQ, and is answered with neither
    /// `remove` nor `keep`.
    async fn mover(&self, _options: SinkOptions) -> Result<Option<Box<dyn Sink>>> {
        Ok(None)
    }

    /// Hands back everything that was not removed, so that a scan opened next sees it all. It is
    /// called once, also after an error or a signal.
    async fn close(&self) -> Result<()>;
}

#[derive(Debug, Clone)]
pub struct ScanOptions {
    /// Whether `remove` may be called.
    pub removing: bool,
    /// Whether the messages go on to a consumer, so that none may come that has left the DLQ before.
    pub replaying: bool,
    /// The most messages in one batch.
    pub batch_size: usize,
    /// About the most messages to take beyond those answered. It is small when the caller is slow
    /// or wants few, so that the scan does not hoard.
    pub read_ahead: usize,
    /// The places of `--max-in-flight`. A scan that copies a message takes one meanwhile.
    pub window: Arc<Semaphore>,
    /// Where the scan saves a message that it cannot renew. Without it, a queue that counts its
    /// reads against a limit is refused.
    pub rescue: Option<Arc<dyn Rescue>>,
    /// Other DLQs of this broker are read too, so the scan may leave them its connections.
    pub is_one_of_many: bool,
    pub hints: Hints,
}

impl ScanOptions {
    pub const MAX_IN_FLIGHT: usize = 1000;
    /// Four of these fill the default window, so a round trip idles little of it.
    pub const BATCH_SIZE: usize = 250;
    /// A batch ends with the message that takes it past this weight.
    pub const BATCH_BYTES: usize = 4 << 20;
    /// About the most bytes that a scan buffers ahead of its caller.
    pub const READ_AHEAD_BYTES: usize = 16 << 20;
}

impl Default for ScanOptions {
    fn default() -> Self {
        Self {
            removing: false,
            replaying: false,
            batch_size: Self::BATCH_SIZE,
            read_ahead: 2000,
            window: Arc::new(Semaphore::new(Self::MAX_IN_FLIGHT)),
            rescue: None,
            is_one_of_many: false,
            hints: Hints::default(),
        }
    }
}

/// What the selector will accept at most. A scan may use this to read less, or ignore it.
#[derive(Debug, Clone, Default)]
pub struct Hints {
    pub since: Option<Millis>,
    pub until: Option<Millis>,
    /// The ids that the selector accepts. An empty list means any id.
    pub ids: Vec<String>,
    /// The caller takes any message, and stops after about this many.
    pub first: Option<u64>,
    /// Most bodies will be read with this, so a scan that has threads of its own may decode them.
    pub decoder: Option<Decoder>,
    /// The caller will have each message [read its framework's headers](Held::read_framework).
    pub reads_frameworks: bool,
    /// Nothing will look at a body, so a scan that pays for each may leave them empty.
    pub ignores_bodies: bool,
}

#[derive(Debug, Clone, Default)]
pub struct ScanInfo {
    /// The DLQ's name as [`Dlq::name`](super::Dlq::name) gives it, or the archive's path.
    pub name: String,
    /// About how many messages will come.
    pub expected: Option<u64>,
    /// Whether messages can be removed. They cannot be from logs and files.
    pub removable: bool,
    /// Whether it is a log whose oldest messages can be removed. An export does that. A replay does
    /// not, since each message that it skips would keep all later ones in place.
    pub removes_prefixes: bool,
    /// Whether a message that one scan holds is hidden from every other scan, so that two removing
    /// runs may work at once.
    pub hides_held_messages: bool,
    /// How long the broker lets a message be held before it takes it back.
    pub hold_limit: Option<Duration>,
}

#[derive(Debug)]
pub enum Step {
    Batch(Batch),
    End(Verdict),
}

#[derive(Debug, Default)]
pub struct Batch {
    pub letters: Vec<Held>,
    /// Records that could not be read. They stay where they are.
    pub damaged: Vec<Damaged>,
}

impl Batch {
    /// Takes from the front of `ready` as much as one batch may hold.
    pub fn cut_from(ready: &mut VecDeque<Held>, batch_size: usize) -> Self {
        let mut letters = Vec::with_capacity(batch_size.min(ready.len()));
        let mut room = BatchRoom::new(batch_size);
        while !room.is_full()
            && let Some(held) = ready.pop_front()
        {
            room.take(held.letter.weight());
            letters.push(held);
        }
        Self { letters, damaged: Vec::new() }
    }
}

/// How many more messages and bytes a batch may take.
pub struct BatchRoom {
    messages: usize,
    bytes: usize,
}

impl BatchRoom {
    pub fn new(batch_size: usize) -> Self {
        Self { messages: batch_size.max(1), bytes: ScanOptions::BATCH_BYTES }
    }

    pub fn is_full(&self) -> bool {
        self.messages == 0 || self.bytes == 0
    }

    pub fn take(&mut self, weight: usize) {
        self.messages = self.messages.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(weight);
    }
}

#[derive(Debug)]
pub struct Held {
    pub letter: DeadLetter,
    pub receipt: Receipt,
    /// Other ids that `--id` may name it by.
    pub aliases: Vec<String>,
    pub content: LazyContent,
    /// [`Self::read_framework`] has run.
    pub is_framework_read: bool,
}

impl Held {
    pub fn new(letter: DeadLetter, receipt: Receipt) -> Self {
        let (aliases, content) = Default::default();
        Self { letter, receipt, aliases, content, is_framework_read: false }
    }

    /// Fills in what a framework has recorded, once. A scan that has a thread of its own may do this
    /// there, while the message is in the processor's cache.
    pub fn read_framework(&mut self) {
        // A redacted copy says all that it should.
        let is_redacted = matches!(self.letter.caveat, Some(Caveat::Redacted(_)));
        if !std::mem::replace(&mut self.is_framework_read, true) && !is_redacted {
            self.aliases.extend(read_framework_headers(&mut self.letter));
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Damaged {
    /// Where the record is, such as `dead.csv line 7`.
    pub place: String,
    pub id: Option<String>,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing that was asked for was missed. A scan that `--limit` ended may have left the rest unread.
    Complete,
    /// Something may not have been seen.
    Incomplete { why: String, hint: String },
}

impl Verdict {
    pub fn incomplete(why: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Incomplete { why: why.into(), hint: hint.into() }
    }

    /// Names the first of the things that kept a scan or a listing from seeing everything.
    pub fn of_gaps(gaps: &[Error]) -> Self {
        let Some((first, others)) = gaps.split_first() else { return Self::Complete };
        let more = match others.len() {
            0 => String::new(),
            count => format!(" (and {count} more)"),
        };
        let hint = first.hint.as_deref().unwrap_or("run the same command again");
        Self::incomplete(format!("{first}{more}"), hint)
    }

    pub fn is_complete(&self) -> bool {
        *self == Self::Complete
    }
}

/// Proof that messages are safe elsewhere: the only thing that [`Scan::remove`] accepts.
#[derive(Debug)]
pub struct Secured(Vec<Receipt>);

impl Secured {
    /// Keeps the receipts of the messages that a sink confirmed. `clippy.toml` forbids this call
    /// outside the transfer loop.
    pub(crate) fn from_outcomes<'a>(sent: impl Iterator<Item = (Receipt, &'a Outcome)>) -> Self {
        let confirmed = sent.filter(|(_, outcome)| **outcome == Outcome::Confirmed);
        Self(confirmed.map(|(receipt, _)| receipt).collect())
    }

    pub fn receipts(&self) -> &[Receipt] {
        &self.0
    }
}
