//! A move or a removal touches exactly the messages that were chosen.

use std::collections::BTreeSet;

use dlqctl::broker::{ScanOptions, Step, Verdict};
use fe2o3_amqp::types::messaging::ApplicationProperties;
use serde_json::json;

use super::reading::paged;
use super::{Artemis, amqp, jms};
use crate::fixture::Fixture;

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn moving_from_a_paged_queue_while_browsing_it_skips_and_repeats_nothing() {
    let fixture = paged(6000).await;
    let shell = fixture.shell();
    let moved = shell.json(&["redrive", &fixture.dlq, "--grep", "[048];", "--yes"]).await;
    assert_eq!([&moved["scanned"], &moved["removed"]], [6000, 1800]);
    let purged = shell.json(&["purge", &fixture.dlq, "--grep", "[15];", "--yes"]).await;
    assert_eq!([&purged["scanned"], &purged["removed"]], [4200, 1200]);
    assert_eq!(shell.json(&["redrive", &fixture.dlq, "--yes"]).await["removed"], 3000);
    let bodies =
        fixture.consume(4800).await.into_iter().map(|message| message.body.trim().to_owned());
    let expected = (0..6000).filter(|n| ![1, 5].contains(&(n % 10))).map(|n| format!("order {n};"));
    assert!(bodies.collect::<BTreeSet<_>>() == expected.collect());
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn another_subscriptions_copy_stays() {
    let fixture = Artemis::new().await;
    fixture.publish(json!([{"copies": 2}]), false).await;
    jms::fail(&fixture.sibling, 2).await;
    jms::await_depth(&fixture.dlq, 2).await;
    fixture.fail(2).await;
    let shell = fixture.shell();
    shell.json(&["purge", "--group", &fixture.group, "--limit", "1", "--yes"]).await;
    shell.json(&["redrive", "--group", &fixture.group, "--yes"]).await;
    let left = shell.query(&[&fixture.dlq]).await;
    assert_eq!(left.iter().map(|row| &row["group"]).collect::<Vec<_>>(), [&fixture.sibling; 2]);
    assert_eq!([jms::depth(&fixture.group).await, jms::depth(&fixture.sibling).await], [1, 0]);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn restored_copies_are_told_from_their_original() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{"body": "a", "headers": {"_AMQ_DUPL_ID": "a"}}])).await;
    let shell = fixture.shell();
    shell.json(&["export", &fixture.dlq, "--out", "dead.csv"]).await;
    for _ in 0..2 {
        shell
            .json(&["resend", "--file", "dead.csv", "--to", &fixture.dlq, "--again", "--yes"])
            .await;
    }
    for left in [2, 1, 0] {
        shell.json(&["purge", "--group", &fixture.group, "--limit", "1", "--yes"]).await;
        assert_eq!(fixture.depth().await, left);
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_selection_of_nothing_touches_nothing() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{"copies": 3}])).await;
    for command in ["purge", "redrive"] {
        fixture.shell().json(&[command, &fixture.dlq, "--grep", "no such text", "--yes"]).await;
    }
    assert_eq!(fixture.depth().await, 3);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn messages_sent_straight_to_the_dlq_are_removed_only_if_they_can_be_told_apart() {
    let fixture = Artemis::new().await;
    jms::send(&fixture.dlq, json!([{"body": "named {n}", "copies": 3}])).await;
    amqp::send(
        &fixture.dlq,
        "queue",
        vec![(None, "nameless 1".into()), (None, "nameless 2".into())],
    )
    .await;
    let shell = fixture.shell();
    shell.run(&["redrive", &fixture.dlq, "--yes"]).await.exits(3).says("--to");
    shell
        .json(&["redrive", &fixture.dlq, "--grep", "named 1", "--to", &fixture.group, "--yes"])
        .await;
    assert_eq!(fixture.consume(1).await[0].body, "named 1");
    shell.run(&["purge", &fixture.dlq, "--grep", "nameless 2", "--yes"]).await.exits(3);
    assert_eq!(fixture.depth().await, 4);
    shell.json(&["purge", &fixture.dlq, "--yes"]).await;
    assert_eq!(fixture.depth().await, 0);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn an_urgent_arrival_does_not_take_an_older_messages_place() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{"body": "old", "copies": 20}])).await;
    fixture.publish(json!([{"body": "urgent", "priority": 9, "copies": 3}]), false).await;
    let broker = dlqctl::broker::connect(&fixture.settings()).await.unwrap();
    let scan = broker.scan(&fixture.dlq, ScanOptions::default()).await.unwrap();
    fixture.publish(json!([{"body": "later", "priority": 9, "copies": 2}]), false).await;
    fixture.fail(5).await;
    let mut bodies = Vec::new();
    let verdict = loop {
        match scan.next().await.unwrap() {
            Step::Batch(batch) => {
                bodies.extend(batch.letters.into_iter().map(|held| held.letter.body))
            }
            Step::End(verdict) => break verdict,
        }
    };
    let count = |text: &str| bodies.iter().filter(|body| *body == text).count();
    assert_eq!((count("old"), count("later"), verdict), (20, 0, Verdict::Complete));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn two_machines_editing_one_dlq_send_each_message_once() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{"body": r#"{"n": {n}}"#, "copies": 1500}])).await;
    let (one, other) = (fixture.shell(), fixture.shell());
    let command = ["redrive", &fixture.dlq, "--edit", ".fixed = true", "--yes"];
    let runs = tokio::join!(one.run(&command), other.run(&command));
    assert!([runs.0.code, runs.1.code].iter().all(|code| matches!(code, Some(0 | 4))), "{runs:?}");
    assert_eq!((fixture.depth().await, jms::depth(&fixture.group).await), (0, 1500));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_message_with_copied_marks_is_not_moved_in_anothers_place() {
    let fixture = Artemis::new().await;
    let marks = ApplicationProperties::builder()
        .insert("_AMQ_ORIG_MESSAGE_ID", 1_i64)
        .insert("_AMQ_ORIG_QUEUE", fixture.group.as_str())
        .build();
    let messages = vec![(None, "first".into()), (None, "second".into())];
    amqp::send_with(&fixture.dlq, "queue", messages, Some(marks)).await;
    let run = fixture.shell().run(&["redrive", &fixture.dlq, "--grep", "second", "--yes"]).await;
    run.exits(3).says("nothing tells it from another message");
    assert_eq!(fixture.depth().await, 2);
}
