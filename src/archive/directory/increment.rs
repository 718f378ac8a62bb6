//! One run's addition to a directory.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use super::folder_name;
use super::index::{Fingerprints, Record};
use super::ledger::Ledger;
use super::loan::Loan;
use crate::archive::WriteOptions;
use crate::archive::file::NewFile;
use crate::archive::lock::make_folders;
use crate::archive::parts::Parts;
use crate::archive::sink::{ArchiveSink, Medium};
use crate::broker::Sink;
use crate::error::{Error, Result};
use crate::model::{DeadLetter, Fingerprint, Multiset};
use crate::shell::is_standard_stream;
use crate::sync::lock;

/// One DLQ's place in a directory of incremental exports, locked while its index or its sink lives.
pub struct Increment {
    /// What the directory already holds of this DLQ.
    pub known: Multiset,
    /// Adds what it is sent as a new segment.
    pub sink: Box<dyn Sink>,
    pub index: Index,
    pub folder: PathBuf,
}

pub fn check_directory(directory: &Path) -> Result<()> {
    if is_standard_stream(directory) || directory.metadata().is_ok_and(|found| !found.is_dir()) {
        return Err(Error::usage(format!("{} is not a directory", directory.display()))
            .hint("an incremental export adds files to a directory"));
    }
    Ok(())
}

/// [`Increment::known`] by the index alone, for a dry run.
pub fn known_in(directory: &Path, dlq: &str) -> Multiset {
    let folder = directory.join(folder_name(dlq));
    let mut index = Fingerprints::load(&folder).unwrap_or_default();
    index.forget_changed_segments(&folder);
    index.known()
}

pub fn increment(directory: &Path, dlq: &str, options: WriteOptions) -> Result<Increment> {
    check_directory(directory)?;
    make_folders(directory).map_err(|cause| Error::file("create", directory, cause))?;
    let folder = directory.join(folder_name(dlq));
    let ledger = Ledger::open(&folder, dlq)?;
    let kind = options.kind();
    let (known, path) = (ledger.known(), ledger.next_segment(kind));
    let index = Index { listed_before: ledger.listed(), ledger: Arc::new(Mutex::new(ledger)) };
    let sink = if options.durable {
        Segment::start(Parts::resume(&path, kind, false)?, path, &index, options)
    } else {
        Segment::start(NewFile::create(&path, kind, false)?, path, &index, options)
    }?;
    Ok(Increment { known, sink, index, folder })
}

/// Where [`Increment::known`] is kept between runs.
#[derive(Clone)]
pub struct Index {
    ledger: Arc<Mutex<Ledger>>,
    listed_before: u64,
}

impl Index {
    /// Keeps the next `known` about as small as the DLQ. Call it after closing the sink, with what
    /// is left of `known`, and only if a complete scan took from it every message that it could.
    /// `broker` is [`Broker::identity`](crate::broker::Broker::identity).
    pub fn forget_absent(&self, absent: Multiset, broker: &str) -> Result<()> {
        self.ledger().count_misses(absent, Fingerprint::of_text(broker).short())
    }

    /// Whether this run's segment has been listed.
    pub fn has_grown(&self) -> bool {
        self.ledger().listed() > self.listed_before
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }
}

struct Segment<S> {
    medium: S,
    path: PathBuf,
    index: Index,
    messages: u64,
    records: Vec<Record>,
    /// Only in a run that removes.
    earlier: Option<Loan>,
}

impl<S: Medium> Segment<S> {
    fn start(
        medium: S,
        path: PathBuf,
        index: &Index,
        options: WriteOptions,
    ) -> Result<Box<dyn Sink>> {
        let name = path.display().to_string();
        let earlier = S::DURABLE.then(|| index.ledger().lend()).transpose()?;
        let (index, records) = (index.clone(), Vec::new());
        let segment = Self { medium, path, index, messages: 0, records, earlier };
        ArchiveSink::start(name, options.kind().format, segment)
    }

    fn return_unused_rows(&mut self) -> Result<()> {
        self.earlier.take().map_or(Ok(()), |loan| self.index.ledger().take_back(loan))
    }
}

impl<S: Medium> Medium for Segment<S> {
    const DURABLE: bool = S::DURABLE;

    fn holds(&mut self, letter: &DeadLetter) -> bool {
        self.earlier.as_mut().is_some_and(|earlier| earlier.cover(letter))
    }

    fn note(&mut self, letter: &DeadLetter) {
        self.messages += 1;
        // What is being removed will not be seen again.
        if !S::DURABLE {
            self.records.push(Record::of(letter));
        }
    }

    fn write(&mut self, rows: &[u8]) -> Result<()> {
        self.medium.write(rows)
    }

    fn commit(&mut self) -> Result<()> {
        self.medium.commit()
    }

    /// A segment need not hold everything, so what an interrupted run wrote is kept too.
    fn finish(mut self, _finished: bool) -> Result<()> {
        self.return_unused_rows()?;
        if self.messages == 0 {
            return self.medium.finish(false);
        }
        self.medium.finish(true)?;
        self.index.ledger().add(&self.path, self.messages, self.records)
    }

    fn give_up(mut self) {
        // Failing that, they are written again.
        _ = self.return_unused_rows();
        self.medium.give_up();
    }
}
