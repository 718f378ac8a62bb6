//! A quorum queue deletes a message that is read too often.

use lapin::types::AMQPValue;
use serde_json::{Value as Json, json};

use super::app::{App, persistent, table};
use super::fixture::{DLQ, SIBLING, WORK};
use crate::support::{eventually, signal};

async fn limited(limit: u32) -> App {
    App::shop(json!({}), json!({"x-queue-type": "quorum", "x-delivery-limit": limit})).await
}

fn ids(rows: &[Json]) -> Vec<String> {
    let mut ids: Vec<String> = rows.iter().map(|row| row["id"].to_string()).collect();
    ids.sort();
    ids
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn fifty_exports_of_a_default_quorum_dlq_are_whole_and_the_same() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum"})).await;
    app.fail_numbers(30).await;
    let shell = app.shell();
    for round in 0..50 {
        let file = format!("{round}.csv");
        assert_eq!(shell.json(&["export", DLQ, "--out", &file]).await["written"], 30);
        assert_eq!(shell.read(&file), shell.read("0.csv"), "export {round}");
    }
    assert_eq!(app.depth(DLQ).await, 30);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_renewed_message_is_the_same_message_and_reaches_no_one_else() {
    let app = limited(2).await;
    app.queue("copied", json!({})).await;
    app.bind("events", "copied", "also").await;
    app.queue("also", json!({})).await;
    let cc = AMQPValue::FieldArray(vec![AMQPValue::LongString("also".into())].into());
    let properties = persistent().with_user_id("dlqctl".into()).with_headers(table([("CC", cc)]));
    app.fail(vec![(b"signed".to_vec(), properties)]).await;
    let mut shell = app.shell();
    shell.set("DLQCTL_BROKER", &app.user("management", ".*").await.1);
    for round in 0..6 {
        let written = shell.json(&["export", DLQ, "--incremental", "--out", "kept"]).await;
        assert_eq!(written["written"], u64::from(round == 0), "export {round}");
    }
    assert_eq!(
        [app.depth(DLQ).await, app.depth("also").await, app.depth("copied").await],
        [1, 0, 1]
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn scans_that_stop_early_wear_out_nothing() {
    let app = limited(4).await;
    app.fail_numbers(200).await;
    let shell = app.shell();
    let before = ids(&shell.query(&[DLQ]).await);
    for _ in 0..8 {
        assert_eq!(shell.query(&[DLQ, "--limit", "1"]).await.len(), 1);
        assert_eq!(shell.query(&[DLQ, "--grep", "0$", "--limit", "1"]).await.len(), 1);
    }
    assert_eq!(ids(&shell.query(&[DLQ]).await), before);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn runs_that_are_killed_again_and_again_wear_out_nothing() {
    let app = limited(4).await;
    app.fail_numbers(40).await;
    let shell = app.shell();
    for round in 1..=10 {
        let mut child = shell.spawn(&["redrive", DLQ, "--rate", "0.01", "--yes"]);
        eventually("one is sent", || async { app.depth(WORK).await >= round }).await;
        signal(&child, "KILL");
        child.wait().await.unwrap();
    }
    shell.run(&["redrive", DLQ, "--again", "--yes"]).await.exits(0);
    let mut bodies = app.bodies(WORK, app.depth(WORK).await).await;
    bodies.sort();
    bodies.dedup();
    assert_eq!(bodies.len(), 40);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_redrive_moves_messages_that_another_tool_read_up_to_the_limit() {
    let app = limited(3).await;
    app.fail_numbers(20).await;
    for _ in 0..3 {
        app.peek(DLQ, 20).await;
    }
    let moved = app.shell().json(&["redrive", DLQ, "--grep", "^1", "--yes"]).await;
    assert_eq!([&moved["scanned"], &moved["removed"]], [20, 11]);
    assert_eq!([app.depth(WORK).await, app.depth(SIBLING).await], [11, 0]);
    assert_eq!(app.shell().query(&[DLQ]).await.len(), 9);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_limit_that_a_policy_has_just_set_is_known_at_once() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum"})).await;
    app.fail_numbers(3).await;
    app.policy("low", "dlq", json!({"delivery-limit": 2})).await;
    for _ in 0..5 {
        assert_eq!(app.shell().query(&[DLQ]).await.len(), 3);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn reading_is_refused_where_a_message_could_not_be_renewed() {
    let at_once = limited(0).await;
    at_once.fail_numbers(1).await;
    at_once.shell().run(&["query", DLQ]).await.exits(4).says("delivery limit");
    assert_eq!(at_once.depth(DLQ).await, 1);

    let app = limited(20).await;
    app.fail_numbers(5).await;
    let (_, read_only) = app.user("management", "").await;
    app.shell().run(&["-b", &read_only, "query", DLQ]).await.exits(4).says("amq.default");
    app.policy("full", "dlq", json!({"max-length": 5, "overflow": "reject-publish"})).await;
    app.shell().run(&["query", DLQ]).await.exits(4).says("nearly full");
    assert!(app.take(DLQ, 5).await.iter().all(|untouched| !untouched.redelivered));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn without_the_management_api_the_limit_must_be_stated() {
    let app = limited(2).await;
    app.fail_numbers(3).await;
    let shell = app.unmanaged_shell();
    shell.run(&["query", DLQ]).await.exits(4).says("--delivery-limit");
    for _ in 0..5 {
        assert_eq!(shell.query(&[DLQ, "--delivery-limit", "2"]).await.len(), 3);
    }
    assert_eq!(app.bodies(DLQ, 3).await, ["0", "1", "2"]);
}
