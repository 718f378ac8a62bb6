//! Large input works up to the limits, and is refused beyond them.

use dlqctl::archive::{self, WriteOptions};
use dlqctl::broker::Outcome;
use dlqctl::model::{DeadLetter, Fields, Value};

use crate::letters;
use crate::support::Shell;
use crate::tools::{bytes_of, error_of, parse, read, start_sending, text_of, try_parse};

/// A small file that unpacks to two rows and then `mebibytes` of `filler`.
async fn bomb(filler: &[u8], mebibytes: usize) -> Vec<u8> {
    let frame = zstd::encode_all(&filler.repeat((1 << 20) / filler.len())[..], 1).unwrap();
    [bytes_of("csv.zst", &letters::range(0..2)).await, frame.repeat(mebibytes)].concat()
}

#[tokio::test]
async fn a_16_mib_body_comes_back() {
    let body = (0..=250).collect::<Vec<u8>>().repeat((16 << 20) / 250);
    let letters = [DeadLetter { body: body.into(), ..letters::numbered(0) }, letters::numbered(1)];
    for extension in ["csv", "jsonl.zst"] {
        assert!(parse("dead", bytes_of(extension, &letters).await).await.whole() == letters);
    }
}

#[tokio::test]
async fn an_endless_line_is_refused() {
    let found = parse("dead.csv.zst", bomb(b"A", 50_000).await).await;
    assert!(!found.complete);
    assert_eq!(found.damaged_at("line 4", "limit of 96 MiB"), letters::range(0..2));
}

#[tokio::test]
async fn endless_blank_lines_are_refused() {
    let found = parse("dead.csv.zst", bomb(b"\n", 50_000).await).await;
    assert_eq!(found.damaged_at("", "blank lines"), letters::range(0..2));
}

#[tokio::test]
async fn endless_noise_is_refused() {
    let error = error_of(try_parse("dead.csv.zst", bomb(b"x\n", 50_000).await).await);
    assert!(error.message.contains("rows on end are damaged"), "{error}");
}

#[tokio::test]
async fn rows_far_beyond_an_open_quote_are_read() {
    // Rows without a quote, so that the reader looks ahead over all of them.
    let rows: String =
        (0..40_000).map(|id| format!("row-{id},{{}},MTIzNDU2Nzg5,1274296614\n")).collect();
    let found = parse("dead.csv", format!("msgId,properties,body,bodyCRC\n\"open\n{rows}")).await;
    let letters = found.damaged_at("line 2", "never closed");
    assert!(
        letters
            .iter()
            .map(|letter| letter.id.clone())
            .eq((0..40_000).map(|id| format!("row-{id}")))
    );
}

#[tokio::test]
async fn a_huge_zstd_window_is_refused() {
    // A frame that asks for 2 GiB, with one raw block of one byte.
    let frame = [0x28, 0xb5, 0x2f, 0xfd, 0x00, 21 << 3, 0x09, 0x00, 0x00, b'x'];
    let error = error_of(try_parse("dead.csv.zst", frame).await);
    assert!(error.message.contains("too much memory"), "{error}");
}

#[tokio::test]
async fn hostile_json_is_a_damaged_row() {
    let text = text_of("jsonl", &letters::range(0..2)).await;
    let wide = format!("[{}0]", "0,".repeat(600_000));
    for (value, why) in
        [("[".repeat(100_000), "recursion limit"), (wide, "more than 500000 values")]
    {
        let found = parse("dead.jsonl", text.replacen("\"acme\"", &value, 1)).await;
        assert_eq!(found.damaged_at("line 1", why), letters::range(1..2));
    }
}

#[tokio::test]
async fn what_could_not_be_read_back_is_never_confirmed() {
    let with =
        |value| DeadLetter { native: Fields::from_iter([("n", value)]), ..letters::numbered(0) };
    let nested = |depth| with((1..depth).fold(Value::U8(1), |inner, _| Value::Array(vec![inner])));
    let letters = [
        nested(100),
        nested(101),
        with(Value::Array(vec![Value::Null; 500_000])),
        DeadLetter { body: vec![0; 73 << 20].into(), ..letters::numbered(0) },
    ];
    let shell = Shell::new();
    for path in ["dead.csv", "dead.jsonl"].map(|name| shell.path(name)) {
        let mut sink = archive::create(&path, WriteOptions::default()).unwrap();
        let outcomes = start_sending(&mut *sink, &letters).await.await.outcomes;
        sink.close(true).await.unwrap();
        assert_eq!(outcomes[0], Outcome::Confirmed);
        assert!(
            outcomes[1..]
                .iter()
                .all(|outcome| matches!(outcome, Outcome::Rejected(why) if why.contains("limit")))
        );
        assert_eq!(read(&path).await.whole(), letters[..1]);
    }
}
