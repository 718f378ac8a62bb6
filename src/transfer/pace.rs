//! Holding a run to `--rate`.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

/// Sending in small steps keeps a consumer from seeing bursts.
const STEPS_PER_SECOND: f64 = 20.0;
/// Lost time is made up only this far, so that a pause is not followed by a flood.
const CATCH_UP: Duration = Duration::from_millis(100);

pub(super) struct Pace {
    per_second: f64,
    next_at: Cell<Option<Instant>>,
}

impl Pace {
    pub fn new(per_second: f64) -> Self {
        Self { per_second, next_at: Cell::new(None) }
    }

    /// The most messages to send at once.
    pub fn step(&self) -> usize {
        ((self.per_second / STEPS_PER_SECOND) as usize).max(1)
    }

    /// Two seconds' worth.
    pub fn read_ahead(&self) -> usize {
        ((self.per_second * 2.0) as usize).max(2)
    }

    /// When `count` more messages may go.
    pub fn book(&self, count: usize) -> Instant {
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
        let pace = Pace::new(0.01);
        let first = pace.book(3);
        assert_eq!(pace.book(1) - first, Duration::from_secs(300));
        assert_eq!((pace.step(), Pace::new(200.0).step()), (1, 10));
    }
}
