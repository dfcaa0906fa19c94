//! Which coasting bodies may come within a source's range. It only offers too much, so none of it is saved.

use glam::DVec2;
use stigma_protocol::{POSITION_MM_MAX, offset_m};

use super::attractor::Attractor;
use crate::base::TickClock;
use crate::physics::broadphase::{Line, ProxyId, SweptProxy};

/// Across the whole universe, so that a cutoff of zero needs no special case.
pub(super) const RANGE_M_MAX: f64 = 3e16;
/// A source may stray from its influence's line by this share of its range. The coasting bodies in that margin are
/// looked at in every tick.
const MARGIN_SHARE: f64 = 1.0 / 64.0;

/// A proxy that contains a source's whole range, for as long as the source keeps near its line.
pub(super) fn influence_of(source: &Attractor, clock: &TickClock) -> SweptProxy {
    let mut line =
        Line { tick: clock.tick, position_mm: source.position.mm, velocity_mm_s: source.velocity_mm_s };
    let mut radius_m = source.range_m * (1.0 + MARGIN_SHARE) + 1.0;
    // So large a box is clamped to the range of an `i64`, and then covers the universe only if it is centred on
    // the origin.
    if radius_m * 1e3 > POSITION_MM_MAX as f64 {
        (line, radius_m) = (Line { tick: clock.tick, ..Line::default() }, radius_m + RANGE_M_MAX);
    }
    SweptProxy::new(ProxyId::default(), line, u64::MAX, DVec2::splat(radius_m), radius_m)
}

/// Whether `influence` still contains the source's range through the clock's tick.
pub(super) fn contains(influence: &SweptProxy, source: &Attractor, clock: &TickClock) -> bool {
    let line = &influence.line;
    let deviation_m = offset_m(source.position.mm, line.at(clock.tick, clock.dt_s)).length();
    let drift_m_s = (source.velocity_mm_s.as_dvec2() - line.velocity_mm_s.as_dvec2()).length() * 1e-3;
    // A line's rounding grows with its age, and stays under a millimetre for 2²⁴ ticks.
    let rounding_m = (clock.tick - line.tick) as f64 * 1e-10;
    deviation_m + drift_m_s * clock.dt_s + rounding_m + source.range_m <= influence.radius_m()
}
