//! The column in which people mark rows yes or no.

use super::sheet::{Row, Sheet, is_id_title, plain};
use crate::archive::Column;
use crate::error::{Error, Result};
use crate::select::LetterRow;
use crate::shell::shell_quote;

const YES: [&str; 5] = ["yes", "y", "x", "true", "1"];
const NO: [&str; 5] = ["no", "n", "false", "0", ""];
/// These are not taken for a yes or a no, but they show that someone has marked the rows.
const OTHER_MARKS: [&str; 18] = [
    "✓", "✔", "✔️", "✅", "☑", "❌", "ja", "nein", "wahr", "falsch", "oui", "non", "ok", "okay",
    "nok", "done", "skip", "approved",
];
/// These show it too, but only as a whole cell, since some of them start ordinary text.
const BARE_MARKS: [&str; 37] = [
    "+",
    "○",
    "◯",
    "×",
    "√",
    "✗",
    "vrai",
    "faux",
    "sí",
    "sì",
    "si",
    "sim",
    "não",
    "nee",
    "nej",
    "nei",
    "kyllä",
    "ei",
    "tak",
    "nie",
    "ano",
    "ne",
    "igen",
    "nem",
    "evet",
    "hayır",
    "да",
    "нет",
    "так",
    "ні",
    "是",
    "否",
    "はい",
    "いいえ",
    "예",
    "아니요",
    "아니오",
];
const TITLES_OF_MARKS: [&str; 8] =
    ["replay", "resend", "redrive", "retry", "send", "mark", "marked", "approved"];
/// A column of 0 and 1 is data if its title ends like this.
const ENDINGS_OF_COUNTS: [&str; 12] = [
    "count", "qty", "quantity", "total", "amount", "number", "priority", "version", "items",
    "units", "attempts", "retries",
];
/// A longer cell is not quoted in an error, since it may be a message's content.
const LONGEST_MARK_SHOWN: usize = 20;

/// Which rows of a sheet the operator means.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum RowChoice {
    /// A sheet that seems to have marks is refused.
    #[default]
    AllUnlessMarked,
    All,
    MarkedIn(String),
}

impl RowChoice {
    /// Shows `visit` each row, and whether it is chosen.
    pub(super) fn apply(
        &self,
        sheet: &mut Sheet<'_>,
        mut visit: impl FnMut(&Row, bool) -> Result<()>,
    ) -> Result<()> {
        let marks = match self {
            Self::MarkedIn(title) => Some((marked_column(sheet, title)?, title)),
            _ => None,
        };
        let (mut columns, mut rows, mut chosen) = (Vec::<Contents>::new(), 0, 0);
        let mut widths = Ok(());
        while let Some(row) = sheet.next_row()? {
            if marks.is_some() {
                sheet.check_width(&row, false)?;
                row.check_separator()?;
            }
            let is_chosen =
                marks.map_or(Ok(true), |(column, title)| is_yes(&row, column, title))?;
            // A yes that was pushed into its column leaves an empty mark behind the last title.
            widths = widths.and_then(|()| sheet.check_width(&row, marks.is_some() && is_chosen));
            (rows, chosen) = (rows + 1, chosen + u64::from(is_chosen));
            columns.resize_with(columns.len().max(row.cells.len()), Contents::default);
            std::iter::zip(&mut columns, &row.cells).for_each(|(column, cell)| column.add(cell));
            visit(&row, is_chosen)?;
        }
        match self {
            Self::MarkedIn(title) if chosen == 0 => {
                Err(Error::usage(format!("no row is marked yes in {title:?}")).hint(how_to_mark()))
            }
            Self::MarkedIn(_) => widths,
            Self::AllUnlessMarked if rows > 0 => {
                refuse_marks(&sheet.titles, columns, rows)?;
                // Nothing can push an id out of the first column.
                if sheet.id_columns() == [0] { Ok(()) } else { widths }
            }
            _ => Ok(()),
        }
    }
}

fn how_to_mark() -> String {
    format!("mark a row with one of {}; leave the others empty, or write no", YES.join(", "))
}

fn marked_column(sheet: &Sheet<'_>, wanted: &str) -> Result<usize> {
    let columns = |is_it: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..sheet.titles.len()).filter(|column| is_it(&sheet.titles[*column])).collect()
    };
    let exact = columns(&|title| title == wanted);
    let similar = columns(&|title| !plain(title).is_empty() && plain(title) == plain(wanted));
    match (&exact[..], &similar[..]) {
        ([only], _) | ([], [only]) => Ok(*only),
        ([], []) => {
            let titles = sheet.titles.iter().filter(|title| !title.is_empty());
            let titles: Vec<String> = titles.map(|title| format!("{title:?}")).collect();
            Err(Error::usage(format!("it has no column {wanted:?}"))
                .hint(format!("give --marked one of {}", titles.join(", "))))
        }
        _ => Err(Error::usage(format!("it has several columns named {wanted:?}"))
            .hint("rename all but one")),
    }
}

