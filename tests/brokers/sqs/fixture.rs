//! A work queue and its DLQ on the emulator, used as an application would use them.

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::config::timeout::TimeoutConfig;
use aws_sdk_sqs::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_sqs::types::builders::SendMessageBatchRequestEntryBuilder;
use aws_sdk_sqs::types::{
    self, DeleteMessageBatchRequestEntry, MessageAttributeValue, MessageSystemAttributeName,
    QueueAttributeName, SendMessageBatchRequestEntry,
};
use dlqctl::broker::Settings;
use futures_util::future::join_all;
use serde_json::json;
use tokio::task::JoinSet;

use crate::fixture::{Consumer, Fixture, Message};
use crate::support::{PATIENCE, broker_env, unique};

pub type Entry = SendMessageBatchRequestEntryBuilder;

pub fn entry(body: impl Into<String>) -> Entry {
    SendMessageBatchRequestEntry::builder().message_body(body)
}

pub fn attribute(data_type: &str, text: &str) -> MessageAttributeValue {
    MessageAttributeValue::builder().data_type(data_type).string_value(text).build().unwrap()
}

pub fn endpoint() -> String {
    broker_env("DLQCTL_TEST_SQS")
}

pub fn env_for(endpoint: &str) -> Vec<(String, String)> {
    let pairs = [
        ("DLQCTL_BROKER", "sqs://us-east-1"),
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "dummy-secret-key"),
    ];
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

fn client() -> Client {
    // Under load the emulator leaves a request unanswered, and the client must then try again.
    let timeouts = TimeoutConfig::builder().operation_attempt_timeout(PATIENCE / 6);
    let config = aws_sdk_sqs::Config::builder()
        .timeout_config(timeouts.build())
        .behavior_version(BehaviorVersion::latest())
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .credentials_provider(Credentials::new("test", "test", None, None, "tests"))
        .region(Region::new("us-east-1"))
        .endpoint_url(endpoint());
    Client::from_conf(config.build())
}

#[derive(Clone)]
pub struct Queue {
    client: Client,
    pub name: String,
    pub url: String,
}

impl Queue {
    pub async fn create(name: &str) -> Self {
        Self::create_with(name, None).await
    }

    /// A FIFO queue deduplicates by content, which is the harder case for a replay.
    async fn create_with(name: &str, dlq: Option<&Queue>) -> Self {
        let client = client();
        let mut request = client.create_queue().queue_name(name);
        if let Some(dlq) = dlq {
            request = request.attributes(QueueAttributeName::RedrivePolicy, dlq.policy(1));
        }
        if name.ends_with(".fifo") {
            request = request
                .attributes(QueueAttributeName::FifoQueue, "true")
                .attributes(QueueAttributeName::ContentBasedDeduplication, "true");
        }
        let url = request.send().await.unwrap().queue_url.unwrap();
        Self { client, name: name.to_owned(), url }
    }

    pub async fn delete(&self) {
        self.client.delete_queue().queue_url(&self.url).send().await.unwrap();
    }

    pub fn arn(&self) -> String {
        format!("arn:aws:sqs:us-east-1:000000000000:{}", self.name)
    }

    fn policy(&self, receives: u32) -> String {
        json!({"deadLetterTargetArn": self.arn(), "maxReceiveCount": receives}).to_string()
    }

    /// The emulator lists a DLQ's sources as they were created, so it will not list this one.
    pub async fn dead_letter_to(&self, dlq: &Queue, receives: u32) {
        let request = self.client.set_queue_attributes().queue_url(&self.url);
        let request = request.attributes(QueueAttributeName::RedrivePolicy, dlq.policy(receives));
        request.send().await.unwrap();
    }

    /// Messages that are visible, and all messages.
    pub async fn counts(&self) -> (usize, usize) {
        let request = self.client.get_queue_attributes().queue_url(&self.url);
        let reply = request.attribute_names(QueueAttributeName::All).send().await.unwrap();
        let count = |name| reply.attributes().unwrap()[&name].parse::<usize>().unwrap();
        let visible = count(QueueAttributeName::ApproximateNumberOfMessages);
        let others = count(QueueAttributeName::ApproximateNumberOfMessagesNotVisible)
            + count(QueueAttributeName::ApproximateNumberOfMessagesDelayed);
        (visible, visible + others)
    }

