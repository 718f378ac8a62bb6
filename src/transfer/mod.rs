//! The one loop behind every command that reads messages: scan, select, send, confirm, remove.
//!
//! Only this module decides to remove a message, and it imports no broker's client.

mod absent;
mod backlog;
mod books;
mod bounce;
mod courier;
mod interrupt;
mod journal;
mod originals;
mod pace;
mod pass;
mod pipeline;
mod plan;
mod reader;
mod replay;
mod rescue;
mod sentry;
mod source;
mod state;
mod store;
mod tally;

pub use books::{Context, Observer};
pub use interrupt::Interrupt;
pub use journal::{Journal, PastRun, Run, RunRecord};
pub use pipeline::Limits;
pub use plan::Plan;
pub use reader::read;
pub use replay::{Guards, Replay};
pub use rescue::RescueFolder;
pub use source::Source;
pub use state::StateDir;
pub use store::{Store, StoreTarget};
pub use tally::{Fate, Note, Tally};
