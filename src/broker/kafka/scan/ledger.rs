//! Removing from a log. Kafka deletes only all that is before an offset, so a record can go only with
//! every older one of its partition.

use std::collections::{BTreeMap, VecDeque};

use crate::broker::Receipt;

/// What a scan has handed out, and what has been answered.
#[derive(Default)]
pub struct Ledger {
    /// This has the place of each receipt from `oldest` on, until it is answered.
    places: VecDeque<Option<(i32, i64)>>,
    oldest: u64,
    partitions: BTreeMap<i32, Partition>,
}

#[derive(Default)]
struct Partition {
    /// These offsets follow the secured prefix, each with whether it is secured itself.
    open: VecDeque<(i64, bool)>,
    /// Every record before this offset is secured.
    secured_to: i64,
    /// The record at this offset stays, or was not seen.
    blocked_at: Option<i64>,
}

/// Whether a record can be deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Free,
    /// An older record has yet to be answered.
    Waiting,
    Blocked {
        partition: i32,
        by: i64,
    },
}

impl Ledger {
    /// Receipts must be numbered in a row, and the records of a partition must come in order.
    pub fn hand_out(&mut self, receipt: Receipt, partition: i32, offset: i64) {
        self.oldest = receipt.0 - self.places.len() as u64;
        self.places.push_back(Some((partition, offset)));
        let partition = self.partitions.entry(partition).or_default();
        if partition.blocked_at.is_none_or(|at| offset < at) {
            partition.open.push_back((offset, false));
        }
    }

    /// Notes that nothing may be deleted from this offset on.
    pub fn block(&mut self, partition: i32, offset: i64) {
        let partition = self.partitions.entry(partition).or_default();
        partition.blocked_at = Some(partition.blocked_at.map_or(offset, |at| at.min(offset)));
        partition.open.truncate(partition.open.partition_point(|(it, _)| *it < offset));
    }

    fn answer(&mut self, receipt: Receipt) -> Option<(i32, i64)> {
        let place = self.places.get_mut(receipt.0.checked_sub(self.oldest)? as usize)?.take();
        while self.places.pop_front_if(|place| place.is_none()).is_some() {
            self.oldest += 1;
        }
        place
    }

    pub fn keep(&mut self, receipt: Receipt) {
        if let Some((partition, offset)) = self.answer(receipt) {
            self.block(partition, offset);
        }
    }

    /// Returns where the record is.
    pub fn secure(&mut self, receipt: Receipt) -> Option<(i32, i64)> {
        let (index, offset) = self.answer(receipt)?;
        let partition = self.partitions.get_mut(&index)?;
        if let Ok(at) = partition.open.binary_search_by_key(&offset, |(it, _)| *it) {
            partition.open[at].1 = true;
        }
        while let Some((offset, _)) = partition.open.pop_front_if(|(_, is_secured)| *is_secured) {
            partition.secured_to = offset + 1;
        }
        Some((index, offset))
    }

    pub fn standing(&self, (index, offset): (i32, i64)) -> Standing {
        match self.partitions.get(&index) {
            Some(it) if offset < it.secured_to => Standing::Free,
            Some(Partition { blocked_at: Some(by), .. }) if *by <= offset => {
                Standing::Blocked { partition: index, by: *by }
            }
            _ => Standing::Waiting,
        }
    }

    /// Returns the offset before which all is secured, if every record that was handed out is.
    pub fn wholly_secured(&self, partition: i32) -> Option<i64> {
        match self.partitions.get(&partition) {
            Some(it) => (it.open.is_empty() && it.blocked_at.is_none()).then_some(it.secured_to),
            None => Some(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_goes_only_with_all_older_ones_of_its_partition() {
        let mut ledger = Ledger::default();
        for (receipt, partition, offset) in [(0, 0, 4), (1, 0, 6), (2, 0, 7), (3, 0, 8), (4, 1, 0)]
        {
            ledger.hand_out(Receipt(receipt), partition, offset);
        }
        let [second, last, other] = [1, 3, 4].map(|it| ledger.secure(Receipt(it)).unwrap());
        assert_eq!([second, last].map(|it| ledger.standing(it)), [Standing::Waiting; 2]);
        assert_eq!(ledger.standing(other), Standing::Free);
        ledger.keep(Receipt(2));
        ledger.secure(Receipt(0));
        assert_eq!(ledger.standing(second), Standing::Free);
        assert_eq!(ledger.standing(last), Standing::Blocked { partition: 0, by: 7 });
        assert_eq!([0, 1].map(|it| ledger.wholly_secured(it)), [None, Some(1)]);
    }
}
