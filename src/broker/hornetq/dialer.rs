//! Opening sessions, all on one broker.

use std::io;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::TcpStream;

use super::errors;
use super::wire::request::{Mode, Requests};
use super::wire::session::{Events, Session};
use crate::broker::dial::{Transport, tcp_with};
use crate::broker::{Address, CONNECT_TIMEOUT, Settings};
use crate::error::{Error, Result};

const DEFAULT_PORT: u16 = 5445;
/// HornetQ's own client asks for this.
pub const USUAL_LIFETIME: Duration = Duration::from_secs(60);

pub struct Dialer {
    address: Address,
    transport: Transport,
    host: String,
    port: u16,
}

impl Dialer {
    /// Settles on the first host that answers: a backup does not listen until it takes over. Also
    /// returns an immediate session there, and the broker's version of the protocol.
    pub async fn find(settings: &Settings) -> Result<(Self, (Session, Events, i32))> {
        let address = &settings.address;
        if address.path.is_some() {
            return Err(Error::usage("cannot read the broker URL: HornetQ takes no /path"));
        }
        let transport = Transport::new(settings)?;
        let mut failure = errors::unreachable(address, "no host");
        for (host, port) in address.endpoints(DEFAULT_PORT) {
            let dialer =
                Self { address: address.clone(), transport: transport.clone(), host, port };
            match dialer.open(Mode::Immediate, USUAL_LIFETIME).await {
                Ok(opened) => return Ok((dialer, opened)),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    pub async fn transacted(&self, lifetime: Duration) -> Result<(Session, Events)> {
        let (session, events, _) = self.open(Mode::Transacted, lifetime).await?;
        Ok((session, events))
    }

    async fn open(&self, mode: Mode, lifetime: Duration) -> Result<(Session, Events, i32)> {
        let Self { address, transport, host, port } = self;
        let unreachable = |cause: io::Error| errors::unreachable(address, cause);
        let password = address.password.as_ref().map(|secret| secret.expose());
        let login = Requests::default().create_session(address.user.as_deref(), password, mode);
        let opening = async {
            let stream = tcp(host, *port).await.map_err(unreachable)?;
            let stream = transport.over(stream, host).await.map_err(|cause| {
                unreachable(cause).hint(
                    "check that the acceptor has TLS 1.2 or later; --tls-ca names a private CA",
                )
            })?;
            let opened = Session::open(stream, login, lifetime).await;
            opened.map_err(|fault| errors::not_opened(address, fault))
        };
        let opened = tokio::time::timeout(CONNECT_TIMEOUT, opening).await;
        opened.unwrap_or_else(|_| Err(errors::unreachable(address, "it does not answer")))
    }
}

/// Connects with segments no larger than a jumbo frame's. On loopback, one segment would fill the
/// send buffer of 2.4, which would then wait 40 ms for each delayed acknowledgement.
async fn tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    const SEGMENT_BYTES: u32 = 8960;
    // A system that refuses this is only slower.
    tcp_with(host, port, |socket| _ = SockRef::from(socket).set_tcp_mss(SEGMENT_BYTES)).await
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[tokio::test]
    async fn a_broker_on_loopback_is_asked_for_small_segments() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = super::tcp("127.0.0.1", listener.local_addr().unwrap().port()).await.unwrap();
        let (broker, _) = listener.accept().await.unwrap();
        assert!(socket2::SockRef::from(&broker).tcp_mss().unwrap() <= 8960);
        assert!(stream.nodelay().unwrap());
    }
}
