//! Writing one run's record in the journal.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rusqlite::{TransactionBehavior, params};

use super::copies;
use super::database::Journal;
use super::journal::{DONE, Digests, KEPT_FOR, RunRecord};
use crate::error::{ErrorKind, Result};
use crate::model::{DeadLetter, Fingerprint, Multiset, now};
use crate::transfer::report::{Fate, Tally};

pub struct SentBatch {
    pub dlq: Arc<str>,
    pub target: String,
    /// The journal notes such messages as moved, before their removal has been tried.
    pub run_removes: bool,
    /// A copy that was resent by id has no stamp. It is also noted as a move, since those count the
    /// attempts.
    pub is_by_id: bool,
    pub messages: Vec<Digests>,
}

pub struct RunWriter {
    journal: Journal,
    number: i64,
    /// These routes hold copies from the run's DLQ that are old enough to be forgotten.
    old_routes: Vec<i64>,
    /// What the run scanned is noted only if there are such routes.
    present: RefCell<Vec<Fingerprint>>,
    saw_whole_dlq: Cell<bool>,
}

impl RunWriter {
    pub fn begin(journal: &Journal, record: &RunRecord) -> Result<Self> {
        let RunRecord { id, who, command, source, target, cluster, selection, archive } = record;
        let backup = archive.as_ref().map(|path| path.to_string_lossy());
        let old_runs = "SELECT number FROM runs WHERE source = ? AND started_at < ?";
        let (number, old_routes) = journal.with(|db| {
            let old = params![source, now() - KEPT_FOR];
            let begin = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            begin.execute(
                &format!("DELETE FROM deliveries WHERE moved AND run IN ({old_runs})"),
                old,
            )?;
            let old_routes = begin
                .prepare(&format!(
                    "SELECT number FROM routes WHERE run IN ({old_runs}) ORDER BY 1"
                ))?
                .query_map(old, |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            begin.execute(
                "INSERT INTO runs
                 (id, started_at, who, command, source, target, cluster, selection, backup)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![id, now(), who, command, source, target, cluster, selection, backup],
            )?;
            let number = begin.last_insert_rowid();
            begin.commit().map(|()| (number, old_routes))
        })?;
        let (present, saw_whole_dlq) = Default::default();
        Ok(Self { journal: journal.clone(), number, old_routes, present, saw_whole_dlq })
    }

    pub(crate) fn note_present(&self, letter: &DeadLetter) {
        if !self.old_routes.is_empty() {
            self.present.borrow_mut().push(Fingerprint::of(letter));
        }
    }

    /// Says that every message in the DLQ was noted as present, so that any other is gone.
    pub(crate) fn note_saw_whole_dlq(&self) {
        self.saw_whole_dlq.set(true);
    }

    pub(crate) async fn record_sent(&self, batches: Vec<SentBatch>) -> Result<()> {
        let run = self.number;
        let writing = self.journal.in_background(move |db| {
            // Only the journal keeps a copy from being sent again, so that record must survive a
            // power cut. In a run that removes, the DLQ itself shows what is left to send.
            let is_removing = batches.iter().all(|batch| batch.run_removes);
            db.pragma_update(None, "synchronous", if is_removing { "NORMAL" } else { "FULL" })?;
            let writing = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for SentBatch { dlq, target, run_removes, is_by_id, messages } in &batches {
                let bytes: Vec<u8> = messages.iter().flat_map(|it| it.to_bytes()).collect();
                for moved in
                    std::iter::once(*run_removes).chain((*is_by_id && !run_removes).then_some(true))
                {
                    writing
                        .prepare_cached("INSERT INTO deliveries VALUES (?, ?, ?, ?, ?)")?
                        .execute(params![run, dlq, target, moved, bytes])?;
                }
                writing
                    .prepare_cached("UPDATE runs SET confirmed = confirmed + ? WHERE number = ?")?
                    .execute([messages.len() as i64, run])?;
            }
            writing.commit()
        });
        writing.await
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Records how the run ended, or forgets the run if it changed nothing.
    pub fn end(self, tally: &Tally) -> Result<()> {
        // The journal stores these words, so they never change.
        let outcome = match tally.error.as_ref().map(|error| error.kind) {
            _ if self.journal.is_interrupted() => "interrupted",
            Some(ErrorKind::Refused) => "stopped",
            Some(ErrorKind::Failed | ErrorKind::Usage) => "failed",
            None if tally.is_partial() => "partial",
            None => DONE,
        };
        let counts =
            [tally.confirmed(), tally.removed(), tally.failed(), tally.of(&[Fate::InDoubt])];
        let [confirmed, removed, failed, in_doubt] = counts.map(|count| count as i64);
        self.journal.with(|db| match confirmed + in_doubt {
            0 => db.execute("DELETE FROM runs WHERE number = ?", [self.number]),
            _ => db.execute(
                "UPDATE runs SET ended_at = ?, outcome = ?, confirmed = ?, removed = ?, failed = ?,
                 in_doubt = ? WHERE number = ?",
                params![now(), outcome, confirmed, removed, failed, in_doubt, self.number],
            ),
        })?;
        // The record is whole without the next two steps, and a later run makes up for them.
        let mut tidied = copies::index_new(&self.journal);
        if self.saw_whole_dlq.get() && !self.old_routes.is_empty() {
            let present = Multiset::from(self.present.take());
            tidied = tidied.and(copies::forget_absent(&self.journal, &self.old_routes, &present));
        }
        tidied.unwrap_or_else(|error| tracing::debug!(%error, "the journal was not tidied"));
        Ok(())
    }
}
