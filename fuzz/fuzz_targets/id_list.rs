//! Lists of ids, and sheets with marked rows.
#![no_main]

use dlqctl::select::{RowChoice, parse_id_list};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(ids) = parse_id_list(text, &RowChoice::default()) {
        assert!(ids.len() <= text.len() && ids.iter().all(|listed| !listed.id.is_empty()));
    }
});
