//! Commands that mend a finding.

use serde_json::{Value as Json, json};

use crate::broker::rabbitmq::config::{Configuration, Policy, Queue};
use crate::broker::rabbitmq::{escape, setup_command};
use crate::shell::{operand, shell_quote};

pub fn setup(queue: &str) -> String {
    format!("dlqctl setup {}", operand(queue))
}

pub fn setup_with(option: &str, queue: &str) -> String {
    format!("dlqctl setup {option} {}", operand(queue))
}

pub fn set_policy(configuration: &Configuration, policy: &Policy) -> String {
    put(configuration, "policies", policy)
}

/// It uses the management API, since a hosted broker has no `rabbitmqctl`. curl asks for the password.
fn put(configuration: &Configuration, kind: &str, policy: &Policy) -> String {
    let Configuration { management_url, user, vhost, .. } = configuration;
    let url = format!("{management_url}/api/{kind}/{}/{}", escape(vhost), escape(&policy.name));
    let [user, url, body] = [user, &url, &json!(policy).to_string()].map(|word| shell_quote(word));
    format!("curl --fail --user {user} -X PUT {url} -H content-type:application/json -d {body}")
}

/// Makes a DLQ safe to read, unless an argument or an operator policy sets one of `keys`.
pub fn lift(
    configuration: &Configuration,
    (dlq, group): (&Queue, Option<&str>),
    keys: &[&str],
) -> String {
    if configuration.obstacle_to_lifting(dlq).is_none() {
        setup_command(&dlq.name, dlq.dead_letter_exchange().is_none())
    } else if dlq.argument("delivery-limit").is_some_and(|it| it.is_u64() || dlq.is_before_v4()) {
        replace_dlq(dlq, group)
    } else {
        unset(configuration, (dlq, group), keys)
    }
}

/// Returns the fix for a fault that only a new DLQ can mend.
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

/// Takes `keys` away from a DLQ, wherever they are set.
pub fn unset(
    configuration: &Configuration,
    (dlq, group): (&Queue, Option<&str>),
    keys: &[&str],
) -> String {
    let is_limit = |value: Option<&Json>| value.is_some_and(Json::is_u64);
    let operator = configuration.policies.operator_for(dlq);
    if keys.iter().any(|key| is_limit(dlq.argument(key))) {
        replace_dlq(dlq, group)
    } else if let Some(operator) = operator
        && keys.iter().any(|key| is_limit(operator.definition.get(*key)))
    {
        let own = configuration.policies.own_for(&dlq.name, dlq.kind, Some(operator));
        let others: Vec<_> =
            own.definition.keys().filter(|key| !keys.contains(&key.as_str())).collect();
        // An operator policy can only hold limits, so one that is never reached stands for none.
        let own = if others.is_empty() {
            Policy { definition: Default::default(), ..own }.with("max-length", i64::MAX)
        } else {
            own.without(keys)
        };
        put(configuration, "operator-policies", &own)
    } else {
        set_policy(configuration, &configuration.policies.own_for_queue(dlq).without(keys))
    }
}
