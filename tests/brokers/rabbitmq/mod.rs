//! RabbitMQ: the shared suite on classic and quorum DLQs, and this broker's own traps.

#![allow(dead_code)]

mod app;
mod fixture;

#[allow(unused_imports, reason = "for the shared suites")]
pub use app::MemoryLimit;
pub use fixture::{RabbitMq, RabbitMqQuorum};

conformance!(conformance, RabbitMq);
conformance!(conformance_quorum, RabbitMqQuorum);
