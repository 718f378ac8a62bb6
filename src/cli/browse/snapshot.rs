//! A copy of the messages, in a file that has no name. Nobody else can open it by one, and the
//! system frees it however the process ends.
//!
//! Each message is two lines: what its scan knew beside the letter, and its row as in an archive.

use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::hash::BuildHasher;
use std::io::{BufRead, BufReader, Seek};
use std::num::NonZeroU64;
use std::ops::ControlFlow;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::sync::Arc;

use crate::archive::{LineReader, write_line};
use crate::broker::{Held, Receipt};
use crate::error::{Error, Result};
use crate::model::{Caveat, DeadLetter, Decoder, Fingerprint, LazyContent};
use crate::select::LetterRow;

const READ_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Snapshot {
    file: Arc<File>,
    decoder: Decoder,
}

/// Where a message is in the file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extent {
    offset: u64,
    length: u32,
}

/// All that is kept in memory of one message.
pub struct Entry {
    pub extent: Extent,
    pub fingerprint: Fingerprint,
    pub id_digest: u64,
    /// An earlier message has this fingerprint and another route, and a run cannot tell them apart.
    pub has_lookalike: bool,
}

pub struct Message {
    pub held: Held,
    pub resent: Option<bool>,
}

impl Message {
    pub fn row(&self) -> LetterRow<'_> {
        LetterRow::of(&self.held, self.resent)
    }
}

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot keep a snapshot in {}: {cause}", std::env::temp_dir().display()))
        .hint("set TMPDIR to a directory with room, or take fewer messages with --since or --limit")
}

impl Snapshot {
    pub fn create(decoder: Decoder) -> Result<Self> {
        let file = tempfile::tempfile().map_err(unusable)?;
        file.set_permissions(Permissions::from_mode(0o600)).map_err(unusable)?;
        Ok(Self { file: Arc::new(file), decoder })
    }

    pub fn read(&self, Extent { offset, length }: Extent) -> Result<Message> {
        let mut record = vec![0; length as usize];
        self.file.read_exact_at(&mut record, offset).map_err(unusable)?;
        self.parse(&record, &mut LineReader::default())
    }

    /// Shows `visit` the first `count` messages with their places, until it breaks. Only one thread
    /// may do this, since it moves the file's position.
    pub fn each(
        &self,
        count: usize,
        mut visit: impl FnMut(u32, &Message) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut file = BufReader::with_capacity(READ_BYTES, &*self.file);
        file.rewind().map_err(unusable)?;
        let (mut record, mut reader) = (Vec::new(), LineReader::default());
        for place in (0..).take(count) {
            record.clear();
            for _line in 0..2 {
                file.read_until(b'\n', &mut record).map_err(unusable)?;
            }
            if visit(place, &self.parse(&record, &mut reader)?)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn parse(&self, record: &[u8], reader: &mut LineReader) -> Result<Message> {
        let (known, row) = record.split_at(memchr::memchr(b'\n', record).unwrap_or(0));
        let (aliases, resent) = serde_json::from_slice(known).map_err(unusable)?;
        let letter = reader.read(row).map_err(unusable)?;
        let content = match letter.caveat {
            Some(Caveat::Redacted(_)) => LazyContent::default(),
            _ => LazyContent::new(self.decoder.clone()),
        };
        Ok(Message { held: Held { aliases, content, ..Held::new(letter, Receipt(0)) }, resent })
    }
}

pub struct Writer {
    snapshot: Snapshot,
    written: u64,
    buffer: Vec<u8>,
    /// This has a digest of each fingerprint's route, or `None` once it has had two.
    routes: HashMap<u64, Option<NonZeroU64>>,
}

impl Writer {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { snapshot, written: 0, buffer: Vec::new(), routes: HashMap::new() }
    }

    /// The message can be read after the next flush. An error says why no archive can hold it.
    pub fn add(&mut self, row: LetterRow<'_>) -> Result<Entry, String> {
        let start = self.buffer.len();
        // Writing plain JSON to memory cannot fail.
        _ = serde_json::to_writer(&mut self.buffer, &(row.aliases, row.resent));
        self.buffer.push(b'\n');
        write_line(row.letter, &mut self.buffer).inspect_err(|_| self.buffer.truncate(start))?;
        let length = (self.buffer.len() - start) as u32;
        let fingerprint = Fingerprint::of(row.letter);
        Ok(Entry {
            extent: Extent { offset: self.written + start as u64, length },
            fingerprint,
            id_digest: Fingerprint::of_text(&row.letter.id).short(),
            has_lookalike: self.has_lookalike(fingerprint, row.letter),
        })
    }

    fn has_lookalike(&mut self, fingerprint: Fingerprint, letter: &DeadLetter) -> bool {
        let route = (&letter.topic, &letter.routing_key, &letter.group);
        let route = NonZeroU64::new(self.routes.hasher().hash_one(route) | 1);
        let known = self.routes.entry(fingerprint.short()).or_insert(route);
        *known = known.filter(|it| Some(*it) == route);
        known.is_none()
    }

    pub fn flush(&mut self) -> Result<()> {
        self.snapshot.file.write_all_at(&self.buffer, self.written).map_err(unusable)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}
