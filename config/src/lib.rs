//! What people write for Stigma, read into checked types: [`Scenario`] files, which describe a
//! universe, and [`NodeSettings`] files, which describe a server.
//!
//! Both are TOML. A mistake in either is an [`Error`] that names the file, the line and a likely mend.

mod cluster;
mod error;
mod read;
mod scenario;
mod settings;

pub use cluster::{ClusterSettings, parse_node_name};
pub use error::Error;
pub use read::Argument;
#[doc(hidden)]
pub use scenario::Addition;
pub use scenario::{Emitter, Scenario};
pub use settings::{NodeSettings, parse_origin};
