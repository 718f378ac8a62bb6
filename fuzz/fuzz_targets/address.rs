//! Broker URLs: none shows its password.
#![no_main]

use dlqctl::broker::Address;

const PASSWORD: &str = "hunter2";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = text.parse::<Address>();
    if text.contains("hunter") {
        return;
    }
    let parsed = format!("amqp://user:{PASSWORD}@{text}").parse::<Address>();
    assert!(!format!("{parsed:?}").contains(PASSWORD));
    if let Ok(address) = parsed {
        assert!(!address.to_string().contains(PASSWORD));
        assert_eq!(address.endpoints(1).len(), address.hosts.len());
    }
});
