//! One dead letter as one row of CSV or JSON Lines, in both directions.

pub mod columns;
pub mod decode;
pub mod encode;
mod envelope;
pub mod json;
pub mod jsonl;
pub mod table;
mod types;
