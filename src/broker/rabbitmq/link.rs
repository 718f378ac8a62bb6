//! One AMQP connection.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lapin::options::QueueDeclareOptions;
use lapin::types::{FieldTable, ShortString};
use lapin::uri::{AMQPUri, AMQPUserInfo, SASLMechanism};
use lapin::{AsyncTcpStream, Channel, Connection, ConnectionProperties};
use tokio::net::TcpStream;

use super::errors::{NOT_FOUND, is_silence, login_failure, refusal, silence, timed};
use super::frames::{Seen, Version};
use super::socket::{self, Socket};
use crate::broker::dial::{self, Duplex, Transport};
use crate::broker::{CONNECT_TIMEOUT, Secret, Settings};
use crate::error::Result;
use crate::sync::lock;

pub const CLIENT_NAME: &str = "dlqctl";
pub const REPLY_SUCCESS: u16 = 200;
/// A quorum queue that takes 250 ms to count itself is reported as empty and unused.
pub const COUNT_GIVES_UP: Duration = Duration::from_millis(240);

/// A host and a port.
pub type Endpoint = (String, u16);

/// How to reach the broker.
pub struct Dialer {
    pub endpoints: Vec<Endpoint>,
    scheme: &'static str,
    transport: Transport,
    pub by_certificate: bool,
    pub user: String,
    pub password: Secret,
    pub vhost: String,
}

impl Dialer {
    pub fn new(settings: &Settings) -> Result<Self> {
        let address = &settings.address;
        Ok(Self {
            endpoints: address.endpoints(if address.tls { 5671 } else { 5672 }),
            by_certificate: address.tls && address.user.is_none() && settings.tls.cert.is_some(),
            scheme: address.kind.scheme(address.tls).unwrap_or_default(),
            transport: Transport::new(settings)?,
            user: address.user.clone().unwrap_or_else(|| "guest".into()),
            password: address.password.clone().unwrap_or_else(|| "guest".into()),
            vhost: address.path.clone().unwrap_or_else(|| "/".into()),
        })
    }

    pub fn identity(&self) -> String {
        let hosts: Vec<_> =
            self.endpoints.iter().map(|(host, port)| authority(host, *port)).collect();
        let vhost = self.vhost.replace('%', "%25").replace('/', "%2f");
        format!("{}://{}/{vhost}", self.scheme, hosts.join(","))
    }

    /// Connects to the first host that answers.
    pub async fn dial(&self) -> Result<Link> {
        let mut failure = silence();
        for endpoint in &self.endpoints {
            match self.dial_at(endpoint).await {
                Ok(link) => return Ok(link),
                Err(error) => failure = error,
            }
        }
        Err(login_failure(&self.identity(), &failure))
    }

    pub async fn dial_at(&self, endpoint: &Endpoint) -> lapin::Result<Link> {
        let dialling = tokio::time::timeout(CONNECT_TIMEOUT, self.log_in(endpoint));
        dialling.await.unwrap_or_else(|_| Err(io::Error::other("no answer").into()))
    }

    /// The stream for either protocol, and a handle that can cut it.
    pub async fn connect(
        &self,
        (host, port): &Endpoint,
    ) -> io::Result<(Box<dyn Duplex>, std::net::TcpStream)> {
        let tcp = dial::tcp(host, *port).await?.into_std()?;
        let stream = TcpStream::from_std(tcp.try_clone()?)?;
        Ok((self.transport.over(stream, host).await?, tcp))
    }

