//! Typed header and property values.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use super::Name;

/// The tag of an AMQP 0-9-1 long string that is not UTF-8.
pub const BINARY_STRING: &str = "longstr";

/// A value with its wire type, so that a replay sends the same type.
///
/// It serializes as plain JSON, without types: bytes as base64, decimals and non-finite floats as
/// strings.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    U64(u64),
    F32(f32),
    F64(f64),
    /// `digits` divided by ten to the power of `scale`.
    Decimal {
        scale: u8,
        digits: u32,
    },
    /// Seconds since the epoch.
    Timestamp(u64),
    Text(String),
    Bytes(Vec<u8>),
    Array(Vec<Value>),
    Table(Fields),
    /// A type that only one broker has (`Number.int` on SQS, `symbol` on Artemis), by that name.
    /// Other brokers send the inner value.
    Tagged(Name, Box<Value>),
}

impl Value {
    pub fn tagged(tag: impl AsRef<str>, inner: Value) -> Self {
        Self::Tagged(super::name(tag.as_ref()), Box::new(inner))
    }

    pub fn long_string(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(_) => Self::tagged(BINARY_STRING, Self::Bytes(bytes.into())),
        }
    }

    pub fn untagged(&self) -> &Value {
        match self {
            Self::Tagged(_, inner) => inner.untagged(),
            other => other,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self.untagged() {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns any integer or timestamp that fits.
    pub fn as_i64(&self) -> Option<i64> {
        match *self.untagged() {
            Self::I8(n) => Some(n.into()),
            Self::U8(n) => Some(n.into()),
            Self::I16(n) => Some(n.into()),
            Self::U16(n) => Some(n.into()),
            Self::I32(n) => Some(n.into()),
            Self::U32(n) => Some(n.into()),
            Self::I64(n) => Some(n),
            Self::U64(n) | Self::Timestamp(n) => n.try_into().ok(),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Value]> {
        match self.untagged() {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_table(&self) -> Option<&Fields> {
        match self.untagged() {
            Self::Table(fields) => Some(fields),
            _ => None,
        }
    }

    fn weight(&self) -> usize {
        match self.untagged() {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Array(items) => items.iter().map(|item| size_of::<Self>() + item.weight()).sum(),
            Self::Table(fields) => fields.weight(),
            _ => 0,
        }
    }

    /// Returns the value as a person would type it: its plain JSON, without quotes around a string.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self.untagged() {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => base64_simd::STANDARD.encode_to_string(bytes).into(),
            Self::Decimal { scale, digits } => decimal_text(*scale, *digits).into(),
            Self::F32(n) if !n.is_finite() => n.to_string().into(),
            Self::F64(n) if !n.is_finite() => n.to_string().into(),
            other => serde_json::to_string(other).unwrap_or_default().into(),
        }
    }
}

fn decimal_text(scale: u8, digits: u32) -> String {
    let scale = usize::from(scale);
    let mut text = format!("{digits:0>width$}", width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    text
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::I8(n) => out.serialize_i8(*n),
            Self::U8(n) => out.serialize_u8(*n),
            Self::I16(n) => out.serialize_i16(*n),
            Self::U16(n) => out.serialize_u16(*n),
            Self::I32(n) => out.serialize_i32(*n),
            Self::U32(n) => out.serialize_u32(*n),
            Self::I64(n) => out.serialize_i64(*n),
            Self::U64(n) | Self::Timestamp(n) => out.serialize_u64(*n),
            Self::F32(n) if n.is_finite() => out.serialize_f32(*n),
            Self::F64(n) if n.is_finite() => out.serialize_f64(*n),
            Self::F32(_) | Self::F64(_) | Self::Decimal { .. } | Self::Text(_) | Self::Bytes(_) => {
                out.serialize_str(&self.to_text())
            }
            Self::Array(items) => items.serialize(out),
            Self::Table(fields) => fields.serialize(out),
            Self::Tagged(_, inner) => inner.serialize(out),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

/// Named values in order. Names are unique.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fields(pub Vec<(Name, Value)>);

impl Fields {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        match self.0.iter_mut().find(|(key, _)| key == name) {
            Some((_, slot)) => *slot = value.into(),
            None => self.0.push((super::name(name), value.into())),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let position = self.0.iter().position(|(key, _)| key == name)?;
        Some(self.0.remove(position).1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(key, value)| (&**key, value))
    }

    pub(super) fn weight(&self) -> usize {
        self.iter()
            .map(|(name, value)| size_of::<(Name, Value)>() + name.len() + value.weight())
            .sum()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K: AsRef<str>> FromIterator<(K, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (super::name(key.as_ref()), value)).collect())
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_json_drops_types_and_keeps_values() {
        let fields: Fields = [
            ("price", Value::Decimal { scale: 3, digits: 25 }),
            ("raw", Value::Bytes(vec![0, 255])),
            ("nan", Value::F64(f64::NAN)),
            ("n", Value::tagged("Number.int", "7".into())),
            ("list", Value::Array(vec![Value::I8(-1), Value::Null])),
        ]
        .into_iter()
        .collect();
        assert_eq!(
            serde_json::to_string(&fields).unwrap(),
            r#"{"price":"0.025","raw":"AP8=","nan":"NaN","n":"7","list":[-1,null]}"#
        );
    }
}
