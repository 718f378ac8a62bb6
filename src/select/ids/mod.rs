//! Lists of ids, as people paste them from a ticket or save them from a spreadsheet.

mod marks;
mod quota;
mod sheet;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

pub use self::marks::RowChoice;
use self::marks::is_our_column;
pub use self::quota::MarkedRows;
use self::sheet::{Header, Sheet, has_open_quote, is_id_title, is_remark, plain, trimmed};
use crate::archive::{decompressed, unescape_sheet_cell};
use crate::error::{Error, Result};
use crate::text;

/// An archive's titles are within this many bytes of its start.
const HEAD_BYTES: u64 = 512 << 10;
pub const TELL_THEM_APART: &str = "to tell them apart, mark an export and give it to --only";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ListedId {
    pub id: String,
    /// A table with a `dlq` column means the message in that DLQ alone.
    pub dlq: Option<String>,
}

/// Reads one id a line, or a table with a column of ids. Blank lines, `# comments`, a heading, code
/// fences, and the quotes and empty cells that a spreadsheet adds are dropped.
pub fn parse_id_list(text: &str, choice: &RowChoice) -> Result<Vec<ListedId>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.trim_start_matches(['[', ' ', '\n']).starts_with("{\"") {
        return Err(Error::usage("it is JSON").hint("write the list with `query --format csv`"));
    }
    let header = Header::find(text.as_bytes());
    let (above, table) = text.split_at(header.as_ref().map_or(text.len(), |it| it.start));
    let mut ids = match (choice, &header) {
        (RowChoice::MarkedIn(_), None) => {
            return Err(Error::usage("it is no table with a column of ids")
                .hint("--marked needs a row of titles, one of which is id"));
        }
        (RowChoice::MarkedIn(_), Some(_)) => Vec::new(),
        // A spreadsheet pads a heading with empty cells.
        (_, Some(header)) => {
            one_a_line(above.lines().filter(|line| !line.ends_with(char::from(header.separator))))?
        }
        (_, None) => one_a_line(above.lines())?,
    };
    if let Some(header) = header {
        start_list(&mut ids)?;
        ids.extend(id_column(&header, table, choice)?);
    }
    // No ids must never come to mean every id.
    if ids.is_empty() {
        return Err(Error::usage("it lists none").hint("give one id a line"));
    }
    Ok(ids)
}

fn one_a_line<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Vec<ListedId>> {
    let (mut ids, mut is_a_column) = (Vec::new(), false);
    for line in lines {
        let cell = trimmed(line).trim_matches(|c: char| c.is_whitespace() || c == ',' || c == ';');
        if unquoted(cell).is_empty() || is_remark(cell) {
            continue;
        }
        match cell {
            cell if is_id_title(cell) => {
                start_list(&mut ids)?;
                is_a_column = true;
            }
            cell if is_a_column => {
                ids.push(ListedId { id: unescape_sheet_cell(&unquoted(cell)).into(), dlq: None })
            }
            cell => ids.push(ListedId { id: unquoted(cell), dlq: None }),
        }
    }
    Ok(ids)
}

/// Such a heading may well say that the ids below it are not meant.
fn second_heading(place: &str) -> Error {
    Error::usage(format!("{place} is the heading of a second list"))
        .hint("leave in the file only the ids that you mean, under one heading")
}

/// Sentences above a column's title are a heading. Anything else there is a list of its own.
fn start_list(above: &mut Vec<ListedId>) -> Result<()> {
    if above.iter().all(|listed| is_a_sentence(&listed.id)) {
        above.clear();
        return Ok(());
    }
    let heading = above.last().map(|last| &*last.id).filter(|it| is_a_sentence(it));
    heading.map_or(Ok(()), |heading| Err(second_heading(&format!("{heading:?}"))))
}

fn is_a_sentence(text: &str) -> bool {
    text.contains(' ') || text.ends_with(':')
}

fn unquoted(cell: &str) -> String {
    match cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\"").trim().to_owned(),
        None => cell.to_owned(),
    }
}

