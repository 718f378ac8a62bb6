//! Messages that this process sent just after it opened a scan. Their timestamps are too close to
//! the scan's start to call, and some have no room for a stamp, but dead-lettering keeps their ids.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::model::Fingerprint;
use crate::sync::lock;

/// Sends are noted for this long after a scan opens. A later one is told by its timestamp.
const WINDOW: Duration = Duration::from_secs(4);

#[derive(Clone, Default)]
pub struct RecentSends(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    last_scan: Option<Instant>,
    sent: HashMap<Fingerprint, Instant>,
}

impl RecentSends {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    /// Notes that a scan opens now.
    pub fn watch(&self) -> Instant {
        *self.state().last_scan.insert(Instant::now())
    }

    pub fn add(&self, id: &str) {
        let mut state = self.state();
        if state.last_scan.is_some_and(|opened| opened.elapsed() < WINDOW) {
            state.sent.insert(Fingerprint::of_text(id), Instant::now());
        }
    }

    pub fn sent_since(&self, opened: Instant, id: Fingerprint) -> bool {
        self.state().sent.get(&id).is_some_and(|sent| *sent >= opened)
    }
}
