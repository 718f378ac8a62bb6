//! What a replay's dry run found, and `--expect`.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::{Journal, Replay, Tally};
use crate::error::{Error, Result};
use crate::model::{DeadLetter, Multiset, Stamp};

/// Names noted of each sort. A DLQ rarely has more.
const MOST_ORIGINS: usize = 1000;

pub struct Plan {
    pub tally: Tally,
    /// Whether the source can give up messages.
    pub removable: bool,
    /// `None` if the scan could not see everything.
    pub(super) selected: Option<Multiset>,
    pub(super) origins: Origins,
    /// Requested messages that an earlier run has moved.
    pub(super) moved_before: u64,
}

/// Where the selected messages came from.
#[derive(Default)]
pub(super) struct Origins {
    pub groups: BTreeSet<String>,
    pub dlqs: BTreeSet<String>,
    /// How many bounced from each earlier run.
    bounces: HashMap<Arc<str>, u64>,
}

impl Origins {
    pub fn note(&mut self, letter: &DeadLetter) {
        for (names, name) in
            [(&mut self.groups, letter.group.as_ref()), (&mut self.dlqs, Some(&letter.dlq))]
        {
            if let Some(name) =
                name.filter(|name| names.len() < MOST_ORIGINS && !names.contains(*name))
            {
                names.insert(name.clone());
            }
        }
        if let Some(stamp) = Stamp::of(letter).filter(|_| self.bounces.len() < MOST_ORIGINS) {
            *self.bounces.entry(stamp.run).or_default() += 1;
        }
    }
}

impl Plan {
    pub fn check_expectation(&self, replay: &Replay) -> Result<()> {
        let Some(expected) = replay.guards.expect else { return Ok(()) };
        if !self.tally.is_complete() {
            return Err(Error::refused("cannot check --expect: not every dead letter can be seen")
                .hint("leave out --expect"));
        }
        let found = self.tally.matched + self.moved_before;
        match &replay.journal {
            _ if found == expected => Ok(()),
            Some(journal) if self.continues(expected, replay, journal)? => Ok(()),
            _ => Err(Error::refused(format!(
                "stopped: --expect is {expected}, but {found} dead letters match"
            ))
            .hint("look at the selection with `dlqctl query`, then correct it or --expect")),
        }
    }

    /// Whether `expected` was right when the same command was first tried: what those tries moved
    /// is added, and what bounced from them is not counted twice.
    fn continues(&self, expected: u64, replay: &Replay, journal: &Journal) -> Result<bool> {
        let moving = replay.remove && self.removable;
        if moving && (!replay.criteria.ids.is_empty() || replay.criteria.only.is_some()) {
            // Each message that was named has been accounted for already.
            return Ok(false);
        }
        let (mut present, mut moved, mut unsure) = (self.tally.matched, 0, 0);
        for (index, attempt) in journal.attempts(&replay.record)?.into_iter().enumerate() {
            present = present
                .saturating_sub(self.origins.bounces.get(&*attempt.run).copied().unwrap_or(0));
            // A finished run is a try at this one only if it was the last, and left nothing.
            if attempt.finished && moving && (index > 0 || present > 0) {
                break;
            }
            if moving {
                moved += attempt.confirmed;
                unsure += attempt
                    .maybe_unremoved
                    .unwrap_or(attempt.confirmed.min(replay.limits.max_in_flight as u64));
            }
            if (present + moved - unsure..=present + moved).contains(&expected) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
