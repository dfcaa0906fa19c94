//! Island management: keeps each zone one connected component of the graph of contacts and joints.
//!
//! A new edge merges two zones at once, the smaller into the larger. A lost edge only marks its zone, which
//! is split by union-find when the phase ends.

use std::cmp::Reverse;

use hecs::Entity;
use rayon::prelude::*;
use stigma_protocol::BodyId;

use super::PhysicsWorld;
use super::forces::Accelerated;
use crate::base::UnionFind;
use crate::physics::body::{BodyPair, BodyProps, BodyReader, Drive, StoredMotion, ZoneSlot};
use crate::physics::broadphase::ProxyId;
use crate::physics::joint::Joints;
use crate::physics::zone::{InertialZone, ZoneContact, ZoneMember, ZoneTransition};

/// The connected components of a zone's members, by their places.
struct Connectivity {
    /// For each member, the root of its component.
    roots: Vec<usize>,
    /// Whether each member has any contact or joint.
    is_linked: Vec<bool>,
    /// The root of the largest component, which keeps the zone.
    kept: Option<usize>,
}

fn place(bodies: &BodyReader, entity: Entity) -> usize {
    bodies.zone_slot(entity).expect("a contact's member is in a zone").index as usize
}

impl Connectivity {
    /// Nothing, if the zone is still connected.
    fn of(zone: &InertialZone, bodies: &BodyReader, joints: &Joints) -> Option<Self> {
        let count = zone.members.len();
        let (mut groups, mut is_linked) = (UnionFind::new(count), vec![false; count]);
        for contact in zone.contacts.values() {
            let member = place(bodies, contact.member());
            let other = if contact.anchor.is_none() { place(bodies, contact.entities[1]) } else { member };
            (is_linked[member], is_linked[other]) = (true, true);
            groups.join(member, other);
        }
        for (index, member) in zone.members.iter().enumerate() {
            for (_, joint) in joints.led_by(member.id) {
                let other = if joint.members == [true; 2] { place(bodies, joint.entities[1]) } else { index };
                (is_linked[index], is_linked[other]) = (true, true);
                groups.join(index, other);
            }
        }
        if is_linked[0] && groups.size(0) == count {
            return None;
        }
        let roots: Vec<usize> = (0..count).map(|index| groups.root(index)).collect();
        let largest = (0..count)
            .filter(|&index| is_linked[index])
            .max_by_key(|&index| (groups.size(index), Reverse(index)));
        Some(Self { kept: largest.map(|index| roots[index]), roots, is_linked })
    }
}

impl PhysicsWorld {
    /// Puts a contact in a zone, which is made or merged to hold it. An anchor stays where it is.
    pub(super) fn add_contact(&mut self, ids: BodyPair, contact: ZoneContact) {
        let sides = [0, 1].map(|side| {
            (contact.anchor != Some(side))
                .then(|| (ids.side(side.into()), contact.entities[usize::from(side)]))
        });
        let slot = self.unite(sides);
        if let Some(side) = contact.anchor {
            self.bodies.get_mut::<BodyProps>(contact.entities[usize::from(side)]).was_anchor = true;
        }
        self.zones[slot].add_contact(ids, contact);
        self.contact_index.clear();
    }

    /// Puts one or two bodies in one zone, and returns its slot.
    pub(super) fn unite(&mut self, sides: [Option<(BodyId, Entity)>; 2]) -> usize {
        let zone_slots = sides.map(|side| self.bodies.copy::<ZoneSlot>(side?.1));
        let slot = match zone_slots.map(|zone_slot| zone_slot.map(|zone_slot| zone_slot.zone as usize)) {
            [Some(one), Some(other)] if one != other => self.merge(one, other),
            [Some(slot), _] | [_, Some(slot)] => slot,
            [None, None] => {
                self.totals.zones_spawned += 1;
                let (member, _) = sides.into_iter().flatten().next().expect("one side is no anchor");
                self.open_zone(member, ZoneTransition::Spawned)
            }
        };
        for (side, zone_slot) in sides.into_iter().zip(zone_slots) {
            if let (Some((id, entity)), None) = (side, zone_slot) {
                self.admit(slot, id, entity);
            }
        }
        slot
    }

    fn open_zone(&mut self, member: BodyId, transition: ZoneTransition) -> usize {
        let slot = self.zones.open(member, transition);
        self.broadphase.insert(ProxyId::zone(slot), Entity::DANGLING, self.clock.tick);
        slot
    }

    pub(super) fn close_zone(&mut self, slot: usize) -> InertialZone {
        self.broadphase.remove(ProxyId::zone(slot));
        self.zones.remove(slot)
    }

    /// Makes a lone body a member.
    fn admit(&mut self, slot: usize, id: BodyId, entity: Entity) {
        self.bodies.get_mut::<StoredMotion>(entity).change(&self.clock, |_| {});
        // It may have been accelerating, which only its mark has shown so far.
        self.changes.note_moved(id);
        self.make_not_lone(entity);
        self.add_member(slot, ZoneMember::new(id, entity));
    }

