//! What a replay from several DLQs counts over all of them: `--limit` and the requested ids.

use super::context::Context;
use super::report::{AbsentIds, Tally};
use super::run::Task;
use crate::select::Criteria;

/// The dry run has one of these, and the run another.
#[derive(Clone)]
pub(super) struct JobTotals {
    ids: Vec<String>,
    absent: AbsentIds,
    limit_left: Option<u64>,
}

impl JobTotals {
    pub fn new(criteria: &Criteria) -> Self {
        let Criteria { ids, limit, .. } = criteria;
        Self { ids: ids.clone(), absent: AbsentIds::all(ids), limit_left: *limit }
    }

    /// Gives the next DLQ what is left of `--limit`.
    pub fn begin(&self, task: &mut Task, context: Context<'_>) {
        task.criteria.limit = self.limit_left;
        context.observer.dlq_started(Some(&task.source.name()));
    }

    pub fn end(&mut self, tally: &mut Tally) {
        let used = tally.matched.saturating_sub(tally.skipped());
        self.limit_left = self.limit_left.map(|left| left.saturating_sub(used));
        self.absent.narrow(tally);
    }

    /// Gives a fate to each id that no DLQ had.
    pub fn finish(self, context: Context<'_>) -> Tally {
        context.observer.dlq_started(None);
        self.absent.record(&self.ids, context)
    }
}
