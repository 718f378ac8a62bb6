//! What librdkafka's consumer and producer share: how to connect, and where their words go.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::UNIX_EPOCH;

use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};
use tokio::runtime::Handle;

use crate::broker::CONNECT_TIMEOUT;
use crate::broker::kafka::lookup::{Cluster, Iam, Login};
use crate::error::Error;
use crate::sync::lock;

pub fn config(cluster: &Cluster) -> ClientConfig {
    // Started by librdkafka, OpenSSL frees its state at exit, while threads that end free theirs too.
    openssl_sys::init();
    let (mut config, tls) = (ClientConfig::new(), &cluster.settings.tls);
    let (is_tls, mechanism) = (cluster.settings.address.tls, cluster.login.mechanism());
    let transport = if is_tls { "ssl" } else { "plaintext" };
    config
        .set("bootstrap.servers", cluster.seeds())
        .set("client.id", "dlqctl")
        .set("security.protocol", [mechanism.map_or("", |_| "sasl_"), transport].concat())
        .set("allow.auto.create.topics", "false")
        .set("enable.metrics.push", "false")
        .set("socket.nagle.disable", "true")
        .set("socket.connection.setup.timeout.ms", CONNECT_TIMEOUT.as_millis().to_string())
        .set("reconnect.backoff.max.ms", "1000")
        .set_log_level(RDKafkaLogLevel::Warning);
    if let Some(mechanism) = mechanism {
        config.set("sasl.mechanism", mechanism.sasl_name());
    }
    if let Login::Password { user, password, .. } = &cluster.login {
        config.set("sasl.username", user).set("sasl.password", password.expose());
    }
    let key = tls.cert.as_ref().map(|cert| tls.key.as_ref().unwrap_or(cert));
    for (name, path) in [("ca", tls.ca.as_ref()), ("certificate", tls.cert.as_ref()), ("key", key)]
    {
        if let Some(path) = path.filter(|_| is_tls) {
            config.set(format!("ssl.{name}.location"), path.to_string_lossy());
        }
    }
    if tls.insecure {
        config
            .set("enable.ssl.certificate.verification", "false")
            .set("ssl.endpoint.identification.algorithm", "none");
    } else if cfg!(feature = "vendored") && is_tls && tls.ca.is_none() {
        // An OpenSSL that is built in does not know where this system keeps its authorities.
        static AUTHORITIES: LazyLock<String> = LazyLock::new(system_authorities);
        config.set("ssl.ca.pem", &*AUTHORITIES);
    }
    config
}

/// Returns those that rustls trusts, as PEM. librdkafka would refuse them all for one bad one.
fn system_authorities() -> String {
    let mut found = rustls_native_certs::load_native_certs().certs;
    found.retain(|der| rustls::RootCertStore::empty().add(der.clone()).is_ok());
    let pem = found.iter().map(|der| {
        let lines = der.chunks(48).map(|line| base64_simd::STANDARD.encode_to_string(line) + "\n");
        let lines = String::from_iter(lines);
        format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
    });
    pem.collect()
}

/// The library's own text for a bad setting quotes its value, which may be the password.
pub fn unusable(error: KafkaError) -> Error {
    let why = match error {
        KafkaError::ClientConfig(_, _, name, _) => format!("its {name} is not valid"),
        other => other.to_string(),
    };
    Error::failed(format!("cannot start Kafka's client: {why}"))
}

pub struct Context {
    iam: Option<Arc<Iam>>,
    runtime: Handle,
    last_trouble: Mutex<Option<String>>,
}

impl Context {
    pub fn new(cluster: &Cluster, runtime: Handle) -> Self {
        let iam = if let Login::Iam(iam) = &cluster.login { Some(iam.clone()) } else { None };
        Self { iam, runtime, last_trouble: Mutex::default() }
    }

    /// Adds to a timeout what the library last complained of, since it retries in silence.
    pub fn explain(&self, timeout: &str) -> String {
        lock(&self.last_trouble).as_ref().map_or(timeout.into(), |why| format!("{timeout}: {why}"))
    }
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn log(&self, _: RDKafkaLogLevel, facility: &str, text: &str) {
        tracing::debug!(facility, text, "librdkafka");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!(%error, reason, "librdkafka");
        *lock(&self.last_trouble) = Some(reason.to_owned());
    }

    /// The thread that polls calls this, and is none of the runtime's workers.
    fn generate_oauth_token(
        &self,
        _: Option<&str>,
    ) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        let (token, end) =
            self.runtime.block_on(self.iam.as_ref().ok_or("no IAM login")?.token())?;
        Ok(OAuthToken {
            token: token.expose().to_owned(),
            principal_name: "dlqctl".into(),
            lifetime_ms: end.duration_since(UNIX_EPOCH)?.as_millis().try_into()?,
        })
    }
}

impl ConsumerContext for Context {}
