//! Starts and ends contacts once a tick's motion is known.

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use stigma_protocol::BodyId;

use super::Universe;
use crate::actor::{Bodies, Pair};
use crate::impact::{Bond, Exit};
use crate::matter::{Berth, Matter};
use crate::pairing::{Encounter, Pairing};
use crate::state::Clock;
use crate::zone::{Touch, Zone};
use crate::{Contact, Event};

fn are_touching(entities: [Entity; 2], bodies: &Bodies, clock: &Clock) -> bool {
    let [one, other] = entities.map(|entity| bodies.ballistic(entity, clock));
    Pairing::new(&one, &other, clock).encounters(0.0).next().is_some()
}

impl Universe {
    /// Makes the contacts follow from how the tick's impacts left each pair.
    pub(super) fn settle(&mut self, bonds: &[(Pair, [Entity; 2], Bond)], gone: &FxHashSet<Entity>) {
        let (bodies, clock) = (Bodies::of(&self.world), &self.clock);
        let judge = |&(_, entities, bond): &(Pair, [Entity; 2], Bond)| {
            let [one, other] = entities.map(|entity| bodies.ballistic(entity, clock));
            let pairing = Pairing::new(&one, &other, clock);
            let is_held = matches!(bond, Bond::Held | Bond::Buried);
            let nearest = pairing.nearest_encounter(0.0).filter(|_| {
                !matches!(bond, Bond::Passing(_)) && !entities.iter().any(|entity| gone.contains(entity))
            });
            // A pair that bounced while sunk into each other may not have got clear.
            let is_sunk = |encounter: &&Encounter| {
                !is_held && encounter.gap.distance_m < -2.0 * pairing.margins.graze_m
            };
            let restart = nearest
                .as_ref()
                .filter(is_sunk)
                .map(|encounter| Contact { tick_fraction: 1.0, ..pairing.contact(encounter, 0.0, 0.0) });
            let stays = restart.is_some() || (is_held && nearest.is_some());
            let mut touch = Touch::new(entities, pairing.anchor(&self.settings));
            touch.is_buried = bond == Bond::Buried;
            (touch, stays, restart)
        };
        let verdicts: Vec<(Touch, bool, Option<Contact>)> =
            bonds.par_iter().with_min_len(256).map(judge).collect();
        drop(bodies);

        let mut ended = Vec::new();
        for (&(pair, entities, bond), (touch, stays, restart)) in bonds.iter().zip(verdicts) {
            if stays {
                self.pending.extend(restart.map(Event::ContactStart));
                self.add_contact(pair, touch);
                continue;
            }
            if let Some(berth) = self.copy::<Berth>(touch.member()) {
                self.zones[berth.zone as usize].take_contact(pair);
            } else if !matches!(bond, Bond::Passing(_))
                && (touch.anchor.is_some() || self.copy::<Berth>(entities[1]).is_none())
            {
                // Their zone lasted for the one impact, and needed no rapier world.
                self.stats.zones_spawned += 1;
                self.stats.zones_dissolved += 1;
            }
            match bond {
                Bond::Held | Bond::Buried => ended.push(pair),
                Bond::Passing(exit) => drop(self.passages.insert(pair, (entities, exit))),
                Bond::Apart | Bond::Parted | Bond::Ignored => {}
            }
        }
        for (slot, pair) in self.parted_contacts() {
            self.zones[slot].take_contact(pair);
            ended.push(pair);
        }
        ended.sort_unstable();
        self.pending.extend(ended.into_iter().map(Pair::ended));

        let bodies = Bodies::of(&self.world);
        let cleared =
            self.passages.extract_if(.., |_, (entities, _)| !are_touching(*entities, &bodies, &self.clock));
        self.pending.extend(cleared.filter_map(|(pair, (_, exit))| exit.event(pair)));
    }

    /// Measures the contacts that are in doubt, and returns those that are over with their zones.
    fn parted_contacts(&self) -> Vec<(usize, Pair)> {
        let bodies = Bodies::of(&self.world);
        let zones: Vec<(usize, &Zone)> = self.zones.iter().filter(|(_, zone)| zone.plan.has_doubts).collect();
        let parted_in = |&(slot, zone): &(usize, &'_ Zone)| -> Vec<(usize, Pair)> {
            let is_doubtful = |entity: Entity| {
                bodies.berth(entity).is_some_and(|berth| {
                    self.zones[berth.zone as usize].members[berth.index as usize].is_doubtful
                })
            };
            let parted = |index: usize| {
                let (&pair, touch) = zone.contacts.get_index(index)?;
                let is_doubtful = touch.is_doubtful || touch.entities.into_iter().any(is_doubtful);
                (is_doubtful && !are_touching(touch.entities, &bodies, &self.clock)).then_some((slot, pair))
            };
            (0..zone.contacts.len()).into_par_iter().with_min_len(1024).filter_map(parted).collect()
        };
        zones.par_iter().with_min_len(8).flat_map_iter(parted_in).collect()
    }

    /// Ends the contact between two bodies, if they have one.
    pub(super) fn end_contact(&mut self, pair: Pair, entities: [Entity; 2]) {
        for berth in entities.map(|entity| self.copy::<Berth>(entity)).into_iter().flatten() {
            self.pending.extend(self.zones[berth.zone as usize].take_contact(pair).map(|_| pair.ended()));
        }
    }

    /// Ends all contacts of a body, and takes it out of its zone. It stays in any trigger.
    pub(super) fn end_contacts(&mut self, id: BodyId, entity: Entity) {
        let (berth, was_anchor) = (self.copy::<Berth>(entity), self.engine_mut::<Matter>(entity).was_anchor);
        let (mut ended, has_body) = (Vec::new(), |pair: Pair| pair.0 == id || pair.1 == id);
        let mut end_in =
            |zone: &mut Zone| zone.take_contacts(|pair, _| has_body(pair), |pair, _| ended.push(pair));
        if was_anchor {
            for (_, zone) in &mut self.zones {
                if zone.anchors(&self.joints).binary_search(&(id, entity)).is_ok() {
                    end_in(zone);
                }
            }
        }
        if let Some(berth) = berth {
            end_in(&mut self.zones[berth.zone as usize]);
            self.release(berth);
        }
        self.end_passages(id, |exit| !matches!(exit, Exit::Trigger(_)));
        ended.sort_unstable();
        self.pending.extend(ended.into_iter().map(Pair::ended));
    }

    /// Takes a body out of every trigger, or every body out of a trigger.
    pub(super) fn leave_triggers(&mut self, id: BodyId) {
        self.end_passages(id, |exit| matches!(exit, Exit::Trigger(_)));
    }

    fn end_passages(&mut self, id: BodyId, is_ended: impl Fn(Exit) -> bool) {
        let cleared =
            self.passages.extract_if(.., |pair, (_, exit)| (pair.0 == id || pair.1 == id) && is_ended(*exit));
        self.pending.extend(cleared.filter_map(|(pair, (_, exit))| exit.event(pair)));
    }
}
