//! Following replayed messages in a target.
//!
//! The queue's counters only grow, so they prove that as many messages were settled as it ever
//! held. A busy queue never gets there, and is searched for replays instead. Either way, the
//! messages must not have left by another door: expiry, a death without a DLQ, or another node.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value as Json, json};
use tokio::time::Instant;

use super::client::{Client, resource};
use super::cluster::{Cluster, Exits};
use super::key::{ANNOTATED_QUEUE, PROPERTY_QUEUE};
use super::reader::arrivals;
use crate::broker::jms::Lookup;
use crate::broker::jms::config::{AddressSettings, Queue};
use crate::broker::jms::layout::Layout;
use crate::broker::jms::quoted;
use crate::broker::{Progress, Watch};
use crate::error::Result;
use crate::model::STAMP_HEADER;
use crate::text::counted;

/// A search can miss a message that changes its place meanwhile, so several in a row must agree.
const CLEAN_SEARCHES: u32 = 4;
/// A search walks the queue under a lock. The pause after it is this many times as long.
const PAUSE_PER_SEARCH: u32 = 4;
/// The broker lists scheduled messages all at once, and takes no filter for them.
const MOST_SCHEDULED: i64 = 5000;

pub struct QueueWatch {
    cluster: Arc<Cluster>,
    settings: AddressSettings,
    /// The queues through which dead letters come back, if they do.
    retry_queues: Option<Vec<String>>,
    /// The names of the diverts, which mark a message as a move does.
    diverts: Vec<String>,
    opened_at: Instant,
    before: Snapshot,
    /// How many messages arrived between the opening and the last mark.
    due: i64,
    /// Once there is proof, later traffic cannot undo it.
    is_finished: bool,
    clean_searches: u32,
    killed_at_last_search: i64,
    /// What the last search found, and when the next may begin.
    last_search: Option<(Progress, Instant)>,
}

/// The target, and the other places where its messages could turn up.
struct Snapshot {
    queue: Queue,
    dlqs: Vec<Queue>,
    forwarding: Vec<Queue>,
    exits: Exits,
    /// While one of these stays, nothing is redistributed.
    consumers: Vec<String>,
}

impl Snapshot {
    async fn take(cluster: &Cluster, queue: Queue, settings: &AddressSettings) -> Result<Self> {
        let client = &cluster.client;
        let mut dlqs = client.dlqs_under(settings).await?;
        dlqs.retain(|dlq| dlq.may_take_dead_letters_of(&queue.address));
        let exits = cluster.exits(&queue).await?;
        let consumers = match exits.redistribution {
            true => client.unselective_consumers(&queue.name).await?,
            false => Vec::new(),
        };
        let dlqs = settled(client, dlqs).await?;
        let forwarding = settled(client, cluster.forwarding_queues().await?).await?;
        Ok(Self { queue, dlqs, forwarding, exits, consumers })
    }
}

/// Reads the queues again, once their counts include all that the broker has confirmed.
async fn settled(client: &Client, queues: Vec<Queue>) -> Result<Vec<Queue>> {
    let mut fresh = Vec::new();
    for queue in queues {
        client.settle_counts(&queue.name).await?;
        fresh.extend(client.find_queue(&queue.name).await?);
    }
    Ok(fresh)
}

fn arrivals_in(before: &[Queue], now: &[Queue]) -> u64 {
    let new = Queue::default();
    let earlier = |queue: &Queue| before.iter().find(|it| it.name == queue.name).unwrap_or(&new);
    now.iter().map(|queue| arrivals(earlier(queue), queue)).sum()
}

fn settlements(queue: &Queue) -> i64 {
    queue.messages_acked + queue.messages_expired + queue.messages_killed
}

fn whereabouts(queue: &Queue) -> String {
    let name = &queue.name;
    let unattended = if queue.consumer_count == 0 { ", which has no consumer" } else { "" };
    let wait = ["waits", "wait"];
    let places = [
        (queue.delivering_count, ["is", "are"], format!("held by the consumers of {name:?}")),
        (queue.scheduled_count, wait, format!("for a retry or their scheduled time in {name:?}")),
        (queue.visible().cast_signed(), wait, format!("in {name:?}{unattended}")),
    ];
    let occupied = places.iter().filter(|(count, ..)| *count > 0);
    let texts =
        Vec::from_iter(occupied.map(|(count, [one, several], place)| {
            format!("{} {place}", counted(count, one, several))
        }));
    match texts.is_empty() {
        true => format!("{name:?} has acknowledged fewer messages than it received"),
        false => texts.join("; "),
    }
}

