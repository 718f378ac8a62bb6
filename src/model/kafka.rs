//! How a Kafka record is kept in a [`DeadLetter`], so that archives need no format of their own.
//!
//! A key that is UTF-8 is the letter's `routing_key`. A header is text, bytes, null, or a number that
//! remembers its width. The values of a repeated header are one field, since names are unique.

use std::borrow::Cow;
use std::collections::HashMap;

use super::frameworks::is_binary_number;
use super::{BrokerKind, Caveat, DeadLetter, Fields, Name, Value};

/// This native property holds a key that is not UTF-8, or one that an edit has set.
pub const KEY: &str = "key";
/// This native property is true if the value is null, and not merely empty.
pub const TOMBSTONE: &str = "tombstone";
/// These native properties say where the dead letter is in its DLQ.
pub const PARTITION: &str = "partition";
pub const OFFSET: &str = "offset";
/// This native property is true if the broker, and not the writer, gave the record its timestamp.
pub const LOG_APPEND_TIME: &str = "log_append_time";
/// This native property is the partition that the message was in when it failed.
pub const ORIGINAL_PARTITION: &str = "original_partition";
/// This native property holds the marks that a replay keeps if it goes to a retry topic.
pub const RETRY_HEADERS: &str = "retry_headers";
/// This native property names the headers in the record's order, where the fields do not show it.
pub const HEADER_ORDER: &str = "header_order";

const REPEATED: &str = "repeated";
/// A big-endian number of one to eight bytes has one of these tags.
const WIDTHS: [&str; 8] = ["int8", "int16", "int24", "int32", "int40", "int48", "int56", "int64"];

/// A header as it is in a record.
pub type WireHeader<'a> = (&'a str, Option<Cow<'a, [u8]>>);

/// Returns each value of a header, in the record's order.
pub fn occurrences(value: &Value) -> &[Value] {
    match value {
        Value::Tagged(tag, inner) if tag == REPEATED => inner.as_array(),
        _ => None,
    }
    .unwrap_or(std::slice::from_ref(value))
}

/// Reads a big-endian number in two's complement.
pub fn number(bytes: &[u8]) -> Option<Value> {
    let tag = WIDTHS.get(bytes.len().checked_sub(1)?)?;
    let sign = i64::from(bytes[0].cast_signed() >> 7);
    let value = bytes.iter().fold(sign, |high, byte| high << 8 | i64::from(*byte));
    Some(Value::Tagged((*tag).into(), Value::I64(value).into()))
}

pub fn header_value(name: &str, bytes: Option<&[u8]>) -> Value {
    let Some(bytes) = bytes else { return Value::Null };
    // A writer of one's own may use a framework's name for a number in decimal.
    let is_binary = is_binary_number(name) && !bytes.iter().all(u8::is_ascii_digit);
    let text = || str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.into()), Value::from);
    is_binary.then(|| number(bytes)).flatten().unwrap_or_else(text)
}

/// Returns the bytes of one header's value. Other brokers' numbers go as their text, and their lists
/// and tables as JSON.
fn header_bytes(value: &Value) -> Option<Cow<'_, [u8]>> {
    if let (Value::Tagged(tag, _), Some(n)) = (value, value.as_i64())
        && let Some(width) = WIDTHS.iter().position(|it| it == tag)
    {
        // An edit may have made the number too large for its old width.
        let bits = 65 - if n < 0 { n.leading_ones() } else { n.leading_zeros() } as usize;
        return Some(n.to_be_bytes()[8 - bits.div_ceil(8).max(width + 1)..].to_vec().into());
    }
    Some(match value.untagged() {
        Value::Null => return None,
        Value::Bytes(bytes) => bytes.into(),
        Value::Text(text) => text.as_bytes().into(),
        other => other.to_text().into_owned().into_bytes().into(),
    })
}

/// Gives `letter` a record's headers.
pub fn set_headers(letter: &mut DeadLetter, headers: Vec<(Name, Value)>) {
    const FEW: usize = 16;
    let is_first = |at: usize| headers[..at].iter().all(|(name, _)| *name != headers[at].0);
    if headers.len() <= FEW && (1..headers.len()).all(is_first) {
        letter.headers = Fields(headers);
        return;
    }
    let mut places = HashMap::new();
    let mut grouped: Vec<(Name, Vec<Value>)> = Vec::new();
    let mut order = Vec::new();
    for (name, value) in headers {
        let place = *places.entry(name.clone()).or_insert(grouped.len());
        order.push(place);
        match grouped.get_mut(place) {
            Some((_, values)) => values.push(value),
            None => grouped.push((name, vec![value])),
        }
    }
    if !order.is_sorted() {
        let names = order.iter().map(|place| (*grouped[*place].0).into());
        letter.native.set(HEADER_ORDER, Value::Array(names.collect()));
    }
    let field = |(name, values): (Name, Vec<Value>)| match <[Value; 1]>::try_from(values) {
        Ok([only]) => (name, only),
        Err(all) => (name, Value::tagged(REPEATED, Value::Array(all))),
    };
    letter.headers = grouped.into_iter().map(field).collect();
}

