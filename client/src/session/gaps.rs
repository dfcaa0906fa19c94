//! How long a player goes without news.

use std::time::{Duration, Instant};

/// How long after a change of node a gap is still put down to it.
const HANDOFF_WINDOW: Duration = Duration::from_secs(1);

/// The longest times between two updates that were applied to what the player sees.
///
/// A server with nothing to correct sends an update only every 250 ms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct UpdateGaps {
    /// The longest of all.
    pub longest: Option<Duration>,
    /// The longest from word that the ship has crossed to another node until 1 s after the client has followed.
    pub longest_at_handoff: Option<Duration>,
}

#[derive(Default)]
pub(crate) struct GapMeter {
    gaps: UpdateGaps,
    updated: Option<Instant>,
    is_following: bool,
    followed: Option<Instant>,
}

impl GapMeter {
    pub(crate) fn begin_handoff(&mut self) {
        self.is_following = true;
    }

    pub(crate) fn end_handoff(&mut self, now: Instant) {
        if std::mem::take(&mut self.is_following) {
            self.followed = Some(now);
        }
    }

    pub(crate) fn handle_update(&mut self, now: Instant) {
        let Some(before) = self.updated.replace(now) else { return };
        let gap = Some(now.saturating_duration_since(before));
        self.gaps.longest = self.gaps.longest.max(gap);
        if self.is_following || self.followed.is_some_and(|followed| before < followed + HANDOFF_WINDOW) {
            self.gaps.longest_at_handoff = self.gaps.longest_at_handoff.max(gap);
        }
    }

    pub(crate) fn take(&mut self) -> UpdateGaps {
        std::mem::take(&mut self.gaps)
    }
}
