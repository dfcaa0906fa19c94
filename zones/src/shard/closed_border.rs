//! What keeps bodies from passing through each other at a border that parcels cannot cross promptly.
//!
//! Neither node then knows what the other's bodies do, so each treats the border as the head of a queue:
//!
//! - A body leaves just before it reaches the border, or a place that another has reserved. It reserves its own.
//! - When it arrives, it makes up its lost time only as far as the way is now free (`held_parcel.rs`).
//!
//! So the bodies and the reserved places are at any time a scene that has come about with no overlap. Walls do not queue:
//! they go on as ghosts, and `catch_up.rs` keeps bodies on their side of them.

use glam::I64Vec2;
use rustc_hash::FxHashMap;
use stigma_protocol::{BodyId, offset_m};

use super::encounters::Traveller;
use super::exporter::GhostExporter;
use super::forecast::Forecast;
use super::map::RegionMap;
use super::update::GhostUpdate;
use super::{Shard, ShardMut};
use crate::base::NodeId;
use crate::physics::body::{BodyProps, Ghost, Queuer, nearest_mm};
use crate::state::{Reservation, Reservations};
use crate::universe::{Body, Universe};

/// A body is not taken to be heading for anywhere that it needs longer than this to reach.
const HEADING_S: f64 = 10.0;
/// A body stops this many ticks short of what is in its way, so that a knock in the last of them leaves no overlap.
const STOPPING_TICKS: u64 = 2;
/// One that needs further than this leaves only at the border. A queue of such bodies would soon reach out of the other node's
/// sight, and be delayed.
const STOPPING_MM_MAX: i64 = 64_000;

/// The point that is `distance_m` ahead of a body, or less if it is slow.
pub(super) fn heading_mm(body: &Body, distance_m: f64) -> I64Vec2 {
    let way_m = body.motion().velocity_mm_s.as_dvec2() * (HEADING_S / 1e3);
    body.position_mm().saturating_add(nearest_mm(way_m.clamp_length_max(distance_m)))
}

/// The lowest node of the reservations that `count`, and that a body on this path runs into.
pub(super) fn reserved_ahead(
    all: &Reservations,
    body: &Queuer,
    path: &Forecast,
    counts: impl Fn(&Reservation) -> bool,
) -> Option<NodeId> {
    let (way_m, mut lowest) = (offset_m(path.ends_mm[1], path.ends_mm[0]), None::<NodeId>);
    all.search(&path.swept(), &mut |it| {
        let is_ahead = way_m.dot(offset_m(it.position_mm, path.ends_mm[0])) > 0.0;
        if is_ahead && body.queues_with(&it.body) && path.meets(&Forecast::of_place(it)) && counts(it) {
            lowest = Some(lowest.map_or(it.node, |other| other.min(it.node)));
        }
    });
    lowest
}

impl Shard<'_> {
    /// Whether parcels cannot now pass promptly between this node and that one.
    pub fn is_closed_to(self, node: NodeId) -> bool {
        self.universe.shard.reservations.is_closed(node)
    }

    /// A passenger queues only with its carrier.
    pub(super) fn queuer(self, id: BodyId) -> Option<Queuer> {
        let (store, is_passenger) = (self.universe.store(), self.universe.physics.aboard(id).is_some());
        Queuer::of(id, &store.get::<BodyProps>(store.any_entity(id).ok()?)).filter(|_| !is_passenger)
    }

    fn reservation(self, id: BodyId, node: NodeId) -> Option<Reservation> {
        let (body, it) = self.queuer(id).zip(self.universe.body(id))?;
        let radius_mm = it.shape().bounding_radius_mm();
        Some(Reservation { body, node, position_mm: it.position_mm(), radius_mm })
    }
}

