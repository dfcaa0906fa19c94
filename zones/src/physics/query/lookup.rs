//! Finding bodies for a query: in the indexes of its layers if they are worth having, or else in the broadphase.
//!
//! The broadphase has no proxy for a member of a zone, nor for a body that has just changed, so those get BVHs of
//! their own, each built when a query first needs it. An entry of these may be stale, since a query judges the body
//! as it is now. None may be missing.
//!
//! So between steps, whatever changes a body's place, shape or filter must invalidate its proxy again, and call
//! [`QueryCache::forget_layer`].

use std::cell::{Cell, OnceCell};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};

use glam::I64Vec2;
use hecs::{Entity, ViewBorrow};
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::layer_index::LayerIndexes;
use super::target::Target;
use crate::base::{Layer, Layers, TickClock};
use crate::physics::body::{BodyProps, BodyStore, StoredMotion, nearest_mm};
use crate::physics::broadphase::{Aabb, Broadphase, Bvh, Probe, ProxyOwner, Search, SweptAabb, SweptProxy};
use crate::physics::zone::ZoneSet;

/// Up to this many members, asking each is quicker than a tree.
const LISTED_MAX: usize = 16;
/// Up to this many bodies, borrowing each from hecs is quicker than borrowing all.
const BORROWED_SINGLY_MAX: usize = 12;
/// Reading a body takes about as long as this many tests of a box.
const TESTS_PER_READ: usize = 4;
/// A wholesale search reads this many bodies at a time.
const BATCH_BODIES: usize = 32;

type Columns = (&'static BodyId, &'static StoredMotion, &'static BodyProps);

/// All that a query reads.
pub(crate) struct QueryContext<'a> {
    pub clock: &'a TickClock,
    pub bodies: &'a BodyStore,
    pub broadphase: &'a Broadphase,
    pub zones: &'a ZoneSet,
    pub cache: &'a QueryCache,
}

/// What queries have worked out since the last step.
#[derive(Default)]
pub(crate) struct QueryCache {
    waiting: RwLock<UnindexedBodies>,
    /// By the zone's slot.
    members: OnceLock<Box<[OnceLock<Bvh<Entity>>]>>,
    layers: LayerIndexes,
}

impl QueryCache {
    /// Drops all that it has, since every body is about to move.
    pub(crate) fn clear(&mut self) {
        *self = Self { layers: self.layers.next(), ..Self::default() };
    }

    /// Drops the index of a layer in which a body comes, goes or changes.
    #[inline]
    pub(crate) fn forget_layer(&mut self, layer: impl FnOnce() -> Layer) {
        self.layers.forget(layer);
    }
}

#[derive(Default)]
struct UnindexedBodies {
    /// How much of the broadphase's waiting list the trees hold.
    read: usize,
    /// Each is under half the size of the one before, so that a game that spawns and asks by turns
    /// neither rebuilds one large tree nor searches many small ones.
    trees: Vec<Bvh<Entity>>,
}

/// Whether a search may begin again in the indexes, and so visit much of what it has found a second time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeats {
    Harmless,
    Rare,
}

impl QueryContext<'_> {
    /// Visits every body of `layers` that `search` may find, perhaps twice, and some others.
    #[inline]
    pub(super) fn search(
        &self,
        search: &Search<impl Probe>,
        layers: Layers,
        repeats: Repeats,
        visit: &mut impl FnMut(&Target),
    ) {
        let (layers, indexes) = (layers.0 & self.bodies.occupied_layers().0, &self.cache.layers);
        if let Some(lease) = indexes.lease(layers, self.bodies) {
            search.tests_max.set(if repeats == Repeats::Harmless { lease.tests_left } else { usize::MAX });
            Finder::new(self).search(search, visit);
            lease.pay(search.tests.get());
            if !search.has_given_up() {
                return;
            }
            search.tests_max.set(usize::MAX);
        }
        indexes.search(layers, (self.bodies, self.clock), search, visit);
    }
}

/// One query's way through the broadphase.
struct Finder<'a> {
    context: &'a QueryContext<'a>,
    reads: Cell<usize>,
    view: OnceCell<ViewBorrow<'a, Columns>>,
}

impl<'a> Finder<'a> {
    fn new(context: &'a QueryContext<'a>) -> Self {
        Self { context, reads: Cell::new(0), view: OnceCell::new() }
    }

    fn search<P: Probe>(&self, search: &Search<P>, visit: &mut impl FnMut(&Target)) {
        if !P::IS_WHOLESALE {
            return self.find(search, &mut |entity| _ = self.read(entity, &mut *visit));
        }
        let mut batch = SmallVec::<[Entity; BATCH_BODIES]>::new();
        self.find(search, &mut |entity| {
            batch.push(entity);
            if batch.len() == BATCH_BODIES {
                self.read_all(&batch, visit);
                batch.clear();
            }
        });
        self.read_all(&batch, visit);
    }

