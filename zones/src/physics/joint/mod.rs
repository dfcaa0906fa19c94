//! Joints: what they hold, as rows of constraints, and the set of them all.
//!
//! The world keeps every joint, and a zone finds its own through its members, so merging and splitting zones
//! moves none. A joint that is new or has changed is *loose* until the next regrouping puts its bodies in one
//! zone. The multibody solver holds joints within a tick (`zone::joints`), and the TOI solver passes impacts
//! through them (`toi::joints`).

mod saved;
mod set;
mod spec;
mod spec_bytes;
mod winding;

use glam::DVec2;
use hecs::Entity;
use smallvec::SmallVec;
use stigma_protocol::Angle;

use crate::base::{JointId, Powers, TickClock, digest};
use crate::physics::body::{BodyView, Twist, nearest_mm};
use stigma_protocol::wire::{JointType, SeenJoint};

pub(crate) use self::saved::SavedJoint;
pub(crate) use self::set::Joints;
pub use self::spec::{JointKind, JointSpec, Motor};
pub(crate) use self::winding::{Winch, Winding};

/// So many overloaded joints are broken one at a time, since one that breaks may relieve the rest.
pub(crate) const SINGLE_BREAKS_MAX: usize = 3;

pub(crate) struct Joint {
    pub spec: JointSpec,
    pub entities: [Entity; 2],
    /// The anchors, in each shape's coordinates.
    pub points_m: [DVec2; 2],
    /// The second body's angle less the first's, when it was made.
    pub turn: Angle,
    pub length_m: f64,
    pub winch: Winch,
    /// Which of its bodies are members of its zone. Neither is until the next step, nor if neither is dynamic.
    pub members: [bool; 2],
}

/// One row of a constraint: a direction in which a joint holds. An impulse along it pushes the second body,
/// and pulls the first.
#[derive(Clone, Copy)]
pub(crate) struct ConstraintRow {
    pub direction: DVec2,
    pub moments_m: [f64; 2],
    /// Whether the impulse may be negative.
    pub is_two_way: bool,
    /// How far the second body is from where it is held, along `direction`. Below zero it has gone too far.
    pub room_m: f64,
}

impl ConstraintRow {
    /// The relative velocity of the two bodies along this row.
    pub(crate) fn rate_m_s(&self, [a, b]: [Twist; 2]) -> f64 {
        self.direction.dot(b.linear_m_s - a.linear_m_s) + self.moments_m[1] * b.spin_rad_s
            - self.moments_m[0] * a.spin_rad_s
    }
}

impl Joint {
    /// The anchor on one side, from that body's centre of mass and in its axes.
    pub(crate) fn arm_m(&self, side: usize, view: &BodyView) -> DVec2 {
        self.points_m[side] - view.props.shape.centre_m
    }

    /// From the first anchor to the second at `time_s`, and from each centre of mass to its anchor.
    pub(crate) fn span_m(
        &self,
        views: [&BodyView; 2],
        time_s: f64,
        clock: &TickClock,
    ) -> (DVec2, [DVec2; 2]) {
        let arms_m = [0, 1].map(|side| {
            views[side].trajectory.angle(time_s).direction().rotate(self.arm_m(side, views[side]))
        });
        (views[0].trajectory.offset_to_m(&views[1].trajectory, time_s, clock) + arms_m[1] - arms_m[0], arms_m)
    }

