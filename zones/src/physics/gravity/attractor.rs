//! What pulls: one source, or a cell of them.

use glam::{DVec2, IVec2};

use crate::base::TickClock;
use crate::physics::body::{ExactPosition, MotionState, Polynomial};

/// Newton's constant, in m³/(kg·s²).
pub const GRAVITATIONAL_CONSTANT: f64 = 6.6743e-11;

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

    /// Its pull on a body in the middle of the tick.
    #[inline(always)]
    pub(super) fn pull_m_s2(&self, state: &MotionState, clock: &TickClock) -> DVec2 {
        let towards_m = self.offset_m(state, clock) + self.drift_m_s(state) * (clock.dt_s / 2.0);
        let square_m2 = towards_m.length_squared();
        if square_m2 > self.range_m * self.range_m {
            return DVec2::ZERO;
        }
        let square_m2 = square_m2.max(self.core_m * self.core_m);
        towards_m * (self.strength_m3_s2 / (square_m2 * square_m2.sqrt()))
    }
}
