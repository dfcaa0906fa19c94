//! What the TOI solver reads: every body on its planned trajectory. It also finds the first impact of each
//! pair.

use std::collections::{BTreeMap, BTreeSet};

use hecs::Entity;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::advancement::{Finding, Progress, ToiRule, next_toi};
use super::overlaps::Overlaps;
use super::{Impact, PairState};
use crate::base::{Settings, TickClock};
use crate::physics::body::{
    Aboard, BodyReader, BodyStore, BodyView, Mobility, Reaction, SparesAssembly, Trajectory,
    UnannouncedChanges,
};
use crate::physics::broadphase::{Broadphase, CandidatePair, ProxyId, ProxyOwner, SweptAabb, TickIndex};
use crate::physics::joint::Joints;
use crate::physics::narrowphase::{PairView, TOUCH_M_MAX};
use crate::physics::reaction::Reactions;
use crate::physics::shape::unrotate;
use crate::physics::zone::{InertialZone, ZoneSet};
use stigma_protocol::BodyId;

/// How many candidate pairs are read together.
const SEEDED_AT_ONCE: usize = 64;

pub(crate) struct ToiContext<'a> {
    pub clock: &'a TickClock,
    pub settings: &'a Settings,
    pub bodies: &'a BodyReader<'a>,
    pub store: &'a BodyStore,
    pub zones: &'a ZoneSet,
    pub broadphase: &'a Broadphase,
    pub overlaps: &'a Overlaps,
    pub joints: &'a Joints,
    /// The trajectories of the lone giants that zones have solved with themselves.
    pub coupled_giants: &'a BTreeMap<Entity, Trajectory>,
    pub unannounced: &'a UnannouncedChanges,
    /// The bodies that are inside others, and so meet no dynamic ghost.
    pub sheltered: &'a BTreeSet<BodyId>,
    pub reactions: &'a Reactions,
    /// In a trial step every leg is reported, and no body waits at a ghost.
    pub is_trial: bool,
}

/// First impacts, and how many pairs and gaps were tested to find them.
#[derive(Default)]
pub(super) struct Seeds {
    pub impacts: Vec<Impact>,
    pub tests: u64,
}

