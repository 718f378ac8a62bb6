//! Relays that change or end a connection, to say what no client library lets us.

#![allow(dead_code, reason = "a build without RabbitMQ uses a part")]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

/// `url` by way of a relay that turns `from` into `to`, which is as long.
pub async fn swapping(url: &str, from: &[u8], to: &[u8]) -> String {
    let (from, to) = (from.to_vec(), to.to_vec());
    relay(url, move |chunk| {
        while let Some(at) = memmem::find(chunk, &from) {
            chunk[at..at + to.len()].copy_from_slice(&to);
        }
        true
    })
    .await
}

/// `url` by way of a relay that ends all its connections for good once one of the two words has
/// passed `times` times.
pub async fn cutting(url: &str, word: &'static [u8], other: &'static [u8], times: usize) -> String {
    let seen = AtomicUsize::new(0);
    relay(url, move |chunk| {
        let found = memmem::find_iter(chunk, word).chain(memmem::find_iter(chunk, other)).count();
        seen.fetch_add(found, Ordering::Relaxed) + found < times
    })
    .await
}

/// `look` may change each chunk. Once it says no, that chunk is the last to pass.
pub async fn relay(url: &str, look: impl Fn(&mut [u8]) -> bool + Send + Sync + 'static) -> String {
    let start = url.rfind('@').unwrap_or_else(|| url.find("//").unwrap() + 1) + 1;
    let broker = url[start..].split('/').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relayed = url.replace(&broker, &listener.local_addr().unwrap().to_string());
    let (look, cut) = (Arc::new(look), CancellationToken::new());
    tokio::spawn(cut.clone().run_until_cancelled_owned(async move {
        while let Ok((near, _)) = listener.accept().await {
            let far = TcpStream::connect(&broker).await.unwrap();
            _ = (near.set_nodelay(true), far.set_nodelay(true));
            let ((near_in, near_out), (far_in, far_out)) = (near.into_split(), far.into_split());
            for (input, output) in [(near_in, far_out), (far_in, near_out)] {
                let forwarding = forward(input, output, look.clone(), cut.clone());
                tokio::spawn(cut.clone().run_until_cancelled_owned(forwarding));
            }
        }
    }));
    relayed
}

async fn forward(
    mut input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
    look: Arc<impl Fn(&mut [u8]) -> bool>,
    cut: CancellationToken,
) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = input.read(&mut buffer).await {
        let goes_on = look(&mut buffer[..length]);
        if output.write_all(&buffer[..length]).await.is_err() {
            return;
        }
        if !goes_on {
            cut.cancel();
        }
    }
}
