//! Joints. The universe keeps them, and a zone finds its own through its members.

mod spec;

use std::collections::BTreeMap;

use glam::DVec2;
use hecs::Entity;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stigma_protocol::{Angle, BodyId};

use crate::actor::Actor;
use crate::digest;
use crate::flight::Twist;
use crate::state::Clock;

pub use spec::{Assembly, JointId, JointKind, JointSpec, Motor};

pub(crate) struct Joint {
    pub spec: JointSpec,
    pub entities: [Entity; 2],
    /// The anchors, in each shape's coordinates.
    pub points_m: [DVec2; 2],
    /// The second body's angle less the first's, when it was made.
    pub turn: Angle,
    pub length_m: f64,
    /// Which of its bodies are members of its zone. Neither is until the next step, nor if neither is dynamic.
    pub members: [bool; 2],
    /// Counts the changes that rapier must be told of.
    pub revision: u32,
}

/// One direction in which a joint holds. An impulse along it pushes the second body, and pulls the first.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub push: DVec2,
    pub moments_m: [f64; 2],
    /// Whether the impulse may be negative.
    pub is_two_way: bool,
    /// How far the second body is from where it is held, along `push`. Below zero it has gone too far.
    pub room_m: f64,
}

impl Row {
    /// How far it is out of place, or would be at the end of the tick.
    pub(crate) fn strain_m(&self, twists: [Twist; 2], clock: &Clock) -> f64 {
        if self.is_two_way {
            self.room_m.abs()
        } else {
            -self.room_m - self.rate_m_s(twists).min(0.0) * clock.dt_s
        }
    }

    /// How fast the two move against each other along it.
    pub(crate) fn rate_m_s(&self, [a, b]: [Twist; 2]) -> f64 {
        self.push.dot(b.linear_m_s - a.linear_m_s) + self.moments_m[1] * b.spin_rad_s
            - self.moments_m[0] * a.spin_rad_s
    }
}

impl Joint {
    /// The anchor on one side, from that body's centre of mass and in its axes.
    pub(crate) fn arm_m(&self, side: usize, actor: &Actor) -> DVec2 {
        self.points_m[side] - actor.matter.hull.centre_m
    }

    /// From the first anchor to the second at `time_s`, and from each centre of mass to its anchor.
    pub(crate) fn span_m(&self, actors: [&Actor; 2], time_s: f64, clock: &Clock) -> (DVec2, [DVec2; 2]) {
        let arms_m = [0, 1]
            .map(|side| actors[side].flight.angle(time_s).direction().rotate(self.arm_m(side, actors[side])));
        (actors[0].flight.offset_to_m(&actors[1].flight, time_s, clock) + arms_m[1] - arms_m[0], arms_m)
    }

    /// What it holds rigidly at `time_s`, and where it stops. Motors and springs are left out.
    pub(crate) fn rows(&self, actors: [&Actor; 2], time_s: f64, clock: &Clock) -> SmallVec<[Row; 4]> {
        let (span_m, arms_m) = self.span_m(actors, time_s, clock);
        let along = |push: DVec2, from_m: f64| Row {
            push,
            moments_m: [(arms_m[0] + span_m).perp_dot(push), arms_m[1].perp_dot(push)],
            is_two_way: true,
            room_m: span_m.dot(push) - from_m,
        };
        let reach_m = actors[0].matter.hull.reach_m.min(actors[1].matter.hull.reach_m);
        let turned_rad =
            (actors[1].flight.angle(time_s) - actors[0].flight.angle(time_s) - self.turn).radians();
        let turning = |sign: f64, from_rad: f64| Row {
            push: DVec2::ZERO,
            moments_m: [sign * reach_m; 2],
            is_two_way: true,
            room_m: (sign * turned_rad - from_rad) * reach_m,
        };
        let stop = |row: Row| Row { is_two_way: false, ..row };
        let limits = self.spec.limits.into_iter().flat_map(|[least, most]| [(1.0, least), (-1.0, -most)]);
        let (pin, outward) = (
            [DVec2::X, DVec2::Y].map(|push| along(push, 0.0)).into_iter(),
            span_m.try_normalize().into_iter(),
        );
        match self.spec.kind {
            JointKind::Weld => pin.chain([turning(1.0, 0.0)]).collect(),
            JointKind::Hinge => {
                pin.chain(limits.map(|(sign, from_rad)| stop(turning(sign, from_rad)))).collect()
            }
            JointKind::Slider { axis } => {
                let axis = actors[0].flight.angle(time_s).direction().rotate(axis.normalize());
                let stops = limits.map(|(sign, from_m)| stop(along(axis * sign, from_m)));
                [along(axis.perp(), 0.0), turning(1.0, 0.0)].into_iter().chain(stops).collect()
            }
            JointKind::Rod => outward.map(|push| along(push, self.length_m)).collect(),
            JointKind::Rope => outward.map(|push| stop(along(-push, -self.length_m))).collect(),
            JointKind::Spring { .. } => SmallVec::new(),
        }
    }

