//! A body's trajectory within one tick.

use glam::{DVec2, I64Vec2, IVec2};
use stigma_protocol::Angle;

use super::motion::{ExactPosition, MotionState, nearest_mm};
use crate::base::{SPIN_RAD_S_MAX, TickClock};
use crate::physics::broadphase::{Aabb, SweptAabb, SweptProxy};
use crate::physics::shape::CookedShape;

/// Well above any velocity that a body can keep, and low enough that nothing overflows.
const SPEED_M_S_MAX: f64 = 1e7;

/// A parabola and a steady turn, from `since_s` to the end of the tick. Each impact starts a new *leg*.
///
/// Everything is relative to the body's *line*: the straight path, in whole mm/s, on which it began the tick.
/// So no result depends on where the scene is or how fast it moves.
///
/// A body has two velocities, as with split impulses. The *path* velocity moves it within this tick, and the
/// *real* velocity is the one that it keeps. They differ by `slip`. That is how an overlap is undone without
/// the move turning into speed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trajectory {
    base: ExactPosition,
    base_mm_s: IVec2,
    pub since_s: f64,
    offset_m: DVec2,
    velocity_m_s: DVec2,
    pub acceleration_m_s2: DVec2,
    angle: Angle,
    pub spin_rad_s: f64,
    slip: Twist,
}

/// A velocity with a spin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Twist {
    pub linear_m_s: DVec2,
    pub spin_rad_s: f64,
}

impl Twist {
    /// The velocity of the point at `arm_m` from the centre.
    #[inline]
    pub(crate) fn at(&self, arm_m: DVec2) -> DVec2 {
        self.linear_m_s + arm_m.perp() * self.spin_rad_s
    }

    #[inline]
    pub(crate) fn plus(&self, other: Self, factor: f64) -> Self {
        Self {
            linear_m_s: self.linear_m_s + other.linear_m_s * factor,
            spin_rad_s: self.spin_rad_s + other.spin_rad_s * factor,
        }
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.linear_m_s.is_finite() && self.spin_rad_s.is_finite()
    }
}

/// Where a tick takes a body, relative to the line of its whole mm/s.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TrajectoryEnd {
    pub shift_m: DVec2,
    pub turn_rad: f64,
    pub twist: Twist,
}

impl Trajectory {
    /// The trajectory of a body that touches nothing.
    #[inline]
    pub(crate) fn ballistic(state: &MotionState, clock: &TickClock) -> Self {
        let residual_m_s = state.residual_m_s();
        let velocity_m_s = if state.acceleration.is_zero() { DVec2::ZERO } else { residual_m_s };
        let spin_gain_rad_s = state.acceleration.angular_rad_s2 * clock.dt_s / 2.0;
        Self {
            base: state.position(),
            base_mm_s: state.motion.velocity_mm_s,
            since_s: 0.0,
            offset_m: DVec2::ZERO,
            velocity_m_s,
            acceleration_m_s2: state.acceleration.linear_m_s2,
            angle: state.motion.angle,
            spin_rad_s: state.motion.spin_rad_s + spin_gain_rad_s,
            slip: Twist { linear_m_s: residual_m_s - velocity_m_s, spin_rad_s: spin_gain_rad_s },
        }
    }

    /// The trajectory of this curvature that ends in `end`.
    #[inline]
    pub(crate) fn ending_at(
        state: &MotionState,
        end: TrajectoryEnd,
        acceleration_m_s2: DVec2,
        clock: &TickClock,
    ) -> Self {
        let hz = f64::from(clock.rate.hz());
        let velocity_m_s = end.shift_m * hz - acceleration_m_s2 * (clock.dt_s / 2.0);
        let mut trajectory = Self {
            velocity_m_s,
            acceleration_m_s2,
            spin_rad_s: end.turn_rad * hz,
            ..Self::ballistic(state, clock)
        };
        trajectory.slip = end.twist.plus(trajectory.path_twist(clock.dt_s), -1.0);
        trajectory
    }

    /// The offset of `other`'s line from this one's at the start of the tick, and its relative velocity.
    #[inline]
    pub(crate) fn line_to(&self, other: &Self, clock: &TickClock) -> (DVec2, DVec2) {
        let drift_mm_s = other.base_mm_s.as_i64vec2() - self.base_mm_s.as_i64vec2();
        (other.base.offset_m(self.base, clock), drift_mm_s.as_dvec2() * 1e-3)
    }

    /// The offset of `other` from this body at `time_s`.
    pub(crate) fn offset_to_m(&self, other: &Self, time_s: f64, clock: &TickClock) -> DVec2 {
        let (start_m, drift_m_s) = self.line_to(other, clock);
        start_m + drift_m_s * time_s + (other.offset_m(time_s) - self.offset_m(time_s))
    }

    /// The offset of `other` at the start of the tick, and the most that it changes within the tick. Neither
    /// body may have been deflected.
    #[inline]
    pub(crate) fn approach_m(&self, other: &Self, clock: &TickClock) -> (DVec2, f64) {
        let (start_m, drift_m_s) = self.line_to(other, clock);
        let speed_m_s = (drift_m_s + other.velocity_m_s - self.velocity_m_s).length();
        let bend_m_s = other.acceleration_m_s2.distance(self.acceleration_m_s2) * clock.dt_s / 2.0;
        (start_m, (speed_m_s + bend_m_s) * clock.dt_s)
    }

