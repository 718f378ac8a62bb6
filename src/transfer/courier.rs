//! What a replay does with each message: stamp, edit, skip, pace and journal it.

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::backlog::Backlog;
use super::bounce::{Suspicion, Watch};
use super::journal::{Delivery, Entry};
use super::originals::Originals;
use super::pace::Pace;
use super::pipeline::{Mode, Policy, Skip, Ticket};
use super::{Fate, Observer, Replay, Run};
use crate::broker::{Held, Outgoing, Scan};
use crate::error::Result;
use crate::model::{DeadLetter, Fingerprint, Millis, Multiset, Stamp, is_wrapper, now};

/// How far back the journal is searched for the earlier attempts of an unstamped message.
const ATTEMPT_MEMORY: Millis = 30 * 24 * 3_600_000;
/// Groups and DLQs noted for the bounce watch. A shared DLQ rarely has more.
const MAX_ORIGINS: usize = 100;

type DlqAndTarget = (Arc<str>, Arc<str>);

/// Why a pass ended with more to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    CanarySent,
    /// Messages that were passed over have been held for long enough.
    HoldLimit,
    Suspicious(Suspicion),
}

pub(super) struct Memo {
    entry: Entry,
    dlq: Arc<str>,
    /// Before the edit, until it is archived.
    original: Option<Box<Outgoing>>,
    cleared: bool,
}

/// What holds for one scan of a run.
pub(super) struct Pass {
    pub mode: Mode,
    /// Whether the sink moves messages inside the broker, which cannot stamp them.
    pub unstamped: bool,
    pub hold_limit: Option<Duration>,
    /// Pause once this many have been sent in all.
    pub canary: Option<u64>,
    pub watch: Option<Watch>,
    /// `None` in a run's first pass.
    pub handled: Option<RefCell<Multiset>>,
    pub reading_since: Cell<Option<(Instant, u64)>>,
    pub pause: Cell<Option<Pause>>,
}

/// What lasts for a whole run, or for its dry run.
pub(super) struct Courier<'a> {
    replay: &'a Replay,
    observer: &'a dyn Observer,
    /// `None` in a dry run.
    run: Option<Run>,
    run_id: Arc<str>,
    pub started_at: Millis,
    pace: Option<Pace>,
    backlog: Option<Backlog>,
    pub originals: Option<Originals>,
    copies: RefCell<HashMap<DlqAndTarget, Multiset>>,
    /// Earlier moves by likeness, one entry per run.
    moves: RefCell<Option<Vec<u64>>>,
    last_dlq: RefCell<Arc<str>>,
    /// Whether a plan says exactly what was there when the run began.
    pub is_planned: Cell<bool>,
    pub sent: Cell<u64>,
    pub sent_likenesses: RefCell<HashSet<u64>>,
    /// Selected messages that a later scan would meet again.
    pub staying: RefCell<Vec<Fingerprint>>,
    pub groups: RefCell<BTreeSet<String>>,
    pub dlqs: RefCell<BTreeSet<String>>,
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
            is_planned: Cell::new(false),
            sent: Cell::new(0),
            sent_likenesses: RefCell::default(),
            staying: RefCell::default(),
            groups: RefCell::default(),
            dlqs: RefCell::default(),
        }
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
            let since = self.started_at - ATTEMPT_MEMORY;
            journal.moves(&self.replay.record.source, since, |run, entry| {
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
                slot.insert(journal.copies(&memo.dlq, Some(&self.journal_name(target)))?)
            }
        };
        Ok(copies.take(memo.entry.fingerprint))
    }

    fn journal_name(&self, target: &str) -> String {
        format!("{} {target}", self.replay.target.identity())
    }

    fn too_many_attempts(&self, attempts: u32) -> Option<Skip> {
        let most = self.replay.max_redrives;
        (attempts >= most)
            .then(|| (Fate::MaxRedrives, Some(format!("the limit of {most} replays is reached"))))
    }

    fn note_origin(&self, letter: &DeadLetter) {
        for (names, name) in
            [(&self.groups, letter.group.as_ref()), (&self.dlqs, Some(&letter.dlq))]
        {
            let mut names = names.borrow_mut();
            let is_new = |name: &&String| names.len() < MAX_ORIGINS && !names.contains(*name);
            if let Some(name) = name.filter(is_new) {
                names.insert(name.clone());
            }
        }
    }

    fn apply_edit(&self, message: &mut Outgoing, memo: &mut Memo) -> Result<(), Skip> {
        let Some(edit) = &self.replay.edit else { return Ok(()) };
        let body = edit.apply(&message.letter.body).map_err(|why| (Fate::EditFailed, Some(why)))?;
        if self.originals.is_some() {
            memo.original = Some(Box::new(Outgoing { stamp: None, ..message.clone() }));
        } else {
            self.observer.edited(&message.letter.id, &message.letter.body, &body);
        }
        message.letter.body = body;
        Ok(())
    }
}

