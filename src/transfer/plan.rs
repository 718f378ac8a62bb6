//! A job that has been checked, and its execution.

use std::cell::LazyCell;
use std::path::PathBuf;

use super::context::Context;
use super::export::{Archive, Export};
use super::guards::check_total;
use super::job::{Job, Sources};
use super::replay::{Replay, Shared};
use super::report::{GuardResult, Tally};
use super::run::{Preview, Run, Task};
use super::several::JobTotals;
use super::source::Source;
use super::state::{Journal, RunWriter};
use crate::error::{Error, Result};
use crate::shell::is_standard_stream;

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a job has only one")]
pub enum Action {
    Export(Export),
    Replay(Replay),
}

impl Action {
    /// Everything but a plain export does, and so gets a record in the journal.
    pub(super) fn changes_a_broker(&self) -> bool {
        !matches!(self, Self::Export(Export { remove: false, .. }))
    }
}

/// What the front end will do with a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// It only shows the plan. Executing the plan changes nothing.
    DryRun,
    /// It asks the operator. The run then handles no more than the plan counted.
    Ask,
    /// It goes ahead without asking. The source is read beforehand only for a guard, a
    /// redaction to standard output, or a replay from several DLQs.
    Proceed,
}

/// Only [`Job::plan`](super::Job::plan) makes one, and it is executed once.
pub struct Plan {
    action: Action,
    intent: Intent,
    tasks: Vec<(Task, Option<Preview>)>,
    /// A replay from listed DLQs has totals for its dry run, and for its run.
    totals: Option<[JobTotals; 2]>,
    has_several_dlqs: bool,
}

pub struct Report {
    /// Each source has its tally here. The tally is empty if the job stopped before its turn.
    pub tallies: Vec<(Source, Tally)>,
    /// This holds what belongs to no one source: ids that no DLQ had, and an `--expect` over all.
    pub overall: Tally,
    /// Each source's run has an id, which its stamps bear. There are none if the plan was not executed.
    pub runs: Vec<String>,
    /// These are the sources' names in the journal.
    pub keys: Vec<String>,
    /// This is where an export wrote, or where a replay keeps the originals.
    pub archive: Option<PathBuf>,
}

impl Plan {
    pub(super) fn new(job: &Job, intent: Intent) -> Result<Self> {
        let (action, tasks) = (job.action.clone(), Vec::new());
        let mut plan = Self { action, intent, tasks, totals: None, has_several_dlqs: false };
        let Action::Replay(replay) = &job.action else { return Ok(plan) };
        if replay.backup.as_deref().is_some_and(is_standard_stream) {
            return Err(Error::usage("--backup cannot write to standard output")
                .hint("nothing shows that a pipe's reader has kept the messages; name a file"));
        }
        if let Sources::Listed(_, dlqs) = &job.sources {
            plan.totals = Some([(); 2].map(|()| JobTotals::new(&job.criteria)));
            plan.has_several_dlqs = dlqs.len() > 1;
        }
        if plan.has_several_dlqs && job.criteria.only.is_some() {
            return Err(Error::usage("--only needs a single DLQ")
                .hint("run the command for each DLQ, or use --ids-from"));
        }
        Ok(plan)
    }

    pub(super) async fn add(
        &mut self,
        mut task: Task,
        needs_preview: bool,
        context: Context<'_>,
    ) -> Result<()> {
        task.source.complete_criteria(&mut task.criteria, context).await?;
        if let Some([totals, _]) = &self.totals {
            totals.begin(&mut task, context);
            task.is_listed = true;
            task.record.archive = self.archive().or(task.record.archive);
        }
        let mut preview = None;
        // Only its preview tells a later DLQ's own messages from bounces that bear no stamp.
        let needs_preview = needs_preview || self.has_several_dlqs;
        if needs_preview && context.interrupt.exit_code().is_none() {
            let mut found = self.preview(&task, context).await;
            if let Some([totals, _]) = &mut self.totals {
                let failed =
                    |error| Preview { tally: Tally::failed_with(error), ..Preview::default() };
                let mut own = found.unwrap_or_else(failed);
                totals.end(&mut own.tally);
                found = Ok(own);
            }
            preview = Some(found?);
        }
        self.tasks.push((task, preview));
        Ok(())
    }

    async fn preview(&self, task: &Task, context: Context<'_>) -> Result<Preview> {
        let mut preview = match &self.action {
            Action::Replay(replay) => {
                let mut sampled = None;
                if self.intent == Intent::Ask {
                    sampled = replay.preview_by_sample(task, context).await?;
                }
                match sampled {
                    Some(preview) => preview,
                    None => replay.preview(Run::dry(task, context)).await?,
                }
            }
            Action::Export(export) => {
                let run = export.run(Run::dry(task, context), &mut Archive::default()).await;
                let preview = run.into_preview(None);
                // A dry run goes on to the next DLQ, but nobody is asked to agree to half a plan.
                match preview.tally.error.clone() {
                    Some(error) if self.intent == Intent::Ask => return Err(error),
                    _ => preview,
                }
            }
        };
        preview.is_binding = self.intent == Intent::Ask || preview.tally.is_complete();
        Ok(preview)
    }

    /// Gives what the dry run of each source found, or nothing if the job needed no dry run.
    pub fn previews(&self) -> impl Iterator<Item = (&Source, &Tally)> {
        let tasks = self.tasks.iter();
        tasks.filter_map(|(task, preview)| Some((&task.source, &preview.as_ref()?.tally)))
    }

