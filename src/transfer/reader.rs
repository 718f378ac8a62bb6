//! The first half of the loop: scan and select.

use std::ops::ControlFlow;

use super::absent::Absent;
use super::books::{Books, Context};
use super::{Fate, Source, Tally};
use crate::broker::{Damaged, Held, Scan, ScanOptions, Step, Verdict};
use crate::error::Result;
use crate::model::{DeadLetter, read_framework_headers};
use crate::select::{Criteria, Selector};

pub(super) struct Reader<'a> {
    scan: &'a dyn Scan,
    selector: &'a mut Selector,
    books: &'a Books<'a>,
    /// Whether the selector gets to judge a message.
    admits: &'a dyn Fn(&DeadLetter) -> bool,
    unjudged: std::vec::IntoIter<Held>,
}

impl<'a> Reader<'a> {
    pub fn new(
        scan: &'a dyn Scan,
        selector: &'a mut Selector,
        books: &'a Books<'a>,
        admits: &'a dyn Fn(&DeadLetter) -> bool,
    ) -> Self {
        let info = scan.info();
        books.context.observer.scan_started(&info);
        let mut tally = books.tally.borrow_mut();
        tally.expected = tally.expected.or(info.expected.filter(|_| info.removable));
        Self { scan, selector, books, admits, unjudged: Vec::new().into_iter() }
    }

    /// Up to `most` selected messages, perhaps none; `None` at the end.
    pub async fn next(&mut self, most: usize) -> Result<Option<Vec<Held>>> {
        self.selector.check_limits()?;
        self.books.context.observer.ready().await;
        if self.unjudged.len() == 0 || self.is_satisfied() {
            let step = if self.is_satisfied() {
                Step::End(Verdict::Complete)
            } else {
                self.scan.next().await?
            };
            match step {
                Step::End(verdict) => {
                    tracing::debug!(?verdict, "the scan has ended");
                    self.books.tally.borrow_mut().verdict = Some(verdict);
                    return Ok(None);
                }
                Step::Batch(batch) => {
                    batch.damaged.iter().for_each(|record| self.report(record));
                    self.unjudged = batch.letters.into_iter();
                }
            }
        }
        Ok(Some(self.select(most)))
    }

    fn is_satisfied(&self) -> bool {
        self.selector.wanted() == Some(0)
    }

    /// Messages that were skipped do not use up `--limit`, or a second run would get no further.
    pub fn refund(&mut self, skipped: u64) {
        self.selector.refund(skipped);
    }

    fn report(&self, record: &Damaged) {
        self.books.context.observer.damaged(record);
        self.books.tally.borrow_mut().count(Fate::Damaged, "", None);
    }

    fn select(&mut self, most: usize) -> Vec<Held> {
        let mut selected = Vec::with_capacity(most.min(self.unjudged.len()));
        let mut passed_over = Vec::new();
        let mut tally = self.books.tally.borrow_mut();
        while selected.len() < most && !self.is_satisfied() {
            let Some(mut held) = self.unjudged.next() else { break };
            held.aliases.extend(read_framework_headers(&mut held.letter));
            self.selector.count_scanned();
            let verdict =
                if (self.admits)(&held.letter) { self.selector.accepts(&held) } else { Ok(false) };
            if let Err(why) = &verdict {
                tally.count(Fate::Unjudged, &held.letter.id, Some(why));
            }
            if verdict != Ok(true) {
                passed_over.push(held);
                continue;
            }
            if let Some(caveat) = &held.letter.caveat {
                tally.count(Fate::Caveat, &held.letter.id, Some(caveat.text()));
            }
            selected.push(held);
        }
        let seen = (selected.len() + passed_over.len()) as u64;
        tally.scanned += seen;
        tally.matched += selected.len() as u64;
        self.books.context.observer.scanned(seen);
        keep(self.scan, &passed_over);
        self.scan.recycle(passed_over);
        selected
    }
}

pub(super) fn keep(scan: &dyn Scan, letters: &[Held]) {
    scan.keep(&letters.iter().map(|held| held.receipt).collect::<Vec<_>>());
}

/// Options that take no more messages than `selector` can use.
pub(super) fn scan_options(
    selector: &Selector,
    mut options: ScanOptions,
    may_skip: bool,
) -> ScanOptions {
    let mut hints = selector.hints();
    if let Some(wanted) = selector.wanted().filter(|_| selector.is_unfiltered()) {
        hints.first = Some(wanted);
        let least = if may_skip { 100 } else { 1 };
        options.read_ahead =
            options.read_ahead.min(wanted.max(least).try_into().unwrap_or(usize::MAX));
    }
    options.batch_size = options.batch_size.min(options.read_ahead);
    ScanOptions { hints, ..options }
}

/// Shows `visit` each selected message, until it breaks, and leaves them all where they are.
pub async fn read(
    source: &Source,
    criteria: Criteria,
    context: Context<'_>,
    mut visit: impl FnMut(&DeadLetter) -> Result<ControlFlow<()>>,
) -> Result<Tally> {
    let mut selector = Selector::new(criteria);
    let scan = source.open(scan_options(&selector, ScanOptions::default(), false), context).await?;
    let books = Books::new(context);
    let mut reader = Reader::new(&*scan, &mut selector, &books, &|_| true);
    let reading = async {
        while let Some(selected) = reader.next(usize::MAX).await? {
            keep(&*scan, &selected);
            for held in &selected {
                if visit(&held.letter)?.is_break() {
                    return Ok(());
                }
            }
            scan.recycle(selected);
            // A source that is always ready would otherwise never let an interrupt in.
            if context.interrupt.exit_code().is_some() {
                break;
            }
        }
        Ok(())
    };
    books.check(context.interrupt.unless_raised(reading).await.unwrap_or(Ok(())));
    books.close(&*scan).await;
    Ok(Absent::after(selector, &books).record(&books))
}
