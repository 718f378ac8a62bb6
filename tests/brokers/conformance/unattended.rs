//! What cron runs.

use std::time::Duration;

use super::{archived_bodies, bodies, numbered, with_dead};
use crate::fixture::{Fixture, Message};
use crate::support::{Run, eventually, signal};

pub async fn increments_hold_each_message_once<F: Fixture>() {
    let nights = [vec![Message::new("twin"); 2], numbered(0..600), vec![Message::new("twin")]];
    let (fixture, shell) = with_dead::<F>(&nights[0]).await;
    let args = ["export", fixture.dlq(), "--incremental", "--out", "kept", "--quiet"];
    let first = shell.run(&args).await.exits(0);
    assert_eq!(first.stdout + &first.stderr, "");

    fixture.kill(&nights[1]).await;
    let child = shell.spawn(&args);
    tokio::time::sleep(Duration::from_millis(fastrand::u64(50..400))).await;
    signal(&child, "KILL");
    Run::of(child).await;

    fixture.kill(&nights[2]).await;
    assert_eq!(shell.json(&args).await["scanned"], 603);
    assert_eq!(archived_bodies(&shell, "kept").await, bodies(&nights.concat()));
    assert_eq!(shell.json(&args).await["written"], 0);
    shell.run(&["verify", "kept"]).await.exits(0);
}

pub async fn check_knows_the_depth<F: Fixture>() {
    let (fixture, shell) = with_dead::<F>(&numbered(0..3)).await;
    let check = async |more: &[&str]| shell.run(&[&["check", fixture.dlq()], more].concat()).await;
    check(&["--max-depth", "3"]).await.exits(0);
    let nagios = check(&["--max-depth", "2", "--format", "nagios"]).await.exits(2).stdout;
    assert!(nagios.starts_with("DLQ CRITICAL - ") && nagios.ends_with("'=3;;2;0\n"), "{nagios}");

    check(&["--max-growth", "1"]).await.exits(3);
    fixture.kill(&numbered(3..5)).await;
    check(&["--max-growth", "1", "--metrics-file", "dlq.prom"]).await.exits(5);
    assert!(
        shell
            .read("dlq.prom")
            .lines()
            .any(|line| line.starts_with("dlqctl_dlq_depth{") && line.ends_with("} 5"))
    );
    check(&["--max-growth", "1"]).await.exits(0);

    if shell.query(&[fixture.dlq()]).await[0]["died_at"].is_null() {
        check(&["--max-age", "1h"]).await.exits(3);
    } else {
        check(&["--max-age", "1h"]).await.exits(0);
        eventually("too old", || async { check(&["--max-age", "1s"]).await.code == Some(5) }).await;
    }
}

pub async fn increments_with_a_selector_forget_nothing_that_is_there<F: Fixture>() {
    let (fixture, shell) = with_dead::<F>(&numbered(0..6)).await;
    let args = ["export", fixture.dlq(), "--incremental", "--out", "kept"];
    assert_eq!(shell.json(&args).await["written"], 6);
    for _ in 0..4 {
        assert_eq!(shell.json(&[&args[..], &["--grep", "0"]].concat()).await["skipped"], 1);
    }
    assert_eq!(shell.json(&args).await["written"], 0);
}
