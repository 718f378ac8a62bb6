//! A look at each frame before lapin parses it.
//!
//! The broker delivers routing keys, ids and header names that are not UTF-8. lapin would drop the
//! connection on one, so that message would block every scan and use up the delivery limit of those
//! around it. So lapin gets each message's properties sealed in one header of bytes, which is also
//! much quicker for it.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use lapin::message::Delivery;
use lapin::types::AMQPValue;
use tokio_util::codec::Decoder;

use super::properties::{mend, read_table};

const METHOD: u8 = 1;
const CONTENT_HEADER: u8 = 2;
const FRAME_TYPES: [u8; 4] = [METHOD, CONTENT_HEADER, 3, 8];
const FRAME_END: u8 = 0xCE;
/// A frame starts with this many bytes of type, channel and size.
const PREFIX: usize = 7;
/// Where a content header's properties start, after its class, weight and body size.
const PROPERTIES_AT: usize = PREFIX + 12;
const MAX_FRAME: usize = 16 << 20;
/// The class and the method of `basic.deliver` and of `basic.get-ok`.
const DELIVER: [u8; 4] = [0, 60, 0, 60];
const GET_OK: [u8; 4] = [0, 60, 0, 71];
const CONNECTION_CLOSE: [u8; 4] = [0, 10, 0, 50];
const ONLY_HEADERS: u16 = 0x2000;
/// The name of the one header, and its name where the routing key had to be mended.
const SEALED: u8 = b'p';
const SEALED_WITH_MENDED_KEY: u8 = b'k';

pub type Version = (u32, u32, u32);

/// What a RabbitMQ broker says of itself, which lapin does not pass on.
pub struct Greeting {
    pub version: Version,
    pub cluster: Option<String>,
}

/// What the inspector has seen on one connection.
#[derive(Default)]
pub struct ServerFacts {
    /// This stays empty for a server that is not RabbitMQ.
    pub greeting: OnceLock<Greeting>,
    /// The code that the broker closed the connection with. lapin tells only some callers.
    pub closed_with: OnceLock<u16>,
}

/// Yields runs of whole frames.
#[derive(Default)]
pub struct Inspector {
    greeted: bool,
    /// The channels whose next content header belongs to a message with a mended routing key.
    mended_keys: HashSet<[u8; 2]>,
    pub facts: Arc<ServerFacts>,
}

impl Decoder for Inspector {
    type Item = Bytes;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Bytes>> {
        let mut output = BytesMut::new();
        while let Some(length) = whole_frame(input)?.map(<[u8]>::len) {
            output.reserve(if output.is_empty() { input.len() + input.len() / 8 } else { 0 });
            let frame = &mut input[..length];
            if !std::mem::replace(&mut self.greeted, true)
                && let Some(greeting) = read_greeting(frame)
            {
                self.facts.greeting.get_or_init(|| greeting);
            }
            if frame[0] == METHOD
                && let Some(&[high, low, ..]) = frame[PREFIX..].strip_prefix(&CONNECTION_CLOSE)
            {
                self.facts.closed_with.get_or_init(|| u16::from_be_bytes([high, low]));
            }
            let channel = [frame[1], frame[2]];
            if frame[0] == METHOD && routing_key(frame).is_some_and(mend) {
                self.mended_keys.insert(channel);
            }
            if frame[0] == CONTENT_HEADER && length > PROPERTIES_AT {
                let mended = !self.mended_keys.is_empty() && self.mended_keys.remove(&channel);
                seal(frame, if mended { SEALED_WITH_MENDED_KEY } else { SEALED }, &mut output);
            } else {
                output.put_slice(frame);
            }
            input.advance(length);
        }
        Ok((!output.is_empty()).then(|| output.freeze()))
    }
}

fn whole_frame(input: &[u8]) -> io::Result<Option<&[u8]>> {
    let Some(&[kind, _, _, a, b, c, d]) = input.first_chunk() else {
        return Ok(None);
    };
    let size = u32::from_be_bytes([a, b, c, d]) as usize;
    if !FRAME_TYPES.contains(&kind) || size > MAX_FRAME {
        return Err(io::Error::other("what answers there does not speak AMQP 0-9-1"));
    }
    Ok(input.get(..PREFIX + size + 1))
}

fn read_greeting(greeting: &[u8]) -> Option<Greeting> {
    // The server's properties follow the class, the method and the protocol's version.
    let server = read_table(greeting.get(PREFIX + 6..)?)?;
    let text = |name: &str| server.text(name).map(str::to_owned);
    text("product").filter(|product| product.contains("RabbitMQ"))?;
    let version = text("version")?;
    let mut numbers = version.split(['.', '-', '+']).map(|number| number.parse().ok());
    let version = (numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0));
    Some(Greeting { version, cluster: text("cluster_name") })
}

