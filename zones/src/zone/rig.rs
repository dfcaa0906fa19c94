//! A zone's rapier world.
//!
//! It holds no truth. Every tick brings each body's pose and velocity in it up to date, and reads back
//! only what changed. What lasts is rapier's memory of the contact impulses, without which stacks fall.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::panic::{AssertUnwindSafe, catch_unwind};

use glam::DVec2;
use rapier2d::prelude::{
    ActiveHooks, BroadPhaseBvh, CCDSolver, ColliderBuilder, ColliderHandle, ColliderSet, ContactPair,
    ImpulseJointSet, IntegrationParameters, IslandManager, LockedAxes, MassProperties, MultibodyJointSet,
    NarrowPhase, PhysicsPipeline, RigidBodyBuilder, RigidBodyHandle, RigidBodySet, SoftBodySet,
    SpringCoefficients, Vector,
};
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::Contacts;
use super::balance::Change;
use super::escape::REACHES_A_SECOND;
use super::frame::{Frame, Rider};
use super::hooks::{Hooks, Label, Tag};
use super::outline::{self, Outline};
use super::seams::Ghost;
use super::ties::Ties;
use super::twin::{Site, Twin};
use crate::Locks;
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

const JOINT_PASSES_MAX: usize = 32;
/// A twin is kept this long after its last contact, since rolling bodies soon make another.
const TWIN_IDLE_TICKS_MAX: u32 = 32;

thread_local! {
    /// Scratch space alone, which every zone on a thread can share if it has no joints.
    static PIPELINE: Cell<Option<Box<PhysicsPipeline>>> = const { Cell::new(None) };
}

/// What suits a zone's members.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    /// The reach of the smallest.
    pub length_m: f64,
    /// Midway between the lightest and the heaviest.
    pub mass_kg: f64,
    pub heaviest_kg: f64,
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
    /// Whether they overlap by more than half their depth.
    pub is_sunk: bool,

    pub impulse_n_s: f64,
}

/// What rapier was last told of a member. Telling it again would cost as much as a change.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Dress {
    hooks: ActiveHooks,
    mass_kg: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Rig {
    pub unit_m: f64,
    pub unit_kg: f64,
    pub ties: Ties,
    /// The most that any joint is out of place in the coming step.
    pub strain_m: f64,
    /// A pipeline remembers joints, and would take another world's for ours.
    #[serde(skip)]
    own_pipeline: OwnPipeline,
    parameters: IntegrationParameters,
    islands: IslandManager,
    broad_phase: BroadPhaseBvh,
    narrow_phase: NarrowPhase,
    bodies: RigidBodySet,
    colliders: ColliderSet,
    pub joints: ImpulseJointSet,
    multibodies: MultibodyJointSet,
    soft_bodies: SoftBodySet,
    /// These two are by the index of a body's handle.
    tags: Vec<Tag>,
    dresses: Vec<Dress>,
    /// By slot. A slab would reuse slots in another order once it had been saved.
    twins: BTreeMap<u32, Twin>,
    /// What the last step's hooks found stale.
    stale: Vec<ColliderHandle>,
}

/// All that it remembers can be found again, so a copy of a rig starts without it.
#[derive(Default)]
struct OwnPipeline(Option<Box<PhysicsPipeline>>);

