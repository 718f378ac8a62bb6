//! What the clients of SQS, S3 and MSK share: AWS's environment, and the way to a server.

#![cfg_attr(
    not(any(feature = "sqs", feature = "s3")),
    allow(dead_code, reason = "MSK needs only keys")
)]

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use aws_types::sdk_config::SharedHttpClient;
use aws_types::service_config::ServiceConfigKey;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;

use crate::error::{Error, Result};

/// A send on a connection that the server is just closing would be in doubt, so none grows old.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub const CREDENTIALS_HINT: &str = "set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
    or sign in again with `aws login` or `aws sso login`; for a role that needs MFA, run \
    `eval \"$(aws configure export-credentials --format env)\"` first";

pub struct Environment {
    pub config: SdkConfig,
    /// These private authorities are trusted, in PEM.
    ca: Option<Vec<u8>>,
}

impl Environment {
    /// Loads AWS's standard chains for credentials and region. The arguments take precedence.
    pub async fn load(region: Option<String>, ca: Option<PathBuf>) -> Result<Self> {
        let ca = ca.or(std::env::var_os("AWS_CA_BUNDLE").map(PathBuf::from));
        let ca = ca.as_deref().map(read_authorities).transpose()?;
        // Keys in the environment end the chain before it calls anyone, so it needs no authorities.
        let is_set = |name| std::env::var(name).is_ok_and(|value| !value.trim().is_empty());
        let has_keys = is_set("AWS_ACCESS_KEY_ID") && is_set("AWS_SECRET_ACCESS_KEY");
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(http_client(!has_keys, ca.as_deref())?);
        if let Some(region) = region {
            loader = loader.region(Region::new(region));
        }
        Ok(Self { config: Box::pin(loader.load()).await, ca })
    }

    /// Chooses the endpoint of `service` just as the SDK does. `None` stands for the region's own.
    pub fn endpoint(&self, service: &str) -> Option<String> {
        let key = ServiceConfigKey::builder().service_id(service).env("AWS_ENDPOINT_URL");
        let key = key.profile("endpoint_url").build().ok()?;
        let specific = self.config.service_config().and_then(|config| config.load_config(key));
        specific.or(self.config.endpoint_url().map(str::to_owned))
    }

    /// `endpoint` is an [`origin`].
    pub fn http_client(&self, endpoint: Option<&str>) -> Result<SharedHttpClient> {
        let plain = endpoint.is_some_and(|origin| origin.starts_with("http://"));
        http_client(!plain && self.ca.is_none(), self.ca.as_deref())
    }
}

/// Returns an endpoint's scheme, host and port.
pub fn origin(endpoint: &str) -> Result<String> {
    let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(|url| url.origin().ascii_serialization()).ok_or_else(|| {
        Error::usage("cannot use AWS_ENDPOINT_URL: it is not an http:// or https:// URL")
    })
}

/// The SDK panics on a certificate that it cannot read, so each is tried here first.
fn read_authorities(path: &Path) -> Result<Vec<u8>> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::usage(format!("cannot use the certificate in {}: {cause}", path.display()))
    };
    let (text, mut pem) = (std::fs::File::open(path).map(crate::text::decoded), Vec::new());
    text.and_then(|mut text| text.read_to_end(&mut pem)).map_err(|error| unusable(&error))?;
    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        let certificate = certificate.map_err(|error| unusable(&error))?;
        roots.add(certificate).map_err(|error| unusable(&error))?;
    }
    if roots.is_empty() { Err(unusable(&"it holds no PEM certificate")) } else { Ok(pem) }
}

/// Loading the system's authorities takes tens of milliseconds.
fn http_client(system_roots: bool, ca: Option<&[u8]>) -> Result<SharedHttpClient> {
    let mut trust = TrustStore::empty().with_native_roots(system_roots);
    if let Some(pem) = ca {
        trust.add_pem_certificate(pem);
    }
    let tls = TlsContext::builder().with_trust_store(trust).build().map_err(Error::failed)?;
    Ok(Builder::new().build_with_connector_fn(move |settings, components| {
        let mut connector = Connector::builder();
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector
            .proxy_config(ProxyConfig::from_env())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tls_provider(Provider::rustls(CryptoMode::AwsLc))
            .tls_context(tls.clone())
            .build()
    }))
}
