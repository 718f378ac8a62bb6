//! A message as RabbitMQ's management API gives it, and as rabtap saves it.

use std::path::Path;

use jiff::Timestamp;

use super::record::{FLATTENED, Record, any_replacement, base64, is_flattened};
use crate::archive::csv::numbers;
use crate::archive::limits;
use crate::broker::rabbitmq::content::Content;
use crate::broker::rabbitmq::convert::Converter;
use crate::broker::rabbitmq::properties::rank;
use crate::model::{Caveat, DeadLetter, Fields, Value};

/// These are rabtap's names for the properties, and AMQP's.
const RABTAP_PROPERTIES: [(&str, &str); 12] = [
    ("ContentType", "content_type"),
    ("ContentEncoding", "content_encoding"),
    ("DeliveryMode", "delivery_mode"),
    ("Priority", "priority"),
    ("CorrelationID", "correlation_id"),
    ("ReplyTo", "reply_to"),
    ("Expiration", "expiration"),
    ("MessageID", "message_id"),
    ("Timestamp", "timestamp"),
    ("Type", "type"),
    ("UserID", "user_id"),
    ("AppID", "app_id"),
];

pub fn from_management(mut record: Record) -> Result<DeadLetter, String> {
    let payload = record.required("payload")?;
    let (body, has_replacement) = match record.required("payload_encoding")?.as_str() {
        "base64" => (base64("payload", &payload)?, false),
        "string" => {
            let has_replacement = payload.contains('\u{fffd}');
            (payload.into_bytes(), has_replacement)
        }
        _ => return Err("its payload_encoding is neither string nor base64".into()),
    };
    let size = numbers::whole(&record.required("payload_bytes")?);
    let size = size.and_then(|size| usize::try_from(size).ok());
    let damage = match size.ok_or("its payload_bytes is not a count")? {
        _ if has_replacement => {
            Some("the body in the dump has U+FFFD, so it may have been changed")
        }
        size if body.len() < size => Some("the dump has only the start of the body"),
        size if body.len() > size => Some("the body in the dump is longer than its payload_bytes"),
        _ => None,
    };
    if record.0.get("properties").is_none() {
        return Err("it has no properties".into());
    }
    let mut properties = record.table("properties")?;
    let headers = headers(properties.table("headers")?, bytes_in_text)?;
    let (exchange, key) = (record.required("exchange")?, record.required("routing_key")?);
    let content =
        Content { exchange, key, headers, native: native(properties)?, body: body.into() };
    Ok(letter(content, damage))
}

/// `file` names the file that holds the record.
pub fn from_rabtap(mut record: Record, file: &str) -> Result<DeadLetter, String> {
    let body = base64("Body", &record.text("Body")?.unwrap_or_default())?;
    let body = if body.is_empty() { body_beside(Path::new(file)) } else { Some(body) };
    let damage = body.is_none().then_some("the dump has no body, and no .dat file lies beside it");
    // Go writes its zero value for a property that the message does not have.
    let is_set = |value: &Value| match value {
        Value::Text(text) => !text.is_empty() && !text.starts_with("0001-01-01T"),
        other => !matches!(other, Value::I64(0) | Value::F64(0.0)),
    };
    let property = |(theirs, ours)| Some((ours, record.0.remove(theirs).filter(is_set)?));
    let native = native(Record(RABTAP_PROPERTIES.into_iter().filter_map(property).collect()))?;
    let headers = headers(record.table("Headers")?, decimal_in_table)?;
    let (exchange, key) = (record.required("Exchange")?, record.required("RoutingKey")?);
    let body = body.unwrap_or_default().into();
    Ok(letter(Content { exchange, key, headers, native, body }, damage))
}

/// Unless it is given `--format json`, rabtap saves each body in a file of its own.
fn body_beside(json: &Path) -> Option<Vec<u8>> {
    let name = json.file_name()?.to_str()?;
    let path = json.with_extension("dat");
    let found = path.metadata().ok()?;
    let is_body = name.starts_with("rabtap-") && name.ends_with(".json") && found.is_file();
    (is_body && found.len() <= limits::ROW_BYTES as u64).then(|| std::fs::read(path).ok())?
}

