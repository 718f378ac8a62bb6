//! Address settings and queues, as each dialect writes them.

use std::collections::BTreeSet;

use roxmltree::{Document, Node};
use serde_json::{Map, Value as Json};

use super::dialect::{Dialect, QUEUE_PREFIX};
use crate::broker::artemis::config::Queue;

/// The parser recurses, and real files nest about ten deep.
const MAX_DEPTH: usize = 200;

pub struct Server {
    pub name: String,
    pub dialect: Dialect,
    pub wildcards: Wildcards,
    pub entries: Vec<SettingsEntry>,
    pub queues: Vec<Queue>,
    pub queues_elsewhere: bool,
    pub settings_elsewhere: bool,
    /// What the file leaves open.
    pub unresolved: BTreeSet<String>,
}

pub struct Wildcards {
    pub delimiter: char,
    pub any_words: char,
    pub single_word: char,
    pub literal_markers: Option<(char, char)>,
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
}

const SETTINGS: [(&str, &str, Type); 18] = [
    ("dead-letter-address", "deadLetterAddress", Type::Text),
    ("max-delivery-attempts", "maxDeliveryAttempts", Type::Number),
    ("redelivery-delay", "redeliveryDelay", Type::Number),
    ("expiry-address", "expiryAddress", Type::Text),
    ("expiry-delay", "expiryDelay", Type::Number),
    ("max-expiry-delay", "maxExpiryDelay", Type::Number),
    ("no-expiry", "noExpiry", Type::Flag),
    ("address-full-policy", "addressFullMessagePolicy", Type::Text),
    ("max-size-bytes", "maxSizeBytes", Type::Number),
    ("max-size-messages", "maxSizeMessages", Type::Number),
    ("page-full-policy", "pageFullMessagePolicy", Type::Text),
    ("page-limit-bytes", "pageLimitBytes", Type::Number),
    ("page-limit-messages", "pageLimitMessages", Type::Number),
    ("disk-full-policy", "diskFullMessagePolicy", Type::Text),
    ("auto-create-dead-letter-resources", "autoCreateDeadLetterResources", Type::Flag),
    ("dead-letter-queue-prefix", "deadLetterQueuePrefix", Type::Text),
    ("dead-letter-queue-suffix", "deadLetterQueueSuffix", Type::Text),
    ("auto-delete-queues-message-count", "autoDeleteQueuesMessageCount", Type::Number),
];

/// Returns every broker that the text configures. The error says what is wrong, and where.
pub fn servers(text: &str) -> Result<Vec<Server>, String> {
    if depth(text) > MAX_DEPTH {
        return Err(format!("its elements nest more than {MAX_DEPTH} deep"));
    }
    let document = Document::parse(text).map_err(|error| malformed(text, &error))?;
    let found = document.descendants().filter_map(|node| Some(read(node, dialect_of(node)?)));
    let servers: Vec<_> = found.collect();
    if servers.is_empty() {
        return Err("it configures no Artemis or HornetQ broker".to_owned());
    }
    Ok(servers)
}

