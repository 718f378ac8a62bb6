//! Holding a run to `--rate`.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

/// Sending in small steps keeps a consumer from seeing bursts.
const STEPS_PER_SECOND: f64 = 20.0;
/// Lost time is made up only this far, so that a pause is not followed by a flood.
const CATCH_UP: Duration = Duration::from_millis(100);

pub struct Rate {
    per_second: f64,
    next_at: Cell<Option<Instant>>,
}

impl Rate {
    pub fn new(per_second: f64) -> Self {
        Self { per_second, next_at: Cell::new(None) }
    }

    /// Gives the most messages to send at once.
    pub fn step(&self) -> usize {
        ((self.per_second / STEPS_PER_SECOND) as usize).max(1)
    }

    /// A scan may hold two seconds' worth of messages.
    pub fn read_ahead(&self) -> usize {
        ((self.per_second * 2.0) as usize).max(2)
    }

    /// Gives the time at which `count` more messages may go.
    pub fn reserve(&self, count: usize) -> Instant {
        let now = Instant::now();
        let due = self
            .next_at
            .get()
            .map_or(now, |next| next.max(now.checked_sub(CATCH_UP).unwrap_or(now)));
        self.next_at.set(Some(due + Duration::from_secs_f64(count as f64 / self.per_second)));
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_spaced_by_their_size() {
        let rate = Rate::new(0.01);
        let first = rate.reserve(3);
        assert_eq!(rate.reserve(1) - first, Duration::from_secs(300));
        assert_eq!((rate.step(), Rate::new(200.0).step()), (1, 10));
    }
}
