//! Finding out which protocol shows all of each message.
//!
//! Each protocol's view drops something of the other's messages, and nothing marks them. So a scan
//! works in rounds. It takes messages over AMQP 1.0 and keeps those that are certainly 1.0. It hands
//! the others back as *vetted*, and takes those again over 0-9-1.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::broker::rabbitmq::amqp10::{
    Message, has_binary_text, is_amqp10, project, to_letter, with_body,
};
use crate::broker::rabbitmq::cluster::Cluster;
use crate::broker::rabbitmq::convert::{Converter, Read};
use crate::broker::rabbitmq::dialer::CLIENT_NAME;
use crate::broker::rabbitmq::digest::{DigestCounts, digest};
use crate::broker::rabbitmq::options::PublishedIn;
use crate::broker::rabbitmq::topology::queue::{Queue, QueueType};
use crate::model::{DeadLetter, Fields, Value};

/// A DLQ of up to this depth has every message checked.
const SHALLOW: u64 = 10_000;
const SAMPLE: u64 = 1000;
/// The most memory for the 1.0 views of vetted messages, which are kept without their bodies.
const VIEW_BYTES: usize = 32 << 20;
/// The list of connections can be slow on a large broker. Without it, every message is checked.
const CONNECTIONS_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckScope {
    /// There can be no 1.0 message, or no 1.0 link can be used.
    Never,
    /// A sample showed no 1.0 message. Any later sign of one turns the check on again.
    Suspended,
    /// This many more messages are sampled.
    Sample(u64),
    All,
}

impl CheckScope {
    pub async fn of(cluster: &Cluster, queue: &Queue, depth: u64) -> Self {
        match cluster.options.published_in {
            // A 1.0 link is a consumer, whose leaving would delete the queue.
            _ if !cluster.speaks_amqp10() || queue.auto_delete => Self::Never,
            Some(PublishedIn::Amqp091) => Self::Never,
            None if depth > SHALLOW && !may_have_amqp10_clients(cluster).await => {
                Self::Sample(SAMPLE)
            }
            _ => Self::All,
        }
    }

    pub fn is_checking(self) -> bool {
        matches!(self, Self::Sample(_) | Self::All)
    }
}

async fn may_have_amqp10_clients(cluster: &Cluster) -> bool {
    #[derive(Deserialize)]
    struct Connection {
        #[serde(default)]
        protocol: String,
        #[serde(default)]
        client_properties: Json,
    }
    let asking =
        cluster.management.connections::<Connection>("protocol,client_properties.connection_name");
    let Ok(Ok(connections)) = tokio::time::timeout(CONNECTIONS_PATIENCE, asking).await else {
        return true;
    };
    connections.iter().any(|connection| {
        connection.protocol.ends_with("AMQP 1-0")
            && connection.client_properties["connection_name"] != CLIENT_NAME
    })
}

/// The 1.0 view of a vetted message, up to its body.
struct View {
    head: Box<[u8]>,
    has_binary_text: bool,
}

/// The messages that this round has vetted, and that have not yet come over 0-9-1.
#[derive(Default)]
pub struct Vetted {
    digests: DigestCounts,
    /// The messages' sizes, in the order in which they should come.
    sizes: VecDeque<u32>,
    views: HashMap<u64, VecDeque<View>>,
    view_bytes: usize,
    /// How many of them must be renewed.
    pub worn: u64,
}

impl Vetted {
    pub fn len(&self) -> usize {
        self.sizes.len()
    }

    /// Returns how many of the next ones fit in `bytes`, at least one.
    pub fn fitting(&self, bytes: usize) -> usize {
        let mut left = bytes;
        let fits =
            |size: &&u32| left.checked_sub(**size as usize + 1024).map(|it| left = it).is_some();
        self.sizes.iter().take_while(fits).count().max(1)
    }

    /// `message` is not native, and was parsed from `wire`. `may_renew` keeps its view.
    pub fn add(&mut self, message: &Message<'_>, wire: &[u8], may_renew: bool) {
        let priority = message.header("priority").and_then(|priority| priority.number());
        let digest = digest(message.plain_body().unwrap_or_default(), priority);
        self.digests.add(digest);
        self.sizes.push_back(wire.len().try_into().unwrap_or(u32::MAX));
        let has_binary_text = has_binary_text(message);
        if has_binary_text || (may_renew && self.view_bytes < VIEW_BYTES) {
            let head = &wire[..wire.len() - message.body_and_footer.len()];
            self.view_bytes += head.len();
            self.views
                .entry(digest)
                .or_default()
                .push_back(View { head: head.into(), has_binary_text });
        }
    }

    /// Returns whether a message that came over 0-9-1 is one of the vetted ones.
    ///
    /// If the broker would show its 1.0 view to a 0-9-1 consumer as just this, then the 1.0 view is
    /// all of it too. A copy of that view then changes nothing for a consumer of either protocol,
    /// so `read` gets it where it `will_be_renewed`.
    pub fn take(&mut self, read: &mut Read, converter: &Converter, will_be_renewed: bool) -> bool {
        let digest = read.digest;
        if !self.digests.take(digest) {
            return false;
        }
        self.sizes.pop_front();
        let view = self.views.get_mut(&digest).and_then(VecDeque::pop_front);
        let Some(view) = view.filter(|view| will_be_renewed || view.has_binary_text) else {
            return true;
        };
        let wire: Bytes = with_body(&view.head, &read.letter.body).into();
        let message = Message::parse(&wire);
        let shown = project(&message, read.letter.body.clone(), QueueType::Quorum);
        if converter.read_content(read.tag, shown).letter == read.letter {
            if view.has_binary_text {
                read.letter = converter.read_content(read.tag, to_letter(&message, &wire)).letter;
            }
            read.amqp10 = Some(wire.clone());
        }
        true
    }
}

/// Whether a 0-9-1 view shows traces of a conversion from AMQP 1.0.
pub fn hints_at_amqp10(Read { letter, mark, .. }: &Read) -> bool {
    let is_trace = |name: &str| {
        name.starts_with("x-opt-") || ["x-message-id", "x-correlation-id"].contains(&name)
    };
    mark.is_amqp10
        || letter.native.text("type") == Some("amqp-1.0")
        || letter.headers.iter().any(|(name, _)| is_trace(name))
}

/// Returns whether a 0-9-1 view has something that no conversion from AMQP 1.0 produces. That
/// includes all that the broker fails to convert the other way (`mc_amqpl:convert_to`).
pub fn is_only_amqp091(letter: &DeadLetter) -> bool {
    let is_false_uuid = |name| {
        let id = letter.native.text(name).and_then(|id| id.strip_prefix("urn:uuid:"));
        id.is_some_and(|id| id.len() == 36 && id.split('-').any(|part| !is_hex(part)))
    };
    let is_false_amqp10_body = || {
        letter.native.text("type") == Some("amqp-1.0") && Message::parse(&letter.body).is_malformed
    };
    !is_amqp10(letter)
        && (letter.is_lossy()
            || has_decimal(&letter.headers)
            || ["message_id", "correlation_id"].into_iter().any(is_false_uuid)
            || is_false_amqp10_body())
}

fn is_hex(text: &str) -> bool {
    text.len().is_multiple_of(2) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn has_decimal(fields: &Fields) -> bool {
    fn holds_one(value: &Value) -> bool {
        match value {
            Value::Decimal { .. } => true,
            Value::Array(items) => items.iter().any(holds_one),
            Value::Table(fields) => has_decimal(fields),
            _ => false,
        }
    }
    fields.iter().any(|(_, value)| holds_one(value))
}
