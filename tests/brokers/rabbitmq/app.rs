//! An application's view of the broker, in a vhost of its own.

use std::collections::BTreeMap;
use std::time::Duration;

use dlqctl::broker::Settings;
use futures_util::StreamExt;
use futures_util::future::join_all;
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicQosOptions, BasicRejectOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties, Consumer};
use reqwest::Method;
use serde_json::{Value as Json, json};

use crate::support::{PATIENCE, Shell, broker_env, closed_port, eventually, unique};

pub const PASSWORD: &str = "other-users-password";

/// A node that `scripts/brokers` runs, by the prefix of its exports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Node(pub &'static str);

/// The broker that most tests use.
pub const SINGLE: Node = Node("DLQCTL_TEST_RABBITMQ");
pub const VERSION_3: Node = Node("DLQCTL_TEST_RABBITMQ_3");
pub const CLUSTER: [Node; 3] = [
    Node("DLQCTL_TEST_RABBITMQ_NODE1"),
    Node("DLQCTL_TEST_RABBITMQ_NODE2"),
    Node("DLQCTL_TEST_RABBITMQ_NODE3"),
];

impl Node {
    /// One of its exports, such as `_MANAGEMENT`.
    pub fn export(self, suffix: &str) -> String {
        broker_env(&format!("{}{suffix}", self.0))
    }

    pub fn rabbitmqctl(self, args: &[&str]) -> String {
        let output = std::process::Command::new(self.export("_CTL")).args(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }
}

/// Calls the management API as the administrator. A `null` body sends none.
pub async fn api(node: Node, method: Method, path: &str, body: Json) -> Json {
    let address: dlqctl::broker::Address = node.export("").parse().unwrap();
    let client = dlqctl::broker::tls::TlsFiles::default().http_client(false).unwrap();
    let url = format!("{}/api/{path}", node.export("_MANAGEMENT"));
    let is_repeatable = method.is_idempotent();
    let request = client
        .request(method, url)
        .timeout(PATIENCE)
        .basic_auth(address.user.unwrap(), Some(address.password.unwrap().expose()));
    let request = if body.is_null() { request } else { request.json(&body) };
    // The broker hangs up if a request is five seconds late, as it can be on a busy machine.
    let response = match request.try_clone().unwrap().send().await {
        Err(error) if is_repeatable && !error.is_timeout() => request.send().await.unwrap(),
        first => first.unwrap(),
    };
    let (status, text) = (response.status(), response.text().await.unwrap());
    assert!(status.is_success(), "{path}: {status} {text}");
    serde_json::from_str(&text).unwrap_or_default()
}

/// Finishes `work` also where nothing can be awaited.
fn finish(work: impl Future<Output = ()> + Send + 'static) {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _ = std::thread::spawn(move || runtime().block_on(work)).join();
}

/// Makes new channels check their consumer timeout often, and not once a minute.
pub fn check_timeouts_often() {
    SINGLE.rabbitmqctl(&["eval", "application:set_env(rabbit, channel_tick_interval, 1000)."]);
}

/// Only for a test whose name starts with `alone_`.
pub fn restart() {
    SINGLE.rabbitmqctl(&["eval", "rabbit:stop(), rabbit:start()."]);
}

/// The broker's memory limit, lowered until this is dropped. It affects every other test, so a
/// test that uses it has a name that starts with `alone_`.
pub struct MemoryLimit;

impl MemoryLimit {
    /// Raises the memory alarm.
    pub fn alarm() -> Self {
        Self::of(1)
    }

    pub fn of(bytes: u64) -> Self {
        SINGLE.rabbitmqctl(&["set_vm_memory_high_watermark", "absolute", &bytes.to_string()]);
        Self
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        SINGLE.rabbitmqctl(&["set_vm_memory_high_watermark", "0.6"]);
    }
}

pub fn table<'a>(entries: impl IntoIterator<Item = (&'a str, AMQPValue)>) -> FieldTable {
    BTreeMap::from_iter(entries.into_iter().map(|(name, value)| (name.into(), value))).into()
}

pub fn header<'a>(delivery: &'a Delivery, name: &str) -> Option<&'a AMQPValue> {
    delivery.properties.headers().as_ref()?.inner().get(name)
}

pub fn persistent() -> BasicProperties {
    BasicProperties::default().with_delivery_mode(2)
}

pub fn text(delivery: &Delivery) -> String {
    String::from_utf8_lossy(&delivery.data).into_owned()
}

