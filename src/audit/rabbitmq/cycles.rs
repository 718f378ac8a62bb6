//! Dead-letter routes that lead back to where they began.
//!
//! The broker lets a message go round only if a consumer rejected it on the way; else it drops it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::fixes;
use super::rules::{CYCLE_DROPS, FEEDS_ITSELF, RETRY_LOOP};
use crate::audit::{Finding, Severity};
use crate::broker::rabbitmq::config::{Configuration, Queue};

/// From each queue to the next ones, and whether every dead letter with some key takes that hop.
type Hops<'a> = HashMap<&'a str, BTreeMap<&'a str, bool>>;

pub fn check(configuration: &Configuration) -> Vec<Finding> {
    let queues = &configuration.queues;
    let hops: Hops = queues
        .values()
        .map(|queue| (queue.name.as_str(), hops_from(configuration, queue)))
        .collect();
    let finding = |queue: &Queue| {
        let cycle = shortest_cycle(&hops, &queue.name)?;
        let next = cycle.iter().cycle().skip(1);
        let certain = cycle.iter().zip(next).all(|(from, to)| hops[from][to]);
        let members: Vec<&Queue> = cycle.iter().filter_map(|name| queues.get(*name)).collect();
        judge(configuration, &members, certain)
    };
    queues.values().filter_map(finding).collect()
}

fn hops_from<'a>(configuration: &'a Configuration, queue: &Queue) -> BTreeMap<&'a str, bool> {
    let mut hops = BTreeMap::new();
    if let Some(exchange) = queue.dead_letter_exchange() {
        for key in configuration.topology.dead_letter_keys(queue) {
            let routed = configuration.topology.route(exchange, key.as_deref());
            for next in routed.queues {
                *hops.entry(next).or_default() |= !routed.uncertain;
            }
        }
    }
    hops
}

/// Returns the queues on the shortest cycle through `start`, beginning with `start`.
fn shortest_cycle<'a>(hops: &Hops<'a>, start: &str) -> Option<Vec<&'a str>> {
    let (&start, _) = hops.get_key_value(start)?;
    let mut came_from = HashMap::new();
    let mut waiting = VecDeque::from([start]);
    while let Some(name) = waiting.pop_front() {
        let Some(onward) = hops.get(name) else { continue };
        if onward.contains_key(start) {
            let back = std::iter::successors(Some(name), |name| came_from.get(name).copied());
            return Some(back.collect::<Vec<_>>().into_iter().rev().collect());
        }
        for &next in onward.keys() {
            came_from.entry(next).or_insert_with(|| {
                waiting.push_back(next);
                name
            });
        }
    }
    None
}

/// Returns the finding for the first of `members`, if it is where the cycle should be mended.
fn judge(configuration: &Configuration, members: &[&Queue], certain: bool) -> Option<Finding> {
    let (queue, others) = members.split_first()?;
    let name = &queue.name;
    let path: Vec<String> =
        members.iter().chain([queue]).map(|member| format!("{:?}", member.name)).collect();
    let path = path.join(" -> ");
    let waits = |member: &&Queue| {
        member.limit("message-ttl").is_some() || configuration.is_wait_queue(member)
    };
    if !members.iter().any(waits) {
        let evidence =
            format!("{path} has no delay, so a message that is always rejected loops without end");
        let severity = if others.is_empty() { Severity::Error } else { Severity::Warning };
        return certain.then(|| Finding {
            severity,
            ..FEEDS_ITSELF.finding(name, evidence, fixes::setup(name))
        });
    }
    if !others.iter().all(waits) {
        return None;
    }
    let dropping = |what: &str, severity| {
        let evidence =
            format!("the broker drops a message that {what} here and goes round {path} unrejected");
        let fix = fixes::setup_with("--retry 30s", name);
        Finding { severity, ..CYCLE_DROPS.finding(name, evidence, fix) }
    };
    Some(match certain {
        true if waits(queue) && !configuration.is_wait_queue(queue) => {
            dropping("expires", Severity::Error)
        }
        true if waits(queue) && others.iter().all(|other| configuration.is_wait_queue(other)) => {
            dropping("expires", Severity::Error)
        }
        _ if configuration.is_wait_queue(queue) => return None,
        true if queue.evicts_when_full() => dropping("is evicted", Severity::Warning),
        true if queue.delivery_limit().is_some() => {
            dropping("passes the delivery limit", Severity::Warning)
        }
        _ => RETRY_LOOP.finding(
            name,
            format!("{path} retries a rejected message until the consumer stops rejecting it"),
            "# have the consumer park a message once its x-death count is high",
        ),
    })
}
