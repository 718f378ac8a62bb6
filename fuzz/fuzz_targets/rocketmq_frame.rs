//! Whatever a server may send.
#![no_main]

use bytes::BytesMut;
use dlqctl::broker::rocketmq::remoting::OffsetId;
use dlqctl::broker::rocketmq::remoting::frame::Response;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut buffer = BytesMut::from(data);
    while let Ok(Some(response)) = Response::decode(&mut buffer) {
        if let Ok(id) = response.field::<OffsetId>("msgId") {
            assert_eq!(id.to_string().parse(), Ok(id));
        }
        assert!(response.body.len() < data.len());
    }
});
