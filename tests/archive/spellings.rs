//! Archives as people and their tools save them.

use dlqctl::model::{DeadLetter, Fields};
use serde_json::Value as Json;

use crate::letters;
use crate::tools::{parse, text_of};

type Table = Vec<Vec<String>>;

async fn table() -> Table {
    let text = text_of("csv", &letters::range(0..3)).await;
    let rows = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    rows.into_records().map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect()
}

fn saved(table: &Table, separator: u8, quoting: csv::QuoteStyle) -> String {
    let mut out =
        csv::WriterBuilder::new().delimiter(separator).quote_style(quoting).from_writer(Vec::new());
    table.iter().for_each(|row| out.write_record(row).unwrap());
    String::from_utf8(out.into_inner().unwrap()).unwrap()
}

fn plain(table: &Table) -> String {
    saved(table, b',', csv::QuoteStyle::Necessary)
}

fn each_row(table: &Table, change: impl Fn(&mut Vec<String>)) -> Table {
    let mut table = table.clone();
    table.iter_mut().for_each(change);
    table
}

fn with_cell(table: &Table, column: usize, text: &str) -> String {
    let mut table = table.clone();
    table[1][column] = text.into();
    plain(&table)
}

#[tokio::test]
async fn a_csv_reads_the_same_however_it_was_saved() {
    let table = table().await;
    let text = plain(&table);
    let (header, rows) = text.split_once('\n').unwrap();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        ("semicolons", saved(&table, b';', csv::QuoteStyle::Necessary)),
        ("tabs", saved(&table, b'\t', csv::QuoteStyle::Necessary)),
        ("all quoted", saved(&table, b',', csv::QuoteStyle::Always)),
        ("byte order mark", format!("\u{feff}{text}")),
        ("CRLF", text.replace('\n', "\r\n")),
        ("CR", text.replace('\n', "\r")),
        ("doubled CR", text.replace('\n', "\r\r\n")),
        ("no last line end", text.trim_end().into()),
        ("blank rows", format!("\n{}", text.replace('\n', "\n\n,,,,,,,,,,\n \n"))),
        ("title", format!("sep=,\nDead letters of \"orders\",,,\n\n{text}")),
        ("upper case", format!("{}\n{rows}", header.to_uppercase())),
        ("spaced names", format!("{}\n{rows}", header.replace("Id", " id").replace(',', ", "))),
        ("repeated header", format!("{text}\u{feff}{header}\n")),
        ("columns reversed", plain(&each_row(&table, |row| row.reverse()))),
        ("a column of notes", plain(&each_row(&table, |row| row.insert(1, "note".into())))),
        ("empty columns", format!("{header}\n{}", rows.replace('\n', ",,\n"))),
        ("wrapped base64", with_cell(&table, 8, "eyJvcmRl\nciI6MH0=")),
    ];
    let variants = variants.map(|(name, text)| (name, text.into_bytes()));
    for (name, bytes) in variants.into_iter().chain([("UTF-16", utf16)]) {
        let found = parse("dead.csv", bytes).await;
        assert_eq!((found.damaged, found.letters), (vec![], letters::range(0..3)), "{name}");
    }
}

#[tokio::test]
async fn json_lines_read_the_same_however_they_were_saved() {
    let text = text_of("jsonl", &letters::range(0..3)).await;
    let rewritten = |change: fn(&str, Json) -> (String, Json)| -> String {
        let row = |line| {
            let row: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
            let row = row.into_iter().rev().map(|(key, value)| change(&key, value));
            format!("{}\n", Json::Object(row.collect()))
        };
        text.lines().map(row).collect()
    };
    let stringly = |key: &str, value: Json| match value {
        Json::Number(_) | Json::Object(_) => (key.to_owned(), value.to_string().into()),
        other => (key.to_owned(), other),
    };
    for (name, variant) in [
        ("Windows", format!("\u{feff}{}", text.replace('\n', "\r\n"))),
        ("blank lines", format!("\n{}", text.replace('\n', "\n \n").trim_end())),
        ("keys reversed, in upper case", rewritten(|key, value| (key.to_uppercase(), value))),
        ("converted from CSV", rewritten(stringly)),
        ("a key of notes", text.replace("\"topic\"", "\"note\":[1],\"topic\"")),
    ] {
        let found = parse("dead.jsonl", variant).await;
        assert_eq!((found.damaged, found.letters), (vec![], letters::range(0..3)), "{name}");
    }
}

#[tokio::test]
async fn rows_may_be_deleted_and_reordered() {
    let table = table().await;
    let found = parse("dead.csv", plain(&[0, 3, 1].map(|row| table[row].clone()).into())).await;
    assert_eq!(found.whole(), [2, 0].map(letters::numbered));
}

#[tokio::test]
async fn ten_columns_give_no_broker_and_no_group() {
    let ten = each_row(&table().await, |row| row.truncate(10));
    let letter =
        parse("dead.csv", with_cell(&ten, 7, r#"{"RETRY_TOPIC":"shop"}"#)).await.whole().remove(0);
    let DeadLetter { instance, topic, id, born_at, died_at, failures, body, .. } =
        letters::numbered(0);
    let headers = Fields::from_iter([("RETRY_TOPIC", "shop".into())]);
    assert_eq!(
        letter,
        DeadLetter {
            instance,
            topic,
            id,
            born_at,
            died_at,
            failures,
            headers,
            body,
            ..DeadLetter::default()
        }
    );
}

#[tokio::test]
async fn the_crc_may_be_unmasked() {
    for crc in ["1274296614", "3421780262", "-873187034", "\"1,274,296,614\""] {
        let text = format!("msgId,properties,body,bodyCRC\na,,MTIzNDU2Nzg5,{crc}\n");
        assert_eq!(parse("dead.csv", text).await.whole()[0].body, "123456789");
    }
}

#[tokio::test]
async fn a_mangled_timestamp_loses_no_message() {
    let eleven = table().await;
    let ten = each_row(&eleven, |row| row.truncate(10));
    let died = letters::numbered(0).died_at;
    for (cell, from_ten_columns) in [
        ("2026-01-25T15:04:00Z", died),
        ("25.01.2026 15:04 UTC", died),
        ("1769353440", died),
        ("1769353440.0004", died),
        ("1769353440000000", died),
        ("1.769353440000E+12", died),
        ("1.76935E+12", None),
        ("01/02/2026 10:00", None),
        ("########", None),
    ] {
        assert_eq!(
            parse("dead.csv", with_cell(&ten, 5, cell)).await.whole()[0].died_at,
            from_ten_columns,
            "{cell}"
        );
        assert_eq!(
            parse("dead.csv", with_cell(&eleven, 5, cell)).await.whole()[0].died_at,
            died,
            "{cell}"
        );
    }
    for (cell, expected) in [
        ("1769350000000", died),
        ("2026-01-25", died),
        ("1769353440001", Some(1_769_353_440_001)),
        ("2026-01-25T12:04:00Z", Some(1_769_342_640_000)),
    ] {
        assert_eq!(
            parse("dead.csv", with_cell(&eleven, 5, cell)).await.whole()[0].died_at,
            expected,
            "{cell}"
        );
    }
}
