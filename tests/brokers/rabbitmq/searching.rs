//! `--all` and several `-b` on the commands that only look. Each test has vhosts of its own.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value as Json, json};
use tokio::io::AsyncReadExt;

use super::app::{App, PASSWORD, api, persistent};
use super::fixture::DLQ;
use crate::support::{Run, Shell, closed_port, signal};

const CONFIG: &str = "config/dlqctl/config.toml";

impl App {
    /// Has the broker dead-letter an order of each number from `group` to `group.dlq`.
    async fn kill_orders(&self, group: &str, dlq_arguments: Json, orders: std::ops::Range<usize>) {
        let dlq = format!("{group}.dlq");
        let work = json!({"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dlq});
        tokio::join!(self.queue(&dlq, dlq_arguments), self.queue(group, work));
        let order = |n| {
            let body = json!({"order": n, "ref": format!("r{n}")}).to_string();
            (body.into_bytes(), persistent().with_message_id(format!("m{n}").into()))
        };
        self.publish("", group, orders.clone().map(order)).await;
        self.reaches(&dlq, orders.len()).await;
    }

    /// Makes `s0.dlq`, `s1.dlq` and so on, with orders that are numbered from 0 across them all.
    async fn with_services(count: usize, each: usize) -> Self {
        let app = Self::new().await;
        let services = (0..count).map(async |n| {
            app.kill_orders(&format!("s{n}"), json!({}), n * each..(n + 1) * each).await;
        });
        join_all(services).await;
        app
    }

    async fn services_reach(&self, count: usize, each: usize) {
        join_all((0..count).map(async |n| self.reaches(&format!("s{n}.dlq"), each).await)).await;
    }

    fn profile(&self, name: &str) -> String {
        let (url, management) = (self.url(), self.node.export("_MANAGEMENT"));
        format!("[profiles.{name}]\nbroker = '{url}'\nmanagement_url = '{management}'\n")
    }
}

fn column(rows: &[Json], name: &str) -> Vec<String> {
    let mut cells: Vec<_> = rows.iter().map(|row| row[name].as_str().unwrap().to_owned()).collect();
    cells.sort();
    cells
}

/// The profiles `eu` and `us` each have an `orders.dlq`, and nothing listens at `down`.
pub async fn two_sites() -> (App, App, Shell) {
    let (eu, us) = tokio::join!(App::new(), App::new());
    tokio::join!(
        eu.kill_orders("orders", json!({}), 12340..12342),
        us.kill_orders("orders", json!({}), 12342..12345),
        us.kill_orders("billing", json!({}), 12345..12346),
    );
    let down = format!("[profiles.down]\nbroker = 'amqp://127.0.0.1:{}'\n", closed_port());
    let shell = Shell::new();
    shell.write(CONFIG, [eu.profile("eu"), us.profile("us"), down].concat());
    (eu, us, shell)
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn an_order_is_found_on_any_broker() {
    let (_eu, _us, shell) = two_sites().await;
    let args = ["query", "--all", "--grep", "12345", "-b", "eu", "-b", "us"];
    let table = shell.run(&args).await.exits(0).says("1 of 6 dead letters in 3 DLQs").stdout;
    let starts: Vec<Vec<_>> =
        table.lines().map(|it| it.split_whitespace().take(3).collect()).collect();
    assert_eq!(starts, [["BROKER", "DLQ", "ID"], ["us", "billing.dlq", "m12345"]]);

    let columns = ["--columns", "broker,dlq,order=.payload.order", "--format", "csv"];
    let sheet = shell.run(&[&args[..], &columns].concat()).await.exits(0).stdout;
    assert_eq!(sheet, "broker,dlq,order\nus,billing.dlq,12345\n");

    let rows = shell.run(&["-b", "eu", "query", DLQ, "-b", "us", "--format", "jsonl"]).await;
    assert_eq!(column(&rows.exits(0).lines(), "broker"), ["eu", "eu", "us", "us", "us"]);
    assert_eq!(shell.query(&["bill*", "-b", "eu", "-b", "us"]).await.len(), 1);
    shell.run(&["query", "typo*", "-b", "eu", "-b", "us"]).await.exits(1).says("no DLQ matches");
    let listed = shell.json(&["list", "-b", "eu", "-b", "us"]).await;
    assert_eq!(column(listed.as_array().unwrap(), "broker"), ["eu", "us", "us"]);
    let causes = shell.run(&["summary", "--all", "-b", "eu", "-b", "us", "--format", "csv"]).await;
    assert!(causes.exits(0).stdout.lines().nth(1).unwrap().starts_with("us,orders.dlq,"));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_broker_that_is_down_does_not_stop_the_others() {
    let (_eu, _us, shell) = two_sites().await;
    let brokers = ["-b", "down", "-b", "eu", "--format", "jsonl"];
    for (args, rows) in [(&["query", "--all"][..], 2), (&["summary", DLQ], 1), (&["list"], 1)] {
        let run = shell.run(&[args, &brokers].concat()).await.exits(3).says("error: down: ");
        assert_eq!(run.lines().len(), rows, "{args:?}");
    }
    let run = shell.run(&[&["query", "--all", "--id", "m1"], &brokers[..]].concat()).await;
    run.exits(3).says("1 not looked for");
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn check_tells_apart_two_dlqs_of_one_name() {
    let (eu, us, shell) = two_sites().await;
    let check = async |more: &[&str]| {
        shell.run(&[&["check", DLQ, "-b", "eu", "-b", "us", "--max-depth"], more].concat()).await
    };
    assert_eq!(
        check(&["2", "--format", "nagios"]).await.exits(2).stdout,
        "DLQ CRITICAL - us orders.dlq: depth 3 is above 2 | 'eu orders.dlq'=2;;2;0 'us orders.dlq'=3;;2;0\n"
    );
    let metrics = check(&["9", "-b", "down", "--format", "prometheus"]).await.exits(3).stdout;
    for (app, depth) in [(&eu, 2), (&us, 3)] {
        let series = format!("/{}\",dlq=\"orders.dlq\"}} {depth}\n", app.vhost);
        assert!(metrics.contains(&series), "{metrics}");
    }
    assert!(metrics.contains(",dlq=\"\"} 2\n"), "{metrics}");
    let found = check(&["9", "-b", "down", "--format", "json"]).await.exits(3).json();
    assert_eq!(column(found["dlqs"].as_array().unwrap(), "broker"), ["eu", "us"]);
    assert!(found["brokers"][0]["problem"].is_null() && found["brokers"][2]["problem"].is_string());
    let nagios = check(&["9", "-b", "down", "--format", "nagios"]).await.exits(3).stdout;
    assert!(nagios.starts_with("DLQ UNKNOWN - down: "), "{nagios}");
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn each_broker_has_its_own_profile() {
    let (eu, us, mut shell) = two_sites().await;
    let own_ids = "dlqs = [{ name = 'orders.dlq', id = '.payload.ref' }]\n";
    shell.write(
        CONFIG,
        [&eu.profile("eu"), own_ids, &us.profile("us"), &us.profile("too")].concat(),
    );
    shell.set("DLQCTL_MANAGEMENT_URL", &format!("http://127.0.0.1:{}", closed_port()));
    let rows = shell.query(&["orders.*", "-b", "eu", "-b", "us"]).await;
    assert_eq!(column(&rows, "id"), ["m12342", "m12343", "m12344", "r12340", "r12341"]);
    shell.run(&["list", "-b", "us", "-b", "too"]).await.exits(2).says("the same broker");
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_profiles_id_does_not_make_a_message_a_new_one() {
    let (app, mut shell) = (App::new().await, Shell::new());
    app.kill_orders("orders", json!({}), 0..2).await;
    app.queue("copies", json!({})).await;
    shell.set("DLQCTL_BROKER", "eu");
    let own_ids = "dlqs = [{ name = 'orders.dlq', id = '.payload.ref' }]\n";
    for convention in ["", own_ids] {
        shell.write(CONFIG, app.profile("eu") + convention);
        shell.run(&["export", DLQ, "--incremental", "--out", "kept"]).await.exits(0);
        shell.run(&["resend", DLQ, "--to", "copies", "--yes"]).await.exits(0);
    }
    assert_eq!(shell.json(&["verify", "kept"]).await["messages"], 2);
    assert_eq!(app.depth("copies").await, 2);

    shell.run(&["export", DLQ, "--out", "seen.csv"]).await.exits(0);
    assert_eq!(column(&shell.query(&[DLQ, "--only", "seen.csv"]).await, "id"), ["r0", "r1"]);
    assert_eq!(column(&shell.query(&["--file", "seen.csv", "--id", "m1"]).await, "id"), ["r1"]);
}

#[cfg(feature = "sqs")]
#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn brokers_of_two_kinds_are_searched_together() {
    use crate::conformance::{expect_depth, numbered, with_dead};
    use crate::fixture::Fixture;

    let ((sqs, shell), app) =
        (with_dead::<crate::sqs::Sqs>(&numbered(0..3)).await, App::new().await);
    app.kill_orders("orders", json!({}), 0..2).await;
    let (glob, management) = (format!("{{{DLQ},{}}}*", sqs.dlq()), app.node.export("_MANAGEMENT"));
    let brokers = ["-b", "sqs://us-east-1", "-b", &app.url(), "--management-url", &management];
    let rows = shell.query(&[&[&*glob][..], &brokers].concat()).await;
    let brokers = column(&rows, "broker");
    assert!(brokers[1].ends_with(&app.vhost) && !brokers[1].contains('@'), "{brokers:?}");
    assert_eq!(brokers[2..], ["sqs://us-east-1"; 3]);
    expect_depth(&sqs, 3).await;
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn selectors_count_over_all_dlqs() {
    let app = App::with_services(20, 3).await;
    let shell = app.shell();
    let table = shell.run(&["query", "--all"]).await.exits(0).stdout;
    let dlqs: Vec<_> = table.lines().skip(1).map(|it| it.split(' ').next().unwrap()).collect();
    assert!(dlqs.len() == 60 && dlqs.is_sorted(), "{table}");
    for limit in [0, 1, 4, 59] {
        assert_eq!(shell.query(&["--all", "--limit", &limit.to_string()]).await.len(), limit);
    }
    assert_eq!(
        column(&shell.query(&["--all", "--group", "s7"]).await, "id"),
        ["m21", "m22", "m23"]
    );
    let excluded =
        shell.run(&["query", "--all", "--id", "m0", "--id", "m59", "--grep", "59"]).await;
    excluded.exits(3).says("another selector excludes it (m0)");

    let causes = shell.json(&["summary", "--all"]).await["causes"].take();
    let prefix = &causes[7]["id"].as_str().unwrap()[..8];
    assert_eq!(shell.query(&["--all", "--cause", prefix]).await.len(), 3);
    shell.run(&["query", "--all", "--cause", "c"]).await.exits(2).says("the start of several");

    let endless = shell.run(&["query", "--all", "--where", "def f: 1 + f; f"]).await.exits(1);
    assert_eq!(endless.stderr.matches("cannot use --where").count(), 1, "{}", endless.stderr);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_dlq_that_cannot_be_read_whole_is_named() {
    let app = App::with_services(2, 3).await;
    let last_read = json!({"x-queue-type": "quorum", "x-delivery-limit": 1});
    app.kill_orders("frail", last_read, 10..12).await;
    let _held = app.hold("s0.dlq", 1).await;
    let run = app.shell().run(&["query", "--all", "--format", "jsonl"]).await.exits(3);
    let run = run.says("cannot read \"frail.dlq\" safely").says("s0.dlq: the scan is incomplete");
    assert_eq!(column(&run.says("2 of 3 DLQs").lines(), "id"), ["m1", "m2", "m3", "m4", "m5"]);
    assert_eq!(app.depth("frail.dlq").await, 2);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_queue_that_may_be_live_is_read_only_if_it_is_named() {
    let app = App::with_services(1, 2).await;
    app.queue("payment.failed", json!({})).await;
    app.queue("refund.failed", json!({"x-queue-type": "quorum"})).await;
    let shell = app.shell();
    assert_eq!(shell.query(&["--all"]).await.len(), 2);
    shell.run(&["query", "*.failed", "--id", "m1"]).await.exits(3).says("no such id (m1)");

    tokio::join!(
        app.publish_numbers("", "payment.failed", 3),
        app.publish_numbers("", "refund.failed", 1)
    );
    let run = shell.run(&["query", "--all", "--format", "jsonl"]).await.exits(3);
    assert_eq!(run.says("\"payment.failed\": it may be a work queue").lines().len(), 2);
    assert!(!app.take("payment.failed", 1).await[0].redelivered);
    shell.run(&["show", "--all", "--id", "m1"]).await.exits(0);

    let run = shell.run(&["query", "*.failed", "--format", "jsonl"]).await.exits(3);
    let run = run.says("may be work queues").says("cannot read \"refund.failed\" safely");
    assert_eq!(run.lines().len(), 2);
    assert!(!app.peek("refund.failed", 1).await[0].redelivered);
    assert_eq!(shell.query(&["--all", "--allow-work-queue"]).await.len(), 5);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_signal_or_a_closed_pipe_hands_back_every_dlq() {
    let app = App::with_services(18, 200).await;
    let shell = app.shell();
    for is_signalled in [true, false] {
        let mut child = shell.spawn(&["query", "--all", "--format", "jsonl"]);
        // The rows do not fit in the pipe, so the scans are still open.
        child.stdout.as_mut().unwrap().read_u8().await.unwrap();
        match is_signalled {
            true => signal(&child, "INT"),
            false => drop(child.stdout.take()),
        }
        Run::of(child).await.exits(if is_signalled { 130 } else { 0 });
        app.services_reach(18, 200).await;
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_limit_on_connections_only_slows_a_search_or_an_export() {
    let app = App::with_services(20, 2).await;
    let limited = async |may_write| {
        let (user, url) = app.user("management", may_write).await;
        let limit = format!("user-limits/{user}/max-connections");
        api(app.node, Method::PUT, &limit, json!({"value": 8})).await;
        url
    };
    assert_eq!(app.shell().query(&["--all", "-b", &limited("").await]).await.len(), 40);
    // Each of these needs one more connection, to renew its messages.
    let quorum = json!({"x-queue-type": "quorum", "x-delivery-limit": 20});
    for n in 20..28 {
        app.kill_orders(&format!("s{n}"), quorum.clone(), 2 * n..2 * n + 2).await;
    }
    let url = limited(".*").await;
    let run = app.shell().run(&["query", "--all", "-b", &url, "--format", "jsonl"]).await.exits(0);
    assert!(run.lines().len() == 56 && !run.stderr.contains(PASSWORD));
    let shell = app.shell();
    shell.run(&["export", "--all", "-b", &url, "--out", "all.csv"]).await.exits(0);
    assert_eq!(shell.query(&["--file", "all.csv"]).await.len(), 56);
    app.services_reach(28, 2).await;
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn searches_and_exports_use_up_no_delivery_limit() {
    let app = App::new().await;
    let groups = (0..20).map(async |n| {
        let quorum = json!({"x-queue-type": "quorum", "x-delivery-limit": 6});
        let arguments = if n % 4 == 3 { quorum } else { json!({}) };
        app.kill_orders(&format!("s{n}"), arguments, 2 * n..2 * n + 2).await;
    });
    join_all(groups).await;
    for _ in 0..5 {
        let rows = app.shell().query(&["--all"]).await;
        let mut ids = column(&rows, "id");
        ids.dedup();
        assert_eq!([rows.len(), ids.len()], [40, 40]);
        assert_eq!(app.shell().query(&["--all", "--limit", "25"]).await.len(), 25);
        let shell = app.shell();
        shell.run(&["export", "--all", "--out", "all.csv"]).await.exits(0);
        assert_eq!(shell.query(&["--file", "all.csv"]).await.len(), 40);
    }
    app.services_reach(20, 2).await;
}
