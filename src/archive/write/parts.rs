//! A durable archive: part files in `PATH.parts/`, which become `PATH` at the end.
//!
//! At every step a reader finds each confirmed row exactly once:
//!
//! 1. Each run adds one part, which [grows](super::growing) with each commit.
//! 2. The end joins the parts into one more, whose name says that it replaces those before it.
//! 3. The replaced parts are deleted, and a `.publishing` marker is put in the folder.
//! 4. The joined part is renamed to `PATH`, and the folder is removed.
//!
//! A run that finds the folder goes on from there. If it finds the marker and no part, the last run
//! died in step 4, and `PATH` is taken back as a part.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use super::atomic;
use super::disk::sync_folder_of;
use super::file::NewFile;
use super::growing::{self, GrowingPart};
use super::lock::LockedFolder;
use super::sink::Storage;
use crate::archive::errors::unwritable;
use crate::archive::format::{Compression, FileKind, decompressed, format_by_name};
use crate::archive::parts_folder::{self, JOINED, files, numbered};
use crate::archive::row::encode;
use crate::error::{Error, Result};

const PUBLISHING: &str = ".publishing";

pub struct Parts {
    path: PathBuf,
    kind: FileKind,
    overwrite: bool,
    folder: LockedFolder,
    last_number: u64,
    open: Option<GrowingPart>,
}

impl Parts {
    /// Locks the parts folder, and takes over any parts that an earlier run left in it.
    pub fn resume(path: &Path, kind: FileKind, overwrite: bool) -> Result<Self> {
        let folder = LockedFolder::take(&parts_folder::path_for(path), path)?;
        let mut parts =
            Self { path: path.to_owned(), kind, overwrite, folder, last_number: 0, open: None };
        let found = parts.adopt().map_err(|cause| unwritable(path, &cause))?;
        if found.iter().any(|part| format_by_name(part) != Some(kind.format)) {
            let folder = parts.folder.path.display();
            return Err(Error::usage(format!(
                "{folder} holds an unfinished export in another format"
            ))
            .hint("run the command that began it again, or choose another name"));
        }
        Ok(parts)
    }

    fn adopt(&mut self) -> io::Result<Vec<PathBuf>> {
        self.seal()?;
        let marker = self.folder.path.join(PUBLISHING);
        if marker.exists() {
            if self.last_number == 0 && self.path.is_file() {
                let part = self.next_joined();
                atomic::rename(&self.path, &part, false)?;
            }
            fs::remove_file(&marker)?;
            sync_folder_of(&marker)?;
        }
        files(&self.folder.path)
    }

    /// Ends the part that this run or a crashed one was adding to.
    fn seal(&mut self) -> io::Result<()> {
        self.open = None;
        let last = numbered(&self.folder.path)?.pop();
        self.last_number = last.as_ref().map_or(0, |(number, _)| *number);
        growing::seal(&self.folder.path, last.as_ref().map(|(_, part)| &**part))
    }

    pub fn is_empty(&self) -> bool {
        self.last_number == 0
    }

    /// Removes the folder unless it holds parts.
    pub fn leave(self) {
        if self.is_empty() {
            self.folder.remove();
        }
    }

    fn next_stem(&self) -> PathBuf {
        self.folder.path.join(format!("{:06}", self.last_number + 1))
    }

    fn next_joined(&mut self) -> PathBuf {
        let name = self.next_stem().with_extension(format!("{JOINED}.{}", self.kind.extension()));
        self.last_number += 1;
        name
    }

