//! A queue's settings, with its arguments and policies merged as the broker merges them.

use serde::Deserialize;
use serde_json::Value as Json;

use crate::broker::rabbitmq::amqp091::frames::Version;

/// What a quorum queue gets from RabbitMQ 4.0 on, unless something sets another.
const DEFAULT_DELIVERY_LIMIT: u64 = 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QueueType {
    #[default]
    Classic,
    Quorum,
    Stream,
    #[serde(other)]
    Other,
}

impl QueueType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Quorum => "quorum",
            Self::Stream => "stream",
            Self::Other => "other",
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Queue {
    pub name: String,
    #[serde(rename = "type", default)]
    pub kind: QueueType,
    pub durable: bool,
    pub auto_delete: bool,
    pub exclusive: Option<bool>,
    pub arguments: Json,
    pub policy: Option<String>,
    /// The queue's policy and operator policy, merged.
    #[serde(rename = "effective_policy_definition")]
    pub definition: Option<Json>,
    #[serde(rename = "delivery_limit")]
    pub reported_delivery_limit: Option<Json>,
    pub state: Option<String>,
    /// The nodes that have a replica.
    #[serde(default)]
    pub members: Vec<String>,
    /// The totals come only on request, and are current only on a classic queue.
    pub messages: Option<u64>,
    #[serde(rename = "messages_unacknowledged")]
    pub held: Option<u64>,
    /// The broker's version, unless the broker is not RabbitMQ.
    #[serde(skip)]
    pub version: Option<Version>,
    /// The management API did not answer, so all but the name and the type is a guess.
    #[serde(skip)]
    pub is_guessed: bool,
}

impl Queue {
    pub fn guessed(name: &str, kind: QueueType) -> Self {
        Self { name: name.into(), kind, is_guessed: true, ..Self::default() }
    }

    pub fn is_before_v4(&self) -> bool {
        self.version.is_some_and(|version| version < (4, 0, 0))
    }

    pub fn is_from_v4_3(&self) -> bool {
        self.version >= Some((4, 3, 0))
    }

    /// Returns why the queue is down, in words that complete "the queue is down: …".
    pub fn why_down(&self) -> Option<String> {
        match self.state.as_deref()? {
            "running" | "idle" | "flow" | "live" => None,
            "down" => Some("its node is down".into()),
            "minority" => Some("most of its nodes are down".into()),
            other => Some(format!("its state is {other:?}")),
        }
    }

    /// Returns whether it hides a message that was handed back, and leaves it out of its count
    /// meanwhile.
    pub fn delays_returns(&self) -> bool {
        const KEY: &str = "delayed-retry-type";
        let setting = self.by_policy(KEY).or(self.argument(KEY));
        self.kind == QueueType::Quorum
            && self.is_from_v4_3()
            && setting.is_some_and(|setting| setting != "disabled")
    }

    pub fn has_single_active_consumer(&self) -> bool {
        self.argument("single-active-consumer") == Some(&Json::Bool(true))
    }

    pub fn argument(&self, key: &str) -> Option<&Json> {
        self.arguments.get(format!("x-{key}"))
    }

    pub fn by_policy(&self, key: &str) -> Option<&Json> {
        self.definition.as_ref()?.get(key)
    }

    /// Returns a setting that is text. The argument wins, except for a quorum queue's overflow.
    pub fn text(&self, key: &str) -> Option<&str> {
        let (argument, policy) = (self.argument(key), self.by_policy(key));
        let policy_wins = key == "overflow" && self.kind == QueueType::Quorum;
        if policy_wins { policy.or(argument) } else { argument.or(policy) }?.as_str()
    }

    /// Returns a setting that is a limit. The lowest wins, and a negative one sets none.
    pub fn limit(&self, key: &str) -> Option<u64> {
        [self.argument(key), self.by_policy(key)]
            .into_iter()
            .flatten()
            .filter_map(Json::as_u64)
            .min()
    }