fn letter(content: Content, mut damage: Option<&str>) -> DeadLetter {
    let Content { exchange, key, headers, native, .. } = &content;
    if [exchange, key].iter().any(|name| name.contains('\u{fffd}'))
        || any_replacement(headers)
        || any_replacement(native)
    {
        damage.get_or_insert("a header, an id or the routing key in the dump has U+FFFD");
    }
    let (vhost, dlq, user) = Default::default();
    let mut letter = Converter { vhost, dlq, user, ttl_ms: None }.read_content(0, content).letter;
    letter.caveat = damage.map(|why| Caveat::Lossy(why.into())).or(letter.caveat);
    letter
}

/// Gives the properties the types and the order that they have on the wire.
fn native(mut given: Record) -> Result<Fields, String> {
    let names = given.0.iter().filter(|(name, _)| rank(name).is_some());
    let mut names: Vec<String> = names.map(|(name, _)| name.into()).collect();
    names.sort_by_key(|name| rank(name));
    let mut native = Fields::default();
    for name in names {
        let Some(text) = given.text(&name)? else { continue };
        let value = match name.as_str() {
            "delivery_mode" | "priority" => {
                numbers::whole(&text).and_then(|number| number.try_into().ok()).map(Value::U8)
            }
            "timestamp" => timestamp(&text),
            _ => Some(text.into()),
        };
        native.set(&name, value.ok_or_else(|| format!("its {name} is not valid"))?);
    }
    Ok(native)
}

fn timestamp(text: &str) -> Option<Value> {
    let date = || text.parse::<Timestamp>().ok()?.as_second().try_into().ok();
    text.parse().ok().or_else(date).map(Value::Timestamp)
}

/// Turns a value that a tool has spelt in its own way back into what it was.
type Respell = fn(&Value) -> Option<Value>;

fn headers(Record(mut headers): Record, respell: Respell) -> Result<Fields, String> {
    restore_table(&mut headers, respell)?;
    if let Some((_, deaths)) = headers.0.iter_mut().find(|(name, _)| name == "x-death") {
        restore_deaths(deaths)?;
    }
    Ok(headers)
}

/// Sorts by name, as the adapter does, since the id of a message that has none depends on the order.
fn restore_table(fields: &mut Fields, respell: Respell) -> Result<(), String> {
    fields.0.sort_by(|a, b| a.0.cmp(&b.0));
    fields.0.iter_mut().try_for_each(|(_, value)| restore(value, respell))
}

fn restore(value: &mut Value, respell: Respell) -> Result<(), String> {
    if let Some(original) = respell(value) {
        *value = original;
    }
    match value {
        Value::Table(fields) => restore_table(fields, respell),
        Value::Array(items) => items.iter_mut().try_for_each(|item| restore(item, respell)),
        Value::Text(text) if is_flattened(text) => Err(FLATTENED.into()),
        _ => Ok(()),
    }
}

/// The broker writes this header, so its types are known.
fn restore_deaths(deaths: &mut Value) -> Result<(), String> {
    let entries = match deaths {
        Value::Array(entries) => entries,
        // This is what PowerShell leaves of a list of objects.
        Value::Text(text) if text.trim().is_empty() => return Err(FLATTENED.into()),
        _ => return Ok(()),
    };
    for entry in entries {
        let Value::Table(entry) = entry else { continue };
        for (name, value) in &mut entry.0 {
            let text = value.to_text();
            let number = || numbers::whole(&text);
            let typed = match (&**name, &*value) {
                ("time", _) => timestamp(&text).or_else(|| timestamp(&number()?.to_string())),
                ("count", _) => number().map(Value::I64),
                ("routing-keys", Value::Text(_)) => return Err(FLATTENED.into()),
                _ => None,
            };
            if let Some(typed) = typed {
                *value = typed;
            }
        }
    }
    Ok(())
}

fn bytes_in_text(value: &Value) -> Option<Value> {
    let encoded = value.as_str()?.strip_prefix("Not UTF-8, base64 is: ")?;
    base64("header", encoded).ok().map(Value::Bytes)
}

fn decimal_in_table(value: &Value) -> Option<Value> {
    let table = value.as_table().filter(|table| table.len() == 2)?;
    let scale = table.get("Scale")?.as_i64()?.try_into().ok()?;
    let digits = i32::try_from(table.get("Value")?.as_i64()?).ok()?.cast_unsigned();
    Some(Value::Decimal { scale, digits })
}
