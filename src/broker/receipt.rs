//! What ties a sink's answer to the message that a scan handed out.

/// A scan's own number for a message that it handed out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Receipt(pub u64);