    pub async fn total(&self) -> usize {
        self.counts().await.1
    }

    /// In order.
    pub async fn send(&self, entries: impl IntoIterator<Item = Entry>) {
        let numbered = entries.into_iter().enumerate();
        let entries: Vec<_> = numbered.map(|(n, e)| e.id(n.to_string()).build().unwrap()).collect();
        let large = entries.iter().any(|entry| entry.message_body.len() > 50_000);
        for batch in entries.chunks(if large { 1 } else { 10 }) {
            let request = self.client.send_message_batch().queue_url(&self.url);
            let reply = request.set_entries(Some(batch.to_vec())).send().await.unwrap();
            assert_eq!(reply.failed, []);
        }
    }

    /// One poll, which hides what it gets for `hide` seconds.
    pub async fn receive(&self, hide: i32) -> Vec<types::Message> {
        self.try_receive(hide).await.unwrap()
    }

    async fn try_receive(&self, hide: i32) -> Option<Vec<types::Message>> {
        let request = self.client.receive_message().queue_url(&self.url);
        let request = request
            .max_number_of_messages(10)
            .visibility_timeout(hide)
            .wait_time_seconds(0)
            .message_attribute_names("All")
            .message_system_attribute_names(MessageSystemAttributeName::All);
        Some(request.send().await.ok()?.messages.unwrap_or_default())
    }

    /// Receives and deletes, in order, until it has `at_least` messages and the queue is empty.
    pub async fn drain(&self, at_least: usize) -> Vec<types::Message> {
        let (start, mut all) = (Instant::now(), Vec::new());
        loop {
            let messages = self.receive(600).await;
            if messages.is_empty() {
                if all.len() >= at_least && self.total().await == 0 {
                    return all;
                }
                assert!(start.elapsed() < PATIENCE, "only {} of {at_least} came", all.len());
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            }
            self.acknowledge(&messages).await;
            all.extend(messages);
        }
    }

    async fn acknowledge(&self, messages: &[types::Message]) {
        let entries = messages.iter().enumerate().map(|(n, message)| {
            let entry = DeleteMessageBatchRequestEntry::builder().id(n.to_string());
            entry.set_receipt_handle(message.receipt_handle.clone()).build().unwrap()
        });
        let request = self.client.delete_message_batch().queue_url(&self.url);
        request.set_entries(Some(entries.collect())).send().await.unwrap();
    }

    /// Polls until the value is dropped. What it gets is hidden for `hide` seconds, or accepted.
    fn consumer(&self, hide: i32, accepts: bool) -> Box<dyn Any + Send> {
        let (queue, mut consumer) = (self.clone(), JoinSet::new());
        consumer.spawn(async move {
            // Short polls, since a long one would outlive the consumer and take one more message.
            while let Some(messages) = queue.try_receive(hide).await {
                if messages.is_empty() {
                    tokio::time::sleep(Duration::from_millis(if hide == 0 { 5 } else { 50 })).await;
                } else if accepts {
                    queue.acknowledge(&messages).await;
                }
            }
        });
        Box::new(consumer)
    }

    /// Receives without deleting until the redrive policy has moved everything on.
    pub async fn fail_all(&self) {
        let start = Instant::now();
        let fail = || async {
            while self.total().await > 0 {
                assert!(start.elapsed() < PATIENCE, "{} never emptied", self.name);
                for _ in 0..5 {
                    self.receive(0).await;
                }
            }
        };
        // Two receivers would race to move the messages of a FIFO group.
        join_all((0..if self.name.ends_with(".fifo") { 1 } else { 4 }).map(|_| fail())).await;
    }
}

pub struct Sqs {
    pub work: Queue,
    pub dead: Queue,
    sent: AtomicUsize,
}

