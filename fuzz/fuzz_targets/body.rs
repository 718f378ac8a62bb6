//! Any body is decoded or refused, and what was decoded can be put back.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use bytes::Bytes;
use dlqctl::model::{
    BrokerKind, Content, DeadLetter, Decoder, DecoderRule, Schema, read_framework_headers,
    reset_framework_state,
};
use dlqctl::select::Cause;

fn schema(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../tests/cli/bodies", name].iter().collect()
}

static DECODERS: LazyLock<[Decoder; 3]> = LazyLock::new(|| {
    let protobuf = Schema::protobuf(&[schema("shop.proto")], &[], None).unwrap();
    let avro = Schema::avro(&schema("shop.avsc"), &[]).unwrap();
    let with = |schema| Decoder::new(vec![DecoderRule::new(None, || Ok(schema))]);
    [Decoder::default(), with(protobuf), with(avro)]
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let letter = DeadLetter { body: Bytes::copy_from_slice(data), ..DeadLetter::default() };
    for decoder in &*DECODERS {
        let content = Content::of(&letter, decoder);
        if let Ok(payload) = content.payload() {
            assert!(str::from_utf8(payload).is_ok());
            _ = content.with_payload(payload.clone());
        }
    }
    for broker in [BrokerKind::RabbitMq, BrokerKind::Sqs] {
        let error = Some(String::from_utf8_lossy(data).into());
        let mut letter = DeadLetter { broker: Some(broker), error, ..letter.clone() };
        read_framework_headers(&mut letter);
        assert!(Cause::is_id(&Cause::of(&letter).id()));
        _ = reset_framework_state(&mut letter);
    }
});
