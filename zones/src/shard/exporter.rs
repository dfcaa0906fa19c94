//! Interest management between nodes: which of this node's bodies the others have ghosts of, and what they
//! must be told.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use stigma_protocol::BodyId;

use super::Shard;
use super::arrive::Arrival;
use super::map::{NodeSet, RegionMap};
use super::migration::Migration;
use super::overruns::Overruns;
use super::parcel::Wait;
use super::sight::{Subscribers, Want};
use super::survey::{Borders, Survey};
use super::update::{BodyUpdate, GhostUpdate};
use crate::base::NodeId;
use crate::physics::body::{ARC_TICKS_MAX, Invalidation, StoredMotion};
use crate::state::SightCell;
use crate::state::component::Packed;
use crate::universe::Universe;

/// How often a ghost that is accelerated tick by tick is put right.
const RENEWAL_TICKS: u64 = 32;
/// An arc that is sent with less than this left may end on its way, so the next one is sent too.
const ARC_LEAD_TICKS: u64 = 1024;
/// That goes on for at most this long, for a body whose arcs are all short.
const UNSURE_TICKS: u64 = 4096;
/// What rounding has left of those is put right this rarely.
const REFRESH_TICKS: u64 = 1 << 16;
/// How often a node is sent the list of all the ghosts that it should have, so that it drops any others.
const FULL_LIST_TICKS: u64 = 256;
/// A body that has arrived does not leave again for this long, unless it must meet another.
pub(super) const SETTLING_S: u64 = 1;

/// How long a body that has arrived stays, even outside the region.
#[derive(Clone, Copy)]
pub(super) struct Stay {
    pub arrived_tick: u64,
    pub until_tick: u64,
    /// Whether an operator or the shedding of load has moved it.
    pub is_ordered: bool,
    /// The node that it has come from, if it has waited at its border.
    pub wait: Option<(NodeId, Wait)>,
}

/// Keeps the other nodes' ghosts of this node's bodies right, and plans which bodies go to them. None of it
/// is saved: after a restart the others are told everything afresh.
pub struct GhostExporter {
    pub(super) borders: Borders,
    /// The peers whose bodies are in its lists of ghosts.
    spoken_for: NodeSet,
    pub(super) survey: Survey,
    subscribers: Subscribers,
    /// Who has a ghost of each body.
    pub(super) exports: FxHashMap<BodyId, NodeSet>,
    /// A digest of the components that those ghosts have, so that a value which is written and not changed is not sent.
    sent_components: FxHashMap<BodyId, u64>,
    /// The falling bodies whose next arcs are to be sent, each with the tick until which that holds.
    unsure: FxHashMap<BodyId, u64>,
    /// Bodies that have just arrived, whose ghosts on other nodes may be out of date.
    adopted: Vec<BodyId>,
    /// The nodes that are to be told everything.
    needs_everything: NodeSet,
    /// The bodies to visit, though they have not changed.
    unvisited: Vec<BodyId>,
    /// The exported bodies that have begun new arcs since `renewed_tick`.
    on_new_arcs: FxHashSet<BodyId>,
    listed_tick: u64,
    /// When the ghosts that may have strayed were last put right.
    renewed_tick: u64,
    is_map_new: bool,
    pub(super) arrivals: FxHashMap<BodyId, Stay>,
    /// The bodies that could not be packed, each with the tick at which it may be tried again.
    pub(super) refusals: FxHashMap<BodyId, u64>,
    pub(super) overruns: Overruns,
}

fn digest_of(id: BodyId, components: &[Packed]) -> u64 {
    components.iter().map(|it| it.digest(id.into())).fold(0, u64::wrapping_add)
}

