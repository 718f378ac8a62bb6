//! Digests that recognise a dead letter again. Journals and archive directories store them, so
//! their values never change.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::xxh3_128;

use super::{BrokerKind, DeadLetter, JsonOut, Quotes, Value, frameworks};

/// A digest that is the same for every read of one dead letter, from the broker or from an archive.
/// Identical twins share it unless the broker tells them apart, so count fingerprints rather than
/// collect them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    pub fn of(letter: &DeadLetter) -> Self {
        let mut digest = Digest::default();
        digest.part(letter.instance.as_bytes());
        digest.part(letter.dlq.as_bytes());
        if let Some(record) = &letter.record {
            digest.part(record.as_bytes());
        } else {
            digest.part(digested_id(letter).as_bytes());
            digest.fields(letter.headers.iter());
            digest.fields(letter.native.iter());
            digest.body(&letter.body);
        }
        digest.finish()
    }

    /// Digests the id and body alone, which are all that a ten-column row shares with the broker's
    /// copy.
    pub fn of_id_and_body(letter: &DeadLetter) -> Self {
        let mut digest = Digest::default();
        digest.part(digested_id(letter).as_bytes());
        digest.body(&letter.body);
        digest.finish()
    }

    pub fn of_text(text: &str) -> Self {
        Self(xxh3_128(text.as_bytes()).to_be_bytes())
    }

    /// Returns the first eight bytes.
    pub fn short(self) -> u64 {
        (u128::from_be_bytes(self.0) >> 64) as u64
    }
}

impl Hash for Fingerprint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.short());
    }
}

/// Returns the id of a message that has none: a digest of what the producer sent, so it is the same
/// after any number of reads, deaths and replays.
pub fn content_id(letter: &DeadLetter) -> String {
    let mut digest = Digest::default();
    digest.fields(letter.headers_without_marks());
    digest.body(&letter.body);
    // The prefix keeps a spreadsheet from reading the digits as a number.
    format!("d-{:016x}", digest.finish().short())
}

/// Returns a RabbitMQ message's id, or else its [`content_id`].
pub fn own_id(letter: &DeadLetter) -> String {
    match letter.native.get("message_id").and_then(|id| Some((id, id.as_str()?))) {
        // A UUID is spelt as the broker spells it for a 0-9-1 consumer.
        Some((Value::Tagged(tag, _), id)) if tag == "uuid" => format!("urn:uuid:{id}"),
        None | Some((_, "")) => content_id(letter),
        Some((_, id)) => id.to_owned(),
    }
}

/// Returns the id that the letter's adapter gave it, where that can be worked out again.
fn adapter_id(letter: &DeadLetter) -> Option<String> {
    match letter.broker {
        Some(BrokerKind::RabbitMq) | None => Some(own_id(letter)),
        Some(BrokerKind::ApsaraMq) => None,
        Some(BrokerKind::Sqs) => letter.record.clone(),
        Some(
            BrokerKind::RocketMq | BrokerKind::Artemis | BrokerKind::HornetQ | BrokerKind::Kafka,
        ) => None,
    }
}

/// Stored fingerprints have the ids that NServiceBus and Rebus keep in headers, and no other framework's.
fn is_digested(letter: &DeadLetter, id: &str) -> bool {
    let ids =
        [("NServiceBus.FailedQ", "NServiceBus.MessageId"), ("rbs2-source-queue", "rbs2-msg-id")];
    let text = |name| letter.headers.get(name).map(Value::to_text);
    ids.into_iter().any(|(mark, name)| text(mark).and(text(name)).is_some_and(|it| it == id))
}

/// Says whether a framework's `id` can become the letter's without a change to its fingerprint.
pub(super) fn may_replace_id(letter: &DeadLetter, id: &str) -> bool {
    is_digested(letter, id) || adapter_id(letter).is_some_and(|own| own == letter.id)
}

/// Says, at next to no cost, that the id is surely not one that a framework put in its place.
pub(super) fn has_adapters_id(letter: &DeadLetter) -> bool {
    let id = letter.id_before_profile();
    id.starts_with("d-") || letter.native.text("message_id") == Some(id)
}

