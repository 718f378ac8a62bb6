//! What a 0-9-1 consumer is shown of a 1.0 message, worked out as the broker does it
//! (`mc_amqpl:convert_from`). It is exact for a message that is not native.

use bytes::Bytes;

use super::encoding::{Item, Type};
use super::message::{CC, DEATHS, EXCHANGE, Message, ROUTING_KEY};
use crate::broker::amqp_values::uuid_text;
use crate::broker::rabbitmq::amqp091::properties::{self, rank};
use crate::broker::rabbitmq::amqp091::values::MAX_NESTING;
use crate::broker::rabbitmq::content::Content;
use crate::broker::rabbitmq::topology::queue::QueueType;
use crate::model::{Fields, Value};

/// `body` is the message's body, which `message` itself need not have.
pub fn project(message: &Message<'_>, body: Bytes, kind: QueueType) -> Content {
    let mut headers: Vec<(String, Value)> = Vec::new();
    for (key, value) in &message.annotations {
        headers.extend(annotation_as_header(&short_string(key.data), *value));
    }
    let application = message.application_properties.iter();
    headers.extend(application.map(|(key, value)| (short_string(key.data), plain(*value, 0))));
    headers.sort_by(|a, b| a.0.cmp(&b.0));

    let mut native: Vec<_> = message.properties().filter_map(property).collect();
    native.extend(message.annotation("x-basic-type").map(|it| ("type", text_of(it))));
    native.extend(delivery_settings(message));
    // A queue drops the header section, and a stream keeps it.
    if kind == QueueType::Stream && !native.iter().any(|(name, _)| *name == "delivery_mode") {
        native.push(("delivery_mode", Value::U8(1)));
    }
    native.sort_by_key(|(name, _)| rank(name));
    content(message, Fields::from_iter(headers), native.into_iter().collect(), body)
}

pub(super) fn content(
    message: &Message<'_>,
    headers: Fields,
    native: Fields,
    body: Bytes,
) -> Content {
    let route = |name| message.annotation(name).map(|it| short_string(it.data)).unwrap_or_default();
    Content { exchange: route(EXCHANGE), key: route(ROUTING_KEY), headers, native, body }
}

/// Returns the header section, under the names that 0-9-1 has for its fields.
pub(super) fn delivery_settings(message: &Message<'_>) -> Vec<(&'static str, Value)> {
    let field = |name| message.header(name).map(Item::to_value);
    let is_durable = field("durable") == Some(Value::Bool(true));
    let all = [
        is_durable.then_some(("delivery_mode", Value::U8(2))),
        field("priority").map(|priority| ("priority", priority)),
        field("ttl").map(|ttl| ("expiration", ttl.to_text().into_owned().into())),
    ];
    all.into_iter().flatten().collect()
}

fn annotation_as_header(name: &str, value: Item<'_>) -> Option<(String, Value)> {
    let (name, value) = match name {
        CC => ("CC", plain(value, 0)),
        DEATHS => ("x-death", deaths(value)?),
        "x-opt-rabbitmq-received-time" => ("timestamp_in_ms", Value::I64(value.number()?)),
        EXCHANGE | ROUTING_KEY | "x-death" => return None,
        _ if name.starts_with("x-basic-") => return None,
        _ => (name, plain(value, 0)),
    };
    Some((name.to_owned(), value))
}

fn property((name, value): (&'static str, Item<'_>)) -> Option<(&'static str, Value)> {
    Some(match (name, value.kind()) {
        ("message_id" | "correlation_id", Type::Uuid) => {
            let uuid = <[u8; 16]>::try_from(value.data).ok()?.into();
            (name, format!("urn:uuid:{}", uuid_text(&uuid)).into())
        }
        ("reply_to", _) => {
            let quoted = value.data.strip_prefix(b"/queues/")?;
            (name, short_string(&Vec::from_iter(percent_encoding::percent_decode(quoted))).into())
        }
        ("creation_time", _) => ("timestamp", plain(value, 0)),
        ("group_id", _) => ("app_id", text_of(value)),
        _ => (name, text_of(value)),
    })
}

/// Returns the `x-death` header that stands for the `x-opt-deaths` annotation.
pub(super) fn deaths(annotation: Item<'_>) -> Option<Value> {
    let death = |entry: Item<'_>| {
        let field = |(key, value): (Item<'_>, Item<'_>)| match key.text()? {
            "last-time" => None,
            "first-time" => Some(("time".to_owned(), plain(value, 0))),
            "ttl" => Some(("original-expiration".to_owned(), value.number()?.to_string().into())),
            name => Some((name.to_owned(), plain(value, 0))),
        };
        Some(table(entry.entries()?.into_iter().filter_map(field)))
    };
    Some(Value::Array(annotation.members()?.into_iter().map(death).collect::<Option<_>>()?))
}

fn table(fields: impl Iterator<Item = (String, Value)>) -> Value {
    let mut fields = Vec::from_iter(fields);
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    Value::Table(Fields::from_iter(fields))
}

fn plain(value: Item<'_>, depth: usize) -> Value {
    let inner = |member| plain(member, depth + 1);
    match value.kind() {
        Type::String | Type::Symbol | Type::Binary => Value::long_string(value.data),
        Type::List | Type::Array if depth < MAX_NESTING => {
            Value::Array(value.members().unwrap_or_default().into_iter().map(inner).collect())
        }
        Type::Map if depth < MAX_NESTING => {
            let entries = value.entries().unwrap_or_default().into_iter();
            table(entries.map(|(key, member)| (short_string(key.data), inner(member))))
        }
        Type::Timestamp => Value::Timestamp((value.number().unwrap_or(0) / 1000).cast_unsigned()),
        _ => match value.to_value() {
            Value::U64(number) => Value::I64(number.cast_signed()),
            other => other,
        },
    }
}

fn text_of(value: Item<'_>) -> Value {
    short_string(value.data).into()
}

fn short_string(bytes: &[u8]) -> String {
    let mut bytes = bytes.to_vec();
    properties::mend(&mut bytes);
    String::from_utf8(bytes).unwrap_or_default()
}
