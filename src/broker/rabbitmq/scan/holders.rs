//! All the holders of one scan: which takes the next fetch, and handing everything back at the end.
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

use super::channels;
use super::holder::{Carrier, Holder, Protocol, parts_of};
use crate::broker::rabbitmq::amqp10::Receiver;
use crate::broker::rabbitmq::amqp091::connection::Connection;
use crate::broker::rabbitmq::cluster::Cluster;
use crate::broker::rabbitmq::errors::{Doing, cause, silence};
use crate::broker::rabbitmq::topology::queue::{Queue, QueueType};
use crate::broker::{Receipt, ScanOptions};
use crate::error::Result;
use crate::sync::lock;

/// How long to wait for messages to show again. Some never do: they expire, or another client has
/// them.
const PATIENCE: Duration = Duration::from_secs(5);
/// A channel takes further fetches until it holds this many messages.
const CHANNEL_LOAD: u64 = 2000;
const MAX_CHANNELS: u64 = 1000;
/// A scan that removes what it reads takes turns with this many channels.
const CHANNELS_IN_TURN: u64 = 4;

type Opening = AbortOnDropHandle<lapin::Result<(Arc<Connection>, Vec<Channel>)>>;

pub struct Holders {
    cluster: Arc<Cluster>,
    queue: String,
    kind: QueueType,
    pub acknowledging: bool,
    /// The scans of other DLQs use this one's connections afterwards.
    leaves_connections: bool,
    /// About how many messages the scan will read.
    expected: AtomicU64,
    fetches: AtomicU64,
    /// Every holder that there has been, by number.
    all: Mutex<Vec<Arc<Holder>>>,
    reusable: tokio::sync::Mutex<Reusable>,
}

/// The holders that take one fetch after another.
#[derive(Default)]
struct Reusable {
    opening: Option<Opening>,
    /// The one that took the last fetch comes last.
    channels: Vec<Arc<Holder>>,
    link: Option<Arc<Holder>>,
}

/// What a scan holds.
#[derive(Debug, Clone, Copy, Default)]
pub struct HeldCount {
    pub messages: u64,
    /// Our share of the queue's count of consumers.
    pub consumers: u64,
}

impl Holders {
    pub fn new(cluster: Arc<Cluster>, queue: &Queue, options: &ScanOptions) -> Self {
        let (expected, fetches, all, reusable) = Default::default();
        Self {
            cluster,
            queue: queue.name.clone(),
            kind: queue.kind,
            acknowledging: options.removing || queue.delivery_limit().is_some(),
            leaves_connections: options.is_one_of_many,
            expected,
            fetches,
            all,
            reusable,
        }
    }

