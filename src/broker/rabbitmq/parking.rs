//! Putting a dead letter back in its DLQ so that it reads as the same dead letter.
//!
//! Publishing would change its route, copy it to the queues in `CC`, and be refused for another
//! user's `user_id`. Those go into headers of our own, which reading takes off again.

use lapin::BasicProperties;
use lapin::types::generation::gen_field_table;
use lapin::types::{AMQPValue, FieldTable, ShortString};

use super::convert::write_properties;
use super::properties::read_table;
use super::publisher::Publish;
use super::values::{table_size, write, write_table};
use crate::model::{BrokerKind, DeadLetter, Fields, Value};

const PARKED: &str = "dlqctl_parked";
const USER_ID: &str = "dlqctl_user_id";
const ROUTING_HEADERS: [&str; 2] = ["CC", "BCC"];
/// Room for the properties and our own header beside the message's headers.
const RESERVED_BYTES: usize = 4096;

/// Who parked a message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Parked {
    /// The scan that renewed it; 0 for none.
    pub scan: i64,
    /// That scan has yet to hand it to its caller.
    pub owed: bool,
}

pub struct Parking<'a> {
    pub user: &'a str,
    pub frame_max: usize,
}

impl Parking<'_> {
    /// `may_sign` says whether the broker accepts the letter's `user_id` from this user.
    pub fn park(&self, letter: &DeadLetter, by: Parked, may_sign: bool) -> Publish {
        let (routing, kept): (Vec<_>, Vec<_>) =
            letter.headers.iter().partition(|(name, _)| ROUTING_HEADERS.contains(name));
        let mut note = write_table(routing);
        let mut add = |name: &str, value: Value| {
            note.insert(name.into(), write(&value));
        };
        add("scan", Value::I64(by.scan));
        add("owed", Value::Bool(by.owed));
        if let Some(key) = letter.routing_key.as_deref() {
            add("exchange", letter.topic.as_str().into());
            add("routing-key", key.into());
        }
        let size = table_size(letter.headers.iter(), 0).unwrap_or(0);
        let mut headers = write_table(kept);
        let mut body = letter.body.clone();
        // The broker's own marks can grow headers past the one frame that a publisher has for them.
        if size + RESERVED_BYTES > self.frame_max {
            add("body-size", Value::I64(body.len() as i64));
            let packed = gen_field_table(&headers)(body.to_vec().into()).map(|out| out.write);
            if let Ok(packed) = packed {
                (body, headers) = (packed.into(), FieldTable::default());
            }
        }
        headers.insert(PARKED.into(), AMQPValue::FieldTable(note));
        let properties = self.properties(letter, may_sign, headers);
        Publish { exchange: "".into(), key: ShortString::truncated(&*letter.dlq), properties, body }
    }

    fn properties(
        &self,
        letter: &DeadLetter,
        may_sign: bool,
        mut headers: FieldTable,
    ) -> BasicProperties {
        let native = letter.native.iter().filter(|(name, _)| may_sign || *name != "user_id");
        let mut properties = write_properties(native, BasicProperties::default());
        if letter.broker != Some(BrokerKind::RabbitMq) {
            properties = properties.with_delivery_mode(2);
        }
        // Our own user_id vouches for the header. One that we did not write is not vouched for.
        if let Some(user) = letter.native.get("user_id").filter(|_| !may_sign)
            && !headers.contains_key(USER_ID)
        {
            headers.insert(USER_ID.into(), write(user));
            properties = properties.with_user_id(ShortString::truncated(self.user));
        }
        properties.with_headers(headers)
    }
}

/// Undoes [`Parking::park`].
pub fn unpark(letter: &mut DeadLetter, user: &str) -> Parked {
    let Some(Value::Table(mut note)) = letter.headers.remove(PARKED) else {
        return Parked::default();
    };
    if let Some((size, headers)) = packed_headers(letter, &note) {
        letter.body.truncate(size);
        letter.headers.0.extend(headers.0);
    }
    for name in ROUTING_HEADERS {
        letter.headers.0.extend(note.remove(name).map(|value| (name.to_owned(), value)));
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
    Parked { scan, owed: note.get("owed") == Some(&Value::Bool(true)) }
}

fn packed_headers(letter: &DeadLetter, note: &Fields) -> Option<(usize, Fields)> {
    let size = usize::try_from(note.get("body-size")?.as_i64()?).ok()?;
    Some((size, read_table(letter.body.get(size..)?)?))
}
