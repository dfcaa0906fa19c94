//! The physics world: the owner of all bodies, joints and zones, and the phases of a tick.
//!
//! Each part keeps its own invariants behind private fields. The methods here keep those between the parts:
//!
//! - Each body has exactly one way into the broadphase: a proxy of its own, or that of its zone.
//! - Each zone is one connected island of contacts and joints, or is marked `needs_split` until the next
//!   [`split_zones`](PhysicsWorld::split_zones).
//! - Each lone, dynamic body that a drive or gravity may accelerate is on an arc, waits for a proxy, or is marked
//!   [`Accelerated`](forces::Accelerated). A tick visits no other lone body, and one on an arc only when that ends.
//! - Every contact and overlap that has been reported as started is reported as ended, once.
//!
//! A tick calls these in order. `Universe::step` has the whole of it.
//!
//! | method | file | what happens |
//! |---|---|---|
//! | `spread_stacks` | `edit` | many bodies that were made in one place are moved apart |
//! | `steer_ships` | `helm` | helms set thrust and spin |
//! | `apply_forces` | `forces`, `free_fall` | lone bodies get their arcs and accelerations |
//! | `carry_passengers` | `passengers` | bodies that are aboard others get their motions from those |
//! | `step_zones` | `zones` | each zone plans its members' trajectories |
//! | `update_broadphase` | `proxies` | proxies are renewed, and candidate pairs come due |
//! | `solve_impacts` | `step` | the TOI solver bends the trajectories |
//! | `integrate` | `step`, `contacts` | states are written back, time advances, and contacts start and end |
//! | `split_zones` | `islands` | zones follow the contacts and joints |
//! | `publish` | `step` | the tick's events and changes become readable |

mod contact_index;
mod contacts;
mod coupling;
mod drives;
mod edit;
mod forces;
mod free_fall;
mod helm;
mod islands;
mod joints;
mod lifecycle;
mod passengers;
mod proxies;
mod recoil;
mod resting;
mod restore;
mod step;
#[cfg(test)]
mod testing;
mod zones;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hecs::Entity;
use stigma_protocol::{BodyId, Shape};

use self::contact_index::ContactIndex;
use crate::base::{DoubleBuffer, Event, IdCounters, Settings, Stats, TickClock, Work};
use crate::physics::body::{BodyChanges, BodyProps, BodyStore, StoredMotion, Trajectory, UnannouncedChanges};
use crate::physics::broadphase::Broadphase;
use crate::physics::gravity::{ArcCalendar, Gravity};
use crate::physics::joint::Joints;
use crate::physics::query::{QueryCache, QueryContext};
use crate::physics::shape::{CookedShape, Mass};
use crate::physics::toi::Overlaps;
use crate::physics::zone::ZoneSet;

pub(crate) use self::edit::recentre;
pub(crate) use self::forces::Accelerated;
pub(crate) use self::step::Rollback;

/// Bodies, and all that acts between them.
pub(crate) struct PhysicsWorld {
    settings: Settings,
    clock: TickClock,
    bodies: BodyStore,
    joints: Joints,
    zones: ZoneSet,
    contact_index: ContactIndex,
    overlaps: Overlaps,
    /// Within a tick, the trajectories of the lone giants that zones have solved with themselves.
    coupled_giants: BTreeMap<Entity, Trajectory>,
    gravity: Gravity,
    arcs: ArcCalendar,
    /// The last tick in which a source left its path by enough to end arcs. It is not saved.
    surprised_tick: Option<u64>,
    broadphase: Broadphase,
    query_cache: QueryCache,
    /// The bodies that could pass the edge of the universe before their proxies expire.
    near_edge: BTreeSet<BodyId>,
    changes: BodyChanges,
    unannounced: UnannouncedChanges,
    sheltered: BTreeSet<BodyId>,
    events: DoubleBuffer<Event>,
    /// The running totals. The counts of bodies and zones in it are not kept up.
    totals: Stats,
    /// It is not saved, and follows the state of the broadphase.
    work: Work,
}

