//! What exports and replays share while they work on one source: its scans, its lock and its tally.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use tempfile::NamedTempFile;
use tokio::sync::Semaphore;

use super::context::Context;
use super::pipeline::{Mode, PassEnd, Pipeline, Policy};
use super::report::{Origins, Recorder, Tally, Unmatched};
use super::selection::narrow;
use super::source::Source;
use super::state::{Journal, RunRecord};
use crate::broker::{Hints, Scan, ScanInfo, ScanOptions, Sink, Verdict};
use crate::error::{Error, Result};
use crate::model::Multiset;
use crate::select::{Criteria, Selector};
use crate::shell::is_standard_stream;

/// A run that skips messages needs more than `--limit` of them, so it reads at least this far ahead.
pub(super) const LEAST_READ_AHEAD: usize = 100;

#[derive(Debug, Clone, Copy)]
pub struct Batching {
    /// Without it, the source's broker chooses.
    pub batch_size: Option<usize>,
    pub max_in_flight: usize,
}

/// One source's share of a job.
pub(super) struct Task {
    pub source: Source,
    pub criteria: Criteria,
    pub record: RunRecord,
    pub max_in_flight: usize,
    /// The source must be left alone, while the job's other sources have their turn.
    pub refusal: Option<Error>,
    /// It is one of a replay's listed DLQs, over which `--expect` and the requested ids count.
    pub is_listed: bool,
    pub listed_depth: Option<u64>,
    batch_size: usize,
    /// This copy is read in place of a source that is a pipe.
    buffer: Option<NamedTempFile>,
}

impl Task {
    pub fn new(source: Source, criteria: Criteria, batching: Batching, record: RunRecord) -> Self {
        let usual = source.broker().map_or(ScanOptions::BATCH_SIZE, |broker| broker.batch_size());
        let batch_size = batching.batch_size.unwrap_or(usual).max(1);
        let max_in_flight = batching.max_in_flight.max(1);
        Self {
            source,
            criteria,
            record,
            max_in_flight,
            refusal: None,
            is_listed: false,
            listed_depth: None,
            batch_size,
            buffer: None,
        }
    }

    /// Saves a pipe to a temporary file, so that the run can read what its dry run has read.
    pub async fn buffer_pipe(&mut self, context: Context<'_>) -> Result<()> {
        if let Some(path) = self.source.path() {
            self.buffer = copy_of_pipe(path, context).await?;
        }
        Ok(())
    }
}

/// Saves what `path` gives to a temporary file, if it cannot be read twice.
pub async fn copy_of_pipe(path: &Path, context: Context<'_>) -> Result<Option<NamedTempFile>> {
    let is_stdin = is_standard_stream(path);
    if !is_stdin && (path.is_file() || path.is_dir() || !path.exists()) {
        return Ok(None);
    }
    let input = path.to_owned();
    let copy = move || {
        let mut file = NamedTempFile::with_prefix("dlqctl-input-")?;
        match is_stdin {
            true => std::io::copy(&mut std::io::stdin(), &mut file)?,
            false => std::io::copy(&mut File::open(input)?, &mut file)?,
        };
        Ok::<_, std::io::Error>(Some(file))
    };
    context.interrupt.blocking(copy).await?.map_err(|cause| Error::file("buffer", path, cause))
}

/// What a dry run found.
#[derive(Default)]
pub(super) struct Preview {
    pub tally: Tally,
    pub selected: Multiset,
    /// A binding preview is all that the run may handle. One that saw only part of the source binds
    /// only if the operator agreed to it.
    pub is_binding: bool,
    pub origins: Origins,
    /// An earlier run has moved this many of the messages that were asked for by name.
    pub moved_before: u64,
}

impl Preview {
    /// Gives the number of messages that the run will handle, if the preview binds it.
    pub fn planned(&self) -> Option<u64> {
        self.is_binding.then(|| self.tally.would_handle())
    }
}

/// One task under way, as a dry run or for real.
pub(super) struct Run<'a> {
    pub task: &'a Task,
    pub recorder: Recorder<'a>,
    pub selector: Selector,
    /// A small `--limit` then says nothing about how far the scan must read.
    pub may_skip_most: bool,
    pub is_replay: bool,
    /// The open scan and the pipeline share the places of `--max-in-flight`.
    pub window: Arc<Semaphore>,
    /// Scans of other DLQs may be open beside this one.
    pub is_one_of_many: bool,
    lock: Option<File>,
    /// This is true if the run is bound to a preview that could not see every message.
    is_bound_to_a_part: bool,
    is_bound_to_a_depth: bool,
}

impl<'a> Run<'a> {
    pub fn dry(task: &'a Task, context: Context<'a>) -> Self {
        Self { recorder: Recorder::for_dry_run(context), ..Self::real(task, None, context) }
    }

