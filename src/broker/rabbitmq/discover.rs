//! Finding DLQs, and learning what kind of queue one is.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use lapin::options::BasicConsumeOptions;
use lapin::types::{AMQPValue, FieldTable};
use serde_json::json;

use super::amqp10::is_auto_delete;
use super::amqp091::connection::short;
use super::cluster::Cluster;
use super::counting::{Health, is_down};
use super::errors::{Doing, PRECONDITION_FAILED, RESOURCE_LOCKED, cause, code, is_missing, timed};
use super::options::Limit;
use super::topology::config::{Configuration, QueuesByQueue};
use super::topology::queue::{Queue, QueueType};
use crate::broker::naming::{self, Named};
use crate::broker::{Dlq, Listing, Retention, Role, UnknownDepth, Verdict};
use crate::error::{Error, Result};
use crate::shell::{operand, shell_quote};

/// How sure it is that a queue is a DLQ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    Dlq,
    /// Only its name says so, and a work queue may have such a name.
    Guess,
    Work,
}

impl Configuration {
    /// Returns every DLQ, with the queues that feed it.
    pub fn dlqs(&self) -> &QueuesByQueue {
        self.dlqs.get_or_init(|| {
            let mut dlqs = self.routed_dlqs().clone();
            for queue in self.queues.values().filter(|queue| !self.is_delay_queue(queue)) {
                let group = match self.named(&queue.name) {
                    Named::Dlq { group } => group,
                    Named::Perhaps if queue.dead_letter_exchange().is_none() => None,
                    Named::Perhaps | Named::Other => continue,
                };
                dlqs.entry(queue.name.clone()).or_default().extend(group.map(str::to_owned));
            }
            dlqs
        })
    }

    /// Returns the DLQs that the broker itself routes to, with the queues that feed each.
    pub fn routed_dlqs(&self) -> &QueuesByQueue {
        self.routed_dlqs.get_or_init(|| {
            let mut dlqs = QueuesByQueue::new();
            let stays = |queue: &&Queue| !self.is_delay_queue(queue);
            for queue in self.queues.values().filter(stays) {
                for dlq in self.dead_letter_queues(queue).filter(stays) {
                    if dlq.name != queue.name {
                        dlqs.entry(dlq.name.clone()).or_default().insert(queue.name.clone());
                    }
                }
            }
            let exchanges = self.topology.exchanges.values();
            for alternate in exchanges.filter_map(|it| it.alternate.as_deref()) {
                for catcher in self.topology.route(alternate, None).queues {
                    if self.queues.get(catcher).is_none_or(|queue| stays(&queue)) {
                        dlqs.entry(catcher.into()).or_default();
                    }
                }
            }
            dlqs
        })
    }

    pub fn named<'a>(&self, name: &'a str) -> Named<'a> {
        Named::of(name, |stem| self.queues.contains_key(stem))
    }

    /// Weighs a queue's name against its consumers, which are `None` if it could not be counted. A
    /// DLQ may have a consumer that raises alerts, but then it has no DLQ of its own.
    fn standing(&self, queue: &Queue, consumers: Option<u64>) -> Standing {
        let (name, named) = (&queue.name, self.named(&queue.name));
        let has_own_dlq = || self.dead_letter_queues(queue).any(|next| next.name != *name);
        // A DLQ is named after its work queue, and so is a queue that delays messages for it.
        let is_named_first = |feeder: &String| feeder.starts_with(name);
        let feeders = self.routed_dlqs().get(name);
        match (named, consumers) {
            (Named::Other, None | Some(1..)) if feeders.is_some() => Standing::Guess,
            (Named::Other, _) if feeders.is_some_and(|all| all.iter().any(is_named_first)) => {
                Standing::Guess
            }
            _ if feeders.is_some() => Standing::Dlq,
            (Named::Other, _) | (Named::Perhaps, Some(1..)) => Standing::Work,
            (_, Some(1..)) if has_own_dlq() => Standing::Work,
            (_, None) if has_own_dlq() => Standing::Guess,
            _ if named.is_guess(name, consumers != Some(0)) => Standing::Guess,
            _ => Standing::Dlq,
        }
    }

    /// Returns the DLQs that have no dead-letter exchange of their own, which no work queue is
    /// taken for.
    pub fn dlqs_that_end_a_route(&self) -> impl Iterator<Item = &str> {
        let ends = |name: &&str| {
            self.queues.get(*name).is_some_and(|it| it.dead_letter_exchange().is_none())
        };
        self.dlqs().keys().map(String::as_str).filter(ends)
    }

    /// Returns what keeps an ordinary policy from lifting a queue's delivery limit or its delayed
    /// retry.
    pub fn obstacle_to_lifting(&self, queue: &Queue) -> Option<String> {
        let is_limit = |value: Option<&serde_json::Value>| {
            value.is_some_and(|it| it.is_u64() || queue.is_before_v4())
        };
        if queue.kind == QueueType::Quorum && is_limit(queue.argument("delivery-limit")) {
            return Some("its delivery limit is an argument, which no policy overrides".into());
        }
        let operator = self.policies.operator_for(queue)?;
        let delays =
            operator.definition.get("delayed-retry-type").is_some_and(|it| it != "disabled");
        (is_limit(operator.definition.get("delivery-limit")) || (delays && queue.delays_returns()))
            .then(|| format!("the operator policy {:?} outranks any policy of ours", operator.name))
    }

    pub fn dead_letter_queues(&self, queue: &Queue) -> impl Iterator<Item = &Queue> + use<'_> {
        self.topology.dead_letter_queues(queue).into_iter().filter_map(|name| self.queues.get(name))
    }
}

