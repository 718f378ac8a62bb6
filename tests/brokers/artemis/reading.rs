//! Finding DLQs, and browsing them to the end.

use std::collections::HashSet;

use serde_json::json;

use super::{Artemis, jms};
use crate::fixture::Fixture;
use crate::support::unique;

/// A DLQ that holds so many messages, nearly all of them in page files.
pub async fn paged(count: usize) -> Artemis {
    let fixture = Artemis::new().await;
    let small =
        json!({"maxSizeBytes": 200_000, "pageSizeBytes": 100_000, "maxReadPageBytes": 200_000});
    jms::configure(&fixture.dlq, small).await;
    // Loading pages while messages arrive would, by chance, have the broker revive some later.
    jms::ask(json!({"op": "pause", "name": fixture.dlq})).await;
    fixture.kill_jms(json!([{"body": "order {n};", "size": 1000, "copies": count}])).await;
    jms::ask(json!({"op": "resume", "name": fixture.dlq})).await;
    assert_eq!(jms::counts(&fixture.dlq).await["paging"], true);
    fixture
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn twenty_thousand_paged_messages_export_completely() {
    let fixture = paged(20_000).await;
    let shell = fixture.shell();
    let summary = shell.json(&["export", &fixture.dlq, "--out", "dead.jsonl"]).await;
    assert_eq!((&summary["written"], &summary["complete"]), (&json!(20_000), &json!(true)));
    let rows = shell.query(&["--file", "dead.jsonl"]).await;
    assert_eq!(rows.iter().map(|row| &row["id"]).collect::<HashSet<_>>().len(), 20_000);
    assert_eq!(shell.json(&["purge", &fixture.dlq, "--yes"]).await["removed"], 20_000);
    jms::await_depth(&fixture.dlq, 0).await;
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn messages_that_the_broker_revives_never_pass_for_a_whole_queue() {
    let fixture = Artemis::new().await;
    let (dlq, shell) = (&*fixture.dlq, fixture.shell());
    let small =
        json!({"maxSizeMessages": 1, "maxReadPageBytes": 20_000, "prefetchPageBytes": 20_000});
    jms::configure(dlq, small).await;
    let messages = json!([{"body": "order {n};", "size": 1000, "copies": 100}]);
    jms::ask(json!({"op": "send", "name": dlq, "hesitate": true, "messages": messages})).await;
    let redrive = ["redrive", dlq, "--to", &fixture.group, "--yes", "--format", "json"];
    let first = shell.run(&[&redrive[..], &["--grep", "order [0-4]?.;"]].concat()).await;
    assert_eq!(first.exits(0).json()["removed"], 50);

    shell.run(&["query", dlq]).await.exits(3).says("more messages than it counts");
    for verb in ["redrive", "resend"] {
        let replay = shell.run(&[&[verb], &redrive[1..]].concat()).await;
        replay.exits(4).says("more messages than it counts");
    }
    jms::await_depth(&fixture.group, 50).await;

    shell.run(&["purge", dlq, "--yes"]).await.exits(3).says("more messages than it counts");
    // The broker now counts none, and still has those whose places the revived ones took.
    jms::await_depth(dlq, 0).await;
    shell.run(&["query", dlq]).await.exits(3).says("more messages than it counts");
    assert!(!jms::consume(dlq, 1).await.is_empty());
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn held_and_scheduled_messages_make_the_scan_incomplete() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{"copies": 3}])).await;
    let holder = jms::begin(json!({"op": "hold", "name": fixture.dlq})).await;
    fixture.shell().run(&["query", &fixture.dlq]).await.exits(3).says("held by");
    drop(holder);

    let fixture = Artemis::new().await;
    jms::send(&fixture.dlq, json!([{"delay": 3_600_000}, {}])).await;
    let run = fixture.shell().run(&["query", &fixture.dlq, "--format", "jsonl"]).await;
    assert_eq!(run.exits(3).says("scheduled").lines().len(), 1);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_misspelt_name_creates_nothing() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{}])).await;
    let typo = unique("typo");
    let qualified = format!("{typo}::{}", fixture.dlq);
    let commands: [&[&str]; 6] = [
        &["query", &typo],
        &["query", &qualified],
        &["query", "--group", &typo],
        &["resend", &fixture.dlq, "--to", &typo, "--yes"],
        &["redrive", &fixture.dlq, "--to", &typo, "--yes"],
        &["setup", &typo, "--yes"],
    ];
    for command in commands {
        let run = fixture.shell().run(command).await.says(&typo);
        assert_ne!(run.code, Some(0));
    }
    assert!(!jms::names().await.iter().any(|name| name.contains(&typo)));
    assert_eq!(fixture.depth().await, 1);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_per_address_dlq_is_found_restored_and_filled_again() {
    let fixture = Artemis::new().await;
    let shared = unique("dla");
    fixture
        .configure(json!({"deadLetterAddress": shared, "autoCreateDeadLetterResources": true}))
        .await;
    let (shell, dlq) = (fixture.shell(), format!("DLQ.{}", fixture.topic));
    assert!(shell.query(&["--group", &fixture.group]).await.is_empty());

    fixture.publish(json!([{"body": "a"}]), false).await;
    jms::fail(&fixture.group, 1).await;
    jms::await_depth(&dlq, 1).await;
    let listed = shell.run(&["list", "--format", "jsonl"]).await.exits(0).stdout;
    assert!(listed.lines().any(|row| row.contains(&dlq) && row.contains(&fixture.group)));

    shell.json(&["export", &dlq, "--out", "dead.csv", "--remove", "--yes"]).await;
    shell.json(&["resend", "--file", "dead.csv", "--to", &dlq, "--yes"]).await;
    for command in ["resend", "redrive"] {
        let depth = jms::depth(&dlq).await;
        fixture.shell().json(&[command, "--group", &fixture.group, "--yes"]).await;
        jms::fail(&fixture.group, depth).await;
        jms::await_depth(&dlq, 2).await;
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn the_stock_shared_dlq_keeps_groups_apart() {
    let queues = [unique("it's"), unique("other")];
    for queue in &queues {
        jms::configure(queue, json!({"maxDeliveryAttempts": 1})).await;
        jms::create(queue, json!({})).await;
        jms::send(queue, json!([{"body": queue}])).await;
        jms::fail(queue, 1).await;
        jms::await_depth(queue, 0).await;
    }
    let shell = Artemis::new().await.shell();
    for queue in &queues {
        assert_eq!(jms::depth(queue).await, 0);
        assert_eq!(shell.json(&["redrive", "--group", queue, "--yes"]).await["removed"], 1);
        assert_eq!(jms::consume(queue, 1).await[0]["body"], *queue);
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_queue_that_reading_would_delete_is_not_read() {
    let dlq = unique("fragile");
    jms::configure(&dlq, json!({"autoDeleteQueuesMessageCount": -1})).await;
    jms::create(&dlq, json!({"auto-delete": true, "auto-delete-message-count": -1})).await;
    jms::send(&dlq, json!([{}])).await;
    Artemis::new().await.shell().run(&["query", &dlq]).await.exits(4).says("auto-delete");
    assert_eq!(jms::depth(&dlq).await, 1);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn an_expiry_delay_gives_retention_and_expiry() {
    let fixture = Artemis::new().await;
    jms::configure(&fixture.dlq, json!({"expiryDelay": 3_600_000})).await;
    let before = dlqctl::model::now();
    fixture.kill_jms(json!([{}])).await;
    let broker = dlqctl::broker::connect(&fixture.settings()).await.unwrap();
    let dlq = broker.describe(&fixture.dlq).await.unwrap();
    assert!((before..=dlqctl::model::now()).contains(&dlq.oldest_at.unwrap()));
    assert_eq!(dlq.next_expiry, dlq.oldest_at.map(|at| at + 3_600_000));
    assert_eq!(fixture.shell().query(&[&fixture.dlq, "--expires-within", "2h"]).await.len(), 1);
}
