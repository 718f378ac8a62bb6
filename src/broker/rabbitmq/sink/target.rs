//! A queue that messages are sent to, and the room left in it.
//!
//! A full queue confirms a message and evicts a live one to make room, so its length is checked
//! before anything is sent.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::broker::rabbitmq::cluster::Cluster;
use crate::broker::rabbitmq::counting::is_down;
use crate::broker::rabbitmq::errors::{ACCESS_REFUSED, RESOURCE_LOCKED, cause, code, is_missing};
use crate::broker::rabbitmq::options::Limit;
use crate::broker::rabbitmq::topology::queue::{Queue, QueueType};
use crate::error::{Error, Result};

/// How long a full queue's consumers get to make room.
const PATIENCE: Duration = Duration::from_secs(5);
/// What the broker reckons for a 1.0 message's annotations, whatever their size.
const ANNOTATIONS_GUESS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Addressing {
    /// The message goes back into its own DLQ.
    Restore,
    /// It goes through the default exchange, with the queue's name as the key.
    ByName,
    /// It goes through the default exchange, with its own key and the queue's name in `BCC`.
    BlindCopy,
    /// It goes through an exchange of our own that is bound to nothing else.
    Private,
    /// It goes through its own exchange with its own key: no queue has had it yet, or its consumer
    /// needs that route and no other queue is on it.
    Exchange,
}

/// A message's bytes.
#[derive(Debug, Clone, Copy)]
pub struct Size {
    /// This much counts against `max_message_size`.
    pub limited: usize,
    pub properties: usize,
}

pub struct Target {
    pub name: Arc<str>,
    pub queue: Queue,
    /// The addressing that was chosen for each routing key.
    pub addressing_by_key: HashMap<String, Addressing>,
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
    /// Returns the queue, or why nothing can be sent to it.
    pub async fn find(cluster: &Cluster, name: &str) -> Result<Result<Self, String>> {
        let (count, queue) = cluster.look_up(name).await;
        // From 4.2.6 on, a count takes a permission on the queue that sending does not.
        let may_count = !count.as_ref().is_err_and(|error| code(error) == Some(ACCESS_REFUSED));
        match &count {
            Err(error) if is_missing(error) => return Ok(Err(missing(name))),
            Err(error) if code(error) == Some(RESOURCE_LOCKED) => return Ok(Err(cause(error))),
            Err(error)
                if is_down(error)
                    || may_count
                    || !queue.as_ref().is_ok_and(|it| !it.is_capped()) =>
            {
                return Err(cluster.count_failure("send to", name, error));
            }
            _ => {}
        }
        let (queue, max_length) = match (queue, cluster.options.max_length) {
            (Ok(queue), _) => {
                let max_length = queue.limit("max-length");
                (queue, max_length)
            }
            // Its type matters only if it is capped, since a queue that is down looks empty.
            (Err(_), Some(Limit(None))) => (Queue::guessed(name, QueueType::Classic), None),
            (Err(_), Some(Limit(stated))) => (cluster.guess_queue(name).await?, stated),
            (Err(unmanaged), None) => {
                return Err(Error::refused(format!(
                    "cannot send to {name:?} safely: a full queue evicts live messages, and its \
                     max-length is unknown"
                ))
                .detail(unmanaged.message)
                .hint("give --management-url, or state the limit: --max-length N or none"));
            }
        };
        if queue.evicts_when_full() && queue.delays_returns() {
            return Err(Error::refused(format!(
                "cannot send to {name:?} safely: a full queue evicts live messages, and delayed \
                 retry hides some of those that fill it"
            ))
            .hint("give the queue \"overflow\": \"reject-publish\", so that it evicts nothing"));
        }
        if queue.limit("message-ttl") == Some(0) && queue.dead_letter_exchange().is_none() {
            let why = "drops what no consumer takes at once";
            return Ok(Err(format!("the queue {name:?} has a message-ttl of 0, and {why}")));
        }
        // A stream's limit is its retention, and is meant to be reached.
        let max_bytes = queue.limit("max-length-bytes").filter(|_| queue.kind != QueueType::Stream);
        Ok(Ok(Self {
            addressing_by_key: HashMap::new(),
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

    /// From 4.3 on, a quorum queue counts a message's properties against `max-length-bytes` too.
    fn charge(&self, Size { limited, properties }: Size) -> u64 {
        let counts_all = self.queue.kind == QueueType::Quorum && self.queue.is_from_v4_3();
        (limited + if counts_all { properties.max(ANNOTATIONS_GUESS) } else { 0 }) as u64
    }

    /// Returns how many messages of these sizes fit, at least one. Everything sent before must be
    /// confirmed.
    pub async fn room_for(&mut self, cluster: &Cluster, sizes: &[Size]) -> Result<usize> {
        let began = Instant::now();
        let sizes: Vec<u64> = sizes.iter().map(|size| self.charge(*size)).collect();
        loop {
            let count = cluster.count_if_up("send to", &self.queue).await?;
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
