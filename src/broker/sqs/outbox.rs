//! Packs the messages for one queue into requests, and runs many of those at once.
//!
//! Only one message of a FIFO group is under way at a time. SQS can fail one entry of a batch and
//! take the next, so two in one request could change places.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::oneshot;

use super::batch::ENTRIES;
use super::config::{LARGEST_MESSAGE, Queue};
use super::send::{SendEntry, Sender};
use crate::broker::Outcome;
use crate::sync::lock;

const REQUESTS_AT_ONCE: usize = 48;
/// With this many under way, a request that is not full waits to be filled.
const ENOUGH_REQUESTS: usize = 4;

pub const OUT_OF_ORDER: &str = "an earlier message of its FIFO group did not get through";

pub struct Item {
    pub entry: SendEntry,
    /// The message group, if the target is a FIFO queue.
    pub group: Option<Arc<str>>,
    pub outcome: oneshot::Sender<Outcome>,
}

pub struct Outbox {
    pub queue: Queue,
    sender: Arc<Sender>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ready: VecDeque<Item>,
    /// The messages that wait behind the one that is ready or under way, by group.
    behind: HashMap<Arc<str>, VecDeque<Item>>,
    /// Groups in which a message did not get through, so that none may follow it.
    broken: HashSet<Arc<str>>,
    requests: usize,
}

impl Outbox {
    pub fn new(queue: Queue, sender: Arc<Sender>) -> Arc<Self> {
        Arc::new(Self { queue, sender, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn post(self: &Arc<Self>, items: Vec<Item>) {
        let mut state = self.state();
        items.into_iter().for_each(|item| state.add(item));
        self.start_requests(&mut state);
    }

    fn start_requests(self: &Arc<Self>, state: &mut State) {
        while let Some(items) = state.next_request() {
            tokio::spawn(self.clone().deliver(items));
        }
    }

    async fn deliver(self: Arc<Self>, items: Vec<Item>) {
        let entries: Vec<&SendEntry> = items.iter().map(|item| &item.entry).collect();
        let outcomes = self.sender.send(&self.queue, &entries).await;
        let mut state = self.state();
        state.requests -= 1;
        items.into_iter().zip(outcomes).for_each(|(item, outcome)| state.finish(item, outcome));
        self.start_requests(&mut state);
    }
}

impl State {
    fn add(&mut self, item: Item) {
        let Some(group) = item.group.clone() else { return self.ready.push_back(item) };
        if self.broken.contains(&group) {
            return item.answer(Outcome::Rejected(OUT_OF_ORDER.into()));
        }
        match self.behind.entry(group) {
            Occupied(mut line) => line.get_mut().push_back(item),
            Vacant(line) => {
                line.insert(VecDeque::new());
                self.ready.push_back(item);
            }
        }
    }

    fn next_request(&mut self) -> Option<Vec<Item>> {
        let mut bytes = 0;
        let fits = |(index, item): &(usize, &Item)| {
            bytes += item.entry.size;
            *index == 0 || bytes <= LARGEST_MESSAGE
        };
        let count = self.ready.iter().take(ENTRIES).enumerate().take_while(fits).count();
        let full = count == ENTRIES || count < self.ready.len();
        if count == 0 || self.requests >= if full { REQUESTS_AT_ONCE } else { ENOUGH_REQUESTS } {
            return None;
        }
        self.requests += 1;
        Some(self.ready.drain(..count).collect())
    }

    fn finish(&mut self, item: Item, outcome: Outcome) {
        if let Some((group, mut line)) =
            item.group.as_ref().and_then(|it| self.behind.remove_entry(it))
        {
            if outcome != Outcome::Confirmed {
                self.broken.insert(group);
                let held_back = match outcome {
                    Outcome::Rejected(_) => Outcome::Rejected(OUT_OF_ORDER.into()),
                    _ => Outcome::NotSent,
                };
                line.into_iter().for_each(|later| later.answer(held_back.clone()));
            } else if let Some(next) = line.pop_front() {
                self.ready.push_back(next);
                self.behind.insert(group, line);
            }
        }
        item.answer(outcome);
    }
}

impl Item {
    fn answer(self, outcome: Outcome) {
        // Nobody listens once the run has been abandoned.
        let _ = self.outcome.send(outcome);
    }
}
