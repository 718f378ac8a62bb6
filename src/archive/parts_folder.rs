//! The folder `PATH.parts/`, which holds the rows of a durable archive until its run ends.

use std::io;
use std::path::{Path, PathBuf};

use super::names::{entries, number_of};

pub const SUFFIX: &str = ".parts";
pub const JOINED: &str = "joined";

pub fn path_for(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(SUFFIX);
    name.into()
}

pub fn is_at(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().ends_with(SUFFIX)) && path.is_dir()
}

/// Lists the parts in order, without those that a joined part replaces. A missing folder has no
/// parts.
pub fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut parts = numbered(folder)?;
    let replaced = parts.iter().rposition(|(_, path)| is_joined(path)).unwrap_or(0);
    Ok(parts.drain(replaced..).map(|(_, path)| path).collect())
}

pub fn numbered(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = entries(folder)?.into_iter();
    let mut parts: Vec<_> = entries.filter_map(|path| Some((number_of(&path)?, path))).collect();
    parts.sort();
    Ok(parts)
}

fn is_joined(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()?.split('.').nth(1)) == Some(JOINED)
}
