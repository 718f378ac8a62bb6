//! The one header that a replay adds.

use std::fmt;
use std::sync::Arc;

use super::DeadLetter;

pub const STAMP_HEADER: &str = "dlqctl_redrive";

/// The mark that a replay carries. It is written as text, `attempt=2;run=…;edit=…`, which every
/// broker can carry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp {
    pub attempt: u32,
    pub run: Arc<str>,
    /// A digest of each edit that the body has had, so that a bounce gets none of them twice.
    pub edits: Vec<u32>,
}

impl Stamp {
    /// Makes the stamp for a message that has not been replayed before.
    pub fn first(run: Arc<str>) -> Self {
        Self { attempt: 1, run, edits: Vec::new() }
    }

    /// Makes the stamp for the replay of a message that bears this stamp.
    pub fn next(self, run: Arc<str>) -> Self {
        Self { attempt: self.attempt.saturating_add(1), run, ..self }
    }

    /// Returns the stamp of the replay that `letter` bounced from, if any.
    pub fn of(letter: &DeadLetter) -> Option<Self> {
        let text = letter.headers.text(STAMP_HEADER)?;
        let (attempt, rest) = text.strip_prefix("attempt=")?.split_once(";run=")?;
        let mut parts = rest.split(";edit=");
        Some(Self {
            attempt: attempt.parse().ok()?,
            run: parts.next()?.into(),
            edits: parts.filter_map(|digest| u32::from_str_radix(digest, 16).ok()).collect(),
        })
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "attempt={};run={}", self.attempt, self.run)?;
        self.edits.iter().try_for_each(|digest| write!(out, ";edit={digest:08x}"))
    }
}
