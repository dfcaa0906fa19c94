//! A scalar constraint between two bodies: what it measures, and the law that it holds that to.

use glam::{DVec2, DVec3};

use super::body::{BodyPose, RigidBody};
use crate::base::Powers;
use crate::physics::joint::Winding;

/// An arm that is less than this share of its body's reach is no lever.
const LEVER_SHARE_MIN: f64 = 1e-3;

/// A length or an angle that follows from the poses of two bodies. The *span* runs from the first one's point to
/// the second's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Measure {
    /// The span along one of the world's axes. Two of these make a pin.
    Along(DVec2),
    /// The span along a direction that turns with the first body, in that body's axes.
    Plane(DVec2),
    /// The length of the span.
    Distance,
    /// How much more the second body has turned than the first, since the tick began.
    Angle,
}

/// What a constraint does about its measure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Law {
    Exactly(f64),
    AtLeast(f64),
    AtMost(f64),
    Spring {
        rest_m: f64,
        stiffness_n_m: f64,
        damping_n_s_m: f64,
    },
    /// Keeps its rate at `speed`, with a force or torque of at most `strength`.
    Motor {
        speed: f64,
        strength: f64,
    },
    /// Coulomb friction across the measure, for the contact that comes just before it. It acts on the second body's
    /// surface, which is `radius_m` short of its point.
    Friction {
        coefficient: f64,
        radius_m: f64,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Constraint {
    pub bodies: [usize; 2],
    /// From each body's centre of mass to its point, in its own axes.
    pub arms_m: [DVec2; 2],
    pub measure: Measure,
    pub law: Law,
    /// An error this small is left alone.
    pub slop: f64,
    /// How fast a larger error is corrected, at most.
    pub correction_per_s: f64,
    /// Unless it is still, correcting its error is the work of a winch, which may add energy and gives way to anything
    /// rigid.
    pub winding: Winding,
    /// The joint whose load it counts towards.
    pub joint: Option<usize>,
    /// Whether it is left to Gauss-Seidel.
    pub is_iterative: bool,
    /// Whether it is left to that if the system is crowded.
    pub may_be_iterative: bool,
    /// Its force or torque in the last substep, from which the next one starts.
    pub force: f64,
}

/// A constraint's geometry over one substep.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gradient {
    /// What a unit impulse gives each body: a force, and its moment about the centre of mass.
    pub jacobian: [DVec3; 2],
    /// The levers to the line of the force, along the world's axes.
    pub levers_m: [DVec2; 2],
    /// The measure at the start and the end.
    pub values: [f64; 2],
}

impl Constraint {
    /// Whether a positive impulse raises the measure or lowers it.
    #[inline]
    pub(super) fn sign(&self) -> f64 {
        if matches!(self.law, Law::AtMost(_)) { -1.0 } else { 1.0 }
    }

    /// Whether the measure changes with the angle of the body on one side.
    pub(super) fn has_lever(&self, side: usize, bodies: &[RigidBody]) -> bool {
        match self.measure {
            Measure::Angle => !matches!(self.law, Law::Motor { .. }),
            Measure::Plane(_) if side == 0 => true,
            _ => self.arms_m[side].length() > LEVER_SHARE_MIN * bodies[self.bodies[side]].reach_m,
        }
    }

    /// Whether it can change the spin of the body on one side.
    pub(super) fn can_turn(&self, side: usize) -> bool {
        let is_through_centre = matches!(
            (self.measure, side),
            (Measure::Distance | Measure::Along(_), _) | (Measure::Plane(_), 1)
        );
        !is_through_centre || self.arms_m[side] != DVec2::ZERO || matches!(self.law, Law::Friction { .. })
    }

