//! What the writers of Kafka's dead-letter topics record. The broker itself records nothing.

mod row;
mod table;

use self::row::{Names, Occurrence, Writer};
pub use self::table::{WRITERS, is_binary_number};
use crate::model::kafka::{self, occurrences};
use crate::model::marks::is_listed;
use crate::model::{BrokerKind, DeadLetter, Fields, Value};

/// What one writer has recorded in a dead letter.
pub struct Marks<'a> {
    writer: &'static Writer,
    headers: &'a Fields,
}

/// Returns each writer that has ever marked the record.
fn writers(letter: &DeadLetter) -> impl Iterator<Item = &'static Writer> {
    let has = |name| letter.headers.get(name).is_some();
    let all = if letter.broker == Some(BrokerKind::Kafka) { WRITERS } else { &[] };
    all.iter().filter(move |writer| has(writer.topic) && writer.also_known_by.is_none_or(has))
}

pub fn has_writer(letter: &DeadLetter) -> bool {
    writers(letter).next().is_some()
}

impl<'a> Marks<'a> {
    /// Returns the marks of the latest death. Older ones stay on a record that an application forwards.
    fn of(letter: &'a DeadLetter) -> Option<Self> {
        let lateness = |writer: &Writer| {
            // A writer that prepends leaves no order to go by, but SmallRye's topic has its name.
            let is_own_topic = letter.dlq.starts_with(writer.topic);
            let headers = kafka::wire_headers(letter, letter.headers.iter());
            (is_own_topic, headers.iter().rposition(|(name, _)| *name == writer.topic))
        };
        let later = |one, other| std::cmp::max_by_key(one, other, |it: &&Writer| lateness(it));
        Some(Self { writer: writers(letter).reduce(later)?, headers: &letter.headers })
    }

    fn all(&self, names: &[&str]) -> &'a [Value] {
        names.iter().find_map(|name| self.headers.get(name)).map(occurrences).unwrap_or_default()
    }

    /// Returns a field of the origin, unless some death left it out, so that it could be another's.
    fn origin(&self, names: &[&str]) -> Option<&'a Value> {
        let all = self.all(names);
        let is_whole = all.len() >= self.all(&[self.writer.topic]).len();
        self.writer.origin_is.of(all).filter(|_| is_whole)
    }

    fn text(&self, names: Names) -> Option<&'a str> {
        self.writer.error_is.of(self.all(names))?.as_str()
    }

    fn number(&self, names: Names) -> Option<i64> {
        number(self.writer.error_is.of(self.all(names))?)
    }

    fn error(&self) -> Option<String> {
        let Writer { class, message, wrapped_if, .. } = self.writer;
        let message = self.text(message).map(|text| match text.split_once("; ") {
            Some((_, cause)) if self.text(wrapped_if).is_some() => cause,
            _ => text,
        });
        match (self.text(class), message) {
            (Some(class), Some(message)) => Some(format!("{class}: {message}")),
            (class, message) => class.or(message).map(str::to_owned),
        }
    }
}

impl Occurrence {
    fn of(self, all: &[Value]) -> Option<&Value> {
        if self == Self::First { all.first() } else { all.last() }
    }
}

fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// Spring Cloud Stream names the group only in its topic, `error.TOPIC.GROUP`.
fn group_in_name<'a>(dlq: &'a str, topic: &str) -> Option<&'a str> {
    dlq.strip_prefix("error.")?.strip_prefix(topic)?.strip_prefix('.')
}

/// Fills in what the record's writer says, and says whether it has one.
pub fn read(letter: &mut DeadLetter) -> bool {
    let Some(marks) = Marks::of(letter) else { return false };
    let writer = marks.writer;
    let name = |names| marks.origin(names)?.as_str().filter(|name| !name.is_empty());
    let topic = [writer.topic];
    let topic = name(&topic).map(str::to_owned);
    let group = name(writer.group).map(|name| [writer.group_prefix, name].concat());
    let group = group.or_else(|| Some(group_in_name(&letter.dlq, topic.as_ref()?)?.into()));
    let [partition, born_at] = [writer.partition, writer.born_at]
        .map(|names| marks.origin(names).and_then(number).filter(|number| *number >= 0));
    let failures = (writer.failures)(&marks).and_then(|count| count.try_into().ok());
    let (reason, error) = ((writer.reason)(&marks), marks.error());

    letter.topic = topic.unwrap_or(std::mem::take(&mut letter.topic));
    letter.group = group.or(letter.group.take());
    letter.reason = Some(reason.into());
    letter.error = error.or(letter.error.take());
    letter.failures = failures.or(letter.failures);
    letter.born_at = born_at.or(letter.born_at);
    if writer.keeps_timestamp
        && letter.native.get(kafka::LOG_APPEND_TIME) != Some(&Value::Bool(true))
    {
        letter.born_at = letter.died_at.take().or(letter.born_at);
    }
    if let (Some(partition), None) = (partition, letter.native.get(kafka::ORIGINAL_PARTITION)) {
        letter.native.set(kafka::ORIGINAL_PARTITION, Value::I64(partition));
    }
    true
}

/// The outer option is `None` if the record has no writer.
pub fn trace_of(letter: &DeadLetter) -> Option<Option<&str>> {
    Marks::of(letter).map(|marks| marks.text(marks.writer.trace))
}

/// Takes off the marks of every writer, since any of them could use up a consumer's retries. It
/// returns those that no replay keeps, or `None` if the record has no writer.
pub fn reset_for_replay(letter: &mut DeadLetter) -> Option<Fields> {
    let latest = Marks::of(letter)?;
    let (writer, key) = (latest.writer, latest.all(latest.writer.key).last().cloned());
    // Karafka writes a null key as empty text. A key that an edit has set stays.
    if let Some(key) = key.filter(|_| letter.native.get(kafka::KEY).is_none()) {
        letter.native.set(kafka::KEY, if key.as_str() == Some("") { Value::Null } else { key });
    }
    let all = Vec::from_iter(writers(letter));
    let is_mark = |name: &str| all.iter().any(|writer| is_listed(writer.marks, name));
    let mut marks = Vec::with_capacity(letter.headers.len());
    marks.extend(letter.headers.0.extract_if(.., |(name, _)| is_mark(name)));
    if !writer.retry_marks.is_empty() {
        let kept = marks.extract_if(.., |(name, _)| is_listed(writer.retry_marks, name));
        letter.native.set(kafka::RETRY_HEADERS, Value::Table(Fields(kept.collect())));
    }
    Some(Fields(marks))
}
