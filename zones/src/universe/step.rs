//! One tick, phase by phase.

use hecs::Entity;
use rayon::prelude::*;
use stigma_protocol::BodyId;

use super::share::Upset;
use super::{Universe, tubes};
use crate::actor::Bodies;
use crate::broadphase::Unit;
use crate::flight::Flight;
use crate::impact::{self, Outcome, Stage};
use crate::matter::{Berth, Matter};
use crate::spec::is_inside_universe;
use crate::state::State;
use crate::zone::{Member, Zone};
use crate::{Event, JointId, JointRemoval, Removal};

/// A part of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Applying the tick's commands, and ships' helms.
    Commands,
    /// Finding the gravity and thrust on bodies that are in no zone.
    Forces,
    /// Solving the contacts within each zone.
    Zones,
    /// Finding the bodies that could meet.
    Broadphase,
    /// Playing impacts in order of time.
    Impacts,
    /// Writing the results back, and making, merging and splitting zones.
    Regroup,
}

impl Phase {
    /// All of them, in the order of a step.
    pub const ALL: &[Self] =
        &[Self::Commands, Self::Forces, Self::Zones, Self::Broadphase, Self::Impacts, Self::Regroup];

    /// Its name in lower case, for a label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Commands => "commands",
            Self::Forces => "forces",
            Self::Zones => "zones",
            Self::Broadphase => "broadphase",
            Self::Impacts => "impacts",
            Self::Regroup => "regroup",
        }
    }
}

impl Universe {
    /// Advances one tick, on the current rayon pool.
    pub fn step(&mut self) {
        self.step_observed(&mut |_| {});
    }

    /// Advances one tick, and calls `ended` after each phase. The engine has no clock, so this is
    /// how a caller times it.
    pub fn step_observed(&mut self, ended: &mut dyn FnMut(Phase)) {
        self.plan(ended);
        self.play(ended);
    }

    /// Gives every body the flight that it takes if nothing hits it, and finds those that could meet.
    pub(super) fn plan(&mut self, ended: &mut dyn FnMut(Phase)) {
        self.prepare_step();
        ended(Phase::Commands);
        self.fly(ended);
    }

    /// Applies the tick's commands and helms. Call it once, before any rehearsal.
    #[doc(hidden)]
    pub fn prepare_step(&mut self) {
        self.apply_scheduled();
        self.steer_ships();
        self.split_frayed();
    }

    pub(super) fn fly(&mut self, ended: &mut dyn FnMut(Phase)) {
        self.lookup = Default::default();
        self.place_sources();
        self.push_watched();
        ended(Phase::Forces);
        self.step_zones();
        ended(Phase::Zones);
        self.update_index();
        ended(Phase::Broadphase);
    }

    pub(super) fn play(&mut self, ended: &mut dyn FnMut(Phase)) {
        let outcome = self.play_impacts(false);
        ended(Phase::Impacts);
        self.finish(outcome);
        ended(Phase::Regroup);
    }

    pub(super) fn finish(&mut self, mut outcome: Outcome) {
        self.sharing.stalls = std::mem::take(&mut outcome.stalls);
        self.land(&outcome.flights);
        self.clock = self.clock.next();
        self.draws.clear();
        let gone = outcome.removals.iter().map(|(_, id, _)| self.entries[id].entity).collect();
        self.settle(&outcome.bonds, &gone);
        self.age_fresh();
        self.break_joints();
        self.carry_out(&outcome);
        self.remove_expired();
        self.remove_escaped();
        self.split_frayed();
        self.publish();
        if self.sharing.node.is_some() {
            self.note_waiting_joints();
            if self.clock.tick.is_multiple_of(64) {
                self.forget_idle_players();
            }
        }
    }

