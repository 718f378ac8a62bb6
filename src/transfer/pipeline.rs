//! The second half of the loop: prepare, send, confirm, remove.
//!
//! A message holds a place in the window from just before it is sent until it is journalled and
//! removed. That is why a crash at any point duplicates no more than the window.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::report::{Fate, Recorder};
use super::selection::{SelectingReader, keep};
use crate::broker::{
    BatchOutcome, Held, Outcome, Outgoing, Prepared, Receipt, Scan, Secured, Sink,
};
use crate::error::{Error, Result};
use crate::model::DeadLetter;
use crate::select::Selector;

const MAX_BYTES_IN_FLIGHT: usize = 32 << 20;

/// Why a message will not be sent.
pub(super) struct Withheld {
    fate: Fate,
    why: Option<String>,
}

impl Withheld {
    pub fn new(fate: Fate, why: impl Into<String>) -> Self {
        Self { fate, why: Some(why.into()) }
    }

    /// The fate says all that the operator needs.
    pub fn without_detail(fate: Fate) -> Self {
        Self { fate, why: None }
    }
}

/// What the loop remembers of a selected message until it is settled.
pub(super) struct Unsettled<T> {
    pub target: Arc<str>,
    pub tracked: T,
    id: String,
    receipt: Receipt,
    lossy: bool,
}

/// What a policy calls a message that went well.
pub(super) struct Fates {
    pub would_copy: Fate,
    pub would_move: Fate,
    pub copied: Fate,
    pub moved: Fate,
}

/// Where an export and a replay differ. The loop calls these methods in this order.
pub(super) trait Policy {
    /// The policy keeps this with each selected message until the message is settled.
    type Tracked;
    const FATES: Fates;

    /// Says how many messages to select next, once a guard has looked. `None` ends this pass.
    async fn next_batch_limit(&self, _scan: &dyn Scan) -> Result<Option<usize>> {
        Ok(Some(usize::MAX))
    }

    /// Meets every message that is scanned, and says whether the selector gets to judge it.
    fn note_and_admit(&self, letter: &DeadLetter) -> bool;

    fn track(&self, letter: &DeadLetter) -> Self::Tracked;

    /// May withhold the message before any work is spent on it.
    fn withhold_early(
        &self,
        _letter: &DeadLetter,
        _tracked: &Self::Tracked,
    ) -> Result<Option<Withheld>> {
        Ok(None)
    }

    fn outgoing(&self, held: Held, tracked: &mut Self::Tracked) -> Result<Outgoing, Withheld>;

    /// May still withhold the message, now that its target is known.
    fn withhold_late(
        &self,
        _tracked: &Self::Tracked,
        _target: &Arc<str>,
    ) -> Result<Option<Withheld>> {
        Ok(None)
    }

    async fn before_send(&self, _batch: &mut [Unsettled<Self::Tracked>]) -> Result<()> {
        Ok(())
    }

    /// Hears of the confirmed messages of a batch, also if none will be removed.
    async fn confirmed(&self, _confirmed: &[&Unsettled<Self::Tracked>]) -> Result<()> {
        Ok(())
    }

    fn settled(&self, _tracked: &Self::Tracked, _fate: Fate) {}
}

/// How messages reach the sink.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Mode {
    #[default]
    Copy,
    CopyThenRemove,
    /// The sink is the scan's mover, which cannot stamp or edit a message.
    MoveInBroker,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum PassEnd {
    /// The scan ended, or the policy ended the pass.
    Orderly,
    /// An error, an unknown outcome, a failed removal or an interrupt stopped it.
    Stopped,
}

pub(super) struct Pipeline<'a, P> {
    scan: &'a dyn Scan,
    policy: &'a P,
    recorder: &'a Recorder<'a>,
    mode: Mode,
    /// The run removes from a log, where a message that stays keeps all later ones in place.
    trims_a_log: bool,
    batch_size: usize,
    window: &'a Semaphore,
    bytes: Semaphore,
    stop: CancellationToken,
}

/// A batch that has been handed to the sink. It keeps its places in the window until it is dropped.
struct SendingBatch<'a, T> {
    messages: Vec<Unsettled<T>>,
    sending: JoinHandle<BatchOutcome>,
    _places: [Option<SemaphorePermit<'a>>; 2],
}

/// The first list stays with the loop, and the second goes to the sink.
type ReadyBatch<T> = (Vec<Unsettled<T>>, Vec<(Outgoing, Arc<str>)>);

