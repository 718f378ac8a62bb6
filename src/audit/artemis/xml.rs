//! Address settings and queues, from the namespaces and places that each dialect's schema gives them.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value as Json};

use super::document::{Element, Properties, XINCLUDE};
use crate::broker::jms::config::Queue;
use crate::broker::jms::dialect::{Dialect, QUEUE_PREFIX, TOPIC_PREFIX};

const CORE: &str = "urn:activemq:core";
const JMS: &str = "urn:activemq:jms";

pub const ONLY_JMS: &str = "address settings: they are in hornetq-configuration.xml";

#[derive(Default)]
pub struct Server {
    pub name: String,
    pub dialect: Dialect,
    pub wildcards: Wildcards,
    pub entries: Vec<SettingsEntry>,
    pub queues: Vec<DeclaredQueue>,
    /// The addresses that are declared as such. A topic has no queue until someone subscribes.
    pub addresses: Vec<String>,
    /// The addresses that a divert takes messages from.
    pub diverted: HashSet<String>,
    pub queues_elsewhere: bool,
    pub settings_elsewhere: bool,
    /// What the file leaves open.
    pub unresolved: BTreeSet<String>,
}

pub struct DeclaredQueue {
    pub queue: Queue,
    /// Where these two are `None`, the address's defaults apply.
    pub last_value: Option<bool>,
    pub last_value_key: Option<String>,
}

pub struct Wildcards {
    pub delimiter: char,
    pub any_words: char,
    pub single_word: char,
    pub literal_markers: Option<(char, char)>,
}

impl Default for Wildcards {
    fn default() -> Self {
        Self { delimiter: '.', any_words: '#', single_word: '*', literal_markers: None }
    }
}

pub struct SettingsEntry {
    pub pattern: String,
    /// The settings, under the names that a live broker uses.
    pub values: Map<String, Json>,
}

#[derive(Clone, Copy)]
enum Type {
    Text,
    Number,
    Flag,
    Policy,
}

const SETTINGS: [(&str, &str, Type); 26] = [
    ("dead-letter-address", "deadLetterAddress", Type::Text),
    ("max-delivery-attempts", "maxDeliveryAttempts", Type::Number),
    ("redelivery-delay", "redeliveryDelay", Type::Number),
    ("expiry-address", "expiryAddress", Type::Text),
    ("expiry-delay", "expiryDelay", Type::Number),
    ("max-expiry-delay", "maxExpiryDelay", Type::Number),
    ("no-expiry", "noExpiry", Type::Flag),
    ("address-full-policy", "addressFullMessagePolicy", Type::Policy),
    ("max-size-bytes", "maxSizeBytes", Type::Number),
    ("max-size-messages", "maxSizeMessages", Type::Number),
    ("page-full-policy", "pageFullMessagePolicy", Type::Policy),
    ("page-limit-bytes", "pageLimitBytes", Type::Number),
    ("page-limit-messages", "pageLimitMessages", Type::Number),
    ("disk-full-policy", "diskFullMessagePolicy", Type::Policy),
    ("auto-create-dead-letter-resources", "autoCreateDeadLetterResources", Type::Flag),
    ("dead-letter-queue-prefix", "deadLetterQueuePrefix", Type::Text),
    ("dead-letter-queue-suffix", "deadLetterQueueSuffix", Type::Text),
    ("auto-delete-queues-message-count", "autoDeleteQueuesMessageCount", Type::Number),
    ("auto-delete-queues", "autoDeleteQueues", Type::Flag),
    ("auto-create-queues", "autoCreateQueues", Type::Flag),
    ("auto-create-addresses", "autoCreateAddresses", Type::Flag),
    ("last-value-queue", "defaultLastValueQueue", Type::Flag),
    ("default-last-value-queue", "defaultLastValueQueue", Type::Flag),
    ("default-last-value-key", "defaultLastValueKey", Type::Text),
    ("default-ring-size", "defaultRingSize", Type::Number),
    ("default-purge-on-no-consumers", "defaultPurgeOnNoConsumers", Type::Flag),
];

/// Returns what a file calls the setting that a live broker calls `name`.
pub fn tag_of(name: &str) -> &str {
    SETTINGS.iter().find(|(_, live, _)| *live == name).map_or(name, |(tag, ..)| tag)
}

