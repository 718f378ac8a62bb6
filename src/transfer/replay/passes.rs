//! A replay from start to end. It takes one pass over the source, or several if a guard pauses it.

use super::options::Replay;
use super::pass_state::{PassState, Pause};
use super::policy::ReplayPolicy;
use super::shared::Shared;
use crate::broker::{Scan, Sink, SinkOptions};
use crate::error::{Error, Result};
use crate::transfer::context::Context;
use crate::transfer::guards::{ArrivalMonitor, BounceGuard, check_expectation};
use crate::transfer::pipeline::{Mode, PassEnd};
use crate::transfer::report::{GuardResult, Subject, Tally};
use crate::transfer::run::{Preview, Run, Task};
use crate::transfer::state::{Journal, RunWriter};

impl Replay {
    /// Goes as far as `prepare` with every selected message, and then checks `--expect`.
    pub(in crate::transfer) async fn preview(&self, run: Run<'_>) -> Result<Preview> {
        let (task, context) = (run.task, run.recorder.context);
        let journal = Journal::open_to_read(context.state, context.interrupt)?;
        let policy = ReplayPolicy::new(self, task, journal.clone(), context.observer)?;
        let mut passes = Passes { replay: self, run, policy };
        passes.run_pass(None, None).await?;
        let mut preview = passes.end().into_preview(self.unless_again(&journal));
        let expected = self.guards.expect.filter(|_| !task.is_listed);
        if let (Some(expected), None) = (expected, &preview.tally.error) {
            let moves = self.remove && preview.tally.removable;
            let held = check_expectation(expected, task, &preview, moves, journal.as_ref());
            preview.tally.error = held.err();
        }
        Ok(preview)
    }

    pub(in crate::transfer) async fn run(
        &self,
        task: &Task,
        preview: Option<&Preview>,
        writer: &RunWriter,
        shared: &Shared,
        context: Context<'_>,
    ) -> Result<Tally> {
        if self.edit.is_some() && self.backup.is_none() {
            context.state.create_backup_folder()?;
        }
        let journal = Journal::open_to_read(context.state, context.interrupt)?;
        let policy = ReplayPolicy::new(self, task, journal.clone(), context.observer)?
            .sending(writer, shared, preview);
        let mut passes = Passes { replay: self, run: Run::real(task, preview, context), policy };
        let result = passes.run_passes(preview).await;
        passes.run.recorder.ok_or_record(result);
        // A run that could not start has not looked, and must not replace what another has noted.
        if let Some(waits) = passes.policy.waits.as_ref().filter(|_| passes.run.has_lock()) {
            let sightings = waits.sightings(passes.run.has_read_to_the_end());
            let saved = writer.journal().set_sightings(&task.record.source, &sightings);
            passes.run.recorder.ok_or_record(saved);
        }
        if passes.run.saw_whole_dlq() {
            writer.note_saw_whole_dlq();
        }
        Ok(passes.end().into_tally(self.unless_again(&journal)))
    }

    fn unless_again<'j>(&self, journal: &'j Option<Journal>) -> Option<&'j Journal> {
        if self.again { None } else { journal.as_ref() }
    }
}

struct Passes<'a> {
    replay: &'a Replay,
    run: Run<'a>,
    policy: ReplayPolicy<'a>,
}

enum Next {
    Finish,
    ScanAgain(Pause),
    /// The reason is an interrupt, or is in the tally.
    Stop,
}

impl<'a> Passes<'a> {
    async fn run_passes(&mut self, preview: Option<&Preview>) -> Result<()> {
        let (Replay { target_broker, to, guards, .. }, context) =
            (self.replay, self.run.recorder.context);
        let mut guard = None;
        if let Some(preview) = preview
            && guards.watch_bounces()
            && preview.tally.would_handle() > 0
        {
            let (source, to) = (&self.run.task.source, to.as_deref());
            guard =
                Some(BounceGuard::new(guards, source, target_broker, to, preview, context).await?);
        }
        loop {
            let next = match &mut guard {
                Some(guard) => self.run_guarded_pass(guard).await?,
                None => self.run_pass(None, None).await?,
            };
            let Next::ScanAgain(pause) = next else { return Ok(()) };
            tracing::debug!(?pause, "scanning again");
            if context.interrupt.exit_code().is_some() {
                return Ok(());
            }
            let mut tally = self.run.recorder.tally.borrow_mut();
            tally.start_rescan();
            // Without a plan that names them, only position tells the old messages from the new.
            let by_position = pause == Pause::HoldLimit && !self.run.selector.is_restricted();
            let old = preview.and_then(Preview::planned).or(tally.initial_depth);
            let old = old.map(|count| count.saturating_sub(tally.removed()));
            self.run.selector.stop_after(if by_position { old } else { None });
        }
    }