/// Returns the id that the letter had before a framework's or a profile's replaced it.
fn digested_id(letter: &DeadLetter) -> Cow<'_, str> {
    let id = letter.id_before_profile();
    let is_replaced =
        !has_adapters_id(letter) && !is_digested(letter, id) && frameworks::gives_id(letter, id);
    is_replaced.then(|| adapter_id(letter)).flatten().map_or(id.into(), Cow::Owned)
}

struct Digest(Vec<u8>);

impl Default for Digest {
    fn default() -> Self {
        Self(Vec::with_capacity(1024))
    }
}

impl Digest {
    fn part(&mut self, bytes: &[u8]) {
        self.0.extend((bytes.len() as u64).to_be_bytes());
        self.0.extend(bytes);
    }

    fn fields<'a>(&mut self, fields: impl Iterator<Item = (&'a str, &'a Value)>) {
        let mut json = JsonOut::new(&mut self.0, Quotes::Single);
        for (name, value) in fields {
            json.raw("[");
            json.text(name);
            json.raw(",");
            json.value(value);
            json.raw("]");
        }
        self.0.push(0);
    }

    fn body(&mut self, body: &[u8]) {
        self.0.extend(xxh3_128(body).to_be_bytes());
    }

    fn finish(self) -> Fingerprint {
        Fingerprint(xxh3_128(&self.0).to_be_bytes())
    }
}

/// Fingerprints with a count each. Built once and then used up, in 17 bytes a message.
#[derive(Debug, Clone, Default)]
pub struct Multiset {
    sorted: Vec<Fingerprint>,
    /// Within a run of equal fingerprints, the taken ones come first.
    taken: Vec<bool>,
    left: usize,
}

impl Multiset {
    pub fn contains(&self, wanted: Fingerprint) -> bool {
        self.sorted.binary_search(&wanted).is_ok()
    }

    /// Uses up one occurrence, if one is left.
    pub fn take(&mut self, wanted: Fingerprint) -> bool {
        let start = self.sorted.partition_point(|other| *other < wanted);
        let equal = self.sorted[start..].partition_point(|other| *other == wanted);
        let twins = &mut self.taken[start..start + equal];
        let Some(free) = twins.get_mut(twins.partition_point(|taken| *taken)) else {
            return false;
        };
        *free = true;
        self.left -= 1;
        true
    }

    /// Counts the occurrences not yet taken.
    pub fn left(&self) -> usize {
        self.left
    }
}

impl From<Vec<Fingerprint>> for Multiset {
    fn from(mut sorted: Vec<Fingerprint>) -> Self {
        sorted.sort_unstable();
        Self { taken: vec![false; sorted.len()], left: sorted.len(), sorted }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{BrokerKind, Fields, STAMP_HEADER};

    fn letter() -> DeadLetter {
        DeadLetter {
            broker: Some(BrokerKind::RabbitMq),
            dlq: "orders.dlq".into(),
            id: "a".into(),
            headers: Fields::from_iter([("tenant", "acme".into())]),
            body: "{}".into(),
            ..DeadLetter::default()
        }
    }

    #[test]
    fn stored_digests_never_change() {
        assert_eq!(format!("{:x}", Fingerprint::of(&letter()).short()), "1cc00117faec1085");
        assert_eq!(content_id(&letter()), "d-b699062340a9f57c");
    }

    #[test]
    fn a_bounce_keeps_its_id_and_is_another_dead_letter() {
        let mut bounce = letter();
        bounce.headers.set(STAMP_HEADER, "attempt=1;run=x");
        bounce.headers.set("x-first-death-reason", "rejected");
        assert_eq!(content_id(&bounce), content_id(&letter()));
        assert_ne!(Fingerprint::of(&bounce), Fingerprint::of(&letter()));
    }

    #[test]
    fn twins_are_counted() {
        let [twin, other] = ["twin", "other"].map(Fingerprint::of_text);
        let mut set = Multiset::from(vec![twin, other, twin]);
        assert_eq!([set.take(twin), set.take(twin), set.take(twin)], [true, true, false]);
        assert_eq!(set.left(), 1);
    }
}
