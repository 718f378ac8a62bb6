//! Core messages as the broker stores them, which it tunnels through AMQP from version 2.41.
//!
//! Left to convert them itself, the broker cuts compressed bytes, drops untyped bodies, and
//! dead-letters a StreamMessage that holds a byte array out of the queue being browsed.

use std::borrow::Cow;

use fe2o3_amqp::types::messaging::annotations::OwnedKey;
use fe2o3_amqp::types::messaging::{
    AmqpValue, Annotations, ApplicationProperties, Body, Data, Header, MessageAnnotations,
    MessageId, Priority, Properties,
};
use fe2o3_amqp::types::primitives::Value as Amqp;

use super::convert::{Received, Wire};
use crate::broker::amqp_values::to_amqp;
use crate::broker::jms::body::JAVA_OBJECT;
use crate::broker::jms::core_message::{
    Content, Head, MAP, OBJECT, PACKET_HEADER_BYTES, STREAM, TEXT,
};
use crate::broker::jms::cursor::Cursor;
use crate::model::Fields;

pub const CAPABILITY: &str = "AMQ_CORE_MESSAGE_TUNNELING";
const REGULAR_FORMAT: u32 = 0x468c_0100;
const LARGE_FORMAT: u32 = 0x468c_0200;

/// These are in the order of AMQP's JMS destination types.
const DESTINATION_PREFIXES: [&str; 4] = ["queue://", "topic://", "temp-queue://", "temp-topic://"];

/// Converts a delivery to the AMQP message that stands for it. Returns `None` if it cannot be
/// decoded.
pub fn unwrap(format: u32, message: Wire) -> Option<Received> {
    if format == 0 {
        return Some(Received { message, tunnelled: false, damage: None });
    }
    let Body::Data(sections) = message.body else { return None };
    let sections = Vec::from_iter(sections.into_iter().map(|data| data.0.into_vec()));
    match (format, &sections[..]) {
        (REGULAR_FORMAT, [stored]) => {
            let mut cursor = Cursor::new(Cursor::new(stored).sized()?);
            let body_bytes = cursor.length()?.checked_sub(PACKET_HEADER_BYTES)?;
            let body = cursor.take(body_bytes)?;
            decode(cursor.rest, body.into())
        }
        (LARGE_FORMAT, [headers, parts @ ..]) => decode(headers, parts.concat().into()),
        _ => None,
    }
}

fn decode(headers: &[u8], stored: Cow<[u8]>) -> Option<Received> {
    let mut cursor = Cursor::new(headers);
    let head = Head::read(&mut cursor)?;
    let undecoded = |bytes: Cow<[u8]>| (Content::Data(bytes.into_owned()), false);
    let (content, exact) = match head.inflate("_AMQ_", stored) {
        Ok(bytes) => Content::read(head.kind, &bytes).unwrap_or_else(|| undecoded(bytes)),
        Err(stored) => undecoded(stored),
    };
    let (body, message_id) = (sections(content)?, head.message_id().map(MessageId::String));
    let Head { kind, durable, expires_at, sent_at, priority, properties: all, .. } = head;
    let mut annotations = Annotations::default();
    let mut properties = Properties {
        message_id,
        content_type: (kind == OBJECT).then(|| JAVA_OBJECT.into()),
        absolute_expiry_time: (expires_at != 0).then(|| expires_at.into()),
        creation_time: (sent_at != 0).then(|| sent_at.into()),
        ..Properties::default()
    };
    let own = sort_properties(all, &mut properties, &mut annotations)?;
    annotations.insert(OwnedKey::Symbol("x-opt-jms-msg-type".into()), jms_type(kind, &body));
    let message = Wire {
        header: Some(Header { durable, priority: Priority(priority), ..Header::default() }),
        delivery_annotations: None,
        message_annotations: Some(MessageAnnotations(annotations)),
        properties: Some(properties),
        application_properties: Some(own),
        body,
        footer: None,
    };
    let damage = (!exact || cursor.lossy).then_some("this Core message has no exact AMQP form");
    Some(Received { message, tunnelled: true, damage })
}

fn sections(content: Content) -> Option<Body<Amqp>> {
    Some(match content {
        Content::None => Body::Empty,
        Content::Text(text) => Body::Value(AmqpValue(Amqp::String(text))),
        Content::Data(bytes) => Body::Data(vec![Data(bytes.into())].into()),
        Content::Value(value) => Body::Value(AmqpValue(to_amqp(&value)?)),
    })
}

/// Returns the number by which AMQP's JMS mapping knows the type.
fn jms_type(kind: u8, body: &Body<Amqp>) -> Amqp {
    Amqp::Byte(match kind {
        _ if body.is_empty() => 0,
        OBJECT => 1,
        MAP => 2,
        STREAM => 4,
        TEXT => 5,
        _ => 3,
    })
}

/// Puts JMS's own headers where AMQP has them, and returns the rest.
fn sort_properties(
    all: Fields,
    properties: &mut Properties,
    annotations: &mut Annotations,
) -> Option<ApplicationProperties> {
    let mut own = ApplicationProperties::default();
    for (name, value) in all.0 {
        match (&*name, to_amqp(&value)?) {
            ("JMSType", Amqp::String(text)) => properties.subject = Some(text),
            ("JMSCorrelationID", Amqp::String(id)) => properties.correlation_id = Some(id.into()),
            ("JMSCorrelationID", Amqp::Binary(id)) => properties.correlation_id = Some(id.into()),
            ("_AMQ_GROUP_ID", Amqp::String(id)) => properties.group_id = Some(id),
            ("_AMQ_GROUP_SEQUENCE", Amqp::Int(n @ 0..)) => {
                properties.group_sequence = Some(n.unsigned_abs());
            }
            ("NATIVE_MESSAGE_ID", Amqp::String(id)) if properties.message_id.is_none() => {
                properties.message_id = Some(id.into());
            }
            ("JMSReplyTo", Amqp::String(text)) => {
                let mut prefixes = (0..).zip(DESTINATION_PREFIXES);
                let typed =
                    prefixes.find_map(|(kind, prefix)| Some((kind, text.strip_prefix(prefix)?)));
                let (kind, address) = typed.unwrap_or((0, &text));
                properties.reply_to = Some(address.to_owned());
                annotations.insert(OwnedKey::Symbol("x-opt-jms-reply-to".into()), Amqp::Byte(kind));
            }
            (_, value) => _ = own.insert(name.into(), value.try_into().ok()?),
        }
    }
    Some(own)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Small values make lengths and type codes that the decoder follows.
    fn plausible_bytes() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop_oneof![4 => Just(0), 3 => 0..12_u8, 1 => any::<u8>()], 0..120)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..ProptestConfig::default() })]

        #[test]
        fn any_body_is_read_or_marked_and_no_header_panics(kind in 0..9_u8, bytes in plausible_bytes()) {
            decode(&bytes, Cow::default());
            let headers = [&[0; 10][..], &[kind], &[0; 19]].concat();
            let received = decode(&headers, (&bytes).into()).unwrap();
            let exact = Content::read(kind, &bytes).is_some_and(|(_, exact)| exact);
            prop_assert_eq!(received.damage.is_none(), exact);
        }
    }
}
