//! Giving a work queue a DLQ of its own type, with the longest retention.

use std::collections::HashMap;

use aws_sdk_sqs::types::QueueAttributeName as Attribute;

use super::client::Api;
use super::config::{
    AllowedSources, LONGEST_RETENTION, Queue, Redrive, SOUND_RECEIVES, USUAL_RECEIVES,
};
use super::errors::retrying;
use super::names::{FIFO_SUFFIX, QueueRef, is_name};
use crate::broker::{Change, SetupRequest};
use crate::error::{Error, Result};

pub async fn plan(api: &Api, request: &SetupRequest) -> Result<Vec<Change>> {
    check_options(request)?;
    let queue = api.queue(&request.queue).await?;
    let sources = api.groups_of(&queue).await?;
    if let Some(source) = sources.iter().find(|source| **source != queue.name) {
        return Err(Error::refused(format!(
            "cannot set up {:?}: it is the DLQ of {source:?}, and reading a DLQ that has a redrive \
             policy moves its messages",
            queue.name
        ))
        .hint(format_args!("to set up the work queue, run `dlqctl setup {source}`")));
    }
    let name = dlq_name(api, request, &queue)?;
    let wanted = QueueRef { account: queue.home().account, ..QueueRef::named(&name) };
    let mut changes = match api.find(&wanted).await? {
        Some(dlq) => mend(api, &dlq, &queue)?,
        None => vec![create(api, &name, &queue)],
    };
    let current = queue.redrive.as_ref().map(|redrive| redrive.max_receives);
    let sound = current.filter(|receives| SOUND_RECEIVES.contains(receives));
    let redrive = Redrive {
        dlq_arn: format!("{}{name}", queue.arn.strip_suffix(&queue.name).unwrap_or_default()),
        max_receives: request.max_attempts.or(sound).unwrap_or(USUAL_RECEIVES),
    };
    if queue.redrive.as_ref() != Some(&redrive) {
        let (work, receives) = (&queue.name, redrive.max_receives);
        let what = format!("dead-letter {work:?} to {name:?} after {receives} receives");
        changes.push(set(api, what, &queue, Attribute::RedrivePolicy, redrive.to_json()));
    }
    Ok(changes)
}

fn check_options(request: &SetupRequest) -> Result<()> {
    if request.retry.is_some() {
        return Err(Error::usage("--retry does not apply to Amazon SQS")
            .hint("the queue's visibility timeout is the wait between attempts"));
    }
    if request.alternate_exchange {
        return Err(Error::usage("--alternate-exchange does not apply to Amazon SQS"));
    }
    Ok(())
}

fn dlq_name(api: &Api, request: &SetupRequest, queue: &Queue) -> Result<String> {
    let current = queue.redrive.as_ref().map(Redrive::dlq).filter(|dlq| *dlq != queue.name);
    let name = match (&request.dlq, current, queue.name.strip_suffix(FIFO_SUFFIX)) {
        (Some(given), ..) => api.reachable(given)?.name,
        (None, Some(current), _) => current.to_owned(),
        (None, None, Some(stem)) => format!("{stem}-dlq{FIFO_SUFFIX}"),
        (None, None, None) => format!("{}-dlq", queue.name),
    };
    let why = if !is_name(&name) {
        "the name is longer than 80 characters"
    } else if name == queue.name {
        "a queue cannot be its own DLQ"
    } else if name.ends_with(FIFO_SUFFIX) != queue.is_fifo() {
        "either both names must end in .fifo, or neither"
    } else {
        return Ok(name);
    };
    Err(Error::usage(format!("cannot use {name:?} as the DLQ of {:?}: {why}", queue.name))
        .hint("name another with --dlq"))
}

fn create(api: &Api, name: &str, source: &Queue) -> Change {
    let retention = LONGEST_RETENTION.as_secs().to_string();
    let mut attributes = HashMap::from([(Attribute::MessageRetentionPeriod, retention)]);
    attributes.extend(source.is_fifo().then(|| (Attribute::FifoQueue, "true".to_owned())));
    attributes.extend(source.kms_key.clone().map(|key| (Attribute::KmsMasterKeyId, key)));
    let request = api.client.create_queue().queue_name(name).set_attributes(Some(attributes));
    let what = format!("create queue {name:?} ({}, keeps messages for 14 days)", source.kind());
    Change::new(what.clone(), async move {
        retrying(|| request.clone().send()).await.map(drop).map_err(|failure| failure.error(what))
    })
}

/// Plans the changes that an existing queue needs as the DLQ of `source`.
fn mend(api: &Api, dlq: &Queue, source: &Queue) -> Result<Vec<Change>> {
    let (name, work) = (&dlq.name, &source.name);
    let refused = |why: &str| {
        Error::refused(format!("cannot use {name:?} as the DLQ of {work:?}: {why}"))
            .hint("name another with --dlq; `dlqctl audit` shows how to mend a DLQ in use")
    };
    if dlq.redrive.is_some() {
        return Err(refused("it has a redrive policy of its own"));
    }
    let mut changes = Vec::new();
    if dlq.retention.is_some_and(|retention| retention < LONGEST_RETENTION) {
        let what = format!("keep the messages of {name:?} for 14 days");
        let seconds = LONGEST_RETENTION.as_secs().to_string();
        changes.push(set(api, what, dlq, Attribute::MessageRetentionPeriod, seconds));
    }
    match dlq.allow_policy_for(source) {
        None => {}
        Some(AllowedSources::All) => return Err(refused("its redrive allow policy is full")),
        Some(policy) => {
            let what = format!("add {work:?} to the redrive allow policy of {name:?}");
            changes.push(set(api, what, dlq, Attribute::RedriveAllowPolicy, policy.to_json()));
        }
    }
    Ok(changes)
}

fn set(api: &Api, what: String, queue: &Queue, attribute: Attribute, value: String) -> Change {
    let request = api.client.set_queue_attributes().queue_url(&queue.url);
    let request = request.attributes(attribute, value);
    Change::new(what.clone(), async move {
        retrying(|| request.clone().send()).await.map(drop).map_err(|failure| failure.error(what))
    })
}
