//! The certificates that players' connections get, and keeping them up to date.
//!
//! A node always has a self-signed one, which browsers take by its hash, and may also have the operator's own. Each is
//! read again every two seconds. A file that is wrong or half written never replaces the last good certificate.

mod certificate;

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, SystemTime};

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::ServerName;
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert, ServerConfig};
use rustls::sign::CertifiedKey;
use stigma_protocol::wire::{ALPN, CertificateHash, Discovery};

use self::certificate::Certificate;
use crate::error::NodeError;

const RELOAD_PERIOD: Duration = Duration::from_secs(2);

/// Where a node's certificate comes from.
#[derive(Clone, Debug)]
pub(crate) enum CertificateSource {
    /// The node makes its own, and keeps it in this folder.
    SelfSigned(PathBuf),
    Files {
        chain: PathBuf,
        key: PathBuf,
    },
}

impl CertificateSource {
    fn load(&self) -> Result<Certificate, NodeError> {
        match self {
            Self::SelfSigned(folder) => Certificate::load_or_make(folder, SystemTime::now()),
            Self::Files { chain, key } => Certificate::load(chain, key, SystemTime::now()),
        }
    }
}

/// A certificate that follows its files.
#[derive(Debug)]
pub(crate) struct LiveCertificate {
    source: CertificateSource,
    present: RwLock<Certificate>,
}

impl LiveCertificate {
    pub(super) fn load(source: CertificateSource) -> Result<Arc<Self>, NodeError> {
        Ok(Arc::new(Self { present: RwLock::new(source.load()?), source }))
    }

    pub(super) fn sha256(&self) -> CertificateHash {
        self.present().sha256()
    }

    /// Whether the certificate is made out to this host.
    pub(super) fn is_for(&self, host: &str) -> bool {
        let present = self.present();
        let both = ParsedCertificate::try_from(&present.0.cert[0]).ok().zip(ServerName::try_from(host).ok());
        both.is_some_and(|(certificate, name)| {
            rustls::client::verify_server_name(&certificate, &name).is_ok()
        })
    }

    fn present(&self) -> Certificate {
        self.present.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Reads the files again and again. Connections that are open are not disturbed, and files that
    /// are wrong, or half written, leave the last good certificate in use.
    pub(super) async fn keep_up_to_date(self: Arc<Self>) {
        let mut complaint = String::new();
        loop {
            tokio::time::sleep(RELOAD_PERIOD).await;
            let source = self.source.clone();
            match tokio::task::spawn_blocking(move || source.load()).await {
                Ok(Ok(new)) => {
                    complaint.clear();
                    if new.0.cert != self.present().0.cert {
                        tracing::info!(certificate_sha256 = %new.sha256(), "a new certificate is in use");
                        *self.present.write().unwrap_or_else(PoisonError::into_inner) = new;
                    }
                }
                Ok(Err(error)) if error.to_string() != complaint => {
                    complaint = error.to_string();
                    tracing::warn!(
                        error = &error as &dyn std::error::Error,
                        "the last good certificate stays in use"
                    );
                }
                _ => {}
            }
        }
    }
}

/// TLS 1.3 for these application protocols.
pub(crate) fn config(certificates: Arc<dyn ResolvesServerCert>, protocols: &[&[u8]]) -> ServerConfig {
    let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("the provider has TLS 1.3")
        .with_no_client_auth()
        .with_cert_resolver(certificates);
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
    config
}

/// What the QUIC listener shows to whom.
#[derive(Clone, Debug)]
pub(crate) struct Certificates {
    /// The operator's own, or else the self-signed one.
    pub(super) main: Arc<LiveCertificate>,
    /// The self-signed one. A browser takes it by its hash, whatever name or address it has reached.
    pub(super) browsers: Arc<LiveCertificate>,
}

impl Certificates {
    pub(super) fn discovery(&self, quic: String) -> Discovery {
        let mut discovery = Discovery::new(quic, self.main.sha256());
        discovery.webtransport_sha256 = self.browsers.sha256();
        discovery
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello) -> Option<Arc<CertifiedKey>> {
        let is_native = hello.alpn().is_some_and(|mut offered| offered.any(|protocol| protocol == ALPN));
        if is_native { self.main.resolve(hello) } else { self.browsers.resolve(hello) }
    }
}

impl ResolvesServerCert for LiveCertificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.present().0)
    }
}
