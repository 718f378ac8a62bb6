//! One odd message among plain ones in a default quorum DLQ, which is read again and again.

use lapin::types::{AMQPValue, DecimalValue};
use lapin::{BasicProperties, Connection};
use serde_json::json;

use super::amqp10::with_uuid;
use super::app::{App, SINGLE, header, persistent, table, text};
use super::fixture::{DLQ, WORK};
use crate::relay;
use crate::support::Shell;

const ODD: &str = "odd";
const READS: [&[&str]; 6] = [
    &["query", DLQ],
    &["summary", DLQ],
    &["check", DLQ, "--max-age", "1h"],
    &["export", DLQ, "--incremental", "--out", "kept"],
    &["redrive", DLQ, "--dry-run"],
    &["query", DLQ, "--limit", "105"],
];

async fn first_half() -> App {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum"})).await;
    app.fail_numbers(100).await;
    app
}

/// Adds the second half of the plain messages, and reads thirty times. Returns the archive that a
/// refusal has named, if any. From then on every read must be refused.
async fn read_often(app: &App, shell: &Shell) -> Option<String> {
    app.fail((100..200).map(|n| (n.to_string().into_bytes(), persistent())).collect()).await;
    let mut archive = None;
    for args in READS.iter().cycle().take(30) {
        let run = shell.run(args).await;
        match (&archive, run.stderr.split_once("saved in ")) {
            _ if args[0] == "check" => _ = run.exits(3),
            (Some(_), _) => _ = run.exits(4).says("an earlier run").says("dlqctl setup orders.dlq"),
            (None, Some((_, rest))) => {
                archive = rest.split_whitespace().next().map(str::to_owned);
                run.exits(4).says("dlqctl setup orders.dlq");
            }
            (None, None) => assert!(matches!(run.code, Some(0 | 3)), "{args:?}: {}", run.stderr),
        }
    }
    archive
}

/// Takes all 201, expects each plain one once, and returns the odd one.
async fn odd_one(app: &App) -> lapin::message::Delivery {
    app.reaches(DLQ, 201).await;
    let (mut odd, plain): (Vec<_>, Vec<_>) =
        app.take(DLQ, 201).await.into_iter().partition(|it| it.data.starts_with(ODD.as_bytes()));
    let mut numbers: Vec<usize> = plain.iter().map(|it| text(it).parse().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..200));
    odd.remove(0)
}

/// Expects the message to be in the named archive, and in the DLQ as the broker put it there.
async fn expect_rescue(app: &App, shell: &Shell, body: &[u8]) -> lapin::message::Delivery {
    let archive = read_often(app, shell).await.expect("no archive was named");
    assert_eq!(shell.run(&["show", "--file", &archive, "--body"]).await.exits(0).raw_stdout, body);
    let odd = odd_one(app).await;
    assert_eq!((odd.exchange.as_str(), &odd.data[..]), ("dlx", body));
    odd
}

