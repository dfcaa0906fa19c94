//! Files, the date, and which build this is: all that this crate asks of the operating system.
//!
//! It is here because [`Simulation`](crate::Simulation) reads and writes saves. The server's store uses it too.
//! `clippy.toml` forbids clocks, files and sockets in every other module.
//!
//! A file is replaced atomically: it is written under another name, synced and renamed, and then its folder is synced.

mod build;
mod files;
pub mod owner;

use std::time::{Duration, SystemTime};

pub use self::build::Build;
pub(crate) use self::files::begins_with;
pub use self::files::{DRAFT_PREFIX, Destination, read_file, sync_folder_of};

/// The wall clock: how long it is since 1970, or zero if the clock is set before that.
pub fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
