//! The law by which both ends move a body on between corrections: it coasts, or it falls round its primary.

use glam::{DVec2, I64Vec2};
use serde::{Deserialize, Serialize};

use super::codec::{WireError, require};
use crate::gravity::along_conic;
use crate::{BodyId, Motion, TickRate};

/// The strongest pull of a [`Primary`], far above that of any real star.
pub const PRIMARY_M3_S2_MAX: f64 = 1e40;
/// A falling body's velocity is counted in these parts of a metre a second.
const PARTS_PER_M_S: f64 = 256_000.0;

/// A body's motion at some tick, and how it goes on from there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Course {
    /// If the body has a primary, the position and velocity are relative to that one's.
    pub motion: Motion,
    /// With none, the body coasts.
    pub fall: Option<Fall>,
    /// The point of the body's coordinates that the motion is of.
    pub centre_m: DVec2,
}

/// How a body that gravity pulls goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fall {
    /// It follows a conic round this, or with none, a straight line.
    pub primary: Option<Primary>,
    /// Its velocity beyond the whole mm/s, in 256ths. Whole ones would put it 5 cm off within minutes.
    pub fraction: [i8; 2],
}

/// The body that another falls round.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Primary {
    /// Which it is.
    pub body: BodyId,
    /// The strength of the pull between the two.
    pub gravity_m3_s2: f64,
}

impl Primary {
    pub(super) fn validate(&self) -> Result<(), WireError> {
        let is_sound = self.gravity_m3_s2 > 0.0 && self.gravity_m3_s2 <= PRIMARY_M3_S2_MAX;
        require(is_sound, "a primary's gravity must be above 0 and at most 1e40")
    }
}

/// The nearest whole number, with halves up. It is cut to 2⁶², and is 0 for what is no number.
fn whole(value: DVec2) -> I64Vec2 {
    (value + 0.5).floor().as_i64vec2().clamp(I64Vec2::splat(-1 << 62), I64Vec2::splat(1 << 62))
}

impl Course {
    /// That of a body with `motion`, but for its finer `velocity_m_s`.
    pub fn falling(motion: Motion, velocity_m_s: DVec2, primary: Option<Primary>) -> Self {
        Self::with_parts(motion, whole(velocity_m_s * PARTS_PER_M_S), primary)
    }

    fn with_parts(motion: Motion, parts: I64Vec2, primary: Option<Primary>) -> Self {
        let parts =
            parts.clamp(I64Vec2::splat(i64::from(i32::MIN) << 8), I64Vec2::splat(i64::from(i32::MAX) << 8));
        let velocity_mm_s = ((parts + 128i64) >> 8i32).as_ivec2();
        let fall = Fall { primary, fraction: parts.to_array().map(|it| it as i8) };
        Self { motion: Motion { velocity_mm_s, ..motion }, fall: Some(fall), centre_m: DVec2::ZERO }
    }

    fn parts(&self) -> I64Vec2 {
        let fraction = self.fall.unwrap_or_default().fraction;
        self.motion.velocity_mm_s.as_i64vec2() * 256 + I64Vec2::from(fraction.map(i64::from))
    }

    /// Its velocity, with the fraction.
    pub fn velocity_m_s(&self) -> DVec2 {
        self.parts().as_dvec2() / PARTS_PER_M_S
    }

    /// What it falls round.
    #[inline]
    pub fn primary(&self) -> Option<Primary> {
        self.fall?.primary
    }

    /// How its primary's pull bends it.
    pub fn acceleration_m_s2(&self) -> DVec2 {
        let offset_m = self.motion.position_mm.as_dvec2() / 1e3;
        let primary = self.primary().filter(|_| offset_m != DVec2::ZERO);
        let range_m = offset_m.length();
        primary.map_or(DVec2::ZERO, |it| offset_m * (-it.gravity_m3_s2 / (range_m * range_m * range_m)))
    }

    /// This course, known at tick `from`, as it is at the earlier or later tick `to`.
    #[inline]
    #[must_use]
    pub fn at(&self, from: u64, to: u64, rate: TickRate) -> Self {
        let coasted = self.motion.coasted(from, to, rate);
        let Some(Fall { primary, .. }) = self.fall else { return Self { motion: coasted, ..*self } };
        let time_s = to.wrapping_sub(from) as i64 as f64 / f64::from(rate.hz());
        let (gravity_m3_s2, start_mm) = (primary.map_or(0.0, |it| it.gravity_m3_s2), self.motion.position_mm);
        let [shift_m, gain_m_s] =
            along_conic(gravity_m3_s2, start_mm.as_dvec2() / 1e3, self.velocity_m_s(), time_s);
        let motion = Motion { position_mm: start_mm.saturating_add(whole(shift_m * 1e3)), ..coasted };
        Self {
            centre_m: self.centre_m,
            ..Self::with_parts(motion, self.parts() + whole(gain_m_s * PARTS_PER_M_S), primary)
        }
    }
}
