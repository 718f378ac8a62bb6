//! A quorum queue deletes a message that is read too often.

use lapin::types::AMQPValue;
use serde_json::{Value as Json, json};

use super::app::{App, header, persistent, table};
use super::fixture::{DLQ, EXCHANGE, KEY, SIBLING, WORK};
use crate::support::{Shell, eventually, signal};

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
    let app = limited(3).await;
    app.queue("copied", json!({})).await;
    app.bind("events", "copied", "also").await;
    app.queue("also", json!({})).await;
    let cc = AMQPValue::FieldArray(vec![AMQPValue::LongString("also".into())].into());
    let properties = persistent().with_user_id("dlqctl".into()).with_headers(table([("CC", cc)]));
    app.fail(vec![(b"signed".to_vec(), properties)]).await;
    let mut shell = app.shell();
    shell.set("DLQCTL_BROKER", &app.user("management,impersonator", ".*").await.1);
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
    let redrive = ["redrive", DLQ, "--grep", "^1", "--published-in", "0-9-1", "--yes"];
    let moved = app.shell().json(&redrive).await;
    assert_eq!([&moved["scanned"], &moved["removed"]], [20, 11]);
    assert_eq!([app.depth(WORK).await, app.depth(SIBLING).await], [11, 0]);
    assert_eq!(app.shell().query(&[DLQ]).await.len(), 9);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_limit_that_a_policy_has_just_set_is_known_at_once() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum"})).await;
    app.fail_numbers(3).await;
    app.policy("low", "dlq", json!({"delivery-limit": 3})).await;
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
    let app = limited(3).await;
    app.fail_numbers(3).await;
    let shell = app.unmanaged_shell();
    shell.run(&["query", DLQ]).await.exits(4).says("--delivery-limit");
    for _ in 0..5 {
        assert_eq!(shell.query(&[DLQ, "--delivery-limit", "3"]).await.len(), 3);
    }
    assert_eq!(app.bodies(DLQ, 3).await, ["0", "1", "2"]);
}

const QUORUM: &str = r#"{"x-queue-type": "quorum"}"#;

async fn default_quorum() -> App {
    App::shop(json!({}), serde_json::from_str(QUORUM).unwrap()).await
}

fn with_profile(app: &App, more: &str) -> Shell {
    let (mut shell, management) = (app.shell(), app.node.export("_MANAGEMENT"));
    let profile =
        format!("[profiles.p]\nbroker = {:?}\nmanagement_url = {management:?}\n{more}", app.url());
    shell.write("config/dlqctl/config.toml", profile);
    shell.set("DLQCTL_BROKER", "p");
    shell
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn monitoring_and_a_read_only_profile_take_no_delivery_until_setup_lifts_the_limit() {
    let app = default_quorum().await;
    app.fail_numbers(5).await;
    let (shell, cure) = (with_profile(&app, "read_only = true"), "dlqctl setup orders.dlq");
    let check = ["check", DLQ, "--max-age", "1h"];
    assert!(app.shell().run(&check).await.exits(3).stdout.contains(cure));
    shell.run(&["list"]).await.exits(0);
    shell.run(&["query", DLQ]).await.exits(4).says("read-only").says(cure);
    assert!(app.peek(DLQ, 5).await.iter().all(|untouched| !untouched.redelivered));

    assert_eq!(
        app.shell().json(&["setup", DLQ, "--yes"]).await["changes"].as_array().unwrap().len(),
        1
    );
    app.shell().run(&["setup", DLQ, "--yes"]).await.exits(0).says("already");
    app.shell().run(&check).await.exits(0);
    // Without write permission, any attempt to publish would fail.
    shell.write(
        "config/dlqctl/config.toml",
        shell
            .read("config/dlqctl/config.toml")
            .replace(&app.url(), &app.user("management", "").await.1),
    );
    for _ in 0..12 {
        assert_eq!(shell.json(&["redrive", DLQ, "--dry-run"]).await["would_send"], 5);
    }
    assert!(app.take(DLQ, 5).await.iter().all(|it| header(it, "x-opt-dlqctl-parked").is_none()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn the_named_command_lifts_the_limit_of_any_queue_or_says_why_not() {
    let app = limited(1).await;
    app.fail_numbers(1).await;
    app.shell().run(&["setup", DLQ, "--yes"]).await.exits(2).says("argument");

    app.queue("attic", serde_json::from_str(QUORUM).unwrap()).await;
    app.publish_numbers("", "attic", 1).await;
    let reader = with_profile(&app, "read_only = true");
    reader.run(&["query", "attic"]).await.exits(4).says("`dlqctl setup --dlq=attic attic`");
    app.shell().run(&["setup", "--dlq=attic", "attic", "--yes"]).await.exits(0);
    assert_eq!(reader.query(&["attic"]).await.len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_run_that_is_killed_while_it_renews_duplicates_no_more_than_may_be_in_flight() {
    let app = limited(4).await;
    app.fail_numbers(1500).await;
    app.peek(DLQ, 1500).await;
    app.reaches(DLQ, 1500).await;
    // The relay ends every connection at once, when the broker has just been sent this copy.
    let url =
        crate::relay::cutting(&app.url(), b"dlqctl_parked", b"x-opt-dlqctl-parked", 700).await;
    let purge = ["-b", &url, "purge", DLQ, "--max-in-flight", "20", "--grep", "nomatch", "--yes"];
    assert_ne!(app.shell().run(&purge).await.code, Some(0));
    eventually("all are back", || async { app.depth(DLQ).await >= 1500 }).await;
    let mut bodies = app.bodies(DLQ, app.depth(DLQ).await).await;
    assert!(bodies.len() <= 1520, "{}", bodies.len());
    bodies.sort();
    bodies.dedup();
    assert_eq!(bodies.len(), 1500);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_limit_that_another_tool_used_up_stops_the_run_at_the_first_message() {
    let app = default_quorum().await;
    let tabled = table([("nested", AMQPValue::FieldTable(table([("n", AMQPValue::LongInt(1))])))]);
    app.fail(vec![(b"x".to_vec(), persistent().with_headers(tabled)); 30]).await;
    for _ in 0..20 {
        app.peek(DLQ, 30).await;
        app.reaches(DLQ, 30).await;
    }
    let shell = app.shell();
    shell.run(&["query", DLQ]).await.exits(4).says("last read").says("saved in");
    shell.run(&["query", DLQ]).await.exits(4).says("an earlier run");
    shell.run(&["setup", DLQ, "--yes"]).await.exits(0);
    assert_eq!(shell.query(&[DLQ]).await.len(), 30);
    let whole = app.take(DLQ, 30).await.iter().filter(|it| header(it, "nested").is_some()).count();
    assert_eq!(whole, 29);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn the_count_that_a_dead_letter_arrives_with_is_not_taken_for_wear() {
    let quorum = || serde_json::from_str(QUORUM).unwrap();
    let app = App::shop(quorum(), quorum()).await;
    app.publish_numbers(EXCHANGE, KEY, 3).await;
    for _ in 0..21 {
        app.peek(WORK, 3).await;
    }
    app.reaches(DLQ, 3).await;
    let shell = app.shell();
    for _ in 0..15 {
        let reasons: Vec<_> =
            shell.query(&[DLQ]).await.into_iter().map(|row| row["reason"].clone()).collect();
        assert_eq!(reasons, ["delivery_limit"; 3]);
    }
}
