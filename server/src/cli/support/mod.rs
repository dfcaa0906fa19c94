//! What the subcommands share: finding a server's files, writing output, and reporting failure.

pub(crate) mod home;
mod json;
pub(crate) mod log;
mod manifest;
pub(crate) mod output;
pub(super) mod own_settings;
pub(crate) mod report;
mod signals;

use std::path::Path;
use std::time::Duration;

use stigma_core::runtime::GameRuntime;
use stigma_protocol::wire::is_unprintable;

pub(crate) use self::home::{CLUSTER_DIR, DATA_DIR, Home, data_dir};
pub(crate) use self::json::{BodyJson, ComponentsJson, Each};
pub(crate) use self::manifest::{MANIFEST_NAME, Manifest, refuse_whole, share_in};
pub(crate) use self::report::counted;
pub(crate) use self::signals::{StopSignals, listen_for_signals};

/// What to call a scenario.
pub(super) fn title(path: Option<&Path>, runtime: &GameRuntime) -> String {
    let file = |path: &Path| path.display().to_string().replace(is_unprintable, "\u{fffd}");
    path.map_or_else(|| format!("{}'s own scenario", runtime.game().name), file)
}

/// A flag's `TIME`. A bare number is seconds, as it is in a scenario.
pub(super) fn parse_time(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_secs(36_525 * 24 * 3600);
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    };
    time.and_then(|time| if time <= CENTURY { Ok(time) } else { Err("it may be 100 years at most".into()) })
}
