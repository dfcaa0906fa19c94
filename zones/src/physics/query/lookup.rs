//! Finding bodies for a query. The broadphase has no proxy for a member of a zone, nor for a body that has
//! just changed, so those get BVHs of their own, each built when a query first needs it.
//!
//! An entry may be stale, since a query judges the body as it is now. None may be missing: between steps, a
//! body that changes its place or shape must be invalidated in the broadphase again.

use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};

use glam::I64Vec2;
use hecs::{Entity, ViewBorrow};
use stigma_protocol::{BodyId, Motion};

use crate::base::TickClock;
use crate::physics::body::{BodyProps, StoredMotion, nearest_mm};
use crate::physics::broadphase::{Aabb, Broadphase, Bvh, ProxyOwner, SweptAabb, SweptProxy};
use crate::physics::shape::CookedShape;
use crate::physics::zone::ZoneSet;

/// Up to this many members, asking each is quicker than a tree.
const LISTED_MAX: usize = 16;

/// All that a query reads.
pub(crate) struct QueryContext<'a> {
    pub clock: &'a TickClock,
    pub world: &'a hecs::World,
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
}

#[derive(Default)]
struct UnindexedBodies {
    /// How much of the broadphase's waiting list the trees hold.
    read: usize,
    /// Each is under half the size of the one before, so that a game that spawns and asks by turns
    /// neither rebuilds one large tree nor searches many small ones.
    trees: Vec<Bvh<Entity>>,
}

/// A body as it is now.
pub(super) struct Target<'a> {
    pub id: BodyId,
    pub motion: Motion,
    pub shape: &'a CookedShape,
}

/// One query's access to every body.
pub(super) struct Finder<'a> {
    bodies: Present<'a>,
    waiting: RwLockReadGuard<'a, UnindexedBodies>,
}

struct Present<'a> {
    context: &'a QueryContext<'a>,
    view: ViewBorrow<'a, (&'static BodyId, &'static StoredMotion, &'static BodyProps)>,
}

impl Present<'_> {
    #[inline]
    fn get(&self, entity: Entity) -> Option<(Target<'_>, &BodyProps)> {
        let (&id, state, props) = self.view.get(entity)?;
        Some((Target { id, motion: state.now(self.context.clock).motion, shape: &props.shape }, props))
    }

    fn boxed(&self, entity: Entity) -> Option<(SweptAabb, Entity)> {
        let (Target { motion, shape, .. }, _) = self.get(entity)?;
        let half_mm = nearest_mm(shape.half_extents_m(motion.angle.direction(), 0.0)) + I64Vec2::ONE;
        Some((SweptAabb::still(Aabb::around(motion.position_mm, half_mm)), entity))
    }

    fn members(&self, slot: usize) -> impl ExactSizeIterator<Item = Entity> {
        self.context.zones[slot].members.iter().map(|member| member.entity)
    }
}

impl UnindexedBodies {
    fn catch_up(&mut self, bodies: &Present) {
        let broadphase = &bodies.context.broadphase;
        let mut entries = Vec::new();
        for &id in broadphase.waiting()[self.read..].iter().filter(|&&id| broadphase.is_waiting(id)) {
            match id.kind() {
                ProxyOwner::Body(_) => entries.extend(bodies.boxed(broadphase.entity(id))),
                ProxyOwner::Zone(slot) => {
                    entries.extend(bodies.members(slot).filter_map(|entity| bodies.boxed(entity)));
                }
            }
        }
        while let Some(tree) = self.trees.pop_if(|tree| tree.len() <= 2 * entries.len()) {
            entries.extend(tree.entries());
        }
        if !entries.is_empty() {
            self.trees.push(entries.into_iter().collect());
        }
        self.read = broadphase.waiting().len();
    }
}

impl<'a> Finder<'a> {
    pub(super) fn new(context: &'a QueryContext<'a>) -> Self {
        let (bodies, lock) = (Present { context, view: context.world.view() }, &context.cache.waiting);
        let read = || lock.read().unwrap_or_else(PoisonError::into_inner);
        let mut waiting = read();
        if waiting.read < context.broadphase.waiting().len() {
            drop(waiting);
            lock.write().unwrap_or_else(PoisonError::into_inner).catch_up(&bodies);
            waiting = read();
        }
        Self { bodies, waiting }
    }

    /// Visits every body whose box passes `test`, perhaps twice, and some others. `test` must pass any box
    /// that contains a box that it passes. It is also given a reach that no body in the box exceeds.
    pub(super) fn visit(
        &self,
        test: &impl Fn(&Aabb, f64) -> bool,
        visit: &mut impl FnMut(&Target, &BodyProps),
    ) {
        let QueryContext { broadphase, clock, .. } = self.bodies.context;
        let test_box = |bounds: &SweptAabb| test(&bounds.end, f64::INFINITY);
        let mut visit = |entity: Entity| {
            if let Some((target, props)) = self.bodies.get(entity) {
                visit(&target, props);
            }
        };
        broadphase.search_now(clock.dt_s, test, &mut |&SweptProxy { id, .. }| match id.kind() {
            ProxyOwner::Body(_) => visit(broadphase.entity(id)),
            ProxyOwner::Zone(slot) => match self.tree_of_zone(slot) {
                Some(tree) => tree.search(&test_box, &mut visit),
                None => self.bodies.members(slot).for_each(&mut visit),
            },
        });
        self.waiting.trees.iter().for_each(|tree| tree.search(&test_box, &mut visit));
    }

    fn tree_of_zone(&self, slot: usize) -> Option<&Bvh<Entity>> {
        let (QueryContext { cache, zones, .. }, members) = (self.bodies.context, self.bodies.members(slot));
        if members.len() <= LISTED_MAX {
            return None;
        }
        let trees = cache.members.get_or_init(|| (0..zones.capacity()).map(|_| OnceLock::new()).collect());
        Some(
            trees.get(slot)?.get_or_init(|| members.filter_map(|entity| self.bodies.boxed(entity)).collect()),
        )
    }
}
