//! The two stories of the guide, with the commands that it prints.

use std::path::Path;
use std::time::Duration;

use regex::Regex;
use serde_json::Value as Json;

use super::{bodies, counts, expect_depth, left, numbered, with_dead};
use crate::fixture::{Fixture, Message};
use crate::support::{Run, Shell};

const GUIDE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/guide.md");

/// Rebus's headers, since every broker can carry their names. Kafka's application throws the error.
pub fn failure(n: usize, group: &str) -> Message {
    let mut random = fastrand::Rng::with_seed(n as u64);
    let error = match n % 4 {
        0 => {
            format!("timeout after {} ms talking to 10.0.{}.7:5432", random.u16(..), random.u8(..))
        }
        1 => format!(
            "no customer {:08x}-{:04x}-4abc-beef-{:012x}",
            random.u32(..),
            random.u16(..),
            random.u64(..1 << 48)
        ),
        2 => format!("unknown currency in line {}", random.u8(..)),
        _ => format!("mail to user{n}@example.org bounced"),
    };
    Message::new(format!(r#"{{"n":{n},"currency":"XXX","total":1.10}}"#))
        .header("rbs2-source-queue", group)
        .header("rbs2-error-details", error)
}

struct Guide<'a> {
    shell: &'a Shell,
    commands: std::vec::IntoIter<String>,
    /// The commands name this cause, in place of the one that the guide prints.
    cause: String,
}

impl<'a> Guide<'a> {
    fn new(shell: &'a Shell, dlq: &str) -> Self {
        let guide = std::fs::read_to_string(GUIDE).unwrap();
        let stories = guide
            .split("\n## ")
            .filter(|section| section.starts_with("At 3") || section.starts_with("Next morning"));
        let text = stories.collect::<String>().replace("\\\n", "");
        let commands = text.lines().filter_map(|line| line.strip_prefix("$ dlqctl "));
        let local = commands.map(|args| {
            args.replace("orders.dlq", &format!("'{dlq}'")).replace("--observe 1m", "--observe 20s")
        });
        Self { shell, commands: local.collect::<Vec<_>>().into_iter(), cause: String::new() }
    }

    /// Runs the guide's next command, which must be `name`.
    async fn next(&mut self, name: &str) -> Run {
        let (args, cause) = (self.commands.next().unwrap(), Regex::new(r"--cause \w+").unwrap());
        let args = cause.replace(&args, format!("--cause {}", self.cause));
        assert!(args.starts_with(name), "the guide goes on with: {args}");
        let script = format!(r#""$0" {args} --format json"#);
        let binary = Path::new(env!("CARGO_BIN_EXE_dlqctl"));
        Run::of(self.shell.program("sh").args(["-c", &script]).arg(binary).spawn().unwrap()).await
    }
}

pub async fn the_guide_works<F: Fixture>() {
    let fixture = F::new().await;
    let messages: Vec<Message> = (0..800).map(|n| failure(n, fixture.group())).collect();
    fixture.kill(&messages).await;
    let shell = fixture.shell();
    let mut guide = Guide::new(&shell, fixture.dlq());

    let summary = guide.next("summary").await.exits(0).json();
    let causes = summary["causes"].as_array().unwrap();
    assert_eq!(causes.iter().map(|cause| &cause["count"]).collect::<Vec<_>>(), [200; 4]);
    let class = if F::BROKER == "kafka" { "java.lang.IllegalStateException: " } else { "" };
    let timeout = format!("{class}timeout after # ms talking to #");
    let timeouts = causes.iter().find(|cause| cause["error"] == timeout).unwrap();
    guide.cause = timeouts["id"].as_str().unwrap().into();
    assert_eq!(guide.next("show").await.exits(0).json()["cause"], guide.cause);
    assert_eq!(guide.next("redrive").await.exits(0).json()["would_send"], 200);
    let (run, received) = tokio::join!(guide.next("redrive"), consume_steadily(&fixture, 200));
    assert_eq!(run.exits(0).json()["sent"], 200);
    assert_eq!(bodies(&received), bodies(&messages.iter().step_by(4).cloned().collect::<Vec<_>>()));
    // A move inside Artemis cannot change a message.
    let is_marked = |message: &Message| message.headers.contains_key("rbs2-error-details");
    assert!(received.iter().all(|message| is_marked(message) == (F::BROKER == "artemis")));
    expect_depth(&fixture, left::<F>(800, 200)).await;

    let ticket = shell.query(&[fixture.dlq(), "--where", ".body.n % 4 == 2"]).await;
    let ids: Vec<String> = ticket
        .iter()
        .map(|row: &Json| format!(" {} \r\n\r\n", row["id"].as_str().unwrap()))
        .collect();
    shell.write("ticket.txt", format!("\u{feff}{}", ids.concat()));
    let preview = guide.next("redrive").await.exits(0).says(r#"+  "currency": "EUR","#);
    assert_eq!(counts(&preview.json(), ["would_send", "sent"]), [200, 0]);
    let repair = guide.commands.as_slice()[0].clone();
    let report = guide.next("redrive").await.exits(0).json();
    assert_eq!(counts(&report, ["sent", "already_sent"]), [200, 0]);
    let repaired = fixture.consume(200).await;
    assert!(
        repaired.len() == 200
            && repaired
                .iter()
                .all(|message| message.body.ends_with(r#""currency":"EUR","total":1.10}"#))
    );
    assert_eq!(
        shell.query(&["--file", report["backup"].as_str().unwrap(), "--grep", "XXX"]).await.len(),
        200
    );
    assert_eq!(guide.next("history").await.exits(0).json().as_array().unwrap().len(), 2);
    assert_eq!(guide.commands.len(), 0, "the guide has a command that this test does not run");

    guide.commands = vec![repair.clone(), repair].into_iter();
    assert_eq!(
        counts(&guide.next("redrive").await.exits(0).json(), ["sent", "already_sent"]),
        [0, 200]
    );
    shell.write("ticket.txt", ids[1..].concat() + "mistyped-id");
    assert_eq!(guide.next("redrive").await.exits(4).says("mistyped-id").json()["sent"], 0);
    assert_eq!(fixture.consume(0).await, []);
}

/// A healthy consumer, until it has `total`.
pub async fn consume_steadily<F: Fixture>(fixture: &F, total: usize) -> Vec<Message> {
    // A group whose consumer comes and goes can stand still until its next rebalance.
    if F::CONSUMES_WHILE_WAITING {
        return fixture.consume(total).await;
    }
    let mut received = Vec::new();
    while received.len() < total {
        received.extend(fixture.consume(1).await);
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    received
}

pub async fn only_what_was_reviewed_is_sent<F: Fixture>() {
    let (fixture, shell) =
        with_dead::<F>(&[numbered(0..6), vec![Message::new("not JSON")]].concat()).await;
    let dlq = fixture.dlq();
    shell.run(&["export", dlq, "--out", "reviewed.csv"]).await.exits(0);
    fixture.kill(&numbered(0..6)).await;
    let args = [
        "redrive",
        dlq,
        "--only",
        "reviewed.csv",
        "--edit",
        ".n += 100",
        "--yes",
        "--format",
        "jsonl",
    ];
    let outcomes = shell.run(&args).await.exits(3).says("not JSON").lines();
    assert_eq!(outcomes.iter().filter(|line| line["outcome"] == "edit_failed").count(), 1);
    assert_eq!(bodies(&fixture.consume(6).await), bodies(&numbered(100..106)));
    expect_depth(&fixture, left::<F>(13, 6)).await;
}

pub async fn a_bounce_is_not_edited_twice<F: Fixture>() {
    let (fixture, shell) = with_dead::<F>(&numbered(1..4)).await;
    let args = ["redrive", fixture.dlq(), "--edit", ".n *= 100", "--yes"];
    let _consumer = fixture.failing_consumer().await;
    assert_eq!(shell.json(&args).await["sent"], 3);
    expect_depth(&fixture, left::<F>(3, 3) + 3).await;
    shell.run(&args).await.exits(0).says("3 not edited again");
    expect_depth(&fixture, left::<F>(6, 6) + 3).await;
    let twice = ".body.n == (100, 200, 300) and (.headers.dlqctl_redrive | test(\"attempt=2\"))";
    assert_eq!(shell.query(&[fixture.dlq(), "--where", twice]).await.len(), 3);

    let other = ["redrive", fixture.dlq(), "--edit", ".n += 1", "--where", twice, "--yes"];
    assert_eq!(shell.json(&other).await["sent"], 3);
    expect_depth(&fixture, left::<F>(9, 9) + 3).await;
    let latest =
        [&args[..], &["--where", ".body.n == (101, 201, 301)", "--max-redrives", "9"]].concat();
    shell.run(&latest).await.exits(3).says("another since");
    assert_eq!(shell.json(&[&latest[..], &["--again"]].concat()).await["sent"], 3);
}