    pub(super) fn stage<'a>(&'a self, bodies: &'a Bodies<'a>, is_rehearsal: bool) -> Stage<'a> {
        let Self { clock, settings, zones, index, passages, joints, registry, .. } = self;
        Stage {
            clock,
            settings,
            bodies,
            zones,
            index,
            passages,
            joints,
            reactions: &registry.reactions,
            is_rehearsal,
        }
    }

    pub(super) fn play_impacts(&mut self, is_rehearsal: bool) -> Outcome {
        let mut outcome = impact::resolve(&self.stage(&Bodies::of(&self.world), is_rehearsal));
        self.stats.impacts += outcome.impacts;
        self.stats.impacts_held += outcome.impacts_held;
        self.stats.zone_faults += outcome.faults;
        self.pending.extend(outcome.events.drain(..).map(|(_, _, event)| event));
        outcome
    }

    /// Writes the state at the end of the tick of every body that did not simply fly on.
    fn land(&mut self, deflected: &[(Entity, Flight)]) {
        let (clock, next) = (&self.clock, self.clock.next());
        let mut view = self.world.view_mut::<(&mut State, Option<&Berth>, &BodyId)>();
        for &(entity, flight) in deflected {
            let (state, berth, &id) = view.get_mut(entity).expect("no body is removed within a step");
            let Some(berth) = berth else {
                *state = flight.landed(&state.now(clock), clock);
                self.strays.pending.push(id);
                self.index.invalidate(Unit::body(entity), next.tick);
                continue;
            };
            let zone = &mut self.zones[berth.zone as usize];
            let member = &mut zone.members[berth.index as usize];
            (member.flight, member.is_steered, member.is_doubtful, zone.plan.has_doubts) =
                (flight, true, true, true);
            zone.wake();
            self.index.invalidate(Unit::zone(berth.zone as usize), next.tick);
        }
        let mut zones: Vec<&mut Zone> = self.zones.iter_mut().map(|(_, zone)| zone).collect();
        let land = |member: &mut Member| {
            member.state = if member.is_steered {
                member.flight.landed(&member.state, clock)
            } else {
                member.state.now(&next)
            };
        };
        zones
            .par_iter_mut()
            .with_min_len(16)
            .for_each(|zone| zone.members.par_iter_mut().with_min_len(512).for_each(land));
        for member in zones.iter().flat_map(|zone| &zone.members) {
            *view.get_mut(member.entity).expect("no body is removed within a step").0 = member.state;
            self.strays.pending.push(member.id);
        }
    }

    fn remove_escaped(&mut self) {
        for id in self.near_edge.iter().copied().collect::<Vec<BodyId>>() {
            let (entity, clock) = (self.entries[&id].entity, self.clock);
            let motion = self.engine_mut::<State>(entity).now(&clock).motion;
            if !is_inside_universe(motion.position_mm) {
                self.remove_body(id, entity, Removal::LeftUniverse);
            } else if !tubes::is_near_edge(motion.position_mm) {
                self.near_edge.remove(&id);
            }
        }
    }

    fn break_joints(&mut self) {
        let mut broken: Vec<JointId> =
            self.zones.iter_mut().flat_map(|(_, zone)| zone.plan.broken.drain(..)).collect();
        broken.sort_unstable();
        for id in broken {
            self.remove_joint(id, JointRemoval::Broken).expect("a joint breaks once");
        }
    }

    /// Removes the bodies that reactions took, and gives the mass of those that merged to the others.
    fn carry_out(&mut self, outcome: &Outcome) {
        let clock = self.clock;
        for &(_, id, cause) in &outcome.removals {
            self.remove_body(id, self.entries[&id].entity, cause);
        }
        for &(id, gained_kg, shift_m) in &outcome.gains {
            // What rests on a body that cannot be moved does not notice.
            let matter = self.engine_mut::<Matter>(self.entries[&id].entity);
            if !matter.is_dynamic() {
                matter.mass_kg += gained_kg;
                self.sharing.touch(id, Upset::Nothing);
                self.strays.pending.push(id);
                continue;
            }
            let gain = |state: &mut State, matter: &mut Matter| {
                state.shift(shift_m, &clock);
                matter.mass_kg += gained_kg;
            };
            self.refit(id, gain).expect("a body that was removed gains nothing");
        }
    }

    fn remove_expired(&mut self) {
        while let Some(&(tick, id)) = self.expiries.first()
            && tick <= self.clock.tick
        {
            self.remove_body(id, self.entries[&id].entity, Removal::Expired);
        }
    }

    fn age_fresh(&mut self) {
        let mut view = self.world.view_mut::<&mut Matter>();
        for entity in std::mem::take(&mut self.fresh) {
            if let Some(matter) = view.get_mut(entity) {
                matter.is_fresh = false;
            }
        }
    }

    fn publish(&mut self) {
        if let Some(log) = &mut self.change_log {
            log.note_step(&self.strays.pending, &self.newcomers.pending, &self.pending);
        }
        std::mem::swap(&mut self.events, &mut self.pending);
        self.pending.clear();
        self.remains.publish();
        self.strays.publish();
        self.newcomers.publish();
        self.zone_changes.publish();
        // One crowded tick should not keep its memory for good.
        self.pending.shrink_to(4 * self.events.len() + 1024);
        self.stats.contacts +=
            self.events.iter().filter(|event| matches!(event, Event::ContactStart(_))).count() as u64;
    }
}
