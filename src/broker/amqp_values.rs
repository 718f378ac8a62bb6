//! AMQP 1.0 values to and from the model's, keeping their types.

use fe2o3_amqp::types::messaging::MessageId;
use fe2o3_amqp::types::primitives::{Binary, Symbol, Timestamp, Uuid, Value as Amqp};

use crate::model::Value;

pub fn from_amqp(value: Amqp) -> Value {
    match value {
        Amqp::Null => Value::Null,
        Amqp::Bool(flag) => Value::Bool(flag),
        Amqp::Ubyte(n) => Value::U8(n),
        Amqp::Ushort(n) => Value::U16(n),
        Amqp::Uint(n) => Value::U32(n),
        Amqp::Ulong(n) => Value::U64(n),
        Amqp::Byte(n) => Value::I8(n),
        Amqp::Short(n) => Value::I16(n),
        Amqp::Int(n) => Value::I32(n),
        Amqp::Long(n) => Value::I64(n),
        Amqp::Float(n) => Value::F32(n.0),
        Amqp::Double(n) => Value::F64(n.0),
        Amqp::String(text) => Value::Text(text),
        Amqp::Binary(bytes) => Value::Bytes(bytes.into_vec()),
        Amqp::Char(c) => Value::tagged("char", c.to_string().into()),
        Amqp::Symbol(symbol) => Value::tagged("symbol", symbol.0.into()),
        Amqp::Timestamp(at) => Value::tagged("timestamp", Value::I64(at.milliseconds())),
        Amqp::Uuid(uuid) => Value::tagged("uuid", uuid_text(&uuid).into()),
        Amqp::List(items) => Value::Array(items.into_iter().map(from_amqp).collect()),
        Amqp::Map(map) if map.keys().all(|key| matches!(key, Amqp::String(_))) => {
            let entries = map.into_iter().filter_map(|entry| match entry {
                (Amqp::String(key), value) => Some((key, from_amqp(value))),
                _ => None,
            });
            Value::Table(entries.collect())
        }
        // What the model has no type for travels in its wire form. Encoding to memory cannot fail.
        other => {
            Value::tagged("amqp", Value::Bytes(serde_amqp::to_vec(&other).unwrap_or_default()))
        }
    }
}

/// Returns `None` for a value that AMQP has no type for.
pub fn to_amqp(value: &Value) -> Option<Amqp> {
    Some(match value {
        Value::Null => Amqp::Null,
        Value::Bool(flag) => Amqp::Bool(*flag),
        Value::U8(n) => Amqp::Ubyte(*n),
        Value::U16(n) => Amqp::Ushort(*n),
        Value::U32(n) => Amqp::Uint(*n),
        Value::U64(n) => Amqp::Ulong(*n),
        Value::I8(n) => Amqp::Byte(*n),
        Value::I16(n) => Amqp::Short(*n),
        Value::I32(n) => Amqp::Int(*n),
        Value::I64(n) => Amqp::Long(*n),
        Value::F32(n) => Amqp::Float((*n).into()),
        Value::F64(n) => Amqp::Double((*n).into()),
        Value::Text(text) => Amqp::String(text.clone()),
        Value::Bytes(bytes) => Amqp::Binary(Binary::from(bytes.clone())),
        Value::Timestamp(_) => Amqp::Timestamp(value.as_i64()?.checked_mul(1000)?.into()),
        Value::Decimal { .. } => return None,
        Value::Array(items) => Amqp::List(items.iter().map(to_amqp).collect::<Option<_>>()?),
        Value::Table(fields) => {
            let entries = fields.iter().map(|(key, value)| Some((key.into(), to_amqp(value)?)));
            Amqp::Map(entries.collect::<Option<_>>()?)
        }
        Value::Tagged(tag, inner) => match (&**tag, &**inner) {
            ("char", Value::Text(text)) => Amqp::Char(text.parse().ok()?),
            ("symbol", Value::Text(text)) => Amqp::Symbol(Symbol::new(text)),
            ("timestamp", Value::I64(at)) => Amqp::Timestamp(Timestamp::from(*at)),
            ("uuid", Value::Text(text)) => Amqp::Uuid(parse_uuid(text)?),
            ("amqp", Value::Bytes(encoded)) => serde_amqp::from_slice(encoded).ok()?,
            _ => to_amqp(inner)?,
        },
    })
}

/// Returns the id as text, tagged with its type unless that is a string.
pub fn from_id(id: MessageId) -> Value {
    match id {
        MessageId::String(text) => text.into(),
        MessageId::Ulong(n) => Value::tagged("ulong", n.to_string().into()),
        MessageId::Uuid(uuid) => from_amqp(Amqp::Uuid(uuid)),
        MessageId::Binary(bytes) => {
            Value::tagged("binary", base64_simd::STANDARD.encode_to_string(&*bytes).into())
        }
    }
}

pub fn to_id(id: &Value) -> Option<MessageId> {
    let text = id.as_str()?;
    let tag = if let Value::Tagged(tag, _) = id { &**tag } else { "" };
    Some(match tag {
        "ulong" => MessageId::Ulong(text.parse().ok()?),
        "uuid" => MessageId::Uuid(parse_uuid(text)?),
        "binary" => MessageId::Binary(base64_simd::STANDARD.decode_to_vec(text).ok()?.into()),
        _ => MessageId::String(text.to_owned()),
    })
}

pub fn uuid_text(uuid: &Uuid) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(*uuid.as_inner()));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn parse_uuid(text: &str) -> Option<Uuid> {
    Some(u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_comes_back() {
        let keyed = |key: Amqp| Amqp::Map([(key, Amqp::Short(-2))].into_iter().collect());
        let all = Amqp::List(vec![
            Amqp::Null,
            Amqp::Ubyte(1),
            Amqp::Float(1.5.into()),
            Amqp::Char('é'),
            Amqp::Symbol("s".into()),
            Amqp::Timestamp((-5).into()),
            Amqp::Uuid([7; 16].into()),
            Amqp::Decimal32([1, 2, 3, 4].into()),
            Amqp::Array(vec![Amqp::Int(1), Amqp::Int(300)].into()),
            keyed("text".into()),
            keyed(Amqp::Long(1)),
        ]);
        assert_eq!(to_amqp(&from_amqp(all.clone())), Some(all));
    }

    #[test]
    fn ids_keep_their_type() {
        let binary = MessageId::Binary(vec![0, 255].into());
        let uuid = MessageId::Uuid([9; 16].into());
        for id in [MessageId::Ulong(7), MessageId::String("7".into()), binary, uuid] {
            assert_eq!(to_id(&from_id(id.clone())), Some(id));
        }
    }
}
