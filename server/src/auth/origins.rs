//! Which pages may use the server from a browser.

use std::sync::Arc;

use axum::http::uri::{Authority, Uri};
use axum::http::{HeaderMap, header};

use crate::net::is_loopback;
use crate::tls::LiveCertificate;

pub(crate) const REFUSAL: &str = "this page's origin is not among the server's `allowed_origins`";

#[derive(Clone, Debug, Default)]
pub(crate) struct Origins {
    /// In the form in which browsers send them, or `*`.
    pub(crate) listed: Arc<[String]>,
    /// The operator's own certificate. Each name in it counts as the server's.
    pub(crate) certificate: Option<Arc<LiveCertificate>>,
    /// Its host counts as the server's too, whatever host a proxy asks for.
    pub(crate) public_address: Option<Authority>,
}

impl Origins {
    /// Whether a request to `host` may be served. Besides those listed, that takes in programs that are
    /// no browsers, pages from `host` or another of the server's names, and pages from the player's own machine.
    pub(crate) fn allow(&self, headers: &HeaderMap, host: Option<&str>) -> bool {
        let Some(origin) = headers.get(header::ORIGIN) else { return true };
        let uri = Uri::try_from(origin.as_bytes()).ok().filter(|uri| uri.scheme().is_some());
        let is_near = |theirs: &str| {
            let public = self.public_address.as_ref().map(Authority::host);
            host.into_iter().chain(public).any(|ours| ours.eq_ignore_ascii_case(theirs))
                || self.certificate.as_ref().is_some_and(|certificate| certificate.is_for(theirs))
                || is_loopback(theirs)
        };
        self.listed.iter().any(|allowed| allowed == "*" || allowed == origin)
            || uri.as_ref().and_then(Uri::host).is_some_and(is_near)
    }
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;
    use crate::tls::CertificateSource;

    #[test]
    fn a_page_must_be_listed_or_from_the_same_host_or_local() {
        let own = rcgen::generate_simple_self_signed(["www.example".into()]).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, own.cert.pem() + &own.signing_key.serialize_pem()).unwrap();
        let certificate = LiveCertificate::load(CertificateSource::Files {
            chain: file.path().into(),
            key: file.path().into(),
        })
        .ok();
        let allows = |listed: &str, origin: &'static str| {
            let headers = HeaderMap::from_iter([(header::ORIGIN, HeaderValue::from_static(origin))]);
            let public_address = Some(Authority::from_static("quic.example:4433"));
            Origins { listed: [listed.to_owned()].into(), certificate: certificate.clone(), public_address }
                .allow(&headers, Some("play.example"))
        };
        for origin in [
            "https://cdn.example",
            "https://play.example:8443",
            "https://www.example",
            "https://quic.example",
            "http://localhost:5173",
            "http://[::1]",
        ] {
            assert!(allows("https://cdn.example", origin), "{origin}");
        }
        for origin in [
            "http://cdn.example",
            "https://cdn.example:444",
            "https://play.example.test",
            "https://localhost.test",
            "https://127.0.0.1.test",
            "null",
            "play.example",
            "",
        ] {
            assert!(!allows("https://cdn.example", origin) && allows("*", origin), "{origin}");
        }
        assert!(Origins::default().allow(&HeaderMap::new(), None));
    }
}
