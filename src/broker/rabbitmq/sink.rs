//! Sending dead letters to queues.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use lapin::options::{ExchangeDeclareOptions, ExchangeDeleteOptions, QueueBindOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, ExchangeKind};
use tokio::task::JoinHandle;

use super::Cluster;
use super::convert::{original_expiration, properties_size, write_properties};
use super::errors::{Doing, timed};
use super::link::short;
use super::parking::{Parked, Parking};
use super::publisher::{Publish, Publisher};
use super::router::{Route, Router, Way, own_key};
use super::values::{table_size, write_table};
use crate::broker::{Outcome, Outgoing, Pending, Prepared, Sent, Sink, SinkOptions};
use crate::error::{Error, Result};
use crate::model::{BrokerKind, STAMP_HEADER};

/// What a content header frame takes beside the properties.
const FRAME_OVERHEAD: usize = 20;
/// Enough for our own headers and an expiration, beside the target's name.
const ADDED_BYTES: usize = 128;
/// What each edit adds to the stamp.
const EDIT_BYTES: usize = 14;

pub async fn open(cluster: Arc<Cluster>, options: SinkOptions) -> Result<Box<dyn Sink>> {
    let mut router = Router::new(cluster.clone(), options.to.clone());
    if let Some(to) = &options.to
        && let Err(why) = router.target(to).await?
    {
        return Err(Error::failed(format!("cannot send to {to:?}: {why}"))
            .hint("check the name and the vhost; --to takes a queue, not an exchange"));
    }
    let opening = Some(tokio::spawn(open_publisher(cluster.clone())));
    Ok(Box::new(QueueSink { cluster, router, opening, publisher: None, private: HashMap::new() }))
}

async fn open_publisher(cluster: Arc<Cluster>) -> Result<Publisher> {
    Publisher::open(&cluster.dialer, "send messages".into()).await
}

struct QueueSink {
    cluster: Arc<Cluster>,
    router: Router,
    /// Connects while the scan starts. Its failure counts only once there is something to send.
    opening: Option<JoinHandle<Result<Publisher>>>,
    publisher: Option<Publisher>,
    /// Our own exchanges, by target.
    private: HashMap<usize, ShortString>,
}

#[async_trait]
impl Sink for QueueSink {
    async fn prepare(&mut self, message: &Outgoing) -> Result<Prepared> {
        let route = match self.router.route(message).await? {
            Ok(route) => route,
            Err(why) => return Ok(Prepared::Refused(why)),
        };
        let name = self.router.targets[route.targets[0]].name.clone();
        Ok(match self.objection(message, &route, &name).await? {
            Some(why) => Prepared::Refused(why),
            None => Prepared::Ready(name),
        })
    }

    async fn send(&mut self, batch: Vec<(Outgoing, Arc<str>)>) -> Pending {
        let count = batch.len();
        let mut publishes = Vec::with_capacity(count);
        for (message, _) in &batch {
            match self.encode(message).await {
                Ok(publish) => publishes.push(publish),
                Err(error) => return Sent::stopped(count, error).ready(),
            }
        }
        drop(batch);
        let capped = |(_, route): &(_, Route)| {
            route.targets.iter().any(|at| self.router.targets[*at].is_capped())
        };
        if publishes.iter().any(capped) {
            return self.send_as_room_allows(publishes).await.ready();
        }
        match self.publisher().await {
            Ok(publisher) => publisher.publish(publishes.into_iter().map(|(it, _)| it).collect()),
            Err(error) => Sent::stopped(count, error).ready(),
        }
    }

    async fn close(&mut self, _finished: bool) -> Result<()> {
        if (self.opening.is_some() || self.publisher.is_some())
            && let Ok(publisher) = self.publisher().await
        {
            publisher.close().await;
        }
        for (_, exchange) in self.private.drain() {
            let delete = async {
                let channel = self.cluster.link.channel().await?;
                channel.exchange_delete(exchange.clone(), ExchangeDeleteOptions::default()).await
            };
            timed(delete).await.doing("delete the temporary exchange", exchange.as_str())?;
        }
        Ok(())
    }
}

impl QueueSink {
    async fn publisher(&mut self) -> Result<&mut Publisher> {
        if let Some(opening) = &mut self.opening {
            let opened = opening.await.map_err(Error::failed);
            self.opening = None;
            self.publisher = Some(opened??);
        }
        let publisher = match self.publisher.take() {
            Some(publisher) => publisher,
            None => open_publisher(self.cluster.clone()).await?,
        };
        Ok(self.publisher.insert(publisher))
    }

    /// Why the broker would not take it. It would say so by closing the channel, which leaves every
    /// message in flight in doubt.
    async fn objection(
        &mut self,
        message: &Outgoing,
        route: &Route,
        target: &str,
    ) -> Result<Option<String>> {
        let letter = &message.letter;
        let sizes = table_size(message.headers(), 0).map_err(str::to_owned).and_then(|headers| {
            Ok(headers + properties_size(message.properties(BrokerKind::RabbitMq))?)
        });
        let edits = message.stamp.as_ref().map_or(0, |stamp| stamp.edits.len());
        let size = match sizes {
            Ok(size) => FRAME_OVERHEAD + size + ADDED_BYTES + edits * EDIT_BYTES + target.len(),
            Err(why) => return Ok(Some(why)),
        };
        let publisher = self.publisher().await?;
        let replay = route.way != Way::Parked;
        if replay && size > publisher.link.frame_max() {
            return Ok(Some("its headers do not fit in the broker's frame_max".into()));
        }
        if !publisher.takes_body(letter.body.len()).await? {
            return Ok(Some("its body is larger than the broker's max_message_size".into()));
        }
        Ok(match user_id(message) {
            Some(user) if replay && !publisher.may_sign(user).await? => Some(format!(
                "its user_id is {user:?}: send it as that user, or as one with the impersonator tag"
            )),
            _ => None,
        })
    }

