//! A zone's rapier world.
//!
//! It holds no truth. Every tick writes each body's pose and velocity into it, and reads back only
//! what changed. What lasts is rapier's memory of the contact impulses, without which stacks fall.

use std::cell::Cell;
use std::f64::consts::TAU;
use std::panic::{AssertUnwindSafe, catch_unwind};

use glam::DVec2;
use rapier2d::prelude::{
    ActiveHooks, BroadPhaseBvh, CCDSolver, ColliderBuilder, ColliderSet, ContactPair, ImpulseJointSet,
    IntegrationParameters, IslandManager, MassProperties, MultibodyJointSet, NarrowPhase, PairFilterContext,
    PhysicsHooks, PhysicsPipeline, RigidBodyBuilder, RigidBodyHandle, RigidBodySet, SoftBodySet, SolverFlags,
    SpringCoefficients, Vector,
};
use stigma_protocol::BodyId;

use super::Contacts;
use super::balance::Change;
use super::frame::{Frame, Rider};
use super::outline::{self, Outline};
use crate::actor::Pair;
use crate::flight::Twist;
use crate::geometry::{Pose, unrotate};
use crate::pairing::Margins;

/// Four in a tick at the default rate. With fewer, a pushed chain lags.
const SUBSTEPS_HZ: f64 = 256.0;
/// At twice this, heavy stacks become unstable.
const CONTACT_HZ: f32 = 60.0;
const CONTACT_DAMPING: f32 = 10.0;
/// Rapier takes a much smaller inverse mass for zero.
const MASS_RATIO_MAX: f64 = 1e12;

thread_local! {
    /// Scratch space alone, which every zone on a thread can share.
    static PIPELINE: Cell<Option<Box<PhysicsPipeline>>> = const { Cell::new(None) };
}

/// What suits a zone's members.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    /// The reach of the smallest.
    pub length_m: f64,
    /// Midway between the lightest and the heaviest.
    pub mass_kg: f64,
    /// The tightest that any two have.
    pub margins: Margins,
}

impl Scale {
    /// An overlap this small is not worth undoing.
    pub(super) fn skin_m(&self) -> f64 {
        self.margins.graze_m / 16.0
    }
}

/// Two bodies that rapier found close.
pub(super) struct Press {
    pub pair: Pair,
    /// The members' places. A twin has none.
    pub members: [Option<usize>; 2],
    /// Whether rapier pushed them apart.
    pub is_pushing: bool,
    pub impulse_n_s: f64,
}

#[derive(Default)]
pub(super) struct Rig {
    unit_m: f64,
    unit_kg: f64,
    parameters: IntegrationParameters,
    islands: IslandManager,
    broad_phase: BroadPhaseBvh,
    narrow_phase: NarrowPhase,
    bodies: RigidBodySet,
    colliders: ColliderSet,
    joints: ImpulseJointSet,
    multibodies: MultibodyJointSet,
    soft_bodies: SoftBodySet,
    /// By the index of a body's handle: its id, and its place if it is a member.
    tags: Vec<(BodyId, Option<u32>)>,
}

impl Rig {
    pub(super) fn new(scale: &Scale) -> Self {
        let softness = SpringCoefficients::new(CONTACT_HZ, CONTACT_DAMPING);
        let parameters = IntegrationParameters {
            contact_softness: softness,
            static_contact_softness: softness,
            normalized_max_linear_velocity: f32::MAX,
            max_ccd_substeps: 0,
            // Recycled contacts keep stale normals.
            contact_recycling: false,
            ..IntegrationParameters::default()
        };
        // A power of two scales without rounding.
        let unit_m = f64::from_bits(scale.length_m.to_bits() >> 52 << 52) * 2.0;
        Self { unit_m, unit_kg: scale.mass_kg, parameters, ..Self::default() }
    }

    #[cfg(test)]
    pub(super) fn poison(&mut self) {
        self.bodies.iter_mut().for_each(|(_, body)| body.set_linear_damping(f32::NAN));
    }

    pub(super) fn unit_m(&self) -> f64 {
        self.unit_m
    }

    pub(super) fn suits(&self, scale: &Scale) -> bool {
        (1.0 / 32.0..16.0).contains(&(scale.length_m / self.unit_m))
            && (1e-4..1e4).contains(&(scale.mass_kg / self.unit_kg))
    }

    fn mass(&self, rider: &Rider) -> (f64, f64) {
        let matter = rider.actor.matter;
        let mass = (matter.mass_kg / self.unit_kg).clamp(1.0 / MASS_RATIO_MAX, MASS_RATIO_MAX);
        (mass, mass * matter.hull.gyration_m2 / (self.unit_m * self.unit_m))
    }

