//! Which of a node's bodies must join the queue at a closed border before the next step. `closed_border.rs` says why.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::Shard;
use super::closed_border::{STOPPING_TICKS, entry_mm, heading_mm, runs_into};
use super::encounters::{Foresight, Traveller, foresee};
use super::exporter::GhostExporter;
use super::forecast::Forecast;
use super::map::RegionMap;
use super::parcel::Wait;
use crate::base::NodeId;
use crate::physics::body::Queuer;
use crate::physics::broadphase::Bvh;
use crate::state::Reservation;
use crate::universe::{Body, Universe};

/// What closed borders add to a plan.
#[derive(Default)]
pub(super) struct Queues {
    /// This node's bodies that have reached a closed border or its queue, each with the node beyond.
    pub stopped: FxHashMap<BodyId, NodeId>,
    /// Each container with a body that may be in it. The two must not part.
    pub enclosures: Vec<[BodyId; 2]>,
}

/// One of this node's bodies, and where it may go before it could be stopped again.
struct Mover {
    id: BodyId,
    /// Nothing, for a kinematic body. That leaves only for the sake of its contents.
    body: Option<Queuer>,
    path: Forecast,
    /// How far from that path impacts may throw it.
    throw_mm: i64,
    /// Whether it may be inside another, which then decides when both have reached the border.
    is_contained: bool,
    /// Those that leave with it: its container or contents, and all that it may meet on the way.
    partners: SmallVec<[usize; 2]>,
}

impl Mover {
    /// Those of `ids` and of their contents that are this node's and that queue, with a gap for each of the others.
    fn all(universe: &Universe, mut ids: Vec<BodyId>, enclosures: &[[BodyId; 2]]) -> Vec<Option<Self>> {
        let shard = Shard::of(universe);
        let containers: FxHashSet<_> = enclosures.iter().map(|it| it[0]).collect();
        ids.extend(enclosures.iter().map(|it| it[1]));

        let travellers = Traveller::all(universe, ids, STOPPING_TICKS);
        let Foresight { pairs, throws_mm } = foresee(universe, &travellers, STOPPING_TICKS);
        let mover = |(&Traveller { id, path, .. }, throw_mm): (&Traveller, i64)| {
            let body = shard.queuer(id);
            (universe.holds(id) && (body.is_some() || containers.contains(&id))).then(|| Self {
                id,
                body,
                path,
                throw_mm,
                is_contained: false,
                partners: SmallVec::new(),
            })
        };
        let mut all: Vec<_> = travellers.iter().zip(throws_mm).map(mover).collect();
        let place = |id| travellers.partition_point(|it| it.id < id);
        let enclosures = enclosures.iter().map(|pair| (pair.map(place), true));
        for (pair, is_enclosure) in pairs.into_iter().map(|it| (it, false)).chain(enclosures) {
            if let Ok([Some(one), Some(other)]) = all.get_disjoint_mut(pair)
                && (is_enclosure || one.body.and(other.body).is_some())
            {
                one.partners.push(pair[1]);
                other.partners.push(pair[0]);
                other.is_contained |= is_enclosure;
            }
        }
        all
    }

    fn reach(&self) -> Forecast {
        self.path.grown(self.throw_mm)
    }

    fn must_stop_for(&self, universe: &Universe, place: &Reservation, map: &RegionMap) -> bool {
        let Some(body) = self.body else { return false };
        // What lies on a reserved way, or is thrown there, is in the way wherever it is heading.
        let is_in_way = (self.throw_mm > 0 || place.ends_mm[0] != place.ends_mm[1])
            && body.queues_with(&place.body)
            && self.reach().touches(place);
        (is_in_way || runs_into(&body, &self.path, place))
            && !Shard::of(universe).races_past(self.id, place, map)
    }
}

