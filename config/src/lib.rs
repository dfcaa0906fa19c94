//! What people write for Stigma, read into checked types: [`Scenario`] files, which describe a
//! universe, and for `stigma serve` the settings files that describe a server.
//!
//! Both are TOML. A mistake in either is an [`Error`] that names the file, the line and a likely mend.
//! No file can cause a panic or take unbounded memory, and a scenario gives the same universe on every platform.
//!
//! `read` turns bytes into values that know their place in the file. `scenario` and `settings` are built on it, and
//! do not know of each other.

mod error;
mod read;
mod scenario;
mod settings;

pub use error::Error;
#[doc(hidden)]
pub use read::Argument;
#[doc(hidden)]
pub use scenario::Addition;
pub use scenario::{Emitter, Scenario};
#[doc(hidden)]
pub use settings::{
    ClusterSettings, EtcdSettings, FixedNode, GameKey, GameSettings, KeyLocation, NodeSettings, TokenKey,
    TokenRules, is_host_and_port, parse_node_name, parse_origin, parse_socket_address,
};

/// A JSON Schema of scenario files, for editors. The reader checks more than it can say.
pub const SCENARIO_SCHEMA: &str = include_str!("../schemas/scenario.schema.json");
/// A JSON Schema of settings files, derived from the types that read them.
pub const SETTINGS_SCHEMA: &str = include_str!("../schemas/settings.schema.json");
