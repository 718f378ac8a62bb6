//! Errors in an operator's words.

use std::fmt::Display;

use fe2o3_amqp::connection::OpenError;

use crate::broker::{Address, REPLY_TIMEOUT};
use crate::error::{Error, Result};

/// The codes with which the broker denies a permission. Denying `manage`, it trips over a
/// transaction that is not there, and reports that instead.
const DENIED: [&str; 4] = ["AMQ229032", "AMQ229213", "UnauthorizedAccess", "markAsRollbackOnly"];

pub fn unreachable(address: &Address, cause: impl Display) -> Error {
    Error::failed(format!("cannot connect to {address}: {cause}")).hint(
        "check the host and port, that the acceptor allows AMQP, and whether it needs artemis+tls://",
    )
}

pub fn not_opened(address: &Address, error: &OpenError) -> Error {
    match error {
        OpenError::SaslError { .. } => {
            Error::failed(format!("cannot log in to {address}: the user or password was refused"))
                .hint("give both in the URL: artemis://user:pass@host:61616")
        }
        other => unreachable(address, other),
    }
}

pub fn failed(doing: &str, cause: impl Display) -> Error {
    let cause = cause.to_string();
    if !DENIED.iter().any(|code| cause.contains(code)) {
        return Error::failed(format!("cannot {doing}: {cause}"));
    }
    Error::failed(format!("cannot {doing}: permission denied")).detail(cause).hint(
        "the user needs manage and send on activemq.management, browse on the DLQ, \
         and the right to create and consume temporary queues",
    )
}

/// Awaits one exchange with the broker, but never for ever.
pub async fn within<T, E: Display>(
    doing: &str,
    exchange: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    match tokio::time::timeout(REPLY_TIMEOUT, exchange).await {
        Ok(result) => result.map_err(|cause| failed(doing, cause)),
        Err(_) => Err(failed(doing, format!("no answer in {} s", REPLY_TIMEOUT.as_secs()))),
    }
}

pub fn no_queue(name: &str) -> Error {
    Error::usage(format!("cannot find the queue {name:?} on this broker"))
        .hint("name a queue, not an address; `dlqctl list` shows the DLQs and their groups")
}

pub fn full(target: &str, why: &str) -> Error {
    Error::refused(format!("cannot send to {target:?}: its address is full ({why})"))
        .hint("let the consumers catch up, then run the same command again")
}
