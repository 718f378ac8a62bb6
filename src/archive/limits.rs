//! What a reader refuses, and a writer therefore never writes.

/// An encoded row may be this long, which leaves room for a 64 MiB body.
pub const ROW_BYTES: usize = 96 << 20;
/// A row's headers may hold this many values, nested ones included. So may its native properties.
pub const VALUES: usize = 500_000;
/// A header may nest this deep. `serde_json` stops at 128, and the row adds a few levels of its
/// own.
pub const DEPTH: usize = 100;
/// A row may have as many cells as a spreadsheet has columns.
pub const CELLS: usize = 16_384;
/// After this many damaged rows in a row, or this many bytes of them, the rest is taken for noise.
pub const DAMAGED_RUN: usize = 100_000;
pub const DAMAGED_RUN_BYTES: usize = 1 << 30;
/// This many blank lines may follow each other, which is twice the rows of a spreadsheet.
pub const BLANK_RUN: usize = 2 << 20;
/// A zstd window may be 128 MiB, which is what `zstd --long` uses.
pub const ZSTD_WINDOW_LOG: u32 = 27;
