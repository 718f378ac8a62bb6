//! What the journal says that earlier runs did with a message.

use std::cell::RefCell;
use std::sync::Arc;

use super::options::Replay;
use crate::error::Result;
use crate::model::Fingerprint;
use crate::transfer::run::Task;
use crate::transfer::state::{Copies, CopyTarget, Digests, Journal};

pub struct EarlierRuns<'a> {
    replay: &'a Replay,
    task: &'a Task,
    journal: Option<Journal>,
    copies: Option<RefCell<Copies>>,
    /// This sorted list has a message's key once for each run that moved it.
    moves: RefCell<Option<Vec<u64>>>,
}

impl<'a> EarlierRuns<'a> {
    pub fn new(replay: &'a Replay, task: &'a Task, journal: Option<Journal>) -> Self {
        let copies = journal.clone().filter(|_| !replay.again).map(|it| Copies::new(it).into());
        Self { replay, task, journal, copies, moves: RefCell::default() }
    }

    /// Names a target in the journal.
    pub fn target_key(&self, dlq: &str, target: &str) -> String {
        let key = format!("{} {target}", self.replay.target.identity());
        // What was restored from one backup can be purged into another, and restored from that too.
        if dlq == target { format!("{key} from {}", self.task.record.source) } else { key }
    }

    /// Each copy on record answers for one message, so the twin of a copied message is still sent.
    pub fn take_copy(
        &self,
        message: Fingerprint,
        dlq: &Arc<str>,
        target: &Arc<str>,
    ) -> Result<bool> {
        let Some(copies) = &self.copies else { return Ok(false) };
        copies.borrow_mut().take_sent_to(
            || message,
            dlq,
            target,
            || {
                let on_one_broker = self.task.source.dlq_on(&*self.replay.target).is_some();
                CopyTarget {
                    key: Some(self.target_key(dlq, target)),
                    own_cluster: on_one_broker.then(|| self.task.record.cluster.clone()),
                }
            },
        )
    }

    pub fn times_moved(&self, message: &Digests) -> Result<u32> {
        let key = |digests: &Digests| digests.id ^ digests.body;
        let mut loaded = self.moves.borrow_mut();
        if let (None, Some(journal)) = (&*loaded, &self.journal) {
            let mut moves = Vec::new();
            journal.moves(&self.task.record.source, None, |run, it| moves.push((key(&it), run)))?;
            moves.sort_unstable();
            moves.dedup();
            *loaded = Some(moves.into_iter().map(|(key, _)| key).collect());
        }
        let moves = loaded.as_deref().unwrap_or_default();
        let first = moves.partition_point(|other| *other < key(message));
        Ok(moves[first..].partition_point(|other| *other == key(message)) as u32)
    }
}
