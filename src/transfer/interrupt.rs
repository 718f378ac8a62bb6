//! Ctrl-C and SIGTERM, as a request to stop cleanly.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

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

    /// 130 or 143, once raised.
    pub fn exit_code(&self) -> Option<u8> {
        self.exit_code.get().copied()
    }

    /// Runs `work`, or drops it and gives `None` on an interrupt.
    pub async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.token.run_until_cancelled(work).await
    }

    /// A token that an interrupt cancels too.
    pub(super) fn child(&self) -> CancellationToken {
        self.token.child_token()
    }
}
