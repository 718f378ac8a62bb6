//! The stream under lapin: our own connection, read through the frame inspector.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use async_rs::traits::Reactor;
use async_rs::util::RuntimeParts;
use async_rs::{Runtime, Tokio};
use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt};
use tokio::io::AsyncWrite;
use tokio_util::codec::FramedRead;

use super::frames::{Inspector, ServerFacts};
use crate::broker::dial::Duplex;

pub struct Socket {
    frames: FramedRead<Box<dyn Duplex>, Inspector>,
    unread: Bytes,
}

impl Socket {
    pub fn new(stream: Box<dyn Duplex>) -> (Self, Arc<ServerFacts>) {
        let inspector = Inspector::default();
        let facts = inspector.facts.clone();
        let frames = FramedRead::with_capacity(stream, inspector, 256 << 10);
        (Self { frames, unread: Bytes::new() }, facts)
    }

    fn writer(self: Pin<&mut Self>) -> Pin<&mut Box<dyn Duplex>> {
        Pin::new(self.get_mut().frames.get_mut())
    }
}

impl futures_io::AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if self.unread.is_empty() {
            self.unread =
                ready!(self.frames.poll_next_unpin(context)).transpose()?.unwrap_or_default();
        }
        let length = self.unread.len().min(buffer.len());
        self.unread.copy_to_slice(&mut buffer[..length]);
        Poll::Ready(Ok(length))
    }
}

impl futures_io::AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.writer().poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().poll_flush(context)
    }

    fn poll_close(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().poll_shutdown(context)
    }
}

/// Tokio, for a lapin connection that is handed a [`Socket`] and dials nothing itself.
#[derive(Debug, Clone)]
pub struct Dialled(Tokio);

pub fn runtime() -> Runtime<RuntimeParts<Tokio, Dialled>> {
    Runtime::new(RuntimeParts::new(Tokio::current(), Dialled(Tokio::current())))
}

impl Reactor for Dialled {
    type TcpStream = Socket;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn register<H: Read + Write + Send + 'static>(
        &self,
        _: H,
    ) -> io::Result<impl futures_io::AsyncRead + futures_io::AsyncWrite + Send + Unpin + 'static>
    {
        Err::<Socket, _>(io::ErrorKind::Unsupported.into())
    }

    fn sleep(&self, duration: Duration) -> Self::Sleep {
        self.0.sleep(duration)
    }

    fn interval(&self, period: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.0.interval(period)
    }

    fn tcp_connect_addr(
        &self,
        _: SocketAddr,
    ) -> impl Future<Output = io::Result<Socket>> + Send + 'static {
        std::future::ready(Err(io::ErrorKind::Unsupported.into()))
    }
}
