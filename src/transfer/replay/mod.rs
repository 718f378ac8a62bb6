//! Resend and redrive: the loop with a broker as its sink.

mod backoff;
mod earlier;
mod options;
mod pass_state;
mod passes;
mod policy;
mod sample;
mod shared;

pub use backoff::Backoff;
pub use options::Replay;
pub(super) use shared::Shared;
