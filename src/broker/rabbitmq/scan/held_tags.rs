//! Which of a holder's deliveries are still held.

/// What a delivery is by now. A scan can hold a million, so each takes eight bytes. Any value above
/// these two is the digest of a held message that was handed to the scan's caller.
type Slot = u64;
const SETTLED: Slot = 0;
const HELD: Slot = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ack {
    /// This acknowledges the tag and every earlier one.
    UpTo(u64),
    Only(u64),
}

#[derive(Default)]
pub struct HeldTags {
    /// The tag before the first one in `slots`.
    base: u64,
    slots: Vec<Slot>,
    /// Where each fetch starts in `slots`.
    fetches: Vec<usize>,
    pub count: usize,
    /// The channel may hold a message that never reached us, which a multiple ack would remove.
    pub has_gap: bool,
}

impl HeldTags {
    pub fn start_fetch(&mut self) {
        if self.count == 0 {
            let (base, has_gap) = (self.base + self.slots.len() as u64, self.has_gap);
            *self = Self { base, has_gap, ..Self::default() };
        }
        self.fetches.push(self.slots.len());
    }

    pub fn hold(&mut self, tag: u64) {
        let index = tag.saturating_sub(self.base + 1) as usize;
        self.has_gap |= index != self.slots.len();
        self.slots.resize(index, SETTLED);
        self.slots.push(HELD);
        self.count += 1;
    }

    fn held_slot(&mut self, tag: u64) -> Option<&mut Slot> {
        let index = tag.checked_sub(self.base + 1)?;
        self.slots.get_mut(index as usize).filter(|slot| **slot != SETTLED)
    }

    pub fn holds(&mut self, tag: u64) -> bool {
        self.held_slot(tag).is_some()
    }

    /// Notes that the caller has this message.
    pub fn give(&mut self, tag: u64, digest: u64) {
        if let Some(slot) = self.held_slot(tag) {
            *slot = digest.max(HELD + 1);
        }
    }

    /// Forgets all the tags, and returns the digests of those that the caller has had.
    pub fn forget(&mut self) -> Vec<u64> {
        let slots = std::mem::replace(self, Self { has_gap: true, ..Self::default() }).slots;
        slots.into_iter().filter(|slot| *slot > HELD).collect()
    }

    /// Returns how many fetches still have a message that is held.
    pub fn open_fetches(&self) -> usize {
        let ends = self.fetches.iter().skip(1).copied().chain([self.slots.len()]);
        let fetches =
            self.fetches.iter().zip(ends).filter_map(|(start, end)| self.slots.get(*start..end));
        fetches.filter(|slots| slots.iter().any(|slot| *slot != SETTLED)).count()
    }

    /// Stops holding `tags`, and returns those that were still held, sorted.
    pub fn stop_holding(&mut self, mut tags: Vec<u64>) -> Vec<u64> {
        tags.sort_unstable();
        tags.retain(|tag| self.held_slot(*tag).map(|slot| *slot = SETTLED).is_some());
        self.count -= tags.len();
        tags
    }

    /// Returns the acks for `tags`, which have just been settled.
    pub fn acks(&self, tags: &[u64]) -> Vec<Ack> {
        let first_held = self.slots.iter().position(|slot| *slot != SETTLED);
        let clear_up_to = self.base + first_held.unwrap_or(self.slots.len()) as u64;
        let covered = tags.partition_point(|tag| !self.has_gap && *tag <= clear_up_to);
        let together = tags[..covered].last().map(|tag| Ack::UpTo(*tag));
        together.into_iter().chain(tags[covered..].iter().map(|tag| Ack::Only(*tag))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(tags: &[u64]) -> HeldTags {
        let mut held = HeldTags { base: 10, ..HeldTags::default() };
        held.start_fetch();
        tags.iter().for_each(|tag| held.hold(*tag));
        held
    }

    fn acknowledge(held: &mut HeldTags, tags: &[u64]) -> Vec<Ack> {
        let settled = held.stop_holding(tags.to_vec());
        held.acks(&settled)
    }

    #[test]
    fn one_ack_covers_a_run_only_when_nothing_before_it_is_held() {
        let mut held = holding(&[11, 12, 13, 14, 15, 16]);
        assert_eq!(acknowledge(&mut held, &[12, 11, 14]), [Ack::UpTo(12), Ack::Only(14)]);
        assert_eq!(acknowledge(&mut held, &[15, 13, 14, 99]), [Ack::UpTo(15)]);
        assert_eq!(held.count, 1);
    }

    #[test]
    fn a_delivery_that_was_never_seen_is_never_acknowledged() {
        assert_eq!(acknowledge(&mut holding(&[12, 13]), &[12, 13]), [Ack::Only(12), Ack::Only(13)]);
    }

    #[test]
    fn a_fetch_is_open_until_its_last_message_is_settled() {
        let mut held = holding(&[11, 12]);
        held.start_fetch();
        held.hold(13);
        let open = [11, 13, 12].map(|tag| (held.stop_holding(vec![tag]), held.open_fetches()).1);
        assert_eq!(open, [2, 1, 0]);
    }

    #[test]
    fn only_what_the_caller_has_and_has_not_removed_is_remembered() {
        let mut held = holding(&[11, 12, 13]);
        held.give(11, 70);
        held.give(12, 80);
        held.stop_holding(vec![11]);
        assert_eq!((held.forget(), held.count), (vec![80], 0));
    }
}
