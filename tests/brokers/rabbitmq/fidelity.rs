//! What a replay carries, and what it must not.

use lapin::types::{AMQPValue, DecimalValue, FieldTable};
use lapin::{BasicProperties, Connection};
use serde_json::json;

use super::app::{App, header, persistent, table};
use super::fixture::{DLQ, EXCHANGE, KEY, WORK};
use crate::relay;

pub fn every_header_type() -> FieldTable {
    let scalars = [
        ("bool", AMQPValue::Boolean(true)),
        ("i8", AMQPValue::ShortShortInt(i8::MIN)),
        ("u8", AMQPValue::ShortShortUInt(u8::MAX)),
        ("i16", AMQPValue::ShortInt(i16::MIN)),
        ("u16", AMQPValue::ShortUInt(u16::MAX)),
        ("i32", AMQPValue::LongInt(i32::MIN)),
        ("u32", AMQPValue::LongUInt(u32::MAX)),
        ("i64", AMQPValue::LongLongInt(i64::MIN)),
        ("f32", AMQPValue::Float(0.1)),
        ("f64", AMQPValue::Double(-1e300)),
        ("decimal", AMQPValue::DecimalValue(DecimalValue { scale: 2, value: 125 })),
        ("time", AMQPValue::Timestamp(1_700_000_000)),
        ("text", AMQPValue::LongString("=é\0\"\n".into())),
        ("binary text", AMQPValue::LongString(vec![0xff, 0].into())),
        ("bytes", AMQPValue::ByteArray(vec![0, 0xff].into())),
        ("void", AMQPValue::Void),
    ];
    let array = AMQPValue::FieldArray(
        Vec::from_iter(scalars.iter().map(|(_, value)| value.clone())).into(),
    );
    let nested = AMQPValue::FieldTable(table([
        ("array", array.clone()),
        ("empty", AMQPValue::FieldTable(table([]))),
    ]));
    table(scalars.into_iter().chain([("array", array), ("table", nested)]))
}

