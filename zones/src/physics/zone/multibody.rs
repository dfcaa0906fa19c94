//! A group's joints and contacts, handed to the multibody solver for one tick.

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

use super::conservation::SolverDelta;
use super::contact_points::{ContactPoint, feature_points};
use super::frame::{Anchor, SolverBody};
use super::group::ZoneGroup;
use super::input::{End, SolverInput};
use super::joints::joint_constraints;
use super::rapier_world::ZoneScale;
use super::seams::SeamPair;
use super::{InertialZone, conservation};
use crate::base::JointId;
use crate::physics::body::{BodyPair, BodyView, Twist};
use crate::physics::joint::{JointKind, SINGLE_BREAKS_MAX, Winding};
use crate::physics::multibody::{Constraint, Crowding, JointLoad, Law, Multibody, RigidBody};
use crate::physics::narrowphase::{PairView, PieceIndices};

/// At most this many points of contact are solved exactly. The cost of finding which of them push grows faster than
/// their number.
const DIRECT_POINTS_MAX: usize = 160;
/// Joints with more loops than this are a net.
const LOOPS_MAX: usize = 8;

/// Names a constraint from one tick to the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum ConstraintKey {
    Joint { id: JointId, row: u8 },
    Contact { ids: BodyPair, pieces: PieceIndices, row: u8 },
}

/// What the solver starts the next tick from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct MultibodyWarmStart {
    /// Sorted by key. A constraint that bore nothing is left out.
    forces: Vec<(ConstraintKey, f64)>,
    is_rough: bool,
    crowding: Crowding,
    /// What each joint bore in that tick. Only the inspector reads it.
    #[serde(skip)]
    loads: Vec<(JointId, JointLoad)>,
}

impl MultibodyWarmStart {
    fn of(system: &Multibody, keys: &[ConstraintKey], loads: Vec<(JointId, JointLoad)>) -> Self {
        let all = keys.iter().zip(&system.constraints).map(|(&key, it)| (key, it.force));
        let mut forces: Vec<_> = all.filter(|&(_, force)| force != 0.0).collect();
        forces.sort_unstable_by_key(|&(key, _)| key);
        Self { forces, is_rough: system.is_rough, crowding: system.crowding, loads }
    }

    fn apply(&self, system: &mut Multibody, keys: &[ConstraintKey]) {
        system.is_rough = self.is_rough;
        system.crowding = self.crowding;
        for (constraint, key) in system.constraints.iter_mut().zip(keys) {
            constraint.force =
                self.forces.binary_search_by_key(key, |it| it.0).map_or(0.0, |at| self.forces[at].1);
        }
    }
}

/// The solver's bodies are the input's, and then its anchors.
fn solver_place(input: &SolverInput, end: End) -> usize {
    match end {
        End::Body(at) => at,
        End::Anchor(at) => input.bodies.len() + at,
    }
}

impl ZoneGroup<'_> {
    pub(super) fn solve_as_multibody(&mut self, input: &SolverInput, scale: &ZoneScale) {
        let mut system = Multibody { bodies: rigid_bodies(input), ..Multibody::default() };
        let mut keys = Vec::new();
        add_joints(input, &mut system, &mut keys);
        let (may_bounce, mut rest) = (input.is_bouncy(), &input.bodies[..]);
        for zone in &mut self.zones {
            zone.drop_rapier();
            zone.idle_drift_m = None;
            // This solver finds no new contacts, so the TOI solver must start them all.
            zone.members.iter_mut().for_each(|member| member.needs_filter = true);
            zone.prepare_contacts(input, may_bounce);
            let bodies = rest.split_off(..zone.members.len()).expect("the input has every member");
            zone.add_contacts(input, &zone.seams(input, bodies), scale, &mut system, &mut keys);
        }
        self.zones[0].multibody.apply(&mut system, &keys);
        choose_iterative(input, &mut system);

        let (system, loads) = step_and_break(input, system, &mut keys, &mut self.zones[0].plan.broken);
        let delta = |(body, solved): (&SolverBody, &RigidBody)| {
            let (load, dt_s) = (body.load(&input.frame), input.frame.clock.dt_s);
            let end = Twist { linear_m_s: solved.velocity.truncate(), spin_rad_s: solved.velocity.z };
            Some(SolverDelta {
                gain: end.plus(body.twist, -1.0).plus(load, -1.0),
                shift_m: solved.pose.position_m
                    - body.offset_m
                    - (body.twist.linear_m_s + load.linear_m_s / 2.0) * dt_s,
                turn_rad: solved.pose.turn_rad,
            })
        };
        let mut deltas: Vec<_> = input.bodies.iter().zip(&system.bodies).map(delta).collect();
        for zone in &mut self.zones {
            zone.depenetrate(input, &mut deltas);
            zone.multibody = MultibodyWarmStart::default();
        }
        conservation::keep_locks(&input.bodies, &input.frame, &mut deltas);
        if !deltas.iter().flatten().all(SolverDelta::is_finite) {
            return self.zones.iter_mut().for_each(|zone| zone.contain_fault());
        }
        let loads = input.joints.iter().map(|&(id, _)| id).zip(loads).collect();
        self.zones[0].multibody = MultibodyWarmStart::of(&system, &keys, loads);
        self.members_mut().zip(deltas).for_each(|(member, delta)| member.apply(delta, &input.frame));
    }
}

