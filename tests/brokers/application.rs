//! Drives a Java application of scripts/broker, which answers each line of JSON with another.

use std::io::{BufRead, BufReader, Write};
use std::marker::PhantomData;
use std::net::TcpStream;

use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use crate::support::{PATIENCE, broker_env};

pub fn merged(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// A connection to the application. A consumer that it started stops when it is dropped.
pub struct Session<Seen> {
    stream: TcpStream,
    /// Fields of every request.
    common: Json,
    /// How the application reports a message.
    seen: PhantomData<Seen>,
}

impl<Seen> Session<Seen> {
    /// The application's address is in the environment, under `variable`.
    pub fn open(variable: &str, common: Json) -> Self {
        let stream = TcpStream::connect(broker_env(variable)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { stream, common, seen: PhantomData }
    }

    fn request(&self, op: &str, fields: Json) -> String {
        format!("{}\n", merged(merged(self.common.clone(), json!({"op": op})), fields))
    }

    pub async fn call<T: DeserializeOwned>(&self, op: &str, fields: Json) -> T {
        let (stream, request) = (self.stream.try_clone().unwrap(), self.request(op, fields));
        let reply = tokio::task::spawn_blocking(move || exchange(&stream, &request)).await;
        let reply = reply.unwrap().unwrap_or_else(|error| panic!("{op}: {error}"));
        let mut reply: Json = serde_json::from_str(&reply).unwrap();
        assert!(reply["error"].is_null(), "{op}: {}", reply["error"]);
        serde_json::from_value(reply["ok"].take()).unwrap()
    }

    /// Waits until the consumer has seen `at_least` messages in all and has caught up; gives them all.
    pub async fn drain(&self, at_least: usize) -> Vec<Seen>
    where
        Seen: DeserializeOwned,
    {
        self.call("drain", json!({"atLeast": at_least})).await
    }
}

fn exchange(mut stream: &TcpStream, request: &str) -> std::io::Result<String> {
    stream.write_all(request.as_bytes())?;
    let mut reply = String::new();
    BufReader::new(stream).read_line(&mut reply)?;
    Ok(reply)
}

impl<Seen> Drop for Session<Seen> {
    fn drop(&mut self) {
        // Waiting for the answer means that the consumer is really gone.
        let _ = exchange(&self.stream, &self.request("stop", json!({})));
    }
}
