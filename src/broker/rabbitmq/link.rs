//! One AMQP connection.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lapin::options::QueueDeclareOptions;
use lapin::types::{FieldTable, ShortString};
use lapin::uri::{AMQPUri, AMQPUserInfo, SASLMechanism};
use lapin::{AsyncTcpStream, Channel, Connection, ConnectionProperties};
use rustls::ClientConfig;

use super::errors::{login_failure, silence, timed};
use super::frames::Version;
use super::socket::{self, Handle, Socket};
use crate::broker::{CONNECT_TIMEOUT, Secret, Settings};
use crate::error::Result;
use crate::sync::lock;

pub const REPLY_SUCCESS: u16 = 200;
/// A quorum queue that takes 250 ms to count itself is reported as empty and unused.
const COUNT_GIVES_UP: Duration = Duration::from_millis(240);

/// How to reach the broker.
pub struct Dialer {
    endpoints: Vec<(String, u16)>,
    tls: Option<Arc<ClientConfig>>,
    by_certificate: bool,
    pub user: String,
    pub password: Secret,
    pub vhost: String,
}

impl Dialer {
    pub fn new(settings: &Settings) -> Result<Self> {
        let address = &settings.address;
        let tls = address.tls.then(|| settings.tls.client_config()).transpose()?;
        Ok(Self {
            endpoints: address.endpoints(if address.tls { 5671 } else { 5672 }),
            by_certificate: address.tls && address.user.is_none() && settings.tls.cert.is_some(),
            tls: tls.map(Arc::new),
            user: address.user.clone().unwrap_or_else(|| "guest".into()),
            password: address.password.clone().unwrap_or_else(|| "guest".into()),
            vhost: address.path.clone().unwrap_or_else(|| "/".into()),
        })
    }

    pub fn identity(&self) -> String {
        let hosts: Vec<_> =
            self.endpoints.iter().map(|(host, port)| authority(host, *port)).collect();
        let scheme = if self.tls.is_some() { "amqps" } else { "amqp" };
        let vhost = self.vhost.replace('%', "%25").replace('/', "%2f");
        format!("{scheme}://{}/{vhost}", hosts.join(","))
    }

    /// Connects to the first host that answers.
    pub async fn dial(&self) -> Result<Link> {
        let mut failure = silence();
        for (host, port) in &self.endpoints {
            match tokio::time::timeout(CONNECT_TIMEOUT, self.dial_one(host, *port)).await {
                Ok(Ok(link)) => return Ok(link),
                Ok(Err(error)) => failure = error,
                Err(_) => failure = io::Error::other("no answer").into(),
            }
        }
        Err(login_failure(&self.identity(), &failure))
    }

    async fn dial_one(&self, host: &str, port: u16) -> lapin::Result<Link> {
        let (socket, handle) = Socket::open(host, port, self.tls.clone()).await?;
        let mut uri = AMQPUri { vhost: short(&self.vhost)?.into(), ..AMQPUri::default() };
        uri.authority.userinfo =
            AMQPUserInfo { username: self.user.clone(), password: self.password.expose().into() };
        uri.query.auth_mechanism = self.by_certificate.then_some(SASLMechanism::External);
        let socket = Mutex::new(Some(socket));
        let hand_over = async move |_, _| {
            let socket = socket.lock().ok().and_then(|mut socket| socket.take());
            socket.map(AsyncTcpStream::Plain).ok_or_else(silence)
        };
        let properties = ConnectionProperties::default().with_connection_name("dlqctl".into());
        let connection =
            Connection::connector(uri, socket::runtime(), hand_over, properties).await?;
        Ok(Link { connection, handle, host: host.to_owned(), spare: Mutex::default() })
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
    handle: Handle,
    pub host: String,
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
        let count = count_on(&channel, queue).await?;
        *lock(&self.spare) = Some(channel);
        Ok(count)
    }

    pub fn version(&self) -> Option<Version> {
        Some(self.handle.greeting()?.version)
    }

    pub fn cluster_name(&self) -> Option<String> {
        self.handle.greeting()?.cluster.clone()
    }

    pub fn frame_max(&self) -> usize {
        self.connection.configuration().frame_max() as usize
    }

    pub fn is_blocked(&self) -> bool {
        self.connection.status().blocked()
    }

    pub fn cut(&self) {
        self.handle.cut();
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
