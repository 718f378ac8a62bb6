//! The second half of the loop: prepare, send, confirm, remove.
//!
//! A message holds a place in the window from just before it is sent until it is journalled and
//! removed. That is why a crash at any point duplicates no more than the window.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Fate;
use super::books::Books;
use super::reader::{Reader, keep};
use crate::broker::{
    Held, Outcome, Outgoing, Prepared, Receipt, Scan, ScanOptions, Secured, Sent, Sink,
};
use crate::error::{Error, Result};
use crate::model::DeadLetter;
use crate::select::Selector;

const MAX_BYTES_IN_FLIGHT: usize = 32 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub batch_size: usize,
    pub max_in_flight: usize,
}

impl Limits {
    /// Options for a scan that shares its window with the pipeline.
    pub(super) fn scan_options(self, removing: bool) -> ScanOptions {
        let in_flight = Arc::new(Semaphore::new(self.max_in_flight));
        ScanOptions { removing, batch_size: self.batch_size, in_flight, ..ScanOptions::default() }
    }
}

/// A message that will not be sent, with the explanation that the operator needs, if any.
pub(super) type Skip = (Fate, Option<String>);

/// What the loop remembers of a message once the sink has it.
pub(super) struct Ticket<M> {
    pub id: String,
    pub target: Arc<str>,
    pub memo: M,
    receipt: Receipt,
    lossy: bool,
}

/// Where storing and replaying differ.
pub(super) trait Policy {
    type Memo;
    /// The fate of a confirmed message that stays, and of one that was removed.
    const CONFIRMED: [Fate; 2];

    /// Meets every message that is scanned, and says whether the selector gets to judge it.
    fn admits(&self, letter: &DeadLetter) -> bool;

    /// Waits until more may be sent, and says how many; `None` ends this pass.
    async fn quota(&self, _scan: &dyn Scan) -> Result<Option<usize>> {
        Ok(Some(usize::MAX))
    }

    fn memo(&self, letter: &DeadLetter) -> Self::Memo;

    fn outgoing(&self, held: Held, memo: &mut Self::Memo) -> Result<Outgoing, Skip>;

    /// A reason to skip the message, now that its target is known.
    fn veto(&self, _memo: &Self::Memo, _target: &Arc<str>) -> Result<Option<Skip>> {
        Ok(None)
    }

    /// The last step before a batch is sent.
    async fn clear(&self, _batch: &mut [Ticket<Self::Memo>]) -> Result<()> {
        Ok(())
    }

    /// Called before any of them is removed.
    async fn confirmed(&self, _tickets: &[&Ticket<Self::Memo>]) -> Result<()> {
        Ok(())
    }

    fn settled(&self, _memo: &Self::Memo, _fate: Fate) {}
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Stops after `prepare`, and gives each ready message this fate.
    DryRun(Fate),
    Copy,
    CopyThenRemove,
    /// The sink is the scan's mover.
    MoveInBroker,
}

pub(super) struct Pipeline<'a, P> {
    scan: &'a dyn Scan,
    policy: &'a P,
    books: &'a Books<'a>,
    mode: Mode,
    batch_size: usize,
    places: Arc<Semaphore>,
    bytes: Semaphore,
    stop: CancellationToken,
}

struct Flight<'a, M> {
    tickets: Vec<Ticket<M>>,
    sending: JoinHandle<Sent>,
    _window: [Option<SemaphorePermit<'a>>; 2],
}

type Parcel<M> = (Vec<Ticket<M>>, Vec<(Outgoing, Arc<str>)>);

impl<'a, P: Policy> Pipeline<'a, P> {
    pub fn new(
        scan: &'a dyn Scan,
        policy: &'a P,
        books: &'a Books<'a>,
        mode: Mode,
        limits: Limits,
        places: Arc<Semaphore>,
    ) -> Self {
        Self {
            scan,
            policy,
            books,
            mode,
            batch_size: limits.batch_size.min(limits.max_in_flight),
            places,
            bytes: Semaphore::new(MAX_BYTES_IN_FLIGHT),
            stop: books.context.interrupt.child(),
        }
    }