pub fn every_property() -> BasicProperties {
    persistent()
        .with_headers(every_header_type())
        .with_content_type("application/x-thing".into())
        .with_content_encoding("gzip".into())
        .with_priority(3)
        .with_correlation_id("c-1".into())
        .with_reply_to("replies".into())
        .with_expiration("3600000".into())
        .with_message_id("=m-1".into())
        .with_timestamp(1_700_000_001)
        .with_type("created".into())
        .with_user_id("dlqctl".into())
        .with_app_id("shop".into())
        .with_cluster_id("c".into())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn an_export_replays_every_type_and_property_unchanged() {
    let app = App::shop(json!({}), json!({})).await;
    let twin = (b"twin".to_vec(), BasicProperties::default());
    let sent = vec![
        ((0..=255).collect(), every_property()),
        (Vec::new(), persistent()),
        twin.clone(),
        twin,
    ];
    app.fail(sent.clone()).await;
    for file in ["dead.csv", "dead.jsonl"] {
        let shell = app.shell();
        assert_eq!(shell.json(&["export", DLQ, "--out", file]).await["written"], 4);
        assert_eq!(shell.json(&["resend", "--file", file, "--yes"]).await["sent"], 4);
        for (got, (body, properties)) in app.take(WORK, 4).await.into_iter().zip(sent.clone()) {
            let mut headers = properties.headers().clone().unwrap_or_default();
            headers
                .insert("dlqctl_redrive".into(), header(&got, "dlqctl_redrive").unwrap().clone());
            assert_eq!(got.properties, properties.with_headers(headers));
            assert_eq!((got.data, got.routing_key.as_str()), (body, KEY));
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_message_that_expired_is_not_given_its_ttl_again() {
    let app = App::shop(json!({}), json!({})).await;
    app.publish(EXCHANGE, KEY, [(b"late".to_vec(), persistent().with_expiration("0".into()))])
        .await;
    app.reaches(DLQ, 1).await;
    assert_eq!(app.shell().json(&["redrive", DLQ, "--yes"]).await["removed"], 1);
    assert_eq!(*app.take(WORK, 1).await[0].properties.expiration(), None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn another_users_message_stays_unless_we_may_impersonate() {
    let app = App::shop(json!({}), json!({})).await;
    let signed = persistent().with_user_id("dlqctl".into());
    app.fail(vec![(b"signed".to_vec(), signed), (b"plain".to_vec(), persistent())]).await;
    let (_, plain) = app.user("management", ".*").await;
    app.shell().run(&["-b", &plain, "redrive", DLQ, "--yes"]).await.exits(3).says("user_id");
    assert_eq!(app.bodies(WORK, 1).await, ["plain"]);
    app.reaches(DLQ, 1).await;

    let (_, impersonator) = app.user("management,impersonator", ".*").await;
    app.shell().run(&["-b", &impersonator, "redrive", DLQ, "--yes"]).await.exits(0);
    assert_eq!(*app.take(WORK, 1).await[0].properties.user_id(), Some("dlqctl".into()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn an_id_that_is_not_text_blocks_no_scan_and_is_never_sent_changed() {
    let app = App::shop(json!({}), json!({})).await;
    let url = relay::swapping(&app.url(), b"id-@@", b"id-\xff\xfe").await;
    let sender = Connection::connect(&url, Default::default()).await.unwrap();
    let channel = sender.create_channel().await.unwrap();
    for id in ["id-@@", "sound"] {
        let properties = persistent().with_message_id(id.into()).with_expiration("0".into());
        let publish = channel.basic_publish(
            EXCHANGE.into(),
            KEY.into(),
            Default::default(),
            b"x",
            properties,
        );
        publish.await.unwrap();
    }
    app.reaches(DLQ, 2).await;
    for _ in 0..5 {
        let rows = app.shell().query(&[DLQ]).await;
        assert_eq!([&rows[0]["id"], &rows[1]["id"]], ["id-??", "sound"]);
    }
    app.shell().run(&["redrive", DLQ, "--yes"]).await.exits(3).says("not text");
    assert_eq!((app.depth(DLQ).await, app.depth(WORK).await), (1, 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_routing_key_that_is_not_text_blocks_no_scan() {
    let app = App::shop(json!({"x-message-ttl": 0}), json!({})).await;
    let key = "key-@@";
    let url = relay::swapping(&app.url(), b"key-@@", b"key-\xff\xfe").await;
    let sender = Connection::connect(&url, Default::default()).await.unwrap();
    let channel = sender.create_channel().await.unwrap();
    app.exchange("all", "fanout", json!({})).await;
    app.bind("all", DLQ, "").await;
    let publish =
        channel.basic_publish("all".into(), key.into(), Default::default(), b"x", persistent());
    publish.await.unwrap();
    app.reaches(DLQ, 1).await;
    app.publish(EXCHANGE, KEY, [(b"sound".to_vec(), persistent())]).await;
    app.reaches(DLQ, 2).await;
    assert_eq!(app.shell().query(&[DLQ]).await[0]["routing_key"], "key-??");
    app.shell().run(&["purge", DLQ, "--yes"]).await.exits(3).says("not text");
    assert_eq!(app.depth(DLQ).await, 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn headers_that_outgrew_a_frame_are_read_restored_and_replayed() {
    let app = App::shop(json!({}), json!({})).await;
    let large = AMQPValue::LongString("h".repeat(130_850).into());
    app.fail(vec![(
        b"body".to_vec(),
        persistent().with_headers(table([("large", large.clone())])),
    )])
    .await;
    let shell = app.shell();
    let first = shell.query(&[DLQ]).await;
    shell.run(&["export", DLQ, "--remove", "--out", "a.csv", "--yes"]).await.exits(0);
    shell.run(&["resend", "--file", "a.csv", "--to", DLQ, "--yes"]).await.exits(0);
    assert_eq!(shell.query(&[DLQ]).await[0]["id"], first[0]["id"]);
    shell.run(&["redrive", DLQ, "--yes"]).await.exits(0);
    let replayed = &app.take(WORK, 1).await[0];
    assert_eq!((&replayed.data[..], header(replayed, "large")), (&b"body"[..], Some(&large)));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn the_largest_body_is_replayed_and_a_larger_one_is_refused_alone() {
    let app = App::shop(json!({}), json!({})).await;
    let json_text = |size: usize| format!("\"{}\"", "a".repeat(size - 2)).into_bytes();
    app.fail(vec![(json_text(16 << 20), persistent()), (json_text(3), persistent())]).await;
    let shell = app.shell();
    if app.is_version_4().await {
        let grown = shell.run(&["resend", DLQ, "--edit", r#". + "b""#, "--yes"]).await;
        grown.exits(3).says("max_message_size");
        assert_eq!(app.bodies(WORK, 1).await, ["\"ab\""]);
    }
    shell.run(&["redrive", DLQ, "--again", "--yes"]).await.exits(0);
    assert_eq!(app.take(WORK, 2).await[0].data.len(), 16 << 20);
}
