//! A dead letter as a row.

use std::borrow::Cow;

use base64_simd::STANDARD as BASE64;
use serde::Serialize;

use super::columns::{COLUMNS, CRC_MASK, Column};
use super::envelope;
use crate::archive::csv::spreadsheet::{
    escape_cell, is_a_plain_word, looks_like_a_value, needs_quotes,
};
use crate::archive::format::Format;
use crate::archive::limits;
use crate::model::{DeadLetter, Fields, JsonOut, Quotes, Value};

const CSV_LINE_END: &str = "\r\n";

/// Returns the text that a file of this format starts with.
pub fn header(format: Format) -> String {
    match format {
        Format::Csv => COLUMNS.map(|(_, name)| name).join(",") + CSV_LINE_END,
        Format::JsonLines => String::new(),
    }
}

/// Appends the letter's row to `out`. If a reader would refuse the row, nothing is appended and the
/// error says why.
pub fn row(letter: &DeadLetter, format: Format, out: &mut Vec<u8>) -> Result<(), String> {
    let too_large =
        || format!("it is over an archive's limit of {} MiB a row", limits::ROW_BYTES >> 20);
    check_shape(&letter.headers)?;
    check_shape(&letter.native)?;
    if BASE64.encoded_length(letter.body.len()) > limits::ROW_BYTES {
        return Err(too_large());
    }
    let start = out.len();
    match format {
        Format::Csv => csv_row(letter, out),
        Format::JsonLines => json_row(letter, out),
    }
    if out.len() - start > limits::ROW_BYTES {
        out.truncate(start);
        return Err(too_large());
    }
    Ok(())
}

fn check_shape(fields: &Fields) -> Result<(), String> {
    /// Counts at least as many values as either the JSON or its tree of types has.
    fn fits(value: &Value, depth: usize, count: &mut usize) -> bool {
        *count += if matches!(value, Value::Tagged(..)) { 2 } else { 1 };
        let mut inner = |value| fits(value, depth + 1, count);
        depth <= limits::DEPTH
            && match value {
                Value::Array(items) => items.iter().all(inner),
                Value::Table(fields) => fields.iter().all(|(_, value)| inner(value)),
                Value::Tagged(_, value) => inner(value),
                _ => true,
            }
    }
    let mut count = 0;
    if !fields.iter().all(|(_, value)| fits(value, 1, &mut count)) {
        return Err(format!(
            "its headers nest deeper than an archive's limit of {}",
            limits::DEPTH
        ));
    }
    if count > limits::VALUES {
        return Err(format!("its headers pass an archive's limit of {} values", limits::VALUES));
    }
    Ok(())
}

fn crc(letter: &DeadLetter) -> u32 {
    crc32fast::hash(&letter.body) & CRC_MASK
}

fn json(value: &impl Serialize, out: &mut Vec<u8>) {
    JsonOut::new(out, Quotes::Single).serialized(value);
}

fn json_row(letter: &DeadLetter, out: &mut Vec<u8>) {
    for (column, name) in COLUMNS {
        out.extend(if column == Column::Instance { b"{\"" } else { b",\"" });
        out.extend(name.as_bytes());
        out.extend(b"\":");
        match column {
            Column::Instance => json(&letter.instance, out),
            Column::Topic => json(&letter.topic, out),
            Column::Id => json(&letter.id, out),
            Column::BornHost => json(&letter.born_host, out),
            Column::BornAt => json(&letter.born_at, out),
            Column::StoredAt => json(&letter.died_at, out),
            Column::Failures => json(&letter.failures, out),
            Column::Properties => JsonOut::new(out, Quotes::Single).fields(&letter.headers),
            Column::Body => {
                out.push(b'"');
                BASE64.encode_append(&letter.body, out);
                out.push(b'"');
            }
            Column::Crc => json(&crc(letter), out),
            Column::Envelope => envelope::write(letter, Format::JsonLines, out),
        }
    }
    out.extend(b"}\n");
}

fn csv_row(letter: &DeadLetter, out: &mut Vec<u8>) {
    for (column, _) in COLUMNS {
        match column {
            Column::Instance => text_cell(&letter.instance, out),
            Column::Topic => text_cell(&letter.topic, out),
            Column::Id => text_cell(&letter.id, out),
            Column::BornHost => text_cell(letter.born_host.as_deref().unwrap_or_default(), out),
            Column::BornAt => number_cell(letter.born_at, out),
            Column::StoredAt => number_cell(letter.died_at, out),
            Column::Failures => number_cell(letter.failures.map(i64::from), out),
            Column::Properties => {
                json_cell(out, |out| JsonOut::new(out, Quotes::Doubled).fields(&letter.headers));
            }
            Column::Body => body_cell(&letter.body, out),
            Column::Crc => number_cell(Some(crc(letter).into()), out),
            Column::Envelope => json_cell(out, |out| envelope::write(letter, Format::Csv, out)),
        }
        out.extend(if column == Column::Envelope { CSV_LINE_END } else { "," }.as_bytes());
    }
}

fn number_cell(number: Option<i64>, out: &mut Vec<u8>) {
    if let Some(number) = number {
        out.extend(escape_cell(itoa::Buffer::new().format(number)).as_bytes());
    }
}

fn text_cell(text: &str, out: &mut Vec<u8>) {
    if is_a_plain_word(text) {
        return out.extend(text.as_bytes());
    }
    // The envelope keeps the exact text.
    let unprintable = |c: char| c.is_control() && !matches!(c, '\t' | '\r' | '\n');
    let printable: Cow<str> = if text.contains(unprintable) {
        text.replace(unprintable, "\u{fffd}").into()
    } else {
        text.into()
    };
    let cell = escape_cell(&printable);
    match needs_quotes(&cell) {
        true => out.extend(["\"", &cell.replace('"', "\"\""), "\""].concat().as_bytes()),
        false => out.extend(cell.as_bytes()),
    }
}

fn json_cell(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    let start = out.len();
    write(out);
    if !out[start..].is_ascii() {
        escape_non_ascii(start, out);
    }
    out.push(b'"');
}

/// A spreadsheet that opens the file in another encoding changes such characters, and no CRC covers
/// them. In JSON they stand only inside strings.
fn escape_non_ascii(start: usize, out: &mut Vec<u8>) {
    for unit in String::from_utf8_lossy(&out.split_off(start)).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => out.push(byte),
            _ => out.extend(format!("\\u{unit:04x}").bytes()),
        }
    }
}

fn body_cell(body: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    BASE64.encode_append(body, out);
    if out.get(start) == Some(&b'+') || looks_like_a_value(&out[start..]) {
        out.insert(start, b'\'');
    }
}
