//! The universe as impacts see it: every body on the flight it would take if nothing hit it.

use hecs::Entity;
use rayon::prelude::*;
use slab::Slab;

use super::predict::{self, Rule};
use super::{Bond, Hit, Passages};
use crate::Settings;
use crate::actor::{Actor, Bodies};
use crate::broadphase::{Candidate, Index, Swept, Unit, UnitKind};
use crate::flight::Flight;
use crate::geometry::unrotate;
use crate::joint::Joints;
use crate::matter::Presence;
use crate::pairing::{Pairing, TOUCH_M_MAX};
use crate::reaction::Reactions;
use crate::state::Clock;
use crate::zone::Zone;

pub(crate) struct Stage<'a> {
    pub clock: &'a Clock,
    pub settings: &'a Settings,
    pub bodies: &'a Bodies<'a>,
    pub zones: &'a Slab<Zone>,
    pub index: &'a Index,
    pub passages: &'a Passages,
    pub joints: &'a Joints,
    pub reactions: &'a Reactions,
    /// Then every leg is reported, and nothing waits for a ghost.
    pub is_rehearsal: bool,
}

impl<'a> Stage<'a> {
    #[inline]
    pub(crate) fn actor(&self, entity: Entity) -> Actor<'a> {
        let parts = self.bodies.get(entity);
        let flight = match parts.berth {
            Some(berth) => self.zones[berth.zone as usize].members[berth.index as usize].flight,
            None => Flight::ballistic(&parts.state.now(self.clock), self.clock),
        };
        parts.flying(entity, flight)
    }

    fn zones_of(&self, pairing: &Pairing) -> impl Iterator<Item = &'a Zone> {
        let zones = self.zones;
        let [ours, theirs] = [pairing.a, pairing.b].map(|actor| actor.berth.map(|berth| berth.zone));
        ours.into_iter().chain(theirs.filter(|_| theirs != ours)).map(move |slot| &zones[slot as usize])
    }

    /// How the pair stood at the start of the tick.
    pub(super) fn bond(&self, pairing: &Pairing) -> Bond {
        if let Some(touch) = self.zones_of(pairing).find_map(|zone| zone.contacts.get(&pairing.ids())) {
            if touch.is_buried { Bond::Buried } else { Bond::Held }
        } else if let Some(&(_, exit)) = self.passages.get(&pairing.ids()) {
            Bond::Passing(exit)
        } else {
            Bond::Apart
        }
    }

    pub(super) fn is_in_large_zone(&self, pairing: &Pairing) -> bool {
        self.zones_of(pairing).any(Zone::is_large)
    }

    /// What presses on the pair within their zones.
    pub(super) fn load_m_s2(&self, pairing: &Pairing) -> f64 {
        self.zones_of(pairing).map(|zone| zone.plan.load_m_s2).fold(0.0, f64::max)
    }

    /// The pair's next hit from `from_s` on. `bond` is asked only if they come close.
    #[inline]
    pub(super) fn predict(
        &self,
        pairing: &Pairing,
        from_s: f64,
        is_exact: bool,
        bond: impl FnOnce() -> Bond,
    ) -> Option<Hit> {
        let (a, b) = (pairing.a, pairing.b);
        if a.ignores(b) || (a.matter.is_jointed && b.matter.is_jointed && self.joints.part(a.id, b.id)) {
            return None;
        }
        if a.matter.is_ghost() || b.matter.is_ghost() {
            let (ours, ghost) = if a.matter.is_ghost() { (b.matter, a.matter) } else { (a.matter, b.matter) };
            let is_awaited = ghost.presence == Presence::Ghost && !ours.is_ground_for(ghost, self.settings);
            if !is_awaited && !ghost.is_ground_for(ours, self.settings) {
                return None;
            }
        }
        let window_s = pairing.window_s(from_s)?;
        let (bond, is_trigger) = (bond(), a.matter.is_trigger || b.matter.is_trigger);
        let touch_m = match bond {
            Bond::Buried | Bond::Passing(_) | Bond::Ignored => return None,
            _ if is_trigger => 0.0,
            Bond::Held | Bond::Parted => f64::NEG_INFINITY,
            Bond::Apart if a.matter.is_fresh || b.matter.is_fresh => pairing.margins.touch_m,
            Bond::Apart => -2.0 * pairing.margins.graze_m,
        };
        let is_elastic = a.matter.restitution_with(b.matter) > 0.0;
        let rule = Rule {
            is_held: bond == Bond::Held,
            passes_shocks: is_exact && (is_elastic || !self.is_in_large_zone(pairing)),
            may_graze: !is_trigger && (bond == Bond::Held || a.berth.is_some() || b.berth.is_some()),
            is_apart: bond == Bond::Apart,
            touch_m,
            load_m_s2: self.load_m_s2(pairing),
        };
        let strike = predict::next_strike(pairing, &rule, from_s, window_s)?;
        Some(Hit { strike, ids: pairing.ids(), entities: [a.entity, b.entity], versions: [0; 2] })
    }

    /// Visits the bodies whose boxes pass `test`, and perhaps some more.
    pub(crate) fn search(&self, test: &impl Fn(&Swept) -> bool, visit: &mut impl FnMut(Entity)) {
        self.index.search(self.clock.dt_s, test, &mut |unit| match unit.kind() {
            UnitKind::Body(_) => visit(self.index.entity(unit)),
            UnitKind::Zone(slot) => self.zones[slot].search(test, &mut |member| visit(member.entity)),
        });
    }

    /// The first hit of every pair that has one, in order.
    pub(super) fn seeds(&self) -> Vec<Hit> {
        let across =
            self.index.candidates().par_iter().with_min_len(64).fold(Vec::new, |mut hits, candidate| {
                self.seed_candidate(candidate, &mut hits);
                hits
            });
        let mut hits = across.collect::<Vec<_>>().concat();
        let stirred: Vec<&Zone> =
            self.zones.iter().map(|(_, zone)| zone).filter(|zone| zone.plan.may_strike).collect();
        hits.par_extend(stirred.par_iter().flat_map_iter(|zone| self.seed_zone(zone)));
        hits.sort_unstable();
        hits
    }

    #[inline]
    fn seed(&self, one: &Actor, other: &Actor) -> Option<Hit> {
        let pairing = Pairing::new(one, other, self.clock);
        self.predict(&pairing, 0.0, true, || self.bond(&pairing))
    }

    fn seed_candidate(&self, candidate: &Candidate, hits: &mut Vec<Hit>) {
        let lone = |unit: Unit| self.actor(self.index.entity(unit));
        let [one, other] = candidate.units;
        match (one.kind(), other.kind()) {
            (UnitKind::Body(_), UnitKind::Body(_)) => hits.extend(self.seed(&lone(one), &lone(other))),
            (UnitKind::Zone(slot), UnitKind::Body(_)) => {
                self.seed_against(&self.zones[slot], self.index.entity(other), hits)
            }
            (UnitKind::Body(_), UnitKind::Zone(slot)) => {
                self.seed_against(&self.zones[slot], self.index.entity(one), hits)
            }
            (UnitKind::Zone(one), UnitKind::Zone(other)) => {
                let (one, other) = (&self.zones[one], &self.zones[other]);
                let (larger, smaller) =
                    if one.members.len() >= other.members.len() { (one, other) } else { (other, one) };
                smaller.search(&|bounds| !bounds.is_apart(&larger.plan.bounds), &mut |member| {
                    self.seed_against(larger, member.entity, hits);
                });
            }
        }
    }

    fn seed_against(&self, zone: &Zone, entity: Entity, hits: &mut Vec<Hit>) {
        if zone.is_parked_on(entity) {
            return;
        }
        let actor = self.actor(entity);
        let swept = actor.flight.swept(&actor.matter.hull, self.clock);
        if actor.berth.is_some() || !swept.is_apart(&zone.plan.bounds) {
            let own_zone = actor.berth.map(|berth| &self.zones[berth.zone as usize]);
            let (hull, dt_s) = (&actor.matter.hull, self.clock.dt_s);
            let (direction, swing_rad) =
                (actor.flight.direction(hull, 0.0), actor.flight.sweep_rad_s(hull).abs() * dt_s);
            zone.search(&|bounds| !bounds.is_apart(&swept), &mut |member| {
                // A hull's box holds much that is nowhere near its outline.
                let (offset_m, travel_m) = actor.flight.approach_m(&member.flight, self.clock);
                let travel_m = travel_m + swing_rad * offset_m.length();
                let range_m = (member.reach_m + travel_m) * (1.0 + 1e-9) + TOUCH_M_MAX;
                let is_near = hull.pieces_near(unrotate(direction, offset_m), range_m).next().is_some();
                if is_near
                    && !(actor.matter.restitution == 0.0
                        && zone.has_solved(member, actor.id, travel_m + member.stir.swing_m))
                    && !own_zone.is_some_and(|own| own.is_parked_on(member.entity))
                {
                    hits.extend(self.seed(&actor, &self.actor(member.entity)));
                }
            });
        }
    }

    fn seed_zone(&self, zone: &Zone) -> Vec<Hit> {
        let mut hits = Vec::new();
        zone.stirred_pairs(|one, other| {
            let [one, other] = [one, other].map(|index| self.actor(zone.members[index].entity));
            let pairing = Pairing::new(&one, &other, self.clock);
            if !zone.can_solve(&pairing, self.settings) {
                hits.extend(self.predict(&pairing, 0.0, true, || self.bond(&pairing)));
            }
        });
        hits
    }
}
