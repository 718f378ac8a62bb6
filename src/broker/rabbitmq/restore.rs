//! Putting a dead letter back in its DLQ so that it reads as the same dead letter.
//!
//! Publishing would change its route, and copy it to the queues in `CC`. Those go into a note of
//! our own, which reading takes off again. A restored message also makes room there for another
//! user's `user_id`, and for headers that are too large for a frame.

use lapin::BasicProperties;
use lapin::types::generation::gen_field_table;
use lapin::types::{AMQPValue, FieldTable, ShortString};

use super::amqp10::is_amqp10;
use super::amqp091::properties::{FRAME_OVERHEAD, properties_size, read_table, write_properties};
use super::amqp091::values::{table_size, write, write_table};
use super::content::{NOTE_ANNOTATION, WireMessage};
use crate::model::{BrokerKind, DeadLetter, Fields, Value};

/// The note's name as a 0-9-1 header. Messages in queues carry this name, so it cannot change.
const NOTE_HEADER: &str = "dlqctl_parked";
const USER_ID: &str = "dlqctl_user_id";
const ROUTING_HEADERS: [&str; 2] = ["CC", "BCC"];

/// What the note says about the scan that renewed a message. A restore from an archive leaves it empty.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RenewalMark {
    /// The scan that renewed it; 0 for none.
    pub scan: i64,
    /// That scan has yet to hand it to its caller.
    pub owed: bool,
    /// It is known to be an AMQP 1.0 message. Only reading sets this; the note takes it from the
    /// letter.
    pub is_amqp10: bool,
}

/// Whose `user_id` a restored message is sent with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signer<'a> {
    /// The broker takes the message's own from us, or it has none.
    Original,
    /// The message gets our `user_id`, which vouches for the header that keeps the original.
    Us(&'a str),
    /// We do not know the broker's name for us, as after a certificate or token login.
    Nobody,
}

pub fn note(letter: &DeadLetter, by: RenewalMark) -> Fields {
    let routing = letter.headers.iter().filter(|(name, _)| ROUTING_HEADERS.contains(name));
    let mut note: Fields = routing.map(|(name, value)| (name, value.clone())).collect();
    note.set("scan", Value::I64(by.scan));
    note.set("owed", Value::Bool(by.owed));
    if is_amqp10(letter) {
        note.set("amqp10", Value::Bool(true));
    }
    if let Some(key) = letter.routing_key.as_deref() {
        note.set("exchange", letter.topic.as_str());
        note.set("routing-key", key);
    }
    note
}

/// The broker's own marks can grow headers past the one frame that a publisher has for them.
pub fn fits_in_frame(letter: &DeadLetter, frame_max: usize) -> bool {
    /// This is enough for the names of our headers, and for our own user's.
    const OUR_NAMES: usize = 320;
    let tables = [&letter.headers, &note(letter, RenewalMark::default())];
    let tables: usize = tables.iter().map(|it| table_size(it.iter(), 0).unwrap_or(0)).sum();
    let properties = properties_size(letter.native.iter()).unwrap_or(0);
    FRAME_OVERHEAD + OUR_NAMES + tables + properties <= frame_max
}

/// Returns a 0-9-1 message for the letter's own DLQ.
pub fn with_note(
    letter: &DeadLetter,
    by: RenewalMark,
    signer: Signer<'_>,
    frame_max: usize,
) -> WireMessage {
    let mut note = note(letter, by);
    let kept = letter.headers.iter().filter(|(name, _)| !ROUTING_HEADERS.contains(name));
    let (mut headers, mut body) = (write_table(kept), letter.body.clone());
    if !fits_in_frame(letter, frame_max) {
        let packed = gen_field_table(&headers)(body.to_vec().into()).map(|out| out.write);
        if let Ok(packed) = packed {
            note.set("body-size", Value::I64(body.len() as i64));
            (body, headers) = (packed.into(), FieldTable::default());
        }
    }
    headers.insert(NOTE_HEADER.into(), AMQPValue::FieldTable(write_table(note.iter())));
    WireMessage::Amqp091 { properties: Box::new(properties(letter, signer, headers)), body }
}

fn properties(letter: &DeadLetter, signer: Signer<'_>, mut headers: FieldTable) -> BasicProperties {
    let keeps_user = signer == Signer::Original;
    let native = letter.native.iter().filter(|(name, _)| keeps_user || *name != "user_id");
    let mut properties = write_properties(native, BasicProperties::default());
    if letter.broker != Some(BrokerKind::RabbitMq) {
        properties = properties.with_delivery_mode(2);
    }
    // A header that we did not write is not vouched for.
    if !keeps_user
        && !headers.contains_key(USER_ID)
        && let Some(original) = letter.native.get("user_id")
    {
        headers.insert(USER_ID.into(), write(original));
        if let Signer::Us(user) = signer {
            properties = properties.with_user_id(ShortString::truncated(user));
        }
    }
    properties.with_headers(headers)
}

/// Takes the note off, and puts back what it kept.
pub fn take_note_off(letter: &mut DeadLetter, user: &str) -> RenewalMark {
    let notes = [NOTE_ANNOTATION, NOTE_HEADER].map(|name| letter.headers.remove(name));
    let Some(mut note) = notes.iter().flatten().find_map(Value::as_table).cloned() else {
        return RenewalMark::default();
    };
    if let Some((size, headers)) = packed_headers(letter, &note) {
        letter.body.truncate(size);
        letter.headers.0.extend(headers.0);
    }
    for name in ROUTING_HEADERS {
        letter.headers.0.extend(note.remove(name).map(|value| (crate::model::name(name), value)));
    }
    letter.headers.0.sort_by(|a, b| a.0.cmp(&b.0));
    if let Some(key) = note.text("routing-key") {
        letter.routing_key = Some(key.into());
        letter.topic = note.text("exchange").unwrap_or_default().into();
    }
    // Anyone can write a header, but only this user can have written this user_id.
    if letter.native.text("user_id") == Some(user)
        && let Some(original) = letter.headers.remove(USER_ID)
    {
        letter.native.set("user_id", original);
    }
    let scan = note.get("scan").and_then(Value::as_i64).unwrap_or(0);
    let [owed, is_amqp10] =
        ["owed", "amqp10"].map(|flag| note.get(flag) == Some(&Value::Bool(true)));
    RenewalMark { scan, owed, is_amqp10 }
}

fn packed_headers(letter: &DeadLetter, note: &Fields) -> Option<(usize, Fields)> {
    let size = usize::try_from(note.get("body-size")?.as_i64()?).ok()?;
    Some((size, read_table(letter.body.get(size..)?)?))
}
