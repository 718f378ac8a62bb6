//! The management API, which alone knows a queue's type, limits and bindings.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::Url;

use super::cluster_name;
use super::link::{Dialer, authority};
use crate::broker::{Secret, Settings};
use crate::error::{Error, Result, root_cause};

const HINT: &str = "give --management-url, and a user with the management tag";

#[derive(Clone)]
pub struct Management {
    client: reqwest::Client,
    /// Without credentials, and without a slash at the end.
    base: String,
    user: String,
    password: Secret,
    vhost: String,
    /// The cluster that answered over AMQP, and whether this API has proved to be the same one.
    cluster: Option<String>,
    same_cluster: OnceCell<Result<()>>,
    nodes: OnceCell<Vec<String>>,
}

pub fn escape(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

impl Management {
    /// `host` is the one that answered over AMQP. Nothing is asked yet.
    pub fn new(
        settings: &Settings,
        dialer: &Dialer,
        host: &str,
        cluster: Option<String>,
    ) -> Result<Self> {
        let mut url = locate(settings, host)?;
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (user, password) = match url.username() {
            "" => (dialer.user.clone(), dialer.password.clone()),
            user => (decode(user), decode(url.password().unwrap_or_default()).into()),
        };
        let _ = (url.set_username(""), url.set_password(None));
        url.set_query(None);
        url.set_fragment(None);
        let base = url.as_str().trim_end_matches('/').trim_end_matches("/api").to_owned();
        let client = settings.tls.http_client(url.scheme() == "https")?;
        Ok(Self {
            client,
            base,
            user,
            password,
            vhost: escape(&dialer.vhost),
            cluster,
            same_cluster: OnceCell::new(),
            nodes: OnceCell::new(),
        })
    }

    /// `/api/{kind}/{vhost}{rest}`
    pub async fn get<T: DeserializeOwned>(&self, kind: &str, rest: &str) -> Result<T> {
        self.get_path(&format!("{kind}/{}{rest}", self.vhost)).await
    }

    pub async fn get_path<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let same_cluster = self.same_cluster.get_or_init(|| self.check_cluster());
        let (same_cluster, body) = tokio::join!(same_cluster, self.call(Method::GET, path, None));
        let body = same_cluster.clone().and(body)?;
        serde_json::from_slice(&body).map_err(|_| self.failure("its answer is not RabbitMQ's"))
    }

    /// Behind a tunnel, the default URL can lead to another broker that has queues of the same names.
    async fn check_cluster(&self) -> Result<()> {
        let answer = self.call(Method::GET, "cluster-name", None).await?;
        let answer: serde_json::Value = serde_json::from_slice(&answer).unwrap_or_default();
        let (Some(found), Some(wanted)) = (answer["name"].as_str(), &self.cluster) else {
            return Ok(());
        };
        if found != wanted {
            let nodes = self.nodes().await;
            if cluster_name::shared(found, nodes) != cluster_name::shared(wanted, nodes) {
                let why = format!("it belongs to another broker, {found:?} and not {wanted:?}");
                return Err(self.failure(&why));
            }
        }
        Ok(())
    }

    /// The nodes behind this API, or none if it does not say. `/api/nodes` takes the monitoring tag.
    pub async fn nodes(&self) -> &[String] {
        let ask = || async {
            let answer = self.call(Method::GET, "vhosts?disable_stats=true", None).await;
            let answer: serde_json::Value =
                serde_json::from_slice(&answer.unwrap_or_default()).unwrap_or_default();
            let states = answer[0]["cluster_state"].as_object();
            states.into_iter().flat_map(|states| states.keys().cloned()).collect()
        };
        self.nodes.get_or_init(ask).await
    }

    /// Creates or changes something under `/api/{kind}/{vhost}`.
    pub async fn write(
        &self,
        method: Method,
        kind: &str,
        rest: &str,
        body: &serde_json::Value,
    ) -> Result<()> {
        let written = self.call(method, &format!("{kind}/{}{rest}", self.vhost), Some(body)).await;
        written.map(drop).map_err(|error| {
            error.hint("setup needs the policymaker tag, and full permissions on the names it uses")
        })
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&serde_json::Value>,
    ) -> Result<bytes::Bytes> {
        let mut request = self
            .client
            .request(method, format!("{}/api/{path}", self.base))
            .basic_auth(&self.user, Some(self.password.expose()));
        if let Some(body) = body {
            request = request.json(body);
        }
        let broken = |error: reqwest::Error| self.failure(&root_cause(&error.without_url()));
        let response = request.send().await.map_err(broken)?;
        let status = response.status();
        let body = response.bytes().await.map_err(broken)?;
        if status.is_success() {
            return Ok(body);
        }
        let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let reason = answer["reason"].as_str().unwrap_or_default().trim();
        Err(self.failure(&match status {
            StatusCode::UNAUTHORIZED => format!("it refuses user {:?} ({reason})", self.user),
            _ => format!("it answers {status} {reason}"),
        }))
    }

    fn failure(&self, cause: &str) -> Error {
        let message = format!("cannot use the management API at {}: {}", self.base, cause.trim());
        Error::failed(message).hint(HINT)
    }
}

fn locate(settings: &Settings, host: &str) -> Result<Url> {
    let secure = settings.address.tls;
    let text = match &settings.management_url {
        Some(given) => given.expose().trim().to_owned(),
        None if secure => format!("https://{}", authority(host, 15671)),
        None => format!("http://{}", authority(host, 15672)),
    };
    // An unescaped `/` or `#` in a password would put the rest of it in what errors show.
    let stray_at = |url: &Url| url[url::Position::BeforePath..].contains('@');
    let url = Url::parse(&text).ok().filter(|url| !stray_at(url));
    match url {
        Some(url) if url.scheme() == "https" || (url.scheme() == "http" && !secure) => Ok(url),
        Some(url) if url.scheme() == "http" => Err(Error::usage(
            "cannot use the management URL: it is plain HTTP, and the broker URL is TLS",
        )
        .hint("use an https:// management URL, so that the password is not sent in the clear")),
        _ => Err(Error::usage("cannot read the management URL")
            .hint("write it as http://host:15672, with any password %-escaped")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn located(broker: &str, given: Option<&str>) -> Result<String> {
        let mut settings = Settings::new(broker.parse().unwrap());
        settings.management_url = given.map(Secret::from);
        Ok(Management::new(&settings, &Dialer::new(&settings)?, "::1", None)?.base)
    }

    #[test]
    fn the_default_is_the_same_host_and_as_secure_as_the_broker_url() {
        assert_eq!(located("amqp://[::1]", None).unwrap(), "http://[::1]:15672");
        assert_eq!(located("amqps://[::1]", None).unwrap(), "https://[::1]:15671");
        assert!(located("amqps://[::1]", Some("http://[::1]:1")).is_err());
    }

    #[test]
    fn a_url_may_be_pasted_from_the_browser() {
        for pasted in ["http://h:1/", "http://h:1/api/", "http://h:1/#/queues", " http://u:p@h:1 "]
        {
            assert_eq!(located("amqp://h", Some(pasted)).unwrap(), "http://h:1");
        }
    }

    #[test]
    fn a_bad_url_is_not_quoted() {
        for url in ["u:hunter2@h", "http://u:1/hunter2@h", "http://u:#hunter2@h"] {
            let error = located("amqp://h", Some(url)).unwrap_err();
            assert!(!format!("{error:?}").contains("hunter2"));
        }
    }
}
