//! A zone's rapier world.
//!
//! It is only a cache. Every tick writes each body's pose and velocity into it, and reads back only what
//! changed. What lasts is rapier's warm start, its memory of the contact impulses, without which stacks fall.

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

use super::anchor_proxy::{AnchorProxy, AnchorSite};
use super::conservation::SolverDelta;
use super::contact_filter::{BodyTag, ColliderTag, ContactHooks};
use super::depenetration::REACHES_A_SECOND;
use super::frame::{InertialFrame, SolverBody};
use super::member::ZoneContacts;
use super::seams::SeamPair;
use crate::physics::body::{BodyPair, Twist};
use crate::physics::narrowphase::Margins;
use crate::physics::shape::{Pose, RapierShape, outline, unrotate};

/// The rate of substeps: four in a tick at the default tick rate. With fewer, a pushed chain lags.
const SUBSTEPS_HZ: f64 = 256.0;
/// The natural frequency of a contact. At twice this, heavy stacks become unstable.
const CONTACT_HZ: f32 = 60.0;
const CONTACT_DAMPING: f32 = 10.0;
/// Rapier takes a much smaller inverse mass for zero.
const MASS_RATIO_MAX: f64 = 1e12;

/// An anchor proxy is kept this long after its last contact, since rolling bodies soon make another.
const ANCHOR_PROXY_IDLE_TICKS_MAX: u32 = 32;

thread_local! {
    /// A pipeline is only scratch space, so all zones on a thread share one.
    static PIPELINE: Cell<Option<Box<PhysicsPipeline>>> = const { Cell::new(None) };
}

/// The sizes and masses of a zone's members, from which rapier's units and tolerances follow.
#[derive(Clone, Copy)]
pub(super) struct ZoneScale {
    /// The reach of the smallest member.
    pub length_m: f64,
    /// The geometric mean of the lightest and the heaviest mass.
    pub mass_kg: f64,
    pub heaviest_kg: f64,
    /// The tightest margins that any two members have.
    pub margins: Margins,
}

impl ZoneScale {
    /// An overlap this small is not worth undoing.
    pub(super) fn skin_m(&self) -> f64 {
        self.margins.skin_m()
    }

    /// How fast overlaps are undone: gently, but never so weakly that a pile sinks under its own load.
    pub(super) fn correction_m_s(&self, frame: &InertialFrame) -> f64 {
        (REACHES_A_SECOND * self.length_m).max(8.0 * frame.load_m_s2 * frame.clock.dt_s)
    }
}

/// Two bodies that rapier found close.
pub(super) struct ContactResult {
    pub ids: BodyPair,
    /// Their places among the members. An anchor has none.
    pub members: [Option<usize>; 2],
    /// Whether rapier pushed them apart.
    pub is_pushing: bool,
    /// Whether they overlap by enough to be worth undoing.
    pub is_overlapping: bool,
    /// Whether they overlap by more than half their depth.
    pub is_sunk: bool,

    pub impulse_n_s: f64,
}

/// What rapier was last told of a member. Telling it again would cost as much as a change.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct CachedProps {
    hooks: ActiveHooks,
    mass_kg: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RapierWorld {
    unit_m: f64,
    unit_kg: f64,
    parameters: IntegrationParameters,
    islands: IslandManager,
    broad_phase: BroadPhaseBvh,
    narrow_phase: NarrowPhase,
    rigid_bodies: RigidBodySet,
    colliders: ColliderSet,
    /// These three stay empty, but rapier asks for them.
    joints: ImpulseJointSet,
    multibodies: MultibodyJointSet,
    soft_bodies: SoftBodySet,
    /// By the index of a body's handle, as `cached_props` is.
    tags: Vec<BodyTag>,
    cached_props: Vec<CachedProps>,
    /// By slot. A slab would reuse slots in another order once it had been saved.
    anchor_proxies: BTreeMap<u32, AnchorProxy>,
    /// The colliders that the last step's hooks found to have an outdated normal.
    stale: Vec<ColliderHandle>,
}

