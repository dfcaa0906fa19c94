//! Zones: bodies that are in contact, with the rapier world that keeps them apart.
//!
//! A zone plans each member's flight for the tick as if nothing else were near. Impacts, which are
//! played afterwards, then correct those flights.

mod balance;
mod ballast;
mod escape;
mod frame;
mod governor;
mod hooks;
mod outline;
mod rest;
mod rig;
mod saved;
mod scene;
mod seams;
mod solve;
mod step;
mod ties;
mod twin;

use std::sync::OnceLock;

use glam::{DVec2, IVec2, Vec2};
use hecs::Entity;
use indexmap::IndexMap;
use rapier2d::prelude::RigidBodyHandle;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use self::frame::Stir;
use self::rest::Rest;
use self::rig::Rig;
use crate::actor::Pair;
use crate::broadphase::{Boxes, Swept, Tube};
use crate::flight::Flight;
use crate::joint::{JointId, Joints};
use crate::pairing::{Margins, Pairing};
use crate::state::State;
use crate::{Contact, Settings};

pub(crate) use outline::Outline;
pub(crate) use saved::{CopiedZone, SavedZone};
pub(crate) use scene::Surroundings;

/// From this size on, a zone leaves to rapier all that rapier can do without tunnelling.
const LARGE_MEMBERS_MIN: usize = 32;
/// Up to this many members, asking each is quicker than a tree.
const LISTED_MAX: usize = 128;
/// Up to this many tests, asking each pair is quicker than a tree.
const PAIR_TESTS_MAX: usize = 2048;

/// A zone's identity, never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ZoneId(pub u64);

pub(crate) struct Member {
    pub id: BodyId,
    pub entity: Entity,
    /// Its state at the start of the tick, with the tick's push. Landing moves it on to the end.
    pub state: State,
    pub flight: Flight,
    pub swept: Swept,
    pub reach_m: f64,
    /// Against the frame.
    pub stir: Stir,
    /// What rapier is told that it weighs besides its mass.
    ballast_kg: f64,
    /// Whether `flight` is any other than that of a body that touches nothing.
    pub is_steered: bool,
    /// It has moved so far that its contacts may be over.
    pub is_doubtful: bool,
    /// Rapier may solve only those of its contacts that impacts have started.
    is_picky: bool,
    handle: Option<RigidBodyHandle>,
}

impl Member {
    pub(crate) fn new(id: BodyId, entity: Entity) -> Self {
        Self {
            id,
            entity,
            state: State::default(),
            reach_m: 0.0,
            stir: Stir::default(),
            ballast_kg: 0.0,
            flight: Flight::default(),
            swept: Swept::default(),
            is_steered: false,
            is_doubtful: false,
            is_picky: false,
            handle: None,
        }
    }
}

/// A contact of a member with another, or with an anchor: a body that it cannot move.
pub(crate) struct Touch {
    /// In the order of the pair's ids.
    pub entities: [Entity; 2],
    /// Which of the two is the anchor.
    pub anchor: Option<u8>,
    /// Rapier has not confirmed it in this tick.
    pub is_doubtful: bool,
    /// Rapier found it deep in this tick.
    is_sunk: bool,
    /// It is buried or about to bounce, which is no work for rapier.
    is_denied: bool,
    /// Bodies of several pieces were made inside each other, and are not yet clear.
    pub is_buried: bool,
    /// The way out for the second of them.
    escape: Option<Vec2>,
    /// The slot of the twin that stands in for its anchor.
    twin: Option<u32>,
}

impl Touch {
    pub(crate) fn new(entities: [Entity; 2], anchor: Option<u8>) -> Self {
        Self {
            entities,
            anchor,
            is_doubtful: false,
            is_sunk: false,
            is_denied: false,
            is_buried: false,
            escape: None,
            twin: None,
        }
    }

    /// A side that is always a member.
    pub(crate) fn member(&self) -> Entity {
        self.entities[usize::from(self.anchor == Some(0))]
    }
}

pub(crate) type Contacts = IndexMap<Pair, Touch, FxBuildHasher>;