    /// Its rigid constraints and its stops at `time_s`. Motors are left out. A spring counts as a rod if it would
    /// turn its bodies back before the tick ends.
    pub(crate) fn rows(
        &self,
        views: [&BodyView; 2],
        time_s: f64,
        clock: &TickClock,
    ) -> SmallVec<[ConstraintRow; 4]> {
        let (span_m, arms_m) = self.span_m(views, time_s, clock);
        let along = |direction: DVec2, from_m: f64| ConstraintRow {
            direction,
            moments_m: [(arms_m[0] + span_m).perp_dot(direction), arms_m[1].perp_dot(direction)],
            is_two_way: true,
            room_m: span_m.dot(direction) - from_m,
        };
        let reach_m = views[0].props.shape.reach_m.min(views[1].props.shape.reach_m);
        let turned_rad =
            (views[1].trajectory.angle(time_s) - views[0].trajectory.angle(time_s) - self.turn).radians();
        let turning = |sign: f64, from_rad: f64| ConstraintRow {
            direction: DVec2::ZERO,
            moments_m: [sign * reach_m; 2],
            is_two_way: true,
            room_m: (sign * turned_rad - from_rad) * reach_m,
        };
        let stop = |row: ConstraintRow| ConstraintRow { is_two_way: false, ..row };
        let limits = self.spec.limits.into_iter().flat_map(|[least, most]| [(1.0, least), (-1.0, -most)]);
        let (pin, outward) = (
            [DVec2::X, DVec2::Y].map(|direction| along(direction, 0.0)).into_iter(),
            span_m.try_normalize().into_iter(),
        );
        match self.spec.kind {
            JointKind::Weld => pin.chain([turning(1.0, 0.0)]).collect(),
            JointKind::Hinge => {
                pin.chain(limits.map(|(sign, from_rad)| stop(turning(sign, from_rad)))).collect()
            }
            JointKind::Slider { axis } => {
                let axis = views[0].trajectory.angle(time_s).direction().rotate(axis.normalize());
                let stops = limits.map(|(sign, from_m)| stop(along(axis * sign, from_m)));
                [along(axis.perp(), 0.0), turning(1.0, 0.0)].into_iter().chain(stops).collect()
            }
            JointKind::Rod => outward.map(|direction| along(direction, self.length_m)).collect(),
            JointKind::Rope => outward.map(|direction| stop(along(-direction, -self.length_m))).collect(),
            JointKind::Spring { stiffness_n_m, .. } => {
                let is_stiff = |row: &ConstraintRow| {
                    let per_kg = |side: usize| {
                        let props = views[side].props;
                        let turning = row.moments_m[side].squared() / props.shape.gyration_m2;
                        if props.is_dynamic() { (1.0 + turning) / props.mass_kg } else { 0.0 }
                    };
                    stiffness_n_m * (per_kg(0) + per_kg(1)) * (clock.dt_s - time_s).squared() > 0.5
                };
                outward.map(|direction| along(direction, self.length_m)).filter(is_stiff).collect()
            }
        }
    }

    /// As the body on one side lists it.
    pub(crate) fn seen_from(&self, id: JointId, side: usize) -> SeenJoint {
        let kind = match self.spec.kind {
            JointKind::Rod => JointType::Rod,
            JointKind::Weld => JointType::Weld,
            JointKind::Hinge => JointType::Hinge,
            JointKind::Slider { .. } => JointType::Slider,
            JointKind::Rope => JointType::Rope,
            JointKind::Spring { .. } => JointType::Spring,
        };
        let anchors_mm = [side, 1 - side].map(|side| nearest_mm(self.points_m[side]));
        let length_mm = if self.spec.kind.has_length() { (self.length_m * 1e3).round() as i64 } else { 0 };
        SeenJoint { id, kind, other: self.spec.bodies[1 - side], anchors_mm, length_mm }
    }

    pub(crate) fn digest(&self, id: JointId) -> u64 {
        let JointSpec { kind, bodies, limits, motor, breaking_force_n, collide, .. } = self.spec;
        let (kind, values) = match kind {
            JointKind::Rod => (0, [0.0; 2]),
            JointKind::Weld => (1, [0.0; 2]),
            JointKind::Hinge => (2, [0.0; 2]),
            JointKind::Slider { axis } => (3, axis.to_array()),
            JointKind::Rope => (4, [0.0; 2]),
            JointKind::Spring { stiffness_n_m, damping_n_s_m } => (5, [stiffness_n_m, damping_n_s_m]),
        };
        let reals = [
            values,
            self.points_m[0].to_array(),
            self.points_m[1].to_array(),
            limits.unwrap_or([1.0, -1.0]),
            motor.map_or([0.0; 2], |motor| [motor.speed, motor.strength]),
            [self.length_m, breaking_force_n.unwrap_or(-1.0)],
        ];
        let flags = u64::from(collide) | u64::from(self.winch.0) << 1;
        let words = [id.0, kind, bodies[0].0, bodies[1].0, self.turn.0, flags];
        digest::of_words(
            words.into_iter().chain(
                reals
                    .as_flattened()
                    .iter()
                    .chain(&self.spec.breaking_torque_n_m)
                    .map(|real| (real + 0.0).to_bits()),
            ),
        )
    }
}
