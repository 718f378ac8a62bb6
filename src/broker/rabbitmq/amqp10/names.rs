//! RabbitMQ's names for annotations and addresses in AMQP 1.0.

use crate::broker::rabbitmq::topology::management::escape;

/// The annotation that stands for the `CC` header.
pub const CC: &str = "x-cc";

/// The annotation that stands for the `x-death` header.
pub const DEATHS: &str = "x-opt-deaths";

pub const EXCHANGE: &str = "x-exchange";

pub const ROUTING_KEY: &str = "x-routing-key";

pub fn queue_address(queue: &str) -> String {
    format!("/queues/{}", escape(queue))
}
