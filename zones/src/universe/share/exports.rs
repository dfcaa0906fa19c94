//! Which of a node's bodies the others have ghosts of, and what they must be told.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use stigma_protocol::BodyId;

use super::ties::Path;
use super::{Arrival, Ghost, Ghosts, Map, Move, NodeId, NodeSet, Upset};
use crate::Universe;
use crate::broadphase::{Boxes, Swept};
use crate::matter::Matter;
use crate::state::State;

/// Every body is looked at this often. In between, only those that change are.
const SURVEY_TICKS: u64 = 8;
/// How often a ghost that follows gravity by itself is put right.
const RENEWAL_TICKS: u64 = 32;
const ROLL_TICKS: u64 = 256;
/// A body is told of this many of its radii beyond the margin, so that large ones are seen from afar.
const SIGHT_RADII: i64 = 256;
/// What has arrived does not go home for this long, in seconds.
pub(super) const SETTLING_S: u64 = 1;

/// One node's dealings with the others. None of it is saved: after a restart the others are told everything afresh.
pub struct Frontier {
    pub(super) node: NodeId,
    pub(super) map: Map,
    peers: NodeSet,
    /// How many ticks ahead two bodies are brought together.
    pub(super) horizon_ticks: u64,
    /// Who has a ghost of each body.
    pub(super) exports: FxHashMap<BodyId, NodeSet>,
    /// Bodies that may have changed for all that anyone knows.
    adopted: Vec<BodyId>,
    /// The nodes that are to be told everything.
    forgetful: NodeSet,
    /// The ghosts that are or soon will be well outside their owners' regions, with the margin round them.
    travellers: Boxes<(NodeId, Option<usize>)>,
    /// Those of them that are ground, by the places that they name here.
    giants: Vec<Matter>,
    traveller_ids: FxHashSet<BodyId>,
    surveyed_tick: Option<u64>,
    is_redrawn: bool,
    /// For each body that has arrived, when it did, and until when it stays though it is not at home.
    pub(super) arrivals: FxHashMap<BodyId, (u64, u64)>,
    pub(super) refusals: FxHashMap<BodyId, u64>,
}

impl Frontier {
    /// For a universe that is a node's share.
    pub fn new(universe: &mut Universe, map: Map, horizon_ticks: u64) -> Self {
        universe.sharing.is_watched = true;
        let node = universe.node().unwrap_or_default();
        let peers = map.nodes().filter(|&other| other != node).collect();
        Self {
            node,
            peers,
            forgetful: peers,
            map,
            horizon_ticks,
            exports: FxHashMap::default(),
            adopted: Vec::new(),
            travellers: Boxes::default(),
            giants: Vec::new(),
            traveller_ids: FxHashSet::default(),
            surveyed_tick: None,
            is_redrawn: false,
            arrivals: FxHashMap::default(),
            refusals: FxHashMap::default(),
        }
    }

    /// Takes other borders, or other nodes.
    pub fn redraw(&mut self, map: &Map, peers: NodeSet) {
        if (&self.map, self.peers) != (map, peers) {
            (self.map, self.peers, self.is_redrawn) = (map.clone(), peers, true);
        }
    }

    /// Has the next report to a node tell it everything.
    pub fn tell_afresh(&mut self, node: NodeId) {
        self.forgetful.set(node, true);
    }

    /// Notes bodies that have become ours. They stay for at least `stay_ticks`, unless they must meet another.
    pub fn adopt(&mut self, universe: &Universe, arrival: &Arrival, stay_ticks: u64) {
        let (now, hz) = (universe.tick(), u64::from(universe.settings().tick_rate.hz()));
        let mut watchers = arrival.watchers;
        watchers.set(self.node, false);
        for &id in &arrival.bodies {
            self.arrivals.insert(id, (now, now.saturating_add(stay_ticks.max(SETTLING_S * hz))));
            self.exports.insert(id, watchers);
            self.adopted.push(id);
        }
    }

    /// Leaves bodies that could not be packed out of its plans until a tick.
    pub fn keep(&mut self, bodies: &[BodyId], until_tick: u64) {
        self.refusals.extend(bodies.iter().map(|&id| (id, until_tick)));
    }

    /// The nodes that have ghosts of any of these bodies, once they have left.
    pub fn watchers_of(&self, moved: &Move) -> NodeSet {
        let watchers = moved.bodies.iter().filter_map(|id| self.exports.get(id)).flat_map(|it| it.iter());
        watchers.chain([self.node]).collect()
    }

    /// Notes bodies that are no longer ours.
    pub fn release(&mut self, moved: &Move) {
        moved.bodies.iter().for_each(|id| _ = self.exports.remove(id));
    }

    fn look_ticks(&self) -> u64 {
        SURVEY_TICKS + 2 * self.horizon_ticks
    }

    /// Who needs a ghost of a body.
    #[inline]
    fn watchers(&self, state: &State, matter: &Matter, universe: &Universe, peers: NodeSet) -> NodeSet {
        let (path, own) =
            (Path::of(state, matter, self.look_ticks(), &universe.clock), self.map.region(self.node).swept());
        // Two that are away from home may meet anywhere.
        if matter.is_source || !own.holds(&path.swept) {
            return peers;
        }
        let reach =
            path.grown(path.radius_mm.saturating_mul(SIGHT_RADII).saturating_add(self.map.margin_mm()));
        let mut watchers = NodeSet::default();
        if !own.holds(&reach) {
            watchers = peers.iter().filter(|&node| !self.map.region(node).swept().is_apart(&reach)).collect();
        }
        self.travellers.search(&|it: &Swept| !it.is_apart(&path.swept), &mut |(node, giant)| {
            // Ground needs to know nothing of what merely lands on it.
            if giant.is_none_or(|at| !self.giants[at].is_ground_for(matter, &universe.settings)) {
                watchers.set(node, true);
            }
        });
        watchers
    }