/// Returns every broker that the document configures.
pub fn servers(root: &Element, properties: Properties) -> Vec<Server> {
    let reader = |dialect| Reader::new(dialect, "default".into(), properties);
    let is_core =
        |it: &&Element| it.name == "core" && [CORE, "urn:activemq", ""].contains(&&*it.namespace);
    let is_section = ["address-settings", "addresses"].contains(&&*root.name);
    if let Some(core) = [root].into_iter().chain(&root.children).find(is_core) {
        vec![reader(Dialect::Artemis).artemis(root, core)]
    } else if is_section && [CORE, ""].contains(&&*root.namespace) {
        vec![reader(Dialect::Artemis).artemis_section(root)]
    } else if root.is("urn:hornetq", "configuration") {
        vec![reader(Dialect::HornetQ).hornetq(root)]
    } else {
        subsystems(root, None, properties)
    }
}

/// Finds the messaging subsystems of JBoss AS 7 and WildFly. A domain has one in each profile.
fn subsystems(parent: &Element, profile: Option<&str>, properties: Properties) -> Vec<Server> {
    let subsystem =
        parent.namespace.strip_prefix("urn:jboss:domain:").filter(|_| parent.name == "subsystem");
    let (dialect, tag) = match subsystem.and_then(|rest| rest.split(':').next()) {
        Some("messaging") => (Dialect::JBossAs7, "hornetq-server"),
        Some("messaging-activemq") => (Dialect::WildFly, "server"),
        Some(_) => return Vec::new(),
        None => {
            let profile = parent.attribute("name").filter(|_| parent.name == "profile").or(profile);
            return parent
                .children
                .iter()
                .flat_map(|it| subsystems(it, profile, properties))
                .collect();
        }
    };
    let mut roots: Vec<_> =
        parent.children.iter().filter(|it| it.is(&parent.namespace, tag)).collect();
    // AS 7.0 has no server element.
    if roots.is_empty() && dialect == Dialect::JBossAs7 && !parent.children.is_empty() {
        roots.push(parent);
    }
    let read = |root: &Element| {
        let names = profile.into_iter().chain([root.attribute("name").unwrap_or("default")]);
        let reader = Reader::new(dialect, names.collect::<Vec<_>>().join("/"), properties);
        if dialect == Dialect::WildFly { reader.wildfly(root) } else { reader.jboss(root) }
    };
    roots.into_iter().map(read).collect()
}

struct Reader<'a> {
    server: Server,
    properties: Properties<'a>,
}

impl<'a> Reader<'a> {
    fn new(dialect: Dialect, name: String, properties: Properties<'a>) -> Self {
        Self { server: Server { name, dialect, ..Server::default() }, properties }
    }

    fn artemis(mut self, root: &Element, core: &Element) -> Server {
        self.note_includes(root);
        self.wildcards(core);
        self.core(core, &["queues"]);
        self.find(core, &["addresses", "address"]).into_iter().for_each(|it| self.address(it));
        for jms in root.children.iter().filter(|it| it.is(JMS, "jms")) {
            self.destinations(jms, ["queue", "topic"], ["", ""]);
        }
        self.finish(root)
    }

    /// Reads a file that broker.xml includes.
    fn artemis_section(mut self, section: &Element) -> Server {
        self.find(section, &["address-setting"]).into_iter().for_each(|it| self.entry(it));
        self.find(section, &["address"]).into_iter().for_each(|it| self.address(it));
        self.server.queues_elsewhere = true;
        self.server.settings_elsewhere |= section.name == "addresses";
        self.note("the rest of the broker's configuration: audit the file that includes this one");
        self.finish(section)
    }

    /// Reads hornetq-configuration.xml or hornetq-jms.xml, which share a namespace and a root.
    fn hornetq(mut self, root: &Element) -> Server {
        self.core(root, &["queues"]);
        self.destinations(root, ["queue", "topic"], [QUEUE_PREFIX, TOPIC_PREFIX]);
        let is_jms = |it: &Element| ["connection-factory", "queue", "topic"].contains(&&*it.name);
        if self.server.entries.is_empty() && root.children.iter().any(is_jms) {
            self.server.settings_elsewhere = true;
            self.note(ONLY_JMS);
        }
        self.finish(root)
    }

    fn jboss(mut self, server: &Element) -> Server {
        self.core(server, &["core-queues", "queues"]);
        for jms in self.find(server, &["jms-destinations"]) {
            self.destinations(jms, ["jms-queue", "jms-topic"], [QUEUE_PREFIX, TOPIC_PREFIX]);
        }
        self.finish(server)
    }

