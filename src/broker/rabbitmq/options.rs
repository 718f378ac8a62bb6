//! Flags that only RabbitMQ has.

use std::str::FromStr;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct RabbitMqOptions {
    /// The quorum DLQ's delivery limit, for when the management API cannot tell
    #[arg(long, global = true, value_name = "N|none", help_heading = "RabbitMQ")]
    pub delivery_limit: Option<Limit>,

    /// The target queue's max-length, for when the management API cannot tell
    #[arg(long, global = true, value_name = "N|none", help_heading = "RabbitMQ")]
    pub max_length: Option<Limit>,

    /// The most broker memory to spend on messages that a scan holds [default: what the broker
    /// has free, or 1024 if it does not say]
    #[arg(long, global = true, value_name = "MIB", help_heading = "RabbitMQ")]
    pub max_held: Option<u32>,

    /// The protocol that the DLQ's messages were published in [default: check each message of a DLQ
    /// of up to 10,000, and a sample of a deeper one]
    #[arg(long, global = true, value_name = "PROTOCOL", help_heading = "RabbitMQ")]
    pub published_in: Option<PublishedIn>,

    /// Read a quorum DLQ even where its delivery limit may delete messages
    #[arg(long, global = true, help_heading = "RabbitMQ")]
    pub risk_delivery_limit: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum PublishedIn {
    /// Check each message, however deep the DLQ is
    #[value(alias = "1.0")]
    Any,
    /// Check none. A message that was published over AMQP 1.0 can lose fields
    #[value(name = "0-9-1")]
    Amqp091,
}

/// A limit that the user vouches for. `Limit(None)` says that there is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit(pub Option<u64>);

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if ["none", "unlimited"].iter().any(|word| word.eq_ignore_ascii_case(text)) {
            return Ok(Self(None));
        }
        text.parse().map(|limit| Self(Some(limit))).map_err(|_| "give a whole number, or none")
    }
}
