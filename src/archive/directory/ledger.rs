//! Keeps one DLQ's segments, manifest and index in step.
//!
//! A segment appears whole, then the manifest lists it, then the index covers it. So the segments
//! are the truth, and whatever step a crash left out, the next run makes up.

use std::io;
use std::path::{Path, PathBuf};

use super::index::{Fingerprints, Group, Record};
use super::manifest::{self, Entry};
use crate::archive::atomic;
use crate::archive::file::unwritable;
use crate::archive::format::Kind;
use crate::archive::listing::entries;
use crate::archive::lock::LockedFolder;
use crate::archive::parts::{self, Parts, number_of};
use crate::archive::reader::each_letter;
use crate::archive::sink::Medium;
use crate::error::{Error, Result};
use crate::model::Multiset;

pub struct Ledger {
    folder: LockedFolder,
    /// The number of the last segment in the manifest.
    listed: u64,
    index: Fingerprints,
}

impl Ledger {
    pub fn open(path: &Path, dlq: &str) -> Result<Self> {
        let folder = LockedFolder::take(path, path)?;
        atomic::sweep(path);
        manifest::start(path, dlq)?;
        let listed = manifest::last_number(path).map_err(|cause| unwritable(path, &cause))?;
        let index = Fingerprints::load(path);
        let in_step = index.as_ref().is_some_and(|index| index.through >= listed);
        let mut ledger = Self { folder, listed, index: index.unwrap_or_default() };
        ledger.forget_changed_segments();
        if !in_step || ledger.has_leftovers() {
            ledger.catch_up()?;
        }
        Ok(ledger)
    }

    pub fn known(&self) -> Multiset {
        self.index.known()
    }

    pub fn next_segment(&self, kind: Kind) -> PathBuf {
        let number = self.listed.max(self.index.through) + 1;
        self.folder.path.join(format!("{number:06}.{}", kind.extension()))
    }

    /// Takes in a segment that has just appeared.
    pub fn add(&mut self, segment: &Path, messages: u64, records: Vec<Record>) -> Result<()> {
        self.enter(segment, messages, records).map_err(|cause| self.failed(&cause))?;
        self.save_index()
    }

    pub fn count_misses(&mut self, absent: Multiset, source: u64) -> Result<()> {
        if self.index.count_misses(absent, source) { self.save_index() } else { Ok(()) }
    }

    fn enter(&mut self, segment: &Path, messages: u64, records: Vec<Record>) -> io::Result<()> {
        let entry = Entry::of(segment, messages)?;
        if entry.number() > self.listed {
            manifest::append(&self.folder.path, &entry)?;
            self.listed = entry.number();
        }
        self.index.through = entry.number();
        if !records.is_empty() {
            self.index.groups.push(Group::new(entry.file, entry.bytes, records));
        }
        Ok(())
    }

    fn save_index(&self) -> Result<()> {
        self.index.save(&self.folder.path).map_err(|cause| self.failed(&cause))
    }

    fn failed(&self, cause: &io::Error) -> Error {
        unwritable(&self.folder.path, cause)
    }

    /// What a deleted or cut segment held must be exported again while the DLQ has it.
    fn forget_changed_segments(&mut self) {
        let size = |file| self.folder.path.join(file).metadata().ok().map(|found| found.len());
        self.index.groups.retain(|group| size(group.file.clone()) == Some(group.bytes));
    }

    /// Asks for names rather than listing the folder, which grows with every run.
    fn has_leftovers(&self) -> bool {
        let mut segments = Kind::all().map(|kind| self.next_segment(kind));
        segments.any(|segment| segment.exists() || parts::folder_for(&segment).exists())
    }

    fn catch_up(&mut self) -> Result<()> {
        let list =
            |ledger: &Self| entries(&ledger.folder.path).map_err(|cause| ledger.failed(&cause));
        for folder in list(self)?.iter().filter(|path| parts::is_folder(path)) {
            let segment = folder.with_extension("");
            let parts = Parts::resume(&segment, Kind::of(&segment, Default::default()), false)?;
            if parts.is_empty() { parts.leave() } else { parts.finish(true)? }
        }
        let numbered = list(self)?.into_iter().filter_map(|path| Some((number_of(&path)?, path)));
        let mut segments: Vec<_> =
            numbered.filter(|(number, _)| *number > self.index.through).collect();
        segments.sort();
        for (_, segment) in segments {
            let records = records_in(&segment);
            self.enter(&segment, records.len() as u64, records)
                .map_err(|cause| self.failed(&cause))?;
        }
        self.index.through = self.index.through.max(self.listed);
        self.save_index()
    }
}

/// Of the rows that can be read.
fn records_in(segment: &Path) -> Vec<Record> {
    let mut records = Vec::new();
    each_letter(segment, |letter| records.push(Record::of(&letter)));
    records
}
