//! What the JMS consumer gets back.

use fe2o3_amqp::types::messaging::MessageId;
use serde_json::{Value as Json, json};

use super::{Artemis, amqp, jms};
use crate::fixture::Fixture;

fn every_type() -> Json {
    json!([
        {"kind": "text", "body": "héllo", "typed": true, "priority": 7},
        {"kind": "bytes", "size": 300},
        {"kind": "bytes", "size": 0},
        {"kind": "map"},
        {"kind": "object"},
        {"kind": "stream"},
        {"kind": "text", "body": "large", "size": 400_000},
        {"kind": "bytes", "size": 500_000},
    ])
}

/// Kills these in the group, and returns them as the healthy sibling got them.
async fn kill(fixture: &Artemis, messages: Json, compress: bool) -> Vec<Json> {
    let count = fixture.publish(messages, compress).await;
    fixture.fail(count).await;
    jms::consume(&fixture.sibling, count).await
}

/// These fields, and the application's own properties.
fn essence(messages: &[Json], fields: &[&str]) -> Vec<String> {
    let describe = |message: &Json| {
        let properties =
            ["headers", "typed"].iter().flat_map(|kind| message[kind].as_object().unwrap());
        let own = properties.filter(|(name, _)| name.starts_with('a') || *name == "JMSXGroupID");
        let mut parts: Vec<_> = own.map(|(name, value)| format!("{name}={value}")).collect();
        parts.sort();
        for field in fields {
            let text = message[field].as_str().unwrap();
            parts.push(format!("{} ({})", text.trim_end(), text.len()));
        }
        parts.join(" ")
    };
    let mut all: Vec<_> = messages.iter().map(describe).collect();
    all.sort();
    all
}

