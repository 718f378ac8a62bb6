//! Address settings that dead-letter safely, and without the loop.

use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

use super::client::Client;
use super::config::{AddressSettings, Queue};
use crate::broker::{Change, SetupRequest};
use crate::error::{Error, Result};

const DEFAULT_ATTEMPTS: i64 = 10;
/// This delay keeps a failing consumer of the DLQ from spinning, since the DLQ redelivers for ever.
const DLQ_REDELIVERY_MS: i64 = 5000;

pub async fn plan(client: &Arc<Client>, request: &SetupRequest) -> Result<Vec<Change>> {
    if request.alternate_exchange {
        return Err(Error::usage("--alternate-exchange is only for RabbitMQ"));
    }
    let queue = client.queue(&request.queue).await?;
    let current: AddressSettings = client.settings(&queue.address).await?;
    let DeadLetterAddress { address, needs_queue } =
        choose_address(client, request, &queue, &current).await?;
    if address == queue.address {
        return Err(Error::usage(format!("cannot make {address:?} its own dead-letter address"))
            .hint("name the work queue, and give --dlq a queue on another address"));
    }
    if let Some(pattern) = [&address, &queue.address].iter().find(|name| name.contains(['#', '*']))
    {
        return Err(Error::usage(format!(
            "cannot set up {pattern:?}: as a match it would change other addresses too"
        )));
    }
    // The DLQ is made safe before anything is sent to it.
    let mut changes = Vec::new();
    changes.extend(configure(client, &address, for_dlq(&client.settings(&address).await?)).await?);
    changes.extend(needs_queue.then(|| create_queue(client, &address)));
    changes.extend(configure(client, &queue.address, for_work(request, &current, &address)).await?);
    Ok(changes)
}

struct DeadLetterAddress {
    address: String,
    needs_queue: bool,
}

async fn choose_address(
    client: &Client,
    request: &SetupRequest,
    queue: &Queue,
    current: &AddressSettings,
) -> Result<DeadLetterAddress> {
    if let (None, Some(address)) = (&request.dlq, current.dead_letters_to()) {
        let dlqs = client.queues_on(address).await?;
        if current.automatic_dlq(&queue.address).is_some()
            || dlqs.iter().any(|dlq| dlq.surely_takes_dead_letters_of(&queue.address))
        {
            return Ok(DeadLetterAddress { address: address.to_owned(), needs_queue: false });
        }
    }
    let name = request.dlq.clone().unwrap_or_else(|| format!("{}.dlq", queue.address));
    match client.find_queue(&name).await? {
        Some(dlq) if dlq.surely_takes_dead_letters_of(&queue.address) => {
            Ok(DeadLetterAddress { address: dlq.address, needs_queue: false })
        }
        Some(_) => {
            Err(Error::usage(format!("{name:?} has a filter that may discard dead letters")))
        }
        None if name.is_empty() || name.contains("::") => Err(super::errors::no_queue(&name)),
        None => Ok(DeadLetterAddress { address: name, needs_queue: true }),
    }
}

type Wanted = Vec<(&'static str, Json)>;

fn for_work(request: &SetupRequest, current: &AddressSettings, address: &str) -> Wanted {
    let attempts = request.max_attempts.map(i64::from).or(current.attempts());
    let mut wanted = vec![
        ("deadLetterAddress", json!(address)),
        ("maxDeliveryAttempts", json!(attempts.unwrap_or(DEFAULT_ATTEMPTS))),
    ];
    wanted.extend(request.retry.map(|delay| ("redeliveryDelay", json!(delay.as_millis()))));
    wanted
}

fn for_dlq(current: &AddressSettings) -> Wanted {
    let delay = current.redelivery_delay.filter(|delay| *delay > 0).unwrap_or(DLQ_REDELIVERY_MS);
    let mut wanted = vec![("maxDeliveryAttempts", json!(-1)), ("redeliveryDelay", json!(delay))];
    if current.full_policy() != "PAGE" {
        wanted.push(("addressFullMessagePolicy", json!("PAGE")));
    }
    if current.page_full_message_policy.is_some() {
        wanted.extend([("pageLimitBytes", json!(-1)), ("pageLimitMessages", json!(-1))]);
    }
    if current.disk_full_message_policy.as_deref() == Some("DROP") {
        wanted.push(("diskFullMessagePolicy", json!("BLOCK")));
    }
    if current.lifetime().is_some() {
        wanted.extend([("expiryDelay", json!(-1)), ("maxExpiryDelay", json!(-1))]);
    }
    wanted
}

/// The broker replaces an address's entry whole and shows only merged settings, so the new entry
/// repeats all that is in force.
async fn configure(client: &Arc<Client>, address: &str, wanted: Wanted) -> Result<Option<Change>> {
    let mut settings: Map<String, Json> = client.settings(address).await?;
    let mut differences = Vec::new();
    for (name, value) in wanted {
        if settings.insert(name.to_owned(), value.clone()).as_ref() != Some(&value) {
            differences.push(format!("{name} {value}"));
        }
    }
    let description = format!("set on address {address:?}: {}", differences.join(", "));
    let args = json!([address, Json::Object(settings).to_string()]);
    Ok((!differences.is_empty()).then(|| change(client, description, "addAddressSettings", args)))
}

fn create_queue(client: &Arc<Client>, name: &str) -> Change {
    // Each of these would otherwise take the address's default, which may discard messages.
    let queue = json!({
        "name": name, "address": name, "routing-type": "ANYCAST", "durable": true,
        "auto-create-address": true, "auto-delete": false, "purge-on-no-consumers": false,
        "last-value": false, "ring-size": -1,
    });
    let description = format!("create queue {name:?} (anycast, durable)");
    change(client, description, "createQueue", json!([queue.to_string()]))
}

fn change(
    client: &Arc<Client>,
    description: String,
    operation: &'static str,
    args: Json,
) -> Change {
    let client = client.clone();
    Change::new(description, async move {
        client.management.call::<Json>("broker", operation, args).await.map(drop)
    })
}
