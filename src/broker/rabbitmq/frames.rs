//! A look at each frame before lapin parses it.
//!
//! The broker delivers ids and header names that are not UTF-8. lapin would drop the connection on
//! one, so that message would block every scan and use up the delivery limit of those around it.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::{BufMut, Bytes, BytesMut};
use lapin::protocol::basic::{gen_properties, parse_properties};
use lapin::types::AMQPValue;
use lapin::types::parsing::parse_field_table;
use tokio_util::codec::Decoder;

/// Holds the properties as the broker sent them, on a message whose text had to be mended.
pub const RAW_PROPERTIES: &str = "dlqctl_raw_properties";
/// How deep lapin lets tables and arrays nest.
pub const MAX_NESTING: usize = 63;

const METHOD: u8 = 1;
const CONTENT_HEADER: u8 = 2;
const FRAME_TYPES: [u8; 4] = [METHOD, CONTENT_HEADER, 3, 8];
const FRAME_END: u8 = 0xCE;
/// Type, channel and size.
const PREFIX: usize = 7;
/// Where a content header's properties start, after its class, weight and body size.
const PROPERTIES_AT: usize = PREFIX + 12;
const MAX_FRAME: usize = 16 << 20;

/// The broker's major and minor version.
pub type Version = (u32, u32);

/// What a RabbitMQ broker says of itself, which lapin does not pass on.
pub struct Greeting {
    pub version: Version,
    pub cluster: Option<String>,
}

/// Yields runs of whole frames.
#[derive(Default)]
pub struct Inspector {
    greeted: bool,
    pub greeting: Arc<OnceLock<Greeting>>,
}

impl Decoder for Inspector {
    type Item = Bytes;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Bytes>> {
        let mut sound = 0;
        while let Some(frame) = whole_frame(&input[sound..])? {
            if !std::mem::replace(&mut self.greeted, true)
                && let Some(greeting) = read_greeting(frame)
            {
                self.greeting.get_or_init(|| greeting);
            }
            let length = frame.len();
            if frame[0] == CONTENT_HEADER && length > PROPERTIES_AT {
                let flaws = flaws(&frame[PROPERTIES_AT..length - 1]);
                if flaws.as_ref().is_none_or(|flaws| !flaws.is_empty()) {
                    if sound > 0 {
                        break;
                    }
                    return mend(&input.split_to(length), &flaws.unwrap_or_default()).map(Some);
                }
            }
            sound += length;
        }
        Ok((sound > 0).then(|| input.split_to(sound).freeze()))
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
    let (_, server) = parse_field_table(greeting.get(PREFIX + 6..)?).ok()?;
    let text = |name: &str| Some(server.inner().get(name)?.as_long_string()?.to_string());
    text("product").filter(|product| product.contains("RabbitMQ"))?;
    let version = text("version")?;
    let mut numbers = version.split('.').map(str::parse);
    let version = (numbers.next()?.ok()?, numbers.next()?.ok()?);
    Some(Greeting { version, cluster: text("cluster_name") })
}

fn mend(frame: &[u8], flaws: &[Range<usize>]) -> io::Result<Bytes> {
    let raw = &frame[PROPERTIES_AT..frame.len() - 1];
    let mut legible = raw.to_vec();
    for flaw in flaws {
        let odd = legible[flaw.clone()].iter_mut().filter(|byte| !matches!(byte, 1..0x80));
        odd.for_each(|byte| *byte = b'?');
    }
    let properties = match parse_properties(&legible[..]) {
        Ok((_, properties)) => properties,
        Err(_) => lapin::BasicProperties::default().with_delivery_mode(2),
    };
    let mut headers = properties.headers().clone().unwrap_or_default();
    headers.insert(RAW_PROPERTIES.into(), AMQPValue::ByteArray(raw.into()));
    let properties = properties.with_headers(headers);
    let written = gen_properties(&properties)(frame[..PROPERTIES_AT].to_vec().into());
    let mut mended: Vec<u8> = written.map_err(io::Error::other)?.write;
    let size = (mended.len() - PREFIX) as u32;
    mended[3..PREFIX].copy_from_slice(&size.to_be_bytes());
    mended.put_u8(FRAME_END);
    Ok(mended.into())
}

/// Where the short strings are that lapin could not read or send again. `None` if it could not
/// follow the properties at all.
fn flaws(properties: &[u8]) -> Option<Vec<Range<usize>>> {
    let mut walk = Walk { bytes: properties, at: 0, flaws: Vec::new() };
    let flags = walk.number(2)?;
    for property in (0..14).filter(|property| flags & (0x8000 >> property) != 0) {
        match property {
            2 => walk.nested(true, 0)?,
            3 | 4 => walk.skip(1)?,
            9 => walk.skip(8)?,
            _ => walk.short_string()?,
        }
    }
    Some(walk.flaws)
}

struct Walk<'a> {
    bytes: &'a [u8],
    at: usize,
    flaws: Vec<Range<usize>>,
}

