//! The lock of a run that removes. It is a temporary queue, since only one of a name can exist.
//!
//! If 2.4 is asked for a queue while it deletes one of that name, it refuses, and yet keeps the
//! name for good. Such a *ghost* has no owner, and management does not list it. So a run that waits
//! only looks, and deletes a ghost.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::client::{Client, SERVER};
use super::errors;
use super::wire::packet::Refusal;
use super::wire::request::Requests;
use super::wire::session::Session;
use crate::broker::jms::errors::being_removed_from;
use crate::error::Result;
use crate::model::Fingerprint;

const PATIENCE: Duration = Duration::from_secs(30);
/// The broker frees a crashed run's lock a moment before its messages are back in the queue.
const HANDING_BACK: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(100);
const LIST_EVERY: Duration = Duration::from_secs(1);
/// A real lock is unlisted for an instant too, as it comes and goes.
const LISTS_FOR_A_GHOST: u32 = 4;

/// Waits until no other run removes from `dlq`. The lock lasts as long as the session's connection.
pub async fn take(client: &Client, session: &Session, dlq: &str) -> Result<()> {
    let lock = format!("jms.tempqueue.dlqctl-lock-{:016x}", Fingerprint::of_text(dlq).short());
    let deadline = Instant::now() + PATIENCE;
    while let Err(fault) = session.ask(Requests::default().create_temporary_queue(&lock)).await {
        if !fault.is_refusal(Refusal::QUEUE_EXISTS) {
            return Err(errors::failed("create a temporary queue", &fault));
        }
        if !is_gone_by(deadline, client, &lock).await? {
            let way_out = format!("if none is running, destroy its lock, the queue {lock:?}");
            return Err(being_removed_from(dlq).detail(way_out));
        }
        sleep(HANDING_BACK).await;
    }
    Ok(())
}

async fn is_gone_by(deadline: Instant, client: &Client, lock: &str) -> Result<bool> {
    let (mut look_at, mut times_unlisted) = (Instant::now(), 0);
    while Instant::now() < deadline {
        if client.exact_queue(lock).await?.is_none() {
            return Ok(true);
        }
        if Instant::now() >= look_at {
            let is_listed = client.queue_names().await?.iter().any(|name| name == lock);
            times_unlisted = if is_listed { 0 } else { times_unlisted + 1 };
            look_at = Instant::now() + LIST_EVERY;
            if times_unlisted == LISTS_FOR_A_GHOST {
                // The broker refuses this if another run was quicker.
                client.try_call(SERVER, "destroyQueue", json!([lock])).await?;
            }
        }
        sleep(POLL).await;
    }
    Ok(false)
}