impl Sqs {
    pub async fn fifo() -> Self {
        Self::with_suffix(".fifo").await
    }

    async fn with_suffix(suffix: &str) -> Self {
        let name = unique("work");
        let dead = Queue::create(&format!("{name}-dlq{suffix}")).await;
        Self::feeding(&format!("{name}{suffix}"), dead).await
    }

    pub async fn feeding(name: &str, dead: Queue) -> Self {
        let work = Queue::create_with(name, Some(&dead)).await;
        Self { work, dead, sent: AtomicUsize::new(0) }
    }

    /// Sends these to the work queue and fails them.
    pub async fn kill_entries(&self, entries: impl IntoIterator<Item = Entry>) {
        let fifo = self.work.name.ends_with(".fifo");
        let distinct = |entry: Entry| {
            let id = self.sent.fetch_add(1, Ordering::Relaxed).to_string();
            entry.set_message_deduplication_id(fifo.then_some(id))
        };
        let entries: Vec<Entry> = entries.into_iter().map(distinct).collect();
        self.work.send(entries).await;
        self.work.fail_all().await;
    }
}

#[async_trait]
impl Fixture for Sqs {
    const BROKER: &'static str = "sqs";
    const REMOVES: bool = true;
    const READS_ARE_FAILURES: bool = true;

    async fn new() -> Self {
        Self::with_suffix("").await
    }

    fn env(&self) -> Vec<(String, String)> {
        env_for(&endpoint())
    }

    fn settings(&self) -> Settings {
        // Without this, the adapter would go to AWS.
        assert_eq!(broker_env("AWS_ENDPOINT_URL"), endpoint());
        Settings::new("sqs://us-east-1".parse().unwrap())
    }

    fn dlq(&self) -> &str {
        &self.dead.name
    }

    fn group(&self) -> &str {
        &self.work.name
    }

    async fn kill(&self, messages: &[Message]) {
        let with_headers = |message: &Message| {
            message.headers.iter().fold(entry(&message.body), |entry, (name, text)| {
                entry.message_attributes(name, attribute("String", text))
            })
        };
        self.kill_entries(messages.iter().map(with_headers).collect::<Vec<_>>()).await;
    }

    async fn depth(&self) -> usize {
        // The emulator counts a message as visible from the millisecond after its release.
        tokio::time::sleep(Duration::from_millis(2)).await;
        self.dead.counts().await.0
    }

    async fn consume(&self, at_least: usize) -> Vec<Message> {
        let plain = |message: types::Message| {
            let attributes = message.message_attributes.into_iter().flatten();
            let texts = attributes.filter_map(|(name, value)| Some((name, value.string_value?)));
            Message { body: message.body.unwrap(), headers: texts.collect() }
        };
        self.work.drain(at_least).await.into_iter().map(plain).collect()
    }

    async fn sibling_extras(&self) -> usize {
        0
    }

    async fn failing_consumer(&self) -> Box<dyn Any + Send> {
        self.work.consumer(0, false)
    }

    /// A message that is not deleted comes again when its visibility timeout ends. The work queue
    /// dead-letters it then, unless its policy allows more receives.
    async fn consumer(&self, behaviour: Consumer) -> Box<dyn Any + Send> {
        match behaviour {
            Consumer::Healthy => self.work.consumer(600, true),
            Consumer::Stuck => self.work.consumer(600, false),
            Consumer::SlowToFail(after) => {
                self.work.consumer(after.as_secs_f64().ceil() as i32, false)
            }
            Consumer::Retrying => {
                self.work.dead_letter_to(&self.dead, 1000).await;
                self.work.consumer(2, false)
            }
        }
    }

    async fn inventory(&self) -> Vec<String> {
        let urls = self.work.client.list_queues().send().await.unwrap().queue_urls;
        let name = |url: String| url.rsplit('/').next().unwrap().to_owned();
        let mut names: Vec<String> = urls.into_iter().flatten().map(name).collect();
        names.sort();
        names
    }
}
