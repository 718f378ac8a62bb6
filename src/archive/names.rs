//! The names of the files in a folder.

use std::io;
use std::path::{Path, PathBuf};

use super::format::format_by_name;

/// Lists a folder in the order of its names, without hidden files.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// Returns the number that a part's or a segment's name starts with.
pub fn number_of(path: &Path) -> Option<u64> {
    format_by_name(path)?;
    path.file_name()?.to_str()?.split('.').next()?.parse::<u32>().ok().map(u64::from)
}

/// A segment's name is never a path, so that a manifest cannot point outside its folder.
pub fn is_segment_name(name: &str) -> bool {
    !name.contains('/') && number_of(Path::new(name)).is_some()
}
