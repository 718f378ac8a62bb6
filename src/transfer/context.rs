//! What a front end gives the engine.

use futures_util::future::LocalBoxFuture;

use super::plan::Action;
use super::report::Fate;
use super::state::StateDir;
use crate::broker::{Damaged, ScanInfo};
use crate::interrupt::Interrupt;
use crate::model::Millis;

/// Hears what happens as it happens. The command line shows it.
pub trait Observer {
    /// A replay from several DLQs names each in turn, and none for outcomes that belong to no DLQ.
    fn dlq_started(&self, _dlq: Option<&str>) {}
    /// A real run on one source begins. Its plan, if it has one, counted `planned` messages.
    fn run_started(&self, _action: &Action, _planned: Option<u64>) {}
    fn scan_started(&self, _info: &ScanInfo) {}
    fn scanned(&self, _count: u64) {}
    fn scan_ended(&self) {}
    /// Says whether [`Self::note_fate`] shows anything. If not, fates need not be kept for it.
    fn shows_fates(&self) -> bool {
        false
    }
    fn note_fate(&self, _id: &str, _fate: Fate, _why: Option<&str>) {}
    fn damaged(&self, _record: &Damaged) {}
    /// Shows what a dry run would change in a message.
    fn edited(&self, _id: &str, _before: &[u8], _after: &[u8]) {}
    /// Says why the run is waiting. An empty text means that it has stopped waiting.
    fn status(&self, _text: &str) {}
    /// The loop awaits this before it takes more messages, so that a slow observer need not block.
    fn ready(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// Scans that the operator did not ask for are silent.
impl Observer for () {}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub observer: &'a dyn Observer,
    pub interrupt: &'a Interrupt,
    pub state: &'a StateDir,
    /// If false, a DLQ whose messages must be renewed in order to be read is refused.
    pub may_renew: bool,
    /// A directory may lack the segments that were written before this time.
    pub kept_since: Option<Millis>,
}
