//! Inertial zones: islands of bodies in lasting contact, each solved in a frame of its own.
//!
//! A zone is one connected component of the graph of contacts and joints, which other engines call an island.
//! Its frame moves and falls with its members (`frame`), so the solver's numbers stay small. An *anchor*,
//! which members touch and cannot move, is not a member and joins no islands. If it is dynamic it still takes
//! their recoil: after the tick (`recoil`), or by being solved with them in a `group`.
//!
//! A step (`step`) plans each member's trajectory as if nothing outside the zone were near, and the TOI
//! solver then corrects those trajectories. Within a step:
//!
//! 1. `input` reads the members and anchors, and chooses the frame.
//! 2. `sleep` carries a zone that has kept still on its anchor, and then no solver runs.
//! 3. A group, or a zone that has joints or is beyond rapier, goes to the multibody solver (`multibody`, `joints`,
//!    `contact_points`).
//! 4. Any other zone is a rapier world (`solve`, `rapier_world`), with a kinematic proxy for each anchor
//!    (`anchor_proxy`). `seams`, `mass_scaling` and `depenetration` make up for what rapier gets wrong, and
//!    `conservation` and `energy_clamp` hold its result to the conservation laws.
//!
//! Invariants:
//!
//! - The bodies' integer state is the truth. A solver's state is a cache, and its warm start is all that is
//!   lost with it.
//! - Contacts are kept by body id outside the solvers, so merging or splitting zones repeats no event and
//!   drops none.
//! - A step reads only its [`ZoneContext`] and writes only its own group, so groups step in parallel.

mod anchor_proxy;
mod conservation;
mod contact_filter;
mod contact_points;
mod culling;
mod depenetration;
mod energy_clamp;
mod frame;
mod group;
mod input;
mod joints;
mod mass_scaling;
mod member;
mod multibody;
mod rapier_world;
mod recoil;
mod saved;
mod seams;
mod set;
mod sleep;
mod solve;
mod step;

use std::sync::OnceLock;

use glam::{DVec2, IVec2};
use hecs::Entity;
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use self::member::ZoneContacts;
use self::multibody::MultibodyWarmStart;
use self::rapier_world::RapierWorld;
use self::sleep::Sleep;
use crate::base::{Contact, JointId, ZoneId};
use crate::physics::body::{BodyPair, Recoil};
use crate::physics::broadphase::{Bvh, SweptAabb, SweptProxy};
use crate::physics::joint::Joints;

pub(crate) use self::group::ZoneGroup;
pub(crate) use self::input::ZoneContext;
pub(crate) use self::member::{ZoneContact, ZoneMember};
pub(crate) use self::saved::{CopiedZone, SavedZone};
pub(crate) use self::set::ZoneSet;
pub use self::set::{ZoneChange, ZoneTransition};

/// From this size on, a zone leaves to rapier all that rapier can do without tunnelling.
const LARGE_MEMBERS_MIN: usize = 32;

/// What a zone's last step found.
#[derive(Default)]
pub(crate) struct ZonePlan {
    /// Contains every member's trajectory.
    pub bounds: SweptAabb,
    pub velocity_mm_s: IVec2,
    pub acceleration_m_s2: DVec2,
    /// The most that any member moves within the zone in this tick.
    pub motion_m: f64,
    /// The most that presses any member against the rest.
    pub load_m_s2: f64,
    /// Rapier's prediction distance: it saw every two members that were this close.
    prediction_m: f64,
    /// Two members that need no filter, and move less than this against each other, have no impact.
    slow_m: f64,
    /// Whether two members could have an impact.
    pub may_impact: bool,
    /// The anchor that carries the zone, if it is parked.
    pub ground: Option<Entity>,
    /// Whether it has a source of gravity, or leans on one or on what gravity does not move. It then does not fall.
    pub is_grounded: bool,
    /// Whether any member or contact is unconfirmed.
    pub has_unconfirmed: bool,
    /// The contacts that rapier started.
    pub started: Vec<Contact>,
    pub broken: Vec<JointId>,
    /// What its group gives back to an anchor that it has met as immovable.
    pub recoil: Option<Recoil>,
    pub has_fault: bool,
}

/// An island of bodies, with its contacts and its solver.
pub(crate) struct InertialZone {
    pub id: ZoneId,
    pub members: Vec<ZoneMember>,
    pub contacts: ZoneContacts,
    pub plan: ZonePlan,
    /// Its proxy in the broadphase.
    pub proxy: Option<SweptProxy>,
    /// It has lost a contact or a joint, and may no longer be connected.
    pub needs_split: bool,
    /// A cache of its anchors, in id order.
    anchors: Option<SmallVec<[(BodyId, Entity); 1]>>,
    rapier: Option<Box<RapierWorld>>,
    multibody: MultibodyWarmStart,
    sleep: Sleep,
    /// How far members have drifted among themselves since a step in which none pushed another. While that is
    /// little, rapier does not run.
    idle_drift_m: Option<f64>,
    /// The share of its added mass that each member gets.
    added_mass_share: f64,
    has_logged_fault: bool,
    /// Rapier has blown up here, which is logged once.
    has_blown_up: bool,
    boxes: OnceLock<Bvh<u32>>,
}

