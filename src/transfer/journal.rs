//! The local record of runs and of what they sent. It can make a run skip a message; it never
//! justifies a removal, since twins and bounces share ids.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use super::state::{StateDir, unusable};
use super::{Fate, Tally};
use crate::error::{Error, Result};
use crate::model::{Fingerprint, Millis, Multiset, now};
use crate::sync::lock;

const VERSION: u32 = 1;
/// Copies are kept for good, since an archive can be resent at any age.
const MOVES_KEPT_FOR: Millis = 30 * 24 * 3_600_000;

/// A delivery is one confirmed batch. Appending a blob per batch keeps a write as cheap at the
/// millionth message as at the first, which an index of fingerprints would not.
const SCHEMA: &str = "
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL,
        started_at INTEGER NOT NULL, ended_at INTEGER,
        who TEXT NOT NULL, command TEXT NOT NULL, source TEXT NOT NULL, target TEXT NOT NULL,
        selection TEXT NOT NULL, backup TEXT, outcome TEXT,
        confirmed INTEGER NOT NULL DEFAULT 0, removed INTEGER, failed INTEGER, in_doubt INTEGER,
        cluster TEXT NOT NULL DEFAULT ''
    );
    CREATE INDEX runs_by_source ON runs (source);
    CREATE TABLE deliveries (
        run INTEGER NOT NULL REFERENCES runs, dlq TEXT NOT NULL, target TEXT NOT NULL,
        moved INTEGER NOT NULL, entries BLOB NOT NULL
    );
    CREATE INDEX deliveries_by_dlq ON deliveries (dlq, moved);
    CREATE INDEX deliveries_by_run ON deliveries (run);
    CREATE TABLE depths (source TEXT PRIMARY KEY, depth INTEGER NOT NULL);
";

/// One sent message. Only digests are stored, never its content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub fingerprint: Fingerprint,
    pub id: u64,
    /// Of what survives a replay, so that a bounce without a stamp is known again.
    pub likeness: u64,
}

impl Entry {
    const BYTES: usize = 32;

    fn to_bytes(self) -> impl Iterator<Item = u8> {
        let rest = u128::from(self.id) << 64 | u128::from(self.likeness);
        self.fingerprint.0.into_iter().chain(rest.to_be_bytes())
    }

    fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let (halves, _) = bytes.as_chunks::<16>();
        let rest = u128::from_be_bytes(halves[1]);
        Self { fingerprint: Fingerprint(halves[0]), id: (rest >> 64) as u64, likeness: rest as u64 }
    }
}

pub(super) struct Delivery {
    pub dlq: Arc<str>,
    pub target: String,
    pub moved: bool,
    pub entries: Vec<Entry>,
}

/// What a run is about to do. No field holds a secret.
#[derive(Debug, Clone, Default)]
pub struct RunRecord {
    pub id: String,
    pub who: String,
    pub command: String,
    pub source: String,
    pub target: String,
    /// The target's [`Broker::cluster`](crate::broker::Broker::cluster).
    pub cluster: String,
    /// The selectors and the edit, as they could be typed.
    pub selection: String,
    pub backup: Option<String>,
}

#[derive(Debug, Clone)]
pub struct PastRun {
    pub record: RunRecord,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
    /// `None` while it runs, and if it was killed.
    pub outcome: Option<String>,
    pub confirmed: u64,
    pub removed: Option<u64>,
    pub failed: Option<u64>,
    pub in_doubt: Option<u64>,
}

pub(super) struct Attempt {
    pub run: String,
    pub finished: bool,
    pub confirmed: u64,
    /// `None` if it was killed.
    pub maybe_unremoved: Option<u64>,
}

#[derive(Clone)]
pub struct Journal {
    path: PathBuf,
    connection: Arc<Mutex<Connection>>,
}

/// A run that the journal has on record.
#[derive(Clone)]
pub struct Run {
    journal: Journal,
    number: i64,
}

impl Journal {
    pub fn open(state: &StateDir) -> Result<Self> {
        state.folder("")?;
        let path = state.journal_path();
        let mut connection = Connection::open(&path).map_err(|cause| unusable(&path, cause))?;
        let version = prepare(&mut connection).map_err(|cause| unusable(&path, cause))?;
        if version > VERSION {
            return Err(Error::file("use", &path, format!("it has format version {version}"))
                .hint("a newer dlqctl wrote it: upgrade this one"));
        }
        Ok(Self { path, connection: Arc::new(Mutex::new(connection)) })
    }

    /// For commands that only look, and so leave no file behind.
    pub fn open_if_present(state: &StateDir) -> Result<Option<Self>> {
        state.journal_path().exists().then(|| Self::open(state)).transpose()
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection = lock(&self.connection);
        work(&mut connection).map_err(|cause| unusable(&self.path, cause))
    }

