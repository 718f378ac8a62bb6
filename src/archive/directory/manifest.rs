//! The list of a folder's segments. It is only appended to, and a run reads only its end.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::archive::names::{is_segment_name, number_of};
use crate::archive::read::summary::Summary;
use crate::archive::write::atomic::{PRIVATE, write_atomically};
use crate::archive::write::disk::sync_file;
use crate::error::Result;
use crate::model::{now, rfc3339};

pub const FILE: &str = "manifest.jsonl";
const VERSION: u64 = 1;

/// The first line of a manifest.
#[derive(Serialize, Deserialize)]
struct Heading {
    manifest: u64,
    #[serde(default)]
    dlq: String,
}

/// The line of one segment.
#[derive(Serialize, Deserialize)]
pub struct ManifestEntry {
    pub file: String,
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(default)]
    written: String,
}

impl ManifestEntry {
    pub fn of(segment: &Path, messages: u64) -> io::Result<Self> {
        Ok(Self {
            file: segment.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            summary: Summary::of(segment, messages)?,
            written: rfc3339(now()),
        })
    }

    fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice::<Self>(line).ok().filter(|entry| is_segment_name(&entry.file))
    }

    pub fn number(&self) -> u64 {
        number_of(Path::new(&self.file)).unwrap_or_default()
    }
}

fn line_of(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).unwrap_or_default();
    line.push(b'\n');
    line
}

pub fn start(folder: &Path, dlq: &str) -> Result<()> {
    let path = folder.join(FILE);
    if path.metadata().is_ok_and(|found| found.len() > 0) {
        return Ok(());
    }
    write_atomically(&path, &line_of(&Heading { manifest: VERSION, dlq: dlq.to_owned() }), PRIVATE)
}

/// Returns whether `start` begins with a heading. Fails if the heading has a newer version.
fn check_heading(start: &[u8]) -> io::Result<bool> {
    let first = start.split(|byte| *byte == b'\n').next().unwrap_or_default();
    match serde_json::from_slice(first) {
        Ok(Heading { manifest, .. }) if manifest > VERSION => Err(io::Error::other(format!(
            "its manifest has version {manifest}, and this dlqctl reads version {VERSION}: upgrade dlqctl"
        ))),
        heading => Ok(heading.is_ok()),
    }
}

/// No line is longer than this.
const END_BYTES: u64 = 16 << 10;

fn read_at(file: &mut File, from: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(from))?;
    file.take(END_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns the number of the last segment listed, or 0. Mends a last line that a crash left
/// unfinished.
pub fn last_number(folder: &Path) -> io::Result<u64> {
    let mut file = File::options().read(true).append(true).open(folder.join(FILE))?;
    check_heading(&read_at(&mut file, 0)?)?;
    let size = file.metadata()?.len();
    let end = read_at(&mut file, size.saturating_sub(END_BYTES))?;
    let lines = || end.rsplit(|byte| *byte == b'\n');
    match lines().next().unwrap_or_default() {
        [] => {}
        last if ManifestEntry::parse(last).is_some() || last.len() == end.len() => {
            file.write_all(b"\n")?
        }
        torn => file.set_len(size - torn.len() as u64)?,
    }
    Ok(lines().find_map(ManifestEntry::parse).map_or(0, |entry| entry.number()))
}

pub fn append(folder: &Path, entry: &ManifestEntry) -> io::Result<()> {
    let path = folder.join(FILE);
    let mut file = File::options().append(true).open(&path)?;
    let size = file.metadata()?.len();
    // A full disk may take half a line.
    file.write_all(&line_of(entry)).inspect_err(|_| drop(file.set_len(size)))?;
    sync_file(&file, &path)
}

pub struct DamagedLine {
    pub number: usize,
}

/// Reads the whole manifest, without its heading.
pub fn read(folder: &Path) -> io::Result<Vec<Result<ManifestEntry, DamagedLine>>> {
    /// This is room for over a million segments.
    const MOST_BYTES: u64 = 256 << 20;
    const MOST_BAD_LINES: usize = 100;
    let mut text = Vec::new();
    crate::text::decoded(File::open(folder.join(FILE))?).take(MOST_BYTES).read_to_end(&mut text)?;
    let has_heading = check_heading(&text)?;
    let lines = text.split(|byte| *byte == b'\n').zip(1..).skip(has_heading.into());
    let entries = lines
        .filter(|(line, number)| *number == 1 || !line.trim_ascii().is_empty())
        .map(|(line, number)| ManifestEntry::parse(line).ok_or(DamagedLine { number }));
    let mut bad_lines = 0;
    Ok(entries
        .take_while(|entry| {
            bad_lines += usize::from(entry.is_err());
            bad_lines <= MOST_BAD_LINES
        })
        .collect())
}
