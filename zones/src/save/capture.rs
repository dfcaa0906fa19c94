//! Copying a universe between two ticks. This is all that a tick has to wait for, so it does as little as it
//! can, and leaves the sorting and encoding to [`Snapshot::write`].

use std::sync::Arc;

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use stigma_protocol::{BodyId, PlayerId};

use super::components::{ComponentCopies, KindCopies};
use super::engine;
use super::record::{BodyExtra, MaterialProps, Record, SaveHead, SavedEvent, SavedGhost};
use crate::base::{Error, TickClock};
use crate::changes::Changes;
use crate::physics::body::{BodyProps, Drive, Ghost, PendingRecoil, Residency, StoredMotion};
use crate::physics::joint::SavedJoint;
use crate::physics::shape::CookedShape;
use crate::physics::zone::CopiedZone;
use crate::state::component::Layouts;
use crate::state::{SavedTombstone, TimedSignal};
use crate::universe::Universe;

/// A slice of a pre-copy has this much of components for each body that it may have.
const COMPONENT_BYTES_PER_BODY: usize = 128;
const BATCH_BODIES: usize = 2048;
const BATCHES_AT_ONCE: usize = 32;
/// The most small items in one record.
pub(super) const RECORD_ITEMS_MAX: usize = 4096;

pub(super) struct CopiedBody {
    pub id: BodyId,
    /// The body has coasted or fallen from this.
    pub motion: StoredMotion,
    pub mass_kg: f64,
    /// Its place among the materials of its batch.
    pub material: u32,
}

/// Copied bodies, in id order.
#[derive(Default)]
pub(super) struct BodyBatch {
    pub bodies: Vec<CopiedBody>,
    pub materials: Vec<(Arc<CookedShape>, MaterialProps)>,
    pub extras: Vec<(BodyId, BodyExtra)>,
}

impl BodyBatch {
    /// Copies more bodies, on the current rayon pool.
    fn copy(&mut self, universe: &Universe, bodies: &[(BodyId, Entity)]) {
        for part in bodies.chunks(BATCHES_AT_ONCE * BATCH_BODIES).flat_map(|it| copy_bodies(universe, it)) {
            let first = self.materials.len() as u32;
            self.bodies
                .extend(part.bodies.into_iter().map(|it| CopiedBody { material: first + it.material, ..it }));
            self.materials.extend(part.materials);
            self.extras.extend(part.extras);
        }
    }
}

/// Bodies and components that are copied ahead of a [`Snapshot`], a slice in each tick, so that no tick waits for them
/// all. Most bodies only coast or fall and most components lie still, so their copies stay right.
#[derive(Default)]
pub struct PreCopy {
    /// An allocator gives one large list back to the system. Small ones would stay in the arena of each thread.
    pub(super) batch: BodyBatch,
    /// The highest id that has been copied.
    last_id: u64,
    /// The bodies whose copies have become wrong.
    pub(super) stale: FxHashSet<BodyId>,
    components: ComponentCopies,
}

impl PreCopy {
    /// Copies up to `count` more bodies and about as many components, and says whether those were the last. It must be
    /// called after every step.
    pub fn extend(&mut self, universe: &Universe, count: usize) -> bool {
        self.components.extend(universe, count.saturating_mul(COMPONENT_BYTES_PER_BODY))
            & self.extend_bodies(universe, count)
    }

    fn extend_bodies(&mut self, universe: &Universe, count: usize) -> bool {
        let mut rest = universe.store().entries_after(self.last_id);
        let slice: Vec<_> = rest.by_ref().take(count).map(|(id, entry)| (id, entry.entity)).collect();
        self.last_id = slice.last().map_or(self.last_id, |(id, _)| id.0);
        if self.batch.bodies.is_empty() {
            self.batch.bodies.reserve(universe.ecs().len() as usize * 9 / 8);
        }
        self.batch.copy(universe, &slice);
        self.note_changes(universe);
        rest.next().is_none()
    }

