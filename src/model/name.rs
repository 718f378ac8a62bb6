//! The names of headers and properties. Nearly every message repeats the same few, so each is
//! allocated once, and stays in the processor's cache.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64;

use crate::sync::lock;

pub type Name = Cow<'static, str>;

/// Shared names are never freed, so these two limit them to 512 KiB. Any other name is allocated.
const MOST_SHARED: usize = 4096;
const LONGEST_SHARED: usize = 128;
const RECENT_SETS: usize = 256;

static SHARED: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());

thread_local! {
    /// A name's hash leads to its set, which has the last two names with that hash.
    static RECENT: [Cell<[&'static str; 2]>; RECENT_SETS] =
        const { [const { Cell::new([""; 2]) }; RECENT_SETS] };
}

pub fn name(text: &str) -> Name {
    name_from_utf8(text.as_bytes()).unwrap_or_default()
}

pub fn name_from_utf8(bytes: &[u8]) -> Option<Name> {
    RECENT.with(|recent| {
        let set = &recent[xxh3_64(bytes) as usize % RECENT_SETS];
        if let Some(known) = set.get().into_iter().find(|known| known.as_bytes() == bytes) {
            return Some(known.into());
        }
        let text = str::from_utf8(bytes).ok()?;
        let Some(shared) = share(text) else { return Some(text.to_owned().into()) };
        set.update(|[last, _]| [shared, last]);
        Some(shared.into())
    })
}

fn share(text: &str) -> Option<&'static str> {
    let mut all = lock(&SHARED);
    if !all.contains(text) && all.len() < MOST_SHARED && text.len() <= LONGEST_SHARED {
        all.insert(Box::leak(text.into()));
    }
    all.get(text).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_comes_back_and_only_so_many_are_kept() {
        for number in 0..2 * MOST_SHARED {
            let text = format!("header-{}", number % (MOST_SHARED + 100));
            assert_eq!(name(&text), text);
        }
        assert_eq!(lock(&SHARED).len(), MOST_SHARED);
        assert_eq!([name(""), name(&"é".repeat(200))], ["", &"é".repeat(200)]);
        assert_eq!(name_from_utf8(b"\xff"), None);
    }
}
