//! The settings file of one server.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::read::{Key, Source, Value, names, set};

/// What `stigma serve --config` reads. A key that the file leaves out is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NodeSettings {
    /// The scenario file.
    pub scenario: Option<PathBuf>,
    /// Where to take QUIC connections.
    pub listen: Option<SocketAddr>,
    /// Where to take HTTP requests.
    pub http: Option<SocketAddr>,
    /// Where the server keeps its files.
    pub data_dir: Option<PathBuf>,
    /// The `host:port` at which clients reach the QUIC listener, if it is not `listen`.
    pub public_address: Option<String>,
    /// The most clients at once.
    pub max_clients: Option<usize>,
    /// How many seconds a client may take to greet, or stay silent after that.
    pub client_timeout_s: Option<u64>,
    /// How many of the nearest bodies a player sees.
    pub view_bodies: Option<usize>,
    /// How far a player sees.
    pub view_range_mm: Option<i64>,
    /// Worker threads for physics.
    pub threads: Option<usize>,
}

const KEYS: &[Key<NodeSettings>] = &[
    ("scenario", |node, value| set(&mut node.scenario, path(value))),
    ("listen", |node, value| set(&mut node.listen, socket_address(value))),
    ("http", |node, value| set(&mut node.http, socket_address(value))),
    ("data_dir", |node, value| set(&mut node.data_dir, path(value))),
    ("public_address", |node, value| set(&mut node.public_address, host_and_port(value))),
    ("max_clients", |node, value| set(&mut node.max_clients, value.whole(1..=1_000_000))),
    ("client_timeout_s", |node, value| set(&mut node.client_timeout_s, value.whole(2..=600))),
    ("view_bodies", |node, value| set(&mut node.view_bodies, value.whole(1..=10_000))),
    ("view_range", |node, value| set(&mut node.view_range_mm, range_mm(value))),
    ("threads", |node, value| set(&mut node.threads, value.whole(1..=1024))),
];

impl NodeSettings {
    /// Reads a settings file. Relative paths in it are taken from the file's own folder.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let mut node = Self::default();
        Source::load(path)?.read(|table| {
            table.allow(names(KEYS))?;
            table.read(KEYS, &mut node)
        })?;
        let folder = path.parent().unwrap_or(Path::new(""));
        for path in [&mut node.scenario, &mut node.data_dir].into_iter().flatten() {
            *path = folder.join(&*path);
        }
        Ok(node)
    }
}

fn path(value: Value) -> Result<PathBuf> {
    let text = value.text()?;
    if text.is_empty() || text.contains(char::is_control) {
        let help = r"a backslash between double quotes starts an escape: write 'C:\stigma' or C:/stigma";
        return Err(value.expected("a path", help));
    }
    Ok(text.into())
}

fn range_mm(value: Value) -> Result<i64> {
    match value.length_mm()? {
        mm @ 1.. => Ok(mm),
        _ => Err(value.expected("at least 1 mm", r#"write it as "100 km""#)),
    }
}

fn socket_address(value: Value) -> Result<SocketAddr> {
    let text = value.text().unwrap_or_default().trim().replace("localhost:", "127.0.0.1:");
    let help = r#"write "127.0.0.1:4000" for this machine alone, or "0.0.0.0:4000" for every interface"#;
    text.parse().map_err(|_| value.expected("an IP address and a port", help))
}

fn host_and_port(value: Value) -> Result<String> {
    let text = value.text().unwrap_or_default().trim();
    let is_host = |host: &str| {
        (1..=253).contains(&host.len())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    let is_named =
        text.rsplit_once(':').is_some_and(|(host, port)| is_host(host) && port.parse::<u16>().is_ok());
    if is_named || text.parse::<SocketAddr>().is_ok() {
        return Ok(text.to_owned());
    }
    Err(value.expected("a host and a port", r#"write it as "play.example.com:4000""#))
}
