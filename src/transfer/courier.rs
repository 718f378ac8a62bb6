//! What a replay does with each message: stamp, edit, skip, pace and journal it.

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::time::{Instant, sleep_until};

use super::backlog::Backlog;
use super::journal::{Delivery, Entry};
use super::originals::Originals;
use super::pace::Pace;
use super::pipeline::{Skip, Ticket};
use super::plan::Origins;
use super::{Fate, Observer, Replay, Run};
use crate::broker::{Held, Outgoing, Purpose};
use crate::error::Result;
use crate::model::{DeadLetter, Fingerprint, Millis, Multiset, Stamp, is_wrapper, now};

type DlqAndTarget = (Arc<str>, Arc<str>);

pub(super) struct Memo {
    entry: Entry,
    dlq: Arc<str>,
    /// Before the edit, until it is archived.
    original: Option<Box<Outgoing>>,
    edited_before: bool,
    cleared: bool,
}

/// What lasts for a whole run, or for its dry run.
pub(super) struct Courier<'a> {
    replay: &'a Replay,
    observer: &'a dyn Observer,
    /// `None` in a dry run.
    run: Option<Run>,
    run_id: Arc<str>,
    /// `--to`, as the broker's messages spell it.
    to_name: Option<String>,
    pub started_at: Millis,
    pace: Option<Pace>,
    backlog: Option<Backlog>,
    pub originals: Option<Originals>,
    copies: RefCell<HashMap<DlqAndTarget, Multiset>>,
    /// Earlier moves by likeness, one entry per run.
    moves: RefCell<Option<Vec<u64>>>,
    last_dlq: RefCell<Arc<str>>,
    pub sent: Cell<u64>,
    /// Bounces that had this run's edit already.
    pub edited_before: Cell<u64>,
    pub sent_likenesses: RefCell<HashSet<u64>>,
    /// Selected messages that a later scan would meet again: in a dry run, all of them.
    pub staying: RefCell<Vec<Fingerprint>>,
    /// Only a dry run notes these.
    pub origins: RefCell<Origins>,
}

impl<'a> Courier<'a> {
    pub fn new(replay: &'a Replay, run: Option<Run>, observer: &'a dyn Observer) -> Self {
        let (guards, real) = (&replay.guards, run.is_some());
        Self {
            replay,
            observer,
            run,
            run_id: replay.record.id.as_str().into(),
            started_at: now(),
            pace: replay.rate.filter(|_| real).map(Pace::new),
            backlog: guards
                .max_backlog
                .filter(|_| real)
                .map(|most| Backlog::new(most, guards.backlog_patience)),
            originals: replay.record.backup.as_deref().filter(|_| real).map(Originals::new),
            copies: RefCell::default(),
            moves: RefCell::default(),
            last_dlq: RefCell::default(),
            sent: Cell::new(0),
            edited_before: Cell::new(0),
            to_name: replay.to.as_deref().map(|to| replay.target.group_name(to)),
            sent_likenesses: RefCell::default(),
            staying: RefCell::default(),
            origins: RefCell::default(),
        }
    }

    /// The most messages to send at once, if the run is slow by choice.
    pub fn step(&self) -> Option<usize> {
        let steps = [self.pace.as_ref().map(Pace::step), self.backlog.as_ref().map(Backlog::step)];
        steps.into_iter().flatten().min()
    }

    /// A slow run takes little ahead, so that it does not hoard what it will not send soon.
    pub fn read_ahead(&self, canary: Option<u64>) -> usize {
        const ALWAYS_FINE: usize = 100;
        let small = |count: usize| count.max(ALWAYS_FINE);
        let bounds = [
            self.pace.as_ref().map(Pace::read_ahead),
            self.backlog.as_ref().map(|backlog| small(backlog.step())),
            canary.and_then(|canary| canary.try_into().ok()).map(small),
        ];
        bounds.into_iter().flatten().fold(small(self.replay.limits.max_in_flight * 2), usize::min)
    }

    /// A digest that a bounce shares with the message that was replayed, even with a new id.
    pub fn likeness(&self, letter: &DeadLetter) -> u64 {
        let group = self.replay.to.as_ref().or(letter.group.as_ref());
        let body = xxhash_rust::xxh3::xxh3_64(&letter.body);
        xxhash_rust::xxh3::xxh3_64_with_seed(group.map_or(&[], |group| group.as_bytes()), body)
    }

