//! What the server's own HTTPS requests have in common.

use ureq::tls::{RootCerts, TlsConfig};

/// Trusts the system's authorities.
pub(crate) fn system_tls() -> TlsConfig {
    TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .build()
}
