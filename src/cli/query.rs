//! `dlqctl query`

use std::borrow::Cow;
use std::ops::ControlFlow;

use clap::Args;
use serde::Serialize;

use super::exit::Exit;
use super::global::Format;
use super::render::{
    Instant, Row, Rows, Ui, count_of, grouped, local_time, shorten, size, time_left,
};
use super::report::end_reading;
use super::selection::Selection;
use super::session::Session;
use crate::error::Result;
use crate::model::{DeadLetter, Stamp, now};
use crate::select::Cause;
use crate::transfer::{Copies, Journal, read};

const PREVIEW_COLUMNS: usize = 80;

/// Print one row per dead letter, and leave them all where they are
#[derive(Args)]
#[command(after_help = "\
Examples:
  dlqctl query orders.dlq --since 2h --reason rejected
  dlqctl query --group orders --id 7f3a9c --format json
  dlqctl query --file dead.csv --where '.body.total > 100'")]
pub struct Query {
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
pub struct LetterRow<'a> {
    id: &'a str,
    group: Option<&'a str>,
    reason: Option<&'a str>,
    died_at: Option<Instant>,
    error: Option<&'a str>,
    cause: String,
    dlq: &'a str,
    topic: &'a str,
    routing_key: Option<&'a str>,
    born_at: Option<Instant>,
    expires_at: Option<Instant>,
    failures: Option<u32>,
    redrives: u32,
    resent: bool,
    size: usize,
    caveat: Option<&'a str>,
    #[serde(skip)]
    body: &'a [u8],
}

impl<'a> LetterRow<'a> {
    pub fn new(letter: &'a DeadLetter, resent: bool) -> Self {
        Self {
            id: &letter.id,
            group: letter.group.as_deref(),
            reason: letter.reason.as_deref(),
            died_at: letter.died_at.map(Instant),
            error: letter.error.as_deref(),
            cause: Cause::of(letter).id(),
            dlq: &letter.dlq,
            topic: &letter.topic,
            routing_key: letter.routing_key.as_deref(),
            born_at: letter.born_at.map(Instant),
            expires_at: letter.expires_at.map(Instant),
            failures: letter.failures,
            redrives: Stamp::of(letter).map_or(0, |stamp| stamp.attempt),
            resent,
            size: letter.body.len(),
            caveat: letter.caveat.as_ref().map(|caveat| caveat.text()),
            body: &letter.body,
        }
    }

    /// The error, else the start of the body.
    fn preview(&self) -> Cow<'_, str> {
        let start = &self.body[..self.body.len().min(4 * PREVIEW_COLUMNS + 4)];
        let text = match (self.error, str::from_utf8(start)) {
            (Some(text), _) | (None, Ok(text)) => text,
            (None, Err(cut)) if cut.error_len().is_none() && start.len() < self.body.len() => {
                str::from_utf8(&start[..cut.valid_up_to()]).unwrap_or_default()
            }
            (None, Err(_)) => "(binary)",
        };
        shorten(text, PREVIEW_COLUMNS)
    }
}

impl Row for LetterRow<'_> {
    const FIELDS: &'static [&'static str] = &[
        "id",
        "group",
        "reason",
        "died_at",
        "error",
        "cause",
        "dlq",
        "topic",
        "routing_key",
        "born_at",
        "expires_at",
        "failures",
        "redrives",
        "resent",
        "size",
        "caveat",
    ];
    const HEADINGS: &'static [&'static str] =
        &["ID", "GROUP", "REASON", "DIED", "EXPIRES IN", "RESENT", "SIZE>", "ERROR OR BODY"];
    const ENDS_IN_PREVIEW: bool = true;

    fn cells(&self) -> Vec<Cow<'_, str>> {
        vec![
            self.id.into(),
            self.group.unwrap_or_default().into(),
            self.reason.unwrap_or_default().into(),
            self.died_at.map(|at| local_time(at.0)).unwrap_or_default().into(),
            self.expires_at.map(|at| time_left(at.0, now())).unwrap_or_default().into(),
            if self.resent { "yes" } else { "" }.into(),
            size(self.size).into(),
            self.preview(),
        ]
    }
}

/// Says which dead letters the journal has a copy of.
pub struct Resent<'a> {
    ui: &'a Ui,
    copies: Option<Copies>,
}

impl<'a> Resent<'a> {
    /// Looking must work without a journal, so one that cannot be read is only a warning.
    pub fn new(session: &'a Session) -> Self {
        let mut resent = Self { ui: &session.ui, copies: None };
        match Journal::open_to_read(&session.state(), &session.interrupt) {
            Ok(journal) => resent.copies = journal.map(Copies::new),
            Err(error) => resent.ui.warn(format_args!("{error}; nothing is shown as resent")),
        }
        resent
    }

    pub fn includes(&mut self, letter: &DeadLetter) -> bool {
        let Some(copies) = &mut self.copies else { return false };
        copies.take(letter).unwrap_or_else(|error| {
            self.ui.warn(format_args!("{error}; nothing more is shown as resent"));
            self.copies = None;
            false
        })
    }
}

impl Query {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let (source, criteria) = self.selection.resolve(session).await?;
        let mut resent = Resent::new(session);
        let mut rows = Rows::<LetterRow>::new(&session.ui);
        let tally = read(&source, criteria, session.context(), |letter| {
            rows.add(&LetterRow::new(letter, resent.includes(letter)));
            Ok(if session.ui.is_closed() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })
        .await?;
        rows.finish();
        if session.format() == Format::Table && tally.verdict.is_some() {
            session.ui.say(match (tally.matched, tally.scanned) {
                (matched, _) if self.selection.limit == Some(matched) => {
                    format!("the first {}", count_of(matched, "dead letter"))
                }
                (matched, scanned) if matched == scanned => count_of(matched, "dead letter"),
                (matched, scanned) => {
                    format!("{} of {}", grouped(matched), count_of(scanned, "dead letter"))
                }
            });
        }
        end_reading(session, &source, tally)
    }
}