    /// Gives the requested ids that the dry run found in none of the listed DLQs.
    pub fn absent_ids(&self, context: Context<'_>) -> Tally {
        let totals = self.totals.as_ref().filter(|_| self.previews().next().is_some());
        let context = Context { observer: &(), ..context };
        totals.map(|[dry, _]| dry.clone().finish(context)).unwrap_or_default()
    }

    pub fn archive(&self) -> Option<PathBuf> {
        self.tasks.first()?.0.record.archive.clone()
    }

    /// Returns false if a dry run failed or was interrupted, or if `--expect` does not hold. A replay
    /// from listed DLQs only leaves out a DLQ whose dry run failed.
    pub fn is_sound(&self, context: Context<'_>) -> bool {
        context.interrupt.exit_code().is_none()
            && self.check_total().is_ok()
            && (self.totals.is_some() || self.previews().all(|(_, tally)| tally.error.is_none()))
    }

    fn check_total(&self) -> Result<()> {
        let Action::Replay(replay) = &self.action else { return Ok(()) };
        let previews = self.tasks.iter().filter_map(|(_, preview)| preview.as_ref());
        let expected = replay.guards.expect.filter(|_| self.totals.is_some());
        expected.map_or(Ok(()), |expected| check_total(expected, previews))
    }

    /// Runs the job. A dry run, or a plan that is not sound, only reports its previews.
    pub async fn execute(mut self, context: Context<'_>) -> Result<Report> {
        let (mut tallies, mut runs, mut writers) = (Vec::new(), Vec::new(), Vec::new());
        let is_real = self.intent != Intent::DryRun && self.is_sound(context);
        if is_real {
            runs = self.tasks.iter().map(|(task, _)| task.record.id.clone()).collect();
            writers = self.run_all(&mut tallies, context).await?;
        } else {
            for (task, preview) in &self.tasks {
                let tally = preview.as_ref().map(|preview| preview.tally.clone());
                tallies.push((task.source.clone(), tally.unwrap_or_default()));
            }
        }
        let mut writers = writers.into_iter();
        for (source, tally) in &mut tallies {
            source.fail_if_damaged(tally);
            if let Some(writer) = writers.next().flatten() {
                writer.end(tally).unwrap_or_else(|error| tally.fail(error));
            }
        }
        let (error, archive) = (self.check_total().err(), self.archive());
        let totals = self.totals.map(|[dry, real]| if is_real { real } else { dry });
        let mut overall = totals.map(|totals| totals.finish(context)).unwrap_or_default();
        overall.error = error.filter(|_| context.interrupt.exit_code().is_none());
        let keys = self.tasks.iter().map(|(task, _)| task.record.source.clone()).collect();
        Ok(Report { tallies, overall, runs, keys, archive })
    }

    /// Leaves each source's record open, since closing a shared archive can still change its tally.
    async fn run_all(
        &mut self,
        tallies: &mut Vec<(Source, Tally)>,
        context: Context<'_>,
    ) -> Result<Vec<Option<RunWriter>>> {
        let Context { state, interrupt, .. } = context;
        let journal = LazyCell::new(|| Journal::open(state, interrupt));
        // An unusable journal fails the whole job, before any source is touched.
        if self.action.changes_a_broker() {
            journal.clone()?;
        }
        let mut archive = Archive::default();
        match (&self.action, &self.tasks[..]) {
            (Action::Export(export), []) => Archive::write_empty(export, context).await?,
            (Action::Export(export), tasks @ [_, _, ..]) if !export.remove => {
                let sources = tasks.iter().map(|(task, _)| task.source.clone());
                tallies.extend(sources.zip(export.run_several(tasks, &mut archive, context).await));
                archive.close(tallies, context).await;
                return Ok(Vec::new());
            }
            _ => {}
        }
        let shared = match &self.action {
            Action::Replay(replay) => Shared::new(replay, self.tasks.iter().map(|(task, _)| task)),
            Action::Export(_) => Shared::default(),
        };
        let (mut writers, mut is_stopped) = (Vec::new(), false);
        for (task, preview) in &mut self.tasks {
            self.totals.iter().for_each(|[_, totals]| totals.begin(task, context));
            let (preview, mut writer) = (preview.as_ref(), None);
            context.observer.run_started(&self.action, preview.and_then(Preview::planned));
            let begin = || RunWriter::begin(&journal.clone()?, &task.record);
            let run = async {
                preview.and_then(|it| it.tally.error.clone()).map_or(Ok(()), Err)?;
                match &self.action {
                    _ if is_stopped || interrupt.exit_code().is_some() => Ok(Tally::default()),
                    Action::Replay(it) => {
                        it.run(task, preview, writer.insert(begin()?), &shared, context).await
                    }
                    Action::Export(it) => {
                        writer = it.remove.then(begin).transpose()?;
                        let run = it.run(Run::real(task, preview, context), &mut archive).await;
                        Ok(run.into_tally(None))
                    }
                }
            };
            let mut tally = run.await.unwrap_or_else(Tally::failed_with);
            // What broke this DLQ's consumer may have broken the next one's too.
            is_stopped |= tally.guard == Some(GuardResult::Tripped);
            self.totals.iter_mut().for_each(|[_, totals]| totals.end(&mut tally));
            writers.push(writer);
            tallies.push((task.source.clone(), tally));
        }
        archive.close(tallies, context).await;
        if let Err(error) = shared.close().await {
            tallies.iter_mut().for_each(|(_, tally)| tally.fail(error.clone()));
        }
        Ok(writers)
    }
}
