//! Planning the redrive of a whole deep DLQ from its first messages, so that the operator is asked
//! at once.

use super::options::Replay;
use crate::error::Result;
use crate::select::{Criteria, Selector};
use crate::transfer::context::Context;
use crate::transfer::report::Fate;
use crate::transfer::run::{Preview, Run, Task};
use crate::transfer::source::Source;

/// A DLQ of up to this depth is read whole in about a second.
const SHALLOW: u64 = 10_000;
const SAMPLE: u64 = 1000;

impl Replay {
    /// Gives nothing unless the sample leaves no question open that a whole read would answer.
    pub(in crate::transfer) async fn preview_by_sample(
        &self,
        task: &Task,
        context: Context<'_>,
    ) -> Result<Option<Preview>> {
        if !self.takes_every_message(task) || !self.is_deep_with_one_target(task, context).await? {
            return Ok(None);
        }
        let mut run = Run::dry(task, context);
        run.selector = Selector::new(Criteria { limit: Some(SAMPLE), ..task.criteria.clone() });
        let mut preview = self.preview(run).await?;
        let tally = &mut preview.tally;
        let is_uniform = tally.is_complete()
            && [tally.scanned, tally.would_handle()] == [SAMPLE; 2]
            && tally.targets.len() == 1;
        let Some(depth) = tally.initial_depth.filter(|_| is_uniform) else { return Ok(None) };
        tally.count_many(Fate::WouldSend, depth.saturating_sub(SAMPLE), None);
        tally.targets.values_mut().for_each(|count| *count = depth);
        tally.sampled = Some(SAMPLE);
        Ok(Some(preview))
    }

    fn takes_every_message(&self, task: &Task) -> bool {
        let selector = Selector::new(task.criteria.clone());
        self.remove
            && !task.is_listed
            && (self.edit.is_none() && self.backoff.is_none() && !self.guards.need_preview())
            && (selector.is_unfiltered() && selector.wanted().is_none())
    }

    async fn is_deep_with_one_target(&self, task: &Task, context: Context<'_>) -> Result<bool> {
        let Source::Queue { broker, dlq } = &task.source else { return Ok(false) };
        let described = context.interrupt.or_fail(async { Ok(broker.describe(dlq).await) }).await?;
        Ok(described.is_ok_and(|dlq| {
            dlq.may_be_sampled
                && dlq.depth > Some(SHALLOW)
                && (self.to.is_some() || dlq.groups.len() == 1)
        }))
    }
}
