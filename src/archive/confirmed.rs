//! The marker beside a growing part, which says how much of the part is confirmed.
//!
//! A crash can leave anything after that length, so readers stop there. The marker holds the part's
//! name and a CRC of the confirmed bytes. A marker that does not fit is ignored, and so hides no row.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub fn marker_in(folder: &Path) -> PathBuf {
    folder.join(".confirmed")
}

/// The length and the CRC of the start of a file.
#[derive(Default)]
pub struct Prefix {
    length: u64,
    crc: crc32fast::Hasher,
}

impl Prefix {
    pub fn extend(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        self.crc.update(bytes);
    }

    /// The text has a fixed width, so that one write within one disk sector replaces it.
    pub fn marker_for(&self, part: &Path) -> String {
        format!("{:020} {:08x} {}\n", self.length, self.crc.clone().finalize(), name_of(part))
    }
}

fn name_of(part: &Path) -> impl std::fmt::Display {
    part.file_name().unwrap_or_default().display()
}

/// Returns how many bytes of `part` are confirmed, or `None` if no marker fits it.
pub fn length_of(part: &Path) -> io::Result<Option<u64>> {
    let (path, mut marker) = (marker_in(&part.with_file_name("")), Vec::new());
    if !path.is_file() || !part.is_file() {
        return Ok(None);
    }
    File::open(path)?.take(512).read_to_end(&mut marker)?;
    let marker = String::from_utf8_lossy(&marker);
    let is_for_part = marker.ends_with(&format!(" {}\n", name_of(part)));
    let length = marker.split(' ').next().and_then(|digits| digits.parse().ok());
    let Some(length) = length.filter(|_| is_for_part) else { return Ok(None) };
    if part.metadata()?.len() == length {
        return Ok(Some(length));
    }
    let (mut start, mut prefix) = (File::open(part)?.take(length), Prefix::default());
    let mut buffer = vec![0; 256 << 10];
    while let count @ 1.. = start.read(&mut buffer)? {
        prefix.extend(&buffer[..count]);
    }
    Ok((prefix.marker_for(part) == marker).then_some(length))
}
