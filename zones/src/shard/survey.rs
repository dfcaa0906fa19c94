//! Which bodies are near a border, found without looking at each in every tick.
//!
//! A *visit* finds who needs a ghost of a body, and whether it may soon meet another node's. A body is visited when it
//! changes or begins an arc, and otherwise by a pass that rolls through all of them. One for which that is too seldom is
//! *watched*, and is visited more often. If even that is too seldom it is also *restless*, and is visited every few ticks.

use rustc_hash::{FxHashMap, FxHashSet};
use stigma_protocol::BodyId;

use super::encounters::Traveller;
use super::forecast::{Forecast, bodies_round};
use super::map::{NodeSet, RegionMap};
use super::shortlist::Shortlist;
use crate::base::NodeId;
use crate::physics::body::{BodyComponents, BodyProps, Ghost};
use crate::physics::broadphase::{Bvh, SweptAabb};
use crate::universe::Universe;

/// How often a restless body is visited.
const SURVEY_TICKS: u64 = 8;
/// How often a watched body is.
const WATCH_TICKS: u64 = 64;
/// How long the rolling pass takes. A body is calm if nothing changes for it in a quarter more than that.
const PASS_TICKS: u64 = 2048;
/// The pass waits until it has this many to visit, or the restless are visited. A few in each tick would find a cold cache.
const PASS_BODIES_MIN: usize = 512;
/// With up to this many bodies, all count as restless.
const FEW_BODIES_MAX: usize = 2048;
/// With up to this many bodies at the borders, all are forecast in every tick.
const FEW_AT_BORDERS_MAX: usize = 64;
/// A body is exported this many of its radii beyond the margin, so that a game knows of large ones from afar.
const SIGHT_RADII: f64 = 256.0;
/// Meetings are looked for within this of a border. Only a body that strays or travels farther has its surroundings searched.
const BAND_MM: i64 = 64_000;

/// How near to its region a body must be for a node to have a ghost of it.
#[inline]
pub(super) fn sight_mm(props: &BodyProps, map: &RegionMap) -> i64 {
    ((props.shape.reach_m * SIGHT_RADII * 1e3) as i64).saturating_add(map.margin_mm())
}

/// The map, as one node has it.
pub(super) struct Borders {
    pub node: NodeId,
    pub map: RegionMap,
    pub peers: NodeSet,
    /// How many ticks ahead two bodies are brought together.
    pub horizon_ticks: u64,
}

impl Borders {
    fn look_ticks(&self) -> u64 {
        SURVEY_TICKS + 2 * self.horizon_ticks
    }

    /// Whether a path keeps this far within a node's region. Below zero, it may leave that by so much.
    #[inline]
    pub(super) fn is_inside(&self, node: NodeId, by_mm: i64, path: &Forecast) -> bool {
        let region = self.map.region(node);
        if by_mm < 0 {
            region.grown(-by_mm).swept().holds(&path.swept())
        } else {
            region.swept().holds(&path.grown(by_mm).swept())
        }
    }

    /// Those of this node's bodies whose paths are not wholly inside its region.
    pub(super) fn outsiders<'a>(
        &self,
        universe: &Universe,
        bodies: impl Iterator<Item = &'a Traveller>,
    ) -> impl Iterator<Item = BodyId> {
        let is_outside =
            |it: &&Traveller| !self.is_inside(self.node, 0, &it.path) && universe.store().is_own(it.id);
        bodies.filter(is_outside).map(|it| it.id)
    }

    /// The nodes within whose margins a body of this node's comes.
    #[inline]
    fn watchers(&self, props: &BodyProps, path: &Forecast) -> NodeSet {
        // A source pulls everywhere, and two bodies that are outside their owners' regions may meet anywhere.
        if props.is_source || !self.is_inside(self.node, 0, path) {
            return self.peers;
        }
        let sight_mm = sight_mm(props, &self.map);
        if self.is_inside(self.node, sight_mm, path) {
            return NodeSet::default();
        }
        let reach = path.grown(sight_mm).swept();
        self.peers.iter().filter(|&node| !self.map.region(node).swept().is_apart(&reach)).collect()
    }
}

