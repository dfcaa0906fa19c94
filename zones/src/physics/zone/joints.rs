//! A zone's joints, as rapier's impulse joints.

use std::collections::BTreeMap;

use glam::DVec2;
use rapier2d::prelude::{
    GenericJoint, GenericJointBuilder, ImpulseJointHandle, JointAxesMask, JointAxis, MotorModel,
    RigidBodyHandle,
};
use serde::{Deserialize, Serialize};
use stigma_protocol::Angle;

use super::InertialZone;
use super::input::SolverInput;
use super::rapier_world::{RapierWorld, substeps};
use crate::base::JointId;
use crate::physics::body::{BodyView, Twist};
use crate::physics::joint::{Joint, JointKind};
use crate::physics::shape::{Pose, outline};

/// Rapier has no rod, so it is a spring that gives by this much for each m/s² of load.
const ROD_GIVE_S2: f32 = 1e-9;
/// Rapier takes a spring that is much weaker than this for a rigid rod.
const SPRING_GRIP_MIN: f64 = 1e-18;

/// A joint as rapier has it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RapierJoint {
    handle: ImpulseJointHandle,
    revision: u32,
    length_m: f64,
    /// A kinematic body that stands in for the point of an anchor.
    post: Option<RigidBodyHandle>,
    is_needed: bool,
}

pub(super) type RapierJoints = BTreeMap<JointId, RapierJoint>;

impl<'a> SolverInput<'a> {
    pub(super) fn ends(&self, joint: &Joint) -> [&BodyView<'a>; 2] {
        [0, 1].map(|side| match joint.members[side] {
            true => &self.bodies[self.place(joint.entities[side])].view,
            false => &self.anchor(joint.spec.bodies[side]).view,
        })
    }
}

impl InertialZone {
    /// Brings rapier's joints up to date, and breaks those that a blow has snapped. Returns the greatest
    /// share of its length by which one has just been wound in.
    pub(super) fn update_joints(&mut self, rapier: &mut RapierWorld, input: &SolverInput) -> f64 {
        let mut wound_share = 0.0f64;
        let (frame, mut rapier_joints) = (&input.frame, std::mem::take(&mut rapier.rapier_joints));
        for &(id, joint) in &input.joints {
            let views = input.ends(joint);
            let twists =
                views.map(|view| frame.twist(&view.trajectory, view.trajectory.real_twist(0.0), 0.0));
            let rows = joint.rows(views, 0.0, frame.clock);
            if joint.snaps(views, &rows, twists, frame.clock) {
                self.plan.broken.push(id);
                continue;
            }
            rapier.strain_m =
                rows.iter().map(|row| row.strain_m(twists, frame.clock)).fold(rapier.strain_m, f64::max);
            let is_stale = |rapier_joint: &RapierJoint| {
                rapier_joint.revision != joint.revision || !rapier.joints.contains(rapier_joint.handle)
            };
            if rapier_joints.get(&id).is_some_and(is_stale)
                && let Some(rapier_joint) = rapier_joints.remove(&id)
            {
                wound_share = wound_share.max(rapier_joint.length_m / joint.length_m.max(1e-3) - 1.0);
                rapier.remove_joint(&rapier_joint);
            }
            let rapier_joint = rapier_joints.entry(id).or_insert_with(|| {
                let post =
                    joint.members.iter().position(|&is| !is).map(|side| rapier.add_kinematic(views[side].id));
                let member = |side: usize| self.members[input.place(joint.entities[side])].handle;
                let [one, other] = [0, 1].map(|side| {
                    if joint.members[side] { member(side) } else { post }
                        .expect("every member has been placed")
                });
                let data = describe(joint, views, rapier, frame.clock.dt_s);
                RapierJoint {
                    handle: rapier.joints.insert(one, other, data, false),
                    revision: joint.revision,
                    length_m: joint.length_m,
                    post,
                    is_needed: true,
                }
            });
            rapier_joint.is_needed = true;
            if let Some((post, side)) = rapier_joint.post.zip(joint.members.iter().position(|&is| !is)) {
                let poses = input.anchor(views[side].id).poses;
                let [start_m, end_m] = poses.map(|pose| pose.apply(joint.arm_m(side, views[side])));
                let twist = Twist {
                    linear_m_s: (end_m - start_m) / frame.clock.dt_s,
                    spin_rad_s: views[side].trajectory.spin_rad_s,
                };
                rapier.place(post, Pose { position_m: start_m, ..poses[0] }, twist, false, 0.0, 0.0);
            }
        }
        rapier_joints.retain(|_, rapier_joint| {
            std::mem::take(&mut rapier_joint.is_needed) || {
                rapier.remove_joint(rapier_joint);
                false
            }
        });
        rapier.rapier_joints = rapier_joints;
        wound_share
    }

