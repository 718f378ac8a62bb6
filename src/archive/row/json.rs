//! Plain JSON to values, each with the type that JSON implies.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::archive::limits;
use crate::model::{Fields, Name, Value, name};

/// Words a parser's error without its line number, which would be mistaken for a line of the file.
pub fn complaint(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let what = text.rsplit_once(" at line ").map_or(text.as_str(), |(what, _)| what);
    format!("{what:.200} at character {}", error.column())
}

pub struct Object(pub Fields);

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Plain::deserialize(input)?.0 {
            Value::Table(fields) => Ok(Self(fields)),
            _ => Err(de::Error::custom("expected an object")),
        }
    }
}

pub struct Plain(pub Value);

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(CountedValues(&Cell::new(0))).map(Self)
    }
}

/// Counts values, since each takes far more memory than its two bytes of JSON.
#[derive(Clone, Copy)]
struct CountedValues<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for CountedValues<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        if self.0.replace(self.0.get() + 1) >= limits::VALUES {
            return Err(de::Error::custom(format_args!("more than {} values", limits::VALUES)));
        }
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for CountedValues<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, n: i64) -> Result<Value, E> {
        Ok(Value::I64(n))
    }

    fn visit_u64<E>(self, n: u64) -> Result<Value, E> {
        Ok(n.try_into().map_or(Value::U64(n), Value::I64))
    }

    fn visit_f64<E>(self, n: f64) -> Result<Value, E> {
        Ok(Value::F64(n))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut fields = Vec::new();
        while let Some(name) = input.next_key_seed(Key)? {
            if fields.is_empty() {
                fields.reserve_exact(8);
            }
            fields.push((name, input.next_value_seed(self)?));
        }
        Ok(Value::Table(Fields(without_repeats(fields))))
    }
}

struct Key;

impl<'de> DeserializeSeed<'de> for Key {
    type Value = Name;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Name, D::Error> {
        input.deserialize_str(self)
    }
}

impl Visitor<'_> for Key {
    type Value = Name;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a name")
    }

    fn visit_str<E>(self, text: &str) -> Result<Name, E> {
        Ok(name(text))
    }
}

/// Up to this many fields, comparing names pair by pair is quicker than hashing them.
pub const FEW_FIELDS: usize = 32;

/// If a name is given twice, its last value counts, as in `jq`.
fn without_repeats(fields: Vec<(Name, Value)>) -> Vec<(Name, Value)> {
    let repeats = |at: usize| fields[..at].iter().any(|(name, _)| *name == fields[at].0);
    if fields.len() <= FEW_FIELDS && !(1..fields.len()).any(repeats) {
        return fields;
    }
    let mut positions = HashMap::new();
    let mut unique = Vec::new();
    for field in fields {
        let position = *positions.entry(field.0.clone()).or_insert(unique.len());
        match unique.get_mut(position) {
            Some(earlier) => *earlier = field,
            None => unique.push(field),
        }
    }
    unique
}
