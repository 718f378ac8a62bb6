//! Encoding a dead letter as the AMQP 1.0 message that it was. `convert` goes the other way.

use bytes::Bytes;

use super::convert::{
    BODY, FOOTER, LAYOUT, MORE_ANNOTATIONS, MORE_PROPERTIES, PARTS, X_PROPERTIES,
};
use super::encoding::{
    Item, NULL, Type, put_bytes, put_descriptor, put_members, put_value, with_symbol_keys,
};
use super::message::{
    ANNOTATIONS, APPLICATION_PROPERTIES, CC, DATA, DEATHS, EXCHANGE, HEADER, Message, PROPERTIES,
    PROPERTY_FIELDS, ROUTING_KEY, VALUE,
};
use crate::broker::amqp_values::to_id;
use crate::broker::rabbitmq::content::{CHANGED_BY_READING, NOTE_ANNOTATION};
use crate::broker::{Outgoing, Purpose};
use crate::model::{BrokerKind, DeadLetter, Fields, STAMP_HEADER, Value};

pub fn is_amqp10(letter: &DeadLetter) -> bool {
    letter.broker == Some(BrokerKind::RabbitMq) && letter.native.get(LAYOUT).is_some()
}

/// The members of a map section.
#[derive(Default)]
struct Entries {
    encoded: Vec<u8>,
    count: usize,
}

impl Entries {
    fn add(&mut self, key_type: Type, name: &str, value: &Value) -> Option<()> {
        put_bytes(&mut self.encoded, key_type, name.as_bytes());
        self.count += 2;
        put_value(&mut self.encoded, value)
    }

    fn add_encoded(&mut self, key: Item<'_>, value: Item<'_>) {
        self.encoded.extend(key.bytes.iter().chain(value.bytes));
        self.count += 2;
    }

    /// Adds the keys and values in `more`, apart from those named in `except`.
    fn add_more(&mut self, more: Option<&Value>, except: &[&str]) -> Option<()> {
        let items = Item::all(more.map_or(Some(&[][..]), bytes_of)?)?;
        for [key, value] in items.as_chunks().0 {
            if key.text().is_none_or(|name| !except.contains(&name)) {
                self.add_encoded(*key, *value);
            }
        }
        Some(())
    }

    fn put(&self, out: &mut Vec<u8>, section: u8) {
        if self.count > 0 {
            put_descriptor(out, section);
            put_members(out, Type::Map, self.count, &self.encoded);
        }
    }
}

fn bytes_of(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Bytes(bytes) => Some(bytes),
        _ => None,
    }
}

/// Returns the message to send. A replay gets `ttl`, and a message that goes back to its DLQ gets
/// `note`. Returns `None` if an edit to its archive has left something that AMQP 1.0 cannot hold.
pub fn compose(message: &Outgoing, ttl: Option<&str>, note: Option<Fields>) -> Option<Bytes> {
    let letter = &message.letter;
    let layout = letter.native.get(LAYOUT)?.as_table()?;
    let x_properties = layout.get(X_PROPERTIES).and_then(Value::as_array).unwrap_or_default();
    let (mut annotations, mut properties) = (Entries::default(), Entries::default());
    let marks: &[&str] =
        if message.purpose != Purpose::Restore { &[DEATHS, "x-death"] } else { &[] };
    annotations.add_more(layout.get(MORE_ANNOTATIONS), marks)?;
    properties.add_more(layout.get(MORE_PROPERTIES), &[])?;
    let has_deaths = memchr::memmem::find(&annotations.encoded, DEATHS.as_bytes()).is_some();
    for (name, value) in message.headers() {
        let is_property = x_properties.iter().any(|known| known.as_str() == Some(name));
        match name {
            // The note holds the first, and the second was worked out from an annotation.
            "CC" => {}
            "x-death" if has_deaths => {}
            _ if name.starts_with("x-") && !is_property => {
                annotations.add(Type::Symbol, name, value)?;
            }
            _ => properties.add(Type::String, name, value)?,
        }
    }
    if let Some(stamp) = message.stamp() {
        properties.add(Type::String, STAMP_HEADER, &stamp.to_string().into())?;
    }
    if let Some(note) = note {
        annotations.add(Type::Symbol, NOTE_ANNOTATION, &with_symbol_keys(note))?;
    }
    let mut out = Vec::with_capacity(letter.body.len() + 512);
    put_header(&mut out, &letter.native, letter.native.text("expiration").or(ttl))?;
    annotations.put(&mut out, ANNOTATIONS);
    put_properties(&mut out, &letter.native)?;
    properties.put(&mut out, APPLICATION_PROPERTIES);
    put_body(&mut out, &letter.body, layout)?;
    out.extend(layout.get(FOOTER).map_or(Some(&[][..]), bytes_of)?);
    Some(out.into())
}