    /// Its gradient at `theta` of the way from `start` to `end`. Halfway, that is a discrete gradient: times the
    /// bodies' mean velocities, it is exactly the rate at which the measure changes.
    #[inline]
    pub(super) fn gradient(&self, start: [&BodyPose; 2], end: [&BodyPose; 2], theta: f64) -> Gradient {
        let blend = |[from, to]: [DVec2; 2]| from + (to - from) * theta;
        let arms_m = [0, 1].map(|side| [start, end].map(|it| it[side].direction.rotate(self.arms_m[side])));
        let spans_m = [(start, 0), (end, 1)]
            .map(|([a, b], at)| (b.position_m - a.position_m) + (arms_m[1][at] - arms_m[0][at]));
        let (normal, values) = match self.measure {
            Measure::Angle => {
                let jacobian = [-DVec3::Z * self.sign(), DVec3::Z * self.sign()];
                let values = [start, end].map(|[a, b]| b.turn_rad - a.turn_rad);
                return Gradient { jacobian, values, ..Gradient::default() };
            }
            Measure::Along(axis) => (axis, spans_m.map(|span_m| span_m.dot(axis))),
            Measure::Plane(normal) => {
                let normals = [start, end].map(|[a, _]| a.direction.rotate(normal));
                (blend(normals), [0, 1].map(|at| spans_m[at].dot(normals[at])))
            }
            Measure::Distance => {
                let lengths_m = spans_m.map(DVec2::length);
                let length_m = lengths_m[0] + (lengths_m[1] - lengths_m[0]) * theta;
                (if length_m > 0.0 { blend(spans_m) / length_m } else { DVec2::ZERO }, lengths_m)
            }
        };

        let mut levers_m = arms_m.map(blend);
        let mut direction = normal * self.sign();
        if let Law::Friction { radius_m, .. } = self.law {
            levers_m = [levers_m[0] + blend(spans_m), levers_m[1]].map(|lever_m| lever_m - normal * radius_m);
            direction = normal.perp();
        } else if matches!(self.measure, Measure::Plane(_)) {
            levers_m[0] += blend(spans_m);
        }
        let jacobian = [(0, -1.0), (1, 1.0)]
            .map(|(side, sign)| direction.extend(levers_m[side].perp_dot(direction)) * sign);
        Gradient { jacobian, levers_m, values }
    }

    /// Its gradient at the bodies' present poses.
    pub(super) fn gradient_now(&self, bodies: &[RigidBody]) -> Gradient {
        let poses = self.bodies.map(|at| &bodies[at].pose);
        self.gradient(poses, poses, 1.0)
    }

    /// The rate of the measure that a unit impulse gives.
    #[inline]
    pub(super) fn compliance(&self, jacobian: &[DVec3; 2], bodies: &[RigidBody]) -> f64 {
        (0..2)
            .map(|side| bodies[self.bodies[side]].inverse_inertia().dot(jacobian[side] * jacobian[side]))
            .sum()
    }

    /// How fast a spring would ring between its two bodies alone.
    pub(super) fn ringing_rad_s(&self, bodies: &[RigidBody]) -> f64 {
        let Law::Spring { stiffness_n_m, .. } = self.law else { return 0.0 };
        (stiffness_n_m * self.compliance(&self.gradient_now(bodies).jacobian, bodies)).sqrt()
    }

    /// How fast the span of a loaded rod, rope or spring turns.
    pub(super) fn swing_rad_s(&self, bodies: &[RigidBody]) -> f64 {
        if self.measure != Measure::Distance || self.joint.is_none() || self.force == 0.0 {
            return 0.0;
        }
        let Gradient { jacobian, levers_m, values } = self.gradient_now(bodies);
        let [a, b] = [0, 1].map(|side| {
            let velocity = bodies[self.bodies[side]].velocity;
            velocity.truncate() + levers_m[side].perp() * velocity.z
        });
        jacobian[1].truncate().perp_dot(b - a).abs() / values[0].max(self.slop)
    }

    /// The energy that a spring holds when its measure is `value`.
    pub(super) fn stored_j(&self, value: f64) -> f64 {
        match self.law {
            Law::Spring { rest_m, stiffness_n_m, .. } => stiffness_n_m * (value - rest_m).squared() / 2.0,
            _ => 0.0,
        }
    }
}
