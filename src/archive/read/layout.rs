//! What a file holds, judged by its first lines.

use memchr::memchr2;

use crate::archive::csv::cells::Dialect;
use crate::archive::row::columns::Column;
use crate::archive::row::table::Table;

#[derive(Debug, Clone, Copy)]
pub enum Layout {
    Csv(Table),
    JsonLines,
}

impl Layout {
    pub fn line_end(&self) -> u8 {
        match self {
            Self::Csv(table) => table.dialect.line_end,
            Self::JsonLines => b'\n',
        }
    }

    /// Spreadsheets save an empty row as its separators.
    pub fn is_blank(&self, line: &[u8]) -> bool {
        let filler = |byte: &u8| match self {
            Self::Csv(table) => *byte == table.dialect.separator || *byte == b'"',
            Self::JsonLines => false,
        };
        line.iter().all(|byte| byte.is_ascii_whitespace() || filler(byte))
    }
}

/// Returns the layout and the offset of the first row. `whole` says that `start` is the whole file.
pub fn recognise(start: &[u8], whole: bool) -> Result<(Layout, usize), String> {
    /// Above the header there may be a title, notes and blank rows.
    const LINES_SEARCHED: usize = 200;
    if let Some(what) = other_format(start) {
        return Err(what.to_owned());
    }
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
            return Ok((Layout::JsonLines, 0));
        }
        if let Some(table) = header(line, line_end) {
            if whole && !ended && !table.has(Column::Envelope) {
                return Err("it is cut short in its header".into());
            }
            return table.check().map(|()| (Layout::Csv(table), next));
        }
        at = next;
    }
    Err("it has neither a CSV header nor JSON lines that name msgId, properties, body and bodyCRC"
        .into())
}

fn other_format(start: &[u8]) -> Option<&'static str> {
    Some(match start.trim_ascii_start() {
        [] => "it is empty",
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            "it is a workbook or a zip file: save it as CSV, or unpack it"
        }
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => "it is compressed twice: unpack it once",
        [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            "only gzip and zstd are read: unpack it"
        }
        [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'{' | b']', ..]) => {
            "it is a JSON array, not one object per line: convert it with jq -c '.[]'"
        }
        [b'{', b'\r' | b'\n', ..] => {
            "it is indented JSON, not one object per line: convert it with jq -c ."
        }
        _ => return None,
    })
}

fn is_json_row(line: &[u8], whole: bool) -> bool {
    let names_crc = || line.windows(4).any(|word| word.eq_ignore_ascii_case(b"crc\""));
    line.trim_ascii_start().starts_with(b"{")
        && (!whole || line.starts_with(b"{\"instanceId\"") || names_crc())
}

fn header(line: &[u8], line_end: u8) -> Option<Table> {
    let tables =
        b",;\t|".iter().filter_map(|&separator| Table::of(line, Dialect { separator, line_end }));
    tables.max_by_key(Table::known_columns).filter(|table| table.known_columns() >= 3)
}
