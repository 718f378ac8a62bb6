//! The broker's memory alarm. These run alone.

use reqwest::Method;
use serde_json::{Value as Json, json};

use super::app::{App, MemoryLimit, SINGLE, api, persistent};
use super::fixture::{DLQ, WORK};
use crate::support::{Run, eventually};

async fn node() -> Json {
    api(SINGLE, Method::GET, "nodes", Json::Null).await[0].take()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn alone_during_an_alarm_nothing_is_sent_and_a_queue_can_be_drained() {
    let classic = App::shop(json!({}), json!({})).await;
    let quorum =
        App::shop(json!({}), json!({"x-queue-type": "quorum", "x-delivery-limit": 20})).await;
    tokio::join!(classic.fail_numbers(5), quorum.fail_numbers(5));
    let alarm = MemoryLimit::alarm();
    classic.shell().run(&["redrive", DLQ, "--yes"]).await.exits(4).says("alarm");
    quorum.shell().run(&["query", DLQ]).await.exits(4).says("alarm");
    let drained =
        classic.shell().json(&["export", DLQ, "--remove", "--out", "a.csv", "--yes"]).await;
    drop(alarm);
    assert_eq!(drained["removed"], 5);
    assert_eq!([classic.depth(WORK).await, quorum.depth(DLQ).await], [0, 5]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn alone_an_alarm_in_mid_run_leaves_the_originals_of_what_is_in_doubt() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(2000).await;
    let shell = app.shell();
    let child = shell.spawn(&["redrive", DLQ, "--rate", "20", "--yes", "--format", "json"]);
    eventually("it has begun", || async { app.depth(WORK).await > 0 }).await;
    let alarm = MemoryLimit::alarm();
    let run = Run::of(child).await.says("alarm");
    drop(alarm);
    let summary = run.json();
    assert!(run.code != Some(0) && summary["in_doubt"].as_u64() > Some(0), "{summary}");
    let removed = summary["removed"].as_u64().unwrap() as usize;
    assert_eq!(app.depth(DLQ).await, 2000 - removed);
    assert!(app.depth(WORK).await >= removed);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn alone_a_scan_stops_before_the_broker_runs_out_of_memory() {
    let app = App::shop(json!({}), json!({})).await;
    app.publish("", DLQ, vec![(vec![0; 256 << 10], persistent()); 400]).await;
    let _low = MemoryLimit::of(64 << 20);
    eventually("the broker reports its limit", || async { node().await["mem_limit"] == 64 << 20 })
        .await;
    app.shell().run(&["summary", DLQ]).await.exits(3).says("memory alarm");
    assert_eq!(app.depth(DLQ).await, 400);
}