fn with_decimal() -> (Vec<u8>, BasicProperties) {
    let price = AMQPValue::DecimalValue(DecimalValue { scale: 2, value: 125 });
    (ODD.into(), persistent().with_headers(table([("price", price)])))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn one_that_0_9_1_cannot_carry() {
    let app = first_half().await;
    let sent = app.fail_amqp10(vec![with_uuid(ODD)]).await.remove(0);
    assert_eq!(read_often(&app, &app.shell()).await, None);
    app.reaches(DLQ, 201).await;
    let all = app.take_amqp10(DLQ, 201).await;
    let bodies: std::collections::HashSet<_> =
        all.iter().map(|it| format!("{:?}", it.body)).collect();
    assert_eq!(bodies.len(), 201);
    let odd = all.iter().find(|it| it.body == sent.body).unwrap();
    assert_eq!(odd.application_properties, sent.application_properties);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn one_that_1_0_cannot_carry() {
    let app = first_half().await;
    let (body, properties) = with_decimal();
    app.fail(vec![(body, properties.clone())]).await;
    assert_eq!(read_often(&app, &app.shell()).await, None);
    let sent = properties.headers().as_ref().unwrap().inner().get("price");
    assert_eq!(header(&odd_one(&app).await, "price"), sent);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn one_of_each_of_those() {
    let app = first_half().await;
    app.fail(vec![with_decimal()]).await;
    app.fail_amqp10(vec![with_uuid("uuid")]).await;
    let shell = app.shell();
    assert_eq!(read_often(&app, &shell).await, None);
    assert_eq!(shell.json(&["purge", DLQ, "--grep", "uuid", "--yes"]).await["removed"], 1);
    assert!(header(&odd_one(&app).await, "price").is_some());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn one_from_another_user() {
    let app = first_half().await;
    app.fail(vec![(ODD.into(), persistent().with_user_id("dlqctl".into()))]).await;
    let mut shell = app.shell();
    shell.set("DLQCTL_BROKER", &app.user("management", ".*").await.1);
    let odd = expect_rescue(&app, &shell, ODD.as_bytes()).await;
    assert_eq!(*odd.properties.user_id(), Some("dlqctl".into()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn one_with_the_largest_body_and_headers_that_outgrew_a_frame() {
    let app = first_half().await;
    let large = AMQPValue::LongString("h".repeat(130_850).into());
    let mut body = ODD.as_bytes().to_vec();
    body.resize(16 << 20, b'.');
    app.fail(vec![(body.clone(), persistent().with_headers(table([("large", large.clone())])))])
        .await;
    assert_eq!(header(&expect_rescue(&app, &app.shell(), &body).await, "large"), Some(&large));
}

/// Lowers the broker's `max_message_size` until it is dropped.
struct SizeLimit;

impl SizeLimit {
    fn set(bytes: usize) {
        SINGLE.rabbitmqctl(&["eval", &format!("persistent_term:put(max_message_size, {bytes}).")]);
    }
}

impl Drop for SizeLimit {
    fn drop(&mut self) {
        Self::set(16 << 20);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn alone_one_that_is_larger_than_the_broker_now_takes() {
    let app = first_half().await;
    let mut body = ODD.as_bytes().to_vec();
    body.resize(2 << 20, b'.');
    app.fail(vec![(body.clone(), persistent())]).await;
    let (_lowered, shell) = (SizeLimit, app.shell());
    SizeLimit::set(1 << 20);
    shell.run(&["resend", DLQ, "--yes"]).await.exits(3).says("max_message_size");
    assert_eq!(app.take(WORK, 100).await.len(), 100);
    expect_rescue(&app, &shell, &body).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn one_with_a_header_name_that_is_not_text_keeps_it_and_keeps_its_id() {
    let app = first_half().await;
    app.bind("dlx", DLQ, WORK).await;
    let url = relay::swapping(&app.url(), b"name-@@", b"name-\xff\xfe").await;
    let sender = Connection::connect(&url, Default::default()).await.unwrap();
    let properties = persistent()
        .with_expiration("0".into())
        .with_headers(table([("name-@@", AMQPValue::Void)]));
    let channel = sender.create_channel().await.unwrap();
    channel
        .basic_publish("".into(), WORK.into(), Default::default(), ODD.as_bytes(), properties)
        .await
        .unwrap();
    app.reaches(DLQ, 101).await;

    let shell = app.shell();
    let id = async || shell.query(&[DLQ, "--grep", ODD]).await.remove(0)["id"].clone();
    assert_eq!(id().await, id().await);
    assert!(read_often(&app, &shell).await.is_some());
    app.reaches(DLQ, 201).await;

    // Its raw name passes this relay, which makes it readable for the client.
    let url = relay::swapping(&app.url(), b"name-\xff\xfe", b"name-!!").await;
    let reader = Connection::connect(&url, Default::default()).await.unwrap();
    let channel = reader.create_channel().await.unwrap();
    let (mut bodies, mut raw_names) = (std::collections::HashSet::new(), 0);
    while let Some(got) = channel.basic_get(DLQ.into(), Default::default()).await.unwrap() {
        raw_names += usize::from(header(&got.delivery, "name-!!").is_some());
        assert!(bodies.insert(got.delivery.data));
    }
    assert_eq!((bodies.len(), raw_names), (201, 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_run_that_removes_the_odd_one_leaves_no_archive_behind() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum", "x-delivery-limit": 3})).await;
    app.fail(vec![(ODD.into(), persistent().with_user_id("dlqctl".into()))]).await;
    let mut shell = app.shell();
    shell.set("DLQCTL_BROKER", &app.user("management", ".*").await.1);
    assert_eq!(
        shell.json(&["export", DLQ, "--remove", "--out", "a.csv", "--yes"]).await["removed"],
        1
    );
    assert_eq!(std::fs::read_dir(shell.path("state/rescued")).unwrap().count(), 0);
}