impl Cluster {
    pub(super) async fn list(&self) -> Result<Listing> {
        let configuration = self.recent_configuration().await?;
        let queues = configuration.dlqs().keys().filter_map(|name| configuration.queues.get(name));
        let counting = Vec::from_iter(queues.map(|queue| self.listed(&configuration, queue)));
        let dlqs: Vec<Option<Dlq>> =
            futures_util::stream::iter(counting).buffered(16).try_collect().await?;
        let dlqs: Vec<Dlq> = dlqs.into_iter().flatten().collect();
        let doubt =
            |dlq: &Dlq| Some(format!("{:?} ({})", dlq.name, dlq.unknown_depth.as_ref()?.why));
        let verdict = match &dlqs.iter().filter_map(doubt).collect::<Vec<_>>()[..] {
            [] => Verdict::Complete,
            doubts => Verdict::incomplete(
                format!("cannot count {}", doubts.join(", ")),
                "run the same command again once that has passed",
            ),
        };
        Ok(Listing { dlqs, verdict })
    }

    /// Returns `None` if the queue has just been deleted, or if only its name suggested a DLQ and
    /// consumers are at work on it.
    async fn listed(&self, all: &Configuration, queue: &Queue) -> Result<Option<Dlq>> {
        let health = self.health(queue).await;
        let consumers =
            if let Ok(Health::Up(count)) = &health { Some(count.consumers) } else { None };
        let standing = all.standing(queue, consumers);
        let depth = match health {
            _ if standing == Standing::Work => return Ok(None),
            Err(error) if is_missing(&error) => return Ok(None),
            Err(error) if code(&error).is_some() => {
                Err(UnknownDepth { at_least: 0, why: cause(&error) })
            }
            health => self.depth(queue, health.doing("count", &queue.name)?).await,
        };
        Ok(Some(Dlq {
            is_guess: standing == Standing::Guess,
            ..summarise(queue, depth, Some(all))
        }))
    }