/// Turns `fields`, which are some of `letter`'s headers, back into a record's.
pub fn wire_headers<'a>(
    letter: &DeadLetter,
    fields: impl IntoIterator<Item = (&'a str, &'a Value)>,
) -> Vec<WireHeader<'a>> {
    let each = |(name, value)| occurrences(value).iter().map(move |it| (name, header_bytes(it)));
    let mut headers: Vec<WireHeader<'a>> = fields.into_iter().flat_map(each).collect();
    if let Some(order) = letter.native.get(HEADER_ORDER).and_then(Value::as_array) {
        let mut places: HashMap<_, Vec<usize>> = HashMap::new();
        for (place, name) in order.iter().enumerate().rev() {
            places.entry(name.as_str().unwrap_or_default()).or_default().push(place);
        }
        let mut place_of = |name| places.get_mut(name).and_then(Vec::pop).unwrap_or(usize::MAX);
        let mut placed = Vec::from_iter(headers.drain(..).map(|it| (place_of(it.0), it)));
        placed.sort_by_key(|(place, _)| *place);
        headers.extend(placed.into_iter().map(|(_, header)| header));
    }
    headers
}

pub fn set_key(letter: &mut DeadLetter, key: &[u8]) {
    match str::from_utf8(key) {
        Ok(text) => letter.routing_key = Some(text.into()),
        Err(_) => letter.native.set(KEY, Value::Bytes(key.into())),
    }
}

/// Returns the key to send. Another broker's routing key means something else, and stays behind.
pub fn key(letter: &DeadLetter) -> Option<Cow<'_, [u8]>> {
    match letter.native.get(KEY) {
        _ if letter.broker != Some(BrokerKind::Kafka) => None,
        Some(key) => header_bytes(key),
        None => letter.routing_key.as_ref().map(|key| key.as_bytes().into()),
    }
}

pub fn is_tombstone(letter: &DeadLetter) -> bool {
    letter.body.is_empty() && letter.native.get(TOMBSTONE) == Some(&Value::Bool(true))
}

/// Says why a record without a value must not be sent to a broker of kind `target`.
pub fn check_sendable(letter: &DeadLetter, target: BrokerKind) -> Result<(), String> {
    match &letter.caveat {
        _ if !is_tombstone(letter) => Ok(()),
        Some(Caveat::Pointer(why)) => Err(why.clone()),
        _ if target == BrokerKind::Kafka => Ok(()),
        _ => Err(format!("it is a tombstone, and {target} has no such thing")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_any_width_goes_back_as_it_came() {
        for (bytes, expected) in [
            (&[0, 0, 0, 2][..], 2),
            (&[0xff, 0xfe], -2),
            (&[0x01, 0xa2, 0xd6, 0x0b, 0xa6, 0xfc], 0x01a2_d60b_a6fc),
            (&[0x80, 0, 0, 0, 0, 0, 0, 0], i64::MIN),
        ] {
            let value = number(bytes).unwrap();
            assert_eq!(value.as_i64(), Some(expected));
            assert_eq!(header_bytes(&value).unwrap(), bytes);
        }
        assert_eq!((number(&[]), number(&[0; 9])), (None, None));
        let grown = Value::tagged("int8", Value::I64(128));
        assert_eq!(*header_bytes(&grown).unwrap(), [0, 128]);
    }

    #[test]
    fn headers_keep_their_order_when_some_are_dropped() {
        let sent = [("a", Some("1")), ("mark", Some("x")), ("b", None), ("a", Some(""))];
        let read = sent.map(|(name, it)| (name.into(), header_value(name, it.map(str::as_bytes))));
        let mut letter = DeadLetter::default();
        set_headers(&mut letter, read.into());
        letter.headers.remove("mark");
        letter.headers.set("new", "2");
        let wanted = [sent[0], sent[2], sent[3], ("new", Some("2"))];
        assert_eq!(
            wire_headers(&letter, letter.headers.iter()),
            wanted.map(|(name, value)| (name, value.map(|it| it.as_bytes().into())))
        );
    }
}
