//! A scan: browse the DLQ, and take messages out of it by management.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use fe2o3_amqp::Receiver;
use fe2o3_amqp::types::messaging::Source;
use serde_json::json;

use super::client::Client;
use super::cluster::{Cluster, Delivery};
use super::connection::{GOODBYE_TIMEOUT, Link};
use super::convert::{self, ORIGINAL_ROUTING_TYPE};
use super::greeting::Version;
use super::move_worker::MoveWorker;
use super::mover::Mover;
use super::reader::{BrowseReader, arrivals};
use super::removal_lock;
use super::target::{Finder, Targets};
use crate::broker::jms::Lookup;
use crate::broker::jms::config::{AddressSettings, Queue};
use crate::broker::{
    Batch, Held, Outcome, Receipt, Scan, ScanInfo, ScanOptions, Secured, Sink, SinkOptions, Step,
    Verdict,
};
use crate::error::{Error, Result};
use crate::model::{DeadLetter, Value};
use crate::sync::lock;

const NUDGE_EVERY: Duration = Duration::from_millis(5);

pub struct ArtemisScan {
    client: Arc<Client>,
    cluster: Arc<Cluster>,
    queue: Queue,
    /// The queues on the addresses of the letters that died on their way to another node.
    destinations: Mutex<HashMap<String, Vec<Queue>>>,
    removing: bool,
    /// It is a replay's scan, and has yet to look for messages that the broker has revived.
    must_scout: AtomicBool,
    reader: tokio::sync::Mutex<BrowseReader>,
    receipts: AtomicU64,
    /// Digests of the keys that should each name one message.
    exact_keys: Mutex<BTreeSet<u64>>,
    hasher: RandomState,
    move_worker: MoveWorker,
    /// The scratch queue and the removal lock last as long as these links.
    links: Mutex<Vec<Link<Receiver>>>,
}

impl ArtemisScan {
    pub async fn open(
        cluster: Arc<Cluster>,
        mut queue: Queue,
        options: ScanOptions,
    ) -> Result<Self> {
        let client = cluster.client.clone();
        let mut links = Vec::new();
        let (mut scratch, mut scratch_settings) = (Queue::default(), AddressSettings::default());
        // An empty queue is left untouched: a consumer's leaving would let it be auto-deleted.
        if queue.depth() > 0 {
            refuse_if_reading_deletes(&client, &queue).await?;
            refuse_if_reading_discards(&client, &queue).await?;
            if options.removing {
                links.push(removal_lock::acquire(&client, &queue.name).await?);
            }
            let (name, link) = client.connection.temporary_queue(Source::builder()).await?;
            links.push(link);
            (scratch, scratch_settings, queue) = tokio::try_join!(
                client.queue(&name),
                client.settings(&name),
                client.queue(&queue.name)
            )?;
        }
        Ok(Self {
            removing: options.removing,
            must_scout: options.replaying.into(),
            // Queues and messages get their ids from one counter.
            reader: BrowseReader::new(client.clone(), queue.clone(), scratch.id, options).into(),
            move_worker: MoveWorker::start(
                client.clone(),
                &queue,
                scratch.name,
                !scratch_settings.can_fill(),
            ),
            client,
            cluster,
            queue,
            destinations: Mutex::default(),
            receipts: AtomicU64::new(0),
            exact_keys: Mutex::default(),
            hasher: RandomState::new(),
            links: links.into(),
        })
    }

    /// Returns the queue that a letter was bound for, if its address leaves no doubt. The
    /// subscriptions that a topic's message was meant for are not recorded by name.
    async fn destination_of(&self, letter: &DeadLetter) -> Result<Option<String>> {
        const MULTICAST: i64 = 0;
        if !lock(&self.destinations).contains_key(&letter.topic) {
            let queues = self.client.queues_on(&letter.topic).await?;
            lock(&self.destinations).insert(letter.topic.clone(), queues);
        }
        let routing_type = letter.headers.get(ORIGINAL_ROUTING_TYPE).and_then(Value::as_i64);
        Ok(match &lock(&self.destinations)[&letter.topic][..] {
            [only]
                if routing_type != Some(MULTICAST)
                    && !only.is_multicast()
                    && !only.is_internal() =>
            {
                Some(only.name.clone())
            }
            _ => None,
        })
    }
}

async fn refuse_if_reading_deletes(client: &Client, queue: &Queue) -> Result<()> {
    if !queue.auto_delete || queue.consumer_count > 0 {
        return Ok(());
    }
    let settings: AddressSettings = client.settings(&queue.address).await?;
    let threshold = settings.auto_delete_queues_message_count.unwrap_or(0);
    if threshold != -1 && threshold < queue.message_count {
        return Ok(());
    }
    Err(Error::refused(format!(
        "cannot read {:?}: the broker would delete it, with its messages, when the reader leaves",
        queue.name
    ))
    .detail(format!("it is auto-delete, and auto-delete-queues-message-count is {threshold}"))
    .hint("move its messages to an ordinary queue in the broker's console, and read that"))
}

