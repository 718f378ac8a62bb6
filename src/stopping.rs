//! Whether the process has been asked to stop, for blocking waits, which cannot await an interrupt.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// A blocking wait looks at [`is_requested`] this often.
pub const POLL: Duration = Duration::from_millis(50);

static REQUESTED: AtomicBool = AtomicBool::new(false);

pub fn request() {
    REQUESTED.store(true, Ordering::Relaxed);
}

pub fn is_requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
