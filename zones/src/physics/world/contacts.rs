//! Starts and ends contacts once a tick's motion is known.

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use stigma_protocol::BodyId;

use super::PhysicsWorld;
use crate::base::{Contact, Event, TickClock};
use crate::physics::body::{BodyPair, BodyProps, BodyReader, BodyView, ZoneSlot};
use crate::physics::narrowphase::{PairView, Proximity};
use crate::physics::toi::{Overlap, OverlapEnd, PairOutcome, PairState};
use crate::physics::zone::{InertialZone, ZoneContact};

fn are_touching(entities: [Entity; 2], bodies: &BodyReader, clock: &TickClock) -> bool {
    let [one, other] = entities.map(|entity| bodies.ballistic(entity, clock));
    PairView::new(&one, &other, clock).proximities(0.0).next().is_some()
}

/// What becomes of a pair that met in this tick.
struct PairVerdict {
    contact: ZoneContact,
    /// Whether the two are in contact as the next tick begins.
    stays: bool,
    /// The event for a contact that was reported as ended, and goes on after all.
    restart: Option<Contact>,
}

impl PhysicsWorld {
    /// Makes the contacts follow from how the tick's impacts left each pair.
    pub(super) fn update_contacts(&mut self, pairs: &[PairOutcome], gone: &FxHashSet<Entity>) {
        let (bodies, clock) = (self.bodies.reader(), &self.clock);
        let judge = |&PairOutcome { entities, state: pair_state, .. }: &PairOutcome| {
            let [one, other] = entities.map(|entity| bodies.ballistic(entity, clock));
            let pair = PairView::new(&one, &other, clock);
            let is_touching = matches!(pair_state, PairState::Touching | PairState::Buried);
            let nearest = pair.nearest_proximity(0.0).filter(|_| {
                !matches!(pair_state, PairState::Passing(_))
                    && !entities.iter().any(|entity| gone.contains(entity))
            });
            // A pair that bounced while sunk into each other may not have got clear.
            let is_sunk = |proximity: &&Proximity| {
                !is_touching && proximity.gap.distance_m < -2.0 * pair.margins.graze_m
            };
            let restart = nearest
                .as_ref()
                .filter(is_sunk)
                .map(|proximity| Contact { tick_fraction: 1.0, ..pair.contact(proximity, 0.0, 0.0) });
            let stays = restart.is_some() || (is_touching && nearest.is_some());
            let mut contact = ZoneContact::new(entities, pair.anchor(&self.settings));
            contact.is_buried = pair_state == PairState::Buried;
            PairVerdict { contact, stays, restart }
        };
        let verdicts: Vec<PairVerdict> = pairs.par_iter().with_min_len(256).map(judge).collect();
        drop(bodies);

        let mut ended = Vec::new();
        for (&PairOutcome { ids, entities, state: pair_state }, PairVerdict { contact, stays, restart }) in
            pairs.iter().zip(verdicts)
        {
            if stays {
                self.events.extend(restart.map(Event::ContactStart));
                self.add_contact(ids, contact);
                continue;
            }
            if let Some(zone_slot) = self.bodies.copy::<ZoneSlot>(contact.member()) {
                self.zones[zone_slot.zone as usize].take_contact(ids);
            } else if !matches!(pair_state, PairState::Passing(_))
                && (contact.anchor.is_some() || self.bodies.copy::<ZoneSlot>(entities[1]).is_none())
            {
                // Count a zone that lasted for the one impact, and needed no rapier world.
                self.totals.zones_spawned += 1;
                self.totals.zones_dissolved += 1;
            }
            match pair_state {
                PairState::Touching | PairState::Buried => ended.push(ids),
                PairState::Passing(end) => self.overlaps.insert(ids, Overlap { entities, end }),
                PairState::Apart | PairState::Parted | PairState::Ignored => {}
            }
        }
        for (slot, ids) in self.parted_contacts() {
            self.zones[slot].take_contact(ids);
            ended.push(ids);
        }
        ended.sort_unstable();
        self.events.extend(ended.into_iter().map(BodyPair::ended));

        let bodies = self.bodies.reader();
        self.overlaps
            .end_where(&mut self.events, |_, overlap| !are_touching(overlap.entities, &bodies, &self.clock));
    }

