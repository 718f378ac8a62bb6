//! How an archive is to be written.

use crate::archive::format::{Compression, FileKind, Format};

#[derive(Debug, Clone, Copy, Default)]
pub struct WriteOptions {
    /// Removals will rest on this archive, so a message is confirmed only once it is fsynced in a
    /// file that opens.
    pub durable: bool,
    /// A file that exists is replaced.
    pub overwrite: bool,
    /// The format and the compression apply to standard output and directories, which have no
    /// extension to go by.
    pub format: Option<Format>,
    pub compression: Compression,
}

impl WriteOptions {
    pub(in crate::archive) fn kind(self) -> FileKind {
        FileKind { format: self.format.unwrap_or_default(), compression: self.compression }
    }
}
