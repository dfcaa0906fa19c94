//! The universe: all state, and the doors to it.

mod body;
mod change_digest;
mod commands;
mod components;
mod hash;
mod joints;
mod life;
mod news;
mod players;
pub mod query;
mod refit;
mod regroup;
mod remains;
pub mod save;
mod settle;
pub mod share;
mod steer;
mod step;
mod stow;
#[cfg(test)]
mod tests;
mod timers;
mod tubes;
mod watch;
mod waves;
pub mod workings;
mod zone;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hecs::Entity;
use rustc_hash::FxHashMap;
use slab::Slab;
use stigma_protocol::{BodyId, PlayerId};

use crate::broadphase::Index;
use crate::geometry::{Hull, Hulls};
use crate::gravity::Gravity;
use crate::impact::Passages;
use crate::joint::Joints;
use crate::signals::Signals;
use crate::state::Clock;
use crate::{Command, Error, Event, Holder, Registry, Settings, Stats};

pub use body::Body;
pub use hash::Difference;
pub use step::Phase;
pub use stow::Unstowed;
pub use zone::Zone;

/// What the universe keeps of a body outside hecs, which lends no plain references.
struct Entry {
    entity: Entity,
    hull: Arc<Hull>,
    is_ghost: bool,
}

/// An iterator whose length is known.
struct Counted<I>(I, usize);

impl<I: Iterator> Iterator for Counted<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.1 = self.1.saturating_sub(1);
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.1, Some(self.1))
    }
}

impl<I: Iterator> ExactSizeIterator for Counted<I> {}

/// Bodies, and the physics between them.
///
/// A universe owns all its state, so many can run in one process. The same settings and commands
/// give the same [`hash`](Self::hash) on any number of threads.
pub struct Universe {
    settings: Settings,
    clock: Clock,
    world: hecs::World,
    entries: BTreeMap<BodyId, Entry>,
    names: FxHashMap<BodyId, Arc<str>>,
    last_id: u64,
    hulls: Hulls,
    gravity: Gravity,
    index: Index,
    lookup: query::Lookup,
    zones: Slab<crate::zone::Zone>,
    last_zone_id: u64,
    passages: Passages,
    joints: Joints,
    registry: Registry,
    /// Holds the components of [`Holder::Node`].
    node: Entity,
    players: BTreeMap<PlayerId, players::Player>,
    signals: Signals,
    /// How many random streams each holder has had in this tick.
    draws: BTreeMap<Holder, u64>,
    changes: BTreeSet<(Holder, usize)>,
    /// Only once someone has asked for a digest of the changes.
    change_log: Option<change_digest::ChangeLog>,
    remains: remains::Remains,
    strays: news::Recent<BodyId>,
    newcomers: news::Recent<BodyId>,
    zone_changes: news::Recent<workings::ZoneChange>,
    /// The bodies whose lifetimes end at each tick, and the same by body.
    expiries: BTreeSet<(u64, BodyId)>,
    expiry_ticks: FxHashMap<BodyId, u64>,
    /// The bodies made since the last step.
    fresh: Vec<Entity>,
    /// The bodies that could pass the edge of the universe before their tubes end.
    near_edge: BTreeSet<BodyId>,
    agenda: BTreeMap<u64, Vec<Command>>,
    /// How many commands the agenda holds.
    scheduled: usize,
    /// The events since the last step ended.
    pending: Vec<Event>,
    events: Vec<Event>,
    stats: Stats,
    sharing: share::Sharing,
}

