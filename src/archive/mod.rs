//! Archives: CSV and JSON Lines files, and directories of them. An archive is a [`Scan`] and a
//! [`Sink`](crate::broker::Sink) like any broker. `docs/archives.md` describes the format.

mod atomic;
mod cells;
mod columns;
mod confirmed;
mod create;
mod decode;
mod directory;
mod disk;
mod encode;
mod envelope;
mod file;
mod format;
mod growing;
mod json;
mod jsonl;
mod layout;
mod limits;
mod listing;
mod lock;
mod numbers;
mod parts;
mod reader;
mod rows;
mod scan;
mod sink;
mod source;
mod spreadsheet;
mod table;
mod types;

use std::fmt::Display;
use std::path::Path;
use std::thread::JoinHandle;

pub use atomic::write_atomically;
pub use create::{check_creatable, create};
pub use directory::{Increment, Index, check_directory, increment, known_in};
pub use format::{Compression, Format};
pub use spreadsheet::{escape_cell, needs_quotes, unescape_cell};

use crate::broker::{Scan, ScanInfo, ScanOptions};
use crate::error::{Error, Result};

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

impl WriteOptions {
    fn kind(self) -> format::FileKind {
        format::FileKind { format: self.format.unwrap_or_default(), compression: self.compression }
    }
}

/// Opens a file or a directory, or standard input for `-`.
pub fn open(path: &Path, options: &ScanOptions) -> Result<Box<dyn Scan>> {
    let listing::Listing { items, expected } = listing::of(path)?;
    let info = ScanInfo { name: source::name_of(path), expected, ..ScanInfo::default() };
    Ok(Box::new(scan::ArchiveScan::start(info, reader::ChunkReader(items.into()), options)?))
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::failed(format!("cannot read {}: {cause}", source::name_of(path)))
}

/// A thread of its own rather than one of the runtime's, which would hold up the exit while it is
/// blocked on a pipe.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(work);
    spawned.map_err(|cause| Error::failed(format!("cannot start a thread: {cause}")))
}
