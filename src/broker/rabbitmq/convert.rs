//! From a delivery to a [`DeadLetter`].

use bytes::Bytes;
use lapin::message::Delivery;

use super::amqp091::frames::{Unsealed, unseal};
use super::amqp091::properties::{self, Properties, is_lifetime};
use super::content::{CHANGED_BY_READING, Content, DELIVERY_COUNT};
use super::digest::digest_of;
use super::restore::{self, RenewalMark};
use crate::model::{
    BrokerKind, Caveat, DeadLetter, Death, Fields, Stamp, Value, deaths, is_parked, own_id,
};

/// The reason of a message that an alternate exchange caught.
pub const UNROUTABLE: &str = "unroutable";
/// Holds the properties as the broker sent them, on a message that could not be read exactly.
const RAW_PROPERTIES: &str = "dlqctl_raw_properties";

/// What every letter of one scan shares.
pub struct Converter {
    pub vhost: String,
    pub dlq: String,
    pub user: String,
    /// The queue's own TTL.
    pub ttl_ms: Option<u64>,
}

pub struct Read {
    pub letter: DeadLetter,
    pub tag: u64,
    /// How often a quorum queue has had it handed back.
    pub returns: u64,
    pub mark: RenewalMark,
    /// A digest that is the same in both views of the message. Reading takes the note off, so the
    /// letter cannot give it.
    pub digest: u64,
    /// The delivery as AMQP 1.0 encodes it, if that is known to be all of the message.
    pub amqp10: Option<Bytes>,
}

impl Converter {
    pub fn read(&self, delivery: Delivery) -> Read {
        let Properties { headers, native, .. } = read_properties(&delivery);
        // On a first delivery the header is the publisher's own.
        let count = headers.get(DELIVERY_COUNT).filter(|_| delivery.redelivered);
        let returns = count.and_then(Value::as_i64).unwrap_or(0).unsigned_abs();
        let (exchange, key) = (delivery.exchange.into(), delivery.routing_key.into());
        let content = Content { exchange, key, headers, native, body: delivery.data.into() };
        Read { returns, ..self.read_content(delivery.delivery_tag, content) }
    }

    pub fn read_content(&self, tag: u64, content: Content) -> Read {
        let Content { exchange, key, mut headers, native, body } = content;
        headers.0.retain(|(name, _)| !CHANGED_BY_READING.contains(&&**name));
        let mut letter = DeadLetter {
            broker: Some(BrokerKind::RabbitMq),
            instance: self.vhost.clone(),
            dlq: self.dlq.clone(),
            // A key on the default exchange is only this queue's name.
            routing_key: (!exchange.is_empty()).then_some(key),
            topic: exchange,
            headers,
            native,
            body,
            ..DeadLetter::default()
        };
        let digest = digest_of(&letter);
        let mark = restore::take_note_off(&mut letter, &self.user);
        self.explain(&mut letter);
        Read { letter, tag, returns: 0, mark, digest, amqp10: None }
    }

    fn explain(&self, letter: &mut DeadLetter) {
        letter.id = own_id(letter);
        let time = |name| letter.native.get(name).and_then(Value::as_i64);
        letter.born_at = time("creation_time").or(time("timestamp").map(to_millis));
        if letter.headers.get(RAW_PROPERTIES).is_some() {
            let why = "its routing key, an id or a header name is not text, so it cannot be sent unchanged";
            letter.caveat = Some(Caveat::Lossy(why.into()));
        }
        let history = deaths(letter);
        let Some(death) = failure(&history) else {
            return;
        };
        let died_at = history.iter().filter_map(|death| death.at).max().map(|at| at.0);
        let expires_at = self.ttl_ms.zip(died_at).map(|(ttl, at)| at.saturating_add_unsigned(ttl));
        // If a framework parked it, a queue that it expired in was only a wait for a retry.
        if death.reason != "expired" || !is_parked(letter) {
            let key = death.routing_keys.first().map(|key| (*key).to_owned());
            let topic = first_exchange(letter, death);
            (letter.group, letter.reason, letter.failures) =
                (Some(death.queue.into()), Some(death.reason.into()), Some(death.count));
            (letter.topic, letter.routing_key) = (topic, key);
        }
        (letter.died_at, letter.expires_at) = (died_at, expires_at);
    }
}

/// A replay does not pass through the message's own exchange, but its stamp remembers that.
fn first_exchange(letter: &DeadLetter, death: &Death<'_>) -> String {
    let key = death.routing_keys.first();
    match Stamp::of(letter).and_then(|stamp| stamp.retrace(death.exchange, key?)) {
        Some((target, exchange)) if target == death.queue => exchange,
        _ if death.exchange.is_empty() => death.queue.into(),
        _ => death.exchange.into(),
    }
}

/// Returns the death in the queue whose consumer failed. Wait queues before or after it only
/// expire.
fn failure<'a>(history: &'a [Death<'a>]) -> Option<&'a Death<'a>> {
    let by_consumer = |death: &&Death| ["rejected", "delivery_limit"].contains(&death.reason);
    history.iter().find(by_consumer).or(history.first())
}

/// The property is in seconds, but some clients write milliseconds.
fn to_millis(timestamp: i64) -> i64 {
    const YEAR_5000: i64 = 95_617_584_000;
    if timestamp < YEAR_5000 { timestamp * 1000 } else { timestamp }
}

/// Returns the TTL that the broker took off a message when it died in `group`, unless it died of
/// it.
pub fn original_expiration<'a>(letter: &'a DeadLetter, group: &str) -> Option<&'a str> {
    let mut entries = letter.headers.get("x-death")?.as_array()?.iter().filter_map(Value::as_table);
    let entry = entries.find(|entry| entry.text("queue") == Some(group))?;
    let outlived = entry.text("reason") != Some("expired");
    entry.text("original-expiration").filter(|ttl| outlived && is_lifetime(ttl))
}

fn read_properties(delivery: &Delivery) -> Properties {
    let Unsealed { raw, key_is_mended } = unseal(delivery);
    let mut read = properties::read(raw).unwrap_or_else(|| Properties {
        native: Fields::from_iter([("delivery_mode", Value::U8(2))]),
        mended: true,
        ..Properties::default()
    });
    if read.mended || key_is_mended {
        let lasting = properties::without_headers(raw, &CHANGED_BY_READING);
        read.headers.set(RAW_PROPERTIES, Value::Bytes(lasting.unwrap_or_else(|| raw.into())));
        read.headers.0.sort_by(|a, b| a.0.cmp(&b.0));
    }
    read
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group_of(history: &[(&'static str, &'static str)]) -> &'static str {
        let death = |&(queue, reason)| Death {
            queue,
            reason,
            count: 1,
            at: None,
            exchange: "",
            routing_keys: Vec::new(),
        };
        let deaths: Vec<Death> = history.iter().map(death).collect();
        let chosen = failure(&deaths).unwrap().queue;
        history.iter().find(|(queue, _)| *queue == chosen).unwrap().0
    }

    #[test]
    fn the_group_is_the_work_queue_and_not_a_wait_queue() {
        assert_eq!(group_of(&[("retry", "expired"), ("work", "rejected")]), "work");
        assert_eq!(group_of(&[("work", "delivery_limit"), ("delay", "expired")]), "work");
        assert_eq!(group_of(&[("work", "maxlen"), ("delay", "expired")]), "work");
    }
}
