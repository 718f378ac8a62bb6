//! What the adapter asks the broker about its queues and addresses.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value as Json, json};

use super::connection::Connection;
use super::errors;
use super::greeting::Version;
use super::management::{self, Answer, Management};
use crate::broker::jms::Lookup;
use crate::broker::jms::config::{AddressSettings, Configuration, Divert, Queue};
use crate::broker::jms::discover::with_settings;
use crate::broker::{CONNECT_TIMEOUT, Settings};
use crate::error::Result;

const LISTING_RETRIES: usize = 8;
/// The code with which the broker says that it has no such queue, address or divert.
const NO_SUCH_RESOURCE: &str = "AMQ229067";

pub struct Client {
    pub management: Management,
    pub connection: Connection,
    pub version: Version,
    pub is_clustered: bool,
}

/// A row of `listConsumers`.
#[derive(Deserialize)]
pub struct Consumer {
    pub id: String,
    pub queue: String,
    pub filter: String,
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
        let address = settings.options.jms.management_address.as_deref();
        let address = address.unwrap_or(management::DEFAULT_ADDRESS);
        let management = Management::open(&connection, address).await;
        let management = management.map_err(errors::with_management_hint)?;
        // The broker accepts a request at any address, and answers at only one.
        let first_call = management.call("broker", "isClustered", json!([]));
        let silence = format!("nothing answers at {address:?}");
        let is_clustered = tokio::time::timeout(CONNECT_TIMEOUT, first_call)
            .await
            .unwrap_or_else(|_| Err(errors::failed("reach the broker's management", silence)))
            .map_err(errors::with_management_hint)?;
        Ok(Self { management, version: connection.version, connection, is_clustered })
    }

    pub async fn node_id(&self) -> Result<String> {
        self.management.call("broker", "getNodeID", json!([])).await
    }

    /// Calls an operation that returns JSON inside a string.
    pub async fn json<T: DeserializeOwned>(
        &self,
        resource: &str,
        operation: &str,
        args: Json,
    ) -> Result<T> {
        decode_json(operation, self.management.try_call(resource, operation, args).await?)
    }

    /// Returns the rows of one of the broker's `list…` operations whose field passes the test.
    pub async fn rows<T: DeserializeOwned>(
        &self,
        operation: &str,
        [field, test, value]: [&str; 3],
    ) -> Result<Vec<T>> {
        let filter = json!({"field": field, "operation": test, "value": value});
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

    /// The broker confirms a send or a move before the queue's counts take it in.
    pub async fn settle_counts(&self, queue: &str) -> Result<()> {
        self.on_queue::<Json>(queue, "flushExecutor", json!([])).await.map(drop)
    }

    /// Returns an address's merged settings in any form.
    pub async fn settings_as<T: DeserializeOwned>(&self, address: &str) -> Result<T> {
        self.json("broker", "getAddressSettingsAsJSON", json!([address])).await
    }

    /// Returns the ids of the queue's consumers that take any message.
    pub async fn unselective_consumers(&self, queue: &str) -> Result<Vec<String>> {
        let mut consumers: Vec<Consumer> =
            self.rows("listConsumers", ["queue", "EQUALS", queue]).await?;
        consumers.retain(|consumer| consumer.queue == queue && consumer.filter.is_empty());
        Ok(consumers.into_iter().map(|consumer| consumer.id).collect())
    }

    pub async fn on_queue<T: DeserializeOwned>(
        &self,
        queue: &str,
        operation: &str,
        args: Json,
    ) -> Result<T> {
        self.management.call(&resource(queue), operation, args).await
    }

    /// Returns `None` for a divert that was deleted meanwhile, or is on another node.
    async fn divert(&self, name: String) -> Result<Option<Divert>> {
        let resource = format!("divert.{name}");
        let ask = |operation| self.management.try_call(&resource, operation, json!([]));
        let answers = ["getAddress", "getForwardingAddress", "isExclusive", "getFilter"].map(ask);
        let answers: Answer =
            futures_util::future::try_join_all(answers).await?.into_iter().collect();
        let decoded =
            answers.and_then(|all| serde_json::from_value(all).map_err(|it| it.to_string()));
        let (address, forwarding_address, is_exclusive, filter): (_, _, _, Option<String>) =
            match decoded {
                Ok(attributes) => attributes,
                Err(exception) if exception.contains(NO_SUCH_RESOURCE) => return Ok(None),
                Err(cause) => {
                    return Err(errors::failed(&format!("read the divert {name:?}"), cause));
                }
            };
        let is_filtered = filter.is_some_and(|filter| !filter.is_empty());
        Ok(Some(Divert { name, address, forwarding_address, is_exclusive, is_filtered }))
    }

    /// An address that has been deleted meanwhile is not.
    pub async fn is_paging(&self, queue: &Queue) -> Result<bool> {
        let address = format!("address.{}", queue.address);
        Ok(self.management.try_call(&address, "isPaging", json!([])).await? == Ok(json!(true)))
    }

    /// With a filter the broker walks the queue, and does not answer from its counter.
    pub async fn count_all(&self, queue: &str, expected: usize) -> Result<usize> {
        self.count(queue, "AMQPriority >= 0", expected).await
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

#[async_trait]
impl Lookup for Client {
    async fn configuration(&self) -> Result<Configuration> {
        with_settings(self, self.rows("listQueues", ["temporary", "EQUALS", "false"]).await?).await
    }

    async fn diverts(&self) -> Result<Vec<Divert>> {
        let names: Vec<String> =
            self.management.call("broker", "getDivertNames", json!([])).await?;
        let found = futures_util::future::try_join_all(names.into_iter().map(|it| self.divert(it)));
        Ok(found.await?.into_iter().flatten().collect())
    }

    /// Looks a queue up by its own name, or as `address::queue`.
    async fn find_queue(&self, name: &str) -> Result<Option<Queue>> {
        let bare = name.split_once("::").map_or(name, |(_, queue)| queue);
        let rows: Vec<Queue> = self.rows("listQueues", ["name", "EQUALS", bare]).await?;
        Ok(rows.into_iter().find(|queue| queue.name == name || queue.qualified() == name))
    }

    async fn queues_on(&self, address: &str) -> Result<Vec<Queue>> {
        let mut queues: Vec<Queue> =
            self.rows("listQueues", ["address", "EQUALS", address]).await?;
        queues.retain(|queue| queue.address == address && !queue.temporary);
        Ok(queues)
    }

    async fn settings(&self, address: &str) -> Result<AddressSettings> {
        self.settings_as(address).await
    }
}
