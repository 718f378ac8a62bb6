//! Giving a work queue safe dead-lettering.

use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::error::Result;

/// An adapter answers an option that its broker lacks with a usage error.
#[derive(Debug, Clone, Default)]
pub struct SetupRequest {
    /// The work queue or consumer group.
    pub queue: String,
    /// The DLQ's name, instead of the adapter's choice.
    pub dlq: Option<String>,
    /// Deliveries before a message is dead-lettered.
    pub max_attempts: Option<u32>,
    /// Wait this long between attempts.
    pub retry: Option<Duration>,
    /// Also catch what the queue's exchanges cannot route.
    pub alternate_exchange: bool,
}

pub struct Change {
    /// Such as `create queue "orders.dlq" (quorum, no delivery limit)`.
    pub description: String,
    action: BoxFuture<'static, Result<()>>,
}

impl Change {
    pub fn new(
        description: impl Into<String>,
        action: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Self {
        Self { description: description.into(), action: Box::pin(action) }
    }

    pub async fn apply(self) -> Result<()> {
        self.action.await
    }
}