    async fn run_guarded_pass(&mut self, guard: &mut BounceGuard<'_>) -> Result<Next> {
        let monitor = guard.monitor(&self.policy.sent).await?;
        let next = self.run_pass(guard.canary(), monitor).await;
        let monitor = self.policy.pass.monitor.take();
        if let Some(monitor) = &monitor {
            self.run.recorder.ok_or_record(monitor.close().await);
        }
        let next = next?;
        let judged = self.judge(guard, &next, monitor.as_ref()).await;
        // A guard that fails to look has not passed either.
        judged.inspect_err(|_| {
            self.run.recorder.tally.borrow_mut().guard = Some(GuardResult::Tripped)
        })?;
        Ok(next)
    }

    async fn judge(
        &self,
        guard: &mut BounceGuard<'_>,
        next: &Next,
        monitor: Option<&ArrivalMonitor>,
    ) -> Result<()> {
        let (sent, tally) = (&self.policy.sent, &self.run.recorder.tally);
        let used: Vec<_> = tally.borrow().targets.keys().cloned().collect();
        match (next, monitor) {
            (Next::ScanAgain(Pause::ArrivalSpike(spike)), Some(monitor)) => {
                guard.check_spike(*spike, monitor, sent).await?
            }
            (Next::Finish, Some(monitor)) => {
                let doubt = guard.check_at_end(&used, monitor, sent).await?;
                tally.borrow_mut().guard = doubt.map(GuardResult::Undecided);
            }
            // A selection smaller than the canary is observed all the same.
            (Next::ScanAgain(Pause::CanarySent) | Next::Finish, None)
                if guard.canary().is_some() =>
            {
                let removed = tally.borrow().removed();
                guard.observe_canary(&used, sent, removed).await?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn run_pass(
        &mut self,
        canary: Option<u64>,
        monitor: Option<ArrivalMonitor>,
    ) -> Result<Next> {
        // The policy holds the monitor from here on, so that it is closed after an error too.
        self.policy.pass = PassState::new(canary, monitor);
        self.run.is_replay = true;
        self.run.may_skip_most = self.replay.backoff.is_some();
        let scan = self.run.open_scan(self.replay.remove, self.policy.read_ahead()).await?;
        let (mut sink, mode) = match self.open_sink(&*scan).await {
            Ok(opened) => opened,
            Err(error) => return scan.close().await.and(Err(error)),
        };
        self.policy.start_pass(mode, &scan.info());
        let end = self.run.transfer(&*scan, &self.policy, &mut *sink, mode).await;
        let recorder = &self.run.recorder;
        recorder.ok_or_record(sink.close(end != PassEnd::Stopped).await);
        recorder.close_scan(&*scan).await;
        Ok(match self.policy.pass.pause.get() {
            _ if end == PassEnd::Stopped || recorder.tally.borrow().error.is_some() => Next::Stop,
            Some(pause) => Next::ScanAgain(pause),
            None => Next::Finish,
        })
    }

    async fn open_sink(&mut self, scan: &dyn Scan) -> Result<(Box<dyn Sink>, Mode)> {
        let (Replay { target_broker, to, edit, .. }, info) = (self.replay, scan.info());
        let moving = self.replay.remove && info.removable;
        let mode = if moving { Mode::CopyThenRemove } else { Mode::Copy };
        self.run.lock_out_conflicts(&info, mode)?;
        let on_one_broker = self.run.task.source.dlq_on(&**target_broker).is_some();
        if let Some(to) = to
            && on_one_broker
            && target_broker.group_name(to) == info.name
            && target_broker.account(to).await? == self.run.task.source.account().await?
        {
            return Err(Error::usage(format!("cannot replay {:?} into itself", info.name))
                .hint("leave out --to, and each message goes to the group that failed"));
        }
        let options = SinkOptions { to: to.clone(), moving };
        if moving
            && on_one_broker
            && edit.is_none()
            && let Some(mover) = scan.mover(options.clone()).await?
        {
            return Ok((mover, Mode::MoveInBroker));
        }
        Ok((target_broker.sink(options).await?, mode))
    }

    fn end(self) -> Run<'a> {
        let why = "they bounced from a replay with this --edit; --again applies it once more";
        let mut tally = self.run.recorder.tally.borrow_mut();
        for _ in 0..self.policy.not_edited_again.get() {
            tally.note(Subject::NotEditedAgain, "", why);
        }
        if let Some(waits) = &self.policy.waits {
            (tally.next_due, tally.waits_begun) = (waits.next_due.get(), waits.begun.get());
        }
        if self.policy.is_stopped_by_backlog.get() {
            tally.guard = Some(GuardResult::Tripped);
        }
        drop(tally);
        self.run
    }
}