pub struct App {
    pub vhost: String,
    /// The application's node, which so holds its queues.
    pub node: Node,
    /// The node that dlqctl connects to.
    pub entry: Node,
    connection: tokio::sync::Mutex<Option<Connection>>,
    users: std::sync::Mutex<Vec<String>>,
}

impl App {
    pub async fn new() -> Self {
        Self::on(SINGLE, SINGLE).await
    }

    pub async fn on(node: Node, entry: Node) -> Self {
        let vhost = unique("test");
        api(node, Method::PUT, &format!("vhosts/{vhost}"), json!({})).await;
        Self { vhost, node, entry, connection: Default::default(), users: Default::default() }
    }

    pub fn url(&self) -> String {
        self.url_at(self.node)
    }

    pub fn url_at(&self, node: Node) -> String {
        format!("{}/{}", node.export(""), self.vhost)
    }

    pub fn env(&self) -> Vec<(String, String)> {
        let (url, management) = (self.url_at(self.entry), self.entry.export("_MANAGEMENT"));
        vec![("DLQCTL_BROKER".into(), url), ("DLQCTL_MANAGEMENT_URL".into(), management)]
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::new(self.url_at(self.entry).parse().unwrap());
        settings.management_url = Some(self.entry.export("_MANAGEMENT").into());
        settings
    }

    pub fn shell(&self) -> Shell {
        Shell::with_env(self.env())
    }

    /// A shell for which nothing answers at the management URL.
    pub fn unmanaged_shell(&self) -> Shell {
        let mut shell = self.shell();
        shell.set("DLQCTL_MANAGEMENT_URL", &format!("http://127.0.0.1:{}", closed_port()));
        shell
    }

    /// A new user who may read everything here and write what `write` matches: its name and URL.
    pub async fn user(&self, tags: &str, write: &str) -> (String, String) {
        self.user_named(unique("user"), tags, write).await
    }

    pub async fn user_named(&self, name: String, tags: &str, write: &str) -> (String, String) {
        api(
            self.node,
            Method::PUT,
            &format!("users/{name}"),
            json!({"password": PASSWORD, "tags": tags}),
        )
        .await;
        self.users.lock().unwrap().push(name.clone());
        let permissions = json!({"configure": "", "write": write, "read": ".*"});
        self.put("permissions", &name, permissions).await;
        let url = format!("amqp://{name}:{PASSWORD}@{}", self.url().rsplit_once('@').unwrap().1);
        (name, url)
    }

    pub async fn is_version_4(&self) -> bool {
        let overview = api(self.node, Method::GET, "overview", Json::Null).await;
        !overview["rabbitmq_version"].as_str().unwrap().starts_with("3.")
    }

    pub async fn put(&self, kind: &str, name: &str, body: Json) {
        let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        api(self.node, Method::PUT, &format!("{kind}/{}/{name}", self.vhost), body).await;
    }

    pub async fn get(&self, kind: &str) -> Vec<Json> {
        let path = format!("{kind}/{}?disable_stats=true", self.vhost);
        serde_json::from_value(api(self.node, Method::GET, &path, Json::Null).await).unwrap()
    }

    pub async fn queue(&self, name: &str, arguments: Json) {
        self.put("queues", name, json!({"durable": true, "arguments": arguments})).await;
    }

    pub async fn exchange(&self, name: &str, kind: &str, arguments: Json) {
        let exchange = json!({"type": kind, "durable": true, "arguments": arguments});
        self.put("exchanges", name, exchange).await;
    }

    pub async fn bind(&self, exchange: &str, queue: &str, key: &str) {
        let (channel, none) = (self.channel().await, FieldTable::default());
        let options = Default::default();
        channel.queue_bind(queue.into(), exchange.into(), key.into(), options, none).await.unwrap();
    }

    pub async fn policy(&self, name: &str, pattern: &str, definition: Json) {
        self.put("policies", name, json!({"pattern": pattern, "definition": definition})).await;
    }

    pub async fn inventory(&self) -> Vec<String> {
        let things = [self.get("queues").await, self.get("exchanges").await].concat();
        let mut names: Vec<String> = things.iter().map(|thing| thing["name"].to_string()).collect();
        names.sort();
        names
    }

    /// Connects when first needed, and again after a restart.
    pub async fn channel(&self) -> Channel {
        let mut connection = self.connection.lock().await;
        if !connection.as_ref().is_some_and(|open| open.status().connected()) {
            *connection = Some(
                Connection::connect(&self.url(), ConnectionProperties::default()).await.unwrap(),
            );
        }
        connection.as_ref().unwrap().create_channel().await.unwrap()
    }