/// What the last step found.
#[derive(Default)]
pub(crate) struct Plan {
    /// Holds every member's flight.
    pub bounds: Swept,
    pub velocity_mm_s: IVec2,
    pub acceleration_m_s2: DVec2,
    /// The most that any member moves within the zone in this tick.
    pub stir_m: f64,
    /// The most that presses any member against the rest.
    pub load_m_s2: f64,
    /// Rapier saw every two members that were this close.
    foresight_m: f64,
    /// Two members that are not picky, and move less than this against each other, have no impact.
    quiet_m: f64,
    /// Whether two members could have an impact.
    pub may_strike: bool,
    /// The anchor that carries the zone, if it is parked.
    pub ground: Option<Entity>,
    /// Whether any member or contact is doubtful.
    pub has_doubts: bool,
    /// The contacts that rapier started.
    pub started: Vec<Contact>,
    pub broken: Vec<JointId>,
    pub has_fault: bool,
}

pub(crate) struct Zone {
    pub id: ZoneId,
    pub members: Vec<Member>,
    pub contacts: Contacts,
    pub plan: Plan,
    /// Its tube in the index.
    pub lease: Option<Tube>,
    /// It has lost a contact, and may no longer hang together.
    pub is_frayed: bool,
    /// In id order, once known.
    anchors: Option<SmallVec<[(BodyId, Entity); 1]>>,
    rig: Option<Box<Rig>>,
    rest: Rest,
    /// How far members have moved among themselves since a step in which none pushed another.
    calm_m: Option<f64>,
    /// The share of its ballast that each member gets.
    ballast_share: f64,
    has_logged_fault: bool,
    /// Rapier divides by zero where a joint pulls against a lock. After that, jointed members' locks are applied to its results.
    has_run_away: bool,
    boxes: OnceLock<Boxes<u32>>,
}

impl Zone {
    pub(crate) fn new(id: ZoneId) -> Self {
        Self {
            id,
            members: Vec::new(),
            contacts: Contacts::default(),
            plan: Plan::default(),
            lease: None,
            is_frayed: false,
            anchors: None,
            rig: None,
            rest: Rest::default(),
            calm_m: None,
            ballast_share: 1.0,
            has_logged_fault: false,
            has_run_away: false,
            boxes: OnceLock::new(),
        }
    }

    /// Makes the next step a full one.
    pub(crate) fn wake(&mut self) {
        self.rest.clear();
        self.calm_m = None;
    }

    /// Notes that its joints have changed.
    pub(crate) fn fray(&mut self) {
        (self.is_frayed, self.anchors) = (true, None);
        self.wake();
    }

    /// Whether its last step needed no rapier.
    pub(crate) fn is_resting(&self) -> bool {
        self.rest.is_parked() || self.calm_m.is_some()
    }

    pub(crate) fn add_member(&mut self, member: Member) {
        self.members.push(Member { handle: None, ..member });
        self.anchors = None;
        self.wake();
    }

    /// Takes out a member that has no contacts here. The last member takes its place.
    pub(crate) fn take_member(&mut self, index: usize) -> Member {
        let member = self.members.swap_remove(index);
        self.anchors = None;
        if let Some((rig, handle)) = self.rig.as_mut().zip(member.handle) {
            rig.remove(handle);
        }
        self.wake();
        member
    }

    pub(crate) fn add_contact(&mut self, pair: Pair, touch: Touch) {
        if touch.anchor.is_some() {
            self.anchors = None;
        }
        self.contacts.entry(pair).or_insert(Touch { twin: None, ..touch });
        self.wake();
    }

    /// Removes the contacts that `take` picks, and hands each to `taken`.
    pub(crate) fn take_contacts(
        &mut self,
        take: impl Fn(Pair, &Touch) -> bool,
        mut taken: impl FnMut(Pair, Touch),
    ) {
        let mut index = 0;
        while let Some((&pair, touch)) = self.contacts.get_index(index) {
            if take(pair, touch)
                && let Some(touch) = self.take_contact(pair)
            {
                taken(pair, touch);
            } else {
                index += 1;
            }
        }
    }

    pub(crate) fn take_contact(&mut self, pair: Pair) -> Option<Touch> {
        let touch = self.contacts.swap_remove(&pair)?;
        if touch.anchor.is_some() {
            self.anchors = None;
        }
        self.is_frayed = true;
        self.wake();
        Some(touch)
    }

