//! Between the rules' metres and the engine's millimetres.

use super::*;

/// A change of velocity, in the engine's unit.
pub(super) fn mm_s(velocity_m_s: DVec2) -> IVec2 {
    (velocity_m_s * 1e3).round().as_ivec2()
}

/// An offset, in the engine's unit.
pub(super) fn mm(offset_m: DVec2) -> I64Vec2 {
    (offset_m * 1e3).round().as_i64vec2()
}

/// Where `theirs` is and how it moves, as seen from `ours`.
pub(super) fn relative(theirs: &Motion, ours: &Motion) -> (DVec2, DVec2) {
    let velocity_m_s = (theirs.velocity_mm_s.as_dvec2() - ours.velocity_mm_s.as_dvec2()) / 1e3;
    (offset_m(theirs.position_mm, ours.position_mm), velocity_m_s)
}

pub(super) fn radius_m(body: Body) -> f64 {
    body.shape().bounding_radius_mm() as f64 / 1e3
}
