//! What keeps bodies from passing through each other at a border that parcels cannot cross promptly.
//!
//! Neither node then knows what the other's bodies do, so each treats the border as the head of a queue:
//!
//! - A body leaves just before it reaches the border, or a place that another has reserved (`queueing.rs`). It reserves
//!   its own.
//! - When it arrives, it makes up its lost time only as far as the way is now free (`held_parcel.rs`).
//!
//! So bodies and reserved places keep clear of each other, and no history of paths is needed. Kinematic bodies do not queue
//! (`kinematics.rs`).

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, POSITION_MM_MAX, TickRate, offset_m};

use super::forecast::Forecast;
use super::map::{Region, RegionMap};
use super::parcel::Parcel;
use super::update::{BodyUpdate, GhostUpdate};
use super::{Shard, ShardMut};
use crate::base::NodeId;
use crate::physics::body::{BodyProps, Ghost, Queuer, nearest_mm};
use crate::state::Reservation;
use crate::universe::Body;

/// A body is not taken to be heading for anywhere that it needs longer than this to reach.
const HEADING_S: f64 = 10.0;
/// Two nodes close their border within this much game time of each other. One may be ahead by the lead, or be set back by a crash to
/// what its disk has.
const SKEW_S: f64 = 0.25;
/// At a low tick rate the lead is longer than that.
const SKEW_TICKS_MIN: u64 = 4;
/// The keys of swept bodies are kept for this long after a border opens, since they may go on to a node whose border opens later.
/// Then the players are announced again.
const RECENT_TICKS: u64 = 64;
/// A body stops this many ticks short of what is in its way.
pub(super) const STOPPING_TICKS: u64 = 2;

pub(super) fn skew_ticks(rate: TickRate) -> u64 {
    ((SKEW_S / rate.period_s()) as u64).max(SKEW_TICKS_MIN)
}

/// The point that is `distance_m` ahead of a body, or less if it is slow.
pub(super) fn heading_mm(body: &Body, distance_m: f64) -> I64Vec2 {
    let way_m = body.motion().velocity_mm_s.as_dvec2() * (HEADING_S / 1e3);
    body.position_mm().saturating_add(nearest_mm(way_m.clamp_length_max(distance_m)))
}

/// Whether a body on this path runs into a reserved place.
pub(super) fn runs_into(body: &Queuer, path: &Forecast, place: &Reservation) -> bool {
    let way_m = offset_m(path.ends_mm[1], path.ends_mm[0]);
    place.ends_mm.iter().any(|&it| way_m.dot(offset_m(it, path.ends_mm[0])) > 0.0)
        && body.queues_with(&place.body)
        && path.touches(place)
}

/// Whether the first of two ways that were reserved at one time is that of a body which follows the other along a path.
pub(super) fn follows([rear, front]: [&Reservation; 2], path: &Forecast) -> bool {
    let way_m = offset_m(path.ends_mm[1], path.ends_mm[0]);
    let lead_m: DVec2 = (0..2).map(|end| offset_m(front.ends_mm[end], rear.ends_mm[end])).sum();
    rear.tick == front.tick
        && way_m.dot(offset_m(rear.ends_mm[1], rear.ends_mm[0])) > 0.0
        && way_m.dot(lead_m) > 0.0
}

fn within_universe(point_mm: I64Vec2) -> I64Vec2 {
    point_mm.clamp(I64Vec2::splat(-POSITION_MM_MAX), I64Vec2::splat(POSITION_MM_MAX))
}

/// Where a body will be in so many ticks, or has been, if it coasts.
fn coasted_mm(body: &Body, ticks: i64, rate: TickRate) -> I64Vec2 {
    let [from, to] = [ticks.min(0), ticks.max(0)].map(i64::unsigned_abs);
    within_universe(body.motion().coasted(from, to, rate).position_mm)
}

