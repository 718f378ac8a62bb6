//! Rows in any `--format`, written as they come.

use std::borrow::Cow;
use std::marker::PhantomData;

use serde::Serialize;
use serde_json::Value as Json;

use super::json::append_compact;
use super::{Column, Layout, Ui, harmless, print_json, print_json_line};
use crate::archive::{escape_cell, needs_quotes};
use crate::cli::global::Format;

/// A table is measured on this many rows. In a pipe, later ones follow at the same widths. On a
/// terminal, which they must fit too, they are measured afresh.
const MEASURED_ROWS: usize = 1000;

pub trait Row: Serialize {
    /// The fields that CSV has.
    const FIELDS: &'static [&'static str];
    const COLUMNS: &'static [Column] = &[];

    /// Returns one cell per column, or none if the command draws its own table.
    fn cells(&self) -> Vec<Cow<'_, str>> {
        Vec::new()
    }

    /// Returns one cell per field, made safe for a spreadsheet.
    fn csv_cells(&self) -> Vec<String> {
        let fields = fields_of(&self);
        let cell = |name: &&str| fields.get(*name).map(csv_text).unwrap_or_default().into_owned();
        Self::FIELDS.iter().map(cell).collect()
    }
}

/// Where a row is from, among several DLQs or brokers.
#[derive(Debug, Clone, Copy, Default)]
pub struct Place<'a> {
    /// A table puts its measured rows in this order.
    pub rank: usize,
    /// This is `None` for the only broker.
    pub broker: Option<&'a str>,
    pub dlq: &'a str,
}

impl<'a> Place<'a> {
    fn cell(&self, column: &str) -> &'a str {
        if column == "dlq" { self.dlq } else { self.broker.unwrap_or_default() }
    }
}

/// A row with the fields of its place before its own.
#[derive(Serialize)]
pub struct Placed<'a, R> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dlq: Option<&'a str>,
    #[serde(flatten)]
    pub row: R,
}

pub struct Rows<'a, R> {
    ui: &'a Ui,
    count: usize,
    /// These columns, `broker` or `dlq` or both, come before the row's own.
    places: &'static [&'static str],
    /// These are the columns, if the operator chose them.
    names: Option<Vec<String>>,
    /// Each row has its place's rank.
    unmeasured: Vec<(usize, Vec<String>)>,
    /// This is the layout of the rows that were printed last.
    layout: Option<Layout>,
    row: PhantomData<fn(&R)>,
}

pub fn print_rows<R: Row>(ui: &Ui, rows: impl IntoIterator<Item = R>) {
    let mut out = Rows::<R>::new(ui);
    rows.into_iter().for_each(|row| out.add(&row));
    out.finish();
}

/// Prints one object in a machine format. Returns `false` for a table, which the caller must draw.
pub fn print_object(ui: &Ui, object: &impl Serialize) -> bool {
    match ui.format {
        Format::Json => print_json(ui, object),
        Format::Jsonl => print_json_line(ui, object),
        Format::Csv => {
            let fields = fields_of(object);
            print_csv(ui, fields.keys().map(Cow::from));
            print_csv(ui, fields.values().map(csv_text));
        }
        _ => return false,
    }
    true
}

fn fields_of(object: &impl Serialize) -> serde_json::Map<String, Json> {
    match serde_json::to_value(object) {
        Ok(Json::Object(fields)) => fields,
        _ => serde_json::Map::new(),
    }
}

fn safe_cell(text: &str) -> String {
    escape_cell(&harmless(text)).into_owned()
}

fn csv_text(value: &Json) -> Cow<'_, str> {
    match value {
        Json::Null => "".into(),
        Json::String(text) => safe_cell(text).into(),
        Json::Number(number) => number.to_string().into(),
        other => harmless(&other.to_string()).into_owned().into(),
    }
}

/// The `csv` crate would leave `;` and tabs unquoted. Some spreadsheets split cells there, which
/// would let the rest of a cell start a formula.
fn print_csv<'a>(ui: &Ui, cells: impl Iterator<Item = Cow<'a, str>>) {
    ui.write_with(|out| {
        for (index, cell) in cells.enumerate() {
            out.extend((index > 0).then_some(b','));
            match needs_quotes(&cell) {
                true => out.extend(format!("\"{}\"", cell.replace('"', "\"\"")).as_bytes()),
                false => out.extend(cell.as_bytes()),
            }
        }
        out.push(b'\n');
    });
}

impl<'a, R: Row> Rows<'a, R> {
    pub fn new(ui: &'a Ui) -> Self {
        Self::resume(ui, 0)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Continues machine output that already has `count` rows.
    pub(super) fn resume(ui: &'a Ui, count: usize) -> Self {
        let (places, names, unmeasured, layout, row) = Default::default();
        Self { ui, count, places, names, unmeasured, layout, row }
    }

    pub fn with_places(self, places: &'static [&'static str]) -> Self {
        Self { places, ..self }
    }

