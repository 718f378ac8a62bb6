//! Cutting AMQP 1.0's encoding into values without decoding them, and putting values together.
//!
//! Any value can be passed on as it came, also one that is too odd or too deep to be decoded.

use crate::broker::amqp_values::{from_amqp, to_amqp};
use crate::model::{Fields, Value};

const DESCRIBED: u8 = 0x00;
pub const NULL: u8 = 0x40;
/// The tag of a value that is kept in its encoding.
const ENCODED: &str = "amqp";
/// The tag of a map whose keys are symbols. Those of a plain table are strings.
const SYMBOL_KEYS: &str = "symbol-keys";
/// Deeper lists and maps stay encoded.
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Null,
    /// A boolean or a number that AMQP 0-9-1 has too.
    Plain,
    Ulong,
    Timestamp,
    Uuid,
    Binary,
    String,
    Symbol,
    List,
    Map,
    Array,
    /// A character, a decimal or a described value.
    Other,
}

/// One encoded value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Item<'a> {
    code: u8,
    /// What follows the code and any size.
    pub data: &'a [u8],
    /// The whole encoding. An array's element has no code of its own in it.
    pub bytes: &'a [u8],
}

fn take_number(input: &mut &[u8], width: usize) -> Option<usize> {
    Some(input.split_off(..width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

/// A code's upper half says how wide its data is, or how wide the size before the data.
fn take_data<'a>(code: u8, input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let width = match code >> 4 {
        0x4 => 0,
        half @ 0x5..=0x9 => 1 << (half - 0x5),
        0xa | 0xc | 0xe => take_number(input, 1)?,
        0xb | 0xd | 0xf => take_number(input, 4)?,
        _ => return None,
    };
    input.split_off(..width)
}

impl<'a> Item<'a> {
    /// Takes the first value off `input`. Returns `None` if it is malformed.
    pub fn take(input: &mut &'a [u8]) -> Option<Self> {
        let start = *input;
        let (mut missing, mut data) = (1_usize, start);
        while missing > 0 {
            match *input.split_off_first()? {
                // A descriptor and a value follow, in place of one value.
                DESCRIBED => missing += 1,
                code => (missing, data) = (missing - 1, take_data(code, input)?),
            }
        }
        let bytes = &start[..start.len() - input.len()];
        let code = bytes[0];
        Some(Self { code, data: if code == DESCRIBED { &bytes[1..] } else { data }, bytes })
    }

    /// Returns the values that follow one another in `input`.
    pub fn all(mut input: &'a [u8]) -> Option<Vec<Self>> {
        std::iter::from_fn(|| (!input.is_empty()).then(|| Self::take(&mut input))).collect()
    }

    pub fn kind(self) -> Type {
        match self.code {
            NULL => Type::Null,
            0x41..=0x43 | 0x50..=0x52 | 0x54..=0x56 | 0x60 | 0x61 | 0x70..=0x72 | 0x81 | 0x82 => {
                Type::Plain
            }
            0x44 | 0x53 | 0x80 => Type::Ulong,
            0x83 => Type::Timestamp,
            0x98 => Type::Uuid,
            0xa0 | 0xb0 => Type::Binary,
            0xa1 | 0xb1 => Type::String,
            0xa3 | 0xb3 => Type::Symbol,
            0x45 | 0xc0 | 0xd0 => Type::List,
            0xc1 | 0xd1 => Type::Map,
            0xe0 | 0xf0 => Type::Array,
            _ => Type::Other,
        }
    }

    /// Returns the descriptor and the value of a described value.
    pub fn described(self) -> Option<(Self, Self)> {
        let mut rest = (self.code == DESCRIBED).then_some(self.data)?;
        Some((Self::take(&mut rest)?, Self::take(&mut rest)?))
    }

    /// Returns the text of a string or a symbol, if it is valid.
    pub fn text(self) -> Option<&'a str> {
        matches!(self.kind(), Type::String | Type::Symbol)
            .then(|| str::from_utf8(self.data).ok())?
    }

    pub fn number(self) -> Option<i64> {
        self.to_value().as_i64()
    }

    /// Returns the elements of a list or an array, or a map's keys and values in turn.
    pub fn members(self) -> Option<Vec<Self>> {
        let mut rest = self.data;
        let count = match self.code {
            0x45 => 0,
            0xc0 | 0xc1 | 0xe0 => take_number(&mut rest, 1)?,
            0xd0 | 0xd1 | 0xf0 => take_number(&mut rest, 4)?,
            _ => return None,
        };
        if self.kind() != Type::Array {
            return Self::all(rest).filter(|members| members.len() == count);
        }
        // Elements that take no bytes could make the count a bomb.
        let code = *rest.split_off_first().filter(|_| count <= self.data.len())?;
        let element = |_| take_data(code, &mut rest).map(|data| Self { code, data, bytes: data });
        (0..count).map(element).collect()
    }

    pub fn entries(self) -> Option<Vec<(Self, Self)>> {
        let members = self.members().filter(|_| self.kind() == Type::Map)?;
        let (pairs, odd) = members.as_chunks();
        odd.is_empty().then(|| pairs.iter().map(|[key, value]| (*key, *value)).collect())
    }

    /// Returns the same value in the model, from which [`put_value`] gives it back with its type.
    pub fn to_value(self) -> Value {
        self.to_value_at(0)
    }

    fn to_value_at(self, depth: usize) -> Value {
        let decoded = match self.kind() {
            Type::String => self.text().map(Value::from),
            Type::List if depth < MAX_DEPTH => self.members().map(|members| {
                Value::Array(members.into_iter().map(|it| it.to_value_at(depth + 1)).collect())
            }),
            Type::Map if depth < MAX_DEPTH => self.to_table(depth),
            Type::List | Type::Map | Type::Array | Type::Other => None,
            _ => serde_amqp::from_slice(self.bytes).ok().map(from_amqp),
        };
        decoded.unwrap_or_else(|| Value::tagged(ENCODED, Value::Bytes(self.bytes.into())))
    }

    /// Returns `None` unless the keys are distinct texts of one type.
    fn to_table(self, depth: usize) -> Option<Value> {
        let entries = self.entries()?;
        let key_type = entries.first().map_or(Type::String, |(key, _)| key.kind());
        let mut names = std::collections::HashSet::new();
        let field = |(key, value): (Self, Self)| {
            let name = key.text().filter(|name| key.kind() == key_type && names.insert(*name))?;
            Some((name, value.to_value_at(depth + 1)))
        };
        let table = Value::Table(entries.into_iter().map(field).collect::<Option<_>>()?);
        Some(if key_type == Type::Symbol { Value::tagged(SYMBOL_KEYS, table) } else { table })
    }
}

