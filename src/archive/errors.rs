//! The errors of reading and writing an archive.

use std::fmt::Display;
use std::io;
use std::path::Path;

use crate::error::Error;
use crate::shell::is_standard_stream;

pub fn name_of(path: &Path) -> String {
    if is_standard_stream(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::failed(format!("cannot read {}: {cause}", name_of(path)))
}

pub fn unwritable(path: &Path, cause: &io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, NotFound, QuotaExceeded, StorageFull};
    let error = Error::file("write", path, cause);
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => {
            error.hint("make room, then run the same command again")
        }
        NotFound => Error::file("write", path, "its directory does not exist")
            .hint("create the directory first"),
        _ => error,
    }
}
