//! Three nodes, of which some are down or hold no replica.

use std::process::Command;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value as Json, json};

use super::app::{App, CLUSTER, Node};
use super::fixture::{DLQ, WORK};
use crate::relay;
use crate::support::{Shell, eventually};

/// Nodes that were killed. They come back when this is dropped.
struct Outage;

impl Outage {
    fn kill(&self, node: Node) {
        let entry = std::fs::read_to_string(node.export("_PID_FILE")).unwrap();
        let group = format!("-{}", entry.split(' ').next().unwrap());
        assert!(
            Command::new("kill").args(["-s", "KILL", "--", &group]).status().unwrap().success()
        );
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/brokers");
        assert!(
            Command::new(script)
                .args(["up", "rabbitmq-cluster"])
                .output()
                .unwrap()
                .status
                .success()
        );
    }
}

/// Kills a node, and brings it back once the others have had time to elect a leader.
pub async fn lose_node(index: usize) {
    let outage = Outage;
    outage.kill(CLUSTER[index]);
    tokio::time::sleep(Duration::from_secs(3)).await;
    let mend = move || {
        drop(outage);
        // Only a new leader frees what the cancelled consumers of dlqctl's node held.
        if index == 1 {
            let drain = "rabbit_maintenance:drain(), rabbit_maintenance:revive().";
            CLUSTER[0].rabbitmqctl(&["eval", drain]);
        }
    };
    tokio::task::spawn_blocking(mend).await.unwrap();
}

async fn depths(shell: &Shell) -> Vec<(String, Json)> {
    let rows = shell.run(&["list", "--format", "jsonl"]).await.lines();
    rows.iter().map(|row| (row["name"].as_str().unwrap().into(), row["depth"].clone())).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn alone_a_dlq_that_is_down_is_named_and_never_called_empty() {
    const QUORUM: &str = "mail.dlq";
    let app = App::on(CLUSTER[0], CLUSTER[1]).await.with_shop(json!({}), json!({})).await;
    app.queue("mail", json!({"x-queue-type": "quorum", "x-max-length": 100})).await;
    app.queue(QUORUM, json!({"x-queue-type": "quorum"})).await;
    app.fail_numbers(50).await;
    app.publish_numbers("", QUORUM, 50).await;
    let shell = app.shell();
    shell.run(&["export", DLQ, "--out", "before.csv"]).await.exits(0);
    shell.run(&["check", "--all", "--max-depth", "10"]).await.exits(5);

    let outage = Outage;
    outage.kill(CLUSTER[0]);
    let one_is_down = [(QUORUM.to_owned(), json!(50)), (DLQ.to_owned(), Json::Null)];
    eventually("the quorum queue has a new leader", || async {
        depths(&shell).await == one_is_down
    })
    .await;
    shell.run(&["list"]).await.exits(3).says(DLQ).says("down");
    let exported =
        shell.run(&["export", "--all", "--incremental", "--out", "kept", "--format", "json"]).await;
    assert_eq!(exported.exits(3).says(DLQ).json()["written"], 50);
    shell.run(&["resend", "--file", "before.csv", "--yes"]).await.exits(4).says(WORK).says("down");

    outage.kill(CLUSTER[2]);
    eventually("both are down", || async { depths(&shell).await.iter().all(|it| it.1.is_null()) })
        .await;
    // Each of these may wait half a minute for a node, so they run at once.
    let unmanaged = app.unmanaged_shell();
    let all =
        [&["list"][..], &["check", "--all"], &["export", "--all", "--incremental", "-o", "kept"]]
            .map(async |args| shell.run(args).await.exits(3).says(DLQ).says(QUORUM));
    let each = [DLQ, QUORUM].map(async |dlq| {
        let checked = shell.run(&["check", dlq, "--max-depth", "100", "--max-age", "1s"]).await;
        assert!(checked.exits(3).stdout.contains("down"));
        shell.run(&["query", dlq]).await.exits(4).says("down");
    });
    let [classic, quorum] = [DLQ, QUORUM].map(async |dlq| unmanaged.run(&["check", dlq]).await);
    let resend = shell.run(&["resend", "--file", "before.csv", "--to", "mail", "--yes"]);
    let (_, _, classic, quorum, resent) =
        tokio::join!(join_all(all), join_all(each), classic, quorum, resend);
    resent.exits(4).says("down");
    classic.exits(3);
    // A leader that has lost its majority still answers with its last depth.
    assert!(quorum.stdout.contains("down") || quorum.stdout.contains(" 50"), "{}", quorum.stdout);

    drop(outage);
    eventually("all are back", || async { depths(&shell).await.iter().all(|it| !it.1.is_null()) })
        .await;
    // A classic queue loses what it had not written out when its node was killed.
    let survived = app.depth(DLQ).await;
    let all_are_back = [(QUORUM.to_owned(), json!(50)), (DLQ.to_owned(), json!(survived))];
    eventually("the depths are right", || async { depths(&shell).await == all_are_back }).await;
    assert_eq!([app.depth(WORK).await, app.depth("mail").await], [0, 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn removals_have_reached_a_classic_queue_on_another_node_when_a_run_ends() {
    let app = App::on(CLUSTER[0], CLUSTER[1]).await.with_shop(json!({}), json!({})).await;
    app.fail_numbers(400).await;
    let shell = app.shell();
    for round in 1..=20 {
        shell.run(&["redrive", DLQ, "--limit", "20", "--yes"]).await.exits(0);
        assert_eq!(app.depth(DLQ).await, 400 - 20 * round);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_stream_is_read_through_a_host_that_has_a_replica() {
    let app = App::on(CLUSTER[0], CLUSTER[1]).await;
    app.queue(DLQ, json!({"x-queue-type": "stream", "x-initial-cluster-size": 1})).await;
    app.publish_numbers("", DLQ, 30).await;
    let shell = app.shell();
    shell.run(&["query", DLQ]).await.exits(1).says("node1@localhost");
    let host = |node: Node| node.export("").rsplit_once('@').unwrap().1.to_owned();
    let hosts = format!("{},{}", host(CLUSTER[1]), host(CLUSTER[0]));
    let url = app.url_at(CLUSTER[1]).replace(&host(CLUSTER[1]), &hosts);
    assert_eq!(shell.query(&[DLQ, "-b", &url]).await.len(), 30);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_stream_that_gives_fewer_than_it_counts_is_incomplete() {
    let app = App::new().await;
    app.queue(DLQ, json!({"x-queue-type": "stream"})).await;
    app.publish_numbers("", DLQ, 30).await;
    app.reaches(DLQ, 30).await;
    // A lagging replica cannot be had on demand, so the relay raises the count in declare-ok.
    let count = |count: u8| [DLQ.as_bytes(), &[0, 0, 0, count]].concat();
    let url = relay::swapping(&app.url(), &count(30), &count(40)).await;
    app.shell().run(&["-b", &url, "query", DLQ]).await.exits(3).says("counts 40");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_depth_includes_held_messages_or_is_unknown() {
    for kind in ["classic", "quorum"] {
        let app = App::shop(json!({}), json!({"x-queue-type": kind})).await;
        app.fail_numbers(200).await;
        let _holder = app.hold(DLQ, 150).await;
        app.shell().run(&["check", DLQ, "--max-depth", "100"]).await.exits(5);
        app.unmanaged_shell().run(&["check", DLQ, "--max-depth", "100"]).await.exits(3);
        app.unmanaged_shell().run(&["check", DLQ, "--max-depth", "10"]).await.exits(5);
    }
}
