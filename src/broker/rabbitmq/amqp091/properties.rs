//! A message's properties: reading them from the bytes that the broker sent, and writing lapin's.

use lapin::BasicProperties;
use lapin::types::ShortString;

use super::values::{MAX_NESTING, is_short_string};
use crate::error::Result;
use crate::model::{AMQP_PROPERTIES, Fields, Name, Value, name_from_utf8};

#[derive(Debug, Default, PartialEq)]
pub struct Properties {
    /// The headers, sorted by name.
    pub headers: Fields,
    pub native: Fields,
    /// An id or a name was not text, and has `?` in places.
    pub mended: bool,
}

/// Reads the properties. Returns `None` if they are malformed or nested too deeply.
pub fn read(bytes: &[u8]) -> Option<Properties> {
    let mut input = Input { rest: bytes, mended: false };
    let flags = u16::from_be_bytes(input.array()?);
    let (mut headers, mut native) = (Fields::default(), Vec::new());
    for (at, name) in AMQP_PROPERTIES.into_iter().enumerate() {
        match name {
            _ if flags & (0x8000 >> at) == 0 => {}
            "headers" => headers = input.table(0)?,
            "delivery_mode" | "priority" => native.push((name, Value::U8(input.byte()?))),
            "timestamp" => {
                native.push((name, Value::Timestamp(u64::from_be_bytes(input.array()?))))
            }
            _ => native.push((name, input.short_string()?.into())),
        }
    }
    native.sort_by_key(|(name, _)| rank(name));
    Some(Properties { headers, native: native.into_iter().collect(), mended: input.mended })
}

/// Returns these properties without the headers in `names`. Returns `None` if they are malformed.
pub fn without_headers(bytes: &[u8], names: &[&str]) -> Option<Vec<u8>> {
    let mut input = Input { rest: bytes, mended: false };
    let flags = u16::from_be_bytes(input.array()?);
    let is_set = |at: usize| flags & (0x8000 >> at) != 0;
    for _ in (0..2).filter(|at| is_set(*at)) {
        input.short_string()?;
    }
    let before = &bytes[2..bytes.len() - input.rest.len()];
    let table = if is_set(2) { input.long_bytes()? } else { &[] };
    let (mut headers, mut kept) = (Input { rest: table, mended: false }, Vec::<u8>::new());
    while let field @ [_, ..] = headers.rest {
        let (name, _) = (headers.short_string()?, headers.value(0)?);
        if !names.contains(&name.as_str()) {
            kept.extend(&field[..field.len() - headers.rest.len()]);
        }
    }
    let (flags, size) = ((flags | 0x8000 >> 2).to_be_bytes(), (kept.len() as u32).to_be_bytes());
    Some([&flags[..], before, &size, &kept, input.rest].concat())
}

/// Reads a field table on its own.
pub fn read_table(bytes: &[u8]) -> Option<Fields> {
    Input { rest: bytes, mended: false }.table(0)
}

/// Returns a property's place in a dead letter. Stored fingerprints depend on this order.
pub fn rank(property: &str) -> Option<usize> {
    let texts = TEXT_PROPERTIES.iter().map(|(name, _)| *name);
    texts.chain(["delivery_mode", "priority", "timestamp"]).position(|name| name == property)
}

/// Puts `?` for the odd bytes of a short string that could not be sent again, and says whether it
/// did.
pub fn mend(text: &mut [u8]) -> bool {
    let flawed = text.contains(&0) || str::from_utf8(text).is_err();
    if flawed {
        text.iter_mut().filter(|byte| !matches!(byte, 1..0x80)).for_each(|byte| *byte = b'?');
    }
    flawed
}

struct Input<'a> {
    rest: &'a [u8],
    mended: bool,
}