    fn join(&mut self) -> Result<PathBuf> {
        let parts = files(&self.folder.path).map_err(|cause| unwritable(&self.path, &cause))?;
        // A compressed part is always rewritten, since its many small frames compress badly.
        if let [only] = &parts[..]
            && self.kind.compression == Compression::None
            && only.to_string_lossy().ends_with(&self.kind.extension())
        {
            return Ok(only.clone());
        }
        let path = self.next_joined();
        let mut joined = NewFile::create(&path, self.kind, false)?;
        let mut buffer = vec![0; 256 << 10];
        for part in &parts {
            let unreadable = |cause| Error::file("read", part, cause);
            let mut rows = rows_of(part, self.kind).map_err(unreadable)?;
            while let count @ 1.. = rows.read(&mut buffer).map_err(unreadable)? {
                joined.write(&buffer[..count])?;
            }
        }
        joined.publish()?;
        Ok(path)
    }

    fn publish(&self, joined: &Path) -> io::Result<()> {
        for (_, part) in numbered(&self.folder.path)?.iter().filter(|(_, part)| part != joined) {
            fs::remove_file(part)?;
        }
        let marker = self.folder.path.join(PUBLISHING);
        File::create(&marker)?;
        sync_folder_of(&marker)?;
        if self.overwrite && self.path.exists() {
            self.set_old_file_aside()?;
        }
        atomic::rename(joined, &self.path, false)?;
        fs::remove_file(marker)
    }

    /// Renames the old file, which may be the only copy of what the previous run removed.
    fn set_old_file_aside(&self) -> io::Result<()> {
        let mut names =
            (1u32..).map(|number| self.path.with_added_extension(format!("old-{number}")));
        let free = names.find(|name| !name.exists()).unwrap_or_default();
        atomic::rename(&self.path, &free, false)?;
        let (path, free) = (self.path.display(), free.display());
        tracing::warn!(
            "the earlier {path} may be the only copy of removed messages, so it is kept as {free}"
        );
        Ok(())
    }

    fn whereabouts(&self) -> String {
        format!(
            "the messages saved so far are in {}; --file {} reads them, and the same command run again completes the file",
            self.folder.path.display(),
            self.path.display(),
        )
    }
}

/// Opens a part and reads past its header.
fn rows_of(part: &Path, kind: FileKind) -> io::Result<impl Read> {
    let header = encode::header(kind.format);
    let mut bytes = decompressed(BufReader::new(File::open(part)?))?;
    let mut start = vec![0; header.len()];
    bytes.read_exact(&mut start)?;
    if start != header.as_bytes() {
        return Err(io::Error::other("it was changed after it was written"));
    }
    Ok(bytes)
}

impl Storage for Parts {
    const DURABLE: bool = true;

    fn write(&mut self, rows: &[u8]) -> Result<()> {
        let part = match self.open.take() {
            Some(part) => part,
            None => GrowingPart::create(&self.next_stem(), self.kind)
                .map_err(|cause| unwritable(&self.path, &cause))?,
        };
        let part = self.open.insert(part);
        part.write(rows).map_err(|cause| unwritable(&part.path, &cause))
    }

    fn commit(&mut self) -> Result<()> {
        let Some(part) = &mut self.open else { return Ok(()) };
        part.commit().map_err(|cause| unwritable(&part.path, &cause))
    }

    fn finish(mut self, finished: bool) -> Result<()> {
        if !finished {
            // If the parts were joined now, the same command would be refused because the file
            // exists.
            self.give_up();
            return Ok(());
        }
        self.seal().map_err(|cause| unwritable(&self.path, &cause).detail(self.whereabouts()))?;
        if self.is_empty() && self.path.exists() {
            tracing::warn!("there was nothing to save, so {} stays as it was", self.path.display());
        } else {
            let published = self.join().and_then(|joined| {
                self.publish(&joined).map_err(|cause| unwritable(&self.path, &cause))
            });
            published.map_err(|error| error.detail(self.whereabouts()))?;
            self.last_number = 0;
        }
        self.leave();
        Ok(())
    }

    fn give_up(mut self) {
        // If this fails, the marker stays, and the next run seals the part.
        let _ = self.seal();
        if !self.is_empty() {
            tracing::warn!("{}", self.whereabouts());
        }
        self.leave();
    }
}