impl QueueWatch {
    pub async fn open(cluster: Arc<Cluster>, layout: &Layout, target: &str) -> Result<Self> {
        let (client, opened_at) = (&cluster.client, Instant::now());
        let queue = client.queue(target).await?;
        let settings: AddressSettings = client.settings(&queue.address).await?;
        let others = Snapshot::take(&cluster, queue, &settings).await?;
        // The target is read last, so that every later death counts as an arrival in a DLQ too.
        client.settle_counts(target).await?;
        let queue = client.queue(target).await?;
        let names = |queues: Vec<&Queue>| queues.iter().map(|it| it.name.clone()).collect();
        Ok(Self {
            retry_queues: layout.retry_queues_of(&queue).map(names),
            diverts: layout.diverts.iter().map(|divert| divert.name.clone()).collect(),
            killed_at_last_search: queue.messages_killed,
            before: Snapshot { queue, ..others },
            cluster,
            settings,
            opened_at,
            due: 0,
            is_finished: false,
            clean_searches: 0,
            last_search: None,
        })
    }

    fn name(&self) -> &str {
        &self.before.queue.name
    }

    /// Returns `None` if the queue was deleted, even if another has its name now.
    async fn queue_now(&self) -> Result<Option<Queue>> {
        let queue = self.cluster.client.find_queue(self.name()).await?;
        Ok(queue.filter(|queue| queue.id == self.before.queue.id))
    }

    fn deleted(&self) -> Progress {
        Progress::Unknown(format!("{:?} was deleted meanwhile", self.name()))
    }

    fn may_be_retrying(&self, now: &Queue) -> bool {
        self.retry_queues.is_some() && now.messages_killed > self.before.queue.messages_killed
    }

    fn has_settled_everything(&self, now: &Queue) -> bool {
        let before = &self.before.queue;
        let received = before.message_count + now.messages_added - before.messages_added;
        now.message_count == 0
            && settlements(now) - settlements(before) >= received
            && !self.may_be_retrying(now)
    }

    /// A message that is redelivered at once and for ever is too often between two places.
    fn can_be_searched(&self, now: &Queue) -> bool {
        let pauses = self.settings.redelivery_delay.is_some_and(|delay| delay > 0);
        (pauses || self.settings.attempts().is_some()) && now.scheduled_count <= MOST_SCHEDULED
    }

    /// A copy has the stamp, and a moved message names the queue that it came from.
    fn replay_filter(&self) -> String {
        let names = self.diverts.iter().map(|name| quoted(name)).chain([quoted("")]);
        let diverts = Vec::from_iter(names).join(",");
        format!(
            "{STAMP_HEADER} IS NOT NULL OR {PROPERTY_QUEUE} NOT IN ({diverts}) \
             OR {ANNOTATED_QUEUE} NOT IN ({diverts})"
        )
    }

    /// The names of an AMQP message's properties start with those of their sections.
    fn is_replay(&self, properties: &Map<String, Json>) -> bool {
        let is_divert = |value: &Json| self.diverts.iter().any(|divert| value == divert);
        properties.iter().any(|(name, value)| {
            let is_origin = name.ends_with(PROPERTY_QUEUE) || name.ends_with("x-opt-ORIG-QUEUE");
            name.ends_with(STAMP_HEADER) || (is_origin && !is_divert(value))
        })
    }

    /// Says where a replayed message is, if one is found. The places are searched in the order that
    /// a message passes them.
    async fn find_replays(&self, start: &Queue) -> Result<Option<String>> {
        let (client, name, filter) = (&self.cluster.client, self.name(), self.replay_filter());
        if client.count(name, &filter, 0).await? > 0 {
            return Ok(Some(format!("some wait in {name:?}")));
        }
        let held =
            |filter| client.on_queue::<i64>(name, "countDeliveringMessages", json!([filter]));
        let (replays, listed) = tokio::try_join!(held(filter.as_str()), held("AMQPriority >= 0"))?;
        if replays > 0 {
            return Ok(Some(format!(
                "{} held by the consumers of {name:?}",
                counted(replays, "is", "are")
            )));
        }
        let scheduled: Vec<Map<String, Json>> =
            client.json(&resource(name), "listScheduledMessagesAsJSON", json!([])).await?;
        let replays = scheduled.iter().filter(|message| self.is_replay(message)).count();
        if replays > 0 {
            return Ok(Some(format!("{replays} wait for a retry in {name:?}")));
        }
        let end = client.queue(name).await?;
        // The broker does not list what a prepared transaction holds. While acknowledgements are
        // being written, the two counts differ anyway.
        let unlisted = start.delivering_count.min(end.delivering_count) - listed;
        if unlisted > 0 && end.messages_acked == start.messages_acked {
            return Ok(Some(format!(
                "{} held by open transactions on {name:?}",
                counted(unlisted, "is", "are")
            )));
        }
        if self.may_be_retrying(&end) {
            for retry in self.retry_queues.iter().flatten() {
                match client.find_queue(retry).await?.map(|queue| queue.message_count) {
                    None | Some(0) => {}
                    Some(count) => {
                        return Ok(Some(format!("{count} wait for a retry in {retry:?}")));
                    }
                }
            }
            if end.messages_killed > self.killed_at_last_search {
                return Ok(Some(format!("some keep dying in {name:?}, and coming back")));
            }
        }
        Ok(None)
    }