    pub fn bears_our_stamp(&self, letter: &DeadLetter) -> bool {
        Stamp::of(letter).is_some_and(|stamp| stamp.run == self.run_id)
    }

    /// The number of runs that have moved this message, for brokers that cannot stamp it.
    fn journalled_attempts(&self, entry: &Entry) -> Result<u32> {
        let key = |entry: &Entry| entry.id ^ entry.likeness;
        let mut loaded = self.moves.borrow_mut();
        if let (None, Some(journal)) = (&*loaded, &self.replay.journal) {
            let mut moves = Vec::new();
            journal.moves(&self.replay.record.source, None, |run, entry| {
                moves.push((key(&entry), run))
            })?;
            moves.sort_unstable();
            moves.dedup();
            *loaded = Some(moves.into_iter().map(|(key, _)| key).collect());
        }
        let moves = loaded.as_deref().unwrap_or_default();
        let before = |bound| moves.partition_point(|other| *other < bound);
        Ok((before(key(entry).saturating_add(1)) - before(key(entry))) as u32)
    }

    fn was_copied(&self, memo: &Memo, target: &Arc<str>) -> Result<bool> {
        let Some(journal) = self.replay.journal.as_ref().filter(|_| !self.replay.again) else {
            return Ok(false);
        };
        let mut copies = self.copies.borrow_mut();
        let copies = match copies.entry((memo.dlq.clone(), target.clone())) {
            Occupied(loaded) => loaded.into_mut(),
            Vacant(slot) => {
                let name = self.journal_name(&memo.dlq, target);
                let on_one_broker = self.replay.source.dlq_on(&*self.replay.target).is_some();
                let own = on_one_broker.then_some((&*self.replay.record.cluster, &**target));
                slot.insert(journal.copies(&memo.dlq, Some(&name), own)?)
            }
        };
        Ok(copies.take(memo.entry.fingerprint))
    }

    fn journal_name(&self, dlq: &str, target: &str) -> String {
        let name = format!("{} {target}", self.replay.target.identity());
        // What was restored from one backup can be purged into another, and restored from that too.
        if dlq == target { format!("{name} from {}", self.replay.record.source) } else { name }
    }

    fn too_many_attempts(&self, attempts: u32) -> Option<Skip> {
        let most = self.replay.max_redrives;
        (attempts >= most)
            .then(|| (Fate::MaxRedrives, Some(format!("the limit of {most} replays is reached"))))
    }

    fn apply_edit(&self, message: &mut Outgoing, memo: &mut Memo) -> Result<(), Skip> {
        let Some(edit) = &self.replay.edit else { return Ok(()) };
        let digest = edit.digest();
        if let Purpose::Replay(stamp) = &mut message.purpose {
            if !self.replay.again && stamp.edits.last() == Some(&digest) {
                memo.edited_before = true;
                return Ok(());
            }
            if !self.replay.again && stamp.edits.contains(&digest) {
                let why = "it has had this edit, and another since; --again applies it once more";
                return Err((Fate::EditFailed, Some(why.to_owned())));
            }
            stamp.edits.push(digest);
        }
        let body = edit.apply(&message.letter.body).map_err(|why| (Fate::EditFailed, Some(why)))?;
        if self.originals.is_some() {
            memo.original =
                Some(Box::new(Outgoing { purpose: Purpose::Archive, ..message.clone() }));
        } else {
            self.observer.edited(&message.letter.id, &message.letter.body, &body);
        }
        message.letter.body = body;
        memo.entry.likeness = self.likeness(&message.letter);
        Ok(())
    }

    pub fn memo(&self, letter: &DeadLetter) -> Memo {
        if self.run.is_none() {
            self.origins.borrow_mut().note(letter);
        }
        let mut dlq = self.last_dlq.borrow_mut();
        if **dlq != *letter.dlq {
            *dlq = letter.dlq.as_str().into();
        }
        let entry = Entry {
            fingerprint: Fingerprint::of(letter),
            id: Fingerprint::of_text(&letter.id).short(),
            likeness: self.likeness(letter),
        };
        Memo { entry, dlq: dlq.clone(), original: None, edited_before: false, cleared: false }
    }

