//! A confirm is not a delivery: targets that are missing, full or forbidden.

use std::sync::Arc;

use dlqctl::broker::{Outcome, Outgoing, Prepared, Purpose, Receipt, SinkOptions, connect};
use dlqctl::model::{DeadLetter, Stamp};
use futures_util::future::join_all;
use serde_json::json;

use super::app::{App, persistent};
use super::fixture::{DLQ, WORK};

async fn delete(app: &App, queue: &str) {
    app.channel().await.queue_delete(queue.into(), Default::default()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_missing_target_loses_nothing_and_is_not_created() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(3).await;
    delete(&app, WORK).await;
    let before = app.inventory().await;
    app.shell().run(&["redrive", DLQ, "--yes"]).await.exits(3).says("does not exist");
    app.shell()
        .run(&["redrive", DLQ, "--to", "dlx", "--yes"])
        .await
        .exits(1)
        .says("does not exist");
    assert_eq!((app.depth(DLQ).await, app.inventory().await), (3, before));
}

/// Returns and confirms come back out of step when some messages are written to disk and others
/// are not routed at all.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_returned_message_is_never_taken_for_confirmed() {
    let app = App::new().await;
    app.queue("kept", json!({"x-queue-type": "quorum"})).await;
    app.queue("gone", json!({})).await;
    let mut sink =
        connect(&app.settings()).await.unwrap().sink(SinkOptions::default()).await.unwrap();
    let mut messages = Vec::new();
    for n in 0..3000 {
        let group = Some(if n % 7 == 0 { "gone" } else { "kept" }.into());
        let letter = DeadLetter { group, body: n.to_string().into(), ..DeadLetter::default() };
        let purpose = Purpose::Replay(Stamp::first("test".into()));
        let message = Outgoing { letter, receipt: Receipt(n), purpose };
        let Prepared::Ready(target) = sink.prepare(&message).await.unwrap() else {
            panic!("refused")
        };
        messages.push((message, target));
    }
    delete(&app, "gone").await;
    let mut pending = Vec::new();
    for batch in messages.chunks(100) {
        pending.push(sink.send(batch.to_vec()).await);
    }
    let outcomes: Vec<Outcome> =
        join_all(pending).await.into_iter().flat_map(|sent| sent.outcomes).collect();
    let confirmed =
        messages.iter().zip(&outcomes).filter(|(_, outcome)| **outcome == Outcome::Confirmed);
    let targets: Vec<&Arc<str>> = confirmed.map(|((_, target), _)| target).collect();
    assert!(matches!(outcomes[0], Outcome::Rejected(_)));
    assert!(targets.iter().all(|target| &***target == "kept"));
    assert_eq!(targets.len(), app.depth("kept").await);
    sink.close(true).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_full_target_evicts_nothing_and_makes_no_copy() {
    for (kind, overflow) in [
        ("classic", "drop-head"),
        ("classic", "reject-publish-dlx"),
        ("quorum", "drop-head"),
        ("quorum", "reject-publish"),
    ] {
        let app = App::shop(json!({"x-queue-type": kind}), json!({})).await;
        app.fail_numbers(5).await;
        app.policy("cap", "^orders$", json!({"max-length": 3, "overflow": overflow})).await;
        app.publish("", WORK, [(b"live".to_vec(), persistent())]).await;
        app.shell().run(&["redrive", DLQ, "--yes"]).await.exits(4).says("full (max-length 3");
        assert_eq!(app.depth(DLQ).await, 3);
        assert_eq!(app.bodies(WORK, 3).await, ["live", "0", "1"]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_target_that_is_full_of_bytes_evicts_nothing() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail(vec![(vec![b'd'; 100], persistent()); 5]).await;
    app.policy("cap", "^orders$", json!({"max-length-bytes": 350})).await;
    app.publish("", WORK, [(vec![b'l'; 100], persistent())]).await;
    app.shell().run(&["redrive", DLQ, "--yes"]).await.exits(4).says("max-length-bytes 350");
    assert_eq!(app.depth(DLQ).await + app.depth(WORK).await, 6);
    assert_eq!(app.take(WORK, 1).await[0].data[0], b'l');
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_small_target_is_fed_as_fast_as_it_is_consumed() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(100).await;
    app.policy("cap", "^orders$", json!({"max-length": 5})).await;
    let _consumer = app.consumer(WORK, 0).await;
    assert_eq!(app.shell().json(&["redrive", DLQ, "--yes"]).await["removed"], 100);
    assert_eq!(app.depth(DLQ).await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn without_the_management_api_the_targets_limit_must_be_stated() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(5).await;
    let shell = app.unmanaged_shell();
    shell.run(&["redrive", DLQ, "--yes"]).await.exits(4).says("--max-length");
    shell.run(&["redrive", DLQ, "--max-length", "2", "--yes"]).await.exits(4).says("full");
    assert_eq!([app.depth(DLQ).await, app.depth(WORK).await], [3, 2]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_user_who_may_not_write_can_look_and_loses_nothing() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(3).await;
    let (_, read_only) = app.user("management", "").await;
    assert_eq!(app.shell().query(&[DLQ, "-b", &read_only]).await.len(), 3);
    app.shell()
        .run(&["-b", &read_only, "redrive", DLQ, "--yes"])
        .await
        .exits(1)
        .says("amq.default");
    assert_eq!(app.depth(DLQ).await, 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn one_unusable_target_holds_up_no_other() {
    let app = App::shop(json!({}), json!({})).await;
    let arguments = json!({"x-message-ttl": 0});
    app.queue("instant", arguments).await;
    let dead = json!({"dead-letter-exchange": "", "dead-letter-routing-key": DLQ});
    app.policy("dead", "^instant$", dead).await;
    app.publish_numbers("", "instant", 1).await;
    app.reaches(DLQ, 1).await;
    app.policy("dead", "^instant$", json!({"max-length": 9})).await;
    app.fail_numbers(1).await;
    app.shell().run(&["redrive", DLQ, "--yes"]).await.exits(3).says("message-ttl of 0");
    assert_eq!([app.depth(DLQ).await, app.depth(WORK).await], [1, 1]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_jq_limit_that_the_plan_met_does_not_stop_the_messages_before_it() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(5).await;
    let edit = r#"if . == 3 then "a" * 9000000 else . + 10 end"#;
    let redrive = ["redrive", DLQ, "--expect", "5", "--edit", edit, "--yes"];
    app.shell().run(&redrive).await.exits(3).says("size limit");
    assert_eq!([app.depth(WORK).await, app.depth(DLQ).await], [3, 2]);
}
