//! What a replay does with each message: stamp it, edit it, skip it, pace it and journal it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::time::{Instant, sleep_until};

use super::backoff::{Replays, Waits};
use super::earlier::EarlierRuns;
use super::options::Replay;
use super::pass_state::{PassState, Pause};
use super::shared::Shared;
use crate::broker::{Held, Outgoing, Purpose, Scan, ScanInfo};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{
    Caveat, DeadLetter, Fields, Fingerprint, Stamp, is_known_by_id_alone, kafka, now,
    reset_framework_state,
};
use crate::select::{Edit, LetterRow};
use crate::transfer::context::Observer;
use crate::transfer::guards::{Allowance, Backlog, Rate, SentSoFar};
use crate::transfer::pipeline::{Fates, Mode, Policy, Unsettled, Withheld};
use crate::transfer::report::Fate;
use crate::transfer::run::{LEAST_READ_AHEAD, Preview, Task};
use crate::transfer::state::{Digests, Journal, RunWriter, SentBatch};

pub struct Tracked {
    digests: Digests,
    dlq: Arc<str>,
    topic: Arc<str>,
    /// This holds the message as it was in its DLQ, until that is archived.
    original: Option<Box<Outgoing>>,
    had_this_edit: bool,
    has_reached_sink: bool,
}

pub struct ReplayPolicy<'a> {
    replay: &'a Replay,
    task: &'a Task,
    observer: &'a dyn Observer,
    earlier: EarlierRuns<'a>,
    edit: Option<Edit>,
    /// This is `--to` as the broker's messages spell it.
    to_name: Option<String>,
    /// A dry run has neither of the next two.
    writer: Option<&'a RunWriter>,
    shared: Option<&'a Shared>,
    pub waits: Option<Waits>,
    pub is_stopped_by_backlog: Cell<bool>,
    /// A binding plan lets each target get no more than it counted.
    agreed: Option<RefCell<BTreeMap<Arc<str>, u64>>>,
    /// A later pass would meet these selected messages again.
    staying: RefCell<Vec<Fingerprint>>,
    pub pass: PassState,
    pub sent: SentSoFar,
    pub not_edited_again: Cell<u64>,
    /// Messages in a row nearly always share their DLQ and topic, so each name is allocated once.
    last_names: RefCell<[Arc<str>; 2]>,
    /// Only Kafka's marks are taken off here. A sink leaves out the others as it encodes.
    kafka_marks_to_recycle: RefCell<Vec<Fields>>,
}

impl<'a> ReplayPolicy<'a> {
    pub fn new(
        replay: &'a Replay,
        task: &'a Task,
        journal: Option<Journal>,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let mut waits = None;
        if let Some(backoff) = replay.backoff {
            let known = journal.as_ref().map(|it| it.sightings(&task.record.source)).transpose()?;
            waits = Some(Waits::new(backoff, known.unwrap_or_default()));
        }
        Ok(Self {
            replay,
            task,
            observer,
            earlier: EarlierRuns::new(replay, task, journal),
            edit: replay.edit.as_ref().map(Edit::restarted),
            to_name: replay.to.as_deref().map(|to| replay.target_broker.group_name(to)),
            writer: None,
            shared: None,
            waits,
            is_stopped_by_backlog: Cell::new(false),
            agreed: None,
            staying: RefCell::default(),
            pass: PassState::default(),
            sent: SentSoFar::new(&task.record.id, replay.to.clone()),
            not_edited_again: Cell::new(0),
            last_names: RefCell::default(),
            kafka_marks_to_recycle: RefCell::default(),
        })
    }

    /// Adds what a real run needs and a dry run does not.
    pub fn sending(
        self,
        writer: &'a RunWriter,
        shared: &'a Shared,
        preview: Option<&Preview>,
    ) -> Self {
        let binding = preview.filter(|preview| preview.is_binding);
        let agreed = binding.map(|preview| preview.tally.targets.clone().into());
        Self { writer: Some(writer), shared: Some(shared), agreed, ..self }
    }

    pub fn start_pass(&mut self, mode: Mode, scanned: &ScanInfo) {
        self.pass.mode = mode;
        self.pass.handled = RefCell::new(self.staying.borrow().clone().into());
        self.pass.hold_limit = scanned.hold_limit.map(|limit| (Instant::now(), limit));
        self.pass.sent_before = self.sent.count();
        self.waits.iter_mut().for_each(Waits::start_scan);
    }

    fn rate(&self) -> Option<&Rate> {
        self.shared?.rate.as_ref()
    }

