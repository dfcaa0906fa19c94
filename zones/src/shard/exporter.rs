//! Interest management between nodes: which of this node's bodies the others have ghosts of, and what they
//! must be told.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use stigma_protocol::BodyId;

use super::Shard;
use super::arrive::Arrival;
use super::forecast::Forecast;
use super::map::{NodeSet, RegionMap};
use super::migration::Migration;
use super::update::{BodyUpdate, GhostUpdate};
use crate::base::NodeId;
use crate::physics::body::{ARC_TICKS_MAX, BodyProps, Ghost, Invalidation, StoredMotion};
use crate::physics::broadphase::{Bvh, SweptAabb};
use crate::state::component::Packed;
use crate::universe::Universe;

/// Every body is looked at this often. In between, only those that change are.
const SURVEY_TICKS: u64 = 8;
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
/// A body is exported this many of its radii beyond the margin, so that large ones are seen from afar.
const SIGHT_RADII: i64 = 256;
/// A body that has arrived does not leave again for this long, unless it must meet another.
pub(super) const SETTLING_S: u64 = 1;

/// How long a body that has arrived stays, even outside the region.
#[derive(Clone, Copy)]
pub(super) struct Stay {
    pub arrived_tick: u64,
    pub until_tick: u64,
}

/// Why a body's ghosts may need an update.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    #[default]
    None,
    MayStray,
    Wrong,
}

/// A ghost that is far outside its owner's region, where this node's bodies could meet it unseen.
#[derive(Clone, Copy)]
struct FarGhost {
    node: NodeId,
    /// Its place in `far_ground`, if it is ground.
    ground: Option<usize>,
}