impl GhostExporter {
    /// For a universe that is a node's shard. `horizon_ticks` is how far ahead two bodies are brought
    /// together.
    pub fn new(universe: &mut Universe, map: RegionMap, horizon_ticks: u64) -> Self {
        universe.physics.changes_mut().begin_exporting();
        let node = Shard::of(universe).node().unwrap_or_default();
        let peers = map.nodes().filter(|&other| other != node).collect();
        Self {
            borders: Borders { node, map, peers, horizon_ticks },
            spoken_for: NodeSet::default(),
            survey: Survey::default(),
            subscribers: Subscribers::default(),
            needs_everything: peers,
            exports: FxHashMap::default(),
            sent_components: FxHashMap::default(),
            unsure: FxHashMap::default(),
            adopted: Vec::new(),
            unvisited: Vec::new(),
            on_new_arcs: FxHashSet::default(),
            listed_tick: universe.tick(),
            renewed_tick: universe.tick(),
            is_map_new: true,
            arrivals: FxHashMap::default(),
            refusals: FxHashMap::default(),
            overruns: Overruns::default(),
        }
    }

    /// Takes other borders, or other nodes.
    pub fn set_map(&mut self, map: &RegionMap, peers: NodeSet) {
        if (&self.borders.map, self.borders.peers) != (map, peers) {
            (self.borders.map, self.borders.peers) = (map.clone(), peers);
            self.is_map_new = true;
        }
    }

    /// Changes how far ahead two bodies are brought together.
    pub fn set_horizon(&mut self, ticks: u64) {
        if std::mem::replace(&mut self.borders.horizon_ticks, ticks) != ticks {
            self.survey.drop_shortlist();
        }
    }

    /// Says which peers may not have told the others of the bodies that they were sent. The others still take those to be this
    /// node's, and must keep their ghosts.
    pub fn speak_for(&mut self, spoken_for: NodeSet) {
        self.spoken_for = spoken_for;
    }

    /// Has the next reports to a node include what it wants to see beyond its margin.
    pub fn subscribe(&mut self, universe: &Universe, node: NodeId, wants: &[Want]) {
        wants.iter().for_each(|want| self.subscribers.add(universe, node, want, &mut self.unvisited));
    }

    /// The cells of which a node has all the ghosts, once it has the last report.
    pub fn take_grants(&mut self, node: NodeId) -> Vec<SightCell> {
        self.subscribers.take_grants(node)
    }

    /// Has the next report to a node tell it everything.
    pub fn resend_all(&mut self, node: NodeId) {
        self.needs_everything.set(node, true);
    }

    /// Notes bodies that have become ours. They stay for at least `stay_ticks`, unless they must meet another.
    pub fn adopt(&mut self, universe: &Universe, arrival: &Arrival, stay_ticks: u64) {
        let (now, hz) = (universe.tick(), u64::from(universe.settings().tick_rate.hz()));
        let mut watchers = arrival.watchers;
        watchers.set(self.borders.node, false);
        for &id in &arrival.bodies {
            self.arrivals.insert(
                id,
                Stay {
                    arrived_tick: now,
                    until_tick: now.saturating_add(stay_ticks.max(SETTLING_S * hz)),
                    is_ordered: stay_ticks > 0,
                    wait: arrival.wait,
                },
            );
            self.exports.insert(id, watchers);
            self.adopted.push(id);
        }
    }

    /// Leaves bodies that could not be packed out of its plans until a tick.
    pub fn keep(&mut self, bodies: &[BodyId], until_tick: u64) {
        self.refusals.extend(bodies.iter().map(|&id| (id, until_tick)));
    }

    /// The nodes that have ghosts of any of these bodies, once they have left.
    pub fn watchers_of(&self, migration: &Migration) -> NodeSet {
        let watchers = migration.bodies.iter().filter_map(|id| self.exports.get(id)).flat_map(|it| it.iter());
        watchers.chain([self.borders.node]).collect()
    }

    /// Notes bodies that are no longer ours.
    pub fn release(&mut self, migration: &Migration) {
        for id in &migration.bodies {
            self.exports.remove(id);
            self.sent_components.remove(id);
            self.unvisited.push(*id);
        }
    }

    /// All that may be near a border or a queue, between two reports. Some may be gone, or listed twice.
    pub(super) fn near_borders(&self, universe: &Universe) -> Vec<BodyId> {
        match self.is_map_new {
            true => universe.bodies().map(|it| it.id()).collect(),
            false => [self.survey.at_borders(), self.adopted.clone()].concat(),
        }
    }

