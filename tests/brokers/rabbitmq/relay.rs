//! A relay that swaps bytes on their way, to say what no client library lets us.

use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// `url` by way of a relay that turns `from` into `to`, which is as long.
pub async fn swapping(url: &str, from: &'static [u8], to: &'static [u8]) -> String {
    let broker = url.rsplit_once('@').unwrap().1.split('/').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relayed = url.replace(&broker, &listener.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let far = TcpStream::connect(&broker).await.unwrap();
            let ((near_in, near_out), (far_in, far_out)) = (near.into_split(), far.into_split());
            tokio::spawn(forward(near_in, far_out, from, to));
            tokio::spawn(forward(far_in, near_out, from, to));
        }
    });
    relayed
}

async fn forward(
    mut input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
    from: &[u8],
    to: &[u8],
) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = input.read(&mut buffer).await {
        while let Some(at) = memmem::find(&buffer[..length], from) {
            buffer[at..at + to.len()].copy_from_slice(to);
        }
        if output.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}
