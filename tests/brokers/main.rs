//! Tests against real brokers. Plain `cargo test` ignores them; `scripts/test` runs them.

#[cfg(any(feature = "hornetq", feature = "kafka", feature = "rocketmq"))]
mod application;
mod bucket;
#[macro_use]
mod conformance;
mod faults;
mod fixture;
mod frameworks;
mod relay;
#[cfg(any(feature = "rabbitmq", feature = "sqs"))]
mod shop;
#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "apsaramq")]
mod apsaramq;
#[cfg(feature = "artemis")]
mod artemis;
#[cfg(feature = "hornetq")]
mod hornetq;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
#[cfg(feature = "rocketmq")]
mod rocketmq;
#[cfg(all(feature = "s3", feature = "rabbitmq"))]
mod s3;
#[cfg(feature = "sqs")]
mod sqs;
