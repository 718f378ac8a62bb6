//! The one place that turns the protocol's faults into errors for an operator.

use std::fmt::Display;

use super::names::Group;
use super::remoting::{Fault, code};
use crate::error::Error;
use crate::shell::shell_quote;

/// Reports a failure to `what`, such as `read "%DLQ%billing"`, on one broker.
pub fn on_broker(what: &str, server: &impl Display, fault: &Fault) -> Error {
    if fault.is_denied() {
        return Error::failed(format!("cannot {what}: {server} denies it: {}", denial(fault)))
            .hint(
                "check the keys in rocketmq://KEY:SECRET@HOST and what the account may do; \
             dlqctl reads as the group TOOLS_CONSUMER, unless --pull-group names another",
            );
    }
    let error = Error::failed(format!("cannot {what}: {server}: {fault}"));
    match fault.code() {
        Some(code::GROUP_NOT_EXIST) => error.hint(
            "this broker does not create groups by itself; create the one that it names with \
             `mqadmin updateSubGroup`",
        ),
        Some(_) => error,
        None => error.hint(connection_hint(fault, "check that the broker is up at that address")),
    }
}

/// Returns the reason for a denial, without the Java class names and stack frames around the
/// broker's words.
fn denial(fault: &Fault) -> String {
    let text = fault.to_string();
    let words = text.rsplit_once("Exception: ").map_or(&*text, |(_, words)| words);
    words.split_once(", org.apache.").map_or(words, |(words, _)| words).to_owned()
}

pub fn on_name_servers(addresses: &[String], fault: &Fault) -> Error {
    let error = Error::failed(format!("cannot reach RocketMQ at {}: {fault}", addresses.join(",")));
    error.hint(connection_hint(
        fault,
        "the URL must name a name server (port 9876 by default), with rocketmq+tls:// if it needs TLS",
    ))
}

fn connection_hint(fault: &Fault, otherwise: &'static str) -> &'static str {
    if fault.to_string().contains("certificate") {
        "name the certificate's authority with --tls-ca; the self-signed one that a broker makes \
         by default needs --tls-insecure"
    } else {
        otherwise
    }
}

pub fn no_brokers() -> Error {
    Error::failed("cannot find a broker: the name server knows none")
        .hint("after a restart, brokers take up to 30 seconds to register")
}

pub fn no_such_group(group: &Group) -> Error {
    Error::usage(format!("cannot find the consumer group {:?}: it does not exist", group.0))
        .hint("`dlqctl list` shows the groups that have a DLQ; a namespace goes in the URL's path")
}

pub fn write_only(group: &Group, server: &impl Display) -> Error {
    let command = format!("dlqctl setup {}", shell_quote(&group.0));
    Error::failed(format!("cannot read {:?}: it is write-only on {server}", group.dlq()))
        .detail("brokers before 4.9.2 created DLQs that way, and an upgrade does not change them")
        .hint(format!("open it with `{command}`"))
}