    async fn search(&mut self, now: &Queue) -> Result<Progress> {
        let start = Instant::now();
        if let Some((found, _)) = self.last_search.as_ref().filter(|(_, next)| start < *next) {
            return Ok(found.clone());
        }
        let found = self.find_replays(now).await?;
        self.killed_at_last_search = now.messages_killed;
        self.clean_searches = if found.is_some() { 0 } else { self.clean_searches + 1 };
        let progress = match found {
            Some(place) => Progress::Unfinished(place),
            None if self.clean_searches < CLEAN_SEARCHES => Progress::Unfinished(whereabouts(now)),
            None => Progress::Finished,
        };
        let next = Instant::now() + start.elapsed() * PAUSE_PER_SEARCH;
        self.last_search = Some((progress.clone(), next));
        Ok(progress)
    }

    /// Says how messages may have left the target without a consumer's acceptance, or a trace in
    /// this node's DLQ.
    fn other_way_out(&self, now: &Snapshot) -> Option<String> {
        let (before, name) = (&self.before, self.name());
        // A replay has no expiry but the one that its address gives it.
        let lifetime = self.settings.lifetime().map(Duration::from_millis);
        let expired = now.queue.messages_expired - before.queue.messages_expired;
        if expired > 0 && lifetime.is_some_and(|lifetime| self.opened_at.elapsed() >= lifetime) {
            return Some(format!(
                "{} expired in {name:?}",
                counted(expired, "message", "messages")
            ));
        }
        let killed = now.queue.messages_killed - before.queue.messages_killed;
        let missing = killed - arrivals_in(&before.dlqs, &now.dlqs).cast_signed();
        if missing > 0 && self.retry_queues.is_none() {
            return Some(format!(
                "{} died in {name:?}, and reached no DLQ here",
                counted(missing, "message", "messages")
            ));
        }
        let has_steady_consumer = now.consumers.iter().any(|id| before.consumers.contains(id));
        let is_open =
            |exits: Exits| exits.load_balancing || (exits.redistribution && !has_steady_consumer);
        let forwarded = arrivals_in(&before.forwarding, &now.forwarding);
        (forwarded > 0 && (is_open(before.exits) || is_open(now.exits)))
            .then(|| format!("messages for {name:?} may have gone to another node of the cluster"))
    }
}

#[async_trait]
impl Watch for QueueWatch {
    async fn mark(&mut self) -> Result<()> {
        self.cluster.client.settle_counts(self.name()).await?;
        if let Some(now) = self.queue_now().await? {
            self.due = now.messages_added - self.before.queue.messages_added;
        }
        (self.is_finished, self.clean_searches, self.last_search) = (false, 0, None);
        Ok(())
    }

    async fn progress(&mut self) -> Result<Progress> {
        if self.is_finished {
            return Ok(Progress::Finished);
        }
        let Some(now) = self.queue_now().await? else { return Ok(self.deleted()) };
        if now.messages_added < self.before.queue.messages_added {
            return Ok(Progress::Unknown(format!("the counters of {:?} were reset", self.name())));
        }
        let has_settled_enough = settlements(&now) - settlements(&self.before.queue) >= self.due;
        if !has_settled_enough || !self.has_settled_everything(&now) {
            let progress = match has_settled_enough && self.can_be_searched(&now) {
                true => self.search(&now).await?,
                false => Progress::Unfinished(whereabouts(&now)),
            };
            if progress != Progress::Finished {
                return Ok(progress);
            }
        }
        let Some(now) = self.queue_now().await? else { return Ok(self.deleted()) };
        let now = Snapshot::take(&self.cluster, now, &self.settings).await?;
        let doubt = self.other_way_out(&now);
        self.is_finished = doubt.is_none();
        Ok(doubt.map_or(Progress::Finished, Progress::Unknown))
    }
}
