//! Versions that cannot be installed for the tests. A relay reports them, so these tests show which
//! side dlqctl takes, and not what such a broker does.

use serde_json::{Value as Json, json};

use super::app::{App, persistent};
use super::fixture::{DLQ, WORK};
use crate::relay;
use crate::support::Shell;

/// A shell for which the broker at `url` says that it has this version.
pub async fn reporting(app: &App, url: &str, version: &str) -> Shell {
    let overview = super::app::api(app.node, reqwest::Method::GET, "overview", Json::Null).await;
    let real = overview["rabbitmq_version"].as_str().unwrap();
    // The version is a long string, whose length the relay cannot change.
    let [from, to] = [real, &format!("{version:0<0$}", real.len())]
        .map(|it| format!("\0{}{it}", real.len() as u8 as char));
    let mut shell = app.shell();
    shell.set("DLQCTL_BROKER", &relay::swapping(url, from.as_bytes(), to.as_bytes()).await);
    shell
}

async fn rules(shell: &Shell) -> Vec<String> {
    let report = shell.run(&["audit", "--format", "json"]).await.json();
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["rule"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn on_4_3_a_dlq_with_a_delivery_limit_is_not_read() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum"})).await;
    app.fail_numbers(3).await;
    let shell = reporting(&app, &app.url(), "4.3.5").await;
    shell.run(&["query", DLQ]).await.exits(4).says("4.3").says("dlqctl setup orders.dlq");
    assert!(app.peek(DLQ, 3).await.iter().all(|untouched| !untouched.redelivered));
    assert_eq!(shell.query(&[DLQ, "--risk-delivery-limit"]).await.len(), 3);
    shell.run(&["setup", DLQ, "--yes"]).await.exits(0);
    assert_eq!(shell.query(&[DLQ]).await.len(), 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn on_4_3_a_capped_quorum_target_is_charged_for_headers_too() {
    let sent_by = async |version| {
        let app = App::shop(json!({}), json!({})).await;
        app.fail(vec![(vec![b'x'; 100], persistent()); 20]).await;
        app.queue("small", json!({"x-queue-type": "quorum", "x-max-length-bytes": 1000})).await;
        let shell = reporting(&app, &app.url(), version).await;
        shell.run(&["redrive", DLQ, "--to", "small", "--yes"]).await.exits(4).says("full");
        app.depth("small").await
    };
    assert_eq!([sent_by("4.2.9").await, sent_by("4.3.5").await], [10, 3]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn on_4_3_delayed_retry_is_never_taken_for_room_or_for_emptiness() {
    let delaying =
        json!({"x-queue-type": "quorum", "x-delayed-retry-type": "all", "x-delivery-limit": -1});
    let app = App::shop(json!({}), delaying.clone()).await;
    app.fail_numbers(3).await;
    let shell = reporting(&app, &app.url(), "4.3.5").await;
    shell.run(&["query", DLQ]).await.exits(4).says("delayed retry").says("dlqctl setup orders.dlq");
    shell.run(&["list"]).await.exits(3).says("delayed retry");
    assert!(rules(&shell).await.contains(&"rabbitmq-dlq-delayed-retry".into()));
    let plan = shell.run(&["setup", DLQ, "--dry-run"]).await.exits(0).stdout;
    assert!(plan.contains(r#""delayed-retry-type":"disabled""#), "{plan}");

    let mut capped = delaying;
    capped["x-max-length"] = 10.into();
    app.queue("capped", capped).await;
    app.shell()
        .run(&["export", DLQ, "--out", shell.path("a.csv").to_str().unwrap()])
        .await
        .exits(0);
    shell
        .run(&["resend", "--file", "a.csv", "--to", "capped", "--yes"])
        .await
        .exits(4)
        .says("delayed");
    assert_eq!(app.depth("capped").await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn on_4_3_setup_and_audit_say_that_a_nack_is_no_attempt() {
    let app = App::shop(json!({"x-queue-type": "quorum"}), json!({})).await;
    let shell = reporting(&app, &app.url(), "4.3.5").await;
    let plan = shell.run(&["setup", WORK, "--max-attempts", "3", "--yes"]).await.exits(0).stdout;
    assert!(plan.contains("not basic.nack"), "{plan}");
    let rule = "rabbitmq-nack-uncounted".to_owned();
    assert_eq!(
        [rules(&shell).await.contains(&rule), rules(&app.shell()).await.contains(&rule)],
        [true, false]
    );
}

/// `url` by way of a relay that makes a passive declare of `queue` one that needs permission.
async fn guarding(url: &str, queue: &str) -> String {
    let declare =
        |flags: u8| [&[0, 50, 0, 10, 0, 0, queue.len() as u8], queue.as_bytes(), &[flags]].concat();
    relay::swapping(url, &declare(1), &declare(2)).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn from_4_2_6_on_a_target_that_may_not_be_counted_is_sent_to_unless_it_is_capped() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(4).await;
    let url = app.user("management", "^amq.default$").await.1;
    let shell = reporting(&app, &guarding(&url, WORK).await, "4.2.7").await;
    assert_eq!(shell.json(&["redrive", DLQ, "--limit", "2", "--yes"]).await["removed"], 2);
    app.policy("cap", "^orders$", json!({"max-length": 100})).await;
    shell.run(&["redrive", DLQ, "--yes"]).await.exits(1).says("read, write or configure");
    assert_eq!(app.depth(WORK).await, 2);

    let shell = reporting(&app, &guarding(&url, DLQ).await, "4.2.6").await;
    shell.run(&["query", DLQ]).await.exits(1).says("may configure it");
}
