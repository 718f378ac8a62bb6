//! Archives: CSV and JSON Lines files, and directories of them. An archive is a [`Scan`] and a
//! [`Sink`] like any broker. `docs/archives.md` describes the format.

mod atomic;
mod cells;
mod columns;
mod decode;
mod encode;
mod envelope;
mod file;
mod format;
mod json;
mod jsonl;
mod layout;
mod limits;
mod numbers;
mod reader;
mod rows;
mod scan;
mod sink;
mod source;
mod spreadsheet;
mod table;
mod types;

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub use atomic::write_atomically;
pub use format::{Compression, Format};
pub use spreadsheet::escape_cell;

use crate::broker::{Scan, ScanInfo, ScanOptions, Sink};
use crate::error::{Error, Result};
use crate::model::Multiset;

#[derive(Debug, Clone, Copy, Default)]
pub struct WriteOptions {
    /// Removals will rest on this archive, so a message is confirmed only once it is fsynced in a
    /// file that opens.
    pub durable: bool,
    /// Replace a file that exists.
    pub overwrite: bool,
    /// For standard output and directories, which have no extension to go by.
    pub format: Option<Format>,
    /// Likewise.
    pub compression: Compression,
}

/// Opens a file or a directory, or standard input for `-`.
pub fn open(path: &Path, options: &ScanOptions) -> Result<Box<dyn Scan>> {
    let mut info = ScanInfo { name: source::name_of(path), ..ScanInfo::default() };
    let item = if is_standard_stream(path) {
        reader::Item::Pipe(path.to_owned())
    } else if path.is_dir() {
        reader::Item::File(path.to_owned())
    } else {
        let source = source::Source::open(path).map_err(|why| unreadable(path, why))?;
        info.expected = path.metadata().ok().map(|file| source.rows_in(file.len()));
        reader::Item::Open(Box::new(source))
    };
    Ok(Box::new(scan::ArchiveScan::start(info, reader::Reader([item].into()), options)?))
}

/// Starts a file, or standard output for `-`.
pub fn create(path: &Path, options: WriteOptions) -> Result<Box<dyn Sink>> {
    if options.durable {
        return Err(Error::usage("durable archives are not written yet"));
    }
    let format = format::format_by_name(path).or(options.format).unwrap_or_default();
    let kind = format::Kind { format, compression: format::extensions(path).1 };
    let _ = kind.extension();
    let name = path.display().to_string();
    if is_standard_stream(path) {
        return sink::ArchiveSink::start(
            name,
            format,
            file::Stream::new(path, Ok(std::io::stdout()), kind)?,
        );
    }
    if path.exists() && !options.overwrite {
        return Err(Error::usage(format!("{name} already exists"))
            .hint("choose another name, or add --overwrite"));
    }
    sink::ArchiveSink::start(name, format, file::NewFile::create(path, kind, options.overwrite)?)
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
    Err(Error::usage("incremental archives are not written yet"))
}

fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::failed(format!("cannot read {}: {cause}", source::name_of(path)))
}

/// A thread of its own rather than one of the runtime's, which would hold up the exit while it is
/// blocked on a pipe.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).map_err(|cause| Error::failed(format!("cannot start a thread: {cause}")))
}
