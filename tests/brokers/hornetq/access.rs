//! Logins, permissions, TLS and clusters.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use memchr::memmem;
use serde_json::json;

use super::fixture::Shop;
use crate::conformance::{counts, expect_depth, numbered, with_dead};
use crate::relay::relay;
use crate::support::{Shell, broker_env, closed_port, eventually, unique};

pub async fn tls_works_and_a_wrong_login_is_named<const OLD: bool>() {
    let (shop, shell) = with_dead::<Shop<OLD>>(&numbered(0..2)).await;
    let (url, tls) = (Shop::<OLD>::export(""), Shop::<OLD>::export("_TLS"));
    let (ca, short_name) =
        (broker_env("DLQCTL_TEST_TLS") + "/ca.pem", &shop.dlq["jms.queue.".len()..]);
    assert_eq!(shell.query(&[short_name, "-b", &tls, "--tls-ca", &ca]).await.len(), 2);
    shell.run(&["-b", &tls, "list"]).await.exits(1).says("--tls-ca");

    let backup_first = url.replace('@', &format!("@127.0.0.1:{},", closed_port()));
    assert_eq!(shell.query(&[&shop.dlq, "-b", &backup_first]).await.len(), 2);
    let wrong = shell.run(&["-b", &url.replace("dlqctl-secret", "hunter2"), "list"]).await;
    assert!(!wrong.exits(1).says("the user or password was refused").stderr.contains("hunter2"));
    shell
        .run(&["list", "--management-address", "elsewhere"])
        .await
        .exits(1)
        .says("nothing answers at");
}

pub async fn a_missing_permission_is_named_and_loses_nothing<const OLD: bool>() {
    let (shop, shell) = with_dead::<Shop<OLD>>(&numbered(0..3)).await;
    let guest = Shop::<OLD>::export("").replace("//dlqctl:", "//application:");
    shell
        .run(&["-b", &guest, "list"])
        .await
        .exits(1)
        .says("permission denied")
        .says("needs manage");

    let closed = unique("jms.queue.closed.orders");
    Shop::<OLD>::run("create", &closed, json!({})).await;
    let run =
        shell.run(&["redrive", &shop.dlq, "--to", &closed, "--yes", "--format", "json"]).await;
    let report = run.exits(1).says("permission denied").json();
    assert_eq!(counts(&report, ["sent", "removed", "in_doubt"]), [0, 0, 0]);
    expect_depth(&shop, 3).await;
}

pub async fn a_cluster_is_read_a_node_at_a_time<const OLD: bool>() {
    let port = if OLD { 15485 } else { 15465 };
    let _cluster = Shop::<OLD>::begin("cluster", "", json!({"port": port})).await;
    let url = format!("hornetq://dlqctl:dlqctl-secret@127.0.0.1:{port}");
    let shell = Shell::with_env(vec![("DLQCTL_BROKER".into(), url)]);
    eventually("the nodes meet", || async { shell.run(&["list"]).await.code == Some(3) }).await;
    for command in ["query", "check"] {
        shell.run(&[command, "DLQ"]).await.exits(3);
        shell.run(&[command, "DLQ", "--this-node"]).await.exits(0);
    }
    let listed = shell.json(&["list", "--this-node"]).await;
    assert_eq!((&listed[0]["name"], &listed[0]["depth"]), (&"jms.queue.DLQ".into(), &0.into()));
}

pub async fn a_listing_never_overfills_the_brokers_buffer<const OLD: bool>() {
    let mut queues = Vec::new();
    for _ in 0..120 {
        queues.push(Shop::<OLD>::queue(&[]).await);
    }
    let longest = Arc::new(AtomicUsize::new(0));
    let (noted, url) = (longest.clone(), Shop::<OLD>::export(""));
    let url = relay(&url, move |chunk| {
        if memmem::find(chunk, b"g\0e\0t\0A\0d\0d\0r\0e\0s\0s\0S").is_some() {
            noted.fetch_max(chunk.len(), Ordering::Relaxed);
            // Whatever dlqctl sends meanwhile piles up, and comes as the next chunk.
            tokio::task::block_in_place(|| std::thread::sleep(Duration::from_millis(50)));
        }
        true
    });
    Shell::new().run(&["list", "-b", &url.await]).await.exits(0);
    let longest = longest.load(Ordering::Relaxed);
    assert!((1..32 << 10).contains(&longest), "{longest}");
    for queue in queues {
        Shop::<OLD>::run("destroy", &queue, json!({})).await;
    }
}
