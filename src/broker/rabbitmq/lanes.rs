//! All the lanes of one scan: which takes the next window, and handing everything back at the end.
//!
//! The broker walks a channel's held messages on every acknowledgement, so they are spread over
//! many channels. Closing a channel is the only way to hand its messages back in order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use lapin::Channel;
use tokio_util::task::AbortOnDropHandle;

use super::amqp10::Receiver;
use super::config::QueueType;
use super::errors::{Doing, cause, silence};
use super::lane::{Carrier, Lane, Protocol, parts_of};
use super::link::Link;
use super::{Cluster, channels};
use crate::broker::Receipt;
use crate::error::Result;
use crate::sync::lock;

/// How long to wait for messages to show again. Some never do: they expire, or another client has them.
const PATIENCE: Duration = Duration::from_secs(5);
/// A channel takes further windows until it holds this many messages.
const CHANNEL_LOAD: u64 = 2000;
const MAX_CHANNELS: u64 = 1000;
/// A scan that removes what it reads takes turns with this many channels.
const CHANNELS_IN_TURN: u64 = 4;

type Opening = AbortOnDropHandle<lapin::Result<(Arc<Link>, Vec<Channel>)>>;

pub struct Lanes {
    cluster: Arc<Cluster>,
    queue: String,
    kind: QueueType,
    pub acknowledging: bool,
    /// About how many messages the scan will read.
    expected: AtomicU64,
    windows: AtomicU64,
    /// Every lane that there has been, by number.
    all: Mutex<Vec<Arc<Lane>>>,
    reusable: tokio::sync::Mutex<Reusable>,
}

/// The lanes that take one window after another.
#[derive(Default)]
struct Reusable {
    opening: Option<Opening>,
    /// The one that took the last window comes last.
    channels: Vec<Arc<Lane>>,
    link: Option<Arc<Lane>>,
}

/// What a scan holds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Holding {
    pub messages: u64,
    /// Our share of the queue's count of consumers.
    pub consumers: u64,
}

impl Lanes {
    pub fn new(cluster: Arc<Cluster>, queue: &str, kind: QueueType, acknowledging: bool) -> Self {
        let (expected, windows, all, reusable) = Default::default();
        Self { cluster, queue: queue.into(), kind, acknowledging, expected, windows, all, reusable }
    }

    /// Opens the channels for this many messages. A few open in the background. More test the user's
    /// limit, which must not refuse a channel to another part of the run meanwhile.
    pub async fn expect(&self, messages: u64) -> Result<()> {
        self.expected.store(messages, Ordering::Relaxed);
        let (wanted, mut reusable) = (self.channels_wanted(), self.reusable.lock().await);
        let mut opening = self.open_channels(wanted);
        match wanted > channels::FEW {
            true => reusable.channels = self.add_channels(&mut opening).await?,
            false => reusable.opening = Some(opening),
        }
        Ok(())
    }

    pub fn channels_wanted(&self) -> usize {
        let expected = self.expected.load(Ordering::Relaxed);
        let in_turn = if self.acknowledging { CHANNELS_IN_TURN.min(expected / 500) } else { 0 };
        (1 + in_turn + expected / CHANNEL_LOAD).min(MAX_CHANNELS) as usize
    }

    fn open_channels(&self, wanted: usize) -> Opening {
        let opening = channels::open(self.cluster.clone(), wanted, self.acknowledging);
        AbortOnDropHandle::new(tokio::spawn(opening))
    }

    fn add(&self, carrier: Carrier) -> Arc<Lane> {
        let mut all = lock(&self.all);
        let lane = Arc::new(Lane::new(all.len(), carrier));
        all.push(lane.clone());
        lane
    }

    async fn add_channels(&self, opening: &mut Opening) -> Result<Vec<Arc<Lane>>> {
        let opened = opening.await.unwrap_or_else(|_| Err(silence()));
        let (link, channels) = opened.doing("read", &self.queue)?;
        let is_transactional = self.acknowledging;
        let lane =
            |channel| self.add(Carrier::Channel { channel, link: link.clone(), is_transactional });
        Ok(channels.into_iter().map(lane).collect())
    }

