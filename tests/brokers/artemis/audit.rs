//! The audit's findings beside what the broker really does, and `setup`.

use serde_json::{Value as Json, json};

use super::{Artemis, jms};
use crate::fixture::Fixture;
use crate::support::{Shell, eventually, unique};

/// The rules that warn about any of these. Other tests' queues have findings of their own.
async fn warnings(shell: &Shell, subjects: &[&str]) -> Vec<String> {
    let report = shell.run(&["audit", "--format", "json"]).await.exits(5).json();
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| {
        finding["severity"] != "info" && subjects.iter().any(|name| finding["subject"] == *name)
    });
    findings.map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
}

async fn assert_flagged(fixture: &Artemis, rule: &str) {
    assert_eq!(warnings(&fixture.shell(), &[&fixture.topic, &fixture.dlq]).await, [rule]);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn the_stock_configuration_is_flagged_and_a_sound_one_is_not() {
    let fixture = Artemis::new().await;
    let found = warnings(&fixture.shell(), &["DLQ", &fixture.topic, &fixture.dlq]).await;
    assert_eq!(found, ["artemis-dlq-loop"]);
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/broker/artemis/broker.xml");
    let run = Shell::new().run(&["audit", "--file", file]).await.exits(5);
    assert!(run.stdout.contains("artemis-dlq-loop"));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn an_inherited_dead_letter_address_loops_until_setup_ends_it() {
    let family = unique("family");
    let [work, dlq] = ["work", "dlq"].map(|end| format!("{family}.{end}"));
    let wildcard = json!({"deadLetterAddress": dlq, "maxDeliveryAttempts": 1});
    jms::configure(&format!("{family}.#"), wildcard).await;
    jms::configure(&dlq, json!({"redeliveryDelay": 0})).await;
    for queue in [&work, &dlq] {
        jms::create(queue, json!({})).await;
    }
    let shell = Artemis::new().await.shell();
    assert_eq!(warnings(&shell, &[&work, &dlq]).await, ["artemis-dlq-loop"]);

    jms::send(&dlq, json!([{}])).await;
    for round in 2..5 {
        jms::fail(&dlq, 1).await;
        eventually("it is written again", || async { jms::count(&dlq, "added").await == round })
            .await;
    }
    shell.run(&["setup", &work, "--yes"]).await.exits(0);
    assert_eq!(warnings(&shell, &[&work, &dlq]).await, [""; 0]);
    jms::fail(&dlq, 1).await;
    assert_eq!((jms::count(&dlq, "added").await, jms::depth(&dlq).await), (4, 1));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_cycle_brings_the_message_back() {
    let fixture = Artemis::new().await;
    let back = json!({"deadLetterAddress": fixture.topic, "maxDeliveryAttempts": 1});
    jms::configure(&fixture.dlq, back).await;
    assert_flagged(&fixture, "artemis-dlq-cycle").await;
    fixture.kill_jms(json!([{"body": "round"}])).await;
    jms::fail(&fixture.dlq, 1).await;
    assert_eq!(fixture.consume(1).await[0].body, "round");
}

/// Fails five messages, and waits until the DLQ holds only so many of them.
async fn assert_keeps(fixture: &Artemis, kept: usize) {
    fixture.publish(json!([{"copies": 5}]), false).await;
    jms::fail(&fixture.group, 5).await;
    jms::await_depth(&fixture.group, 0).await;
    jms::await_depth(&fixture.dlq, kept).await;
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn without_an_address_or_a_queue_the_message_is_lost() {
    let cases = [
        (String::new(), "artemis-no-dead-letter-address"),
        (unique("void"), "artemis-no-dead-letter-queue"),
    ];
    for (address, rule) in cases {
        let fixture = Artemis::new().await;
        fixture.configure(json!({"deadLetterAddress": address})).await;
        assert_flagged(&fixture, rule).await;
        assert!(
            fixture.shell().run(&["audit", &fixture.group]).await.exits(5).stdout.contains(rule)
        );
        assert_keeps(&fixture, 0).await;
        assert!(!jms::names().await.contains(&address));
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_dlq_that_drops_or_expires_loses_messages() {
    let cases = [
        (json!({"addressFullMessagePolicy": "DROP", "maxSizeMessages": 2}), json!({}), "drops", 2),
        (json!({}), json!({"ring-size": 2}), "drops", 2),
        (json!({}), json!({"purge-on-no-consumers": true}), "drops", 0),
        (json!({"expiryDelay": 1, "expiryAddress": ""}), json!({}), "expires", 0),
    ];
    for (settings, options, rule, kept) in cases {
        let fixture = Artemis::new().await;
        jms::ask(json!({"op": "destroy", "name": fixture.dlq})).await;
        jms::configure(&fixture.dlq, jms::merged(settings, json!({"maxDeliveryAttempts": -1})))
            .await;
        jms::create(&fixture.dlq, options).await;
        assert_flagged(&fixture, &format!("artemis-dlq-{rule}")).await;
        assert_keeps(&fixture, kept).await;
    }
}

async fn settings(address: &str) -> Json {
    let reply = jms::ask(json!({"op": "settings", "name": address})).await;
    serde_json::from_str(reply["json"].as_str().unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn setup_gives_a_clean_audit_and_a_working_dlq_and_keeps_other_settings() {
    let work = unique("work");
    let dlq = format!("{work}.dlq");
    jms::configure(&work, json!({"deadLetterAddress": "", "maxSizeBytes": 50_000_000})).await;
    let unsafe_dlq =
        json!({"addressFullMessagePolicy": "DROP", "expiryDelay": 1, "defaultRingSize": 1});
    jms::configure(&dlq, unsafe_dlq).await;
    jms::create(&work, json!({})).await;
    let shell = Artemis::new().await.shell();
    let command = ["setup", &work, "--max-attempts", "1", "--retry", "2s"];
    shell.run(&[&command[..], &["--dry-run"]].concat()).await.exits(0);
    assert_eq!(warnings(&shell, &[&work, &dlq]).await, ["artemis-no-dead-letter-address"]);

    shell.run(&[&command[..], &["--yes"]].concat()).await.exits(0);
    assert_eq!(warnings(&shell, &[&work, &dlq]).await, [""; 0]);
    shell.run(&["audit", &work]).await.exits(0);
    let now = settings(&work).await;
    assert_eq!([&now["maxSizeBytes"], &now["redeliveryDelay"]], [50_000_000, 2000]);
    let broker = dlqctl::broker::connect(&Artemis::new().await.settings()).await.unwrap();
    let again = dlqctl::broker::SetupRequest { queue: work.clone(), ..Default::default() };
    assert!(broker.admin().unwrap().plan_setup(&again).await.unwrap().is_empty());

    jms::send(&work, json!([{"copies": 2}])).await;
    jms::fail(&work, 2).await;
    jms::await_depth(&dlq, 2).await;
    shell.json(&["redrive", "--group", &work, "--yes"]).await;
    assert_eq!(jms::consume(&work, 2).await.len(), 2);
}
