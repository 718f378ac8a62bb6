//! The threads that read and write archives.

use std::thread::JoinHandle;

use crate::error::{Error, Result};

/// Starts a thread outside the runtime. One of the runtime's would hold up the exit for as long as
/// it is blocked on a pipe.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(work);
    spawned.map_err(|cause| Error::failed(format!("cannot start a thread: {cause}")))
}
