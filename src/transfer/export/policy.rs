//! What an export does with each message.

use std::cell::RefCell;
use std::sync::Arc;

use async_trait::async_trait;

use crate::broker::{BatchOutcome, Held, Outgoing, Pending, Prepared, Purpose, Sink};
use crate::error::{Error, Result};
use crate::model::{DeadLetter, Fingerprint, Multiset};
use crate::select::{LetterRow, Redaction};
use crate::transfer::pipeline::{Fates, Policy, Withheld};
use crate::transfer::report::{Fate, Subject, Tally};

#[derive(Default)]
pub struct ExportPolicy {
    /// The directory has these already. Each selected message uses up its match.
    exported: Option<RefCell<Multiset>>,
    /// Each scanned message uses up its match here. It is needed only if some are not selected.
    unseen: Option<RefCell<Multiset>>,
    redaction: Option<Redaction>,
    /// Its notes count the messages from which the redaction removed nothing.
    pub unchanged: RefCell<Tally>,
}

impl ExportPolicy {
    pub fn skipping(exported: Multiset, is_filtered: bool) -> Self {
        let unseen = is_filtered.then(|| exported.clone().into());
        Self { exported: Some(exported.into()), unseen, ..Self::default() }
    }

    /// Skips nothing, and only notes which of the directory's messages the scan meets.
    pub fn watching(exported: Multiset) -> Self {
        Self { unseen: Some(exported.into()), ..Self::default() }
    }

    pub fn redacting(redaction: Option<Redaction>) -> Self {
        Self { redaction, ..Self::default() }
    }

    /// Gives the messages that the directory has and the scan did not meet.
    pub fn into_unseen(self) -> Option<Multiset> {
        self.unseen.or(self.exported).map(RefCell::into_inner)
    }
}

fn take(from: Option<&RefCell<Multiset>>, letter: &DeadLetter) -> bool {
    from.is_some_and(|set| set.borrow_mut().take(Fingerprint::of(letter)))
}

impl Policy for ExportPolicy {
    type Tracked = ();
    const FATES: Fates = Fates {
        would_copy: Fate::WouldWrite,
        would_move: Fate::WouldRemove,
        copied: Fate::Written,
        moved: Fate::Removed,
    };

    fn note_and_admit(&self, letter: &DeadLetter) -> bool {
        take(self.unseen.as_ref(), letter);
        true
    }

    fn track(&self, _: &DeadLetter) {}

    fn outgoing(&self, held: Held, _: &mut ()) -> Result<Outgoing, Withheld> {
        if take(self.exported.as_ref(), &held.letter) {
            return Err(Withheld::without_detail(Fate::AlreadyExported));
        }
        let redacted = self.redaction.as_ref().map(|it| it.apply(LetterRow::of(&held, None)));
        let redacted = redacted.transpose().map_err(|why| Withheld::new(Fate::EditFailed, why))?;
        let Held { letter, receipt, .. } = held;
        if let Some((_, false)) = redacted {
            let why = "--redact found nothing to remove";
            self.unchanged.borrow_mut().note(Subject::NotRedacted, &letter.id, why);
        }
        let letter = redacted.map_or(letter, |(copy, _)| copy);
        Ok(Outgoing { letter, receipt, purpose: Purpose::Archive })
    }
}

/// A dry run prepares messages for this sink, since it must not create the archive.
pub struct NoArchive;

#[async_trait]
impl Sink for NoArchive {
    async fn prepare(&mut self, _: &Outgoing) -> Result<Prepared> {
        Ok(Prepared::Ready(Arc::default()))
    }

    async fn send(&mut self, batch: Vec<(Outgoing, Arc<str>)>) -> Pending {
        BatchOutcome::stopped(batch.len(), Error::failed("a dry run writes nothing")).ready()
    }

    async fn close(&mut self, _: bool) -> Result<()> {
        Ok(())
    }
}
