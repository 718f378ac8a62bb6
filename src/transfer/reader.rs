//! The first half of the loop: scan and select.

use std::cell::RefCell;
use std::ops::ControlFlow;

use super::{Fate, Interrupt, Source, Tally};
use crate::broker::{Damaged, Held, Scan, ScanInfo, ScanOptions, Step, Verdict};
use crate::error::Result;
use crate::model::{DeadLetter, read_framework_headers};
use crate::select::{Absence, Criteria, Selector};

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
}

/// An observer for scans that the operator did not ask for.
impl Observer for () {}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub observer: &'a dyn Observer,
    pub interrupt: &'a Interrupt,
}

/// A run's tally, shared by the halves of the loop.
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

    pub fn looked_everywhere(&self, selector: &Selector) -> bool {
        self.tally.borrow().verdict.is_some() && !selector.reached_limit()
    }

    /// Gives an outcome to everything that was asked for by name and not selected.
    pub fn record_absent(&self, selector: &Selector, ids: Vec<(String, Absence)>, reviewed: u64) {
        let looked_everywhere = self.looked_everywhere(selector);
        for (id, absence) in ids {
            match absence {
                _ if !looked_everywhere => self.record(&id, Fate::NotReached, None),
                Absence::Unseen => self.record(&id, Fate::NotFound, Some("no such id")),
                Absence::Excluded => {
                    self.record(
                        &id,
                        Fate::NotFound,
                        Some("it is there, but another selector excludes it"),
                    );
                }
            }
        }
        if looked_everywhere {
            let why = Some("named by --only, but gone or excluded by another selector");
            self.tally.borrow_mut().count_many(Fate::NotFound, reviewed, why);
        }
    }

    pub fn finish(self, mut selector: Selector) -> Tally {
        let ids = selector.take_absent_ids();
        let reviewed = selector.take_reviewed().map_or(0, |reviewed| reviewed.left());
        self.record_absent(&selector, ids, reviewed as u64);
        self.tally.into_inner()
    }
}

pub(super) struct Reader<'a> {
    scan: &'a dyn Scan,
    selector: &'a mut Selector,
    books: &'a Books<'a>,
    /// Messages that this run has dealt with in an earlier scan.
    is_handled: &'a dyn Fn(&DeadLetter) -> bool,
    unjudged: std::vec::IntoIter<Held>,
}

impl<'a> Reader<'a> {
    pub fn new(
        scan: &'a dyn Scan,
        selector: &'a mut Selector,
        books: &'a Books<'a>,
        is_handled: &'a dyn Fn(&DeadLetter) -> bool,
    ) -> Self {
        let info = scan.info();
        books.context.observer.scan_started(&info);
        let mut tally = books.tally.borrow_mut();
        tally.expected = tally.expected.or(info.expected.filter(|_| info.removable));
        Self { scan, selector, books, is_handled, unjudged: Vec::new().into_iter() }
    }

    /// Up to `most` selected messages, perhaps none; `None` at the end.
    pub async fn next(&mut self, most: usize) -> Result<Option<Vec<Held>>> {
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
            read_framework_headers(&mut held.letter);
            let verdict = if (self.is_handled)(&held.letter) {
                Ok(false)
            } else {
                self.selector.accepts(&held)
            };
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
pub(super) fn scan_options(selector: &Selector, mut options: ScanOptions) -> ScanOptions {
    if let Some(wanted) = selector.wanted().filter(|_| selector.is_unfiltered()) {
        options.read_ahead = options.read_ahead.min(wanted.try_into().unwrap_or(usize::MAX)).max(1);
    }
    options.batch_size = options.batch_size.min(options.read_ahead);
    ScanOptions { hints: selector.hints(), ..options }
}

/// Shows `visit` each selected message, until it breaks, and leaves them all where they are.
pub async fn read(
    source: &Source,
    criteria: Criteria,
    context: Context<'_>,
    mut visit: impl FnMut(&DeadLetter) -> Result<ControlFlow<()>>,
) -> Result<Tally> {
    let mut selector = Selector::new(criteria);
    let scan = source.open(scan_options(&selector, ScanOptions::default())).await?;
    let books = Books::new(context);
    let mut reader = Reader::new(&*scan, &mut selector, &books, &|_| false);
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
    Ok(books.finish(selector))
}
