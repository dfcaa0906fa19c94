//! The second half of a tick: solving impacts, and writing the results back.

use glam::DVec2;
use rayon::prelude::*;
use stigma_protocol::BodyId;

use super::PhysicsWorld;
use super::proxies::is_near_edge;
use crate::base::{Event, JointId, JointRemoval, Stats, is_inside_universe};
use crate::physics::body::{BodyProps, BodyReader, Invalidation, MotionState, StoredMotion, ZoneSlot};
use crate::physics::broadphase::ProxyId;
use crate::physics::reaction::Reactions;
use crate::physics::toi;
use crate::physics::toi::{Deflection, MassGain, ToiContext, ToiOutcome};
use crate::physics::zone::{CopiedZone, InertialZone, ZoneMember};

/// All that planning a tick and solving its impacts may change, so that they can be taken back.
pub(crate) struct Rollback {
    zones: Vec<(usize, CopiedZone)>,
    event_count: usize,
    totals: Stats,
}

impl PhysicsWorld {
    pub(crate) fn toi_context<'a>(
        &'a self,
        bodies: &'a BodyReader<'a>,
        reactions: &'a Reactions,
        is_trial: bool,
    ) -> ToiContext<'a> {
        let Self {
            clock, settings, zones, broadphase, overlaps, joints, coupled_giants, unannounced, ..
        } = self;
        ToiContext {
            clock,
            settings,
            bodies,
            store: &self.bodies,
            zones,
            broadphase,
            overlaps,
            joints,
            coupled_giants,
            unannounced,
            sheltered: &self.sheltered,
            reactions,
            is_trial,
        }
    }

    /// Finds and reports the tick's impacts. No body moves until [`integrate`](Self::integrate).
    pub(crate) fn solve_impacts(&mut self, reactions: &Reactions, is_trial: bool) -> ToiOutcome {
        let mut outcome = toi::resolve(&self.toi_context(&self.bodies.reader(), reactions, is_trial));
        self.work.impact_tests += outcome.tests;
        self.totals.impacts += outcome.impacts;
        self.totals.impacts_held += outcome.impacts_held;
        self.totals.zone_faults += outcome.faults;
        self.events.extend(outcome.events.drain(..).map(|it| it.event));
        outcome
    }

    /// Moves everything to the end of the tick, and starts and ends contacts to suit. The caller then despawns
    /// `outcome.removals`, and calls [`merge_masses`](Self::merge_masses).
    pub(crate) fn integrate(&mut self, outcome: &ToiOutcome) {
        self.note_deflected(outcome);
        self.write_back(&outcome.deflections);
        self.clock = self.clock.next();
        self.apply_recoils(&outcome.recoils);
        let gone = outcome.removals.iter().map(|it| self.bodies.entity(it.body)).collect();
        self.update_contacts(&outcome.pairs, &gone);
        self.carry_contact_points(&gone);
        self.bodies.clear_fresh();
        self.break_joints();
        self.end_winding();
    }

    fn note_deflected(&mut self, outcome: &ToiOutcome) {
        self.unannounced.sweep(&self.clock);
        self.sheltered.clear();
        if self.bodies.ghost_count() == 0 {
            return;
        }
        let bodies = self.bodies.reader();
        for Deflection { entity, trajectory } in &outcome.deflections {
            let before_mm_s = trajectory.velocity_mm_s(DVec2::ZERO);
            self.unannounced.note(*bodies.get(*entity).id, before_mm_s, &self.clock);
        }
    }

    /// Writes the state at the end of the tick of every body that was deflected or is in a zone.
    fn write_back(&mut self, deflections: &[Deflection]) {
        let (clock, next) = (&self.clock, self.clock.next());
        let mut view = self.bodies.world_mut().view_mut::<(&mut StoredMotion, Option<&ZoneSlot>, &BodyId)>();
        let is_deflected = |entity| deflections.binary_search_by_key(&entity, |it| it.entity).is_ok();
        let giants =
            std::mem::take(&mut self.coupled_giants).into_iter().filter(|&(entity, _)| !is_deflected(entity));
        let giants = giants.map(|(entity, trajectory)| Deflection { entity, trajectory });
        for Deflection { entity, trajectory } in deflections.iter().copied().chain(giants) {
            let (state, zone_slot, &id) = view.get_mut(entity).expect("no body is removed within a step");
            let Some(zone_slot) = zone_slot else {
                state.set(trajectory.end_state(&state.now(clock), clock));
                self.changes.note_moved(id);
                self.broadphase.invalidate(ProxyId::body(entity), next.tick);
                continue;
            };
            let zone = &mut self.zones[zone_slot.zone as usize];
            let member = &mut zone.members[zone_slot.index as usize];
            member.constrain(trajectory);
            member.is_unconfirmed = true;
            zone.plan.has_unconfirmed = true;
            zone.wake();
            self.broadphase.invalidate(ProxyId::zone(zone_slot.zone as usize), next.tick);
        }

        let mut zones: Vec<&mut InertialZone> = self.zones.iter_mut().map(|(_, zone)| zone).collect();
        let advance = |member: &mut ZoneMember| {
            member.state = if member.is_constrained {
                member.trajectory.end_state(&member.state, clock)
            } else {
                member.state.now(&next)
            };
        };
        zones
            .par_iter_mut()
            .with_min_len(16)
            .for_each(|zone| zone.members.par_iter_mut().with_min_len(512).for_each(advance));
        for member in zones.iter().flat_map(|zone| &zone.members) {
            view.get_mut(member.entity).expect("no body is removed within a step").0.set(member.state);
            self.changes.note_moved(member.id);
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

    /// Gives bodies the mass of those that have merged into them.
    pub(crate) fn merge_masses(&mut self, gains: &[MassGain]) {
        let clock = self.clock;
        for &MassGain { body, gained_kg, shift_m } in gains {
            let props = self.bodies.get_mut::<BodyProps>(self.bodies.entity(body));
            if !props.is_dynamic() {
                // It does not move, so whatever rests on it keeps its contacts.
                props.mass_kg += gained_kg;
                self.changes.note_for_ghosts(body, Invalidation::Nothing);
                self.changes.note_moved(body);
                continue;
            }
            let gain = |state: &mut MotionState, props: &mut BodyProps| {
                state.shift(shift_m, &clock);
                props.mass_kg += gained_kg;
            };
            self.edit_body(body, gain).expect("a body that was removed gains nothing");
        }
    }

    /// The bodies that have passed the edge of the universe, in id order, for the caller to despawn.
    pub(crate) fn find_escaped(&mut self) -> Vec<BodyId> {
        let (bodies, clock, mut escaped) = (&self.bodies, &self.clock, Vec::new());
        self.near_edge.retain(|&id| {
            let position_mm = bodies.get::<StoredMotion>(bodies.entity(id)).now(clock).motion.position_mm;
            escaped.extend((!is_inside_universe(position_mm)).then_some(id));
            is_near_edge(position_mm)
        });
        escaped
    }

    /// Ends a step: its events and changes become readable.
    pub(crate) fn publish(&mut self) {
        self.events.publish();
        self.changes.publish();
        self.zones.publish();
        let started = self.events.published().iter().filter(|event| matches!(event, Event::ContactStart(_)));
        self.totals.contacts += started.count() as u64;
    }

    /// Call it before [`apply_forces`](Self::apply_forces), to be able to go back until
    /// [`integrate`](Self::integrate).
    pub(crate) fn prepare_rollback(&self) -> Rollback {
        let zones = self.zones.iter().map(|(slot, zone)| (slot, zone.copy())).collect();
        Rollback { zones, event_count: self.events.pending().len(), totals: self.totals }
    }

    pub(crate) fn roll_back(&mut self, rollback: Rollback) {
        self.events.truncate(rollback.event_count);
        self.totals = rollback.totals;
        for entity in std::mem::take(&mut self.coupled_giants).into_keys() {
            self.broadphase.invalidate(ProxyId::body(entity), self.clock.tick);
        }
        for (slot, copy) in rollback.zones {
            self.zones[slot] = copy.into_zone(|id| self.bodies.entity(id));
            self.broadphase.invalidate(ProxyId::zone(slot), self.clock.tick);
        }
    }
}