    fn backlog(&self) -> Option<&Backlog> {
        self.shared?.backlog.as_ref()
    }

    /// A slow run takes little ahead, so that it does not hoard what it will not send soon.
    pub fn read_ahead(&self) -> usize {
        let small = |count: usize| count.max(LEAST_READ_AHEAD);
        let bounds = [
            self.rate().map(Rate::read_ahead),
            self.backlog().map(|backlog| small(backlog.step())),
            self.pass.canary.and_then(|canary| canary.try_into().ok()).map(small),
        ];
        bounds.into_iter().flatten().fold(small(self.task.max_in_flight * 2), usize::min)
    }

    /// Gives the most messages to send at once, if the run is slow by choice or takes a call for each.
    fn step(&self) -> Option<usize> {
        let by_id = self.is_by_id().then(|| self.replay.target_broker.batch_size());
        let steps = [self.rate().map(Rate::step), self.backlog().map(Backlog::step), by_id];
        steps.into_iter().flatten().min()
    }

    fn is_by_id(&self) -> bool {
        self.replay.target_broker.kind().resends_by_id()
    }

    fn is_restore(&self, letter: &DeadLetter) -> bool {
        let mut targets = [&self.replay.to, &self.to_name].into_iter().flatten();
        letter.broker == Some(self.replay.target_broker.kind())
            && targets.any(|to| *to == letter.dlq)
    }

    fn purpose_of(&self, letter: &DeadLetter) -> Purpose {
        if self.is_restore(letter) {
            return Purpose::Restore;
        }
        let run = self.sent.run_id.clone();
        let stamp = match Stamp::of(letter) {
            Some(earlier) => earlier.next(run),
            None => Stamp::first(run),
        };
        let to = self.to_name.as_ref().or(letter.group.as_ref()).cloned();
        Purpose::Replay(Stamp { at: Some(now()), to, ..stamp })
    }

    fn apply_edit(
        &self,
        held: &mut Held,
        purpose: &mut Purpose,
        tracked: &mut Tracked,
    ) -> Result<(), Withheld> {
        let Some(edit) = &self.edit else { return Ok(()) };
        let digest = edit.digest();
        if let Purpose::Replay(stamp) = purpose {
            if !self.replay.again && stamp.edits.last() == Some(&digest) {
                tracked.had_this_edit = true;
                return Ok(());
            }
            if !self.replay.again && stamp.edits.contains(&digest) {
                let why = "it has had this edit, and another since; --again applies it once more";
                return Err(Withheld::new(Fate::EditFailed, why));
            }
            stamp.edits.push(digest);
        }
        let row = LetterRow::of(held, None);
        let edited = edit.apply(row).map_err(|why| Withheld::new(Fate::EditFailed, why))?;
        // The journal cannot tell such a bounce from an original that was restored.
        if !self.replay.again
            && is_known_by_id_alone(&held.letter)
            && edited.letter != held.letter
            && self.earlier.moved_with(edit, &tracked.digests).map_err(unreadable_journal)?
        {
            let why = "an earlier run gave it this edit; leave that out, or give --again to apply it once more";
            return Err(Withheld::new(Fate::EditFailed, why));
        }
        if self.writer.is_none() {
            let [before, after] = edited.sides(row);
            self.observer.edited(&held.letter.id, &before, &after);
        }
        held.letter = edited.letter;
        Ok(())
    }

    /// Returns the target under which the journal knows a copy that goes to `target`.
    fn in_journal<'t>(&self, tracked: &'t Tracked, target: &'t Arc<str>) -> &'t Arc<str> {
        if self.replay.target_broker.is_retry_topic(target, &tracked.topic) {
            &tracked.topic
        } else {
            target
        }
    }

    fn take_from_plan(&self, target: &Arc<str>) -> Result<(), Withheld> {
        let Some(agreed) = &self.agreed else { return Ok(()) };
        match agreed.borrow_mut().get_mut(target) {
            Some(left @ 1..) => *left -= 1,
            _ => return Err(Withheld::new(Fate::Refused, "the plan did not count it; run again")),
        }
        Ok(())
    }
}

fn unreadable_journal(error: Error) -> Withheld {
    Withheld::new(Fate::EditFailed, format!("cannot tell whether it has had this edit: {error}"))
}

