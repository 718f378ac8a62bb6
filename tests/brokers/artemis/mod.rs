//! Artemis, with a real JMS producer and consumer.

mod fixture;
mod jms;

pub use fixture::Artemis;

conformance!(conformance, Artemis);