/// Returns a copy of a delivery for its own queue: the same bytes, with `note` among its
/// annotations.
pub fn renewed(wire: &[u8], note: Fields) -> Option<Bytes> {
    let message = Message::parse(wire);
    let mut annotations = Entries::default();
    let is_left_out = |name: &str| {
        [EXCHANGE, ROUTING_KEY, CC, NOTE_ANNOTATION].contains(&name)
            || CHANGED_BY_READING.contains(&name)
    };
    for (key, value) in &message.annotations {
        if !key.text().is_some_and(is_left_out) {
            annotations.add_encoded(*key, *value);
        }
    }
    annotations.add(Type::Symbol, NOTE_ANNOTATION, &with_symbol_keys(note))?;
    let mut out = Vec::with_capacity(wire.len() + 128);
    let fields = ["durable", "priority", "ttl"].map(|name| message.header(name));
    let fields = fields.map(|field| field.map_or(&[NULL][..], |field| field.bytes));
    put_descriptor(&mut out, HEADER);
    put_members(&mut out, Type::List, fields.len(), &fields.concat());
    annotations.put(&mut out, ANNOTATIONS);
    out.extend(message.bare);
    Some(out.into())
}

/// Returns the sections in `head`, followed by `body` as plain bytes.
pub fn with_body(head: &[u8], body: &[u8]) -> Vec<u8> {
    let mut out = head.to_vec();
    put_descriptor(&mut out, DATA);
    put_bytes(&mut out, Type::Binary, body);
    out
}

fn put_header(out: &mut Vec<u8>, native: &Fields, ttl: Option<&str>) -> Option<()> {
    let number = |name| native.get(name).and_then(Value::as_i64);
    let fields = vec![
        Value::Bool(number("delivery_mode") == Some(2)),
        number("priority").map_or(Some(Value::Null), |it| it.try_into().ok().map(Value::U8))?,
        ttl.map_or(Some(Value::Null), |ttl| ttl.parse().ok().map(Value::U32))?,
    ];
    put_descriptor(out, HEADER);
    put_value(out, &Value::Array(fields))
}

fn put_properties(out: &mut Vec<u8>, native: &Fields) -> Option<()> {
    let Some(last) = PROPERTY_FIELDS.iter().rposition(|name| native.get(name).is_some()) else {
        return Some(());
    };
    let mut fields = Vec::new();
    for &name in &PROPERTY_FIELDS[..=last] {
        match (name, native.get(name).unwrap_or(&Value::Null)) {
            ("user_id", Value::Text(user)) => put_bytes(&mut fields, Type::Binary, user.as_bytes()),
            ("content_type" | "content_encoding", Value::Text(text)) => {
                put_bytes(&mut fields, Type::Symbol, text.as_bytes());
            }
            ("message_id" | "correlation_id", id @ Value::Tagged(tag, _))
                if ["ulong", "uuid", "binary"].contains(&&**tag) =>
            {
                fields.extend(serde_amqp::to_vec(&to_id(id)?).ok()?);
            }
            (_, value) => put_value(&mut fields, value)?,
        }
    }
    put_descriptor(out, PROPERTIES);
    put_members(out, Type::List, last + 1, &fields);
    Some(())
}

fn put_body(out: &mut Vec<u8>, body: &[u8], layout: &Fields) -> Option<()> {
    let mut section = |code, kind, bytes: &[u8]| {
        put_descriptor(out, code);
        put_bytes(out, kind, bytes);
    };
    match layout.text(BODY)? {
        "string" => section(VALUE, Type::String, body),
        "binary" => section(VALUE, Type::Binary, body),
        "data" => {
            let sizes = layout.get(PARTS).and_then(Value::as_array).unwrap_or_default();
            let mut rest = body;
            // The last part takes whatever is left, since the body may have been edited.
            for size in sizes.iter().rev().skip(1).rev() {
                let size = usize::try_from(size.as_i64()?).ok()?.min(rest.len());
                section(DATA, Type::Binary, rest.split_off(..size)?);
            }
            section(DATA, Type::Binary, rest);
        }
        _ if Message::parse(body).body.is_empty() => return None,
        _ => out.extend(body),
    }
    Some(())
}
