//! A sound retry count and a readable DLQ, on every broker that has the group.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cluster::{Cluster, Part, Server};
use super::config::SOUND_RETRIES;
use super::errors;
use super::names::Group;
use super::remoting::{GroupConfig, QueueData};
use crate::broker::{Change, REPLY_TIMEOUT, SetupRequest};
use crate::error::{Error, Result};

const DEFAULT_RETRIES: i64 = 16;
const READ_WRITE: u8 = QueueData::READ | QueueData::WRITE;

pub async fn plan(cluster: &Arc<Cluster>, request: &SetupRequest) -> Result<Vec<Change>> {
    let group = cluster.namespace.group(&request.queue);
    check(cluster, &group, request)?;
    let dlq = cluster.route(&group.dlq()).await?;
    let (mut changes, mut exists) = (Vec::new(), !dlq.is_empty());
    for server in cluster.brokers().await? {
        let unreadable = |fault| errors::on_broker("read the groups' settings", &server, &fault);
        let config = server.current_groups().await.map_err(unreadable)?.remove(&group.0);
        let queues =
            dlq.iter().find(|part| part.server.name == server.name).map(|part| &part.queues);
        if config.is_some() || queues.is_some() {
            exists = true;
            changes.extend(config.and_then(|config| retries(&server, &group, config, request)));
            changes.extend(readable_dlq(cluster, &server, &group, queues));
        }
    }
    if exists { Ok(changes) } else { Err(errors::no_such_group(&group)) }
}

fn check(cluster: &Cluster, group: &Group, request: &SetupRequest) -> Result<()> {
    let renamed = request.dlq.as_ref().is_some_and(|dlq| cluster.namespace.group(dlq) != *group);
    let objections = [
        (renamed, format!("--dlq on RocketMQ: this group's DLQ is always {:?}", group.dlq())),
        (
            request.retry.is_some(),
            "--retry on RocketMQ: the broker has its own retry delays".into(),
        ),
        (
            request.alternate_exchange,
            "--alternate-exchange on RocketMQ: it has no exchanges".into(),
        ),
        (
            request.max_attempts.is_some_and(|attempts| !(1..=i32::MAX as u32).contains(&attempts)),
            format!("that --max-attempts: it must be from 1 to {}", i32::MAX),
        ),
    ];
    match objections.into_iter().find(|(applies, _)| *applies) {
        Some((_, why)) => Err(Error::usage(format!("cannot use {why}"))),
        None => Ok(()),
    }
}

fn retries(
    server: &Arc<Server>,
    group: &Group,
    old: GroupConfig,
    request: &SetupRequest,
) -> Option<Change> {
    let mut new = old.clone();
    new.retry_queue_nums = old.retry_queue_nums.max(1);
    new.retry_max_times = match request.max_attempts {
        Some(attempts) => i64::from(attempts) - 1,
        None if SOUND_RETRIES.contains(&old.retry_max_times) => old.retry_max_times,
        None => DEFAULT_RETRIES,
    };
    if new == old {
        return None;
    }
    let what = format!(
        "set retryMaxTimes={} and retryQueueNums={} for group {:?}",
        new.retry_max_times, new.retry_queue_nums, group.0
    );
    let description =
        format!("{what} on {server} (remoting clients use their own maxReconsumeTimes)");
    let server = server.clone();
    Some(Change::new(description, async move {
        let new = &new;
        let updated = server.ask(|c| async move { c.put_group(new.clone()).await }).await;
        updated.map_err(|fault| errors::on_broker(&what, &server, &fault))
    }))
}

fn readable_dlq(
    cluster: &Arc<Cluster>,
    server: &Arc<Server>,
    group: &Group,
    old: Option<&QueueData>,
) -> Option<Change> {
    let (verb, mut queues) = match old {
        Some(queues) if queues.perm & QueueData::READ != 0 => return None,
        Some(queues) => ("allow reading", queues.clone()),
        None => (
            "create",
            QueueData { read_queue_nums: 1, write_queue_nums: 1, ..QueueData::default() },
        ),
    };
    queues.perm |= READ_WRITE;
    let (cluster, server, dlq) = (cluster.clone(), server.clone(), group.dlq());
    let what = format!("{verb} topic {dlq:?}");
    Some(Change::new(format!("{what} on {server}"), async move {
        let (dlq, queues) = (&dlq, &queues);
        let updated = server.ask(|c| async move { c.put_topic(dlq, queues).await }).await;
        updated.map_err(|fault| errors::on_broker(&what, &server, &fault))?;
        await_route(&cluster, &server, dlq).await
    }))
}

/// The broker tells the name servers afterwards, and the operator's next command asks those.
async fn await_route(cluster: &Cluster, server: &Server, dlq: &str) -> Result<()> {
    let deadline = Instant::now() + REPLY_TIMEOUT;
    let is_open =
        |part: &Part| part.server.name == server.name && part.queues.perm & QueueData::READ != 0;
    while Instant::now() < deadline && !cluster.route(dlq).await?.iter().any(is_open) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