/// Returns a table that is encoded with symbols as its keys.
pub fn with_symbol_keys(fields: Fields) -> Value {
    Value::tagged(SYMBOL_KEYS, Value::Table(fields))
}

/// Writes a string, a symbol or binary data. Other types are not written as bytes.
pub fn put_bytes(out: &mut Vec<u8>, kind: Type, data: &[u8]) {
    let code = match kind {
        Type::String => 0xa1,
        Type::Symbol => 0xa3,
        _ => 0xa0,
    };
    match u8::try_from(data.len()) {
        Ok(size) => out.extend([code, size]),
        Err(_) => {
            out.push(code + 0x10);
            out.extend((data.len() as u32).to_be_bytes());
        }
    }
    out.extend(data);
}

/// Writes a list or a map around `count` members that are encoded already.
pub fn put_members(out: &mut Vec<u8>, kind: Type, count: usize, members: &[u8]) {
    let code = if kind == Type::Map { 0xc1 } else { 0xc0 };
    match u8::try_from(members.len() + 1) {
        Ok(size) => out.extend([code, size, count as u8]),
        Err(_) => {
            out.push(code + 0x10);
            out.extend((members.len() as u32 + 4).to_be_bytes());
            out.extend((count as u32).to_be_bytes());
        }
    }
    out.extend(members);
}

