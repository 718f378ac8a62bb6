//! Giving a group a dead-letter topic.

use std::sync::Arc;

use super::calls::{Api, Group};
use crate::broker::apsaramq::instance::is_plain;
use crate::broker::{Change, SetupRequest};
use crate::error::{Error, Result};
use crate::text::counted;

const LONGEST_TOPIC_NAME: usize = 60;

pub async fn plan(api: &Arc<Api>, old: Group, request: &SetupRequest) -> Result<Vec<Change>> {
    let name = request.queue.clone();
    let dlq = request.dlq.as_deref().or(old.dlq()).map_or(format!("{name}-dlq"), Into::into);
    check_options(request, &dlq)?;
    if api.subscriptions(&name).await?.contains(&dlq) {
        return Err(unfit(&dlq, "the group consumes it, so a failing message would loop"));
    }
    let mut changes = Vec::new();
    match api.topics().await?.get(&dlq).map(String::as_str) {
        Some("NORMAL" | "FIFO") => {}
        Some(other) => {
            return Err(unfit(&dlq, &format!("its type is {other}, not NORMAL or FIFO")));
        }
        None => changes.push(create_topic(api.clone(), dlq.clone(), &old)),
    }
    let mut new = old.clone();
    let policy = &mut new.consume_retry_policy;
    let retries = request.max_attempts.map(|attempts| attempts.saturating_sub(1).into());
    policy.max_retry_times = retries.or(policy.max_retry_times);
    policy.dead_letter_target_topic = Some(dlq.clone());
    if new != old {
        let after = retries.map(|count| format!(" after {}", counted(count, "retry", "retries")));
        let after = after.unwrap_or_default();
        let before =
            old.dlq().filter(|it| *it != dlq).map(|it| format!(", and no longer to {it:?}"));
        let what = format!(
            "send the dead letters of {name:?} to {dlq:?}{after}{}",
            before.unwrap_or_default()
        );
        let api = api.clone();
        changes.push(Change::new(what, async move { api.update_group(&name, &new).await }));
    }
    Ok(changes)
}

fn unfit(dlq: &str, why: &str) -> Error {
    Error::usage(format!("cannot use {dlq:?} as the dead-letter topic: {why}"))
        .hint("name another with --dlq")
}

fn check_options(request: &SetupRequest, dlq: &str) -> Result<()> {
    if request.retry.is_some() {
        Err(Error::usage(
            "cannot use --retry on ApsaraMQ: the group's retry policy sets the delays",
        ))
    } else if request.alternate_exchange {
        Err(Error::usage("cannot use --alternate-exchange on ApsaraMQ: it has no exchanges"))
    } else if !is_plain(dlq) || dlq.len() > LONGEST_TOPIC_NAME {
        Err(unfit(dlq, &format!("a name has up to {LONGEST_TOPIC_NAME} letters, digits, - and _")))
    } else {
        Ok(())
    }
}

fn create_topic(api: Arc<Api>, name: String, group: &Group) -> Change {
    let kind = if group.delivery_order_type == "Orderly" { "FIFO" } else { "NORMAL" };
    Change::new(format!("create topic {name:?} ({kind})"), async move {
        api.create_topic(&name, kind).await
    })
}
