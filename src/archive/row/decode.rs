//! A row's cells as a dead letter.

use base64_simd::STANDARD as BASE64;
use jiff::tz::TimeZone;
use serde_json::value::RawValue;

use super::columns::{CRC_MASK, Column};
use super::envelope::{Envelope, Spelling, Whole};
use super::{json, types};
use crate::archive::csv::numbers::{self, as_millis};
use crate::model::{Caveat, DeadLetter, Fields, Millis, REDACTED_HEADER, Value};

/// The cells of either format. An absent number is empty.
pub struct RowCells<'a> {
    pub instance: &'a str,
    pub topic: &'a str,
    pub id: &'a str,
    pub born_host: Option<&'a str>,
    pub born_at: &'a str,
    pub stored_at: &'a str,
    pub failures: &'a str,
    pub properties: Option<Fields>,
    pub body: &'a [u8],
    pub crc: &'a str,
    pub envelope: &'a str,
}

/// The reason why a row cannot be read as a dead letter.
pub struct Flaw {
    pub id: Option<String>,
    pub why: String,
}

impl Flaw {
    pub fn of(id: &str, why: String) -> Self {
        Self { id: (!id.is_empty()).then(|| format!("{id:.200}")), why }
    }
}

#[derive(Default)]
pub struct Decoder {
    header_types: LastTypes,
    native_types: LastTypes,
    /// This warns of a cell whose value could not be read. The message itself is still read.
    pub doubt: Option<String>,
    local: Option<TimeZone>,
}

impl Decoder {
    pub fn letter(&mut self, row: RowCells<'_>) -> Result<DeadLetter, String> {
        let mut envelope = match row.envelope.trim_ascii() {
            "" => None,
            text => Some(Envelope::parse(text)?),
        };
        let body = checked_body(row.body, row.crc)?;
        let exact =
            envelope.as_mut().and_then(|envelope| envelope.exact.take()).unwrap_or_default();
        if envelope.is_some() && row.properties.is_none() {
            return Err("properties was emptied; write {} to send no headers".into());
        }
        // JSON Lines has no copy of a plain number of milliseconds, however odd a time it is.
        let own = |cell: &str, copy: Option<Whole>| match copy {
            Some(at) => Some(at.value),
            None => cell.parse().ok().filter(|at| envelope.is_some() && as_millis(*at) == *at),
        };
        let mut letter = DeadLetter {
            instance: exact.instance_id.unwrap_or_else(|| row.instance.to_owned()),
            topic: exact.topic.unwrap_or_else(|| row.topic.to_owned()),
            id: exact.msg_id.unwrap_or_else(|| row.id.to_owned()),
            born_host: exact.born_host.or_else(|| row.born_host.map(str::to_owned)),
            born_at: self.time(Column::BornAt, row.born_at, own(row.born_at, exact.born)),
            died_at: self.time(Column::StoredAt, row.stored_at, own(row.stored_at, exact.stored)),
            failures: self.failures(row.failures),
            headers: row.properties.unwrap_or_default(),
            body: body.into(),
            ..DeadLetter::default()
        };
        match envelope {
            Some(envelope) => self.unpack(envelope, &mut letter)?,
            None if letter.id.is_empty() => letter.id = crate::model::content_id(&letter),
            None => {}
        }
        if letter.headers.get(REDACTED_HEADER).is_some() {
            letter.caveat = Some(Caveat::redacted());
        }
        Ok(letter)
    }

    fn unpack(&mut self, envelope: Envelope<'_>, letter: &mut DeadLetter) -> Result<(), String> {
        letter.broker = envelope.broker;
        letter.dlq = envelope.dlq;
        letter.record = envelope.record;
        letter.former_id = envelope.former_id;
        letter.group = envelope.group;
        letter.routing_key = envelope.routing_key;
        letter.reason = envelope.reason;
        letter.error = envelope.error;
        letter.expires_at = envelope.expires_at.map(|at| at.value);
        letter.caveat = envelope.caveat;
        letter.native = envelope.native.map(|native| native.0).unwrap_or_default();
        // The version shows what a tool has done to every number in the row.
        match envelope.v.spelling {
            Spelling::Integer => {}
            Spelling::Float => {
                let fields = letter.headers.0.iter_mut().chain(&mut letter.native.0);
                fields.for_each(|(_, value)| types::restore_integers(value));
            }
            Spelling::Text => {
                let doubt = "a tool has put the numbers in quotes, so headers that were 64-bit \
                             integers or doubles count as text";
                self.doubt = Some(doubt.into());
            }
        }
        self.header_types.restore(&mut letter.headers, envelope.types)?;
        self.native_types.restore(&mut letter.native, envelope.native_types)
    }

