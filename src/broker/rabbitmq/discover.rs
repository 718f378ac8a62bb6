//! Finding DLQs, and learning what kind of queue one is.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use lapin::options::BasicConsumeOptions;
use lapin::types::{AMQPValue, FieldTable};
use serde_json::json;

use super::Cluster;
use super::config::{Configuration, Queue, QueueType};
use super::errors::{Doing, NOT_FOUND, PRECONDITION_FAILED, cause, code, timed};
use super::link::{Count, short};
use super::options::Limit;
use crate::broker::{Dlq, Listing, Retention, Verdict};
use crate::error::{Error, Result};

/// Where frameworks park failed messages: NServiceBus and Rebus, EasyNetQ, Symfony, Spring AMQP.
const ERROR_QUEUES: [&str; 3] = ["error", "EasyNetQ_Default_Error_Queue", "failed"];
const ERROR_PREFIX: &str = "error.";
/// MassTransit's and Spring Cloud Stream's, after the work queue's name.
const ERROR_SUFFIXES: [&str; 3] = ["_error", "_skipped", ".dlq"];

impl Configuration {
    /// Every DLQ, with the queues that feed it.
    pub fn dlqs(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut dlqs: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        let waits = self.queues.values().filter(|queue| self.is_wait_queue(queue));
        let waits: BTreeSet<&str> = waits.map(|queue| queue.name.as_str()).collect();
        let stays = |queue: &&Queue| !waits.contains(queue.name.as_str());
        for queue in self.queues.values().filter(stays) {
            for dlq in self.dead_letter_queues(queue).filter(stays) {
                if dlq.name != queue.name {
                    dlqs.entry(&dlq.name).or_default().insert(&queue.name);
                }
            }
        }
        for alternate in self.topology.exchanges.values().filter_map(|it| it.alternate.as_deref()) {
            for catcher in self.topology.route(alternate, None).queues {
                dlqs.entry(catcher).or_default();
            }
        }
        for name in self.queues.keys() {
            let stem = ERROR_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
            let group =
                stem.or(name.strip_prefix(ERROR_PREFIX)).and_then(|stem| self.queues.get(stem));
            if group.is_some() || ERROR_QUEUES.contains(&name.as_str()) {
                dlqs.entry(name).or_default().extend(group.map(|group| group.name.as_str()));
            }
        }
        dlqs
    }

    pub fn dead_letter_queues(&self, queue: &Queue) -> impl Iterator<Item = &Queue> + use<'_> {
        self.topology.dead_letter_queues(queue).into_iter().filter_map(|name| self.queues.get(name))
    }

    /// A queue in which messages only wait out a TTL before they go to a work queue. A delay queue
    /// before a work queue is configured just like a work queue before a DLQ, so names decide that.
    pub fn is_wait_queue(&self, queue: &Queue) -> bool {
        let named = |queue: &Queue, words: &[&str]| {
            words.iter().any(|word| queue.name.to_lowercase().contains(word))
        };
        // With such a name, the TTL may be each message's own.
        let by_name = named(queue, &["delay", "retry", "wait"]);
        let works = |next: &Queue| {
            next.name != queue.name
                && !named(next, &["dlq", "dead", "error", "fail", "park"])
                && (by_name
                    || (next.limit("message-ttl").is_none()
                        && next.dead_letter_exchange().is_some()))
        };
        (by_name || queue.limit("message-ttl").is_some())
            && self.dead_letter_queues(queue).any(works)
    }
}

impl Cluster {
    pub(super) async fn list(&self) -> Result<Listing> {
        let configuration = self.configuration().await?;
        let mut counting = Vec::new();
        for (name, groups) in configuration.dlqs() {
            if let Some(queue) = configuration.queues.get(name) {
                counting.push(self.counted(queue, groups.into_iter().map(str::to_owned).collect()));
            }
        }
        let dlqs: Vec<Option<Dlq>> =
            futures_util::stream::iter(counting).buffered(16).try_collect().await?;
        Ok(Listing { dlqs: dlqs.into_iter().flatten().collect(), verdict: Verdict::Complete })
    }

    /// The listing's counts lag on a quorum queue. `None` if it has just been deleted.
    async fn counted(&self, queue: &Queue, groups: Vec<String>) -> Result<Option<Dlq>> {
        match self.link.count(&queue.name).await {
            Ok(count) => Ok(Some(summarise(queue, Some(count), groups))),
            Err(error) if code(&error) == Some(NOT_FOUND) => Ok(None),
            Err(error) if code(&error).is_some() => Ok(Some(summarise(queue, None, groups))),
            Err(error) => Err(error).doing("count", &queue.name),
        }
    }

    pub(super) async fn describe(&self, name: &str) -> Result<Dlq> {
        let (count, configuration) = tokio::join!(self.link.count(name), self.configuration());
        let count = count.doing("read", name)?;
        if let Ok(configuration) = &configuration
            && let Some(queue) = configuration.queues.get(name)
        {
            let groups = configuration.dlqs().remove(name).unwrap_or_default();
            return Ok(summarise(
                queue,
                Some(count),
                groups.into_iter().map(str::to_owned).collect(),
            ));
        }
        Ok(Dlq {
            name: name.into(),
            kind: self.probe_type(name).await?.name().into(),
            depth: (count.consumers == 0).then_some(count.ready),
            ..Dlq::default()
        })
    }

