//! Makes a token, as a game's backend would.

use std::path::Path;
use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde::Serialize;

use super::error::KeyError;
use super::key_file::{self, KeyFile};

/// What a token says.
#[derive(Serialize)]
pub(crate) struct Claims<'a> {
    pub(crate) sub: &'a str,
    pub(crate) aud: &'a str,
    pub(crate) exp: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) iss: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
}

/// The `exp` of a token that is made now, in seconds since 1970.
pub(crate) fn expiry_s(lifetime: Duration) -> u64 {
    get_current_timestamp().saturating_add(lifetime.as_secs())
}

impl Claims<'_> {
    /// Signs with the secret or private key in a file.
    pub(crate) fn sign(&self, path: &Path) -> Result<String, KeyError> {
        let unusable = |why| KeyError::Unusable { path: path.into(), why };
        let keys = match key_file::read(path)? {
            KeyFile::Secret(secret) => vec![(Algorithm::HS256, EncodingKey::from_secret(&secret))],
            KeyFile::Public(_) => return Err(unusable("is a public key, which cannot sign")),
            KeyFile::Jwks(_) => return Err(unusable("is a JWKS, which cannot sign")),
            KeyFile::Private(pem) => vec![
                (Algorithm::ES256, EncodingKey::from_ec_pem(&pem)),
                (Algorithm::EdDSA, EncodingKey::from_ed_pem(&pem)),
                (Algorithm::RS256, EncodingKey::from_rsa_pem(&pem)),
            ],
        };
        let sign = |(algorithm, key): (_, Result<_, _>)| {
            jsonwebtoken::encode(&Header::new(algorithm), self, &key.ok()?).ok()
        };
        keys.into_iter().find_map(sign).ok_or(unusable("is not a private key of a known kind"))
    }
}
