//! Files that appear whole or not at all, and stay after a power cut.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Error, Result};

/// Dead letters hold customers' data.
pub const PRIVATE: u32 = 0o600;

/// Replaces the file at `path` in one step.
pub fn write_atomically(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let mut draft = Draft::new(path, mode)?;
        draft.write_all(bytes)?;
        draft.publish(true)
    };
    write().map_err(|cause| Error::file("write", path, cause))
}

/// A file that has yet to get its name. Dropping it leaves nothing.
pub struct Draft {
    file: File,
    temporary: TempPath,
    path: PathBuf,
}

impl Draft {
    pub fn new(path: &Path, mode: u32) -> io::Result<Self> {
        let named = tempfile::Builder::new()
            .prefix(".dlqctl-")
            .suffix(".tmp")
            .tempfile_in(folder_of(path))?;
        let (file, temporary) = named.into_parts();
        file.set_permissions(Permissions::from_mode(mode))?;
        Ok(Self { file, temporary, path: path.to_owned() })
    }

    pub fn publish(self, overwrite: bool) -> io::Result<()> {
        self.file.sync_all()?;
        rename(self.temporary, &self.path, overwrite)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn rename(from: TempPath, to: &Path, overwrite: bool) -> io::Result<()> {
    if overwrite { from.persist(to) } else { from.persist_noclobber(to) }?;
    sync_folder_of(to)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    fs::File::open(folder_of(path))?.sync_all()
}
