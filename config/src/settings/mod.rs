//! The settings file of one server.

mod tokens;
mod variables;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

pub use self::tokens::{KeyLocation, TokenKey, TokenRules};
use self::tokens::{audiences, filled_text};
use crate::cluster::{ClusterSettings, node_name};
use crate::error::{Error, Result};
use crate::etcd::EtcdSettings;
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
    /// Where to take the same over TLS.
    pub https: Option<SocketAddr>,
    /// Where to take operators' HTTP requests, which the other listeners then do not.
    pub private_http: Option<SocketAddr>,
    /// The folder with the game's own page.
    pub page: Option<PathBuf>,
    /// The other sites whose pages may connect, each as browsers send it.
    pub allowed_origins: Vec<String>,
    /// The file with the operator's token.
    pub operator_token: Option<PathBuf>,
    /// The file with the token of the game's backend.
    pub backend_token: Option<PathBuf>,
    /// Where the server keeps its files.
    pub data_dir: Option<PathBuf>,
    /// Whether it keeps its universe there.
    pub store: Option<bool>,
    /// How many seconds pass between checkpoints.
    pub checkpoint_s: Option<u64>,
    /// How many of them are kept, with their journals.
    pub checkpoints_kept: Option<usize>,
    /// The `host:port` at which clients reach the QUIC listener, if it is not `listen`.
    pub public_address: Option<String>,
    /// The most clients at once.
    pub max_clients: Option<usize>,
    /// The most players at once from one address, or one IPv6 /64.
    pub max_clients_per_address: Option<usize>,
    /// The keys that sign join tokens.
    pub token_keys: Vec<TokenKey>,
    /// What holds for the tokens of a key that does not say otherwise.
    pub token_rules: TokenRules,
    /// Whether a player with no token may join.
    pub guests: Option<bool>,
    /// The operator's own certificate chain, in PEM.
    pub certificate: Option<PathBuf>,
    /// Its key, if that is in another file.
    pub private_key: Option<PathBuf>,
    /// How many seconds a player keeps their seat after a lost connection.
    pub linger_s: Option<u64>,
    /// The most bytes of messages that a client is sent in a second.
    pub client_bytes_per_s: Option<usize>,
    /// How many updates all clients together are sent in a second.
    pub updates_per_s: Option<u64>,
    /// How many seconds a client may take to greet, or stay silent after that.
    pub client_timeout_s: Option<u64>,
    /// How many bodies a player sees.
    pub view_bodies: Option<usize>,
    /// How many more are shared among the clients that ask for them.
    pub spare_view_bodies: Option<usize>,
    /// How far a player sees who has asked for no view.
    pub view_range_mm: Option<i64>,
    /// Whether players may centre views anywhere and at any range, where the game does not say otherwise.
    pub open_views: Option<bool>,
    /// How much disk the events that the backend has not acknowledged may take.
    pub events_mib: Option<u64>,
    /// Whether its log has one JSON object on each line.
    pub log_json: Option<bool>,
    /// Worker threads for physics.
    pub threads: Option<usize>,
    /// The cluster that it is a node of.
    pub cluster: Option<ClusterSettings>,
    /// Which of its nodes.
    pub node: Option<String>,
    /// Where to take other nodes' connections, if not at the address by which they know it.
    pub cluster_listen: Option<SocketAddr>,
    /// That address, as `host:port`, in a cluster on etcd.
    pub cluster_address: Option<String>,
    /// Whether it only ever takes the place of a node that has failed.
    pub standby: Option<bool>,
}