    /// Gives a body that has left its zone a proxy of its own.
    pub(super) fn make_lone(&mut self, entity: Entity) {
        self.broadphase.insert(ProxyId::body(entity), entity, self.clock.tick);
        if self.bodies.has::<Drive>(entity) {
            self.track_acceleration(entity);
        }
    }

    /// Takes away the proxy and the mark of a body that joins a zone, which does that work for it.
    pub(super) fn make_not_lone(&mut self, entity: Entity) {
        self.bodies.detach::<Accelerated>(entity);
        self.broadphase.remove(ProxyId::body(entity));
    }

    fn add_member(&mut self, slot: usize, member: ZoneMember) {
        self.bodies.attach(
            member.entity,
            ZoneSlot { zone: slot as u32, index: self.zones[slot].members.len() as u32 },
        );
        self.zones[slot].add_member(member);
        self.broadphase.invalidate(ProxyId::zone(slot), self.clock.tick);
    }

    fn take_member(&mut self, zone_slot: ZoneSlot) -> ZoneMember {
        let zone = &mut self.zones[zone_slot.zone as usize];
        let member = zone.take_member(zone_slot.index as usize);
        if let Some(moved) = zone.members.get(zone_slot.index as usize).map(|moved| moved.entity) {
            *self.bodies.get_mut::<ZoneSlot>(moved) = zone_slot;
        }
        member
    }

    /// Makes a member that has no contacts a lone body.
    pub(super) fn release(&mut self, zone_slot: ZoneSlot) {
        let ZoneMember { id, entity, .. } = self.take_member(zone_slot);
        self.bodies.detach::<ZoneSlot>(entity);
        self.make_lone(entity);
        if self.zones[zone_slot.zone as usize].members.is_empty() {
            let zone = self.close_zone(zone_slot.zone as usize);
            self.zones.note(zone.id, id, ZoneTransition::Dissolved);
            self.totals.zones_dissolved += 1;
        }
    }

    /// Moves the smaller zone into the larger, and returns that one's slot.
    fn merge(&mut self, one: usize, other: usize) -> usize {
        let rank = |slot: usize| (self.zones[slot].members.len(), Reverse(self.zones[slot].members[0].id));
        let (kept, taken) = if rank(one) > rank(other) { (one, other) } else { (other, one) };
        let taken = self.close_zone(taken);
        self.zones.note(taken.id, taken.members[0].id, ZoneTransition::MergedInto(self.zones[kept].id));
        taken.members.into_iter().for_each(|member| self.add_member(kept, member));
        let zone = &mut self.zones[kept];
        taken.contacts.into_iter().for_each(|(ids, contact)| zone.add_contact(ids, contact));
        zone.needs_split |= taken.needs_split;
        zone.plan.has_unconfirmed |= taken.plan.has_unconfirmed;
        self.totals.zones_merged += 1;
        kept
    }

    /// Puts the bodies of loose joints together, and splits each marked zone into its connected components.
    pub(crate) fn split_zones(&mut self) {
        self.unite_loose_joints();
        let mut marked: Vec<_> = self
            .zones
            .iter()
            .filter(|(_, zone)| zone.needs_split)
            .map(|(slot, zone)| (zone.id, slot))
            .collect();
        marked.sort_unstable();
        let bodies = self.bodies.reader();
        let connectivity: Vec<Option<Connectivity>> = marked
            .par_iter()
            .with_min_len(16)
            .map(|&(_, slot)| Connectivity::of(&self.zones[slot], &bodies, &self.joints))
            .collect();
        drop(bodies);
        for ((_, slot), connectivity) in marked.into_iter().zip(connectivity) {
            if let Some(connectivity) = connectivity {
                self.split(slot, connectivity);
            } else {
                self.zones[slot].needs_split = false;
            }
        }
    }

    fn split(&mut self, slot: usize, Connectivity { roots, is_linked, kept }: Connectivity) {
        let (zone, bodies) = (&mut self.zones[slot], self.bodies.reader());
        let count = zone.members.len();
        let mut moving = Vec::new();
        if (0..count).any(|index| is_linked[index] && Some(roots[index]) != kept) {
            let root = |contact: &ZoneContact| roots[place(&bodies, contact.member())];
            zone.take_contacts(
                |_, contact| Some(root(contact)) != kept,
                |ids, contact| moving.push((root(&contact), ids, contact)),
            );
        }
        zone.needs_split = false;
        drop(bodies);

        let mut slots = vec![None; count];
        // From the back, so that the places of those still to go do not change.
        for index in (0..count).rev().filter(|&index| Some(roots[index]) != kept) {
            let zone_slot = ZoneSlot { zone: slot as u32, index: index as u32 };
            if is_linked[index] {
                let member = self.take_member(zone_slot);
                let new = *slots[roots[index]].get_or_insert_with(|| {
                    self.totals.zones_split += 1;
                    self.open_zone(member.id, ZoneTransition::SplitFrom(self.zones[slot].id))
                });
                self.add_member(new, member);
            } else {
                self.release(zone_slot);
            }
        }
        for (root, ids, contact) in moving {
            self.zones[slots[root].expect("a contact's members have moved")].add_contact(ids, contact);
        }
    }
}
