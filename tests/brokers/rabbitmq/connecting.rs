//! TLS, and mistakes in how the broker is named.

use serde_json::json;

use super::app::{App, PASSWORD};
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
    let file = |name: &str| format!("{}/{name}", broker_env("DLQCTL_TEST_TLS"));
    let (ca, cert, key) = (file("ca.pem"), file("client.pem"), file("client.key"));
    let (trusting, known) = (["--tls-ca", &ca], ["--tls-cert", &cert, "--tls-key", &key]);
    let redrive = ["redrive", DLQ, "--yes"];
    let both = [&redrive[..], &trusting, &known].concat();
    let mut shell = app.shell();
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
    let url = super::relay::swapping(&app.url(), b"dlqctl@", b"tunnel@").await;
    app.shell().run(&["-b", &url, "query", DLQ]).await.exits(4).says("another broker");
}
