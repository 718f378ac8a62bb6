//! Where the messages that a dry run selected came from.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::model::{DeadLetter, Stamp};

/// No more names of each sort are noted. A DLQ rarely has so many.
const MOST_NAMES: usize = 1000;

#[derive(Default)]
pub struct Origins {
    pub groups: BTreeSet<String>,
    pub dlqs: BTreeSet<String>,
    /// This counts the messages that bounced from each earlier run, by the run's id.
    pub bounces: HashMap<Arc<str>, u64>,
}

impl Origins {
    pub fn note(&mut self, letter: &DeadLetter) {
        let add = |names: &mut BTreeSet<String>, name: &String| {
            if names.len() < MOST_NAMES && !names.contains(name) {
                names.insert(name.clone());
            }
        };
        letter.group.iter().for_each(|group| add(&mut self.groups, group));
        add(&mut self.dlqs, &letter.dlq);
        if self.bounces.len() < MOST_NAMES
            && let Some(stamp) = Stamp::of(letter)
        {
            *self.bounces.entry(stamp.run).or_default() += 1;
        }
    }
}