/// Where a body's centre will enter a region, if it is heading there. One that is about to touch it is, however slow.
pub(super) fn entry_mm(body: &Body, region: &Region) -> Option<I64Vec2> {
    let length_m = body.shape().bounding_radius_mm() as f64 / 500.0;
    let beyond_mm = nearest_mm(body.motion().velocity_mm_s.as_dvec2().normalize_or_zero() * length_m);
    let to_mm = within_universe(heading_mm(body, f64::INFINITY).saturating_add(beyond_mm));
    region.has(to_mm).then(|| region.entry_mm(body.position_mm(), to_mm))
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

    /// The same for any body that is here, whether or not it queues.
    pub(super) fn as_queuer(self, id: BodyId) -> Queuer {
        let store = self.universe.store();
        Queuer::of_any(id, &store.get(store.entity(id)))
    }

    fn reservation(self, id: BodyId, node: NodeId) -> Option<Reservation> {
        let (body, it) = self.queuer(id).zip(self.universe.body(id))?;
        let radius_mm = it.shape().bounding_radius_mm();
        Some(Reservation {
            body,
            node,
            ends_mm: [it.position_mm(); 2],
            radius_mm,
            tick: self.universe.tick(),
        })
    }

    /// Where a body is, or else the start of its reserved way.
    pub(super) fn place_mm(self, id: BodyId) -> Option<I64Vec2> {
        let reserved = self.universe.shard.reservations.get(id).filter(|_| !self.universe.holds(id));
        reserved.map(|it| it.ends_mm[0]).or_else(|| Some(self.universe.body(id)?.position_mm()))
    }

    /// What a body reserves as it joins a node's queue. That has its way to the border, so that only one node moves bodies there.
    /// Just after the closure it has the way on which that node's bodies, which do not know of it yet, may still drive this one.
    pub(super) fn place_in_queue(self, id: BodyId, node: NodeId, map: &RegionMap) -> Option<Reservation> {
        let (mut place, body) = self.reservation(id, node).zip(self.universe.body(id))?;
        let closed_tick = self.universe.shard.reservations.closed_tick(node).unwrap_or(0);
        let rate = self.universe.settings().tick_rate;
        let pushed_mm =
            coasted_mm(&body, (closed_tick + skew_ticks(rate)).saturating_sub(place.tick) as i64, rate);
        let ends_mm = entry_mm(&body, map.region(node)).into_iter().chain([pushed_mm]);
        let distance_m = |&it: &I64Vec2| offset_m(it, body.position_mm()).length();
        place.ends_mm[1] = ends_mm.max_by(|one, other| distance_m(one).total_cmp(&distance_m(other)))?;
        Some(place)
    }

    /// The places that a parcel's bodies have got to by now. Their ghosts do not tell, since ghosts pass through each other. Each has its
    /// way there and on, since the border may close earlier or later for the receiver.
    ///
    /// Each comes with whether this node has heard of the body since. A crash may yet undo the arrival of a parcel that has just left.
    fn places_of(self, parcel: Parcel, node: NodeId) -> Vec<(Reservation, bool)> {
        let rate = self.universe.settings().tick_rate;
        let is_young = self.universe.tick() <= parcel.tick + 2 * skew_ticks(rate);
        let start = |it: &BodyUpdate| {
            let is_heard = self.ghost(it.id).filter(|it| it.node == node)?.heard_tick > parcel.tick;
            (is_young || !is_heard).then_some((it.id, it.motion.position_mm, is_heard))
        };
        let starts = Vec::from_iter(parcel.bodies.iter().filter_map(start));
        let Some(wait) = parcel.wait().filter(|it| !it.is_queued && !starts.is_empty()) else {
            return Vec::new();
        };
        let advanced = self.advance(parcel, wait.from_tick);
        let there = advanced.as_ref().map_or(self, |it| Shard::of(&it.scratch));
        let place = |(id, start_mm, is_heard)| {
            let (mut place, body) = there.reservation(id, node).zip(there.universe.body(id))?;
            place.ends_mm = [start_mm, coasted_mm(&body, skew_ticks(rate) as i64, rate)];
            Some((place, is_heard))
        };
        starts.into_iter().filter_map(place).collect()
    }
}