impl<'a> ToiContext<'a> {
    /// The body on its planned trajectory: the one from its zone or group, or else a ballistic one.
    #[inline]
    pub(crate) fn view(&self, entity: Entity) -> BodyView<'a> {
        let components = self.bodies.get(entity);
        let trajectory = match components.zone_slot {
            Some(zone_slot) => self.zones.member(*zone_slot).trajectory,
            None if let Some(&planned) = self.coupled_giants.get(&entity) => planned,
            None => Trajectory::ballistic(&components.state.in_tick(self.clock), self.clock),
        };
        components.view_on(entity, trajectory)
    }

    /// Brings bodies into the CPU's cache. Each pass has no branch that depends on what it loads, so their misses overlap.
    pub(super) fn prefetch(&self, entities: impl Iterator<Item = Entity>) {
        let entities: SmallVec<[_; 2 * SEEDED_AT_ONCE]> = entities.collect();
        let rows: SmallVec<[_; 2 * SEEDED_AT_ONCE]> =
            entities.iter().map(|&it| self.bodies.get(it)).collect();
        for row in &rows {
            std::hint::black_box((*row.id, row.state.is_falling(), row.props.mass_kg));
        }
        for row in &rows {
            std::hint::black_box(row.props.shape.reach_m);
        }
    }

    fn zones_of(&self, pair: &PairView) -> impl Iterator<Item = &'a InertialZone> {
        let zones = self.zones;
        let [ours, theirs] = [pair.a, pair.b].map(|view| view.zone_slot.map(|zone_slot| zone_slot.zone));
        ours.into_iter().chain(theirs.filter(|_| theirs != ours)).map(move |slot| &zones[slot as usize])
    }

    /// The state of the pair at the start of the tick.
    pub(super) fn pair_state(&self, pair: &PairView) -> PairState {
        if let Some(contact) = self.zones_of(pair).find_map(|zone| zone.contacts.get(&pair.ids())) {
            if contact.is_buried { PairState::Buried } else { PairState::Touching }
        } else if let Some(overlap) = self.overlaps.get(pair.ids()) {
            PairState::Passing(overlap.end)
        } else {
            PairState::Apart
        }
    }

    pub(super) fn is_in_large_zone(&self, pair: &PairView) -> bool {
        self.zones_of(pair).any(InertialZone::is_large)
    }

    /// What presses on the pair within their zones.
    pub(super) fn load_m_s2(&self, pair: &PairView) -> f64 {
        self.zones_of(pair).map(|zone| zone.plan.load_m_s2).fold(0.0, f64::max)
    }

    /// Searches on for the pair's next impact, at least as far as `horizon_s`. `pair_state` is called only if the bodies
    /// come close.
    #[inline]
    pub(super) fn predict(
        &self,
        pair: &PairView,
        progress: &mut Progress,
        horizon_s: f64,
        is_exact: bool,
        pair_state: impl FnOnce() -> PairState,
    ) -> Finding {
        let Some((rule, window_s)) = self.rule(pair, progress.from_s, is_exact, pair_state) else {
            return Finding::Miss;
        };
        next_toi(pair, &rule, progress, window_s, horizon_s)
    }

    /// What counts as an impact for the pair, and when it could have one.
    #[inline]
    fn rule(
        &self,
        pair: &PairView,
        from_s: f64,
        is_exact: bool,
        pair_state: impl FnOnce() -> PairState,
    ) -> Option<(ToiRule, (f64, f64))> {
        let (a, b) = (pair.a, pair.b);
        if a.ignores(b)
            || (a.props.is_jointed && b.props.is_jointed && self.joints.disables_collision(a.id, b.id))
        {
            return None;
        }
        if a.props.is_ghost() || b.props.is_ghost() {
            let (ours, ghost) = if a.props.is_ghost() { (b.props, a.props) } else { (a.props, b.props) };
            if ours.is_ground_for(ghost, self.settings) {
                return None;
            }
        }
        let window_s = pair.window_s(from_s)?;
        if self.spares(a, b) || self.spares(b, a) {
            return None;
        }
        let (pair_state, is_trigger) = (pair_state(), a.props.is_trigger || b.props.is_trigger);
        let touch_m = match pair_state {
            PairState::Buried | PairState::Passing(_) | PairState::Ignored => return None,
            _ if is_trigger => 0.0,
            PairState::Touching | PairState::Parted => f64::NEG_INFINITY,
            PairState::Apart if a.props.is_fresh || b.props.is_fresh => pair.margins.touch_m,
            PairState::Apart => -2.0 * pair.margins.graze_m,
        };
        let is_elastic = a.props.restitution_with(b.props) > 0.0;
        let rule = ToiRule {
            is_touching: pair_state == PairState::Touching,
            passes_shocks: is_exact && (is_elastic || !self.is_in_large_zone(pair)),
            may_graze: !is_trigger
                && (pair_state == PairState::Touching || a.zone_slot.is_some() || b.zone_slot.is_some()),
            is_apart: pair_state == PairState::Apart,
            touch_m,
            // Nothing pushes such a pair out again within the tick, so it keeps half of its depth in reserve.
            sink_m: pair.margins.depth_m / if is_exact || self.is_in_large_zone(pair) { 1.0 } else { 2.0 },
            load_m_s2: self.load_m_s2(pair),
        };
        Some((rule, window_s))
    }

    #[inline]
    fn carrier_of(&self, view: &BodyView) -> Option<BodyId> {
        (view.props.mobility == Mobility::Kinematic)
            .then(|| self.store.copy::<Aboard>(view.entity))?
            .map(|it| it.carrier)
    }

    /// Whether one body passes through another because of what they are aboard or joined to.
    #[inline]
    fn spares(&self, ours: &BodyView, other: &BodyView) -> bool {
        if let Some(carrier) = self.carrier_of(ours) {
            // Nothing moves a passenger's carrier through it, so it would stop a freighter dead.
            let is_bulky = other.props.mass_kg > ours.props.mass_kg
                && other.props.rare().reaction == Reaction::Bounce
                && !(ours.props.is_trigger || other.props.is_trigger);
            return is_bulky || self.joints.are_joined(carrier, other.id);
        }
        ours.props.rare().parent.is_some_and(|parent| {
            (other.props.is_jointed || other.props.mobility == Mobility::Kinematic)
                && self.store.has::<SparesAssembly>(ours.entity)
                && self.joints.are_joined(parent, self.carrier_of(other).unwrap_or(other.id))
        })
    }

    /// Visits the bodies whose boxes pass `test`, and perhaps some more.
    pub(crate) fn search(
        &self,
        index: &TickIndex,
        test: &impl Fn(&SweptAabb) -> bool,
        visit: &mut impl FnMut(Entity),
    ) {
        index.search(test, &mut |proxy_id| match proxy_id.kind() {
            ProxyOwner::Body(_) => visit(self.broadphase.entity(proxy_id)),
            ProxyOwner::Zone(slot) => self.zones[slot].search(test, &mut |member| visit(member.entity)),
        });
    }

    /// The first impact of every pair that has one, in order of time.
    pub(super) fn seeds(&self) -> Seeds {
        let across = self.broadphase.candidates().par_chunks(SEEDED_AT_ONCE).fold(
            Seeds::default,
            |mut seeds, candidates| {
                let lone = candidates
                    .iter()
                    .flat_map(|it| it.ids)
                    .filter(|it| matches!(it.kind(), ProxyOwner::Body(_)));
                self.prefetch(lone.map(|it| self.broadphase.entity(it)));
                candidates.iter().for_each(|candidate| self.seed_candidate(candidate, &mut seeds));
                seeds
            },
        );
        let fast: Vec<&InertialZone> =
            self.zones.iter().map(|(_, zone)| zone).filter(|zone| zone.plan.may_impact).collect();
        let mut all = Seeds::default();
        let (across, within): (Vec<_>, Vec<_>) =
            (across.collect(), fast.par_iter().map(|zone| self.seed_zone(zone)).collect());
        for mut seeds in across.into_iter().chain(within) {
            all.impacts.append(&mut seeds.impacts);
            all.tests += seeds.tests;
        }
        all.impacts.sort_unstable();
        all
    }

    #[inline]
    fn seed(&self, pair: &PairView, seeds: &mut Seeds) {
        let mut progress = Progress::starting(0.0);
        if let Finding::Hit(toi) =
            self.predict(pair, &mut progress, f64::INFINITY, true, || self.pair_state(pair))
        {
            seeds.impacts.push(Impact::of(pair, toi));
        }
        seeds.tests += 1 + u64::from(progress.steps);
    }

    fn seed_candidate(&self, candidate: &CandidatePair, seeds: &mut Seeds) {
        let lone = |proxy_id: ProxyId| self.view(self.broadphase.entity(proxy_id));
        let [one, other] = candidate.ids;
        match (one.kind(), other.kind()) {
            (ProxyOwner::Body(_), ProxyOwner::Body(_)) => {
                self.seed(&PairView::new(&lone(one), &lone(other), self.clock), seeds)
            }
            (ProxyOwner::Zone(slot), ProxyOwner::Body(_)) => {
                self.seed_against(&self.zones[slot], self.broadphase.entity(other), seeds)
            }
            (ProxyOwner::Body(_), ProxyOwner::Zone(slot)) => {
                self.seed_against(&self.zones[slot], self.broadphase.entity(one), seeds)
            }
            (ProxyOwner::Zone(one), ProxyOwner::Zone(other)) => {
                let (one, other) = (&self.zones[one], &self.zones[other]);
                let (larger, smaller) =
                    if one.members.len() >= other.members.len() { (one, other) } else { (other, one) };
                smaller.search(&|bounds| !bounds.is_apart(&larger.plan.bounds), &mut |member| {
                    self.seed_against(larger, member.entity, seeds);
                });
            }
        }
    }

    fn seed_against(&self, zone: &InertialZone, entity: Entity, seeds: &mut Seeds) {
        if zone.is_parked_on(entity) {
            return;
        }
        let view = self.view(entity);
        let swept = view.trajectory.swept(&view.props.shape, self.clock);
        if view.zone_slot.is_some() || !swept.is_apart(&zone.plan.bounds) {
            let own_zone = view.zone_slot.map(|zone_slot| &self.zones[zone_slot.zone as usize]);
            let (shape, dt_s) = (&view.props.shape, self.clock.dt_s);
            let (direction, swing_rad) =
                (view.trajectory.direction(shape, 0.0), view.trajectory.sweep_rad_s(shape).abs() * dt_s);
            zone.search(&|bounds| !bounds.is_apart(&swept), &mut |member| {
                // A shape's box contains much that is nowhere near its outline, so test against its pieces.
                let (offset_m, travel_m) = view.trajectory.approach_m(&member.trajectory, self.clock);
                let travel_m = travel_m + swing_rad * offset_m.length();
                let range_m = (member.reach_m + travel_m) * (1.0 + 1e-9) + TOUCH_M_MAX;
                let is_near = shape.pieces_near(unrotate(direction, offset_m), range_m).next().is_some();
                if is_near
                    && !(view.props.restitution() == 0.0
                        && zone.has_solved(member, view.id, travel_m + member.motion_bound.swing_m))
                    && !own_zone.is_some_and(|own| own.is_parked_on(member.entity))
                {
                    self.seed(&PairView::new(&view, &self.view(member.entity), self.clock), seeds);
                }
            });
        }
    }

    fn seed_zone(&self, zone: &InertialZone) -> Seeds {
        let mut seeds = Seeds::default();
        zone.fast_pairs(|one, other| {
            let [one, other] = [one, other].map(|index| self.view(zone.members[index].entity));
            let pair = PairView::new(&one, &other, self.clock);
            if !zone.can_solve(&pair, self.settings) {
                self.seed(&pair, &mut seeds);
            }
        });
        seeds
    }
}