const KEYS: &[Key<NodeSettings>] = &[
    ("scenario", |node, value| set(&mut node.scenario, path(value))),
    ("listen", |node, value| set(&mut node.listen, socket_address(value))),
    ("http", |node, value| set(&mut node.http, socket_address(value))),
    ("https", |node, value| set(&mut node.https, socket_address(value))),
    ("private_http", |node, value| set(&mut node.private_http, socket_address(value))),
    ("page", |node, value| set(&mut node.page, path(value))),
    ("allowed_origins", |node, value| set(&mut node.allowed_origins, one_or_many(value, origin))),
    ("operator_token", |node, value| set(&mut node.operator_token, path(value))),
    ("backend_token", |node, value| set(&mut node.backend_token, path(value))),
    ("data_dir", |node, value| set(&mut node.data_dir, path(value))),
    ("store", |node, value| set(&mut node.store, value.truth())),
    ("checkpoint_s", |node, value| set(&mut node.checkpoint_s, value.whole(1..=3600))),
    ("checkpoints_kept", |node, value| set(&mut node.checkpoints_kept, value.whole(2..=100_000))),
    ("public_address", |node, value| set(&mut node.public_address, host_and_port(value))),
    ("max_clients", |node, value| set(&mut node.max_clients, value.whole(1..=1_000_000))),
    ("max_clients_per_address", |node, value| {
        set(&mut node.max_clients_per_address, value.whole(1..=1_000_000))
    }),
    ("token_keys", |node, value| set(&mut node.token_keys, one_or_many(value, TokenKey::read))),
    ("token_audience", |node, value| set(&mut node.token_rules.audiences, audiences(value))),
    ("token_issuer", |node, value| set(&mut node.token_rules.issuer, filled_text(value))),
    ("token_account_claim", |node, value| set(&mut node.token_rules.account_claim, filled_text(value))),
    ("token_name_claim", |node, value| set(&mut node.token_rules.name_claim, filled_text(value))),
    ("guests", |node, value| set(&mut node.guests, value.truth())),
    ("certificate", |node, value| set(&mut node.certificate, path(value))),
    ("private_key", |node, value| set(&mut node.private_key, path(value))),
    ("linger_s", |node, value| set(&mut node.linger_s, value.whole(0..=86_400))),
    ("client_bytes_per_s", |node, value| set(&mut node.client_bytes_per_s, value.whole(2000..=10_000_000))),
    ("updates_per_s", |node, value| set(&mut node.updates_per_s, value.whole(1..=100_000_000))),
    ("client_timeout_s", |node, value| set(&mut node.client_timeout_s, value.whole(2..=600))),
    ("view_bodies", |node, value| set(&mut node.view_bodies, value.whole(1..=10_000))),
    ("spare_view_bodies", |node, value| set(&mut node.spare_view_bodies, value.whole(0..=1_000_000))),
    ("view_range", |node, value| set(&mut node.view_range_mm, range_mm(value))),
    ("open_views", |node, value| set(&mut node.open_views, value.truth())),
    ("events_mib", |node, value| set(&mut node.events_mib, value.whole(64..=16_777_216))),
    ("log_json", |node, value| set(&mut node.log_json, value.truth())),
    ("threads", |node, value| set(&mut node.threads, value.whole(1..=1024))),
    ("cluster", |node, value| set(&mut node.cluster, ClusterSettings::read(value))),
    ("node", |node, value| set(&mut node.node, node_name(value))),
    ("cluster_listen", |node, value| set(&mut node.cluster_listen, socket_address(value))),
    ("cluster_address", |node, value| set(&mut node.cluster_address, host_and_port(value))),
    ("standby", |node, value| set(&mut node.standby, value.truth())),
];

impl NodeSettings {
    /// Reads a settings file. Relative paths in it are taken from the file's own folder.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let mut node = Self::default();
        Source::load(path)?.read(|table| {
            table.allow(names(KEYS))?;
            if let (Some(key), None) = (table.get("private_key"), table.get("certificate")) {
                return Err(key.mistake("a `private_key` needs its `certificate`", "add that key"));
            }
            table.read(KEYS, &mut node)
        })?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let paths = [
            &mut node.scenario,
            &mut node.data_dir,
            &mut node.certificate,
            &mut node.private_key,
            &mut node.page,
            &mut node.operator_token,
            &mut node.backend_token,
        ];
        let token_keys = node.token_keys.iter_mut().filter_map(TokenKey::file_mut);
        for path in
            paths.into_iter().flatten().chain(token_keys).chain(node.cluster.iter_mut().flat_map(|it| {
                it.etcd.iter_mut().flat_map(EtcdSettings::paths).chain([&mut it.certificates])
            }))
        {
            *path = folder.join(&*path);
        }
        Ok(node)
    }
}

pub(crate) fn path(value: Value) -> Result<PathBuf> {
    let text = value.text()?;
    if text.is_empty() || text.contains(char::is_control) {
        let help = r"a backslash between double quotes starts an escape: write 'C:\stigma' or C:/stigma";
        return Err(value.expected("a path", help));
    }
    Ok(text.into())
}

pub(crate) fn one_or_many<T>(value: Value, read: fn(Value) -> Result<T>) -> Result<Vec<T>> {
    if value.is_list() { value.list("")?.map(read).collect() } else { Ok(vec![read(value)?]) }
}

fn origin(value: Value) -> Result<String> {
    parse_origin(value.text().unwrap_or_default()).map_err(|help| value.expected("an origin", help))
}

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

pub(crate) fn range_mm(value: Value) -> Result<i64> {
    match value.length_mm()? {
        mm @ 1.. => Ok(mm),
        _ => Err(value.expected("at least 1 mm", r#"write it as "100 km""#)),
    }
}

fn socket_address(value: Value) -> Result<SocketAddr> {
    let address = parse_socket_address(value.text().unwrap_or_default());
    address.map_err(|help| value.expected("an address", help))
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

pub(crate) fn host_and_port(value: Value) -> Result<String> {
    let text = value.text().unwrap_or_default().trim();
    if is_host_and_port(text) {
        return Ok(text.to_owned());
    }
    Err(value.expected("a host and a port", r#"write it as "play.example.com:4000""#))
}
