//! Gets a JWKS from its URL.

use std::fmt::{self};
use std::time::Duration;

use ureq::Agent;
use ureq::http::Uri;

use super::error::KeyError;
use super::key_file::KEYS_BYTES_MAX;
use super::keys::{KeySet, Readers};
use crate::net::{is_loopback, system_tls};

const TIMEOUT: Duration = Duration::from_secs(5);
const REDIRECTS_MAX: u32 = 3;

/// A URL whose answer nobody on the way can change.
pub(super) struct JwksUrl {
    uri: Uri,
    agent: Agent,
}

impl JwksUrl {
    pub(super) fn parse(url: &str) -> Result<Self, KeyError> {
        let wrong = |why| KeyError::Url { why };
        let uri: Uri = url.parse().map_err(|_| wrong("cannot be read"))?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = is_loopback(host);
        let config = Agent::config_builder().timeout_global(Some(TIMEOUT)).tls_config(system_tls());
        let config = match uri.scheme_str() {
            _ if host.is_empty() => return Err(wrong("has no host")),
            Some("https") => config.https_only(true).max_redirects(REDIRECTS_MAX),
            // A redirect or a proxy could take the request off this machine.
            Some("http") if is_local => config.max_redirects(0),
            _ => return Err(wrong("must begin with https://, unless it is http:// on loopback")),
        };
        let config = if is_local { config.proxy(None) } else { config };
        // Downloads are minutes apart, by when a kept connection would be dead.
        Ok(Self { agent: config.max_idle_connections(0).build().new_agent(), uri })
    }

    /// Blocks for up to `TIMEOUT`.
    pub(super) fn download(&self) -> Result<KeySet, KeyError> {
        let failed = |why| KeyError::Download { url: self.to_string(), why };
        let json = self.get().map_err(|error| {
            failed(match error {
                ureq::Error::Timeout(_) => format!("no answer in {TIMEOUT:?}"),
                ureq::Error::BodyExceedsLimit(_) => "it is larger than 256 KiB".into(),
                other => other.to_string(),
            })
        })?;
        KeySet::from_jwks(&json, Readers::Anyone).map_err(|why| failed(format!("it {why}")))
    }

    fn get(&self) -> Result<Vec<u8>, ureq::Error> {
        let mut response = self.agent.get(&self.uri).call()?;
        if !response.status().is_success() {
            return Err(ureq::Error::StatusCode(response.status().as_u16()));
        }
        response.body_mut().with_config().limit(KEYS_BYTES_MAX).read_to_vec()
    }
}

/// Leaves out the user and the query, either of which may hold a password.
impl fmt::Display for JwksUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let site = self.uri.authority().and_then(|it| it.as_str().rsplit('@').next());
        write!(
            f,
            "{}://{}{}",
            self.uri.scheme_str().unwrap_or_default(),
            site.unwrap_or_default(),
            self.uri.path()
        )
    }
}
