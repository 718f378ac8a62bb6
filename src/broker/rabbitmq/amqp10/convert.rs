//! From a native 1.0 message to the fields of a dead letter. `compose` goes the other way.
//!
//! Application properties and `x-` annotations become headers, as they do for a 0-9-1 consumer,
//! but with their own types. The property `amqp10` holds whatever else it takes to rebuild it.

use std::collections::HashSet;

use bytes::Bytes;

use super::encoding::{Item, Type};
use super::message::{CC, DATA, DEATHS, EXCHANGE, Message, ROUTING_KEY, VALUE};
use super::projection::{content, deaths, delivery_settings};
use crate::broker::amqp_values::from_id;
use crate::broker::rabbitmq::content::{CHANGED_BY_READING, Content};
use crate::model::{Fields, Value};

/// The property that marks a dead letter as an AMQP 1.0 message. It is a table of the names below.
pub const LAYOUT: &str = "amqp10";
/// What the body's bytes are: `data`, `string`, `binary`, or `encoded` sections.
pub const BODY: &str = "body";
/// The size of each data section, where there are several.
pub const PARTS: &str = "parts";
/// The names of headers that start with `x-` and are application properties all the same.
pub const X_PROPERTIES: &str = "x_properties";
/// Encoded keys and values that are not among the headers.
pub const MORE_ANNOTATIONS: &str = "more_annotations";
pub const MORE_PROPERTIES: &str = "more_properties";
pub const FOOTER: &str = "footer";

/// `wire` is what `message` was parsed from.
pub fn to_letter(message: &Message<'_>, wire: &Bytes) -> Content {
    let mut layout = Fields::default();
    let body = read_body(message, wire, &mut layout);
    let headers = read_headers(message, &mut layout);
    let properties = message.properties().map(|(name, value)| (name, read_property(name, value)));
    let mut native: Fields = properties.chain(delivery_settings(message)).collect();
    native.set(LAYOUT, Value::Table(layout));
    content(message, headers, native, body)
}

/// Ids and names that other brokers share are text here.
fn read_property(name: &str, value: Item<'_>) -> Value {
    let text = match (name, value.kind()) {
        ("message_id" | "correlation_id", Type::Ulong | Type::Uuid | Type::Binary) => {
            serde_amqp::from_slice(value.bytes).ok().map(from_id)
        }
        ("user_id", Type::Binary) | ("content_type" | "content_encoding", Type::Symbol) => {
            str::from_utf8(value.data).ok().map(Value::from)
        }
        _ => None,
    };
    text.unwrap_or_else(|| value.to_value())
}

fn read_body(message: &Message<'_>, wire: &Bytes, layout: &mut Fields) -> Bytes {
    let is_data = |(code, value): &(u8, Item<'_>)| *code == DATA && value.kind() == Type::Binary;
    let (kind, body) = match &message.body[..] {
        _ if message.is_malformed => ("encoded", wire.slice_ref(message.body_and_footer)),
        [only] if is_data(only) => ("data", wire.slice_ref(only.1.data)),
        parts @ [_, _, ..] if parts.iter().all(is_data) => {
            let parts: Vec<&[u8]> = parts.iter().map(|(_, part)| part.data).collect();
            let sizes = parts.iter().map(|part| Value::I64(part.len() as i64));
            layout.set(PARTS, Value::Array(sizes.collect()));
            ("data", parts.concat().into())
        }
        [(VALUE, it)] if it.kind() == Type::String => ("string", wire.slice_ref(it.data)),
        [(VALUE, it)] if it.kind() == Type::Binary => ("binary", wire.slice_ref(it.data)),
        _ => {
            let end = message.body_and_footer.len() - message.footer.len();
            ("encoded", wire.slice_ref(&message.body_and_footer[..end]))
        }
    };
    layout.set(BODY, kind);
    if !message.footer.is_empty() && !message.is_malformed {
        layout.set(FOOTER, Value::Bytes(message.footer.into()));
    }
    body
}

fn read_headers(message: &Message<'_>, layout: &mut Fields) -> Fields {
    let mut headers = Vec::from_iter(
        message.annotation(DEATHS).and_then(deaths).map(|history| ("x-death", history)),
    );
    // These mean something to the broker as headers, and nothing as application properties.
    let reserved = |name: &str| ["CC", "BCC"].contains(&name) || CHANGED_BY_READING.contains(&name);
    let mut taken: HashSet<&str> = headers.iter().map(|(name, _)| *name).collect();
    let (mut more_annotations, mut more_properties, mut x_properties) = (vec![], vec![], vec![]);
    for (key, value) in &message.annotations {
        match key.text().filter(|_| key.kind() == Type::Symbol) {
            Some(name) if [EXCHANGE, ROUTING_KEY].contains(&name) => {}
            Some(CC) => headers.push(("CC", value.to_value())),
            Some(name) if name.starts_with("x-") && name != DEATHS && taken.insert(name) => {
                headers.push((name, value.to_value()));
            }
            _ => more_annotations.extend([key.bytes, value.bytes].concat()),
        }
    }
    for (key, value) in &message.application_properties {
        match key.text().filter(|_| key.kind() == Type::String) {
            Some(name) if !reserved(name) && taken.insert(name) => {
                x_properties.extend(name.starts_with("x-").then(|| Value::from(name)));
                headers.push((name, value.to_value()));
            }
            _ => more_properties.extend([key.bytes, value.bytes].concat()),
        }
    }
    for (name, more) in [(MORE_ANNOTATIONS, more_annotations), (MORE_PROPERTIES, more_properties)] {
        if !more.is_empty() {
            layout.set(name, Value::Bytes(more));
        }
    }
    if !x_properties.is_empty() {
        layout.set(X_PROPERTIES, Value::Array(x_properties));
    }
    headers.sort_by_key(|(name, _)| *name);
    headers.into_iter().collect()
}
