//! What the shared suites need from a broker. A fixture talks to the broker as an application
//! would, never through dlqctl's adapter.

use std::any::Any;
use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use dlqctl::broker::Settings;

use crate::support::Shell;

/// Runs `scripts/brokers ACTION NAME`.
pub async fn brokers(action: &str, name: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/brokers");
    let status = tokio::process::Command::new(script).args([action, name]).status().await;
    assert!(status.unwrap().success());
}

/// What every broker can carry: a body of text, and text headers.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    pub body: String,
    pub headers: BTreeMap<String, String>,
}

impl Message {
    pub fn new(body: impl Into<String>) -> Self {
        Self { body: body.into(), headers: BTreeMap::new() }
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }
}

/// How a consumer behaves. Only a healthy one ever accepts a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consumer {
    /// It accepts each message at once.
    Healthy,
    /// It takes every message that it can get, hundreds of them, and never answers.
    Stuck,
    /// It takes every message that it can get, and sends each to the DLQ this long afterwards.
    SlowToFail(Duration),
    /// It fails each message at once, and the broker brings it back seconds later, for minutes on
    /// end: through a retry queue, a retry topic, a redelivery delay or a visibility timeout.
    Retrying,
}

/// A new group with a DLQ of its own, under unique names, and, where the broker has fan-out, a
/// healthy sibling that is subscribed to the same messages. Dropping it leaves nothing running.
#[async_trait]
pub trait Fixture: Sized + Send + Sync + 'static {
    /// Its name for `scripts/brokers`.
    const BROKER: &'static str;
    /// Whether any dead letter can be removed, so that a redrive removes what it sends.
    const REMOVES: bool;
    /// Whether at least the oldest can be removed, by a purge or an export.
    const PURGES: bool = Self::REMOVES;
    /// Whether a replay carries the header `dlqctl_redrive`.
    const STAMPS: bool = true;
    /// Whether the DLQ deletes a message that is read too often.
    const COUNTS_READS: bool = false;
    /// Whether any read of the work queue counts as a failure, and so can dead-letter a message.
    const READS_ARE_FAILURES: bool = false;
    /// Whether `consume` acknowledges each message while it waits for the rest.
    const CONSUMES_WHILE_WAITING: bool = false;

    async fn new() -> Self;

    /// `DLQCTL_BROKER`, and whatever else the binary needs to reach this broker.
    fn env(&self) -> Vec<(String, String)>;

    /// The same for `dlqctl::broker::connect`, inside the test process.
    fn settings(&self) -> Settings;

    fn dlq(&self) -> &str;

    /// As `--group` takes it and `query` prints it.
    fn group(&self) -> &str;

    /// The queue or topic that the group consumes.
    fn work_queue(&self) -> &str {
        self.group()
    }

    /// Publishes these and fails them, and returns once the broker has put them all in the DLQ and
    /// the sibling has consumed its copies. Quick for thousands.
    async fn kill(&self, messages: &[Message]);

    /// The same while a run may be taking messages out, so that the DLQ's depth proves nothing.
    async fn kill_during_a_run(&self, messages: &[Message]) {
        self.kill(messages).await;
    }

    /// Messages in the DLQ that a new reader could get now, by the broker's own count.
    async fn depth(&self) -> usize;

    /// Consumes and acknowledges as the group: waits for `at_least` messages, then takes whatever
    /// else is there. Headers are the application's text headers, `dlqctl_redrive` among them.
    async fn consume(&self, at_least: usize) -> Vec<Message>;

    /// What the sibling has been sent apart from the first copies. 0 where there is no fan-out.
    async fn sibling_extras(&self) -> usize;

    /// A consumer of the group that fails all it gets, until the value is dropped.
    async fn failing_consumer(&self) -> Box<dyn Any + Send>;

    /// Starts a consumer of the group, which runs until the value is dropped. It is connected when
    /// this returns. It may change the group's settings, so kill messages first.
    async fn consumer(&self, behaviour: Consumer) -> Box<dyn Any + Send>;

    /// The names of all queues, exchanges, topics and groups that the broker has, sorted.
    async fn inventory(&self) -> Vec<String>;

    fn shell(&self) -> Shell {
        Shell::with_env(self.env())
    }
}
