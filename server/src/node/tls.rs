//! The certificate that new connections get, and keeping it up to date.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, SystemTime};

use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use stigma_protocol::wire::CertificateHash;

use super::Error;
use super::certificate::Certificate;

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
    fn load(&self) -> Result<Certificate, Error> {
        match self {
            Self::SelfSigned(folder) => Certificate::load_or_make(folder, SystemTime::now()),
            Self::Files { chain, key } => Certificate::load(chain, key, SystemTime::now()),
        }
    }
}

#[derive(Debug)]
pub(super) struct Tls {
    source: CertificateSource,
    present: RwLock<Certificate>,
}

impl Tls {
    pub(super) fn load(source: CertificateSource) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self { present: RwLock::new(source.load()?), source }))
    }

    pub(super) fn sha256(&self) -> CertificateHash {
        self.present().sha256()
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

impl ResolvesServerCert for Tls {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.present().0)
    }
}
