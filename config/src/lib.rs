//! What people write for Stigma, read into checked types: [`Scenario`] files, which describe a
//! universe, and [`NodeSettings`] files, which describe a server.
//!
//! Both are TOML. A mistake in either is an [`Error`] that names the file, the line and a likely mend.

mod cluster;
mod error;
mod etcd;
mod read;
mod scenario;
mod settings;

pub use cluster::ClusterSettings;
#[doc(hidden)]
pub use cluster::parse_node_name;
pub use error::Error;
pub use etcd::EtcdSettings;
#[doc(hidden)]
pub use read::Argument;
#[doc(hidden)]
pub use scenario::Addition;
pub use scenario::{Emitter, Scenario};
pub use settings::NodeSettings;
#[doc(hidden)]
pub use settings::{is_host_and_port, parse_origin};

/// A JSON Schema of scenario files, for editors. The reader checks more than it can say.
pub const SCENARIO_SCHEMA: &str = include_str!("../schemas/scenario.schema.json");
/// The same of settings files.
pub const SETTINGS_SCHEMA: &str = include_str!("../schemas/settings.schema.json");
