//! What the adapter asks the broker about its queues and addresses.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::config::Queue;
use super::connection::Connection;
use super::errors;
use super::management::Management;
use crate::broker::Settings;
use crate::error::Result;

const PAGE_ROWS: usize = 10_000;

pub struct Client {
    pub management: Management,
    pub connection: Connection,
}

#[derive(Deserialize)]
struct Page<T> {
    data: Vec<T>,
}

/// A queue's name as a management resource.
pub fn resource(queue: &str) -> String {
    format!("queue.{queue}")
}

impl Client {
    pub async fn connect(settings: &Settings) -> Result<Self> {
        let connection = Connection::open(settings).await?;
        Ok(Self { management: Management::open(&connection).await?, connection })
    }

    /// The rows of one of the broker's `list…` operations: all, or those with a value in a field.
    pub async fn rows<T: DeserializeOwned>(
        &self,
        operation: &str,
        equal: Option<(&str, &str)>,
    ) -> Result<Vec<T>> {
        let filter = match equal {
            Some((field, value)) => json!({"field": field, "operation": "EQUALS", "value": value}),
            None => json!({"field": "", "operation": "", "value": ""}),
        };
        let mut rows = Vec::new();
        for number in 1.. {
            let args = json!([filter.to_string(), number, PAGE_ROWS]);
            let page: Page<T> = self.management.call_for_json("broker", operation, args).await?;
            let last = page.data.len() < PAGE_ROWS;
            rows.extend(page.data);
            if last {
                break;
            }
        }
        Ok(rows)
    }

    /// By its own name, or as `address::queue`.
    pub async fn find_queue(&self, name: &str) -> Result<Option<Queue>> {
        let bare = name.split_once("::").map_or(name, |(_, queue)| queue);
        let rows: Vec<Queue> = self.rows("listQueues", Some(("name", bare))).await?;
        Ok(rows.into_iter().find(|queue| queue.name == name || queue.qualified() == name))
    }

    pub async fn queue(&self, name: &str) -> Result<Queue> {
        self.find_queue(name).await?.ok_or_else(|| errors::no_queue(name))
    }

    pub async fn queues_on(&self, address: &str) -> Result<Vec<Queue>> {
        let mut queues: Vec<Queue> = self.rows("listQueues", Some(("address", address))).await?;
        queues.retain(|queue| queue.address == address && !queue.temporary);
        Ok(queues)
    }

    /// The merged settings that are in force for an address, whether or not it exists.
    pub async fn settings<T: DeserializeOwned>(&self, address: &str) -> Result<T> {
        self.management.call_for_json("broker", "getAddressSettingsAsJSON", json!([address])).await
    }

    pub async fn on_queue<T: DeserializeOwned>(
        &self,
        queue: &str,
        operation: &str,
        args: Json,
    ) -> Result<T> {
        self.management.call(&resource(queue), operation, args).await
    }

    pub async fn count(&self, queue: &str, filter: &str) -> Result<usize> {
        self.on_queue(queue, "countMessages", json!([filter])).await
    }
}
