//! Broker URLs, and the secrets in them.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};
use crate::model::BrokerKind;

/// Text that never shows in debug output.
#[derive(Clone, PartialEq, Eq, serde::Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<secret>")
    }
}

/// A broker URL, `scheme://[user[:password]@]host[,host…][/path]`, percent-decoded. It displays
/// without credentials.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub kind: BrokerKind,
    pub tls: bool,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// Each entry is `host` or `host:port`. For SQS, the one entry is the region, if the URL has
    /// one.
    pub hosts: Vec<String>,
    /// The vhost or namespace. A bare trailing slash counts as none.
    pub path: Option<String>,
}

impl Address {
    /// Lists the forms of every broker's URL, for `--help`.
    pub fn syntax() -> String {
        Vec::from_iter(BrokerKind::ALL.iter().map(|kind| kind.names().url_syntax)).join(", ")
    }

    /// Lists one URL for each broker, as in "a, b or c".
    pub fn examples() -> String {
        let urls = Vec::from_iter(BrokerKind::ALL.iter().map(|kind| kind.names().url_example));
        let (others, last) = urls.split_at(urls.len() - 1);
        format!("{} or {}", others.join(", "), last.concat())
    }

    /// Returns each host with its port, or `default_port`. An IPv6 address comes without its
    /// brackets.
    pub fn endpoints(&self, default_port: u16) -> Vec<(String, u16)> {
        let parts = self.hosts.iter().filter_map(|host| split_port(host));
        parts.map(|(host, port)| (host.to_owned(), port.unwrap_or(default_port))).collect()
    }
}

/// The URL itself is never quoted: a mistake can put the password anywhere in it.
fn malformed(why: &str) -> Error {
    Error::usage(format!("cannot read the broker URL: {why}"))
        .hint(format!("use {}", Address::examples()))
}

fn decode(part: &str) -> Result<String> {
    let text = percent_decode_str(part).decode_utf8();
    Ok(text.map_err(|_| malformed("a %-escape is not UTF-8"))?.into_owned())
}

fn split_port(host: &str) -> Option<(&str, Option<u16>)> {
    let (name, port) = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None => host.split_at(host.find(':').unwrap_or(host.len())),
    };
    let port = match port {
        "" => None,
        port => Some(port.strip_prefix(':')?.parse().ok()?),
    };
    let allowed = |c: char| c.is_alphanumeric() || ".-_:%".contains(c);
    (!name.is_empty() && name.chars().all(allowed)).then_some((name, port))
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        let (scheme, rest) =
            url.trim().split_once("://").ok_or_else(|| malformed("it has no scheme"))?;
        let (kind, tls) = BrokerKind::ALL
            .iter()
            .flat_map(|&kind| [(kind, false), (kind, true)])
            .find(|&(kind, tls)| kind.scheme(tls).is_some_and(|it| it.eq_ignore_ascii_case(scheme)))
            .ok_or_else(|| malformed("its scheme is not one that dlqctl knows"))?;
        // Splitting at the last `@` keeps an unescaped `/`, `@` or `#` inside the password.
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = match credentials.split_once(':') {
            Some((user, password)) => (user, Some(decode(password)?.into())),
            None => (credentials, None),
        };
        let host_like =
            |text: &str| text.split_once('/').is_some_and(|(host, _)| split_port(host).is_some());
        if user.contains('/') || credentials.split('@').skip(1).any(host_like) {
            return Err(malformed("it is unclear where the host starts; write any other @ as %40"));
        }
        if rest.contains('?') {
            return Err(malformed("it takes no ?parameters"));
        }
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let hosts: Vec<String> =
            hosts.split([',', ';']).filter(|host| !host.is_empty()).map(str::to_owned).collect();
        if hosts.iter().any(|host| split_port(host).is_none()) {
            return Err(malformed("its host or port is not valid"));
        }
        if hosts.is_empty() && kind != BrokerKind::Sqs {
            return Err(malformed("it names no host"));
        }
        let present = |part: &str| (!part.is_empty()).then(|| decode(part)).transpose();
        Ok(Self { kind, tls, user: present(user)?, password, hosts, path: present(path)? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.kind.scheme(self.tls).unwrap_or_default();
        write!(out, "{scheme}://{}", self.hosts.join(","))?;
        match &self.path {
            Some(path) => write!(out, "/{}", path.replace('%', "%25").replace('/', "%2f")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_decoded_and_credentials_never_shown() {
        let address: Address = "amqps://o%70s:p/a@s#s@[::1]:5671/%2f".parse().unwrap();
        assert_eq!(address.user.as_deref(), Some("ops"));
        assert_eq!(address.password.as_ref().unwrap().expose(), "p/a@s#s");
        assert_eq!(address.endpoints(1), [("::1".to_owned(), 5671)]);
        assert_eq!(address.to_string(), "amqps://[::1]:5671/%2f");
        assert!(!format!("{address:?}").contains("p/a"));
    }

    #[test]
    fn several_hosts_and_none() {
        let address: Address = "rocketmq://a,b:2/ns".parse().unwrap();
        assert_eq!(address.endpoints(9876), [("a".to_owned(), 9876), ("b".to_owned(), 2)]);
        assert_eq!("sqs://".parse::<Address>().unwrap().hosts, [""; 0]);
    }

    #[test]
    fn each_example_is_a_url_of_its_own_broker() {
        for &kind in BrokerKind::ALL {
            assert_eq!(kind.names().url_example.parse::<Address>().unwrap().kind, kind);
        }
    }

    #[test]
    fn a_bad_url_is_not_quoted() {
        for url in [
            "amqp://u:hunter2",
            "http://u:hunter2@h",
            "u:hunter2@h",
            "amqp://u:hunter2@",
            "amqp://u:hunter2@mq/team@prod",
        ] {
            let error = url.parse::<Address>().unwrap_err();
            assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
        }
    }
}
