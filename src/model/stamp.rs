//! The one header that a replay adds.

use std::fmt;
use std::sync::Arc;

use super::DeadLetter;

pub const STAMP_HEADER: &str = "dlqctl_redrive";

/// Written as text, `attempt=2;run=…`, which every broker can carry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp {
    pub attempt: u32,
    pub run: Arc<str>,
}

impl Stamp {
    /// The stamp of the replay that `letter` bounced from, if any.
    pub fn of(letter: &DeadLetter) -> Option<Self> {
        let text = letter.headers.text(STAMP_HEADER)?;
        let (attempt, run) = text.strip_prefix("attempt=")?.split_once(";run=")?;
        Some(Self { attempt: attempt.parse().ok()?, run: run.into() })
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "attempt={};run={}", self.attempt, self.run)
    }
}
