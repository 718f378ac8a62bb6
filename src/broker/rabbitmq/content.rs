//! What both protocols have in common: a message as it is delivered, and as it is published.

use bytes::Bytes;
use lapin::BasicProperties;

use crate::model::Fields;

/// Headers that the broker sets anew on each delivery.
pub const CHANGED_BY_READING: [&str; 3] =
    [DELIVERY_COUNT, "x-acquired-count", "x-opt-rabbitmq-sent-time"];

pub const DELIVERY_COUNT: &str = "x-delivery-count";

/// A message as either protocol delivers it.
pub struct Content {
    pub exchange: String,
    pub key: String,
    pub headers: Fields,
    pub native: Fields,
    pub body: Bytes,
}

/// The name of the [restore note](super::restore) as an AMQP 1.0 annotation.
pub const NOTE_ANNOTATION: &str = "x-opt-dlqctl-parked";

/// A message as it is published, with its headers and properties.
pub enum WireMessage {
    Amqp091 {
        properties: Box<BasicProperties>,
        body: Bytes,
    },
    /// The whole message, encoded.
    Amqp10(Bytes),
}

impl WireMessage {
    /// Returns what counts against the broker's `max_message_size`.
    pub fn size(&self) -> usize {
        let (Self::Amqp091 { body: bytes, .. } | Self::Amqp10(bytes)) = self;
        bytes.len()
    }
}
