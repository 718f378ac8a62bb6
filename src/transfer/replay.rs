//! Resend and redrive: the loop with a broker as its sink, in as many passes as the guards need.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use super::bounce::Watch;
use super::courier::{Courier, Leg, Pass, Pause};
use super::pipeline::{Limits, Mode, Pipeline};
use super::reader::{Books, Context, scan_options};
use super::sentry::Sentry;
use super::{Fate, Journal, Run, RunRecord, Source, StateDir, Tally};
use crate::broker::{Broker, Scan, ScanOptions, Sink, SinkOptions};
use crate::error::{Error, Result};
use crate::model::{Fingerprint, Multiset};
use crate::select::{Absence, Criteria, Edit, Selector};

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

/// What a dry run found.
pub struct Plan {
    pub tally: Tally,
    /// Whether the source can give up messages.
    pub removable: bool,
    /// `None` if the scan could not see everything.
    pub(super) selected: Option<Multiset>,
    pub(super) groups: BTreeSet<String>,
    pub(super) dlqs: BTreeSet<String>,
    /// Requested messages that an earlier run has moved.
    moved_before: u64,
}

/// One run under way.
struct Progress<'a> {
    courier: &'a Courier<'a>,
    books: &'a Books<'a>,
    selector: Selector,
    dry_run: bool,
    passes: u32,
    lock: Option<File>,
    removable: bool,
}

impl Replay {
    pub(super) fn may_pause(&self) -> bool {
        self.rate.is_some() || self.guards.max_backlog.is_some() || self.guards.watches_bounces()
    }

    /// Goes as far as `prepare` with every selected message, and changes nothing.
    pub async fn plan(&self, context: Context<'_>) -> Result<Plan> {
        let (books, courier) = (Books::new(context), Courier::new(self, None, context.observer));
        let mut progress = Progress::new(&courier, &books, &self.criteria, true);
        self.pass(&mut progress, None, None).await?;
        let removable = progress.removable;
        let moved_before = self.account_for_absent(progress.selector, &books)?;
        let tally = books.tally.take();
        let selected = tally.is_complete().then(|| courier.staying.take().into());
        Ok(Plan {
            tally,
            removable,
            selected,
            groups: courier.groups.take(),
            dlqs: courier.dlqs.take(),
            moved_before,
        })
    }

    /// Checks `--expect`, which counts what earlier runs of the same command sent.
    pub fn check_expectation(&self, plan: &Plan) -> Result<()> {
        let Some(expected) = self.guards.expect else { return Ok(()) };
        let found = plan.tally.matched + plan.moved_before;
        if !plan.tally.is_complete() {
            return Err(Error::refused("cannot check --expect: not every dead letter can be seen")
                .hint("leave out --expect"));
        }
        let by_name = !self.criteria.ids.is_empty() || self.criteria.only.is_some();
        let earlier = match &self.journal {
            Some(journal) if self.remove && plan.removable && !by_name => {
                journal.earlier_counts(&self.record)?
            }
            _ => Vec::new(),
        };
        // Any number of the latest runs may have been earlier tries at this one.
        let mut totals = earlier.iter().scan(found, |total, count| {
            *total += count;
            Some(*total)
        });
        if found == expected || totals.any(|total| total == expected) {
            return Ok(());
        }
        Err(Error::refused(format!(
            "stopped: --expect is {expected}, but {found} dead letters match"
        ))
        .hint("look at the selection with `dlqctl query`, then correct it or --expect"))
    }

    /// Sends what `plan` selected or, without one, what the selectors match. Returns whether the
    /// source can give up messages, too.
    pub async fn run(
        &self,
        plan: Option<Plan>,
        run: Run,
        context: Context<'_>,
    ) -> Result<(Tally, bool)> {
        let (books, courier) =
            (Books::new(context), Courier::new(self, Some(run), context.observer));
        let mut progress = Progress::new(&courier, &books, &self.criteria, false);
        let mut sentry = None;
        if let Some(plan) = &plan {
            if let Some(selected) = &plan.selected {
                progress.selector.restrict_to(selected.clone());
                courier.is_planned.set(true);
            }
            if self.guards.watches_bounces() && plan.tally.ready() > 0 {
                sentry = Some(Sentry::post(self, plan, &courier, context).await?);
            }
        }
        books.check(self.passes(&mut progress, sentry).await);
        if let Some(originals) = &courier.originals {
            books.check(originals.close().await);
        }
        let removable = progress.removable;
        books.check(self.account_for_absent(progress.selector, &books));
        let mut tally = books.tally.take();
        if let Some(plan) = plan.filter(|plan| plan.selected.is_some()) {
            // Later passes read some messages again, and the last may stop early.
            tally.scanned = plan.tally.scanned;
        }
        Ok((tally, removable))
    }

    async fn passes(
        &self,
        progress: &mut Progress<'_>,
        mut sentry: Option<Sentry<'_>>,
    ) -> Result<()> {
        let mut canary = self.guards.canary.filter(|_| sentry.is_some());
        loop {
            let watch = match &sentry {
                Some(sentry) if canary.is_none() => sentry.watch().await?,
                _ => None,
            };
            let Some(pass) = self.pass(progress, canary, watch).await? else { return Ok(()) };
            tracing::debug!(pause = ?pass.pause.get(), "a pass has ended");
            let pause = pass.pause.get();
            match (pause, &mut sentry, &pass.watch) {
                (Some(Pause::Suspicious(suspicion)), Some(sentry), Some(watch)) => {
                    sentry.investigate(suspicion, watch).await?;
                }
                // A selection smaller than the canary is watched all the same.
                (Some(Pause::CanarySent) | None, Some(sentry), _) if canary.take().is_some() => {
                    let sent_to = progress.books.tally.borrow().targets.clone();
                    sentry.observe_canary(&sent_to).await?;
                }
                _ => {}
            }
            if pause.is_none() || progress.books.context.interrupt.exit_code().is_some() {
                return Ok(());
            }
        }
    }

