//! What is written is what is read.

use dlqctl::archive;
use dlqctl::broker::{ScanOptions, Step};
use dlqctl::model::{DeadLetter, Fields, Value};
use serde_json::{Value as Json, json};

use crate::letters;
use crate::support::Shell;
use crate::tools::{EXTENSIONS, assert_same, bytes_of, parse, text_of, write};

#[tokio::test]
async fn any_letter_comes_back_exactly() {
    for (seed, extension) in (0..).zip(EXTENSIONS) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut letters = letters::awkward();
        letters.extend((0..800).map(|_| letters::random(&mut rng)));
        // Under a name that says nothing, as on standard input.
        let found = parse("dead", bytes_of(extension, &letters).await).await;
        assert_same(&found.whole(), &letters);
    }
}

#[tokio::test]
async fn a_nan_keeps_its_bits() {
    let bits = 0xfff8_0000_0000_1234;
    let headers = Fields::from_iter([("n", Value::F64(f64::from_bits(bits)))]);
    let letter = DeadLetter { headers, ..letters::numbered(1) };
    let found = parse("dead.csv", bytes_of("csv", &[letter]).await).await.whole();
    assert!(matches!(found[0].headers.get("n"), Some(Value::F64(n)) if n.to_bits() == bits));
}

#[tokio::test]
async fn an_empty_archive_opens() {
    for extension in EXTENSIONS {
        let found = parse(&format!("dead.{extension}"), bytes_of(extension, &[]).await).await;
        assert_eq!(found.whole(), []);
    }
}

#[tokio::test]
async fn an_id_that_holds_a_whole_row_stays_an_id() {
    let row = text_of("csv", &letters::range(7..8)).await;
    let letters = [DeadLetter { id: format!("\n{row}\n"), ..letters::numbered(1) }];
    assert_eq!(parse("dead.csv", bytes_of("csv", &letters).await).await.whole(), letters);
}

#[tokio::test]
async fn other_tools_see_the_console_columns() {
    let text = text_of("csv", &letters::range(1..2)).await;
    let mut rows = csv::Reader::from_reader(text.as_bytes());
    let names = "instanceId,topic,msgId,bornHost,bornTimestamp,storeTimestamp,reconsumeTimes,\
                 properties,body,bodyCRC,envelope";
    assert_eq!(rows.headers().unwrap(), &names.split(',').collect::<Vec<_>>());
    let row = rows.records().next().unwrap().unwrap();
    let properties = r#"{"tenant":"acme","retries":3,"x-death":[{"count":1,"queue":"orders","reason":"rejected","time":1769353440}]}"#;
    let crc = crc32fast::hash(br#"{"order":1}"#) & 0x7FFF_FFFF;
    let cells = [
        "/",
        "shop",
        "order-1",
        "",
        "1769353439123",
        "1769353440000",
        "1",
        properties,
        "eyJvcmRlciI6MX0=",
        &crc.to_string(),
    ];
    assert_eq!(row.iter().take(10).collect::<Vec<_>>(), cells);

    let line: Json = serde_json::from_str(&text_of("jsonl", &letters::range(1..2)).await).unwrap();
    assert!(line.as_object().unwrap().keys().eq(names.split(',')));
    assert_eq!((&line["bodyCRC"], &line["bornHost"]), (&json!(crc), &Json::Null));
    assert_eq!(line["properties"].to_string(), properties);
    assert_eq!(
        line["envelope"]["types"],
        json!({"retries": "i8", "x-death": {"0": {"time": "timestamp"}}})
    );
}

#[tokio::test]
async fn a_csv_opened_in_the_wrong_encoding_holds_the_same_letters() {
    let as_latin_1: String =
        bytes_of("csv", &letters::awkward()).await.into_iter().map(char::from).collect();
    assert_same(&parse("dead.csv", as_latin_1).await.whole(), &letters::awkward());
}

#[tokio::test]
async fn no_cell_is_a_formula() {
    let text = text_of("csv", &letters::awkward()).await;
    let rows = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap);
    for row in rows {
        for cell in &row {
            assert!(!cell.trim_start().starts_with(['=', '+', '-', '@']), "{cell}");
            assert!(!cell.starts_with(['\t', '\r']) && !cell.contains(['\0', '\x1b']), "{cell}");
        }
    }
}

#[tokio::test]
async fn an_edit_of_properties_takes_effect() {
    let text = text_of("jsonl", &letters::range(0..1)).await;
    for (edit, expected) in
        [("4", Value::I8(4)), ("400", Value::I64(400)), ("\"none\"", "none".into())]
    {
        let edited = text.replace("\"retries\":3", &format!("\"retries\":{edit}"));
        assert_eq!(
            parse("dead.jsonl", edited).await.whole()[0].headers.get("retries"),
            Some(&expected)
        );
    }
    let found = parse("dead.jsonl", text.replace("\"retries\":3,", "")).await.whole();
    assert_eq!(found[0].headers.get("retries"), None);
}

#[tokio::test]
async fn batches_are_bounded_and_in_order() {
    let (shell, letters) = (Shell::new(), letters::range(0..6000));
    write(&shell.path("dead.csv"), &letters).await;
    let options = ScanOptions { batch_size: 70, ..ScanOptions::default() };
    let scan = archive::open(&shell.path("dead.csv"), &options).unwrap();
    assert!((5700..6300).contains(&scan.info().expected.unwrap()));
    let mut next = 0;
    while let Step::Batch(batch) = scan.next().await.unwrap() {
        assert!(batch.letters.len() <= 70);
        for held in batch.letters {
            assert_eq!((&held.letter, held.receipt.0), (&letters[next], next as u64));
            next += 1;
        }
    }
    assert_eq!(next, letters.len());
}
