//! What became of each message, and the sums.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::broker::Verdict;
use crate::error::Error;

/// Distinct explanations kept per run. Further ones are counted under their fate alone.
const MAX_NOTES: usize = 20;
const SAMPLE_IDS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Written,
    /// Written, then removed.
    Removed,
    Sent,
    /// Sent, then removed.
    Moved,
    WouldWrite,
    WouldRemove,
    WouldSend,
    AlreadyExported,
    AlreadySent,
    MaxRedrives,
    /// The target cannot take it, so it was not tried.
    Refused,
    EditFailed,
    Rejected,
    InDoubt,
    /// Safe elsewhere, and perhaps still in the DLQ too.
    NotRemoved,
    /// The run stopped first.
    NotSent,
    NotFound,
    /// A requested id that the run ended too early to look for.
    NotReached,
    Damaged,
    /// A selector could not tell whether it matches.
    Unjudged,
    /// Handled, but its body is not the whole payload.
    Caveat,
    /// Handled, but not edited, since an earlier replay gave it the same edit.
    EditedBefore,
}

#[derive(Debug, Clone, Default)]
pub struct Note {
    pub count: u64,
    pub sample_ids: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// How many a source that can give up messages held at the start.
    pub expected: Option<u64>,
    pub scanned: u64,
    pub matched: u64,
    fates: BTreeMap<Fate, u64>,
    pub notes: BTreeMap<(Fate, String), Note>,
    /// Messages confirmed, or ready in a dry run, by target.
    pub targets: BTreeMap<Arc<str>, u64>,
    /// `None` if the run stopped before the scan's end.
    pub verdict: Option<Verdict>,
    pub error: Option<Error>,
}

impl Tally {
    /// A run that could not start.
    pub fn failed_with(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }

    /// Requested ids that were not found, each with why.
    pub fn missing_ids(&self) -> impl Iterator<Item = (&str, &str)> {
        let notes = self.notes.iter().filter(|((fate, _), _)| *fate == Fate::NotFound);
        notes.flat_map(|((_, why), note)| note.sample_ids.iter().map(move |id| (&**id, &**why)))
    }

    pub(super) fn count(&mut self, fate: Fate, id: &str, why: Option<&str>) {
        *self.fates.entry(fate).or_default() += 1;
        let Some(why) = why else { return };
        let mut key = (fate, why.to_owned());
        if self.notes.len() >= MAX_NOTES && !self.notes.contains_key(&key) {
            key.1 = "for other reasons".into();
        }
        let note = self.notes.entry(key).or_default();
        note.count += 1;
        // Whoever asked for an id needs to know that it was this one.
        if !id.is_empty() && (note.sample_ids.len() < SAMPLE_IDS || fate == Fate::NotFound) {
            note.sample_ids.push(id.to_owned());
        }
    }

    pub(super) fn count_many(&mut self, fate: Fate, count: u64, why: Option<&str>) {
        (0..count).for_each(|_| self.count(fate, "", why));
    }

    /// Keeps the first error, which is the cause of any later one.
    pub fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    pub fn of(&self, fates: &[Fate]) -> u64 {
        fates.iter().filter_map(|fate| self.fates.get(fate)).sum()
    }

    /// Written or sent.
    pub fn confirmed(&self) -> u64 {
        self.of(&[Fate::Written, Fate::Removed, Fate::Sent, Fate::Moved, Fate::NotRemoved])
    }

    pub fn ready(&self) -> u64 {
        self.of(&[Fate::WouldWrite, Fate::WouldRemove, Fate::WouldSend])
    }

    pub fn removed(&self) -> u64 {
        self.of(&[Fate::Removed, Fate::Moved])
    }

    pub fn skipped(&self) -> u64 {
        self.of(&[Fate::AlreadyExported, Fate::AlreadySent, Fate::MaxRedrives])
    }

    pub fn failed(&self) -> u64 {
        self.of(&[Fate::Refused, Fate::EditFailed, Fate::Rejected, Fate::Damaged])
    }

    /// Whether the scan saw everything, and the run got to its end.
    pub fn is_complete(&self) -> bool {
        self.error.is_none() && self.verdict == Some(Verdict::Complete)
    }

    pub fn is_partial(&self) -> bool {
        let open = [Fate::InDoubt, Fate::NotRemoved, Fate::NotSent, Fate::NotFound];
        !self.is_complete() || self.failed() + self.of(&open) > 0
    }

    /// A later scan meets all that was not removed again, so what a scan counts starts afresh.
    pub(super) fn start_rescan(&mut self) {
        self.scanned = self.removed();
        let is_recounted = |fate: &Fate| matches!(fate, Fate::Damaged | Fate::Unjudged);
        self.fates.retain(|fate, _| !is_recounted(fate));
        self.notes.retain(|(fate, _), _| !is_recounted(fate));
    }

    /// The file that they were written to never appeared.
    pub fn discard_written(&mut self) {
        let written = self.fates.remove(&Fate::Written).unwrap_or(0);
        *self.fates.entry(Fate::NotSent).or_default() += written;
    }

    /// Adds the run over another DLQ.
    pub fn absorb(&mut self, other: &Self) {
        self.scanned += other.scanned;
        self.matched += other.matched;
        for (fate, count) in &other.fates {
            *self.fates.entry(*fate).or_default() += count;
        }
        if other.error.is_some() || other.verdict != Some(Verdict::Complete) {
            self.verdict = None;
        }
    }
}