impl<'a, P: Policy> Pipeline<'a, P> {
    /// `batch_size` must fit in `window`.
    pub fn new(
        scan: &'a dyn Scan,
        policy: &'a P,
        recorder: &'a Recorder<'a>,
        mode: Mode,
        batch_size: usize,
        window: &'a Semaphore,
    ) -> Self {
        let (bytes, stop) =
            (Semaphore::new(MAX_BYTES_IN_FLIGHT), recorder.context.interrupt.child());
        let trims_a_log = mode == Mode::CopyThenRemove && scan.info().removes_prefixes;
        Self { scan, policy, recorder, mode, trims_a_log, batch_size, window, bytes, stop }
    }

    /// Runs until the scan ends or something stops it, then settles all that is in flight. A dry
    /// run goes no further than `prepare`.
    pub async fn run(&self, selector: &mut Selector, sink: &mut dyn Sink) -> PassEnd {
        sink.use_recycler(self.scan.recycler());
        let note_and_admit = |letter: &DeadLetter| self.policy.note_and_admit(letter);
        let mut reader = SelectingReader::new(self.scan, selector, self.recorder, &note_and_admit);
        let (to_settle, mut unsettled) = mpsc::unbounded_channel();
        let sending = async move {
            while let Some(batch) = self.send_next(&mut reader, sink).await {
                _ = to_settle.send(batch);
            }
        };
        let settling = futures_util::stream::poll_fn(|task| unsettled.poll_recv(task))
            .for_each_concurrent(None, |batch| self.settle(batch));
        tokio::join!(sending, settling);
        if self.stop.is_cancelled() { PassEnd::Stopped } else { PassEnd::Orderly }
    }

    fn halt(&self, error: Error) {
        self.recorder.tally.borrow_mut().fail(error);
        self.stop.cancel();
    }

    /// Gives `None` if `work` fails, which stops the run, or if the run is stopping anyway.
    async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Option<T> {
        self.stop.run_until_cancelled(work).await?.map_err(|error| self.halt(error)).ok()
    }

