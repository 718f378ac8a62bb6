//! Resend and redrive: the loop with a broker as its sink, in as many passes as the guards need.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use super::absent::Absent;
use super::books::{Books, Context};
use super::courier::Courier;
use super::pass::{Orders, Pass, Pause, Way};
use super::pipeline::{Limits, Mode, Pipeline};
use super::reader::scan_options;
use super::sentry::Sentry;
use super::{Fate, Journal, Plan, Run, RunRecord, Source, StateDir, Tally};
use crate::broker::{Broker, Scan, ScanOptions, Sink, SinkOptions};
use crate::error::{Error, Result};
use crate::select::{Criteria, Edit, Selector};

#[derive(Debug, Clone, Default)]
pub struct Guards {
    pub expect: Option<u64>,
    pub canary: Option<u64>,
    pub observe: Duration,
    /// In percent.
    pub max_bounce: Option<f64>,
    pub max_backlog: Option<u64>,
    pub backlog_patience: Duration,
}

impl Guards {
    pub(super) fn watches_bounces(&self) -> bool {
        self.canary.is_some() || self.max_bounce.is_some()
    }

    /// Whether [`Replay::run`] needs a [`Plan`].
    pub fn need_a_plan(&self) -> bool {
        self.expect.is_some() || self.watches_bounces()
    }
}

pub struct Replay {
    pub source: Source,
    pub criteria: Criteria,
    pub target: Arc<dyn Broker>,
    pub to: Option<String>,
    /// Redrive rather than resend, where the source allows it.
    pub remove: bool,
    pub edit: Option<Edit>,
    pub again: bool,
    pub max_redrives: u32,
    /// Per second.
    pub rate: Option<f64>,
    pub limits: Limits,
    pub guards: Guards,
    /// With an edit, its `backup` is where the originals go.
    pub record: RunRecord,
    pub state: StateDir,
    pub journal: Option<Journal>,
}

impl Replay {
    pub(super) fn may_pause(&self) -> bool {
        self.rate.is_some() || self.guards.max_backlog.is_some() || self.guards.watches_bounces()
    }

    /// Goes as far as `prepare` with every selected message, and changes nothing.
    pub async fn plan(&self, context: Context<'_>) -> Result<Plan> {
        let courier = Courier::new(self, None, context.observer);
        let mut progress = Progress::new(self, &courier, context, true);
        progress.pass(Orders::default()).await?;
        let removable = progress.removable;
        let (tally, moved_before) = progress.finish();
        let selected = tally.is_complete().then(|| courier.staying.take().into());
        Ok(Plan { tally, removable, selected, origins: courier.origins.take(), moved_before })
    }

    /// Sends what `plan` selected or, without one, what the selectors match. Also returns whether
    /// the source can give up messages.
    pub async fn run(&self, plan: Option<&Plan>, run: Run, context: Context<'_>) -> (Tally, bool) {
        let courier = Courier::new(self, Some(run), context.observer);
        let mut progress = Progress::new(self, &courier, context, false);
        let result = progress.passes(plan).await;
        progress.books.check(result);
        if let Some(originals) = &courier.originals {
            progress.books.check(originals.close().await);
        }
        let removable = progress.removable;
        (progress.finish().0, removable)
    }
}

/// One run under way.
struct Progress<'a> {
    replay: &'a Replay,
    courier: &'a Courier<'a>,
    books: Books<'a>,
    selector: Selector,
    dry_run: bool,
    lock: Option<File>,
    removable: bool,
}

enum Ending {
    Finished,
    Paused(Pause),
    /// For a reason that is in the tally.
    Stopped,
}

impl<'a> Progress<'a> {
    fn new(
        replay: &'a Replay,
        courier: &'a Courier<'a>,
        context: Context<'a>,
        dry_run: bool,
    ) -> Self {
        let (books, selector) = (Books::new(context), Selector::new(replay.criteria.clone()));
        Self { replay, courier, books, selector, dry_run, lock: None, removable: false }
    }

    async fn passes(&mut self, plan: Option<&Plan>) -> Result<()> {
        let selected = plan.and_then(|plan| plan.selected.as_ref());
        if let Some(selected) = selected {
            self.selector.restrict_to(selected.clone());
        }
        let mut sentry = match plan
            .filter(|plan| self.replay.guards.watches_bounces() && plan.tally.ready() > 0)
        {
            Some(plan) => {
                Some(Sentry::post(self.replay, plan, self.courier, self.books.context).await?)
            }
            None => None,
        };
        loop {
            let ending = match &mut sentry {
                Some(sentry) => self.guarded_pass(sentry).await?,
                None => self.pass(Orders::default()).await?,
            };
            let Ending::Paused(pause) = ending else { return Ok(()) };
            tracing::debug!(?pause, "scanning again");
            if self.books.context.interrupt.exit_code().is_some() {
                return Ok(());
            }
            let mut tally = self.books.tally.borrow_mut();
            tally.start_rescan();
            // Without a plan, only position tells what was there at the start from what came since.
            let old = tally.expected.map(|expected| expected.saturating_sub(tally.removed()));
            self.selector
                .stop_after(old.filter(|_| selected.is_none() && pause == Pause::HoldLimit));
        }
    }

