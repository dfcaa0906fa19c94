//! One queue of hits, played in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hecs::Entity;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cast::{Care, Cast};
use super::hold::Convoys;
use super::legs::{Leg, Legs};
use super::{Bond, Hit, Outcome, Stage};
use crate::Event;
use crate::actor::{Actor, Pair};
use crate::broadphase::Swept;
use crate::pairing::Pairing;

pub(super) struct Episode<'a> {
    pub stage: &'a Stage<'a>,
    pub seeds: Vec<Hit>,
    pub cast: Cast<'a>,
    pub legs: Legs,
    pub convoys: Convoys,
    queue: BinaryHeap<Reverse<Hit>>,
    /// The bonds that this episode has changed.
    bonds: FxHashMap<Pair, ([Entity; 2], Bond)>,
    pub outcome: Outcome,
}

impl<'a> Episode<'a> {
    pub(super) fn play(stage: &'a Stage<'a>, seeds: Vec<Hit>) -> Self {
        let mut episode = Self {
            stage,
            queue: seeds.iter().copied().map(Reverse).collect(),
            seeds,
            cast: Cast::default(),
            legs: Legs::default(),
            convoys: Convoys::default(),
            bonds: FxHashMap::default(),
            outcome: Outcome::default(),
        };
        while let Some(Reverse(hit)) = episode.queue.pop() {
            if hit.entities.map(|entity| episode.cast.version(entity)) == hit.versions {
                let roles = hit.entities.map(|entity| episode.cast.enter(entity, stage));
                let moved = episode.strike(&hit, roles);
                if moved.is_empty() {
                    episode.look_at(roles[0], hit.entities[1], hit.strike.time_s);
                }
                episode.look_ahead(&moved, hit.strike.time_s);
            }
        }
        episode
    }

    pub(super) fn report(mut self, outcome: &mut Outcome) {
        let deflected = self.cast.roles.iter().filter(|role| role.version > 0);
        outcome.flights.extend(deflected.map(|role| (role.actor.entity, role.actor.flight)));
        outcome.bonds.extend(self.bonds.into_iter().map(|(pair, (entities, bond))| (pair, entities, bond)));
        outcome.stalls.append(&mut self.outcome.stalls);
        if self.stage.is_rehearsal {
            // Its first leg is its ghosts' too, but they do not know where that ends.
            let first = self
                .cast
                .roles
                .iter()
                .filter(|role| role.version > 0)
                .map(|it| self.stage.actor(it.actor.entity));
            outcome
                .legs
                .extend(first.map(|it| (it.flight.swept(&it.matter.hull, self.stage.clock), it.entity)));
            outcome.legs.append(&mut self.outcome.legs);
        }
        outcome.events.append(&mut self.outcome.events);
        outcome.removals.append(&mut self.outcome.removals);
        let fed = self.cast.roles.iter().filter(|role| role.gained_kg > 0.0 && !role.is_gone);
        outcome.gains.extend(fed.map(|role| (role.actor.id, role.gained_kg, role.shift_m)));
        outcome.impacts += self.outcome.impacts;
        outcome.impacts_held += self.outcome.impacts_held;
        outcome.faults += self.outcome.faults;
    }

    pub(super) fn bond(&self, pairing: &Pairing) -> Bond {
        self.bonds.get(&pairing.ids()).map_or_else(|| self.stage.bond(pairing), |&(_, bond)| bond)
    }

    /// A body on its present flight.
    #[inline]
    pub(super) fn actor(&self, entity: Entity) -> Actor<'a> {
        self.cast.find(entity).map_or_else(|| self.stage.actor(entity), |role| self.cast.roles[role].actor)
    }

    pub(super) fn set_bond(&mut self, hit: &Hit, bond: Bond) {
        if self.bonds.insert(hit.ids, (hit.entities, bond)).is_none() {
            for side in 0..2 {
                let role = self.cast.enter(hit.entities[side], self.stage);
                self.cast.roles[role].met.push(hit.entities[1 - side]);
            }
        }
    }

    pub(super) fn emit(&mut self, hit: &Hit, event: Event) {
        self.outcome.events.push((hit.strike.time_s, hit.ids, event));
    }

    /// Queues the next hits of the bodies that were just deflected.
    fn look_ahead(&mut self, moved: &[usize], time_s: f64) {
        let clock = self.stage.clock;
        let mut boxes = SmallVec::<[Swept; 2]>::new();
        for &role in moved {
            let entry = &mut self.cast.roles[role];
            (entry.version, entry.is_pending) = (entry.version + 1, true);
            let (swept, version) = (entry.actor.flight.swept(&entry.actor.matter.hull, clock), entry.version);
            self.legs
                .push(swept, Leg { role, version }, |leg| self.cast.roles[leg.role].version == leg.version);
            boxes.push(swept);
            self.outcome
                .legs
                .extend(self.stage.is_rehearsal.then(|| (swept, self.cast.roles[role].actor.entity)));
        }
        for (&role, swept) in moved.iter().zip(&boxes) {
            self.near(role, swept, time_s).into_iter().for_each(|entity| self.look_at(role, entity, time_s));
            self.cast.roles[role].is_pending = false;
        }
    }

    /// The bodies whose boxes meet `swept`, which is that of `role`, from `time_s` on.
    fn near(&self, role: usize, swept: &Swept, time_s: f64) -> SmallVec<[Entity; 32]> {
        let since = time_s / self.stage.clock.dt_s - 1e-9;
        let test = |bounds: &Swept| bounds.overlap(swept).is_some_and(|(_, last)| last >= since);
        let mut near = SmallVec::new();
        self.stage
            .search(&test, &mut |entity| near.extend((self.cast.version(entity) == 0).then_some(entity)));
        self.legs.search(&test, &mut |leg| {
            let other = &self.cast.roles[leg.role];
            if other.version == leg.version && !other.is_pending && !self.convoys.are_together(role, leg.role)
            {
                near.push(other.actor.entity);
            }
        });
        near
    }

    fn look_at(&mut self, role: usize, entity: Entity, time_s: f64) {
        let other_role = self.cast.find(entity);
        if [Some(role), other_role].into_iter().flatten().any(|role| self.cast.roles[role].is_gone) {
            return;
        }
        let is_exact =
            [Some(role), other_role].into_iter().flatten().all(|role| self.cast.care(role) == Care::Exact);
        let other = self.actor(entity);
        let pairing = Pairing::new(&self.cast.roles[role].actor, &other, self.stage.clock);
        if let Some(hit) = self.stage.predict(&pairing, time_s, is_exact, || self.bond(&pairing)) {
            self.queue
                .push(Reverse(Hit { versions: hit.entities.map(|entity| self.cast.version(entity)), ..hit }));
        }
    }
}
