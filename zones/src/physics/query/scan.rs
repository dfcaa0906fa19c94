//! A quick look round, by bounding circles.

use std::cell::Cell;
use std::ops::ControlFlow;

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, offset_m};

use super::lookup::{Finder, QueryContext};
use super::search::corners_m;
use crate::physics::broadphase::Aabb;

/// A body as [`Universe::scan`](crate::Universe::scan) finds it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Blip {
    /// The body.
    pub body: BodyId,
    /// The diameter of the circle that it sweeps when it spins.
    pub size_m: f64,
    /// The distance to that circle. From inside, it is zero.
    pub gap_m: f64,
}

/// The queries behind the methods of the same names on `Universe`, which documents them.
impl QueryContext<'_> {
    pub(crate) fn scan(
        &self,
        centre_mm: I64Vec2,
        sight_m: impl Fn(f64) -> f64,
        mut visit: impl FnMut(Blip) -> ControlFlow<()>,
    ) {
        let is_done = Cell::new(false);
        let may_show = |aabb: &Aabb, reach_m: f64| {
            let (lo_m, hi_m) = corners_m(aabb, centre_mm);
            // A body's box is centred on its centre of mass, so its diagonal is at least twice the reach.
            let size_m = lo_m.distance(hi_m).min(2.0 * reach_m);
            let gap_m = lo_m.max(-hi_m).max(DVec2::ZERO).length() - size_m / 2.0;
            !is_done.get() && gap_m.max(0.0) <= sight_m(size_m)
        };
        Finder::new(self).visit(&may_show, &mut |target, _| {
            let gap_m =
                (offset_m(target.motion.position_mm, centre_mm).length() - target.shape.reach_m).max(0.0);
            let blip = Blip { body: target.id, size_m: 2.0 * target.shape.reach_m, gap_m };
            if !is_done.get() && gap_m <= sight_m(blip.size_m) {
                is_done.set(visit(blip).is_break());
            }
        });
    }
}
