//! The first half of the loop: scan and select.

use super::report::{Fate, Recorder, Subject};
use super::resent::Resent;
use crate::broker::{Damaged, Held, Scan, ScanOptions, Step, Verdict};
use crate::error::Result;
use crate::model::{Caveat, DeadLetter};
use crate::select::{LetterRow, Selector};

pub(super) struct SelectingReader<'a> {
    scan: &'a dyn Scan,
    selector: &'a mut Selector,
    recorder: &'a Recorder<'a>,
    /// The selector judges only the messages for which this is true.
    note_and_admit: &'a dyn Fn(&DeadLetter) -> bool,
    pending: std::vec::IntoIter<Held>,
    resent: Resent,
}

impl<'a> SelectingReader<'a> {
    pub fn new(
        scan: &'a dyn Scan,
        selector: &'a mut Selector,
        recorder: &'a Recorder<'a>,
        note_and_admit: &'a dyn Fn(&DeadLetter) -> bool,
    ) -> Self {
        let info = scan.info();
        recorder.context.observer.scan_started(&info);
        let mut tally = recorder.tally.borrow_mut();
        tally.removable = info.removable;
        if info.removable {
            tally.initial_depth = tally.initial_depth.or(info.expected);
        }
        let (pending, resent) = Default::default();
        Self { scan, selector, recorder, note_and_admit, pending, resent }
    }

    /// Gives up to `most` selected messages, perhaps none. It gives `None` at the end of the scan.
    pub async fn next(&mut self, most: usize) -> Result<Option<Vec<Held>>> {
        self.selector.check_limits()?;
        self.recorder.context.observer.ready().await;
        if self.pending.len() == 0 || self.is_satisfied() {
            let step = if self.is_satisfied() {
                Step::End(Verdict::Complete)
            } else {
                self.scan.next().await?
            };
            match step {
                Step::End(verdict) => {
                    tracing::debug!(?verdict, "the scan has ended");
                    self.recorder.tally.borrow_mut().verdict = Some(verdict);
                    return Ok(None);
                }
                Step::Batch(mut batch) => {
                    self.selector.interpret(&mut batch.letters);
                    batch.damaged.iter().for_each(|record| self.report_damaged(record));
                    self.pending = batch.letters.into_iter();
                }
            }
        }
        Ok(Some(self.select(most)))
    }

    /// `held` must be one of the messages that [`Self::next`] gave last.
    pub fn row<'h>(&mut self, held: &'h Held) -> LetterRow<'h> {
        LetterRow::of(held, self.resent.of(held, self.recorder.context))
    }

    fn is_satisfied(&self) -> bool {
        self.selector.wanted() == Some(0)
    }

    /// Messages that were skipped do not use up `--limit`, or a second run would get no further.
    pub fn refund(&mut self, skipped: u64) {
        self.selector.refund(skipped);
    }

    fn report_damaged(&self, record: &Damaged) {
        self.recorder.context.observer.damaged(record);
        self.recorder.tally.borrow_mut().count(Fate::Damaged, "", None);
    }

    fn select(&mut self, most: usize) -> Vec<Held> {
        let mut selected = Vec::with_capacity(most.min(self.pending.len()));
        let mut passed_over = Vec::new();
        let mut tally = self.recorder.tally.borrow_mut();
        let needs_resent = self.selector.needs_resent();
        self.resent.forget_answers();
        while selected.len() < most && !self.is_satisfied() {
            let Some(held) = self.pending.next() else { break };
            let is_in_time = self.selector.count_scanned();
            let is_admitted = (self.note_and_admit)(&held.letter);
            tally.too_late += u64::from(is_admitted && !is_in_time);
            let is_match = if is_admitted && is_in_time {
                let resent = if needs_resent { self.row(&held).resent } else { None };
                self.resent.remember(&held, resent);
                self.selector.accepts(&held, resent)
            } else {
                Ok(false)
            };
            if let Err(why) = &is_match {
                tally.count(Fate::Unjudged, &held.letter.id, Some(why));
            }
            if is_match != Ok(true) {
                passed_over.push(held);
                continue;
            }
            if let Some(caveat) = &held.letter.caveat {
                let subject = match caveat {
                    Caveat::Redacted(_) => Subject::Redacted,
                    Caveat::Lossy(_) | Caveat::Pointer(_) => Subject::IncompleteBody,
                };
                tally.note(subject, &held.letter.id, caveat.text());
            }
            self.recorder.note_selected(&held.letter);
            selected.push(held);
        }
        let seen = (selected.len() + passed_over.len()) as u64;
        tally.scanned += seen;
        tally.matched += selected.len() as u64;
        self.recorder.context.observer.scanned(seen);
        keep(self.scan, &passed_over);
        self.scan.recycler().take(passed_over);
        selected
    }
}

pub(super) fn keep(scan: &dyn Scan, letters: &[Held]) {
    scan.keep(&letters.iter().map(|held| held.receipt).collect::<Vec<_>>());
}

/// Makes a scan take no more messages than `selector` can use, but at least `least` at a time.
pub(super) fn narrow(mut options: ScanOptions, selector: &Selector, least: usize) -> ScanOptions {
    options.hints = selector.hints();
    if let (Some(wanted), true) = (selector.wanted(), selector.is_unfiltered()) {
        options.hints.first = Some(wanted);
        let wanted = usize::try_from(wanted).unwrap_or(usize::MAX);
        options.read_ahead = options.read_ahead.min(wanted.max(least));
    }
    options.batch_size = options.batch_size.min(options.read_ahead);
    options
}
