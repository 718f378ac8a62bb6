//! Directories of incremental exports: a folder per DLQ, with segments, a manifest and an index.

mod existing;
mod increment;
mod index;
mod manifest;
mod store;

use std::collections::HashSet;
use std::io;
use std::path::Path;

pub use increment::{Increment, Index, check_directory, increment, known_in};
pub use manifest::ManifestEntry;

use super::format::format_by_name;
use super::listing::entries;
use super::parts::{self, number_of};
use super::reader::{Item, LEFT_OUT};
use crate::model::Fingerprint;

/// The name itself where every file system takes it as it is. Any other is made harmless, and a
/// digest keeps it apart from the rest.
fn folder_name(dlq: &str) -> String {
    const LONGEST: usize = 100;
    let is_inner = |c: char| matches!(c, '.' | '-' | '_');
    let is_plain = dlq.len() <= LONGEST
        && dlq.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || is_inner(c))
        && dlq.starts_with(|c| !is_inner(c))
        && !dlq.ends_with('.')
        && !dlq.ends_with(parts::SUFFIX)
        && ![manifest::FILE, index::FILE].contains(&dlq);
    if is_plain {
        return dlq.to_owned();
    }
    let harmless = |(at, c): (usize, char)| {
        if c.is_ascii_alphanumeric() || (at > 0 && is_inner(c)) { c } else { '_' }
    };
    let readable: String = dlq.chars().take(LONGEST).enumerate().map(harmless).collect();
    format!("{readable}~{:016x}", Fingerprint::of_text(dlq).short())
}

/// Never a path, so that a manifest cannot point outside its folder.
fn is_segment_name(name: &str) -> bool {
    !name.contains('/') && number_of(Path::new(name)).is_some()
}

pub fn is_dlq_folder(folder: &Path) -> bool {
    folder.join(manifest::FILE).is_file() || index::through(folder).is_some()
}

/// Everything in a DLQ's folder, and what is wrong with it.
pub fn items(folder: &Path) -> io::Result<Vec<Item>> {
    // In the reverse of the order in which they are written, since a run may be under way.
    let indexed = index::through(folder).unwrap_or(0);
    let manifest = folder.join(manifest::FILE);
    let lines = manifest.exists().then(|| manifest::read(folder)).transpose()?;
    let present = entries(folder)?;

    let (mut items, mut listed, mut last) = (Vec::new(), HashSet::from([manifest.clone()]), 0);
    let has_manifest = lines.is_some();
    for line in lines.unwrap_or_default() {
        match line {
            Ok(entry) if listed.insert(folder.join(&entry.file)) => {
                last = entry.number().max(last);
                items.push(Item::Segment(folder.join(&entry.file), entry));
            }
            Ok(_) => {}
            Err(number) => {
                let place = format!("{} line {number}", manifest.display());
                items.push(Item::damage(place, "the manifest is damaged"));
            }
        }
    }
    if !has_manifest {
        items.push(Item::damage(manifest.display(), "the manifest is missing"));
    } else if last < indexed {
        let why = format!("the manifest is cut short: it ends at segment {last} of {indexed}");
        items.push(Item::damage(manifest.display(), why));
    }
    for path in present.into_iter().filter(|path| !listed.contains(path)) {
        if parts::is_folder(&path) {
            items.extend(parts::files(&path)?.into_iter().map(Item::File));
        } else if format_by_name(&path).is_some() {
            // The next run lists a segment that the last one had no time to.
            let is_newest = number_of(&path) > Some(last.max(indexed));
            if has_manifest && !is_newest {
                items.push(Item::damage(
                    path.display(),
                    format!("the manifest does not list this file; {LEFT_OUT}"),
                ));
            } else {
                items.push(Item::File(path));
            }
        }
    }
    Ok(items)
}