    async fn encode(&mut self, message: &Outgoing) -> Result<(Publish, Route)> {
        let route = self.router.route(message).await?.map_err(Error::refused)?;
        let letter = &message.letter;
        let target = self.router.targets[route.targets[0]].name.clone();
        let (exchange, key) = match (route.way, own_key(letter).unwrap_or_default()) {
            (Way::Parked, _) => return Ok((self.park(message, &target).await?, route)),
            (Way::ByName, _) => ("".into(), &*target),
            (Way::BlindCopy, key) => ("".into(), key),
            (Way::Private, key) => (self.private_exchange(route.targets[0]).await?, key),
            (Way::Exchange, key) => (ShortString::truncated(&*letter.topic), key),
        };
        let mut headers = write_table(
            message.headers().into_iter().filter(|(name, _)| !["CC", "BCC"].contains(name)),
        );
        if let Some(stamp) = &message.stamp {
            headers.insert(STAMP_HEADER.into(), AMQPValue::LongString(stamp.to_string().into()));
        }
        if route.way == Way::BlindCopy {
            let only = vec![AMQPValue::LongString((*target).into())];
            headers.insert("BCC".into(), AMQPValue::FieldArray(only.into()));
        }
        let mut start = BasicProperties::default().with_headers(headers);
        if letter.broker != Some(BrokerKind::RabbitMq) {
            start = start.with_delivery_mode(2);
        } else if let Some(ttl) = original_expiration(letter, &target) {
            start = start.with_expiration(ShortString::truncated(ttl));
        }
        let properties = write_properties(message.properties(BrokerKind::RabbitMq), start);
        let key = ShortString::truncated(key);
        Ok((Publish { exchange, key, properties, body: letter.body.clone() }, route))
    }

    async fn park(&mut self, message: &Outgoing, target: &str) -> Result<Publish> {
        let cluster = self.cluster.clone();
        let publisher = self.publisher().await?;
        let may_sign = match user_id(message) {
            Some(user) => publisher.may_sign(user).await?,
            None => true,
        };
        let parking = Parking { user: &cluster.dialer.user, frame_max: publisher.link.frame_max() };
        let parked = parking.park(&message.letter, Parked::default(), may_sign);
        Ok(Publish { key: ShortString::truncated(target), ..parked })
    }

    async fn private_exchange(&mut self, target: usize) -> Result<ShortString> {
        if let Some(exchange) = self.private.get(&target) {
            return Ok(exchange.clone());
        }
        let queue = &self.router.targets[target].name;
        let exchange = ShortString::from(format!("dlqctl.redrive.{:016x}", fastrand::u64(..)));
        let declare = async {
            let channel = self.cluster.link.channel().await?;
            let options = ExchangeDeclareOptions { auto_delete: true, ..Default::default() };
            let none = FieldTable::default;
            channel
                .exchange_declare(exchange.clone(), ExchangeKind::Fanout, options, none())
                .await?;
            self.private.insert(target, exchange.clone());
            let bind = QueueBindOptions::default();
            channel.queue_bind(short(queue)?, exchange.clone(), "".into(), bind, none()).await
        };
        timed(declare).await.doing("keep the routing key when sending to", queue).map_err(
            |error| {
                error
                    .hint("that takes full permissions on dlqctl.redrive.*, and write on the queue")
            },
        )?;
        Ok(exchange)
    }

    /// Sends what fits, waits for its confirms, and measures again.
    async fn send_as_room_allows(&mut self, mut waiting: Vec<(Publish, Route)>) -> Sent {
        let count = waiting.len();
        let mut sent = Sent::default();
        while !waiting.is_empty() && sent.stop.is_none() {
            let round = async {
                let fitting = self.fitting(&waiting).await?;
                let batch = waiting.drain(..fitting).map(|(publish, _)| publish).collect();
                Ok(self.publisher().await?.publish(batch).await)
            };
            let round = round.await.unwrap_or_else(|error| Sent::stopped(0, error));
            sent.outcomes.extend(round.outcomes);
            sent.stop = round.stop;
        }
        sent.outcomes.resize(count, Outcome::NotSent);
        sent
    }

    /// How many of the first messages every target has room for.
    async fn fitting(&mut self, waiting: &[(Publish, Route)]) -> Result<usize> {
        let mut fitting = waiting.len();
        let targets: BTreeSet<usize> =
            waiting.iter().flat_map(|(_, route)| &route.targets).copied().collect();
        for index in targets {
            let target = &mut self.router.targets[index];
            let bound = (0..fitting).filter(|at| waiting[*at].1.targets.contains(&index));
            let (places, sizes): (Vec<usize>, Vec<u64>) =
                bound.map(|at| (at, waiting[at].0.body.len() as u64)).unzip();
            if !target.is_capped() || places.is_empty() {
                continue;
            }
            let room = match target.room_for(&self.cluster, &sizes).await {
                Err(_) if places[0] > 0 => 0,
                room => room?,
            };
            fitting = places.get(room).copied().unwrap_or(fitting);
        }
        Ok(fitting)
    }
}

fn user_id(message: &Outgoing) -> Option<&str> {
    message.properties(BrokerKind::RabbitMq).find(|(name, _)| *name == "user_id")?.1.as_str()
}
