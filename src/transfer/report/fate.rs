//! The words for what became of a message.

use serde::Serialize;

/// Every message that is selected or asked for gets exactly one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Written,
    /// It was written, then removed.
    Removed,
    Sent,
    /// It was sent, then removed.
    Moved,
    WouldWrite,
    WouldRemove,
    WouldSend,
    AlreadyExported,
    AlreadySent,
    MaxRedrives,
    /// `--backoff` has yet to pass.
    Waiting,
    /// It was not tried: the target cannot take it, the copy is not whole, or the plan did not count it.
    Refused,
    EditFailed,
    Rejected,
    /// It may or may not have reached the target, so the original stays.
    InDoubt,
    /// It is safe elsewhere, and perhaps still in the DLQ too.
    NotRemoved,
    /// The run stopped before its turn.
    NotSent,
    NotFound,
    /// The run ended too early to look for this requested id.
    NotReached,
    Damaged,
    /// A selector could not tell whether it matches.
    Unjudged,
}

/// What a note in the tally is about: a fate, or something that a message has beside its fate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Fate(Fate),
    /// Its body is not the whole payload.
    IncompleteBody,
    /// It comes from `export --redact`.
    Redacted,
    /// The program of `export --redact` removed nothing from it.
    NotRedacted,
    /// That program failed on it.
    RedactionFailed,
    /// An earlier replay gave it the same edit.
    NotEditedAgain,
}
