//! Each selector, on an archive.

use dlqctl::model::{DeadLetter, now};

use crate::sample::{letter, orders, shell_with};
use crate::support::Shell;

async fn ids(shell: &Shell, args: &[&str]) -> String {
    let rows = shell.query(&[&["--file", "dead.csv"], args].concat()).await;
    rows.iter().map(|row| row["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn selectors_pick_what_they_say() {
    let shell = shell_with(orders()).await;
    let cause = shell.json(&["summary", "--file", "dead.csv"]).await["causes"][0]["id"].take();
    for (args, expected) in [
        (&["--group", "billing"][..], "b-1"),
        (&["--id", "a-3", "--id", "a-1"], "a-1 a-3"),
        (&["--since", "2026-03-01 12:02", "--until", "2026-03-01T13:02:00+01:00"], "a-2"),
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
    assert_eq!(ids(&shell, &["--expires-within", "1h"]).await, "soon");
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
    let report = run.exits(0).says("the time of death is not known (b-1)").json();
    assert_eq!((&report["written"], &report["unjudged"]), (&7.into(), &1.into()));
}

#[tokio::test]
async fn a_birth_bounds_an_unknown_death() {
    let born =
        |id, ago: i64| DeadLetter { died_at: None, born_at: Some(now() - ago), ..letter(id, "") };
    let shell = shell_with(vec![born("young", 60_000), born("old", 86_400_000)]).await;
    assert_eq!(ids(&shell, &["--since", "1h"]).await, "young");
    shell
        .run(&["query", "--file", "dead.csv", "--until", "1h"])
        .await
        .exits(0)
        .says("not known (old)");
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
