//! The channels on which a scan holds its messages.
//!
//! The broker walks a channel's held messages on every acknowledgement, so each window of messages
//! gets a channel to itself. Closing a channel is the only way to hand them back in order.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::join_all;
use lapin::options::BasicAckOptions;
use lapin::{Channel, ErrorKind};

use super::Cluster;
use super::config::QueueType;
use super::errors::{Doing, cause, timed};
use super::link::{Link, REPLY_SUCCESS};
use crate::broker::Receipt;
use crate::error::Result;
use crate::sync::lock;

/// A receipt is a lane's number, then a delivery tag in this many bits.
const TAG_BITS: u32 = 40;

/// How long to wait for messages to show again. Some never do: they expire, or another client has them.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Lane {
    number: u64,
    pub channel: Channel,
    held: Mutex<Tags>,
}

/// The delivery tags of a lane's latest window.
#[derive(Default)]
struct Tags {
    /// The tag before the first one in `open`.
    base: u64,
    open: Vec<bool>,
    left: usize,
    /// The channel may hold a message that never reached us, which a multiple ack would remove.
    gapped: bool,
    window: u64,
}

impl Tags {
    fn hold(&mut self, tag: u64) {
        let index = tag.saturating_sub(self.base + 1) as usize;
        self.gapped |= index != self.open.len();
        self.open.resize(index, false);
        self.open.push(true);
        self.left += 1;
    }

    /// The acks that release `tags`, each with whether it covers all before it.
    fn release(&mut self, mut tags: Vec<u64>) -> Vec<(u64, bool)> {
        let base = self.base;
        tags.sort_unstable();
        tags.retain(|tag| {
            let open = tag.checked_sub(base + 1).and_then(|at| self.open.get_mut(at as usize));
            open.is_some_and(std::mem::take)
        });
        self.left -= tags.len();
        let still_held = self.open.iter().position(|open| *open).unwrap_or(self.open.len());
        let covered = tags.partition_point(|tag| !self.gapped && *tag <= base + still_held as u64);
        let together = tags[..covered].last().map(|tag| (*tag, true));
        together.into_iter().chain(tags[covered..].iter().map(|tag| (*tag, false))).collect()
    }
}

impl Lane {
    pub fn hold(&self, tag: u64) {
        lock(&self.held).hold(tag);
    }

    pub fn receipt(&self, tag: u64) -> Receipt {
        Receipt(self.number << TAG_BITS | tag)
    }

    /// Keeps it from being used for another window.
    pub fn retire(&self) {
        lock(&self.held).gapped = true;
    }

    /// The commit makes the acks one command to the queue, and tells us that they were taken.
    pub async fn remove(&self, tags: Vec<u64>) -> lapin::Result<()> {
        {
            let mut held = lock(&self.held);
            for (tag, multiple) in held.release(tags) {
                // The first poll queues the frame; a failure shows in the commit.
                self.channel.basic_ack(tag, BasicAckOptions { multiple }).now_or_never();
            }
        }
        timed(self.channel.tx_commit()).await
    }

    async fn close(&self) -> lapin::Result<()> {
        lock(&self.held).left = 0;
        self.retire();
        if !self.channel.status().connected() {
            return Ok(());
        }
        timed(self.channel.close(REPLY_SUCCESS, "done".into())).await
    }
}

pub struct Lanes {
    cluster: Arc<Cluster>,
    queue: String,
    kind: QueueType,
    pub acknowledging: bool,
    lanes: Mutex<Vec<Arc<Lane>>>,
    /// Opened when a connection runs out of channels.
    more_links: Mutex<Vec<Arc<Link>>>,
}

/// What a scan holds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Holding {
    pub messages: u64,
    pub lanes: u64,
}

impl Lanes {
    pub fn new(cluster: Arc<Cluster>, queue: &str, kind: QueueType, acknowledging: bool) -> Self {
        let (lanes, more_links) = Default::default();
        Self { cluster, queue: queue.into(), kind, acknowledging, lanes, more_links }
    }

    /// A lane that holds nothing, for window number `window`.
    pub async fn vacant(&self, window: u64) -> Result<Arc<Lane>> {
        let lane = match self.find_vacant(None) {
            Some(lane) => lane,
            None => self.add().await?,
        };
        let mut held = lock(&lane.held);
        *held = Tags { base: held.base + held.open.len() as u64, window, ..Tags::default() };
        drop(held);
        Ok(lane)
    }

    /// Has the next lane ready, so that no window waits for a channel.
    pub async fn prepare_after(&self, current: &Lane) -> Result<()> {
        match self.find_vacant(Some(current.number)) {
            Some(_) => Ok(()),
            None => self.add().await.map(drop),
        }
    }

    fn find_vacant(&self, except: Option<u64>) -> Option<Arc<Lane>> {
        let vacant = |lane: &&Arc<Lane>| {
            let held = lock(&lane.held);
            held.left == 0 && !held.gapped && Some(lane.number) != except
        };
        lock(&self.lanes).iter().rev().find(vacant).cloned()
    }