    pub fn outgoing(
        &self,
        Held { letter, receipt, .. }: Held,
        memo: &mut Memo,
        in_broker: bool,
    ) -> Result<Outgoing, Skip> {
        let replay = self.replay;
        let refused = |why: &str| Err((Fate::Refused, Some(why.to_owned())));
        if letter.is_lossy() && !in_broker {
            return refused("the broker damaged this copy of the body");
        }
        let restoring = letter.broker == Some(replay.target.kind())
            && [&replay.to, &self.to_name].into_iter().flatten().any(|to| *to == letter.dlq);
        let earlier = Stamp::of(&letter);
        let attempts = earlier.as_ref().map_or(0, |stamp| stamp.attempt);
        if !restoring {
            if is_wrapper(&letter) {
                return refused(
                    "the body is EasyNetQ's error report, not the message; use its Hosepipe tool",
                );
            }
            if let Some(skip) = self.too_many_attempts(attempts) {
                return Err(skip);
            }
        }
        let stamp = (!restoring).then(|| match earlier {
            Some(earlier) => earlier.next(self.run_id.clone()),
            None => Stamp::first(self.run_id.clone()),
        });
        let mut message =
            Outgoing { letter, receipt, purpose: stamp.map_or(Purpose::Restore, Purpose::Replay) };
        self.apply_edit(&mut message, memo)?;
        Ok(message)
    }

    pub fn veto(&self, memo: &Memo, target: &Arc<str>, in_broker: bool) -> Result<Option<Skip>> {
        if self.was_copied(memo, target)? {
            return Ok(Some((Fate::AlreadySent, None)));
        }
        if in_broker {
            return Ok(self.too_many_attempts(self.journalled_attempts(&memo.entry)?));
        }
        Ok(None)
    }

    pub async fn clear(
        &self,
        batch: &mut [Ticket<Memo>],
        give_up_at: Option<Instant>,
    ) -> Result<()> {
        if let Some(originals) = &self.originals {
            let unedited = batch.iter_mut().filter_map(|ticket| ticket.memo.original.take());
            originals.save(unedited.map(|message| *message).collect()).await?;
        }
        if let Some(pace) = &self.pace {
            sleep_until(pace.book(batch.len())).await;
        }
        if let Some(backlog) = &self.backlog {
            let targets: Vec<_> = batch.iter().map(|ticket| ticket.target.clone()).collect();
            backlog.admit(&targets, &*self.replay.target, give_up_at, self.observer).await?;
        }
        batch.iter_mut().for_each(|ticket| ticket.memo.cleared = true);
        self.sent.set(self.sent.get() + batch.len() as u64);
        Ok(())
    }

    pub async fn confirmed(&self, tickets: &[&Ticket<Memo>], moved: bool) -> Result<()> {
        let Some(run) = self.run.as_ref().filter(|_| !tickets.is_empty()) else {
            return Ok(());
        };
        let mut entries: HashMap<_, Vec<Entry>> = HashMap::new();
        for ticket in tickets {
            entries.entry((&ticket.memo.dlq, &ticket.target)).or_default().push(ticket.memo.entry);
        }
        let deliveries = entries.into_iter().map(|((dlq, target), entries)| Delivery {
            dlq: dlq.clone(),
            target: self.journal_name(dlq, target),
            moved,
            entries,
        });
        run.deliver(deliveries.collect()).await
    }

    pub fn settled(&self, memo: &Memo, fate: Fate) {
        if let Some(backlog) = self.backlog.as_ref().filter(|_| memo.cleared) {
            backlog.settled();
        }
        let goes = [Fate::Sent, Fate::Moved, Fate::NotRemoved, Fate::WouldSend].contains(&fate);
        self.edited_before.set(self.edited_before.get() + u64::from(memo.edited_before && goes));
        if memo.cleared && self.replay.guards.watches_bounces() {
            self.sent_likenesses.borrow_mut().insert(memo.entry.likeness);
        }
        if fate != Fate::Moved && (self.run.is_none() || self.replay.may_pause()) {
            self.staying.borrow_mut().push(memo.entry.fingerprint);
        }
    }
}