impl ShardMut<'_> {
    /// Closes the border with a node, whose ghosts become orphans. It reserves the places of the parcels that have been `sent`
    /// there and may not have arrived. So it does for that node's strays, which leave from somewhere on their way since
    /// `their_tick`.
    pub fn close_border(
        &mut self,
        node: NodeId,
        their_tick: u64,
        sent: impl IntoIterator<Item = Parcel>,
        map: &RegionMap,
    ) {
        let (now, rate) = (self.universe.tick(), self.universe.settings().tick_rate);
        let places = sent.into_iter().flat_map(|it| self.shard().places_of(it, node));
        let (heard, unheard): (Vec<_>, Vec<_>) = places.partition(|&(_, is_heard)| is_heard);
        self.universe.shard.reservations.close(node, now);
        self.universe.shard.reservations.extend(unheard.into_iter().map(|it| it.0));
        let way = |(id, ghost): (_, Ghost)| {
            let (body, skew_ticks) = (self.universe.body(id)?, skew_ticks(rate) as i64);
            let unheard_ticks = now.saturating_sub(their_tick.max(ghost.heard_tick)) as i64;
            Some((id, [-unheard_ticks - skew_ticks, skew_ticks].map(|it| coasted_mm(&body, it, rate))))
        };
        let ghosts: Vec<_> = self.shard().ghosts_of(node).into_iter().filter_map(way).collect();
        self.orphan(node, ghosts, map);
        // Word of a stray is newer than its parcel.
        self.universe.shard.reservations.add_missing(heard.into_iter().map(|it| it.0));
    }

    /// Opens it again, once nothing is on its way across. That ends its reservations.
    pub fn open_border(&mut self, node: NodeId) {
        self.universe.shard.reservations.open(node, self.universe.tick());
        for (id, _) in self.shard().ghosts_of(node) {
            self.universe.physics.set_orphaned(id, false);
        }
    }

    /// Word of a body from beyond a closed border makes its ghost an orphan again, and reserves its place if it is a stray.
    pub(super) fn orphan_told(&mut self, node: NodeId, update: &GhostUpdate, map: &RegionMap) {
        if self.shard().is_closed_to(node) {
            let told = update.bodies.iter().filter(|it| self.shard().node_of(it.id) == Some(node));
            self.orphan(node, told.map(|it| (it.id, [it.motion.position_mm; 2])).collect(), map);
        }
    }

    /// Call it before each step. It says whether a closure has just ceased to matter.
    pub fn mind_closures(&mut self) -> bool {
        let (now, reservations) = (self.universe.tick(), &self.universe.shard.reservations);
        let has_one_passed = reservations.open_ticks(now).any(|it| it == RECENT_TICKS);
        if reservations.is_any_closed() {
            self.shelter_contents();
        } else if reservations.open_ticks(now).all(|it| it >= RECENT_TICKS) {
            self.universe.shard.swept_from_mm.clear();
        }
        has_one_passed
    }

    /// Reserves the places of bodies that leave for a node while their border is closed.
    pub(super) fn reserve(&mut self, bodies: &[BodyId], node: NodeId, map: &RegionMap) {
        let new = Vec::from_iter(bodies.iter().filter_map(|&id| self.shard().place_in_queue(id, node, map)));
        self.universe.shard.reservations.extend(new);
    }

    /// Makes orphans of ghosts, and reserves the places of the strays. Each is given with the way on which it may have stopped.
    fn orphan(&mut self, node: NodeId, ghosts: Vec<(BodyId, [I64Vec2; 2])>, map: &RegionMap) {
        ghosts.iter().for_each(|&(id, _)| self.universe.physics.set_orphaned(id, true));
        let of_stray = |(id, ends_mm): (_, [I64Vec2; 2])| {
            let it = Reservation { ends_mm, ..self.shard().reservation(id, node)? };
            let is_stray = !ends_mm.iter().all(|&end_mm| map.region(node).grown(-it.radius_mm).has(end_mm));
            is_stray.then_some(it)
        };
        let new: Vec<_> = ghosts.into_iter().filter_map(of_stray).collect();
        self.universe.shard.reservations.add_missing(new);
    }
}
