//! Who has answered, and in which version. A broker says so in its AMQP open frame, before anything
//! is created on it. fe2o3-amqp does not show that frame, so it is read from the stream.

use std::fmt;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, ready};

use fe2o3_amqp::types::definitions::Fields;
use fe2o3_amqp::types::performatives::Open;
use fe2o3_amqp::types::primitives::{Symbol, Value as Amqp};
use tokio::io::{AsyncRead, ReadBuf, ReadHalf};

use crate::broker::Address;
use crate::broker::dial::Duplex;
use crate::error::{Error, Result};
use crate::sync::lock;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32, u32);

impl Version {
    /// An older broker does not show its limits on messages and pages, so a target that drops
    /// messages would look safe.
    const LOWEST: Self = Self(2, 32);
    /// From this version on, a browser can get Core messages as they are stored.
    pub const TUNNELS_CORE: Self = Self(2, 41);
    /// From this version on, a message that is sent to `address::queue` may go to another node.
    pub const BALANCES_COPIES: Self = Self(2, 43);
    /// From this version on, a paged message that was moved or removed can come back, uncounted.
    pub const REVIVES_PAGED: Self = Self(2, 53);

    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.').map(str::parse);
        Some(Self(parts.next()?.ok()?, parts.next()?.ok()?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.0, self.1)
    }
}

/// What the broker has sent so far. The recording ends when this is dropped.
#[derive(Default)]
pub struct Greeting(Arc<Mutex<Vec<u8>>>);

impl Greeting {
    pub fn record(&self, stream: Box<dyn Duplex>) -> impl Duplex + use<> {
        let (stream, writer) = tokio::io::split(stream);
        tokio::io::join(RecordedReader { stream, heard: Arc::downgrade(&self.0) }, writer)
    }

    fn properties(&self) -> Option<Fields> {
        open_frame(&lock(&self.0))?.properties
    }

    /// Returns whether the broker has opened the connection only to close it with an error.
    pub fn announces_failure(&self) -> bool {
        let failure = Symbol::from("amqp:connection-establishment-failed");
        self.properties().is_some_and(|properties| properties.contains_key(&failure))
    }

    /// Refuses any broker but an Artemis of a supported version.
    pub fn version(self, address: &Address) -> Result<Version> {
        let properties = self.properties();
        let text = |name: &str| match properties.as_ref()?.get(&Symbol::from(name))? {
            Amqp::String(text) => Some(text.as_str()),
            _ => None,
        };
        supported(text("product"), text("version")).map_err(|(why, hint)| {
            Error::refused(format!("cannot work with {address}: {why}")).hint(hint)
        })
    }
}

/// Returns the version, or the cause of a refusal and its hint.
fn supported(product: Option<&str>, version: Option<&str>) -> Result<Version, (String, String)> {
    let lowest = Version::LOWEST;
    let is_artemis = product.is_some_and(|name| name.to_lowercase().contains("artemis"));
    let why = match (product, version.and_then(Version::parse)) {
        (_, Some(found)) if is_artemis && found >= lowest => return Ok(found),
        (_, Some(found)) if is_artemis => {
            let why = format!("Artemis {found} is too old");
            return Err((why, format!("upgrade the broker to {lowest} or later")));
        }
        _ if is_artemis => "it does not say which version it is".to_owned(),
        (Some("ActiveMQ"), _) => "it is ActiveMQ Classic, not Artemis".to_owned(),
        (Some(other), _) => format!("it is {other:?}, not Artemis"),
        (None, _) => "it does not say that it is Artemis".to_owned(),
    };
    Err((why, format!("artemis:// needs a direct connection to Apache Artemis {lowest} or later")))
}

/// Finds the first frame that is neither a protocol header, part of the login, nor a heartbeat.
fn open_frame(mut heard: &[u8]) -> Option<Open> {
    const AMQP_FRAME: u8 = 0;
    loop {
        let (&[a, b, c, d, words, kind, ..], rest) = heard.split_first_chunk::<8>()?;
        if [a, b, c, d] == *b"AMQP" {
            heard = rest;
            continue;
        }
        let size = u32::from_be_bytes([a, b, c, d]).max(8);
        let (frame, rest) = heard.split_at_checked(size.try_into().ok()?)?;
        let body = frame.get(4 * usize::from(words)..)?;
        if kind == AMQP_FRAME && !body.is_empty() {
            return serde_amqp::from_slice(body).ok();
        }
        heard = rest;
    }
}

#[derive(Debug)]
struct RecordedReader {
    stream: ReadHalf<Box<dyn Duplex>>,
    heard: Weak<Mutex<Vec<u8>>>,
}

impl AsyncRead for RecordedReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        if let Some(heard) = self.heard.upgrade() {
            lock(&heard).extend_from_slice(&buffer.filled()[before..]);
        }
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_artemis_of_a_known_and_supported_version_passes() {
        let artemis = Some("apache-activemq-artemis");
        assert_eq!(supported(artemis, Some("2.32.0")), Ok(Version(2, 32)));
        assert_eq!(supported(artemis, Some("2.33.0.redhat-00013")), Ok(Version(2, 33)));
        assert_eq!(supported(artemis, Some("3.0.0-SNAPSHOT")), Ok(Version(3, 0)));
        for (product, version) in [
            (artemis, Some("2.4.0")),
            (artemis, Some("unknown")),
            (artemis, None),
            (Some("RabbitMQ"), Some("4.2.5")),
            (None, Some("2.57.0")),
        ] {
            assert!(supported(product, version).is_err(), "{product:?} {version:?}");
        }
    }
}