    /// The anchors that members touch or are joined to, in id order.
    pub(crate) fn anchors(&mut self, joints: &Joints) -> &[(BodyId, Entity)] {
        self.anchors.get_or_insert_with(|| {
            let anchor = |(pair, touch): (&Pair, &Touch)| {
                touch.anchor.map(|side| (pair.side(side.into()), touch.entities[usize::from(side)]))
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

    /// Makes the numbers of its rapier world, if it has one, go non-finite in the next step.
    #[cfg(test)]
    pub(crate) fn poison(&mut self) {
        self.rig.iter_mut().for_each(|rig| rig.poison());
    }

    fn drop_rig(&mut self) {
        if self.rig.take().is_some() {
            self.members.iter_mut().for_each(|member| member.handle = None);
            self.contacts.values_mut().for_each(|touch| touch.twin = None);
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

    fn boxes(&self) -> &Boxes<u32> {
        self.boxes.get_or_init(|| self.members.iter().map(|member| member.swept).zip(0..).collect())
    }

    /// Visits the members whose boxes pass `test`, which must pass any box that holds one that does.
    pub(crate) fn search(&self, test: &impl Fn(&Swept) -> bool, visit: &mut impl FnMut(&Member)) {
        if self.members.len() <= LISTED_MAX {
            self.members.iter().filter(|member| test(&member.swept)).for_each(visit);
        } else if test(&self.plan.bounds) {
            self.boxes().search(test, &mut |index| visit(&self.members[index as usize]));
        }
    }

    /// Visits the places of each two members whose boxes meet, and that may have an impact.
    pub(crate) fn stirred_pairs(&self, mut visit: impl FnMut(usize, usize)) {
        let (members, quiet_m) = (&self.members, self.plan.quiet_m);
        let mut offer = |one: usize, other: usize| {
            let (ours, theirs) = (&members[one], &members[other]);
            if ours.is_picky || theirs.is_picky || ours.stir.against_m(&theirs.stir) >= quiet_m {
                visit(one, other);
            }
        };
        let is_stirred = |member: &Member| member.is_picky || 2.0 * member.stir.length_m() >= quiet_m;
        let stirred = || members.iter().enumerate().filter(|(_, member)| is_stirred(member));
        if stirred().count() * members.len() > PAIR_TESTS_MAX {
            return self.boxes().pairs(|one, other| offer(one as usize, other as usize));
        }
        for (one, ours) in stirred() {
            for (other, theirs) in members.iter().enumerate() {
                if !ours.swept.is_apart(&theirs.swept) && (other < one || !is_stirred(theirs)) {
                    offer(one, other);
                }
            }
        }
    }

    /// Whether rapier has dealt with a member's contact with an anchor, against which it moves by `stir_m`.
    #[inline]
    pub(crate) fn has_solved(&self, member: &Member, anchor: BodyId, stir_m: f64) -> bool {
        self.is_large()
            && stir_m < self.plan.quiet_m
            && (self.contacts.get(&Pair::of(member.id, anchor)))
                .is_some_and(|touch| !(touch.is_doubtful || touch.is_sunk || member.is_picky))
    }

    /// How far two members may move against each other in a tick and still be left to rapier.
    #[inline]
    fn stir_m_max(&self, margins: &Margins) -> f64 {
        if self.is_large() { margins.depth_m / 2.0 } else { self.plan.foresight_m }
    }

    /// Whether rapier has dealt with two members for this tick, so that they can have no impact.
    #[inline]
    pub(crate) fn can_solve(&self, pairing: &Pairing, settings: &Settings) -> bool {
        let (a, b, stir_m) = (pairing.a, pairing.b, pairing.stir_m(0.0));
        if stir_m >= self.stir_m_max(&pairing.margins) || self.plan.has_fault {
            return false;
        }
        if ![a, b]
            .iter()
            .filter_map(|actor| actor.berth)
            .any(|berth| self.members[berth.index as usize].is_picky)
        {
            return true;
        }
        let rebound_m_s = a.matter.restitution_with(b.matter) * stir_m / pairing.clock.dt_s;
        pairing.anchor(settings).is_none()
            && rebound_m_s <= pairing.rebound_m_s_min(DVec2::ZERO, self.plan.load_m_s2)
            && self.contacts.get(&pairing.ids()).is_some_and(|touch| !touch.is_denied)
    }
}
