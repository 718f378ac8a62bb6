//! The rules, over the settings in force for each address.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::dialect::Dialect;
use crate::audit::{Finding, Report, Route, Rule, Severity};
use crate::broker::artemis::config::{AddressSettings, Configuration, Queue, limit};
use crate::shell::shell_quote;

const fn rule(id: &'static str, severity: Severity, summary: &'static str) -> Rule {
    Rule { id, severity, summary }
}

const LOOP: Rule = rule(
    "artemis-dlq-loop",
    Severity::Warning,
    "A DLQ is its own dead-letter address; an error once it has consumers",
);
const CYCLE: Rule =
    rule("artemis-dlq-cycle", Severity::Warning, "Dead-letter addresses lead to each other");
const NO_ADDRESS: Rule = rule(
    "artemis-no-dead-letter-address",
    Severity::Error,
    "An address has no dead-letter address, so failed messages are discarded",
);
const NO_QUEUE: Rule = rule(
    "artemis-no-dead-letter-queue",
    Severity::Error,
    "A dead-letter address has no queue that takes the address's dead letters",
);
const ENDLESS: Rule = rule(
    "artemis-unlimited-attempts",
    Severity::Info,
    "A work queue redelivers for ever, so nothing reaches its DLQ",
);
const DROPS: Rule = rule(
    "artemis-dlq-drops",
    Severity::Error,
    "A DLQ discards messages: DROP, a ring, last-value, disabled, purged or auto-deleted",
);
const BLOCKS: Rule =
    rule("artemis-dlq-blocks", Severity::Warning, "A full DLQ blocks or fails instead of paging");
const UNBOUNDED: Rule =
    rule("artemis-dlq-unbounded", Severity::Info, "A DLQ can grow until the disk is full");
const EXPIRES: Rule = rule("artemis-dlq-expires", Severity::Warning, "Dead letters expire");
const TRANSIENT: Rule =
    rule("artemis-dlq-not-durable", Severity::Warning, "A DLQ loses its messages at a restart");
pub const DUPLICATE_MATCH: Rule = rule(
    "artemis-duplicate-match",
    Severity::Warning,
    "Two address settings in a file have one match, so one is ignored",
);
pub const AMBIGUOUS_MATCH: Rule = rule(
    "artemis-ambiguous-match",
    Severity::Warning,
    "Two equally specific patterns in a file disagree about an address",
);

pub const RULES: &[&Rule] = &[
    &LOOP,
    &CYCLE,
    &NO_ADDRESS,
    &NO_QUEUE,
    &ENDLESS,
    &DROPS,
    &BLOCKS,
    &UNBOUNDED,
    &EXPIRES,
    &TRANSIENT,
    &DUPLICATE_MATCH,
    &AMBIGUOUS_MATCH,
];

pub struct Audit<'a> {
    settings: &'a BTreeMap<String, AddressSettings>,
    queues: HashMap<&'a str, Vec<&'a Queue>>,
    dead_letter_addresses: HashSet<&'a str>,
    expiry_addresses: HashSet<&'a str>,
    dialect: Dialect,
    /// This is false where another file may have what seems to be missing.
    pub knows_queues: bool,
    pub knows_settings: bool,
}

fn with(severity: Severity, finding: Finding) -> Finding {
    Finding { severity, ..finding }
}

impl<'a> Audit<'a> {
    pub fn new(configuration: &'a Configuration, dialect: Dialect) -> Self {
        let mut queues: HashMap<_, Vec<_>> = HashMap::new();
        for queue in &configuration.queues {
            queues.entry(queue.address.as_str()).or_default().push(queue);
        }
        let all = || configuration.settings.values();
        Self {
            settings: &configuration.settings,
            queues,
            dead_letter_addresses: all().filter_map(AddressSettings::dead_letters_to).collect(),
            expiry_addresses: all().filter_map(|one| one.expiry_address.as_deref()).collect(),
            dialect,
            knows_queues: true,
            knows_settings: true,
        }
    }

    pub fn run(&self) -> Report {
        let mut report = Report::default();
        for (address, settings) in self.settings {
            let findings = &mut report.findings;
            findings.extend(self.losing(address, settings));
            if self.dead_letter_addresses.contains(address.as_str()) {
                report.unchecked.extend(self.filtered(address));
                findings.extend(self.looping(address));
                findings.extend(self.when_full(address, settings));
                findings.extend(self.expiring(address, settings));
                let queues = self.queues_on(address).iter();
                findings.extend(queues.filter_map(|queue| self.leaking(queue, settings)));
            }
            report.routes.extend(self.routes(address, settings));
        }
        report
    }

