//! Any properties of a RabbitMQ message are read or refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(properties) = dlqctl::broker::rabbitmq::properties::read(data) {
        assert!(properties.headers.0.is_sorted_by(|a, b| a.0 < b.0));
    }
});
