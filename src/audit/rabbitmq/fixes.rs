//! Commands that mend a finding.

use serde_json::Value as Json;

use crate::broker::rabbitmq::config::{Configuration, Policy, Queue};
use crate::shell::shell_quote;

/// `--` keeps a name that starts with a dash from being read as a flag.
fn operand(name: &str) -> String {
    format!("{}{}", if name.starts_with('-') { "-- " } else { "" }, shell_quote(name))
}

pub fn setup(queue: &str) -> String {
    format!("dlqctl setup {}", operand(queue))
}

pub fn setup_with(option: &str, queue: &str) -> String {
    format!("dlqctl setup {option} {}", operand(queue))
}

pub fn set_policy(configuration: &Configuration, policy: &Policy) -> String {
    let definition = Json::from(policy.definition.clone()).to_string();
    let [vhost, name, pattern, definition] =
        [&configuration.vhost, &policy.name, &policy.pattern, &definition]
            .map(|word| shell_quote(word));
    format!(
        "rabbitmqctl set_policy --vhost={vhost} --apply-to {} --priority={} {name} {pattern} {definition}",
        policy.apply_to, policy.priority
    )
}

/// For what only a new DLQ can mend.
pub fn replace_dlq(dlq: &Queue, group: Option<&str>) -> String {
    const THEN: &str = "# then move the dead letters over and delete the old DLQ";
    match group {
        Some(group) => {
            let option = format!("--dlq={}", shell_quote(&format!("{}.kept", dlq.name)));
            format!("{} {THEN}", setup_with(&option, group))
        }
        None => {
            "# declare a durable queue without that setting, and bind it in this one's place".into()
        }
    }
}

/// Takes `keys` away from a DLQ, wherever they are set. `lift` edits the queue's policy.
pub fn unset(
    configuration: &Configuration,
    (dlq, group): (&Queue, Option<&str>),
    keys: &[&str],
    lift: impl Fn(Policy) -> Policy,
) -> String {
    let is_limit = |value: Option<&Json>| value.is_some_and(Json::is_u64);
    let operator = configuration.policies.operator_for(dlq);
    if keys.iter().any(|key| is_limit(dlq.argument(key))) {
        replace_dlq(dlq, group)
    } else if let Some(operator) = operator
        && keys.iter().any(|key| is_limit(operator.definition.get(*key)))
    {
        let own = Policy::own("queues", &dlq.name, Some(operator));
        let others: Vec<_> =
            own.definition.keys().filter(|key| !keys.contains(&key.as_str())).collect();
        // An operator policy can only hold limits, so one that is never reached stands for none.
        let own = if others.is_empty() {
            Policy { definition: Default::default(), ..own }.with("max-length", i64::MAX)
        } else {
            own.without(keys)
        };
        set_policy(configuration, &own).replacen("set_policy", "set_operator_policy", 1)
    } else {
        set_policy(configuration, &lift(configuration.policies.own_for_queue(dlq)))
    }
}
