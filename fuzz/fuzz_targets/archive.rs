//! CSV and JSON Lines archives.
#![no_main]

use std::sync::LazyLock;

use dlqctl::broker::{ScanOptions, Step};
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for extension in [".csv", ".jsonl"] {
        let file = tempfile::Builder::new().suffix(extension).tempfile().unwrap();
        std::fs::write(&file, data).unwrap();
        RUNTIME.block_on(async {
            let Ok(scan) = dlqctl::archive::open(file.path(), &ScanOptions::default()) else {
                return;
            };
            let mut rows = 0;
            while let Ok(Step::Batch(batch)) = scan.next().await {
                rows += batch.letters.len() + batch.damaged.len();
                assert!(rows <= data.len(), "more rows than bytes");
            }
            let _ = scan.close().await;
        });
    }
});
