//! Records to dead letters, and dead letters to records.

use bytes::Bytes;

use super::lookup::{Config, Topic};
use super::names::record_id;
use super::records::{Header, Parcel, Record};
use crate::broker::{Damaged, Outgoing};
use crate::model::kafka::{self, LOG_APPEND_TIME, OFFSET, PARTITION, RETRY_HEADERS, TOMBSTONE};
use crate::model::{
    BrokerKind, Caveat, DeadLetter, Fields, Name, STAMP_HEADER, Value, name_from_utf8,
};

/// The topic that records come from.
pub struct Origin {
    pub dlq: String,
    /// This starts each [`DeadLetter::record`].
    topic_id: String,
    max_age: Option<i64>,
}

impl Origin {
    pub fn new(topic: &Topic, config: Option<&Config>) -> Self {
        let max_age = config.and_then(Config::max_age);
        Self { dlq: topic.name.clone(), topic_id: topic.id_text(), max_age }
    }

    pub fn letter(&self, record: &Record<'_>) -> Result<DeadLetter, Damaged> {
        let (partition, offset) = (record.partition(), record.offset());
        let (at, is_brokers_time) = record.timestamp();
        let mut native = Fields(Vec::with_capacity(4));
        native.set(PARTITION, Value::I64(partition.into()));
        native.set(OFFSET, Value::I64(offset));
        if is_brokers_time {
            native.set(LOG_APPEND_TIME, Value::Bool(true));
        }
        let mut letter = DeadLetter {
            broker: Some(BrokerKind::Kafka),
            dlq: self.dlq.clone(),
            id: record_id(&self.dlq, partition, offset),
            record: Some(record_id(&self.topic_id, partition, offset)),
            died_at: at,
            expires_at: at.zip(self.max_age).and_then(|(at, age)| at.checked_add(age)),
            native,
            ..DeadLetter::default()
        };
        match fill(&mut letter, record, Vec::new()) {
            Some(()) => Ok(letter),
            None => Err(Damaged {
                place: format!("{} partition {partition}, offset {offset}", self.dlq),
                id: Some(letter.id),
                why: "its headers cannot be read".into(),
            }),
        }
    }
}

/// Gives `letter` the record's key, value and headers, and then `marks`. It returns `None`, and
/// changes nothing, if the headers cannot be read.
pub fn fill(letter: &mut DeadLetter, record: &Record<'_>, marks: Vec<(Name, Value)>) -> Option<()> {
    let headers = record.headers()?.map(|Header { name, is_cut, value }| {
        let text = name_from_utf8(name);
        if is_cut || text.is_none() {
            let why = "the name of a header is not UTF-8, or holds a zero byte";
            letter.caveat = Some(Caveat::Lossy(why.into()));
        }
        let name = text.unwrap_or_else(|| String::from_utf8_lossy(name).into_owned().into());
        let value = kafka::header_value(&name, value);
        (name, value)
    });
    let headers = headers.chain(marks).collect();
    kafka::set_headers(letter, headers);
    record.key().inspect(|key| kafka::set_key(letter, key));
    letter.body = Bytes::copy_from_slice(record.value().unwrap_or_default());
    match record.value() {
        Some(_) => _ = letter.native.remove(TOMBSTONE),
        None => letter.native.set(TOMBSTONE, Value::Bool(true)),
    }
    Some(())
}

/// Makes the record to send, as yet without a partition or a timestamp. A retry topic needs the marks
/// of the first failure, or a second death would blame the retry topic and its group.
pub fn parcel(message: &Outgoing, is_retry: bool) -> Parcel<'_> {
    let letter = &message.letter;
    let mut fields = message.headers();
    if letter.broker != Some(BrokerKind::Kafka) {
        let portable = message.properties(BrokerKind::Kafka);
        fields.extend(portable.filter(|(name, _)| letter.headers.get(name).is_none()));
    }
    let kept = letter.native.get(RETRY_HEADERS).and_then(Value::as_table).filter(|_| is_retry);
    fields.extend(kept.into_iter().flat_map(Fields::iter));
    let mut headers = kafka::wire_headers(letter, fields);
    headers
        .extend(message.stamp().map(|it| (STAMP_HEADER, Some(it.to_string().into_bytes().into()))));
    let value = (!kafka::is_tombstone(letter)).then_some(&*letter.body);
    Parcel { partition: None, key: kafka::key(letter), value, headers, timestamp: None }
}