    /// Returns how often a message can be handed back before the queue drops it.
    pub fn delivery_limit(&self) -> Option<u64> {
        const KEY: &str = "delivery-limit";
        if self.kind != QueueType::Quorum {
            return None;
        }
        if let Some(reported) = &self.reported_delivery_limit {
            return reported.as_u64();
        }
        let negative = |value: Option<&Json>| value.and_then(Json::as_i64).is_some_and(|n| n < 0);
        match (self.is_before_v4(), negative(self.argument(KEY))) {
            // 3.x takes -1 as a limit that the first hand-back exceeds.
            (true, true) => Some(0),
            (true, false) => self.limit(KEY),
            (false, lifted) if lifted || negative(self.by_policy(KEY)) => self.limit(KEY),
            (false, _) => self.limit(KEY).or(Some(DEFAULT_DELIVERY_LIMIT)),
        }
    }

    pub fn dead_letter_exchange(&self) -> Option<&str> {
        self.text("dead-letter-exchange").filter(|_| self.kind != QueueType::Stream)
    }

    pub fn dead_letter_key(&self) -> Option<&str> {
        self.text("dead-letter-routing-key")
    }

    /// Returns whether it is a quorum queue that forgets a dead letter before the DLQ has confirmed
    /// it.
    pub fn dead_letters_at_most_once(&self) -> bool {
        let careful =
            self.text("dead-letter-strategy") == Some("at-least-once") && self.rejects_when_full();
        self.kind == QueueType::Quorum && !careful
    }

    pub fn is_capped(&self) -> bool {
        self.limit("max-length").or(self.limit("max-length-bytes")).is_some()
    }

    pub fn evicts_when_full(&self) -> bool {
        self.is_capped() && !self.rejects_when_full()
    }

    /// Returns whether it refuses new messages when full, and does not drop old ones.
    pub fn rejects_when_full(&self) -> bool {
        self.text("overflow").is_some_and(|overflow| overflow.starts_with("reject-publish"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::broker::rabbitmq::config::{Policies, Policy};

    fn quorum(argument: Option<i64>, policy: Option<i64>, operator: Option<i64>) -> Queue {
        let table = |key: &str, limit: Option<i64>| limit.map_or(json!({}), |n| json!({ key: n }));
        let named = |limit| Policy {
            name: "p".into(),
            apply_to: "quorum_queues".into(),
            definition: serde_json::from_value(table("delivery-limit", limit)).unwrap(),
            ..Policy::default()
        };
        let mut queue = Queue {
            kind: QueueType::Quorum,
            arguments: table("x-delivery-limit", argument),
            policy: Some("p".into()),
            ..Queue::default()
        };
        Policies::new(vec![named(policy)], vec![named(operator)], None).apply(&mut queue);
        queue
    }

    #[test]
    fn any_delivery_limit_beats_none_and_the_lowest_wins() {
        assert_eq!(quorum(None, None, None).delivery_limit(), Some(20));
        assert_eq!(quorum(None, Some(-1), None).delivery_limit(), None);
        assert_eq!(quorum(Some(5), Some(-1), None).delivery_limit(), Some(5));
        assert_eq!(quorum(Some(-1), Some(7), None).delivery_limit(), Some(7));
        assert_eq!(quorum(Some(50), Some(7), Some(8)).delivery_limit(), Some(7));
        assert_eq!(quorum(None, Some(-1), Some(9)).delivery_limit(), Some(9));
    }

    #[test]
    fn version_3_has_no_default_limit_and_no_way_to_lift_one() {
        let old = |argument| Queue { version: Some((3, 13, 7)), ..quorum(argument, None, None) };
        assert_eq!(old(None).delivery_limit(), None);
        assert_eq!(old(Some(-1)).delivery_limit(), Some(0));
    }

    #[test]
    fn an_argument_wins_key_by_key() {
        let queue = Queue {
            arguments: json!({"x-dead-letter-exchange": "mine"}),
            definition: Some(json!({"dead-letter-exchange": "x", "dead-letter-routing-key": "k"})),
            ..Queue::default()
        };
        assert_eq!(
            (queue.dead_letter_exchange(), queue.dead_letter_key()),
            (Some("mine"), Some("k"))
        );
    }
}
