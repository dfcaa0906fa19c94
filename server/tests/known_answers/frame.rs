//! The places and speeds at which every scene must come out the same.

use stigma_zones::{DVec2, I64Vec2};

#[derive(PartialEq)]
pub(crate) struct Frame {
    pub(crate) name: &'static str,
    pub(crate) offset_mm: I64Vec2,
    pub(crate) boost_mm_s: I64Vec2,
}

pub(crate) const AS_WRITTEN: Frame =
    Frame { name: "as-written", offset_mm: I64Vec2::ZERO, boost_mm_s: I64Vec2::ZERO };
pub(crate) const FAR_AWAY: Frame =
    Frame { name: "far-away", offset_mm: I64Vec2::new(10_i64.pow(18), -10_i64.pow(18)), ..AS_WRITTEN };
pub(crate) const MOVING: Frame =
    Frame { name: "moving", boost_mm_s: I64Vec2::new(30_000_000, -20_000_000), ..AS_WRITTEN };

impl Frame {
    /// A position at `tick`, with this frame's offset and travel taken out before any rounding.
    pub(crate) fn scene_position_m(&self, position_mm: [i64; 2], tick: u64, rate: u32) -> DVec2 {
        DVec2::from_array([0, 1].map(|axis| {
            let from_start_mm = i128::from(position_mm[axis]) - i128::from(self.offset_mm[axis]);
            let times_rate =
                from_start_mm * i128::from(rate) - i128::from(self.boost_mm_s[axis]) * i128::from(tick);
            times_rate as f64 / f64::from(rate) / 1000.0
        }))
    }

    pub(crate) fn scene_velocity_m_s(&self, velocity_mm_s: [i64; 2]) -> DVec2 {
        (I64Vec2::from(velocity_mm_s) - self.boost_mm_s).as_dvec2() / 1000.0
    }
}