impl RapierWorld {
    pub(super) fn new(scale: &ZoneScale) -> Self {
        let softness = SpringCoefficients::new(CONTACT_HZ, CONTACT_DAMPING);
        let parameters = IntegrationParameters {
            contact_softness: softness,
            static_contact_softness: softness,
            normalized_max_linear_velocity: f32::MAX,
            max_ccd_substeps: 0,

            ..IntegrationParameters::default()
        };
        // A power of two scales without rounding.
        let unit_m = f64::from_bits(scale.length_m.to_bits() >> 52 << 52) * 2.0;
        Self { unit_m, unit_kg: scale.mass_kg, parameters, ..Self::default() }
    }

    #[cfg(test)]
    pub(super) fn poison(&mut self) {
        self.rigid_bodies.iter_mut().for_each(|(_, rigid_body)| rigid_body.set_linear_damping(f32::NAN));
    }

    pub(super) fn suits(&self, scale: &ZoneScale) -> bool {
        (1.0 / 32.0..16.0).contains(&(scale.length_m / self.unit_m))
            && (1e-4..1e4).contains(&(scale.mass_kg / self.unit_kg))
    }

    /// `mass_kg` and its moment of inertia in the shape of `body`, in rapier's units.
    fn mass(&self, mass_kg: f64, body: &SolverBody) -> (f64, f64) {
        let mass = (mass_kg / self.unit_kg).clamp(1.0 / MASS_RATIO_MAX, MASS_RATIO_MAX);
        (mass, mass * body.view.props.shape.gyration_m2 / (self.unit_m * self.unit_m))
    }

    fn add(&mut self, rigid_body: RigidBodyBuilder, id: BodyId) -> RigidBodyHandle {
        let handle = self.rigid_bodies.insert(rigid_body.can_sleep(false).allow_fast_rotation(true));
        let (tag, count) =
            (BodyTag { id, member: None, hidden_rad_s: 0.0 }, self.tags.len().max(slot_of(handle) + 1));
        self.tags.resize(count, tag);
        self.cached_props.resize(count, CachedProps::default());
        self.tags[slot_of(handle)] = tag;
        self.cached_props[slot_of(handle)] = CachedProps::default();
        handle
    }

    fn attach(
        &mut self,
        handle: RigidBodyHandle,
        (pose, shape): RapierShape,
        friction: f64,
        label: ColliderTag,
    ) {
        let collider = ColliderBuilder::new(shape).position(pose).density(0.0).friction(friction as f32);
        let hooks = if label.anchor_proxy.is_some() {
            ActiveHooks::FILTER_CONTACT_PAIRS | ActiveHooks::MODIFY_SOLVER_CONTACTS
        } else {
            ActiveHooks::empty()
        };
        self.colliders.insert_with_parent(
            collider.user_data(label.packed()).active_hooks(hooks),
            handle,
            &mut self.rigid_bodies,
        );
    }

    /// Adds a member. Its pose and its mass are set by `place_member` and `set_props`.
    pub(super) fn add_member(&mut self, body: &SolverBody) -> RigidBodyHandle {
        let locks = body.view.props.rare().locks;
        let (id, props) = (body.view.id, body.view.props);
        let mut locked = LockedAxes::empty();
        locked.set(LockedAxes::TRANSLATION_LOCKED_X, locks.x);
        locked.set(LockedAxes::TRANSLATION_LOCKED_Y, locks.y);
        locked.set(LockedAxes::ROTATION_LOCKED, locks.spin);
        let handle = self.add(RigidBodyBuilder::dynamic().locked_axes(locked), id);
        self.attach(
            handle,
            outline::of_shape(&props.shape, self.unit_m),
            props.friction(),
            ColliderTag { id, anchor_proxy: None },
        );
        handle
    }

    /// Adds a body that stands in for an anchor.
    fn add_kinematic(&mut self, anchor: BodyId) -> RigidBodyHandle {
        // With no mass of its own it would turn about the centre of its outline.
        let mass = MassProperties::new(Vector::ZERO, 1.0, 1.0);
        self.add(RigidBodyBuilder::kinematic_velocity_based().additional_mass_properties(mass), anchor)
    }

