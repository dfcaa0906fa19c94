//! Which zones are solved together with the giants that they push.
//!
//! A zone meets a giant as immovable, and gives it its recoil when the tick ends. That lagged coupling is
//! cheap and keeps momentum, but it is accurate and stable only while the giant is far heavier than all that
//! hangs on it. Where it is not, the giant and those zones are one *group*, with one solve. They stay
//! separate zones.

use std::collections::BTreeMap;

use hecs::Entity;
use rustc_hash::FxHashMap;
use stigma_protocol::BodyId;

use crate::base::{JointId, Powers, UnionFind};
use crate::physics::body::{BodyReader, ZoneSlot};
use crate::physics::joint::{Joint, Joints};
use crate::physics::zone::{InertialZone, ZoneMember, ZoneSet};

/// Contacts lag if they hold less than this share of a giant's effective mass. Under 1 g, one tick of their weight
/// then changes its speed too little to wake what is parked on it.
const CONTACT_SHARE_MAX: f64 = 4e-3;
/// The same for joints, which must not gain or lose energy as they swing.
const JOINT_SHARE_MAX: f64 = 1e-6;
/// A zone with less than this share of a giant's mass cannot hold it, even against something fixed.
const HOLDING_SHARE_MIN: f64 = 1e-12;

/// One zone that hangs on one giant.
struct Burden {
    giant: BodyId,
    entity: Entity,
    /// The zone's first member, by which sums are put in order.
    member: BodyId,
    slot: usize,
    /// What the zone, and whatever else holds it, weighs against the giant's effective mass.
    share: f64,
    is_joined: bool,
}

/// The groups of one tick. A zone that is in none steps by itself.
#[derive(Default)]
pub(super) struct Coupling {
    /// For the slot of each zone in a group, the slot that stands for that group.
    leads: FxHashMap<usize, usize>,
    /// The lone giants in groups, in id order, each with the slot that stands for its group.
    giants: BTreeMap<BodyId, (Entity, usize)>,
}

impl Coupling {
    pub(super) fn find(zones: &mut ZoneSet, bodies: &BodyReader, joints: &Joints) -> Self {
        let mut burdens = Vec::new();
        for (slot, zone) in zones.iter_mut() {
            add_burdens(slot, zone, bodies, joints, &mut burdens);
        }
        burdens.sort_unstable_by_key(|it| (it.giant, it.member));

        let (mut groups, mut slots, mut giants) = (None, Vec::new(), Vec::new());
        for on_giant in burdens.chunk_by(|one, other| one.giant == other.giant) {
            let total_share: f64 = on_giant.iter().map(|it| it.share).sum();
            // The light ones can lag in any case, as long as they add up to little.
            let share_max =
                if total_share > CONTACT_SHARE_MAX { CONTACT_SHARE_MAX / on_giant.len() as f64 } else { 1.0 };
            let mut coupled = on_giant.iter().filter(|it| {
                it.share > if it.is_joined { JOINT_SHARE_MAX.min(share_max) } else { share_max }
            });
            let Some(first) = coupled.next() else { continue };
            let own_zone = bodies.zone_slot(first.entity).map(|it| it.zone as usize);
            giants.extend(own_zone.is_none().then_some(first));
            for slot in coupled.map(|it| it.slot).chain(own_zone).chain([first.slot]) {
                groups.get_or_insert_with(|| UnionFind::new(zones.capacity())).join(first.slot, slot);
                slots.push(slot);
            }
        }
        let Some(mut groups) = groups else { return Self::default() };
        Self {
            leads: slots.into_iter().map(|slot| (slot, groups.root(slot))).collect(),
            giants: giants.into_iter().map(|it| (it.giant, (it.entity, groups.root(it.slot)))).collect(),
        }
    }

    /// The slot that stands for a zone's group, if it is in one.
    #[inline]
    pub(super) fn lead_of(&self, slot: usize) -> Option<usize> {
        self.leads.get(&slot).copied()
    }

    /// The slot that stands for whichever zone or group plans a body's trajectory, if any does.
    pub(super) fn planner_of(&self, id: BodyId, zone_slot: Option<ZoneSlot>) -> Option<usize> {
        match zone_slot.map(|it| it.zone as usize) {
            Some(slot) => Some(self.lead_of(slot).unwrap_or(slot)),
            None => self.giants.get(&id).map(|&(_, lead)| lead),
        }
    }

    /// Each lone giant that is in a group, with the slot that stands for the group.
    pub(super) fn giants(&self) -> impl Iterator<Item = (usize, ZoneMember)> {
        self.giants.iter().map(|(&id, &(entity, lead))| (lead, ZoneMember::new(id, entity)))
    }
}

fn add_burdens(
    slot: usize,
    zone: &mut InertialZone,
    bodies: &BodyReader,
    joints: &Joints,
    burdens: &mut Vec<Burden>,
) {
    let (members, anchors) = zone.members_and_anchors(joints);
    let all_props = || members.iter().map(|member| bodies.get(member.entity).props);
    for &(giant, entity) in anchors {
        let props = bodies.get(entity).props;
        // A ghost's owner is told of its recoil, so it always lags.
        if !props.recoils() || props.is_ghost() {
            continue;
        }
        let own_kg: f64 = all_props().map(|it| it.mass_kg).sum();
        if own_kg < HOLDING_SHARE_MIN * props.mass_kg {
            continue;
        }
        let others =
            anchors.iter().filter(|&&(id, _)| id != giant).map(|&(_, other)| bodies.get(other).props);
        let others_kg: f64 = others.map(|it| if it.recoils() { it.mass_kg } else { f64::INFINITY }).sum();
        let is_locked = all_props().any(|it| it.rare().locks.x || it.rare().locks.y);
        let mass_kg = if is_locked { f64::INFINITY } else { own_kg + others_kg };
        // At its rim, a giant gives way by turning too.
        let share = mass_kg / props.mass_kg * (1.0 + props.shape.reach_m.squared() / props.shape.gyration_m2);
        let is_ours = |(_, joint): (JointId, &Joint)| joint.spec.bodies.contains(&giant);
        let is_joined = props.is_jointed && members.iter().any(|member| joints.of(member.id).any(is_ours));
        burdens.push(Burden { giant, entity, member: members[0].id, slot, share, is_joined });
    }
}
