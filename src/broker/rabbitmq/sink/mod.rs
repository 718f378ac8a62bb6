//! Sending dead letters to queues.

mod private_exchange;
mod router;
mod target;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, ShortString};
use tokio::task::JoinHandle;

use self::private_exchange::PrivateExchanges;
use self::router::{Route, Router};
use self::target::{Addressing, Size};
use super::amqp10::{compose, is_amqp10};
use super::amqp091::properties::{FRAME_OVERHEAD, is_lifetime, properties_size, write_properties};
use super::amqp091::values::{table_size, write_table};
use super::cluster::Cluster;
use super::content::WireMessage;
use super::convert::original_expiration;
use super::groups::own_key;
use super::publisher::{Publish, Publisher};
use super::restore::{RenewalMark, Signer, note, with_note};
use crate::broker::{
    BatchOutcome, Outcome, Outgoing, Pending, Prepared, Purpose, Sink, SinkOptions,
};
use crate::error::{Error, Result};
use crate::model::{BrokerKind, STAMP_HEADER, Stamp};

/// This is enough for the names of our own headers and for an expiration.
const ADDED_BYTES: usize = 64;
const UNFIT_FOR_AMQP10: &str = "its fields were edited into something that AMQP 1.0 cannot hold";

pub async fn open(cluster: Arc<Cluster>, options: SinkOptions) -> Result<Box<dyn Sink>> {
    let mut router = Router::new(cluster.clone(), options.to.clone());
    if let Some(to) = &options.to
        && let Err(why) = router.target(to).await?
    {
        return Err(Error::failed(format!("cannot send to {to:?}: {why}"))
            .hint("check the name and the vhost; --to takes a queue, not an exchange"));
    }
    let opening = (!cluster.read_only).then(|| tokio::spawn(open_publisher(cluster.clone())));
    let private = PrivateExchanges::new(cluster.clone());
    Ok(Box::new(QueueSink { cluster, router, opening, publisher: None, private }))
}

async fn open_publisher(cluster: Arc<Cluster>) -> Result<Publisher> {
    Publisher::open(cluster, "send messages".into()).await
}

struct QueueSink {
    cluster: Arc<Cluster>,
    router: Router,
    /// This task connects while the scan starts. Its failure counts only once there is something to
    /// send.
    opening: Option<JoinHandle<Result<Publisher>>>,
    publisher: Option<Publisher>,
    private: PrivateExchanges,
}

/// A message that waits for room in its targets.
struct Waiting {
    publish: Publish,
    route: Route,
    size: Size,
}

#[async_trait]
impl Sink for QueueSink {
    async fn prepare(&mut self, message: &Outgoing) -> Result<Prepared> {
        let route = match self.router.route(message).await? {
            Ok(route) => route,
            Err(why) => return Ok(Prepared::Refused(why)),
        };
        let name = self.router.targets[route.targets[0]].name.clone();
        Ok(match self.probe_for_objection(message, &route, &name).await? {
            Some(why) => Prepared::Refused(why),
            None => Prepared::Ready(name),
        })
    }

    async fn send(&mut self, batch: Vec<(Outgoing, Arc<str>)>) -> Pending {
        let count = batch.len();
        let (mut waiting, mut is_capped) = (Vec::with_capacity(count), false);
        for (mut message, target) in batch {
            let (publish, route) = match self.set_up_route_and_encode(&mut message).await {
                Ok(encoded) => encoded,
                Err(error) => return BatchOutcome::stopped(count, error).ready(),
            };
            let mut size = Size { limited: publish.wire.size(), properties: 0 };
            if route.targets.iter().any(|at| self.router.targets[*at].is_capped()) {
                is_capped = true;
                size.properties = header_frame_size(&message, &target).unwrap_or(0);
            }
            waiting.push(Waiting { publish, route, size });
        }
        if is_capped {
            return self.send_as_room_allows(waiting).await.ready();
        }
        match self.publisher().await {
            Ok(publisher) => {
                publisher.publish(waiting.into_iter().map(|it| it.publish).collect()).await
            }
            Err(error) => BatchOutcome::stopped(count, error).ready(),
        }
    }

