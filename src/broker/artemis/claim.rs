//! One removing run at a time on a DLQ. Browsers do not compete: two would each copy everything.

use std::time::Duration;

use fe2o3_amqp::Receiver;
use serde::Deserialize;
use tokio::time::Instant;

use super::browser;
use super::client::Client;
use super::config::Queue;
use super::connection::Link;
use crate::error::{Error, Result};

/// A claim is an idle browser with this in its selector, so it ends with its connection.
const MARKER: &str = "dlqctl_claim";
const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
struct Consumer {
    id: String,
    #[serde(default)]
    filter: String,
}

/// Waits for the claims that the broker registered earlier to end.
pub async fn claim(client: &Client, queue: &Queue) -> Result<Link<Receiver>> {
    let selector = format!("{MARKER}_{:016x} IS NULL", fastrand::u64(..));
    let link = browser::attach(client, queue, Some(&selector)).await?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        let consumers: Vec<Consumer> = client.rows("listConsumers", "queue", &queue.name).await?;
        let claims = consumers.iter().filter(|consumer| consumer.filter.starts_with(MARKER));
        let first = claims.min_by_key(|claim| claim.id.parse::<u64>().ok());
        if first.is_none_or(|first| first.filter == selector) {
            return Ok(link);
        }
        if Instant::now() > deadline {
            let name = &queue.name;
            return Err(Error::refused(format!(
                "cannot remove from {name:?}: another dlqctl is removing from it"
            ))
            .hint("run the same command again when that one has finished"));
        }
        tokio::time::sleep(POLL).await;
    }
}
