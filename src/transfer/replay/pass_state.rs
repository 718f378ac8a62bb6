//! What a replay knows during one pass over its source.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::time::Instant;

use crate::error::Result;
use crate::model::Multiset;
use crate::transfer::guards::{ArrivalMonitor, ArrivalSpike};
use crate::transfer::pipeline::Mode;

/// Why a pass ended with more to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    CanarySent,
    /// Messages that were passed over have been held for long enough.
    HoldLimit,
    ArrivalSpike(ArrivalSpike),
}

/// The part of the policy that lasts for one scan.
#[derive(Default)]
pub struct PassState {
    /// The pass pauses once the run has sent this many.
    pub canary: Option<u64>,
    pub monitor: Option<ArrivalMonitor>,
    pub pause: Cell<Option<Pause>>,
    pub mode: Mode,
    /// Earlier passes selected these and left them in the source.
    pub handled: RefCell<Multiset>,
    /// The scan began at this time, and may hold a message for this long.
    pub hold_limit: Option<(Instant, Duration)>,
    pub sent_before: u64,
}

impl PassState {
    pub fn new(canary: Option<u64>, monitor: Option<ArrivalMonitor>) -> Self {
        Self { canary, monitor, ..Self::default() }
    }

    /// Gives the time at which `share` of the broker's hold limit will have passed.
    pub fn time_at_hold_share(&self, share: f64) -> Option<Instant> {
        self.hold_limit.and_then(|(start, limit)| start.checked_add(limit.mul_f64(share)))
    }

    pub fn end_with(&self, pause: Pause) -> Result<Option<usize>> {
        self.pause.set(Some(pause));
        Ok(None)
    }
}
