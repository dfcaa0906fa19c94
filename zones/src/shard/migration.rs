//! Planning handoffs: which bodies go to another node, and to which.

use std::collections::{BTreeMap, BTreeSet};

use hecs::Entity;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use stigma_protocol::{BodyId, PlayerId};

use super::Shard;
use super::colocation::Colocation;
use super::encounters::foresee;
use super::exporter::{GhostExporter, SETTLING_S};
use super::forecast::Forecast;
use super::map::NodeSet;
use crate::base::NodeId;
use crate::physics::body::{BodyPair, Residency, nearest_mm};
use crate::universe::Universe;

/// A group goes home once its lead body is outside the region by this many of its radii, and this much more.
const HYSTERESIS_RADII: i64 = 4;
const HYSTERESIS_MM: i64 = 2000;

/// How far a body of this radius may be outside its owner's region.
pub(super) fn hysteresis_mm(radius_mm: i64) -> i64 {
    radius_mm.saturating_mul(HYSTERESIS_RADII).saturating_add(HYSTERESIS_MM)
}

/// Bodies and players that are to go to one node together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Migration {
    /// The node that they go to.
    pub to: NodeId,
    /// In id order, with all that must be on the same node as they are.
    pub bodies: Vec<BodyId>,
    /// Other bodies that they may reach on their way.
    pub near: Vec<BodyId>,
    /// The players whose ships they are.
    pub players: Vec<PlayerId>,
}

/// For each of our bodies, the ghosts and the ground that it may soon reach.
type Encounters = FxHashMap<BodyId, SmallVec<[BodyId; 2]>>;

impl GhostExporter {
    /// What should go now to the nodes that are `open`: all that must meet a body there, and all that has strayed
    /// into their regions.
    pub fn plan(&self, universe: &Universe, open: NodeSet) -> Vec<Migration> {
        let (outsiders, pairs) = self.find_crossings(universe);
        let ghost_hits =
            universe.shard.ghost_hits().iter().filter(|it| {
                universe.store().is_own(it.body) && Shard::of(universe).node_of(it.ghost).is_some()
            });
        if outsiders.is_empty() && pairs.is_empty() && universe.shard.ghost_hits().is_empty() {
            return Vec::new();
        }
        let (mut colocation, mut encounters) = (Colocation::of(universe), Encounters::default());
        for pair in pairs.into_iter().chain(ghost_hits.clone().map(|it| BodyPair::of(it.body, it.ghost))) {
            if Shard::of(universe).are_peers([pair.0, pair.1].map(|id| universe.store().entity(id))) {
                colocation.link(pair);
                continue;
            }
            for (ours, theirs) in
                [(pair.0, pair.1), (pair.1, pair.0)].into_iter().filter(|it| universe.store().is_own(it.0))
            {
                encounters.entry(ours).or_default().push(theirs);
            }
        }
        let waiting: FxHashMap<_, _> =
            ghost_hits.filter(|it| it.is_waiting).map(|it| (it.body, it.ghost)).collect();
        let (mut seen, mut migrations) = (FxHashSet::default(), BTreeMap::<NodeId, Migration>::new());
        for id in outsiders.into_iter().chain(encounters.keys().copied()).collect::<BTreeSet<_>>() {
            if seen.contains(&id) {
                continue;
            }
            let group = colocation.group(universe, id);
            seen.extend(group.iter().copied());
            if group
                .iter()
                .any(|id| self.refusals.get(id).is_some_and(|&until_tick| universe.tick() < until_tick))
            {
                continue;
            }
            if let Some(to) =
                self.destination(universe, &group, &encounters, &waiting).filter(|&to| open.has(to))
            {
                let migration = migrations.entry(to).or_insert(Migration { to, ..Migration::default() });
                migration.near.extend(group.iter().filter_map(|id| encounters.get(id)).flatten());
                migration.bodies.extend(group);
            }
        }
        migrations.into_values().map(Migration::sorted).collect()
    }

    /// Our bodies that are not wholly inside our region, and the pairs with a body of ours that may meet near a border.
    fn find_crossings(&self, universe: &Universe) -> (Vec<BodyId>, Vec<BodyPair>) {
        let (store, clock, ticks) = (universe.store(), universe.physics.clock(), self.borders.horizon_ticks);
        let near: Vec<_> =
            self.survey.at_borders().filter_map(|id| Some((id, store.any_entity(id).ok()?))).collect();
        let is_outside = |&&(id, entity): &&(BodyId, Entity)| {
            let path = || Forecast::of(store.motion(entity), &store.get(entity), ticks, clock);
            store.is_own(id) && !self.borders.is_inside(self.borders.node, 0, &path())
        };
        let outsiders = near.iter().filter(is_outside).map(|&(id, _)| id).collect();
        let mut pairs = foresee(universe, near, ticks);
        pairs.retain(|pair| store.is_own(pair.0) || store.is_own(pair.1));
        (outsiders, pairs)
    }

