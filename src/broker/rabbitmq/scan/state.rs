//! What a scan shares with the task that reads ahead for it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::Mutex;

use super::holders::Holders;
use crate::broker::Step;
use crate::broker::rabbitmq::amqp091::connection::Count;
use crate::broker::rabbitmq::cluster::Cluster;
use crate::broker::rabbitmq::convert::Converter;
use crate::broker::rabbitmq::counting::{Health, down_error};
use crate::broker::rabbitmq::errors::Doing;
use crate::broker::rabbitmq::topology::queue::{Queue, QueueType};
use crate::error::{Error, Result};

/// How long the broker may take to notice an ack, or that a killed process has gone.
const SETTLING: Duration = Duration::from_secs(5);

/// How long acks get to reach another node, where nothing shows that they have.
const ACK_DETOUR: Duration = Duration::from_millis(250);

/// Reads a fetch at a time. A batch may be empty or large.
#[async_trait]
pub trait FetchReader: Send {
    async fn step(&mut self) -> Result<Step>;
    /// This is called once the caller has done all its removing, and before the rest is handed
    /// back.
    async fn close(&mut self) -> Result<()>;
}

/// What a scan and its reading task share.
pub struct ScanState {
    pub cluster: Arc<Cluster>,
    pub queue: Queue,
    pub holders: Holders,
    /// The queue's length at the start.
    pub initial_depth: u64,
    /// Someone else was reading at the start.
    pub contended: bool,
    pub sorts_by_priority: bool,
    pub round_trip: Duration,
    /// Messages that stay held until the end.
    pub kept: AtomicU64,
    /// The counts are locked while a fetch is read, so that they agree with the queue's length.
    pub counts: Mutex<ReadCounts>,
}

#[derive(Default)]
pub struct ReadCounts {
    pub taken: u64,
    /// The copies that renewal has published.
    pub copies: u64,
    /// The messages that are held only until the round ends. They are not counted in `taken`.
    pub unsure: u64,
}

impl ScanState {
    pub fn converter(&self) -> Converter {
        Converter {
            vhost: self.cluster.dialer.vhost.clone(),
            dlq: self.queue.name.clone(),
            user: self.cluster.dialer.user.clone(),
            ttl_ms: self.queue.limit("message-ttl"),
        }
    }

    pub async fn count(&self) -> Result<Count> {
        self.cluster.connection.count(&self.queue.name).await.doing("read", &self.queue.name)
    }

    /// Counts the queue, and fails if it is down, where `count` would report it as empty.
    pub async fn count_or_fail(&self) -> Result<Count> {
        let name = &self.queue.name;
        match self.cluster.health(&self.queue).await.doing("read", name)? {
            Health::Up(count) => Ok(count),
            Health::Down(why) => Err(down_error("read", name, &why)),
        }
    }

    /// Returns whether another client may hold messages. With `patient`, also after things have
    /// settled.
    pub async fn may_be_held_elsewhere(&self, patient: bool) -> Result<bool> {
        let (mut settled, mut ours) = (Instant::now(), self.holders.holding().messages);
        let mut pause = Duration::from_millis(2);
        while self.others_now().await? {
            if std::mem::replace(&mut ours, self.holders.holding().messages) != ours {
                settled = Instant::now();
            }
            if !patient || settled.elapsed() > SETTLING {
                return Ok(true);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
        Ok(false)
    }

    /// Our own share is read last, so an ack that lands meanwhile cannot hide another consumer.
    async fn others_now(&self) -> Result<bool> {
        if self.queue.kind == QueueType::Quorum {
            // It counts whoever holds a message as a consumer.
            return Ok(self.count().await?.consumers > self.holders.holding().consumers);
        }
        if !self.queue.is_guessed
            && let Some(held) = self.cluster.held(&self.queue.name).await
        {
            return Ok(held > self.holders.holding().messages);
        }
        Ok(self.count().await?.consumers > self.holders.holding().consumers)
    }

    /// Acks reach a classic queue on another node by a detour, and a channel's closing can overtake
    /// them. Their messages would then come back. AMQP 0-9-1 has no answer that takes the same way,
    /// but the management API asks the queue itself how many messages are held.
    pub async fn await_acks(&self) -> Result<()> {
        let name = &self.queue.name;
        if self.queue.is_guessed || self.contended || self.cluster.held(name).await.is_none() {
            tokio::time::sleep(ACK_DETOUR).await;
        } else if self.may_be_held_elsewhere(true).await?
            && self.count().await?.consumers == self.holders.holding().consumers
        {
            return Err(Error::failed(format!(
                "cannot tell whether {name:?} has taken every removal"
            ))
            .detail("messages that were sent or saved may be in the DLQ too")
            .hint("look at what is left with `dlqctl query`"));
        }
        Ok(())
    }
}