    /// Says whether there is a new one, which cannot wait for the next survey.
    fn find_travellers(&mut self, universe: &Universe) -> bool {
        let (mut query, margin_mm) =
            (universe.world.query::<(&BodyId, &State, &Matter, &Ghost)>(), self.map.margin_mm());
        let (before, mut boxes) = (std::mem::take(&mut self.traveller_ids), Vec::new());
        self.giants.clear();
        for (&id, state, matter, ghost) in query.iter().filter(|(.., ghost)| self.peers.has(ghost.node)) {
            let path = Path::of(state, matter, self.look_ticks(), &universe.clock);
            if !self.map.region(ghost.node).grown(margin_mm / 2).swept().holds(&path.swept) {
                self.traveller_ids.insert(id);
                boxes.push((
                    path.grown(margin_mm),
                    (ghost.node, matter.is_ground().then_some(self.giants.len())),
                ));
                self.giants.extend(matter.is_ground().then(|| matter.clone()));
            }
        }
        self.travellers = boxes.into_iter().collect();
        !self.traveller_ids.is_subset(&before)
    }

    /// What each of `listeners` must be told to have its ghosts right. Call it after every step.
    pub fn report(&mut self, universe: &mut Universe, listeners: NodeSet) -> BTreeMap<NodeId, Ghosts> {
        let (now, mut touched) = (universe.tick(), std::mem::take(&mut universe.sharing.touched));
        self.adopted.drain(..).for_each(|id| _ = touched.entry(id).or_default());
        let (universe, peers) = (&*universe, self.peers);
        let forgetful: NodeSet = self.forgetful.iter().filter(|&node| listeners.has(node)).collect();
        forgetful.iter().for_each(|node| self.forgetful.set(node, false));
        let is_surveyed = self.find_travellers(universe) | std::mem::take(&mut self.is_redrawn)
            || !forgetful.is_empty()
            || self.surveyed_tick.is_none_or(|tick| tick + SURVEY_TICKS <= now);

        // Each body to look at, with whether its ghosts have it wrong.
        let mut due: FxHashMap<BodyId, bool> = touched.keys().map(|&id| (id, true)).collect();
        due.extend(universe.strays.all().chain(universe.newcomers.all()).map(|id| (id, true)));
        let is_due =
            |ticks: u64| self.surveyed_tick.is_some_and(|tick| is_surveyed && tick / ticks != now / ticks);
        let (is_renewed, is_roll_called) = (is_due(RENEWAL_TICKS), is_due(ROLL_TICKS));
        if is_surveyed {
            let found = self.survey(universe, peers);
            for (id, is_pushed) in found.into_iter().chain(self.exports.keys().map(|&id| (id, false))) {
                *due.entry(id).or_default() |= is_pushed && is_renewed;
            }
            self.arrivals.retain(|_, &mut (_, until)| now < until);
            self.refusals.retain(|_, &mut until| now < until);
            self.surveyed_tick = Some(now);
        }
        let mut due: Vec<_> = due.into_iter().collect();
        due.sort_unstable();

        let mut reports: BTreeMap<_, _> =
            listeners.iter().map(|node| (node, Ghosts { tick: now, ..Ghosts::default() })).collect();
        for (id, is_wrong) in due {
            let watchers_of =
                |entity| self.watchers(&universe.read(entity), &universe.read(entity), universe, peers);
            let watchers = universe.entity(id).map(watchers_of).unwrap_or_default();
            let before = if watchers.is_empty() {
                self.exports.remove(&id)
            } else {
                self.exports.insert(id, watchers)
            };
            for (&node, report) in &mut reports {
                let had = before.is_some_and(|before| before.has(node));
                let looks =
                    touched.get(&id).copied().or((!had || forgetful.has(node)).then_some(Upset::Nothing));
                if !watchers.has(node) {
                    report.dropped.extend(had.then_some(id));
                } else if is_wrong || looks.is_some() {
                    report.sightings.extend(universe.sight(id, looks).ok());
                }
            }
        }
        for (&node, report) in reports.iter_mut().filter(|&(&node, _)| is_roll_called || forgetful.has(node))
        {
            let mut ids: Vec<_> =
                self.exports.iter().filter(|(_, it)| it.has(node)).map(|(id, _)| id.0).collect();
            ids.sort_unstable();
            report.roll =
                Some(ids.iter().scan(0, |last, &id| Some(id - std::mem::replace(last, id))).collect());
        }
        reports
    }

    /// The bodies that anyone needs, each with whether it is pushed.
    fn survey(&self, universe: &Universe, peers: NodeSet) -> Vec<(BodyId, bool)> {
        let mut query = universe.world.query::<(&BodyId, &State, &Matter)>().without::<&Ghost>();
        let batches: Vec<_> = query.iter_batched(8192).collect();
        let needed = |(&id, state, matter): (&BodyId, &State, &Matter)| {
            (!self.watchers(state, matter, universe, peers).is_empty()).then_some((id, !state.push.is_zero()))
        };
        batches.into_par_iter().flat_map_iter(|batch| batch.filter_map(needed)).collect()
    }
}
