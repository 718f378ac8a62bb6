//! A vhost's queues, exchanges and policies, and the management API that reports them.

pub mod cluster_name;
pub mod config;
pub mod exchange;
pub mod management;
pub mod policy;
pub mod queue;
pub mod routing;
