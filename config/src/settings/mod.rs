//! A server's settings, from a file and from `STIGMA_*` variables.
//!
//! They are read by serde's derive, and `schemas/settings.schema.json` is derived from the same types, with each
//! field's comment as its description. A new key is a field here, and a word in the list in `variables`.
//!
//! An unknown key is an error, and no error shows a secret. Defaults are the server's to apply, after its flags.

mod address;
mod cluster;
mod etcd;
mod formats;
mod game;
#[cfg(test)]
mod schema;
mod tokens;
mod variables;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use self::address::{is_host_and_port, parse_node_name, parse_origin, parse_socket_address};
pub use self::cluster::{ClusterSettings, FixedNode};
pub use self::etcd::EtcdSettings;
use self::formats::{
    ClaimText, Distance, FilePath, Format, HostAndPort, ListenAddress, Network, NodeName, OneOrMany, Origin,
    PublicUrl, Whole,
};
pub use self::game::{GameKey, GameSettings};
use self::tokens::{Audiences, KeyEntry};
pub use self::tokens::{KeyLocation, TokenKey, TokenRules};
use crate::error::{Error, Result};
use crate::read::{SourceFile, Table};

/// What `stigma serve --config` reads. Every key may be left out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(title = "The settings of a Stigma server"))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NodeSettings {
    /// The scenario or save to begin from; by default the game's own.
    #[serde(with = "FilePath")]
    pub scenario: Option<PathBuf>,
    /// Where to take players' QUIC connections, on UDP; by default 127.0.0.1:4433.
    #[serde(with = "ListenAddress")]
    pub listen: Option<SocketAddr>,
    /// Where to take HTTP requests; by default 127.0.0.1:8080.
    #[serde(with = "ListenAddress")]
    pub http: Option<SocketAddr>,
    /// Where to take HTTP requests over TLS.
    #[serde(with = "ListenAddress")]
    pub https: Option<SocketAddr>,
    /// Where to serve metrics and operators' routes, and nowhere else.
    #[serde(with = "ListenAddress")]
    pub private_http: Option<SocketAddr>,
    /// A folder with the game's own page; by default the viewer.
    #[serde(with = "FilePath")]
    pub page: Option<PathBuf>,
    /// Other sites whose pages may connect, such as `https://play.example`.
    #[serde(with = "OneOrMany::<Origin>")]
    pub allowed_origins: Vec<String>,
    /// The file with the operator's secret; by default one is made in data_dir.
    #[serde(with = "FilePath")]
    pub operator_token: Option<PathBuf>,
    /// The file with the secret of the game's backend.
    #[serde(with = "FilePath")]
    pub backend_token: Option<PathBuf>,
    /// Where the universe is kept; by default stigma-data.
    #[serde(with = "FilePath")]
    pub data_dir: Option<PathBuf>,
    /// Whether to keep the universe, and go on from it; by default true.
    pub store: Option<bool>,
    /// Seconds between checkpoints; by default 30.
    #[serde(with = "Whole::<u64, 1, 3600>")]
    pub checkpoint_s: Option<u64>,
    /// How many checkpoints are kept, with their journals; by default 3.
    #[serde(with = "Whole::<usize, 2, 100_000>")]
    pub checkpoints_kept: Option<usize>,
    /// The host:port at which players reach the QUIC listener, behind NAT.
    #[serde(with = "HostAndPort")]
    pub public_address: Option<String>,
    /// The URL at which players reach this node's HTTP listener through a proxy, for WebSockets in a cluster.
    #[serde(with = "PublicUrl")]
    pub public_url: Option<String>,
    /// The proxies whose X-Forwarded-For gives a WebSocket player's address, besides those on loopback.
    #[serde(with = "OneOrMany::<Network>")]
    pub trusted_proxies: Vec<ipnet::IpNet>,
    /// The most players at once; by default 1024.
    #[serde(with = "Whole::<usize, 1, 1_000_000>")]
    pub max_clients: Option<usize>,
    /// Seats for one address or IPv6 /64; by default any number.
    #[serde(with = "Whole::<usize, 1, 1_000_000>")]
    pub max_clients_per_address: Option<usize>,
    /// The keys that sign join tokens.
    #[serde(with = "OneOrMany::<KeyEntry>")]
    pub token_keys: Vec<TokenKey>,
    /// What a token's aud must be or include; by default the game's name.
    #[serde(with = "Audiences")]
    pub token_audience: Vec<String>,
    /// What a token's iss must be; by default anything.
    #[serde(with = "ClaimText")]
    pub token_issuer: Option<String>,
    /// The claim with a player's account; by default "sub".
    #[serde(with = "ClaimText")]
    pub token_account_claim: Option<String>,
    /// The claim with a player's name; by default "name".
    #[serde(with = "ClaimText")]
    pub token_name_claim: Option<String>,
    /// Whether a player with no token may join; by default only on loopback.
    pub guests: Option<bool>,
    /// A certificate chain in PEM; by default a self-signed one.
    #[serde(with = "FilePath")]
    pub certificate: Option<PathBuf>,
    /// The certificate's key, if that is in another file.
    #[serde(with = "FilePath")]
    pub private_key: Option<PathBuf>,
    /// Seconds for which a player keeps their seat after a lost connection; by default 30.
    #[serde(with = "Whole::<u64, 0, 86_400>")]
    pub linger_s: Option<u64>,
    /// The most bytes that each client is sent in a second; by default 24,000.
    #[serde(with = "Whole::<usize, 2000, 10_000_000>")]
    pub client_bytes_per_s: Option<usize>,
    /// The updates a second that all clients share; by default 2,500 a core.
    #[serde(with = "Whole::<u64, 1, 100_000_000>")]
    pub updates_per_s: Option<u64>,
    /// Seconds that a client may take to greet, or stay silent; by default 10.
    #[serde(with = "Whole::<u64, 2, 600>")]
    pub client_timeout_s: Option<u64>,
    /// How many bodies a player sees; by default 256.
    #[serde(with = "Whole::<usize, 1, 10_000>")]
    pub view_bodies: Option<usize>,
    /// How many more bodies are shared among the players who ask; by default 20,000.
    #[serde(with = "Whole::<usize, 0, 1_000_000>")]
    pub spare_view_bodies: Option<usize>,
    /// How far a client sees that asks for no view; by default "100 km".
    #[serde(rename = "view_range", with = "Distance")]
    pub view_range_mm: Option<i64>,
    /// Whether players may centre views anywhere and at any range, where the game does not say otherwise; by default false.
    pub open_views: Option<bool>,
    /// MiB of disk for the events that the backend has not acknowledged; by default 4,096.
    #[serde(with = "Whole::<u64, 64, 16_777_216>")]
    pub events_mib: Option<u64>,
    /// Whether the log has one JSON object on each line.
    pub log_json: Option<bool>,
    /// Physics threads; by default one for each core.
    #[serde(with = "Whole::<usize, 1, 1024>")]
    pub threads: Option<usize>,
    /// What all nodes of a cluster share.
    pub cluster: Option<ClusterSettings>,
    /// Which node of the cluster this is.
    #[serde(with = "NodeName")]
    pub node: Option<String>,
    /// Where to take other nodes' connections, if not at its address.
    #[serde(with = "ListenAddress")]
    pub cluster_listen: Option<SocketAddr>,
    /// The host:port at which other nodes reach this one, on etcd.
    #[serde(with = "HostAndPort")]
    pub cluster_address: Option<String>,
    /// Whether it only takes the node's place when that fails, on etcd.
    pub standby: Option<bool>,
    /// The game's own settings, if it has any.
    #[cfg_attr(test, schemars(with = "Option<serde_json::Map<String, serde_json::Value>>"))]
    pub game: Option<GameSettings>,
}

