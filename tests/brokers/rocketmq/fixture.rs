//! A topic with two groups, one of which fails.

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use dlqctl::broker::Settings;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::client::{Seen, Session, letter, merged};
use crate::fixture::{Consumer, Fixture, Message};
use crate::support::{Run, Shell, broker_env, eventually, unique};

pub type RocketMq = Version<5>;
pub type RocketMq4 = Version<4>;

pub struct Version<const MAJOR: u8> {
    pub url: String,
    pub topic: String,
    pub group: String,
    pub dlq: String,
    brokers: Json,
    produced: AtomicUsize,
    /// By the sibling group.
    consumed: AtomicUsize,
}

impl<const MAJOR: u8> Version<MAJOR> {
    fn url_of(cluster: &str) -> String {
        broker_env(&format!("DLQCTL_TEST_ROCKETMQ{}{cluster}", if MAJOR == 4 { "_4" } else { "" }))
    }

    /// With `settings` for its topic and group, and `prefix` before their names.
    pub async fn with(prefix: &str, settings: Json) -> Self {
        Self::create(Self::url_of(""), json!(["a"]), prefix, settings).await
    }

    /// On the cluster of two, where "b" wants credentials.
    pub async fn on(brokers: &[&str]) -> Self {
        Self::create(Self::url_of("_PAIR"), json!(brokers), "", json!({})).await
    }

    pub async fn create(url: String, brokers: Json, prefix: &str, settings: Json) -> Self {
        let [topic, group] = ["topic", "group"].map(|kind| format!("{prefix}{}", unique(kind)));
        let dlq = format!("%DLQ%{group}");
        let (produced, consumed) = Default::default();
        let fixture = Self { url, topic, group, dlq, brokers, produced, consumed };
        fixture.act("topic", settings.clone()).await;
        fixture.act("group", settings).await;
        // A consumer would find its retry topic only at its next route refresh.
        fixture.act("topic", json!({"topic": fixture.retry_topic()})).await;
        fixture
    }

    pub fn retry_topic(&self) -> String {
        format!("%RETRY%{}", self.group)
    }

    fn session(&self) -> Session {
        let Self { url, topic, group, brokers, .. } = self;
        let proxy = broker_env("DLQCTL_TEST_ROCKETMQ_PROXY");
        Session::open(
            "DLQCTL_TEST_ROCKETMQ_CLIENT",
            json!({"url": url, "topic": topic, "group": group, "brokers": brokers, "proxy": proxy}),
        )
    }

    pub async fn call<T: DeserializeOwned>(&self, op: &str, fields: Json) -> T {
        self.session().call(op, fields).await
    }

    pub async fn act(&self, op: &str, fields: Json) {
        assert!(self.call::<bool>(op, fields).await);
    }

    /// Starts a consumer of these settings.
    pub async fn start(&self, settings: Json) -> Session {
        let session = self.session();
        assert!(session.call::<bool>("start", settings).await);
        session
    }

    /// Returns their ids.
    pub async fn produce(&self, request: Json) -> Vec<String> {
        let ids: Vec<String> = self.call("produce", request).await;
        self.produced.fetch_add(ids.len(), Ordering::Relaxed);
        ids
    }

    pub async fn count(&self, topic: &str) -> usize {
        self.call("depth", json!({"topic": topic})).await
    }

    pub async fn await_depth(&self, depth: usize) {
        eventually("the dead letters arrive", || async { self.count(&self.dlq).await >= depth })
            .await;
    }

    /// Produces, and fails it all with a `consumer` of these settings. Returns the ids.
    pub async fn kill_with(&self, produce: Json, consumer: Json) -> Vec<String> {
        let before = self.count(&self.dlq).await;
        let ids = self.produce(produce).await;
        let consumer = self.start(merged(json!({"fail": true, "countOnly": true}), consumer)).await;
        consumer.drain(ids.len()).await;
        self.await_depth(before + ids.len()).await;
        ids
    }

    /// `count` small messages.
    pub async fn kill_some(&self, count: usize) -> Vec<String> {
        self.kill_with(json!({"messages": [letter("body", json!({}))], "repeat": count}), json!({}))
            .await
    }

