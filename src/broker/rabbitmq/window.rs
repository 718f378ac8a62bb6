//! Taking an exact number of messages from a queue.
//!
//! A window is one consumer whose prefetch is that number. Nothing is acknowledged until it is
//! cancelled, so the broker never charges a read to a message that we do not see.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicCancelOptions, BasicConsumeOptions, BasicGetOptions, BasicQosOptions};
use lapin::types::FieldTable;
use lapin::{Channel, Consumer};

use super::errors::timed;
use super::lanes::Lane;
use super::link::{count_on, short};
use crate::broker::ScanOptions;

const POLL: Duration = Duration::from_millis(50);
/// How long a queue that says it is empty may still have deliveries on their way.
const DRAINED_AFTER: Duration = Duration::from_millis(400);
/// How long to wait when it has messages but gives them to another consumer.
const STARVED_AFTER: Duration = Duration::from_secs(2);
/// Being woken for each delivery costs more than reading it, so they are left to gather for this
/// long, unless the window is within so many of its end.
const GATHER: (Duration, usize) = (Duration::from_millis(1), 64);
/// How many `basic.get` requests are under way at once.
const GETS: usize = 8;

/// How many messages to ask for. The broker counts messages and not bytes, so this starts small.
pub struct Sizer {
    next: usize,
    ceiling: usize,
    bytes: usize,
}

impl Sizer {
    /// A window that grows past this is given back unread.
    pub const TOO_MANY_BYTES: usize = 160 << 20;
    const FIRST: usize = 10;

    /// The queue idles between windows, but every ack makes the broker walk its window. So they are
    /// larger where nothing is acknowledged.
    pub fn new(acknowledging: bool) -> Self {
        let (ceiling, bytes) = match acknowledging {
            true => (2000, ScanOptions::READ_AHEAD_BYTES / 2),
            false => (5000, ScanOptions::READ_AHEAD_BYTES),
        };
        Self { next: Self::FIRST, ceiling, bytes }
    }

    pub fn size(&self) -> usize {
        self.next
    }

    pub fn learn(&mut self, messages: usize, bytes: usize) {
        if let Some(mean) = bytes.checked_div(messages) {
            let fitting = self.bytes / mean.max(1);
            self.next = fitting.min(self.next * 16).clamp(1, self.ceiling);
        }
    }

    pub fn back_off(&mut self, failed: usize) {
        self.ceiling = (failed / 2).max(1);
        self.next = Self::FIRST.min(self.ceiling);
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

pub struct Window<'a> {
    lane: &'a Lane,
    queue: &'a str,
    wanted: usize,
    /// `None` once it is cancelled, and where a consumer would do harm.
    consumer: Option<Consumer>,
    arrived: VecDeque<Delivery>,
}

impl<'a> Window<'a> {
    /// With `by_get` it starts no consumer, whose leaving would delete an auto-delete queue.
    pub async fn open(
        lane: &'a Lane,
        queue: &'a str,
        wanted: usize,
        by_get: bool,
    ) -> lapin::Result<Self> {
        let consumer = match by_get {
            true => None,
            false => Some(consume(&lane.channel, queue, wanted, FieldTable::default()).await?),
        };
        Ok(Self { lane, queue, wanted, consumer, arrived: VecDeque::new() })
    }

    /// `None` when the window is full or the queue has no more for us. Acks may follow then.
    pub async fn next(&mut self) -> lapin::Result<Option<Delivery>> {
        if self.arrived.is_empty() && self.wanted > 0 {
            match self.consumer.take() {
                Some(consumer) => self.receive(consumer).await?,
                None => self.get().await?,
            }
        }
        Ok(self.arrived.pop_front())
    }

    fn hold(&mut self, delivery: Delivery) {
        self.lane.hold(delivery.delivery_tag);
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
            self.lane
                .channel
                .basic_cancel(consumer.tag(), BasicCancelOptions::default())
                .now_or_never();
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
            let count = count_on(&self.lane.channel, self.queue).await?;
            let drained = count.ready == 0 && count.consumers > 0;
            patience = if drained { patience.min(idle + DRAINED_AFTER) } else { STARVED_AFTER };
        }
    }

    async fn cut_short(&mut self, mut consumer: Consumer) -> lapin::Result<()> {
        self.lane.retire();
        timed(self.lane.channel.basic_cancel(consumer.tag(), BasicCancelOptions::default()))
            .await?;
        while let Some(Some(straggler)) = consumer.next().now_or_never() {
            self.hold(straggler?);
        }
        self.wanted = 0;
        Ok(())
    }

    async fn get(&mut self) -> lapin::Result<()> {
        let (channel, queue) = (&self.lane.channel, short(self.queue)?);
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
    fn windows_grow_for_small_messages_and_shrink_for_large_ones() {
        let mut sizer = Sizer::new(true);
        let mut after = |bytes: usize| {
            sizer.learn(sizer.size(), sizer.size() * bytes);
            sizer.size()
        };
        assert_eq!(
            [after(2000), after(2000), after(256 << 10), after(16 << 20)],
            [160, 2000, 32, 1]
        );
    }

    #[test]
    fn backing_off_ends_at_one_message() {
        let mut sizer = Sizer::new(true);
        (0..4).for_each(|_| sizer.back_off(sizer.size()));
        assert_eq!(sizer.size(), 1);
    }
}
