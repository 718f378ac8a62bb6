//! A share group's dead letter only points at the record that failed. At best it has a copy of the
//! key and value, and never of the headers.

use std::collections::{BTreeMap, HashMap};

use tokio::runtime::Handle;

use crate::broker::Held;
use crate::broker::kafka::convert::fill;
use crate::broker::kafka::errors::cannot;
use crate::broker::kafka::lookup::{Cluster, Extent, Place, Position};
use crate::broker::kafka::records::{Client, Reader, Record};
use crate::error::{Error, Result};
use crate::model::{Caveat, DeadLetter, Millis, kafka};

const MISMATCH: &str = "the record that it points at is damaged, or may not be the one that failed";
const MARK: &str = "__dlq.errors.";
/// Reading through this many unwanted records costs less than starting anew.
const MAX_STRIDE: i64 = 500;
/// A producer's clock may be this far ahead of the broker's.
const CLOCK_SKEW: Millis = 2000;

/// Returns the record that the letter points at. A letter with other headers too has been restored
/// from an archive, and is whole.
pub fn pointer(letter: &DeadLetter) -> Option<(Place, i64)> {
    let headers = &letter.headers;
    if headers.is_empty() || headers.iter().any(|(name, _)| !name.starts_with(MARK)) {
        return None;
    }
    let mark = |name| headers.text(&[MARK, name].concat());
    let place = (mark("topic")?.to_owned(), mark("partition")?.parse().ok()?);
    Some((place, mark("offset")?.parse().ok()?))
}

pub struct Pointers<'a> {
    cluster: &'a Cluster,
    runtime: Handle,
    /// The scan's own client may be reading the same topic, or be far ahead with large answers.
    client: Option<Client>,
    /// These partitions could not be read, and are not waited for again.
    failed: HashMap<Place, Error>,
    mismatches: u64,
}

impl<'a> Pointers<'a> {
    pub fn new(cluster: &'a Cluster, runtime: Handle) -> Self {
        Self { cluster, runtime, client: None, failed: HashMap::new(), mismatches: 0 }
    }

    pub fn into_gaps(self) -> impl Iterator<Item = Error> {
        let what = |(topic, _): Place| format!("follow a share group's dead letters to {topic:?}");
        let mismatch = (self.mismatches > 0).then(|| {
            Error::failed(format!("cannot follow a share group's dead letter: {MISMATCH}"))
                .hint("see whether the original topic has been deleted and made again")
        });
        self.failed
            .into_iter()
            .map(move |(place, error)| cannot(what(place), error))
            .chain(mismatch)
    }

    /// Puts in each pointer's place the record that it points at, or else gives it a caveat.
    pub fn follow(&mut self, batch: &mut [Held]) {
        let mut wanted: BTreeMap<Place, BTreeMap<i64, Vec<&mut DeadLetter>>> = BTreeMap::new();
        for Held { letter, .. } in batch {
            if let Some((place, offset)) = pointer(letter) {
                wanted.entry(place).or_default().entry(offset).or_default().push(letter);
            }
        }
        for (place, mut letters) in wanted {
            if !self.failed.contains_key(&place)
                && let Err(error) = self.fetch(&place, &mut letters)
            {
                self.failed.insert(place.clone(), error);
            }
            let has_failed = self.failed.contains_key(&place);
            for letter in letters.into_values().flatten() {
                letter.caveat = Some(match (has_failed, kafka::is_tombstone(letter)) {
                    (true, _) => {
                        Caveat::Lossy("the record that it points at could not be read".into())
                    }
                    (_, true) => {
                        Caveat::Pointer("it only points at a record, which is gone".into())
                    }
                    _ => Caveat::Pointer(
                        "its headers are gone with the record that it copies".into(),
                    ),
                });
            }
        }
    }

    /// Takes out of `letters` those whose record is there.
    fn fetch(
        &mut self,
        place: &Place,
        letters: &mut BTreeMap<i64, Vec<&mut DeadLetter>>,
    ) -> Result<()> {
        let Some((extent, oldest_at)) = self.runtime.block_on(extent_of(self.cluster, place))?
        else {
            return Ok(());
        };
        let client = match &mut self.client {
            Some(client) => client,
            none => none.insert(Client::new(self.cluster, self.runtime.clone(), true)?),
        };
        let offsets = Vec::from_iter(letters.range(extent).map(|(offset, _)| *offset));
        for run in offsets.chunk_by(|one, next| next - one <= MAX_STRIDE) {
            let stretch = [(place.1, run[0]..run[run.len() - 1] + 1)];
            Reader::new(client, &place.0, stretch.into())?.visit(|record| {
                letters
                    .remove(&record.offset())
                    .into_iter()
                    .flatten()
                    .for_each(|it| self.mismatches += u64::from(!resolve(it, record, oldest_at)));
                true
            })?;
        }
        Ok(())
    }
}

/// Returns what a partition holds, and the timestamp of its first record.
async fn extent_of(cluster: &Cluster, place: &Place) -> Result<Option<(Extent, Option<Millis>)>> {
    let Some(topic) = cluster.topic(&place.0).await? else { return Ok(None) };
    let topics = [topic];
    let (mut extents, mut oldest) =
        tokio::join!(cluster.extents(&topics), cluster.offsets(&topics, Position::Oldest));
    let oldest_at = oldest.remove(place).and_then(Result::ok).map(|(_, at)| at);
    Ok(extents.remove(place).transpose()?.map(|extent| (extent, oldest_at)))
}

/// Says whether `record` could be taken for the one that failed.
fn resolve(letter: &mut DeadLetter, record: &Record<'_>, oldest_at: Option<Millis>) -> bool {
    // A topic that is made again reuses its offsets, and then holds nothing from before the death.
    let (born_at, _) = record.timestamp();
    let is_after = |at: Millis| letter.died_at.is_some_and(|died| at - CLOCK_SKEW > died);
    let is_younger = born_at.is_some_and(is_after) && oldest_at.is_none_or(is_after);
    let is_same = match kafka::is_tombstone(letter) {
        true => !is_younger,
        false => record.value() == Some(&letter.body),
    };
    let marks = letter.headers.0.clone();
    if is_same && fill(letter, record, marks).is_some() {
        letter.born_at = born_at;
        return true;
    }
    letter.caveat = Some(Caveat::Lossy(MISMATCH.into()));
    false
}
