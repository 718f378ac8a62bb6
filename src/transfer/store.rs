//! Export and purge: the loop with an archive as its sink.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::absent::Absent;
use super::books::{Books, Context};
use super::pipeline::{Limits, Mode, Pipeline, Policy, Skip};
use super::reader::scan_options;
use super::{Fate, Source, StateDir, Tally};
use crate::archive::{self, WriteOptions};
use crate::broker::{Held, Outgoing, Pending, Prepared, Purpose, Scan, Sent, Sink};
use crate::error::{Error, Result};
use crate::model::{DeadLetter, Fingerprint, Multiset};
use crate::select::{Criteria, Selector};
use crate::shell::is_standard_stream;

pub enum StoreTarget {
    /// One file for this source, or for several in turn. It is created when first needed, and
    /// finished by [`StoreTarget::close`].
    File { path: PathBuf, options: WriteOptions, sink: Option<Box<dyn Sink>> },
    /// A directory that gains only what is new.
    Increments { path: PathBuf, options: WriteOptions },
}

impl StoreTarget {
    pub fn file(path: &Path, options: WriteOptions) -> Self {
        Self::File { path: path.to_owned(), options, sink: None }
    }

    pub fn is_stdout(&self) -> bool {
        matches!(self, Self::File { path, .. } if is_standard_stream(path))
    }

    /// Fails as a run would at its start, and changes nothing.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::File { path, options, .. } => archive::check_creatable(path, *options),
            Self::Increments { path, .. } => archive::check_directory(path),
        }
    }

    pub async fn close(self, finished: bool) -> Result<()> {
        match self {
            Self::File { sink: Some(mut sink), .. } => sink.close(finished).await,
            _ => Ok(()),
        }
    }
}

pub struct Store<'a> {
    pub source: &'a Source,
    pub criteria: Criteria,
    /// Removes each message once it is on disk.
    pub remove: bool,
    pub limits: Limits,
    pub state: &'a StateDir,
}

