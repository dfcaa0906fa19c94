//! Closed borders, and the places that bodies keep while they wait to cross one.
//!
//! A border is *closed* while parcels cannot cross it promptly. A body that leaves then may have to go on from where it
//! left, so that place is *reserved*: no body of its kind moves through it. `shard/closed_border.rs` has the rules.

use std::collections::BTreeMap;

use glam::I64Vec2;
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, POSITION_MM_MAX};

use crate::base::{Error, NodeId, check_position, require};
use crate::physics::body::Queuer;
use crate::physics::broadphase::{Aabb, Bvh, SweptAabb};

/// The index is built again when it lacks this many, and as many as the square root of all.
const UNINDEXED_MAX: usize = 64;

/// The place of a body that may be on its way to or from `node`: a capsule, swept by its bounding circle.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Reservation {
    pub body: Queuer,
    pub node: NodeId,
    /// The ends of the way on which `node` may have it, the earlier first.
    pub ends_mm: [I64Vec2; 2],
    pub radius_mm: i64,
    /// When it was made.
    pub tick: u64,
}

impl Reservation {
    /// Refuses one that the engine could not have made.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.ends_mm.into_iter().try_for_each(check_position)?;
        require((0..=POSITION_MM_MAX).contains(&self.radius_mm), "a reservation", "of a body's size")
    }

    pub(crate) fn bounds(&self) -> SweptAabb {
        let [start, end] = self.ends_mm.map(|it| Aabb::around(it, I64Vec2::splat(self.radius_mm)));
        SweptAabb { start, end }.hull()
    }
}

/// The last time for which the border with a node was closed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Closure {
    pub from_tick: u64,
    /// Nothing, while it still is.
    pub until_tick: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Reservations {
    closures: BTreeMap<NodeId, Closure>,
    all: BTreeMap<BodyId, Reservation>,
    /// Between them these two list all, and some that have ended.
    index: Bvh<BodyId>,
    unindexed: Vec<BodyId>,
}

impl Reservations {
    /// Since when the border with a node has been closed, if it is.
    pub(crate) fn closed_tick(&self, node: NodeId) -> Option<u64> {
        self.closures.get(&node).filter(|it| it.until_tick.is_none()).map(|it| it.from_tick)
    }

    pub(crate) fn closures(&self) -> impl Iterator<Item = (NodeId, Closure)> {
        self.closures.iter().map(|(&node, &it)| (node, it))
    }

    pub(crate) fn is_closed(&self, node: NodeId) -> bool {
        self.closed_tick(node).is_some()
    }

    /// For how long each border that has ever closed has been open again. That is 0 for one that is closed.
    pub(crate) fn open_ticks(&self, now: u64) -> impl Iterator<Item = u64> {
        self.closures.values().map(move |it| it.until_tick.map_or(0, |tick| now.saturating_sub(tick)))
    }

    pub(crate) fn is_any_closed(&self) -> bool {
        self.closures.values().any(|it| it.until_tick.is_none())
    }

    pub(crate) fn close(&mut self, node: NodeId, now: u64) {
        self.set_closure(node, Closure { from_tick: now, until_tick: None });
    }

    pub(crate) fn open(&mut self, node: NodeId, now: u64) {
        self.closures.entry(node).and_modify(|it| it.until_tick = it.until_tick.or(Some(now)));
        self.all.retain(|_, it| it.node != node);
        self.reindex();
    }

    pub(crate) fn set_closure(&mut self, node: NodeId, closure: Closure) {
        self.closures.insert(node, closure);
    }

    pub(crate) fn get(&self, id: BodyId) -> Option<&Reservation> {
        self.all.get(&id)
    }

    pub(crate) fn has(&self, id: BodyId) -> bool {
        self.all.contains_key(&id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Reservation> {
        self.all.values()
    }

    pub(crate) fn extend(&mut self, new: impl IntoIterator<Item = Reservation>) {
        for reservation in new {
            self.all.insert(reservation.body.id, reservation);
            self.unindexed.push(reservation.body.id);
        }
        if self.unindexed.len() >= UNINDEXED_MAX.max(self.all.len().isqrt()) {
            self.reindex();
        }
    }

    /// Adds those whose bodies have none.
    pub(crate) fn add_missing(&mut self, new: impl IntoIterator<Item = Reservation>) {
        self.extend(Vec::from_iter(new.into_iter().filter(|it| !self.has(it.body.id))));
    }

    pub(crate) fn end(&mut self, id: BodyId) {
        self.all.remove(&id);
    }

    fn reindex(&mut self) {
        self.index = self.all.iter().map(|(&id, it)| (it.bounds(), id)).collect();
        self.unindexed.clear();
    }

    /// Whether any of those that a moving box may meet passes a test.
    pub(crate) fn any(&self, path: &SweptAabb, test: impl Fn(&Reservation) -> bool) -> bool {
        let test = |id| self.all.get(&id).is_some_and(&test);
        self.index.any(&|it| it.overlap(path).is_some(), test) || self.unindexed.iter().copied().any(test)
    }

    /// Visits those that a moving box may meet, some of them twice, in no fixed order.
    pub(crate) fn search(&self, path: &SweptAabb, visit: &mut impl FnMut(&Reservation)) {
        let mut visit = |id| self.all.get(&id).into_iter().for_each(&mut *visit);
        self.index.search(&|it| it.overlap(path).is_some(), &mut visit);
        self.unindexed.iter().copied().for_each(visit);
    }
}
