//! What a file holds, judged by its first lines.

use memchr::{memchr, memchr2};

use super::rows::RawRow;
use crate::archive::csv::cells::{Cells, Dialect};
use crate::archive::dumps::shape::{DASHBOARD_BODY, Keys, Shape, is_json_dump, near_miss};
use crate::archive::dumps::{dashboard_letter, json_letter};
use crate::archive::row::columns::Column;
use crate::archive::row::decode::{Decoder, Flaw};
use crate::archive::row::jsonl;
use crate::archive::row::table::Table;
use crate::model::DeadLetter;

#[derive(Debug, Clone, Copy)]
pub enum Layout {
    Csv(Table),
    JsonLines,
    /// RocketMQ Dashboard's export.
    Dashboard(Table),
    /// JSON whose records need not have a line each, and may be another tool's.
    Json,
}

impl Layout {
    pub fn table(&self) -> Option<&Table> {
        match self {
            Self::Csv(table) | Self::Dashboard(table) => Some(table),
            Self::JsonLines | Self::Json => None,
        }
    }

    pub fn line_end(&self) -> u8 {
        self.table().map_or(b'\n', |table| table.dialect.line_end)
    }

    /// Spreadsheets save an empty row as its separators.
    pub fn is_blank(&self, line: &[u8]) -> bool {
        let filler = |byte: &u8| {
            self.table().is_some_and(|table| *byte == table.dialect.separator || *byte == b'"')
        };
        line.iter().all(|byte| byte.is_ascii_whitespace() || filler(byte))
    }

    /// Decodes a row of the file called `file`. Returns `None` if the row is not meant to hold a
    /// message.
    pub fn letter(
        &self,
        row: &RawRow<'_>,
        file: &str,
        cells: &mut Cells,
        decoder: &mut Decoder,
    ) -> Result<Option<DeadLetter>, Flaw> {
        let RawRow { bytes, ended, .. } = *row;
        match self {
            Self::Csv(table) => table.letter(bytes, ended, cells, |row| row.letter(decoder)),
            Self::JsonLines => jsonl::letter(bytes, decoder).map(Some),
            Self::Dashboard(table) => {
                table.letter(bytes, ended, cells, |row| dashboard_letter(row, decoder))
            }
            Self::Json => {
                let letter = match row.damage {
                    Some(why) => Err(Flaw::of("", why.into())),
                    None => json_letter(bytes, file, decoder),
                };
                // One line may hold all the records.
                let number = row.number;
                letter
                    .map_err(|flaw| Flaw { why: format!("record {number}: {}", flaw.why), ..flaw })
            }
        }
    }
}

/// Returns the layout and the offset of the first row. `whole` says that `start` is the whole file.
pub fn recognise(start: &[u8], whole: bool) -> Result<(Layout, usize), String> {
    if let Some(what) = other_format(start) {
        return Err(what.to_owned());
    }
    let dump = || is_json_dump(start, whole).then_some(Ok((Layout::Json, 0)));
    let text = start.trim_ascii_start();
    let first_line = &text[..memchr(b'\n', text).unwrap_or(text.len())];
    let found =
        if matches!(text, [b'[' | b'{', ..]) && Keys::of(first_line).shape() != Some(Shape::Row) {
            dump().or_else(|| by_lines(start, whole))
        } else {
            by_lines(start, whole).or_else(dump)
        };
    found.unwrap_or_else(|| Err(near_miss(start).into()))
}

/// Looks for a CSV header or a row of JSON Lines.
fn by_lines(start: &[u8], whole: bool) -> Option<Result<(Layout, usize), String>> {
    /// Above the header there may be a title, notes and blank rows.
    const LINES_SEARCHED: usize = 200;
    let mut at = 0;
    for _ in 0..LINES_SEARCHED {
        let end = memchr2(b'\n', b'\r', &start[at..]).map_or(start.len(), |length| at + length);
        let (line_end, next) = match start[end..] {
            [b'\r', b'\n', ..] | [b'\r'] => (b'\n', start.len().min(end + 2)),
            [b'\r', b'\r', b'\n', ..] => (b'\n', end + 3),
            [line_end, ..] => (line_end, end + 1),
            [] => (b'\n', end),
        };
        let (line, ended) = (&start[at..end], next > end);
        if is_json_row(line, ended || whole) {
            return Some(Ok((Layout::JsonLines, 0)));
        }
        if let Some(table) = header(line, line_end, Column::Body.name()) {
            if whole && !ended && !table.has(Column::Envelope) {
                return Some(Err("it is cut short in its header".into()));
            }
            let dashboard = header(line, line_end, DASHBOARD_BODY);
            return Some(
                match dashboard.filter(|it| it.has(Column::Body) && !table.has(Column::Body)) {
                    Some(table) => table.check().map(|()| (Layout::Dashboard(table), next)),
                    None => table.check().map(|()| (Layout::Csv(table), next)),
                },
            );
        }
        at = next;
    }
    None
}

fn other_format(start: &[u8]) -> Option<&'static str> {
    Some(match start.trim_ascii_start() {
        [] => "it is empty",
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "it is a workbook or a zip file: save it as CSV UTF-8, or unpack it"
        }
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => "it is compressed twice: unpack it once",
        [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            "only gzip and zstd are read: unpack it"
        }
        [0, 1..=255, 0, 1..=255, ..] | [1..=255, 0, 1..=255, 0, ..] => {
            "it looks like UTF-16 without a byte order mark: save it as UTF-8"
        }
        _ => return None,
    })
}

fn is_json_row(line: &[u8], whole: bool) -> bool {
    let names_crc = || line.windows(4).any(|word| word.eq_ignore_ascii_case(b"crc\""));
    line.trim_ascii_start().starts_with(b"{")
        && (!whole || line.starts_with(b"{\"instanceId\"") || names_crc())
}

fn header(line: &[u8], line_end: u8, body_name: &'static str) -> Option<Table> {
    let dialects = b",;\t|".iter().map(|&separator| Dialect { separator, line_end });
    let tables = dialects.filter_map(|dialect| Table::of(line, dialect, body_name));
    tables.max_by_key(Table::known_columns).filter(|table| table.known_columns() >= 3)
}