    /// Opens the channels for this many messages. A few open in the background. More test the
    /// user's limit, which must not refuse a channel to another part of the run meanwhile.
    pub async fn open_enough_for(&self, messages: u64) -> Result<()> {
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

    fn add(&self, carrier: Carrier) -> Arc<Holder> {
        let mut all = lock(&self.all);
        let holder = Arc::new(Holder::new(all.len(), carrier));
        all.push(holder.clone());
        holder
    }

    async fn add_channels(&self, opening: &mut Opening) -> Result<Vec<Arc<Holder>>> {
        let opened = opening.await.unwrap_or_else(|_| Err(silence()));
        let (connection, channels) = opened.doing("read", &self.queue)?;
        let is_transactional = self.acknowledging;
        let holder = |channel| {
            self.add(Carrier::Channel { channel, connection: connection.clone(), is_transactional })
        };
        Ok(channels.into_iter().map(holder).collect())
    }

    /// Returns a holder on a connection of its own, so that a crash of that connection harms no
    /// other.
    pub async fn open_separate(&self, protocol: Protocol) -> Result<Arc<Holder>> {
        if protocol == Protocol::Amqp091 {
            let mut holders = self.add_channels(&mut self.open_channels(1)).await?;
            return holders.pop().ok_or_else(silence).doing("read", &self.queue);
        }
        let Cluster { dialer, connection, idle, .. } = &*self.cluster;
        let (endpoint, queue) = (&connection.endpoint, &self.queue);
        let receiver = match self.leaves_connections {
            true => Receiver::open_among(idle.clone(), dialer, endpoint, queue).await,
            false => Receiver::open(dialer, endpoint, queue, None).await,
        };
        let receiver = receiver.doing("read", &self.queue).map_err(|mut error| {
            let hint = "AMQP 1.0 is used to find messages that were published in it; if there are \
                        none, add --published-in 0-9-1";
            error.hint.get_or_insert(hint.into());
            error
        })?;
        let ending = receiver.ending();
        Ok(self.add(Carrier::Link { receiver: Box::new(receiver.into()), ending }))
    }

    /// Returns the holder for the next fetch. `is_keeping` says that most of what is read stays
    /// held.
    pub async fn reuse_or_open(&self, protocol: Protocol, is_keeping: bool) -> Result<Arc<Holder>> {
        let reusable = &mut *self.reusable.lock().await;
        if protocol == Protocol::Amqp10 {
            let holder = match reusable.link.take_if(|holder| !holder.is_ended()) {
                Some(holder) => holder,
                None => self.open_separate(protocol).await?,
            };
            return Ok(reusable.link.insert(holder).clone());
        }
        reusable.channels.retain(|holder| !holder.is_ended());
        if reusable.channels.is_empty() {
            let opening = reusable.opening.take();
            let mut opening = opening.unwrap_or_else(|| self.open_channels(self.channels_wanted()));
            reusable.channels = self.add_channels(&mut opening).await?;
        }
        let channels = &mut reusable.channels;
        let share = self.expected.load(Ordering::Relaxed) / channels.len().max(1) as u64;
        let has_room = |holder: &Arc<Holder>| (holder.holding() as u64) < CHANNEL_LOAD.max(share);
        let is_vacant = |holder: &Arc<Holder>| holder.holding() == 0 && !lock(&holder.held).has_gap;
        if !(is_keeping && channels.last().is_some_and(has_room))
            && let Some(vacant) = channels.iter().rposition(is_vacant)
        {
            channels[vacant..].rotate_left(1);
        }
        channels.last().cloned().ok_or_else(silence).doing("read", &self.queue)
    }

    pub fn start_fetch(&self, holder: &Holder) {
        let (fetch, mut held) = (self.fetches.fetch_add(1, Ordering::Relaxed), lock(&holder.held));
        if held.count == 0 {
            holder.first_fetch.store(fetch, Ordering::Relaxed);
        }
        held.start_fetch();
    }

    /// Returns the holders that we have not closed.
    pub fn still_open(&self) -> Vec<Arc<Holder>> {
        lock(&self.all).iter().filter(|holder| !holder.is_ended()).cloned().collect()
    }

    pub fn holding(&self) -> HeldCount {
        self.still_open().iter().fold(HeldCount::default(), |sum, holder| {
            // A classic queue does not count a cancelled consumer.
            let is_counted =
                self.kind == QueueType::Quorum || holder.protocol() == Protocol::Amqp10;
            HeldCount {
                messages: sum.messages + holder.holding() as u64,
                consumers: sum.consumers + if is_counted { holder.consumers() as u64 } else { 0 },
            }
        })
    }

    /// Returns whether the broker has taken held messages back, so that they would be read twice.
    pub fn lost_any(&self) -> bool {
        self.still_open().iter().any(|holder| !holder.is_connected() && holder.holding() > 0)
    }

    pub fn holder_of(&self, receipt: Receipt) -> Option<(Arc<Holder>, u64)> {
        let (number, tag) = parts_of(receipt);
        Some((lock(&self.all).get(number)?.clone(), tag))
    }

    fn tags_by_holder(&self, receipts: &[Receipt]) -> Vec<(Arc<Holder>, Vec<u64>)> {
        let mut by_holder: BTreeMap<usize, Vec<u64>> = BTreeMap::new();
        for (number, tag) in receipts.iter().copied().map(parts_of) {
            by_holder.entry(number).or_default().push(tag);
        }
        let all = lock(&self.all);
        by_holder.into_iter().filter_map(|(at, tags)| Some((all.get(at)?.clone(), tags))).collect()
    }

    /// Notes that the caller will not remove these.
    pub fn keep(&self, receipts: &[Receipt]) {
        self.tags_by_holder(receipts).iter().for_each(|(holder, tags)| holder.answered(tags.len()));
    }

    /// Removes the messages, and returns those that may still be there.
    pub async fn remove(&self, receipts: &[Receipt]) -> Vec<(Receipt, String)> {
        let removals = self.tags_by_holder(receipts).into_iter().map(async |(holder, tags)| {
            let removed = holder.remove(tags.clone()).await;
            holder.answered(tags.len());
            let why = cause(&removed.err()?);
            Some(tags.into_iter().map(|tag| (holder.receipt(tag), why.clone())).collect::<Vec<_>>())
        });
        join_all(removals).await.into_iter().flatten().flatten().collect()
    }

    /// Hands back these messages of a holder, and returns once the queue offers them again.
    pub async fn hand_back_some(&self, holder: &Holder, tags: Vec<u64>) -> Result<()> {
        let handing_back = async {
            if holder.protocol() == Protocol::Amqp10 {
                return holder.hand_back(tags).await;
            }
            let whole = self.cluster.connection.count(&self.queue).await?.ready + tags.len() as u64;
            holder.hand_back(tags).await?;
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
        self.close_some(self.still_open()).await
    }

    /// Closes the holders and their connections. Returns once the queue offers their messages
    /// again.
    pub async fn close_some(&self, holders: Vec<Arc<Holder>>) -> Result<()> {
        let connection_of = |holder: &Arc<Holder>| match &holder.carrier {
            Carrier::Channel { connection, .. } => Some(connection.clone()),
            Carrier::Link { .. } => None,
        };
        let mut connections: Vec<_> = holders.iter().filter_map(connection_of).collect();
        connections.dedup_by(|a, b| Arc::ptr_eq(a, b));
        // Only a connection on which every channel is closed holds nothing.
        let is_reusable = self.leaves_connections
            && connections.len() == 1
            && holders.len() == lock(&self.all).len()
            && holders.iter().all(|holder| holder.is_connected());
        let (mut holding, empty): (Vec<_>, Vec<_>) =
            holders.into_iter().partition(|holder| holder.holding() > 0 && holder.is_connected());
        holding.sort_by_key(|holder| holder.first_fetch.load(Ordering::Relaxed));
        // A holder that looks empty may be taking messages for a fetch that was dropped. On a
        // quorum queue those must go back last, and on a classic queue they must not upset the
        // count.
        let closed = match self.kind {
            QueueType::Quorum => {
                self.return_in_order(&holding).await.and(close_all(empty.iter()).await)
            }
            _ => close_all(empty.iter()).await.and(self.return_together(&holding).await),
        };
        // The broker takes everything back when a connection ends.
        if closed.is_err() {
            connections.iter().for_each(|connection| connection.cut());
        } else if is_reusable {
            lock(&self.cluster.idle.amqp091).append(&mut connections);
        }
        join_all(connections.iter().map(|connection| connection.close())).await;
        closed.doing("hand messages back to", &self.queue)
    }

    /// A classic queue sorts messages back in from its head, which is quickest for the last one
    /// first.
    async fn return_together(&self, holders: &[Arc<Holder>]) -> lapin::Result<()> {
        let held: usize = holders.iter().map(|holder| holder.holding()).sum();
        if held == 0 {
            return Ok(());
        }
        let whole = self.cluster.connection.count(&self.queue).await?.ready + held as u64;
        for holders in holders.rchunks(8) {
            close_all(holders.iter().rev()).await?;
        }
        self.wait_for_length(whole).await
    }

    async fn wait_for_length(&self, whole: u64) -> lapin::Result<()> {
        let connection = &self.cluster.connection;
        let (mut count, mut grew) = (connection.count(&self.queue).await?, Instant::now());
        while count.ready < whole && grew.elapsed() < PATIENCE {
            let before = std::mem::replace(&mut count, connection.count(&self.queue).await?);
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

    /// A quorum queue takes a channel's messages back a moment after it has closed, and would mix
    /// up the channels if the next one closed before that.
    async fn return_in_order(&self, holders: &[Arc<Holder>]) -> lapin::Result<()> {
        let consumers = async || {
            Ok::<_, lapin::Error>(self.cluster.connection.count(&self.queue).await?.consumers)
        };
        let (mut known, mut patience) = (None, PATIENCE);
        for holder in holders {
            let before = match known {
                Some(before) => before,
                None => consumers().await?,
            };
            holder.close().await?;
            let closed = Instant::now();
            let mut now = consumers().await?;
            while now >= before.max(1) && closed.elapsed() < patience {
                tokio::time::sleep(Duration::from_millis(1)).await;
                now = consumers().await?;
            }
            // Other consumers that come and go hide the change, and must not make every holder
            // wait.
            if now >= before {
                patience /= 2;
            }
            known = Some(now);
        }
        Ok(())
    }
}

async fn close_all(holders: impl Iterator<Item = &Arc<Holder>>) -> lapin::Result<()> {
    join_all(holders.map(|holder| holder.close())).await.into_iter().collect()
}