impl Default for Universe {
    fn default() -> Self {
        Self::with(Settings::default(), Registry::new())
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

    /// The same, for a game with components or reactions of its own.
    pub fn with_registry(settings: Settings, registry: Registry) -> Result<Self, Error> {
        settings.validate()?;
        Ok(Self::with(settings, registry))
    }

    /// The same, at a later tick than 0.
    pub fn starting_at(settings: Settings, registry: Registry, tick: u64) -> Result<Self, Error> {
        crate::error::require(tick <= 1 << 48, "the first tick", "at most 2^48")?;
        let mut universe = Self::with_registry(settings, registry)?;
        universe.clock.tick = tick;
        Ok(universe)
    }

    fn with(settings: Settings, registry: Registry) -> Self {
        let mut world = hecs::World::new();
        Self {
            node: world.spawn((Holder::Node,)),
            settings,
            clock: Clock::new(settings.tick_rate),
            world,
            entries: BTreeMap::new(),
            names: FxHashMap::default(),
            last_id: 0,
            hulls: Hulls::default(),
            gravity: Gravity::default(),
            index: Index::default(),
            lookup: query::Lookup::default(),
            zones: Slab::new(),
            last_zone_id: 0,
            passages: Passages::new(),
            joints: Joints::default(),
            registry,
            players: BTreeMap::new(),
            signals: Signals::default(),
            draws: BTreeMap::new(),
            changes: BTreeSet::new(),
            change_log: None,
            remains: remains::Remains::default(),
            strays: news::Recent::default(),
            newcomers: news::Recent::default(),
            zone_changes: news::Recent::default(),
            expiries: BTreeSet::new(),
            expiry_ticks: FxHashMap::default(),
            fresh: Vec::new(),
            near_edge: BTreeSet::new(),
            agenda: BTreeMap::new(),
            scheduled: 0,
            pending: Vec::new(),
            events: Vec::new(),
            stats: Stats::default(),
            sharing: share::Sharing::default(),
        }
    }

    /// What it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// How many steps it has taken.
    pub fn tick(&self) -> u64 {
        self.clock.tick
    }

    /// What the last step and the commands before it caused, in order of time.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The body with this id, unless it has been removed. In a cluster it may be a [ghost](Body::is_ghost).
    pub fn body(&self, id: BodyId) -> Option<Body<'_>> {
        self.entries.get(&id).map(|entry| Body::new(self, id, entry))
    }

    /// Every body but ghosts, in id order.
    pub fn bodies(&self) -> impl ExactSizeIterator<Item = Body<'_>> {
        let own = self.entries.iter().filter(|(_, entry)| !entry.is_ghost);
        Counted(
            own.map(|(&id, entry)| Body::new(self, id, entry)),
            self.entries.len() - self.sharing.ghost_count,
        )
    }

    /// The body with this name; of several, the oldest. It looks at every name, so keep the id.
    pub fn named(&self, name: &str) -> Option<Body<'_>> {
        self.body(*self.names.iter().filter(|(_, theirs)| &***theirs == name).map(|(id, _)| id).min()?)
    }

    /// The bodies that attract others, in id order.
    pub fn gravity_sources(&self) -> impl Iterator<Item = Body<'_>> {
        self.gravity.ids().filter_map(|id| self.body(id))
    }

    /// Every zone, in id order.
    pub fn zones(&self) -> impl ExactSizeIterator<Item = Zone<'_>> {
        let mut zones: Vec<Zone> = self.zones.iter().map(|(_, zone)| Zone::new(self, zone)).collect();
        zones.sort_unstable_by_key(Zone::id);
        zones.into_iter()
    }

    /// What it holds, and what has happened in it.
    pub fn stats(&self) -> Stats {
        Stats { bodies: self.bodies().len() as u64, zones: self.zones.len() as u64, ..self.stats }
    }

    /// A component that every body has.
    fn engine_mut<T: hecs::Component>(&mut self, entity: Entity) -> &mut T {
        self.world.query_one_mut::<&mut T>(entity).expect("the engine keeps no entity of a removed body")
    }

    /// The same, to read.
    fn read<T: hecs::Component>(&self, entity: Entity) -> hecs::Ref<'_, T> {
        self.world.get::<&T>(entity).expect("the engine keeps no entity of a removed body")
    }

    /// A copy of a component that a body may have.
    fn copy<T: hecs::Component + Copy>(&self, entity: Entity) -> Option<T> {
        self.world.get::<&T>(entity).ok().map(|component| *component)
    }

    fn engine_has<T: hecs::Component>(&self, entity: Entity) -> bool {
        self.world.get::<&T>(entity).is_ok()
    }

    fn attach<T: hecs::Component>(&mut self, entity: Entity, component: T) {
        self.world.insert_one(entity, component).expect("the engine keeps no entity of a removed body");
    }

    fn detach<T: hecs::Component>(&mut self, entity: Entity) -> Option<T> {
        self.world.remove_one(entity).ok()
    }
}
