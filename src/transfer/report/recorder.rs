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
}

impl<'a> Recorder<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self { context, tally: RefCell::default(), selected: None }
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
        self.context.observer.outcome(id, fate, why);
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
