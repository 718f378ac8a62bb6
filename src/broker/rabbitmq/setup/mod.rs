//! Giving a work queue safe dead-lettering, through policies, so that it need not be declared anew.
//!
//! What catches messages is created before what sends them there.

mod read_back;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value as Json, json};

use self::read_back::Goal;
use super::cluster::Cluster;
use super::topology::config::Configuration;
use super::topology::management::escape;
use super::topology::policy::Policy;
use super::topology::queue::{Queue, QueueType};
use super::topology::routing::{is_wildcard, topic_matches};
use crate::broker::{Change, SetupRequest};
use crate::error::{Error, Result};

/// What a policy written for work queues would do to a DLQ.
const HARMFUL_TO_A_DLQ: [&str; 11] = [
    "message-ttl",
    "expires",
    "max-length",
    "max-length-bytes",
    "delivery-limit",
    "dead-letter-exchange",
    "dead-letter-routing-key",
    "dead-letter-strategy",
    DELAYED_RETRY[0],
    DELAYED_RETRY[1],
    DELAYED_RETRY[2],
];
const DELAYED_RETRY: [&str; 3] = ["delayed-retry-type", "delayed-retry-min", "delayed-retry-max"];

pub async fn plan(cluster: &Arc<Cluster>, request: &SetupRequest) -> Result<Vec<Change>> {
    let now = cluster.configuration().await?;
    let Some(queue) = now.queues.get(&request.queue) else {
        return Err(Error::failed(format!(
            "cannot set up {:?}: there is no such queue",
            request.queue
        ))
        .hint("let the application declare it first, and check the vhost"));
    };
    let mut plan =
        Plan { cluster, now: &now, queue, request, changes: Vec::new(), goals: Vec::new() };
    if plan.is_for_a_dlq() {
        plan.dlq_alone()?;
    } else {
        plan.check()?;
        let exchange = plan.dead_lettering()?;
        plan.work_policy(exchange)?;
        if request.alternate_exchange {
            plan.alternate_exchanges()?;
        }
    }
    let Plan { mut changes, goals, .. } = plan;
    let verify = read_back::verify(cluster.clone(), goals);
    match changes.pop() {
        None => verify.await?,
        Some(last) => changes.push(Change::new(last.description.clone(), async {
            last.apply().await?;
            verify.await
        })),
    }
    Ok(changes)
}

struct Plan<'a> {
    cluster: &'a Cluster,
    now: &'a Configuration,
    queue: &'a Queue,
    request: &'a SetupRequest,
    changes: Vec<Change>,
    goals: Vec<Goal>,
}

impl<'a> Plan<'a> {
    fn impossible(&self, why: impl std::fmt::Display) -> Error {
        Error::usage(format!("cannot set up {:?}: {why}", self.queue.name))
    }

    fn fixed_by_argument(&self, key: &str) -> Error {
        self.impossible(format!(
            "its argument x-{key} stands in the way, and no policy overrides it"
        ))
        .hint("have the application declare the queue without that argument")
    }

    fn has_options_for_a_work_queue(&self) -> bool {
        let SetupRequest { queue, dlq, max_attempts, retry, alternate_exchange } = self.request;
        dlq.as_ref().is_some_and(|dlq| dlq != queue)
            || max_attempts.is_some()
            || retry.is_some()
            || *alternate_exchange
    }

    fn is_for_a_dlq(&self) -> bool {
        let name = &self.queue.name;
        !self.has_options_for_a_work_queue()
            && (self.request.dlq.is_some()
                || self.now.dlqs_that_end_a_route().any(|dlq| dlq == name))
    }

    /// Makes the queue itself safe to read.
    fn dlq_alone(&mut self) -> Result<()> {
        if let Some(obstacle) = self.now.obstacle_to_lifting(self.queue) {
            return Err(self.impossible(obstacle).hint(
                "`dlqctl audit` prints the way round it; `dlqctl export --remove` empties the DLQ first",
            ));
        }
        self.dlq(&self.queue.name);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let kind = self.queue.kind;
        if ![QueueType::Classic, QueueType::Quorum].contains(&kind) {
            return Err(self.impossible("only classic and quorum queues dead-letter"));
        }
        if self.now.is_wait_queue(self.queue) {
            return Err(self
                .impossible("messages only wait in it")
                .hint("set up the queue that it feeds"));
        }
        if self.request.max_attempts.is_some() && kind != QueueType::Quorum {
            return Err(self
                .impossible("only a quorum queue counts deliveries")
                .hint("leave out --max-attempts"));
        }
        if self.request.dlq.as_ref() == Some(&self.queue.name) {
            return Err(self.impossible("a queue cannot be its own DLQ"));
        }
        if self.queue.name.len() > 230
            || self.request.dlq.as_ref().is_some_and(|dlq| dlq.len() > 230)
        {
            return Err(self.impossible("the names made from it would be longer than 255 bytes"));
        }
        Ok(())
    }

