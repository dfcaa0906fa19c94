//! What pulls: one source, or a cell of them.

use glam::{DVec2, IVec2};

use crate::base::TickClock;
use crate::physics::body::{ExactPosition, MotionState, Polynomial};

/// The second moments of a cell's mass about its centre, over that mass. A source has none.
#[derive(Clone, Copy, Default)]
pub(super) struct Spread {
    /// The mean squared distance.
    pub round_m2: f64,
    /// The mean square of the offset as a complex number, which says how it is stretched and along what.
    pub stretch_m2: DVec2,
}

/// A point mass as it is at the start of a tick. The fields that every pull reads come first.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Attractor {
    /// The start of its line.
    pub position: ExactPosition,
    pub velocity_mm_s: IVec2,
    pub strength_m3_s2: f64,
    pub range_m: f64,
    /// Inside this radius the pull falls to zero, as in a uniform ball.
    pub core_m: f64,
    pub spread: Spread,
    /// Where it is expected to go, relative to its line.
    pub path: Polynomial,
}

impl Attractor {
    /// Where it is from a body.
    #[inline(always)]
    pub(super) fn offset_m(&self, state: &MotionState, clock: &TickClock) -> DVec2 {
        self.position.offset_m(state.position(), clock) + self.path.0[0]
    }

    /// Its velocity relative to a body's.
    #[inline(always)]
    pub(super) fn drift_m_s(&self, state: &MotionState) -> DVec2 {
        let drift_mm_s = self.velocity_mm_s.as_dvec2() - state.motion.velocity_mm_s.as_dvec2();
        drift_mm_s * 1e-3 + (self.path.0[1] - state.residual_m_s())
    }

    /// Its pull in the middle of the tick on a body that it is `offset_m` from.
    #[inline(always)]
    pub(super) fn pull_m_s2(&self, offset_m: DVec2, state: &MotionState, clock: &TickClock) -> DVec2 {
        let towards_m = offset_m + self.drift_m_s(state) * (clock.dt_s / 2.0);
        let square_m2 = towards_m.length_squared();
        if square_m2 > self.range_m * self.range_m {
            return DVec2::ZERO;
        }
        let square_m2 = square_m2.max(self.core_m * self.core_m);
        towards_m * (self.strength_m3_s2 / (square_m2 * square_m2.sqrt()))
    }

    /// What a cell's spread adds to the pull of its mass: its quadrupole term.
    #[inline(always)]
    pub(super) fn quadrupole_m_s2(&self, offset_m: DVec2) -> DVec2 {
        let (Spread { round_m2, stretch_m2 }, inverse_per_m2) =
            (self.spread, 1.0 / offset_m.length_squared());
        let turned_m3 = stretch_m2.rotate(DVec2::new(offset_m.x, -offset_m.y));
        let along_m2 = round_m2 + 5.0 * turned_m3.dot(offset_m) * inverse_per_m2;
        (offset_m * along_m2 - 2.0 * turned_m3)
            * (0.75 * self.strength_m3_s2 * inverse_per_m2 * inverse_per_m2 * inverse_per_m2.sqrt())
    }
}