    /// The DLQ as Apache's client reads it.
    pub async fn records(&self) -> Vec<Seen> {
        self.call("records", json!({"topic": self.dlq})).await
    }

    /// What a push consumer of the group gets now.
    pub async fn received(&self, at_least: usize) -> Vec<Seen> {
        let consumer = self.start(json!({})).await;
        consumer.drain(at_least).await;
        // More may arrive until it has stopped.
        consumer.call("stop", json!({})).await
    }

    /// Resends its DLQ, with a journal that is still empty.
    pub async fn resend(&self, flags: &[&str]) -> Run {
        self.shell()
            .run(&[&["resend", &self.dlq, "--yes", "--format", "json"], flags].concat())
            .await
    }

    pub fn shell_at(&self, url: &str) -> Shell {
        Shell::with_env(vec![("DLQCTL_BROKER".into(), url.into())])
    }
}

/// Returns the settings of a consumer that behaves so.
pub fn behaving(behaviour: Consumer) -> Json {
    match behaviour {
        Consumer::Healthy => json!({}),
        Consumer::Stuck => json!({"fail": true, "holdMillis": 3_600_000}),
        Consumer::SlowToFail(delay) => json!({"fail": true, "holdMillis": delay.as_millis()}),
        // The last delay level is the only one of more than a second.
        Consumer::Retrying => json!({"fail": true, "retries": 10_000, "delayLevel": 18}),
    }
}

/// Brokers and clients name their own properties in capitals.
fn is_application_header(name: &str) -> bool {
    name.contains(char::is_lowercase)
}

#[async_trait]
impl<const MAJOR: u8> Fixture for Version<MAJOR> {
    const BROKER: &'static str = "rocketmq";
    const REMOVES: bool = false;
    const CONSUMES_WHILE_WAITING: bool = true;

    async fn new() -> Self {
        Self::with("", json!({})).await
    }

    fn env(&self) -> Vec<(String, String)> {
        vec![("DLQCTL_BROKER".into(), self.url.clone())]
    }

    fn settings(&self) -> Settings {
        Settings::new(self.url.parse().unwrap())
    }

    fn dlq(&self) -> &str {
        &self.dlq
    }

    fn group(&self) -> &str {
        &self.group
    }

    async fn kill(&self, messages: &[Message]) {
        let messages: Vec<_> = messages.iter().map(|one| letter(&one.body, &one.headers)).collect();
        self.kill_with(json!({"messages": messages}), json!({})).await;
    }

    async fn depth(&self) -> usize {
        self.count(&self.dlq).await
    }

    async fn consume(&self, at_least: usize) -> Vec<Message> {
        let messages = self.received(at_least).await.into_iter().map(|mut seen| {
            seen.headers.retain(|name, _| is_application_header(name));
            Message { body: String::from_utf8(seen.body()).unwrap(), headers: seen.headers }
        });
        messages.collect()
    }

    /// A log keeps the sibling's copies, so it consumes only when this is asked.
    async fn sibling_extras(&self) -> usize {
        let sibling = format!("{}-sibling", self.group);
        self.act("topic", json!({"topic": format!("%RETRY%{sibling}")})).await;
        let new = self.start(json!({"group": sibling})).await.drain(0).await.len();
        self.consumed.fetch_add(new, Ordering::Relaxed) + new
            - self.produced.load(Ordering::Relaxed)
    }

    async fn failing_consumer(&self) -> Box<dyn Any + Send> {
        Box::new(self.start(json!({"fail": true, "countOnly": true})).await)
    }

    async fn consumer(&self, behaviour: Consumer) -> Box<dyn Any + Send> {
        Box::new(self.start(merged(behaving(behaviour), json!({"countOnly": true}))).await)
    }

    async fn inventory(&self) -> Vec<String> {
        self.call("inventory", json!({})).await
    }
}

/// One text field of each of `query`'s objects.
pub fn column<'a>(rows: &'a [Json], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str().unwrap()).collect()
}

pub fn sorted_ids(seen: &[Seen]) -> Vec<String> {
    sorted(seen.iter().map(|one| one.id.clone()).collect())
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