    /// One scan. `None` if it was stopped, for a reason that is in the tally.
    async fn pass(
        &self,
        progress: &mut Progress<'_>,
        canary: Option<u64>,
        watch: Option<Watch>,
    ) -> Result<Option<Pass>> {
        let Progress { courier, books, dry_run, .. } = *progress;
        let options = ScanOptions {
            removing: self.remove && !dry_run,
            batch_size: self.limits.batch_size,
            read_ahead: courier.read_ahead(canary),
            ..ScanOptions::default()
        };
        let scan = self.source.open(scan_options(&progress.selector, options)).await?;
        let (mut sink, unstamped) = match self.open_sink(&*scan, progress).await {
            Ok(opened) => opened,
            Err(error) => return scan.close().await.and(Err(error)),
        };
        let info = scan.info();
        let pass = Pass {
            mode: match (dry_run, unstamped, self.remove && info.removable) {
                (true, ..) => Mode::DryRun(Fate::WouldSend),
                (_, true, _) => Mode::MoveInBroker,
                (.., true) => Mode::CopyThenRemove,
                _ => Mode::Copy,
            },
            unstamped,
            hold_limit: info.hold_limit,
            canary,
            watch,
            handled: (progress.passes > 0)
                .then(|| RefCell::new(courier.staying.borrow().clone().into())),
            reading_since: Cell::new(None),
            pause: Cell::new(None),
        };
        progress.passes += 1;
        let leg = Leg { courier, pass: &pass };
        let pipeline = Pipeline::new(&*scan, &leg, books, pass.mode, self.limits);
        let stopped = pipeline.run(&mut progress.selector, &mut *sink).await;
        books.check(sink.close(!stopped).await);
        books.close(&*scan).await;
        if let Some(watch) = &pass.watch {
            books.check(watch.lookouts.close().await);
        }
        let failed = books.tally.borrow().error.is_some();
        Ok((!stopped && !failed).then_some(pass))
    }

    /// The sink, and whether it is the scan's mover.
    async fn open_sink(
        &self,
        scan: &dyn Scan,
        progress: &mut Progress<'_>,
    ) -> Result<(Box<dyn Sink>, bool)> {
        let info = scan.info();
        let moving = self.remove && info.removable;
        progress.removable = info.removable;
        if !progress.dry_run && progress.lock.is_none() {
            progress.lock =
                Some(self.state.lock(&self.source, moving && info.hold_limit.is_some())?);
        }
        let own_dlq = self.source.dlq_on(&*self.target);
        if own_dlq.is_some()
            && self.to.as_ref().is_some_and(|to| self.target.group_name(to) == info.name)
        {
            return Err(Error::usage(format!("cannot replay {:?} into itself", info.name))
                .hint("leave out --to, and each message goes to the group that failed"));
        }
        let options = SinkOptions { to: self.to.clone(), dry_run: progress.dry_run, moving };
        if moving
            && self.edit.is_none()
            && own_dlq.is_some()
            && let Some(mover) = scan.mover(options.clone()).await?
        {
            return Ok((mover, true));
        }
        Ok((self.target.sink(options).await?, false))
    }

    /// Gives an outcome to what was asked for and is not in the DLQ: `already_sent` if the journal
    /// knows that it was moved. Returns how many messages that holds for.
    fn account_for_absent(&self, mut selector: Selector, books: &Books<'_>) -> Result<u64> {
        let mut absent = selector.take_absent_ids();
        let mut reviewed = selector.take_reviewed().unwrap_or_default();
        let digest = |id: &str| Fingerprint::of_text(id).short();
        let unseen = absent.iter().filter(|(_, absence)| *absence == Absence::Unseen);
        // For each id: the latest run that moved it, and how many messages that was.
        let mut moved: HashMap<u64, (i64, u64)> =
            unseen.map(|(id, _)| (digest(id), (0, 0))).collect();
        let reviewed_before = reviewed.left();
        let looked =
            books.looked_everywhere(&selector) && (!moved.is_empty() || reviewed_before > 0);
        if let Some(journal) = self.journal.as_ref().filter(|_| looked) {
            journal.moves(&self.record.source, 0, |run, entry| {
                reviewed.exact.take(entry.fingerprint);
                if let Some((latest, count)) =
                    moved.get_mut(&entry.id).filter(|(latest, _)| run >= *latest)
                {
                    (*latest, *count) = (run, *count + 1);
                }
            })?;
        }
        let mut total = 0;
        absent.retain(|(id, _)| {
            let count = moved.get(&digest(id)).map_or(0, |(_, count)| *count);
            (0..count).for_each(|_| books.record(id, Fate::AlreadySent, None));
            total += count;
            count == 0
        });
        // With both --id and --only, the two counts are of the same messages.
        let unnamed = ((reviewed_before - reviewed.left()) as u64).saturating_sub(total);
        books.tally.borrow_mut().count_many(Fate::AlreadySent, unnamed, None);
        books.record_absent(&selector, absent, reviewed.left() as u64);
        Ok(total + unnamed)
    }
}

impl<'a> Progress<'a> {
    fn new(
        courier: &'a Courier<'a>,
        books: &'a Books<'a>,
        criteria: &Criteria,
        dry_run: bool,
    ) -> Self {
        let selector = Selector::new(criteria.clone());
        Self { courier, books, selector, dry_run, passes: 0, lock: None, removable: false }
    }
}
