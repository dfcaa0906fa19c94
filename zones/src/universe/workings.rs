//! What the engine is doing inside, for a tool that shows it. No result depends on any of this.

use std::cell::Cell;

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, Motion};

use super::Universe;
use crate::ZoneId;
use crate::broadphase::{Aabb, Swept, UnitKind};

/// A step in the life of a zone. One that lasts for a single impact has no id, and none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZoneChange {
    /// The zone.
    pub zone: ZoneId,
    /// A body that was in it.
    pub member: BodyId,
    /// What happened.
    pub fate: Fate,
}

/// What happened to a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It was made for bodies that had none.
    Spawned,
    /// It became part of another.
    MergedInto(ZoneId),
    /// It broke away from another.
    SplitFrom(ZoneId),
    /// Nothing in it touches any longer.
    Dissolved,
}

/// The moving box that a lone body or a whole zone has promised the broadphase to stay in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SweptBox {
    /// That of its middle.
    pub motion: Motion,
    /// Half of its size.
    pub half_m: DVec2,
    /// How long the promise still holds.
    pub ticks_left: u64,
    /// Whether it is a zone's.
    pub is_zone: bool,
}

impl Universe {
    /// What the last step, and the commands before it, did to zones.
    #[doc(hidden)]
    pub fn zone_changes(&self) -> &[ZoneChange] {
        self.zone_changes.published()
    }

    /// Up to `count` of the boxes that reach into a square and are at least `size_mm` wide or high.
    #[doc(hidden)]
    pub fn swept_boxes(&self, centre_mm: I64Vec2, half_mm: i64, size_mm: i64, count: usize) -> Vec<SweptBox> {
        let square = Swept::still(Aabb::around(centre_mm, I64Vec2::splat(half_mm)));
        let (tick, dt_s) = (self.clock.tick, self.clock.dt_s);
        // A wide square may hold a million that are too small.
        let (mut found, visits_left) = (Vec::new(), Cell::new(16 * count));
        let test = |aabb: &Aabb, _: f64| visits_left.get() > 0 && !Swept::still(*aabb).is_apart(&square);
        self.index.search_now(dt_s, &test, &mut |tube| {
            let Aabb { lo_mm, hi_mm } = tube.swept(&(tick..tick), dt_s).start;
            let box_mm = hi_mm.saturating_sub(lo_mm);
            if box_mm.max_element() >= size_mm && found.len() < count {
                let (position_mm, velocity_mm_s) = (tube.line.at(tick, dt_s), tube.line.velocity_mm_s);
                found.push(SweptBox {
                    motion: Motion { position_mm, velocity_mm_s, ..Motion::default() },
                    half_m: box_mm.as_dvec2() / 2000.0,
                    ticks_left: tube.until.saturating_sub(tick),
                    is_zone: matches!(tube.unit.kind(), UnitKind::Zone(_)),
                });
            }
            visits_left.set(if found.len() < count { visits_left.get().saturating_sub(1) } else { 0 });
        });
        found
    }

    pub(super) fn note_zone(&mut self, zone: ZoneId, member: BodyId, fate: Fate) {
        self.zone_changes.pending.push(ZoneChange { zone, member, fate });
    }
}