fn rigid_bodies(input: &SolverInput) -> Vec<RigidBody> {
    let (frame, as_vector) = (&input.frame, |twist: Twist| twist.linear_m_s.extend(twist.spin_rad_s));
    let bodies = input.bodies.iter().map(|SolverBody { view, acceleration, offset_m, twist }| {
        let (props, direction) = (view.props, view.trajectory.angle(0.0).direction());
        let freedom = as_vector(props.rare().locks.pass(Twist { linear_m_s: DVec2::ONE, spin_rad_s: 1.0 }));
        let inertia = DVec3::new(props.mass_kg, props.mass_kg, props.inertia_kg_m2());
        let mut body = RigidBody::new(*offset_m, direction, inertia, freedom, props.shape.reach_m);
        body.velocity = as_vector(*twist);
        body.acceleration =
            (acceleration.linear_m_s2 - frame.acceleration_m_s2).extend(acceleration.angular_rad_s2);
        body
    });
    let anchors =
        input.anchors.iter().map(|Anchor { view: BodyView { props, trajectory, .. }, poses, .. }| {
            let mut body = RigidBody::new(
                poses[0].position_m,
                poses[0].direction,
                DVec3::ONE,
                DVec3::ZERO,
                props.shape.reach_m,
            );
            body.velocity = as_vector(frame.twist(trajectory, trajectory.path_twist(0.0), 0.0));
            body.acceleration = (trajectory.acceleration_m_s2 - frame.acceleration_m_s2).extend(0.0);
            body
        });
    bodies.chain(anchors).collect()
}

fn add_joints(input: &SolverInput, system: &mut Multibody, keys: &mut Vec<ConstraintKey>) {
    for (at, &(id, joint)) in input.joints.iter().enumerate() {
        let ends =
            [0, 1].map(|side| input.end(joint.spec.bodies[side], joint.entities[side], !joint.members[side]));
        let (views, bodies) = (ends.map(|end| input.view_at(end)), ends.map(|end| solver_place(input, end)));
        for (constraint, row) in
            joint_constraints(joint, views, bodies, input.frame.clock).into_iter().zip(0..)
        {
            // Which ropes of a net are taut is as hard to find as which contacts of a heap push.
            let may_be_iterative =
                joint.spec.kind == JointKind::Rope && input.joints.len() > input.bodies.len() + LOOPS_MAX;
            system.constraints.push(Constraint { joint: Some(at), may_be_iterative, ..constraint });
            keys.push(ConstraintKey::Joint { id, row });
        }
    }
}

impl InertialZone {
    /// What the joints of its group bore when they were last solved. The first zone of a group has them all.
    pub(crate) fn joint_loads(&self) -> &[(JointId, JointLoad)] {
        &self.multibody.loads
    }

