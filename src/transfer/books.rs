//! Keeping a run's tally, and telling an observer.

use std::cell::RefCell;

use super::{Fate, Interrupt, StateDir, Tally};
use crate::broker::{Damaged, Scan, ScanInfo};
use crate::error::Result;

/// Hears what happens as it happens. The command line shows it.
pub trait Observer {
    fn scan_started(&self, _info: &ScanInfo) {}
    fn scanned(&self, _count: u64) {}
    fn scan_ended(&self) {}
    fn outcome(&self, _id: &str, _fate: Fate, _why: Option<&str>) {}
    fn damaged(&self, _record: &Damaged) {}
    /// What a dry run would change in a body.
    fn edited(&self, _id: &str, _before: &[u8], _after: &[u8]) {}
    /// Why the run is pausing.
    fn status(&self, _text: &str) {}
    /// The loop awaits this before it takes more messages, so that a slow observer need not block.
    fn ready(&self) -> futures_util::future::LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// An observer for scans that the operator did not ask for.
impl Observer for () {}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub observer: &'a dyn Observer,
    pub interrupt: &'a Interrupt,
    /// Where a scan may save messages. Without it, a DLQ with a delivery limit is not read.
    pub state: Option<&'a StateDir>,
}

/// Shared by the halves of the loop.
pub(super) struct Books<'a> {
    pub context: Context<'a>,
    pub tally: RefCell<Tally>,
}

impl<'a> Books<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self { context, tally: RefCell::default() }
    }

    pub fn record(&self, id: &str, fate: Fate, why: Option<&str>) {
        self.tally.borrow_mut().count(fate, id, why);
        self.context.observer.outcome(id, fate, why);
    }

    pub fn check<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.tally.borrow_mut().fail(error)).ok()
    }

    pub async fn close(&self, scan: &dyn Scan) {
        self.check(scan.close().await);
        self.context.observer.scan_ended();
    }
}
