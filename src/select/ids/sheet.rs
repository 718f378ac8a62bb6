//! A table with a column of ids, as a spreadsheet saves it.

use std::io::Read;

use csv::{ByteRecord, ReaderBuilder, Terminator};

use crate::error::{Error, Result};

const ID_TITLES: [&str; 6] = ["id", "ids", "msgid", "msgids", "messageid", "messageids"];
const SEPARATORS: [u8; 4] = *b"|\t;,";

/// The line that holds a table's titles.
pub struct Header {
    /// The line begins at this byte.
    pub start: usize,
    pub separator: u8,
    line_end: u8,
    rows_above: u64,
}

impl Header {
    /// Finds the first line that has a title of ids and a separator.
    pub fn find(text: &[u8]) -> Option<Self> {
        let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
        let (mut found, mut start, mut rows_above) = (None, 0, 0);
        let mut is_in_a_cell = false;
        for line in text.split_inclusive(|byte| *byte == line_end) {
            let is_blank =
                line.iter().all(|it| it.is_ascii_whitespace() || SEPARATORS.contains(it));
            match separator_of(line) {
                Some(separator) => {
                    found = Some(Self { start, separator, line_end, rows_above });
                    // One cell alone, such as "Message IDs", may be a heading above the titles.
                    let cells = line.trim_ascii().split(|byte| *byte == separator);
                    if cells.filter(|cell| !cell.is_empty()).count() > 1 {
                        break;
                    }
                }
                None if found.is_some() && !is_blank => break,
                None => {}
            }
            let quotes = line.iter().filter(|byte| **byte == b'"').count();
            is_in_a_cell ^= quotes % 2 == 1 && (is_in_a_cell || line.starts_with(b"\""));
            // A spreadsheet obeys a first line such as `sep=;`, and does not show it.
            rows_above += u64::from(!is_in_a_cell && !line.starts_with(b"sep="));
            start += line.len();
        }
        found
    }
}

fn separator_of(line: &[u8]) -> Option<u8> {
    let cells = |separator: u8| line.split(move |byte| *byte == separator);
    let has_ids = |separator: &u8| {
        line.contains(separator)
            && cells(*separator).any(|cell| str::from_utf8(cell).is_ok_and(is_id_title))
    };
    SEPARATORS.into_iter().filter(has_ids).max_by_key(|separator| cells(*separator).count())
}

