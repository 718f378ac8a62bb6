//! Each selector, on an archive.

use dlqctl::model::{Caveat, DeadLetter, Fields, STAMP_HEADER, now};

use crate::sample::{NOON, letter, orders, shell_with};
use crate::support::Shell;

pub async fn ids(shell: &Shell, args: &[&str]) -> String {
    let rows = shell.query(&[&["--file", "dead.csv"], args].concat()).await;
    rows.iter().map(|row| row["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// Expects exit 3, and gives the ids that matched.
pub async fn ids_of_partial(shell: &Shell, args: &[&str], warning: &str) -> String {
    let run =
        shell.run(&[&["query", "--file", "dead.csv", "--format", "jsonl"], args].concat()).await;
    let rows = run.exits(3).says(warning).lines();
    rows.iter().map(|row| row["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn selectors_pick_what_they_say() {
    let shell = shell_with(orders()).await;
    let cause = shell.json(&["summary", "--file", "dead.csv"]).await["causes"][0]["id"].take();
    for (args, expected) in [
        (&["--group", "billing"][..], "b-1"),
        (&["--id", "a-3", "--id", "a-1"], "a-1 a-3"),
        (
            &[
                "-g",
                "orders",
                "--since",
                "2026-03-01 12:02",
                "--until",
                "2026-03-01T13:02:00+01:00",
            ],
            "a-2",
        ),
        (&["--reason", "EXPIRED"], "a-5"),
        (&["--header", "tenant=acme", "--header", "priority=4"], "a-1"),
        (&["--grep", "bin|plain"], "a-5 b-1"),
        (&["--where", ".body.total > 100", "--limit", "1"], "a-2"),
        (&["--cause", cause.as_str().unwrap()], "a-2 a-3 a-4"),
        (&["--limit", "0"], ""),
    ] {
        assert_eq!(ids(&shell, args).await, expected, "{args:?}");
    }
}

#[tokio::test]
async fn what_a_selector_cannot_judge_is_counted() {
    let soon = DeadLetter { expires_at: Some(now() + 60_000), ..letter("soon", "") };
    let late = DeadLetter { expires_at: Some(now() + 86_400_000), ..letter("late", "") };
    let shell = shell_with([orders(), vec![soon, late]].concat()).await;
    assert_eq!(ids_of_partial(&shell, &["--expires-within", "1h"], "no expiry").await, "soon");
    let run = shell
        .run(&[
            "export",
            "--file",
            "dead.csv",
            "--until",
            "2026-04-01",
            "--out",
            "old.csv",
            "--format",
            "json",
        ])
        .await;
    let report = run.exits(3).says("the time of death is not known (b-1)").json();
    assert_eq!((&report["written"], &report["unjudged"]), (&7.into(), &1.into()));
}

#[tokio::test]
async fn a_birth_bounds_an_unknown_death() {
    let born =
        |id, ago: i64| DeadLetter { died_at: None, born_at: Some(now() - ago), ..letter(id, "") };
    let shell = shell_with(vec![born("young", 60_000), born("old", 86_400_000)]).await;
    assert_eq!(ids_of_partial(&shell, &["--since", "1h"], "not known (old)").await, "young");
    assert_eq!(ids_of_partial(&shell, &["--until", "1h"], "not known (old)").await, "");
}

#[tokio::test]
async fn an_unknown_fact_is_partial_unless_another_selector_decides() {
    let bare = DeadLetter { group: None, reason: None, died_at: None, ..letter("bare", "x") };
    let shell = shell_with(vec![letter("full", r#"{"a":1}"#), bare]).await;
    shell.run(&["export", "--file", "dead.csv", "--id", "full", "-o", "full.csv"]).await.exits(0);
    for args in [
        ["--group", "orders"],
        ["--reason", "rejected"],
        ["--until", "2026-04-01"],
        ["--where", ".body.a"],
        ["--where", ".died_at < 1800000000000"],
    ] {
        assert_eq!(ids_of_partial(&shell, &args, "(bare)").await, "full");
        for other in [["--grep", "a"], ["--only", "full.csv"]] {
            assert_eq!(ids(&shell, &[args, other].concat()).await, "full");
        }
    }
    let by =
        shell.run(&["summary", "--file", "dead.csv", "--by", ".body.a", "--format", "json"]).await;
    let summary = by.exits(3).says("--by failed: cannot index text (bare)").json();
    assert_eq!([&summary["matched"], &summary["unjudged"], &summary["causes"][0]["count"]], [1; 3]);
}

#[tokio::test]
async fn a_body_that_cannot_be_seen_is_not_judged() {
    let brotli = Fields::from_iter([("content_encoding", "br".into())]);
    let shell = shell_with(vec![
        letter("plain", "order 7"),
        letter("gzip", *b"\x1f\x8b\x08 7"),
        letter("base64", "H4sIAAAA7"),
        DeadLetter { native: brotli, ..letter("brotli", *b"\xff7") },
        letter("binary", *b"\xff order 7"),
        letter("pickle", *b"\x80\x04 order 7."),
        DeadLetter { caveat: Some(Caveat::Pointer("in S3".into())), ..letter("pointer", "key") },
    ])
    .await;
    assert_eq!(ids_of_partial(&shell, &["--grep", "7"], "(pointer)").await, "plain binary pickle");
    for id in ["gzip", "base64", "brotli", "pointer"] {
        assert_eq!(ids_of_partial(&shell, &["--grep", "7", "--id", id], "1 left out").await, "");
    }
    for program in [r#".body | contains("8") | not"#, "(.body)? != 8", r#"tojson | test("order")"#]
    {
        assert_eq!(ids_of_partial(&shell, &["--where", program], "(binary)").await, "plain");
    }
    assert_eq!(ids(&shell, &["--where", r#".id == "plain" and .body != """#]).await, "plain");
}

#[tokio::test]
async fn jq_sees_every_field_that_query_prints() {
    let headers = Fields::from_iter([(STAMP_HEADER, "attempt=3;run=x".into())]);
    let shell = shell_with(vec![DeadLetter { headers, ..letter("a", "{}") }]).await;
    let row = shell.query(&["--file", "dead.csv"]).await.remove(0);
    assert_eq!((&row["redrives"], &row["resent"]), (&3.into(), &false.into()));
    for (name, value) in row.as_object().unwrap() {
        assert_eq!(ids(&shell, &["--where", &format!(".{name} == {value}")]).await, "a", "{name}");
    }
    assert_eq!(ids(&shell, &["--where", "def f: .other; .headers | f == null"]).await, "a");
    let by = shell.json(&["summary", "--file", "dead.csv", "--by", "[.redrives, .resent]"]).await;
    assert_eq!(by["causes"][0]["id"], "[3,false]");
    for args in [
        ["query", "--where", ".redrive < 2"],
        ["summary", "--by", "[.redrive]"],
        ["query", "--where", "def f: .redrive; def g: f; g < 2"],
    ] {
        shell.run(&[&args[..], &["--file", "dead.csv"]].concat()).await.exits(2).says("no field");
    }
}

#[tokio::test]
async fn a_time_compares_with_a_date_or_a_number() {
    let old = DeadLetter { died_at: Some(NOON - 86_400_000), ..letter("old", "") };
    let shell = shell_with(vec![old, letter("new", "")]).await;
    for program in [
        r#".died_at < "2026-03-01""#,
        r#""2026-03-01T13:00:00+01:00" > .died_at"#,
        r#".died_at as $at | $at + 1000 < "2026-03-01 12:00""#,
        &format!(".died_at < {NOON}"),
    ] {
        assert_eq!(ids(&shell, &["--where", program]).await, "old", "{program}");
    }
    assert_eq!(
        ids_of_partial(&shell, &["--where", ".died_at < (now | todate)"], "with text").await,
        ""
    );
    let vague = ["query", "--file", "dead.csv", "--where", r#".died_at < "March""#];
    shell.run(&vague).await.exits(2).says("no date");
}

#[tokio::test]
async fn every_requested_id_gets_an_outcome() {
    let shell = shell_with(orders()).await;
    let utf16: Vec<u8> = "\u{feff}msgId\r\n a-2\r\n\r\nb-1\r\ngone\r\na-2\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    shell.write("ids.txt", utf16);
    let args = [
        "export",
        "--file",
        "dead.csv",
        "--ids-from",
        "ids.txt",
        "-g",
        "orders",
        "-o",
        "some.csv",
        "--format",
        "csv",
    ];
    let outcomes = shell.run(&args).await.exits(3).says("gone").stdout;
    let expected = "id,outcome,detail\na-2,written,\n\
        b-1,not_found,\"it is there, but another selector excludes it\"\ngone,not_found,\"no such id\"\n";
    assert_eq!(outcomes, expected);
}

#[tokio::test]
async fn an_id_that_its_row_puts_in_another_dlq_is_not_called_missing() {
    let shell = shell_with(vec![letter("a", "{}")]).await;
    shell.write("ids.csv", "id,dlq\na,other.dlq\n");
    let run = shell.run(&["query", "--file", "dead.csv", "--ids-from", "ids.csv"]).await;
    run.exits(3).says("its row names another DLQ");
}

#[tokio::test]
async fn an_empty_selector_never_means_everything() {
    let shell = shell_with(orders()).await;
    shell.write("ids.txt", "\n \n");
    shell
        .run(&["query", "--file", "dead.csv", "--ids-from", "ids.txt"])
        .await
        .exits(2)
        .says("lists none");
    for flag in ["--id", "--group", "--cause", "--since", "--where", "--reason", "--grep"] {
        shell.run(&["query", "--file", "dead.csv", flag, ""]).await.exits(2);
    }
    shell
        .run(&["export", "--file", "dead.csv", "--limit", "0", "--out", "none.csv"])
        .await
        .exits(0);
    assert_eq!(ids(&shell, &["--only", "none.csv"]).await, "");
}

#[tokio::test]
async fn only_counts_twins() {
    let shell = shell_with(vec![letter("twin", "x"); 3]).await;
    shell
        .run(&["export", "--file", "dead.csv", "--limit", "2", "--out", "two.jsonl"])
        .await
        .exits(0);
    assert_eq!(ids(&shell, &["--only", "two.jsonl"]).await, "twin twin");
    shell
        .run(&["query", "--file", "two.jsonl", "--only", "dead.csv"])
        .await
        .exits(3)
        .says("1 not found");
}
