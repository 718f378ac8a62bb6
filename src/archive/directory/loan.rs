//! The rows of earlier segments that a drain may rest removals on, one removal each.

use std::path::PathBuf;

use crate::archive::reader::each_letter;
use crate::model::{DeadLetter, Fingerprint, Multiset};

#[derive(Default)]
pub struct Loan {
    rows: Multiset,
    used: Vec<Fingerprint>,
}

/// A fingerprint alone may be of the broker's record, which a restored and edited message keeps.
fn with_body(letter: &DeadLetter) -> Fingerprint {
    let [known, body] = [Fingerprint::of(letter), Fingerprint::of_id_and_body(letter)];
    Fingerprint(std::array::from_fn(|at| known.0[at] ^ body.0[at]))
}

impl Loan {
    /// From each segment, with the messages of it that may be lent.
    pub fn of(segments: impl Iterator<Item = (PathBuf, Multiset)>) -> Self {
        let mut rows = Vec::new();
        for (segment, mut lendable) in segments.filter(|(_, lendable)| lendable.left() > 0) {
            each_letter(&segment, |letter| {
                if !letter.is_lossy() && lendable.take(Fingerprint::of(&letter)) {
                    rows.push(with_body(&letter));
                }
            });
        }
        Self { rows: rows.into(), used: Vec::new() }
    }

    /// Uses up a row that is a copy of `letter`, if one is left.
    pub fn cover(&mut self, letter: &DeadLetter) -> bool {
        let covered = self.rows.left() > 0 && self.rows.take(with_body(letter));
        self.used.extend(covered.then(|| Fingerprint::of(letter)));
        covered
    }

    pub fn into_used(self) -> Multiset {
        self.used.into()
    }
}
