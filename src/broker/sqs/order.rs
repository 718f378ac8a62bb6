//! Keeps each FIFO group's messages in order while other groups are sent at the same time.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::{CancellationToken, DropGuard};

/// A target and a message group.
pub type Lane = (Arc<str>, Arc<str>);

#[derive(Default)]
pub struct Order {
    /// The end of each lane's latest request.
    latest: HashMap<Lane, CancellationToken>,
    pub broken: Broken,
}

/// Lanes in which a message did not get through, so that none may follow it.
#[derive(Clone, Default)]
pub struct Broken(Arc<Mutex<HashSet<Lane>>>);

impl Broken {
    pub fn lanes(&self) -> MutexGuard<'_, HashSet<Lane>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A request's place in its lanes. Dropping it lets the next go.
pub struct Turn {
    after: Vec<CancellationToken>,
    _done: DropGuard,
}

impl Turn {
    pub async fn wait(&self) {
        for earlier in &self.after {
            earlier.cancelled().await;
        }
    }
}

impl Order {
    pub fn turn<'a>(&mut self, lanes: impl Iterator<Item = &'a Lane>) -> Turn {
        let done = CancellationToken::new();
        let lanes: HashSet<&Lane> = lanes.collect();
        let after = lanes.into_iter().filter_map(|it| self.latest.insert(it.clone(), done.clone()));
        Turn { after: after.collect(), _done: done.drop_guard() }
    }

    pub fn forget_finished(&mut self) {
        self.latest.retain(|_, done| !done.is_cancelled());
    }
}