    /// Visits the bodies that have changed or whose turn it is. Returns each of this node's that has ghosts or needs
    /// them, with who does, and each that has gone.
    fn visit(&mut self, universe: &Universe, mut due: Vec<BodyId>, is_all: bool) -> Vec<(BodyId, NodeSet)> {
        let (store, reader, now) = (universe.store(), universe.store().reader(), universe.tick());
        let is_surveyed = self.survey.begin(now, is_all);
        self.overruns.renew(universe);
        due.append(&mut self.unvisited);
        due.extend(self.survey.due(universe, is_surveyed));
        if is_surveyed {
            self.subscribers.expire(now, &mut due);
            self.unsure.retain(|_, &mut until| now < until);
            // It may take longer to come from the back of a queue.
            let is_in_closed = |id| {
                let body = universe.body(id).filter(|_| store.is_own(id));
                body.is_some_and(|it| {
                    Shard::of(universe).is_closed_to(self.borders.map.owner(it.position_mm()))
                })
            };
            self.arrivals.retain(|&id, stay| now < stay.until_tick || is_in_closed(id));
            self.refusals.retain(|_, &mut until| now < until);
        }
        if is_all || (is_surveyed && Survey::is_small(universe)) {
            due.extend(store.entries().map(|(id, _)| id).chain(self.exports.keys().copied()));
        }
        due.sort_unstable();
        due.dedup();

        let (mut own, mut found) = (Vec::new(), Vec::new());
        for id in due {
            match store.entry(id) {
                Some(entry) if !entry.is_ghost => {
                    own.push(id);
                    continue;
                }
                Some(entry) => {
                    let owner = Shard::of(universe).node_of(id).unwrap_or_default();
                    self.survey.visit(&reader.get(entry.entity), owner, &self.borders, universe);
                }
                None => self.survey.forget(id),
            }
            found.extend(self.exports.contains_key(&id).then_some((id, NodeSet::default())));
        }
        let by_far_ghosts = self.survey.follow_far_ghosts(universe, &self.borders, is_surveyed);
        if !by_far_ghosts.is_empty() {
            own.extend(by_far_ghosts.into_iter().filter(|&id| store.is_own(id)));
            own.sort_unstable();
            own.dedup();
        }
        for id in own {
            let watchers =
                self.survey.visit(&reader.get(store.entity(id)), self.borders.node, &self.borders, universe);
            let watchers = watchers.union(self.subscribers.of(id));
            found.extend((!watchers.is_empty() || self.exports.contains_key(&id)).then_some((id, watchers)));
        }
        self.survey.end(universe, &self.borders, is_surveyed);
        found
    }

