//! Outcomes for what was asked for, by id, by `--only` or by a plan, and was not selected.

use std::collections::HashMap;

use super::books::Books;
use super::{Fate, Journal, RunRecord, Tally};
use crate::broker::Verdict;
use crate::error::Result;
use crate::model::Fingerprint;
use crate::select::{Absence, Leftovers, Selector};

pub(super) struct Absent {
    left: Leftovers,
    /// Why they may be there after all.
    doubt: Option<&'static str>,
}

impl Absent {
    pub fn after(selector: Selector, books: &Books<'_>) -> Self {
        let doubt = match books.tally.borrow().verdict {
            _ if selector.reached_limit() => Some("--limit was reached first"),
            Some(Verdict::Complete) => None,
            Some(_) => Some("the scan could not see everything"),
            None => Some("the run ended first"),
        };
        Self { left: selector.into_leftovers(), doubt }
    }

    /// Records as already sent those that an earlier run moved where `run` would, and counts them.
    pub fn excuse_moved(
        &mut self,
        journal: &Journal,
        run: &RunRecord,
        books: &Books<'_>,
    ) -> Result<u64> {
        let Leftovers { ids, reviewed, .. } = &mut self.left;
        let digest = |id: &str| Fingerprint::of_text(id).short();
        let unseen = ids.iter().filter(|(_, absence)| *absence == Absence::Unseen);
        // For each id: the latest run that moved it, and how many messages that was.
        let mut moved: HashMap<u64, (i64, u64)> =
            unseen.map(|(id, _)| (digest(id), (0, 0))).collect();
        let reviewed_before = reviewed.left();
        if self.doubt.is_some() || (moved.is_empty() && reviewed_before == 0) {
            return Ok(0);
        }
        journal.moves(&run.source, Some(&run.target), |run, entry| {
            reviewed.exact.take(entry.fingerprint);
            if let Some((latest, count)) =
                moved.get_mut(&entry.id).filter(|(latest, _)| run >= *latest)
            {
                (*latest, *count) = (run, *count + 1);
            }
        })?;
        let mut named = 0;
        ids.retain(|(id, _)| {
            let count = moved.get(&digest(id)).map_or(0, |(_, count)| *count);
            (0..count).for_each(|_| books.record(id, Fate::AlreadySent, None));
            named += count;
            count == 0
        });
        // With both --id and --only, the two counts are of the same messages.
        let unnamed = ((reviewed_before - reviewed.left()) as u64).saturating_sub(named);
        books.tally.borrow_mut().count_many(Fate::AlreadySent, unnamed, None);
        Ok(named + unnamed)
    }

    /// Records the rest, which closes the books.
    pub fn record(self, books: &Books<'_>) -> Tally {
        let Leftovers { ids, reviewed, planned } = self.left;
        for (id, absence) in &ids {
            let (fate, why) = match (self.doubt, absence) {
                (Some(why), _) => (Fate::NotReached, why),
                (None, Absence::Unseen) => (Fate::NotFound, "no such id"),
                (None, Absence::Excluded) => {
                    (Fate::NotFound, "it is there, but another selector excludes it")
                }
            };
            books.record(id, fate, Some(why));
        }
        let mut tally = books.tally.take();
        if self.doubt.is_none() {
            let why = "named by --only, but gone or excluded by another selector";
            tally.count_many(Fate::NotFound, reviewed.left() as u64, Some(why));
            let vanished = planned.saturating_sub(ids.len() + reviewed.left());
            tally.count_many(Fate::NotFound, vanished as u64, Some("in the plan, but gone since"));
        }
        tally
    }
}
