//! Settings that make a DLQ lose what it is meant to keep.

use super::fixes;
use super::rules::{
    DLQ_AUTO_DELETE, DLQ_DELAYED_RETRY, DLQ_DELIVERY_LIMIT, DLQ_LENGTH_CAP, DLQ_NOT_DURABLE,
    DLQ_TTL,
};
use crate::audit::Finding;
use crate::broker::rabbitmq::config::{Configuration, Queue, QueueType};

/// A cap this high is there only because an operator policy cannot be empty.
const NEVER_REACHED: u64 = i64::MAX as u64;

/// `group` is one of the queues that feed it.
pub fn check(configuration: &Configuration, dlq: &Queue, group: Option<&str>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let name = &dlq.name;
    let remove = |keys: &[&str]| fixes::unset(configuration, (dlq, group), keys);
    // With a DLQ of its own, its limits move messages on and lose none.
    let last = configuration.dead_letter_queues(dlq).all(|next| next.name == *name);
    if dlq.auto_delete || dlq.exclusive == Some(true) {
        let evidence = "it is deleted, with its dead letters, when its last consumer leaves";
        findings.push(DLQ_AUTO_DELETE.finding(name, evidence, fixes::replace_dlq(dlq, group)));
    }
    if !dlq.durable {
        let evidence = "it is not durable, so a broker restart deletes it with its dead letters";
        findings.push(DLQ_NOT_DURABLE.finding(name, evidence, fixes::replace_dlq(dlq, group)));
    }
    if let Some(ms) = dlq.limit("message-ttl").filter(|_| last) {
        let evidence = format!("its message-ttl deletes a dead letter after {ms} ms");
        findings.push(DLQ_TTL.finding(name, evidence, remove(&["message-ttl"])));
    }
    if let Some(ms) = dlq.limit("expires") {
        let evidence =
            format!("it expires, with its dead letters, once it has had no reader for {ms} ms");
        findings.push(DLQ_TTL.finding(name, evidence, remove(&["expires"])));
    }
    if let Some(cap) = length_cap(dlq).filter(|_| last || dlq.rejects_when_full()) {
        let lost = if dlq.rejects_when_full() {
            "new dead letters are turned away"
        } else {
            "the oldest are dropped"
        };
        let fix = remove(&["max-length", "max-length-bytes"]);
        findings.push(DLQ_LENGTH_CAP.finding(name, format!("at its {cap}, {lost}"), fix));
    }
    if let Some(limit) = dlq.delivery_limit().filter(|_| last) {
        let fix = fixes::lift(configuration, (dlq, group), &["delivery-limit"]);
        findings.push(DLQ_DELIVERY_LIMIT.finding(name, delivery_limit(dlq, limit), fix));
    }
    if dlq.delays_returns() {
        let evidence = "its delayed retry hides each dead letter for a while after any look at it";
        let keys = ["delayed-retry-type", "delayed-retry-min", "delayed-retry-max"];
        findings.push(DLQ_DELAYED_RETRY.finding(
            name,
            evidence,
            fixes::lift(configuration, (dlq, group), &keys),
        ));
    }
    findings
}

/// A stream's size limit is its retention.
fn length_cap(dlq: &Queue) -> Option<String> {
    let cap =
        |key| Some(format!("{key} of {}", dlq.limit(key).filter(|cap| *cap < NEVER_REACHED)?));
    cap("max-length").or_else(|| cap("max-length-bytes")).filter(|_| dlq.kind != QueueType::Stream)
}

fn delivery_limit(dlq: &Queue, limit: u64) -> String {
    match dlq.is_from_v4_3() {
        true => format!(
            "its delivery limit of {limit} includes the failures that a dead letter arrives with, so \
             the first look at one can delete it"
        ),
        false => format!(
            "its delivery limit of {limit} deletes a dead letter on read number {}, and a look in the \
             management UI counts as one",
            limit + 1
        ),
    }
}