    pub fn real(task: &'a Task, preview: Option<&Preview>, context: Context<'a>) -> Self {
        let mut selector = Selector::new(task.criteria.clone());
        let binding = preview.filter(|preview| preview.is_binding);
        match binding {
            Some(it) if it.tally.sampled.is_some() => selector.stop_after(it.planned()),
            Some(it) => selector.restrict_to(it.selected.clone()),
            None => {}
        }
        Self {
            task,
            recorder: Recorder::new(context),
            selector,
            may_skip_most: false,
            is_replay: false,
            window: Arc::new(Semaphore::new(task.max_in_flight)),
            is_one_of_many: false,
            lock: None,
            is_bound_to_a_part: binding.is_some_and(|preview| !preview.tally.is_complete()),
            is_bound_to_a_depth: binding.is_some_and(|preview| preview.tally.sampled.is_some()),
        }
    }

    pub async fn open_scan(&self, remove: bool, read_ahead: usize) -> Result<Box<dyn Scan>> {
        self.task.refusal.clone().map_or(Ok(()), Err)?;
        let options = ScanOptions {
            removing: remove && !self.recorder.is_dry_run(),
            replaying: self.is_replay && !self.recorder.is_dry_run(),
            batch_size: self.task.batch_size,
            read_ahead,
            window: self.window.clone(),
            is_one_of_many: self.is_one_of_many,
            ..ScanOptions::default()
        };
        let buffer = self.task.buffer.as_ref().map(|file| Source::File(file.path().to_owned()));
        let least = if self.may_skip_most { usize::MAX } else { LEAST_READ_AHEAD };
        let mut options = narrow(options, &self.selector, least);
        options.hints.first.take_if(|_| self.may_skip_most);
        buffer.as_ref().unwrap_or(&self.task.source).open(options, self.recorder.context).await
    }

    /// Keeps off the source, until this run ends, any other that could send the same message.
    pub fn lock_out_conflicts(&mut self, scanned: &ScanInfo, mode: Mode) -> Result<()> {
        if !self.recorder.is_dry_run() && self.lock.is_none() {
            // Runs that remove what only they were given cannot send a message twice.
            let is_shared = mode != Mode::Copy && scanned.hides_held_messages;
            let state = self.recorder.context.state;
            self.lock = Some(state.lock(&self.task.record.source, is_shared)?);
        }
        Ok(())
    }

    pub fn has_lock(&self) -> bool {
        self.lock.is_some()
    }

    /// Runs the loop over one scan. The caller closes the scan and the sink.
    pub async fn transfer(
        &mut self,
        scan: &dyn Scan,
        policy: &impl Policy,
        sink: &mut dyn Sink,
        mode: Mode,
    ) -> PassEnd {
        let batch_size = self.task.batch_size.min(self.task.max_in_flight);
        let pipeline = Pipeline::new(scan, policy, &self.recorder, mode, batch_size, &self.window);
        pipeline.run(&mut self.selector, sink).await
    }

    /// If this is true, a message that the run did not meet is no longer in the DLQ.
    pub fn saw_whole_dlq(&self) -> bool {
        self.task.source.broker().is_some()
            && self.recorder.tally.borrow().is_complete()
            && self.selector.sees_everything()
    }

    /// Says whether the scan met every message. A `--limit` that was not reached does not matter.
    pub fn has_read_to_the_end(&self) -> bool {
        let Hints { since, until, ids, .. } = self.selector.hints();
        self.recorder.tally.borrow().is_complete()
            && (since.or(until).is_none() && ids.is_empty())
            && self.selector.wanted() != Some(0)
    }

    /// Ends a real run.
    pub fn into_tally(self, journal: Option<&Journal>) -> Tally {
        // Nothing tells whether those beyond the depth are new, or were hidden from the plan.
        let has_left_some = self.is_bound_to_a_depth && self.recorder.tally.borrow().too_late > 0;
        if self.is_bound_to_a_part || has_left_some {
            self.recorder.tally.borrow_mut().downgrade_verdict(Verdict::incomplete(
                "the plan could not see every dead letter, and only what it counted was handled",
                "run the same command again for the rest, or add --yes to go on to the end",
            ));
        }
        record_unmatched(self.selector, &self.recorder, self.task, journal);
        self.recorder.tally.into_inner()
    }

    /// Ends a dry run.
    pub fn into_preview(self, journal: Option<&Journal>) -> Preview {
        let moved_before = record_unmatched(self.selector, &self.recorder, self.task, journal);
        let (selected, origins) = self.recorder.selected.unwrap_or_default().into_inner();
        let tally = self.recorder.tally.into_inner();
        Preview { tally, selected: selected.into(), is_binding: false, origins, moved_before }
    }
}

/// Gives a fate to what was asked for and not selected. It returns how many of those, by `journal`,
/// an earlier run has moved.
fn record_unmatched(
    selector: Selector,
    recorder: &Recorder<'_>,
    task: &Task,
    journal: Option<&Journal>,
) -> u64 {
    let mut unmatched = Unmatched::after(selector, recorder);
    let marked = journal.map(|it| unmatched.mark_already_moved(it, &task.record, recorder));
    let moved_before = marked.and_then(|count| recorder.ok_or_record(count));
    unmatched.record(recorder, task.is_listed);
    moved_before.unwrap_or(0)
}