    async fn add(&self) -> Result<Arc<Lane>> {
        let link = lock(&self.more_links).last().unwrap_or(&self.cluster.link).clone();
        let mut opened = link.channel().await;
        if opened
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::ChannelsLimitReached))
        {
            let link = Arc::new(self.cluster.dialer.dial().await?);
            lock(&self.more_links).push(link.clone());
            opened = link.channel().await;
        }
        let channel = opened.doing("read", &self.queue)?;
        if self.acknowledging {
            timed(channel.tx_select()).await.doing("read", &self.queue)?;
        }
        let mut lanes = lock(&self.lanes);
        let lane = Arc::new(Lane { number: lanes.len() as u64, channel, held: Mutex::default() });
        lanes.push(lane.clone());
        Ok(lane)
    }

    pub fn holding(&self) -> Holding {
        let lanes = lock(&self.lanes);
        let counts = lanes.iter().map(|lane| lock(&lane.held).left as u64).filter(|left| *left > 0);
        counts.fold(Holding::default(), |sum, left| Holding {
            messages: sum.messages + left,
            lanes: sum.lanes + 1,
        })
    }

    /// Whether the broker has taken held messages back, so that they would be read twice.
    pub fn lost_any(&self) -> bool {
        let lost =
            |lane: &Arc<Lane>| !lane.channel.status().connected() && lock(&lane.held).left > 0;
        lock(&self.lanes).iter().any(lost)
    }

    /// Returns those that may still be there.
    pub async fn remove(&self, receipts: &[Receipt]) -> Vec<(Receipt, String)> {
        let mut by_lane: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        for Receipt(number) in receipts {
            by_lane.entry(number >> TAG_BITS).or_default().push(number & ((1 << TAG_BITS) - 1));
        }
        let removals = by_lane.into_iter().map(async |(number, tags)| {
            let lane = lock(&self.lanes).get(number as usize).cloned()?;
            let why = cause(&lane.remove(tags.clone()).await.err()?);
            Some(tags.into_iter().map(|tag| (lane.receipt(tag), why.clone())).collect::<Vec<_>>())
        });
        join_all(removals).await.into_iter().flatten().flatten().collect()
    }

    pub async fn close(&self) -> Result<()> {
        let lanes = lock(&self.lanes).clone();
        let closed = self.hand_back(lanes).await;
        let links = std::mem::take(&mut *lock(&self.more_links));
        join_all(links.iter().map(|link| link.close())).await;
        closed
    }

    /// Returns once the queue offers their messages again.
    pub async fn hand_back(&self, lanes: Vec<Arc<Lane>>) -> Result<()> {
        let (mut holding, empty): (Vec<_>, Vec<_>) =
            lanes.into_iter().partition(|lane| lock(&lane.held).left > 0);
        holding.sort_by_key(|lane| lock(&lane.held).window);
        let closed = async {
            match self.kind {
                _ if holding.is_empty() => {}
                QueueType::Quorum => self.return_in_order(&holding).await?,
                _ => self.return_together(&holding).await?,
            }
            close_all(empty.iter()).await
        };
        let closed = closed.await;
        if closed.is_err() {
            // The broker takes everything back when the connection ends.
            self.cluster.link.cut();
        }
        closed.doing("hand messages back to", &self.queue)
    }

    /// A classic queue sorts messages back in from its head, which is quickest for the last one first.
    async fn return_together(&self, lanes: &[Arc<Lane>]) -> lapin::Result<()> {
        let link = &self.cluster.link;
        let held: usize = lanes.iter().map(|lane| lock(&lane.held).left).sum();
        let mut count = link.count(&self.queue).await?;
        let whole = count.ready + held as u64;
        for lanes in lanes.rchunks(8) {
            close_all(lanes.iter().rev()).await?;
        }
        let mut grew = Instant::now();
        while count.ready < whole && grew.elapsed() < PATIENCE {
            let before = std::mem::replace(&mut count, link.count(&self.queue).await?);
            if count.ready > before.ready {
                grew = Instant::now();
            } else if count.consumers > 0 && count.ready < before.ready {
                break;
            } else {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        Ok(())
    }

    /// A quorum queue takes a channel's messages back a moment after it has closed, and would mix up
    /// the channels if the next one closed before that.
    async fn return_in_order(&self, lanes: &[Arc<Lane>]) -> lapin::Result<()> {
        // It counts a cancelled consumer for as long as that holds messages.
        let consumers =
            async || Ok::<_, lapin::Error>(self.cluster.link.count(&self.queue).await?.consumers);
        let (mut before, mut patience) = (consumers().await?, PATIENCE);
        for lane in lanes {
            lane.close().await?;
            let closed = Instant::now();
            let mut now = consumers().await?;
            while now >= before.max(1) && closed.elapsed() < patience {
                tokio::time::sleep(Duration::from_millis(1)).await;
                now = consumers().await?;
            }
            // Other consumers that come and go hide the change, and must not make every lane wait.
            if now >= before {
                patience /= 2;
            }
            before = now;
        }
        Ok(())
    }
}

async fn close_all(lanes: impl Iterator<Item = &Arc<Lane>>) -> lapin::Result<()> {
    join_all(lanes.map(|lane| lane.close())).await.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(tags: &[u64]) -> Tags {
        let mut held = Tags { base: 10, ..Tags::default() };
        tags.iter().for_each(|tag| held.hold(*tag));
        held
    }

    #[test]
    fn one_ack_covers_a_run_only_when_nothing_before_it_is_held() {
        let mut held = holding(&[11, 12, 13, 14, 15, 16]);
        assert_eq!(held.release(vec![12, 11, 14]), [(12, true), (14, false)]);
        assert_eq!(held.release(vec![15, 13, 14, 99]), [(15, true)]);
        assert_eq!(held.left, 1);
    }

    #[test]
    fn a_delivery_that_was_never_seen_is_never_acknowledged() {
        assert_eq!(holding(&[12, 13]).release(vec![12, 13]), [(12, false), (13, false)]);
    }
}
