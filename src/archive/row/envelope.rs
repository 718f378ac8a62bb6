//! The eleventh column: what a lossless replay needs beyond the console's ten.

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::json::{Object, Plain, complaint};
use super::types::{self, exact_integer};
use crate::archive::csv::numbers::{as_millis, whole};
use crate::archive::csv::spreadsheet::is_fragile;
use crate::archive::format::Format;
use crate::model::{BrokerKind, Caveat, DeadLetter, JsonOut, Millis, Quotes, Value};

const VERSION: i64 = 1;

/// A whole number, which a JSON tool may have rewritten as `17.0` or `"17"`.
#[derive(Clone, Copy, PartialEq)]
pub struct Whole {
    pub value: i64,
    pub spelling: Spelling,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Integer,
    Float,
    Text,
}

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (value, spelling) = match Plain::deserialize(input)?.0 {
            Value::F64(number) => (exact_integer(number), Spelling::Float),
            Value::Text(text) => (whole(&text), Spelling::Text),
            other => (other.as_i64(), Spelling::Integer),
        };
        let value = value.ok_or_else(|| de::Error::custom("expected a whole number"))?;
        Ok(Self { value, spelling })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope<'a> {
    pub v: Whole,
    pub broker: Option<BrokerKind>,
    pub dlq: String,
    pub record: Option<String>,
    pub former_id: Option<String>,
    pub group: Option<String>,
    pub routing_key: Option<String>,
    pub reason: Option<String>,
    pub error: Option<String>,
    pub expires_at: Option<Whole>,
    pub caveat: Option<Caveat>,
    #[serde(borrow)]
    pub types: Option<&'a RawValue>,
    pub native: Option<Object>,
    #[serde(borrow)]
    pub native_types: Option<&'a RawValue>,
    pub exact: Option<Exact>,
}

/// Copies of the cells that a spreadsheet may respell or round, and of times that a reader could
/// take for another unit.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exact {
    pub instance_id: Option<String>,
    pub topic: Option<String>,
    pub msg_id: Option<String>,
    pub born_host: Option<String>,
    pub born: Option<Whole>,
    pub stored: Option<Whole>,
}

pub fn write(letter: &DeadLetter, format: Format, out: &mut Vec<u8>) {
    let in_csv = format == Format::Csv;
    let out = &mut JsonOut::new(out, if in_csv { Quotes::Doubled } else { Quotes::Single });
    out.raw("{");
    out.member("v").number(VERSION);
    letter.broker.inspect(|broker| out.member("broker").serialized(broker));
    out.member("dlq").text(&letter.dlq);
    for (name, text) in [
        ("record", &letter.record),
        ("formerId", &letter.former_id),
        ("group", &letter.group),
        ("routingKey", &letter.routing_key),
        ("reason", &letter.reason),
        ("error", &letter.error),
    ] {
        text.as_ref().inspect(|text| out.member(name).text(text));
    }
    letter.expires_at.inspect(|at| out.member("expiresAt").number(*at));
    letter.caveat.as_ref().inspect(|caveat| out.member("caveat").serialized(caveat));
    if types::are_needed(&letter.headers) {
        types::write(&letter.headers, out.member("types"));
    }
    if !letter.native.is_empty() {
        out.member("native").fields(&letter.native);
    }
    if types::are_needed(&letter.native) {
        types::write(&letter.native, out.member("nativeTypes"));
    }
    write_exact(letter, in_csv, out);
    out.raw("}");
}

fn write_exact(letter: &DeadLetter, in_csv: bool, out: &mut JsonOut<'_>) {
    let needs_copy = |text: &&String| in_csv && is_fragile(text);
    // An empty cell would mean that the host is unknown.
    let host = letter.born_host.as_ref().filter(|it| needs_copy(it) || (in_csv && it.is_empty()));
    let texts = [
        ("instanceId", Some(&letter.instance).filter(needs_copy)),
        ("topic", Some(&letter.topic).filter(needs_copy)),
        ("msgId", Some(&letter.id).filter(needs_copy)),
        ("bornHost", host),
    ];
    let time = |at: Option<Millis>| at.filter(|at| in_csv || as_millis(*at) != *at);
    let times = [("born", time(letter.born_at)), ("stored", time(letter.died_at))];
    if texts.iter().any(|it| it.1.is_some()) || times.iter().any(|it| it.1.is_some()) {
        out.member("exact").raw("{");
        for (name, text) in texts {
            text.inspect(|text| out.member(name).text(text));
        }
        for (name, at) in times {
            at.inspect(|at| out.member(name).number(*at));
        }
        out.raw("}");
    }
}

impl<'a> Envelope<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            v: Whole,
        }
        let newer = |version| {
            format!(
                "its envelope has version {version}, and this dlqctl reads version {VERSION}: upgrade dlqctl"
            )
        };
        match serde_json::from_str::<Self>(text) {
            Ok(envelope) if envelope.v.value <= VERSION => Ok(envelope),
            Ok(envelope) => Err(newer(envelope.v.value)),
            Err(error) => Err(match serde_json::from_str(text) {
                Ok(Versioned { v }) if v.value > VERSION => newer(v.value),
                _ => format!("its envelope is not valid: {}", complaint(&error)),
            }),
        }
    }
}
