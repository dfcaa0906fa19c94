//! Keeps each zone one connected group of bodies that are in contact or joined.

use std::cmp::Reverse;

use hecs::Entity;
use rayon::prelude::*;
use stigma_protocol::BodyId;

use super::Universe;
use super::watch::Watch;
use super::workings::Fate;
use crate::ZoneId;
use crate::actor::{Bodies, Pair};
use crate::broadphase::Unit;
use crate::drive::Drive;
use crate::groups::Groups;
use crate::joint::Joints;
use crate::matter::{Berth, Matter};
use crate::state::State;
use crate::zone::{Member, Touch, Zone};

/// How the members of a zone hang together, by their places.
struct Links {
    roots: Vec<usize>,
    is_held: Vec<bool>,
    /// The root of the largest group.
    kept: Option<usize>,
}

fn place(bodies: &Bodies, entity: Entity) -> usize {
    bodies.berth(entity).expect("a contact's member has a berth").index as usize
}

impl Links {
    /// Nothing, if the zone is still one group.
    fn of(zone: &Zone, bodies: &Bodies, joints: &Joints) -> Option<Self> {
        let count = zone.members.len();
        let (mut groups, mut is_held) = (Groups::new(count), vec![false; count]);
        for touch in zone.contacts.values() {
            let member = place(bodies, touch.member());
            let other = if touch.anchor.is_none() { place(bodies, touch.entities[1]) } else { member };
            (is_held[member], is_held[other]) = (true, true);
            groups.join(member, other);
        }
        for (index, member) in zone.members.iter().enumerate() {
            for (_, joint) in joints.led_by(member.id) {
                let other = if joint.members == [true; 2] { place(bodies, joint.entities[1]) } else { index };
                (is_held[index], is_held[other]) = (true, true);
                groups.join(index, other);
            }
        }
        if is_held[0] && groups.size(0) == count {
            return None;
        }
        let roots: Vec<usize> = (0..count).map(|index| groups.root(index)).collect();
        let largest = (0..count)
            .filter(|&index| is_held[index])
            .max_by_key(|&index| (groups.size(index), Reverse(index)));
        Some(Self { kept: largest.map(|index| roots[index]), roots, is_held })
    }
}

impl Universe {
    /// Puts a contact in a zone, which is made or merged to hold it. An anchor stays where it is.
    pub(super) fn add_contact(&mut self, pair: Pair, touch: Touch) {
        let sides = [0, 1].map(|side| {
            (touch.anchor != Some(side)).then(|| (pair.side(side.into()), touch.entities[usize::from(side)]))
        });
        let slot = self.unite(sides);
        if let Some(side) = touch.anchor {
            self.engine_mut::<Matter>(touch.entities[usize::from(side)]).was_anchor = true;
        }
        self.zones[slot].add_contact(pair, touch);
    }

    /// Puts one or two bodies in one zone, and returns its slot.
    pub(super) fn unite(&mut self, sides: [Option<(BodyId, Entity)>; 2]) -> usize {
        let berths = sides.map(|side| self.copy::<Berth>(side?.1));
        let slot = match berths.map(|berth| berth.map(|berth| berth.zone as usize)) {
            [Some(one), Some(other)] if one != other => self.merge(one, other),
            [Some(slot), _] | [_, Some(slot)] => slot,
            [None, None] => {
                self.stats.zones_spawned += 1;
                let (member, _) = sides.into_iter().flatten().next().expect("one side is no anchor");
                self.open_zone(member, Fate::Spawned)
            }
        };
        for (side, berth) in sides.into_iter().zip(berths) {
            if let (Some((id, entity)), None) = (side, berth) {
                self.admit(slot, id, entity);
            }
        }
        slot
    }

    fn open_zone(&mut self, member: BodyId, fate: Fate) -> usize {
        self.last_zone_id += 1;
        self.note_zone(ZoneId(self.last_zone_id), member, fate);
        let slot = self.zones.insert(Zone::new(ZoneId(self.last_zone_id)));
        self.index.insert(Unit::zone(slot), Entity::DANGLING, self.clock.tick);
        slot
    }

    pub(super) fn close_zone(&mut self, slot: usize) -> Zone {
        self.index.remove(Unit::zone(slot));
        self.zones.remove(slot)
    }

    /// Makes a lone body a member.
    fn admit(&mut self, slot: usize, id: BodyId, entity: Entity) {
        let clock = self.clock;
        let state = self.engine_mut::<State>(entity);
        *state = state.now(&clock);
        // It may have been pushed, which only its watch would have shown.
        self.strays.pending.push(id);
        self.withdraw(entity);
        self.berth(slot, Member::new(id, entity));
    }