    fn note_changes(&mut self, universe: &Universe) {
        let mut note = |id: BodyId| _ = id.0 <= self.last_id && self.stale.insert(id);
        Changes::of(universe).each_moved(&mut note);
        universe.physics.changes().renewed().for_each(&mut note);
        Changes::of(universe).appeared().chain(universe.store().fresh_ids()).for_each(note);
    }
}

/// All of a universe at one tick, apart from it. The fields are in the order in which they are written.
pub struct Snapshot {
    pub(super) clock: TickClock,
    pub(super) head: SaveHead,
    pub(super) layouts: Layouts,
    pub(super) players: Vec<PlayerId>,
    pub(super) pre_copy: PreCopy,
    /// New copies of the bodies that are stale in `pre_copy`.
    pub(super) recopied: BodyBatch,
    pub(super) extras: Vec<(BodyId, BodyExtra)>,
    pub(super) components: Vec<KindCopies>,
    pub(super) joints: Vec<Record>,
    pub(super) zones: Vec<CopiedZone>,
    /// What comes between the zones and the tombstones.
    pub(super) rest: Vec<Record>,
    pub(super) tombstones: Result<Vec<SavedTombstone>, Error>,
}

/// Cuts `items` into records of at most [`RECORD_ITEMS_MAX`].
pub(super) fn records<T>(
    items: impl IntoIterator<Item = T>,
    wrap: fn(Vec<T>) -> Record,
) -> impl Iterator<Item = Record> {
    let mut items = items.into_iter();
    let chunks = std::iter::repeat_with(move || items.by_ref().take(RECORD_ITEMS_MAX).collect::<Vec<T>>());
    chunks.take_while(|chunk| !chunk.is_empty()).map(wrap)
}

impl Snapshot {
    /// Copies the whole state of `universe` but for what `pre_copy` has, on the current rayon pool.
    pub fn take(universe: &Universe, mut pre_copy: PreCopy) -> Self {
        let physics = &universe.physics;
        pre_copy.extend_bodies(universe, usize::MAX);
        let components = std::mem::take(&mut pre_copy.components).finish(universe);
        let stale = pre_copy.stale.iter().filter_map(|&id| Some((id, universe.store().any_entity(id).ok()?)));
        let (mut stale, mut recopied) = (Vec::from_iter(stale), BodyBatch::default());
        stale.sort_unstable();
        recopied.copy(universe, &stale);
        let joints = physics.joints().iter().map(|(id, joint)| SavedJoint::of(id, joint));
        let loose_joints = physics.joints().loose().iter().copied();
        let zones: Vec<_> = physics.zones().values().collect();
        Self {
            clock: *physics.clock(),
            head: copy_head(universe),
            layouts: universe.registry.layouts().clone(),
            players: universe.players.iter().map(|(id, _)| id).collect(),
            recopied,
            pre_copy,
            extras: copy_extras(universe),
            components,
            joints: records(joints, Record::Joints)
                .chain(records(loose_joints, Record::LooseJoints))
                .collect(),
            zones: zones.into_par_iter().with_min_len(8).map(|zone| zone.copy()).collect(),
            rest: copy_rest(universe),
            tombstones: universe.tombstones.save(&universe.registry),
        }
    }
}

fn copy_head(universe: &Universe) -> SaveHead {
    let counters = universe.physics.id_counters();
    SaveHead {
        engine: engine(),
        settings: *universe.settings(),
        tick: universe.tick(),
        last_body_id: counters.body,
        last_joint_id: counters.joint,
        last_zone_id: counters.zone,
        served_tick: universe.timers.served_tick(),
        counts: universe.stats().counts_mut().map(|count| *count).into(),
        reactions: universe.registry.own_reactions().iter().map(|&name| name.to_owned()).collect(),
    }
}

