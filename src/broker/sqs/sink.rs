//! Sending: where each message goes, and how a batch is cut into requests.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::batch::ENTRIES;
use super::client::Api;
use super::config::{LARGEST_MESSAGE, Queue};
use super::convert::{MESSAGE_GROUP, REGION};
use super::encode::encode;
use super::names::{QueueRef, is_name};
use super::order::{Lane, Order};
use super::recent::RecentSends;
use super::send::{Item, OUT_OF_ORDER, Request, Sender};
use crate::broker::{Outcome, Outgoing, Pending, Prepared, Sent, Sink, SinkOptions};
use crate::error::Result;
use crate::model::{BrokerKind, DeadLetter, Fingerprint};

const REQUESTS_AT_ONCE: usize = 48;

type Refusal = String;

pub struct SqsSink {
    api: Api,
    sender: Arc<Sender>,
    moving: bool,
    to: Option<Arc<Target>>,
    /// By account and name. `None` for a queue that does not exist.
    groups: HashMap<(Option<String>, String), Option<Arc<Target>>>,
    by_label: HashMap<Arc<str>, Arc<Target>>,
    order: Order,
    /// Lanes in which `prepare` has refused a message.
    refused: HashSet<Lane>,
}

struct Target {
    /// What the caller knows it by, and `Broker::load` finds it by.
    label: Arc<str>,
    queue: Queue,
    region: Option<String>,
}

pub async fn open(api: &Api, options: SinkOptions, recent: RecentSends) -> Result<SqsSink> {
    let order = Order::default();
    let sender = Sender {
        client: api.client.clone(),
        slots: Semaphore::new(REQUESTS_AT_ONCE),
        broken: order.broken.clone(),
        recent,
        stop: Default::default(),
    };
    let mut sink = SqsSink {
        api: api.clone(),
        sender: Arc::new(sender),
        moving: options.moving,
        to: None,
        groups: HashMap::new(),
        by_label: HashMap::new(),
        order,
        refused: HashSet::new(),
    };
    if let Some(to) = &options.to {
        let queue = api.queue(to).await?;
        sink.to = Some(sink.register(queue, &api.reachable(to)?).await);
    }
    Ok(sink)
}

impl SqsSink {
    async fn register(&mut self, queue: Queue, asked_for: &QueueRef) -> Arc<Target> {
        let by_name = asked_for.account.is_none()
            || asked_for.account == self.api.account
            || self.api.url_of(&QueueRef::named(&queue.name)).await.is_ok_and(|it| it == queue.url);
        let label: Arc<str> = if by_name { &*queue.name } else { &*queue.url }.into();
        let target = Arc::new(Target { label: label.clone(), region: queue.home().region, queue });
        self.by_label.insert(label, target.clone());
        target
    }

    async fn target_of(&mut self, letter: &DeadLetter) -> Result<Result<Arc<Target>, Refusal>> {
        if let Some(to) = &self.to {
            return Ok(Ok(to.clone()));
        }
        let Some(group) = &letter.group else {
            return Ok(Err("the queue that it died in is not known; name one with --to".into()));
        };
        let own = letter.broker == Some(BrokerKind::Sqs);
        let account = Some(letter.instance.clone()).filter(|account| own && !account.is_empty());
        let key = (account, group.clone());
        if !self.groups.contains_key(&key) {
            let wanted = QueueRef { account: key.0.clone(), ..QueueRef::named(group) };
            let target = match if is_name(group) { self.api.find(&wanted).await? } else { None } {
                Some(queue) => Some(self.register(queue, &wanted).await),
                None => None,
            };
            self.groups.insert(key.clone(), target);
        }
        let Some(target) = self.groups[&key].clone() else {
            let place = self.api.place();
            return Ok(Err(format!("there is no queue {group:?} {place}; name one with --to")));
        };
        // A queue of the same name in another region is another queue.
        Ok(match (letter.native.text(REGION).filter(|_| own), &target.region) {
            (Some(there), Some(here)) if there != here => {
                Err(format!("it died in {there}, not in {here}; use -b sqs://{there}, or --to"))
            }
            _ => Ok(target),
        })
    }