/// A ghost that is or soon will be far outside its owner's region, where this node's bodies could meet it unseen.
#[derive(Clone, Copy)]
struct FarGhost {
    node: NodeId,
    /// Its place in `far_ground`, if it is ground.
    ground: Option<usize>,
}

/// Every set here has bodies and ghosts alike.
#[derive(Default)]
pub(super) struct Survey {
    /// The last id that the rolling pass has reached, and when.
    passed: (u64, u64),
    surveyed_tick: Option<u64>,
    watched_tick: u64,
    watched: FxHashSet<BodyId>,
    restless: FxHashSet<BodyId>,
    /// Those in the band along their owners' borders or beyond it, and those that travel farther than it is wide.
    near: FxHashSet<BodyId>,
    /// Those of them that could meet something outside the band, each with the way whose surroundings have been searched.
    roaming: FxHashMap<BodyId, Forecast>,
    /// What lies round those ways.
    round_roaming: FxHashSet<BodyId>,
    far: FxHashSet<BodyId>,
    /// The far ghosts, with the margin round them.
    far_ghosts: Bvh<FarGhost>,
    far_ground: Vec<BodyProps>,
    /// The ways and the far ghosts whose surroundings are yet to be searched.
    new_ways: Vec<Forecast>,
    newly_far: Vec<BodyId>,
    /// It lasts until the restless are next visited.
    shortlist: Option<Shortlist>,
}

/// Puts an id in a set or takes it out. Returns whether it is new there.
fn set(ids: &mut FxHashSet<BodyId>, id: BodyId, is_in: bool) -> bool {
    if !is_in {
        ids.remove(&id);
    }
    is_in && ids.insert(id)
}

fn paths<'a>(
    universe: &Universe,
    ids: impl Iterator<Item = &'a BodyId>,
    ticks: u64,
) -> impl Iterator<Item = Forecast> {
    Traveller::all(universe, ids.copied().collect(), ticks).into_iter().map(|it| it.path)
}

impl Survey {
    /// Whether the restless are to be visited now. Call it once before each round of visits.
    pub(super) fn begin(&mut self, now: u64, is_forced: bool) -> bool {
        let is_due = is_forced || self.surveyed_tick.is_none_or(|tick| tick + SURVEY_TICKS <= now);
        if is_due {
            (self.surveyed_tick, self.shortlist) = (Some(now), None);
        }
        is_due
    }

    pub(super) fn is_small(universe: &Universe) -> bool {
        universe.store().count() <= FEW_BODIES_MAX
    }

    /// The bodies whose turn it is, though they have not changed.
    pub(super) fn due(&mut self, universe: &Universe, is_surveyed: bool) -> Vec<BodyId> {
        let (store, now) = (universe.store(), universe.tick());
        let quota = store.count().div_ceil(PASS_TICKS as usize)
            * now.saturating_sub(self.passed.1).min(PASS_TICKS) as usize;
        if !is_surveyed && quota < PASS_BODIES_MIN && !Self::is_small(universe) {
            return Vec::new();
        }
        let ids = store.entries_after(self.passed.0).chain(store.entries()).map(|(id, _)| id);
        let mut due: Vec<BodyId> = ids.take(quota).collect();
        self.passed = (due.last().map_or(self.passed.0, |id| id.0), now);
        if is_surveyed && self.watched_tick + WATCH_TICKS <= now {
            self.watched_tick = now;
            due.extend(&self.watched);
        } else if is_surveyed {
            due.extend(&self.restless);
        }
        due
    }

    pub(super) fn restless(&self) -> impl Iterator<Item = BodyId> {
        self.restless.iter().copied()
    }