    /// Plans the way to the DLQ, and returns the exchange that it starts at.
    fn dead_lettering(&mut self) -> Result<String> {
        let (name, present) = (&self.queue.name, self.queue.dead_letter_exchange());
        let dlqs = self.present_dlqs();
        let has_the_dlq = self.request.dlq.as_ref().is_none_or(|dlq| dlqs.contains(dlq.as_str()));
        if let Some(present) = present
            && self.request.retry.is_none()
            && !dlqs.is_empty()
            && has_the_dlq
            && self.every_key_is_routed(present)
        {
            dlqs.iter().for_each(|dlq| self.dlq(dlq));
            return Ok(present.into());
        }
        let retries = self.now.dead_letter_queues(self.queue).any(|it| self.now.is_wait_queue(it));
        if let Some(present) = present.filter(|_| retries && self.request.retry.is_none()) {
            let why = "it has a retry loop, and a DLQ beside that would get a copy of every retry";
            return self
                .request
                .dlq
                .as_ref()
                .map_or(Ok(present.into()), |_| Err(self.impossible(why)));
        }
        let dlq = self.request.dlq.clone().or(dlqs.first().map(|dlq| (*dlq).to_owned()));
        let fixed = self.queue.argument("dead-letter-exchange").and_then(Json::as_str);
        if let Some(fixed) = fixed {
            return self.behind_fixed_exchange(fixed, dlq).map(|()| fixed.into());
        }
        let (exchange, dlq) = (format!("{name}.dlx"), dlq.unwrap_or(format!("{name}.dlq")));
        self.dlq(&dlq);
        self.fanout_to(&exchange, &dlq)?;
        match self.request.retry {
            Some(delay) => self.retry_loop(delay, &exchange),
            None => Ok(exchange),
        }
    }

