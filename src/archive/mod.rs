//! Archives: CSV and JSON Lines files, and directories of them. An archive is a [`Scan`] and a
//! [`Sink`] like any broker.

use std::path::{Path, PathBuf};

use crate::broker::{Scan, ScanOptions, Sink};
use crate::error::{Error, Result};
use crate::model::Multiset;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Csv,
    JsonLines,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct WriteOptions {
    /// Removals will rest on this archive, so a message is confirmed only once it is fsynced in a
    /// file that opens.
    pub durable: bool,
    /// Replace a file that exists.
    pub overwrite: bool,
    /// For standard output and directories, which have no extension to go by.
    pub format: Option<Format>,
}

/// Opens a file or a directory, or standard input for `-`.
pub fn open(_path: &Path, _options: &ScanOptions) -> Result<Box<dyn Scan>> {
    Err(Error::usage("archives are not written yet"))
}

/// Starts a file, or standard output for `-`.
pub fn create(_path: &Path, _options: WriteOptions) -> Result<Box<dyn Sink>> {
    Err(Error::usage("archives are not written yet"))
}

/// One DLQ's place in a directory of incremental exports, locked while this value or its sink lives.
pub struct Increment {
    /// What the directory already holds of this DLQ.
    pub known: Multiset,
    /// Adds what it is sent as a new segment.
    pub sink: Box<dyn Sink>,
    pub folder: PathBuf,
}

pub fn increment(_directory: &Path, _dlq: &str, _options: WriteOptions) -> Result<Increment> {
    Err(Error::usage("archives are not written yet"))
}
