//! Taking messages from a stream by their offset.
//!
//! A stream stores every message in AMQP 1.0's encoding, so that view is always all of it. Only
//! RabbitMQ 3 is read over 0-9-1.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use lapin::Consumer;
use lapin::message::Delivery;
use lapin::types::{AMQPValue, FieldTable};

use super::fetch::{consume, delivered};
use crate::broker::ScanOptions;
use crate::broker::rabbitmq::amqp10::{
    Message, Receiver, StreamStart, has_broken_text, is_native, project, to_letter,
};
use crate::broker::rabbitmq::amqp091::connection::{Connection, REPLY_SUCCESS, count_on};
use crate::broker::rabbitmq::cluster::Cluster;
use crate::broker::rabbitmq::convert::Converter;
use crate::broker::rabbitmq::dialer::Endpoint;
use crate::broker::rabbitmq::errors::timed;
use crate::broker::rabbitmq::options::PublishedIn;
use crate::broker::rabbitmq::topology::queue::QueueType;
use crate::model::DeadLetter;

pub const OFFSET: &str = "x-stream-offset";

pub struct Cursor {
    cluster: Arc<Cluster>,
    endpoint: Endpoint,
    stream: String,
    consumers: Consumers,
}

/// Beside the reader, each protocol has an `arrival_watch`, which waits for the first message that
/// arrives after the scan began.
enum Consumers {
    Amqp091 { connection: Box<Connection>, arrival_watch: (lapin::Channel, Consumer) },
    Amqp10 { receiver: Option<Receiver>, arrival_watch: Receiver },
}

fn from_offset(offset: AMQPValue) -> FieldTable {
    let mut arguments = FieldTable::default();
    arguments.insert(OFFSET.into(), offset);
    arguments
}

/// A message that fits in 0-9-1 is shown, and later replayed, as a 0-9-1 message.
fn letter_of(converter: &Converter, wire: &Bytes) -> DeadLetter {
    let message = Message::parse(wire);
    let content = match message.plain_body() {
        Some(body) if !is_native(&message) && !has_broken_text(&message) => {
            project(&message, wire.slice_ref(body), QueueType::Stream)
        }
        _ => to_letter(&message, wire),
    };
    converter.read_content(0, content).letter
}

impl Cursor {
    pub async fn open(
        cluster: Arc<Cluster>,
        endpoint: &Endpoint,
        stream: &str,
    ) -> lapin::Result<Self> {
        let dialer = &cluster.dialer;
        let consumers = if cluster.speaks_amqp10()
            && cluster.options.published_in != Some(PublishedIn::Amqp091)
        {
            let arrival_watch =
                Receiver::open(dialer, endpoint, stream, Some(StreamStart::Next)).await?;
            Consumers::Amqp10 { receiver: None, arrival_watch }
        } else {
            let connection = dialer.dial_at(endpoint).await?;
            let channel = connection.channel().await?;
            let consumer =
                consume(&channel, stream, 1, from_offset(AMQPValue::LongString("next".into())))
                    .await?;
            Consumers::Amqp091 {
                connection: Box::new(connection),
                arrival_watch: (channel, consumer),
            }
        };
        Ok(Self { cluster, endpoint: endpoint.clone(), stream: stream.into(), consumers })
    }

    /// Reads up to `size` messages from the offset `from`, or from the first. Each has its offset
    /// as a header.
    pub async fn read(
        &mut self,
        converter: &Converter,
        from: Option<i64>,
        size: usize,
    ) -> lapin::Result<Vec<DeadLetter>> {
        let slot = match &mut self.consumers {
            Consumers::Amqp091 { connection, .. } => {
                let deliveries = read_on_a_channel(connection, &self.stream, from, size).await?;
                return Ok(deliveries.into_iter().map(|it| converter.read(it).letter).collect());
            }
            Consumers::Amqp10 { receiver, .. } => receiver,
        };
        let start = Some(from.map_or(StreamStart::First, StreamStart::Offset));
        let mut receiver = match slot.take() {
            Some(receiver) => receiver,
            None => {
                Receiver::open(&self.cluster.dialer, &self.endpoint, &self.stream, start).await?
            }
        };
        receiver.ask_for(size);
        let (mut letters, mut tags, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some((tag, wire)) = receiver.next().await? {
            letters.push(letter_of(converter, &wire));
            tags.push(tag);
            bytes += wire.len();
            // The rest of the fetch goes with its connection.
            if bytes > 2 * ScanOptions::READ_AHEAD_BYTES {
                return Ok(letters);
            }
        }
        // This removes nothing from a stream. It only lets the broker forget the deliveries.
        receiver.remove(&tags).await?;
        *slot = Some(receiver);
        Ok(letters)
    }

    pub async fn first_arrival(
        &mut self,
        converter: &Converter,
    ) -> lapin::Result<Option<DeadLetter>> {
        match &mut self.consumers {
            Consumers::Amqp091 { arrival_watch: (_, consumer), .. } => {
                let arrival = consumer.next().now_or_never().map(delivered).transpose()?;
                Ok(arrival.map(|delivery| converter.read(delivery).letter))
            }
            Consumers::Amqp10 { arrival_watch, .. } => {
                arrival_watch.ask_for(1);
                Ok(arrival_watch.next().await?.map(|(_, wire)| letter_of(converter, &wire)))
            }
        }
    }

    /// Closing hands nothing back here, so a failure does no harm.
    pub async fn close(&mut self) {
        match &mut self.consumers {
            Consumers::Amqp091 { connection, .. } => connection.close().await,
            Consumers::Amqp10 { receiver, arrival_watch } => {
                for receiver in receiver.iter_mut().chain([arrival_watch]) {
                    _ = receiver.close().await;
                }
            }
        }
    }
}

async fn read_on_a_channel(
    connection: &Connection,
    stream: &str,
    from: Option<i64>,
    size: usize,
) -> lapin::Result<Vec<Delivery>> {
    let channel = connection.channel().await?;
    let offset = from.map_or(AMQPValue::LongString("first".into()), AMQPValue::LongLongInt);
    let mut consumer = consume(&channel, stream, size, from_offset(offset)).await?;
    // The channel itself reads the log, so its deliveries come before its answers.
    let caught_up = async {
        count_on(&channel, stream).await?;
        count_on(&channel, stream).await
    };
    let mut caught_up = Box::pin(caught_up);
    let (mut deliveries, mut bytes) = (Vec::new(), 0);
    while deliveries.len() < size && bytes < ScanOptions::READ_AHEAD_BYTES {
        let delivery = tokio::select! {
            biased;
            next = consumer.next() => delivered(next)?,
            answer = &mut caught_up => {
                let last = answer.map(|_| consumer.next().now_or_never())?;
                deliveries.extend(last.map(delivered).transpose()?);
                break;
            }
        };
        bytes += delivery.data.len() + 1024;
        deliveries.push(delivery);
    }
    timed(channel.close(REPLY_SUCCESS, "done".into())).await?;
    Ok(deliveries)
}
