//! RabbitMQ: dead-letter routes, the DLQs at their ends, and alternate exchanges.

mod alternates;
mod cycles;
mod dlqs;
mod fixes;
mod rules;
#[cfg(test)]
mod tests;

pub use rules::RULES;

use self::rules::{
    AT_MOST_ONCE, DLX_MISSING, DLX_UNBOUND, IGNORED_ARGUMENT, NACK_UNCOUNTED, NO_DLX,
};
use super::{Finding, Report, Route, Severity};
use crate::broker::rabbitmq::config::{Configuration, Queue, QueueType, is_wildcard};

const IGNORED_ARGUMENTS: [(&str, &str); 3] = [
    ("dead-letter-headers", "dead letters always keep all their headers"),
    ("dead-letter-headers-exclude", "dead letters always keep all their headers"),
    ("max-prefetch", "only a consumer's basic.qos limits prefetch"),
];

pub fn audit(configuration: &Configuration) -> Report {
    let mut report = Report::default();
    let dlqs = configuration.dlqs();
    for queue in configuration.queues.values() {
        report.findings.extend(ignored_arguments(queue));
        let groups = dlqs.get(queue.name.as_str());
        if let Some(groups) = groups {
            report.findings.extend(dlqs::check(configuration, queue, groups.first().copied()));
        }
        match queue.dead_letter_exchange() {
            Some(exchange) => follow(configuration, queue, exchange, &mut report),
            None if groups.is_none() && queue.kind != QueueType::Stream => {
                report.routes.push(Route::new(&queue.name, None, "no dead-letter exchange"));
                report.findings.extend(no_exchange(queue));
            }
            None => {}
        }
    }
    report.findings.extend(cycles::check(configuration));
    alternates::check(configuration, &mut report);
    report
}

fn exchange_name(name: &str) -> String {
    if name.is_empty() { "the default exchange".into() } else { format!("exchange {name:?}") }
}

/// A queue that lives only as long as its consumer is not meant to keep anything.
fn no_exchange(queue: &Queue) -> Option<Finding> {
    let temporary = queue.auto_delete || queue.exclusive == Some(true);
    let evidence = "it has no dead-letter exchange, so a message that is rejected, expires or passes a limit is deleted";
    (!temporary).then(|| NO_DLX.finding(&queue.name, evidence, fixes::setup(&queue.name)))
}

fn ignored_arguments(queue: &Queue) -> impl Iterator<Item = Finding> {
    let present = IGNORED_ARGUMENTS.iter().filter(|(key, _)| queue.argument(key).is_some());
    present.map(|(key, truth)| {
        let evidence = format!("the broker accepts x-{key} and ignores it: {truth}");
        let fix = format!("# remove x-{key} from the application's queue declaration");
        IGNORED_ARGUMENT.finding(&queue.name, evidence, fix)
    })
}

fn follow(configuration: &Configuration, queue: &Queue, exchange: &str, report: &mut Report) {
    let (topology, name) = (&configuration.topology, &queue.name);
    let via = format!("via {}", exchange_name(exchange));
    let reached = topology.dead_letter_queues(queue);
    report.routes.extend(reached.iter().map(|dlq| Route::new(name, Some(dlq), &via)));
    report.findings.extend(at_most_once(configuration, queue));
    report.findings.extend(nack_uncounted(configuration, queue));
    if !topology.has_exchange(exchange) {
        let evidence = format!(
            "its dead-letter exchange {exchange:?} does not exist, so its dead letters are dropped"
        );
        report.findings.push(DLX_MISSING.finding(name, evidence, fixes::setup(name)));
        report.routes.push(Route::new(name, None, format!("{via}, which is missing")));
        return;
    }
    let keys = topology.dead_letter_keys(queue);
    let Some(key) = keys.iter().find(|key| topology.may_drop(exchange, key.as_deref())) else {
        return;
    };
    let routed = topology.route(exchange, key.as_deref());
    let by_key = topology
        .exchanges
        .get(exchange)
        .is_none_or(|it| ["direct", "topic", "fanout"].contains(&it.kind.as_str()));
    if routed.uncertain && (key.is_some() || !by_key) {
        let what =
            format!("whether {} routes the dead letters of {name:?}", exchange_name(exchange));
        report.unchecked.push(format!("{what}: that depends on their headers, or on a plugin"));
        return;
    }
    if key.is_none() && configuration.is_wait_queue(queue) {
        let what =
            format!("whether {} routes what has waited in {name:?}", exchange_name(exchange));
        report
            .unchecked
            .push(format!("{what}: that depends on the keys that the messages came with"));
        return;
    }
    report.findings.push(unbound(configuration, queue, exchange, key.as_deref()));
    report.routes.push(Route::new(name, None, format!("{via}, which has no binding")));
}

fn unbound(
    configuration: &Configuration,
    queue: &Queue,
    exchange: &str,
    key: Option<&str>,
) -> Finding {
    let exact = key.filter(|key| !key.split('.').any(is_wildcard));
    let which = match (exact, key) {
        (Some(key), _) => format!("the key {key:?}"),
        (None, Some(pattern)) => format!("every key that matches {pattern:?}"),
        (None, None) => "every key that a publisher may use".into(),
    };
    let evidence = format!(
        "{} has no queue for {which}, so such dead letters are dropped",
        exchange_name(exchange)
    );
    let mut finding = DLX_UNBOUND.finding(&queue.name, evidence, fixes::setup(&queue.name));
    if exact.is_none()
        && (exchange.is_empty() || !configuration.topology.route(exchange, None).queues.is_empty())
    {
        finding.severity = Severity::Warning;
    }
    finding
}

fn nack_uncounted(configuration: &Configuration, queue: &Queue) -> Option<Finding> {
    let limit = queue.delivery_limit()?;
    let evidence = format!(
        "from RabbitMQ 4.3 on, basic.nack does not count against its delivery limit of {limit}, so a \
         consumer that requeues that way loops for ever"
    );
    let fix = "# have the consumer requeue with basic.reject, which counts";
    (queue.is_from_v4_3() && !configuration.is_wait_queue(queue))
        .then(|| NACK_UNCOUNTED.finding(&queue.name, evidence, fix))
}

fn at_most_once(configuration: &Configuration, queue: &Queue) -> Option<Finding> {
    if !queue.dead_letters_at_most_once() {
        return None;
    }
    let mut evidence = "it deletes a dead letter without waiting for a confirm, so one is lost whenever the DLQ is \
         unavailable; at-least-once needs both the strategy and overflow reject-publish".to_owned();
    let fix = match queue.argument("dead-letter-strategy").is_some_and(|it| it != "at-least-once") {
        true => "# remove x-dead-letter-strategy from the application's queue declaration".into(),
        false => fixes::set_policy(
            configuration,
            &configuration.policies.own_for_queue(queue).at_least_once(),
        ),
    };
    let severity = if queue.evicts_when_full() {
        evidence += ", which would make this queue refuse new messages when full";
        Severity::Info
    } else {
        AT_MOST_ONCE.severity
    };
    Some(Finding { severity, ..AT_MOST_ONCE.finding(&queue.name, evidence, fix) })
}