    fn destination(
        &self,
        universe: &Universe,
        group: &[BodyId],
        encounters: &Encounters,
        waiting: &FxHashMap<BodyId, BodyId>,
    ) -> Option<NodeId> {
        let (bodies, now) = (universe.store().reader(), universe.tick());
        let is_contest = |&(ours, theirs): &(BodyId, BodyId)| {
            let [ours, theirs] = [ours, theirs].map(|id| bodies.get(universe.store().entity(id)).props);
            theirs.residency == Residency::Ghost && ours.must_share_node_with(theirs, universe.settings())
        };
        let met = group
            .iter()
            .flat_map(|&ours| encounters.get(&ours).into_iter().flatten().map(move |&it| (ours, it)));
        let mut met = met.filter(is_contest);
        let ranks =
            met.clone().flat_map(|(ours, theirs)| [ours, theirs]).map(|id| Shard::of(universe).rank(id));
        let arrivals = group.iter().filter_map(|id| self.arrivals.get(id));
        let (arrived_tick, until_tick) =
            arrivals.fold((0, 0), |all, it| (all.0.max(it.arrived_tick), all.1.max(it.until_tick)));
        let (highest, awaited) = (ranks.max(), group.iter().find_map(|id| waiting.get(id)));
        if !self.borders.map.has(self.borders.node) {
            // Nothing comes to a node that has no region, and nothing stays.
            let rival = met.find_map(|(_, theirs)| {
                Shard::of(universe).node_of(theirs).filter(|&it| self.borders.map.has(it))
            });
            let settled_tick = arrived_tick + SETTLING_S * u64::from(universe.settings().tick_rate.hz());
            let home = || self.borders.map.owner(Shard::of(universe).lead_of(group).motion().position_mm);
            return rival.or((until_tick.min(settled_tick) <= now).then(home));
        }
        if highest.is_some() || awaited.is_some() {
            // A body that waits at a ghost goes to it whatever their ranks, since the other node cannot see
            // that it waits. But two that have just changed places must not do so again.
            let awaited = awaited.filter(|_| arrived_tick + self.borders.horizon_ticks <= now);
            return highest
                .and_then(|rank| Shard::of(universe).node_of(rank.body))
                .or_else(|| Shard::of(universe).node_of(*awaited?));
        }
        let lead = Shard::of(universe).lead_of(group);
        let (motion, radius_mm) = (lead.motion(), lead.shape().bounding_radius_mm());
        let home = self.borders.map.owner(motion.position_mm);
        if self.absent.has(home)
            && !self.borders.map.region(self.borders.node).grown(HYSTERESIS_MM).has(motion.position_mm)
        {
            return Some(home);
        }
        let region = self.borders.map.region(self.borders.node).grown(hysteresis_mm(radius_mm));
        // A body that is fast enough to outrun the margin goes early, so that it meets what is really in its
        // way.
        let travel_m = motion.velocity_mm_s.as_dvec2()
            * (self.borders.horizon_ticks as f64 * universe.physics.clock().dt_s / 1e3);
        let is_fast = travel_m.length() * 1e3 > self.borders.map.margin_mm() as f64;
        let place_mm = if is_fast {
            motion.position_mm.saturating_add(nearest_mm(travel_m))
        } else {
            motion.position_mm
        };
        (!region.has(place_mm) && (until_tick <= now || is_fast)).then(|| self.borders.map.owner(place_mm))
    }

    /// The migration of these bodies of ours, with all that must go with them.
    pub fn migration_of(
        &self,
        universe: &Universe,
        bodies: impl IntoIterator<Item = BodyId>,
        to: NodeId,
    ) -> Migration {
        Colocation::of(universe).migration_of(universe, bodies, to)
    }

    /// Our zones that rapier works on and that have not just arrived, costliest first, each with one of its bodies
    /// and a measure of its cost.
    pub fn busy_zones(&self, universe: &Universe) -> Vec<(BodyId, usize)> {
        let zones = universe.physics.zones().values();
        let busy =
            zones.filter(|zone| !zone.is_resting() && !self.arrivals.contains_key(&zone.members[0].id));
        let mut all: Vec<_> =
            busy.map(|it| (it.members[0].id, it.members.len() + it.contacts.len())).collect();
        all.sort_unstable_by_key(|&(id, cost)| (std::cmp::Reverse(cost), id));
        all
    }
}

impl Colocation {
    pub(super) fn migration_of(
        &self,
        universe: &Universe,
        bodies: impl IntoIterator<Item = BodyId>,
        to: NodeId,
    ) -> Migration {
        let mut all = BTreeSet::new();
        for id in bodies.into_iter().filter(|&id| universe.store().is_own(id)) {
            if !all.contains(&id) {
                all.extend(self.group(universe, id));
            }
        }
        Migration { to, bodies: all.into_iter().collect(), ..Migration::default() }
    }
}

impl Migration {
    /// Two migrations that make it up, unless its bodies must all go together. A player goes with their
    /// `ship`.
    pub fn split(&self, universe: &Universe, ship: impl Fn(PlayerId) -> Option<BodyId>) -> Option<[Self; 2]> {
        let (colocation, mut seen, mut groups) = (Colocation::of(universe), FxHashSet::default(), Vec::new());
        for &id in self.bodies.iter().filter(|&&id| universe.holds(id)) {
            if !seen.contains(&id) {
                groups.push(colocation.group(universe, id));
                seen.extend(groups[groups.len() - 1].iter().copied());
            }
        }
        let mut first: Vec<_> = groups.iter().take(groups.len() / 2).flatten().copied().collect();
        if first.is_empty() {
            return None;
        }
        first.sort_unstable();
        let is_first = |id: &BodyId| first.binary_search(id).is_ok();
        let rest = self.bodies.iter().copied().filter(|id| !is_first(id)).collect();
        let (aboard, others) =
            self.players.iter().partition(|&&player| ship(player).is_some_and(|it| is_first(&it)));
        Some([(first, aboard), (rest, others)].map(|(bodies, players)| Self {
            to: self.to,
            bodies,
            near: self.near.clone(),
            players,
        }))
    }

    fn sorted(mut self) -> Self {
        self.bodies.sort_unstable();
        self.near.sort_unstable();
        self.near.dedup();
        self
    }
}
