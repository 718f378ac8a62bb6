//! TLS, and mistakes in how the broker is named.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use super::app::{App, CLUSTER, PASSWORD, SINGLE, header, persistent};
use super::fixture::{DLQ, WORK};
use crate::support::{broker_env, closed_port};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn each_mistake_is_named_and_no_password_is_shown() {
    let app = App::shop(json!({}), json!({})).await;
    let (user, url) = app.user("management", ".*").await;
    let http = broker_env("DLQCTL_TEST_RABBITMQ_MANAGEMENT").replace("http://", "");
    let at = |host: &str| format!("amqp://{user}:{PASSWORD}@{host}");
    for (url, queue, cause) in [
        (url.replace(PASSWORD, &format!("{PASSWORD}x")), DLQ, "password"),
        (format!("{url}-x"), DLQ, "vhost"),
        (url.clone(), "orders.dql", "no queue 'orders.dql'"),
        (url.clone(), &"q".repeat(300), "255 bytes"),
        (at(&format!("127.0.0.1:{}", closed_port())), DLQ, "refused"),
        (at(&http), DLQ, "port"),
    ] {
        let run = app.shell().run(&["-v", "-b", &url, "query", queue]).await.exits(1).says(cause);
        assert!(!run.stderr.contains(PASSWORD), "{}", run.stderr);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_user_without_a_management_tag_reads_classic_queues_and_is_told_why_not_more() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(2).await;
    let (_, url) = app.user("", ".*").await;
    assert_eq!(app.shell().query(&[DLQ, "-b", &url]).await.len(), 2);
    app.shell().run(&["-b", &url, "list"]).await.exits(1).says("management tag");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn tls_with_a_private_authority_and_a_client_certificate() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(300).await;
    let trusting = ["--tls-ca", "ca.pem"];
    let known = ["--tls-cert", "client.pem", "--tls-key", "client.key"];
    let redrive = ["redrive", DLQ, "--yes"];
    let both = [&redrive[..], &trusting, &known].concat();
    let mut shell = app.shell();
    for name in ["ca.pem", "client.pem", "client.key"] {
        // Notepad saves a file with a byte order mark.
        let pem = std::fs::read_to_string(format!("{}/{name}", broker_env("DLQCTL_TEST_TLS")));
        shell.write(name, format!("\u{feff}{}", pem.unwrap()));
    }
    shell
        .set("DLQCTL_BROKER", &format!("{}/{}", broker_env("DLQCTL_TEST_RABBITMQ_TLS"), app.vhost));
    shell.run(&both).await.exits(2).says("plain HTTP");

    shell.set("DLQCTL_MANAGEMENT_URL", &broker_env("DLQCTL_TEST_RABBITMQ_MANAGEMENT_TLS"));
    shell.run(&[&redrive[..], &known].concat()).await.exits(1).says("--tls-ca");
    shell.run(&[&redrive[..], &trusting].concat()).await.exits(1).says("cannot connect");
    shell.run(&both).await.exits(0);
    assert_eq!(app.depth(WORK).await, 300);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn names_that_mean_something_in_a_url_stay_names() {
    let app = App::new().await;
    let name = "a/b?c#d %2f é'$(x)";
    app.queue(name, json!({"x-queue-type": "quorum"})).await;
    let shell = app.shell();
    shell.run(&["setup", name, "--yes"]).await.exits(0);
    app.publish_numbers("", name, 1).await;
    app.reject(name, 1).await;
    app.reaches(&format!("{name}.dlq"), 1).await;
    assert_eq!(shell.json(&["redrive", "--group", name, "--yes"]).await["removed"], 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn the_management_api_of_another_broker_is_not_believed() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum"})).await;
    let url = crate::relay::swapping(&app.url(), b"dlqctl@", b"tunnel@").await;
    app.shell().run(&["-b", &url, "query", DLQ]).await.exits(4).says("another broker");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_certificate_login_renews_and_restores_under_no_false_name() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum", "x-delivery-limit": 4})).await;
    app.user_named("client".into(), "", ".*").await;
    app.fail_numbers(20).await;
    app.fail_amqp10(vec![super::amqp10::with_subject("new")]).await;
    let file = |name: &str| format!("{}/{name}", broker_env("DLQCTL_TEST_TLS"));
    let (ca, cert, key) = (file("ca.pem"), file("client.pem"), file("client.key"));
    let (url, mut shell) = (SINGLE.export("_TLS"), app.shell());
    let (login, host) = url.trim_start_matches("amqps://").split_once('@').unwrap();
    shell.set("DLQCTL_BROKER", &format!("amqps://{host}/{}", app.vhost));
    shell.set(
        "DLQCTL_MANAGEMENT_URL",
        &SINGLE.export("_MANAGEMENT_TLS").replace("//", &format!("//{login}@")),
    );
    let run = async |args: &[&str]| {
        shell
            .run(&[args, &["--tls-ca", &ca, "--tls-cert", &cert, "--tls-key", &key]].concat())
            .await
    };
    for _ in 0..5 {
        run(&["query", DLQ]).await.exits(0).says("21 dead letters");
    }
    app.fail(vec![(b"signed".to_vec(), persistent().with_user_id("dlqctl".into()))]).await;
    run(&["export", DLQ, "--remove", "--out", "a.csv", "--yes"]).await.exits(0);
    run(&["resend", "--file", "a.csv", "--to", DLQ, "--yes"]).await.exits(0);
    let restored = app.take(DLQ, 22).await.into_iter().find(|it| it.data == b"signed").unwrap();
    assert_eq!(
        header(&restored, "dlqctl_user_id").unwrap().as_long_string().unwrap().to_string(),
        "dlqctl"
    );
}

fn token(key: &str) -> String {
    let encode = |bytes: &[u8]| base64_simd::URL_SAFE_NO_PAD.encode_to_string(bytes);
    let scope = ["tag:management", "read:*/*", "write:*/*", "configure:*/*"]
        .map(|it| format!("rabbitmq.{it}"));
    let claims = json!({"sub": "robot", "aud": "rabbitmq", "exp": dlqctl::model::now() / 1000 + 3600, "scope": scope});
    let parts = [json!({"alg": "HS256", "kid": "test"}), claims]
        .map(|part| encode(part.to_string().as_bytes()))
        .join(".");
    let signature = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes())
        .unwrap()
        .chain_update(&parts)
        .finalize();
    format!("{parts}.{}", encode(&signature.into_bytes()))
}

/// No other test uses this node's management API.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_token_logs_in_also_where_the_management_api_takes_only_bearers() {
    let node = CLUSTER[2];
    node.rabbitmqctl(&[
        "eval",
        "application:set_env(rabbitmq_management, disable_basic_auth, true).",
    ]);
    let app = App::on(CLUSTER[0], node)
        .await
        .with_shop(json!({}), json!({"x-queue-type": "quorum"}))
        .await;
    app.fail_numbers(5).await;
    let (mut shell, token) = (app.shell(), token(&node.export("_TOKEN_KEY")));
    shell.run(&["list"]).await.exits(1).says("refuses user");
    let host = app.url_at(node).rsplit_once('@').unwrap().1.to_owned();
    shell.set("DLQCTL_BROKER", &format!("amqp://:{token}@{host}"));
    assert_eq!(shell.json(&["list"]).await[0]["depth"], 5);
    assert!(!shell.run(&["-vv", "redrive", DLQ, "--yes"]).await.exits(0).stderr.contains(&token));
    assert_eq!(app.depth(WORK).await, 5);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn alone_a_time_that_the_broker_puts_on_each_delivery_changes_no_id() {
    let app = App::shop(json!({}), json!({})).await;
    app.fail_numbers(1).await;
    let intercept = |list: &str| {
        SINGLE
            .rabbitmqctl(&["eval", &format!("persistent_term:put(message_interceptors, {list}).")])
    };
    intercept("[{rabbit_msg_interceptor_timestamp, #{outgoing => true}}]");
    let stamped = header(&app.peek(DLQ, 1).await[0], "x-opt-rabbitmq-sent-time").is_some();
    let shell = app.shell();
    let looks = [shell.query(&[DLQ]).await, shell.query(&[DLQ]).await];
    intercept("[]");
    assert!(stamped);
    assert_eq!(looks, [shell.query(&[DLQ]).await, shell.query(&[DLQ]).await]);
}

/// An `epmd` that Erlang starts by itself would outlive `scripts/brokers down`.
#[test]
#[ignore = "needs a broker: run scripts/test"]
fn the_test_brokers_erlang_starts_no_epmd_of_its_own() {
    let run = std::path::Path::new(&SINGLE.export("_CTL")).with_file_name("run");
    let ask = "io:format(\"~p\", [init:get_argument(start_epmd)]), halt().";
    let erl = std::process::Command::new(run).args(["erl", "-noshell", "-eval", ask]).output();
    assert_eq!(erl.unwrap().stdout, br#"{ok,[["false"]]}"#);
}
