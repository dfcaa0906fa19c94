//! Which bodies go to another node, and to which.

use std::collections::{BTreeMap, BTreeSet};

use hecs::Entity;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use stigma_protocol::{BodyId, PlayerId, offset_m};

use super::exports::SETTLING_S;
use super::ties::{Path, Ties};
use super::{Frontier, Ghost, NodeId, NodeSet};
use crate::Universe;
use crate::actor::{Bodies, Pair};
use crate::broadphase::{Boxes, Swept};
use crate::matter::Presence;
use crate::state::nearest_mm;

/// A group goes home once its heart is outside the region by this many of its radii, and this much more.
const HYSTERESIS_RADII: i64 = 4;
const HYSTERESIS_MM: i64 = 2000;

/// Bodies and players that are to go to one node together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Move {
    /// Where.
    pub to: NodeId,
    /// In id order, with all that they are tied to.
    pub bodies: Vec<BodyId>,
    /// Other bodies that they may reach on their way.
    pub near: Vec<BodyId>,
    /// Those aboard.
    pub players: Vec<PlayerId>,
}

/// For each of our bodies, the ghosts and the ground that it may soon reach.
type Meetings = FxHashMap<BodyId, SmallVec<[BodyId; 2]>>;

/// Whether two circles meet.
fn come_close(one: &Path, other: &Path) -> bool {
    let start_m = offset_m(other.swept.start.centre_mm(), one.swept.start.centre_mm());
    let travel_m = offset_m(other.swept.end.centre_mm(), one.swept.end.centre_mm()) - start_m;
    let share = (-start_m.dot(travel_m) / travel_m.length_squared().max(1e-12)).clamp(0.0, 1.0);
    (start_m + travel_m * share).length() * 1e3 <= one.radius_mm as f64 + other.radius_mm as f64 + 16.0
}

impl Frontier {
    /// What should go now to the nodes that are `open`: all that must meet a body there, and all that has strayed
    /// into their regions.
    pub fn plan(&self, universe: &Universe, open: NodeSet) -> Vec<Move> {
        let (outsiders, pairs) = self.foresee(universe);
        let stalls = universe
            .sharing
            .stalls
            .iter()
            .filter(|it| universe.entity(it.0).is_ok() && universe.node_of(it.1).is_some());
        if outsiders.is_empty() && pairs.is_empty() && universe.sharing.stalls.is_empty() {
            return Vec::new();
        }
        let (mut ties, mut meetings) = (universe.ties(), Meetings::default());
        for pair in pairs.into_iter().chain(stalls.clone().map(|it| Pair::of(it.0, it.1))) {
            if universe.are_peers([pair.0, pair.1].map(|id| universe.entries[&id].entity)) {
                ties.link(pair);
                continue;
            }
            for (ours, theirs) in
                [(pair.0, pair.1), (pair.1, pair.0)].into_iter().filter(|it| universe.entity(it.0).is_ok())
            {
                meetings.entry(ours).or_default().push(theirs);
            }
        }
        let waiting: FxHashMap<_, _> = stalls.filter(|it| it.2).map(|it| (it.0, it.1)).collect();
        let (mut seen, mut moves) = (FxHashSet::default(), BTreeMap::<NodeId, Move>::new());
        for id in outsiders.into_iter().chain(meetings.keys().copied()).collect::<BTreeSet<_>>() {
            if seen.contains(&id) {
                continue;
            }
            let group = ties.group(universe, id);
            seen.extend(group.iter().copied());
            if group
                .iter()
                .any(|id| self.refusals.get(id).is_some_and(|&until_tick| universe.tick() < until_tick))
            {
                continue;
            }
            if let Some(to) =
                self.destination(universe, &group, &meetings, &waiting).filter(|&to| open.has(to))
            {
                let moved = moves.entry(to).or_insert(Move { to, ..Move::default() });
                moved.near.extend(group.iter().filter_map(|id| meetings.get(id)).flatten());
                moved.bodies.extend(group);
            }
        }
        moves.into_values().map(Move::sorted).collect()
    }

    /// Our bodies that are not wholly inside our region, and the pairs that may meet of which one is not inside its
    /// owner's. Every pair with two owners is such a pair.
    fn foresee(&self, universe: &Universe) -> (Vec<BodyId>, Vec<Pair>) {
        let (bodies, clock) = (Bodies::of(&universe.world), &universe.clock);
        let mut ghosts = universe.world.query::<(Entity, &Ghost)>();
        let ours = self.exports.keys().filter_map(|&id| Some((universe.entity(id).ok()?, self.node)));
        let describe = |(entity, node): (Entity, NodeId)| {
            let parts = bodies.get(entity);
            let path = Path::of(parts.state, parts.matter, self.horizon_ticks, clock);
            (entity, path, !self.map.region(node).swept().holds(&path.swept))
        };
        let all: Vec<_> =
            ours.chain(ghosts.iter().map(|(entity, ghost)| (entity, ghost.node))).map(describe).collect();
        let outside = || all.iter().enumerate().filter(|(_, it)| it.2);
        let is_ours = |entity| !bodies.get(entity).matter.is_ghost();
        let of_all: Boxes<usize> = outside().map(|(at, it)| (it.1.swept, at)).collect();
        let of_ours: Boxes<usize> =
            outside().filter(|(_, it)| is_ours(it.0)).map(|(at, it)| (it.1.swept, at)).collect();
        let mut pairs = Vec::new();
        for (at, (entity, path, is_outside)) in all.iter().enumerate().filter(|_| of_all.len() > 0) {
            // Two ghosts are not our business.
            let tree = if is_ours(*entity) { &of_all } else { &of_ours };
            tree.search(&|it: &Swept| !it.is_apart(&path.swept), &mut |other| {
                if (!is_outside || other < at) && come_close(path, &all[other].1) {
                    let [one, other] = [*entity, all[other].0].map(|entity| bodies.ballistic(entity, clock));
                    pairs.extend((!one.ignores(&other)).then_some(Pair::of(one.id, other.id)));
                }
            });
        }
        let outsiders = outside().map(|(_, it)| bodies.get(it.0)).filter(|parts| !parts.matter.is_ghost());
        (outsiders.map(|parts| *parts.id).collect(), pairs)
    }