    pub(super) async fn role(&self, name: &str) -> Result<Role> {
        let (count, queue) = self.look_up(name).await;
        let count = match count {
            Ok(count) => count,
            // Nothing is known against a queue that is down, and no run can read it.
            Err(error) if is_down(&error) => return Ok(Role::Dlq),
            // An exclusive queue is one connection's own.
            Err(error) if code(&error) == Some(RESOURCE_LOCKED) => {
                return Ok(Role::Work { dlq: None });
            }
            Err(error) => return Err(self.count_failure("read", name, &error)),
        };
        let by_consumers = if count.consumers > 0 { Role::Work { dlq: None } } else { Role::Dlq };
        let Ok(queue) = queue else {
            return Ok(if naming::stem(name).is_some() { Role::Dlq } else { by_consumers });
        };
        let is_named = Named::of(name, |_| false) == Named::Dlq { group: None };
        if is_named && queue.dead_letter_exchange().is_none() {
            return Ok(Role::Dlq);
        }
        let all = self.recent_configuration().await?;
        if let Some(next) = all.after_delay(name).next() {
            return Ok(Role::Delay { next: Some(next.into()) });
        }
        if all.returns_by_key(&queue) {
            return Ok(Role::Delay { next: None });
        }
        match all.standing(&queue, Some(count.consumers)) {
            Standing::Dlq => return Ok(Role::Dlq),
            Standing::Guess if count.consumers > 0 => return Ok(Role::Dlq),
            Standing::Guess | Standing::Work => {}
        }
        let own = all.dlqs().iter().find(|(_, groups)| groups.contains(name));
        let retries = all.dead_letter_queues(&queue).any(|next| all.is_delay_queue(next));
        Ok(match own {
            None if !retries => by_consumers,
            own => Role::Work { dlq: own.map(|(dlq, _)| dlq.into()) },
        })
    }

    pub(super) async fn describe(&self, name: &str) -> Result<Dlq> {
        let ((count, _), configuration) =
            tokio::join!(self.look_up(name), self.recent_configuration());
        let known = configuration.as_ref().ok().and_then(|all| Some((all, all.queues.get(name)?)));
        let queue = match (known, count) {
            (Some((_, queue)), _) => queue.clone(),
            // Only a classic queue says that it is down.
            (None, Err(error)) if is_down(&error) => Queue::guessed(name, QueueType::Classic),
            (None, Err(error)) => return Err(self.count_failure("read", name, &error)),
            (None, Ok(_)) => self.guess_queue(name).await?,
        };
        let health =
            self.health(&queue).await.map_err(|error| self.count_failure("read", name, &error))?;
        Ok(summarise(&queue, self.depth(&queue, health).await, known.map(|(all, _)| &**all)))
    }

