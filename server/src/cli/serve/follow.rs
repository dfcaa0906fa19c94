//! `serve --dev`: beginning again whenever the scenario file is saved.

use std::convert::Infallible;
use std::path::Path;
use std::time::{Duration, SystemTime};

use stigma_core::Error;
use stigma_core::error::explain;
use stigma_core::replication::Sessions;
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};
use tokio::time::timeout;

use crate::tick::DevControls;

/// The file is polled, since editors that save by renaming, and shared folders, defeat the systems' own notices.
const POLL_PERIOD: Duration = Duration::from_millis(150);

/// When a file was last written, and its length. A missing one has none.
type Stamp = Option<(SystemTime, u64)>;

pub(super) struct Follower<'a> {
    controls: &'a DevControls,
    scenario: Option<&'a Path>,
    start: StartGame<'a>,
    /// That of the file as it was last loaded.
    loaded: Stamp,
}

impl<'a> Follower<'a> {
    /// It also gives the first game. If the scenario has a mistake, that has an empty universe.
    pub(super) fn start(
        controls: &'a DevControls,
        scenario: Option<&'a Path>,
        start: StartGame<'a>,
    ) -> Result<(Self, GameRuntime), Error> {
        let mut follower = Self { controls, scenario, start, loaded: None };
        // A path that is mistyped would never be mended by an edit.
        if follower.stamp().is_none() {
            return Ok((follower, start(GameSource::at(scenario))?));
        }
        let empty = || start(GameSource::Text("")).or_else(|_| start(GameSource::BuiltIn));
        let runtime = follower.load().map_or_else(empty, Ok)?;
        Ok((follower, runtime))
    }

    pub(super) async fn follow(mut self, serve: impl Fn(GameRuntime) -> Sessions) -> Infallible {
        let mut polled = self.loaded;
        loop {
            let is_asked = timeout(POLL_PERIOD, self.controls.restart_wanted.notified()).await.is_ok();
            // A file that is still changing is still being written.
            let is_settled = std::mem::replace(&mut polled, self.stamp()) == polled;
            if (is_asked || (is_settled && polled != self.loaded))
                && let Some(runtime) = self.load()
            {
                tracing::info!(bodies = runtime.universe().stats().bodies, "the universe begins again");
                self.controls.restart_with(serve(runtime));
            }
        }
    }

    fn stamp(&self) -> Stamp {
        let metadata = self.scenario?.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    }

    fn load(&mut self) -> Option<GameRuntime> {
        self.loaded = self.stamp();
        let outcome = (self.start)(GameSource::at(self.scenario));
        let report = |error: Error| {
            let mistake = explain(&error.into());
            tracing::warn!(mistake, "the scenario is not used until it is mended");
            self.controls.show_mistake(mistake);
        };
        outcome.map_err(report).ok()
    }
}