    fn destination(
        &self,
        universe: &Universe,
        group: &[BodyId],
        meetings: &Meetings,
        waiting: &FxHashMap<BodyId, BodyId>,
    ) -> Option<NodeId> {
        let (bodies, now) = (Bodies::of(&universe.world), universe.tick());
        let is_contest = |&(ours, theirs): &(BodyId, BodyId)| {
            let [ours, theirs] = [ours, theirs].map(|id| bodies.get(universe.entries[&id].entity).matter);
            theirs.presence == Presence::Ghost && ours.must_share_node_with(theirs, &universe.settings)
        };
        let met = group
            .iter()
            .flat_map(|&ours| meetings.get(&ours).into_iter().flatten().map(move |&it| (ours, it)));
        let mut met = met.filter(is_contest);
        let ranks = met.clone().flat_map(|(ours, theirs)| [ours, theirs]).map(|id| universe.rank(id));
        let arrivals = group.iter().filter_map(|id| self.arrivals.get(id));
        let (arrived_tick, until_tick) = arrivals.fold((0, 0), |all, it| (all.0.max(it.0), all.1.max(it.1)));
        let (highest, awaited) = (ranks.max(), group.iter().find_map(|id| waiting.get(id)));
        if !self.map.has(self.node) {
            // Nothing comes to a node that has no region, and nothing stays.
            let rival = met.find_map(|(_, theirs)| universe.node_of(theirs).filter(|&it| self.map.has(it)));
            let settled_tick = arrived_tick + SETTLING_S * u64::from(universe.settings.tick_rate.hz());
            let home = || self.map.owner(universe.heart_of(group).motion().position_mm);
            return rival.or((until_tick.min(settled_tick) <= now).then(home));
        }
        if highest.is_some() || awaited.is_some() {
            // The other node cannot see that a body waits. But two that have just changed places must not do so again.
            let awaited = awaited.filter(|_| arrived_tick + self.horizon_ticks <= now);
            return highest.and_then(|(.., id)| universe.node_of(id)).or_else(|| universe.node_of(*awaited?));
        }
        let heart = universe.heart_of(group);
        let (motion, radius_mm) = (heart.motion(), heart.shape().bounding_radius_mm());
        let region = self
            .map
            .region(self.node)
            .grown(radius_mm.saturating_mul(HYSTERESIS_RADII).saturating_add(HYSTERESIS_MM));
        // What is fast enough to outrun the margin goes early, and has its way made known to it.
        let travel_m =
            motion.velocity_mm_s.as_dvec2() * (self.horizon_ticks as f64 * universe.clock.dt_s / 1e3);
        let is_fast = travel_m.length() * 1e3 > self.map.margin_mm() as f64;
        let place_mm = if is_fast {
            motion.position_mm.saturating_add(nearest_mm(travel_m))
        } else {
            motion.position_mm
        };
        (!region.has(place_mm) && (until_tick <= now || is_fast)).then(|| self.map.owner(place_mm))
    }

    /// The move of these bodies of ours, with all that they are tied to.
    pub fn move_of(&self, universe: &Universe, bodies: impl IntoIterator<Item = BodyId>, to: NodeId) -> Move {
        universe.ties().move_of(universe, bodies, to)
    }

    /// Our zones that rapier works on and that have not just arrived, costliest first, each with one of its bodies
    /// and a measure of its cost.
    pub fn busy_zones(&self, universe: &Universe) -> Vec<(BodyId, usize)> {
        let zones = universe.zones.iter().map(|(_, zone)| zone);
        let busy =
            zones.filter(|zone| !zone.is_resting() && !self.arrivals.contains_key(&zone.members[0].id));
        let mut all: Vec<_> =
            busy.map(|it| (it.members[0].id, it.members.len() + it.contacts.len())).collect();
        all.sort_unstable_by_key(|&(id, cost)| (std::cmp::Reverse(cost), id));
        all
    }
}

impl Ties {
    pub(super) fn move_of(
        &self,
        universe: &Universe,
        bodies: impl IntoIterator<Item = BodyId>,
        to: NodeId,
    ) -> Move {
        let mut all = BTreeSet::new();
        for id in bodies.into_iter().filter(|&id| universe.entity(id).is_ok()) {
            if !all.contains(&id) {
                all.extend(self.group(universe, id));
            }
        }
        Move { to, bodies: all.into_iter().collect(), ..Move::default() }
    }
}

impl Move {
    /// Two moves that make it up, unless its bodies are all tied together. A player goes with their `ship`.
    pub fn split(&self, universe: &Universe, ship: impl Fn(PlayerId) -> Option<BodyId>) -> Option<[Self; 2]> {
        let (ties, mut seen, mut groups) = (universe.ties(), FxHashSet::default(), Vec::new());
        for &id in self.bodies.iter().filter(|&&id| universe.holds(id)) {
            if !seen.contains(&id) {
                groups.push(ties.group(universe, id));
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
