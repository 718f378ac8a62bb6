//! Giving a work queue safe dead-lettering.

use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::error::Result;

/// What `setup` is asked to do. An adapter answers an option that its broker lacks with a usage
/// error.
#[derive(Debug, Clone, Default)]
pub struct SetupRequest {
    /// The work queue or consumer group.
    pub queue: String,
    /// The DLQ's name, instead of the adapter's choice.
    pub dlq: Option<String>,
    /// The number of deliveries before a message is dead-lettered.
    pub max_attempts: Option<u32>,
    /// How long to wait between attempts.
    pub retry: Option<Duration>,
    /// Whether to also catch what the queue's exchanges cannot route.
    pub alternate_exchange: bool,
}

pub struct Change {
    /// What the change does, such as `create queue "orders.dlq" (quorum, no delivery limit)`.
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