impl Clone for OwnPipeline {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Rig {
    pub(super) fn new(scale: &Scale) -> Self {
        let softness = SpringCoefficients::new(CONTACT_HZ, CONTACT_DAMPING);
        let parameters = IntegrationParameters {
            contact_softness: softness,
            static_contact_softness: softness,
            normalized_max_linear_velocity: f32::MAX,
            max_ccd_substeps: 0,
            warmstart_joints: true,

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

    pub(super) fn suits(&self, scale: &Scale) -> bool {
        (1.0 / 32.0..16.0).contains(&(scale.length_m / self.unit_m))
            && (1e-4..1e4).contains(&(scale.mass_kg / self.unit_kg))
    }

    /// `mass_kg` and its moment of inertia in the shape of `rider`, in rapier's units.
    fn mass(&self, mass_kg: f64, rider: &Rider) -> (f64, f64) {
        let mass = (mass_kg / self.unit_kg).clamp(1.0 / MASS_RATIO_MAX, MASS_RATIO_MAX);
        (mass, mass * rider.actor.matter.hull.gyration_m2 / (self.unit_m * self.unit_m))
    }

    fn add(&mut self, body: RigidBodyBuilder, id: BodyId) -> RigidBodyHandle {
        let handle = self.bodies.insert(body.can_sleep(false).allow_fast_rotation(true));
        let (tag, count) =
            (Tag { id, member: None, hidden_rad_s: 0.0 }, self.tags.len().max(slot_of(handle) + 1));
        self.tags.resize(count, tag);
        self.dresses.resize(count, Dress::default());
        (self.tags[slot_of(handle)], self.dresses[slot_of(handle)]) = (tag, Dress::default());
        handle
    }

    fn attach(&mut self, handle: RigidBodyHandle, (pose, shape): Outline, friction: f64, label: Label) {
        let collider = ColliderBuilder::new(shape).position(pose).density(0.0).friction(friction as f32);
        let hooks = if label.twin.is_some() {
            ActiveHooks::FILTER_CONTACT_PAIRS | ActiveHooks::MODIFY_SOLVER_CONTACTS
        } else {
            ActiveHooks::empty()
        };
        self.colliders.insert_with_parent(
            collider.user_data(label.packed()).active_hooks(hooks),
            handle,
            &mut self.bodies,
        );
    }

    /// Adds a member, which has yet to be placed and dressed.
    pub(super) fn add_member(&mut self, rider: &Rider, locks: Locks) -> RigidBodyHandle {
        let (id, matter) = (rider.actor.id, rider.actor.matter);
        let mut locked = LockedAxes::empty();
        locked.set(LockedAxes::TRANSLATION_LOCKED_X, locks.x);
        locked.set(LockedAxes::TRANSLATION_LOCKED_Y, locks.y);
        locked.set(LockedAxes::ROTATION_LOCKED, locks.spin);
        let handle = self.add(RigidBodyBuilder::dynamic().locked_axes(locked), id);
        self.attach(
            handle,
            outline::of_hull(&matter.hull, self.unit_m),
            matter.friction,
            Label { id, twin: None },
        );
        handle
    }

    /// Adds a body that stands in for an anchor.
    pub(super) fn add_kinematic(&mut self, anchor: BodyId) -> RigidBodyHandle {
        // With no mass of its own it would turn about the centre of its outline.
        let mass = MassProperties::new(Vector::ZERO, 1.0, 1.0);
        self.add(RigidBodyBuilder::kinematic_velocity_based().additional_mass_properties(mass), anchor)
    }

    /// The slot of a twin that serves `site`, which is `last` if that still does.
    pub(super) fn find_twin(&self, last: Option<u32>, site: &Site) -> Option<u32> {
        let serves = |&slot: &u32| self.twins.get(&slot).is_some_and(|twin| site.is_served_by(&twin.cut));
        last.filter(serves).or_else(|| self.twins.keys().copied().find(serves))
    }

    /// Adds a twin for `site`, unless no part of the anchor is near.
    pub(super) fn add_twin(&mut self, site: &Site, is_shared: bool) -> Option<u32> {
        let (cut, outlines) = site.cut(self.unit_m, is_shared);
        if outlines.is_empty() {
            return None;
        }
        let (id, slot) = (site.anchor.id, (0..u32::MAX).find(|slot| !self.twins.contains_key(slot))?);
        let handle = self.add_kinematic(id);
        for (piece, outline) in outlines {
            self.attach(
                handle,
                outline,
                site.anchor.matter.friction,
                Label { id, twin: Some((slot, piece)) },
            );
        }
        self.twins.insert(slot, Twin { handle, cut, idle_ticks: 1 });
        Some(slot)
    }

    pub(super) fn place_twin(&mut self, slot: u32, site: &Site) {
        let twin = self.twins.get_mut(&slot).expect("it has just been found or added");
        if std::mem::take(&mut twin.idle_ticks) > 0 {
            let (handle, (pose, twist), is_round) =
                (twin.handle, site.motion(&twin.cut), site.is_round(&twin.cut));
            self.place(handle, pose, twist, is_round, 0.0, 0.0);
        }
    }

    /// Call once a step, after placing the twins that are needed.
    pub(super) fn retire_twins(&mut self) {
        let mut retired = Vec::new();
        self.twins.retain(|_, twin| {
            twin.idle_ticks += 1;
            let is_kept =
                twin.idle_ticks == 1 || (twin.idle_ticks <= TWIN_IDLE_TICKS_MAX && twin.cut.is_whole());
            retired.extend((!is_kept).then_some(twin.handle));
            is_kept
        });
        retired.into_iter().for_each(|handle| self.remove(handle));
    }

    pub(super) fn remove(&mut self, handle: RigidBodyHandle) {
        let Self { islands, colliders, joints, multibodies, soft_bodies, .. } = self;
        self.bodies.remove(handle, islands, colliders, joints, multibodies, soft_bodies, true);
    }

    /// Sets what seldom changes about a member that has been placed. A picky one's contacts must pass the filter.
    pub(super) fn dress(&mut self, handle: RigidBodyHandle, rider: &Rider, is_picky: bool, ballast_kg: f64) {
        let (matter, mut hooks) = (rider.actor.matter, ActiveHooks::empty());
        hooks.set(ActiveHooks::FILTER_CONTACT_PAIRS, is_picky);
        let has_hidden_spin = self.tags[slot_of(handle)].hidden_rad_s != 0.0;
        hooks.set(ActiveHooks::MODIFY_SOLVER_CONTACTS, has_hidden_spin || matter.hull.pieces.len() > 1);
        let new = Dress { hooks, mass_kg: matter.mass_kg + ballast_kg };
        let old = std::mem::replace(&mut self.dresses[slot_of(handle)], new);
        if new.hooks != old.hooks {
            self.colliders[self.bodies[handle].colliders()[0]].set_active_hooks(hooks);
        }
        if new.mass_kg != old.mass_kg {
            let (mass, inertia) = self.mass(new.mass_kg, rider);
            self.bodies[handle].set_additional_mass_properties(
                MassProperties::new(Vector::ZERO, mass as f32, inertia as f32),
                false,
            );
        }
    }

    pub(super) fn position_m(&self, handle: RigidBodyHandle) -> DVec2 {
        self.bodies[handle].translation().as_dvec2() * self.unit_m
    }

    /// Moving a body costs rapier a walk over its contacts, so one that is within `slack_m` stays.
    pub(super) fn place(
        &mut self,
        handle: RigidBodyHandle,
        pose: Pose,
        twist: Twist,
        hides_spin: bool,
        slack_m: f64,
        reach_m: f64,
    ) {
        let (body, spin_rad_s) = (&mut self.bodies[handle], twist.spin_rad_s as f32);
        let hidden_rad_s = if hides_spin { spin_rad_s } else { 0.0 };
        self.tags[slot_of(handle)].hidden_rad_s = hidden_rad_s;
        let wanted = outline::pose(pose.position_m / self.unit_m, pose.direction);
        let (ours, theirs) = (wanted.rotation, body.rotation());
        let turn = if hides_spin { 0.0 } else { (ours.re - theirs.re).abs() + (ours.im - theirs.im).abs() };
        let off_m = f64::from(wanted.translation.distance(body.translation())) * self.unit_m
            + f64::from(turn) * reach_m;
        if slack_m == 0.0 || off_m > slack_m {
            body.set_position(wanted, false);
        }
        body.set_linvel((twist.linear_m_s / self.unit_m).as_vec2(), false);
        body.set_angvel(spin_rad_s - hidden_rad_s, false);
    }

    /// Puts the member at `index` where it starts the tick, pointing along `direction`.
    pub(super) fn place_member(
        &mut self,
        handle: RigidBodyHandle,
        index: usize,
        rider: &Rider,
        direction: DVec2,
        slack_m: f64,
        frame: &Frame,
    ) {
        let matter = rider.actor.matter;
        self.place(
            handle,
            Pose { position_m: rider.offset_m, direction },
            rider.twist,
            rider.is_round(),
            slack_m,
            matter.hull.reach_m,
        );
        self.tags[slot_of(handle)].member = Some(index as u32);
        let (mass, inertia) = self.mass(matter.mass_kg, rider);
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
    pub(super) fn step(
        &mut self,
        contacts: &Contacts,
        ghosts: &[Ghost],
        scale: &Scale,
        frame: &Frame,
        is_large: bool,
    ) -> bool {
        let (dt_s, unit_m) = (frame.clock.dt_s, self.unit_m);
        let scaled = |length_m: f64| (length_m / unit_m) as f32;
        // Recycled contacts keep stale normals, which only a large zone can afford.
        self.parameters.contact_recycling = is_large;
        self.parameters.normalized_contact_recycle_distance = scaled(scale.margins.release_m);
        self.parameters.dt = dt_s as f32;
        // A load passes along light links slowly, the more so the heavier it is.
        let passes = if self.ties.len() + contacts.len() > 1 && !self.ties.is_empty() {
            4.0 * scale.heaviest_kg / scale.mass_kg
        } else {
            1.0
        };
        self.parameters.num_internal_pgs_iterations = (passes as usize).clamp(1, JOINT_PASSES_MAX);
        self.parameters.num_solver_iterations = substeps(dt_s);
        self.parameters.normalized_prediction_distance =
            scaled(scale.margins.release_m.max(1e-5 * frame.extent_m));
        // Gentle, but never so weak that a pile sinks under its own load.
        self.parameters.normalized_max_corrective_velocity = scaled(
            (REACHES_A_SECOND * scale.length_m)
                .max(8.0 * frame.load_m_s2 * dt_s)
                .max(8.0 * std::mem::take(&mut self.strain_m) / dt_s),
        );

        self.forget_stale();
        let is_shared = self.ties.is_empty();
        let own = self.own_pipeline.0.take();
        let mut pipeline = if is_shared { PIPELINE.take() } else { own }.unwrap_or_default();
        let hooks = Hooks { contacts, ghosts, tags: &self.tags, stale: Default::default() };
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
                &hooks,
                &(),
            );
        }));
        self.stale = hooks.stale.into_inner().unwrap_or_default();
        let is_sound = stepped.is_ok() && pipeline.quarantine().is_empty();
        if is_sound && is_shared {
            PIPELINE.set(Some(pipeline));
        } else if is_sound {
            self.own_pipeline.0 = Some(pipeline);
        }
        is_sound
    }