impl<'a> Input<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn short_string(&mut self) -> Option<String> {
        let length = usize::from(self.byte()?);
        let mut text = self.rest.split_off(..length)?.to_vec();
        self.mended |= mend(&mut text);
        String::from_utf8(text).ok()
    }

    fn name(&mut self) -> Option<Name> {
        let (length, rest) = self.rest.split_first()?;
        let (text, rest) = rest.split_at_checked(usize::from(*length))?;
        let Some(name) = name_from_utf8(text).filter(|_| !text.contains(&0)) else {
            return self.short_string().map(Name::from);
        };
        self.rest = rest;
        Some(name)
    }

    fn long_bytes(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_be_bytes(self.array()?) as usize;
        self.rest.split_off(..length)
    }

    /// Returns the members of a table or an array.
    fn members<T>(
        &mut self,
        depth: usize,
        read: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let rest = self.long_bytes().filter(|_| depth <= MAX_NESTING)?;
        let (mut inner, mut members) = (Self { rest, mended: false }, Vec::new());
        while !inner.rest.is_empty() {
            members.push(read(&mut inner)?);
        }
        self.mended |= inner.mended;
        Some(members)
    }

    /// Reads a table. If a name is repeated, its last value counts.
    fn table(&mut self, depth: usize) -> Option<Fields> {
        let mut fields = self.members(depth, |input| Some((input.name()?, input.value(depth)?)))?;
        fields.reverse();
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields.dedup_by(|a, b| a.0 == b.0);
        Some(Fields(fields))
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        Some(match self.byte()? {
            b'V' => Value::Null,
            b't' => Value::Bool(self.byte()? != 0),
            b'b' => Value::I8(self.byte()?.cast_signed()),
            b'B' => Value::U8(self.byte()?),
            b's' | b'U' => Value::I16(i16::from_be_bytes(self.array()?)),
            b'u' => Value::U16(u16::from_be_bytes(self.array()?)),
            b'I' => Value::I32(i32::from_be_bytes(self.array()?)),
            b'i' => Value::U32(u32::from_be_bytes(self.array()?)),
            b'l' | b'L' => Value::I64(i64::from_be_bytes(self.array()?)),
            b'f' => Value::F32(f32::from_be_bytes(self.array()?)),
            b'd' => Value::F64(f64::from_be_bytes(self.array()?)),
            b'D' => {
                Value::Decimal { scale: self.byte()?, digits: u32::from_be_bytes(self.array()?) }
            }
            b'T' => Value::Timestamp(u64::from_be_bytes(self.array()?)),
            b'x' => Value::Bytes(self.long_bytes()?.into()),
            b'S' => Value::long_string(self.long_bytes()?),
            b'A' => Value::Array(self.members(depth + 1, |input| input.value(depth + 1))?),
            b'F' => Value::Table(self.table(depth + 1)?),
            _ => return None,
        })
    }
}

type Setter = fn(BasicProperties, ShortString) -> BasicProperties;

const TEXT_PROPERTIES: [(&str, Setter); 10] = [
    ("message_id", BasicProperties::with_message_id),
    ("correlation_id", BasicProperties::with_correlation_id),
    ("content_type", BasicProperties::with_content_type),
    ("content_encoding", BasicProperties::with_content_encoding),
    ("reply_to", BasicProperties::with_reply_to),
    ("type", BasicProperties::with_type),
    ("app_id", BasicProperties::with_app_id),
    ("user_id", BasicProperties::with_user_id),
    ("cluster_id", BasicProperties::with_cluster_id),
    ("expiration", BasicProperties::with_expiration),
];

/// Zero would be confirmed and then dropped.
pub fn is_lifetime(expiration: &str) -> bool {
    const TEN_YEARS_MS: u64 = 315_360_000_000;
    expiration.parse().is_ok_and(|ms: u64| (1..=TEN_YEARS_MS).contains(&ms))
}

/// Writes the properties. The result is exact for whatever [`properties_size`] accepts.
pub fn write_properties<'a>(
    native: impl Iterator<Item = (&'a str, &'a Value)>,
    start: BasicProperties,
) -> BasicProperties {
    native.fold(start, |properties, (name, value)| match (name, value) {
        ("delivery_mode", Value::U8(mode)) => properties.with_delivery_mode(*mode),
        ("priority", Value::U8(priority)) => properties.with_priority(*priority),
        ("timestamp", Value::Timestamp(seconds)) => properties.with_timestamp(*seconds),
        _ => match TEXT_PROPERTIES.iter().find(|(known, ..)| *known == name) {
            Some((.., set)) => set(properties, ShortString::truncated(value.to_text())),
            None => properties,
        },
    })
}

