//! The one TLS configuration, for every broker and for HTTP.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::{CONNECT_TIMEOUT, REPLY_TIMEOUT};
use crate::error::{Error, Result, root_cause};
use crate::text;

/// The PEM files that the user gave for TLS.
#[derive(Debug, Clone, Default)]
pub struct TlsFiles {
    /// The authorities to trust instead of the system's authorities.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    /// The private key. If it is absent, the key is looked for in `cert`.
    pub key: Option<PathBuf>,
    /// Whether to accept any server certificate.
    pub insecure: bool,
}

impl TlsFiles {
    pub fn client_config(&self) -> Result<ClientConfig> {
        let builder = builder()?;
        let builder = if self.insecure {
            let provider = builder.crypto_provider().clone();
            builder.dangerous().with_custom_certificate_verifier(Arc::new(TrustAnyone(provider)))
        } else {
            builder.with_root_certificates(self.roots()?)
        };
        let Some(cert) = &self.cert else {
            return Ok(builder.with_no_client_auth());
        };
        let key_path = self.key.as_ref().unwrap_or(cert);
        let key = pem_text(key_path)
            .and_then(PrivateKeyDer::from_pem_reader)
            .map_err(|error| unusable("private key", key_path, error))?;
        builder
            .with_client_auth_cert(certificates(cert)?, key)
            .map_err(|error| unusable("private key", key_path, error))
    }

    /// Returns an HTTP client that follows no redirect, since that could hand credentials to
    /// another host. Without `secure` it skips loading the system's authorities, which takes tens
    /// of milliseconds.
    pub fn http_client(&self, secure: bool) -> Result<reqwest::Client> {
        let config = if secure {
            self.client_config()?
        } else {
            builder()?.with_root_certificates(RootCertStore::empty()).with_no_client_auth()
        };
        reqwest::Client::builder()
            .tls_backend_preconfigured(config)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REPLY_TIMEOUT)
            .build()
            .map_err(|error| Error::failed(format!("cannot set up HTTP: {}", root_cause(&error))))
    }

    fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.ca {
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        Ok(roots)
    }
}

fn builder() -> Result<ConfigBuilder<ClientConfig, rustls::WantsVerifier>> {
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    builder.with_safe_default_protocol_versions().map_err(Error::failed)
}

fn pem_text(path: &Path) -> Result<impl Read + use<>, pem::Error> {
    File::open(path).map(text::decoded).map_err(pem::Error::Io)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found = pem_text(path)
        .and_then(|text| CertificateDer::pem_reader_iter(text).collect::<Result<Vec<_>, _>>())
        .map_err(|error| unusable("certificate", path, error))?;
    if found.is_empty() {
        return Err(unusable("certificate", path, "it holds no PEM certificate"));
    }
    Ok(found)
}

fn unusable(what: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::usage(format!("cannot use the {what} in {}: {cause}", path.display()))
}

#[derive(Debug)]
struct TrustAnyone(Arc<CryptoProvider>);

impl ServerCertVerifier for TrustAnyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, cert, signed, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, cert, signed, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