impl NodeSettings {
    /// Reads a settings file. Relative paths in it are taken from the file's own folder.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let mut settings = SourceFile::load(path)?.read(|table| {
            let settings = Self::read(table)?;
            match table.get("private_key").filter(|_| settings.certificate.is_none()) {
                Some(key) => Err(key.mistake("a `private_key` needs its `certificate`", "add that key")),
                None => Ok(settings),
            }
        })?;
        let folder = path.parent().unwrap_or(Path::new(""));
        settings.paths_mut().for_each(|path| *path = folder.join(&*path));
        Ok(settings)
    }

    /// What holds for the tokens of a key that does not say otherwise.
    pub fn token_rules(&self) -> TokenRules {
        TokenRules {
            audiences: self.token_audience.clone(),
            issuer: self.token_issuer.clone(),
            account_claim: self.token_account_claim.clone(),
            name_claim: self.token_name_claim.clone(),
        }
    }

    fn read(table: Table) -> Result<Self> {
        table.deserialize("`stigma init` writes a schema, which says what each key takes")
    }

    fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let own = [
            &mut self.scenario,
            &mut self.data_dir,
            &mut self.certificate,
            &mut self.private_key,
            &mut self.page,
            &mut self.operator_token,
            &mut self.backend_token,
        ];
        let token_keys = self.token_keys.iter_mut().filter_map(TokenKey::file_mut);
        own.into_iter()
            .flatten()
            .chain(token_keys)
            .chain(self.cluster.iter_mut().flat_map(ClusterSettings::paths_mut))
    }
}
