//! [`Universe`]: the engine's public face, over the physics and the game's state.
//!
//! The parts own their data. The methods here are the operations that span several parts, and keep these
//! invariants:
//!
//! - A change that is refused leaves everything as it was, so each method checks first and writes afterwards.
//! - A body enters through `spawn` and leaves through `despawn`, which tells every part.
//! - A ghost and a remote player can be read, and never changed.
//!
//! `step` has the order of a tick.

mod body;
mod commands;
mod components;
mod crew;
mod hash;
mod joints;
mod orbits;
mod parts;
mod players;
mod queries;
mod spawn;
mod step;
mod stow;
#[cfg(test)]
mod tests;
mod timers;
mod zone;

use std::any::TypeId;

use hecs::Entity;
use stigma_protocol::BodyId;

use crate::base::{Error, Event, Holder, Settings, Stats, require};
use crate::physics::body::{BodyStore, Ghost};
use crate::physics::world::PhysicsWorld;
use crate::state::component::{ComponentChanges, Registry};
use crate::state::{
    DigestLog, Lifetimes, Names, PlayerTable, RandomDraws, Schedule, ShardStatus, Space, Timers, Tombstones,
};

pub use self::body::Body;
pub use self::hash::Difference;
pub use self::step::Phase;
pub use self::stow::Unstowed;
pub use self::zone::Zone;

/// Bodies, and the physics between them.
///
/// A universe owns all its state, so many can run in one process. The same settings and commands
/// give the same [`hash`](Self::hash) on any number of threads.
pub struct Universe {
    pub(crate) physics: PhysicsWorld,
    pub(crate) registry: Registry,
    /// Holds the components of [`Holder::Node`].
    node_entity: Entity,
    /// The same for [`Holder::Universe`].
    universe_entity: Entity,
    pub(crate) component_changes: ComponentChanges,
    /// The types that a system may write, while it runs.
    pub(crate) being_written: Vec<TypeId>,
    pub(crate) players: PlayerTable,
    pub(crate) names: Names,
    pub(crate) lifetimes: Lifetimes,
    pub(crate) timers: Timers,
    pub(crate) draws: RandomDraws,
    pub(crate) schedule: Schedule,
    pub(crate) tombstones: Tombstones,
    pub(crate) digest_log: DigestLog,
    pub(crate) shard: ShardStatus,
}

impl Default for Universe {
    fn default() -> Self {
        Self::new(Settings::default()).expect("the default settings are valid")
    }
}

impl std::fmt::Debug for Universe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Universe")
            .field("tick", &self.tick())
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}

