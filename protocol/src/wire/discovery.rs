//! What a client learns over HTTP before it connects.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a server's HTTP listener gives its [`Discovery`], as JSON.
pub const DISCOVERY_PATH: &str = "/api/connect";

/// The longest [`Discovery::url`].
pub const URL_BYTES_MAX: usize = 512;

/// How to reach a server and know that it is the right one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Discovery {
    /// The server's [`VERSION`](super::VERSION).
    pub version: u32,
    /// Its QUIC listener, as `host:port`.
    pub quic: String,
    /// The hash of the certificate that it presents. It changes when that is renewed.
    pub certificate_sha256: CertificateHash,
    /// The hash for browsers. They accept only a short-lived certificate by its hash, so theirs is always
    /// the server's self-signed one.
    pub webtransport_sha256: CertificateHash,
    /// The HTTP address of a node of a cluster, for a client that is sent on to it and plays by WebSocket. One that
    /// starts with `/` is a path on the host at which the client first joined.
    pub url: Option<String>,
}

impl Discovery {
    /// The description of a server of this version that has one certificate for all.
    pub fn new(quic: String, certificate_sha256: CertificateHash) -> Self {
        Self {
            version: super::VERSION,
            quic,
            certificate_sha256,
            webtransport_sha256: certificate_sha256,
            url: None,
        }
    }
}

/// The SHA-256 of a certificate's DER bytes, written as 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CertificateHash(#[serde(with = "hex")] pub [u8; 32]);

impl fmt::Display for CertificateHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}