    /// Rapier has no way to renew one contact, but a collider that is put back has none.
    fn forget_stale(&mut self) {
        let Self { stale, colliders, islands, bodies, soft_bodies, .. } = self;
        for handle in stale.drain(..) {
            if let Some(collider) = colliders.remove(handle, islands, bodies, soft_bodies, false)
                && let Some(parent) = collider.parent()
            {
                colliders.insert_with_parent(collider, parent, bodies);
            }
        }
    }

    /// The pairs that were within rapier's prediction distance at the start of the step.
    pub(super) fn presses(&self, scale: &Scale) -> impl Iterator<Item = Press> + '_ {
        let [skin, sunk] =
            [scale.skin_m(), scale.margins.depth_m / 2.0].map(|length_m| (length_m / self.unit_m) as f32);
        self.narrow_phase.contact_pairs().filter_map(move |pair: &ContactPair| {
            let (mut bodies, mut impulse, mut gap) = (None, 0.0, f32::MAX);
            for manifold in
                pair.manifolds().iter().filter(|manifold| !manifold.data.solver_contacts.is_empty())
            {
                bodies = manifold.data.rigid_body1.zip(manifold.data.rigid_body2);
                for point in &manifold.points {
                    (impulse, gap) = (impulse + point.data.impulse, gap.min(point.dist));
                }
            }
            let [one, other] = <[_; 2]>::from(bodies?).map(|handle| self.tags[slot_of(handle)]);
            let is_pushing = impulse != 0.0 || gap < -skin;
            let impulse_n_s = f64::from(impulse) * self.unit_kg * self.unit_m;
            Some(Press {
                pair: Pair::of(one.id, other.id),
                members: [one, other].map(|tag| tag.member.map(|index| index as usize)),
                is_pushing,
                is_sunk: gap < -sunk,
                impulse_n_s,
            })
        })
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
        let load_m_s = rider.load(frame).linear_m_s;
        let spin_gain_rad_s = f64::from(body.angvel())
            - f64::from(rider.twist.spin_rad_s as f32 - self.tags[slot_of(handle)].hidden_rad_s);
        let mut turn_rad = (rider.twist.spin_rad_s + spin_gain_rad_s / 2.0) * dt_s;
        if !rider.is_round() {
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

#[inline]
fn slot_of(handle: RigidBodyHandle) -> usize {
    handle.into_raw_parts().0 as usize
}

pub(super) fn substeps(dt_s: f64) -> usize {
    ((SUBSTEPS_HZ * dt_s + 0.5) as usize).max(2)
}