impl Universe {
    /// An empty universe at tick 0.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Self::with_registry(settings, Registry::new())
    }

    /// An empty universe at tick 0, for a game with components or reactions of its own.
    pub fn with_registry(settings: Settings, registry: Registry) -> Result<Self, Error> {
        Self::starting_at(settings, registry, 0)
    }

    /// An empty universe at any tick.
    pub fn starting_at(settings: Settings, registry: Registry, tick: u64) -> Result<Self, Error> {
        require(tick <= 1 << 48, "the first tick", "at most 2^48")?;
        settings.validate()?;
        let mut physics = PhysicsWorld::new(settings, tick);
        Ok(Self {
            node_entity: physics.ecs_mut().spawn((Holder::Node,)),
            universe_entity: physics.ecs_mut().spawn((Holder::Universe,)),
            physics,
            registry,
            component_changes: ComponentChanges::default(),
            being_written: Vec::new(),
            players: PlayerTable::default(),
            names: Names::default(),
            lifetimes: Lifetimes::default(),
            timers: Timers::default(),
            draws: RandomDraws::default(),
            schedule: Schedule::default(),
            tombstones: Tombstones::default(),
            digest_log: DigestLog::default(),
            shard: ShardStatus::default(),
        })
    }

    /// What it was made with.
    pub fn settings(&self) -> &Settings {
        self.physics.settings()
    }

    /// How many steps it has taken.
    pub fn tick(&self) -> u64 {
        self.physics.clock().tick
    }

    /// What the last step and the commands before it caused, in order of time.
    pub fn events(&self) -> &[Event] {
        self.physics.events().published()
    }

    /// The body with this id, unless it has been removed. In a cluster it may be a [ghost](Body::is_ghost).
    pub fn body(&self, id: BodyId) -> Option<Body<'_>> {
        self.store().entry(id).map(|entry| Body::new(self, id, entry))
    }

    /// Every body but ghosts, in id order.
    pub fn bodies(&self) -> impl ExactSizeIterator<Item = Body<'_>> {
        let own = self.store().entries().filter(|(_, entry)| !entry.is_ghost);
        let left = self.store().count() - self.store().ghost_count();
        Counted { items: own.map(|(id, entry)| Body::new(self, id, entry)), left }
    }

    /// The other nodes' bodies that this one has copies of, in id order. Only a node of a cluster has any.
    pub fn ghosts(&self) -> Vec<BodyId> {
        let mut ids: Vec<_> = self.ecs().query::<&BodyId>().with::<&Ghost>().iter().copied().collect();
        ids.sort_unstable();
        ids
    }

    /// The body with this name; of several, the oldest. It looks at every name, so keep the id.
    pub fn named(&self, name: &str) -> Option<Body<'_>> {
        self.body(self.all_named(name).min()?)
    }

    /// The same, among the bodies of one space.
    pub fn named_in(&self, space: Space, name: &str) -> Option<Body<'_>> {
        self.body(self.all_named(name).filter(|&id| self.get(id) == Some(space)).min()?)
    }

    /// The bodies of a space, in id order.
    pub fn bodies_in(&self, space: Space) -> Vec<BodyId> {
        self.having_where(|theirs: &Space| *theirs == space)
    }

    fn all_named(&self, name: &str) -> impl Iterator<Item = BodyId> {
        self.names.iter().filter(move |(_, theirs)| &***theirs == name).map(|(id, _)| id)
    }

    /// The bodies that attract others, in id order.
    pub fn gravity_sources(&self) -> impl Iterator<Item = Body<'_>> {
        self.physics.gravity().ids().filter_map(|id| self.body(id))
    }

    /// Every zone, in id order.
    pub fn zones(&self) -> impl ExactSizeIterator<Item = Zone<'_>> {
        let mut zones: Vec<Zone> =
            self.physics.zones().values().map(|zone| Zone::new(&self.physics, zone)).collect();
        zones.sort_unstable_by_key(Zone::id);
        zones.into_iter()
    }

    /// What it holds, and what has happened in it.
    pub fn stats(&self) -> Stats {
        self.physics.stats()
    }

    #[inline]
    pub(crate) fn store(&self) -> &BodyStore {
        self.physics.bodies()
    }

    #[inline]
    pub(crate) fn ecs(&self) -> &hecs::World {
        self.store().world()
    }

    /// Whether a holder is another node's, and only known of here.
    pub(crate) fn is_elsewhere(&self, holder: Holder) -> bool {
        match holder {
            _ if self.shard.node().is_none() => false,
            Holder::Body(id) => self.store().is_ghost(id),
            Holder::Player(id) => self.players.get(id).is_some_and(|player| player.is_remote),
            Holder::Node => false,
            Holder::Universe => self.shard.is_universe_remote(),
        }
    }

    /// The entity of a holder that this node may change.
    pub(crate) fn own_entity_of(&self, holder: Holder) -> Result<Entity, Error> {
        if self.is_elsewhere(holder) { Err(Error::Elsewhere(holder)) } else { self.any_entity_of(holder) }
    }

    /// The entity of any holder, a ghost or a remote player too.
    pub(crate) fn any_entity_of(&self, holder: Holder) -> Result<Entity, Error> {
        match holder {
            Holder::Node => Ok(self.node_entity),
            Holder::Universe => Ok(self.universe_entity),
            Holder::Player(id) => self.players.get(id).map(|it| it.entity).ok_or(Error::NoSuchPlayer(id)),
            Holder::Body(id) => self.store().any_entity(id),
        }
    }
}

/// An iterator whose length is known.
struct Counted<I> {
    items: I,
    left: usize,
}

impl<I: Iterator> Iterator for Counted<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.left = self.left.saturating_sub(1);
        self.items.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<I: Iterator> ExactSizeIterator for Counted<I> {}
