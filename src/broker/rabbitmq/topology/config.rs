//! Everything that `list`, `audit` and `setup` know about a vhost, as plain data.

use std::collections::BTreeMap;

pub use super::exchange::{Binding, Exchange};
pub use super::policy::{Policies, Policy};
pub use super::queue::{Queue, QueueType};
pub use super::routing::{Routed, Topology, is_wildcard};

#[derive(Debug, Default)]
pub struct Configuration {
    pub vhost: String,
    /// The management API's URL without credentials, and the user that it knows us as.
    pub management_url: String,
    pub user: String,
    pub queues: BTreeMap<String, Queue>,
    pub topology: Topology,
    pub policies: Policies,
}