/// A broker that cannot tunnel Core messages dead-letters any that it fails to convert for a
/// browser.
async fn refuse_if_reading_discards(client: &Client, queue: &Queue) -> Result<()> {
    let version = client.version;
    if version >= Version::TUNNELS_CORE {
        return Ok(());
    }
    let settings: AddressSettings = client.settings(&queue.address).await?;
    if client.keeps_dead_letters(&queue.address, &settings).await? {
        return Ok(());
    }
    let name = &queue.name;
    Err(Error::refused(format!(
        "cannot read {name:?}: Artemis {version} discards a message that it cannot convert to AMQP"
    ))
    .hint("upgrade to 2.41 or later, or give the DLQ a dead-letter address that has a queue"))
}

#[async_trait]
impl Scan for ArtemisScan {
    fn info(&self) -> ScanInfo {
        ScanInfo {
            name: self.queue.name.clone(),
            expected: Some(self.queue.visible()),
            removable: true,
            ..ScanInfo::default()
        }
    }

    async fn next(&self) -> Result<Step> {
        if self.must_scout.load(Ordering::Relaxed) {
            self.reader.lock().await.refuse_if_revived().await?;
            self.must_scout.store(false, Ordering::Relaxed);
        }
        let mut read = match self.reader.lock().await.next().await? {
            Ok(read) => read,
            Err(Verdict::Complete) => {
                return self.cluster.verdict_on(&self.queue.name).await.map(Step::End);
            }
            Err(verdict) => return Ok(Step::End(verdict)),
        };
        for browsed in &mut read.letters {
            if convert::died_in_transit(&browsed.letter) {
                browsed.letter.group = self.destination_of(&browsed.letter).await?;
            }
        }
        let mut pending_keys = lock(&self.move_worker.pending_keys);
        let mut exact_keys = lock(&self.exact_keys);
        let letters = read.letters.into_iter().map(|browsed| {
            let receipt = Receipt(self.receipts.fetch_add(1, Ordering::Relaxed));
            if self.removing {
                // A move takes the first matches, so any that it could take by mistake is seen
                // first.
                let digest = self.hasher.hash_one(&browsed.key);
                if browsed.key.is_exact() && !exact_keys.insert(digest) {
                    self.move_worker.distrust_keys();
                }
                pending_keys.insert(receipt, browsed.key);
            }
            Held { aliases: Vec::from_iter(browsed.alias), ..Held::new(browsed.letter, receipt) }
        });
        Ok(Step::Batch(Batch { letters: letters.collect(), damaged: read.damaged }))
    }

    fn keep(&self, receipts: &[Receipt]) {
        let mut pending_keys = lock(&self.move_worker.pending_keys);
        receipts.iter().for_each(|receipt| _ = pending_keys.remove(receipt));
    }

    async fn remove(&self, secured: Secured) -> Result<Vec<(Receipt, String)>> {
        let receipts = secured.receipts();
        let named = receipts.iter().map(|receipt| (*receipt, None));
        let done = self.move_worker.submit(named).await;
        if let Some(error) = done.stop {
            return Err(error);
        }
        let left =
            receipts.iter().zip(done.outcomes).filter_map(|(receipt, outcome)| match outcome {
                Outcome::Confirmed => None,
                Outcome::Rejected(why) | Outcome::Unknown(why) => Some((*receipt, why)),
                Outcome::NotSent => Some((*receipt, "the run stopped first".to_owned())),
            });
        Ok(left.collect())
    }

    async fn arrivals(&self) -> Result<u64> {
        let now = self.client.find_queue(&self.queue.name).await?;
        Ok(now.map_or(0, |now| arrivals(&self.queue, &now)))
    }

    async fn mover(&self, options: SinkOptions) -> Result<Option<Box<dyn Sink>>> {
        let finder = Finder { cluster: self.cluster.clone(), delivery: Delivery::Move };
        let targets = Targets::open(Arc::new(finder), &options).await?;
        Ok(Some(Box::new(Mover { targets, move_worker: self.move_worker.clone() })))
    }

    async fn close(&self) -> Result<()> {
        let links = std::mem::take(&mut *lock(&self.links));
        let mut reader = self.reader.lock().await;
        let others = futures_util::future::try_join_all(links.into_iter().map(Link::close));
        // A browser holds nothing, so a link that cannot be closed leaves nothing hidden.
        let closing = async { tokio::try_join!(reader.close(), others) };
        // The broker can leave its answer to a close unsent for two seconds, or until its next
        // reply.
        let nudging = async {
            loop {
                tokio::time::sleep(NUDGE_EVERY).await;
                let _ = self.client.management.try_call("broker", "getVersion", json!([])).await;
            }
        };
        tokio::select! {
            _ = tokio::time::timeout(GOODBYE_TIMEOUT, closing) => {}
            () = nudging => {}
        }
        Ok(())
    }
}
