//! Reading a stream, which takes nothing from it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Consumer};

use super::convert::Source;
use super::errors::{Doing, timed};
use super::frames::unseal;
use super::link::{REPLY_SUCCESS, count_on};
use super::origin::Origins;
use super::properties;
use super::scan::{Pump, Reading};
use super::window::{Sizer, consume, delivered};
use crate::broker::{Batch, Held, Receipt, ScanOptions, Step, Verdict};
use crate::error::Result;
use crate::model::{Fingerprint, content_id};

const OFFSET: &str = "x-stream-offset";
/// How long a stream may take to offer messages that it has counted.
const LAG: Duration = Duration::from_secs(1);

pub struct StreamReader {
    reading: Arc<Reading>,
    source: Source,
    origins: Origins,
    sizer: Sizer,
    /// Waits for the first message that arrives after the scan began.
    lookout: (Channel, Consumer),
    end: Option<i64>,
    next: Option<i64>,
    seen: u64,
    /// When the stream stopped offering more.
    idle_since: Option<Instant>,
}

fn from_offset(offset: AMQPValue) -> FieldTable {
    let mut arguments = FieldTable::default();
    arguments.insert(OFFSET.into(), offset);
    arguments
}

fn offset_of(delivery: &Delivery) -> Option<i64> {
    properties::read(unseal(delivery).0)?.headers.get(OFFSET)?.as_i64()
}

impl StreamReader {
    pub async fn open(reading: Arc<Reading>) -> Result<Self> {
        let name = &reading.queue.name;
        let channel = reading.cluster.link.channel().await.doing("read", name)?;
        let at_the_end = from_offset(AMQPValue::LongString("next".into()));
        let consumer = consume(&channel, name, 1, at_the_end).await.doing("read", name)?;
        Ok(Self {
            source: reading.cluster.source(&reading.queue),
            origins: Origins::new(reading.cluster.clone()),
            reading,
            sizer: Sizer::new(false),
            lookout: (channel, consumer),
            end: None,
            next: None,
            seen: 0,
            idle_since: None,
        })
    }

    /// What the stream has from the next offset on, up to a window's worth.
    async fn window(&mut self) -> lapin::Result<Vec<Delivery>> {
        let name = &self.reading.queue.name;
        let channel = self.reading.cluster.link.channel().await?;
        let offset =
            self.next.map_or(AMQPValue::LongString("first".into()), AMQPValue::LongLongInt);
        let size = self.sizer.size();
        let mut consumer = consume(&channel, name, size, from_offset(offset)).await?;
        // The channel itself reads the log, so its deliveries come before its answers.
        let caught_up = async {
            count_on(&channel, name).await?;
            count_on(&channel, name).await
        };
        let mut caught_up = Box::pin(caught_up);
        let (mut deliveries, mut bytes) = (Vec::new(), 0);
        while deliveries.len() < size && bytes < ScanOptions::READ_AHEAD_BYTES {
            let delivery = tokio::select! {
                biased;
                next = consumer.next() => delivered(next)?,
                answer = &mut caught_up => match answer.map(|_| consumer.next().now_or_never())? {
                    Some(next) => {
                        deliveries.push(delivered(next)?);
                        break;
                    }
                    None => break,
                },
            };
            bytes += delivery.data.len() + 1024;
            deliveries.push(delivery);
        }
        self.sizer.learn(deliveries.len(), bytes);
        timed(channel.close(REPLY_SUCCESS, "done".into())).await?;
        Ok(deliveries)
    }

    async fn letter(&mut self, delivery: Delivery, offset: i64) -> Held {
        let mut letter = self.source.read(delivery).letter;
        letter.headers.remove(OFFSET);
        // Only a stream shows the expiration that dead-lettering took off.
        if letter.group.is_some() {
            letter.native.remove("expiration");
        }
        if letter.native.text("message_id").is_none_or(str::is_empty) {
            letter.id = content_id(&letter);
        }
        // A stream that is deleted and declared again uses the same offsets.
        letter.record = Some(format!("{offset}-{:016x}", Fingerprint::of(&letter).short()));
        self.origins.explain(&mut letter).await;
        Held { letter, receipt: Receipt(offset.unsigned_abs()), aliases: Vec::new() }
    }
}

#[async_trait]
impl Pump for StreamReader {
    async fn step(&mut self) -> Result<Step> {
        let deliveries = self.window().await.doing("read", &self.reading.queue.name)?;
        if let Some(Some(Ok(first_arrival))) = self.lookout.1.next().now_or_never() {
            self.end = self.end.or(offset_of(&first_arrival));
        }
        let mut batch = Batch::default();
        for delivery in deliveries {
            let offset = offset_of(&delivery).or(self.next).unwrap_or(0);
            self.next = Some(offset + 1);
            if self.end.is_none_or(|end| offset < end) {
                batch.letters.push(self.letter(delivery, offset).await);
            }
        }
        if !batch.letters.is_empty() {
            self.seen += batch.letters.len() as u64;
            self.idle_since = None;
        } else if self.seen >= self.reading.initial
            || self.idle_since.get_or_insert_with(Instant::now).elapsed() > LAG
        {
            // Its count also takes in the offsets that consumers have stored, so it may stay out of reach.
            return Ok(Step::End(Verdict::Complete));
        } else {
            tokio::time::sleep(LAG / 10).await;
        }
        Ok(Step::Batch(batch))
    }

    async fn close(&mut self) {
        let _ = timed(self.lookout.0.close(REPLY_SUCCESS, "done".into())).await;
    }
}