/// Returns the bytes that these take on the wire, or why RabbitMQ cannot carry them.
pub fn properties_size<'a>(
    mut native: impl Iterator<Item = (&'a str, &'a Value)>,
) -> Result<usize, String> {
    native.try_fold(2, |total, (name, value)| {
        let size = match value {
            Value::U8(_) => 1,
            Value::Timestamp(_) => 8,
            _ if !is_short_string(&value.to_text()) => {
                return Err(format!("its {name} is longer than 255 bytes or holds a NUL"));
            }
            _ if name == "expiration" && !is_lifetime(&value.to_text()) => {
                return Err("its expiration is zero or not valid, so it would not arrive".into());
            }
            _ => 1 + value.to_text().len(),
        };
        Ok(total + size)
    })
}

/// What a content header frame takes beside the properties.
pub const FRAME_OVERHEAD: usize = 20;

#[cfg(test)]
mod tests {
    use lapin::protocol::basic::gen_properties;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::PORTABLE_PROPERTIES;

    #[test]
    fn every_portable_property_has_a_place() {
        for portable in PORTABLE_PROPERTIES {
            assert!(TEXT_PROPERTIES.iter().any(|(name, ..)| *name == portable), "{portable}");
        }
    }

    #[test]
    fn every_property_is_read_as_lapin_writes_it() {
        let texts = TEXT_PROPERTIES.iter().map(|(name, _)| (*name, Value::from(*name)));
        let numbers = [
            ("delivery_mode", Value::U8(2)),
            ("priority", Value::U8(7)),
            ("timestamp", Value::Timestamp(1 << 40)),
        ];
        let native: Fields = texts.chain(numbers).collect();
        let written = write_properties(native.iter(), BasicProperties::default());
        let bytes: Vec<u8> = gen_properties(&written)(Vec::new().into()).unwrap().write;
        assert_eq!(read(&bytes), Some(Properties { native, ..Properties::default() }));
    }

    #[test]
    fn an_id_that_is_not_text_is_mended() {
        let properties = read(b"\x00\x80\x03a\xff\x00").unwrap();
        assert_eq!((properties.native.text("message_id"), properties.mended), (Some("a??"), true));
    }

    #[test]
    fn headers_are_sorted_and_the_last_of_a_name_counts() {
        let table = read_table(b"\0\0\0\x0c\x01bB\x01\x01aB\x02\x01bB\x03").unwrap();
        assert_eq!(table, Fields::from_iter([("a", Value::U8(2)), ("b", Value::U8(3))]));
    }

    #[test]
    fn deep_nesting_is_refused() {
        let nested = |levels| {
            let around = |inner: Vec<u8>, _| {
                [&(inner.len() as u32 + 2).to_be_bytes()[..], b"\0F", &inner].concat()
            };
            read_table(&(0..levels).fold(vec![0; 4], around))
        };
        assert!(nested(MAX_NESTING).is_some() && nested(MAX_NESTING + 1).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn whatever_strings_a_publisher_sent_can_be_read(
            id in prop::collection::vec(any::<u8>(), 0..40),
            name in prop::collection::vec(any::<u8>(), 0..40),
        ) {
            let short = |text: &[u8]| [&[text.len() as u8], text].concat();
            let table = [&(name.len() as u32 + 2).to_be_bytes()[..], &short(&name), b"V"].concat();
            let bytes = [&[0x20, 0x80][..], &table, &short(&id)].concat();
            prop_assert_eq!(read(&bytes).unwrap().native.text("message_id").unwrap().len(), id.len());
            prop_assert_eq!(read(&bytes[..bytes.len() - 1]), None);
        }
    }
}