impl GhostExporter {
    pub(super) fn find_queues(&self, universe: &Universe) -> Queues {
        if !universe.shard.reservations.is_any_closed() {
            return Queues::default();
        }
        let ids = self.near_borders(universe);
        let contents = |&id: &BodyId| Shard::of(universe).contents(id).into_iter().map(move |it| [id, it]);
        let enclosures: Vec<_> = ids.iter().flat_map(contents).collect();
        Queues { stopped: self.find_stopped(universe, &Mover::all(universe, ids, &enclosures)), enclosures }
    }

    fn find_stopped(&self, universe: &Universe, all: &[Option<Mover>]) -> FxHashMap<BodyId, NodeId> {
        let (reservations, mut stopped) = (&universe.shard.reservations, FxHashMap::default());
        let movers = || all.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)));
        let (map, mut open) = (&self.borders.map, Vec::new());
        for (at, mover) in movers() {
            let mut nodes = SmallVec::<[NodeId; 4]>::new();
            reservations.search(&mover.reach().swept(), &mut |it| {
                nodes.extend(mover.must_stop_for(universe, it, map).then_some(it.node))
            });
            let node = nodes.into_iter().min().or_else(|| self.closed_ahead(universe, mover));
            let node = node.or_else(|| self.overrun_node(universe, mover.id));
            open.extend(node.map(|node| (at, node)));
        }
        if open.is_empty() {
            return stopped;
        }

        // Each that stops may be in the way of another.
        let tree: Bvh<usize> = movers().map(|(at, it)| (it.reach().swept(), at)).collect();
        while let Some((at, node)) = open.pop() {
            let Some(mover) = all[at].as_ref().filter(|it| !stopped.contains_key(&it.id)) else {
                continue;
            };
            stopped.insert(mover.id, node);
            open.extend(mover.partners.iter().map(|&other| (other, node)));
            let Some(place) = Shard::of(universe).place_in_queue(mover.id, node, map) else {
                continue;
            };
            let bounds = place.bounds();
            tree.search(&|it| !it.is_apart(&bounds), &mut |other| {
                let is_new =
                    |it: &Mover| !stopped.contains_key(&it.id) && it.must_stop_for(universe, &place, map);
                open.extend(all[other].as_ref().is_some_and(is_new).then_some((other, node)))
            });
        }
        stopped
    }

    /// The node whose closed region a body is in, or may be about to touch.
    fn closed_ahead(&self, universe: &Universe, mover: &Mover) -> Option<NodeId> {
        let (id, reach, map) = (mover.id, mover.reach(), &self.borders.map);
        let is_shut = |&node: &NodeId| self.is_shut_out_of(universe, id, node);
        let nose_mm = heading_mm(
            &universe.body(id).filter(|_| !mover.is_contained)?,
            (mover.path.radius_mm + mover.path.travel_mm()) as f64 / 1e3,
        );
        let is_thrown_in = |&node: &NodeId| {
            let region = map.region(node).grown(reach.radius_mm);
            mover.throw_mm > 0 && map.has(node) && reach.ends_mm.iter().any(|&it| region.has(it))
        };
        Some(map.owner(nose_mm))
            .filter(is_shut)
            .or_else(|| self.borders.peers.iter().filter(is_thrown_in).find(is_shut))
    }

    /// Whether a body may not be stepped in a node's region. While their border is closed only one may that has come from
    /// there, as far as that node has reserved: to its place, and from the back of a queue on to the border.
    pub(super) fn is_shut_out_of(&self, universe: &Universe, id: BodyId, node: NodeId) -> bool {
        let is_coming = |body: Body| entry_mm(&body, self.borders.map.region(self.borders.node)).is_some();
        let has_way = |(sender, wait): (NodeId, Wait)| {
            sender == node
                && (universe.tick() < wait.from_tick
                    || (wait.is_queued && universe.body(id).is_some_and(is_coming)))
        };
        Shard::of(universe).is_closed_to(node)
            && !self.arrivals.get(&id).and_then(|it| it.wait).is_some_and(has_way)
    }
}