    async fn close(&mut self, _finished: bool) -> Result<()> {
        if (self.opening.is_some() || self.publisher.is_some())
            && let Ok(publisher) = self.publisher().await
        {
            publisher.close().await;
        }
        self.private.close().await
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

    /// Returns why the broker would not take it. It would say so by closing the channel, which
    /// leaves every message in flight in doubt.
    async fn probe_for_objection(
        &mut self,
        message: &Outgoing,
        route: &Route,
        target: &str,
    ) -> Result<Option<String>> {
        let size = match self.wire_size(message, route, target) {
            Ok(size) => size,
            Err(why) => return Ok(Some(why)),
        };
        // The remaining questions are asked by publishing trial messages.
        if self.cluster.read_only {
            return Ok(None);
        }
        let publisher = self.publisher().await?;
        if !publisher.probe_size(size).await? {
            return Ok(Some("it is larger than the broker's max_message_size".into()));
        }
        let needs_own_user = route.addressing != Addressing::Restore || is_amqp10(&message.letter);
        Ok(match user_id(message) {
            Some(user) if needs_own_user && !publisher.probe_user_id(user).await? => Some(format!(
                "its user_id is {user:?}: send it as that user, or as one with the impersonator tag"
            )),
            _ => None,
        })
    }

    /// Returns what will count against `max_message_size`, or why the message cannot be encoded.
    fn wire_size(&self, message: &Outgoing, route: &Route, target: &str) -> Result<usize, String> {
        let letter = &message.letter;
        if is_amqp10(letter) {
            if !self.cluster.speaks_amqp10() {
                return Err("it is an AMQP 1.0 message, which only RabbitMQ 4 keeps whole".into());
            }
            if !letter.native.text("expiration").is_none_or(is_lifetime) {
                return Err("its ttl is zero or not valid, so it would not arrive".into());
            }
            let wire = as_amqp10(message, route.addressing, target);
            return Ok(wire.ok_or(UNFIT_FOR_AMQP10)?.size()
                + stamped_route_size(message, route.addressing, target));
        }
        let frame_max = self.cluster.connection.frame_max();
        match header_frame_size(message, target)? {
            _ if route.addressing == Addressing::Restore => {
                Ok(with_note(letter, RenewalMark::default(), Signer::Nobody, frame_max).size())
            }
            size if size > frame_max => {
                Err("its headers do not fit in the broker's frame_max".into())
            }
            _ => Ok(letter.body.len()),
        }
    }

    async fn set_up_route_and_encode(
        &mut self,
        message: &mut Outgoing,
    ) -> Result<(Publish, Route)> {
        let route = self.router.route(message).await?.map_err(Error::refused)?;
        let target = self.router.targets[route.targets[0]].name.clone();
        stamp_route(message, route.addressing, &target, self.cluster.connection.frame_max());
        let letter = &message.letter;
        let (exchange, key) = match (route.addressing, own_key(letter).unwrap_or_default()) {
            (Addressing::Restore | Addressing::ByName, _) => (String::new(), &*target),
            (Addressing::BlindCopy, key) => (String::new(), key),
            (Addressing::Private, key) => (self.private.leading_to(&target).await?, key),
            (Addressing::Exchange, key) => (letter.topic.clone(), key),
        };
        let wire = match route.addressing {
            addressing if is_amqp10(letter) => {
                as_amqp10(message, addressing, &target).ok_or(Error::refused(UNFIT_FOR_AMQP10))?
            }
            Addressing::Restore => self.restored(message).await?,
            addressing => replayed(message, addressing, &target),
        };
        Ok((Publish { exchange, key: key.to_owned(), wire }, route))
    }

    async fn restored(&mut self, message: &Outgoing) -> Result<WireMessage> {
        let cluster = self.cluster.clone();
        let publisher = self.publisher().await?;
        let signer = match user_id(message) {
            Some(user) if !publisher.probe_user_id(user).await? => {
                let us = cluster.dialer.user.as_str();
                if publisher.probe_user_id(us).await? { Signer::Us(us) } else { Signer::Nobody }
            }
            _ => Signer::Original,
        };
        Ok(with_note(
            &message.letter,
            RenewalMark::default(),
            signer,
            cluster.connection.frame_max(),
        ))
    }

    /// Sends what fits, waits for its confirms, and measures again.
    async fn send_as_room_allows(&mut self, mut waiting: Vec<Waiting>) -> BatchOutcome {
        let count = waiting.len();
        let mut sent = BatchOutcome::default();
        while !waiting.is_empty() && sent.stop.is_none() {
            let round = async {
                let fitting = self.fitting(&waiting).await?;
                let batch = waiting.drain(..fitting).map(|it| it.publish).collect();
                Ok(self.publisher().await?.publish(batch).await.await)
            };
            let round = round.await.unwrap_or_else(|error| BatchOutcome::stopped(0, error));
            sent.outcomes.extend(round.outcomes);
            sent.stop = round.stop;
        }
        sent.outcomes.resize(count, Outcome::NotSent);
        sent
    }

    /// Returns how many of the first messages every target has room for.
    async fn fitting(&mut self, waiting: &[Waiting]) -> Result<usize> {
        let mut fitting = waiting.len();
        let targets: BTreeSet<usize> =
            waiting.iter().flat_map(|it| &it.route.targets).copied().collect();
        for index in targets {
            let target = &mut self.router.targets[index];
            let bound = (0..fitting).filter(|at| waiting[*at].route.targets.contains(&index));
            let (places, sizes): (Vec<usize>, Vec<Size>) =
                bound.map(|at| (at, waiting[at].size)).unzip();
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

/// A framework that parks the message again records only the exchange and key that it came with. So
/// the stamp says what those stand for, if the headers have room.
fn stamp_route(message: &mut Outgoing, addressing: Addressing, target: &str, frame_max: usize) {
    let (Some(stamp), Addressing::BlindCopy | Addressing::Private) = (message.stamp(), addressing)
    else {
        return;
    };
    let letter = &message.letter;
    let stamp = Stamp {
        to: Some(target.into()),
        topic: Some(letter.topic.clone()),
        key: letter.routing_key.clone().filter(|_| addressing == Addressing::BlindCopy),
        ..stamp.clone()
    };
    let plain = std::mem::replace(&mut message.purpose, Purpose::Replay(stamp));
    if header_frame_size(message, target).is_ok_and(|size| size > frame_max) {
        message.purpose = plain;
    }
}

/// Returns the most that [`stamp_route`] adds to an AMQP 1.0 message. An escaped byte takes three.
fn stamped_route_size(message: &Outgoing, addressing: Addressing, target: &str) -> usize {
    match addressing {
        Addressing::Private => {
            ";to=;topic=".len() + 3 * (target.len() + message.letter.topic.len())
        }
        _ => 0,
    }
}

/// Returns the most that a 0-9-1 replay's properties take on the wire, or why RabbitMQ cannot carry
/// them.
fn header_frame_size(message: &Outgoing, target: &str) -> Result<usize, String> {
    let stamp = message.stamp().map_or(0, |stamp| stamp.to_string().len());
    let properties = properties_size(message.properties(BrokerKind::RabbitMq))?;
    let ours = ADDED_BYTES + stamp + target.len();
    Ok(FRAME_OVERHEAD + table_size(message.headers(), 0)? + properties + ours)
}

fn as_amqp10(message: &Outgoing, addressing: Addressing, target: &str) -> Option<WireMessage> {
    let letter = &message.letter;
    let encoded = match addressing {
        Addressing::Restore => compose(message, None, Some(note(letter, RenewalMark::default()))),
        _ => compose(message, original_expiration(letter, target), None),
    };
    encoded.map(WireMessage::Amqp10)
}

fn replayed(message: &Outgoing, addressing: Addressing, target: &str) -> WireMessage {
    let letter = &message.letter;
    let mut headers = write_table(
        message.headers().into_iter().filter(|(name, _)| !["CC", "BCC"].contains(name)),
    );
    if let Some(stamp) = message.stamp() {
        headers.insert(STAMP_HEADER.into(), AMQPValue::LongString(stamp.to_string().into()));
    }
    if addressing == Addressing::BlindCopy {
        let only = vec![AMQPValue::LongString(target.into())];
        headers.insert("BCC".into(), AMQPValue::FieldArray(only.into()));
    }
    let mut start = BasicProperties::default().with_headers(headers);
    if letter.broker != Some(BrokerKind::RabbitMq) {
        start = start.with_delivery_mode(2);
    } else if let Some(ttl) = original_expiration(letter, target) {
        start = start.with_expiration(ShortString::truncated(ttl));
    }
    let properties = Box::new(write_properties(message.properties(BrokerKind::RabbitMq), start));
    WireMessage::Amqp091 { properties, body: letter.body.clone() }
}

fn user_id(message: &Outgoing) -> Option<&str> {
    message.properties(BrokerKind::RabbitMq).find(|(name, _)| *name == "user_id")?.1.as_str()
}
