//! Fates for what was asked for, by id, by cause, by `--only` or by a plan, and was not selected.

use std::collections::HashMap;

use super::absent::AbsentIds;
use super::fate::Fate;
use super::recorder::Recorder;
use crate::broker::Verdict;
use crate::error::Result;
use crate::model::Fingerprint;
use crate::select::{Absence, Leftovers, Seen, Selector};
use crate::transfer::state::{Journal, RunRecord};

const NOT_A_PREFIX: &str = "no such id; longer ids start with it, but only a random id can be \
    shortened, with --id, to 6 or more hex digits that are not all decimal";

pub struct Unmatched {
    left: Leftovers,
    /// This says why they may be in the source after all.
    why_unreached: Option<&'static str>,
}

impl Unmatched {
    pub fn after(selector: Selector, recorder: &Recorder<'_>) -> Self {
        let why_unreached = match recorder.tally.borrow().verdict {
            _ if selector.reached_limit() => Some("--limit was reached first"),
            Some(Verdict::Complete) => None,
            Some(_) => Some("the scan could not see everything"),
            None => Some("the run ended first"),
        };
        Self { left: selector.into_leftovers(), why_unreached }
    }

    /// Records a message as already sent if an earlier run moved it to the target of `run`. It
    /// returns how many there were.
    pub fn mark_already_moved(
        &mut self,
        journal: &Journal,
        run: &RunRecord,
        recorder: &Recorder<'_>,
    ) -> Result<u64> {
        let Leftovers { ids, reviewed, .. } = &mut self.left;
        let digest = |id: &str| Fingerprint::of_text(id).short();
        let unseen = ids.iter().filter(|(_, absence)| *absence != Absence::Excluded);
        // Each id maps to the latest run that moved it, and to how many messages that was.
        let mut moved: HashMap<u64, (i64, u64)> =
            unseen.map(|(id, _)| (digest(id), (0, 0))).collect();
        let reviewed_before = reviewed.left();
        if self.why_unreached.is_some() || (moved.is_empty() && reviewed_before == 0) {
            return Ok(0);
        }
        journal.moves(&run.source, Some(&run.target), |run, digests| {
            reviewed.exact.take(digests.fingerprint);
            if let Some((latest, count)) =
                moved.get_mut(&digests.id).filter(|(latest, _)| run >= *latest)
            {
                (*latest, *count) = (run, *count + 1);
            }
        })?;
        let mut named = 0;
        ids.retain(|(id, _)| {
            let count = moved.get(&digest(id)).map_or(0, |(_, count)| *count);
            (0..count).for_each(|_| recorder.record(id, Fate::AlreadySent, None));
            named += count;
            count == 0
        });
        // With both --id and --only, the two counts are of the same messages.
        let unnamed = ((reviewed_before - reviewed.left()) as u64).saturating_sub(named);
        recorder.tally.borrow_mut().count_many(Fate::AlreadySent, unnamed, None);
        Ok(named + unnamed)
    }

    /// Records each remaining message as not found or not reached. If the DLQ `is_one_of_many`,
    /// another may have an id that it lacks, so those go to the tally's `absent` instead.
    pub fn record(self, recorder: &Recorder<'_>, is_one_of_many: bool) {
        let Leftovers { ids, causes, reviewed, planned, seen } = self.left;
        let mut absent = is_one_of_many.then(AbsentIds::default);
        for (id, absence) in &ids {
            let (fate, why) = match (self.why_unreached, absence) {
                (Some(why), _) => (Fate::NotReached, why),
                (None, Absence::Unseen) => (Fate::NotFound, "no such id"),
                (None, Absence::OnlyLonger) => (Fate::NotFound, NOT_A_PREFIX),
                (None, Absence::InOtherDlq) => {
                    (Fate::NotFound, "it is there, but its row names another DLQ")
                }
                (None, Absence::Excluded) => {
                    (Fate::NotFound, "it is there, but another selector excludes it")
                }
            };
            match &mut absent {
                Some(absent) => _ = absent.0.insert(id.clone(), (fate, Some(why))),
                None => recorder.record(id, fate, Some(why)),
            }
        }
        for cause in causes {
            let ids = cause.successors();
            let why = format!(
                "this cause's id is from an earlier dlqctl, and `summary` now lists its dead letters under {ids}"
            );
            recorder.record(&cause.former_id, Fate::NotFound, Some(&why));
        }
        let mut tally = recorder.tally.borrow_mut();
        tally.absent = absent;
        tally.seen.extend(seen);
        if self.why_unreached.is_some() {
            tally.seen.values_mut().for_each(Seen::give_up);
        } else {
            let why = "named by --only, but gone or excluded by another selector";
            tally.count_many(Fate::NotFound, reviewed.left() as u64, Some(why));
            let vanished = planned.saturating_sub(ids.len() + reviewed.left());
            tally.count_many(Fate::NotFound, vanished as u64, Some("in the plan, but gone since"));
        }
    }
}