    /// Adds a constraint for each point of contact, and confirms the contacts that have any.
    fn add_contacts(
        &mut self,
        input: &SolverInput,
        seams: &[SeamPair],
        scale: &ZoneScale,
        system: &mut Multibody,
        keys: &mut Vec<ConstraintKey>,
    ) {
        let (frame, clock) = (&input.frame, input.frame.clock);
        let correction_per_s = scale.correction_m_s(frame);
        for (&ids, contact) in self.contacts.iter_mut().filter(|(_, contact)| !contact.is_denied) {
            let ends = [0, 1].map(|side| input.contact_end(ids, contact, side));
            let pair = PairView::new(input.view_at(ends[0]), input.view_at(ends[1]), clock);
            let coefficient = pair.a.props.friction_with(pair.b.props);
            for proximity in pair.proximities(0.0) {
                contact.is_unconfirmed = false;
                let pieces = proximity.pieces;
                let seam =
                    seams.binary_search_by_key(&[(ids.0, pieces[0]), (ids.1, pieces[1])], |it| it.pieces);
                if seam.is_ok_and(|at| seams[at].normal.as_dvec2().dot(proximity.gap.normal).abs() < 0.9) {
                    continue;
                }
                for (point, at) in feature_points(&pair, &proximity).into_iter().zip(0..) {
                    let ContactPoint { is_swapped, arms_m, measure, radii_m } = point;
                    let bodies =
                        [is_swapped, !is_swapped].map(|side| solver_place(input, ends[usize::from(side)]));
                    let friction =
                        (coefficient > 0.0).then_some(Law::Friction { coefficient, radius_m: radii_m[1] });
                    for (law, row) in
                        [Law::AtLeast(radii_m[0] + radii_m[1])].into_iter().chain(friction).zip(2 * at..)
                    {
                        system.constraints.push(Constraint {
                            bodies,
                            arms_m,
                            measure,
                            law,
                            slop: pair.margins.skin_m(),
                            correction_per_s,
                            winding: Winding::Still,
                            joint: None,
                            is_iterative: false,
                            may_be_iterative: true,
                            force: 0.0,
                        });
                        keys.push(ConstraintKey::Contact { ids, pieces, row });
                    }
                }
            }
        }
        self.plan.has_unconfirmed = self.contacts.values().any(|contact| contact.is_unconfirmed);
    }
}

/// Leaves to Gauss-Seidel the contacts that are too many to solve exactly. Those of jointed bodies are the last to go.
fn choose_iterative(input: &SolverInput, system: &mut Multibody) {
    let is_of_jointed = |it: &Constraint| {
        it.bodies.iter().any(|&at| input.bodies.get(at).is_some_and(|it| it.view.props.is_jointed))
    };
    let points =
        || system.constraints.iter().filter(|it| it.joint.is_none() && matches!(it.law, Law::AtLeast(_)));
    if points().filter(|it| is_of_jointed(it)).count() > DIRECT_POINTS_MAX {
        system.make_iterative();
    } else if points().count() > DIRECT_POINTS_MAX {
        let contacts = system.constraints.iter_mut().filter(|it| it.joint.is_none());
        contacts.for_each(|contact| contact.is_iterative = !is_of_jointed(contact));
    }
}

/// Steps `system` without the joints that the step would overload. Those bear nothing, and are added to `broken`.
fn step_and_break(
    input: &SolverInput,
    mut system: Multibody,
    keys: &mut Vec<ConstraintKey>,
    broken: &mut Vec<JointId>,
) -> (Multibody, Vec<JointLoad>) {
    let (dt_s, can_break) =
        (input.frame.clock.dt_s, input.joints.iter().any(|(_, joint)| joint.spec.can_break()));
    let mut round = 0;
    loop {
        let (start, mut loads) =
            (can_break.then(|| system.clone()), vec![JointLoad::default(); input.joints.len()]);
        system.step(dt_s, &mut loads);
        let Some(start) = start else { return (system, loads) };
        let overloads = input.joints.iter().zip(&loads).map(|((_, joint), load)| {
            joint.spec.overload(load.impulse_n_s, load.angular_impulse_n_m_s, dt_s)
        });
        let mut overloaded: Vec<(usize, f64)> =
            overloads.enumerate().filter(|&(_, overload)| overload > 1.0).collect();
        if round < SINGLE_BREAKS_MAX {
            overloaded =
                overloaded.into_iter().max_by(|one, other| one.1.total_cmp(&other.1)).into_iter().collect();
        }
        broken.extend(overloaded.iter().map(|&(at, _)| input.joints[at].0));
        if overloaded.is_empty() || round > SINGLE_BREAKS_MAX {
            return (system, loads);
        }
        let holds = |(_, it): &(ConstraintKey, Constraint)| {
            it.joint.is_none_or(|at| overloaded.binary_search_by_key(&at, |it| it.0).is_err())
        };
        let constraints;
        (*keys, constraints) = keys.iter().copied().zip(start.constraints).filter(holds).unzip();
        system = Multibody { constraints, ..start };
        round += 1;
    }
}
