//! A holder is what a scan holds messages on: a 0-9-1 channel, or a 1.0 link.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use lapin::Channel;
use lapin::options::{BasicAckOptions, BasicNackOptions};
use tokio::sync::watch;

use super::held_tags::{Ack, HeldTags};
use crate::broker::Receipt;
use crate::broker::rabbitmq::amqp10::{Ending, Receiver};
use crate::broker::rabbitmq::amqp091::connection::{Connection, REPLY_SUCCESS};
use crate::broker::rabbitmq::errors::{INTERNAL_ERROR, code, timed};
use crate::sync::lock;

/// A receipt is a holder's number, then a delivery tag in this many bits.
const TAG_BITS: u32 = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Amqp091,
    Amqp10,
}

pub enum Carrier {
    /// With a transaction, an ack or a nack takes effect at the next commit.
    Channel {
        channel: Channel,
        connection: Arc<Connection>,
        is_transactional: bool,
    },
    Link {
        receiver: Box<tokio::sync::Mutex<Receiver>>,
        ending: Ending,
    },
}

pub struct Holder {
    number: u64,
    pub carrier: Carrier,
    pub held: Mutex<HeldTags>,
    /// The number of the fetch that its oldest message came in.
    pub first_fetch: AtomicU64,
    /// How many of its messages the caller of a removing scan has yet to remove or keep.
    pub unanswered: watch::Sender<usize>,
    /// We have closed it, or have noted that the broker did.
    is_ended: AtomicBool,
}

/// Returns a receipt's holder number and delivery tag.
pub fn parts_of(Receipt(number): Receipt) -> (usize, u64) {
    ((number >> TAG_BITS) as usize, number & ((1 << TAG_BITS) - 1))
}

impl Holder {
    pub fn new(number: usize, carrier: Carrier) -> Self {
        let (held, first_fetch, unanswered, is_ended) = Default::default();
        Self { number: number as u64, carrier, held, first_fetch, unanswered, is_ended }
    }

    pub fn protocol(&self) -> Protocol {
        match self.carrier {
            Carrier::Channel { .. } => Protocol::Amqp091,
            Carrier::Link { .. } => Protocol::Amqp10,
        }
    }

    pub fn receipt(&self, tag: u64) -> Receipt {
        Receipt(self.number << TAG_BITS | tag)
    }

    /// Notes that the caller has removed or kept this many.
    pub fn answered(&self, count: usize) {
        self.unanswered.send_modify(|left| *left = left.saturating_sub(count));
    }

    pub fn holding(&self) -> usize {
        lock(&self.held).count
    }

    pub fn is_ended(&self) -> bool {
        self.is_ended.load(Ordering::Relaxed)
    }

    pub fn is_connected(&self) -> bool {
        match &self.carrier {
            Carrier::Channel { channel, .. } => channel.status().connected(),
            Carrier::Link { ending, .. } => ending.get().is_none(),
        }
    }

    /// Returns whether the broker ended its connection over a message that it could not convert.
    pub fn has_crashed(&self) -> bool {
        Some(INTERNAL_ERROR)
            == match &self.carrier {
                Carrier::Channel { connection, .. } => connection.closed_with(),
                Carrier::Link { ending, .. } => ending.get().and_then(code),
            }
    }

    /// Returns how many of a quorum queue's consumers it accounts for. The queue counts a cancelled
    /// consumer for as long as that holds a message.
    pub fn consumers(&self) -> usize {
        match self.carrier {
            Carrier::Channel { .. } => lock(&self.held).open_fetches(),
            Carrier::Link { .. } => usize::from(!self.is_ended()),
        }
    }

    /// Notes that the caller gets this message. Returns `false` if it will be read again instead.
    pub fn give(&self, tag: u64, digest: u64) -> bool {
        let mut held = lock(&self.held);
        held.give(tag, digest);
        !self.is_ended()
    }

    /// Marks it as holding nothing. Returns the digests of what the caller has had from it.
    pub fn end(&self) -> Vec<u64> {
        let mut held = lock(&self.held);
        self.is_ended.store(true, Ordering::Relaxed);
        held.forget()
    }

    pub async fn remove(&self, tags: Vec<u64>) -> lapin::Result<()> {
        match &self.carrier {
            // The commit makes the acks one command to the queue, and says that the channel has
            // taken them. `await_acks` waits for those that go on to another node.
            Carrier::Channel { channel, .. } => {
                {
                    let mut held = lock(&self.held);
                    let tags = held.stop_holding(tags);
                    for ack in held.acks(&tags) {
                        let (Ack::UpTo(tag) | Ack::Only(tag)) = ack;
                        let multiple = matches!(ack, Ack::UpTo(_));
                        // The first poll queues the frame; a failure shows in the commit.
                        channel.basic_ack(tag, BasicAckOptions { multiple }).now_or_never();
                    }
                }
                timed(channel.tx_commit()).await
            }
            Carrier::Link { receiver, .. } => {
                let mut receiver = receiver.lock().await;
                let tags = lock(&self.held).stop_holding(tags);
                receiver.remove(&tags).await
            }
        }
    }

    /// Hands these back, and keeps the rest. Over 0-9-1 nothing tells when the queue has them.
    pub async fn hand_back(&self, tags: Vec<u64>) -> lapin::Result<()> {
        match &self.carrier {
            Carrier::Channel { channel, is_transactional, .. } => {
                {
                    let mut held = lock(&self.held);
                    let requeue = BasicNackOptions { multiple: false, requeue: true };
                    for tag in held.stop_holding(tags) {
                        channel.basic_nack(tag, requeue).now_or_never();
                    }
                }
                if *is_transactional { timed(channel.tx_commit()).await } else { Ok(()) }
            }
            Carrier::Link { receiver, .. } => {
                let mut receiver = receiver.lock().await;
                let tags = lock(&self.held).stop_holding(tags);
                receiver.hand_back(&tags).await
            }
        }
    }

    /// Hands back all that it holds, in order.
    pub async fn close(&self) -> lapin::Result<()> {
        let is_open = self.is_connected() && !self.is_ended();
        self.end();
        match &self.carrier {
            _ if !is_open => Ok(()),
            Carrier::Channel { channel, .. } => {
                timed(channel.close(REPLY_SUCCESS, "done".into())).await
            }
            Carrier::Link { receiver, .. } => receiver.lock().await.close().await,
        }
    }
}
