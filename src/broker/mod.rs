//! The DLQ trait and its adapters.
//!
//! Adapters move bytes. They never filter, print or decide to delete: `transfer` does that, once.

mod address;
#[cfg(any(feature = "artemis", feature = "rabbitmq"))]
mod amqp_values;
mod declared;
#[cfg(any(
    feature = "artemis",
    feature = "hornetq",
    feature = "kafka",
    feature = "rabbitmq",
    feature = "rocketmq"
))]
mod dial;
pub mod globs;
pub mod naming;
mod receipt;
mod recycler;
mod rescue;
mod scan;
mod settings;
mod setup;
mod sink;
pub mod tls;
mod watch;

#[cfg(feature = "apsaramq")]
pub mod apsaramq;
#[cfg(feature = "artemis")]
pub mod artemis;
#[cfg(feature = "hornetq")]
pub mod hornetq;
#[cfg(any(feature = "artemis", feature = "hornetq"))]
pub mod jms;
#[cfg(feature = "kafka")]
pub mod kafka;
#[cfg(feature = "rabbitmq")]
pub mod rabbitmq;
#[cfg(feature = "rocketmq")]
pub mod rocketmq;
#[cfg(feature = "sqs")]
pub mod sqs;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use address::{Address, Secret};
pub use declared::DeclaredDlq;
pub use receipt::Receipt;
pub use recycler::Recycler;
pub use rescue::Rescue;
pub use scan::{
    Batch, BatchRoom, Damaged, Held, Hints, Scan, ScanInfo, ScanOptions, Secured, Step, Verdict,
};
pub use settings::{AdapterOptions, Settings};
pub use setup::{Change, Repair, SetupRequest};
pub use sink::{BatchOutcome, Outcome, Outgoing, Pending, Prepared, Purpose, Sink, SinkOptions};
pub use watch::{Load, Progress, Watch};

use crate::error::{Error, Result};
use crate::model::{BrokerKind, Millis};

/// How long an adapter waits for a connection.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an adapter waits for any one answer. No call may hang on a stalled connection.
pub const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// A connected broker. No misspelt name creates a queue, topic or group on it.
///
/// [`Scan::remove`], [`Sink::send`] and [`Change::apply`] change what it holds. A scan changes it
/// in one case only: where the queue deletes a message that is read too often, the scan replaces
/// the message with an exact copy first. That takes [`ScanOptions::rescue`].
#[async_trait]
pub trait Broker: Send + Sync {
    fn kind(&self) -> BrokerKind;

    /// Returns a URL without credentials that is the same in every run, for the journal and for
    /// messages.
    fn identity(&self) -> String;

