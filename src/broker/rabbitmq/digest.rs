//! Recognising a message in either protocol, where it has no id that both show.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::{DeadLetter, Value};

/// Returns a digest that is the same in both protocols' views of a message. It covers the priority,
/// because only that lets a message overtake another with the same body.
pub fn digest(body: &[u8], priority: Option<i64>) -> u64 {
    xxh3_64_with_seed(body, priority.unwrap_or(-1).cast_unsigned())
}

pub fn digest_of(letter: &DeadLetter) -> u64 {
    digest(&letter.body, letter.native.get("priority").and_then(Value::as_i64))
}

/// Digests with a count each.
#[derive(Default)]
pub struct DigestCounts(HashMap<u64, u32>);

impl DigestCounts {
    pub fn add(&mut self, digest: u64) {
        *self.0.entry(digest).or_default() += 1;
    }

    /// Uses up one occurrence, if there is one.
    pub fn take(&mut self, digest: u64) -> bool {
        match self.0.get_mut(&digest) {
            None => return false,
            Some(1) => _ = self.0.remove(&digest),
            Some(count) => *count -= 1,
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
