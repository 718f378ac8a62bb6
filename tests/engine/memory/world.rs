//! What the broker in memory holds, and how its consumer behaves.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Duration;

use dlqctl::broker::{Outgoing, Receipt};
use dlqctl::model::{DeadLetter, STAMP_HEADER};
use dlqctl::transfer::Interrupt;
use tokio::time::Instant;

use super::MemorySink;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Open,
    Next,
    Prepare,
    Send,
    Remove,
    Count,
    Close,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The call fails, and has no effect.
    Error,
    /// The call has its effect, and the answer is lost.
    AnswerLost,
    /// The request is lost, and the caller cannot tell.
    RequestLost,
    /// The broker answers no.
    Denied,
    /// A signal comes during the call, which succeeds.
    Signal,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Consumer {
    #[default]
    Healthy,
    Failing,
    /// It fails every message after this many.
    BreaksAfter(usize),
    Absent,
    /// It fails each message after this long.
    SlowToFail(Duration),
    /// It accepts one message in each such time.
    Slow(Duration),
}

/// What the broker answers when it is asked who else consumes the DLQ.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Readers {
    #[default]
    Nobody,
    One,
    Unknown,
    Error,
}

#[derive(Default)]
pub struct World {
    /// Each dead letter has a number, which is also its receipt.
    pub dlq: Vec<(u64, DeadLetter)>,
    pub delivered: Vec<DeadLetter>,
    pub removed: Vec<DeadLetter>,
    pub consumer: Consumer,
    /// The consumer finishes each of these at its time.
    pub working_on: VecDeque<(Instant, DeadLetter)>,
    /// Other traffic keeps this many messages in the target.
    pub busy_with: usize,
    /// The target's count shows the deliveries only when they are this old.
    pub count_lag: Duration,
    pub delivered_at: Vec<Instant>,
    /// The DLQ's depth can be learnt without reading it.
    pub has_depth: bool,
    /// The broker says that these dead-letter into the DLQ.
    pub groups: Vec<String>,
    pub is_log: bool,
    pub has_mover: bool,
    pub is_read_only: bool,
    pub cannot_list: bool,
    pub dlq_readers: Readers,
    /// No scan of this DLQ opens.
    pub broken_dlq: Option<&'static str>,
    /// Bounces land here, and not in the DLQ that they came from.
    pub bounces_to: Option<&'static str>,
    /// Another consumer holds some messages, so no scan sees them all.
    pub is_held_elsewhere: bool,
    pub hold_limit: Option<Duration>,
    /// A scan that removes nothing sees no more than this many.
    pub visible: Option<usize>,
    /// The target takes messages that have no group too.
    pub takes_orphans: bool,
    /// Each fault strikes once, at the call with this index in `calls`.
    pub script: HashMap<usize, Fault>,
    /// Each fault strikes once, at the next call of this kind.
    pub next: Vec<(Call, Fault)>,
    pub calls: Vec<Call>,
    pub open_scans: usize,
    pub window: usize,
    /// These have been delivered by a redrive and not yet removed.
    pub in_two_places: Vec<u64>,
    pub most_in_two_places: usize,
    /// A removal by an export must find its row in a file under this folder.
    pub archives: Option<PathBuf>,
    /// A delivery must find its row in a file under this folder.
    pub backups: Option<PathBuf>,
    pub interrupt: Interrupt,
    pub delays: Option<fastrand::Rng>,
    pub name: String,
    pub added: u64,
}

impl World {
    pub fn add(&mut self, letter: DeadLetter) {
        self.added += 1;
        self.dlq.push((self.added, letter));
    }

    fn take(&mut self, receipt: Receipt) {
        let place = self.dlq.iter().position(|(number, _)| *number == receipt.0);
        self.removed.push(self.dlq.remove(place.expect("it was removed twice")).1);
    }

    pub(super) fn deliver(&mut self, message: Outgoing, sink: &MemorySink) {
        let (stamp, mut letter) = (message.stamp().cloned(), message.letter);
        let is_saved = |folder| all_text(folder).contains(&format!(",{},", letter.id));
        assert!(self.backups.as_deref().is_none_or(is_saved), "it was sent before it was saved");
        if sink.is_mover {
            self.take(message.receipt);
        } else {
            stamp.inspect(|stamp| letter.headers.set(STAMP_HEADER, stamp.to_string()));
            assert!(!letter.is_lossy(), "a damaged copy was sent");
        }
        if sink.options.moving && !sink.is_mover {
            self.in_two_places.push(message.receipt.0);
            self.most_in_two_places = self.most_in_two_places.max(self.in_two_places.len());
            assert!(self.in_two_places.len() <= self.window, "a crash would duplicate too many");
        }
        self.delivered.push(letter.clone());
        let now = Instant::now();
        self.delivered_at.push(now);
        let fails = match self.consumer {
            Consumer::SlowToFail(delay) => return self.working_on.push_back((now + delay, letter)),
            Consumer::Slow(each) => {
                let free_at = self.working_on.back().map_or(now, |(at, _)| *at);
                return self.working_on.push_back((free_at + each, letter));
            }
            Consumer::BreaksAfter(count) => self.delivered.len() > count,
            consumer => consumer == Consumer::Failing,
        };
        if fails {
            self.bounce(letter);
        }
    }

    fn bounce(&mut self, mut letter: DeadLetter) {
        letter.headers.set("bounce", self.added.to_string());
        letter.error = Some(format!("no row {}", self.added));
        letter.dlq = self.bounces_to.map_or(letter.dlq, str::to_owned);
        self.add(letter);
    }

    pub fn let_the_consumer_work(&mut self) {
        while let Some((_, letter)) = self.working_on.pop_front_if(|(at, _)| *at <= Instant::now())
        {
            if let Consumer::SlowToFail(_) = self.consumer {
                self.bounce(letter);
            }
        }
    }

    pub fn backlog(&self) -> usize {
        let waiting = if self.consumer == Consumer::Absent { self.delivered.len() } else { 0 };
        waiting + self.working_on.len() + self.busy_with
    }

    pub fn remove(&mut self, receipts: &[Receipt]) {
        let rows = self.archives.as_deref().map(all_text);
        for receipt in receipts {
            self.take(*receipt);
            let letter = self.removed.last().unwrap();
            assert!(!letter.is_lossy(), "an original was removed for a damaged copy");
            let is_safe = match &rows {
                Some(rows) => {
                    let twins = self.removed.iter().filter(|other| other.id == letter.id);
                    rows.matches(&format!(",{},", letter.id)).count() >= twins.count()
                }
                None => self.in_two_places.contains(&receipt.0),
            };
            assert!(is_safe, "{} was removed before it was safe elsewhere", letter.id);
            self.in_two_places.retain(|number| *number != receipt.0);
        }
    }
}

/// Reads every file under `path`.
pub fn all_text(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| all_text(&entry.path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap_or_default(),
    }
}
