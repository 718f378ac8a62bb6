//! From a Core message to a dead letter. `compose` goes the other way.

use std::borrow::Cow;

use super::wire::packet::Delivery;
use crate::broker::jms::body::{JAVA_OBJECT, KIND, STORED, as_json};
use crate::broker::jms::core_message::{BYTES, Content, Head, OBJECT};
use crate::model::{BrokerKind, Caveat, DeadLetter, Fields, Value, content_id};

pub const ORIGINAL_ADDRESS: &str = "_HQ_ORIG_ADDRESS";
pub const ORIGINAL_QUEUE: &str = "_HQ_ORIG_QUEUE";
pub const ORIGINAL_ID: &str = "_HQ_ORIG_MESSAGE_ID";
const EXPIRED_AT: &str = "_HQ_ACTUAL_EXPIRY";

/// JMS's own headers, as Core properties and in [`DeadLetter::native`].
pub const JMS_HEADERS: [(&str, &str); 4] = [
    ("JMSCorrelationID", "correlation_id"),
    ("JMSType", "type"),
    ("JMSReplyTo", "reply_to"),
    ("_HQ_GROUP_ID", "group_id"),
];
/// The name in [`DeadLetter::native`] of the message's Core type, where its body does not imply it.
pub const CORE_TYPE: &str = "core_type";

/// `records_queue` says whether this broker names the queue in every message that dies in one.
pub fn read(
    Delivery { head, body, damage, .. }: Delivery,
    dlq: &str,
    records_queue: bool,
) -> DeadLetter {
    let mut letter = DeadLetter {
        broker: Some(BrokerKind::HornetQ),
        dlq: dlq.to_owned(),
        // Ids start again on a new journal. The marks will not do, since they outlast a second death.
        record: Some(format!("{}/{}", head.id, head.sent_at)),
        born_at: Some(head.sent_at).filter(|at| *at != 0),
        expires_at: Some(head.expires_at).filter(|at| *at > 0),
        ..DeadLetter::default()
    };
    letter.native.set("durable", Value::Bool(head.durable));
    letter.native.set("priority", Value::U8(head.priority));
    let (body, damage) = match head.inflate("_HQ_", Cow::Borrowed(&body)) {
        Ok(bytes) => (read_body(&head, bytes, &mut letter.native), damage),
        Err(stored) => (
            stored.into_owned(),
            damage.or(Some("its compressed body does not inflate to its size")),
        ),
    };
    (letter.body, letter.caveat) = (body.into(), damage.map(|why| Caveat::Lossy(why.into())));
    let message_id = head.message_id();
    letter.headers = head.properties;
    letter.headers.0.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    for (property, name) in JMS_HEADERS {
        // A correlation id may be bytes. It then stays a header, and so keeps its type.
        if letter.headers.text(property).is_some() {
            letter
                .native
                .0
                .extend(letter.headers.remove(property).map(|value| (name.into(), value)));
        }
    }
    letter.native.0.extend(message_id.as_deref().map(|id| ("message_id".into(), id.into())));
    letter.id = message_id.unwrap_or_else(|| content_id(&letter));
    read_death(&mut letter, records_queue);
    letter
}

/// A body with no exact form outside Java is kept as the broker stores it.
fn read_body(head: &Head, bytes: Cow<[u8]>, native: &mut Fields) -> Vec<u8> {
    let (kind, body) = match Content::read(head.kind, &bytes) {
        Some((Content::None, true)) => ("none", Vec::new()),
        Some((Content::Text(text), true)) => ("text", text.into_bytes()),
        Some((Content::Data(data), true)) => ("data", data),
        Some((Content::Value(value), true)) => ("value", as_json(value, native)),
        _ => (STORED, bytes.into_owned()),
    };
    native.set(KIND, kind);
    match (kind, head.kind) {
        ("data", OBJECT) => native.set("content_type", JAVA_OBJECT),
        ("data", BYTES) | ("none" | "text" | "value", _) => {}
        (_, core_type) => native.set(CORE_TYPE, Value::U8(core_type)),
    }
    body
}

fn read_death(letter: &mut DeadLetter, records_queue: bool) {
    let address = letter.headers.text(ORIGINAL_ADDRESS);
    let queue = letter.headers.text(ORIGINAL_QUEUE);
    letter.topic = address.unwrap_or_default().to_owned();
    letter.group = queue.filter(|queue| *queue != letter.dlq).map(str::to_owned);
    letter.died_at = letter.headers.get(EXPIRED_AT).and_then(Value::as_i64);
    let reason = match (letter.died_at, address) {
        (Some(_), _) => Some("expired"),
        (None, Some(_)) if queue.is_none() && records_queue => Some("unroutable"),
        (None, Some(_)) => Some("rejected"),
        (None, None) => None,
    };
    letter.reason = reason.map(str::to_owned);
}
