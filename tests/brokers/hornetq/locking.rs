//! The lock of a run that removes.

use dlqctl::model::Fingerprint;
use serde_json::json;

use super::HornetQ;
use super::fixture::Shop;
use crate::conformance::{bodies, expect_depth, numbered};
use crate::fixture::Fixture;

pub async fn a_second_run_waits_for_a_slow_one<const IS_OLD: bool>() {
    let shop = Shop::<IS_OLD>::new().await;
    shop.kill(&numbered(0..8)).await;
    // Each has a state directory of its own, so only the broker's lock keeps them apart.
    let (one, other) = (shop.shell(), shop.shell());
    let redrive = ["redrive", &shop.dlq, "--yes", "--rate", "1", "--format", "json"];
    let runs = <[_; 2]>::from(tokio::join!(one.run(&redrive), other.run(&redrive)));
    let mut sent = runs.map(|run| run.exits(0).json()["sent"].as_u64().unwrap());
    sent.sort_unstable();
    assert_eq!(sent, [0, 8]);
    assert_eq!(bodies(&shop.consume(8).await), bodies(&numbered(0..8)));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_lock_that_the_broker_kept_without_an_owner_is_cleared() {
    let shop = HornetQ::new().await;
    shop.kill(&numbered(0..3)).await;
    let digest = Fingerprint::of_text(&shop.dlq).short();
    HornetQ::run("haunt", &format!("jms.tempqueue.dlqctl-lock-{digest:016x}"), json!({})).await;
    shop.shell().run(&["redrive", &shop.dlq, "--yes"]).await.exits(0);
    assert_eq!(bodies(&shop.consume(3).await), bodies(&numbered(0..3)));
    expect_depth(&shop, 0).await;
}