    pub(super) fn forget(&mut self, id: BodyId) {
        for ids in [&mut self.watched, &mut self.restless, &mut self.near, &mut self.far] {
            ids.remove(&id);
        }
        self.roaming.remove(&id);
    }

    /// Has the surroundings of a roaming body searched, unless its `next` way is within one that has been. It leaves that when it is
    /// deflected or delayed.
    fn follow_roaming(&mut self, id: BodyId, next: &Forecast, soon: Forecast) {
        if !self.roaming.get(&id).is_some_and(|searched| searched.grown(BAND_MM / 2).holds(next)) {
            self.roaming.insert(id, soon);
            self.new_ways.push(soon);
        }
    }

    /// Visits a body, or a ghost of `owner`'s. Returns who needs a ghost of it, if it is this node's.
    #[inline]
    pub(super) fn visit(
        &mut self,
        body: &BodyComponents,
        owner: NodeId,
        borders: &Borders,
        universe: &Universe,
    ) -> NodeSet {
        let (id, props, clock) = (*body.id, body.props, universe.physics.clock());
        let watchers =
            |path| if owner == borders.node { borders.watchers(props, path) } else { NodeSet::default() };
        let ticks =
            [0, WATCH_TICKS + SURVEY_TICKS, PASS_TICKS * 5 / 4].map(|more| borders.look_ticks() + more);
        let [soon, next, later] = Forecast::each(body.state, props, ticks, clock);
        let needed_by = watchers(&soon);

        let is_fast = soon.travel_mm() > BAND_MM && (props.is_ghost() || !needed_by.is_empty());
        let is_near = is_fast || !borders.is_inside(owner, BAND_MM, &soon);
        // One that is in the band is forecast with the others there, and needs no visit until it may cross.
        let is_calm_along = |path| {
            !(is_fast || body.state.is_pushed())
                && borders.is_inside(owner, if is_near { 0 } else { BAND_MM }, path)
                && watchers(path) == needed_by
        };
        let is_calm = !is_near && is_calm_along(&later);
        // A calm body is in no other set.
        if !is_calm || self.watched.contains(&id) {
            let is_far = props.is_ghost() && !borders.is_inside(owner, -borders.map.margin_mm() / 2, &soon);
            set(&mut self.watched, id, !is_calm);
            set(&mut self.restless, id, !(is_calm || is_calm_along(&next)));
            set(&mut self.near, id, is_near);
            if is_fast || !borders.is_inside(owner, -BAND_MM, &soon) {
                self.follow_roaming(id, &Forecast::of(body.state, props, borders.horizon_ticks, clock), soon);
            } else {
                self.roaming.remove(&id);
            }
            self.newly_far.extend(set(&mut self.far, id, is_far).then_some(id));
        }

        let mut needed_by = needed_by;
        if owner == borders.node && self.far_ghosts.len() > 0 {
            let swept = soon.swept();
            self.far_ghosts.search(
                &|it: &SweptAabb| !it.is_apart(&swept),
                &mut |FarGhost { node, ground }| {
                    // Ground needs to know nothing of what merely lands on it.
                    if ground.is_none_or(|at| !self.far_ground[at].is_ground_for(props, universe.settings()))
                    {
                        needed_by.set(node, true);
                    }
                },
            );
        }
        needed_by
    }