    /// A lane on a connection of its own, so that a crash of that connection harms no other.
    pub async fn separate(&self, protocol: Protocol) -> Result<Arc<Lane>> {
        if protocol == Protocol::Amqp091 {
            let mut lanes = self.add_channels(&mut self.open_channels(1)).await?;
            return lanes.pop().ok_or_else(silence).doing("read", &self.queue);
        }
        let Cluster { dialer, link, .. } = &*self.cluster;
        let receiver = Receiver::open(dialer, &link.endpoint, &self.queue, None).await;
        let receiver = receiver.doing("read", &self.queue).map_err(|mut error| {
            let hint = "AMQP 1.0 is used to find messages that were published in it; if there are \
                        none, add --published-in 0-9-1";
            error.hint.get_or_insert(hint.into());
            error
        })?;
        let ending = receiver.ending();
        Ok(self.add(Carrier::Link { receiver: Box::new(receiver.into()), ending }))
    }

    /// The lane for the next window. `is_keeping` says that most of what is read stays held.
    pub async fn reused(&self, protocol: Protocol, is_keeping: bool) -> Result<Arc<Lane>> {
        let reusable = &mut *self.reusable.lock().await;
        if protocol == Protocol::Amqp10 {
            let lane = match reusable.link.take_if(|lane| !lane.is_ended()) {
                Some(lane) => lane,
                None => self.separate(protocol).await?,
            };
            return Ok(reusable.link.insert(lane).clone());
        }
        reusable.channels.retain(|lane| !lane.is_ended());
        if reusable.channels.is_empty() {
            let opening = reusable.opening.take();
            let mut opening = opening.unwrap_or_else(|| self.open_channels(self.channels_wanted()));
            reusable.channels = self.add_channels(&mut opening).await?;
        }
        let channels = &mut reusable.channels;
        let share = self.expected.load(Ordering::Relaxed) / channels.len().max(1) as u64;
        let has_room = |lane: &Arc<Lane>| (lane.holding() as u64) < CHANNEL_LOAD.max(share);
        let is_vacant = |lane: &Arc<Lane>| lane.holding() == 0 && !lock(&lane.held).has_gap;
        if !(is_keeping && channels.last().is_some_and(has_room))
            && let Some(vacant) = channels.iter().rposition(is_vacant)
        {
            channels[vacant..].rotate_left(1);
        }
        channels.last().cloned().ok_or_else(silence).doing("read", &self.queue)
    }

    pub fn start_window(&self, lane: &Lane) {
        let (window, mut held) = (self.windows.fetch_add(1, Ordering::Relaxed), lock(&lane.held));
        if held.count == 0 {
            lane.first_window.store(window, Ordering::Relaxed);
        }
        held.start_window();
    }

    /// The lanes that we have not closed.
    pub fn open(&self) -> Vec<Arc<Lane>> {
        lock(&self.all).iter().filter(|lane| !lane.is_ended()).cloned().collect()
    }

    pub fn holding(&self) -> Holding {
        self.open().iter().fold(Holding::default(), |sum, lane| {
            // A classic queue does not count a cancelled consumer.
            let is_counted = self.kind == QueueType::Quorum || lane.protocol() == Protocol::Amqp10;
            Holding {
                messages: sum.messages + lane.holding() as u64,
                consumers: sum.consumers + if is_counted { lane.consumers() as u64 } else { 0 },
            }
        })
    }

    /// Whether the broker has taken held messages back, so that they would be read twice.
    pub fn lost_any(&self) -> bool {
        self.open().iter().any(|lane| !lane.is_connected() && lane.holding() > 0)
    }

    pub fn lane_of(&self, receipt: Receipt) -> Option<(Arc<Lane>, u64)> {
        let (number, tag) = parts_of(receipt);
        Some((lock(&self.all).get(number)?.clone(), tag))
    }

    /// Notes that the caller has answered for these, and returns their tags by lane.
    pub fn answered(&self, receipts: &[Receipt]) -> Vec<(Arc<Lane>, Vec<u64>)> {
        let mut by_lane: BTreeMap<usize, Vec<u64>> = BTreeMap::new();
        for (number, tag) in receipts.iter().copied().map(parts_of) {
            by_lane.entry(number).or_default().push(tag);
        }
        let all = lock(&self.all);
        let answer = |(number, tags): (usize, Vec<u64>)| {
            let lane: &Arc<Lane> = all.get(number)?;
            lane.unanswered.send_modify(|count| *count = count.saturating_sub(tags.len()));
            Some((lane.clone(), tags))
        };
        by_lane.into_iter().filter_map(answer).collect()
    }

