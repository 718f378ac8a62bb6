//! Taking an exact number of messages from a queue.
//!
//! Over AMQP 1.0 a fetch is that much credit. Over 0-9-1 it is one consumer whose prefetch is that
//! number. Nothing is acknowledged until that is cancelled, so the broker never charges a read to a
//! message that we do not see.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicCancelOptions, BasicConsumeOptions, BasicGetOptions, BasicQosOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Consumer};

use super::holder::{Carrier, Holder};
use crate::broker::ScanOptions;
use crate::broker::rabbitmq::amqp10::Receiver;
use crate::broker::rabbitmq::amqp091::connection::{count_on, short};
use crate::broker::rabbitmq::amqp091::frames::unseal;
use crate::broker::rabbitmq::errors::timed;
use crate::broker::rabbitmq::topology::queue::{Queue, QueueType};
use crate::sync::lock;

const POLL: Duration = Duration::from_millis(50);
/// How long a queue that says it is empty may still have deliveries on their way.
const DRAINED_AFTER: Duration = Duration::from_millis(400);
/// How long to wait when it has messages but gives them to another consumer.
const STARVED_AFTER: Duration = Duration::from_secs(2);
/// Being woken for each delivery costs more than reading it, so they are left to gather for this
/// long, unless the fetch is within so many of its end.
const GATHER: (Duration, usize) = (Duration::from_millis(1), 64);
/// How many `basic.get` requests are under way at once.
const GETS: usize = 8;

/// How many messages to ask for. The broker counts messages and not bytes, so this starts small.
pub struct Sizer {
    pub next: usize,
    pub ceiling: usize,
    /// What a fetch should weigh.
    pub bytes: usize,
    pub has_backed_off: bool,
}

impl Sizer {
    /// Once a fetch has this much in memory, the rest of it is handed back unread.
    pub const TOO_MANY_BYTES: usize = 32 << 20;
    const FIRST: usize = 10;

    /// The queue idles between fetches, but every ack makes the broker walk its fetch. So they are
    /// larger where nothing is acknowledged.
    pub fn new(acknowledging: bool) -> Self {
        let (ceiling, bytes) = match acknowledging {
            true => (2000, ScanOptions::READ_AHEAD_BYTES / 2),
            false => (5000, ScanOptions::READ_AHEAD_BYTES),
        };
        Self { next: Self::FIRST, ceiling, bytes, has_backed_off: false }
    }

    pub fn learn(&mut self, messages: usize, bytes: usize) {
        if let Some(mean) = bytes.checked_div(messages) {
            let fitting = self.bytes / mean.max(1);
            self.next = fitting.min(self.next * 16).clamp(1, self.ceiling);
        }
    }

    /// Follows a fetch of `failed` messages that were too large together.
    pub fn back_off(&mut self, failed: usize, mean_bytes: usize) {
        self.has_backed_off = true;
        self.ceiling = (failed / 2).clamp(1, self.ceiling);
        self.next = (self.bytes / mean_bytes.max(1)).clamp(1, self.ceiling);
    }
}

pub async fn consume(
    channel: &Channel,
    queue: &str,
    prefetch: usize,
    arguments: FieldTable,
) -> lapin::Result<Consumer> {
    let prefetch = u16::try_from(prefetch).unwrap_or(u16::MAX);
    let limit = channel.basic_qos(prefetch, BasicQosOptions::default());
    let consumer =
        channel.basic_consume(short(queue)?, "".into(), BasicConsumeOptions::default(), arguments);
    timed(async { Ok(tokio::try_join!(biased; limit, consumer)?.1) }).await
}

pub fn delivered(next: Option<lapin::Result<Delivery>>) -> lapin::Result<Delivery> {
    next.unwrap_or_else(|| Err(io::Error::other("the queue was deleted or went down").into()))
}

pub enum Delivered {
    Amqp091(Box<Delivery>),
    /// A tag, and the encoded message.
    Amqp10(u64, Bytes),
}

impl Delivered {
    /// Returns about how many bytes the message has.
    pub fn size(&self) -> usize {
        match self {
            Self::Amqp091(delivery) => delivery.data.len() + unseal(delivery).raw.len(),
            Self::Amqp10(_, wire) => wire.len(),
        }
    }
}

pub enum Fetch<'a> {
    Amqp091(Box<ChannelFetch<'a>>),
    Amqp10(&'a Holder, tokio::sync::MutexGuard<'a, Receiver>),
}

impl<'a> Fetch<'a> {
    pub async fn open(holder: &'a Holder, queue: &'a Queue, wanted: usize) -> lapin::Result<Self> {
        let channel = match &holder.carrier {
            Carrier::Channel { channel, .. } => channel,
            Carrier::Link { receiver, .. } => {
                let mut receiver = receiver.lock().await;
                receiver.ask_for(wanted);
                return Ok(Self::Amqp10(holder, receiver));
            }
        };
        // A consumer's leaving would delete an auto-delete queue. A single active consumer may be
        // our own 1.0 link, which basic.get passes on a classic queue.
        let may_be_single = queue.has_single_active_consumer() || queue.is_guessed;
        let consumer =
            match queue.auto_delete || (may_be_single && queue.kind == QueueType::Classic) {
                true => None,
                false => Some(consume(channel, &queue.name, wanted, FieldTable::default()).await?),
            };
        let (queue, arrived) = (&queue.name, VecDeque::new());
        let fetch = ChannelFetch { holder, channel, queue, wanted, consumer, arrived };
        Ok(Self::Amqp091(Box::new(fetch)))
    }

