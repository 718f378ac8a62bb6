//! Requested ids in a job over several DLQs. An id is missing only if no DLQ has it.

use std::collections::HashMap;

use super::fate::Fate;
use super::recorder::Recorder;
use super::tally::Tally;
use crate::transfer::context::Context;

/// The requested ids that were not selected, each with its fate and the reason.
#[derive(Debug, Clone, Default)]
pub struct AbsentIds(pub(super) HashMap<String, (Fate, Option<&'static str>)>);

impl AbsentIds {
    /// Starts a job, in which nothing has been found yet.
    pub fn all(ids: &[String]) -> Self {
        Self(ids.iter().map(|id| (id.clone(), (Fate::NotFound, None))).collect())
    }

    /// Forgets the ids that one more DLQ had.
    pub fn narrow(&mut self, dlq: &mut Tally) {
        let Some(mut absent) = dlq.absent.take() else {
            let unread = (Fate::NotReached, Some("a DLQ was not read"));
            return self.0.values_mut().for_each(|absence| *absence = unread);
        };
        self.0.retain(|id, absence| {
            let Some(here) = absent.0.remove(id) else { return false };
            // The longer reason is the one that says more than "no such id".
            let weight = |(fate, why): (Fate, Option<&str>)| (fate, why.map(str::len));
            if weight(here) > weight(*absence) {
                *absence = here;
            }
            true
        });
    }

    /// Records what is left, in the order of `ids`.
    pub fn record(mut self, ids: &[String], context: Context<'_>) -> Tally {
        let recorder = Recorder::new(context);
        for (id, (fate, why)) in ids.iter().filter_map(|id| self.0.remove_entry(id)) {
            recorder.record(&id, fate, why);
        }
        recorder.tally.take()
    }
}
