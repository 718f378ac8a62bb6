//! The name of a DLQ's folder.

use super::{index, manifest};
use crate::archive::parts_folder;
use crate::model::Fingerprint;

/// Returns the DLQ's own name if every file system takes it unchanged. Any other name is made
/// harmless, and gets a digest that keeps it distinct.
pub fn folder_name(dlq: &str) -> String {
    const LONGEST: usize = 100;
    let is_inner = |c: char| matches!(c, '.' | '-' | '_');
    let is_plain = dlq.len() <= LONGEST
        && dlq.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || is_inner(c))
        && dlq.starts_with(|c| !is_inner(c))
        && !dlq.ends_with('.')
        && !dlq.ends_with(parts_folder::SUFFIX)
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
