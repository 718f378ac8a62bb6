//! Ctrl-C and SIGTERM, as a request to stop cleanly.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct Interrupt {
    token: CancellationToken,
    exit_code: Arc<OnceLock<u8>>,
}

impl Interrupt {
    pub fn raise(&self, exit_code: u8) {
        self.exit_code.get_or_init(|| exit_code);
        self.token.cancel();
    }

    /// Gives 130 or 143 once the interrupt has been raised.
    pub fn exit_code(&self) -> Option<u8> {
        self.exit_code.get().copied()
    }

    /// Runs `work`, or drops it and gives `None` on an interrupt.
    pub async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.token.run_until_cancelled(work).await
    }

    /// Runs work that holds nothing, and so can simply be dropped on an interrupt.
    pub async fn or_fail<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.unless_raised(work).await.unwrap_or_else(|| Err(Error::failed("interrupted")))
    }

    /// Runs a read that may wait for ever, as on a pipe or a terminal, on another thread.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        self.or_fail(async { tokio::task::spawn_blocking(work).await.map_err(Error::failed) }).await
    }

    /// Gives a token that an interrupt cancels too.
    pub(super) fn child(&self) -> CancellationToken {
        self.token.child_token()
    }
}
