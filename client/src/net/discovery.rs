//! From a server's HTTP address to its QUIC address and certificate hash.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use serde::de::DeserializeOwned;
use stigma_protocol::wire::{CertificateHash, DISCOVERY_PATH, Discovery};
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

use crate::Error;

const TIMEOUT: Duration = Duration::from_secs(5);
const ANSWER_BYTES_MAX: u64 = 4096;
/// Every address is tried at once, so a name with many must not mean as many handshakes.
const ADDRESSES_MAX: usize = 4;

/// Where a server's QUIC listener is, and how to recognise it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerAddress {
    /// The addresses of its name. The first to answer is used.
    pub quic: Vec<SocketAddr>,
    /// The only certificate that will be accepted from it.
    pub certificate_sha256: CertificateHash,
    /// Its HTTP address, which takes WebSockets. A client that resumes asks there again, if it finds the certificate
    /// renewed or its node down.
    pub url: Option<String>,
}

impl ServerAddress {
    /// A server whose address and hash were learnt some other way than by [`discover`].
    pub fn new(quic: SocketAddr, certificate_sha256: CertificateHash) -> Self {
        Self { quic: vec![quic], certificate_sha256, url: None }
    }
}

/// Asks the server at `url`, such as `http://127.0.0.1:8080`, how to reach it. The `http://` may
/// be left out. It blocks for up to 5 s, and for one more name lookup.
///
/// With `https://` the system's authorities must vouch for the server. Otherwise the answer travels
/// unprotected, and the hash is only as trustworthy as the path to `url`.
pub fn discover(url: &str) -> Result<ServerAddress, Error> {
    let base = base_url(url).map_err(|why| Error::Url { url: url.into(), why })?;
    let Discovery { quic, certificate_sha256, .. } = fetch_json(&base, DISCOVERY_PATH, ANSWER_BYTES_MAX)?;
    // A network that cannot resolve the name can still play by WebSocket.
    let quic = worth_trying(quic.to_socket_addrs().into_iter().flatten());
    Ok(ServerAddress { quic, certificate_sha256, url: Some(base) })
}

/// A few of a name's addresses. IPv4 and IPv6 take turns, since a network may carry only one of them.
pub(super) fn worth_trying(addresses: impl Iterator<Item = SocketAddr>) -> Vec<SocketAddr> {
    let mut counts = [0; 2];
    let mut ranked = Vec::from_iter(addresses.map(|address| {
        let count = &mut counts[usize::from(address.is_ipv6())];
        *count += 1;
        (*count, address)
    }));
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, address)| address).take(ADDRESSES_MAX).collect()
}

/// The address of a node that another has pointed to.
pub(super) async fn resolve(node: &Discovery) -> ServerAddress {
    let found = tokio::time::timeout(TIMEOUT, tokio::net::lookup_host(&node.quic)).await;
    let quic = worth_trying(found.into_iter().flatten().flatten());
    ServerAddress { quic, certificate_sha256: node.certificate_sha256, url: None }
}

/// The HTTP address of `node`, or else of `home`. The error says why there is none.
pub(super) fn http_address(node: Option<&Discovery>, home: &ServerAddress) -> Result<String, String> {
    let home = base_url(home.url.as_deref().ok_or("the server has no HTTP address")?)?;
    let Some(node) = node else { return Ok(home) };
    let url = node.url.as_deref().ok_or("the node has no HTTP address")?;
    let origin = home.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
    let url = base_url(&if url.starts_with('/') { origin + url } else { url.into() })?;
    if home.starts_with("https:") && !url.starts_with("https:") {
        return Err(format!("the node at {url} has no TLS, and needs a `public_url` that has"));
    }
    Ok(url)
}

/// What the server at `base` gives for `path`. It blocks for up to 5 s.
pub(super) fn fetch_json<T: DeserializeOwned>(base: &str, path: &str, bytes_max: u64) -> Result<T, Error> {
    let failed = |why: String| Error::Discovery { url: base.into(), why };
    let answer = fetch(&format!("{base}{path}"), bytes_max).map_err(|error| {
        failed(match error {
            ureq::Error::Io(error) => error.to_string(),
            ureq::Error::Timeout(_) => format!("no answer in {TIMEOUT:?}"),
            ureq::Error::StatusCode(status) => format!("{path} gave HTTP status {status}"),
            ureq::Error::BodyExceedsLimit(_) => format!("{path} gave more than {bytes_max} bytes"),
            other => other.to_string(),
        })
    })?;
    serde_json::from_slice(&answer).map_err(|error| failed(format!("{path} gave something else ({error})")))
}

fn fetch(url: &str, bytes_max: u64) -> Result<Vec<u8>, ureq::Error> {
    // No connection goes through a forward proxy, so the server has to be in direct reach anyway.
    let config = ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).proxy(None);
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    // No redirect may lead from HTTPS to plain HTTP.
    let agent = config.tls_config(tls.build()).https_only(url.starts_with("https:")).build().new_agent();
    agent.get(url).call()?.body_mut().with_config().limit(bytes_max).read_to_vec()
}

fn base_url(url: &str) -> Result<String, &'static str> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
    let scheme = scheme.to_ascii_lowercase();
    if scheme != "http" && scheme != "https" {
        return Err("only http:// and https:// are supported");
    }
    let uri: Uri = format!("{scheme}://{rest}").parse().map_err(|_| "it is not a URL")?;
    let authority = uri.authority().filter(|it| !it.host().is_empty()).ok_or("it has no host")?;
    if authority.port_u16().is_none() && !authority.as_str().ends_with(authority.host()) {
        return Err("its port is not a number up to 65535");
    }
    Ok(format!("{scheme}://{authority}{}", uri.path().trim_end_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_taken_as_people_paste_them() {
        for url in ["http://host:80", "host:80", " HTTP://host:80/ ", "http://host:80/?a=b#c"] {
            assert_eq!(base_url(url).as_deref(), Ok("http://host:80"), "{url}");
        }
        assert_eq!(base_url("HTTPS://host/").as_deref(), Ok("https://host"));
        assert_eq!(base_url("[::1]/games/one/").as_deref(), Ok("http://[::1]/games/one"));
    }

    #[test]
    fn a_node_is_reached_by_its_url_or_a_path_at_home_but_never_with_less_security() {
        let reach = |home: &str, url: &str| {
            let mut node = Discovery::new("west:1".into(), CertificateHash([0; 32]));
            node.url = Some(url.into());
            let home = ServerAddress {
                quic: Vec::new(),
                certificate_sha256: node.certificate_sha256,
                url: Some(home.into()),
            };
            http_address(Some(&node), &home)
        };
        assert_eq!(reach("https://play/east", "/west").as_deref(), Ok("https://play/west"));
        assert_eq!(reach("http://play:81", "https://west/").as_deref(), Ok("https://west"));
        assert!(reach("https://play", "http://west").unwrap_err().contains("public_url"));
        assert!(reach("http://play", "ftp://west").is_err());
    }

    #[test]
    fn many_addresses_of_one_family_do_not_crowd_out_the_other() {
        let name = ["[::1]:1", "[::2]:1", "[::3]:1", "[::4]:1", "[::5]:1", "127.0.0.1:1"];
        let chosen = worth_trying(name.iter().map(|it| it.parse().unwrap()));
        assert_eq!(chosen, [0, 5, 1, 2].map(|at| name[at].parse().unwrap()));
    }

    #[test]
    fn what_is_no_http_url_is_refused() {
        for url in ["", "http://", "two words", "ftp://host", ":80", "host:99999", "host:port"] {
            assert!(base_url(url).is_err(), "{url}");
        }
    }
}
