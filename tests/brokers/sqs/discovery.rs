//! Naming queues, finding who failed, and reaching the right server with the right keys.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value as Json, json};

use super::fixture::{attribute, endpoint, entry};
use super::stub::{Act, Stub, messages};
use super::{Sqs, numbers, query, redrive, sorted_bodies, with_dead_letters};
use crate::fixture::Fixture;
use crate::support::{Shell, broker_env, closed_port, unique};

/// Only what a user's shell would have: no `DLQCTL_BROKER`.
fn bare_shell(pairs: &[(&str, &str)]) -> Shell {
    Shell::with_env(pairs.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect())
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_url_or_an_arn_needs_no_broker_and_names_a_group() {
    let sqs = with_dead_letters(2).await;
    let shell = bare_shell(&[
        ("AWS_ENDPOINT_URL", &endpoint()),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ]);
    let on_aws = format!("https://sqs.us-east-1.amazonaws.com/000000000000/{}", sqs.dlq());
    for args in [
        &[&*sqs.dead.url][..],
        &[&sqs.dead.arn()],
        &[&on_aws],
        &["--group", &sqs.work.arn()],
        &[&sqs.dead.url, "--group", &sqs.work.url],
    ] {
        assert_eq!(shell.query(args).await.len(), 2, "{args:?}");
    }
    let abroad = sqs.work.arn().replace("us-east-1", "eu-west-1");
    redrive(&shell, &sqs.dead.arn(), &["--to", &abroad]).await.exits(2).says("eu-west-1");
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn an_emulators_url_is_its_own_endpoint_and_never_sees_real_keys() {
    let sqs = with_dead_letters(2).await;
    let stub = Stub::deciding(|_| Act::Pass).await;
    // Anything that went to AWS instead would meet this dead proxy.
    let nowhere = format!("http://127.0.0.1:{}", closed_port());
    let shell = bare_shell(&[
        ("HTTPS_PROXY", &nowhere),
        ("AWS_ACCESS_KEY_ID", "REALKEY"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ]);
    let url = sqs.dead.url.replace(&endpoint(), &stub.endpoint);
    let on_aws = format!("https://sqs.us-east-1.amazonaws.com/000000000000/{}", sqs.group());
    redrive(&shell, &url, &["--to", &on_aws]).await.exits(2).says("is at AWS");
    redrive(&shell, &url, &["--to", sqs.group()]).await.exits(0);
    assert_eq!(sqs.work.total().await, 2);
    assert!(!stub.calls("SendMessageBatch")[0].authorization.contains("REALKEY"));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_profile_gives_the_keys_the_region_and_the_endpoint() {
    let sqs = with_dead_letters(1).await;
    let stub = Stub::deciding(|_| Act::Pass).await;
    let nowhere = format!("http://127.0.0.1:{}", closed_port());
    let shell = bare_shell(&[("AWS_PROFILE", "ops"), ("HTTPS_PROXY", &nowhere)]);
    shell.write("keys.json", r#"{"Version":1,"AccessKeyId":"OPSKEY","SecretAccessKey":"test"}"#);
    let profile =
        "[profile ops]\nregion = eu-north-1\ncredential_process = cat keys.json\nservices = s";
    let services = format!("[services s]\nsqs =\n  endpoint_url = {}", stub.endpoint);
    shell.write(".aws/config", format!("{profile}\n{services}\n"));
    assert_eq!(shell.query(&[sqs.dlq(), "-b", "sqs://"]).await.len(), 1);
    let signature = &stub.calls("ReceiveMessage")[0].authorization;
    assert!(signature.contains("OPSKEY") && signature.contains("eu-north-1"), "{signature}");
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_private_authority_is_trusted_only_when_named() {
    let sqs = with_dead_letters(1).await;
    let file = |name| Path::new(&broker_env("DLQCTL_TEST_TLS")).join(name);
    let chain = vec![CertificateDer::from_pem_file(file("server.pem")).unwrap()];
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(file("server.key")).unwrap());
    let stub = Stub::behind(Arc::new(config.unwrap()).into()).await;
    let shell = stub.shell();
    query(&shell, sqs.dlq()).await.exits(1).says("certificate");
    let ca = file("ca.pem");
    assert_eq!(shell.query(&[sqs.dlq(), "--tls-ca", ca.to_str().unwrap()]).await.len(), 1);
    shell.write("bad.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    shell.run(&["query", sqs.dlq(), "--tls-ca", "bad.pem"]).await.exits(2).says("bad.pem");
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn what_is_missing_or_wrong_is_named() {
    let sqs = Sqs::new().await;
    let mut shell = sqs.shell();
    query(&shell, "no-such-queue").await.exits(1).says("no-such-queue").says("does not exist");
    query(&shell, "not a name").await.exits(2).says("not the name, URL or ARN");
    shell.run(&["query", "--group", sqs.dlq()]).await.exits(1).says("no redrive policy");
    let run = shell.run(&["list", "-b", "sqs://key:hunter2@us-east-1"]).await.exits(2);
    assert!(!run.stderr.contains("hunter2"));
    let keyless = bare_shell(&[("AWS_ENDPOINT_URL", &endpoint())]);
    keyless.run(&["list", "-b", "sqs://"]).await.exits(1).says("AWS_PROFILE");
    bare_shell(&[]).run(&["list", "-b", "sqs://"]).await.exits(2).says("no region");
    shell.set("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{}", closed_port()));
    query(&shell, sqs.dlq()).await.exits(1).says("refused").says("AWS_ENDPOINT_URL");
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn list_follows_pages_and_owns_up_to_a_queue_that_it_may_not_read() {
    let (sqs, hidden) = (with_dead_letters(3).await, Sqs::new().await);
    let other = Sqs::feeding(&unique("work"), sqs.dead.clone()).await;
    // The DLQ itself is too new to be listed.
    let pages = [&sqs.work, &hidden.work, &other.work].map(|queue| queue.url.clone());
    let denied = hidden.work.name.clone();
    let stub = Stub::deciding(move |call| {
        if call.action != "ListQueues" {
            return if call.is_for(&denied) { Act::Fail("AccessDenied", 403) } else { Act::Pass };
        }
        let page: usize = call.body["NextToken"].as_str().map_or(0, |it| it.parse().unwrap());
        let more = page < 2 && call.body["MaxResults"].is_u64();
        let token = more.then(|| (page + 1).to_string());
        Act::Reply(json!({"QueueUrls": [pages[page]], "NextToken": token}))
    });
    let run = stub.await.shell().run(&["list", "--format", "jsonl"]).await;
    let rows = run.exits(3).says(hidden.group()).lines();
    let mut groups = [sqs.group(), other.group()];
    groups.sort_unstable();
    assert_eq!((rows.len(), &rows[0]["depth"], &rows[0]["groups"]), (1, &json!(3), &json!(groups)));
}

/// As on moto, which does not say where a dead letter came from.
async fn without_source_arns(policy: Option<Json>) -> Stub {
    let edit = move |call: &super::stub::Call, reply: &mut Json| match (&*call.action, &policy) {
        ("ReceiveMessage", _) => {
            for message in messages(reply) {
                message["Attributes"].as_object_mut().unwrap().remove("DeadLetterQueueSourceArn");
            }
        }
        ("GetQueueAttributes", Some(policy)) => {
            reply["Attributes"]["Policy"] = policy.to_string().into();
        }
        _ => {}
    };
    Stub::new(|_| Act::Pass, edit).await
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn without_a_source_arn_only_a_sole_source_is_trusted() {
    let sqs = with_dead_letters(2).await;
    let stub = without_source_arns(None).await;
    assert_eq!(stub.shell().query(&[sqs.dlq()]).await[0]["group"], sqs.group());

    let sns =
        json!({"Statement": [{"Effect": "Allow", "Principal": {"Service": "sns.amazonaws.com"}}]});
    redrive(&without_source_arns(Some(sns)).await.shell(), sqs.dlq(), &[])
        .await
        .exits(3)
        .says("--to");

    let other = Sqs::feeding(&unique("other"), sqs.dead.clone()).await;
    redrive(&stub.shell(), sqs.dlq(), &[]).await.exits(3).says("--to");
    assert_eq!([sqs.depth().await, sqs.work.total().await, other.work.total().await], [2, 0, 0]);
    redrive(&stub.shell(), sqs.dlq(), &["--to", other.group()]).await.exits(0);
    assert_eq!(sorted_bodies(&other.work.drain(2).await), numbers(2));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn lambdas_and_eventbridges_dead_letters_have_a_reason_and_are_not_blamed_on_the_queue() {
    let sqs = Sqs::new().await;
    let lambda = entry("event")
        .message_attributes("RequestID", attribute("String", "r-1"))
        .message_attributes("ErrorCode", attribute("Number", "200"))
        .message_attributes("ErrorMessage", attribute("String", "Task timed out"));
    let rule = entry("event")
        .message_attributes("ERROR_CODE", attribute("String", "NO_PERMISSIONS"))
        .message_attributes("ERROR_MESSAGE", attribute("String", "denied"));
    let destination = entry(r#"{"requestContext":{"functionArn":"f"},"requestPayload":{}}"#);
    sqs.dead.send([lambda, rule, destination]).await;
    let shell = sqs.shell();
    for reason in ["200", "NO_PERMISSIONS"] {
        assert_eq!(shell.query(&[sqs.dlq(), "--reason", reason]).await.len(), 1);
    }
    redrive(&shell, sqs.dlq(), &[]).await.exits(3).says("--to");
    assert_eq!((sqs.depth().await, sqs.work.total().await), (3, 0));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_targets_address_does_not_choose_the_source() {
    let sqs = with_dead_letters(1).await;
    let stub = Stub::deciding(|_| Act::Pass).await;
    let target = sqs.work.arn().replace("000000000000", "111111111111");
    redrive(&stub.shell(), sqs.dlq(), &["--to", &target]).await.exits(0);
    let lookups = stub.calls("GetQueueUrl").into_iter().map(|call| call.body);
    let (of_dlq, of_target): (Vec<Json>, _) = lookups.partition(|it| it["QueueName"] == sqs.dlq());
    assert_eq!(of_dlq, [json!({"QueueName": sqs.dlq()})]);
    assert_eq!(of_target[0]["QueueOwnerAWSAccountId"], "111111111111");
}
