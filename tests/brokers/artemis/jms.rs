//! The JMS application in the test broker's JVM: scripts/broker/artemis/Application.java.

use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::support::{PATIENCE, broker_env, eventually};

pub const NODE1: &str = "DLQCTL_TEST_ARTEMIS_NODE1";
pub const NODE2: &str = "DLQCTL_TEST_ARTEMIS_NODE2";

tokio::task_local! {
    static BROKER: &'static str;
}

/// Does `work` on the broker whose URL is in this variable, and not on the usual one.
pub async fn on<T>(variable: &'static str, work: impl Future<Output = T>) -> T {
    BROKER.scope(variable, work).await
}

fn variable() -> &'static str {
    BROKER.try_with(|variable| *variable).unwrap_or("DLQCTL_TEST_ARTEMIS")
}

pub fn url() -> String {
    broker_env(variable())
}

/// Whatever the request started goes on until the stream is dropped.
pub async fn begin(request: Json) -> (Json, TcpStream) {
    let application = broker_env(&format!("{}_APPLICATION", variable()));
    let mut stream = TcpStream::connect(application).await.unwrap();
    stream.write_all(format!("{request}\n").as_bytes()).await.unwrap();
    let mut line = String::new();
    let reading = async { BufReader::new(&mut stream).read_line(&mut line).await.unwrap() };
    tokio::time::timeout(PATIENCE, reading).await.expect("the application does not answer");
    let reply: Json = serde_json::from_str(&line).unwrap();
    assert!(reply["error"].is_null(), "{} {}: {reply}", request["op"], request["name"]);
    (reply, stream)
}

pub async fn ask(request: Json) -> Json {
    begin(request).await.0
}

/// A durable anycast queue on the address of its name, unless `options` say otherwise.
pub async fn create(name: &str, options: Json) {
    let queue = merged(json!({"name": name, "address": name, "routing-type": "ANYCAST"}), options);
    ask(json!({"op": "create", "queue": queue})).await;
}

pub fn merged(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Replaces the address's entry.
pub async fn configure(address: &str, settings: Json) {
    ask(json!({"op": "configure", "name": address, "settings": settings})).await;
}

/// `messages` as Messages.java takes them.
pub async fn send(queue: &str, messages: Json) {
    ask(json!({"op": "send", "name": queue, "messages": messages})).await;
}

/// Receives so many and rolls back.
pub async fn fail(queue: &str, count: usize) {
    ask(json!({"op": "fail", "name": queue, "count": count})).await;
}

/// Starts a consumer that accepts all that it gets, until the stream is dropped.
pub async fn keep_accepting(queue: &str) -> TcpStream {
    begin(json!({"op": "keep-accepting", "name": queue})).await.1
}

pub async fn consume(queue: &str, at_least: usize) -> Vec<Json> {
    let reply = ask(json!({"op": "consume", "name": queue, "count": at_least})).await;
    reply["messages"].as_array().unwrap().clone()
}

pub async fn counts(queue: &str) -> Json {
    ask(json!({"op": "count", "name": queue})).await
}

/// One of `messages`, `delivering` and `added`; 0 if there is no such queue.
pub async fn count(queue: &str, what: &str) -> usize {
    counts(queue).await[what].as_u64().unwrap_or(0).try_into().unwrap()
}

pub async fn depth(queue: &str) -> usize {
    count(queue, "messages").await
}

pub async fn await_depth(queue: &str, wanted: usize) {
    eventually(&format!("{queue} holds {wanted}"), || async { depth(queue).await == wanted }).await;
}

/// Of every address and queue.
pub async fn names() -> Vec<String> {
    let mut names: Vec<String> =
        serde_json::from_value(ask(json!({"op": "names"})).await["names"].take()).unwrap();
    names.sort();
    names
}