    /// The slot of an anchor proxy that serves `site`. That is `last`, if it still serves.
    pub(super) fn find_anchor_proxy(&self, last: Option<u32>, site: &AnchorSite) -> Option<u32> {
        let serves = |&slot: &u32| {
            self.anchor_proxies.get(&slot).is_some_and(|anchor_proxy| site.is_served_by(&anchor_proxy.patch))
        };
        last.filter(serves).or_else(|| self.anchor_proxies.keys().copied().find(serves))
    }

    /// Adds an anchor proxy for `site`, unless no part of the anchor is near.
    pub(super) fn add_anchor_proxy(&mut self, site: &AnchorSite, is_shared: bool) -> Option<u32> {
        let (patch, outlines) = site.patch(self.unit_m, is_shared);
        if outlines.is_empty() {
            return None;
        }
        let (id, slot) =
            (site.anchor.id, (0..u32::MAX).find(|slot| !self.anchor_proxies.contains_key(slot))?);
        let handle = self.add_kinematic(id);
        for (piece, outline) in outlines {
            self.attach(
                handle,
                outline,
                site.anchor.props.friction(),
                ColliderTag { id, anchor_proxy: Some((slot, piece)) },
            );
        }
        self.anchor_proxies.insert(slot, AnchorProxy { handle, patch, idle_ticks: 1 });
        Some(slot)
    }

    pub(super) fn place_anchor_proxy(&mut self, slot: u32, site: &AnchorSite) {
        let anchor_proxy = self.anchor_proxies.get_mut(&slot).expect("it has just been found or added");
        if std::mem::take(&mut anchor_proxy.idle_ticks) > 0 {
            let (handle, (pose, twist), is_round) =
                (anchor_proxy.handle, site.motion(&anchor_proxy.patch), site.is_round(&anchor_proxy.patch));
            self.place(handle, pose, twist, is_round, 0.0, 0.0);
        }
    }

    /// Removes the anchor proxies that are no longer needed. Call it once a step, after placing those that
    /// are.
    pub(super) fn retire_anchor_proxies(&mut self) {
        let mut retired = Vec::new();
        self.anchor_proxies.retain(|_, anchor_proxy| {
            anchor_proxy.idle_ticks += 1;
            let is_kept = anchor_proxy.idle_ticks == 1
                || (anchor_proxy.idle_ticks <= ANCHOR_PROXY_IDLE_TICKS_MAX && anchor_proxy.patch.is_whole());
            retired.extend((!is_kept).then_some(anchor_proxy.handle));
            is_kept
        });
        retired.into_iter().for_each(|handle| self.remove(handle));
    }

    pub(super) fn remove(&mut self, handle: RigidBodyHandle) {
        let Self { islands, colliders, joints, multibodies, soft_bodies, .. } = self;
        self.rigid_bodies.remove(handle, islands, colliders, joints, multibodies, soft_bodies, true);
    }

    /// Sets the mass and hooks of a member that has been placed, if they have changed.
    pub(super) fn set_props(
        &mut self,
        handle: RigidBodyHandle,
        body: &SolverBody,
        needs_filter: bool,
        added_mass_kg: f64,
    ) {
        let (props, mut hooks) = (body.view.props, ActiveHooks::empty());
        hooks.set(ActiveHooks::FILTER_CONTACT_PAIRS, needs_filter);
        let has_hidden_spin = self.tags[slot_of(handle)].hidden_rad_s != 0.0;
        hooks.set(ActiveHooks::MODIFY_SOLVER_CONTACTS, has_hidden_spin || props.shape.pieces.len() > 1);
        let new = CachedProps { hooks, mass_kg: props.mass_kg + added_mass_kg };
        let old = std::mem::replace(&mut self.cached_props[slot_of(handle)], new);
        if new.hooks != old.hooks {
            self.colliders[self.rigid_bodies[handle].colliders()[0]].set_active_hooks(hooks);
        }
        if new.mass_kg != old.mass_kg {
            let (mass, inertia) = self.mass(new.mass_kg, body);
            self.rigid_bodies[handle].set_additional_mass_properties(
                MassProperties::new(Vector::ZERO, mass as f32, inertia as f32),
                false,
            );
        }
    }