    /// Uses `names` as the fields and as the headings.
    pub fn with_names(self, names: Vec<String>) -> Self {
        Self { names: Some(names), ..self }
    }

    /// Takes `impl Row` so that rows may borrow for less long than this value lives.
    pub fn add(&mut self, row: &impl Row) {
        self.add_at(Place::default(), row);
    }

    pub fn add_at(&mut self, place: Place<'_>, row: &impl Row) {
        self.count += 1;
        match self.ui.format {
            Format::Json | Format::Jsonl if self.places.is_empty() => self.print_json(row),
            Format::Json | Format::Jsonl => {
                let field =
                    |name| self.place_fields().find(|it| *it == name).map(|it| place.cell(it));
                self.print_json(&Placed { broker: field("broker"), dlq: field("dlq"), row });
            }
            Format::Csv => {
                if self.count == 1 {
                    self.print_csv_heading();
                }
                let places = self.place_fields().map(|name| safe_cell(place.cell(name)));
                print_csv(self.ui, places.chain(row.csv_cells()).map(Cow::from));
            }
            _ => {
                let mut cells = row.cells();
                cells.splice(..0, self.places.iter().map(|name| place.cell(name).into()));
                let cells = cells.iter().map(|cell| harmless(cell));
                if let Some(layout) = self.layout.as_ref().filter(|it| it.takes_any_row()) {
                    return self.ui.line(layout.row(&cells.collect::<Vec<_>>()));
                }
                self.unmeasured.push((place.rank, cells.map(Cow::into_owned).collect()));
                if self.unmeasured.len() == MEASURED_ROWS {
                    self.print_measured(true);
                }
            }
        }
    }

    /// Shows the rows so far, without a pager. Later ones may get headings of their own.
    pub fn show_now(&mut self) {
        if !self.unmeasured.is_empty() {
            self.print_measured(true);
        }
        self.ui.skip_pager();
    }

    pub fn finish(mut self) {
        match (self.ui.format, self.count) {
            (Format::Json, 0) => self.ui.write(b"[]\n"),
            (Format::Json, _) => self.ui.write(b"\n]\n"),
            (Format::Csv, 0) => self.print_csv_heading(),
            _ if !self.unmeasured.is_empty() => self.print_measured(false),
            _ => {}
        }
    }

    /// A row may have a field for its place already, though no column in a table.
    fn place_fields(&self) -> impl Iterator<Item = &'static str> {
        self.places.iter().copied().filter(|name| !R::FIELDS.contains(name))
    }

    fn print_json(&self, row: &impl Serialize) {
        match self.ui.format {
            Format::Jsonl => print_json_line(self.ui, row),
            _ => self.ui.write_with(|out| {
                out.extend(if self.count == 1 { b"[\n" } else { b",\n" });
                append_compact(out, row, "");
            }),
        }
    }

    fn print_csv_heading(&self) {
        let fields = self.place_fields().chain(R::FIELDS.iter().copied()).map(Cow::from);
        print_csv(
            self.ui,
            fields.chain(self.names.iter().flatten().map(|it| safe_cell(it).into())),
        );
    }

    fn print_measured(&mut self, more_follow: bool) {
        let mut ranked = std::mem::take(&mut self.unmeasured);
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut rows: Vec<_> = ranked.into_iter().map(|(_, row)| row).collect();
        let place = |name: &&str| Column::label(if *name == "dlq" { "DLQ" } else { "BROKER" });
        let columns = (self.places.iter().map(place))
            .chain(R::COLUMNS.iter().cloned())
            .chain(self.names.iter().flatten().map(|name| Column::chosen(harmless(name).into())));
        let screen = self.ui.terminal_width();
        let layout =
            Layout::of(columns.collect(), &mut rows, screen, more_follow && screen.is_none());
        let head = |layout: &Layout| (layout.caption(), layout.headings());
        if self.layout.as_ref().map(head) != Some(head(&layout)) {
            self.layout.iter().for_each(|_| self.ui.line(""));
            print_head(self.ui, &layout);
        }
        rows.iter().for_each(|row| self.ui.line(layout.row(row)));
        self.layout = Some(layout);
    }
}

/// Prints a whole table of harmless cells, and returns its layout.
pub fn print_table(ui: &Ui, columns: &[Column], mut rows: Vec<Vec<String>>) -> Layout {
    let layout = Layout::of(columns.to_vec(), &mut rows, ui.terminal_width(), false);
    print_head(ui, &layout);
    rows.iter().for_each(|row| ui.line(layout.row(row)));
    layout
}

fn print_head(ui: &Ui, layout: &Layout) {
    layout.caption().iter().for_each(|line| ui.line(line));
    ui.line(console::style(layout.headings()).bold());
}
