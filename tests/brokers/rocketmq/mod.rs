//! Apache RocketMQ 5.x and 4.9, with dead letters made by failing Java consumers.

mod client;
mod fixture;

pub use fixture::{RocketMq, RocketMq4};

conformance!(conformance, RocketMq);
conformance!(conformance_4, RocketMq4);