    /// Returns once the broker has confirmed them all.
    pub async fn publish(
        &self,
        exchange: &str,
        key: &str,
        messages: impl IntoIterator<Item = (Vec<u8>, BasicProperties)>,
    ) {
        let channel = self.channel().await;
        channel.confirm_select(Default::default()).await.unwrap();
        let mut confirms = Vec::new();
        for (body, properties) in Vec::from_iter(messages) {
            let options = Default::default();
            let sent =
                channel.basic_publish(exchange.into(), key.into(), options, &body, properties);
            confirms.push(sent.await.unwrap());
        }
        assert!(join_all(confirms).await.into_iter().all(|confirm| confirm.unwrap().is_ack()));
    }

    /// Bodies `0`, `1`, … without ids.
    pub async fn publish_numbers(&self, exchange: &str, key: &str, count: usize) {
        let messages = (0..count).map(|n| (n.to_string().into_bytes(), persistent()));
        self.publish(exchange, key, messages).await;
    }

    pub async fn depth(&self, queue: &str) -> usize {
        let channel = self.channel().await;
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        // A busy quorum queue answers 0 in place of its length.
        loop {
            let asked = std::time::Instant::now();
            let reply = channel.queue_declare(queue.into(), passive, FieldTable::default()).await;
            let depth = reply.unwrap().message_count() as usize;
            if depth > 0 || asked.elapsed() < Duration::from_millis(240) {
                return depth;
            }
        }
    }

    pub async fn reaches(&self, queue: &str, depth: usize) {
        let what = format!("{queue} holds {depth}");
        eventually(&what, || async { self.depth(queue).await == depth }).await;
    }

    pub async fn consumer(&self, queue: &str, prefetch: u16) -> (Channel, Consumer) {
        let channel = self.channel().await;
        channel.basic_qos(prefetch, BasicQosOptions::default()).await.unwrap();
        let consumer = channel.basic_consume(
            queue.into(),
            "".into(),
            Default::default(),
            FieldTable::default(),
        );
        let consumer = consumer.await.unwrap();
        (channel, consumer)
    }

    /// Receives exactly `count` and leaves them unacknowledged.
    pub async fn hold(&self, queue: &str, count: usize) -> (Channel, Vec<Delivery>) {
        let (channel, mut consumer) = self.consumer(queue, count.try_into().unwrap()).await;
        let receiving = consumer.by_ref().take(count).map(Result::unwrap).collect();
        let deliveries = tokio::time::timeout(PATIENCE, receiving).await.expect("too few arrive");
        channel.basic_cancel(consumer.tag(), Default::default()).await.unwrap();
        (channel, deliveries)
    }

    /// Receives and acknowledges exactly `count`.
    pub async fn take(&self, queue: &str, count: usize) -> Vec<Delivery> {
        let mut taken = Vec::new();
        while taken.len() < count {
            let (channel, deliveries) = self.hold(queue, (count - taken.len()).min(2000)).await;
            channel.basic_ack(0, BasicAckOptions { multiple: true }).await.unwrap();
            channel.close(200, "".into()).await.unwrap();
            taken.extend(deliveries);
        }
        taken
    }

    pub async fn bodies(&self, queue: &str, count: usize) -> Vec<String> {
        self.take(queue, count).await.iter().map(text).collect()
    }

    /// Receives and rejects exactly `count`.
    pub async fn reject(&self, queue: &str, count: usize) -> Vec<Delivery> {
        let (channel, deliveries) = self.hold(queue, count).await;
        channel.tx_select().await.unwrap();
        let rejections = deliveries
            .iter()
            .map(|it| channel.basic_reject(it.delivery_tag, BasicRejectOptions::default()));
        join_all(rejections).await.into_iter().for_each(Result::unwrap);
        channel.tx_commit().await.unwrap();
        channel.close(200, "".into()).await.unwrap();
        deliveries
    }

    /// Reads the first `count` and hands them back, as another tool would.
    pub async fn peek(&self, queue: &str, count: usize) -> Vec<Delivery> {
        let (channel, deliveries) = self.hold(queue, count).await;
        channel.close(200, "".into()).await.unwrap();
        deliveries
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let users = self.users.get_mut().unwrap().drain(..).map(|user| format!("users/{user}"));
        let paths: Vec<String> = users.chain([format!("vhosts/{}", self.vhost)]).collect();
        let node = self.node;
        finish(async move {
            for path in paths {
                api(node, Method::DELETE, &path, Json::Null).await;
            }
        });
    }
}
