//! A quick look round, by bounding circles.

use std::ops::ControlFlow;

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, offset_m};

use super::lookup::{QueryContext, Repeats};
use crate::base::Layers;
use crate::physics::broadphase::{MISS_M, Probe, Search};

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

/// Looks round a point, as far as `sight_m` says for each size.
struct Lookout<F> {
    centre_mm: I64Vec2,
    sight_m: F,
}

impl<F: Fn(f64) -> f64> Probe for Lookout<F> {
    const IS_WHOLESALE: bool = true;

    #[inline]
    fn origin_mm(&self) -> I64Vec2 {
        self.centre_mm
    }

    #[inline]
    fn to_box_m(&self, lo_m: DVec2, hi_m: DVec2, reach_m: f64) -> f64 {
        // A body's box is centred on its centre of mass, so its diagonal is at least twice the reach.
        let size_m = lo_m.distance(hi_m).min(2.0 * reach_m);
        let gap_m = (lo_m.max(-hi_m).max(DVec2::ZERO).length() - size_m / 2.0).max(0.0);
        if gap_m <= (self.sight_m)(size_m) { gap_m } else { MISS_M }
    }

    #[inline]
    fn to_circle_m(&self, centre_m: DVec2, radius_m: f64) -> f64 {
        // A member of a zone may be at the rim, and sweep beyond it.
        let gap_m = (centre_m.length() - 2.0 * radius_m).max(0.0);
        if gap_m <= (self.sight_m)(2.0 * radius_m) { gap_m } else { MISS_M }
    }

    fn minds_size(&self) -> bool {
        true
    }
}

/// The queries behind the methods of the same names on `Universe`, which documents them.
impl QueryContext<'_> {
    pub(crate) fn scan(
        &self,
        centre_mm: I64Vec2,
        layers: Layers,
        sight_m: impl Fn(f64) -> f64,
        mut visit: impl FnMut(Blip) -> ControlFlow<()>,
    ) {
        let lookout = Lookout { centre_mm, sight_m };
        let search = Search::new(&lookout);
        self.search(&search, layers, Repeats::Rare, &mut |target| {
            let gap_m =
                (offset_m(target.motion.position_mm, centre_mm).length() - target.shape.reach_m).max(0.0);
            let blip = Blip { body: target.id, size_m: 2.0 * target.shape.reach_m, gap_m };
            let is_seen = gap_m <= search.limit_m.get() && gap_m <= (lookout.sight_m)(blip.size_m);
            if is_seen && layers.contains(target.layer) && visit(blip).is_break() {
                search.limit_m.set(-MISS_M);
            }
        });
    }
}
