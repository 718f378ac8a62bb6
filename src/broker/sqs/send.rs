//! One `SendMessageBatch` request, and the outcome of each of its entries.

use std::collections::HashMap;
use std::sync::OnceLock;

use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{
    MessageSystemAttributeNameForSends, MessageSystemAttributeValue, SendMessageBatchRequestEntry,
    SendMessageBatchResultEntry,
};
use tokio::sync::Semaphore;

use super::batch::{Answer, Reply, settle};
use super::digest;
use super::encode::Encoded;
use super::errors::{Failure, Kind, Repeat};
use super::order::{Broken, Lane, Turn};
use super::recent::RecentSends;
use crate::broker::Outcome;
use crate::error::Error;

pub const OUT_OF_ORDER: &str = "an earlier message of its FIFO group did not get through";

pub struct Item {
    /// In the caller's batch.
    place: usize,
    entry: SendMessageBatchRequestEntry,
    pub size: usize,
    /// For a FIFO target.
    pub lane: Option<Lane>,
}

impl Item {
    pub fn new(
        place: usize,
        encoded: Encoded,
        lane: Option<Lane>,
        deduplication_id: Option<String>,
    ) -> Result<Self, String> {
        let trace = encoded.trace_header.and_then(|text| {
            let value = MessageSystemAttributeValue::builder().data_type("String");
            let name = MessageSystemAttributeNameForSends::AwsTraceHeader;
            Some(HashMap::from([(name, value.string_value(text).build().ok()?)]))
        });
        let entry = SendMessageBatchRequestEntry::builder()
            .id("")
            .message_body(encoded.body)
            .set_message_attributes(Some(encoded.attributes).filter(|it| !it.is_empty()))
            .set_message_system_attributes(trace)
            .set_message_group_id(encoded.message_group.map(str::to_owned))
            .set_message_deduplication_id(deduplication_id);
        let entry = entry.build().map_err(|error| error.to_string())?;
        Ok(Self { place, entry, size: encoded.size, lane })
    }

    fn arrived_intact(&self, result: &SendMessageBatchResultEntry) -> bool {
        let none = HashMap::new();
        let digests = [Some(result.md5_of_message_body()), result.md5_of_message_attributes()];
        digest::fits(
            &self.entry.message_body,
            self.entry.message_attributes().unwrap_or(&none),
            digests,
        )
    }
}

pub struct Request {
    pub name: String,
    pub url: String,
    pub items: Vec<Item>,
    pub turn: Turn,
}

pub struct Sender {
    pub client: Client,
    pub slots: Semaphore,
    pub broken: Broken,
    pub recent: RecentSends,
    /// Why nothing more is sent.
    pub stop: OnceLock<Error>,
}

impl Sender {
    /// The outcomes, by place, of the messages that were dealt with.
    pub async fn send(&self, request: Request) -> Vec<(usize, Outcome)> {
        request.turn.wait().await;
        let _slot = self.slots.acquire().await;
        if self.stop.get().is_some() {
            return Vec::new();
        }
        let (held_back, items): (Vec<&Item>, Vec<&Item>) = {
            let broken = self.broken.lanes();
            request
                .items
                .iter()
                .partition(|it| it.lane.as_ref().is_some_and(|l| broken.contains(l)))
        };
        let held_back =
            held_back.iter().map(|it| (it.place, Outcome::Rejected(OUT_OF_ORDER.into())));
        let mut outcomes: Vec<(usize, Outcome)> = held_back.collect();
        for (item, answer) in items.iter().zip(self.call(&request.url, &items).await) {
            let outcome = self.outcome(&request.name, item, answer);
            if outcome != Outcome::Confirmed {
                self.broken.lanes().extend(item.lane.clone());
            }
            outcomes.push((item.place, outcome));
        }
        outcomes
    }

    async fn call(&self, url: &str, items: &[&Item]) -> Vec<Answer<SendMessageBatchResultEntry>> {
        let repeat = match items.first() {
            None => return Vec::new(),
            // A FIFO queue drops the second copy.
            Some(Item { lane: Some(_), .. }) => Repeat::Harmless,
            Some(_) => Repeat::WouldDuplicate,
        };
        settle(items.len(), repeat, |open| {
            let entries = open.iter().map(|index| {
                let mut entry = items[*index].entry.clone();
                entry.id = index.to_string();
                entry
            });
            let request = self.client.send_message_batch().queue_url(url);
            let reply = request.set_entries(Some(entries.collect())).send();
            async {
                let reply = reply.await?;
                let successful = reply.successful.into_iter().map(|it| (it.id.clone(), it));
                Ok(Reply { successful: successful.collect(), failed: reply.failed })
            }
        })
        .await
    }

    fn outcome(
        &self,
        target: &str,
        item: &Item,
        answer: Answer<SendMessageBatchResultEntry>,
    ) -> Outcome {
        let failure = match answer {
            Ok(result) if item.arrived_intact(&result) => {
                self.recent.add(&result.message_id);
                return Outcome::Confirmed;
            }
            Ok(_) => Failure::new(Kind::Doubtful, "SQS's MD5 digest is not that of what was sent"),
            Err(failure) => failure,
        };
        // Any other failure would meet the next request too.
        if !matches!(failure.kind, Kind::Invalid | Kind::EntryFault) {
            self.stop.get_or_init(|| failure.error(format_args!("send to {target:?}")));
        }
        match failure.kind {
            Kind::Doubtful => Outcome::Unknown(failure.cause),
            _ => Outcome::Rejected(format!("{target:?} did not take it: {}", failure.cause)),
        }
    }
}