const CONTENT: [&str; 3] = ["kind", "body", "jms"];
const CONTENT_AND_ID: [&str; 4] = ["kind", "body", "jms", "id"];

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn every_jms_type_can_be_purged_from_behind_others() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{"body": "filler", "copies": 210, "headers": {"part": "head"}}])).await;
    kill(&fixture, every_type(), false).await;
    let shell = fixture.shell();
    let tail = [fixture.dlq(), "--where", ".headers.part == null", "--limit", "1", "--yes"];
    for _ in 0..8 {
        assert_eq!(shell.json(&[&["purge"], &tail[..]].concat()).await["removed"], 1);
    }
    assert_eq!(fixture.depth().await, 210);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn every_jms_type_is_redriven_intact_to_the_subscription_that_failed() {
    let fixture = Artemis::new().await;
    let originals = kill(&fixture, every_type(), false).await;
    let summary = fixture.shell().json(&["redrive", "--group", &fixture.group, "--yes"]).await;
    assert_eq!([&summary["sent"], &summary["removed"]], [8, 8]);
    let replayed = jms::consume(&fixture.group, 8).await;
    assert_eq!(essence(&replayed, &CONTENT_AND_ID), essence(&originals, &CONTENT_AND_ID));
    assert_eq!((fixture.depth().await, fixture.sibling_extras().await), (0, 0));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn every_jms_type_survives_an_archive() {
    let fixture = Artemis::new().await;
    let originals = kill(&fixture, every_type(), false).await;
    let shell = fixture.shell();
    shell.json(&["export", &fixture.dlq, "--out", "dead.csv", "--remove", "--yes"]).await;
    assert_eq!(fixture.depth().await, 0);
    shell.json(&["resend", "--file", "dead.csv", "--yes"]).await;
    assert_eq!(
        essence(&jms::consume(&fixture.group, 8).await, &CONTENT),
        essence(&originals, &CONTENT)
    );
    assert_eq!(fixture.sibling_extras().await, 0);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_body_that_cannot_be_read_exactly_is_moved_but_never_copied_or_purged() {
    let fixture = Artemis::new().await;
    let originals = kill(&fixture, json!([{"kind": "half-surrogate", "copies": 2}]), false).await;
    let shell = fixture.shell();
    for command in [&["purge"][..], &["resend"], &["export", "--remove", "--out", "dead.csv"]] {
        shell.run(&[command, &[&fixture.dlq, "--yes"]].concat()).await.exits(3);
        assert_eq!((fixture.depth().await, jms::depth(&fixture.group).await), (2, 0));
    }
    shell.json(&["redrive", &fixture.dlq, "--yes"]).await;
    assert_eq!(
        essence(&jms::consume(&fixture.group, 2).await, &CONTENT),
        essence(&originals, &CONTENT)
    );
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn bodies_that_the_brokers_own_conversion_would_damage_survive_an_archive() {
    let fixture = Artemis::new().await;
    let awkward = json!([
        {"kind": "bytes", "size": 500_000},
        {"body": "x", "size": 400_000},
        {"kind": "raw", "size": 64},
        {"kind": "none"},
    ]);
    let originals = kill(&fixture, awkward, true).await;
    let shell = fixture.shell();
    shell.json(&["export", &fixture.dlq, "--out", "dead.csv", "--remove", "--yes"]).await;
    shell.json(&["resend", "--file", "dead.csv", "--yes"]).await;
    let copies = jms::consume(&fixture.group, 4).await;
    assert_eq!(essence(&copies[..2], &CONTENT), essence(&originals[..2], &CONTENT));
    assert!(copies[2]["body"].as_str().unwrap().starts_with("64 bytes"));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn looking_at_a_stream_with_bytes_in_it_does_not_kill_it_again() {
    let fixture = Artemis::new().await;
    let last_resort = json!({"deadLetterAddress": fixture.topic});
    jms::configure(&fixture.dlq, last_resort).await;
    kill(&fixture, json!([{"kind": "stream"}]), false).await;
    assert_eq!(fixture.shell().query(&[&fixture.dlq]).await.len(), 1);
    assert_eq!((fixture.depth().await, fixture.sibling_extras().await), (1, 0));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn amqp_messages_go_back_to_one_subscription_and_can_die_again() {
    let fixture = Artemis::new().await;
    let messages = vec![
        (None, "twin".to_owned()),
        (None, "twin".to_owned()),
        (Some(MessageId::Ulong(7)), "numbered".to_owned()),
        (Some(MessageId::String("it's".into())), "large ".repeat(100_000)),
    ];
    amqp::send(&fixture.topic, "topic", messages).await;
    let shell = fixture.shell();
    let mut ids_by_round = Vec::new();
    for _ in 0..2 {
        fixture.fail(4).await;
        let rows = shell.query(&[&fixture.dlq]).await;
        assert!(rows.iter().all(|row| row["group"] == fixture.group), "{rows:?}");
        let mut ids: Vec<_> = rows.iter().map(|row| row["id"].to_string()).collect();
        ids.sort();
        ids_by_round.push(ids);
        assert_eq!(shell.json(&["redrive", &fixture.dlq, "--yes"]).await["removed"], 4);
    }
    assert_eq!(ids_by_round[0], ids_by_round[1]);
    assert_eq!([jms::depth(&fixture.group).await, jms::depth(&fixture.sibling).await], [4, 4]);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_duplicate_id_does_not_make_the_broker_swallow_the_replay() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{"body": "once", "headers": {"_AMQ_DUPL_ID": "order-1"}}])).await;
    for command in ["resend", "redrive"] {
        fixture.shell().json(&[command, &fixture.dlq, "--yes"]).await;
        assert_eq!(jms::depth(&fixture.group).await, 1, "{command}");
        fixture.consume(1).await;
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn an_edited_map_message_keeps_its_types() {
    let fixture = Artemis::new().await;
    let original = kill(&fixture, json!([{"kind": "map"}]), false).await.remove(0);
    fixture.shell().json(&["redrive", &fixture.dlq, "--edit", ".Short = 9", "--yes"]).await;
    let expected = original["body"].as_str().unwrap().replace("Short 2", "Short 9");
    assert_eq!(jms::consume(&fixture.group, 1).await[0]["body"], expected);
    assert_eq!(fixture.depth().await, 0);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn an_expired_message_has_a_time_of_death_and_does_not_expire_again() {
    let fixture = Artemis::new().await;
    fixture.configure(json!({"expiryAddress": fixture.dlq})).await;
    fixture.publish(json!([{"body": "late", "ttl": 1}]), false).await;
    jms::await_depth(&fixture.dlq, 2).await;
    let shell = fixture.shell();
    let rows = shell.query(&[&fixture.dlq, "--reason", "expired", "--since", "1h"]).await;
    assert_eq!(rows.len(), 2);
    for command in ["resend", "redrive"] {
        fixture.shell().json(&[command, "--group", &fixture.group, "--yes"]).await;
        assert_eq!(fixture.consume(1).await[0].body, "late");
    }
}