fn is_among(marks: &[&str], cell: &str) -> bool {
    marks.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

/// A tool that takes a column for numbers writes 1 as 1.0.
fn as_digit(cell: &str) -> &str {
    cell.strip_suffix(".0").filter(|digit| ["0", "1"].contains(digit)).unwrap_or(cell)
}

/// Says whether `cell` is a yes or a no in any spelling, also with a comment as in "No - refunded".
fn is_an_answer(cell: &str) -> bool {
    let first = cell.split([' ', ',', '(']).next().unwrap_or_default();
    let first = first.trim_end_matches(|c: char| c.is_ascii_punctuation());
    let word = if first.chars().count() > 1 { first } else { cell };
    let is_a_country = cell.len() == 2 && cell.bytes().all(|it| it.is_ascii_uppercase());
    [&YES[..], &NO, &OTHER_MARKS].iter().any(|marks| is_among(marks, word))
        || (!is_a_country && BARE_MARKS.contains(&&*cell.to_lowercase()))
}

fn is_yes(row: &Row, column: usize, title: &str) -> Result<bool> {
    let cell = as_digit(row.cell(column));
    if is_among(&YES, cell) || is_among(&NO, cell) {
        return Ok(is_among(&YES, cell));
    }
    let is_short = cell.chars().count() <= LONGEST_MARK_SHOWN;
    let mark = if is_short { format!("{cell:?}") } else { "a text".to_owned() };
    let why = format!("row {} has {mark} in {title:?}, which is neither yes nor no", row.number);
    Err(Error::usage(why).hint(how_to_mark()))
}

/// Counts the cells of one column that are not empty.
#[derive(Default)]
struct Contents {
    filled: u64,
    words: u64,
    true_or_false: u64,
    zeros: u64,
    ones: u64,
    other_numbers: u64,
    /// These hold one character, which may be anyone's own tick.
    signs: u64,
}

impl Contents {
    fn add(&mut self, cell: &str) {
        self.filled += u64::from(!cell.is_empty());
        self.true_or_false += u64::from(is_among(&["true", "false"], cell));
        match cell.replacen(',', ".", 1).parse::<f64>() {
            _ if cell.is_empty() => {}
            Ok(0.0) => self.zeros += 1,
            Ok(1.0) => self.ones += 1,
            Ok(_) => self.other_numbers += 1,
            _ if is_an_answer(cell) => self.words += 1,
            _ => self.signs += u64::from(cell.chars().nth(1).is_none()),
        }
    }

    fn are_marks(&self, title: &str, rows: u64) -> bool {
        let (name, digits) = (plain(title), self.zeros + self.ones);
        if is_our_column(title) {
            // People choose this title too, and dlqctl writes only true and false under it.
            return name == "resent" && self.words + digits + self.signs > self.true_or_false;
        }
        let is_a_count =
            self.other_numbers > 0 || ENDINGS_OF_COUNTS.iter().any(|ending| name.ends_with(ending));
        let are_most = |count: u64| count > 0 && count * 2 >= self.filled;
        title.ends_with('?')
            || TITLES_OF_MARKS.contains(&name.as_str())
            || (self.words > 0 && are_most(self.words + digits + self.signs))
            || (are_most(digits) && self.ones < rows && !is_a_count)
            || (are_most(self.signs) && self.filled < rows)
    }
}

/// Says whether dlqctl itself writes a column with this title.
pub(super) fn is_our_column(title: &str) -> bool {
    is_id_title(title)
        || Column::named(title.as_bytes()).is_some()
        || LetterRow::NAMES.iter().any(|name| name.eq_ignore_ascii_case(title))
}

fn refuse_marks(titles: &[String], mut columns: Vec<Contents>, rows: u64) -> Result<()> {
    columns.resize_with(columns.len().max(titles.len()), Contents::default);
    let titles = titles.iter().map(String::as_str).chain(std::iter::repeat(""));
    let mut found: Vec<&str> = std::iter::zip(titles, &columns)
        .filter(|(title, column)| column.are_marks(title, rows))
        .map(|(title, _)| title)
        .collect();
    // People add their column last, and an earlier one may be a field that is true or false.
    let (column, hint) = match found.pop() {
        None => return Ok(()),
        Some("") => ("a column without a title".into(), "give it a title and add --marked".into()),
        Some(title) => (format!("{title:?}"), format!("add --marked {}", shell_quote(title))),
    };
    Err(Error::usage(format!("its rows seem to be marked yes or no, in {column}"))
        .hint(format!("{hint} to take the rows marked yes, or --all-rows to take them all")))
}
