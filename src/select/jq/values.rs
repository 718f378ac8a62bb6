//! Dead letters and JSON bodies as jq values.

use bytes::Bytes;
use jaq_json::{Num, Rc, Val};

use crate::model::{DeadLetter, Fields, Value};
use crate::select::Cause;

/// jaq's parser recurses, so a deeper body counts as text.
const MAX_NESTING: usize = 128;

/// Returns the object that a program sees, with `null` in its last field, `body`.
pub fn fields_of(letter: &DeadLetter) -> Val {
    let optional = |text: &Option<String>| text.as_deref().map_or(Val::Null, string);
    let number = |number: Option<i64>| number.map_or(Val::Null, integer);
    let fields = [
        ("id", string(&letter.id)),
        ("group", optional(&letter.group)),
        ("reason", optional(&letter.reason)),
        ("error", optional(&letter.error)),
        ("cause", Cause::of(letter).id().into()),
        ("dlq", string(&letter.dlq)),
        ("topic", string(&letter.topic)),
        ("routing_key", optional(&letter.routing_key)),
        ("born_at", number(letter.born_at)),
        ("died_at", number(letter.died_at)),
        ("expires_at", number(letter.expires_at)),
        ("failures", number(letter.failures.map(i64::from))),
        ("size", integer(letter.body.len() as i64)),
        ("headers", object(&letter.headers)),
        ("properties", object(&letter.native)),
        ("body", Val::Null),
    ];
    Val::obj(fields.into_iter().map(|(name, value)| (Val::utf8_str(name), value)).collect())
}

pub fn with_body(mut fields: Val, body: &Bytes) -> Val {
    if let Val::Obj(fields) = &mut fields
        && let Some((_, last)) = Rc::make_mut(fields).last_mut()
    {
        *last = parse_json(body).unwrap_or_else(|| Val::utf8_str(body.clone()));
    }
    fields
}

fn string(text: &str) -> Val {
    text.to_owned().into()
}

fn integer(number: i64) -> Val {
    Val::Num(Num::from_integral(number))
}

fn object(fields: &Fields) -> Val {
    Val::obj(fields.iter().map(|(name, value)| (string(name), plain(value))).collect())
}

fn plain(value: &Value) -> Val {
    match value.untagged() {
        Value::Text(text) => string(text),
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Table(fields) => object(fields),
        scalar => scalar.as_i64().map(integer).unwrap_or_else(|| {
            serde_json::to_vec(scalar).ok().and_then(|json| parse_json(&json)).unwrap_or_default()
        }),
    }
}

/// Parses strict JSON, and keeps numbers as they were written. A byte order mark is skipped.
pub fn parse_json(bytes: &[u8]) -> Option<Val> {
    let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    // jaq alone would also take NaN, comments and keys that are not strings.
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
    (nesting(text.as_bytes()) <= MAX_NESTING)
        .then(|| jaq_json::read::parse_single(text.as_bytes()).ok())?
}

fn nesting(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', true) => _ = bytes.next(),
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Indents `body`, or returns `None` if it is not JSON.
pub fn pretty_json(body: &[u8]) -> Option<String> {
    let style =
        jaq_json::write::Pp { indent: Some("  ".into()), sep_space: true, ..Default::default() };
    let mut text = Vec::new();
    jaq_json::write::write(&mut text, &style, 0, &parse_json(body)?).ok()?;
    String::from_utf8(text).ok()
}
