//! Changes of course that the other nodes of a cluster may not have heard of yet.
//!
//! A light body waits at a heavier ghost that it sees coming. It cannot see one that has just been knocked its way, so
//! that one must wait in its place.

use glam::IVec2;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use crate::base::TickClock;

/// More than the longest lead.
const UNANNOUNCED_TICKS: u64 = 32;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Unannounced {
    /// The velocity that the other nodes take the body to have. It is zero for one that they do not know.
    pub known_mm_s: IVec2,
    until_tick: u64,
}

impl Unannounced {
    /// When the last change was.
    pub(crate) fn tick(self) -> u64 {
        self.until_tick.saturating_sub(UNANNOUNCED_TICKS)
    }
}

#[derive(Default)]
pub(crate) struct UnannouncedChanges(FxHashMap<BodyId, Unannounced>);

impl UnannouncedChanges {
    pub(crate) fn get(&self, id: BodyId, clock: &TickClock) -> Option<Unannounced> {
        self.0.get(&id).copied().filter(|it| clock.tick < it.until_tick)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = BodyId> {
        self.0.keys().copied()
    }

    /// Notes that a body no longer has this velocity. What was known before an earlier change still is.
    pub(crate) fn note(&mut self, id: BodyId, before_mm_s: IVec2, clock: &TickClock) {
        let known_mm_s = self.get(id, clock).map_or(before_mm_s, |it| it.known_mm_s);
        self.set(id, Unannounced { known_mm_s, until_tick: clock.tick + UNANNOUNCED_TICKS });
    }

    pub(crate) fn set(&mut self, id: BodyId, unannounced: Unannounced) {
        self.0.insert(id, unannounced);
    }

    /// Frees the memory of what has expired, now and then.
    pub(crate) fn sweep(&mut self, clock: &TickClock) {
        if clock.tick.is_multiple_of(UNANNOUNCED_TICKS) {
            self.0.retain(|_, it| clock.tick < it.until_tick);
        }
    }
}
