//! The state directory: the journal, locks and backups.

use std::fs::{DirBuilder, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::model::Fingerprint;

#[derive(Debug, Clone)]
pub struct StateDir(pub PathBuf);

impl StateDir {
    pub(super) fn journal_path(&self) -> PathBuf {
        self.0.join("journal.sqlite")
    }

    /// Where a run saves what it is about to purge or edit.
    pub fn backup_path(&self, run: &str, create_folder: bool) -> Result<PathBuf> {
        let folder = if create_folder { self.folder("backups")? } else { self.0.join("backups") };
        Ok(folder.join(format!("{run}.csv")))
    }

    pub(super) fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.0.join(name);
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).map_err(|cause| unusable(&folder, cause))?;
        Ok(folder)
    }

    /// Held until the file is dropped or the process ends. Runs that compete for messages, and so
    /// cannot send one twice, may hold it together.
    pub(super) fn lock(&self, source: &str, competing: bool) -> Result<File> {
        let name = format!("{:016x}", Fingerprint::of_text(source).short());
        let path = self.folder("locks")?.join(name);
        let file = File::create(&path).map_err(|cause| unusable(&path, cause))?;
        match if competing { file.try_lock_shared() } else { file.try_lock() } {
            Ok(()) => Ok(file),
            Err(TryLockError::Error(cause)) => Err(unusable(&path, cause)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::refused(format!("cannot start: another dlqctl is working on {source}"))
                    .detail("two runs at once would handle the same messages twice")
                    .hint("let it finish, then run the same command again"))
            }
        }
    }
}

pub(super) fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::file("use", path, cause).hint("set DLQCTL_STATE_DIR to a directory that you can write")
}
