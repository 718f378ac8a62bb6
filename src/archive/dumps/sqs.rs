//! A message as `aws sqs receive-message` prints it.

use aws_sdk_sqs::primitives::Blob;
use aws_sdk_sqs::types::{Message, MessageAttributeValue, MessageSystemAttributeName as System};

use super::record::{Record, any_replacement, base64};
use crate::broker::sqs::config::Queue;
use crate::broker::sqs::convert::{Origin, system};
use crate::broker::sqs::digest::{self, Attributes};
use crate::model::{Caveat, DeadLetter};

pub fn letter(mut record: Record) -> Result<DeadLetter, String> {
    let body = record.required("Body")?;
    let attributes = attributes(record.table("MessageAttributes")?)?;
    let [of_body, of_attributes] =
        [record.text("MD5OfBody")?, record.text("MD5OfMessageAttributes")?];
    let mut damage = if !digest::fits(&body, &attributes, [of_body.as_deref(), None]) {
        Some("the body in the dump does not match its MD5 digest")
    } else if !digest::fits(&body, &attributes, [None, of_attributes.as_deref()]) {
        Some("the message attributes in the dump do not match their MD5 digest")
    } else if of_body.is_none() && body.contains('\u{fffd}') {
        Some("the body in the dump has U+FFFD, and no digest to prove it whole")
    } else {
        None
    };
    let mut message = Message::builder()
        .message_id(record.required("MessageId")?)
        .body(body)
        .set_message_attributes(Some(attributes));
    let mut given = record.table("Attributes")?;
    while let Some(name) = given.0.0.last().map(|(name, _)| name.clone()) {
        if let Some(text) = given.text(&name)? {
            message = message.attributes((*name).into(), text);
        }
    }
    let message = message.build();
    let mut letter = Origin::new(&dlq_of(&message)).letter(message).map_err(|it| it.why)?;
    letter.dlq.clear();
    if of_attributes.is_none() && any_replacement(&letter.headers) {
        damage
            .get_or_insert("an attribute in the dump has U+FFFD, and no digest to prove it whole");
    }
    letter.caveat = damage.map(|why| Caveat::Lossy(why.into())).or(letter.caveat);
    Ok(letter)
}

/// The dump does not name the DLQ, but a DLQ has the account, region and type of its source.
fn dlq_of(message: &Message) -> Queue {
    let source = system(message, &System::DeadLetterQueueSourceArn).unwrap_or_default();
    let is_fifo = source.ends_with(".fifo") || system(message, &System::SequenceNumber).is_some();
    let name = if is_fifo { ".fifo" } else { "" };
    Queue { name: name.into(), arn: source.into(), ..Queue::default() }
}

fn attributes(given: Record) -> Result<Attributes, String> {
    let attribute = |(name, value)| {
        let mut fields = Record::of("message attribute", value)?;
        let bytes = fields.text("BinaryValue")?.map(|text| base64("BinaryValue", &text));
        let attribute = MessageAttributeValue::builder()
            .data_type(fields.required("DataType")?)
            .set_string_value(fields.text("StringValue")?)
            .set_binary_value(bytes.transpose()?.map(Blob::new));
        Ok((String::from(name), attribute.build().map_err(|error| error.to_string())?))
    };
    given.0.0.into_iter().map(attribute).collect()
}