/// Keeps the other nodes' ghosts of this node's bodies right, and plans which bodies go to them. None of it
/// is saved: after a restart the others are told everything afresh.
pub struct GhostExporter {
    pub(super) node: NodeId,
    pub(super) map: RegionMap,
    peers: NodeSet,
    /// How many ticks ahead two bodies are brought together.
    pub(super) horizon_ticks: u64,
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
    /// The ghosts that are or soon will be well outside their owners' regions, with the margin round them.
    far_ghosts: Bvh<FarGhost>,
    /// The properties of the far ghosts that are ground.
    far_ground: Vec<BodyProps>,
    far_ghost_ids: FxHashSet<BodyId>,
    surveyed_tick: Option<u64>,
    /// When the ghosts that may have strayed were last put right.
    renewed_tick: u64,
    is_map_new: bool,
    pub(super) arrivals: FxHashMap<BodyId, Stay>,
    /// The bodies that could not be packed, each with the tick at which it may be tried again.
    pub(super) refusals: FxHashMap<BodyId, u64>,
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
            node,
            peers,
            needs_everything: peers,
            map,
            horizon_ticks,
            exports: FxHashMap::default(),
            sent_components: FxHashMap::default(),
            unsure: FxHashMap::default(),
            adopted: Vec::new(),
            far_ghosts: Bvh::default(),
            far_ground: Vec::new(),
            far_ghost_ids: FxHashSet::default(),
            surveyed_tick: None,
            renewed_tick: universe.tick(),
            is_map_new: false,
            arrivals: FxHashMap::default(),
            refusals: FxHashMap::default(),
        }
    }

    /// Takes other borders, or other nodes.
    pub fn set_map(&mut self, map: &RegionMap, peers: NodeSet) {
        if (&self.map, self.peers) != (map, peers) {
            self.map = map.clone();
            self.peers = peers;
            self.is_map_new = true;
        }
    }

    /// Has the next report to a node tell it everything.
    pub fn resend_all(&mut self, node: NodeId) {
        self.needs_everything.set(node, true);
    }

    /// Notes bodies that have become ours. They stay for at least `stay_ticks`, unless they must meet another.
    pub fn adopt(&mut self, universe: &Universe, arrival: &Arrival, stay_ticks: u64) {
        let (now, hz) = (universe.tick(), u64::from(universe.settings().tick_rate.hz()));
        let mut watchers = arrival.watchers;
        watchers.set(self.node, false);
        for &id in &arrival.bodies {
            self.arrivals.insert(
                id,
                Stay { arrived_tick: now, until_tick: now.saturating_add(stay_ticks.max(SETTLING_S * hz)) },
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
        watchers.chain([self.node]).collect()
    }

    /// Notes bodies that are no longer ours.
    pub fn release(&mut self, migration: &Migration) {
        for id in &migration.bodies {
            self.exports.remove(id);
            self.sent_components.remove(id);
        }
    }

    fn look_ticks(&self) -> u64 {
        SURVEY_TICKS + 2 * self.horizon_ticks
    }

    /// Who needs a ghost of a body.
    #[inline]
    fn watchers(
        &self,
        state: &StoredMotion,
        props: &BodyProps,
        universe: &Universe,
        peers: NodeSet,
    ) -> NodeSet {
        let (path, own) = (
            Forecast::of(state, props, self.look_ticks(), universe.physics.clock()),
            self.map.region(self.node).swept(),
        );
        // A source pulls everywhere, and two bodies that are outside their owners' regions may meet anywhere.
        if props.is_source || !own.holds(&path.swept) {
            return peers;
        }
        let reach =
            path.grown(path.radius_mm.saturating_mul(SIGHT_RADII).saturating_add(self.map.margin_mm()));
        let mut watchers = NodeSet::default();
        if !own.holds(&reach) {
            watchers = peers.iter().filter(|&node| !self.map.region(node).swept().is_apart(&reach)).collect();
        }
        self.far_ghosts.search(
            &|it: &SweptAabb| !it.is_apart(&path.swept),
            &mut |FarGhost { node, ground }| {
                // Ground needs to know nothing of what merely lands on it.
                if ground.is_none_or(|at| !self.far_ground[at].is_ground_for(props, universe.settings())) {
                    watchers.set(node, true);
                }
            },
        );
        watchers
    }

    /// Finds the far ghosts. Returns whether one is new, which cannot wait for the next survey.
    fn find_far_ghosts(&mut self, universe: &Universe) -> bool {
        let (mut query, margin_mm) =
            (universe.ecs().query::<(&BodyId, &StoredMotion, &BodyProps, &Ghost)>(), self.map.margin_mm());
        let (before, mut boxes) = (std::mem::take(&mut self.far_ghost_ids), Vec::new());
        self.far_ground.clear();
        for (&id, state, props, ghost) in query.iter().filter(|(.., ghost)| self.peers.has(ghost.node)) {
            let path = Forecast::of(state, props, self.look_ticks(), universe.physics.clock());
            if !self.map.region(ghost.node).grown(margin_mm / 2).swept().holds(&path.swept) {
                self.far_ghost_ids.insert(id);
                boxes.push((
                    path.grown(margin_mm),
                    FarGhost { node: ghost.node, ground: props.is_ground().then_some(self.far_ground.len()) },
                ));
                self.far_ground.extend(props.is_ground().then(|| props.clone()));
            }
        }
        self.far_ghosts = boxes.into_iter().collect();
        !self.far_ghost_ids.is_subset(&before)
    }

    /// What each of `listeners` must be told to have its ghosts right. Call it after every step.
    pub fn report(&mut self, universe: &mut Universe, listeners: NodeSet) -> BTreeMap<NodeId, GhostUpdate> {
        let (now, mut edited) = (universe.tick(), universe.physics.changes_mut().take_unexported());
        let changed = self.take_changed_components(universe);
        self.adopted.drain(..).chain(changed).for_each(|id| _ = edited.entry(id).or_default());
        let (universe, peers) = (&*universe, self.peers);
        let needs_everything: NodeSet =
            self.needs_everything.iter().filter(|&node| listeners.has(node)).collect();
        needs_everything.iter().for_each(|node| self.needs_everything.set(node, false));
        let is_surveyed = self.find_far_ghosts(universe) | std::mem::take(&mut self.is_map_new)
            || !needs_everything.is_empty()
            || self.surveyed_tick.is_none_or(|tick| tick + SURVEY_TICKS <= now);

        let mut due: FxHashMap<BodyId, Doubt> = edited.keys().map(|&id| (id, Doubt::Wrong)).collect();
        due.extend(
            universe
                .physics
                .changes()
                .moved()
                .chain(universe.physics.changes().appeared())
                .map(|id| (id, Doubt::Wrong)),
        );
        let is_due =
            |ticks: u64| self.surveyed_tick.is_some_and(|tick| is_surveyed && tick / ticks != now / ticks);
        let (is_renewed, is_listed) = (is_due(RENEWAL_TICKS), is_due(FULL_LIST_TICKS));
        if is_surveyed {
            let found = self.survey(universe, peers);
            for (id, may_stray) in found.into_iter().chain(self.exports.keys().map(|&id| (id, false))) {
                let due = due.entry(id).or_default();
                *due = (*due).max(if may_stray && is_renewed { Doubt::MayStray } else { Doubt::None });
            }
            self.renewed_tick = if is_renewed { now } else { self.renewed_tick };
            self.unsure.retain(|_, &mut until| now < until);
            self.arrivals.retain(|_, stay| now < stay.until_tick);
            self.refusals.retain(|_, &mut until| now < until);
            self.surveyed_tick = Some(now);
        }
        let mut due: Vec<_> = due.into_iter().collect();
        due.sort_unstable();

        let mut reports: BTreeMap<_, _> = listeners
            .iter()
            .map(|node| (node, GhostUpdate { tick: now, ..GhostUpdate::default() }))
            .collect();
        for (id, doubt) in due {
            let watchers_of = |entity| {
                self.watchers(&universe.store().get(entity), &universe.store().get(entity), universe, peers)
            };
            let watchers = universe.store().own_entity(id).map(watchers_of).unwrap_or_default();
            let before = if watchers.is_empty() {
                self.sent_components.remove(&id);
                self.exports.remove(&id)
            } else {
                self.exports.insert(id, watchers)
            };
            for (&node, report) in &mut reports {
                let had = before.is_some_and(|before| before.has(node));
                let description = edited
                    .get(&id)
                    .copied()
                    .or((!had || needs_everything.has(node)).then_some(Invalidation::Nothing));
                if !watchers.has(node) {
                    report.dropped.extend(had.then_some(id));
                } else if doubt != Doubt::None || description.is_some() {
                    let update = BodyUpdate::of(universe, id, description).ok();
                    if let Some(sent) = update.as_ref().and_then(|it| it.description.as_ref()) {
                        self.sent_components.insert(id, digest_of(id, &sent.components));
                    }
                    report.bodies.extend(update);
                    self.note_sent(universe, id, doubt == Doubt::Wrong || description.is_some());
                }
            }
        }
        for (&node, report) in
            reports.iter_mut().filter(|&(&node, _)| is_listed || needs_everything.has(node))
        {
            let mut ids: Vec<_> =
                self.exports.iter().filter(|(_, it)| it.has(node)).map(|(id, _)| id.0).collect();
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
    fn may_stray(&self, id: BodyId, motion: &StoredMotion, universe: &Universe) -> bool {
        let Some(ticks) = motion.arc_ticks() else { return motion.is_pushed() };
        let is_unsettled =
            universe.physics.surprised_tick().is_some_and(|tick| ticks.start < tick + ARC_TICKS_MAX);
        ticks.start >= self.renewed_tick
            && (is_unsettled
                || self.unsure.contains_key(&id)
                || ticks.start / REFRESH_TICKS != ticks.end / REFRESH_TICKS)
    }

    /// The bodies that any node needs a ghost of, each with whether those may have strayed.
    fn survey(&self, universe: &Universe, peers: NodeSet) -> Vec<(BodyId, bool)> {
        let mut query = universe.ecs().query::<(&BodyId, &StoredMotion, &BodyProps)>().without::<&Ghost>();
        let batches: Vec<_> = query.iter_batched(8192).collect();
        let needed = |(&id, state, props): (&BodyId, &StoredMotion, &BodyProps)| {
            (!self.watchers(state, props, universe, peers).is_empty())
                .then(|| (id, self.may_stray(id, state, universe)))
        };
        batches.into_par_iter().flat_map_iter(|batch| batch.filter_map(needed)).collect()
    }
}
