//! What people write for Stigma, read into checked types: [`Scenario`] files, which describe a
//! universe, and for `stigma serve` the settings files that describe a server.
//!
//! Both are TOML. A mistake in either is an [`Error`] that names the file, the line and a likely mend.

mod cluster;
mod error;
mod etcd;
mod read;
mod scenario;
mod settings;

#[doc(hidden)]
pub use cluster::{ClusterSettings, parse_node_name};
pub use error::Error;
#[doc(hidden)]
pub use etcd::EtcdSettings;
#[doc(hidden)]
pub use read::Argument;
#[doc(hidden)]
pub use scenario::Addition;
pub use scenario::{Emitter, Scenario};
#[doc(hidden)]
pub use settings::{
    KeyLocation, NodeSettings, TokenKey, TokenRules, is_host_and_port, parse_origin, parse_socket_address,
};

/// A JSON Schema of scenario files, for editors. The reader checks more than it can say.
pub const SCENARIO_SCHEMA: &str = include_str!("../schemas/scenario.schema.json");
/// The same of settings files.
pub const SETTINGS_SCHEMA: &str = include_str!("../schemas/settings.schema.json");