    /// What each of `listeners` must be told to have its ghosts right. Call it after every step.
    pub fn report(&mut self, universe: &mut Universe, listeners: NodeSet) -> BTreeMap<NodeId, GhostUpdate> {
        let (now, mut edited) = (universe.tick(), universe.physics.changes_mut().take_unexported());
        let changed = self.take_changed_components(universe);
        self.adopted.drain(..).chain(changed).for_each(|id| _ = edited.entry(id).or_default());
        let (universe, changes) = (&*universe, universe.physics.changes());
        let needs_everything: NodeSet =
            self.needs_everything.iter().filter(|&node| listeners.has(node)).collect();
        needs_everything.iter().for_each(|node| self.needs_everything.set(node, false));
        let is_all = std::mem::take(&mut self.is_map_new) || !needs_everything.is_empty();

        let wrong: FxHashSet<BodyId> =
            edited.keys().copied().chain(changes.moved()).chain(changes.appeared()).collect();
        self.on_new_arcs.extend(changes.renewed().filter(|id| self.exports.contains_key(id)));
        let is_renewed = self.renewed_tick / RENEWAL_TICKS != now / RENEWAL_TICKS;
        let is_listed =
            std::mem::replace(&mut self.listed_tick, now) / FULL_LIST_TICKS != now / FULL_LIST_TICKS;
        // A forecast allows only for the pull that a body has now, which holds for about one arc.
        let mut due: Vec<BodyId> = wrong.iter().copied().chain(changes.renewed()).collect();
        if is_renewed {
            // Every body that is pushed is restless.
            due.extend(self.on_new_arcs.drain().chain(self.survey.restless()));
        }

        let mut reports: BTreeMap<_, _> = listeners
            .iter()
            .map(|node| (node, GhostUpdate { tick: now, ..GhostUpdate::default() }))
            .collect();
        for (id, watchers) in self.visit(universe, due, is_all) {
            let before = if watchers.is_empty() {
                self.sent_components.remove(&id);
                self.exports.remove(&id)
            } else {
                self.exports.insert(id, watchers)
            };
            let is_wrong = wrong.contains(&id);
            let may_stray = is_renewed && !watchers.is_empty() && self.may_stray(id, universe);
            for (&node, report) in &mut reports {
                let had = before.is_some_and(|before| before.has(node));
                let description = edited
                    .get(&id)
                    .copied()
                    .or((!had || needs_everything.has(node)).then_some(Invalidation::Nothing));
                if !watchers.has(node) {
                    report.dropped.extend(had.then_some(id));
                } else if is_wrong || may_stray || description.is_some() {
                    let update = BodyUpdate::of(universe, id, description).ok();
                    if let Some(sent) = update.as_ref().and_then(|it| it.description.as_ref()) {
                        self.sent_components.insert(id, digest_of(id, &sent.components));
                    }
                    report.bodies.extend(update);
                    self.note_sent(universe, id, is_wrong || description.is_some());
                }
            }
        }
        self.survey.renew_shortlist(universe, &self.borders, wrong);
        self.renewed_tick = if is_renewed { now } else { self.renewed_tick };
        for (&node, report) in
            reports.iter_mut().filter(|&(&node, _)| is_listed || needs_everything.has(node))
        {
            let mut ids: Vec<_> =
                self.exports.iter().filter(|(_, it)| it.has(node)).map(|(id, _)| id.0).collect();
            let spoken_for = self.spoken_for.iter();
            ids.extend(spoken_for.flat_map(|it| Shard::of(universe).ghosts_of(it)).map(|(id, _)| id.0));
            ids.sort_unstable();
            report.full_list =
                Some(ids.iter().scan(0, |last, &id| Some(id - std::mem::replace(last, id))).collect());
        }
        reports
    }

    /// The bodies with ghosts whose components have been written, and are not the bytes that were last sent.
    fn take_changed_components(&self, universe: &mut Universe) -> Vec<BodyId> {
        let mut written =
            universe.component_changes.take_unexported(&universe.registry, universe.physics.bodies());
        written.retain(|id| self.exports.contains_key(id));
        written.sort_unstable();
        written.dedup();
        written.retain(|&id| {
            let packed = universe.entity_ref(id.into()).and_then(|it| universe.registry.pack_all(it));
            packed.is_ok_and(|it| self.sent_components.get(&id) != Some(&digest_of(id, &it)))
        });
        written
    }

    /// Notes whether the arc that has been sent may end before it arrives. `is_news` is false if it is sent only for
    /// that reason.
    fn note_sent(&mut self, universe: &Universe, id: BodyId, is_news: bool) {
        let (now, store) = (universe.tick(), universe.store());
        match store.get::<StoredMotion>(store.entity(id)).arc_ticks() {
            Some(ticks) if ticks.end < now + ARC_LEAD_TICKS => {
                self.unsure.extend(is_news.then_some((id, now + UNSURE_TICKS)))
            }
            _ => drop(self.unsure.remove(&id)),
        }
    }

    /// Whether a body's ghosts may have strayed from it since the last renewal. A ghost renews its arcs by itself, and
    /// gets the same ones as long as both nodes have the sources alike.
    fn may_stray(&self, id: BodyId, universe: &Universe) -> bool {
        let motion = universe.store().motion(universe.store().entity(id));
        let Some(ticks) = motion.arc_ticks() else { return motion.is_pushed() };
        let is_unsettled =
            universe.physics.surprised_tick().is_some_and(|tick| ticks.start < tick + ARC_TICKS_MAX);
        ticks.start >= self.renewed_tick
            && (is_unsettled
                || self.unsure.contains_key(&id)
                || ticks.start / REFRESH_TICKS != ticks.end / REFRESH_TICKS)
    }
}
