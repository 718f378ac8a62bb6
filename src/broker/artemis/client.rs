//! What the adapter asks the broker about its queues and addresses.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value as Json, json};

use super::config::Queue;
use super::connection::Connection;
use super::errors;
use super::management::{Answer, Management};
use crate::broker::Settings;
use crate::error::Result;

const LISTING_RETRIES: usize = 8;

pub struct Client {
    pub management: Management,
    pub connection: Connection,
}

#[derive(Deserialize)]
struct Page<T> {
    data: Vec<T>,
}

/// Returns a queue's name as a management resource.
pub fn resource(queue: &str) -> String {
    format!("queue.{queue}")
}

/// Decodes the answer of an operation that returns JSON inside a string.
fn decode_json<T: DeserializeOwned>(operation: &str, answer: Answer) -> Result<T> {
    let decode = |text: Json| {
        serde_json::from_str(text.as_str().unwrap_or_default()).map_err(|error| error.to_string())
    };
    answer.and_then(decode).map_err(|cause| errors::failed(&format!("call {operation}"), cause))
}

impl Client {
    pub async fn connect(settings: &Settings) -> Result<Self> {
        let connection = Connection::open(settings).await?;
        Ok(Self { management: Management::open(&connection).await?, connection })
    }

    /// Returns the rows of one of the broker's `list…` operations that have a value in a field.
    pub async fn rows<T: DeserializeOwned>(
        &self,
        operation: &str,
        field: &str,
        value: &str,
    ) -> Result<Vec<T>> {
        let filter = json!({"field": field, "operation": "EQUALS", "value": value});
        // One page, since rows shift between pages as queues come and go.
        let args = json!([filter.to_string(), 1, i32::MAX]);
        let list = || self.management.try_call("broker", operation, args.clone());
        // The broker throws if something is deleted while it is being listed.
        let mut answer = list().await?;
        for attempt in 0..LISTING_RETRIES {
            if answer.is_ok() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(2 << attempt)).await;
            answer = list().await?;
        }
        decode_json::<Page<T>>(operation, answer).map(|page| page.data)
    }

    /// Looks a queue up by its own name, or as `address::queue`.
    pub async fn find_queue(&self, name: &str) -> Result<Option<Queue>> {
        let bare = name.split_once("::").map_or(name, |(_, queue)| queue);
        let rows: Vec<Queue> = self.rows("listQueues", "name", bare).await?;
        Ok(rows.into_iter().find(|queue| queue.name == name || queue.qualified() == name))
    }

    pub async fn queue(&self, name: &str) -> Result<Queue> {
        self.find_queue(name).await?.ok_or_else(|| errors::no_queue(name))
    }

    /// The broker confirms a send or a move before the queue's counts take it in.
    pub async fn settle_counts(&self, queue: &str) -> Result<()> {
        self.on_queue::<Json>(queue, "flushExecutor", json!([])).await.map(drop)
    }

    pub async fn queues_on(&self, address: &str) -> Result<Vec<Queue>> {
        let mut queues: Vec<Queue> = self.rows("listQueues", "address", address).await?;
        queues.retain(|queue| queue.address == address && !queue.temporary);
        Ok(queues)
    }

    /// Returns the merged settings that are in force for an address, whether or not it exists.
    pub async fn settings<T: DeserializeOwned>(&self, address: &str) -> Result<T> {
        let operation = "getAddressSettingsAsJSON";
        decode_json(
            operation,
            self.management.try_call("broker", operation, json!([address])).await?,
        )
    }

    pub async fn on_queue<T: DeserializeOwned>(
        &self,
        queue: &str,
        operation: &str,
        args: Json,
    ) -> Result<T> {
        self.management.call(&resource(queue), operation, args).await
    }

    /// Returns the addresses whose messages an exclusive divert may take before any queue does.
    pub async fn diverted_addresses(&self) -> Result<Vec<String>> {
        let names: Vec<String> =
            self.management.call("broker", "getDivertNames", json!([])).await?;
        let each = names.iter().map(|name| async move {
            let divert = format!("divert.{name}");
            let ask = |operation| self.management.try_call(&divert, operation, json!([]));
            // One that was deleted meanwhile, or is on another node, answers with an exception.
            Ok(match tokio::try_join!(ask("isExclusive"), ask("getAddress"))? {
                (Ok(Json::Bool(true)), Ok(Json::String(address))) => Some(address),
                _ => None,
            })
        });
        let found: Result<Vec<_>> = futures_util::future::try_join_all(each).await;
        Ok(found?.into_iter().flatten().collect())
    }

    /// Returns how many messages match, counted no further than one past `expected`.
    pub async fn count(&self, queue: &str, filter: &str, expected: usize) -> Result<usize> {
        // Many versions look at only the first 200 messages for this, so it is just a floor.
        let floor: usize = self.on_queue(queue, "countMessages", json!([filter])).await?;
        let (mut least, mut most) = (floor.min(expected + 1), expected + 1);
        let mut likely = [floor + 1, expected, expected + 1].into_iter();
        while least < most {
            let nth = likely.find(|nth| (least + 1..=most).contains(nth));
            let nth = nth.unwrap_or((least + most).div_ceil(2));
            match self.has_nth(queue, filter, nth).await? {
                true => least = nth,
                false => most = nth - 1,
            }
        }
        Ok(least)
    }

    async fn has_nth(&self, queue: &str, filter: &str, nth: usize) -> Result<bool> {
        // An array of serialized Java objects, under the name of their class.
        let page: HashMap<String, Vec<IgnoredAny>> =
            self.on_queue(queue, "browse", json!([nth, 1, filter])).await?;
        Ok(page.values().any(|messages| !messages.is_empty()))
    }
}