    async fn guarded_pass(&mut self, sentry: &mut Sentry<'_>) -> Result<Ending> {
        let watch = sentry.watch().await?;
        let ending = self.pass(Orders { canary: sentry.canary, watch: watch.as_ref() }).await;
        if let Some(watch) = &watch {
            self.books.check(watch.lookouts.close().await);
        }
        let ending = ending?;
        match (&ending, &watch) {
            (Ending::Paused(Pause::Suspicious(suspicion)), Some(watch)) => {
                sentry.investigate(*suspicion, watch).await?
            }
            (Ending::Finished, Some(_)) => sentry.take_last_look().await?,
            // A selection smaller than the canary is watched all the same.
            (Ending::Paused(Pause::CanarySent) | Ending::Finished, None)
                if sentry.canary.is_some() =>
            {
                let sent_to = self.books.tally.borrow().targets.clone();
                sentry.observe_canary(&sent_to).await?;
            }
            _ => {}
        }
        Ok(ending)
    }

    async fn pass(&mut self, orders: Orders<'_>) -> Result<Ending> {
        let Self { replay, courier, dry_run, .. } = *self;
        let options = ScanOptions {
            read_ahead: courier.read_ahead(orders.canary),
            ..replay.limits.scan_options(replay.remove && !dry_run)
        };
        let places = options.in_flight.clone();
        let options = scan_options(&self.selector, options, true);
        let scan = replay.source.open(options, self.books.context).await?;
        let (mut sink, way) = match self.open_sink(&*scan).await {
            Ok(opened) => opened,
            Err(error) => return scan.close().await.and(Err(error)),
        };
        let mode = match way {
            _ if dry_run => Mode::DryRun(Fate::WouldSend),
            Way::Copied => Mode::Copy,
            Way::CopiedThenRemoved => Mode::CopyThenRemove,
            Way::MovedInBroker => Mode::MoveInBroker,
        };
        let (pass, books) = (Pass::new(courier, orders, way, &scan.info()), &self.books);
        let pipeline = Pipeline::new(&*scan, &pass, books, mode, replay.limits, places);
        let stopped = pipeline.run(&mut self.selector, &mut *sink).await;
        books.check(sink.close(!stopped).await);
        books.close(&*scan).await;
        Ok(match pass.pause.get() {
            _ if stopped || books.tally.borrow().error.is_some() => Ending::Stopped,
            Some(pause) => Ending::Paused(pause),
            None => Ending::Finished,
        })
    }

    async fn open_sink(&mut self, scan: &dyn Scan) -> Result<(Box<dyn Sink>, Way)> {
        let (Replay { source, target, to, state, record, .. }, info) = (self.replay, scan.info());
        let moving = self.replay.remove && info.removable;
        self.removable = info.removable;
        if !self.dry_run && self.lock.is_none() {
            self.lock = Some(state.lock(&record.source, moving && info.exclusive_delivery)?);
        }
        let on_one_broker = source.dlq_on(&**target).is_some();
        if on_one_broker && to.as_ref().is_some_and(|to| target.group_name(to) == info.name) {
            return Err(Error::usage(format!("cannot replay {:?} into itself", info.name))
                .hint("leave out --to, and each message goes to the group that failed"));
        }
        let options = SinkOptions { to: to.clone(), moving };
        if moving
            && on_one_broker
            && self.replay.edit.is_none()
            && let Some(mover) = scan.mover(options.clone()).await?
        {
            return Ok((mover, Way::MovedInBroker));
        }
        Ok((target.sink(options).await?, if moving { Way::CopiedThenRemoved } else { Way::Copied }))
    }

    /// The tally, and how many requested messages an earlier run has moved.
    fn finish(self) -> (Tally, u64) {
        let (Replay { journal, record, again, .. }, books) = (self.replay, &self.books);
        let why = Some("they bounced from a replay with this --edit; --again applies it once more");
        let edited_before = self.courier.edited_before.get();
        books.tally.borrow_mut().count_many(Fate::EditedBefore, edited_before, why);
        let mut absent = Absent::after(self.selector, books);
        let moved = journal
            .as_ref()
            .filter(|_| !again)
            .and_then(|journal| books.check(absent.excuse_moved(journal, record, books)));
        (absent.record(books), moved.unwrap_or(0))
    }
}
