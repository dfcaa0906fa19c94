//! The coasting law, which servers and clients both run.

use glam::{DVec2, I64Vec2, IVec2};
use serde::{Deserialize, Serialize};

use crate::{Angle, TickRate};

/// The edge of the universe on each axis. A body that passes it is removed.
pub const POSITION_MM_MAX: i64 = 9_200_000_000_000_000_000;

/// Where a body's centre of mass is at some tick, and how it moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Motion {
    /// The centre of mass.
    pub position_mm: I64Vec2,
    /// The velocity of the centre of mass.
    pub velocity_mm_s: IVec2,
    /// How far the body's x axis is turned from the world's.
    pub angle: Angle,
    /// Anticlockwise spin.
    pub spin_rad_s: f64,
}

impl Motion {
    /// This motion, known at tick `from`, as it is at the earlier or later tick `to` if nothing
    /// pushes the body.
    ///
    /// With `t` the tick modulo the rate, one tick moves a body by
    /// `floor(v·(t+1)/rate) − floor(v·t/rate)`. That sums to exactly `v` each second, so one long
    /// coast gives the same answer as many short ones. Positions saturate.
    ///
    /// ```
    /// use stigma_protocol::{IVec2, Motion, TickRate};
    ///
    /// let slow = Motion { velocity_mm_s: IVec2::new(1, -7), ..Motion::default() };
    /// let later = slow.coasted(0, 640, TickRate::default());
    /// assert_eq!(later.position_mm.to_array(), [10, -70]);
    /// ```
    #[inline]
    #[must_use]
    pub fn coasted(&self, from: u64, to: u64, rate: TickRate) -> Self {
        let hz = u64::from(rate.hz());
        let seconds = (to / hz) as i64 - (from / hz) as i64;
        let axis = |position_mm: i64, velocity_mm_s: i32| {
            let v = i64::from(velocity_mm_s);
            let within_second = |tick: u64| (v * (tick % hz) as i64).div_euclid(hz as i64);
            let moved_mm = v.saturating_mul(seconds).saturating_add(within_second(to) - within_second(from));
            position_mm.saturating_add(moved_mm)
        };
        let turn_per_tick = Angle::from_radians(self.spin_rad_s * rate.period_s());
        Self {
            position_mm: I64Vec2::new(
                axis(self.position_mm.x, self.velocity_mm_s.x),
                axis(self.position_mm.y, self.velocity_mm_s.y),
            ),
            angle: self.angle + Angle(turn_per_tick.0.wrapping_mul(to.wrapping_sub(from))),
            ..*self
        }
    }

    /// This motion, which is in the coordinates of a carrier whose centre of mass is at `centre_m` in them, through the universe.
    #[must_use]
    pub fn carried_by(&self, carrier: &Self, centre_m: DVec2) -> Self {
        let direction = carrier.angle.direction();
        let arm_mm = direction.rotate(self.position_mm.as_dvec2() - centre_m * 1e3);
        let drift_mm_s = direction.rotate(self.velocity_mm_s.as_dvec2()) + arm_mm.perp() * carrier.spin_rad_s;
        Self {
            position_mm: carrier.position_mm.saturating_add(arm_mm.round().as_i64vec2()),
            velocity_mm_s: carrier.velocity_mm_s.saturating_add(drift_mm_s.round().as_ivec2()),
            angle: carrier.angle + self.angle,
            spin_rad_s: carrier.spin_rad_s + self.spin_rad_s,
        }
    }
}

/// The vector from `origin_mm` to `position_mm`, in metres.
///
/// It subtracts as integers, so a small offset is exact however far out both points are.
#[inline]
pub fn offset_m(position_mm: I64Vec2, origin_mm: I64Vec2) -> DVec2 {
    DVec2::new(difference_mm(position_mm.x, origin_mm.x), difference_mm(position_mm.y, origin_mm.y)) / 1000.0
}

/// How far one coordinate is above another. The branch keeps the compiler from making vectors of these, which x86-64
/// has no instructions for unless a build asks for a newer processor.
#[doc(hidden)]
#[inline(always)]
pub fn difference_mm(one_mm: i64, other_mm: i64) -> f64 {
    match one_mm.checked_sub(other_mm) {
        Some(exact_mm) => exact_mm as f64,
        None => {
            std::hint::cold_path();
            one_mm as f64 - other_mm as f64
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_coast_equals_single_ticks_in_both_directions() {
        for hz in [10, 60, 64, 240] {
            let rate = TickRate::new(hz).unwrap();
            for v in [0, 1, -1, -7, 59, 2_000_000_003, i32::MIN] {
                let first = u64::from(u32::MAX) - 100;
                let start =
                    Motion { velocity_mm_s: IVec2::new(v, 3), spin_rad_s: 123.4, ..Motion::default() };
                let mut stepped = start;
                for tick in first..first + 500 {
                    let (t, v, hz) = ((tick % u64::from(hz)) as i64, i64::from(v), i64::from(hz));
                    let expected =
                        stepped.position_mm.x + (v * (t + 1)).div_euclid(hz) - (v * t).div_euclid(hz);
                    stepped = stepped.coasted(tick, tick + 1, rate);
                    assert_eq!(stepped.position_mm.x, expected);
                    assert_eq!(stepped, start.coasted(first, tick + 1, rate));
                    assert_eq!(stepped.coasted(tick + 1, first, rate), start);
                }
            }
        }
    }

    #[test]
    fn nothing_wraps() {
        let fast = Motion { velocity_mm_s: IVec2::new(i32::MAX, i32::MIN), ..Motion::default() };
        let end = fast.coasted(0, u64::MAX, TickRate::default()).position_mm;
        assert!(end.x > POSITION_MM_MAX && end.y < -POSITION_MM_MAX);
        let edge = I64Vec2::splat(POSITION_MM_MAX);
        assert_eq!(offset_m(edge, -edge).x, 1.84e16);
        assert_eq!(offset_m(edge + 1, edge).x, 0.001);
    }
}
