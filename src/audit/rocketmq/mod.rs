//! Rules for RocketMQ's consumer groups and their DLQs.

use std::time::Duration;

use super::{Finding, Report, Route};
use crate::broker::rocketmq::config::{
    Configuration, DlqState, GroupSettings, SOUND_RETRIES, WriteOnlyBroker,
};
use crate::model::{Millis, rfc3339};
use crate::shell::shell_quote;
use crate::text::counted;

rules! {
    NO_RETRY_QUEUE: Error "rocketmq-no-retry-queue" "A group has no retry queue, so the broker drops the messages that it fails",
    NO_RETRIES: Warning "rocketmq-no-retries" "A group dead-letters a message on its first failure",
    MANY_RETRIES: Warning "rocketmq-many-retries" "A group retries so often that a failing message takes days to reach the DLQ",
    WRITE_ONLY: Warning "rocketmq-dlq-write-only" "A DLQ cannot be read, so its dead letters expire unseen",
    WRITE_ONLY_BROKER: Warning "rocketmq-broker-write-only" "A broker lets no topic be read, so its dead letters expire unseen",
    NEAR_EXPIRY: Warning "rocketmq-dlq-near-expiry" "Dead letters are in the last third of the broker's retention, or past it",
}

pub fn audit(configuration: &Configuration) -> Report {
    let Configuration { collected_at, groups, dlqs, unchecked, .. } = configuration;
    let of_groups = groups.iter().flat_map(|group| [no_retry_queue(group), retry_count(group)]);
    let of_dlqs =
        dlqs.iter().flat_map(|dlq| [write_only(dlq), near_expiry(dlq, dlqs, *collected_at)]);
    let mut findings: Vec<_> = of_groups.chain(of_dlqs).flatten().collect();
    // Neither `setup` nor `export` works on such a broker, and each fix must work on its own.
    let closed = &configuration.write_only_brokers;
    let opening = closed.iter().map(|broker| open(broker, &configuration.name_servers));
    let opening = opening.collect::<Vec<_>>().join(" && ");
    for finding in findings.iter_mut().filter(|_| !closed.is_empty()) {
        finding.fix = format!("{opening} && {}", finding.fix);
    }
    let shut_in = dlqs.iter().filter(|dlq| closed.iter().any(|broker| broker.name == dlq.broker));
    findings.extend(shut_in.map(|DlqState { name, broker, .. }| {
        let evidence = format!(
            "brokerPermission forbids reading on broker {broker}: nothing can export or resend from it"
        );
        WRITE_ONLY_BROKER.finding(name, evidence, &opening)
    }));
    let mut routes: Vec<_> = groups.iter().map(route).collect();
    routes.sort();
    routes.dedup();
    let out_of_scope =
        vec!["the maxReconsumeTimes of remoting clients, which overrides their group's".into()];
    Report { findings, routes, unchecked: unchecked.clone(), out_of_scope, ..Report::default() }
}

fn setup(group: &str) -> String {
    // The name of its DLQ stands for a group whose own would be taken for an option.
    let name = if group.starts_with('-') { &format!("%DLQ%{group}") } else { group };
    format!("dlqctl setup {}", shell_quote(name))
}

fn route(group: &GroupSettings) -> Route {
    let (to, label) = match group.retry_queues {
        1.. => (
            Some(group.dlq.clone()),
            format!("after {}", counted(group.retries, "retry", "retries")),
        ),
        _ => (None, "no retry queue".into()),
    };
    Route { from: group.name.clone(), to, label }
}

fn no_retry_queue(
    GroupSettings { name, broker, retry_queues, .. }: &GroupSettings,
) -> Option<Finding> {
    (*retry_queues <= 0).then(|| {
        let evidence = format!(
            "retryQueueNums is {retry_queues} on broker {broker}: it acknowledges a failed message \
             and neither retries nor dead-letters it"
        );
        NO_RETRY_QUEUE.finding(name, evidence, setup(name))
    })
}

fn retry_count(GroupSettings { name, broker, retries, .. }: &GroupSettings) -> Option<Finding> {
    let (rule, effect) = match retries {
        _ if SOUND_RETRIES.contains(retries) => return None,
        ..=0 => (NO_RETRIES, "any passing fault makes a dead letter"),
        _ => (MANY_RETRIES, "at the default delays, a failing message circles for days"),
    };
    Some(rule.finding(
        name,
        format!("retryMaxTimes is {retries} on broker {broker}: {effect}"),
        setup(name),
    ))
}