    fn queues_on(&self, address: &str) -> &[&'a Queue] {
        self.queues.get(address).map_or(&[], Vec::as_slice)
    }

    fn filtered(&self, address: &str) -> Option<String> {
        let queues = self.queues_on(address);
        let doubtful = queues.iter().any(|queue| queue.has_other_filter())
            && queues.iter().all(|queue| !queue.filter.is_empty());
        doubtful.then(|| format!("whether the filters on {address:?} let every dead letter in"))
    }

    fn is_consumed(&self, address: &str) -> bool {
        self.queues_on(address).iter().any(|queue| queue.consumer_count > 0)
    }

    /// Returns whether the dead-letter address has, or will get, a queue for this address's dead
    /// letters.
    fn is_caught(&self, address: &str, settings: &AddressSettings, by: &str) -> bool {
        !self.knows_queues
            || settings.automatic_dlq(address).is_some()
            || self.queues_on(by).iter().any(|queue| queue.may_take_dead_letters_of(address))
    }

    /// Returns whether it keeps dead or expired messages, rather than work.
    fn is_store(&self, address: &str) -> bool {
        self.dead_letter_addresses.contains(address) || self.expiry_addresses.contains(address)
    }

    /// Returns the hops from each subscription to its address, and from there to the dead-letter
    /// address.
    fn routes(&self, address: &str, settings: &AddressSettings) -> Vec<Route> {
        let route = |from: &str, to: Option<&str>, label: &str| Route {
            from: from.to_owned(),
            to: to.map(str::to_owned),
            label: label.to_owned(),
        };
        let label = match settings.attempts() {
            Some(attempts) => format!("after {attempts} attempts"),
            None if self.is_store(address) => return Vec::new(),
            None => "never: attempts are unlimited".to_owned(),
        };
        let to = settings.dead_letters_to().filter(|to| self.is_caught(address, settings, to));
        let queues = self.queues_on(address).iter();
        let subscriptions = queues.filter(|queue| queue.name != address && !self.is_store(address));
        let inward = subscriptions.map(|queue| route(&queue.name, Some(address), "on address"));
        inward.chain([route(address, to, &label)]).collect()
    }

    fn never_give_up(&self, address: &str) -> String {
        self.dialect
            .setting(address, &[("max-delivery-attempts", "-1"), ("redelivery-delay", "5000")])
    }

    fn losing(&self, address: &str, settings: &AddressSettings) -> Option<Finding> {
        let is_store = self.is_store(address);
        let Some(attempts) = settings.attempts() else {
            let evidence = "max-delivery-attempts is unlimited, so a poison message never leaves";
            let fix = self.dialect.setting(address, &[("max-delivery-attempts", "10")]);
            return (!is_store).then(|| ENDLESS.finding(address, evidence, fix));
        };
        let lost = format!("a message that fails {attempts} times is discarded");
        let finding = match settings.dead_letters_to() {
            None if self.knows_settings => {
                let fix = self.dead_letter_fix(address);
                NO_ADDRESS.finding(address, format!("it has no dead-letter address: {lost}"), fix)
            }
            Some(to) if to != address && !self.is_caught(address, settings, to) => {
                let evidence =
                    format!("its dead-letter address {to:?} has no queue for it: {lost}");
                NO_QUEUE.finding(address, evidence, self.dialect.queue(to))
            }
            _ => return None,
        };
        if !is_store {
            return Some(finding);
        }
        // Nothing fails in a DLQ until something consumes from it.
        let severity = if self.is_consumed(address) { Severity::Warning } else { Severity::Info };
        Some(Finding { severity, fix: self.never_give_up(address), ..finding })
    }

    fn dead_letter_fix(&self, address: &str) -> String {
        let dlq = match address.contains(['#', '*']) {
            true if self.dialect == Dialect::Artemis => "DLQ".to_owned(),
            true => "jms.queue.DLQ".to_owned(),
            false => format!("{address}.dlq"),
        };
        let route = self.dialect.setting(address, &[("dead-letter-address", &dlq)]);
        [route, self.never_give_up(&dlq), self.dialect.queue(&dlq)].join("\n")
    }