    /// Returns the command that lifts a DLQ's delivery limit and its delayed retry.
    pub(super) async fn setup_command(&self, dlq: &str) -> String {
        let find = async || {
            let Ok(all) = self.configuration().await else { return BTreeSet::new() };
            all.dlqs_that_end_a_route().map(str::to_owned).collect()
        };
        let is_known = self.final_dlqs.get_or_init(find).await.contains(dlq);
        setup_command(dlq, is_known)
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
        let mut found: Vec<&str> = dlqs
            .iter()
            .filter(|(_, groups)| groups.contains(group))
            .map(|(dlq, _)| &**dlq)
            .collect();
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

    /// Returns the settings to read a queue by. Without the management API, they are the worst that
    /// the queue's type allows.
    pub(super) async fn settings_for_reading(&self, name: &str) -> Result<Queue> {
        let (count, queue) = self.look_up(name).await;
        count.map_err(|error| self.count_failure("read", name, &error))?;
        let unmanaged = match queue {
            Ok(queue) if queue.kind == QueueType::Other => {
                return Err(Error::refused(format!("cannot read {name:?}: its type is unknown")));
            }
            Ok(queue) => return Ok(queue),
            Err(error) => error,
        };
        tracing::debug!("{unmanaged}");
        let mut queue = self.guess_queue(name).await?;
        // A broker that does not say what this is gets the care due to both types.
        queue.auto_delete = match queue.kind {
            QueueType::Classic if self.speaks_amqp10() => {
                is_auto_delete(&self.dialer, &self.connection.endpoint, name).await.unwrap_or(true)
            }
            kind => matches!(kind, QueueType::Classic | QueueType::Other),
        };
        if matches!(queue.kind, QueueType::Quorum | QueueType::Other) {
            let Some(Limit(limit)) = self.options.delivery_limit else {
                return Err(Error::refused(format!(
                    "cannot read {name:?} safely: a quorum queue deletes a message that is read \
                     too often, and its delivery limit is unknown"
                ))
                .detail(unmanaged.message)
                .hint("give --management-url, or state the limit: --delivery-limit 20 (the default) or none"));
            };
            (queue.kind, queue.reported_delivery_limit) = (QueueType::Quorum, Some(json!(limit)));
        }
        Ok(queue)
    }

    pub(super) async fn guess_queue(&self, name: &str) -> Result<Queue> {
        let kind = self.probe_type(name).await?;
        Ok(Queue { version: self.connection.version(), ..Queue::guessed(name, kind) })
    }

    /// Asks for a consumer that no type of queue allows: a stream refuses it for having no
    /// prefetch, and the others, by name, for having an offset.
    async fn probe_type(&self, name: &str) -> Result<QueueType> {
        if self.connection.version() < Some((3, 10, 0)) {
            return Ok(QueueType::Other);
        }
        let mut arguments = FieldTable::default();
        arguments.insert("x-stream-offset".into(), AMQPValue::LongString("first".into()));
        let attempt = async {
            let (channel, options) =
                (self.connection.channel().await?, BasicConsumeOptions::default());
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

/// `setup` takes a queue for a work queue, unless it knows it as a DLQ or is told so.
fn setup_command(dlq: &str, is_known: bool) -> String {
    match is_known {
        true => format!("dlqctl setup {}", operand(dlq)),
        false => format!("dlqctl setup --dlq={} {}", shell_quote(dlq), operand(dlq)),
    }
}

fn summarise(queue: &Queue, depth: Result<u64, UnknownDepth>, all: Option<&Configuration>) -> Dlq {
    let groups = all.and_then(|all| all.dlqs().get(&queue.name));
    let senders = all.and_then(|all| all.routed_dlqs().get(&queue.name));
    let lifetime = match queue.kind {
        QueueType::Stream => queue.text("max-age").and_then(stream_age),
        _ => queue.limit("message-ttl").map(Duration::from_millis),
    };
    // A queue with `expires` is deleted whole once it has been unused for that long.
    let is_lasting = !queue.is_guessed && queue.limit("expires").is_none();
    let unless_set = if is_lasting { Retention::Forever } else { Retention::Unknown };
    Dlq {
        name: queue.name.clone(),
        kind: queue.kind.name().into(),
        depth: depth.as_ref().ok().copied(),
        unknown_depth: depth.err(),
        groups: groups.into_iter().flatten().cloned().collect(),
        // Dead-lettering takes a message's own TTL away, but a framework or an alternate exchange does not.
        may_have_own_ttls: senders.is_none_or(BTreeSet::is_empty)
            && queue.kind != QueueType::Stream,
        may_be_sampled: queue.kind == QueueType::Classic && !queue.is_guessed,
        retention: lifetime.map_or(unless_set, Retention::For),
        ..Dlq::default()
    }
}

/// Parses a number and one of the units `Y`, `M`, `D`, `h`, `m` and `s`.
fn stream_age(text: &str) -> Option<Duration> {
    const DAY: u64 = 86_400;
    let units = [('Y', 365 * DAY), ('M', 30 * DAY), ('D', DAY), ('h', 3600), ('m', 60), ('s', 1)];
    units.into_iter().find_map(|(unit, seconds)| {
        let count: u64 = text.strip_suffix(unit)?.parse().ok()?;
        Some(Duration::from_secs(count.checked_mul(seconds)?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::broker::rabbitmq::config::{Binding, Policies, Topology};

    #[test]
    fn consumers_that_could_not_be_counted_are_not_taken_for_none() {
        let to = |next| json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": next});
        let queues = [("work", to("siding")), ("siding", json!({}))]
            .map(|(name, arguments)| Queue { name: name.into(), arguments, ..Queue::default() });
        let bindings = queues.iter().map(|queue| Binding {
            source: String::new(),
            destination: queue.name.clone(),
            destination_type: "queue".into(),
            routing_key: queue.name.clone(),
            arguments: json!({}),
        });
        let policies = Policies::default();
        let topology = Topology::new(Vec::new(), bindings.collect(), &policies);
        let queues = queues.into_iter().map(|mut queue| {
            policies.apply(&mut queue);
            (queue.name.clone(), queue)
        });
        let all = Configuration { queues: queues.collect(), topology, ..Configuration::default() };
        assert_eq!(all.standing(&all.queues["siding"], Some(0)), Standing::Dlq);
        assert_eq!(all.standing(&all.queues["siding"], None), Standing::Guess);
    }
}