impl InertialZone {
    pub(crate) fn new(id: ZoneId) -> Self {
        Self {
            id,
            members: Vec::new(),
            contacts: ZoneContacts::default(),
            plan: ZonePlan::default(),
            proxy: None,
            needs_split: false,
            anchors: None,
            rapier: None,
            multibody: MultibodyWarmStart::default(),
            sleep: Sleep::default(),
            idle_drift_m: None,
            added_mass_share: 1.0,
            has_logged_fault: false,
            has_blown_up: false,
            boxes: OnceLock::new(),
        }
    }

    /// Makes the next step a full one.
    pub(crate) fn wake(&mut self) {
        self.sleep.clear();
        self.idle_drift_m = None;
    }

    /// Notes that its joints have changed.
    pub(crate) fn on_joints_changed(&mut self) {
        self.needs_split = true;
        self.anchors = None;
        self.wake();
    }

    /// Whether its last step needed no solver.
    pub(crate) fn is_resting(&self) -> bool {
        self.sleep.is_parked() || self.idle_drift_m.is_some()
    }

    pub(crate) fn add_member(&mut self, member: ZoneMember) {
        self.members.push(ZoneMember { handle: None, ..member });
        self.anchors = None;
        self.wake();
    }

    /// Takes out a member that has no contacts here. The last member takes its place.
    pub(crate) fn take_member(&mut self, index: usize) -> ZoneMember {
        let member = self.members.swap_remove(index);
        self.anchors = None;
        if let Some((rapier, handle)) = self.rapier.as_mut().zip(member.handle) {
            rapier.remove(handle);
        }
        self.wake();
        member
    }

    pub(crate) fn add_contact(&mut self, ids: BodyPair, contact: ZoneContact) {
        if contact.anchor.is_some() {
            self.anchors = None;
        }
        self.contacts.entry(ids).or_insert(ZoneContact { anchor_proxy: None, ..contact });
        self.wake();
    }

    /// Removes the contacts that `take` picks, and hands each to `taken`.
    pub(crate) fn take_contacts(
        &mut self,
        take: impl Fn(BodyPair, &ZoneContact) -> bool,
        mut taken: impl FnMut(BodyPair, ZoneContact),
    ) {
        let mut index = 0;
        while let Some((&ids, contact)) = self.contacts.get_index(index) {
            if take(ids, contact)
                && let Some(contact) = self.take_contact(ids)
            {
                taken(ids, contact);
            } else {
                index += 1;
            }
        }
    }

    pub(crate) fn take_contact(&mut self, ids: BodyPair) -> Option<ZoneContact> {
        let contact = self.contacts.swap_remove(&ids)?;
        if contact.anchor.is_some() {
            self.anchors = None;
        }
        self.needs_split = true;
        self.wake();
        Some(contact)
    }

    /// The anchors that members touch or are joined to, in id order.
    pub(crate) fn anchors(&mut self, joints: &Joints) -> &[(BodyId, Entity)] {
        self.anchors.get_or_insert_with(|| {
            let anchor = |(ids, contact): (&BodyPair, &ZoneContact)| {
                contact.anchor.map(|side| (ids.side(side.into()), contact.entities[usize::from(side)]))
            };
            let mut anchors: SmallVec<_> = self.contacts.iter().filter_map(anchor).collect();
            for (_, joint) in self.members.iter().flat_map(|member| joints.led_by(member.id)) {
                anchors.extend(
                    joint
                        .members
                        .iter()
                        .position(|&is| !is)
                        .map(|side| (joint.spec.bodies[side], joint.entities[side])),
                );
            }
            anchors.sort_unstable();
            anchors.dedup();
            anchors
        })
    }

    /// The same, with the members.
    pub(crate) fn members_and_anchors(&mut self, joints: &Joints) -> (&[ZoneMember], &[(BodyId, Entity)]) {
        self.anchors(joints);
        (&self.members, self.anchors.as_deref().unwrap_or_default())
    }

    /// Makes the numbers of its rapier world, if it has one, go non-finite in the next step.
    #[cfg(test)]
    pub(crate) fn poison(&mut self) {
        self.rapier.iter_mut().for_each(|rapier| rapier.poison());
    }

    fn drop_rapier(&mut self) {
        if self.rapier.take().is_some() {
            self.members.iter_mut().for_each(|member| member.handle = None);
            self.contacts.values_mut().for_each(|contact| contact.anchor_proxy = None);
        }
    }

    #[inline]
    pub(crate) fn is_large(&self) -> bool {
        self.members.len() >= LARGE_MEMBERS_MIN
    }

    #[inline]
    pub(crate) fn is_parked_on(&self, entity: Entity) -> bool {
        self.plan.ground == Some(entity)
    }
}
