//! Text to and from people: the files that they save, and counts in words.

use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::shell::is_standard_stream;

/// Returns `count` with the words that agree with it, as in "1 message is" and "2 messages are".
pub fn counted(count: impl std::fmt::Display, one: &str, several: &str) -> String {
    let count = count.to_string();
    format!("{count} {}", if count == "1" { one } else { several })
}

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
    String::from_utf8(text).map_err(|_| {
        Error::usage(format!("{shown} is not UTF-8 text"))
            .hint("save it as UTF-8; for a workbook, choose CSV UTF-8")
    })
}