fn copy_extras(universe: &Universe) -> Vec<(BodyId, BodyExtra)> {
    let mut extras: Vec<_> =
        universe.names.iter().map(|(id, name)| (id, BodyExtra::Name(name.clone()))).collect();
    let mut driven = universe.ecs().query::<(&BodyId, &Drive)>();
    extras.extend(driven.iter().map(|(&id, drive)| (id, BodyExtra::Drive(drive.clone()))));
    let mut recoiling = universe.ecs().query::<(&BodyId, &PendingRecoil)>();
    extras.extend(recoiling.iter().map(|(&id, &pending)| (id, BodyExtra::Recoil(pending))));
    extras.extend(universe.physics.all_unannounced().map(|(id, it)| (id, BodyExtra::Unannounced(it))));
    let swept = universe.shard.swept_from_mm.iter().filter(|it| universe.holds(*it.0));
    extras.extend(swept.map(|(&id, &place_mm)| (id, BodyExtra::SweptFrom(place_mm))));
    for (id, player) in universe.players.iter() {
        extras.extend(player.bodies.iter().map(|&body| (body, BodyExtra::Owner(id))));
    }
    extras.extend(universe.lifetimes.iter().map(|(tick, id)| (id, BodyExtra::ExpiryTick(tick))));
    extras
}

fn copy_rest(universe: &Universe) -> Vec<Record> {
    let overlaps = universe.physics.overlaps().iter().map(|(ids, overlap)| (ids, overlap.end));
    let signals =
        universe.timers.all().map(|(holder, tick, pending)| (holder, TimedSignal::of(tick, pending)));
    let commands = universe.scheduled().map(|(tick, command)| (tick, command.clone()));
    let events = universe.physics.events().iter().enumerate();
    let events = events
        .map(|(at, event)| SavedEvent { is_reported: at < universe.events().len(), event: event.clone() });
    let shard = universe.shard.node().map(|node| {
        let mut ghosts = universe.ecs().query::<(&BodyId, &Ghost, &BodyProps)>();
        let save = |(&id, &ghost, props): (&BodyId, &Ghost, &BodyProps)| SavedGhost {
            id,
            ghost,
            is_orphaned: props.residency == Residency::OrphanedGhost,
        };
        let remote_players =
            universe.players.iter().filter(|(_, it)| it.is_remote).map(|(id, _)| id).collect();
        Record::Shard { node, remote_players, ghosts: ghosts.iter().map(save).collect() }
    });
    records(overlaps, Record::Overlaps)
        .chain(records(signals, Record::Signals))
        .chain(records(universe.draws.iter(), Record::Draws))
        .chain(records(commands, Record::Schedule))
        .chain(records(events, Record::Events))
        .chain(records(universe.physics.gravity().expectations().iter().copied(), Record::Sources))
        .chain(shard)
        .chain(records(universe.shard.coverage.grants(), Record::Grants))
        .chain(records(universe.shard.reservations.closures(), Record::Closures))
        .chain(records(universe.shard.reservations.iter().copied(), Record::Reservations))
        .chain(records(universe.shard.unreadable().iter().copied(), Record::Unreadable))
        .collect()
}

fn copy_bodies(universe: &Universe, bodies: &[(BodyId, Entity)]) -> Vec<BodyBatch> {
    let (view, clock) = (universe.ecs().view::<(&StoredMotion, &BodyProps)>(), universe.physics.clock());
    let copy = |slice: &[(BodyId, Entity)]| {
        let (mut places, mut materials, mut extras) = (FxHashMap::default(), Vec::new(), Vec::new());
        let mut bodies = Vec::with_capacity(slice.len());
        for &(id, entity) in slice {
            let (state, props) = view.get(entity).expect("every body has these");
            let material_props = MaterialProps::of(props);
            let material = *places.entry(material_props.key(&props.shape)).or_insert_with(|| {
                materials.push((props.shape.clone(), material_props));
                materials.len() as u32 - 1
            });
            let motion = if state.is_pushed() { state.now(clock).into() } else { state.clone() };
            bodies.push(CopiedBody { id, motion, mass_kg: props.mass_kg, material });
            if let Some(rare) = props.changed_rare() {
                extras.push((id, BodyExtra::Rare(*rare)));
            }
        }
        BodyBatch { bodies, materials, extras }
    };
    bodies.par_chunks(BATCH_BODIES).map(copy).collect()
}