/// Estimates how deep the elements nest, which is near enough for a limit: a `<` in a comment may
/// count too.
fn depth(text: &str) -> usize {
    let steps = text.split('<').skip(1).map(|tag| match tag.chars().next() {
        Some('/') => -1,
        Some('!' | '?') => 0,
        _ => isize::from(!tag.split('>').next().unwrap_or_default().ends_with('/')),
    });
    let depths = steps.scan(0_usize, |depth, step| {
        *depth = depth.saturating_add_signed(step);
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn malformed(text: &str, error: &roxmltree::Error) -> String {
    use roxmltree::Error::{UnclosedRootNode, UnexpectedEndOfStream};
    let place = error.pos();
    let cause = error.to_string().replace(&format!(" at {place}"), "");
    let (line, column) = match error {
        UnclosedRootNode | UnexpectedEndOfStream => {
            let last = text.lines().last().unwrap_or_default();
            (text.lines().count().max(1), last.chars().count() + 1)
        }
        _ => (place.row as usize, place.col as usize),
    };
    format!("malformed XML at line {line}, column {column}: {cause}")
}

/// Returns the dialect, if this element holds one broker's configuration.
fn dialect_of(node: Node) -> Option<Dialect> {
    let namespace = node.tag_name().namespace().unwrap_or_default();
    let subsystem =
        namespace.strip_prefix("urn:jboss:domain:").and_then(|rest| rest.split(':').next());
    let is_root = node.parent().is_some_and(|parent| parent.is_root());
    match (node.tag_name().name(), namespace, subsystem) {
        ("core", "urn:activemq:core" | "urn:activemq" | "", _) => Some(Dialect::Artemis),
        ("address-settings", "urn:activemq:core" | "", _) if is_root => Some(Dialect::Artemis),
        ("configuration", "urn:hornetq", _) => Some(Dialect::HornetQ),
        ("hornetq-server", ..) => Some(Dialect::JBossAs7),
        // AS 7.0 has no server element.
        ("subsystem", _, Some("messaging")) if child(node, "address-settings").is_some() => {
            Some(Dialect::JBossAs7)
        }
        ("server", _, Some("messaging-activemq")) => Some(Dialect::WildFly),
        _ => None,
    }
}

fn child<'a, 'i>(node: Node<'a, 'i>, name: &str) -> Option<Node<'a, 'i>> {
    node.children().find(|child| child.tag_name().name() == name)
}

fn read(root: Node, dialect: Dialect) -> Server {
    let names = root.ancestors().filter(|node| !node.parent().is_some_and(|up| up.is_root()));
    let mut names: Vec<_> = names.filter_map(|node| node.attribute("name")).collect();
    names.reverse();
    let mut server = Server {
        name: if names.is_empty() { "default".to_owned() } else { names.join("/") },
        dialect,
        wildcards: wildcards(root),
        entries: Vec::new(),
        queues: Vec::new(),
        queues_elsewhere: dialect == Dialect::HornetQ || root.has_tag_name("address-settings"),
        settings_elsewhere: false,
        unresolved: BTreeSet::new(),
    };
    for node in root.descendants() {
        match node.tag_name().name() {
            "address-setting" => server.read_entry(node),
            "queue" | "jms-queue" => server.read_queue(node),
            "include" => {
                let file = node.attribute("href").unwrap_or_default();
                server
                    .unresolved
                    .insert(format!("the included file {file:?}: audit it on its own"));
                (server.queues_elsewhere, server.settings_elsewhere) = (true, true);
            }
            _ => {}
        }
    }
    if dialect == Dialect::HornetQ && child(root, "connection-factory").is_some() {
        server.settings_elsewhere = true;
        server.unresolved.insert("address settings: they are in hornetq-configuration.xml".into());
    }
    server
}

fn wildcards(root: Node) -> Wildcards {
    let text = |node: Option<Node>| Some(node?.text()?.trim().to_owned());
    let custom = |name| text(child(child(root, "wildcard-addresses")?, name))?.chars().next();
    let markers = text(child(root, "literal-match-markers")).unwrap_or_default();
    Wildcards {
        delimiter: custom("delimiter").unwrap_or('.'),
        any_words: custom("any-words").unwrap_or('#'),
        single_word: custom("single-word").unwrap_or('*'),
        literal_markers: markers.chars().next().zip(markers.chars().nth(1)),
    }
}

impl Server {
    /// Reads a setting from an attribute or a child element, with `${name:default}` replaced by its
    /// default.
    fn value(&mut self, node: Node, name: &str) -> Option<String> {
        let inside = || {
            let texts = child(node, name)?.children().filter(Node::is_text);
            Some(texts.filter_map(|text| text.text()).collect::<String>())
        };
        let mut text = node.attribute(name).map(str::to_owned).or_else(inside)?;
        while let Some(start) = text.rfind("${")
            && let Some(end) = text[start..].find('}').map(|length| start + length)
        {
            let Some((property, default)) = text[start + 2..end].split_once(':') else {
                self.unresolved.insert(format!("the value of {}", &text[start..=end]));
                break;
            };
            self.unresolved.insert(format!("whether {property} is set: its default was used"));
            text = [&text[..start], default, &text[end + 1..]].concat();
        }
        // HornetQ 2.2 keeps the spaces, and then finds no such address.
        let as_written = self.dialect == Dialect::HornetQ && name == "dead-letter-address";
        Some(if as_written { text } else { text.trim().to_owned() })
    }

    fn read_entry(&mut self, node: Node) {
        let Some(pattern) = self.value(node, "match").or_else(|| self.value(node, "name")) else {
            return;
        };
        let mut values = Map::new();
        for (element, name, kind) in SETTINGS {
            let Some(text) = self.value(node, element) else { continue };
            let value = match kind {
                Type::Text => Some(Json::from(&*text)),
                Type::Number => number(&text).map(Json::from),
                Type::Flag => text.to_lowercase().parse::<bool>().ok().map(Json::from),
            };
            match value {
                Some(value) => _ = values.insert(name.to_owned(), value),
                None => _ = self.unresolved.insert(format!("{element} of {pattern:?}: {text:?}")),
            }
        }
        self.entries.push(SettingsEntry { pattern, values });
    }

    fn read_queue(&mut self, node: Node) {
        let Some(name) = self.value(node, "name") else { return };
        let enclosing = node.ancestors().find(|up| up.tag_name().name() == "address");
        let address = match enclosing {
            Some(address) => self.value(address, "name"),
            None => self.value(node, "address"),
        };
        let name = if address.is_some() { name } else { format!("{QUEUE_PREFIX}{name}") };
        let filter = child(node, "filter").and_then(|filter| filter.attribute("string"));
        let mut is = |name, wanted: &str| self.value(node, name).is_some_and(|text| text == wanted);
        let queue = Queue {
            address: address.unwrap_or_else(|| name.clone()),
            name,
            filter: filter.unwrap_or_default().to_owned(),
            transient: is("durable", "false"),
            disabled: is("enabled", "false"),
            purge_on_no_consumers: is("purge-on-no-consumers", "true"),
            last_value: is("last-value", "true"),
            last_value_key: self.value(node, "last-value-key").unwrap_or_default(),
            ring_size: self.value(node, "ring-size").and_then(|text| number(&text)).unwrap_or(-1),
            ..Queue::default()
        };
        self.queues.push(queue);
    }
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