/// Writes what makes the next value a described one.
pub fn put_descriptor(out: &mut Vec<u8>, code: u8) {
    out.extend([DESCRIBED, 0x53, code]);
}

/// Returns `None` if AMQP 1.0 has no type for the value.
pub fn put_value(out: &mut Vec<u8>, value: &Value) -> Option<()> {
    let mut members = Vec::new();
    match (value, value.untagged()) {
        (Value::Text(text), _) => put_bytes(out, Type::String, text.as_bytes()),
        (Value::Tagged(tag, _), Value::Bytes(bytes)) if tag == ENCODED => {
            out.extend(Item::all(bytes).filter(|items| items.len() == 1)?[0].bytes);
        }
        (_, Value::Array(items)) => {
            items.iter().try_for_each(|item| put_value(&mut members, item))?;
            put_members(out, Type::List, items.len(), &members);
        }
        (_, Value::Table(fields)) => {
            let has_symbols = matches!(value, Value::Tagged(tag, _) if tag == SYMBOL_KEYS);
            let key_type = if has_symbols { Type::Symbol } else { Type::String };
            for (name, value) in fields.iter() {
                put_bytes(&mut members, key_type, name.as_bytes());
                put_value(&mut members, value)?;
            }
            put_members(out, Type::Map, 2 * fields.len(), &members);
        }
        _ => out.extend(serde_amqp::to_vec(&to_amqp(value)?).ok()?),
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use fe2o3_amqp::types::primitives::Value as Amqp;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn through_the_model(encoded: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        put_value(&mut out, &Item::take(&mut &*encoded).unwrap().to_value()).unwrap();
        out
    }

    #[test]
    fn every_type_comes_back_from_the_model() {
        let keyed = |key: Amqp| Amqp::Map([(key, Amqp::Short(-2))].into_iter().collect());
        let all = Amqp::List(vec![
            Amqp::Null,
            Amqp::Ulong(u64::MAX),
            Amqp::Char('é'),
            Amqp::Symbol("s".into()),
            Amqp::String("long".repeat(100)),
            Amqp::Binary(b"text".to_vec().into()),
            Amqp::Timestamp((-5).into()),
            Amqp::Uuid([7; 16].into()),
            Amqp::Decimal32([1, 2, 3, 4].into()),
            Amqp::Array(vec![Amqp::Int(1), Amqp::Int(300)].into()),
            keyed("text".into()),
            keyed(Amqp::Symbol("symbol".into())),
            keyed(Amqp::Long(1)),
        ]);
        let back = through_the_model(&serde_amqp::to_vec(&all).unwrap());
        assert_eq!(serde_amqp::from_slice::<Amqp>(&back).unwrap(), all);
    }

    #[test]
    fn what_cannot_be_decoded_is_passed_on_as_it_came() {
        let wrap = |inner: Vec<u8>, _| {
            let mut outer = Vec::new();
            put_members(&mut outer, Type::List, 1, &inner);
            outer
        };
        let deep = (0..5000).fold(vec![NULL], wrap);
        let described = [vec![DESCRIBED; 5000], vec![NULL; 5001]].concat();
        let bomb = b"\xf0\0\0\0\x05\xff\xff\xff\xff\x40".to_vec();
        assert_eq!(Item::take(&mut &*bomb).unwrap().members(), None);
        for encoded in [b"\xa1\x02\xff\xfe".to_vec(), deep, described, bomb] {
            assert_eq!(through_the_model(&encoded), encoded);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn whatever_can_be_cut_out_can_be_written_again(
            code in 0x40_u8..,
            rest in prop::collection::vec(prop_oneof![0_u8..4, any::<u8>()], 0..40),
        ) {
            let bytes = [&[code][..], &rest].concat();
            if let Some(item) = Item::take(&mut &*bytes) {
                let once = through_the_model(item.bytes);
                prop_assert_eq!(through_the_model(&once), once);
            }
        }
    }
}
