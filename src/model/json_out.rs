//! Values to JSON, several times faster than serde writes them. In a CSV cell, each quote is doubled
//! as it is written, which spares a second pass.

use serde::Serialize;

use super::{Fields, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quotes {
    Single,
    Doubled,
}

pub struct JsonOut<'a> {
    out: &'a mut Vec<u8>,
    quotes: Quotes,
}

impl<'a> JsonOut<'a> {
    pub fn new(out: &'a mut Vec<u8>, quotes: Quotes) -> Self {
        Self { out, quotes }
    }

    #[inline]
    pub fn raw(&mut self, json: &str) {
        self.out.extend_from_slice(json.as_bytes());
    }

    #[inline]
    fn quote(&mut self) {
        match self.quotes {
            Quotes::Doubled => self.raw("\"\""),
            Quotes::Single => self.raw("\""),
        }
    }

    /// `text` must need no escapes.
    #[inline]
    pub fn word(&mut self, text: &str) {
        self.quote();
        self.raw(text);
        self.quote();
    }

    pub fn text(&mut self, text: &str) {
        const SHORT: usize = 128;
        if text.len() <= SHORT && !needs_escapes(text.as_bytes()) {
            return self.word(text);
        }
        let start = self.out.len();
        if self.quotes == Quotes::Doubled && memchr::memchr(b'"', text.as_bytes()).is_none() {
            self.raw("\"");
            json_escape_simd::escape_into(text, self.out);
            return self.raw("\"");
        }
        json_escape_simd::escape_into(text, self.out);
        self.double_quotes_from(start);
    }

    pub fn number(&mut self, number: impl itoa::Integer) {
        self.raw(itoa::Buffer::new().format(number));
    }

    pub fn serialized(&mut self, value: &impl Serialize) {
        let start = self.out.len();
        // These types always serialize, and writing to memory cannot fail.
        _ = serde_json::to_writer(&mut *self.out, value);
        self.double_quotes_from(start);
    }

    fn double_quotes_from(&mut self, start: usize) {
        if self.quotes == Quotes::Doubled {
            let end = self.out.len();
            for at in start..end {
                let byte = self.out[at];
                self.out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
            }
            self.out.drain(start..end);
        }
    }

    /// Starts a member of the open object. `name` must need no escapes.
    #[inline]
    pub fn member(&mut self, name: &str) -> &mut Self {
        self.comma();
        self.word(name);
        self.raw(":");
        self
    }

    /// Starts a member with any name.
    pub fn field(&mut self, name: &str) -> &mut Self {
        self.comma();
        self.text(name);
        self.raw(":");
        self
    }

    /// No value ends in an opening bracket, so after one this is the first.
    #[inline]
    fn comma(&mut self) {
        if !matches!(self.out.last(), Some(b'{' | b'[')) {
            self.raw(",");
        }
    }

    pub fn fields(&mut self, fields: &Fields) {
        self.raw("{");
        fields.iter().for_each(|(name, value)| self.field(name).value(value));
        self.raw("}");
    }

    pub fn value(&mut self, value: &Value) {
        match value.untagged() {
            Value::Text(text) => self.text(text),
            Value::Table(fields) => self.fields(fields),
            Value::Array(items) => {
                self.raw("[");
                for item in items {
                    self.comma();
                    self.value(item);
                }
                self.raw("]");
            }
            scalar => match scalar.as_i64() {
                Some(number) => self.number(number),
                None => self.serialized(scalar),
            },
        }
    }
}

/// The compiler tests a whole block at once, so the last block overlaps the one before it.
fn needs_escapes(text: &[u8]) -> bool {
    fn any_in(bytes: &[u8]) -> bool {
        bytes.iter().fold(false, |any, &it| any | (it < b' ') | (it == b'"') | (it == b'\\'))
    }
    fn by_blocks<const SIZE: usize>(text: &[u8]) -> Option<bool> {
        let last = text.last_chunk::<SIZE>()?;
        Some(any_in(last) || text.as_chunks::<SIZE>().0.iter().any(|block| any_in(block)))
    }
    by_blocks::<16>(text).or_else(|| by_blocks::<8>(text)).unwrap_or_else(|| any_in(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_written_as_serde_writes_them() {
        let odd = ('\0'..='\u{80}').chain(['é', '\u{2028}', '🙂']);
        let sides = |n| [(0, 0), (0, 9), (9, 0), (0, 20), (20, 0), (70, 70), (n % 70, n % 37)];
        let cases = odd.enumerate().flat_map(|(n, odd)| sides(n).map(|it| (odd, it)));
        for (odd, (before, after)) in cases {
            let text = format!("{}{odd}{}", "a".repeat(before), "b".repeat(after));
            let scalars = [Value::U64(u64::MAX), Value::F32(0.1), Value::Bytes(vec![1])];
            let nested = [text.as_str().into(), Value::Null, Value::Table(Fields::default())];
            let nested = Value::Array([scalars, nested].concat());
            let fields = Fields::from_iter([(&*text, text.as_str().into()), ("", nested)]);
            let written = |quotes| {
                let mut out = Vec::new();
                JsonOut::new(&mut out, quotes).fields(&fields);
                String::from_utf8(out).unwrap()
            };
            let plain = serde_json::to_string(&fields).unwrap();
            assert_eq!(written(Quotes::Single), plain);
            assert_eq!(written(Quotes::Doubled), plain.replace('"', "\"\""));
        }
    }
}
