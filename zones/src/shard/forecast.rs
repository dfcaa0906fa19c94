//! Where a body will be over the next ticks.

use glam::I64Vec2;

use crate::base::TickClock;
use crate::physics::body::{BodyProps, StoredMotion, nearest_mm};
use crate::physics::broadphase::{Aabb, SweptAabb};

/// A swept box and a circle that contain a body for some ticks, if nothing hits it.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    pub swept: SweptAabb,
    pub radius_mm: i64,
}

impl Forecast {
    #[inline]
    pub(super) fn of(state: &StoredMotion, props: &BodyProps, ticks: u64, clock: &TickClock) -> Self {
        let (motion, time_s) = (state.now(clock).motion, ticks as f64 * clock.dt_s);
        let bend_m = state.last_acceleration_m_s2(clock).abs().element_sum() * time_s * time_s;
        let radius_mm = ((props.shape.reach_m * 1.0625 + bend_m) * 1e3) as i64;
        let travel_mm = nearest_mm(motion.velocity_mm_s.as_dvec2() * (time_s / 1e3));
        let at = |centre_mm| Aabb::around(centre_mm, I64Vec2::splat(radius_mm.saturating_add(8)));
        let swept = SweptAabb {
            start: at(motion.position_mm),
            end: at(motion.position_mm.saturating_add(travel_mm)),
        };
        Self { swept, radius_mm }
    }

    pub(super) fn grown(&self, by_mm: i64) -> SweptAabb {
        let by_mm = I64Vec2::splat(by_mm);
        let grow =
            |it: Aabb| Aabb { lo_mm: it.lo_mm.saturating_sub(by_mm), hi_mm: it.hi_mm.saturating_add(by_mm) };
        SweptAabb { start: grow(self.swept.start), end: grow(self.swept.end) }
    }
}
