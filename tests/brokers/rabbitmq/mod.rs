//! RabbitMQ: the shared suite on classic and quorum DLQs, and this broker's own traps.

mod alarms;
mod amqp10;
mod app;
mod auditing;
mod bodies;
mod browsing;
mod cluster;
mod connecting;
#[cfg(feature = "s3")]
mod cookbook;
mod delivery_limit;
mod discovery;
mod dumps;
mod fidelity;
mod fixes;
mod fixture;
mod frameworks;
mod groups;
mod guards;
mod odd_messages;
mod operating;
mod prefixes;
mod protocols;
mod reading;
mod retrying;
mod rewriting;
mod routing;
mod searching;
mod setup;
mod shops;
mod targets;
mod versions;

#[allow(unused_imports, reason = "for the shared suites")]
pub use app::MemoryLimit;
pub use cluster::lose_node;
use fixture::{Clustered, Version3, Version3Quorum};
pub use fixture::{ClusteredQuorum, RabbitMq, RabbitMqQuorum};

conformance!(conformance, RabbitMq);
conformance!(conformance_quorum, RabbitMqQuorum);
conformance!(conformance_cluster, Clustered);
conformance!(conformance_cluster_quorum, ClusteredQuorum);
conformance!(conformance_v3, Version3);
conformance!(conformance_v3_quorum, Version3Quorum);