    pub(super) fn position_m(&self, handle: RigidBodyHandle) -> DVec2 {
        self.rigid_bodies[handle].translation().as_dvec2() * self.unit_m
    }

    /// Sets a body's pose and velocity. Moving a body costs rapier a walk over its contacts, so one that is
    /// within `slack_m` of the pose stays where it is.
    fn place(
        &mut self,
        handle: RigidBodyHandle,
        pose: Pose,
        twist: Twist,
        hides_spin: bool,
        slack_m: f64,
        reach_m: f64,
    ) {
        let (rigid_body, spin_rad_s) = (&mut self.rigid_bodies[handle], twist.spin_rad_s as f32);
        let hidden_rad_s = if hides_spin { spin_rad_s } else { 0.0 };
        self.tags[slot_of(handle)].hidden_rad_s = hidden_rad_s;
        let wanted = outline::pose(pose.position_m / self.unit_m, pose.direction);
        let (ours, theirs) = (wanted.rotation, rigid_body.rotation());
        let turn = if hides_spin { 0.0 } else { (ours.re - theirs.re).abs() + (ours.im - theirs.im).abs() };
        let off_m = f64::from(wanted.translation.distance(rigid_body.translation())) * self.unit_m
            + f64::from(turn) * reach_m;
        if slack_m == 0.0 || off_m > slack_m {
            rigid_body.set_position(wanted, false);
        }
        rigid_body.set_linvel((twist.linear_m_s / self.unit_m).as_vec2(), false);
        rigid_body.set_angvel(spin_rad_s - hidden_rad_s, false);
    }

    /// Puts the member at `index` where it starts the tick, pointing along `direction`.
    pub(super) fn place_member(
        &mut self,
        handle: RigidBodyHandle,
        index: usize,
        body: &SolverBody,
        direction: DVec2,
        slack_m: f64,
        frame: &InertialFrame,
    ) {
        let props = body.view.props;
        self.place(
            handle,
            Pose { position_m: body.offset_m, direction },
            body.twist,
            body.is_round(),
            slack_m,
            props.shape.reach_m,
        );
        self.tags[slot_of(handle)].member = Some(index as u32);
        let (mass, inertia) = self.mass(props.mass_kg, body);
        let rigid_body = &mut self.rigid_bodies[handle];
        rigid_body.reset_forces(false);
        rigid_body.reset_torques(false);
        rigid_body.add_force(
            ((body.acceleration.linear_m_s2 - frame.acceleration_m_s2) * (mass / self.unit_m)).as_vec2(),
            false,
        );
        rigid_body.add_torque((body.acceleration.angular_rad_s2 * inertia) as f32, false);
    }