    /// Ends all that a body has by being alone.
    pub(super) fn withdraw(&mut self, entity: Entity) {
        self.detach::<Watch>(entity);
        self.index.remove(Unit::body(entity));
    }

    fn berth(&mut self, slot: usize, member: Member) {
        self.attach(member.entity, Berth { zone: slot as u32, index: self.zones[slot].members.len() as u32 });
        self.zones[slot].add_member(member);
        self.index.invalidate(Unit::zone(slot), self.clock.tick);
    }

    fn unberth(&mut self, berth: Berth) -> Member {
        let zone = &mut self.zones[berth.zone as usize];
        let member = zone.take_member(berth.index as usize);
        if let Some(moved) = zone.members.get(berth.index as usize).map(|moved| moved.entity) {
            *self.engine_mut::<Berth>(moved) = berth;
        }
        member
    }

    /// Makes a member that has no contacts a lone body.
    pub(super) fn release(&mut self, berth: Berth) {
        let Member { id, entity, .. } = self.unberth(berth);
        self.detach::<Berth>(entity);
        self.index.insert(Unit::body(entity), entity, self.clock.tick);
        if self.engine_has::<Drive>(entity) {
            self.watch(entity);
        }
        if self.zones[berth.zone as usize].members.is_empty() {
            let zone = self.close_zone(berth.zone as usize);
            self.note_zone(zone.id, id, Fate::Dissolved);
            self.stats.zones_dissolved += 1;
        }
    }

    /// Moves the smaller zone into the larger, and returns that one's slot.
    fn merge(&mut self, one: usize, other: usize) -> usize {
        let rank = |slot: usize| (self.zones[slot].members.len(), Reverse(self.zones[slot].members[0].id));
        let (kept, taken) = if rank(one) > rank(other) { (one, other) } else { (other, one) };
        let taken = self.close_zone(taken);
        self.note_zone(taken.id, taken.members[0].id, Fate::MergedInto(self.zones[kept].id));
        taken.members.into_iter().for_each(|member| self.berth(kept, member));
        let zone = &mut self.zones[kept];
        taken.contacts.into_iter().for_each(|(pair, touch)| zone.add_contact(pair, touch));
        zone.is_frayed |= taken.is_frayed;
        zone.plan.has_doubts |= taken.plan.has_doubts;
        self.stats.zones_merged += 1;
        kept
    }

    /// Splits every zone that has lost a contact into its connected groups.
    pub(super) fn split_frayed(&mut self) {
        self.tie_joints();
        let mut frayed: Vec<_> = self
            .zones
            .iter()
            .filter(|(_, zone)| zone.is_frayed)
            .map(|(slot, zone)| (zone.id, slot))
            .collect();
        frayed.sort_unstable();
        let bodies = Bodies::of(&self.world);
        let links: Vec<Option<Links>> = frayed
            .par_iter()
            .with_min_len(16)
            .map(|&(_, slot)| Links::of(&self.zones[slot], &bodies, &self.joints))
            .collect();
        drop(bodies);
        for ((_, slot), links) in frayed.into_iter().zip(links) {
            if let Some(links) = links {
                self.split(slot, links);
            } else {
                self.zones[slot].is_frayed = false;
            }
        }
    }

    fn split(&mut self, slot: usize, Links { roots, is_held, kept }: Links) {
        let (zone, bodies) = (&mut self.zones[slot], Bodies::of(&self.world));
        let count = zone.members.len();
        let mut moving = Vec::new();
        if (0..count).any(|index| is_held[index] && Some(roots[index]) != kept) {
            let root = |touch: &Touch| roots[place(&bodies, touch.member())];
            zone.take_contacts(
                |_, touch| Some(root(touch)) != kept,
                |pair, touch| moving.push((root(&touch), pair, touch)),
            );
        }
        zone.is_frayed = false;
        drop(bodies);

        let mut slots = vec![None; count];
        // From the back, so that the places of those still to go do not change.
        for index in (0..count).rev().filter(|&index| Some(roots[index]) != kept) {
            let berth = Berth { zone: slot as u32, index: index as u32 };
            if is_held[index] {
                let member = self.unberth(berth);
                let new = *slots[roots[index]].get_or_insert_with(|| {
                    self.stats.zones_split += 1;
                    self.open_zone(member.id, Fate::SplitFrom(self.zones[slot].id))
                });
                self.berth(new, member);
            } else {
                self.release(berth);
            }
        }
        for (root, pair, touch) in moving {
            self.zones[slots[root].expect("a contact's members have moved")].add_contact(pair, touch);
        }
    }
}