    /// Moves the point of each contact that is about to be reported to where that spot is now. At its time of impact it
    /// would lie behind both bodies, by a distance that depends on how fast the whole scene moves.
    pub(super) fn carry_contact_points(&mut self, gone: &FxHashSet<Entity>) {
        let (store, bodies, clock) = (&self.bodies, self.bodies.reader(), &self.clock);
        self.events.pending_mut().par_iter_mut().with_min_len(512).for_each(|event| {
            let Event::ContactStart(contact) = event else { return };
            let spots = [(contact.b, contact.point_b_mm), (contact.a, contact.point_a_mm)].into_iter();
            let spots = spots.filter_map(|(id, point_mm)| Some((store.entry(id)?.entity, point_mm)));
            let hit = spots.max_by_key(|&(entity, _)| {
                let props = bodies.get(entity).props;
                (!gone.contains(&entity), !props.is_dynamic(), props.mass_kg.to_bits())
            });
            if let Some((entity, point_mm)) = hit {
                let BodyView { props, trajectory, .. } = bodies.ballistic(entity, clock);
                let arm_m = trajectory
                    .angle(0.0)
                    .direction()
                    .rotate(point_mm.as_dvec2() / 1e3 - props.shape.centre_m);
                contact.point_mm = trajectory.point_mm(arm_m, 0.0, clock);
            }
        });
    }

    /// Measures the unconfirmed contacts, and returns those that are over, each with its zone's slot.
    fn parted_contacts(&self) -> Vec<(usize, BodyPair)> {
        let bodies = self.bodies.reader();
        let zones: Vec<(usize, &InertialZone)> =
            self.zones.iter().filter(|(_, zone)| zone.plan.has_unconfirmed).collect();
        let parted_in = |&(slot, zone): &(usize, &'_ InertialZone)| -> Vec<(usize, BodyPair)> {
            let is_unconfirmed = |entity: Entity| {
                bodies.zone_slot(entity).is_some_and(|zone_slot| self.zones.member(zone_slot).is_unconfirmed)
            };
            let parted = |index: usize| {
                let (&ids, contact) = zone.contacts.get_index(index)?;
                let is_unconfirmed =
                    contact.is_unconfirmed || contact.entities.into_iter().any(is_unconfirmed);
                (is_unconfirmed && !are_touching(contact.entities, &bodies, &self.clock))
                    .then_some((slot, ids))
            };
            (0..zone.contacts.len()).into_par_iter().with_min_len(1024).filter_map(parted).collect()
        };
        zones.par_iter().with_min_len(8).flat_map_iter(parted_in).collect()
    }

    /// Ends the contact between two bodies, if they have one.
    pub(super) fn end_contact(&mut self, ids: BodyPair, entities: [Entity; 2]) {
        for zone_slot in entities.map(|entity| self.bodies.copy::<ZoneSlot>(entity)).into_iter().flatten() {
            self.events.extend(self.zones[zone_slot.zone as usize].take_contact(ids).map(|_| ids.ended()));
        }
    }

    /// Ends all contacts of a body, and takes it out of its zone. It stays in any trigger.
    pub(super) fn end_contacts(&mut self, id: BodyId, entity: Entity) {
        let (zone_slot, was_anchor) =
            (self.bodies.copy::<ZoneSlot>(entity), self.bodies.get_mut::<BodyProps>(entity).was_anchor);
        let (slot, mut ended) = (zone_slot.map(|it| it.zone as usize), Vec::new());
        if slot.is_some() || was_anchor {
            for (ids, member) in
                self.contact_index.take((id, entity), slot, was_anchor, &mut self.zones, &self.joints)
            {
                let zone_slot = self.bodies.copy::<ZoneSlot>(member);
                ended.extend(
                    zone_slot
                        .and_then(|it| self.zones[it.zone as usize].take_contact(ids))
                        .map(|_| ids.ended()),
                );
            }
        }
        if let Some(zone_slot) = zone_slot {
            self.release(zone_slot);
        }
        self.overlaps.end_those_of(id, &mut self.events, |exit| !matches!(exit, OverlapEnd::Trigger(_)));
        self.events.extend(ended);
    }

    /// Takes a body out of every trigger, or every body out of a trigger.
    pub(super) fn leave_triggers(&mut self, id: BodyId) {
        self.overlaps.end_those_of(id, &mut self.events, |exit| matches!(exit, OverlapEnd::Trigger(_)));
    }
}
