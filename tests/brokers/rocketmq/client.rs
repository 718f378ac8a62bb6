//! Drives the Java application in scripts/broker/rocketmq, which uses Apache's own clients.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use crate::support::broker_env;

/// A message as Apache's client reports it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Seen {
    pub id: String,
    pub topic: String,
    body: String,
    pub headers: BTreeMap<String, String>,
    pub flag: i32,
    pub failures: u32,
    pub born_at: i64,
    pub born_host: String,
    pub stored_at: i64,
    pub crc: u32,
    pub offset_id: String,
}

impl Seen {
    pub fn body(&self) -> Vec<u8> {
        base64_simd::STANDARD.decode_to_vec(&self.body).unwrap()
    }
}

/// A message to produce.
pub fn letter(body: impl AsRef<[u8]>, headers: impl serde::Serialize) -> Json {
    json!({"body": base64_simd::STANDARD.encode_to_string(body), "headers": headers})
}

pub fn merged(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// A connection to the application. A consumer that it started stops when it is dropped.
pub struct Session {
    stream: TcpStream,
    /// Fields of every request.
    common: Json,
}

impl Session {
    pub fn open(common: Json) -> Self {
        Self {
            stream: TcpStream::connect(broker_env("DLQCTL_TEST_ROCKETMQ_CLIENT")).unwrap(),
            common,
        }
    }

    fn request(&self, op: &str, fields: Json) -> String {
        format!("{}\n", merged(merged(self.common.clone(), json!({"op": op})), fields))
    }

    pub async fn call<T: DeserializeOwned>(&self, op: &str, fields: Json) -> T {
        let (stream, request) = (self.stream.try_clone().unwrap(), self.request(op, fields));
        let reply = tokio::task::spawn_blocking(move || exchange(&stream, &request)).await;
        let mut reply: Json = serde_json::from_str(&reply.unwrap().unwrap()).unwrap();
        assert!(reply["error"].is_null(), "{op}: {}", reply["error"]);
        serde_json::from_value(reply["ok"].take()).unwrap()
    }

    /// Waits until the consumer has seen `at_least` messages in all and has caught up; gives them all.
    pub async fn drain(&self, at_least: usize) -> Vec<Seen> {
        self.call("drain", json!({"atLeast": at_least})).await
    }
}

fn exchange(mut stream: &TcpStream, request: &str) -> std::io::Result<String> {
    stream.write_all(request.as_bytes())?;
    let mut reply = String::new();
    BufReader::new(stream).read_line(&mut reply)?;
    Ok(reply)
}

impl Drop for Session {
    fn drop(&mut self) {
        // Waiting for the answer means that the consumer is really gone.
        let _ = exchange(&self.stream, &self.request("stop", json!({})));
    }
}