    /// Converts a velocity that is relative to the line into one through the universe.
    #[inline]
    pub(crate) fn velocity_mm_s(&self, velocity_m_s: DVec2) -> IVec2 {
        (self.base_mm_s.as_dvec2() + velocity_m_s * 1e3).as_ivec2()
    }

    #[inline]
    pub(crate) fn offset_m(&self, time_s: f64) -> DVec2 {
        let elapsed_s = time_s - self.since_s;
        self.offset_m + (self.velocity_m_s + self.acceleration_m_s2 * (elapsed_s / 2.0)) * elapsed_s
    }

    #[inline]
    pub(crate) fn path_twist(&self, time_s: f64) -> Twist {
        let linear_m_s = self.velocity_m_s + self.acceleration_m_s2 * (time_s - self.since_s);
        Twist { linear_m_s, spin_rad_s: self.spin_rad_s }
    }

    #[inline]
    pub(crate) fn real_twist(&self, time_s: f64) -> Twist {
        self.path_twist(time_s).plus(self.slip, 1.0)
    }

    #[inline]
    pub(crate) fn angle(&self, time_s: f64) -> Angle {
        self.angle + Angle::from_radians(self.spin_rad_s * (time_s - self.since_s))
    }

    /// Where `shape` points. A disc's outline is the same at any angle.
    #[inline]
    pub(crate) fn direction(&self, shape: &CookedShape, time_s: f64) -> DVec2 {
        if shape.is_round { DVec2::X } else { self.angle(time_s).direction() }
    }

    /// The spin that moves `shape`'s outline.
    #[inline]
    pub(crate) fn sweep_rad_s(&self, shape: &CookedShape) -> f64 {
        if shape.is_round { 0.0 } else { self.spin_rad_s }
    }

    /// The position in the universe of the point at `arm_m` from the centre.
    #[inline]
    pub(crate) fn point_mm(&self, arm_m: DVec2, time_s: f64, clock: &TickClock) -> I64Vec2 {
        let line_m = self.base.remainder_m(clock) + self.base_mm_s.as_dvec2() * (1e-3 * time_s);
        self.base.mm.saturating_add(nearest_mm(line_m + self.offset_m(time_s) + arm_m))
    }

    /// Starts a new leg at `time_s`, with gains to the real velocity and to the path's.
    pub(crate) fn deflect(&mut self, time_s: f64, real_gain: Twist, path_gain: Twist) {
        let bounded = |twist: Twist| Twist {
            linear_m_s: twist.linear_m_s.clamp(DVec2::splat(-SPEED_M_S_MAX), DVec2::splat(SPEED_M_S_MAX)),
            spin_rad_s: twist.spin_rad_s.clamp(-SPIN_RAD_S_MAX, SPIN_RAD_S_MAX),
        };
        let real = bounded(self.real_twist(time_s).plus(real_gain, 1.0));
        let path = bounded(self.path_twist(time_s).plus(path_gain, 1.0));
        *self = Self {
            since_s: time_s,
            offset_m: self.offset_m(time_s),
            angle: self.angle(time_s),
            velocity_m_s: path.linear_m_s,
            spin_rad_s: path.spin_rad_s,
            slip: real.plus(path, -1.0),
            ..*self
        };
    }

    /// Adds to the real velocity, and leaves the path as it is.
    pub(crate) fn add_real(&mut self, gain: Twist) {
        self.slip = self.slip.plus(gain, 1.0);
    }

    /// Bends the present leg without changing the real velocity at the end of the tick.
    pub(crate) fn bend(&mut self, acceleration_m_s2: DVec2, clock: &TickClock) {
        self.slip.linear_m_s += (self.acceleration_m_s2 - acceleration_m_s2) * (clock.dt_s - self.since_s);
        self.acceleration_m_s2 = acceleration_m_s2;
    }

    /// The state at the end of the tick, for a body that began it in `state`.
    #[inline]
    pub(crate) fn end_state(&self, state: &MotionState, clock: &TickClock) -> MotionState {
        let twist = self.real_twist(clock.dt_s);
        let mut next = state.advanced(self.offset_m(clock.dt_s), clock);
        next.set_residual(twist.linear_m_s);
        next.set_spin(twist.spin_rad_s);
        next.motion.angle = self.angle(clock.dt_s);
        next
    }

    /// A swept box that contains `shape` from `since_s` on, extended back to the start of the tick.
    #[inline]
    pub(crate) fn swept(&self, shape: &CookedShape, clock: &TickClock) -> SweptAabb {
        let span_s = clock.dt_s - self.since_s;
        let swing_rad = self.sweep_rad_s(shape).abs() * span_s;
        let bulge_m = self.acceleration_m_s2.abs() * (span_s * span_s / 8.0);
        let half_m = shape.half_extents_m(self.direction(shape, self.since_s), swing_rad) + bulge_m;
        // Half of a proxy's allowance for rounding, so that a zone's proxy can contain its members' boxes.
        let half_mm = (half_m * 1e3 + (SweptProxy::ROUNDING_MM / 2.0 + 1.0)).as_i64vec2();
        let chord_m_s = self.path_twist(self.since_s + span_s / 2.0).linear_m_s;
        let start_m = self.base.remainder_m(clock) + self.offset_m - chord_m_s * self.since_s;
        let end_m = start_m + (chord_m_s + self.base_mm_s.as_dvec2() * 1e-3) * clock.dt_s;
        let around =
            |offset_m: DVec2| Aabb::around(self.base.mm.saturating_add(nearest_mm(offset_m)), half_mm);
        SweptAabb { start: around(start_m), end: around(end_m) }
    }
}