    /// Call it when the ghosts have been visited, and before this node's bodies are. Returns those that the far ghosts make due.
    pub(super) fn follow_far_ghosts(
        &mut self,
        universe: &Universe,
        borders: &Borders,
        is_surveyed: bool,
    ) -> Vec<BodyId> {
        let (store, margin_mm, ticks) = (universe.store(), borders.map.margin_mm(), borders.look_ticks());
        self.far_ground.clear();
        let mut far = Vec::new();
        for entity in self.far.iter().filter_map(|&id| store.any_entity(id).ok()) {
            let Some(Ghost { node, .. }) =
                store.copy::<Ghost>(entity).filter(|it| borders.peers.has(it.node))
            else {
                continue;
            };
            let props = store.get::<BodyProps>(entity);
            let path = Forecast::of(store.motion(entity), &props, ticks, universe.physics.clock());
            far.push((
                path.grown(margin_mm).swept(),
                FarGhost { node, ground: props.is_ground().then_some(self.far_ground.len()) },
            ));
            self.far_ground.extend(props.is_ground().then(|| BodyProps::clone(&props)));
        }
        self.far_ghosts = far.into_iter().collect();

        let new = std::mem::take(&mut self.newly_far);
        if Self::is_small(universe) {
            return store
                .entries()
                .map(|(id, _)| id)
                .take(if new.is_empty() { 0 } else { usize::MAX })
                .collect();
        }
        let asked = new.iter().chain(is_surveyed.then_some(&self.far).into_iter().flatten());
        bodies_round(universe, paths(universe, asked, ticks), 2 * margin_mm).into_iter().collect()
    }

    /// Call it when all visits are made.
    pub(super) fn end(&mut self, universe: &Universe, borders: &Borders, is_surveyed: bool) {
        let mut ways = std::mem::take(&mut self.new_ways);
        if is_surveyed {
            self.round_roaming.clear();
            let all = Traveller::all(universe, self.roaming.keys().copied().collect(), borders.look_ticks());
            self.roaming = all.iter().map(|it| (it.id, it.path)).collect();
            // The queue at a closed border may reach beyond the band.
            let queue = universe.shard.reservations.iter();
            let far_back =
                queue.filter(|it| !borders.map.region(it.node).grown(BAND_MM / 2).has(it.ends_mm[0]));
            ways = all.iter().map(|it| it.path).chain(far_back.map(Forecast::of_place)).collect();
        }
        let found = bodies_round(universe, ways, BAND_MM).into_iter();
        let new = Vec::from_iter(found.filter(|&id| self.round_roaming.insert(id)));
        // The shortlist was made without them.
        self.shortlist.iter_mut().for_each(|it| it.ids.extend(&new));
    }

    /// Call it after [`end`](Self::end), with the bodies that have been written to.
    pub(super) fn renew_shortlist(
        &mut self,
        universe: &Universe,
        borders: &Borders,
        mut written: FxHashSet<BodyId>,
    ) {
        written.retain(|id| self.near.contains(id) || self.round_roaming.contains(id));
        if let Some(shortlist) = &mut self.shortlist {
            shortlist.take_in(universe, &written);
        } else if self.near.len() + self.round_roaming.len() > FEW_AT_BORDERS_MAX {
            let ticks = SURVEY_TICKS + borders.horizon_ticks;
            self.shortlist = Some(Shortlist::new(universe, borders, self.at_borders(), ticks));
        }
    }

    /// Whether the borders are long, and this is not the first tick of a round.
    pub(super) fn is_mid_round(&self, now: u64) -> bool {
        self.shortlist.is_some() && self.surveyed_tick != Some(now)
    }

    pub(super) fn drop_shortlist(&mut self) {
        self.shortlist = None;
    }

    /// All that may cross a border or have a part in a meeting across one. Some may be gone, or listed twice.
    pub(super) fn candidates(&self) -> Vec<BodyId> {
        self.shortlist.as_ref().map_or_else(|| self.at_borders(), |it| it.ids.iter().copied().collect())
    }

    /// The bodies beside the ways of these that are not [at the borders](Self::at_borders).
    pub(super) fn bystanders<'a>(
        &self,
        universe: &Universe,
        borders: &Borders,
        ids: impl Iterator<Item = &'a BodyId>,
    ) -> impl Iterator<Item = BodyId> {
        let beside = bodies_round(universe, paths(universe, ids, borders.horizon_ticks), BAND_MM / 2);
        beside.into_iter().filter(|id| !(self.near.contains(id) || self.round_roaming.contains(id)))
    }

    pub(super) fn at_borders(&self) -> Vec<BodyId> {
        self.near.iter().chain(&self.round_roaming).copied().collect()
    }
}
