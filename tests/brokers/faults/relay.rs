//! A loopback relay between dlqctl and a broker, which can be slow, stall or be cut.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use regex::bytes::{Captures, Regex};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"127\.0\.0\.1:(\d{5})").unwrap());

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// With this delay on every chunk.
    Up(Duration),
    Stalled,
    Cut,
}

#[derive(Clone)]
pub struct Relay {
    link: watch::Sender<Link>,
    /// The relay's port for each of the broker's.
    ports: Arc<Mutex<HashMap<u16, u16>>>,
    /// A RocketMQ name server's answers name the brokers, which must be reached through us too.
    rewrites_answers: bool,
}

impl Relay {
    pub fn new(link: Link, rewrites_answers: bool) -> Self {
        Self { link: watch::Sender::new(link), ports: Arc::default(), rewrites_answers }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    /// `text` with each loopback address replaced by one of ours, which is as long.
    pub fn divert(&self, text: &[u8]) -> Vec<u8> {
        self.divert_with(text, self.rewrites_answers)
    }

    fn divert_with(&self, text: &[u8], rewrites_answers: bool) -> Vec<u8> {
        let diverted = |found: &Captures| {
            let port = str::from_utf8(&found[1]).unwrap().parse().unwrap();
            let relay = Self { rewrites_answers, ..self.clone() };
            format!(
                "127.0.0.1:{}",
                self.ports.lock().unwrap().entry(port).or_insert_with(|| relay.listen(port))
            )
        };
        ADDRESS.replace_all(text, diverted).into_owned()
    }

    fn listen(self, far_port: u16) -> u16 {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let listener = TcpListener::from_std(listener).unwrap();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(self.clone().carry(near, far_port));
            }
        });
        port
    }

    async fn until_cut(&self, work: impl Future) {
        let mut link = self.link.subscribe();
        tokio::select! {
            _ = work => {}
            _ = link.wait_for(|link| *link == Link::Cut) => {}
        }
    }

    async fn carry(self, near: TcpStream, far_port: u16) {
        let Ok(far) = TcpStream::connect(("127.0.0.1", far_port)).await else { return };
        _ = (near.set_nodelay(true), far.set_nodelay(true));
        let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
        let both = async {
            tokio::join!(
                self.pump(from_near, to_far, false),
                self.pump(from_far, to_near, self.rewrites_answers)
            )
        };
        self.until_cut(both).await;
    }

    async fn pump(
        &self,
        mut from: OwnedReadHalf,
        mut to: OwnedWriteHalf,
        rewrite: bool,
    ) -> Option<()> {
        let (mut link, mut chunk) = (self.link.subscribe(), vec![0; 64 << 10]);
        loop {
            let length = from.read(&mut chunk).await.ok()?;
            let state = *link.wait_for(|link| *link != Link::Stalled).await.ok()?;
            if let Link::Up(delay) = state
                && !delay.is_zero()
            {
                tokio::time::sleep(delay).await;
            }
            let bytes = Some(&chunk[..length]).filter(|bytes| !bytes.is_empty())?;
            match rewrite {
                true => to.write_all(&self.divert_with(bytes, false)).await.ok()?,
                false => to.write_all(bytes).await.ok()?,
            }
        }
    }
}
