//! Keeping a run's tally, and telling the observer.

use std::cell::RefCell;

use super::fate::Fate;
use super::origins::Origins;
use super::tally::Tally;
use crate::broker::Scan;
use crate::error::Result;
use crate::model::{DeadLetter, Fingerprint};
use crate::transfer::context::Context;

pub struct Recorder<'a> {
    pub context: Context<'a>,
    pub tally: RefCell<Tally>,
    /// Only a dry run notes what it selects.
    pub selected: Option<RefCell<(Vec<Fingerprint>, Origins)>>,
    /// These messages are written to a segment that has yet to appear.
    unpublished: RefCell<Option<Vec<Box<str>>>>,
}

impl<'a> Recorder<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self { context, tally: RefCell::default(), selected: None, unpublished: None.into() }
    }

    pub fn for_dry_run(context: Context<'a>) -> Self {
        Self { selected: Some(RefCell::default()), ..Self::new(context) }
    }

    pub fn is_dry_run(&self) -> bool {
        self.selected.is_some()
    }

    pub fn note_selected(&self, letter: &DeadLetter) {
        if let Some(selected) = &self.selected {
            let (fingerprints, origins) = &mut *selected.borrow_mut();
            fingerprints.push(Fingerprint::of(letter));
            origins.note(letter);
        }
    }

    pub fn record(&self, id: &str, fate: Fate, why: Option<&str>) {
        self.tally.borrow_mut().count(fate, id, why);
        match &mut *self.unpublished.borrow_mut() {
            Some(ids) if fate == Fate::Written => ids.push(id.into()),
            _ => self.context.observer.note_fate(id, fate, why),
        }
    }

    /// Keeps the observer from hearing that a message is written, until [`Self::end_segment`].
    pub fn begin_segment(&self) {
        self.unpublished.replace(self.context.observer.shows_fates().then(Vec::new));
    }

    pub fn end_segment(&self, is_published: bool) {
        if !is_published {
            self.tally.borrow_mut().discard_written();
        }
        let fate = if is_published { Fate::Written } else { Fate::NotSent };
        for id in self.unpublished.take().into_iter().flatten() {
            self.context.observer.note_fate(&id, fate, None);
        }
    }

    /// Puts an error in the tally, so that the run can still close what it has open.
    pub fn ok_or_record<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.tally.borrow_mut().fail(error)).ok()
    }

    pub async fn close_scan(&self, scan: &dyn Scan) {
        self.ok_or_record(scan.close().await);
        self.context.observer.scan_ended();
    }
}