    fn add(
        &mut self,
        body: RigidBodyBuilder,
        outline: Option<Outline>,
        friction: f64,
        user_data: u128,
    ) -> RigidBodyHandle {
        let handle = self.bodies.insert(body.can_sleep(false).allow_fast_rotation(true));
        if let Some((pose, shape)) = outline {
            let collider = ColliderBuilder::new(shape).position(pose).density(0.0).friction(friction as f32);
            self.colliders.insert_with_parent(collider.user_data(user_data), handle, &mut self.bodies);
        }
        let index = handle.into_raw_parts().0 as usize;
        self.tags.resize(self.tags.len().max(index + 1), (BodyId(0), None));
        self.tags[index] = (BodyId(user_data as u64), None);
        handle
    }

    pub(super) fn add_member(&mut self, rider: &Rider) -> RigidBodyHandle {
        let (matter, (mass, inertia)) = (rider.actor.matter, self.mass(rider));
        let body = RigidBodyBuilder::dynamic().additional_mass_properties(MassProperties::new(
            Vector::ZERO,
            mass as f32,
            inertia as f32,
        ));
        self.add(body, outline::of_hull(&matter.hull, self.unit_m), matter.friction, rider.actor.id.0.into())
    }

    /// Adds the twin of `anchor` that only `member` can touch.
    pub(super) fn add_twin(
        &mut self,
        anchor: BodyId,
        member: BodyId,
        outline: Outline,
        friction: f64,
    ) -> RigidBodyHandle {
        let user_data = u128::from(anchor.0) | u128::from(member.0) << 64;
        // With no mass of its own it would turn about the centre of its outline.
        let body = RigidBodyBuilder::kinematic_velocity_based()
            .additional_mass_properties(MassProperties::new(Vector::ZERO, 1.0, 1.0));
        let handle = self.add(body, Some(outline), friction, user_data);
        self.set_picky(handle, true);
        handle
    }

    pub(super) fn remove(&mut self, handle: RigidBodyHandle) {
        let Self { islands, colliders, joints, multibodies, soft_bodies, .. } = self;
        self.bodies.remove(handle, islands, colliders, joints, multibodies, soft_bodies, true);
    }

    /// Says whether the body's contacts must pass the filter.
    pub(super) fn set_picky(&mut self, handle: RigidBodyHandle, is_picky: bool) {
        let hooks = if is_picky { ActiveHooks::FILTER_CONTACT_PAIRS } else { ActiveHooks::empty() };
        for &collider in self.bodies[handle].colliders() {
            self.colliders[collider].set_active_hooks(hooks);
        }
    }

    pub(super) fn place(&mut self, handle: RigidBodyHandle, pose: Pose, twist: Twist) {
        let body = &mut self.bodies[handle];
        body.set_position(outline::pose(pose.position_m / self.unit_m, pose.direction), false);
        body.set_linvel((twist.linear_m_s / self.unit_m).as_vec2(), false);
        body.set_angvel(twist.spin_rad_s as f32, false);
    }

    /// Puts the member at `index` where it starts the tick, pointing along `direction`.
    pub(super) fn place_member(
        &mut self,
        handle: RigidBodyHandle,
        index: usize,
        rider: &Rider,
        direction: DVec2,
        frame: &Frame,
    ) {
        self.place(handle, Pose { position_m: rider.offset_m, direction }, rider.twist);
        self.tags[handle.into_raw_parts().0 as usize].1 = Some(index as u32);
        let (mass, inertia) = self.mass(rider);
        let body = &mut self.bodies[handle];
        body.reset_forces(false);
        body.reset_torques(false);
        body.add_force(
            ((rider.push.linear_m_s2 - frame.acceleration_m_s2) * (mass / self.unit_m)).as_vec2(),
            false,
        );
        body.add_torque((rider.push.angular_rad_s2 * inertia) as f32, false);
    }