impl Store<'_> {
    /// Changes nothing. The second value restricts [`Store::run`] to what was counted here.
    pub async fn dry_run(
        &self,
        target: &StoreTarget,
        context: Context<'_>,
    ) -> Result<(Tally, Option<Multiset>)> {
        let mut selector = Selector::new(self.criteria.clone());
        let (scan, places) = self.open(&selector, false, context).await?;
        let books = Books::new(context);
        let known = match target {
            StoreTarget::Increments { path, .. } if !self.remove => {
                Some(archive::known_in(path, &scan.info().name).into())
            }
            _ => None,
        };
        let policy = Keeper { known, seen: Some(RefCell::default()), ..Keeper::default() };
        let mode = Mode::DryRun(if self.remove { Fate::WouldRemove } else { Fate::WouldWrite });
        Pipeline::new(&*scan, &policy, &books, mode, self.limits, places)
            .run(&mut selector, &mut Nowhere)
            .await;
        books.close(&*scan).await;
        let tally = Absent::after(selector, &books).record(&books);
        let planned =
            policy.seen.filter(|_| tally.is_complete()).map(|seen| seen.into_inner().into());
        Ok((tally, planned))
    }

    pub async fn run(
        &self,
        target: &mut StoreTarget,
        planned: Option<Multiset>,
        context: Context<'_>,
    ) -> Result<Tally> {
        let mut selector = Selector::new(self.criteria.clone());
        if let Some(planned) = planned {
            selector.restrict_to(planned);
        }
        let (scan, places) = self.open(&selector, self.remove, context).await?;
        let books = Books::new(context);
        books.check(self.write(&*scan, &mut selector, target, &books, places).await);
        books.close(&*scan).await;
        Ok(Absent::after(selector, &books).record(&books))
    }

    async fn open(
        &self,
        selector: &Selector,
        removing: bool,
        context: Context<'_>,
    ) -> Result<(Box<dyn Scan>, Arc<Semaphore>)> {
        let options = self.limits.scan_options(removing);
        let places = options.in_flight.clone();
        let scan = self.source.open(scan_options(selector, options, true), context).await?;
        if self.remove && !scan.info().removable {
            scan.close().await?;
            return Err(Error::refused(format!("cannot remove from {:?}", self.source.name()))
                .detail("it is a log or a file, from which single messages cannot be deleted")
                .hint("`dlqctl export` without --remove keeps a copy"));
        }
        Ok((scan, places))
    }

    async fn write(
        &self,
        scan: &dyn Scan,
        selector: &mut Selector,
        target: &mut StoreTarget,
        books: &Books<'_>,
        places: Arc<Semaphore>,
    ) -> Result<()> {
        let competing = scan.info().exclusive_delivery;
        let _lock =
            self.remove.then(|| self.state.lock(&self.source.identity(), competing)).transpose()?;
        let mode = if self.remove { Mode::CopyThenRemove } else { Mode::Copy };
        match target {
            StoreTarget::File { path, options, sink } => {
                let sink = match sink {
                    Some(sink) => sink,
                    None => sink.insert(archive::create(path, *options)?),
                };
                let policy = Keeper::default();
                Pipeline::new(scan, &policy, books, mode, self.limits, places)
                    .run(selector, &mut **sink)
                    .await;
                Ok(())
            }
            StoreTarget::Increments { path, options } => {
                let mut increment = archive::increment(path, &scan.info().name, *options)?;
                // What is to be removed must reach the sink, which knows whether a row vouches for it.
                let known = (!self.remove).then(|| RefCell::new(increment.known));
                let unseen = known.clone().filter(|_| !selector.is_unfiltered());
                let policy = Keeper { known, unseen, ..Keeper::default() };
                let stopped = Pipeline::new(scan, &policy, books, mode, self.limits, places)
                    .run(selector, &mut *increment.sink)
                    .await;
                let closed = increment.sink.close(!stopped).await;
                if !increment.index.has_grown() {
                    books.tally.borrow_mut().discard_written();
                }
                closed?;
                let saw_all = books.tally.borrow().is_complete() && selector.sees_everything();
                match (policy.unseen.or(policy.known).filter(|_| saw_all), self.source) {
                    (Some(absent), Source::Queue { broker, .. }) => {
                        increment.index.forget_absent(absent.into_inner(), &broker.identity())
                    }
                    _ => Ok(()),
                }
            }
        }
    }
}

#[derive(Default)]
struct Keeper {
    /// What the directory has already.
    known: Option<RefCell<Multiset>>,
    /// The same, less all that was scanned, where a selector passes some over.
    unseen: Option<RefCell<Multiset>>,
    /// Collects what a dry run selects.
    seen: Option<RefCell<Vec<Fingerprint>>>,
}

impl Policy for Keeper {
    type Memo = ();
    const CONFIRMED: [Fate; 2] = [Fate::Written, Fate::Removed];

    fn admits(&self, letter: &DeadLetter) -> bool {
        if let Some(unseen) = &self.unseen {
            unseen.borrow_mut().take(Fingerprint::of(letter));
        }
        true
    }

    fn memo(&self, letter: &DeadLetter) {
        if let Some(seen) = &self.seen {
            seen.borrow_mut().push(Fingerprint::of(letter));
        }
    }

    fn outgoing(&self, Held { letter, receipt, .. }: Held, _: &mut ()) -> Result<Outgoing, Skip> {
        if self
            .known
            .as_ref()
            .is_some_and(|known| known.borrow_mut().take(Fingerprint::of(&letter)))
        {
            return Err((Fate::AlreadyExported, None));
        }
        Ok(Outgoing { letter, receipt, purpose: Purpose::Archive })
    }
}

/// The sink of a dry run, which must not create the archive.
struct Nowhere;

#[async_trait]
impl Sink for Nowhere {
    async fn prepare(&mut self, _: &Outgoing) -> Result<Prepared> {
        Ok(Prepared::Ready(Arc::default()))
    }

    async fn send(&mut self, batch: Vec<(Outgoing, Arc<str>)>) -> Pending {
        Sent::stopped(batch.len(), Error::failed("a dry run writes nothing")).ready()
    }

    async fn close(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}
