//! One removing run at a time on a DLQ. Browsers do not compete: two would each copy everything.

use std::time::Duration;

use fe2o3_amqp::Receiver;
use fe2o3_amqp::types::messaging::Source;
use fe2o3_amqp::types::primitives::Value as Amqp;
use serde::Deserialize;
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;
use tokio::time::Instant;

use super::client::Client;
use super::connection::Link;
use crate::error::{Error, Result};
use crate::model::Fingerprint;

const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
struct Consumer {
    id: String,
    queue: String,
    filter: String,
}

/// A claim is an idle consumer on a temporary queue, with a selector that stands for the DLQ, so it
/// ends with its connection. This waits for those that the broker registered earlier to end.
pub async fn claim(client: &Client, dlq: &str) -> Result<Link<Receiver>> {
    let selector = format!("dlqctl_claim_{:016x} IS NULL", Fingerprint::of_text(dlq).short());
    let descriptor = Descriptor::Name("apache.org:selector-filter:string".into());
    let filter = Described { descriptor, value: Amqp::from(selector.as_str()) };
    let source = Source::builder().add_to_filter("jms-selector", filter);
    let (own, link) = client.connection.temporary_queue(source).await?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        let consumers: Vec<Consumer> = client.rows("listConsumers", "filter", &selector).await?;
        let claims = consumers.iter().filter(|consumer| consumer.filter == selector);
        match claims.min_by_key(|claim| claim.id.parse::<u64>().ok()) {
            Some(first) if first.queue == own => return Ok(link),
            _ if Instant::now() < deadline => tokio::time::sleep(POLL).await,
            _ => {
                let why = format!("cannot remove from {dlq:?}: another dlqctl is removing from it");
                return Err(
                    Error::refused(why).hint("run the same command again when it has finished")
                );
            }
        }
    }
}
