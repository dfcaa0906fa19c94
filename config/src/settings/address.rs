//! Origins, addresses and nodes' names, as both the settings and the command line write them.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use stigma_protocol::wire::URL_BYTES_MAX;

/// A site's origin in the form in which browsers send it, or `*` for any. The error says how to write one.
///
/// ```
/// assert_eq!(stigma_config::parse_origin("HTTPS://Play.Example:443/").unwrap(), "https://play.example");
/// assert!(stigma_config::parse_origin("play.example").is_err());
/// ```
pub fn parse_origin(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let is_site = |site: &&str| {
        !site.is_empty() && site.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c))
    };
    match text.strip_suffix('/').unwrap_or(&text).split_once("://") {
        None if text == "*" => Ok(text),
        Some((scheme, site)) if is_site(&scheme) && is_site(&site) => {
            let usual_port = if scheme == "http" { ":80" } else { ":443" };
            Ok(format!("{scheme}://{}", site.strip_suffix(usual_port).unwrap_or(site)))
        }
        _ => Err(r#"write a scheme and a host with no path, as in "https://play.example", or "*" for any"#),
    }
}

/// A node's HTTP address as players reach it: a URL, or a path alone.
pub(super) fn parse_public_url(text: &str) -> Result<String, &'static str> {
    let help = r#"write it as "https://west.play.example", or as "/west" for a path on the host at which players join"#;
    let text = text.trim();
    let host_at = text.find("://").map_or(0, |at| at + "://".len());
    let (origin, path) = text.split_at(text[host_at..].find('/').map_or(text.len(), |at| host_at + at));
    let origin = match origin {
        "" if !path.is_empty() => String::new(),
        _ => parse_origin(origin)
            .ok()
            .filter(|it| it.starts_with("http://") || it.starts_with("https://"))
            .ok_or(help)?,
    };
    let is_plain =
        !path.contains("//") && path.chars().all(|c| c.is_ascii_alphanumeric() || "-._~/%".contains(c));
    let url = is_plain.then(|| origin + path).ok_or(help)?;
    Some(url).filter(|it| it.len() <= URL_BYTES_MAX).ok_or("it may be at most 512 bytes long")
}

/// One IP address, or a block of them in CIDR notation.
pub(super) fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let one = |_| text.trim().parse::<IpAddr>().map(IpNet::from);
    text.trim().parse().or_else(one).map_err(|_| r#"write it as "10.0.0.5", or as "10.0.0.0/8" for a block"#)
}

/// An address to listen at. The error says how to write one.
pub fn parse_socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    let help = r#"write an IP address and a port: "127.0.0.1:4000" for this machine alone, or "0.0.0.0:4000" for every interface"#;
    text.trim().replace("localhost:", "127.0.0.1:").parse().map_err(|_| help)
}

/// Whether a text is a `host:port`.
pub fn is_host_and_port(text: &str) -> bool {
    let is_host = |host: &str| {
        (1..=253).contains(&host.len())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    let is_named =
        text.rsplit_once(':').is_some_and(|(host, port)| is_host(host) && port.parse::<u16>().is_ok());
    is_named || text.parse::<SocketAddr>().is_ok()
}

/// Checks a node's name. The error says how to write one.
pub fn parse_node_name(text: &str) -> Result<String, &'static str> {
    let is_plain =
        text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if is_plain && (1..=48).contains(&text.len()) && !text.starts_with('-') && !text.ends_with('-') {
        return Ok(text.into());
    }
    Err("write up to 48 small letters and digits, with hyphens between them, as in \"west-1\"")
}
