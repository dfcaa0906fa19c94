//! Planning handoffs: which bodies go to another node, and to which.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use stigma_protocol::{BodyId, PlayerId};

use super::Shard;
use super::closed_border::STOPPING_TICKS;
use super::colocation::Colocation;
use super::encounters::{Traveller, meetings};
use super::exporter::{GhostExporter, SETTLING_S};
use super::map::NodeSet;
use super::queueing::Queues;
use super::strays::HYSTERESIS_MM;
use crate::base::NodeId;
use crate::physics::body::{BodyPair, Mobility, Residency};
use crate::universe::Universe;

/// A body is slow if it crosses no more than one of this many parts of the margin within the horizon.
const DRIFT_MARGIN_PARTS: i64 = 64;
/// How often a plan is made again, with the bodies beside those that leave. In a crowd that would have no end.
const REPLANS_MAX: usize = 2;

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

/// Which bodies a plan moves. Each has those of the ones before it too.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Scope {
    Queues,
    Meetings,
    Strays,
}

#[derive(Clone, Copy)]
struct Destination {
    node: NodeId,
    /// The ghost that they go to meet, if they may follow it beyond its node's margin.
    followed: Option<BodyId>,
}

/// Why a body does not go with its group.
#[derive(Clone, Copy, PartialEq)]
enum StayReason {
    /// It would be astray there.
    Margin,
    /// It is about to meet one that stays.
    Meeting,
}

impl GhostExporter {
    /// What should go now to the nodes that are `open`: all that must meet a body there, and all that has strayed
    /// into their regions.
    pub fn plan(&self, universe: &Universe, open: NodeSet) -> Vec<Migration> {
        self.plan_all(universe, open, self.find_queues(universe), Scope::Strays)
    }

    /// What should go to a node as its border opens: all that must meet a body there, or that a wall has swept past one. Strays stay,
    /// since they may have to meet those of a third node which is yet to be heard.
    pub fn plan_opening(&self, universe: &Universe, node: NodeId) -> Vec<Migration> {
        let mut queues = self.find_queues(universe);
        queues.stopped.extend(Shard::of(universe).swept_past(node).map(|id| (id, node)));
        self.plan_all(universe, NodeSet::from_iter([node]), queues, Scope::Meetings)
    }

    fn plan_all(&self, universe: &Universe, open: NodeSet, queues: Queues, scope: Scope) -> Vec<Migration> {
        let mut bystanders = BTreeSet::new();
        let mut migrations = self.plan_with(universe, open, &queues, &bystanders, scope);
        // One that leaves from the edge of what is surveyed must take along those beyond it that it is about to hit.
        for _ in 0..REPLANS_MAX {
            let (count, leaving) = (bystanders.len(), migrations.iter().flat_map(|it| &it.bodies));
            bystanders.extend(self.survey.bystanders(universe, &self.borders, leaving));
            if bystanders.len() == count {
                break;
            }
            migrations = self.plan_with(universe, open, &queues, &bystanders, scope);
        }
        migrations
    }

    /// What must join a queue before the next step, when a border has just closed or bodies have just arrived.
    pub fn plan_queues(&self, universe: &Universe, open: NodeSet) -> Vec<Migration> {
        let queues = self.find_queues(universe);
        if queues.stopped.is_empty() {
            return Vec::new();
        }
        self.plan_with(universe, open, &queues, &BTreeSet::new(), Scope::Queues)
    }

