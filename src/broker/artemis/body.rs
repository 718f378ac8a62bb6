//! Message bodies. Text and bytes are themselves; a map or a list reads as JSON, with its typed
//! original kept beside it.

use bytes::Bytes;
use fe2o3_amqp::types::messaging::{AmqpSequence, AmqpValue, Body, Data};
use fe2o3_amqp::types::primitives::{Binary, Value as Amqp};
use serde_json::Value as Json;

use crate::broker::amqp_values::{from_amqp, to_amqp};
use crate::model::{BrokerKind, DeadLetter, Fields, Value};

/// These constants are names in [`DeadLetter::native`].
const KIND: &str = "body_kind";
const TYPED: &str = "body_value";

/// Returns the body's bytes. What else is needed to rebuild it goes into `native`.
pub fn read(body: Body<Amqp>, native: &mut Fields) -> Bytes {
    let (kind, bytes) = match body {
        Body::Empty => ("none", Vec::new()),
        Body::Data(sections) => {
            let parts = sections.into_iter().map(|data| data.0.into_vec());
            ("data", parts.reduce(|all, part| [all, part].concat()).unwrap_or_default())
        }
        Body::Value(AmqpValue(Amqp::String(text))) => ("text", text.into_bytes()),
        Body::Value(AmqpValue(Amqp::Binary(bytes))) => ("binary", bytes.into_vec()),
        Body::Value(AmqpValue(value)) => ("value", as_json(value, native)),
        Body::Sequence(sections) => {
            let items = sections.into_iter().flat_map(|section| section.0).collect();
            ("sequence", as_json(Amqp::List(items), native))
        }
    };
    native.set(KIND, kind);
    bytes.into()
}

fn as_json(value: Amqp, native: &mut Fields) -> Vec<u8> {
    let value = from_amqp(value);
    let json = serde_json::to_vec(&value).unwrap_or_default();
    native.set(TYPED, value);
    json
}

pub fn write(letter: &DeadLetter) -> Result<Body<Amqp>, String> {
    let bytes = || Binary::from(letter.body.to_vec());
    let value = |value| Body::Value(AmqpValue(value));
    Ok(match kind(letter) {
        "none" if letter.body.is_empty() => Body::Empty,
        "text" => {
            let text = str::from_utf8(&letter.body);
            value(text.map_err(|_| "the body of a text message is not UTF-8")?.into())
        }
        "binary" => value(Amqp::Binary(bytes())),
        "value" => match typed(letter)? {
            Amqp::List(items) if is_stream_message(letter) => {
                value(Amqp::List(items.into_iter().map(stream_item).collect::<Result<_, _>>()?))
            }
            other => value(other),
        },
        "sequence" => match typed(letter)? {
            Amqp::List(items) => Body::Sequence(vec![AmqpSequence(items)].into()),
            _ => return Err(UNFIT.to_owned()),
        },
        _ => Body::Data(vec![Data(bytes())].into()),
    })
}

fn is_stream_message(letter: &DeadLetter) -> bool {
    let annotations = letter.native.get("annotations").and_then(Value::as_table);
    annotations.and_then(|all| all.get("x-opt-jms-msg-type")) == Some(&Value::I8(4))
}

/// The broker cannot hand a Core consumer a stream that holds a binary, but can an array of bytes.
fn stream_item(item: Amqp) -> Result<Amqp, String> {
    match item {
        Amqp::Binary(bytes) if bytes.is_empty() => {
            Err("a StreamMessage with an empty byte array can only be moved, by redrive".to_owned())
        }
        Amqp::Binary(bytes) => {
            Ok(Amqp::Array(bytes.iter().map(|byte| Amqp::Byte(byte.cast_signed())).collect()))
        }
        other => Ok(other),
    }
}

/// A message from elsewhere is a JMS TextMessage if it is known to be text or nothing is known.
fn kind(letter: &DeadLetter) -> &str {
    let content_type = letter.native.text("content_type").unwrap_or_default();
    let textual = match letter.broker {
        Some(BrokerKind::Artemis) => return letter.native.text(KIND).unwrap_or_default(),
        None | Some(BrokerKind::Sqs) => true,
        Some(_) => content_type.starts_with("text/"),
    };
    if textual && str::from_utf8(&letter.body).is_ok() { "text" } else { "data" }
}