    async fn log_in(&self, endpoint: &Endpoint) -> lapin::Result<Link> {
        let (stream, tcp) = self.connect(endpoint).await?;
        let (socket, seen) = Socket::new(stream);
        let mut uri = AMQPUri { vhost: short(&self.vhost)?.into(), ..AMQPUri::default() };
        uri.authority.userinfo =
            AMQPUserInfo { username: self.user.clone(), password: self.password.expose().into() };
        uri.query.auth_mechanism = self.by_certificate.then_some(SASLMechanism::External);
        let socket = Mutex::new(Some(socket));
        let hand_over = async move |_, _| {
            let socket = socket.lock().ok().and_then(|mut socket| socket.take());
            socket.map(AsyncTcpStream::Plain).ok_or_else(silence)
        };
        let properties = ConnectionProperties::default().with_connection_name(CLIENT_NAME.into());
        let connection =
            Connection::connector(uri, socket::runtime(), hand_over, properties).await?;
        Ok(Link { connection, tcp, seen, endpoint: endpoint.clone(), spare: Mutex::default() })
    }
}

pub fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// A name as AMQP sends it.
pub fn short(name: &str) -> lapin::Result<ShortString> {
    ShortString::try_new(name)
        .map_err(|_| io::Error::other("a name can be at most 255 bytes long").into())
}

pub struct Link {
    connection: Connection,
    tcp: std::net::TcpStream,
    seen: Arc<Seen>,
    pub endpoint: Endpoint,
    /// For questions, which close their channel when the answer is no.
    spare: Mutex<Option<Channel>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count {
    /// Messages that no consumer holds.
    pub ready: u64,
    pub consumers: u64,
}

impl Link {
    pub async fn channel(&self) -> lapin::Result<Channel> {
        timed(self.connection.create_channel()).await
    }

    pub async fn count(&self, queue: &str) -> lapin::Result<Count> {
        let spare = lock(&self.spare).take();
        let channel = match spare {
            Some(channel) => channel,
            None => self.channel().await?,
        };
        let count = match count_on(&channel, queue).await {
            // The broker waits a minute for a classic queue whose node is down.
            Err(error) if is_silence(&error) && self.answers().await => {
                return Err(refusal(NOT_FOUND, "it does not answer, although the broker does"));
            }
            count => count?,
        };
        *lock(&self.spare) = Some(channel);
        Ok(count)
    }

    async fn answers(&self) -> bool {
        let opening = tokio::time::timeout(Duration::from_secs(2), self.channel());
        opening.await.is_ok_and(|channel| channel.is_ok())
    }

    pub fn version(&self) -> Option<Version> {
        Some(self.seen.greeting.get()?.version)
    }

    pub fn cluster_name(&self) -> Option<String> {
        self.seen.greeting.get()?.cluster.clone()
    }

    pub fn frame_max(&self) -> usize {
        self.connection.configuration().frame_max() as usize
    }

    pub fn is_blocked(&self) -> bool {
        self.connection.status().blocked()
    }

    /// The code that the broker closed the connection with, if it has.
    pub fn closed_with(&self) -> Option<u16> {
        self.seen.closed_with.get().copied()
    }

    /// Ends a connection that is too blocked or stalled to be closed.
    pub fn cut(&self) {
        let _ = self.tcp.shutdown(std::net::Shutdown::Both);
    }

    pub async fn close(&self) {
        if !self.is_blocked() {
            let closing = self.connection.close(REPLY_SUCCESS, "done".into());
            let _ = tokio::time::timeout(CONNECT_TIMEOUT, closing).await;
        }
        self.cut();
    }
}

/// A passive declare, which creates nothing.
pub async fn count_on(channel: &Channel, queue: &str) -> lapin::Result<Count> {
    if queue.is_empty() {
        return Err(io::Error::other("a queue's name cannot be empty").into());
    }
    let passive = QueueDeclareOptions { passive: true, ..QueueDeclareOptions::default() };
    let mut tries = 0;
    loop {
        let asked = Instant::now();
        let reply =
            timed(channel.queue_declare(short(queue)?, passive, FieldTable::default())).await?;
        let count =
            Count { ready: reply.message_count().into(), consumers: reply.consumer_count().into() };
        tries += 1;
        if count.ready + count.consumers > 0 || asked.elapsed() < COUNT_GIVES_UP || tries == 8 {
            return Ok(count);
        }
    }
}
