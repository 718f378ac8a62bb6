//! Between SQS and another broker.

use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};

use super::fixture::{attribute, entry};
use super::{Sqs, counts, redrive};
use crate::fixture::Fixture;
use crate::rabbitmq::RabbitMq;
use crate::support::Shell;

/// With `from` as its broker, and whatever both need.
fn shell_for(from: &impl Fixture, to: &impl Fixture) -> Shell {
    Shell::with_env([to.env(), from.env()].concat())
}

fn with_header(name: &str, value: AMQPValue) -> BasicProperties {
    let mut headers = FieldTable::default();
    headers.insert(name.into(), value);
    BasicProperties::default().with_headers(headers)
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn from_rabbitmq_what_sqs_cannot_carry_stays() {
    let (rabbitmq, sqs) = (RabbitMq::new().await, Sqs::new().await);
    let typed = with_header("tries", AMQPValue::ShortInt(-3)).with_correlation_id("c-1".into());
    let nested = with_header("nested", AMQPValue::FieldTable(FieldTable::default()));
    let bodies: [&[u8]; 4] = [b"text", b"\x00\xff", b"", b"nested"];
    let properties = [typed, BasicProperties::default(), BasicProperties::default(), nested];
    rabbitmq.app.fail(bodies.map(<[u8]>::to_vec).into_iter().zip(properties).collect()).await;

    let to = ["--to-broker", "sqs://us-east-1", "--to", sqs.group()];
    let run = redrive(&shell_for(&rabbitmq, &sqs), rabbitmq.dlq(), &to).await.exits(3);
    let summary = run.says("binary").says("empty body").says("\"nested\"").json();
    assert_eq!(counts(&summary, ["sent", "removed"]), [1, 1]);
    rabbitmq.app.reaches(rabbitmq.dlq(), 3).await;
    let arrived = sqs.work.drain(1).await.remove(0);
    let attributes = arrived.message_attributes().unwrap();
    assert_eq!((arrived.body(), attributes.len()), (Some("text"), 3));
    assert_eq!(attributes["tries"], attribute("Number", "-3"));
    assert_eq!(attributes["correlation_id"], attribute("String", "c-1"));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn to_rabbitmq_directly_and_through_an_archive() {
    let (rabbitmq, sqs) = (RabbitMq::new().await, Sqs::new().await);
    let typed = entry("é").message_attributes("tries", attribute("Number.int", "3"));
    sqs.kill_entries([typed.message_attributes("tenant", attribute("String", "acme"))]).await;
    let (shell, url) = (shell_for(&sqs, &rabbitmq), rabbitmq.app.url());
    let id = shell.query(&[sqs.dlq()]).await[0]["id"].as_str().unwrap().to_owned();
    shell.json(&["export", sqs.dlq(), "--out", "a.csv"]).await;

    shell.json(&["resend", "--file", "a.csv", "-b", &url, "--to", rabbitmq.group(), "--yes"]).await;
    let to = ["--to-broker", &url, "--to", rabbitmq.group(), "--again"];
    assert_eq!(redrive(&shell, sqs.dlq(), &to).await.exits(0).json()["removed"], 1);
    for delivery in rabbitmq.app.take(rabbitmq.group(), 2).await {
        let headers = delivery.properties.headers().as_ref().unwrap().inner();
        assert_eq!(delivery.data, "é".as_bytes());
        assert_eq!(headers["tries"], AMQPValue::LongLongInt(3));
        assert_eq!(headers["tenant"], AMQPValue::LongString("acme".into()));
        assert_eq!(delivery.properties.message_id().as_ref().unwrap().as_str(), id);
    }
    assert_eq!((sqs.dead.total().await, rabbitmq.sibling_extras().await), (0, 0));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_ten_column_row_needs_a_target() {
    let sqs = Sqs::new().await;
    let shell = sqs.shell();
    let head = "instanceId,topic,msgId,bornHost,bornTimestamp,storeTimestamp,reconsumeTimes,\
                properties,body,bodyCRC";
    let (topic, crc) = (sqs.group(), crc32fast::hash(b"hi"));
    let row =
        format!(r#"i,{topic},m-1,,,,16,"{{""TAGS"":""paid"",""RETRY_TOPIC"":""t""}}",aGk=,{crc}"#);
    shell.write("console.csv", format!("{head}\n{row}\n"));
    let resend = ["resend", "--file", "console.csv", "--yes"];
    shell.run(&resend).await.exits(3).says("--to");
    shell.run(&[&resend[..], &["--to", sqs.group()]].concat()).await.exits(0);
    let arrived = sqs.consume(1).await;
    let names: Vec<&String> = arrived[0].headers.keys().collect();
    assert_eq!((arrived.len(), &*arrived[0].body), (1, "hi"));
    assert_eq!(names, ["TAGS", "dlqctl_redrive"]);
}
