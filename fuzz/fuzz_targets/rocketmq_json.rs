//! The repair of a server's JSON leaves valid JSON as it is.
#![no_main]

use dlqctl::broker::rocketmq::remoting::json;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let repaired = json::parse::<Value>(data);
    if let Ok(valid) = serde_json::from_slice::<Value>(data) {
        assert_eq!(repaired, Ok(valid));
    }
});
