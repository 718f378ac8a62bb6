//! Resend and redrive: the loop with a broker as its sink.

mod earlier;
mod options;
mod passes;
mod policy;

pub use options::Replay;