    /// Whether stopping its two bodies, which move with `twists`, within one tick would break it.
    pub(crate) fn snaps(&self, actors: [&Actor; 2], rows: &[Row], twists: [Twist; 2], clock: &Clock) -> bool {
        let impulse_n_s = |row: &Row| {
            let give = |side: usize| {
                let matter = actors[side].matter;
                if self.members[side] {
                    1.0 / matter.mass_kg + row.moments_m[side].powi(2) / matter.inertia_kg_m2()
                } else {
                    0.0
                }
            };
            let rate_m_s = row.rate_m_s(twists);
            let is_stopped = row.is_two_way || rate_m_s * clock.dt_s < -row.room_m.max(0.0);
            if is_stopped { row.push * rate_m_s / (give(0) + give(1)) } else { DVec2::ZERO }
        };
        self.spec
            .breaking_force_n
            .is_some_and(|most_n| rows.iter().map(impulse_n_s).sum::<DVec2>().length() > most_n * clock.dt_s)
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
        let words = [id.0, kind, bodies[0].0, bodies[1].0, self.turn.0, collide.into()];
        digest::of_words(
            words.into_iter().chain(reals.as_flattened().iter().map(|real| (real + 0.0).to_bits())),
        )
    }
}

#[derive(Default)]
pub(crate) struct Joints {
    pub all: BTreeMap<JointId, Joint>,
    /// Each list is in id order, and never empty.
    by_body: FxHashMap<BodyId, SmallVec<[JointId; 2]>>,
    /// Those whose bodies have yet to be put in one zone. One may be listed twice, or be gone.
    pub loose: Vec<JointId>,
    pub last_id: u64,
}

impl Joints {
    /// It takes the next id unless it has one.
    pub(crate) fn add(&mut self, joint: Joint, id: Option<JointId>) -> JointId {
        self.last_id += u64::from(id.is_none());
        let id = id.unwrap_or(JointId(self.last_id));
        self.insert(id, joint);
        self.loose.push(id);
        id
    }

    pub(crate) fn insert(&mut self, id: JointId, joint: Joint) {
        for body in joint.spec.bodies {
            let ids = self.by_body.entry(body).or_default();
            ids.insert(ids.partition_point(|&other| other < id), id);
        }
        self.all.insert(id, joint);
    }

    pub(crate) fn remove(&mut self, id: JointId) -> Option<Joint> {
        let joint = self.all.remove(&id)?;
        for body in joint.spec.bodies {
            let ids = self.by_body.entry(body).or_default();
            ids.retain(|other| *other != id);
            if ids.is_empty() {
                self.by_body.remove(&body);
            }
        }
        Some(joint)
    }

    #[inline]
    pub(crate) fn ids_of(&self, body: BodyId) -> &[JointId] {
        self.by_body.get(&body).map_or(&[], |ids| ids)
    }

    #[inline]
    pub(crate) fn of(&self, body: BodyId) -> impl Iterator<Item = (JointId, &Joint)> {
        self.ids_of(body).iter().map(|&id| (id, &self.all[&id]))
    }

    /// The joints of which `body` is the first member, so that a zone finds each of its own once.
    #[inline]
    pub(crate) fn led_by(&self, body: BodyId) -> impl Iterator<Item = (JointId, &Joint)> {
        self.of(body).filter(move |(_, joint)| {
            joint.members.iter().position(|&is| is).is_some_and(|side| joint.spec.bodies[side] == body)
        })
    }

    /// Whether a joint keeps the two from making contacts.
    pub(crate) fn part(&self, one: BodyId, other: BodyId) -> bool {
        let fewer = if self.ids_of(one).len() <= self.ids_of(other).len() { one } else { other };
        self.of(fewer).any(|(_, joint)| {
            !joint.spec.collide && [[one, other], [other, one]].contains(&joint.spec.bodies)
        })
    }
}
