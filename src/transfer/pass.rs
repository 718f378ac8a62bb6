//! One scan of a replay, and when it must pause.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Fate;
use super::bounce::{Suspicion, Watch};
use super::courier::{Courier, Memo};
use super::pipeline::{Policy, Skip, Ticket};
use crate::broker::{Held, Outgoing, Scan, ScanInfo};
use crate::error::Result;
use crate::model::{DeadLetter, Fingerprint, Multiset};

/// Why a pass ended with more to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    CanarySent,
    /// Messages that were passed over have been held for long enough.
    HoldLimit,
    Suspicious(Suspicion),
}

/// What the guards ask of a pass.
#[derive(Clone, Copy, Default)]
pub(super) struct Orders<'a> {
    /// Pause once this many have been sent in all.
    pub canary: Option<u64>,
    pub watch: Option<&'a Watch>,
}

/// How messages leave the source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Copied,
    CopiedThenRemoved,
    /// By the scan's mover, which cannot stamp them.
    MovedInBroker,
}

pub(super) struct Pass<'a> {
    courier: &'a Courier<'a>,
    orders: Orders<'a>,
    way: Way,
    /// What earlier passes selected and left in the source.
    handled: RefCell<Multiset>,
    hold_limit: Option<Duration>,
    started: Instant,
    sent_before: u64,
    pub pause: Cell<Option<Pause>>,
}

impl<'a> Pass<'a> {
    pub fn new(courier: &'a Courier<'a>, orders: Orders<'a>, way: Way, info: &ScanInfo) -> Self {
        Self {
            courier,
            orders,
            way,
            handled: RefCell::new(courier.staying.borrow().clone().into()),
            hold_limit: info.hold_limit,
            started: Instant::now(),
            sent_before: courier.sent.get(),
            pause: Cell::new(None),
        }
    }

    fn pause(&self, why: Pause) -> Result<Option<usize>> {
        self.pause.set(Some(why));
        Ok(None)
    }

    /// When `share` of the broker's hold limit will have passed.
    fn held_for(&self, share: f64) -> Option<Instant> {
        self.started.checked_add(self.hold_limit?.mul_f64(share))
    }
}

impl Policy for Pass<'_> {
    type Memo = Memo;
    const CONFIRMED: [Fate; 2] = [Fate::Sent, Fate::Moved];

    /// Not what an earlier scan of this run dealt with, nor what this run caused.
    fn admits(&self, letter: &DeadLetter) -> bool {
        let mut handled = self.handled.borrow_mut();
        let is_handled = handled.left() > 0 && handled.take(Fingerprint::of(letter));
        !is_handled && !self.courier.bears_our_stamp(letter)
    }

    async fn quota(&self, scan: &dyn Scan) -> Result<Option<usize>> {
        let (sent, step) = (self.courier.sent.get(), self.courier.step());
        // Starting over helps only a run that is slow by choice, and only if it is getting somewhere.
        if step.is_some()
            && sent > self.sent_before
            && self.held_for(0.5).is_some_and(|at| Instant::now() > at)
        {
            return self.pause(Pause::HoldLimit);
        }
        let mut most = step.map_or(u64::MAX, |step| step as u64);
        match self.orders.canary {
            Some(canary) if sent >= canary => return self.pause(Pause::CanarySent),
            Some(canary) => most = most.min(canary - sent),
            None => {}
        }
        if let Some(watch) = self.orders.watch {
            match watch.allowance(scan, sent).await? {
                Ok(allowance) => most = most.min(allowance),
                Err(suspicion) => return self.pause(Pause::Suspicious(suspicion)),
            }
        }
        Ok(Some(most.try_into().unwrap_or(usize::MAX)))
    }

    fn memo(&self, letter: &DeadLetter) -> Memo {
        self.courier.memo(letter)
    }

    fn outgoing(&self, held: Held, memo: &mut Memo) -> Result<Outgoing, Skip> {
        self.courier.outgoing(held, memo, self.way == Way::MovedInBroker)
    }

    fn veto(&self, memo: &Memo, target: &Arc<str>) -> Result<Option<Skip>> {
        self.courier.veto(memo, target, self.way == Way::MovedInBroker)
    }

    async fn clear(&self, batch: &mut [Ticket<Memo>]) -> Result<()> {
        self.courier.clear(batch, self.held_for(0.8)).await
    }

    async fn confirmed(&self, tickets: &[&Ticket<Memo>]) -> Result<()> {
        self.courier.confirmed(tickets, self.way != Way::Copied).await
    }

    fn settled(&self, memo: &Memo, fate: Fate) {
        self.courier.settled(memo, fate);
    }
}
