//! Reading without harm, and saying so when not everything could be seen.

use dlqctl::broker::{ScanOptions, Step, connect};
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::app::{App, api, persistent};
use super::fixture::{DLQ, EXCHANGE, KEY, WORK};
use crate::conformance::scan_options;
use crate::relay;
use crate::support::eventually;
use crate::support::tmux::Tmux;

fn numbers(range: impl IntoIterator<Item = usize>) -> Vec<String> {
    range.into_iter().map(|n| n.to_string()).collect()
}

fn dlq_types() -> [Json; 2] {
    [json!({}), json!({"x-queue-type": "quorum"})]
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn every_reason_is_told() {
    let app = App::shop(json!({"x-queue-type": "quorum", "x-delivery-limit": 0}), json!({})).await;
    app.fail_numbers(1).await;
    app.publish_numbers(EXCHANGE, KEY, 1).await;
    app.peek(WORK, 1).await;
    app.reaches(DLQ, 2).await;
    for (depth, (queue, limit)) in [(3, ("slow", "x-message-ttl")), (4, ("small", "x-max-length"))]
    {
        app.queue(
            queue,
            json!({limit: 0, "x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": KEY}),
        )
        .await;
        app.publish_numbers("", queue, 1).await;
        app.reaches(DLQ, depth).await;
    }
    let rows = app.shell().query(&[DLQ]).await;
    let told: Vec<_> = rows.iter().map(|row| [&row["group"], &row["reason"]]).collect();
    assert_eq!(
        told,
        [[WORK, "rejected"], [WORK, "delivery_limit"], ["slow", "expired"], ["small", "maxlen"]]
    );
    assert_eq!([&rows[0]["topic"], &rows[0]["routing_key"]], [EXCHANGE, KEY]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn what_stays_keeps_its_order_and_what_moves_arrives_in_order() {
    for dlq in dlq_types() {
        let app = App::shop(json!({}), dlq).await;
        app.fail_numbers(2500).await;
        assert_eq!(app.shell().query(&[DLQ]).await.len(), 2500);
        assert_eq!(app.depth(DLQ).await, 2500);
        app.shell().run(&["redrive", DLQ, "--grep", "0$", "--yes"]).await.exits(0);
        assert_eq!(app.bodies(WORK, 250).await, numbers((0..2500).step_by(10)));
        assert_eq!(app.bodies(DLQ, 2250).await, numbers((0..2500).filter(|n| n % 10 != 0)));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_deep_dlq_is_planned_from_a_sample_only_where_that_keeps_its_order() {
    const DEEP: usize = 10_001;
    for (dlq, plan) in dlq_types().into_iter().zip(["move up to 10,001", "move 10,001"]) {
        let app = App::shop(json!({}), dlq).await;
        app.fail_numbers(DEEP).await;
        let shell = app.shell();
        let tmux = Tmux::start(&shell, &["redrive", DLQ, "--published-in", "0-9-1"]);
        let screen = tmux.shows("Go ahead?").await;
        assert!(screen.contains(plan), "{screen}");
        tmux.press("y Enter").exits(0).await;
        assert_eq!(app.bodies(WORK, DEEP).await, numbers(0..DEEP));
        assert_eq!(app.depth(DLQ).await, 0);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn single_acknowledgements_all_reach_a_quorum_queue() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum"})).await;
    app.fail_numbers(1000).await;
    app.shell().run(&["redrive", DLQ, "--batch-size", "1", "--yes"]).await.exits(0);
    assert_eq!((app.shell().query(&[DLQ]).await.len(), app.depth(WORK).await), (0, 1000));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn an_auto_delete_dlq_survives_a_query() {
    let app = App::new().await;
    let options = QueueDeclareOptions { durable: true, auto_delete: true, ..Default::default() };
    app.channel().await.queue_declare(DLQ.into(), options, FieldTable::default()).await.unwrap();
    app.publish_numbers("", DLQ, 150).await;
    for shell in [app.shell(), app.unmanaged_shell()] {
        assert_eq!(shell.query(&[DLQ]).await.len(), 150);
    }
    app.shell().run(&["purge", DLQ, "--yes"]).await.exits(4).says("--published-in 0-9-1");
    let purge = ["purge", DLQ, "--limit", "50", "--published-in", "0-9-1", "--yes"];
    assert_eq!(app.shell().json(&purge).await["removed"], 50);
    assert_eq!(app.bodies(DLQ, 100).await, numbers(50..150));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_queue_that_another_consumer_holds_is_not_reported_as_empty() {
    for dlq in dlq_types() {
        let app = App::shop(json!({}), dlq).await;
        app.fail_numbers(3).await;
        let _holder = app.hold(DLQ, 3).await;
        app.shell().run(&["query", DLQ]).await.exits(3).says("another consumer");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_queue_that_is_taken_by_a_single_or_exclusive_consumer_says_so() {
    let single = App::shop(json!({}), json!({"x-single-active-consumer": true})).await;
    single.fail_numbers(200).await;
    assert_eq!(single.shell().query(&[DLQ]).await.len(), 200);
    let _active = single.consumer(DLQ, 1).await;
    single.shell().run(&["query", DLQ]).await.exits(3).says("another consumer");

    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(3).await;
    let channel = app.channel().await;
    channel.basic_qos(1, Default::default()).await.unwrap();
    let exclusive = BasicConsumeOptions { exclusive: true, ..Default::default() };
    let _owner = channel
        .basic_consume(DLQ.into(), "".into(), exclusive, FieldTable::default())
        .await
        .unwrap();
    app.shell().run(&["query", DLQ]).await.exits(4).says("exclusive");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_quorum_dlq_with_a_single_active_consumer_is_read_whole() {
    let app =
        App::shop(json!({}), json!({"x-queue-type": "quorum", "x-single-active-consumer": true}))
            .await;
    assert_eq!(app.shell().query(&[DLQ]).await.len(), 0);
    app.fail_numbers(200).await;
    assert_eq!(app.shell().query(&[DLQ]).await.len(), 200);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_message_that_is_counted_but_has_expired_does_not_hang_a_scan() {
    let app = App::shop(json!({}), json!({})).await;
    let expiring = persistent().with_expiration("1".into());
    app.publish("", DLQ, [(vec![0], persistent()), (vec![1], expiring), (vec![2], persistent())])
        .await;
    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    assert_eq!(app.depth(DLQ).await, 3);
    assert_eq!(app.shell().query(&[DLQ]).await.len(), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn arrivals_of_higher_priority_hide_no_older_message() {
    let app = App::shop(json!({}), json!({"x-max-priority": 5})).await;
    app.fail_numbers(20).await;
    let broker = connect(&app.settings()).await.unwrap();
    let scan = broker.scan(DLQ, scan_options()).await.unwrap();
    app.publish("", DLQ, vec![(b"urgent".to_vec(), persistent().with_priority(5)); 5]).await;
    let mut old = 0;
    while let Step::Batch(batch) = scan.next().await.unwrap() {
        old += batch.letters.iter().filter(|held| held.letter.body != "urgent").count();
    }
    scan.close().await.unwrap();
    assert_eq!(old, 20);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn alone_large_messages_behind_small_ones_are_read_once_each() {
    for dlq in [json!({}), json!({"x-queue-type": "quorum", "x-delivery-limit": 3})] {
        let app = App::shop(json!({}), dlq).await;
        app.publish_numbers("", DLQ, 10).await;
        let large = |n: u8| (vec![n; 12 << 20], persistent().with_message_id(n.to_string().into()));
        app.publish("", DLQ, (0..16).map(large)).await;
        let broker = connect(&app.settings()).await.unwrap();
        let scan = broker.scan(DLQ, scan_options()).await.unwrap();
        let mut ids = Vec::new();
        while let Step::Batch(batch) = scan.next().await.unwrap() {
            ids.extend(batch.letters.into_iter().map(|held| held.letter.id));
        }
        scan.close().await.unwrap();
        assert_eq!(ids[10..], numbers(0..16));
        app.reaches(DLQ, 26).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_scan_makes_do_with_few_channels() {
    let app = App::shop(json!({}), json!({})).await;
    app.publish_numbers("", DLQ, 9000).await;
    let (tune_2047, tune_3) = (b"\x00\x0a\x00\x1e\x07\xff", b"\x00\x0a\x00\x1e\x00\x03");
    let url = relay::swapping(&app.url(), tune_2047, tune_3).await;
    assert_eq!(app.shell().query(&[DLQ, "-b", &url]).await.len(), 9000);

    let (user, url) = app.user("management", ".*").await;
    let limit = format!("user-limits/{user}/max-channels");
    api(app.node, Method::PUT, &limit, json!({"value": 5})).await;
    assert_eq!(app.shell().query(&[DLQ, "-b", &url]).await.len(), 9000);
    let redrive = ["-b", &url, "redrive", DLQ, "--grep", "7$", "--to", WORK, "--yes"];
    assert_eq!(app.shell().json(&redrive).await["removed"], 900);
    assert_eq!([app.depth(DLQ).await, app.depth(WORK).await], [8100, 900]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_scan_that_would_hold_too_much_stops_as_incomplete_and_a_drain_does_not() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(4000).await;
    let shell = app.shell();
    shell.run(&["summary", DLQ, "--max-held", "1"]).await.exits(3).says("memory alarm");
    let drained = shell
        .json(&["export", DLQ, "--remove", "--out", "all.csv", "--max-held", "1", "--yes"])
        .await;
    assert_eq!(drained["removed"], 4000);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_stream_is_read_again_and_again_and_copied_once() {
    let app = App::shop(json!({}), json!({"x-queue-type": "stream"})).await;
    assert_eq!(app.shell().query(&[DLQ]).await.len(), 0);
    // Debian's 3.10 drops what is dead-lettered to a stream, so there they are put in directly.
    let (exchange, ttl) =
        if app.is_version_4().await { (EXCHANGE, "0") } else { ("dlx", "3600000") };
    let twin = (b"twin".to_vec(), persistent().with_expiration(ttl.into()));
    app.publish(exchange, KEY, vec![twin; 300]).await;
    let shell = app.shell();
    eventually("all are in the stream", || async { shell.query(&[DLQ]).await.len() == 300 }).await;
    assert_eq!(app.unmanaged_shell().query(&[DLQ]).await.len(), 300);
    for sent in [300, 0] {
        let summary = shell.json(&["redrive", DLQ, "--to", WORK, "--yes"]).await;
        assert_eq!([&summary["sent"], &summary["removed"]], [sent, 0]);
    }
    assert_eq!(app.depth(WORK).await, 300);
    shell.run(&["purge", DLQ, "--yes"]).await.exits(4);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn list_shows_dlqs_catchers_and_error_queues_but_no_wait_queue() {
    let app =
        App::shop(json!({}), json!({"x-queue-type": "quorum", "x-message-ttl": 3_600_000})).await;
    app.fail_numbers(2).await;
    app.exchange("rest", "fanout", json!({})).await;
    app.exchange("main", "direct", json!({"alternate-exchange": "rest"})).await;
    let delay = json!({"x-message-ttl": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": WORK});
    app.queue("later", delay).await;
    for queue in ["caught", "analytics_error", "error", "unrelated"] {
        app.queue(queue, json!({})).await;
    }
    app.bind("rest", "caught", "").await;
    let listed = app.shell().run(&["list", "--format", "jsonl"]).await.exits(0).lines();
    let told: Vec<_> = listed
        .iter()
        .map(|it| json!([it["name"], it["depth"], it["groups"], it["retention_seconds"]]))
        .collect();
    assert_eq!(
        told,
        [
            json!(["analytics_error", 0, ["analytics"], null]),
            json!(["caught", 0, [], null]),
            json!(["error", 0, [], null]),
            json!([DLQ, 2, [WORK], 3600]),
        ]
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn messages_that_the_broker_takes_back_are_not_read_twice() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(100).await;
    let broker = connect(&app.settings()).await.unwrap();
    if app.is_version_4().await {
        super::app::check_timeouts_often();
        app.policy("hurry", "dlq", json!({"consumer-timeout": 1000})).await;
    }
    let options = ScanOptions { read_ahead: 10, ..ScanOptions::default() };
    let scan = broker.scan(DLQ, options).await.unwrap();
    let mut step = scan.next().await.unwrap();
    // Older brokers have one timeout for all queues, so there the connections are ended instead.
    if !app.is_version_4().await {
        app.node.rabbitmqctl(&["close_all_connections", "--vhost", &app.vhost, "test"]);
    }
    app.reaches(DLQ, 100).await;
    let mut seen = std::collections::HashSet::new();
    while let Step::Batch(batch) = step {
        assert!(batch.letters.into_iter().all(|held| seen.insert(held.letter.body)));
        step = scan.next().await.unwrap();
    }
    assert!(matches!(step, Step::End(verdict) if !verdict.is_complete()));
}
