//! The stamps in a Symfony envelope that PHP has serialized, as Messenger does by default. The text
//! is only read as data.

use std::ops::Range;

use base64_simd::STANDARD as BASE64;

use crate::model::{DeadLetter, Fields, Value};

const START: &[u8] = br#"O:36:\"Symfony\\Component\\Messenger\\Envelope\""#;
/// Symfony uses base64 if the text is not UTF-8.
const START_IN_BASE64: &[u8] = b"TzozNjpcIlN5bWZvbnlc";
/// With this before its class, a stamp has the name that Symfony's other serializer gives it.
const PREFIX: &str = "X-Message-Stamp-";
const MAX_DEPTH: usize = 256;

pub fn stamps(letter: &DeadLetter) -> Option<Fields> {
    let text = serialized(&letter.body)?;
    Some(Parser::run(&text)?.stamps.into_iter().map(|stamp| (stamp.name, stamp.value)).collect())
}

pub fn remove_stamps(letter: &mut DeadLetter, names: &[&str]) -> Result<(), String> {
    let text = serialized(&letter.body).and_then(|text| without(&text, names));
    let text =
        text.ok_or("Symfony's stamps cannot be taken out of it; use messenger:failed:retry")?;
    let mut escaped = Vec::with_capacity(letter.body.len());
    for byte in text {
        match byte {
            0 => escaped.extend(br"\0"),
            b'\'' | b'"' | b'\\' => escaped.extend([b'\\', byte]),
            _ => escaped.push(byte),
        }
    }
    letter.body = match str::from_utf8(&escaped) {
        Ok(_) => escaped.into(),
        Err(_) => BASE64.encode_to_string(escaped).into(),
    };
    Ok(())
}

/// Undoes base64, and PHP's `addslashes`.
fn serialized(body: &[u8]) -> Option<Vec<u8>> {
    if body.starts_with(START_IN_BASE64) {
        return serialized(&BASE64.decode_to_vec(body).ok()?);
    }
    let mut bytes = body.starts_with(START).then(|| body.iter().copied())?;
    let unescaped = || match bytes.next()? {
        b'\\' => bytes.next().map(|byte| if byte == b'0' { 0 } else { byte }),
        byte => Some(byte),
    };
    Some(std::iter::from_fn(unescaped).collect())
}

/// PHP refers to an earlier value by its place among all values, so references are numbered anew.
fn without(text: &[u8], names: &[&str]) -> Option<Vec<u8>> {
    let Parser { stamps, count, references, has_hidden_values, .. } = Parser::run(text)?;
    let (gone, kept): (Vec<_>, Vec<_>) = stamps.iter().partition(|it| names.contains(&&*it.name));
    let mut changes = vec![(count, kept.len().to_string())];
    changes.extend(gone.iter().map(|stamp| (stamp.bytes.clone(), String::new())));
    for (digits, place) in references {
        if gone.iter().any(|stamp| stamp.bytes.contains(&digits.start)) {
            continue;
        }
        if has_hidden_values || gone.iter().any(|stamp| stamp.places.contains(&place)) {
            return None;
        }
        let before = gone.iter().filter(|stamp| stamp.places.end <= place);
        let fewer: usize = before.map(|stamp| stamp.places.len()).sum();
        changes.push((digits, (place - fewer).to_string()));
    }
    changes.sort_by_key(|(bytes, _)| bytes.start);
    let (mut changed, mut from) = (Vec::with_capacity(text.len()), 0);
    for (bytes, new) in changes {
        changed.extend(text.get(from..bytes.start)?.iter().chain(new.as_bytes()));
        from = bytes.end;
    }
    changed.extend(&text[from..]);
    Some(changed)
}

/// All the stamps of one class.
struct Stamps {
    name: String,
    value: Value,
    bytes: Range<usize>,
    /// The places that its values have among all values, counted from one.
    places: Range<usize>,
}

#[derive(Default)]
struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    values: usize,
    stamps: Vec<Stamps>,
    /// The digits that count `stamps`.
    count: Range<usize>,
    /// The digits of each reference, and the place that they name.
    references: Vec<(Range<usize>, usize)>,
    /// A class has serialized itself, with values that cannot be counted here.
    has_hidden_values: bool,
}

impl<'a> Parser<'a> {
    fn run(text: &'a [u8]) -> Option<Self> {
        let mut parser = Self { text, ..Self::default() };
        parser.value(0, "")?;
        (!parser.count.is_empty()).then_some(parser)
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.text.get(self.at..)?.get(..length)?;
        self.at += length;
        Some(taken)
    }

    /// Takes the text up to the next `:` or `;`, and skips that.
    fn word(&mut self) -> Option<&'a str> {
        let length = self.text.get(self.at..)?.iter().position(|byte| b":;".contains(byte))?;
        str::from_utf8(&self.take(length + 1)?[..length]).ok()
    }

    fn number(&mut self) -> Option<(Range<usize>, usize)> {
        let (start, number) = (self.at, self.word()?.parse().ok()?);
        Some((start..self.at - 1, number))
    }

    /// Takes a length, and that many bytes with one delimiter before and after.
    fn counted(&mut self) -> Option<&'a [u8]> {
        let (_, length) = self.number()?;
        self.take(length.checked_add(2)?)?.get(1..length + 1)
    }

    fn string(&mut self) -> Option<String> {
        let string = String::from_utf8_lossy(self.counted()?).into_owned();
        self.take(1).map(|_| string)
    }

    /// A private property has its class before its name, between NULs.
    fn key(&mut self) -> Option<String> {
        match self.word()? {
            "i" => self.word().map(str::to_owned),
            "s" => self.string()?.rsplit('\0').next().map(str::to_owned),
            _ => None,
        }
    }

    fn value(&mut self, depth: usize, key: &str) -> Option<Value> {
        let kind = self.word().filter(|_| depth < MAX_DEPTH)?;
        self.values += usize::from(kind != "R");
        Some(match kind {
            "N" => Value::Null,
            "b" | "i" | "d" => self.word()?.into(),
            "s" | "E" => self.string()?.into(),
            "r" | "R" => {
                let reference = self.number()?;
                self.references.push(reference);
                Value::Null
            }
            "a" => {
                let members = self.members(depth, depth == 1 && key == "stamps")?;
                Value::Array(members.0.into_iter().map(|(_, value)| value).collect())
            }
            "O" => {
                self.string()?;
                let object = self.members(depth, false)?;
                match (object.text("date"), object.text("timezone")) {
                    (Some(date), Some(zone)) => format!("{date}[{zone}]").into(),
                    _ => Value::Table(object),
                }
            }
            "C" => {
                self.string()?;
                self.has_hidden_values |= self.counted()?.contains(&b';');
                Value::Null
            }
            _ => return None,
        })
    }

    fn members(&mut self, depth: usize, are_stamps: bool) -> Option<Fields> {
        let (digits, count) = self.number()?;
        let mut members = Fields::default();
        self.take(1)?;
        for _ in 0..count {
            let (start, first) = (self.at, self.values + 1);
            let key = self.key()?;
            let value = self.value(depth + 1, &key)?;
            if are_stamps {
                let (bytes, places) = (start..self.at, first..self.values + 1);
                self.stamps.push(Stamps { name: [PREFIX, &key].concat(), value, bytes, places });
            } else {
                members.0.push((key.into(), value));
            }
        }
        if are_stamps {
            self.count = digits;
        }
        (self.take(1)? == b"}").then_some(members)
    }
}
