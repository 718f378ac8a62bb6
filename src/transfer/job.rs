//! What an operator asks for, and how that becomes a [`Plan`].

use std::sync::Arc;

use super::ambiguous_ids::refuse_ambiguous_ids;
use super::context::Context;
use super::export::check_redaction;
use super::plan::{Action, Intent, Plan};
use super::prefixes::resolve_prefixes;
use super::replay::Replay;
use super::run::{Batching, Task};
use super::source::Source;
use super::state::RunRecord;
use crate::archive::{WriteOptions, absolute, check_creatable};
use crate::broker::{Broker, Dlq};
use crate::error::{Error, Result};
use crate::select::Criteria;

/// An export, purge, resend or redrive. No choice of these fields makes an unsafe run: durability,
/// locks, guards and the journal's record follow from them.
pub struct Job {
    pub sources: Sources,
    /// Without this, nothing is removed from a queue that is known to be no DLQ.
    pub allow_work_queue: bool,
    pub criteria: Criteria,
    pub action: Action,
    pub batching: Batching,
    /// The command's name and its options, as the history shows them.
    pub command: String,
    pub options: Vec<String>,
}

pub enum Sources {
    /// An archive, or a DLQ under any name that its broker accepts.
    One(Source),
    /// DLQs as [`Broker::list`] gave them. One that fails does not stop the others.
    Listed(Arc<dyn Broker>, Vec<Dlq>),
}

impl Job {
    /// Checks the job and, where `intent` or a guard needs it, previews it with a dry run.
    pub async fn plan(mut self, intent: Intent, context: Context<'_>) -> Result<Plan> {
        if self.criteria.by.is_some() && self.criteria.causes.is_empty() {
            return Err(Error::usage("--by selects nothing by itself")
                .hint("add --cause VALUE, with a value from `dlqctl summary --by`"));
        }
        let sources = context.interrupt.or_fail(self.sources()).await?;
        if intent != Intent::DryRun {
            self.check_writable(&sources)?;
        }
        resolve_prefixes(&sources, &mut self.criteria, context).await?;
        let mut plan = Plan::new(&self, intent)?;
        let allowed = sources.iter().enumerate();
        let allowed = allowed.filter(|(place, _)| self.refusal_of_a_guess(*place).is_none());
        refuse_ambiguous_ids(allowed.map(|(_, source)| source), &self.criteria, context).await?;
        for (place, source) in sources.into_iter().enumerate() {
            let mut task = self.task(source, context).await?;
            task.refusal = self.refusal_of_a_guess(place);
            task.listed_depth = self.listed(place).and_then(|dlq| dlq.depth);
            let needs_preview = match &self.action {
                Action::Export(export) => intent != Intent::Proceed || export.needs_preview(),
                Action::Replay(replay) => intent != Intent::Proceed || replay.guards.need_preview(),
            };
            if needs_preview && intent != Intent::DryRun {
                task.buffer_pipe(context).await?;
            }
            plan.add(task, needs_preview, context).await?;
        }
        check_redaction(plan.previews().map(|(_, tally)| tally))?;
        Ok(plan)
    }

    /// Every spelling of a DLQ must share one lock and one history, so the broker is asked
    /// for the DLQ's own name.
    async fn sources(&self) -> Result<Vec<Source>> {
        Ok(match &self.sources {
            Sources::One(Source::Queue { broker, dlq }) if self.action.changes_a_broker() => {
                let name = broker.dlq_name(dlq).await?;
                if self.removes()
                    && !self.allow_work_queue
                    && let Some(objection) = broker.role(dlq).await?.objection(&name)
                {
                    return Err(Error::refused(format!(
                        "will not remove live messages: {objection}"
                    ))
                    .hint("name the DLQ, or add --allow-work-queue if you mean this queue"));
                }
                vec![Source::Queue { broker: broker.clone(), dlq: name }]
            }
            Sources::One(source) => vec![source.clone()],
            Sources::Listed(broker, dlqs) => dlqs
                .iter()
                .map(|dlq| Source::Queue { broker: broker.clone(), dlq: dlq.name.clone() })
                .collect(),
        })
    }

    fn listed(&self, place: usize) -> Option<&Dlq> {
        if let Sources::Listed(_, dlqs) = &self.sources { dlqs.get(place) } else { None }
    }

    fn refusal_of_a_guess(&self, place: usize) -> Option<Error> {
        let verb = match &self.action {
            _ if self.removes() => "remove from",
            Action::Replay(_) => "resend from",
            Action::Export(_) => return None,
        };
        let dlq = self.listed(place).filter(|it| it.is_guess && !self.allow_work_queue)?;
        let why = format!("will not {verb} {:?}: it may be a work queue", dlq.name);
        Some(
            Error::refused(why)
                .hint("if it is a DLQ, name it alone, or add it to a profile's `dlqs`"),
        )
    }

    fn removes(&self) -> bool {
        match &self.action {
            Action::Export(export) => export.remove,
            Action::Replay(replay) => replay.remove,
        }
    }

    fn check_writable(&self, sources: &[Source]) -> Result<()> {
        let target =
            if let Action::Replay(it) = &self.action { Some(&it.target_broker) } else { None };
        let removed_from = sources.iter().filter_map(Source::broker).filter(|_| self.removes());
        match removed_from.chain(target).find(|broker| broker.is_read_only()) {
            Some(broker) => Err(Error::refused(format!("{} is read-only", broker.identity()))),
            None => Ok(()),
        }
    }

    async fn task(&self, source: Source, context: Context<'_>) -> Result<Task> {
        let key = match context.interrupt.or_fail(source.key()).await {
            // This DLQ's own run will fail and say why, without stopping the others.
            Err(_) if matches!(self.sources, Sources::Listed(..)) => source.identity(),
            key => key?,
        };
        let mut record = RunRecord::new(&self.command, &key, &self.options.join(" "));
        let archive = match &self.action {
            Action::Export(export) => {
                export.check(source.path())?;
                Some(export.path(context.state, &record.id))
            }
            Action::Replay(Replay { target_broker, to, edit, backup, .. }) => {
                record.set_target(&target_broker.identity(), to.as_deref());
                record.cluster = context.interrupt.or_fail(target_broker.cluster()).await?;
                let options = WriteOptions { durable: true, ..WriteOptions::default() };
                backup.iter().try_for_each(|path| check_creatable(path, options))?;
                backup
                    .clone()
                    .or_else(|| edit.as_ref().map(|_| context.state.backup_path(&record.id)))
            }
        };
        record.archive = archive.map(absolute);
        Ok(Task::new(source, self.criteria.clone(), self.batching, record))
    }
}
