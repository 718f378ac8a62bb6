//! Keeping reads from using up a quorum queue's delivery limit.
//!
//! Every hand-back counts against the limit, and the one that passes it deletes the message. So a
//! message that has used half of it is published to the queue anew, and removed once that is
//! confirmed. The other half is there for runs that are killed between the read and the renewal.

use super::Cluster;
use super::config::Queue;
use super::convert::Read;
use super::parking::{Parked, Parking};
use super::publisher::Publisher;
use crate::broker::Outcome;
use crate::error::{Error, Result};

/// Below this, one killed run could cost a message.
const LOWEST_SAFE_LIMIT: u64 = 2;

pub struct Renewal {
    publisher: Publisher,
    user: String,
    dlq: String,
    limit: u64,
    /// Marks this scan's copies.
    pub scan: i64,
}

fn unsafe_to_read(dlq: &str, limit: u64, why: &str) -> Error {
    Error::refused(format!(
        "cannot read {dlq:?} safely: it deletes a message that is read more than {limit} times"
    ))
    .detail(why)
    .hint("give the queue a policy with \"delivery-limit\": -1; `dlqctl audit` prints the command")
}

impl Renewal {
    /// Refuses unless renewing would work now. `ready` is the queue's length.
    pub async fn prepare(cluster: &Cluster, queue: &Queue, limit: u64, ready: u64) -> Result<Self> {
        let refuse = |why: &str| unsafe_to_read(&queue.name, limit, why);
        if limit < LOWEST_SAFE_LIMIT {
            return Err(refuse("that delivery limit leaves no room to renew a message first"));
        }
        if queue.rejects_when_full() && is_nearly_full(cluster, queue, ready).await {
            return Err(refuse("it is nearly full, and would reject the copies that renew them"));
        }
        let action = format!("renew messages in {:?}", queue.name);
        let publisher = Publisher::open(&cluster.dialer, action).await;
        Ok(Self {
            publisher: publisher.map_err(|error| refuse(&error.message))?,
            user: cluster.dialer.user.clone(),
            dlq: queue.name.clone(),
            limit,
            scan: fastrand::i64(1..),
        })
    }

    pub fn is_worn(&self, read: &Read) -> bool {
        read.returns >= self.limit / 2
    }

    /// Publishes a copy of each, marked as owed or not. Returns the tags of the originals that may
    /// now be removed, and why not all.
    pub async fn copy(&mut self, worn: &[(&Read, bool)]) -> (Vec<u64>, Option<Error>) {
        let parking = Parking { user: &self.user, frame_max: self.publisher.link.frame_max() };
        let mut copies = Vec::with_capacity(worn.len());
        for &(read, owed) in worn {
            let may_sign = match read.letter.native.text("user_id") {
                Some(user_id) => self.publisher.may_sign(user_id).await.unwrap_or(false),
                None => true,
            };
            copies.push(parking.park(&read.letter, Parked { scan: self.scan, owed }, may_sign));
        }
        let sent = self.publisher.publish(copies).await;
        let safe =
            worn.iter().zip(sent.outcomes).filter(|(_, outcome)| *outcome == Outcome::Confirmed);
        let failure = sent.stop.map(|error| unsafe_to_read(&self.dlq, self.limit, &error.message));
        (safe.map(|((read, _), _)| read.tag).collect(), failure)
    }

    pub async fn close(&self) {
        self.publisher.close().await;
    }
}

/// A quorum queue that has been full turns publishers away until it is down to 80%.
async fn is_nearly_full(cluster: &Cluster, queue: &Queue, ready: u64) -> bool {
    let near = |used: u64, cap: u64| used.saturating_mul(5) >= cap.saturating_mul(4);
    if let Some(cap) = queue.limit("max-length-bytes")
        && cluster
            .ready_bytes(&queue.name)
            .await
            .ok()
            .flatten()
            .is_none_or(|bytes| near(bytes, cap))
    {
        return true;
    }
    queue.limit("max-length").is_some_and(|cap| near(ready, cap))
}
