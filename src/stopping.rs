//! Whether the process has been asked to stop, for blocking waits, which cannot await an interrupt.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// A blocking wait checks for a request this often.
pub const POLL: Duration = Duration::from_millis(50);
/// Ordinary work finishes its batch within this time.
const WIND_DOWN: Duration = Duration::from_millis(300);

static REQUESTED_AT: OnceLock<Instant> = OnceLock::new();

pub fn request() {
    REQUESTED_AT.get_or_init(Instant::now);
}

pub fn is_requested() -> bool {
    REQUESTED_AT.get().is_some()
}

/// Returns true once work that began before the request should be abandoned.
pub fn is_overdue() -> bool {
    REQUESTED_AT.get().is_some_and(|at| at.elapsed() > WIND_DOWN)
}
