//! TLS, passwords and permissions.

use serde_json::json;

use super::Artemis;
use crate::fixture::Fixture;
use crate::support::{broker_env, closed_port};

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn tls_needs_a_trusted_certificate() {
    let fixture = Artemis::new().await;
    fixture.kill_jms(json!([{}])).await;
    let (shell, url) = (fixture.shell(), broker_env("DLQCTL_TEST_ARTEMIS_TLS"));
    shell.run(&["-b", &url, "query", &fixture.dlq]).await.exits(1).says("certificate");
    let ca = format!("{}/ca.pem", broker_env("DLQCTL_TEST_TLS"));
    assert_eq!(shell.query(&["-b", &url, "--tls-ca", &ca, &fixture.dlq]).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_refused_login_or_permission_is_named_without_the_password() {
    let (shell, url) = (Artemis::new().await.shell(), broker_env("DLQCTL_TEST_ARTEMIS"));
    let cases = [
        (url.replace("dlqctl-secret", "wrong-secret"), "password"),
        (url.replace("dlqctl:dlqctl-secret@", ""), "user"),
        (url.replace("//dlqctl:", "//application:"), "permission denied"),
        (broker_env("DLQCTL_TEST_ARTEMIS_TLS").replace("+tls", ""), "artemis+tls://"),
    ];
    for (url, cause) in cases {
        let run = shell.run(&["-b", &url, "list"]).await.exits(1).says(cause);
        assert!(!run.stderr.contains("-secret"), "{}", run.stderr);
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn the_first_host_that_answers_is_used() {
    let fixture = Artemis::new().await;
    let both = format!("@127.0.0.1:{},", closed_port());
    let url = broker_env("DLQCTL_TEST_ARTEMIS").replace('@', &both);
    assert!(fixture.shell().query(&["-b", &url, &fixture.dlq]).await.is_empty());
}