    pub(super) async fn dlq_of(&self, group: &str) -> Result<String> {
        let configuration = self.configuration().await;
        let configuration =
            configuration.map_err(|error| error.hint("name the DLQ beside --group"))?;
        let unfound = |why: String| format!("cannot find the DLQ of {group:?}: {why}");
        let Some(queue) = configuration.queues.get(group) else {
            return Err(Error::failed(unfound("there is no such queue".into()))
                .hint("`dlqctl list` shows the DLQs and their groups"));
        };
        let dlqs = configuration.dlqs();
        let mut found: Vec<&str> =
            dlqs.iter().filter(|(_, groups)| groups.contains(group)).map(|(dlq, _)| *dlq).collect();
        let routed = configuration.topology.dead_letter_queues(queue);
        if found.iter().any(|dlq| routed.contains(dlq)) {
            found.retain(|dlq| routed.contains(dlq));
        }
        match found[..] {
            [dlq] => Ok(dlq.into()),
            [] => Err(Error::usage(unfound("it dead-letters to no DLQ".into()))
                .hint("name the DLQ beside --group, or give the queue one with `dlqctl setup`")),
            _ => Err(Error::usage(unfound(format!("it has several, {found:?}")))
                .hint("name one of them beside --group")),
        }
    }

    /// The settings to read a queue by, and whether the management API gave them. Without it, they
    /// are the worst that the queue's type allows.
    pub(super) async fn readable(&self, name: &str) -> Result<(Queue, bool)> {
        let (count, queue) = tokio::join!(self.link.count(name), self.queue(name));
        count.doing("read", name)?;
        let unmanaged = match queue {
            Ok(queue) if queue.kind == QueueType::Other => {
                return Err(Error::refused(format!("cannot read {name:?}: its type is unknown")));
            }
            Ok(queue) => return Ok((queue, true)),
            Err(error) => error,
        };
        tracing::debug!("{unmanaged}");
        let kind = match self.probe_type(name).await? {
            QueueType::Other => QueueType::Quorum,
            known => known,
        };
        let mut queue = Queue { name: name.into(), kind, ..Queue::default() };
        // A broker that does not say what this is gets the care due to both types.
        queue.auto_delete = kind == QueueType::Classic || !self.names_queue_types();
        if kind == QueueType::Quorum {
            let Some(Limit(limit)) = self.options.delivery_limit else {
                return Err(Error::refused(format!(
                    "cannot read {name:?} safely: a quorum queue deletes a message that is read \
                     too often, and its delivery limit is unknown"
                ))
                .detail(unmanaged.message)
                .hint("give --management-url, or state the limit: --delivery-limit 20 (the default) or none"));
            };
            queue.reported_delivery_limit = Some(json!(limit));
        }
        Ok((queue, false))
    }

    fn names_queue_types(&self) -> bool {
        self.link.version().is_some_and(|version| version >= (3, 10))
    }

    /// Asks for a consumer that no type of queue allows: a stream refuses it for having no
    /// prefetch, and the others, by name, for having an offset.
    async fn probe_type(&self, name: &str) -> Result<QueueType> {
        if !self.names_queue_types() {
            return Ok(QueueType::Other);
        }
        let mut arguments = FieldTable::default();
        arguments.insert("x-stream-offset".into(), AMQPValue::LongString("first".into()));
        let attempt = async {
            let (channel, options) = (self.link.channel().await?, BasicConsumeOptions::default());
            timed(channel.basic_consume(short(name)?, "".into(), options, arguments)).await
        };
        match attempt.await {
            Err(error) if code(&error) == Some(PRECONDITION_FAILED) => Ok(match cause(&error) {
                text if text.starts_with("consumer prefetch count") => QueueType::Stream,
                text if text.ends_with("rabbit_classic_queue") => QueueType::Classic,
                _ => QueueType::Quorum,
            }),
            other => other.map(|_| QueueType::Other).doing("read", name),
        }
    }
}

fn summarise(queue: &Queue, count: Option<Count>, groups: Vec<String>) -> Dlq {
    let held = |count: Count| match queue.kind {
        QueueType::Stream => 0,
        QueueType::Quorum if count.consumers == 0 => 0,
        _ => queue.held.unwrap_or(0),
    };
    let lifetime = match queue.kind {
        QueueType::Stream => queue.text("max-age").and_then(stream_age),
        _ => queue.limit("message-ttl").map(Duration::from_millis),
    };
    Dlq {
        name: queue.name.clone(),
        kind: queue.kind.name().into(),
        depth: count.map(|count| count.ready + held(count)),
        groups,
        retention: lifetime.map_or(Retention::Forever, Retention::For),
        ..Dlq::default()
    }
}

/// A number and one of the units `Y`, `M`, `D`, `h`, `m` and `s`.
fn stream_age(text: &str) -> Option<Duration> {
    const DAY: u64 = 86_400;
    let units = [('Y', 365 * DAY), ('M', 30 * DAY), ('D', DAY), ('h', 3600), ('m', 60), ('s', 1)];
    units.into_iter().find_map(|(unit, seconds)| {
        let count: u64 = text.strip_suffix(unit)?.parse().ok()?;
        Some(Duration::from_secs(count.checked_mul(seconds)?))
    })
}
