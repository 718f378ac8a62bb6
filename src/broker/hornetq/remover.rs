//! Takes messages that are safe elsewhere out of the DLQ, by the broker's own ids.
//!
//! `removeMessage` waits for the disk once for each message. `removeMessages` loads every page, and on
//! 2.4 leaves the queue's memory count too high for it to load another. So a consumer with a filter
//! takes a batch, and acknowledges it in one transaction. A crash costs what it holds a delivery
//! attempt, which can discard a message: that is why nothing is consumed before it is safe.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::client::Client;
use super::key::{Key, filter};
use super::wire::consumer::Consumer;
use super::wire::request::Requests;
use super::wire::session::Fault;
use super::{errors, removal_lock};
use crate::broker::jms::config::Queue;
use crate::broker::jms::discover::OVERLAP;
use crate::error::Result;

/// After a crash, the broker keeps the lock and what the consumer held for this long, or up to
/// twice as long.
const LIFETIME: Duration = Duration::from_secs(8);
/// A message that has not come after this many lulls in a row is asked for by its id.
const LULLS: u32 = 5;

/// What it takes to remove one message.
#[derive(Clone)]
pub struct Ticket {
    pub key: Option<Key>,
    pub wire_bytes: usize,
}

/// Tickets, by the broker's id of their message.
pub type Tickets = HashMap<i64, Ticket>;

pub struct Remover {
    client: Arc<Client>,
    dlq: Queue,
    consumer: Consumer,
}

impl Remover {
    /// Waits until no other run removes from the DLQ. Browsers do not compete, so two would each copy
    /// everything.
    pub async fn lock(client: Arc<Client>, dlq: &Queue) -> Result<Self> {
        let (session, events) = client.dialer.transacted(LIFETIME).await?;
        if let Err(error) = removal_lock::take(&client, &session, &dlq.name).await {
            session.close().await;
            return Err(error);
        }
        Ok(Self { client, dlq: dlq.clone(), consumer: Consumer::new(session, events) })
    }

    pub async fn close(&self) {
        self.consumer.session.close().await;
    }

    /// Returns the tickets of the messages that it did not find.
    pub async fn remove(&mut self, mut tickets: Tickets) -> Result<Tickets> {
        self.remove_singly(&mut tickets, |ticket| ticket.key.is_none()).await?;
        let consumed = self.consume(&mut tickets).await;
        consumed.map_err(|fault| {
            errors::failed(format_args!("take messages out of {:?}", self.dlq.name), &fault)
        })?;
        self.remove_singly(&mut tickets, |_| true).await?;
        Ok(tickets)
    }

    async fn remove_singly(
        &self,
        tickets: &mut Tickets,
        is_wanted: fn(&Ticket) -> bool,
    ) -> Result<()> {
        let mut ids = Vec::from_iter(
            tickets.iter().filter(|(_, ticket)| is_wanted(ticket)).map(|(id, _)| *id),
        );
        // Each call walks the queue from its head.
        ids.sort_unstable();
        let Self { client, dlq, .. } = self;
        let calls = stream::iter(ids).map(|id| async move {
            client
                .on_queue(&dlq.name, "removeMessage", json!([id]))
                .await
                .map(|found: bool| found.then_some(id))
        });
        let removed: Vec<_> = calls.buffered(OVERLAP).try_collect().await?;
        removed.iter().flatten().for_each(|id| _ = tickets.remove(id));
        Ok(())
    }

    async fn consume(&mut self, tickets: &mut Tickets) -> Result<(), Fault> {
        let keyed = || tickets.values().filter(|ticket| ticket.key.is_some());
        let Some(filter) = filter(keyed().filter_map(|ticket| ticket.key.as_ref())) else {
            return Ok(());
        };
        // Once the credit is used up, the broker stops testing the rest of the queue against the filter.
        let (due, credit) = (keyed().count(), keyed().map(|ticket| ticket.wire_bytes).sum());
        let consumer = &mut self.consumer;
        consumer.consume(&self.dlq.name, Some(&filter), Some(credit)).await?;
        let (mut taken, mut lulls, mut has_lookalikes) = (Vec::with_capacity(due), 0, false);
        while taken.len() < due && lulls < LULLS {
            match consumer.next().await? {
                Some(delivery) if tickets.remove(&delivery.head.id).is_some() => {
                    taken.push(delivery.head.id);
                    lulls = 0;
                }
                Some(lookalike) => {
                    has_lookalikes = true;
                    consumer.grant(Some(lookalike.wire_bytes));
                }
                None => lulls += 1,
            }
        }
        let id = consumer.id;
        let acknowledged = match taken.last() {
            Some(last) if !has_lookalikes => Requests::default().acknowledge_up_to(id, *last),
            _ => taken
                .iter()
                .fold(Requests::default(), |all, message| all.acknowledge_one(id, *message)),
        };
        consumer.session.ask(acknowledged.commit().close_consumer(id)).await.map(drop)
    }
}
