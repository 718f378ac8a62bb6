//! Any AMQP 1.0 message from RabbitMQ is read, and can be renewed or is refused.
#![no_main]

use bytes::Bytes;
use dlqctl::broker::rabbitmq::amqp10::{Message, is_native, renewed, to_letter};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let wire = Bytes::copy_from_slice(data);
    let message = Message::parse(&wire);
    is_native(&message);
    assert!(to_letter(&message, &wire).body.len() <= wire.len());
    if let Some(copy) = renewed(&wire, Default::default()).filter(|_| !message.is_malformed) {
        assert!(copy.ends_with(message.body_and_footer));
    }
});