    fn plan_with(
        &self,
        universe: &Universe,
        open: NodeSet,
        Queues { stopped, enclosures }: &Queues,
        bystanders: &BTreeSet<BodyId>,
        scope: Scope,
    ) -> Vec<Migration> {
        let (mut outsiders, pairs) = self.find_crossings(universe, bystanders);
        outsiders.retain(|_| scope == Scope::Strays);
        outsiders.extend(stopped.keys());
        let ghost_hits =
            universe.shard.ghost_hits().iter().filter(|it| {
                universe.store().is_own(it.body) && Shard::of(universe).node_of(it.ghost).is_some()
            });
        if outsiders.is_empty() && pairs.is_empty() && universe.shard.ghost_hits().is_empty() {
            return Vec::new();
        }
        let mut ties = Colocation::of(universe);
        enclosures.iter().for_each(|&[one, other]| ties.link(BodyPair::of(one, other)));
        let (mut colocation, mut encounters) = (ties.clone(), Encounters::default());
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
            let parts = ties.parts(universe, &group);
            let usual = (scope >= Scope::Meetings).then(|| {
                let destination = self.destination(universe, &group, &parts, &encounters, &waiting);
                (destination, self.may_stray_here(universe, &parts))
            });
            let stayers = usual
                .and_then(|it| it.0)
                .map(|to| self.stayers(universe, &parts, &encounters, to))
                .unwrap_or_default();
            let mut receivers = NodeSet::default();
            for part in parts {
                let queue = part.iter().find_map(|id| stopped.get(id).copied());
                let to = queue.or_else(|| {
                    let (destination, may_stray) = usual?;
                    let is_waiting = || part.iter().any(|id| waiting.contains_key(id));
                    let goes_along =
                        stayers.get(&part[0]).is_none_or(|&it| it == StayReason::Meeting && is_waiting());
                    self.destination_of_part(
                        universe,
                        &part,
                        destination.filter(|_| goes_along).map(|it| it.node),
                        may_stray,
                    )
                });
                if let Some(to) = to.filter(|&to| open.has(to)) {
                    let migration = migrations.entry(to).or_insert(Migration { to, ..Migration::default() });
                    migration.near.extend(part.iter().filter_map(|id| encounters.get(id)).flatten());
                    migration.bodies.extend(part);
                    receivers.set(to, true);
                }
            }
            // The parts that stay behind are in the way too.
            receivers.iter().for_each(|to| _ = migrations.entry(to).and_modify(|it| it.near.extend(&group)));
        }
        migrations.into_values().map(Migration::sorted).collect()
    }

    /// Our bodies that are not wholly inside our region, and the pairs with a body of ours that may meet near a border.
    fn find_crossings(
        &self,
        universe: &Universe,
        bystanders: &BTreeSet<BodyId>,
    ) -> (Vec<BodyId>, Vec<BodyPair>) {
        let (store, ticks) = (universe.store(), self.borders.horizon_ticks);
        let is_any_closed = universe.shard.reservations.is_any_closed();
        let mut ids = if is_any_closed { self.near_borders(universe) } else { self.survey.candidates() };
        ids.extend(bystanders);
        let near = Traveller::all(universe, ids, ticks);
        // Slow bodies that only drift across go together at the start of a round, since each parcel costs two syncs.
        let may_wait = self.survey.is_mid_round(universe.tick()) && !is_any_closed;
        let is_pressing = |it: &&Traveller| {
            !may_wait || it.path.travel_mm() > self.borders.map.margin_mm() / DRIFT_MARGIN_PARTS
        };
        let outsiders = self.borders.outsiders(universe, near.iter().filter(is_pressing)).collect();
        let mut pairs = meetings(universe, &near, ticks);
        pairs.retain(|pair| store.is_own(pair.0) || store.is_own(pair.1));
        (outsiders, pairs)
    }

    /// Where a group of bodies that may meet each other should go.
    fn destination(
        &self,
        universe: &Universe,
        group: &[BodyId],
        parts: &[Vec<BodyId>],
        encounters: &Encounters,
        waiting: &FxHashMap<BodyId, BodyId>,
    ) -> Option<Destination> {
        let (bodies, now) = (universe.store().reader(), universe.tick());
        let (shard, borders) = (Shard::of(universe), &self.borders);
        let is_contest = |&(ours, theirs): &(BodyId, BodyId)| {
            let [ours, theirs] = [ours, theirs].map(|id| bodies.get(universe.store().entity(id)).props);
            theirs.residency == Residency::Ghost && ours.must_share_node_with(theirs, universe.settings())
        };
        let met = group
            .iter()
            .flat_map(|&ours| encounters.get(&ours).into_iter().flatten().map(move |&it| (ours, it)));
        let mut met = met.filter(is_contest);
        let arrivals = group.iter().filter_map(|id| self.arrivals.get(id));
        let (arrived_tick, until_tick) =
            arrivals.fold((0, 0), |all, it| (all.0.max(it.arrived_tick), all.1.max(it.until_tick)));
        let lead = || borders.whereabouts(universe, shard.lead_of(group).id());
        if !borders.map.has(borders.node) {
            // Nothing comes to a node that has no region, and nothing stays.
            let rival = met.find_map(|(_, theirs)| shard.node_of(theirs).filter(|&it| borders.map.has(it)));
            let settled_tick = arrived_tick + SETTLING_S * u64::from(universe.settings().tick_rate.hz());
            let home = || borders.map.owner(lead().now_mm);
            let node = rival.or((until_tick.min(settled_tick) <= now).then(home))?;
            return Some(Destination { node, followed: None });
        }

        let ranks = met.flat_map(|(ours, theirs)| [(ours, theirs), (theirs, ours)]);
        let highest = ranks.map(|(id, other)| (borders.is_pinned(universe, id, other), shard.rank(id))).max();
        // One that has come from beyond a closed border will be handed to this node, and pushes all together until then.
        let is_due_here = |id: BodyId| {
            shard.node_of(id).is_some_and(|it| shard.is_closed_to(it))
                && borders.map.owner(borders.whereabouts(universe, id).now_mm) == borders.node
        };
        let awaited = group.iter().filter_map(|id| waiting.get(id)).find(|&&it| !is_due_here(it));
        if highest.is_some() || awaited.is_some() {
            let to = |id, is_followed: bool| {
                Some(Destination { node: shard.node_of(id)?, followed: is_followed.then_some(id) })
            };
            // A body that waits at a ghost goes to it whatever their ranks, since the other node cannot see
            // that it waits. But two that have just changed places must not do so again.
            let awaited = awaited.filter(|_| arrived_tick + borders.horizon_ticks <= now);
            return highest
                .and_then(|(_, it)| {
                    to(it.body, awaited == Some(&it.body) || borders.is_outpost(universe, it.body))
                })
                .or_else(|| to(*awaited?, true));
        }
        let lead = lead();
        let is_out = !borders.map.region(borders.node).grown(lead.hysteresis_mm).has(lead.place_mm());
        let node = borders.map.owner(lead.place_mm());
        // It first meets what is in its way here and cannot go along.
        let can_all_go = || {
            parts.iter().all(|part| {
                !borders.is_astray(node, &borders.whereabouts(universe, shard.lead_of(part).id()))
            })
        };
        (is_out && (until_tick <= now || lead.ahead_mm.is_some()) && can_all_go())
            .then_some(Destination { node, followed: None })
    }

    /// Whether a group has a reason to be beyond this node's margin.
    fn may_stray_here(&self, universe: &Universe, parts: &[Vec<BodyId>]) -> bool {
        let is_reason = |part: &Vec<BodyId>| {
            let lead = self.borders.whereabouts(universe, Shard::of(universe).lead_of(part).id());
            part.iter().any(|id| self.arrivals.get(id).is_some_and(|it| it.is_ordered))
                || (!self.borders.is_astray(self.borders.node, &lead)
                    && part.iter().any(|&id| self.borders.is_outpost(universe, id)))
        };
        !self.borders.map.has(self.borders.node) || parts.iter().any(is_reason)
    }

    /// The bodies of a group that do not go `to` where the rest do.
    fn stayers(
        &self,
        universe: &Universe,
        parts: &[Vec<BodyId>],
        encounters: &Encounters,
        to: Destination,
    ) -> FxHashMap<BodyId, StayReason> {
        let borders = &self.borders;
        let would_be_astray = |part: &&Vec<BodyId>| {
            let lead = Shard::of(universe).lead_of(part);
            let place = borders.whereabouts(universe, lead.id());
            // Others count on finding a wall where its node knows it to be, so it strays only for a meeting of its own.
            let is_wall =
                lead.mobility() != Mobility::Dynamic || place.hysteresis_mm > borders.map.margin_mm();
            let meets =
                |ghost| part.iter().filter_map(|id| encounters.get(id)).flatten().any(|&it| it == ghost);
            let may_stray = to.followed.is_some_and(|ghost| !is_wall || meets(ghost));
            borders.map.has(borders.node) && !may_stray && borders.is_astray(to.node, &place)
        };
        let astray = parts.iter().filter(would_be_astray).flatten();
        let mut stayers: FxHashMap<_, _> = astray.map(|&id| (id, StayReason::Margin)).collect();
        if stayers.is_empty() || parts.len() == 1 {
            return stayers;
        }
        let mut soon = Colocation::default();
        let travellers = Traveller::all(universe, parts.concat(), STOPPING_TICKS);
        meetings(universe, &travellers, STOPPING_TICKS).into_iter().for_each(|pair| soon.link(pair));
        parts.iter().flat_map(|it| it.windows(2)).for_each(|it| soon.link(BodyPair::of(it[0], it[1])));
        for id in soon.parts(universe, &Vec::from_iter(stayers.keys().copied())).into_iter().flatten() {
            stayers.entry(id).or_insert(StayReason::Meeting);
        }
        stayers
    }

    /// Where bodies that are tied together go. That is `with_group`, unless they must go home.
    fn destination_of_part(
        &self,
        universe: &Universe,
        part: &[BodyId],
        with_group: Option<NodeId>,
        may_stray_here: bool,
    ) -> Option<NodeId> {
        let (borders, id) = (&self.borders, Shard::of(universe).lead_of(part).id());
        let lead = borders.whereabouts(universe, id);
        let [home, next_home] = [lead.now_mm, lead.place_mm()].map(|it| borders.map.owner(it));
        let is_out = !borders.map.has(borders.node)
            || !borders.map.region(borders.node).grown(HYSTERESIS_MM).has(lead.now_mm);
        if self.is_shut_out_of(universe, id, home) && is_out && next_home != borders.node {
            return Some(home);
        }
        let is_lost = !may_stray_here && borders.is_astray(borders.node, &lead);
        with_group.or(is_lost.then_some(next_home))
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
        let held: Vec<_> = self.bodies.iter().copied().filter(|&id| universe.holds(id)).collect();
        let groups = Colocation::of(universe).parts(universe, &held);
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
        self.near.retain(|id| self.bodies.binary_search(id).is_err());
        self
    }
}
