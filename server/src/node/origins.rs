//! Which pages may use the server from a browser.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::{Authority, Uri};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::tls::Tls;
use super::trust::is_loopback;

pub(super) const REFUSAL: &str = "this page's origin is not among the server's `allowed_origins`";

#[derive(Clone, Debug, Default)]
pub(super) struct Origins {
    /// In the form in which browsers send them, or `*`.
    pub(super) listed: Arc<[String]>,
    /// The operator's own, whose names are the server's.
    pub(super) certificate: Option<Arc<Tls>>,
    /// Its host is the server's too, whatever host a proxy asks for.
    pub(super) public_address: Option<Authority>,
}

impl Origins {
    /// Whether a request to `host` may be served. Besides those listed, that takes in programs that are
    /// no browsers, pages from `host` or another of the server's names, and pages from the player's own machine.
    pub(super) fn allow(&self, headers: &HeaderMap, host: Option<&str>) -> bool {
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

/// The host by which a request has found the server.
pub(super) fn host_of(headers: &HeaderMap) -> Option<Authority> {
    Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()
}

/// Lets allowed pages read an answer, and refuses the others.
pub(super) async fn share(State(origins): State<Origins>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    if !origins.allow(headers, host_of(headers).as_ref().map(Authority::host)) {
        return (StatusCode::FORBIDDEN, format!("{REFUSAL}\n")).into_response();
    }
    let origin = headers.get(header::ORIGIN).cloned();
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::VARY, HeaderValue::from_static("origin"));
    response.headers_mut().extend(origin.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    response
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::CertificateSource;

    #[test]
    fn a_page_must_be_listed_or_from_the_same_host_or_local() {
        let (own, file) = (
            rcgen::generate_simple_self_signed(["www.example".into()]).unwrap(),
            tempfile::NamedTempFile::new().unwrap(),
        );
        std::fs::write(&file, own.cert.pem() + &own.signing_key.serialize_pem()).unwrap();
        let certificate =
            Tls::load(CertificateSource::Files { chain: file.path().into(), key: file.path().into() }).ok();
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