    /// Returns the next delivery, or `None` when the fetch is full or the queue has no more for
    /// us. Acks may follow then.
    pub async fn next(&mut self) -> lapin::Result<Option<Delivered>> {
        Ok(match self {
            Self::Amqp091(fetch) => fetch.next().await?.map(|it| Delivered::Amqp091(Box::new(it))),
            Self::Amqp10(holder, receiver) => receiver.next().await?.map(|(tag, wire)| {
                lock(&holder.held).hold(tag);
                Delivered::Amqp10(tag, wire)
            }),
        })
    }
}

pub struct ChannelFetch<'a> {
    holder: &'a Holder,
    channel: &'a Channel,
    queue: &'a str,
    wanted: usize,
    /// This is `None` once the consumer is cancelled, and where a consumer would do harm.
    consumer: Option<Consumer>,
    arrived: VecDeque<Delivery>,
}

impl ChannelFetch<'_> {
    async fn next(&mut self) -> lapin::Result<Option<Delivery>> {
        if self.arrived.is_empty() && self.wanted > 0 {
            match self.consumer.take() {
                Some(consumer) => self.receive(consumer).await?,
                None => self.get().await?,
            }
        }
        Ok(self.arrived.pop_front())
    }

    fn hold(&mut self, delivery: Delivery) {
        lock(&self.holder.held).hold(delivery.delivery_tag);
        self.wanted = self.wanted.saturating_sub(1);
        self.arrived.push_back(delivery);
    }

    async fn receive(&mut self, mut consumer: Consumer) -> lapin::Result<()> {
        let mut ready = consumer.next().now_or_never();
        if ready.is_none() && self.wanted > GATHER.1 {
            tokio::time::sleep(GATHER.0).await;
            ready = consumer.next().now_or_never();
        }
        let next = match ready {
            Some(next) => Some(delivered(next)?),
            None => self.await_delivery(&mut consumer).await?,
        };
        let Some(delivery) = next else {
            return self.cut_short(consumer).await;
        };
        self.hold(delivery);
        if self.wanted > 0 {
            self.consumer = Some(consumer);
        } else {
            // The first poll queues the frame ahead of any ack; nothing needs the answer.
            self.channel.basic_cancel(consumer.tag(), BasicCancelOptions::default()).now_or_never();
        }
        Ok(())
    }

    async fn await_delivery(&self, consumer: &mut Consumer) -> lapin::Result<Option<Delivery>> {
        // Time spent waiting for the broker's answers does not count: it is busy, not empty.
        let mut idle = Duration::ZERO;
        let mut patience = STARVED_AFTER;
        loop {
            let began = Instant::now();
            if let Ok(next) = tokio::time::timeout(POLL, consumer.next()).await {
                return delivered(next).map(Some);
            }
            idle += began.elapsed().min(POLL);
            if idle >= patience {
                return Ok(None);
            }
            let count = count_on(self.channel, self.queue).await?;
            let drained = count.ready == 0 && count.consumers > 0;
            patience = if drained { patience.min(idle + DRAINED_AFTER) } else { STARVED_AFTER };
        }
    }

    async fn cut_short(&mut self, mut consumer: Consumer) -> lapin::Result<()> {
        lock(&self.holder.held).has_gap = true;
        timed(self.channel.basic_cancel(consumer.tag(), BasicCancelOptions::default())).await?;
        while let Some(Some(straggler)) = consumer.next().now_or_never() {
            self.hold(straggler?);
        }
        self.wanted = 0;
        Ok(())
    }

    async fn get(&mut self) -> lapin::Result<()> {
        let (channel, queue) = (self.channel, short(self.queue)?);
        let gets = (0..self.wanted.min(GETS))
            .map(|_| timed(channel.basic_get(queue.clone(), BasicGetOptions::default())));
        for answer in join_all(gets).await {
            match answer? {
                Some(message) => self.hold(message.delivery),
                None => self.wanted = 0,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fetches_grow_for_small_messages_and_shrink_for_large_ones() {
        let mut sizer = Sizer::new(true);
        let mut after = |bytes: usize| {
            sizer.learn(sizer.next, sizer.next * bytes);
            sizer.next
        };
        assert_eq!(
            [after(2000), after(2000), after(256 << 10), after(16 << 20)],
            [160, 2000, 32, 1]
        );
    }

    #[test]
    fn backing_off_ends_at_one_message() {
        let mut sizer = Sizer::new(true);
        (0..4).for_each(|_| sizer.back_off(sizer.next, 1));
        assert_eq!(sizer.next, 1);
    }
}