fn id_column(header: &Header, table: &str, choice: &RowChoice) -> Result<Vec<ListedId>> {
    if has_open_quote(table, header.separator.into()) {
        return Err(Error::usage("it is a table, and a cell opens a quote that is never closed"));
    }
    let mut sheet = Sheet::open(header, table.as_bytes())?;
    let [column] = sheet.id_columns()[..] else {
        return Err(Error::usage("it is a table, and it is unclear which column has the ids")
            .hint("title one column id"));
    };
    let dlqs = sheet.titles.iter().position(|title| plain(title) == "dlq");
    let has_marks = matches!(choice, RowChoice::MarkedIn(_));
    let (mut ids, mut first_rows) = (Vec::new(), HashMap::new());
    let (mut heading, width) = (None, sheet.titles.len());
    choice.apply(&mut sheet, |row, is_chosen| {
        let cell = |column| Some(unescape_sheet_cell(row.cell(column))).filter(|it| !it.is_empty());
        // Only in Markdown is a line that starts with # a heading, and not a comment.
        let above = heading.or(row.remark_above.filter(|_| header.separator == b'|'));
        if let Some(number) = above.filter(|_| row.starts_a_table && !has_marks) {
            return Err(second_heading(&format!("row {number}")));
        }
        let is_a_heading = row.filled_cells() == 1
            && (row.cells.len() < width || cell(column).is_none_or(is_a_sentence));
        heading = is_a_heading.then_some(row.number);
        let Some(id) = cell(column) else {
            // A spreadsheet pads its rows, so this one was typed, and may well hold an id.
            if row.cells.len() <= column {
                let why =
                    format!("row {} has too few cells to reach the column of ids", row.number);
                return Err(Error::usage(why).hint("give it a cell for each title, or delete it"));
            }
            return match has_marks && is_chosen {
                true => Err(Error::usage(format!("row {} is marked, but has no id", row.number))),
                false => Ok(()),
            };
        };
        let listed = ListedId { id: id.to_owned(), dlq: dlqs.and_then(cell).map(str::to_owned) };
        if has_marks {
            let (first, was_chosen) =
                *first_rows.entry(listed.clone()).or_insert((row.number, is_chosen));
            if was_chosen != is_chosen {
                return Err(marked_differently(id, first, row.number));
            }
        }
        ids.extend(is_chosen.then_some(listed));
        Ok(())
    })?;
    Ok(ids)
}

fn marked_differently(id: &str, first: u64, second: u64) -> Error {
    Error::usage(format!("rows {first} and {second} share the id {id:?}, but only one is marked"))
        .hint(format!("mark both or neither; {TELL_THEM_APART}"))
}

/// Says of each row of an archive whether it is chosen. It gives `None` if all are.
pub fn chosen_rows(path: &Path, choice: &RowChoice) -> Result<Option<Vec<bool>>> {
    let mut archive: Box<dyn Read> = Box::new(std::io::empty());
    if path.is_file() {
        let file = BufReader::new(File::open(path).map_err(Error::failed)?);
        archive = Box::new(text::decoded(decompressed(file).map_err(Error::failed)?));
    }
    let mut head = Vec::new();
    // The archive's own reader reports damage, and says where it is.
    _ = archive.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
    let is_json = matches!(head.trim_ascii_start(), [b'{' | b'[', ..]);
    let sheet = Header::find(&head).filter(|_| !is_json);
    let sheet = sheet.map(|header| Sheet::open(&header, head[header.start..].chain(archive)));
    let mut sheet = match (sheet.transpose()?, choice) {
        (Some(sheet), RowChoice::MarkedIn(_)) => sheet,
        (None, RowChoice::MarkedIn(_)) => {
            return Err(Error::usage("it is no CSV file, so it has no column of marks"));
        }
        (Some(sheet), RowChoice::AllUnlessMarked)
            if !sheet.titles.iter().all(|it| is_our_column(it) && plain(it) != "resent") =>
        {
            sheet
        }
        _ => return Ok(None),
    };
    let mut chosen = Vec::new();
    choice.apply(&mut sheet, |_, is_chosen| {
        chosen.push(is_chosen);
        Ok(())
    })?;
    Ok(chosen.contains(&false).then_some(chosen))
}
