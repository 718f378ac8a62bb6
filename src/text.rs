//! Bytes to text, for every file that a person may have saved.

use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::shell::is_standard_stream;

/// UTF-8, or whatever a byte order mark announces. The mark is dropped.
pub fn decoded<R: Read>(bytes: R) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// A whole text file of at most `limit` bytes, or standard input for `-`.
pub fn read_file(path: &Path, limit: u64) -> Result<String> {
    let unreadable = |cause: std::io::Error| Error::file("read", path, cause);
    let bytes: Box<dyn Read> = if is_standard_stream(path) {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).map_err(unreadable)?)
    };
    let mut text = Vec::new();
    decoded(bytes).take(limit + 1).read_to_end(&mut text).map_err(unreadable)?;
    let shown = path.display();
    if text.len() as u64 > limit {
        return Err(Error::usage(format!(
            "{shown} is larger than the limit of {} MiB",
            limit >> 20
        )));
    }
    String::from_utf8(text)
        .map_err(|_| Error::usage(format!("{shown} is not UTF-8 text")).hint("save it as UTF-8"))
}
