//! A queue that messages are sent to, and the room left in it.
//!
//! A full queue confirms a message and evicts a live one to make room, so its length is checked
//! before anything is sent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::Cluster;
use super::config::{Queue, QueueType};
use super::errors::{ACCESS_REFUSED, Doing, NOT_FOUND, RESOURCE_LOCKED, cause, code};
use super::management::escape;
use super::options::Limit;
use crate::error::{Error, Result};

/// How long a full queue's consumers get to make room.
const PATIENCE: Duration = Duration::from_secs(5);
/// A little more than the broker's default.
const STATISTICS_REFRESH: Duration = Duration::from_secs(6);

pub struct Target {
    pub name: Arc<str>,
    pub queue: Queue,
    max_length: Option<u64>,
    max_bytes: Option<u64>,
    /// Bytes known to be free: the last measure, less what was sent since.
    free_bytes: Option<u64>,
    /// Its length if no one else has added to it since we last looked.
    expected: u64,
}

pub fn missing(name: &str) -> String {
    format!("the queue {name:?} does not exist")
}

impl Target {
    /// The queue, or why nothing can be sent to it.
    pub async fn find(cluster: &Cluster, name: &str) -> Result<Result<Self, String>> {
        let (count, queue) = tokio::join!(cluster.link.count(name), cluster.queue(name));
        if let Err(error) = &count {
            match code(error) {
                Some(NOT_FOUND) => return Ok(Err(missing(name))),
                Some(ACCESS_REFUSED | RESOURCE_LOCKED) => return Ok(Err(cause(error))),
                _ => {}
            }
        }
        count.doing("send to", name)?;
        let (queue, max_length) = match (queue, cluster.options.max_length) {
            (Ok(queue), _) => {
                let max_length = queue.limit("max-length");
                (queue, max_length)
            }
            (Err(_), Some(Limit(stated))) => (Queue::default(), stated),
            (Err(unmanaged), None) => {
                return Err(Error::refused(format!(
                    "cannot send to {name:?} safely: a full queue evicts live messages, and its \
                     max-length is unknown"
                ))
                .detail(unmanaged.message)
                .hint("give --management-url, or state the limit: --max-length N or none"));
            }
        };
        if queue.limit("message-ttl") == Some(0) && queue.dead_letter_exchange().is_none() {
            let why = "drops what no consumer takes at once";
            return Ok(Err(format!("the queue {name:?} has a message-ttl of 0, and {why}")));
        }
        // A stream's limit is its retention, and is meant to be reached.
        let max_bytes = queue.limit("max-length-bytes").filter(|_| queue.kind != QueueType::Stream);
        Ok(Ok(Self {
            expected: 0,
            name: name.into(),
            queue,
            max_length,
            max_bytes,
            free_bytes: None,
        }))
    }

    pub fn is_capped(&self) -> bool {
        self.max_length.or(self.max_bytes).is_some()
    }

    /// How many bodies of these sizes fit, at least one. Everything sent before must be confirmed.
    pub async fn room_for(&mut self, cluster: &Cluster, sizes: &[u64]) -> Result<usize> {
        let began = Instant::now();
        loop {
            let count = cluster.link.count(&self.name).await.doing("send to", &self.name)?;
            if count.ready > self.expected {
                self.free_bytes = None;
            }
            let places = self.max_length.map_or(u64::MAX, |max| max.saturating_sub(count.ready));
            let sizes = &sizes[..sizes.len().min(places.try_into().unwrap_or(usize::MAX))];
            let fitting = self.reserve_bytes(cluster, sizes, count.consumers > 0).await?;
            self.expected = count.ready + fitting as u64;
            if fitting > 0 {
                return Ok(fitting);
            }
            if count.consumers == 0 || began.elapsed() > PATIENCE {
                return Err(self.full(places == 0));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    async fn reserve_bytes(
        &mut self,
        cluster: &Cluster,
        sizes: &[u64],
        draining: bool,
    ) -> Result<usize> {
        let (Some(max), Some(&first)) = (self.max_bytes, sizes.first()) else {
            return Ok(sizes.len());
        };
        let unknown = || {
            let why = "it has max-length-bytes, and the broker keeps no statistics of its size";
            Error::refused(format!("cannot send to {:?} safely: {why}", self.name))
                .hint("run the same command again once the queue is empty")
        };
        let mut free = match self.free_bytes {
            Some(free) if first <= free || !draining => free,
            _ => max.saturating_sub(cluster.ready_bytes(&self.name).await?.ok_or_else(unknown)?),
        };
        let fits = |size: &&u64| free.checked_sub(**size).map(|left| free = left).is_some();
        let fitting = sizes.iter().take_while(fits).count();
        self.free_bytes = Some(free);
        Ok(fitting)
    }

    fn full(&self, by_count: bool) -> Error {
        let (setting, limit) = if by_count {
            ("max-length", self.max_length)
        } else {
            ("max-length-bytes", self.max_bytes)
        };
        let overflow = self.queue.text("overflow").unwrap_or("drop-head");
        Error::refused(format!(
            "cannot send to {:?}: the queue is full ({setting} {}, {overflow})",
            self.name,
            limit.unwrap_or(0)
        ))
        .detail(match self.queue.rejects_when_full() {
            true => "it would turn more messages away",
            false => "sending would evict live messages",
        })
        .hint("let the consumers catch up, then run the same command again")
    }
}

impl Cluster {
    /// The bytes waiting in a queue, or more. Only its statistics know, and their count and their bytes
    /// lag separately. So they are watched until they have agreed with its length for a whole refresh,
    /// and the largest mean size seen is the one that counts.
    pub(super) async fn ready_bytes(&self, name: &str) -> Result<Option<u64>> {
        let path = format!("/{}?columns=messages_ready,message_bytes_ready", escape(name));
        let began = Instant::now();
        let (mut disagreed, mut mean) = (began, None);
        loop {
            let ready = self.link.count(name).await.doing("count", name)?.ready;
            if ready == 0 {
                return Ok(Some(0));
            }
            let known: Json = self.management.get("queues", &path).await?;
            let [bytes, then] =
                ["message_bytes_ready", "messages_ready"].map(|key| known[key].as_u64());
            if let (Some(bytes), Some(then @ 1..)) = (bytes, then) {
                mean = mean.max(Some(bytes.div_ceil(then)));
            }
            if then != Some(ready) {
                disagreed = Instant::now();
            }
            if disagreed.elapsed() > STATISTICS_REFRESH || began.elapsed() > 3 * STATISTICS_REFRESH
            {
                return Ok(mean.map(|mean| mean.saturating_mul(ready)));
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}