    /// SQS drops a message whose id it has seen within five minutes. A move's id depends only on
    /// the dead letter, so that a rerun after a crash adds no second copy. A copy's id is new each
    /// time, so that a deliberate second resend arrives.
    fn deduplication_id(&self, letter: &DeadLetter) -> String {
        let number =
            if self.moving && letter.broker == Some(BrokerKind::Sqs) && letter.record.is_some() {
                u128::from_be_bytes(Fingerprint::of(letter).0)
                    ^ u128::from_be_bytes(Fingerprint::of_id_and_body(letter).0)
            } else {
                fastrand::u128(..)
            };
        format!("dlqctl-{number:032x}")
    }

    fn item(&self, place: usize, message: &Outgoing, label: &str) -> Result<Item, Refusal> {
        let target = self.by_label.get(label).ok_or("its target was not prepared")?;
        let lane = target.lane(&message.letter);
        let deduplication_id = lane.as_ref().map(|_| self.deduplication_id(&message.letter));
        let encoded = encode(message, &target.queue)?;
        Item::new(place, encoded, lane, deduplication_id)
    }

    /// Cuts one target's messages by count and bytes.
    fn requests(&mut self, target: &Queue, mut items: Vec<Item>) -> Vec<Request> {
        // With each group's messages side by side, fewer requests wait for one another.
        items.sort_by(|one, other| one.lane.cmp(&other.lane));
        let mut batches: Vec<Vec<Item>> = Vec::new();
        // A server whose queues take less than SQS's largest message may limit batches to that too.
        let limit =
            target.largest_message.unwrap_or(LARGEST_MESSAGE).clamp(1 << 18, LARGEST_MESSAGE);
        let mut bytes = 0;
        for item in items {
            bytes += item.size;
            match batches.last_mut() {
                Some(batch) if batch.len() < ENTRIES && bytes <= limit => batch.push(item),
                _ => {
                    bytes = item.size;
                    batches.push(vec![item]);
                }
            }
        }
        let request = |items: Vec<Item>| {
            let turn = self.order.turn(items.iter().filter_map(|item| item.lane.as_ref()));
            Request { name: target.name.clone(), url: target.url.clone(), items, turn }
        };
        batches.into_iter().map(request).collect()
    }
}

impl Target {
    fn lane(&self, letter: &DeadLetter) -> Option<Lane> {
        let group = letter.native.text(MESSAGE_GROUP).filter(|_| self.queue.is_fifo())?;
        Some((self.label.clone(), group.into()))
    }
}

#[async_trait]
impl Sink for SqsSink {
    async fn prepare(&mut self, message: &Outgoing) -> Result<Prepared> {
        let target = match self.target_of(&message.letter).await? {
            Ok(target) => target,
            Err(refusal) => return Ok(Prepared::Refused(refusal)),
        };
        let lane = target.lane(&message.letter);
        Ok(match encode(message, &target.queue) {
            Err(refusal) => {
                self.refused.extend(lane);
                Prepared::Refused(refusal)
            }
            Ok(_) if lane.is_some_and(|lane| self.refused.contains(&lane)) => {
                Prepared::Refused(OUT_OF_ORDER.into())
            }
            Ok(_) => Prepared::Ready(target.label.clone()),
        })
    }

    async fn send(&mut self, batch: Vec<(Outgoing, Arc<str>)>) -> Pending {
        let mut outcomes = vec![Outcome::NotSent; batch.len()];
        let mut by_target: HashMap<Arc<str>, Vec<Item>> = HashMap::new();
        for (place, (message, label)) in batch.into_iter().enumerate() {
            match self.item(place, &message, &label) {
                Ok(item) => by_target.entry(label).or_default().push(item),
                Err(refusal) => outcomes[place] = Outcome::Rejected(refusal),
            }
        }
        self.order.forget_finished();
        let mut requests = Vec::new();
        for (label, items) in by_target {
            let target = self.by_label[&label].clone();
            requests.extend(self.requests(&target.queue, items));
        }
        let sender = self.sender.clone();
        Box::pin(async move {
            let answers = join_all(requests.into_iter().map(|request| sender.send(request))).await;
            for (place, outcome) in answers.into_iter().flatten() {
                outcomes[place] = outcome;
            }
            Sent { outcomes, stop: sender.stop.get().cloned() }
        })
    }

    async fn close(&mut self, _finished: bool) -> Result<()> {
        Ok(())
    }
}
