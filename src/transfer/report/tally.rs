//! The sums of a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::absent::AbsentIds;
use super::fate::{Fate, Subject};
use crate::archive::Pruned;
use crate::broker::Verdict;
use crate::error::Error;
use crate::model::Millis;
use crate::select::Seen;

/// A run keeps this many distinct explanations. Further ones are counted under their subject alone.
const MAX_NOTES: usize = 20;
const SAMPLE_IDS: usize = 5;
const NOT_FOUND: Subject = Subject::Fate(Fate::NotFound);

#[derive(Debug, Clone, Default)]
pub struct Note {
    pub count: u64,
    pub sample_ids: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GuardResult {
    /// All were sent, and `--max-bounce` could not judge them, for this reason.
    Undecided(String),
    /// The tally's error says why the guard stopped the run.
    Tripped,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// This is false for a log or a file.
    pub removable: bool,
    /// A removable source held about this many messages at the start.
    pub initial_depth: Option<u64>,
    /// A dry run read only this many messages, and took the rest of the depth to be like them.
    pub sampled: Option<u64>,
    pub scanned: u64,
    pub matched: u64,
    /// These were scanned after the depth at which the run had to stop.
    pub(crate) too_late: u64,
    fates: BTreeMap<Fate, u64>,
    pub notes: BTreeMap<(Subject, String), Note>,
    /// This counts, for each target, the messages that were confirmed or, in a dry run, ready.
    pub targets: BTreeMap<Arc<str>, u64>,
    /// There is no verdict if the run stopped before the scan's end.
    pub verdict: Option<Verdict>,
    /// This is `None` if every guard passed, and if there was none.
    pub guard: Option<GuardResult>,
    /// The first of the messages that wait for `--backoff` may be sent at this time.
    pub next_due: Option<Millis>,
    /// Only the journal can date this many of them, and it knew of no earlier run.
    pub waits_begun: u64,
    /// A job over several DLQs judges these ids once it has read them all.
    pub(crate) absent: Option<AbsentIds>,
    /// This says, for `--reason` and `--cause`, what the scan met.
    pub seen: BTreeMap<&'static str, Seen>,
    pub pruned: Pruned,
    pub error: Option<Error>,
}

impl Tally {
    /// Makes the tally of a run that could not start.
    pub fn failed_with(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }

    /// Lists the requested ids that were not found, each with the reason.
    pub fn missing_ids(&self) -> impl Iterator<Item = (&str, &str)> {
        let notes = self.notes.iter().filter(|((subject, _), _)| *subject == NOT_FOUND);
        notes.flat_map(|((_, why), note)| note.sample_ids.iter().map(move |id| (&**id, &**why)))
    }

    pub(crate) fn count(&mut self, fate: Fate, id: &str, why: Option<&str>) {
        *self.fates.entry(fate).or_default() += 1;
        if let Some(why) = why {
            self.note(Subject::Fate(fate), id, why);
        }
    }

    pub(crate) fn note(&mut self, subject: Subject, id: &str, why: &str) {
        let mut key = (subject, why.to_owned());
        if self.notes.len() >= MAX_NOTES && !self.notes.contains_key(&key) {
            key.1 = "for other reasons".into();
        }
        let note = self.notes.entry(key).or_default();
        note.count += 1;
        // Whoever asked for an id needs to know that it was this one.
        if !id.is_empty() && (note.sample_ids.len() < SAMPLE_IDS || subject == NOT_FOUND) {
            note.sample_ids.push(id.to_owned());
        }
    }

    pub(crate) fn count_many(&mut self, fate: Fate, count: u64, why: Option<&str>) {
        (0..count).for_each(|_| self.count(fate, "", why));
    }

    /// Keeps the first error, which is the cause of any later one.
    pub fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    /// Replaces a verdict of complete with a worse one.
    pub(crate) fn downgrade_verdict(&mut self, verdict: Verdict) {
        if self.verdict == Some(Verdict::Complete) {
            self.verdict = Some(verdict);
        }
    }

    pub fn of(&self, fates: &[Fate]) -> u64 {
        fates.iter().filter_map(|fate| self.fates.get(fate)).sum()
    }

    /// Counts the messages that were written or sent.
    pub fn confirmed(&self) -> u64 {
        self.of(&[Fate::Written, Fate::Removed, Fate::Sent, Fate::Moved, Fate::NotRemoved])
    }

    pub fn would_handle(&self) -> u64 {
        self.of(&[Fate::WouldWrite, Fate::WouldRemove, Fate::WouldSend])
    }

    pub fn removed(&self) -> u64 {
        self.of(&[Fate::Removed, Fate::Moved])
    }

    /// Counts the messages that needed no handling, or none yet. Other withheld ones count as failed.
    pub fn skipped(&self) -> u64 {
        self.of(&[Fate::AlreadyExported, Fate::AlreadySent, Fate::MaxRedrives, Fate::Waiting])
    }

    pub fn failed(&self) -> u64 {
        self.of(&[Fate::Refused, Fate::EditFailed, Fate::Rejected, Fate::Damaged])
    }

    /// A run is complete if its scan missed nothing that was asked for, and it got to its end.
    pub fn is_complete(&self) -> bool {
        self.error.is_none() && self.guard.is_none() && self.verdict == Some(Verdict::Complete)
    }

    pub fn is_partial(&self) -> bool {
        let open = [Fate::InDoubt, Fate::NotRemoved, Fate::NotSent, Fate::NotFound, Fate::Unjudged];
        !self.is_complete() || self.failed() + self.of(&open) > 0
    }

    /// A later scan meets all that was not removed again, so what a scan counts starts afresh.
    pub(crate) fn start_rescan(&mut self) {
        self.scanned = self.removed();
        let is_recounted = |fate: &Fate| matches!(fate, Fate::Damaged | Fate::Unjudged);
        self.fates.retain(|fate, _| !is_recounted(fate));
        self.notes.retain(|(it, _), _| !matches!(it, Subject::Fate(fate) if is_recounted(fate)));
    }

    /// Takes back what was counted as written, because its file never appeared.
    pub(crate) fn discard_written(&mut self) {
        let written = self.fates.remove(&Fate::Written).unwrap_or(0);
        *self.fates.entry(Fate::NotSent).or_default() += written;
    }

    /// Takes back messages that were matched, and that `later` then counted as not judged.
    pub(crate) fn leave_out(&mut self, later: Self) {
        let count = later.of(&[Fate::Unjudged]);
        self.matched -= count;
        self.count_many(Fate::Unjudged, count, None);
        self.notes.extend(later.notes);
    }

    /// Adds the run over another DLQ.
    pub fn absorb(&mut self, other: &Self) {
        self.scanned += other.scanned;
        self.matched += other.matched;
        for (fate, count) in &other.fates {
            *self.fates.entry(*fate).or_default() += count;
        }
        for (target, count) in &other.targets {
            *self.targets.entry(target.clone()).or_default() += count;
        }
        for (option, seen) in &other.seen {
            self.seen.entry(option).or_default().absorb(seen);
        }
        self.next_due = self.next_due.into_iter().chain(other.next_due).min();
        self.waits_begun += other.waits_begun;
        self.pruned += other.pruned;
        if !other.is_complete() {
            self.verdict = None;
        }
    }
}
