//! Planning handoffs: which bodies go to another node, and to which.

use std::collections::{BTreeMap, BTreeSet};

use hecs::Entity;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use stigma_protocol::{BodyId, PlayerId, offset_m};

use super::Shard;
use super::colocation::Colocation;
use super::exporter::{GhostExporter, SETTLING_S};
use super::forecast::Forecast;
use super::map::NodeSet;
use crate::base::NodeId;
use crate::physics::body::{BodyPair, Ghost, Residency, nearest_mm};
use crate::physics::broadphase::{Bvh, SweptAabb};
use crate::universe::Universe;

/// A group goes home once its lead body is outside the region by this many of its radii, and this much more.
const HYSTERESIS_RADII: i64 = 4;
const HYSTERESIS_MM: i64 = 2000;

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

/// A body that is exported, or a ghost.
struct NearBorder {
    entity: Entity,
    path: Forecast,
    /// Whether its path leaves its owner's region.
    is_outside: bool,
}

/// Whether the circles of two forecasts meet.
fn come_close(one: &Forecast, other: &Forecast) -> bool {
    let start_m = offset_m(other.swept.start.centre_mm(), one.swept.start.centre_mm());
    let travel_m = offset_m(other.swept.end.centre_mm(), one.swept.end.centre_mm()) - start_m;
    let share = (-start_m.dot(travel_m) / travel_m.length_squared().max(1e-12)).clamp(0.0, 1.0);
    (start_m + travel_m * share).length() * 1e3 <= one.radius_mm as f64 + other.radius_mm as f64 + 16.0
}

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

    /// Our bodies that are not wholly inside our region, and the pairs that may meet of which one is not inside its
    /// owner's. Every pair with two owners is such a pair.
    fn find_crossings(&self, universe: &Universe) -> (Vec<BodyId>, Vec<BodyPair>) {
        let (bodies, clock) = (universe.store().reader(), universe.physics.clock());
        let mut ghosts = universe.ecs().query::<(Entity, &Ghost)>();
        let ours =
            self.exports.keys().filter_map(|&id| Some((universe.store().own_entity(id).ok()?, self.node)));
        let describe = |(entity, node): (Entity, NodeId)| {
            let components = bodies.get(entity);
            let path = Forecast::of(components.state, components.props, self.horizon_ticks, clock);
            NearBorder { entity, path, is_outside: !self.map.region(node).swept().holds(&path.swept) }
        };
        let all: Vec<_> =
            ours.chain(ghosts.iter().map(|(entity, ghost)| (entity, ghost.node))).map(describe).collect();
        let outside = || all.iter().enumerate().filter(|(_, it)| it.is_outside);
        let is_ours = |entity| !bodies.get(entity).props.is_ghost();
        let of_all: Bvh<usize> = outside().map(|(at, it)| (it.path.swept, at)).collect();
        let of_ours: Bvh<usize> =
            outside().filter(|(_, it)| is_ours(it.entity)).map(|(at, it)| (it.path.swept, at)).collect();
        let mut pairs = Vec::new();
        for (at, NearBorder { entity, path, is_outside }) in
            all.iter().enumerate().filter(|_| of_all.len() > 0)
        {
            // Two ghosts are their owners' concern.
            let tree = if is_ours(*entity) { &of_all } else { &of_ours };
            tree.search(&|it: &SweptAabb| !it.is_apart(&path.swept), &mut |other| {
                if (!is_outside || other < at) && come_close(path, &all[other].path) {
                    let [one, other] =
                        [*entity, all[other].entity].map(|entity| bodies.ballistic(entity, clock));
                    pairs.extend((!one.ignores(&other)).then_some(BodyPair::of(one.id, other.id)));
                }
            });
        }
        let outsiders =
            outside().map(|(_, it)| bodies.get(it.entity)).filter(|components| !components.props.is_ghost());
        (outsiders.map(|components| *components.id).collect(), pairs)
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
        if !self.map.has(self.node) {
            // Nothing comes to a node that has no region, and nothing stays.
            let rival = met
                .find_map(|(_, theirs)| Shard::of(universe).node_of(theirs).filter(|&it| self.map.has(it)));
            let settled_tick = arrived_tick + SETTLING_S * u64::from(universe.settings().tick_rate.hz());
            let home = || self.map.owner(Shard::of(universe).lead_of(group).motion().position_mm);
            return rival.or((until_tick.min(settled_tick) <= now).then(home));
        }
        if highest.is_some() || awaited.is_some() {
            // A body that waits at a ghost goes to it whatever their ranks, since the other node cannot see
            // that it waits. But two that have just changed places must not do so again.
            let awaited = awaited.filter(|_| arrived_tick + self.horizon_ticks <= now);
            return highest
                .and_then(|rank| Shard::of(universe).node_of(rank.body))
                .or_else(|| Shard::of(universe).node_of(*awaited?));
        }
        let lead = Shard::of(universe).lead_of(group);
        let (motion, radius_mm) = (lead.motion(), lead.shape().bounding_radius_mm());
        let region = self
            .map
            .region(self.node)
            .grown(radius_mm.saturating_mul(HYSTERESIS_RADII).saturating_add(HYSTERESIS_MM));
        // A body that is fast enough to outrun the margin goes early, so that it meets what is really in its
        // way.
        let travel_m = motion.velocity_mm_s.as_dvec2()
            * (self.horizon_ticks as f64 * universe.physics.clock().dt_s / 1e3);
        let is_fast = travel_m.length() * 1e3 > self.map.margin_mm() as f64;
        let place_mm = if is_fast {
            motion.position_mm.saturating_add(nearest_mm(travel_m))
        } else {
            motion.position_mm
        };
        (!region.has(place_mm) && (until_tick <= now || is_fast)).then(|| self.map.owner(place_mm))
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