    /// Steps one tick. Returns `false` if the world is no longer fit for use.
    pub(super) fn step(&mut self, contacts: &Contacts, scale: &Scale, frame: &Frame) -> bool {
        let (dt_s, scaled) = (frame.clock.dt_s, |length_m: f64| (length_m / self.unit_m) as f32);
        self.parameters.dt = dt_s as f32;
        self.parameters.num_solver_iterations = ((SUBSTEPS_HZ * dt_s + 0.5) as usize).max(2);
        self.parameters.normalized_prediction_distance =
            scaled(scale.margins.release_m.max(1e-5 * frame.extent_m));
        // Gentle, but never so weak that a pile sinks under its own load.
        self.parameters.normalized_max_corrective_velocity =
            scaled((4.0 * scale.length_m).max(8.0 * frame.load_m_s2 * dt_s));

        let mut pipeline = PIPELINE.take().unwrap_or_default();
        // Rapier can panic on numbers that overflow within a step.
        let stepped = catch_unwind(AssertUnwindSafe(|| {
            pipeline.step(
                Vector::ZERO,
                &self.parameters,
                &mut self.islands,
                &mut self.broad_phase,
                &mut self.narrow_phase,
                &mut self.bodies,
                &mut self.colliders,
                &mut self.joints,
                &mut self.multibodies,
                &mut self.soft_bodies,
                &mut CCDSolver::new(),
                &Filter { contacts },
                &(),
            );
        }));
        let is_sound = stepped.is_ok() && pipeline.quarantine().is_empty();
        if is_sound {
            PIPELINE.set(Some(pipeline));
        }
        is_sound
    }

    /// The pairs that were within rapier's prediction distance at the start of the step.
    pub(super) fn presses(&self, scale: &Scale) -> impl Iterator<Item = Press> + '_ {
        let skin = (scale.skin_m() / self.unit_m) as f32;
        self.narrow_phase.contact_pairs().filter(|pair| pair.has_any_active_contact()).filter_map(
            move |pair: &ContactPair| {
                let tag = |collider| {
                    Some(self.tags[self.colliders.get(collider)?.parent()?.into_raw_parts().0 as usize])
                };
                let (one, other, impulse) =
                    (tag(pair.collider1)?, tag(pair.collider2)?, pair.total_impulse_magnitude());
                Some(Press {
                    pair: Pair::of(one.0, other.0),
                    members: [one.1, other.1].map(|index| index.map(|index| index as usize)),
                    is_pushing: impulse != 0.0
                        || pair.find_deepest_contact().is_some_and(|(_, point)| point.dist < -skin),
                    impulse_n_s: f64::from(impulse) * self.unit_kg * self.unit_m,
                })
            },
        )
    }

    /// What the step's contacts did to a member that started out pointing along `direction`.
    pub(super) fn change(
        &self,
        handle: RigidBodyHandle,
        rider: &Rider,
        direction: DVec2,
        frame: &Frame,
    ) -> Change {
        let (body, dt_s) = (&self.bodies[handle], frame.clock.dt_s);
        // Measured from what rapier was given, so that the rounding to `f32` drops out.
        let moved = |after: Vector, before: DVec2| {
            (after.as_dvec2() - (before / self.unit_m).as_vec2().as_dvec2()) * self.unit_m
        };
        let load_m_s = (rider.push.linear_m_s2 - frame.acceleration_m_s2) * dt_s;
        let spin_gain_rad_s = f64::from(body.angvel()) - f64::from(rider.twist.spin_rad_s as f32);
        let mut turn_rad = (rider.twist.spin_rad_s + spin_gain_rad_s / 2.0) * dt_s;
        if !rider.actor.matter.hull.is_round {
            let after = DVec2::new(body.rotation().re.into(), body.rotation().im.into());
            let turned = unrotate(direction.as_vec2().as_dvec2(), after);
            turn_rad += libm::remainder(libm::atan2(turned.y, turned.x) - turn_rad, TAU);
        }
        Change {
            gain: Twist {
                linear_m_s: moved(body.linvel(), rider.twist.linear_m_s) - load_m_s,
                spin_rad_s: spin_gain_rad_s - rider.push.angular_rad_s2 * dt_s,
            },
            shift_m: moved(body.translation(), rider.offset_m)
                - (rider.twist.linear_m_s + load_m_s / 2.0) * dt_s,
            turn_rad,
        }
    }
}

/// Decides for twins and picky members. A giant that shares a zone with a small body is routed to its twin.
struct Filter<'a> {
    contacts: &'a Contacts,
}

impl PhysicsHooks for Filter<'_> {
    fn filter_contact_pair(&self, context: &PairFilterContext) -> Option<SolverFlags> {
        let [one, other] =
            [context.collider1, context.collider2].map(|collider| context.colliders[collider].user_data);
        let touch = self.contacts.get(&Pair::of(BodyId(one as u64), BodyId(other as u64)))?;
        let is_meant = match (one >> 64, other >> 64) {
            (0, 0) => touch.anchor.is_none(),
            (member, 0) => member == other,
            (_, member) => member == one,
        };
        (is_meant && !touch.is_denied).then_some(SolverFlags::COMPUTE_RIGID_IMPULSES)
    }
}