impl<'a> Walk<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..length)?;
        self.at += length;
        Some(taken)
    }

    fn skip(&mut self, length: usize) -> Option<()> {
        self.take(length).map(drop)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    fn short_string(&mut self) -> Option<()> {
        let length = self.number(1)?;
        let text = self.take(length)?;
        if text.contains(&0) || str::from_utf8(text).is_err() {
            self.flaws.push(self.at - length..self.at);
        }
        Some(())
    }

    /// A table if its values are `named`, else an array.
    fn nested(&mut self, named: bool, depth: usize) -> Option<()> {
        let end = self.number(4)?.checked_add(self.at).filter(|_| depth <= MAX_NESTING)?;
        while self.at < end {
            if named {
                self.short_string()?;
            }
            match self.take(1)?[0] {
                b'V' => {}
                b't' | b'b' | b'B' => self.skip(1)?,
                b's' | b'u' | b'U' => self.skip(2)?,
                b'I' | b'i' | b'f' => self.skip(4)?,
                b'D' => self.skip(5)?,
                b'l' | b'L' | b'd' | b'T' => self.skip(8)?,
                b'S' | b'x' => self.number(4).and_then(|length| self.skip(length))?,
                b'A' => self.nested(false, depth + 1)?,
                b'F' => self.nested(true, depth + 1)?,
                _ => return None,
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn header_frame(properties: &[u8]) -> BytesMut {
        let size = (properties.len() as u32 + 12).to_be_bytes();
        [&[CONTENT_HEADER, 0, 1][..], &size, &[0; 12], properties, &[FRAME_END]].concat()[..].into()
    }

    fn inspected(properties: &[u8]) -> lapin::BasicProperties {
        let frame = Inspector::default().decode(&mut header_frame(properties)).unwrap().unwrap();
        assert_eq!(whole_frame(&frame).unwrap().unwrap().len(), frame.len());
        parse_properties(&frame[PROPERTIES_AT..]).unwrap().1
    }

    #[test]
    fn a_sound_frame_passes_unchanged_and_only_when_whole() {
        let frame = header_frame(b"\x00\x80\x02id");
        let mut inspector = Inspector::default();
        assert_eq!(inspector.decode(&mut frame[..frame.len() - 1].into()).unwrap(), None);
        assert_eq!(inspector.decode(&mut frame.clone()).unwrap().unwrap(), frame);
    }

    #[test]
    fn an_id_that_is_not_text_is_mended_and_its_bytes_are_kept() {
        let raw = b"\x00\x80\x03a\xff\x00";
        let properties = inspected(raw);
        assert_eq!(properties.message_id().as_ref().unwrap().as_str(), "a??");
        let kept = &properties.headers().as_ref().unwrap().inner()[RAW_PROPERTIES];
        assert_eq!(kept.as_byte_array().unwrap().as_slice(), raw);
    }

    #[test]
    fn another_protocol_is_named() {
        let error = Inspector::default().decode(&mut "HTTP/1.1 400".into()).unwrap_err();
        assert!(error.to_string().contains("AMQP"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn lapin_can_read_whatever_strings_a_publisher_sent(
            id in prop::collection::vec(any::<u8>(), 0..40),
            name in prop::collection::vec(any::<u8>(), 0..40),
        ) {
            let short = |text: &[u8]| [&[text.len() as u8], text].concat();
            let table = [&(name.len() as u32 + 2).to_be_bytes()[..], &short(&name), b"V"].concat();
            let properties = inspected(&[&[0x20, 0x80][..], &table, &short(&id)].concat());
            prop_assert_eq!(properties.message_id().as_ref().unwrap().len(), id.len());
        }
    }
}