    fn present_dlqs(&self) -> BTreeSet<&'a str> {
        let now = self.now;
        let reached = now.dead_letter_queues(self.queue);
        let dlqs = reached.filter(|dlq| dlq.name != self.queue.name && !now.is_wait_queue(dlq));
        dlqs.map(|dlq| dlq.name.as_str()).collect()
    }

    fn every_key_is_routed(&self, exchange: &str) -> bool {
        let topology = &self.now.topology;
        topology.dead_letter_keys(self.queue).iter().all(|key| {
            !topology.may_drop(exchange, key.as_deref())
                && !topology
                    .route(exchange, key.as_deref())
                    .queues
                    .contains(self.queue.name.as_str())
        })
    }

    fn behind_fixed_exchange(&mut self, exchange: &str, dlq: Option<String>) -> Result<()> {
        let fixed = self.fixed_by_argument("dead-letter-exchange");
        let topology = &self.now.topology;
        if self.request.retry.is_some()
            || topology.dead_letter_queues(self.queue).contains(self.queue.name.as_str())
        {
            return Err(fixed);
        }
        if exchange.is_empty() {
            let key = self
                .queue
                .dead_letter_key()
                .filter(|key| dlq.as_deref().is_none_or(|dlq| dlq == *key));
            return key.map(|key| self.dlq(key)).ok_or(fixed);
        }
        let dlq = dlq.unwrap_or(format!("{}.dlq", self.queue.name));
        self.dlq(&dlq);
        let kind = topology.exchanges.get(exchange).map_or("fanout", |found| found.kind.as_str());
        if kind == "fanout" {
            self.takes_no_other_queues_letters(exchange, "#")?;
            return self.fanout_to(exchange, &dlq);
        }
        let mut keys = topology.dead_letter_keys(self.queue);
        keys.retain(|key| {
            self.request.dlq.is_some() || topology.may_drop(exchange, key.as_deref())
        });
        for key in keys {
            let key = match (kind, key) {
                ("topic", key) => key.unwrap_or("#".into()),
                ("direct", Some(key)) if !key.split('.').any(is_wildcard) => key,
                _ => return Err(fixed),
            };
            self.takes_no_other_queues_letters(exchange, &key)?;
            self.bind(exchange, &dlq, &key, json!({}));
        }
        Ok(())
    }

    /// A dead letter that is in two DLQs can be redriven twice.
    fn takes_no_other_queues_letters(&self, exchange: &str, pattern: &str) -> Result<()> {
        let topology = &self.now.topology;
        let copied = |key: &Option<String>| {
            key.as_deref().is_none_or(|key| topic_matches(pattern, key))
                && !topology.route(exchange, key.as_deref()).queues.is_empty()
        };
        let shares = |other: &&Queue| {
            other.name != self.queue.name
                && other.dead_letter_exchange() == Some(exchange)
                && topology.dead_letter_keys(other).iter().any(copied)
        };
        self.now.queues.values().find(shares).map_or(Ok(()), |other| {
            let why = format!("its DLQ would also get the dead letters of {:?}", other.name);
            Err(self.impossible(why).hint("give the queue a dead-letter routing key of its own"))
        })
    }

    /// Only rejected messages go round. The broker drops a message that would go round for any
    /// other reason, so those go to the DLQ.
    fn retry_loop(&mut self, delay: Duration, to_dlq: &str) -> Result<String> {
        let name = &self.queue.name;
        let (retry, requeue) = (format!("{name}.retry"), format!("{name}.requeue"));
        self.fanout_to(&requeue, name)?;
        let wait = self.now.queues.get(&retry);
        let kind = wait.map_or(self.queue.kind, |wait| wait.kind);
        let policy = self.now.policies.own_for_new_queue(&retry, kind).without(&HARMFUL_TO_A_DLQ);
        let policy = policy
            .with("message-ttl", delay.as_millis() as u64)
            .with("dead-letter-exchange", requeue);
        self.put_policy(
            if kind == QueueType::Quorum { policy.at_least_once() } else { policy },
            &retry,
        );
        if wait.is_none() {
            self.create_queue(
                &retry,
                json!({}),
                "where rejected messages wait, as often as they are rejected",
            );
        }
        self.exchange(&retry, "headers", json!({ "alternate-exchange": to_dlq }))?;
        let reason =
            if self.queue.is_before_v4() { "x-first-death-reason" } else { "x-last-death-reason" };
        self.bind(&retry, &retry, "", json!({ "x-match": "all-with-x", reason: "rejected" }));
        Ok(retry)
    }

    fn work_policy(&mut self, exchange: String) -> Result<()> {
        let queue = self.queue;
        let before = self.now.policies.own_for_queue(queue);
        let mut policy = before.clone();
        if queue.dead_letter_exchange() != Some(&exchange) {
            policy =
                policy.with("dead-letter-exchange", exchange).without(&["dead-letter-routing-key"]);
        }
        // At-least-once needs reject-publish, which would change what a full queue does.
        if queue.dead_letters_at_most_once() && !queue.evicts_when_full() {
            policy = policy.at_least_once();
        }
        if let Some(limit) = self.request.max_attempts.map(|attempts| u64::from(attempts) - 1) {
            if queue
                .argument("delivery-limit")
                .and_then(Json::as_u64)
                .is_some_and(|own| own < limit)
            {
                return Err(self.fixed_by_argument("delivery-limit"));
            }
            policy = policy.with("delivery-limit", limit);
        }
        if policy != before {
            self.put_policy(policy, &queue.name);
        }
        if self.request.max_attempts.is_some()
            && queue.is_from_v4_3()
            && let Some(change) = self.changes.last_mut()
        {
            change.description +=
                "; this broker counts basic.reject and crashes as attempts, but not basic.nack";
        }
        Ok(())
    }

    fn alternate_exchanges(&mut self) -> Result<()> {
        let topology = &self.now.topology;
        let sources = topology.bindings_to(&self.queue.name).iter().map(|binding| &binding.source);
        let own = format!("{}.requeue", self.queue.name);
        let sources: BTreeSet<_> = sources.filter(|source| **source != own).collect();
        if sources.is_empty() {
            return Err(self
                .impossible("it is bound only to the default exchange, which can have no alternate")
                .hint("leave out --alternate-exchange"));
        }
        for source in sources.into_iter().filter_map(|name| topology.exchanges.get(name)) {
            let name = format!("{}.unroutable", source.name.trim_start_matches("amq."));
            let alternate = source.alternate.as_ref().unwrap_or(&name);
            let caught = topology.route(alternate, None);
            let takes_all = topology.exchanges.get(alternate).is_none_or(|it| it.kind == "fanout");
            if caught.queues.is_empty() || (takes_all && !caught.certain) {
                self.dlq(&name);
                self.fanout_to(alternate, &name)?;
            }
            if source.alternate.is_none() {
                let policy = self.now.policies.own_for_exchange(source);
                self.put_policy(policy.with("alternate-exchange", name), &source.name);
            }
        }
        Ok(())
    }

    /// Creates the DLQ, or lifts its delivery limit and its delayed retry.
    fn dlq(&mut self, name: &str) {
        let can_lift = !self.queue.is_before_v4();
        if let Some(present) = self.now.queues.get(name) {
            if (present.delivery_limit().is_some() || present.delays_returns())
                && self.now.obstacle_to_lifting(present).is_none()
            {
                let policy = self.now.policies.own_for_queue(present);
                let mut lifted = match can_lift {
                    true => policy.with("delivery-limit", -1).without(&DELAYED_RETRY),
                    false => policy.without(&["delivery-limit"]),
                };
                if present.delays_returns() && present.argument(DELAYED_RETRY[0]).is_some() {
                    lifted = lifted.with(DELAYED_RETRY[0], "disabled");
                }
                self.put_policy(lifted, name);
                self.goals.push(Goal::SafeToRead(name.into()));
            }
            return;
        }
        self.goals.push(Goal::SafeToRead(name.into()));
        let kind = self.queue.kind;
        let inherited = self.now.policies.own_for_new_queue(name, kind);
        if HARMFUL_TO_A_DLQ.iter().any(|key| inherited.definition.contains_key(*key)) {
            self.put_policy(inherited.without(&HARMFUL_TO_A_DLQ), name);
        }
        let unlimited = kind == QueueType::Quorum && can_lift;
        let arguments = if unlimited { json!({ "x-delivery-limit": -1 }) } else { json!({}) };
        self.create_queue(name, arguments, "no delivery limit");
    }

    fn create_queue(&mut self, name: &str, mut arguments: Json, purpose: &str) {
        let kind = self.queue.kind.name();
        arguments["x-queue-type"] = kind.into();
        let body = json!({ "durable": true, "arguments": arguments });
        self.put(format!("create queue {name:?} ({kind}, {purpose})"), "queues", name, body);
    }

    fn fanout_to(&mut self, exchange: &str, queue: &str) -> Result<()> {
        self.exchange(exchange, "fanout", json!({}))?;
        self.bind(exchange, queue, "", json!({}));
        Ok(())
    }

    fn exchange(&mut self, name: &str, kind: &str, arguments: Json) -> Result<()> {
        match self.now.topology.exchanges.get(name) {
            Some(present) if present.kind == kind => {}
            Some(present) => {
                let why =
                    format!("exchange {name:?} exists as {}, and {kind} is needed", present.kind);
                return Err(self.impossible(why));
            }
            None => {
                let body = json!({ "type": kind, "durable": true, "arguments": arguments });
                self.put(format!("create exchange {name:?} ({kind})"), "exchanges", name, body);
            }
        }
        Ok(())
    }

    fn bind(&mut self, exchange: &str, queue: &str, key: &str, arguments: Json) {
        let mut present = self.now.topology.bindings_to(queue).iter();
        if !present.any(|binding| binding.source == exchange && binding.routing_key == key) {
            let path = format!("/e/{}/q/{}", escape(exchange), escape(queue));
            let body = json!({ "routing_key": key, "arguments": arguments });
            let with_key =
                if key.is_empty() { String::new() } else { format!(" with key {key:?}") };
            let mut description =
                format!("bind queue {queue:?} to exchange {exchange:?}{with_key}");
            let beside = self.now.topology.bound(exchange, key, &Default::default()).queues;
            if !beside.is_empty() {
                description += &format!("; {beside:?} will get a copy too");
            }
            self.change(description, Method::POST, "bindings", path, body);
        }
    }

    fn put_policy(&mut self, policy: Policy, subject: &str) {
        self.goals.push(Goal::Policy(subject.into(), policy.clone()));
        if self.now.policies.named(Some(&policy.name)) != Some(&policy) {
            let definition = Json::from(policy.definition.clone());
            let description =
                format!("set policy {:?} on {subject:?} alone: {definition}", policy.name);
            self.put(description, "policies", &policy.name, json!(policy));
        }
    }

    fn put(&mut self, description: String, kind: &'static str, name: &str, body: Json) {
        self.change(description, Method::PUT, kind, format!("/{}", escape(name)), body);
    }

    fn change(
        &mut self,
        description: String,
        method: Method,
        kind: &'static str,
        path: String,
        body: Json,
    ) {
        let management = self.cluster.management.clone();
        let action = async move { management.write(method, kind, &path, &body).await };
        self.changes.push(Change::new(description, action));
    }
}
