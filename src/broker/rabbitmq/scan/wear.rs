//! How often a quorum queue has had a message handed back, going by its AMQP 1.0 view.
//!
//! On its first delivery a dead letter shows the count that it had in the quorum queue where it
//! died. Up to RabbitMQ 4.2 that is only for show, and the DLQ counts from zero.

use std::collections::HashMap;
use std::sync::Arc;

use crate::broker::rabbitmq::amqp10::Message;
use crate::broker::rabbitmq::cluster::Cluster;
use crate::broker::rabbitmq::content::DELIVERY_COUNT;
use crate::broker::rabbitmq::topology::queue::{Queue, QueueType};
use crate::model::Value;

/// A DLQ rarely has more queues that feed it. Each costs a question.
const MAX_SOURCES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wear {
    /// It has never been handed back.
    None,
    /// The count is probably from the queue where it died.
    Inherited(u64),
    Returns(u64),
}

impl Wear {
    /// The count to reckon with. One above `limit` is not the DLQ's own, or it would have gone.
    pub fn returns(self, limit: u64) -> u64 {
        match self {
            Self::None => 0,
            Self::Inherited(count) if count > limit => 0,
            Self::Inherited(count) | Self::Returns(count) => count,
        }
    }
}

pub struct WearGauge {
    cluster: Arc<Cluster>,
    /// The quorum queues that messages died in, by name. Other queues are `None`.
    sources: HashMap<String, Option<Queue>>,
}

impl WearGauge {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, sources: HashMap::new() }
    }

    pub async fn measure(&mut self, message: &Message<'_>) -> Wear {
        let is_first =
            message.header("first_acquirer").is_some_and(|it| it.to_value() == Value::Bool(true));
        let count = message.annotation(DELIVERY_COUNT).and_then(|count| count.number());
        // On a first delivery the annotation is the publisher's own.
        let Some(count) = count.filter(|_| !is_first) else { return Wear::None };
        // The header goes on from the inherited count, and the annotation starts afresh.
        let is_unchanged =
            message.header("delivery_count").and_then(|it| it.number()) == Some(count);
        let count = count.unsigned_abs();
        let is_inherited = match message.last_death() {
            _ if !is_unchanged || !self.cluster.is_before((4, 3, 0)) => false,
            Some((queue, "rejected")) => self.quorum_queue(queue).await.is_some(),
            Some((queue, "delivery_limit")) => {
                self.quorum_queue(queue).await.and_then(Queue::delivery_limit)
                    == count.checked_sub(1)
            }
            _ => false,
        };
        if is_inherited { Wear::Inherited(count) } else { Wear::Returns(count) }
    }

    async fn quorum_queue(&mut self, name: &str) -> Option<&Queue> {
        if !self.sources.contains_key(name) && self.sources.len() < MAX_SOURCES {
            let queue = self.cluster.queue(name).await.ok();
            self.sources.insert(name.into(), queue.filter(|queue| queue.kind == QueueType::Quorum));
        }
        self.sources.get(name)?.as_ref()
    }
}