pub(super) struct Leg<'a> {
    pub courier: &'a Courier<'a>,
    pub pass: &'a Pass,
}

impl Leg<'_> {
    fn pause(&self, why: Pause) -> Result<Option<usize>> {
        self.pass.pause.set(Some(why));
        Ok(None)
    }

    /// When `share` of the broker's hold limit will have passed since this pass began to read.
    fn held_for(&self, share: f64) -> Option<Instant> {
        self.pass.reading_since.get()?.0.checked_add(self.pass.hold_limit?.mul_f64(share))
    }
}

impl Policy for Leg<'_> {
    type Memo = Memo;
    const CONFIRMED: [Fate; 2] = [Fate::Sent, Fate::Moved];

    fn is_handled(&self, letter: &DeadLetter) -> bool {
        let in_later_pass = self.pass.handled.as_ref().is_some_and(|handled| {
            let started_at = self.courier.started_at;
            let is_new =
                !self.courier.is_planned.get() && letter.died_at.is_some_and(|at| at > started_at);
            is_new || handled.borrow_mut().take(Fingerprint::of(letter))
        });
        in_later_pass || self.courier.bears_our_stamp(letter)
    }

    async fn quota(&self, scan: &dyn Scan) -> Result<Option<usize>> {
        let (courier, pass) = (self.courier, self.pass);
        let sent = courier.sent.get();
        let (_, sent_before) = pass.reading_since.get().unwrap_or_else(|| {
            pass.reading_since.set(Some((Instant::now(), sent)));
            (Instant::now(), sent)
        });
        let steps =
            [courier.pace.as_ref().map(Pace::step), courier.backlog.as_ref().map(Backlog::step)];
        let step = steps.into_iter().flatten().min();
        // Starting over helps only a run that is slow by choice, and only if it is getting somewhere.
        if step.is_some()
            && sent > sent_before
            && self.held_for(0.5).is_some_and(|at| Instant::now() > at)
        {
            return self.pause(Pause::HoldLimit);
        }
        let mut most = step.map_or(u64::MAX, |step| step as u64);
        match pass.canary {
            Some(canary) if sent >= canary => return self.pause(Pause::CanarySent),
            Some(canary) => most = most.min(canary - sent),
            None => {}
        }
        if let Some(watch) = &pass.watch {
            match watch.allowance(scan, sent).await? {
                Ok(allowance) => most = most.min(allowance),
                Err(suspicion) => return self.pause(Pause::Suspicious(suspicion)),
            }
        }
        Ok(Some(most.try_into().unwrap_or(usize::MAX)))
    }

    fn memo(&self, letter: &DeadLetter) -> Memo {
        let courier = self.courier;
        if courier.run.is_none() {
            courier.note_origin(letter);
        }
        let mut dlq = courier.last_dlq.borrow_mut();
        if **dlq != *letter.dlq {
            *dlq = letter.dlq.as_str().into();
        }
        let entry = Entry {
            fingerprint: Fingerprint::of(letter),
            id: Fingerprint::of_text(&letter.id).short(),
            likeness: courier.likeness(letter),
        };
        Memo { entry, dlq: dlq.clone(), original: None, cleared: false }
    }

    fn outgoing(
        &self,
        Held { letter, receipt, .. }: Held,
        memo: &mut Memo,
    ) -> Result<Outgoing, Skip> {
        let (courier, replay) = (self.courier, self.courier.replay);
        let refused = |why: &str| Err((Fate::Refused, Some(why.to_owned())));
        if letter.is_lossy() && !self.pass.unstamped {
            return refused("the broker damaged this copy of the body");
        }
        let restoring =
            replay.to.as_ref() == Some(&letter.dlq) && letter.broker == Some(replay.target.kind());
        let attempts = Stamp::of(&letter).map_or(0, |stamp| stamp.attempt);
        if !restoring {
            if is_wrapper(&letter) {
                return refused(
                    "the body is EasyNetQ's error report, not the message; use its Hosepipe tool",
                );
            }
            if let Some(skip) = courier.too_many_attempts(attempts) {
                return Err(skip);
            }
        }
        let stamp =
            (!restoring).then(|| Stamp { attempt: attempts + 1, run: courier.run_id.clone() });
        let mut message = Outgoing { letter, receipt, stamp };
        courier.apply_edit(&mut message, memo)?;
        Ok(message)
    }

    fn veto(&self, memo: &Memo, target: &Arc<str>) -> Result<Option<Skip>> {
        let courier = self.courier;
        if courier.was_copied(memo, target)? {
            return Ok(Some((Fate::AlreadySent, None)));
        }
        if self.pass.unstamped {
            return Ok(courier.too_many_attempts(courier.journalled_attempts(&memo.entry)?));
        }
        Ok(None)
    }

    async fn clear(&self, batch: &mut [Ticket<Memo>]) -> Result<()> {
        let courier = self.courier;
        if let Some(originals) = &courier.originals {
            let unedited = batch.iter_mut().filter_map(|ticket| ticket.memo.original.take());
            originals.save(unedited.map(|message| *message).collect()).await?;
        }
        if let Some(pace) = &courier.pace {
            sleep_until(pace.book(batch.len())).await;
        }
        if let Some(backlog) = &courier.backlog {
            let targets: Vec<_> = batch.iter().map(|ticket| ticket.target.clone()).collect();
            backlog
                .admit(&targets, &*courier.replay.target, self.held_for(0.8), courier.observer)
                .await?;
        }
        batch.iter_mut().for_each(|ticket| ticket.memo.cleared = true);
        courier.sent.set(courier.sent.get() + batch.len() as u64);
        Ok(())
    }

    async fn confirmed(&self, tickets: &[&Ticket<Memo>]) -> Result<()> {
        let Some(run) = self.courier.run.as_ref().filter(|_| !tickets.is_empty()) else {
            return Ok(());
        };
        let mut entries: HashMap<_, Vec<Entry>> = HashMap::new();
        for ticket in tickets {
            entries.entry((&ticket.memo.dlq, &ticket.target)).or_default().push(ticket.memo.entry);
        }
        let deliveries = entries.into_iter().map(|((dlq, target), entries)| Delivery {
            dlq: dlq.clone(),
            target: self.courier.journal_name(target),
            moved: self.pass.mode != Mode::Copy,
            entries,
        });
        run.deliver(deliveries.collect()).await
    }

    fn settled(&self, memo: &Memo, fate: Fate) {
        let courier = self.courier;
        if let Some(backlog) = courier.backlog.as_ref().filter(|_| memo.cleared) {
            backlog.settled();
        }
        if memo.cleared && courier.replay.guards.watches_bounces() {
            courier.sent_likenesses.borrow_mut().insert(memo.entry.likeness);
        }
        if fate != Fate::Moved && (courier.run.is_none() || courier.replay.may_pause()) {
            courier.staying.borrow_mut().push(memo.entry.fingerprint);
        }
    }
}