    /// Steps one tick. Returns `false` if the world is no longer fit for use.
    pub(super) fn step(
        &mut self,
        contacts: &ZoneContacts,
        seams: &[SeamPair],
        scale: &ZoneScale,
        frame: &InertialFrame,
        is_large: bool,
    ) -> bool {
        let (dt_s, unit_m) = (frame.clock.dt_s, self.unit_m);
        let scaled = |length_m: f64| (length_m / unit_m) as f32;
        // Recycled contacts keep stale normals, which only a large zone can afford.
        self.parameters.contact_recycling = is_large;
        self.parameters.normalized_contact_recycle_distance = scaled(scale.margins.release_m);
        self.parameters.dt = dt_s as f32;
        self.parameters.num_solver_iterations = substeps(dt_s);
        self.parameters.normalized_prediction_distance =
            scaled(scale.margins.release_m.max(1e-5 * frame.extent_m));
        self.parameters.normalized_max_corrective_velocity = scaled(scale.correction_m_s(frame));

        self.forget_stale();
        let mut pipeline = PIPELINE.take().unwrap_or_default();
        let hooks = ContactHooks { contacts, seams, tags: &self.tags, stale: Default::default() };
        // Rapier can panic on numbers that overflow within a step.
        let stepped = catch_unwind(AssertUnwindSafe(|| {
            pipeline.step(
                Vector::ZERO,
                &self.parameters,
                &mut self.islands,
                &mut self.broad_phase,
                &mut self.narrow_phase,
                &mut self.rigid_bodies,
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
        if is_sound {
            PIPELINE.set(Some(pipeline));
        }
        is_sound
    }

    /// Drops the contacts with outdated normals. Rapier cannot renew one contact, but a collider that is
    /// removed and put back has none.
    fn forget_stale(&mut self) {
        let Self { stale, colliders, islands, rigid_bodies, soft_bodies, .. } = self;
        for handle in stale.drain(..) {
            if let Some(collider) = colliders.remove(handle, islands, rigid_bodies, soft_bodies, false)
                && let Some(parent) = collider.parent()
            {
                colliders.insert_with_parent(collider, parent, rigid_bodies);
            }
        }
    }

    /// The pairs that were within rapier's prediction distance at the start of the step.
    pub(super) fn contact_results(&self, scale: &ZoneScale) -> impl Iterator<Item = ContactResult> + '_ {
        let [skin, sunk] =
            [scale.skin_m(), scale.margins.depth_m / 2.0].map(|length_m| (length_m / self.unit_m) as f32);
        self.narrow_phase.contact_pairs().filter_map(move |ids: &ContactPair| {
            let (mut rigid_bodies, mut impulse, mut gap) = (None, 0.0, f32::MAX);
            for manifold in
                ids.manifolds().iter().filter(|manifold| !manifold.data.solver_contacts.is_empty())
            {
                rigid_bodies = manifold.data.rigid_body1.zip(manifold.data.rigid_body2);
                for point in &manifold.points {
                    (impulse, gap) = (impulse + point.data.impulse, gap.min(point.dist));
                }
            }
            let [one, other] = <[_; 2]>::from(rigid_bodies?).map(|handle| self.tags[slot_of(handle)]);
            let is_pushing = impulse != 0.0 || gap < -skin;
            let impulse_n_s = f64::from(impulse) * self.unit_kg * self.unit_m;
            Some(ContactResult {
                ids: BodyPair::of(one.id, other.id),
                members: [one, other].map(|tag| tag.member.map(|index| index as usize)),
                is_pushing,
                is_overlapping: gap < -skin,
                is_sunk: gap < -sunk,
                impulse_n_s,
            })
        })
    }

    /// What the step's contacts did to a member that started out pointing along `direction`.
    pub(super) fn delta(
        &self,
        handle: RigidBodyHandle,
        body: &SolverBody,
        direction: DVec2,
        frame: &InertialFrame,
    ) -> SolverDelta {
        let (rigid_body, dt_s) = (&self.rigid_bodies[handle], frame.clock.dt_s);
        // Measured from what rapier was given, so that the rounding to `f32` drops out.
        let moved = |after: Vector, before: DVec2| {
            (after.as_dvec2() - (before / self.unit_m).as_vec2().as_dvec2()) * self.unit_m
        };
        let load_m_s = body.load(frame).linear_m_s;
        let spin_gain_rad_s = f64::from(rigid_body.angvel())
            - f64::from(body.twist.spin_rad_s as f32 - self.tags[slot_of(handle)].hidden_rad_s);
        let mut turn_rad = (body.twist.spin_rad_s + spin_gain_rad_s / 2.0) * dt_s;
        if !body.is_round() {
            let after = DVec2::new(rigid_body.rotation().re.into(), rigid_body.rotation().im.into());
            let turned = unrotate(direction.as_vec2().as_dvec2(), after);
            turn_rad += libm::remainder(libm::atan2(turned.y, turned.x) - turn_rad, TAU);
        }
        SolverDelta {
            gain: Twist {
                linear_m_s: moved(rigid_body.linvel(), body.twist.linear_m_s) - load_m_s,
                spin_rad_s: spin_gain_rad_s - body.acceleration.angular_rad_s2 * dt_s,
            },
            shift_m: moved(rigid_body.translation(), body.offset_m)
                - (body.twist.linear_m_s + load_m_s / 2.0) * dt_s,
            turn_rad,
        }
    }
}

#[inline]
fn slot_of(handle: RigidBodyHandle) -> usize {
    handle.into_raw_parts().0 as usize
}

fn substeps(dt_s: f64) -> usize {
    ((SUBSTEPS_HZ * dt_s + 0.5) as usize).max(2)
}
