//! After `setup`, the audit is clean and a failing message can be redriven.

use serde_json::json;

use super::app::{App, VERSION_3};
use super::fixture::{DLQ, EXCHANGE, KEY, WORK};

async fn bare(kind: &str) -> App {
    let app = App::new().await;
    app.exchange(EXCHANGE, "topic", json!({})).await;
    app.queue(WORK, json!({"x-queue-type": kind})).await;
    app.bind(EXCHANGE, WORK, "order.#").await;
    app
}

/// Also expects that a dry run and a second run change nothing, and that the audit is clean.
async fn set_up(app: &App, options: &[&str]) {
    let (shell, before) = (app.shell(), app.inventory().await);
    let setup = async |consent| {
        shell.json(&[&["setup", WORK, consent], options].concat()).await["changes"].take()
    };
    assert_ne!(setup("--dry-run").await, json!([]));
    assert_eq!(app.inventory().await, before);
    setup("--yes").await;
    assert_eq!(setup("--yes").await, json!([]));
    shell.run(&["audit"]).await.exits(0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_failing_message_lands_in_the_new_dlq_and_redrives() {
    for kind in ["classic", "quorum"] {
        let app = bare(kind).await;
        app.publish_numbers(EXCHANGE, KEY, 1).await;
        set_up(&app, &[]).await;
        app.reject(WORK, 1).await;
        app.reaches(DLQ, 1).await;
        app.shell().run(&["redrive", "--group", WORK, "--yes"]).await.exits(0);
        assert_eq!(app.take(WORK, 1).await[0].routing_key.as_str(), KEY);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn the_policy_in_force_still_holds_for_the_queue_and_spares_the_dlq() {
    let app = bare("classic").await;
    let policy = json!({"pattern": "^orders", "priority": 7, "definition": {"max-length": 1}});
    app.put("policies", "theirs", policy).await;
    set_up(&app, &[]).await;
    app.publish_numbers(EXCHANGE, KEY, 4).await;
    app.reaches(DLQ, 3).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_dlq_that_is_there_is_kept_and_mended() {
    let app = App::shop(json!({}), json!({"x-queue-type": "quorum"})).await;
    app.channel().await.queue_delete("analytics".into(), Default::default()).await.unwrap();
    app.policy("limit", "dlq", json!({"delivery-limit": 5})).await;
    let before = app.inventory().await;
    set_up(&app, &[]).await;
    assert_eq!(app.inventory().await, before);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn max_attempts_counts_deliveries() {
    let app = bare("quorum").await;
    set_up(&app, &["--max-attempts", "3", "--dlq", "parked"]).await;
    app.publish_numbers(EXCHANGE, KEY, 1).await;
    for _ in 0..3 {
        app.peek(WORK, 1).await;
    }
    app.reaches("parked", 1).await;
    bare("classic")
        .await
        .shell()
        .run(&["setup", WORK, "--max-attempts", "3", "--yes"])
        .await
        .exits(2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn with_retry_a_rejected_message_comes_back_and_any_other_lands_in_the_dlq() {
    for kind in ["classic", "quorum"] {
        let app = bare(kind).await;
        set_up(&app, &["--retry", "50ms"]).await;
        app.publish_numbers(EXCHANGE, KEY, 1).await;
        app.reject(WORK, 1).await;
        app.reject(WORK, 1).await;
        assert_eq!(app.take(WORK, 1).await[0].routing_key.as_str(), KEY);
        let expiring = super::app::persistent().with_expiration("0".into());
        app.publish(EXCHANGE, KEY, [(vec![], expiring)]).await;
        app.reaches(DLQ, 1).await;
        assert_eq!(app.shell().query(&["--group", WORK]).await.len(), 1);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn an_alternate_exchange_catches_what_is_not_routed() {
    let app = bare("classic").await;
    set_up(&app, &["--alternate-exchange"]).await;
    app.publish_numbers(EXCHANGE, "stray", 1).await;
    assert_eq!(app.shell().query(&["events.unroutable"]).await[0]["reason"], "unroutable");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn what_an_argument_rules_out_is_refused_before_any_change() {
    let app = App::shop(json!({}), json!({})).await;
    let before = app.inventory().await;
    app.shell()
        .run(&["setup", WORK, "--retry", "1s", "--yes"])
        .await
        .exits(2)
        .says("x-dead-letter-exchange");
    assert_eq!(app.inventory().await, before);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn no_dlq_is_bound_where_it_would_get_second_copies() {
    let app = App::shop(json!({}), json!({})).await;
    app.exchange("again", "fanout", json!({})).await;
    app.queue("mail", json!({"x-dead-letter-exchange": "again"})).await;
    app.queue(
        "mail.retry",
        json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "mail"}),
    )
    .await;
    app.bind("again", "mail.retry", "").await;
    app.queue("sms", json!({"x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": KEY}))
        .await;
    let (shell, before) = (app.shell(), app.inventory().await);
    assert_eq!(shell.json(&["setup", "mail", "--yes"]).await["changes"], json!([]));
    shell.run(&["setup", "mail.retry", "--yes"]).await.exits(2).says("only wait");
    shell.run(&["setup", "sms", "--dlq", "sms.dlq", "--yes"]).await.exits(2).says("also get");
    assert_eq!(app.inventory().await, before);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn a_policy_that_the_queue_type_skips_is_not_built_on() {
    let app = App::new().await;
    app.policy("hosted", ".*", json!({"queue-mode": "lazy"})).await;
    app.queue("mail", json!({"x-queue-type": "quorum"})).await;
    app.shell().run(&["setup", "mail", "--retry", "1s", "--yes"]).await.exits(0);
    app.publish_numbers("", "mail", 1).await;
    app.reject("mail", 1).await;
    assert_eq!(app.bodies("mail", 1).await, ["0"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn setup_fails_if_the_broker_does_not_apply_what_it_was_sent() {
    let app = App::on(VERSION_3, VERSION_3).await;
    app.queue("mail", json!({"x-queue-type": "quorum"})).await;
    // A host that adds mirroring to each policy makes a quorum queue skip it.
    let (from, to) = (
        br#""dead-letter-strategy":"at-least-once""#,
        br#""ha-mode":"all"                       "#,
    );
    let mut shell = app.shell();
    shell.set(
        "DLQCTL_MANAGEMENT_URL",
        &crate::relay::swapping(&app.node.export("_MANAGEMENT"), from, to).await,
    );
    for _ in 0..2 {
        shell.run(&["setup", "mail", "--yes"]).await.exits(1).says("does not apply the policy");
    }
    app.shell().run(&["setup", "mail", "--yes"]).await.exits(0);
    app.publish_numbers("", "mail", 1).await;
    app.reject("mail", 1).await;
    app.reaches("mail.dlq", 1).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a broker: run scripts/test"]
async fn on_version_3_an_operator_policy_that_is_skipped_hides_no_limit() {
    let app = App::on(VERSION_3, VERSION_3)
        .await
        .with_shop(json!({}), json!({"x-queue-type": "quorum"}))
        .await;
    for (priority, definition) in
        [(1, json!({"delivery-limit": 4})), (2, json!({"ha-mode": "all"}))]
    {
        let policy = json!({"pattern": "dlq", "priority": priority, "definition": definition});
        app.put("operator-policies", &format!("p{priority}"), policy).await;
    }
    app.fail_numbers(3).await;
    for _ in 0..8 {
        assert_eq!(app.shell().query(&["orders.dlq"]).await.len(), 3);
    }
    assert_eq!(app.depth("orders.dlq").await, 3);
}