    /// Runs until the scan ends or something stops it, then settles all that is in flight. Returns
    /// whether it was stopped. The caller closes the scan and the sink.
    pub async fn run(&self, selector: &mut Selector, sink: &mut dyn Sink) -> bool {
        let admits = |letter: &DeadLetter| self.policy.admits(letter);
        let mut reader = Reader::new(self.scan, selector, self.books, &admits);
        let (launch, mut flights) = mpsc::unbounded_channel();
        let feeding = async move {
            while let Some(flight) = self.next_flight(&mut reader, sink).await {
                _ = launch.send(flight);
            }
        };
        let settling = futures_util::stream::poll_fn(|task| flights.poll_recv(task))
            .for_each_concurrent(None, |flight| self.settle(flight));
        tokio::join!(feeding, settling);
        self.stop.is_cancelled()
    }

    fn halt(&self, error: Error) {
        self.books.tally.borrow_mut().fail(error);
        self.stop.cancel();
    }

    /// `None` once the run is stopping, for this reason or another.
    async fn attempt<T>(&self, work: impl Future<Output = Result<T>>) -> Option<T> {
        self.stop.run_until_cancelled(work).await?.map_err(|error| self.halt(error)).ok()
    }

    async fn next_flight(
        &self,
        reader: &mut Reader<'_>,
        sink: &mut dyn Sink,
    ) -> Option<Flight<'_, P::Memo>> {
        loop {
            let most = self.attempt(self.policy.quota(self.scan)).await??;
            let selected = self.attempt(reader.next(most.min(self.batch_size))).await??;
            if self.answers_at_once() {
                keep(self.scan, &selected);
            }
            let skipped = || self.books.tally.borrow().skipped();
            let skipped_before = skipped();
            let (mut tickets, batch) = self.prepare(selected, sink).await;
            reader.refund(skipped() - skipped_before);
            if batch.is_empty() {
                continue;
            }
            let weight: usize = batch.iter().map(|(message, _)| message.letter.weight()).sum();
            let window = [
                self.places.acquire_many(batch.len() as u32).await.ok(),
                self.bytes.acquire_many(weight.min(MAX_BYTES_IN_FLIGHT) as u32).await.ok(),
            ];
            if self.attempt(self.policy.clear(&mut tickets)).await.is_none() {
                tickets.iter().for_each(|ticket| self.leave(ticket, Fate::NotSent, None));
                return None;
            }
            tracing::debug!(messages = batch.len(), "sending");
            let sending = tokio::spawn(sink.send(batch).await);
            return Some(Flight { tickets, sending, _window: window });
        }
    }

    /// Nothing will be removed, so the scan need not wait for outcomes.
    fn answers_at_once(&self) -> bool {
        matches!(self.mode, Mode::DryRun(_) | Mode::Copy)
    }

    async fn prepare(&self, selected: Vec<Held>, sink: &mut dyn Sink) -> Parcel<P::Memo> {
        let (mut tickets, mut batch): Parcel<P::Memo> = Default::default();
        let no_target: Arc<str> = "".into();
        for held in selected {
            let mut ticket = Ticket {
                id: held.letter.id.clone(),
                target: no_target.clone(),
                memo: self.policy.memo(&held.letter),
                receipt: held.receipt,
                lossy: held.letter.is_lossy(),
            };
            match (self.route(held, &mut ticket, sink).await, self.mode) {
                (ControlFlow::Break((fate, why)), _) => self.leave(&ticket, fate, why.as_deref()),
                (ControlFlow::Continue(_), Mode::DryRun(fate)) => {
                    self.count_for_target(&ticket);
                    self.record(&ticket, fate, None);
                }
                (ControlFlow::Continue(message), _) => {
                    batch.push((message, ticket.target.clone()));
                    tickets.push(ticket);
                }
            }
        }
        (tickets, batch)
    }

    async fn route(
        &self,
        held: Held,
        ticket: &mut Ticket<P::Memo>,
        sink: &mut dyn Sink,
    ) -> ControlFlow<Skip, Outgoing> {
        let message = match self.policy.outgoing(held, &mut ticket.memo) {
            Ok(message) => message,
            Err(skip) => return ControlFlow::Break(skip),
        };
        let skip = self.attempt(async {
            match sink.prepare(&message).await? {
                Prepared::Refused(why) => Ok(Some((Fate::Refused, Some(why)))),
                Prepared::Ready(target) => {
                    ticket.target = target;
                    self.policy.veto(&ticket.memo, &ticket.target)
                }
            }
        });
        match skip.await {
            Some(None) => ControlFlow::Continue(message),
            Some(Some(skip)) => ControlFlow::Break(skip),
            None => ControlFlow::Break((Fate::NotSent, None)),
        }
    }

    async fn settle(&self, flight: Flight<'_, P::Memo>) {
        let Flight { tickets, sending, _window } = flight;
        let Sent { mut outcomes, stop } = sending.await.unwrap_or_default();
        outcomes.resize(tickets.len(), Outcome::Unknown("the target gave no outcome".into()));
        if let Some(error) = stop {
            self.halt(error);
        }
        let mut confirmed = Vec::with_capacity(tickets.len());
        for (ticket, outcome) in tickets.iter().zip(&outcomes) {
            match outcome {
                Outcome::Confirmed => confirmed.push(ticket),
                Outcome::NotSent => self.leave(ticket, Fate::NotSent, None),
                Outcome::Rejected(why) => self.leave(ticket, Fate::Rejected, Some(why)),
                Outcome::Unknown(why) => {
                    // Each of these may become a duplicate, so going on would break the bound.
                    self.stop.cancel();
                    self.leave(ticket, Fate::InDoubt, Some(why));
                }
            }
        }
        // They are safe whether or not the journal took note, so the removal goes ahead.
        if let Err(error) = self.policy.confirmed(&confirmed).await {
            self.halt(error);
        }
        let stuck = match self.mode {
            Mode::CopyThenRemove => self.remove(&tickets, &outcomes).await,
            _ => HashMap::new(),
        };
        let [stays, gone] = P::CONFIRMED;
        for ticket in confirmed {
            self.count_for_target(ticket);
            match (self.mode, stuck.get(&ticket.receipt)) {
                (Mode::CopyThenRemove, _) if ticket.lossy => {
                    self.leave(
                        ticket,
                        Fate::NotRemoved,
                        Some("the copy is damaged, so the original stays"),
                    );
                }
                (_, Some(why)) => self.record(ticket, Fate::NotRemoved, Some(why)),
                (Mode::Copy, None) => self.record(ticket, stays, None),
                (_, None) => self.record(ticket, gone, None),
            }
        }
    }

    /// Returns those that may still be in the DLQ, and why.
    async fn remove(
        &self,
        tickets: &[Ticket<P::Memo>],
        outcomes: &[Outcome],
    ) -> HashMap<Receipt, String> {
        let faithful = tickets.iter().zip(outcomes).filter(|(ticket, _)| !ticket.lossy);
        #[expect(clippy::disallowed_methods, reason = "this is the transfer loop")]
        let secured =
            Secured::from_outcomes(faithful.map(|(ticket, outcome)| (ticket.receipt, outcome)));
        if secured.receipts().is_empty() {
            return HashMap::new();
        }
        let stuck = self.scan.remove(secured).await.unwrap_or_else(|error| {
            self.halt(error);
            let why = "the broker did not confirm the removal";
            tickets.iter().map(|ticket| (ticket.receipt, why.to_owned())).collect()
        });
        if !stuck.is_empty() {
            self.stop.cancel();
        }
        stuck.into_iter().collect()
    }

    fn count_for_target(&self, ticket: &Ticket<P::Memo>) {
        *self.books.tally.borrow_mut().targets.entry(ticket.target.clone()).or_default() += 1;
    }

    fn record(&self, ticket: &Ticket<P::Memo>, fate: Fate, why: Option<&str>) {
        self.policy.settled(&ticket.memo, fate);
        self.books.record(&ticket.id, fate, why);
    }

    /// Records a message that stays in the DLQ.
    fn leave(&self, ticket: &Ticket<P::Memo>, fate: Fate, why: Option<&str>) {
        if !self.answers_at_once() {
            self.scan.keep(&[ticket.receipt]);
        }
        self.record(ticket, fate, why);
    }
}
