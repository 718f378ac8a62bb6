//! Keeps one DLQ's segments, manifest and index in step.
//!
//! A segment appears whole, then the manifest lists it, then the index covers it. So the segments
//! are the truth, and whatever step a crash left out, the next run makes up.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::index::{Fingerprints, Group, Record};
use super::loan::Loan;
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
        ledger.index.forget_changed_segments(path);
        if !in_step || ledger.has_leftovers() {
            ledger.catch_up()?;
        }
        Ok(ledger)
    }

    pub fn known(&self) -> Multiset {
        self.index.known()
    }

    /// The rows that removals may rest on: unused ones, in segments that are intact.
    ///
    /// Until [`Ledger::take_back`], the index on disk leaves out those that may have twins. After a
    /// crash one of them may then be written again, but no twin is removed on the strength of a row
    /// that has been used.
    pub fn lend(&mut self) -> Result<Loan> {
        if self.index.groups.is_empty() {
            return Ok(Loan::default());
        }
        let path = &self.folder.path;
        let lines = manifest::read(path).map_err(|cause| self.failed(&cause))?;
        let entries: HashMap<_, _> =
            lines.iter().flatten().map(|entry| (&entry.file, entry)).collect();
        self.index.groups.retain(|Group { file, .. }| {
            entries.get(file).is_some_and(|entry| entry.check(&path.join(file)).is_ok())
        });
        self.index.unambiguous().save(path).map_err(|cause| self.failed(&cause))?;
        Ok(Loan::of(self.index.groups.iter().map(|group| (path.join(&group.file), group.unused()))))
    }

    pub fn take_back(&mut self, loan: Loan) -> Result<()> {
        self.index.forget_used(loan.into_used());
        self.save_index()
    }

    /// The number of the last segment in the manifest.
    pub fn listed(&self) -> u64 {
        self.listed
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
    each_letter(segment, |letter| records.push(Record::recovered(&letter)));
    records
}