    pub fn begin(&self, record: &RunRecord) -> Result<Run> {
        let RunRecord { id, who, command, source, target, cluster, selection, backup } = record;
        let number = self.with(|db| {
            db.execute(
                "DELETE FROM deliveries WHERE moved = 1
                 AND run IN (SELECT number FROM runs WHERE source = ? AND started_at < ?)",
                params![source, now() - MOVES_KEPT_FOR],
            )?;
            db.execute(
                "INSERT INTO runs
                 (id, started_at, who, command, source, target, cluster, selection, backup)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![id, now(), who, command, source, target, cluster, selection, backup],
            )?;
            Ok(db.last_insert_rowid())
        })?;
        Ok(Run { journal: self.clone(), number })
    }

    /// The newest first.
    pub fn history(&self, limit: u32) -> Result<Vec<PastRun>> {
        self.with(|db| {
            let mut runs = db.prepare("SELECT * FROM runs ORDER BY number DESC LIMIT ?")?;
            let past = runs.query_map([limit], |row| {
                let count = |name| {
                    Ok::<_, rusqlite::Error>(
                        row.get::<_, Option<i64>>(name)?.map(i64::unsigned_abs),
                    )
                };
                Ok(PastRun {
                    record: RunRecord {
                        id: row.get("id")?,
                        who: row.get("who")?,
                        command: row.get("command")?,
                        source: row.get("source")?,
                        target: row.get("target")?,
                        cluster: row.get("cluster")?,
                        selection: row.get("selection")?,
                        backup: row.get("backup")?,
                    },
                    started_at: row.get("started_at")?,
                    ended_at: row.get("ended_at")?,
                    outcome: row.get("outcome")?,
                    confirmed: count("confirmed")?.unwrap_or(0),
                    removed: count("removed")?,
                    failed: count("failed")?,
                    in_doubt: count("in_doubt")?,
                })
            })?;
            past.collect()
        })
    }

    /// The dead letters of `dlq` that were copied to `target`, or to anywhere.
    ///
    /// A broker has many spellings (hosts, aliases, tunnels). So with `own_target`, the DLQ's own
    /// cluster and the bare name of a target on it, copies sent there under any spelling count too.
    pub fn copies(
        &self,
        dlq: &str,
        target: Option<&str>,
        own_target: Option<(&str, &str)>,
    ) -> Result<Multiset> {
        let (cluster, bare_name) = own_target.unzip();
        let mut fingerprints = Vec::new();
        self.entries(
            "SELECT run, entries FROM deliveries d JOIN runs ON run = number
             WHERE dlq = ?1 AND moved = 0 AND (d.target = coalesce(?2, d.target)
                OR cluster = ?3 AND d.target = substr(source, 1, length(source) - length(dlq)) || ?4)",
            params![dlq, target, cluster, bare_name],
            |_, entry| fingerprints.push(entry.fingerprint),
        )?;
        Ok(fingerprints.into())
    }

    /// Visits what was lately moved out of `source`, to `target` or to anywhere, with each run's
    /// number, the newest run first.
    pub(super) fn moves(
        &self,
        source: &str,
        target: Option<&str>,
        visit: impl FnMut(i64, Entry),
    ) -> Result<()> {
        self.entries(
            "SELECT run, entries FROM runs JOIN deliveries ON run = number
             WHERE source = ? AND runs.target = coalesce(?, runs.target) AND started_at >= ?
             AND moved = 1 ORDER BY number DESC",
            params![source, target, now() - MOVES_KEPT_FOR],
            visit,
        )
    }

    fn entries(
        &self,
        query: &str,
        arguments: impl rusqlite::Params,
        mut visit: impl FnMut(i64, Entry),
    ) -> Result<()> {
        self.with(|db| {
            let mut statement = db.prepare(query)?;
            let mut rows = statement.query(arguments)?;
            while let Some(row) = rows.next()? {
                let run = row.get(0)?;
                let (entries, _) = row.get_ref(1)?.as_blob()?.as_chunks();
                entries.iter().for_each(|bytes| visit(run, Entry::from_bytes(bytes)));
            }
            Ok(())
        })
    }

    /// Earlier runs of the same command, the newest first.
    pub(super) fn attempts(&self, like: &RunRecord) -> Result<Vec<Attempt>> {
        self.with(|db| {
            db.prepare(
                "SELECT id, outcome IS 'done', confirmed, confirmed - removed FROM runs
                 WHERE source = ? AND command = ? AND target = ? AND selection = ?
                 ORDER BY number DESC",
            )?
            .query_map([&like.source, &like.command, &like.target, &like.selection], |row| {
                Ok(Attempt {
                    run: row.get(0)?,
                    finished: row.get(1)?,
                    confirmed: row.get(2).map(i64::unsigned_abs)?,
                    maybe_unremoved: row.get::<_, Option<i64>>(3)?.map(i64::unsigned_abs),
                })
            })?
            .collect()
        })
    }