    pub fn time(&mut self, column: Column, cell: &str, exact: Option<Millis>) -> Option<Millis> {
        if cell.trim_ascii().is_empty() {
            return None;
        }
        if exact.is_some() && numbers::whole(cell) == exact {
            return exact;
        }
        let local = self.local.get_or_insert_with(TimeZone::system);
        match (numbers::instant(cell, local), exact) {
            (Ok(_), Some(exact)) if numbers::stands_for(cell, exact, local) => Some(exact),
            (Ok(at), _) | (Err(_), Some(at)) => Some(at),
            (Err(why), None) => {
                let fix = "epoch milliseconds, or a date such as 2026-01-31 23:59:00";
                self.doubt(column, cell, why, fix);
                None
            }
        }
    }

    pub fn failures(&mut self, cell: &str) -> Option<u32> {
        let count = numbers::whole(cell).and_then(|count| count.try_into().ok());
        if count.is_none() && !cell.trim_ascii().is_empty() {
            self.doubt(Column::Failures, cell, "is not a count", "a whole number");
        }
        count
    }

    fn doubt(&mut self, column: Column, cell: &str, why: &str, fix: &str) {
        let (name, cell) = (column.name(), format!("{cell:.40}"));
        self.doubt =
            Some(format!("{name} {cell:?} {why}, so such cells count as unknown; write {fix}"));
    }
}

/// The last tree of types that was parsed. It is kept because most rows have the same types as the
/// row before.
#[derive(Default)]
struct LastTypes {
    text: String,
    tree: Fields,
}

impl LastTypes {
    fn restore(&mut self, fields: &mut Fields, types: Option<&RawValue>) -> Result<(), String> {
        let Some(text) = types.map(RawValue::get) else { return Ok(()) };
        if text != self.text {
            self.tree = object("the envelope's types", text)?.unwrap_or_default();
            text.clone_into(&mut self.text);
        }
        types::restore(fields, &self.tree)
    }
}

/// Parses a JSON object, or returns `None` for a blank cell. `what` names the cell in errors.
pub fn object(what: &str, text: &str) -> Result<Option<Fields>, String> {
    if text.trim_ascii().is_empty() {
        return Ok(None);
    }
    match serde_json::from_str(text) {
        Ok(json::Plain(Value::Table(fields))) => Ok(Some(fields)),
        Ok(_) => Err(format!("{what} is not a JSON object")),
        Err(error) => {
            let why = format!("{what} is not valid JSON: {}", json::complaint(&error));
            Err(why + cell_limit_note(text.chars().count()))
        }
    }
}

fn checked_body(cell: &[u8], crc: &str) -> Result<Vec<u8>, String> {
    let note = cell_limit_note(cell.len());
    let text = cell.strip_prefix(b"'").unwrap_or(cell);
    let body = BASE64.decode_to_vec(text).or_else(|_| base64_simd::forgiving_decode_to_vec(text));
    let body =
        body.map_err(|_| format!("the body is not base64, so it cannot match bodyCRC{note}"))?;
    let Some(stated) = numbers::whole(crc) else {
        return Err(format!("bodyCRC {:?} is not a whole number", format!("{crc:.40}")));
    };
    let actual = crc32fast::hash(&body);
    // Java prints the unmasked value with a sign.
    let spellings = [(actual & CRC_MASK).into(), actual.into(), actual.cast_signed().into()];
    if spellings.contains(&stated) {
        return Ok(body);
    }
    let note = if note.is_empty() { "; it was cut or changed" } else { note };
    Err(format!("the body's CRC is {}, but bodyCRC says {stated}{note}", spellings[0]))
}

fn cell_limit_note(characters: usize) -> &'static str {
    // These are the cell limits of Excel, Google Sheets and LibreOffice. Some versions stop a few
    // characters early.
    let at = |limit: usize| (limit - 8..=limit + 1).contains(&characters);
    if [32_767, 50_000, 65_535].into_iter().any(at) {
        "; a spreadsheet cut it at its cell limit, so use the file as it was exported"
    } else {
        ""
    }
}