    fn looping(&self, address: &'a str) -> Option<Finding> {
        let next = |from: &str| {
            let settings = self.settings.get(from)?;
            settings.attempts().and(settings.dead_letters_to())
        };
        let mut path = vec![address];
        let mut visited = HashSet::from([address]);
        loop {
            let to = next(path[path.len() - 1])?;
            path.push(to);
            if to == address {
                break;
            } else if !visited.insert(to) {
                return None;
            }
        }
        let fix = self.never_give_up(address);
        let finding = if path.len() == 2 {
            let evidence = "it is its own dead-letter address (set for it, or inherited from a \
                wildcard): a message that fails there is written to it again, without end";
            LOOP.finding(address, evidence, fix)
        } else if path.iter().all(|other| address <= *other) {
            CYCLE.finding(address, format!("failed messages go round {}", path.join(" -> ")), fix)
        } else {
            return None;
        };
        let active = path.iter().all(|address| self.is_consumed(address));
        Some(if active { with(Severity::Error, finding) } else { finding })
    }

    fn when_full(&self, address: &str, settings: &AddressSettings) -> Option<Finding> {
        let page = self.dialect.setting(address, &[("address-full-policy", "PAGE")]);
        if let Some(policy) = settings.dropping_policy() {
            let evidence = format!("{policy} is DROP: once it is full, dead letters are discarded");
            let fix = match policy {
                "address-full-policy" => page,
                other => self.dialect.setting(address, &[(other, "FAIL")]),
            };
            return Some(DROPS.finding(address, evidence, fix));
        }
        let policy = settings.full_policy();
        if policy != "PAGE" {
            let evidence = format!("address-full-policy is {policy}: it fills memory, then stalls");
            let finding = BLOCKS.finding(address, evidence, page);
            let own_limit = limit(settings.max_size_bytes).or(limit(settings.max_size_messages));
            return Some(if own_limit.is_some() { finding } else { with(Severity::Info, finding) });
        }
        if settings.page_full_policy().is_some() {
            let evidence = "page-full-policy is FAIL: at its page limit it refuses dead letters";
            let unlimited = [("page-limit-bytes", "-1"), ("page-limit-messages", "-1")];
            let fix = self.dialect.setting(address, &unlimited);
            return Some(with(Severity::Info, BLOCKS.finding(address, evidence, fix)));
        }
        let watch = format!("dlqctl check {} --max-depth 10000", shell_quote(address));
        let evidence = "it has no page limit and no expiry, so it can grow until the disk is full";
        settings.lifetime().is_none().then(|| UNBOUNDED.finding(address, evidence, watch))
    }

    fn expiring(&self, address: &str, settings: &AddressSettings) -> Option<Finding> {
        let after = format!("dead letters expire after {} ms", settings.lifetime()?);
        let name = if limit(settings.expiry_delay).is_some() {
            "expiry-delay"
        } else {
            "max-expiry-delay"
        };
        let fix = self.dialect.setting(address, &[(name, "-1")]);
        let kept_in =
            settings.expiry_address.as_deref().filter(|to| !self.queues_on(to).is_empty());
        Some(match kept_in {
            Some(to) => {
                let evidence = format!("{after}, and go to {to:?} without their origin");
                EXPIRES.finding(address, evidence, fix)
            }
            None => EXPIRES.finding(address, format!("{after}, and are discarded"), fix),
        })
    }

    fn leaking(&self, queue: &Queue, settings: &AddressSettings) -> Option<Finding> {
        let deleted_full =
            settings.auto_delete_queues_message_count.is_some_and(|count| count != 0);
        let faults = [
            (&DROPS, queue.ring_size > 0, "it is a ring queue, which evicts its oldest messages"),
            (&DROPS, queue.disabled, "it is disabled, and takes no message"),
            (&DROPS, queue.purge_on_no_consumers, "it keeps nothing while it has no consumer"),
            (
                &DROPS,
                queue.last_value || !queue.last_value_key.is_empty(),
                "it is a last-value queue, in which one dead letter replaces another",
            ),
            (&DROPS, queue.auto_delete && deleted_full, "it is auto-deleted with messages in it"),
            (&TRANSIENT, queue.transient, "it is not durable, so a restart empties it"),
        ];
        let (rule, _, evidence) = faults.into_iter().find(|(_, applies, _)| *applies)?;
        let evidence = format!("queue {:?}: {evidence}", queue.name);
        Some(rule.finding(&queue.address, evidence, self.dialect.queue(&queue.address)))
    }
}
