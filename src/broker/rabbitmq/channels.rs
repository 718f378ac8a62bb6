//! Opening the 0-9-1 channels that a scan will hold its messages on.
//!
//! The broker answers a channel beyond a user's limit by closing the connection, which hands back
//! all that it holds. So they are all opened first.

use std::sync::Arc;

use futures_util::future::join_all;
use lapin::{Channel, ErrorKind};

use super::Cluster;
use super::errors::{NOT_ALLOWED, timed};
use super::link::{Link, REPLY_SUCCESS};

/// What a larger set of channels leaves of the user's limit, for the run's other connections.
const LEFT_FOR_OTHERS: usize = 4;
/// So few are opened without testing the limit.
pub const FEW: usize = 2;

/// A new connection with `wanted` channels, or as many as the broker allows and at least one.
pub async fn open(
    cluster: Arc<Cluster>,
    mut wanted: usize,
    transactional: bool,
) -> lapin::Result<(Arc<Link>, Vec<Channel>)> {
    loop {
        let link = cluster.dialer.dial_at(&cluster.link.endpoint).await?;
        match open_on(&link, wanted, transactional).await {
            Ok(channels) => return Ok((Arc::new(link), channels)),
            Err(_) if wanted > 1 && link.closed_with() == Some(NOT_ALLOWED) => {
                wanted = if wanted / 4 > FEW { wanted / 4 } else { 1 };
            }
            Err(error) => return Err(error),
        }
        // The broker takes a moment to stop counting the channels of a connection that has gone.
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
}

async fn open_on(link: &Link, wanted: usize, transactional: bool) -> lapin::Result<Vec<Channel>> {
    let open_one = async || {
        let channel = link.channel().await?;
        if transactional {
            timed(channel.tx_select()).await?;
        }
        Ok(channel)
    };
    let mut opened: Vec<lapin::Result<Channel>> = join_all((0..wanted).map(|_| open_one())).await;
    // The broker counts channels with a lag, so only one that is opened later tests the limit.
    for _ in (0..LEFT_FOR_OTHERS).filter(|_| wanted > FEW) {
        opened.push(link.channel().await);
    }
    // The connection's own limit is known to lapin, which does not ask for more.
    opened.retain(|it| {
        !it.as_ref().is_err_and(|it| matches!(it.kind(), ErrorKind::ChannelsLimitReached))
    });
    let mut channels = opened.into_iter().collect::<lapin::Result<Vec<_>>>()?;
    for extra in channels.split_off(wanted.min(channels.len())) {
        timed(extra.close(REPLY_SUCCESS, "done".into())).await?;
    }
    Ok(channels)
}
