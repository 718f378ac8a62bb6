//! The body of a pull's reply.
#![no_main]

use bytes::Bytes;
use dlqctl::broker::rocketmq::remoting::record::Record;

fn read(mut records: Bytes) {
    while let Some(record) = Record::take(&mut records) {
        let _ = (record.body(), record.property("UNIQ_KEY"));
    }
}

/// A valid record around `body`, since no fuzzer would find the CRC that guards the decompressors.
fn compressed(codec: u8, body: &[u8]) -> Bytes {
    let mut record = vec![0; 88];
    let length = body.len() as u32;
    for (at, value) in [
        (0, 91 + length),
        (4, 0xDAA3_20A7),
        (8, crc32fast::hash(body) & 0x7fff_ffff),
        (36, u32::from(codec) << 8 | 1),
        (84, length),
    ] {
        record[at..at + 4].copy_from_slice(&value.to_be_bytes());
    }
    [&record, body, &[0; 3]].concat().into()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    read(Bytes::copy_from_slice(data));
    for (codec, magic) in
        [(3, &b"\x78\x9c"[..]), (1, b"\x04\x22\x4d\x18"), (2, b"\x28\xb5\x2f\xfd")]
    {
        let mut record = compressed(codec, &[magic, data].concat());
        let _ = Record::take(&mut record).expect("it is well formed").body();
    }
});