    async fn send_next(
        &self,
        reader: &mut SelectingReader<'_>,
        sink: &mut dyn Sink,
    ) -> Option<SendingBatch<'_, P::Tracked>> {
        loop {
            let most = self.unless_stopped(self.policy.next_batch_limit(self.scan)).await??;
            let selected = self.unless_stopped(reader.next(most.min(self.batch_size))).await??;
            if self.keeps_everything() {
                keep(self.scan, &selected);
            }
            let skipped = || self.recorder.tally.borrow().skipped();
            let skipped_before = skipped();
            let (mut messages, batch) = self.prepare(selected, sink).await;
            reader.refund(skipped() - skipped_before);
            if batch.is_empty() {
                continue;
            }
            let weight: usize = batch.iter().map(|(outgoing, _)| outgoing.letter.weight()).sum();
            let places = [
                self.window.acquire_many(batch.len() as u32).await.ok(),
                self.bytes.acquire_many(weight.min(MAX_BYTES_IN_FLIGHT) as u32).await.ok(),
            ];
            if self.unless_stopped(self.policy.before_send(&mut messages)).await.is_none() {
                messages.iter().for_each(|message| self.leave(message, Fate::NotSent, None));
                return None;
            }
            tracing::debug!(messages = batch.len(), "sending");
            let sending = tokio::spawn(sink.send(batch).await);
            return Some(SendingBatch { messages, sending, _places: places });
        }
    }

    /// If nothing will be removed, the scan need not wait for outcomes.
    fn keeps_everything(&self) -> bool {
        self.mode == Mode::Copy || (self.recorder.is_dry_run() && !self.trims_a_log)
    }

    async fn prepare(&self, selected: Vec<Held>, sink: &mut dyn Sink) -> ReadyBatch<P::Tracked> {
        let count = selected.len();
        let (mut messages, mut batch) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let no_target: Arc<str> = "".into();
        for held in selected {
            let mut message = Unsettled {
                id: held.letter.id.clone(),
                target: no_target.clone(),
                tracked: self.policy.track(&held.letter),
                receipt: held.receipt,
                lossy: held.letter.is_lossy(),
            };
            match self.prepare_one(held, &mut message, sink).await {
                Err(Withheld { fate, why }) => self.leave(&message, fate, why.as_deref()),
                Ok(_) if self.recorder.is_dry_run() => {
                    let Fates { would_copy, would_move, .. } = P::FATES;
                    let stays = self.trims_a_log.then(|| self.scan.why_it_stays(message.receipt));
                    let why = stays.flatten();
                    let copies = self.mode == Mode::Copy || why.is_some();
                    let fate = if copies { would_copy } else { would_move };
                    self.count_for_target(&message);
                    self.record(&message, fate, why.as_deref());
                }
                Ok(outgoing) => {
                    batch.push((outgoing, message.target.clone()));
                    messages.push(message);
                }
            }
        }
        (messages, batch)
    }

    async fn prepare_one(
        &self,
        held: Held,
        message: &mut Unsettled<P::Tracked>,
        sink: &mut dyn Sink,
    ) -> Result<Outgoing, Withheld> {
        let early =
            self.policy.withhold_early(&held.letter, &message.tracked).unwrap_or_else(|error| {
                self.halt(error);
                Some(Withheld::without_detail(Fate::NotSent))
            });
        early.map_or(Ok(()), Err)?;
        let outgoing = self.policy.outgoing(held, &mut message.tracked)?;
        let withheld = self.unless_stopped(async {
            match sink.prepare(&outgoing).await? {
                Prepared::Refused(why) => Ok(Some(Withheld::new(Fate::Refused, why))),
                Prepared::Ready(target) => {
                    message.target = target;
                    self.policy.withhold_late(&message.tracked, &message.target)
                }
            }
        });
        withheld
            .await
            .unwrap_or(Some(Withheld::without_detail(Fate::NotSent)))
            .map_or(Ok(outgoing), Err)
    }

    async fn settle(&self, batch: SendingBatch<'_, P::Tracked>) {
        let SendingBatch { messages, sending, _places } = batch;
        let BatchOutcome { mut outcomes, stop } = sending.await.unwrap_or_default();
        outcomes.resize(messages.len(), Outcome::Unknown("the target gave no outcome".into()));
        if let Some(error) = stop {
            self.halt(error);
        }
        let mut confirmed = Vec::with_capacity(messages.len());
        for (message, outcome) in messages.iter().zip(&outcomes) {
            match outcome {
                Outcome::Confirmed => confirmed.push(message),
                Outcome::NotSent => self.leave(message, Fate::NotSent, None),
                Outcome::Rejected(why) => self.leave(message, Fate::Rejected, Some(why)),
                Outcome::Unknown(why) => {
                    // Each of these may become a duplicate, so going on would break the bound.
                    self.stop.cancel();
                    self.leave(message, Fate::InDoubt, Some(why));
                }
            }
        }
        // The copies are safe whether or not the journal took note, so the removal goes ahead.
        if let Err(error) = self.policy.confirmed(&confirmed).await {
            self.halt(error);
        }
        let not_removed = match self.mode {
            Mode::CopyThenRemove => self.remove(&messages, &outcomes).await,
            _ => HashMap::new(),
        };
        for message in confirmed {
            self.count_for_target(message);
            match (self.mode, not_removed.get(&message.receipt)) {
                (Mode::CopyThenRemove, _) if message.lossy => {
                    self.leave(
                        message,
                        Fate::NotRemoved,
                        Some("the copy is damaged, so the original stays"),
                    );
                }
                (_, Some(why)) => self.record(message, Fate::NotRemoved, Some(why)),
                (Mode::Copy, None) => self.record(message, P::FATES.copied, None),
                (_, None) => self.record(message, P::FATES.moved, None),
            }
        }
    }

    /// Removes the confirmed messages. It returns those that may still be in the DLQ, and why.
    async fn remove(
        &self,
        messages: &[Unsettled<P::Tracked>],
        outcomes: &[Outcome],
    ) -> HashMap<Receipt, String> {
        let faithful = messages.iter().zip(outcomes).filter(|(message, _)| !message.lossy);
        #[expect(clippy::disallowed_methods, reason = "this is the transfer loop")]
        let secured =
            Secured::from_outcomes(faithful.map(|(message, outcome)| (message.receipt, outcome)));
        if secured.receipts().is_empty() {
            return HashMap::new();
        }
        let not_removed = self.scan.remove(secured).await.unwrap_or_else(|error| {
            self.halt(error);
            let why = "the broker did not confirm the removal";
            messages.iter().map(|message| (message.receipt, why.to_owned())).collect()
        });
        if !not_removed.is_empty() && !self.trims_a_log {
            self.stop.cancel();
        }
        not_removed.into_iter().collect()
    }

    fn count_for_target(&self, message: &Unsettled<P::Tracked>) {
        *self.recorder.tally.borrow_mut().targets.entry(message.target.clone()).or_default() += 1;
    }

    fn record(&self, message: &Unsettled<P::Tracked>, fate: Fate, why: Option<&str>) {
        self.policy.settled(&message.tracked, fate);
        self.recorder.record(&message.id, fate, why);
    }

    /// Records a message that stays in the DLQ.
    fn leave(&self, message: &Unsettled<P::Tracked>, fate: Fate, why: Option<&str>) {
        if !self.keeps_everything() {
            self.scan.keep(&[message.receipt]);
        }
        self.record(message, fate, why);
    }
}
