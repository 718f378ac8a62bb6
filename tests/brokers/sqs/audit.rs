//! What the audit warns of does happen, and `setup` leaves nothing to warn of.

use serde_json::{Value as Json, json};

use super::fixture::{Queue, entry};
use super::stub::{Act, Stub};
use super::{Sqs, redrive, with_dead_letters};
use crate::fixture::Fixture;
use crate::support::{eventually, unique};

/// Lists only queues whose names start like these, since the other tests make hundreds.
async fn among(queues: &[&str]) -> Stub {
    let stems: Vec<String> = queues.iter().map(|name| name.replace(".fifo", "")).collect();
    Stub::editing("ListQueues", move |_, reply| {
        let ours = |url: &Json| stems.iter().any(|stem| url.as_str().unwrap().contains(stem));
        reply["QueueUrls"].as_array_mut().unwrap().retain(ours);
    })
    .await
}

/// The rules that warn, or worse, about these queues.
async fn warnings(queues: &[&str]) -> Vec<String> {
    let report = among(queues).await.shell().run(&["audit", "--format", "json"]).await.json();
    let ours =
        |it: &&Json| it["severity"] != "info" && queues.contains(&it["subject"].as_str().unwrap());
    let findings = report["findings"].as_array().unwrap().iter().filter(ours);
    let mut rules: Vec<String> = findings.map(|it| it["rule"].as_str().unwrap().into()).collect();
    rules.sort();
    rules
}

async fn with_a_message(prefix: &str) -> Queue {
    let queue = Queue::create(&unique(prefix)).await;
    queue.send([entry("poison")]).await;
    queue
}