    /// Breaks the joints that the step overloaded, and adds each one's impulse to its members' sums.
    pub(super) fn note_loads(&mut self, rapier: &RapierWorld, input: &SolverInput, pressed_n_s: &mut [f64]) {
        let dt_s = input.frame.clock.dt_s;
        for &(id, joint) in &input.joints {
            let Some(solved) =
                rapier.rapier_joints.get(&id).and_then(|rapier_joint| rapier.joints.get(rapier_joint.handle))
            else {
                continue;
            };
            // Rapier reports the last substep.
            let along = solved.impulses[0] + solved.data.limits[0].impulse + solved.data.motors[0].impulse;
            let impulse_n_s =
                DVec2::new(along.into(), solved.impulses[1].into()).length() * rapier.unit_kg * rapier.unit_m;
            let force_n = impulse_n_s / substep_s(dt_s);
            for side in (0..2).filter(|&side| joint.members[side]) {
                pressed_n_s[input.place(joint.entities[side])] += force_n * dt_s;
            }
            if joint.spec.breaking_force_n.is_some_and(|most_n| force_n > most_n) {
                self.plan.broken.push(id);
            }
        }
    }
}

impl RapierWorld {
    fn remove_joint(&mut self, rapier_joint: &RapierJoint) {
        self.joints.remove(rapier_joint.handle, false);
        rapier_joint.post.into_iter().for_each(|post| self.remove(post));
    }
}

fn substep_s(dt_s: f64) -> f64 {
    dt_s / substeps(dt_s) as f64
}

fn describe(joint: &Joint, views: [&BodyView; 2], rapier: &RapierWorld, dt_s: f64) -> GenericJoint {
    let (spec, unit_m, unit_kg) = (&joint.spec, rapier.unit_m, rapier.unit_kg);
    let length = (joint.length_m / unit_m) as f32;
    let line = || GenericJointBuilder::new(JointAxesMask::empty()).coupled_axes(JointAxesMask::LIN_AXES);
    let (mut direction, mut free) = (DVec2::X, (JointAxis::AngX, 1.0, unit_kg * unit_m * unit_m));
    let mut builder = match spec.kind {
        JointKind::Weld => GenericJointBuilder::new(JointAxesMask::LOCKED_FIXED_AXES),
        JointKind::Hinge => GenericJointBuilder::new(JointAxesMask::LOCKED_REVOLUTE_AXES),
        JointKind::Slider { axis } => {
            (direction, free) = (axis.normalize(), (JointAxis::LinX, unit_m, unit_kg * unit_m));
            GenericJointBuilder::new(JointAxesMask::LOCKED_PRISMATIC_AXES)
        }
        JointKind::Rope => line().limits(JointAxis::LinX, [0.0, length]),
        JointKind::Rod => line().motor_position(JointAxis::LinX, length, 1.0 / ROD_GIVE_S2, 0.0),
        JointKind::Spring { stiffness_n_m, mut damping_n_s_m } => {
            let give = |side: usize| {
                (1.0 + joint.arm_m(side, views[side]).length_squared() / views[side].props.shape.gyration_m2)
                    / views[side].props.mass_kg
            };
            let (per_kg, substep_s): (f64, _) =
                ((0..2).filter(|&side| joint.members[side]).map(give).sum(), substep_s(dt_s));
            // Implicit integration adds damping of its own. It is taken back from a spring that is stable
            // without it.
            let is_felt = |damping_n_s_m: f64| {
                (stiffness_n_m * substep_s + damping_n_s_m) * substep_s / unit_kg >= SPRING_GRIP_MIN
            };
            let lessened_n_s_m = damping_n_s_m - 0.999 * stiffness_n_m * substep_s;
            if stiffness_n_m * per_kg * substep_s * substep_s < 0.1 && is_felt(lessened_n_s_m) {
                damping_n_s_m = lessened_n_s_m;
            }
            let [stiffness, damping] = [stiffness_n_m, damping_n_s_m].map(|it| (it / unit_kg) as f32);
            if is_felt(damping_n_s_m) {
                line()
                    .motor_position(JointAxis::LinX, length, stiffness, damping)
                    .motor_model(JointAxis::LinX, MotorModel::ForceBased)
            } else {
                GenericJointBuilder::new(JointAxesMask::empty())
            }
        }
    };
    let (axis, unit, unit_load) = free;
    if let Some(limits) = spec.limits {
        builder = builder.limits(axis, limits.map(|limit| (limit / unit) as f32));
    }
    if let Some(motor) = spec.motor {
        let strength = ((motor.strength / unit_load) as f32).min(f32::MAX);
        builder = builder
            .motor_velocity(axis, (motor.speed / unit) as f32, 1.0 / ROD_GIVE_S2)
            .motor_max_force(axis, strength);
    }
    let arm = |side: usize| {
        if joint.members[side] { joint.arm_m(side, views[side]) / unit_m } else { DVec2::ZERO }
    };
    let undone = (Angle(0) - joint.turn).direction();
    builder
        .local_frame1(outline::pose(arm(0), direction))
        .local_frame2(outline::pose(arm(1), undone.rotate(direction)))
        .build()
}