/// Finds the routing key in a method frame that delivers a message.
fn routing_key(frame: &mut [u8]) -> Option<&mut [u8]> {
    const TAG_AND_FLAG: usize = 9;
    let (method, mut rest) = frame[PREFIX..].split_first_chunk_mut()?;
    if *method == DELIVER {
        let _consumer = short_string(&mut rest)?;
    } else if *method != GET_OK {
        return None;
    }
    rest.split_off_mut(..TAG_AND_FLAG)?;
    let _exchange = short_string(&mut rest)?;
    short_string(&mut rest)
}

fn short_string<'a>(input: &mut &'a mut [u8]) -> Option<&'a mut [u8]> {
    let length = usize::from(*input.split_off_first_mut()?);
    input.split_off_mut(..length)
}

/// Writes a content header whose only property is a table with one field: the properties of
/// `frame`.
fn seal(frame: &[u8], name: u8, output: &mut BytesMut) {
    let properties = &frame[PROPERTIES_AT..frame.len() - 1];
    let field = [1, name, b'x'];
    let table = field.len() + 4 + properties.len();
    output.put_slice(&frame[..3]);
    output.put_u32((PROPERTIES_AT - PREFIX + 2 + 4 + table) as u32);
    output.put_slice(&frame[PREFIX..PROPERTIES_AT]);
    output.put_u16(ONLY_HEADERS);
    output.put_u32(table as u32);
    output.put_slice(&field);
    output.put_u32(properties.len() as u32);
    output.put_slice(properties);
    output.put_u8(FRAME_END);
}

#[derive(Default)]
pub struct Unsealed<'a> {
    /// The properties as the broker sent them.
    pub raw: &'a [u8],
    pub key_is_mended: bool,
}

pub fn unseal(delivery: &Delivery) -> Unsealed<'_> {
    match delivery.properties.headers().iter().flatten().next() {
        Some((name, AMQPValue::ByteArray(bytes))) => Unsealed {
            raw: bytes.as_slice(),
            key_is_mended: name.as_str().as_bytes() == [SEALED_WITH_MENDED_KEY],
        },
        _ => Unsealed::default(),
    }
}

#[cfg(test)]
mod tests {
    use lapin::protocol::basic::parse_properties;

    use super::*;

    fn frame(kind: u8, payload: &[&[u8]]) -> Vec<u8> {
        let payload = payload.concat();
        [&[kind, 0, 1][..], &(payload.len() as u32).to_be_bytes(), &payload, &[FRAME_END]].concat()
    }

    fn sealed_field(frame: &[u8]) -> (String, Vec<u8>) {
        assert_eq!(whole_frame(frame).unwrap().unwrap().len(), frame.len());
        let properties = parse_properties(&frame[PROPERTIES_AT..]).unwrap().1;
        let (name, bytes) = properties.headers().iter().flatten().next().unwrap();
        (name.to_string(), bytes.as_byte_array().unwrap().as_slice().into())
    }

    #[test]
    fn properties_are_sealed_whatever_they_hold_and_only_when_whole() {
        let raw = b"\x00\x80\x03a\xff\x00";
        let header = frame(CONTENT_HEADER, &[&[0; 12], raw]);
        let mut inspector = Inspector::default();
        assert_eq!(inspector.decode(&mut header[..header.len() - 1].into()).unwrap(), None);
        let output = inspector.decode(&mut header[..].into()).unwrap().unwrap();
        assert_eq!(sealed_field(&output), ("p".into(), raw.into()));
    }

    #[test]
    fn a_routing_key_that_is_not_text_is_mended_and_marked() {
        let deliver = |key: &[u8]| frame(METHOD, &[&DELIVER, b"\x01c", &[0; 9], b"\x01e\x02", key]);
        let header = frame(CONTENT_HEADER, &[&[0; 14]]);
        let mut inspector = Inspector::default();
        for (key, shown, name) in [(b"a\xff", b"a?", "k"), (b"ok", b"ok", "p")] {
            let input = [deliver(key), header.clone()].concat();
            let output = inspector.decode(&mut input[..].into()).unwrap().unwrap();
            assert_eq!(sealed_field(output.strip_prefix(&deliver(shown)[..]).unwrap()).0, name);
        }
    }

    #[test]
    fn another_protocol_is_named() {
        let error = Inspector::default().decode(&mut "HTTP/1.1 400".into()).unwrap_err();
        assert!(error.to_string().contains("AMQP"));
    }
}