impl ShardMut<'_> {
    /// Closes the border with a node, whose ghosts become orphans. It reserves the places of the bodies that have been `sent`
    /// there and may not have arrived. So it does for that node's strays, which leave from where they are at `their_tick`.
    pub fn close_border(&mut self, node: NodeId, their_tick: u64, sent: &[BodyId], map: &RegionMap) {
        let (now, rate) = (self.universe.tick(), self.universe.settings().tick_rate);
        self.universe.shard.reservations.close(node, now);
        self.reserve(sent, node);
        let place = |(id, ghost): (_, Ghost)| {
            let tick = their_tick.max(ghost.heard_tick).min(now);
            Some((id, self.universe.body(id)?.motion().coasted(now, tick, rate).position_mm))
        };
        let ghosts: Vec<_> = self.shard().ghosts_of(node).into_iter().filter_map(place).collect();
        self.orphan(node, ghosts, map);
    }

    /// Opens it again.
    pub fn open_border(&mut self, node: NodeId) {
        self.universe.shard.reservations.open(node, self.universe.tick());
        for (id, _) in self.shard().ghosts_of(node) {
            self.universe.physics.set_orphaned(id, false);
        }
    }

    /// Call it after [`update_ghosts`](Self::update_ghosts). Word of a body ends its reservation, but not from beyond a closed
    /// border, where it may be queueing again already.
    pub fn renew_reservations(&mut self, node: NodeId, update: &GhostUpdate, map: &RegionMap) {
        if self.shard().is_closed_to(node) {
            let told = update.bodies.iter().filter(|it| self.shard().node_of(it.id) == Some(node));
            self.orphan(node, told.map(|it| (it.id, it.motion.position_mm)).collect(), map);
        } else {
            update.bodies.iter().for_each(|it| self.universe.shard.reservations.end(it.id));
        }
    }

    /// Call it in each tick.
    pub fn expire_reservations(&mut self) {
        self.universe.shard.reservations.expire(self.universe.tick());
    }

    pub(super) fn reserve(&mut self, bodies: &[BodyId], node: NodeId) {
        let new: Vec<_> = bodies.iter().filter_map(|&id| self.shard().reservation(id, node)).collect();
        self.universe.shard.reservations.extend(new);
    }

    /// Makes orphans of ghosts, and reserves the places of the strays. Each is given with where it was last known to be.
    fn orphan(&mut self, node: NodeId, ghosts: Vec<(BodyId, I64Vec2)>, map: &RegionMap) {
        ghosts.iter().for_each(|&(id, _)| self.universe.physics.set_orphaned(id, true));
        let of_stray = |(id, position_mm)| {
            let it = Reservation { position_mm, ..self.shard().reservation(id, node)? };
            let is_stray = !map.region(node).grown(-it.radius_mm).has(position_mm);
            (is_stray && !self.universe.shard.reservations.has(id)).then_some(it)
        };
        let new: Vec<_> = ghosts.into_iter().filter_map(of_stray).collect();
        self.universe.shard.reservations.extend(new);
    }
}

impl GhostExporter {
    /// This node's bodies that have reached a closed border or its queue, each with the node beyond.
    pub(super) fn find_stopped(&self, universe: &Universe) -> FxHashMap<BodyId, NodeId> {
        let (shard, reservations) = (Shard::of(universe), &universe.shard.reservations);
        let mut stopped = FxHashMap::default();
        if !reservations.is_any_closed() {
            return stopped;
        }
        let own = |it: Traveller| Some((shard.queuer(it.id).filter(|_| universe.holds(it.id))?, it.path));
        let travellers = Traveller::all(universe, self.near_borders(universe), STOPPING_TICKS);
        let mut moving: Vec<_> = travellers.into_iter().filter_map(own).collect();
        let mut stop = |ahead: &dyn Fn(&Queuer, &Forecast) -> Option<NodeId>| {
            let mut places = Reservations::default();
            moving.retain(|(body, path)| {
                let node = ahead(body, path);
                stopped.extend(node.map(|node| (body.id, node)));
                places.extend(node.and_then(|node| shard.reservation(body.id, node)));
                node.is_none()
            });
            places
        };
        let behind = |places: &Reservations, body: &Queuer, path: &Forecast| {
            let is_slow = path.travel_mm() <= STOPPING_MM_MAX;
            reserved_ahead(places, body, path, |it| is_slow && reservations.is_closed(it.node))
        };
        let mut places = stop(&|body, path| {
            behind(reservations, body, path).or_else(|| self.closed_ahead(universe, body.id, path))
        });
        // Each that stops may be in the way of another.
        while !places.is_empty() {
            places = stop(&|body, path| behind(&places, body, path));
        }
        stopped
    }

    /// The node whose closed region a body is in, or is about to touch.
    fn closed_ahead(&self, universe: &Universe, id: BodyId, path: &Forecast) -> Option<NodeId> {
        let nose_mm = heading_mm(&universe.body(id)?, (path.radius_mm + path.travel_mm()) as f64 / 1e3);
        let node = self.borders.map.owner(nose_mm);
        (Shard::of(universe).is_closed_to(node) && !self.is_leaving_queue(universe, id, node)).then_some(node)
    }

    /// Whether a body has come from the back of `node`'s queue, and is on its way to this node's region.
    pub(super) fn is_leaving_queue(&self, universe: &Universe, id: BodyId, node: NodeId) -> bool {
        let is_coming =
            |body: Body| self.borders.map.owner(heading_mm(&body, f64::INFINITY)) == self.borders.node;
        self.arrivals.get(&id).is_some_and(|it| it.closed.has(node))
            && universe.body(id).is_some_and(is_coming)
    }
}
