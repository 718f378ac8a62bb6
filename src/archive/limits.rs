//! What a reader refuses, and a writer therefore never writes.

/// One row, encoded: room for a 64 MiB body.
pub const ROW_BYTES: usize = 96 << 20;
/// Values in one row's headers, or in its native properties, nested ones included.
pub const VALUES: usize = 500_000;
/// Levels of nesting in a header. `serde_json` stops at 128, and the row adds a few of its own.
pub const DEPTH: usize = 100;
/// Cells in one row: as many as a spreadsheet has columns.
pub const CELLS: usize = 16_384;
/// Damaged rows on end, and their bytes, after which the rest is taken for noise.
pub const DAMAGED_RUN: usize = 100_000;
pub const DAMAGED_RUN_BYTES: usize = 1 << 30;
/// Blank lines on end: twice as many as a spreadsheet has.
pub const BLANK_RUN: usize = 2 << 20;
/// A zstd window of 128 MiB, which is what `zstd --long` uses.
pub const ZSTD_WINDOW_LOG: u32 = 27;