    fn wildfly(mut self, server: &Element) -> Server {
        self.find(server, &["address-setting"]).into_iter().for_each(|it| self.entry(it));
        self.find(server, &["queue"]).into_iter().for_each(|it| self.core_queue(it));
        self.find(server, &["divert"]).into_iter().for_each(|it| self.divert(it));
        self.destinations(server, ["jms-queue", "jms-topic"], [QUEUE_PREFIX, TOPIC_PREFIX]);
        self.finish(server)
    }

    /// Reads the sections that Artemis, HornetQ and JBoss AS 7 share.
    fn core(&mut self, core: &Element, queue_sections: &[&str]) {
        let entries = self.find(core, &["address-settings", "address-setting"]);
        entries.into_iter().for_each(|it| self.entry(it));
        for section in queue_sections {
            self.find(core, &[section, "queue"]).into_iter().for_each(|it| self.core_queue(it));
        }
        self.find(core, &["diverts", "divert"]).into_iter().for_each(|it| self.divert(it));
    }

    fn finish(mut self, root: &Element) -> Server {
        if root.count("address-setting") > self.server.entries.len() {
            self.note("an address-setting: it has no match, or is not where the schema puts it");
        }
        self.server
    }

    fn note(&mut self, what: impl Into<String>) {
        self.server.unresolved.insert(what.into());
    }

    fn note_includes(&mut self, parent: &Element) {
        for include in parent.children.iter().filter(|it| it.is(XINCLUDE, "include")) {
            self.note(&*include.text);
            (self.server.queues_elsewhere, self.server.settings_elsewhere) = (true, true);
        }
    }

