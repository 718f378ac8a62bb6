//! A replay reaches the queue that failed, under its own key, and no other.

use lapin::types::AMQPValue;
use serde_json::json;

use super::app::{App, header, persistent, table};
use super::fixture::{DLQ, EXCHANGE, KEY, SIBLING, WORK};

/// Redrives the one dead letter, and has it fail again.
async fn goes_round(app: &App, shell: crate::support::Shell, flags: &[&str]) {
    let before = app.inventory().await;
    shell.run(&[&["redrive", DLQ, "--yes"], flags].concat()).await.exits(0);
    let replayed = &app.reject(WORK, 1).await[0];
    assert_eq!(replayed.routing_key.as_str(), KEY);
    for mark in ["x-death", "x-first-death-reason", "x-delivery-count", "CC", "BCC"] {
        assert_eq!(header(replayed, mark), None);
    }
    app.reaches(DLQ, 1).await;
    assert_eq!((app.depth(SIBLING).await, app.inventory().await), (0, before));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_replay_keeps_its_key_and_dies_into_the_dlq_again() {
    for kind in ["classic", "quorum"] {
        let app = App::shop(json!({"x-queue-type": kind}), json!({"x-queue-type": kind})).await;
        app.fail_numbers(1).await;
        goes_round(&app, app.shell(), &[]).await;
        goes_round(&app, app.shell(), &[]).await;
        goes_round(
            &app,
            app.unmanaged_shell(),
            &["--max-length", "none", "--delivery-limit", "20"],
        )
        .await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_queue_that_is_named_like_the_key_gets_no_copy() {
    let app = App::shop(json!({}), json!({})).await;
    app.queue(KEY, json!({})).await;
    app.fail_numbers(1).await;
    goes_round(&app, app.shell(), &[]).await;
    goes_round(&app, app.unmanaged_shell(), &["--max-length", "none"]).await;
    assert_eq!(app.depth(KEY).await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_dlq_that_is_bound_to_the_queues_name_gets_no_copy() {
    let app = App::shop(json!({}), json!({})).await;
    app.queue("by-name", json!({})).await;
    app.bind("dlx", "by-name", WORK).await;
    app.fail_numbers(1).await;
    goes_round(&app, app.shell(), &[]).await;
    assert_eq!(app.depth("by-name").await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_cc_header_makes_no_second_copy() {
    let app = App::shop(json!({}), json!({})).await;
    app.queue("copied", json!({})).await;
    let cc = AMQPValue::FieldArray(vec![AMQPValue::LongString("copied".into())].into());
    app.fail(vec![(b"cc".to_vec(), persistent().with_headers(table([("CC", cc)])))]).await;
    goes_round(&app, app.shell(), &[]).await;
    assert_eq!(app.depth("copied").await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn after_a_retry_loop_or_a_delay_the_group_is_the_work_queue() {
    let app = App::new().await;
    let to = |queue| json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue});
    let mut wait = to(WORK);
    wait["x-message-ttl"] = 1.into();
    app.queue(WORK, to("wait")).await;
    app.queue("wait", wait).await;
    app.queue(DLQ, json!({})).await;
    app.publish_numbers("", "wait", 1).await;
    app.reject(WORK, 1).await;
    let given_up = app.take(WORK, 1).await.remove(0);
    app.publish("", DLQ, [(given_up.data, given_up.properties)]).await;
    assert_eq!(app.shell().query(&[DLQ]).await[0]["group"], WORK);
    app.shell().run(&["redrive", "--group", WORK, "--yes"]).await.exits(0);
    assert_eq!(app.take(WORK, 1).await[0].routing_key.as_str(), WORK);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn what_an_alternate_exchange_caught_goes_back_only_once_it_would_be_routed() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum", "x-delivery-limit": 3})).await;
    app.exchange("rest", "fanout", json!({})).await;
    app.bind("rest", DLQ, "").await;
    app.policy("catch", "^events$", json!({"alternate-exchange": "rest"})).await;
    app.publish_numbers(EXCHANGE, "refund.made", 2).await;
    let shell = app.shell();
    for _ in 0..3 {
        let row = &shell.query(&[DLQ]).await[0];
        assert_eq!(
            [&row["reason"], &row["topic"], &row["routing_key"]],
            ["unroutable", EXCHANGE, "refund.made"]
        );
    }
    shell.run(&["redrive", DLQ, "--yes"]).await.exits(3).says("no binding");
    assert_eq!(app.depth(DLQ).await, 2);

    app.bind(EXCHANGE, WORK, "refund.*").await;
    app.bind(EXCHANGE, SIBLING, "refund.#").await;
    shell.run(&["redrive", DLQ, "--yes"]).await.exits(0);
    assert_eq!([app.depth(DLQ).await, app.depth(SIBLING).await], [0, 2]);
    assert_eq!(app.take(WORK, 2).await[0].exchange.as_str(), EXCHANGE);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_spring_dead_letter_is_sent_only_if_its_route_has_one_queue() {
    let app = App::shop(json!({}), json!({})).await;
    let parked = |key: &str| {
        let text = |text: &str| AMQPValue::LongString(text.into());
        let headers =
            table([("x-original-exchange", text(EXCHANGE)), ("x-original-routingKey", text(key))]);
        (key.as_bytes().to_vec(), persistent().with_headers(headers))
    };
    app.publish("", DLQ, [parked(KEY), parked("order.paid")]).await;
    app.shell().run(&["redrive", DLQ, "--yes"]).await.exits(3).says("--to");
    assert_eq!(app.take(SIBLING, 1).await[0].routing_key.as_str(), "order.paid");
    app.shell().run(&["redrive", DLQ, "--to", WORK, "--yes"]).await.exits(0);
    assert_eq!(app.take(WORK, 1).await[0].routing_key.as_str(), KEY);
    assert_eq!(app.depth(SIBLING).await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_message_with_no_history_is_never_sent_on_a_guess() {
    let app = App::shop(json!({}), json!({})).await;
    app.publish_numbers("", DLQ, 1).await;
    app.publish_numbers("dlx", KEY, 1).await;
    app.shell().run(&["redrive", DLQ, "--yes"]).await.exits(3).says("--to");
    assert_eq!([app.depth(DLQ).await, app.depth(WORK).await], [2, 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn the_private_exchange_of_a_killed_run_goes_with_the_next_run() {
    let app = App::shop(json!({}), json!({})).await;
    app.queue(KEY, json!({})).await;
    app.fail_numbers(50).await;
    let (shell, inventory) = (app.shell(), app.inventory().await);
    let mut child = shell.spawn(&["redrive", DLQ, "--rate", "1", "--yes"]);
    crate::support::eventually("one is sent", || async { app.depth(WORK).await > 0 }).await;
    child.kill().await.unwrap();
    crate::support::eventually("only the exchange is left", || async {
        app.inventory().await.len() == inventory.len() + 1
    })
    .await;
    shell.run(&["redrive", DLQ, "--again", "--yes"]).await.exits(0);
    assert_eq!(app.inventory().await, inventory);
}