/// Fails the queue's one message this many times.
async fn fail(queue: &Queue, times: usize) {
    for _ in 0..times {
        eventually("it comes again", || async { queue.receive(0).await.len() == 1 }).await;
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn without_a_dlq_or_with_a_huge_receive_count_a_message_loops() {
    let (bare, patient) = (with_a_message("bare").await, with_a_message("patient").await);
    patient.dead_letter_to(&Queue::create(&unique("dead")).await, 1000).await;
    assert_eq!(warnings(&[&bare.name, &patient.name]).await, ["sqs-many-receives", "sqs-no-dlq"]);
    for queue in [bare, patient] {
        fail(&queue, 30).await;
        assert_eq!(queue.total().await, 1);
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_deleted_dlq_gets_nothing_until_setup_makes_it_again() {
    let (work, dead) = (with_a_message("work").await, Queue::create(&unique("dead")).await);
    work.dead_letter_to(&dead, 3).await;
    dead.delete().await;
    assert_eq!(warnings(&[&work.name]).await, ["sqs-dlq-missing"]);
    // The emulator drops the message; AWS keeps delivering it.
    work.fail_all().await;
    among(&[&work.name]).await.shell().run(&["setup", &work.name, "--yes"]).await.exits(0);
    assert_eq!((warnings(&[&work.name]).await, dead.total().await), (vec![], 0));
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn one_look_dead_letters_a_message_that_may_be_received_once() {
    let sqs = Sqs::new().await;
    sqs.work.send([entry("healthy")]).await;
    assert_eq!(warnings(&[sqs.group()]).await, ["sqs-single-receive"]);
    fail(&sqs.work, 1).await;
    assert_eq!(sqs.work.receive(0).await, []);
    eventually("it is dead", || async { sqs.depth().await == 1 }).await;
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn the_first_look_at_a_dlq_with_a_redrive_policy_moves_its_message() {
    let (sqs, next) = (with_dead_letters(1).await, Queue::create(&unique("next")).await);
    sqs.dead.dead_letter_to(&next, 1).await;
    assert!(
        warnings(&[sqs.group(), sqs.dlq()]).await.contains(&"sqs-dlq-has-redrive-policy".into())
    );
    assert_eq!(sqs.dead.receive(0).await, []);
    eventually("it has moved on", || async { next.total().await == 1 }).await;
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn a_cycle_passes_a_message_round() {
    let (one, other) = (with_a_message("one").await, Queue::create(&unique("other")).await);
    one.dead_letter_to(&other, 2).await;
    other.dead_letter_to(&one, 2).await;
    assert_eq!(warnings(&[&one.name, &other.name]).await, ["sqs-redrive-cycle"; 2]);
    for (from, to) in [(&one, &other), (&other, &one), (&one, &other)] {
        from.fail_all().await;
        eventually("it has gone round", || async { to.total().await == 1 }).await;
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn after_setup_the_audit_is_clean_and_a_failing_message_redrives() {
    for suffix in ["", ".fifo"] {
        let stem = unique("work");
        let (work, dlq) =
            (Queue::create(&format!("{stem}{suffix}")).await, format!("{stem}-dlq{suffix}"));
        let stub = among(&[&stem]).await;
        for _ in 0..2 {
            stub.shell().run(&["setup", &work.name, "--yes"]).await.exits(0);
        }
        let created = stub.calls("CreateQueue");
        assert_eq!((created.len(), stub.calls("SetQueueAttributes").len()), (1, 1));
        assert_eq!(created[0].body["Attributes"]["MessageRetentionPeriod"], "1209600");
        assert_eq!(warnings(&[&work.name, &dlq]).await, [""; 0]);
        stub.shell().run(&["setup", &dlq, "--yes"]).await.exits(4).says("it is the DLQ of");

        work.send([entry("poison").message_group_id("g")]).await;
        work.fail_all().await;
        assert_eq!(redrive(&stub.shell(), &dlq, &[]).await.exits(0).json()["removed"], 1);
        assert_eq!(work.total().await, 1);
    }
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn setup_mends_the_dlq_in_use() {
    let sqs = Sqs::new().await;
    let stub = Stub::new(
        |call| if call.action == "SetQueueAttributes" { Act::Reply(json!({})) } else { Act::Pass },
        |call, reply| {
            if call.action == "GetQueueAttributes" {
                let attributes = &mut reply["Attributes"];
                attributes["MessageRetentionPeriod"] = "345600".into();
                attributes["RedriveAllowPolicy"] = r#"{"redrivePermission":"denyAll"}"#.into();
            }
        },
    );
    let stub = stub.await;
    stub.shell().run(&["setup", sqs.group(), "--yes"]).await.exits(0);
    let set = stub.calls("SetQueueAttributes").into_iter().map(|it| it.body["Attributes"].clone());
    let allow = json!({"redrivePermission": "byQueue", "sourceQueueArns": [sqs.work.arn()]});
    let policy = json!({"deadLetterTargetArn": sqs.dead.arn(), "maxReceiveCount": 5});
    let expected = [
        json!({"MessageRetentionPeriod": "1209600"}),
        json!({"RedriveAllowPolicy": allow.to_string()}),
        json!({"RedrivePolicy": policy.to_string()}),
    ];
    assert_eq!(set.collect::<Vec<_>>(), expected);
}

#[tokio::test]
#[ignore = "needs a broker: run scripts/test"]
async fn setup_refuses_what_would_loop_or_cannot_work() {
    let (sqs, other) = (Sqs::new().await, Sqs::new().await);
    let stub = among(&[sqs.group(), other.group()]).await;
    for (args, code, cause) in [
        (&[sqs.dlq()][..], 4, "it is the DLQ of"),
        (&[sqs.group(), "--dlq", other.group()], 4, "a redrive policy of its own"),
        (&[sqs.group(), "--dlq", sqs.group()], 2, "its own DLQ"),
        (&[sqs.group(), "--dlq", "x.fifo"], 2, "end in .fifo"),
        (&[sqs.group(), "--retry", "5s"], 2, "visibility timeout"),
        (&["no-such-queue"], 1, "does not exist"),
    ] {
        stub.shell().run(&[&["setup", "--yes"], args].concat()).await.exits(code).says(cause);
    }
    assert_eq!(stub.calls("CreateQueue").len() + stub.calls("SetQueueAttributes").len(), 0);
}