/// Files that were joined have a byte order mark in the middle.
pub fn trimmed(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

pub fn is_id_title(cell: &str) -> bool {
    let letters = trimmed(cell).chars().filter(|c| !" \u{a0}_-\":".contains(*c));
    let letters = letters.map(|c| c.to_ascii_lowercase());
    ID_TITLES.iter().any(|title| title.chars().eq(letters.clone()))
}

/// Drops what people vary when they type a title: case, spaces and punctuation.
pub fn plain(title: &str) -> String {
    title.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_remark(text: &str) -> bool {
    // psql ends a table with its count.
    let is_a_count =
        text.starts_with('(') && [" row)", " rows)"].iter().any(|it| text.ends_with(it));
    is_a_count || ["# ", "```", "sep="].iter().any(|start| text.starts_with(start))
}

pub struct Row {
    /// A spreadsheet shows this number beside it.
    pub number: u64,
    pub cells: Vec<String>,
    /// The titles stand again just above this row.
    pub starts_a_table: bool,
    /// This is the number of a `# remark` that follows the last row, and precedes any such titles.
    pub remark_above: Option<u64>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Fails if the row's cells run together because it has another separator than the titles.
    pub fn check_separator(&self) -> Result<()> {
        if self.cells.len() == 1 && self.cell(0).bytes().any(|it| SEPARATORS.contains(&it)) {
            let why = format!("row {} may have another separator than the titles", self.number);
            return Err(Error::usage(why).hint("separate its cells as the titles are separated"));
        }
        Ok(())
    }

    /// Markdown and psql draw a rule under the titles.
    fn is_empty_or_a_rule(&self) -> bool {
        let is_dashes = |cell: &String| cell.chars().all(|c| "-:+".contains(c));
        self.cells.iter().all(is_dashes)
    }
}

pub struct Sheet<'a> {
    pub titles: Vec<String>,
    reader: csv::Reader<Box<dyn Read + 'a>>,
    rows_above: u64,
    last_number: u64,
    line_breaks_in_cells: u64,
}

impl<'a> Sheet<'a> {
    /// `table` must begin with the line of `header`.
    pub fn open(header: &Header, table: impl Read + 'a) -> Result<Self> {
        // Rows are numbered by their line ends, so the last row needs one too.
        let table: Box<dyn Read> = Box::new(table.chain(std::io::repeat(header.line_end).take(1)));
        let reader = ReaderBuilder::new()
            .delimiter(header.separator)
            .terminator(Terminator::Any(header.line_end))
            .flexible(true)
            .has_headers(false)
            .from_reader(table);
        let mut sheet = Self {
            titles: Vec::new(),
            reader,
            rows_above: header.rows_above,
            last_number: header.rows_above,
            line_breaks_in_cells: 0,
        };
        sheet.titles = sheet.read_row()?.map(|row| row.cells).unwrap_or_default();
        Ok(sheet)
    }

    pub fn id_columns(&self) -> Vec<usize> {
        (0..self.titles.len()).filter(|column| is_id_title(&self.titles[*column])).collect()
    }

    /// Gives the next row that is not empty, a remark, or the titles over again.
    pub fn next_row(&mut self) -> Result<Option<Row>> {
        let (mut starts_a_table, mut remark_above) = (false, None);
        while let Some(row) = self.read_row()? {
            // Any other column's text may start as a remark does.
            let starts_with_id = self.titles.first().is_some_and(|title| is_id_title(title));
            let is_remark = is_remark(row.cell(0)) && (starts_with_id || row.filled_cells() == 1);
            if row.is_empty_or_a_rule() || is_remark {
                let is_a_heading = row.cell(0).starts_with('#') && !starts_a_table;
                remark_above = remark_above.or(is_a_heading.then_some(row.number));
                continue;
            }
            if !self.repeats_titles(&row)? {
                return Ok(Some(Row { starts_a_table, remark_above, ..row }));
            }
            starts_a_table = true;
        }
        Ok(None)
    }

    /// Fails on the titles of another table, whose rows would be read by the wrong columns.
    fn repeats_titles(&self, row: &Row) -> Result<bool> {
        let is_a_title =
            |cell: &String| !cell.is_empty() && !is_id_title(cell) && self.titles.contains(cell);
        let has_titles = self.id_columns().into_iter().any(|at| is_id_title(row.cell(at)))
            || (row.cells.iter().any(|it| is_id_title(it)) && row.cells.iter().any(is_a_title));
        if !has_titles {
            return Ok(false);
        }
        let name = |title: &str| if is_id_title(title) { "id".into() } else { plain(title) };
        let is_same =
            |at| name(row.cell(at)) == name(self.titles.get(at).map_or("", String::as_str));
        let is_a_heading = row.filled_cells() == 1;
        if is_a_heading || (0..row.cells.len().max(self.titles.len())).all(is_same) {
            return Ok(true);
        }
        Err(Error::usage(format!("row {} starts a table with other titles", row.number))
            .hint("give both tables the same columns in the same order, or a file each"))
    }

    /// Fails if a separator inside a cell may have pushed the row's cells into other columns.
    pub fn check_width(&self, row: &Row, counts_empty_cells: bool) -> Result<()> {
        let width = |cells: &[String]| cells.iter().rposition(|cell| !cell.is_empty());
        if width(&row.cells) > width(&self.titles)
            || (counts_empty_cells && row.cells.len() > self.titles.len())
        {
            return Err(Error::usage(format!("row {} has more cells than titles", row.number))
                .hint("put quotes around a cell that holds a separator, and title every column"));
        }
        Ok(())
    }

    fn read_row(&mut self) -> Result<Option<Row>> {
        let mut record = ByteRecord::new();
        if !self.reader.read_byte_record(&mut record).map_err(Error::usage)? {
            return Ok(None);
        }
        self.line_breaks_in_cells += memchr::memchr_iter(b'\n', record.as_slice()).count() as u64;
        // The reader skips empty lines, which a spreadsheet counts.
        let lines = self.reader.position().line() - 1 - self.line_breaks_in_cells;
        self.last_number = (self.rows_above + lines).max(self.last_number + 1);
        let cells = record.iter().map(|cell| trimmed(&String::from_utf8_lossy(cell)).to_owned());
        Ok(Some(Row {
            number: self.last_number,
            cells: cells.collect(),
            starts_a_table: false,
            remark_above: None,
        }))
    }
}

/// The CSV reader would take everything after an unclosed quote as one cell.
pub fn has_open_quote(table: &str, separator: char) -> bool {
    let (mut open, mut may_open) = (false, true);
    for c in table.chars() {
        (open, may_open) = match (c, open) {
            // A doubled quote closes the cell and opens it again.
            ('"', true) => (false, true),
            ('"', false) => (may_open, false),
            (_, true) => (true, false),
            (_, false) => (false, [separator, '\r', '\n'].contains(&c)),
        };
    }
    open
}
