//! Locking a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic elsewhere must not keep a run from settling what it has in flight.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
