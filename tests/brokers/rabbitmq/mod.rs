//! RabbitMQ: the shared suite on classic and quorum DLQs, and this broker's own traps.

mod alarms;
mod app;
mod auditing;
mod connecting;
mod delivery_limit;
mod fidelity;
mod fixture;
mod reading;
mod relay;
mod routing;
mod setup;
mod targets;

#[allow(unused_imports, reason = "for the shared suites")]
pub use app::MemoryLimit;
pub use fixture::{RabbitMq, RabbitMqQuorum};

conformance!(conformance, RabbitMq);
conformance!(conformance_quorum, RabbitMqQuorum);