    /// Returns the account that owns `queue`, where queues of several accounts share one identity
    /// and so can share a name.
    async fn account(&self, _queue: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// Returns [`Settings::read_only`]. No job sends to such a broker, or removes from it.
    fn is_read_only(&self) -> bool;

    /// Returns what the broker calls itself, at any address. It tells a dead letter from its
    /// restored copy on another broker, so it may be empty where such a copy gets a record of its
    /// own.
    async fn cluster(&self) -> Result<String> {
        Ok(String::new())
    }

    /// Lists every DLQ by name, also one that is down. It takes no message.
    async fn list(&self) -> Result<Listing>;

    /// Names every queue that could be read as a DLQ, for a glob to match.
    async fn queues(&self) -> Result<Vec<String>> {
        Ok(self.list().await?.dlqs.into_iter().map(|dlq| dlq.name).collect())
    }

    /// Says whether the queue that `name` would be read from is really a DLQ. The default suits a
    /// broker on which no other queue can be named.
    async fn role(&self, _name: &str) -> Result<Role> {
        Ok(Role::Dlq)
    }

    /// Describes one DLQ, given any name that the broker accepts for it. It takes no message.
    async fn describe(&self, dlq: &str) -> Result<Dlq>;

    /// Says whether a [`Dlq::depth`] may count what is no dead letter, so that only a scan can tell.
    fn may_overcount(&self) -> bool {
        false
    }

    /// Returns [`Dlq::name`] alone. An adapter overrides this where it costs less than `describe`.
    async fn dlq_name(&self, dlq: &str) -> Result<String> {
        Ok(self.describe(dlq).await?.name)
    }

    /// Returns the name of the DLQ that `group` dead-letters to, from the broker's configuration.
    async fn dlq_of(&self, group: &str) -> Result<String>;

    /// Returns `group` as [`DeadLetter::group`](crate::model::DeadLetter::group) spells it, where
    /// users have more than one way to name it.
    fn group_name(&self, group: &str) -> String {
        group.to_owned()
    }

    /// Says whether `target` is one of several ways to the consumers of `topic`, among which the sink
    /// may choose otherwise on another day. The journal counts a copy there as one to `topic`.
    fn is_retry_topic(&self, _target: &str, _topic: &str) -> bool {
        false
    }

    /// Returns the batch size that suits this broker. It applies unless the operator gives a size.
    fn batch_size(&self) -> usize {
        ScanOptions::BATCH_SIZE
    }

    /// Refuses if reading `dlq` would do harm. Takes no message before the first [`Scan::next`].
    async fn scan(&self, dlq: &str, options: ScanOptions) -> Result<Box<dyn Scan>>;

    /// Fails if [`SinkOptions::to`] names something that does not exist.
    async fn sink(&self, options: SinkOptions) -> Result<Box<dyn Sink>>;

    /// Returns how busy a target that [`Sink::prepare`] named is now. It must be cheap enough to
    /// ask ten times a second.
    async fn load(&self, target: &str) -> Result<Load>;

    /// Starts following a target that [`Sink::prepare`] named, for `--canary` and `--max-bounce`.
    async fn watch(&self, target: &str) -> Result<Box<dyn Watch>> {
        Err(Error::refused(format!("cannot watch what becomes of the messages in {target:?}"))
            .hint("leave out --canary and --max-bounce"))
    }

    /// Gives access to the broker's configuration, for `audit` and `setup`.
    fn admin(&self) -> Result<&dyn Admin> {
        Err(Error::usage(format!(
            "cannot audit or set up {}: dlqctl has no rules for it",
            self.kind()
        ))
        .hint("check its dead-letter settings with the broker's own tools"))
    }

    /// Says goodbye, so that the broker logs no lost connection. It is called once, last.
    async fn close(&self) {}
}

/// Reads and changes how a broker dead-letters. An adapter can move messages without it.
#[async_trait]
pub trait Admin: Send + Sync {
    /// Collects everything that the audit rules need. Takes no message.
    async fn configuration(&self) -> Result<Configuration>;