impl PhysicsWorld {
    /// An empty world. `settings` must be valid.
    pub(crate) fn new(settings: Settings, tick: u64) -> Self {
        Self {
            settings,
            clock: TickClock::new(settings.tick_rate).at(tick),
            bodies: BodyStore::default(),
            joints: Joints::default(),
            zones: ZoneSet::default(),
            contact_index: ContactIndex::default(),
            overlaps: Overlaps::default(),
            coupled_giants: BTreeMap::new(),
            gravity: Gravity::default(),
            arcs: ArcCalendar::default(),
            surprised_tick: None,
            broadphase: Broadphase::default(),
            query_cache: QueryCache::default(),
            near_edge: BTreeSet::new(),
            changes: BodyChanges::default(),
            unannounced: UnannouncedChanges::default(),
            sheltered: BTreeSet::new(),
            events: DoubleBuffer::default(),
            totals: Stats::default(),
            work: Work::default(),
        }
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    pub(crate) fn clock(&self) -> &TickClock {
        &self.clock
    }

    #[inline]
    pub(crate) fn bodies(&self) -> &BodyStore {
        &self.bodies
    }

    #[inline]
    pub(crate) fn joints(&self) -> &Joints {
        &self.joints
    }

    #[inline]
    pub(crate) fn zones(&self) -> &ZoneSet {
        &self.zones
    }

    #[inline]
    pub(crate) fn overlaps(&self) -> &Overlaps {
        &self.overlaps
    }

    #[inline]
    pub(crate) fn gravity(&self) -> &Gravity {
        &self.gravity
    }

    #[inline]
    pub(crate) fn broadphase(&self) -> &Broadphase {
        &self.broadphase
    }

    #[inline]
    pub(crate) fn changes(&self) -> &BodyChanges {
        &self.changes
    }

    #[inline]
    pub(crate) fn events(&self) -> &DoubleBuffer<Event> {
        &self.events
    }

    pub(crate) fn surprised_tick(&self) -> Option<u64> {
        self.surprised_tick
    }

    pub(crate) fn coupled_giants(&self) -> &BTreeMap<Entity, Trajectory> {
        &self.coupled_giants
    }

    pub(crate) fn changes_mut(&mut self) -> &mut BodyChanges {
        &mut self.changes
    }

    pub(crate) fn events_mut(&mut self) -> &mut DoubleBuffer<Event> {
        &mut self.events
    }

    /// The hecs world, for the components that physics does not read.
    #[inline]
    pub(crate) fn ecs_mut(&mut self) -> &mut hecs::World {
        self.bodies.world_mut()
    }

    /// The cooked form of a valid shape.
    pub(crate) fn cook(&mut self, shape: &Shape, mass: Mass) -> Arc<CookedShape> {
        self.bodies.cook(shape, mass)
    }

    pub(crate) fn queries(&self) -> QueryContext<'_> {
        let Self { clock, bodies, broadphase, zones, query_cache, .. } = self;
        QueryContext { clock, bodies, broadphase, zones, cache: query_cache }
    }

    /// Has queries stop using their copy of a body, which comes, goes, moves or changes between two steps.
    #[inline]
    fn unindex(&mut self, id: BodyId) {
        self.query_cache.forget_layer(|| self.bodies.entry(id).map(|it| it.layer).unwrap_or_default());
    }

    /// Lets `change` change a body's state and properties, even its layer.
    fn edit_indexed(&mut self, id: BodyId, change: impl FnOnce(&mut StoredMotion, &mut BodyProps)) {
        self.unindex(id);
        self.bodies.edit(id, change);
        self.unindex(id);
    }

    pub(crate) fn stats(&self) -> Stats {
        let bodies = self.bodies.count() - self.bodies.ghost_count();
        Stats { bodies: bodies as u64, zones: self.zones.count() as u64, ..self.totals }
    }

    pub(crate) fn work(&self) -> Work {
        Work { broadphase_tests: self.broadphase.tests(), ..self.work }
    }

    pub(crate) fn totals_mut(&mut self) -> &mut Stats {
        &mut self.totals
    }

    pub(crate) fn id_counters(&self) -> IdCounters {
        IdCounters { body: self.bodies.last_id(), zone: self.zones.last_id(), joint: self.joints.last_id() }
    }

    pub(crate) fn set_id_counters(&mut self, counters: IdCounters) {
        self.bodies.set_last_id(counters.body);
        self.zones.set_last_id(counters.zone);
        self.joints.set_last_id(counters.joint);
    }
}