    /// Returns the elements at `path` below `parent`, in its namespace.
    fn find<'e>(&mut self, parent: &'e Element, path: &[&str]) -> Vec<&'e Element> {
        let Some((name, rest)) = path.split_first() else { return vec![parent] };
        self.note_includes(parent);
        let mut found = Vec::new();
        for child in parent.children.iter().filter(|child| child.name == *name) {
            if child.namespace == parent.namespace {
                found.extend(self.find(child, rest));
            } else {
                self.note(format!("<{name}>: it is not in the namespace {:?}", parent.namespace));
            }
        }
        found
    }

    fn expand(&mut self, text: &str) -> String {
        self.properties.expand(text, &mut self.server.unresolved)
    }

    fn attribute(&mut self, element: &Element, name: &str) -> Option<String> {
        Some(self.expand(element.attribute(name)?))
    }

    /// Reads a value that WildFly writes as an attribute, and the others as a child element.
    fn value(&mut self, element: &Element, name: &str) -> Option<String> {
        let text = if self.server.dialect == Dialect::WildFly {
            self.attribute(element, name)?
        } else {
            let child = self.find(element, &[name]).pop()?;
            self.note_includes(child);
            self.expand(&child.text)
        };
        // HornetQ 2.2 keeps the spaces, and then finds no such address.
        let as_written = self.server.dialect == Dialect::HornetQ && name == "dead-letter-address";
        Some(if as_written { text } else { text.trim().to_owned() })
    }

    /// Parses the value of `what`, or notes that it cannot.
    fn parsed<T>(
        &mut self,
        what: &str,
        text: Option<String>,
        parse: fn(&str) -> Option<T>,
    ) -> Option<T> {
        let text = text?;
        let value = parse(&text);
        // An expression without a value has been noted already.
        if value.is_none() && !text.contains("${") {
            self.note(format!("{what}: {text:?} is no valid value"));
        }
        value
    }

    fn wildcards(&mut self, core: &Element) {
        let markers = self.value(core, "literal-match-markers").unwrap_or_default();
        self.server.wildcards.literal_markers = markers.chars().next().zip(markers.chars().nth(1));
        for syntax in self.find(core, &["wildcard-addresses"]) {
            let [delimiter, any_words, single_word] = ["delimiter", "any-words", "single-word"]
                .map(|name| self.value(syntax, name)?.chars().next());
            let wildcards = &mut self.server.wildcards;
            wildcards.delimiter = delimiter.unwrap_or(wildcards.delimiter);
            wildcards.any_words = any_words.unwrap_or(wildcards.any_words);
            wildcards.single_word = single_word.unwrap_or(wildcards.single_word);
        }
    }

    fn entry(&mut self, element: &Element) {
        let key = if self.server.dialect == Dialect::WildFly { "name" } else { "match" };
        let Some(pattern) = self.attribute(element, key) else { return };
        let mut values = Map::new();
        for (tag, name, kind) in SETTINGS {
            let Some(text) = self.value(element, tag) else { continue };
            let parse: fn(&str) -> Option<Json> = match kind {
                // An unknown address must still override an inherited one.
                Type::Text if tag.ends_with("-address") => |text| Some(text.into()),
                Type::Text => |text| (!text.contains("${")).then(|| text.into()),
                Type::Number => |text| number(text).map(Json::from),
                Type::Flag => |text| flag(text).map(Json::from),
                Type::Policy => {
                    |text| ["PAGE", "DROP", "FAIL", "BLOCK"].contains(&text).then(|| text.into())
                }
            };
            let value = self.parsed(&format!("{tag} of {pattern:?}"), Some(text), parse);
            values.extend(value.map(|value| (name.to_owned(), value)));
        }
        self.server.entries.push(SettingsEntry { pattern, values });
    }

    fn address(&mut self, element: &Element) {
        let Some(address) = self.attribute(element, "name") else { return };
        for routing_type in ["anycast", "multicast"] {
            for queue in self.find(element, &[routing_type, "queue"]) {
                let Some(name) = self.attribute(queue, "name") else { continue };
                self.queue(queue, name, address.clone(), routing_type);
            }
        }
        self.server.addresses.push(address);
    }

    fn core_queue(&mut self, element: &Element) {
        let Some(name) = self.attribute(element, "name") else { return };
        let address = self.value(element, "address").unwrap_or_else(|| name.clone());
        self.queue(element, name, address, "multicast");
    }

    /// Reads JMS queues and topics, which have these tags, and these prefixes on their addresses.
    fn destinations(&mut self, parent: &Element, tags: [&str; 2], prefixes: [&str; 2]) {
        for queue in self.find(parent, &tags[..1]) {
            let Some(name) = self.attribute(queue, "name") else { continue };
            let name = format!("{}{name}", prefixes[0]);
            self.queue(queue, name.clone(), name, "anycast");
        }
        for topic in self.find(parent, &tags[1..]) {
            let name = self.attribute(topic, "name");
            self.server.addresses.extend(name.map(|name| format!("{}{name}", prefixes[1])));
        }
    }

    fn divert(&mut self, element: &Element) {
        let address = self.value(element, "address");
        self.server.diverted.extend(address);
    }

    fn queue(&mut self, element: &Element, name: String, address: String, routing_type: &str) {
        // A JMS queue calls its filter a selector.
        let filter = ["filter", "selector"].into_iter().find_map(|tag| match self.server.dialect {
            Dialect::WildFly => self.attribute(element, tag),
            _ => self.find(element, &[tag]).pop().and_then(|it| self.attribute(it, "string")),
        });
        let durable = self.value(element, "durable");
        let durable = self.parsed(&format!("durable of {name:?}"), durable, flag);
        let [enabled, purges, last_value] =
            ["enabled", "purge-on-no-consumers", "last-value"].map(|key| {
                let text = self.attribute(element, key);
                self.parsed(&format!("{key} of {name:?}"), text, flag)
            });
        let ring_size = self.attribute(element, "ring-size");
        let ring_size = self.parsed(&format!("ring-size of {name:?}"), ring_size, number);
        let last_value_key = self.attribute(element, "last-value-key");
        self.server.queues_elsewhere |= address.contains("${");
        let queue = Queue {
            name,
            address,
            routing_type: routing_type.to_owned(),
            filter: filter.unwrap_or_default(),
            transient: durable == Some(false),
            disabled: enabled == Some(false),
            purge_on_no_consumers: purges == Some(true),
            ring_size: ring_size.unwrap_or(-1),
            ..Queue::default()
        };
        self.server.queues.push(DeclaredQueue { queue, last_value, last_value_key });
    }
}

fn flag(text: &str) -> Option<bool> {
    text.trim().to_lowercase().parse().ok()
}

/// Parses a whole number, or a size such as `10MB` or `1 GiB`.
fn number(text: &str) -> Option<i64> {
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_lowercase().trim_end_matches(['i', 'b']) {
        "" => 0,
        "k" => 10,
        "m" => 20,
        "g" => 30,
        _ => return None,
    };
    digits.trim().parse::<i64>().ok()?.checked_mul(1 << shift)
}
