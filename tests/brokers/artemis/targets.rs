//! Targets that would confirm a message and then discard it, or another.

use std::cell::Cell;

use serde_json::{Value as Json, json};

use super::{Artemis, jms};
use crate::fixture::Fixture;
use crate::support::unique;

const EDIT: [&str; 2] = ["--edit", ".fixed = true"];

/// Twenty dead letters, and a new queue that holds three live messages.
async fn with_target(settings: Json, options: Json) -> (Artemis, String) {
    let (fixture, target) = (Artemis::new().await, unique("target"));
    fixture.kill_jms(json!([{"body": "{}", "copies": 20, "headers": {"key": "k"}}])).await;
    jms::configure(&target, settings).await;
    jms::create(&target, options).await;
    jms::send(&target, json!([{"body": "live", "copies": 3, "headers": {"key": "k"}}])).await;
    (fixture, target)
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_target_that_discards_is_refused() {
    let cases = [
        (json!({"addressFullMessagePolicy": "DROP", "maxSizeMessages": 3}), json!({}), 4, "DROP"),
        (json!({"pageFullMessagePolicy": "DROP", "pageLimitMessages": 3}), json!({}), 4, "DROP"),
        (json!({}), json!({"ring-size": 3}), 4, "ring"),
        (json!({}), json!({"enabled": false}), 4, "disabled"),
        (json!({}), json!({"purge-on-no-consumers": true}), 4, "no consumer"),
        (json!({}), json!({"last-value-key": "key"}), 3, "last-value"),
    ];
    for (settings, options, code, cause) in cases {
        let (fixture, target) = with_target(settings, options).await;
        let before = jms::count(&target, "added").await;
        for edit in [&[][..], &EDIT] {
            let command = [&["redrive", &fixture.dlq, "--to", &target, "--yes"], edit].concat();
            fixture.shell().run(&command).await.exits(code).says(cause);
        }
        assert_eq!((fixture.depth().await, jms::count(&target, "added").await), (20, before));
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_target_that_fills_up_stops_the_run_and_a_later_one_finishes() {
    let limits = [
        json!({"addressFullMessagePolicy": "FAIL", "maxSizeMessages": 15}),
        json!({"addressFullMessagePolicy": "BLOCK", "maxSizeMessages": 15}),
        json!({"addressFullMessagePolicy": "FAIL", "maxSizeBytes": 15_000, "pageSizeBytes": 1000}),
    ];
    for (settings, edit) in limits.iter().flat_map(|limit| [(limit, &[][..]), (limit, &EDIT)]) {
        let (fixture, target) = with_target(settings.clone(), json!({})).await;
        let command = [&["redrive", &fixture.dlq, "--to", &target, "--yes"], edit].concat();
        let shell = fixture.shell();
        shell.run(&command).await.exits(4).says("full");
        assert_eq!(jms::count(&fixture.dlq, "delivering").await, 0, "{settings} {edit:?}");
        let mut arrived = jms::consume(&target, 4).await.len();
        assert_eq!(arrived + fixture.depth().await, 23, "{settings} {edit:?}");
        jms::configure(&target, json!({})).await;
        shell.json(&command).await;
        arrived += jms::consume(&target, 1).await.len();
        assert_eq!((arrived, fixture.depth().await), (23, 0));
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_subscription_that_is_gone_is_not_created_again() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{}])).await;
    jms::ask(json!({"op": "destroy", "name": fixture.group})).await;
    for command in ["resend", "redrive"] {
        fixture
            .shell()
            .run(&[command, &fixture.dlq, "--yes"])
            .await
            .exits(3)
            .says("does not exist");
    }
    assert!(!jms::names().await.contains(&fixture.group));
    assert_eq!((fixture.depth().await, fixture.sibling_extras().await), (1, 0));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_filter_on_the_target_loses_no_copy_while_live_traffic_passes_it() {
    let fixture = Artemis::new().await;
    let of_kind = |kind: &str| json!({"body": "{}", "copies": 150, "headers": {"kind": kind}});
    fixture.kill_jms(json!([of_kind("old"), of_kind("new"), of_kind("old")])).await;
    jms::ask(json!({"op": "destroy", "name": fixture.group})).await;
    let subscription = json!({"address": fixture.topic, "routing-type": "MULTICAST"});
    jms::create(
        &fixture.group,
        jms::merged(subscription, json!({"filter-string": "kind = 'new'"})),
    )
    .await;
    let (shell, ended) = (fixture.shell(), Cell::new(false));
    let redrive = async {
        let run = shell.run(&[&["redrive", &fixture.dlq, "--yes"][..], &EDIT].concat()).await;
        ended.set(true);
        run.exits(3).says("would discard it")
    };
    let traffic = async {
        let mut live = 0;
        while !ended.get() {
            live += fixture.publish(json!([of_kind("new")]), false).await;
        }
        live
    };
    let (_, live) = tokio::join!(redrive, traffic);
    assert_eq!((fixture.depth().await, jms::depth(&fixture.group).await), (300, live + 150));
    assert_eq!(shell.query(&[&fixture.dlq, "--header", "kind=old"]).await.len(), 300);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn an_exclusive_divert_gets_no_copy_and_a_move_passes_it() {
    let (fixture, elsewhere) = with_target(json!({}), json!({})).await;
    jms::ask(json!({"op": "divert", "name": fixture.topic, "to": elsewhere})).await;
    let command = ["redrive", &fixture.dlq, "--yes"];
    fixture.shell().run(&[&command[..], &EDIT].concat()).await.exits(3).says("divert");
    fixture.shell().json(&command).await;
    assert_eq!([jms::depth(&fixture.group).await, jms::depth(&elsewhere).await], [20, 3]);
}
