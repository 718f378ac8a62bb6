//! The engine behind every command that reads messages: scan, select, send, confirm, remove.
//!
//! [`read`] and a [`Search`] only look. Everything else is a [`Job`], which is planned and then executed. Only this
//! module decides that a dead letter leaves its DLQ, and it imports no broker's client.
//!
//! The futures here are not `Send`, so a front end runs them on a thread of their own.

mod ambiguous_ids;
mod context;
mod export;
mod guards;
mod job;
mod pipeline;
mod plan;
mod prefixes;
mod read;
mod replay;
mod report;
mod resent;
mod run;
mod search;
mod selection;
mod several;
mod side_by_side;
mod source;
mod state;

pub use context::{Context, Observer};
pub use export::{Destination, Export};
pub use guards::Guards;
pub use job::{Job, Sources};
pub use plan::{Action, Intent, Plan, Report};
pub use prefixes::resolve_prefixes;
pub use read::{read, read_rows};
pub use replay::{Backoff, Replay};
pub use report::{Fate, GuardResult, Note, Subject, Tally};
pub use run::{Batching, copy_of_pipe};
pub use search::{Guesses, Position, Scope, Search, SearchReport};
pub use source::Source;
pub use state::{Copies, Journal, PastRun, RescueFolder, RunRecord, RunWriter, StateDir};

pub use crate::interrupt::Interrupt;