fn write_only(DlqState { name, group, broker, readable, .. }: &DlqState) -> Option<Finding> {
    (!readable).then(|| {
        let evidence =
            format!("it is write-only on broker {broker}: nothing can export or resend from it");
        WRITE_ONLY.finding(name, evidence, setup(group))
    })
}

fn open(broker: &WriteOnlyBroker, name_servers: &str) -> String {
    format!(
        "mqadmin updateBrokerConfig -n {} -b {} -k brokerPermission -v 6",
        shell_quote(name_servers),
        shell_quote(&broker.address)
    )
}

fn near_expiry(dlq: &DlqState, all: &[DlqState], now: Millis) -> Option<Finding> {
    let (oldest_at, retention) = (dlq.oldest_at?, dlq.retention?);
    let age = Duration::from_millis(now.checked_sub(oldest_at)?.try_into().ok()?);
    (age >= retention * 2 / 3).then(|| {
        let evidence = format!(
            "its oldest dead letter on broker {} was stored at {}, and may be deleted {} hours after that",
            dlq.broker,
            rfc3339(oldest_at),
            retention.as_secs() / 3600
        );
        let mut fix =
            format!("dlqctl export {} --incremental --out dead-letters", shell_quote(&dlq.name));
        if all.iter().any(|part| part.name == dlq.name && !part.readable) {
            fix = format!("{} && {fix}", setup(&dlq.group));
        }
        NEAR_EXPIRY.finding(&dlq.name, evidence, fix).advising(
            "this finding stays until the broker deletes them; ignore it once the export runs regularly",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::Rule;

    const HOUR: Millis = 3_600_000;

    fn audit_with(change: impl FnOnce(&mut GroupSettings, &mut DlqState)) -> Report {
        let mut group = GroupSettings {
            name: "billing".into(),
            dlq: "%DLQ%billing".into(),
            retries: 16,
            retry_queues: 1,
            ..GroupSettings::default()
        };
        let retention = Some(Duration::from_hours(72));
        let mut dlq = DlqState { readable: true, retention, ..DlqState::default() };
        change(&mut group, &mut dlq);
        audit(&Configuration {
            collected_at: 100 * HOUR,
            groups: vec![group],
            dlqs: vec![dlq],
            ..Configuration::default()
        })
    }

    #[track_caller]
    fn assert_finds(
        expected: Option<Rule>,
        change: impl FnOnce(&mut GroupSettings, &mut DlqState),
    ) {
        let found: Vec<_> =
            audit_with(change).findings.iter().map(|finding| finding.rule).collect();
        assert_eq!(found, Vec::from_iter(expected.map(|rule| rule.id)));
    }

    #[test]
    fn a_group_needs_a_retry_queue() {
        assert_finds(Some(NO_RETRY_QUEUE), |group, _| group.retry_queues = 0);
        assert_finds(None, |group, _| group.retry_queues = 1);
    }

    #[test]
    fn retry_counts_are_extreme_only_outside_the_sound_range() {
        for (retries, rule) in
            [(0, Some(NO_RETRIES)), (1, None), (50, None), (51, Some(MANY_RETRIES))]
        {
            assert_finds(rule, |group, _| group.retries = retries);
        }
    }

    #[test]
    fn a_dlq_must_be_readable() {
        assert_finds(Some(WRITE_ONLY), |_, dlq| dlq.readable = false);
        assert_finds(None, |_, dlq| dlq.readable = true);
    }

    #[test]
    fn expiry_is_near_in_the_last_third() {
        for (age, rule) in
            [(-1, None), (47, None), (48, Some(NEAR_EXPIRY)), (90, Some(NEAR_EXPIRY))]
        {
            assert_finds(rule, |_, dlq| dlq.oldest_at = Some((100 - age) * HOUR));
        }
    }

    #[test]
    fn the_graph_shows_where_failures_end() {
        assert_eq!(audit_with(|_, _| ()).routes[0].to.as_deref(), Some("%DLQ%billing"));
        assert_eq!(audit_with(|group, _| group.retry_queues = 0).routes[0].to, None);
    }
}