impl Policy for ReplayPolicy<'_> {
    type Tracked = Tracked;
    const FATES: Fates = Fates {
        would_copy: Fate::WouldSend,
        would_move: Fate::WouldSend,
        copied: Fate::Sent,
        moved: Fate::Moved,
    };

    /// Leaves out what an earlier pass of this run dealt with, and this job's own bounces.
    fn note_and_admit(&self, letter: &DeadLetter) -> bool {
        self.writer.inspect(|writer| writer.note_present(letter));
        self.waits.iter().for_each(|waits| waits.note_present(letter));
        let mut handled = self.pass.handled.borrow_mut();
        let is_handled = handled.left() > 0 && handled.take(Fingerprint::of(letter));
        !is_handled && !self.shared.is_some_and(|shared| shared.is_own_bounce(letter))
    }

    async fn next_batch_limit(&self, scan: &dyn Scan) -> Result<Option<usize>> {
        scan.recycler().take(self.kafka_marks_to_recycle.take());
        let (pass, sent, step) = (&self.pass, self.sent.count(), self.step());
        // Starting over helps only a run that is slow by choice, and only if it is getting somewhere.
        if step.is_some()
            && sent > pass.sent_before
            && pass.time_at_hold_share(0.5).is_some_and(|at| Instant::now() > at)
        {
            return pass.end_with(Pause::HoldLimit);
        }
        let mut most = step.map_or(u64::MAX, |step| step as u64);
        match pass.canary {
            Some(canary) if sent >= canary => return pass.end_with(Pause::CanarySent),
            Some(canary) => most = most.min(canary - sent),
            None => {}
        }
        if let Some(monitor) = &pass.monitor {
            match monitor.allowance(scan, sent).await? {
                Allowance::Send(allowed) => most = most.min(allowed),
                Allowance::Pause(spike) => return pass.end_with(Pause::ArrivalSpike(spike)),
            }
        }
        Ok(Some(most.try_into().unwrap_or(usize::MAX)))
    }

    fn track(&self, letter: &DeadLetter) -> Tracked {
        let mut names = self.last_names.borrow_mut();
        for (last, name) in names.iter_mut().zip([&letter.dlq, &letter.topic]) {
            if **last != **name {
                *last = name.as_str().into();
            }
        }
        let [dlq, topic] = names.clone();
        let digests = Digests {
            fingerprint: Fingerprint::of(letter),
            id: Fingerprint::of_text(&letter.id).short(),
            bounce_key: self.sent.bounce_key(letter),
        };
        Tracked {
            digests,
            dlq,
            topic,
            original: None,
            had_this_edit: false,
            has_reached_sink: false,
        }
    }

    fn withhold_early(&self, letter: &DeadLetter, tracked: &Tracked) -> Result<Option<Withheld>> {
        // The journal counts attempts by id, so an original would pass for its own bounce.
        if self.is_by_id()
            && let Some(group) = self.to_name.as_ref().or(letter.group.as_ref())
            && self.earlier.claim_earlier_send(
                tracked.digests.fingerprint,
                &tracked.dlq,
                &group[..].into(),
            )?
        {
            return Ok(Some(Withheld::without_detail(Fate::AlreadySent)));
        }
        let mut replays = Replays::by_stamp(Stamp::of(letter).as_ref());
        // A broker that moves or resends a message itself cannot stamp it, and some frameworks drop the
        // stamp. The journal then counts the attempts.
        if self.pass.mode == Mode::MoveInBroker || self.is_by_id() || is_known_by_id_alone(letter) {
            replays = self.earlier.with_moves(replays, &tracked.digests)?;
        }
        let most = self.replay.max_redrives;
        let is_spent = replays.count >= most && !self.is_restore(letter);
        Ok(match &self.waits {
            None => is_spent.then(|| {
                Withheld::new(Fate::MaxRedrives, format!("the limit of {most} replays is reached"))
            }),
            Some(_) if is_spent => Some(Withheld::without_detail(Fate::MaxRedrives)),
            Some(waits) if waits.is_due(letter, tracked.digests.fingerprint, replays) => None,
            Some(_) => Some(Withheld::without_detail(Fate::Waiting)),
        })
    }

    fn outgoing(&self, mut held: Held, tracked: &mut Tracked) -> Result<Outgoing, Withheld> {
        let receipt = held.receipt;
        let needs_no_body = self.is_by_id() && matches!(held.letter.caveat, Some(Caveat::Lossy(_)));
        let needs_a_copy = !(self.pass.mode == Mode::MoveInBroker || needs_no_body)
            || self.replay.backup.is_some();
        if let Some(caveat) = &held.letter.caveat
            && held.letter.is_lossy()
            && needs_a_copy
        {
            return Err(Withheld::new(
                Fate::Refused,
                format!("this copy is not whole: {}", caveat.text()),
            ));
        }
        let mut purpose = self.purpose_of(&held.letter);
        if self.shared.is_some_and(|shared| shared.originals.is_some()) {
            let letter = held.letter.clone();
            tracked.original =
                Some(Box::new(Outgoing { letter, receipt, purpose: Purpose::Archive }));
        }
        let old_body = held.letter.body.clone();
        self.apply_edit(&mut held, &mut purpose, tracked)?;
        let mut letter = held.letter;
        if purpose != Purpose::Restore {
            // A broker that resends its own copy leaves a framework's headers as they are.
            let mut unsent = self.is_by_id().then(|| letter.clone());
            let marks = kafka::check_sendable(&letter, self.replay.target_broker.kind())
                .and_then(|()| reset_framework_state(unsent.as_mut().unwrap_or(&mut letter)))
                .map_err(|why| Withheld::new(Fate::Refused, why))?;
            self.kafka_marks_to_recycle.borrow_mut().extend(marks);
        }
        if !std::ptr::eq(&*letter.body, &*old_body) {
            tracked.digests.bounce_key = self.sent.bounce_key(&letter);
        }
        Ok(Outgoing { letter, receipt, purpose })
    }

    fn withhold_late(&self, tracked: &Tracked, target: &Arc<str>) -> Result<Option<Withheld>> {
        let noted = self.in_journal(tracked, target);
        if self.earlier.claim_earlier_send(tracked.digests.fingerprint, &tracked.dlq, noted)? {
            return Ok(Some(Withheld::without_detail(Fate::AlreadySent)));
        }
        Ok(self.take_from_plan(target).err())
    }

    async fn before_send(&self, batch: &mut [Unsettled<Tracked>]) -> Result<()> {
        if let Some(originals) = self.shared.and_then(|shared| shared.originals.as_ref()) {
            let unedited = batch.iter_mut().filter_map(|message| message.tracked.original.take());
            originals.save(unedited.map(|message| *message).collect()).await?;
        }
        if let Some(rate) = self.rate() {
            sleep_until(rate.reserve(batch.len())).await;
        }
        if let Some(backlog) = self.backlog() {
            let targets: Vec<_> = batch.iter().map(|message| message.target.clone()).collect();
            let give_up_at = self.pass.time_at_hold_share(0.8);
            let room =
                backlog.reserve(&targets, &*self.replay.target_broker, give_up_at, self.observer);
            room.await
                .inspect_err(|it| self.is_stopped_by_backlog.set(it.kind == ErrorKind::Refused))?;
        }
        batch.iter_mut().for_each(|message| message.tracked.has_reached_sink = true);
        self.sent.add(batch.len() as u64);
        Ok(())
    }

    async fn confirmed(&self, confirmed: &[&Unsettled<Tracked>]) -> Result<()> {
        let Some(writer) = self.writer.filter(|_| !confirmed.is_empty()) else { return Ok(()) };
        let mut by_route: HashMap<_, Vec<Digests>> = HashMap::new();
        for Unsettled { tracked, target, .. } in confirmed {
            by_route
                .entry((&tracked.dlq, self.in_journal(tracked, target)))
                .or_default()
                .push(tracked.digests);
        }
        let batches = by_route.into_iter().map(|((dlq, target), messages)| SentBatch {
            dlq: dlq.clone(),
            target: self.earlier.target_key(dlq, target),
            run_removes: self.pass.mode != Mode::Copy,
            is_by_id: self.is_by_id(),
            messages,
        });
        writer.record_sent(batches.collect()).await
    }

    fn settled(&self, tracked: &Tracked, fate: Fate) {
        let guards = &self.replay.guards;
        if tracked.has_reached_sink {
            self.backlog().into_iter().for_each(Backlog::settled);
            if guards.watch_bounces() {
                self.sent.note_bounce_key(tracked.digests.bounce_key);
            }
        }
        let goes = [Fate::Sent, Fate::Moved, Fate::NotRemoved, Fate::WouldSend].contains(&fate);
        self.not_edited_again.update(|count| count + u64::from(tracked.had_this_edit && goes));
        if let (Some(waits), Fate::Moved) = (&self.waits, fate) {
            waits.note_moved(tracked.digests.fingerprint);
        }
        if fate != Fate::Moved && self.writer.is_some() && guards.may_pause() {
            self.staying.borrow_mut().push(tracked.digests.fingerprint);
        }
    }
}