    /// Lists, in order, the changes that would give a work queue safe dead-lettering. The list is
    /// empty if it has that already. No change deletes or recreates a queue.
    async fn plan_setup(&self, request: &SetupRequest) -> Result<Vec<Change>>;
}

#[derive(Debug, Clone)]
pub struct Listing {
    pub dlqs: Vec<Dlq>,
    pub verdict: Verdict,
}

/// What is known about one DLQ. `None` always means "cannot be known", never "zero" or "fine".
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Dlq {
    pub name: String,
    /// The broker's word for this type of queue, such as `quorum` or `fifo`.
    pub kind: String,
    /// The number of messages, including those that consumers hold.
    pub depth: Option<u64>,
    /// Why there is no depth, where the adapter can say.
    pub unknown_depth: Option<UnknownDepth>,
    pub groups: Vec<String>,
    /// Only a glob, or a name that a work queue may have too, says that it is a DLQ. No job over many
    /// DLQs removes or resends from it unasked.
    pub is_guess: bool,
    pub retention: Retention,
    /// Its messages may expire by TTLs of their own, whatever its retention.
    pub may_have_own_ttls: bool,
    /// A scan knows its exact depth, and one that stops early leaves its order as it was.
    pub may_be_sampled: bool,
    /// When the oldest dead letter died, where that can be learnt without taking it.
    pub oldest_at: Option<Millis>,
    /// When the first dead letter may be deleted, where that can be learnt without taking it.
    pub next_expiry: Option<Millis>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnknownDepth {
    pub at_least: u64,
    pub why: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Retention {
    #[default]
    Unknown,
    /// The queue sets no limit.
    Forever,
    For(Duration),
}

/// What a queue is for, as far as the broker shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// It is a DLQ, or nothing says that it is not.
    Dlq,
    /// It is no DLQ that [`Broker::list`] finds, and it has a DLQ of its own or consumers.
    Work { dlq: Option<String> },
    /// Its messages go on to `next` by themselves, after a delay. If that is `None`, each goes to the
    /// queue that its routing key names.
    Delay { next: Option<String> },
}

impl Role {
    /// Says why the queue `name` is no DLQ, and where its dead letters are.
    pub fn objection(&self, name: &str) -> Option<String> {
        Some(match self {
            Self::Dlq => return None,
            Self::Work { dlq: Some(dlq) } => {
                format!("{name:?} is a work queue; its DLQ is {dlq:?}")
            }
            Self::Work { dlq: None } => format!("{name:?} looks like a work queue, not a DLQ"),
            Self::Delay { next: None } => {
                format!(
                    "{name:?} is no DLQ: its messages go back to their own queues by themselves"
                )
            }
            Self::Delay { next: Some(next) } => {
                format!("{name:?} is no DLQ: its messages go on to {next:?} by themselves")
            }
        })
    }
}

/// Plain data, collected for the audit.
#[derive(Debug)]
pub enum Configuration {
    #[cfg(feature = "rabbitmq")]
    RabbitMq(Box<rabbitmq::config::Configuration>),
    #[cfg(feature = "sqs")]
    Sqs(sqs::config::Configuration),
    #[cfg(feature = "rocketmq")]
    RocketMq(rocketmq::config::Configuration),
    #[cfg(feature = "apsaramq")]
    ApsaraMq(apsaramq::config::Configuration),
    #[cfg(feature = "artemis")]
    Artemis(jms::config::Configuration),
    #[cfg(feature = "hornetq")]
    HornetQ(jms::config::Configuration),
    #[cfg(feature = "kafka")]
    Kafka(kafka::config::Configuration),
}

/// Connects, or fails within seconds.
pub async fn connect(settings: &Settings) -> Result<Arc<dyn Broker>> {
    let broker = connect_adapter(settings).await?;
    Ok(match &settings.dlqs[..] {
        [] => broker,
        declared => Arc::new(declared::WithDeclared::new(broker, declared)?),
    })
}

async fn connect_adapter(settings: &Settings) -> Result<Arc<dyn Broker>> {
    match settings.address.kind {
        #[cfg(feature = "rabbitmq")]
        BrokerKind::RabbitMq => rabbitmq::connect(settings).await,
        #[cfg(feature = "sqs")]
        BrokerKind::Sqs => sqs::connect(settings).await,
        #[cfg(feature = "rocketmq")]
        BrokerKind::RocketMq => rocketmq::connect(settings).await,
        #[cfg(feature = "apsaramq")]
        BrokerKind::ApsaraMq => apsaramq::connect(settings).await,
        #[cfg(feature = "artemis")]
        BrokerKind::Artemis => artemis::connect(settings).await,
        #[cfg(feature = "hornetq")]
        BrokerKind::HornetQ => hornetq::connect(settings).await,
        #[cfg(feature = "kafka")]
        BrokerKind::Kafka => kafka::connect(settings).await,
        // This is no wildcard, so that a new broker does not compile until it is added here.
        #[allow(unreachable_patterns, reason = "reached when a feature is off")]
        absent @ (BrokerKind::RabbitMq
        | BrokerKind::Sqs
        | BrokerKind::RocketMq
        | BrokerKind::ApsaraMq
        | BrokerKind::Artemis
        | BrokerKind::HornetQ
        | BrokerKind::Kafka) => {
            Err(Error::usage(format!("this dlqctl was built without {absent}"))
                .hint("install it with the default features"))
        }
    }
}