    /// Each pass has no branch that depends on what it loads, so the bodies' cache misses overlap.
    fn read_all(&self, entities: &[Entity], visit: &mut impl FnMut(&Target)) {
        let view = self.view.get_or_init(|| self.context.bodies.world().view());
        let rows: SmallVec<[_; BATCH_BODIES]> = entities.iter().filter_map(|&it| view.get(it)).collect();
        for (id, state, props) in &rows {
            std::hint::black_box((id.0, state.is_falling(), props.shape.reach_m));
        }
        for (&id, state, props) in rows {
            visit(&Target::new(id, state, props, self.context.clock));
        }
    }

    fn find(&self, search: &Search<impl Probe>, found: &mut impl FnMut(Entity)) {
        let QueryContext { broadphase, clock, .. } = self.context;
        let mut visit = |entity: Entity| {
            search.count(TESTS_PER_READ);
            found(entity);
        };
        broadphase.search_now(clock.dt_s, search, &mut |&SweptProxy { id, .. }| match id.kind() {
            ProxyOwner::Body(_) => visit(broadphase.entity(id)),
            ProxyOwner::Zone(slot) => match self.tree_of_zone(slot) {
                Some(tree) => tree.search_near(search, &mut visit),
                None => self.members(slot).for_each(&mut visit),
            },
        });
        if !broadphase.waiting().is_empty() {
            self.unindexed().trees.iter().for_each(|tree| tree.search_near(search, &mut visit));
        }
    }

    #[inline]
    fn read<T>(&self, entity: Entity, read: impl FnOnce(&Target) -> T) -> Option<T> {
        let QueryContext { bodies, clock, .. } = self.context;
        let read = |(&id, state, props): (&BodyId, &StoredMotion, &BodyProps)| {
            read(&Target::new(id, state, props, clock))
        };
        if self.reads.replace(self.reads.get() + 1) < BORROWED_SINGLY_MAX {
            bodies.world().query_one::<Columns>(entity).get().ok().map(read)
        } else {
            self.view.get_or_init(|| bodies.world().view()).get(entity).map(read)
        }
    }

    fn boxed(&self, entity: Entity) -> Option<(SweptAabb, Entity)> {
        self.read(entity, |Target { motion, shape, .. }| {
            let half_mm = nearest_mm(shape.half_extents_m(motion.angle.direction(), 0.0)) + I64Vec2::ONE;
            (SweptAabb::still(Aabb::around(motion.position_mm, half_mm)), entity)
        })
    }

    fn members(&self, slot: usize) -> impl ExactSizeIterator<Item = Entity> {
        self.context.zones[slot].members.iter().map(|member| member.entity)
    }

    fn tree_of_zone(&self, slot: usize) -> Option<&Bvh<Entity>> {
        let (QueryContext { cache, zones, .. }, members) = (self.context, self.members(slot));
        if members.len() <= LISTED_MAX {
            return None;
        }
        let trees = cache.members.get_or_init(|| (0..zones.capacity()).map(|_| OnceLock::new()).collect());
        Some(trees.get(slot)?.get_or_init(|| members.filter_map(|entity| self.boxed(entity)).collect()))
    }

    /// The trees of all that waits for a proxy.
    fn unindexed(&self) -> RwLockReadGuard<'a, UnindexedBodies> {
        let lock = &self.context.cache.waiting;
        let read = || lock.read().unwrap_or_else(PoisonError::into_inner);
        let unindexed = read();
        if unindexed.read == self.context.broadphase.waiting().len() {
            return unindexed;
        }
        drop(unindexed);
        self.catch_up(&mut lock.write().unwrap_or_else(PoisonError::into_inner));
        read()
    }

    fn catch_up(&self, UnindexedBodies { read, trees }: &mut UnindexedBodies) {
        let broadphase = self.context.broadphase;
        let mut entries = Vec::new();
        for &id in broadphase.waiting()[*read..].iter().filter(|&&id| broadphase.is_waiting(id)) {
            match id.kind() {
                ProxyOwner::Body(_) => entries.extend(self.boxed(broadphase.entity(id))),
                ProxyOwner::Zone(slot) => {
                    entries.extend(self.members(slot).filter_map(|entity| self.boxed(entity)));
                }
            }
        }
        while let Some(tree) = trees.pop_if(|tree| tree.len() <= 2 * entries.len()) {
            entries.extend(tree.entries());
        }
        if !entries.is_empty() {
            trees.push(entries.into_iter().collect());
        }
        *read = broadphase.waiting().len();
    }
}
