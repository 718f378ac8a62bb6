//! Getting past messages that the broker cannot convert.
//!
//! The broker ends a 0-9-1 connection over a UUID, and a 1.0 connection over a decimal header. It
//! hands back all that the connection held, and does not say which message it was. So after such a
//! crash each fetch gets a connection of its own, and the messages of a fetch that crashes are
//! tried again in smaller fetches of the other protocol. In the end each is held by a connection
//! that can carry it.

use std::collections::VecDeque;

use super::holder::Protocol;

/// The largest prefetch of a 0-9-1 consumer.
pub const MOST_AT_ONCE: u64 = u16::MAX as u64;
/// The protocol and the fetch size of each try. The first takes all at once, so that a quorum
/// queue has had them all back after a crash, and each later crash sends its fetch to the very
/// end.
const TRIES: [(Protocol, u64); 5] = [
    (Protocol::Amqp091, MOST_AT_ONCE),
    (Protocol::Amqp10, 256),
    (Protocol::Amqp091, 16),
    (Protocol::Amqp10, 1),
    (Protocol::Amqp091, 1),
];

pub struct Isolation {
    /// Runs of messages in the queue's order: how often each has crashed, and how many there are.
    runs: VecDeque<(usize, u64)>,
    /// A quorum queue puts what it gets back behind the rest, and a classic queue where it was.
    returns_to_the_end: bool,
    /// The most crashes that any one message has been in.
    pub most_crashes: usize,
}

impl Isolation {
    pub fn new(messages: u64, returns_to_the_end: bool) -> Self {
        Self { runs: [(0, messages)].into(), returns_to_the_end, most_crashes: 0 }
    }

    /// Returns the protocol and the size of the next fetch. It returns `None` once all are held,
    /// and for a message that has crashed both protocols.
    pub fn next_fetch(&self) -> Option<(Protocol, u64)> {
        let (crashes, count) = self.runs.front()?;
        TRIES.get(*crashes).map(|(protocol, size)| (*protocol, *size.min(count)))
    }

    /// Notes a fetch that did not crash, and returns how often its messages had crashed before.
    pub fn fetch_passed(&mut self, size: u64) -> usize {
        let Some((crashes, count)) = self.runs.pop_front() else { return 0 };
        if count > size {
            self.runs.push_front((crashes, count - size));
        }
        crashes
    }

    pub fn fetch_crashed(&mut self, size: u64) {
        let run = (self.fetch_passed(size) + 1, size);
        self.most_crashes = self.most_crashes.max(run.0);
        if self.returns_to_the_end { self.runs.push_back(run) } else { self.runs.push_front(run) }
    }

    pub fn has_failed(&self) -> bool {
        self.most_crashes == TRIES.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_mix_is_sifted_with_at_most_four_crashes_for_each_message() {
        let mut random = fastrand::Rng::with_seed(1);
        for case in 0..400 {
            let (returns_to_the_end, odds) = (case % 2 == 0, random.usize(2..600));
            let crashing = [Some(Protocol::Amqp091), Some(Protocol::Amqp10)];
            let count = random.usize(1..2000);
            let message = |_| (crashing.get(random.usize(..odds)).copied().flatten(), 0);
            let mut queue: VecDeque<(Option<Protocol>, usize)> = (0..count).map(message).collect();
            let mut isolation = Isolation::new(count as u64, returns_to_the_end);
            while let Some((protocol, size)) = isolation.next_fetch() {
                let fetch = ..size as usize;
                if queue.range(fetch).any(|(crashes, _)| *crashes == Some(protocol)) {
                    queue.range_mut(fetch).for_each(|(_, charged)| *charged += 1);
                    queue.rotate_left(if returns_to_the_end { fetch.end } else { 0 });
                    isolation.fetch_crashed(size);
                } else {
                    assert!(
                        queue.drain(fetch).all(|(_, charged)| charged <= isolation.most_crashes)
                    );
                    isolation.fetch_passed(size);
                }
            }
            assert!(queue.is_empty() && isolation.most_crashes <= 4, "case {case}");
        }
    }
}
