//! Opening a TCP connection to a broker, with TLS if its URL asks for that.

#![cfg_attr(
    not(any(feature = "kafka", feature = "rabbitmq", feature = "rocketmq")),
    allow(dead_code, reason = "Artemis and HornetQ need only a part")
)]

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio_rustls::TlsConnector;

use super::Settings;
use crate::error::Result;

pub trait Duplex: AsyncRead + AsyncWrite + Debug + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Debug + Send + Unpin> Duplex for T {}

/// Opens the TCP connection. The caller puts one timeout on this and on its login together.
pub async fn tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    tcp_with(host, port, |_| {}).await
}

/// Does what [`tcp`] does, and lets `tune` set options that must precede the handshake.
pub async fn tcp_with(host: &str, port: u16, tune: impl Fn(&TcpSocket)) -> io::Result<TcpStream> {
    let mut stream = Err(io::Error::other("the host has no address"));
    for address in lookup_host((host, port)).await? {
        let connecting = async {
            let socket =
                if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
            socket.set_nodelay(true)?;
            tune(&socket);
            socket.connect(address).await
        };
        stream = connecting.await;
        if stream.is_ok() {
            break;
        }
    }
    stream
}

/// Joins a host and a port as a URL does, with an IPv6 address in brackets.
pub fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// What runs on top of TCP: TLS, or nothing.
#[derive(Clone)]
pub struct Transport(Option<TlsConnector>);

impl Transport {
    pub fn new(settings: &Settings) -> Result<Self> {
        let config = settings.address.tls.then(|| settings.tls.client_config()).transpose()?;
        Ok(Self(config.map(|config| Arc::new(config).into())))
    }

    /// Does the TLS handshake with `host`, if there is to be one.
    pub async fn over(&self, stream: TcpStream, host: &str) -> io::Result<Box<dyn Duplex>> {
        let Some(tls) = &self.0 else { return Ok(Box::new(stream)) };
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(tls.connect(name, stream).await?))
    }
}