    /// The DLQ's depth at the last check of its growth.
    pub fn depth(&self, source: &str) -> Result<Option<u64>> {
        let query = "SELECT depth FROM depths WHERE source = ?";
        self.with(|db| {
            db.query_row(query, [source], |row| row.get(0).map(i64::unsigned_abs)).optional()
        })
    }

    pub fn set_depth(&self, source: &str, depth: u64) -> Result<()> {
        self.with(|db| {
            db.execute("REPLACE INTO depths VALUES (?, ?)", params![source, depth as i64]).map(drop)
        })
    }
}

/// Creates the tables in a new file, and returns the file's format version.
fn prepare(db: &mut Connection) -> rusqlite::Result<u32> {
    db.busy_timeout(Duration::from_secs(30))?;
    let version = |db: &Connection| db.pragma_query_value(None, "user_version", |row| row.get(0));
    if version(db)? == 0 {
        let creation = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if version(&creation)? == 0 {
            creation.execute_batch(SCHEMA)?;
            creation.pragma_update(None, "user_version", VERSION)?;
        }
        creation.commit()?;
    }
    // This switch does not wait for another process's lock. Either mode is safe; WAL is faster.
    _ = db.pragma_update(None, "journal_mode", "WAL");
    version(db)
}

impl Run {
    pub(super) async fn deliver(&self, deliveries: Vec<Delivery>) -> Result<()> {
        let run = self.clone();
        let writing =
            tokio::task::spawn_blocking(move || run.journal.with(|db| run.insert(db, &deliveries)));
        writing.await.map_err(|cause| unusable(&self.journal.path, cause))?
    }

    fn insert(&self, db: &mut Connection, deliveries: &[Delivery]) -> rusqlite::Result<()> {
        // Only the journal keeps a copy from being sent again, so that record must survive a power
        // cut. A moved message is gone from the DLQ either way.
        let all_moved = deliveries.iter().all(|delivery| delivery.moved);
        db.pragma_update(None, "synchronous", if all_moved { "NORMAL" } else { "FULL" })?;
        let writing = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for Delivery { dlq, target, moved, entries } in deliveries {
            let bytes: Vec<u8> = entries.iter().flat_map(|entry| entry.to_bytes()).collect();
            writing
                .prepare_cached("INSERT INTO deliveries VALUES (?, ?, ?, ?, ?)")?
                .execute(params![self.number, dlq, target, moved, bytes])?;
            writing
                .prepare_cached("UPDATE runs SET confirmed = confirmed + ? WHERE number = ?")?
                .execute([entries.len() as i64, self.number])?;
        }
        writing.commit()
    }

    /// Records how the run ended, or forgets it if it changed nothing.
    pub fn end(&self, outcome: &str, tally: &Tally) -> Result<()> {
        let counts =
            [tally.confirmed(), tally.removed(), tally.failed(), tally.of(&[Fate::InDoubt])];
        self.end_with_counts(outcome, counts)
    }

    /// The counts are of what was confirmed, removed, failed and in doubt.
    pub fn end_with_counts(&self, outcome: &str, counts: [u64; 4]) -> Result<()> {
        let [confirmed, removed, failed, in_doubt] = counts.map(|count| count as i64);
        self.journal.with(|db| match confirmed + in_doubt {
            0 => db.execute("DELETE FROM runs WHERE number = ?", [self.number]),
            _ => db.execute(
                "UPDATE runs SET ended_at = ?, outcome = ?, confirmed = ?, removed = ?, failed = ?,
                 in_doubt = ? WHERE number = ?",
                params![now(), outcome, confirmed, removed, failed, in_doubt, self.number],
            ),
        })?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_copy_counts_under_any_spelling_of_its_cluster_and_on_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::open(&StateDir(folder.path().into())).unwrap();
        let (source, cluster) = ("amqp://staging/shop dlq".into(), "rabbit@staging".into());
        let run = journal.begin(&RunRecord { source, cluster, ..RunRecord::default() }).unwrap();
        let entries = vec![Entry { fingerprint: Fingerprint::of_text("a"), id: 1, likeness: 2 }];
        let target = "amqp://staging/shop orders".into();
        run.deliver(vec![Delivery { dlq: "dlq".into(), target, moved: false, entries }])
            .await
            .unwrap();
        let copies_on = |cluster| {
            let spelt = Some("amqp://tunnel/shop orders");
            journal.copies("dlq", spelt, Some((cluster, "orders"))).unwrap().left()
        };
        assert_eq!([copies_on("rabbit@staging"), copies_on("rabbit@prod")], [1, 0]);
    }
}
