//! Trees for the bodies that the index does not list one by one: members of zones, and whatever
//! awaits a tube. Each is built when a query first needs it.
//!
//! An entry may be stale, since a query judges the body as it is now. None may be missing: between
//! steps, a body that changes its place or shape must be added to the index's waiting list again.

use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};

use glam::I64Vec2;
use hecs::{Entity, ViewBorrow};
use stigma_protocol::{BodyId, Motion};

use crate::Universe;
use crate::broadphase::{Aabb, Boxes, Swept, Tube, UnitKind};
use crate::geometry::Hull;
use crate::matter::Matter;
use crate::state::{State, nearest_mm};

/// Up to this many members, asking each is quicker than a tree.
const LISTED_MAX: usize = 16;

/// What queries have worked out since the last step.
#[derive(Default)]
pub(in crate::universe) struct Lookup {
    waiting: RwLock<Waiting>,
    /// By the zone's slot.
    members: OnceLock<Box<[OnceLock<Boxes<Entity>>]>>,
}

#[derive(Default)]
struct Waiting {
    /// How much of the index's list the trees hold.
    read: usize,
    /// Each is under half the size of the one before, so that a game that spawns and asks by turns
    /// neither rebuilds one large tree nor searches many small ones.
    trees: Vec<Boxes<Entity>>,
}

/// A body as it is now.
pub(super) struct Target<'a> {
    pub id: BodyId,
    pub motion: Motion,
    pub hull: &'a Hull,
}

/// One query's access to every body.
pub(super) struct Finder<'a> {
    bodies: Present<'a>,
    waiting: RwLockReadGuard<'a, Waiting>,
}

struct Present<'a> {
    universe: &'a Universe,
    view: ViewBorrow<'a, (&'static BodyId, &'static State, &'static Matter)>,
}

impl Present<'_> {
    #[inline]
    fn get(&self, entity: Entity) -> Option<(Target<'_>, &Matter)> {
        let (&id, state, matter) = self.view.get(entity)?;
        Some((Target { id, motion: state.now(&self.universe.clock).motion, hull: &matter.hull }, matter))
    }

    fn boxed(&self, entity: Entity) -> Option<(Swept, Entity)> {
        let (Target { motion, hull, .. }, _) = self.get(entity)?;
        let half_mm = nearest_mm(hull.half_extents_m(motion.angle.direction(), 0.0)) + I64Vec2::ONE;
        Some((Swept::still(Aabb::around(motion.position_mm, half_mm)), entity))
    }

    fn members(&self, slot: usize) -> impl ExactSizeIterator<Item = Entity> {
        self.universe.zones[slot].members.iter().map(|member| member.entity)
    }
}

impl Waiting {
    fn catch_up(&mut self, bodies: &Present) {
        let index = &bodies.universe.index;
        let mut entries = Vec::new();
        for &unit in index.waiting()[self.read..].iter().filter(|&&unit| index.is_waiting(unit)) {
            match unit.kind() {
                UnitKind::Body(_) => entries.extend(bodies.boxed(index.entity(unit))),
                UnitKind::Zone(slot) => {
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
        self.read = index.waiting().len();
    }
}

impl<'a> Finder<'a> {
    pub(super) fn new(universe: &'a Universe) -> Self {
        let (bodies, lock) = (Present { universe, view: universe.world.view() }, &universe.lookup.waiting);
        let read = || lock.read().unwrap_or_else(PoisonError::into_inner);
        let mut waiting = read();
        if waiting.read < universe.index.waiting().len() {
            drop(waiting);
            lock.write().unwrap_or_else(PoisonError::into_inner).catch_up(&bodies);
            waiting = read();
        }
        Self { bodies, waiting }
    }

    /// Visits every body whose box passes `test`, perhaps twice, and some others. `test` must pass
    /// any box that holds one that it passes. It is also told a reach that no body there exceeds.
    pub(super) fn visit(&self, test: &impl Fn(&Aabb, f64) -> bool, visit: &mut impl FnMut(&Target, &Matter)) {
        let Universe { index, clock, .. } = self.bodies.universe;
        let test_box = |bounds: &Swept| test(&bounds.end, f64::INFINITY);
        let mut visit = |entity: Entity| {
            if let Some((target, matter)) = self.bodies.get(entity) {
                visit(&target, matter);
            }
        };
        index.search_now(clock.dt_s, test, &mut |&Tube { unit, .. }| match unit.kind() {
            UnitKind::Body(_) => visit(index.entity(unit)),
            UnitKind::Zone(slot) => match self.tree_of_zone(slot) {
                Some(tree) => tree.search(&test_box, &mut visit),
                None => self.bodies.members(slot).for_each(&mut visit),
            },
        });
        self.waiting.trees.iter().for_each(|tree| tree.search(&test_box, &mut visit));
    }

    fn tree_of_zone(&self, slot: usize) -> Option<&Boxes<Entity>> {
        let (Universe { lookup, zones, .. }, members) = (self.bodies.universe, self.bodies.members(slot));
        if members.len() <= LISTED_MAX {
            return None;
        }
        let trees = lookup.members.get_or_init(|| (0..zones.capacity()).map(|_| OnceLock::new()).collect());
        Some(
            trees.get(slot)?.get_or_init(|| members.filter_map(|entity| self.bodies.boxed(entity)).collect()),
        )
    }
}
