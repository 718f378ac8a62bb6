//! The message that an error report is about.

use bytes::Bytes;

use crate::model::{DeadLetter, Fields, Name, Value};

/// The properties of AMQP 0-9-1, in the order of their flags and values on the wire. All but the
/// headers have these names in [`DeadLetter::native`].
pub const AMQP_PROPERTIES: [&str; 14] = [
    "content_type",
    "content_encoding",
    "headers",
    "delivery_mode",
    "priority",
    "correlation_id",
    "reply_to",
    "expiration",
    "message_id",
    "timestamp",
    "type",
    "user_id",
    "app_id",
    "cluster_id",
];

/// Puts a message in place of the report about it. A header that the report itself has was added
/// since, by an edit or by the broker, and so it stays.
pub fn replace_report(report: &mut DeadLetter, headers: Fields, properties: Fields, body: Bytes) {
    let added = std::mem::replace(&mut report.headers, headers);
    added.0.into_iter().for_each(|(name, value)| report.headers.set(&name, value));
    let typed = |(name, value): (Name, Value)| {
        let value = match &*name {
            _ if value == Value::Null => return None,
            "delivery_mode" | "priority" => Value::U8(value.as_i64()?.try_into().ok()?),
            "timestamp" => Value::Timestamp(value.as_i64()?.try_into().ok()?),
            _ => Value::Text(value.to_text().into_owned()),
        };
        (name != "headers" && AMQP_PROPERTIES.contains(&&*name)).then_some((name, value))
    };
    report.native = properties.0.into_iter().filter_map(typed).collect();
    report.body = body;
}
