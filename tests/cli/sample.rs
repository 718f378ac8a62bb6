//! Archives to run commands on.

use std::sync::Arc;

use dlqctl::archive::{self, WriteOptions};
use dlqctl::broker::{Outgoing, Purpose, Receipt};
use dlqctl::model::{BrokerKind, DeadLetter, Fields, Value};

use crate::support::Shell;

/// 2026-03-01 12:00 UTC.
pub const NOON: i64 = 1_772_366_400_000;

pub fn letter(id: &str, body: impl Into<Vec<u8>>) -> DeadLetter {
    DeadLetter {
        broker: Some(BrokerKind::RabbitMq),
        dlq: "orders.dlq".into(),
        id: id.into(),
        group: Some("orders".into()),
        topic: "shop".into(),
        reason: Some("rejected".into()),
        died_at: Some(NOON),
        body: body.into().into(),
        ..DeadLetter::default()
    }
}

/// Six dead letters with four causes; one has no time of death.
pub fn orders() -> Vec<DeadLetter> {
    let death = Fields::from_iter([
        ("count", Value::I64(2)),
        ("reason", "rejected".into()),
        ("queue", "orders".into()),
        ("time", Value::Timestamp(NOON as u64 / 1000)),
        ("exchange", "shop".into()),
        ("routing-keys", Value::Array(vec!["order.paid".into()])),
    ]);
    let timeout = |id, minutes: i64, total| DeadLetter {
        error: Some(format!("timeout after {minutes}0 ms")),
        died_at: Some(NOON + minutes * 60_000),
        ..letter(id, format!(r#"{{"total":{total}}}"#))
    };
    vec![
        DeadLetter {
            headers: Fields::from_iter([
                ("tenant", "acme".into()),
                ("x-death", Value::Array(vec![Value::Table(death)])),
            ]),
            native: Fields::from_iter([("priority", Value::U8(4))]),
            ..letter("a-1", r#"{"total":1.10,"items":[1,2]}"#)
        },
        timeout("a-2", 2, 250),
        timeout("a-3", 7, 75),
        timeout("a-4", 7, 300),
        DeadLetter { reason: Some("expired".into()), ..letter("a-5", *b"\0\xff binary") },
        DeadLetter { group: Some("billing".into()), died_at: None, ..letter("b-1", "plain text") },
    ]
}

/// A shell whose `dead.csv` holds `letters`.
pub async fn shell_with(letters: Vec<DeadLetter>) -> Shell {
    let shell = Shell::new();
    let mut sink = archive::create(&shell.path("dead.csv"), WriteOptions::default()).unwrap();
    let outgoing = |letter| {
        (Outgoing { letter, receipt: Receipt(0), purpose: Purpose::Archive }, Arc::default())
    };
    sink.send(letters.into_iter().map(outgoing).collect()).await.await;
    sink.close(true).await.unwrap();
    shell
}