const UNFIT: &str = "the edited body does not fit the types of the original map or list";

fn typed(letter: &DeadLetter) -> Result<Amqp, String> {
    let original = letter.native.get(TYPED).unwrap_or(&Value::Null);
    let json = serde_json::from_slice(&letter.body).ok();
    let value = json.and_then(|json| retype(&json, Some(original)));
    value.as_ref().and_then(to_amqp).ok_or_else(|| UNFIT.to_owned())
}

/// Converts `json`, which may have been edited, to the types that `original` has in the same
/// places.
fn retype(json: &Json, original: Option<&Value>) -> Option<Value> {
    let reads_the_same = |value: &&Value| {
        let text = serde_json::to_string(value).unwrap_or_default();
        serde_json::from_str::<Json>(&text).is_ok_and(|plain| plain == *json)
    };
    if let Some(unchanged) = original.filter(reads_the_same) {
        return Some(unchanged.clone());
    }
    Some(match (json, original) {
        (_, Some(Value::Tagged(tag, inner))) => Value::tagged(tag, retype(json, Some(inner))?),
        (Json::Null, _) => Value::Null,
        (Json::Bool(flag), _) => Value::Bool(*flag),
        (Json::Number(number), _) => renumber(number, original)?,
        (Json::String(text), Some(Value::Bytes(_))) => {
            Value::Bytes(base64_simd::STANDARD.decode_to_vec(text).ok()?)
        }
        (Json::String(text), _) => text.as_str().into(),
        (Json::Array(items), _) => {
            let before = original.and_then(Value::as_array).unwrap_or_default();
            let items = items.iter().enumerate().map(|(i, item)| retype(item, before.get(i)));
            Value::Array(items.collect::<Option<_>>()?)
        }
        (Json::Object(entries), _) => {
            let before = original.and_then(Value::as_table);
            let entries = entries.iter().map(|(key, entry)| {
                Some((key, retype(entry, before.and_then(|before| before.get(key)))?))
            });
            Value::Table(entries.collect::<Option<_>>()?)
        }
    })
}

fn renumber(number: &serde_json::Number, original: Option<&Value>) -> Option<Value> {
    let whole = number.as_i128();
    Some(match original {
        Some(Value::I8(_)) => Value::I8(whole?.try_into().ok()?),
        Some(Value::U8(_)) => Value::U8(whole?.try_into().ok()?),
        Some(Value::I16(_)) => Value::I16(whole?.try_into().ok()?),
        Some(Value::U16(_)) => Value::U16(whole?.try_into().ok()?),
        Some(Value::I32(_)) => Value::I32(whole?.try_into().ok()?),
        Some(Value::U32(_)) => Value::U32(whole?.try_into().ok()?),
        Some(Value::I64(_)) => Value::I64(whole?.try_into().ok()?),
        Some(Value::U64(_)) => Value::U64(whole?.try_into().ok()?),
        Some(Value::F32(_)) => Value::F32(number.as_f64()? as f32),
        Some(Value::F64(_)) => Value::F64(number.as_f64()?),
        _ => number.as_i64().map(Value::I64).or(number.as_f64().map(Value::F64))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(quantity: i16) -> Body<Amqp> {
        let entries = [("qty".into(), Amqp::Short(quantity)), ("rate".into(), 0.1_f32.into())];
        Body::Value(AmqpValue(Amqp::Map(entries.into_iter().collect())))
    }

    #[test]
    fn an_edited_map_keeps_its_types_or_is_refused() {
        let mut letter = DeadLetter { broker: Some(BrokerKind::Artemis), ..DeadLetter::default() };
        letter.body = read(map(1), &mut letter.native);
        assert_eq!(letter.body, r#"{"qty":1,"rate":0.1}"#);
        assert_eq!(write(&letter), Ok(map(1)));
        letter.body = r#"{"qty":2,"rate":0.1}"#.into();
        assert_eq!(write(&letter), Ok(map(2)));
        letter.body = r#"{"qty":70000,"rate":0.1}"#.into();
        assert_eq!(write(&letter), Err(UNFIT.to_owned()));
    }
}
