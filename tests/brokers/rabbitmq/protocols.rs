//! Messages of either protocol stay whole, as a consumer of that protocol sees them.

use fe2o3_amqp::types::primitives::SimpleValue;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, DecimalValue};
use serde_json::{Value as Json, json};

use super::amqp10::{Client, Wire, comparable, one_of_each, with_subject, with_uuid};
use super::app::{App, VERSION_3, header, persistent, table};
use super::fidelity::every_property;
use super::fixture::{DLQ, EXCHANGE, KEY, SIBLING, WORK};
use crate::support::eventually;

/// The broker sets these to the route that a message last took.
const ROUTE: [&str; 2] = ["x-exchange", "x-routing-key"];

fn dlq_types() -> [Json; 2] {
    [json!({}), json!({"x-queue-type": "quorum"})]
}

fn with_table() -> BasicProperties {
    let nested = AMQPValue::FieldTable(table([("n", AMQPValue::LongInt(1))]));
    persistent().with_headers(table([("nested", nested)]))
}

fn with_decimal() -> BasicProperties {
    let price = AMQPValue::DecimalValue(DecimalValue { scale: 2, value: 125 });
    persistent().with_headers(table([("price", price)]))
}

#[track_caller]
fn assert_same(got: Vec<Wire>, expected: Vec<Wire>, ignored: &[&str]) {
    let (got, expected) = (comparable(got, ignored), comparable(expected, ignored));
    assert_eq!(got.len(), expected.len());
    got.iter().zip(&expected).for_each(|(got, expected)| assert_eq!(got, expected));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn thirty_looks_change_nothing_that_a_consumer_of_either_protocol_sees() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum"})).await;
    app.queue("control", json!({"x-queue-type": "quorum"})).await;
    app.bind("dlx", "control", KEY).await;
    let count = app.fail_amqp10(one_of_each()).await.len();
    let shell = app.shell();
    let sorted = |mut rows: Vec<Json>| (rows.sort_by_key(Json::to_string), rows).1;
    let first = sorted(shell.query(&[DLQ]).await);
    assert!(first.iter().all(|row| row["group"] == WORK && row["routing_key"] == KEY));
    for look in 0..30 {
        assert_eq!(sorted(shell.query(&[DLQ]).await), first, "look {look}");
    }
    app.reaches(DLQ, count).await;
    assert_same(app.take_amqp10(DLQ, count).await, app.take_amqp10("control", count).await, &ROUTE);

    app.fail(vec![
        (b"table".to_vec(), with_table()),
        (b"plain".to_vec(), persistent().with_message_id("m".into())),
    ])
    .await;
    app.fail_amqp10(vec![with_uuid("uuid")]).await;
    for _ in 0..30 {
        assert_eq!(shell.query(&[DLQ]).await.len(), 3);
    }
    let moved = shell.json(&["purge", DLQ, "--grep", "uuid", "--yes"]).await;
    assert_eq!(moved["removed"], 1);
    let mut looked_at = app.take(DLQ, 2).await;
    looked_at.sort_by_key(|it| it.data != b"table");
    for (got, expected) in looked_at.iter().zip(app.take("control", 2).await) {
        let lasting = |properties: &BasicProperties| {
            let mut headers = properties.headers().clone().unwrap().inner().clone();
            headers.retain(|name, _| {
                !name.as_str().contains("dlqctl") && name.as_str() != "x-delivery-count"
            });
            properties.clone().with_headers(headers.into())
        };
        assert_eq!(
            (&got.data, lasting(&got.properties)),
            (&expected.data, lasting(&expected.properties))
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_replay_is_the_same_message_in_the_protocol_that_it_was_published_in() {
    let drain: &[&str] = &["export", DLQ, "--remove", "--yes", "--out"];
    let ways: [&[&[&str]]; 4] = [
        &[&["redrive", DLQ, "--yes"]],
        &[&[drain, &["a.csv"]].concat(), &["resend", "--file", "a.csv", "--yes"]],
        &[&[drain, &["a.jsonl"]].concat(), &["resend", "--file", "a.jsonl", "--yes"]],
        &[
            &[drain, &["a.csv"]].concat(),
            &["resend", "--file", "a.csv", "--to", DLQ, "--yes"],
            &["redrive", DLQ, "--yes"],
        ],
    ];
    for (commands, dlq) in ways.into_iter().zip(dlq_types().into_iter().cycle()) {
        let app = App::shop(json!({}), dlq).await;
        let first_time = app.fail_amqp10(one_of_each()).await;
        let (shell, count, inventory) = (app.shell(), first_time.len(), app.inventory().await);
        for command in commands {
            shell.run(command).await.exits(0);
        }
        assert_eq!(
            [app.depth(DLQ).await, app.depth(WORK).await, app.depth(SIBLING).await],
            [0, count, 0]
        );
        assert_eq!(app.inventory().await, inventory);
        let mut client = Client::open(&app).await;
        assert_same(client.receive(WORK, count, false).await, first_time, &["x-exchange"]);
        client.close().await;
        app.reaches(DLQ, count).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_dlq_with_messages_that_only_one_protocol_each_can_carry_is_moved_whole() {
    for dlq in dlq_types() {
        let app = App::shop(json!({}), dlq).await;
        app.queue("new", json!({})).await;
        app.fail_numbers(60).await;
        let first_time =
            app.fail_amqp10(vec![with_subject("1.0 first"), with_uuid("1.0 second")]).await;
        let old = [every_property(), with_table(), with_decimal()];
        app.fail(old.iter().map(|properties| (b"0-9-1".to_vec(), properties.clone())).collect())
            .await;
        app.fail_numbers(60).await;
        let shell = app.shell();
        assert_eq!(shell.query(&[DLQ]).await.len(), 125);
        assert_eq!(
            shell.json(&["redrive", DLQ, "--grep", "^1.0 ", "--to", "new", "--yes"]).await["removed"],
            2
        );
        assert_same(app.take_amqp10("new", 2).await, first_time, &["x-exchange"]);
        assert_eq!(shell.json(&["redrive", DLQ, "--yes"]).await["removed"], 123);
        assert_eq!([app.depth(DLQ).await, app.depth(WORK).await], [0, 123]);
        let replayed = app.take(WORK, 123).await;
        for properties in old {
            let is_it = |got: &&lapin::message::Delivery| {
                let mut headers = properties.headers().clone().unwrap();
                headers.insert(
                    "dlqctl_redrive".into(),
                    header(got, "dlqctl_redrive").unwrap().clone(),
                );
                got.properties == properties.clone().with_headers(headers)
            };
            assert_eq!(replayed.iter().filter(is_it).count(), 1, "{properties:?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_stream_shows_old_messages_as_the_broker_does_and_replays_new_ones_whole() {
    let app = App::shop(json!({}), json!({"x-queue-type": "stream"})).await;
    let mut headers = every_property().headers().clone().unwrap().inner().clone();
    headers.remove("decimal");
    headers.insert(
        "x-list".into(),
        AMQPValue::FieldArray(
            vec![AMQPValue::FieldTable(table([("n", AMQPValue::LongInt(1))]))].into(),
        ),
    );
    let uuid = "urn:uuid:0f0f0f0f-0f0f-0f0f-0f0f-0f0f0f0f0f0f";
    let old = [
        every_property().with_headers(headers.into()),
        BasicProperties::default().with_message_id(uuid.into()),
    ];
    app.publish(EXCHANGE, KEY, old.map(|properties| (b"old".to_vec(), properties))).await;
    app.reject(WORK, 2).await;
    let shell = app.shell();
    eventually("both are in the stream", || async { shell.query(&[DLQ]).await.len() == 2 }).await;
    let export = async |more: &[&str]| {
        shell.run(&[&["export", DLQ, "--out", "-"], more].concat()).await.exits(0).stdout
    };
    assert_eq!(export(&[]).await, export(&["--published-in", "0-9-1"]).await);

    let mut client = Client::open(&app).await;
    client
        .send(
            &format!("/exchanges/{EXCHANGE}/{KEY}"),
            vec![with_uuid("new"), with_subject("newer")],
        )
        .await;
    let first_time = client.receive(WORK, 2, false).await;
    eventually("all are in the stream", || async { shell.query(&[DLQ]).await.len() == 4 }).await;
    assert_eq!(shell.json(&["redrive", DLQ, "--grep", "new", "--yes"]).await["sent"], 2);
    assert_same(client.receive(WORK, 2, true).await, first_time, &["x-exchange"]);
    client.close().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn each_routing_key_is_kept_however_many_there_are() {
    let app =
        App::shop(json!({"x-message-ttl": 0, "x-dead-letter-routing-key": KEY}), json!({})).await;
    app.bind(EXCHANGE, WORK, "key.*").await;
    app.queue("new", json!({})).await;
    let mut client = Client::open(&app).await;
    for n in 0..150 {
        client.send(&format!("/exchanges/{EXCHANGE}/key.{n}%2F"), vec![with_subject("x")]).await;
    }
    client.close().await;
    app.reaches(DLQ, 150).await;
    app.shell().run(&["redrive", DLQ, "--to", "new", "--yes"]).await.exits(0);
    let keys: Vec<String> =
        app.take("new", 150).await.iter().map(|it| it.routing_key.to_string()).collect();
    assert_eq!(keys, (0..150).map(|n| format!("key.{n}/")).collect::<Vec<_>>());
}

/// A DLQ too deep to be checked whole, with this 1.0 message after `before` others.
async fn deep(dlq: Json, before: usize, message: Wire) -> App {
    let app = App::shop(json!({}), dlq).await;
    let plain =
        |range: std::ops::Range<usize>| range.map(|n| (n.to_string().into_bytes(), persistent()));
    app.publish("", DLQ, plain(0..before)).await;
    app.fail_amqp10(vec![message]).await;
    app.publish("", DLQ, plain(before..10_500)).await;
    app
}

async fn expect_whole(app: &App, more: &[&str], property: &str) {
    let rows = app
        .shell()
        .run(&[&["export", DLQ, "--out", "-", "--format", "jsonl"], more].concat())
        .await
        .exits(0)
        .stdout;
    assert_eq!(rows.lines().collect::<std::collections::HashSet<_>>().len(), 10_501);
    assert_eq!((rows.lines().count(), rows.matches(property).count()), (10_501, 1));
    app.reaches(DLQ, 10_501).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn alone_any_sign_of_amqp10_turns_the_check_on_for_a_deep_dlq() {
    const SUBJECT: &str = r#""subject":"created""#;
    for dlq in dlq_types() {
        expect_whole(&deep(dlq.clone(), 500, with_subject("sampled")).await, &[], SUBJECT).await;
        expect_whole(&deep(dlq, 8000, with_uuid("crashing")).await, &[], "07070707-").await;
    }
    let app = deep(json!({}), 8000, with_subject("late")).await;
    expect_whole(&app, &["--published-in", "any"], SUBJECT).await;
    let client = Client::open(&app).await;
    eventually("the broker lists the connection", || async {
        let path = format!("vhosts/{}/connections", app.vhost);
        super::app::api(app.node, reqwest::Method::GET, &path, Json::Null)
            .await
            .to_string()
            .contains("AMQP 1-0")
    })
    .await;
    expect_whole(&app, &[], SUBJECT).await;
    client.close().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_queue_with_a_single_active_consumer_gives_up_both_kinds() {
    for kind in ["classic", "quorum"] {
        let app =
            App::shop(json!({}), json!({"x-queue-type": kind, "x-single-active-consumer": true}))
                .await;
        app.fail_numbers(30).await;
        app.fail_amqp10(vec![with_uuid("uuid")]).await;
        app.shell().run(&["query", DLQ]).await.exits(if kind == "classic" { 0 } else { 3 });
        assert_eq!(app.shell().json(&["redrive", DLQ, "--yes"]).await["removed"], 31);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_consumer_without_the_management_api_gets_amqp10_messages_whole_too() {
    let app = App::shop(json!({}), json!({})).await;
    let first_time = app.fail_amqp10(vec![with_uuid("uuid"), with_subject("subject")]).await;
    app.unmanaged_shell().run(&["redrive", DLQ, "--max-length", "none", "--yes"]).await.exits(0);
    assert_same(app.take_amqp10(WORK, 2).await, first_time, &["x-exchange"]);
}

/// The sample's message was published by Qpid Proton.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_stored_amqp10_message_is_replayed_on_version_4_and_refused_on_version_3() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/archives/v1-amqp10.csv");
    let resend = ["resend", "--file", sample, "--yes"];
    let app = App::shop(json!({}), json!({})).await;
    app.shell().run(&resend).await.exits(0);
    let got = app.take_amqp10(WORK, 1).await.remove(0);
    assert_eq!(got.properties.unwrap().subject.as_deref(), Some("created"));
    let trace = got.application_properties.unwrap().0.get("trace").cloned();
    assert!(matches!(trace, Some(SimpleValue::Uuid(_))), "{trace:?}");

    let old = App::on(VERSION_3, VERSION_3).await.with_shop(json!({}), json!({})).await;
    old.shell().run(&resend).await.exits(3).says("only RabbitMQ 4");
}