    /// Returns those that may still be there.
    pub async fn remove(&self, receipts: &[Receipt]) -> Vec<(Receipt, String)> {
        let mut by_lane: BTreeMap<usize, Vec<Receipt>> = BTreeMap::new();
        for receipt in receipts {
            by_lane.entry(parts_of(*receipt).0).or_default().push(*receipt);
        }
        let removals = by_lane.into_values().map(async |receipts| {
            let (lane, _) = self.lane_of(receipts[0])?;
            let removed = lane.remove(receipts.iter().map(|it| parts_of(*it).1).collect()).await;
            self.answered(&receipts);
            let why = cause(&removed.err()?);
            Some(receipts.into_iter().map(|receipt| (receipt, why.clone())).collect::<Vec<_>>())
        });
        join_all(removals).await.into_iter().flatten().flatten().collect()
    }

    /// Hands back these messages of a lane, and returns once the queue offers them again.
    pub async fn hand_back_some(&self, lane: &Lane, tags: Vec<u64>) -> Result<()> {
        let handing_back = async {
            if lane.protocol() == Protocol::Amqp10 {
                return lane.hand_back(tags).await;
            }
            let whole = self.cluster.link.count(&self.queue).await?.ready + tags.len() as u64;
            lane.hand_back(tags).await?;
            self.wait_for_length(whole).await
        };
        handing_back.await.doing("hand messages back to", &self.queue)
    }

    pub async fn close(&self) -> Result<()> {
        let opening = self.reusable.lock().await.opening.take();
        if let Some(mut opening) = opening {
            // Channels that were never needed have nothing to fail.
            _ = self.add_channels(&mut opening).await;
        }
        self.close_lanes(self.open()).await
    }

    /// Closes the lanes and their connections. Returns once the queue offers their messages again.
    pub async fn close_lanes(&self, lanes: Vec<Arc<Lane>>) -> Result<()> {
        let link_of = |lane: &Arc<Lane>| match &lane.carrier {
            Carrier::Channel { link, .. } => Some(link.clone()),
            Carrier::Link { .. } => None,
        };
        let mut links: Vec<_> = lanes.iter().filter_map(link_of).collect();
        links.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let (mut holding, empty): (Vec<_>, Vec<_>) =
            lanes.into_iter().partition(|lane| lane.holding() > 0 && lane.is_connected());
        holding.sort_by_key(|lane| lane.first_window.load(Ordering::Relaxed));
        // A lane that looks empty may be taking messages for a window that was dropped. On a quorum
        // queue those must go back last, and on a classic queue they must not upset the count.
        let closed = match self.kind {
            QueueType::Quorum => {
                self.return_in_order(&holding).await.and(close_all(empty.iter()).await)
            }
            _ => close_all(empty.iter()).await.and(self.return_together(&holding).await),
        };
        // The broker takes everything back when a connection ends.
        if closed.is_err() {
            links.iter().for_each(|link| link.cut());
        }
        join_all(links.iter().map(|link| link.close())).await;
        closed.doing("hand messages back to", &self.queue)
    }

    /// A classic queue sorts messages back in from its head, which is quickest for the last one first.
    async fn return_together(&self, lanes: &[Arc<Lane>]) -> lapin::Result<()> {
        let held: usize = lanes.iter().map(|lane| lane.holding()).sum();
        if held == 0 {
            return Ok(());
        }
        let whole = self.cluster.link.count(&self.queue).await?.ready + held as u64;
        for lanes in lanes.rchunks(8) {
            close_all(lanes.iter().rev()).await?;
        }
        self.wait_for_length(whole).await
    }

    async fn wait_for_length(&self, whole: u64) -> lapin::Result<()> {
        let link = &self.cluster.link;
        let (mut count, mut grew) = (link.count(&self.queue).await?, Instant::now());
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
        let consumers =
            async || Ok::<_, lapin::Error>(self.cluster.link.count(&self.queue).await?.consumers);
        let (mut known, mut patience) = (None, PATIENCE);
        for lane in lanes {
            let before = match known {
                Some(before) => before,
                None => consumers().await?,
            };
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
            known = Some(now);
        }
        Ok(())
    }
}

async fn close_all(lanes: impl Iterator<Item = &Arc<Lane>>) -> lapin::Result<()> {
    join_all(lanes.map(|lane| lane.close())).await.into_iter().collect()
}
