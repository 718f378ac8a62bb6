//! The end of a run: its counts, what went wrong, and its exit code.

use std::time::Instant;

use serde_json::{Map, Value as Json, json};

use super::exit::Exit;
use super::global::Format;
use super::render::{
    Instant as Time, Ui, count_of, duration, explain, explain_misses, grouped, print_json,
};
use super::session::Session;
use crate::error::Result;
use crate::model::now;
use crate::transfer::{Fate, Source, Tally};

/// Ends a command that only looked.
pub fn end_reading(session: &Session, source: &Source, mut tally: Tally) -> Result<Exit> {
    source.fail_if_damaged(&mut tally);
    conclude_reading(&session.ui, tally, true)
}

/// Explains the tally, and returns the exit code. If every source so far `is_whole`, a reader that
/// has closed the pipe is no failure.
pub fn conclude_reading(ui: &Ui, tally: Tally, is_whole: bool) -> Result<Exit> {
    if is_whole && ui.is_closed() && tally.verdict.is_none() && tally.error.is_none() {
        return Ok(Exit::DONE);
    }
    explain(ui, &tally);
    explain_misses(ui, &tally);
    let exit = Exit::of_tally(&tally);
    tally.error.map_or(Ok(exit), Err)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Written,
    Sent,
}

/// Prints the result of export, purge, resend or redrive.
pub struct ResultPrinter {
    verb: Verb,
    dry_run: bool,
    started: Instant,
    /// The sentence says where the messages went, as in `to "orders"`.
    pub destination: String,
    /// The JSON object gets these fields too.
    pub extra: Map<String, Json>,
    /// This is false when stdout carries the archive.
    pub uses_stdout: bool,
    /// This is false where copies that were already sent are expected to stay.
    pub suggests_again: bool,
}

impl ResultPrinter {
    pub fn start(verb: Verb, dry_run: bool) -> Self {
        Self {
            verb,
            dry_run,
            started: Instant::now(),
            destination: String::new(),
            extra: Map::new(),
            uses_stdout: true,
            suggests_again: true,
        }
    }

    pub fn restart_clock(&mut self) {
        self.started = Instant::now();
    }

    pub fn end(self, session: &Session, mut tally: Tally) -> Result<Exit> {
        let ui = &session.ui;
        ui.end_fates();
        if session.format() == Format::Json && self.uses_stdout {
            let mut object = self.counts(&tally);
            object.insert("missing_ids".into(), tally.missing_ids().map(|(id, _)| id).collect());
            object.insert("dry_run".into(), self.dry_run.into());
            object.extend(self.extra.clone());
            print_json(ui, &object);
        }
        explain(ui, &tally);
        explain_misses(ui, &tally);
        let standing = format!(
            "{} ({} scanned, {:.1} s)",
            self.sentence(&tally, &self.destination),
            grouped(tally.scanned),
            self.started.elapsed().as_secs_f64()
        );
        if let Some(error) = tally.error.take() {
            return Err(error.detail(standing));
        }
        if session.interrupt.exit_code().is_some() {
            ui.insist(format_args!("interrupted: {standing}"));
        } else if tally.verdict.is_none() {
            ui.insist(format_args!("unfinished: {standing}"));
        } else if tally.is_partial() {
            ui.insist(standing);
        } else {
            ui.say(standing);
        }
        if self.suggests_again
            && tally.of(&[Fate::AlreadySent]) > 0
            && tally.matched > tally.confirmed() + tally.would_handle()
        {
            ui.say("to send what was already sent once more, add --again");
        }
        Ok(Exit::of_tally(&tally))
    }

    pub fn counts(&self, tally: &Tally) -> Map<String, Json> {
        let (done, planned) = match self.verb {
            Verb::Written => ("written", "would_write"),
            Verb::Sent => ("sent", "would_send"),
        };
        let counts = [
            ("scanned", tally.scanned),
            ("matched", tally.matched),
            (done, tally.confirmed()),
            ("removed", tally.removed()),
            ("skipped", tally.skipped()),
            ("already_sent", tally.of(&[Fate::AlreadySent])),
            ("failed", tally.failed()),
            ("in_doubt", tally.of(&[Fate::InDoubt])),
            ("not_sent", tally.of(&[Fate::NotSent])),
            ("not_removed", tally.of(&[Fate::NotRemoved])),
            ("not_found", tally.of(&[Fate::NotFound])),
            ("not_reached", tally.of(&[Fate::NotReached])),
            ("damaged", tally.of(&[Fate::Damaged])),
            ("unjudged", tally.of(&[Fate::Unjudged])),
            (planned, tally.would_handle()),
        ];
        let mut object: Map<String, Json> =
            counts.iter().map(|(name, count)| (name.to_string(), json!(count))).collect();
        if self.verb == Verb::Sent {
            object.insert("waiting".into(), tally.of(&[Fate::Waiting]).into());
            object.insert("spent".into(), tally.of(&[Fate::MaxRedrives]).into());
            object.insert("next_due_at".into(), json!(tally.next_due.map(Time)));
        }
        object.insert("complete".into(), tally.is_complete().into());
        object
    }

    pub fn sentence(&self, tally: &Tally, destination: &str) -> String {
        let (opening, count) = match (self.verb, self.dry_run) {
            (Verb::Written, false) => ("wrote", tally.confirmed()),
            (Verb::Sent, false) => ("sent", tally.confirmed()),
            (Verb::Written, true) => ("dry run: would write", tally.would_handle()),
            (Verb::Sent, true) => ("dry run: would send", tally.would_handle()),
        };
        let mut sentence = format!("{opening} {}", count_of(count, "dead letter"));
        if count > 0 && !destination.is_empty() {
            sentence = format!("{sentence} {destination}");
        }
        let others = [
            (tally.removed(), "removed"),
            (tally.of(&[Fate::WouldRemove]), "would be removed"),
            (tally.of(&[Fate::AlreadyExported]), "already exported"),
            (tally.of(&[Fate::AlreadySent]), "already sent"),
            (tally.of(&[Fate::Waiting]), "waiting"),
            (tally.of(&[Fate::MaxRedrives]), "spent"),
            (tally.failed(), "failed"),
            (tally.of(&[Fate::InDoubt]), "in doubt"),
            (tally.of(&[Fate::NotFound]), "not found"),
            (tally.of(&[Fate::Unjudged]), "not judged"),
        ];
        for (count, what) in others.into_iter().filter(|(count, _)| *count > 0) {
            sentence += &format!(", {} {what}", grouped(count));
        }
        if let Some(due) = tally.next_due {
            let left = due.saturating_sub(now()).max(1000).unsigned_abs();
            sentence += &format!("; the next is due in {}", duration(left));
        }
        if let Some(expected) =
            tally.initial_depth.filter(|_| tally.verdict.is_none() || tally.error.is_some())
        {
            sentence += &format!(
                "; about {} left in the DLQ",
                grouped(expected.saturating_sub(tally.removed()))
            );
        }
        sentence
    }
}
