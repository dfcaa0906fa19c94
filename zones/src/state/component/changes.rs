//! Which of a game's components may have changed, so that replication, ghosts and the journal's digest need not look
//! at the rest. Each of those compares or hashes bytes later. A kind of component is known by its place in the registry.
//!
//! A change to one value goes into dirty sets. A pass over many only sets a flag beside each value that it writes,
//! which any thread can do, and each reader later looks through the flags of the kinds that have had a pass.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};

use hecs::{Archetype, Entity};
use rustc_hash::FxHashSet;
use stigma_protocol::BodyId;

use super::registry::{Audience, Registry};
use crate::base::Holder;
use crate::physics::body::{BodyStore, Ghost};

/// Who takes changes. Each has a bit in every flag.
#[derive(Clone, Copy)]
enum Reader {
    Clients = 1,
    Ghosts = 2,
    Digest = 4,
    PreCopy = 8,
}

/// Says that one body's value of one kind has been written.
#[derive(Debug, Default)]
pub(crate) struct WriteFlag(AtomicU8);

impl WriteFlag {
    #[inline]
    pub(crate) fn set(&self) {
        self.0.store(u8::MAX, Ordering::Relaxed);
    }
}

/// The flags of one kind. Only a body that has that kind has a flag set.
#[derive(Default)]
struct KindFlags {
    by_entity: Vec<WriteFlag>,
    /// The readers who have not looked since the last pass.
    unread: u8,
}

impl KindFlags {
    /// Gives the written rows of each table that has the type, and clears them for this reader.
    fn take(
        &mut self,
        reader: Reader,
        (bodies, type_id): (&BodyStore, TypeId),
        mut visit: impl FnMut(&Archetype, &[usize]),
    ) {
        let take = |bits: &mut u8| std::mem::replace(bits, *bits & !(reader as u8)) & reader as u8 != 0;
        if !take(&mut self.unread) {
            return;
        }
        for table in bodies.world().archetypes().filter(|it| it.has_dynamic(type_id) && it.has::<BodyId>()) {
            let is_written = |&row: &usize| {
                self.by_entity.get_mut(table.ids()[row] as usize).is_some_and(|flag| take(flag.0.get_mut()))
            };
            visit(table, &(0..table.ids().len()).filter(is_written).collect::<Vec<_>>());
        }
    }

    fn clear(&mut self, entity: Entity) {
        if let Some(flag) = self.by_entity.get_mut(entity.id() as usize) {
            *flag = WriteFlag::default();
        }
    }
}

/// The components that the next digest of changes must cover.
#[derive(Default)]
pub(crate) struct UndigestedComponents {
    pub values: FxHashSet<(Holder, usize)>,
    /// The digest of those that passes have written.
    pub of_passes: u64,
}

/// Which components may have been set, changed or removed.
#[derive(Default)]
pub(crate) struct ComponentChanges {
    /// Only for those that some client is sent.
    unreplicated: FxHashSet<Holder>,
    /// Kept only while someone exports ghosts.
    unexported: FxHashSet<BodyId>,
    /// Kept only once someone has asked for digests.
    undigested: Option<FxHashSet<(Holder, usize)>>,
    flags: BTreeMap<usize, KindFlags>,
    /// How many pre-copies have begun.
    pre_copies: AtomicU32,
    /// By the index of an entity, what `pre_copies` was when any of its components last changed, other than by a pass.
    stamps: Vec<u32>,
}

impl ComponentChanges {
    pub(crate) fn note(&mut self, registry: &Registry, holder: Holder, entity: Entity, kind: usize) {
        self.stamp(entity);
        if let Some(undigested) = &mut self.undigested {
            undigested.insert((holder, kind));
        }
        if registry.components()[kind].audience != Audience::Nobody {
            self.unreplicated.insert(holder);
        }
    }

    #[inline]
    fn stamp(&mut self, entity: Entity) {
        let (index, pre_copies) = (entity.id() as usize, *self.pre_copies.get_mut());
        if pre_copies > 0 {
            self.stamps.resize(self.stamps.len().max(index + 1), 0);
            self.stamps[index] = pre_copies;
        }
    }

    /// Returns the number of a new pre-copy. Any earlier one is void, since they would share the flags.
    pub(crate) fn begin_pre_copy(&self) -> u32 {
        self.pre_copies.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(crate) fn is_latest_pre_copy(&self, number: u32) -> bool {
        self.pre_copies.load(Ordering::Relaxed) == number
    }

    /// Gives a function that notes that the latest pre-copy has an entity's value of this kind, by the entity's index.
    pub(crate) fn pre_copied(&self, kind: usize) -> impl Fn(u32) {
        let flags = self.flags.get(&kind).map_or(&[][..], |it| &it.by_entity);
        |index| {
            _ = flags
                .get(index as usize)
                .map(|it| it.0.fetch_and(!(Reader::PreCopy as u8), Ordering::Relaxed))
        }
    }

    /// Gives a function that says whether such a copy may have become wrong.
    pub(crate) fn staleness(&self, kind: usize) -> impl Fn(u32) -> bool {
        let flags = self.flags.get(&kind).map_or(&[][..], |it| &it.by_entity);
        let number = self.pre_copies.load(Ordering::Relaxed);
        move |index| {
            self.stamps.get(index as usize) == Some(&number)
                || flags
                    .get(index as usize)
                    .is_some_and(|it| it.0.load(Ordering::Relaxed) & Reader::PreCopy as u8 != 0)
        }
    }

    pub(crate) fn note_for_ghosts(&mut self, body: BodyId) {
        self.unexported.insert(body);
    }

    /// Notes that a body has another owner, so that what only an owner is sent has another reader.
    pub(crate) fn note_new_owner(&mut self, body: BodyId) {
        self.unreplicated.insert(body.into());
    }

    /// Makes the flags of a kind ready for a pass that may write it.
    pub(crate) fn begin_pass(&mut self, kind: usize, bodies: &BodyStore) {
        let flags = self.flags.entry(kind).or_default();
        flags.by_entity.resize_with(bodies.entity_bound(), WriteFlag::default);
        flags.unread = u8::MAX;
    }

    /// By the index of a body's entity. A pass must have begun.
    pub(crate) fn flags(&self, kind: usize) -> &[WriteFlag] {
        &self.flags[&kind].by_entity
    }

    /// Call it when an entity loses a component of this kind, or with none, all of them.
    pub(crate) fn clear_flags(&mut self, entity: Entity, kind: Option<usize>) {
        self.stamp(entity);
        let kinds = kind.unwrap_or(0)..=kind.unwrap_or(usize::MAX);
        self.flags.range_mut(kinds).for_each(|(_, flags)| flags.clear(entity));
    }

    /// The bodies with a value that a pass has written, of the kinds that `reader` minds.
    fn take_written(&mut self, reader: Reader, registry: &Registry, bodies: &BodyStore) -> Vec<BodyId> {
        let mut written = Vec::new();
        for (&kind, flags) in &mut self.flags {
            let registration = &registry.components()[kind];
            if matches!(reader, Reader::Ghosts) || registration.audience != Audience::Nobody {
                flags.take(reader, (bodies, registration.codec.type_id), |table, rows| {
                    let ids = table.get::<&BodyId>().expect("it is a table of bodies");
                    written.extend(rows.iter().map(|&row| ids[row]));
                });
            }
        }
        written
    }

    /// In no order, and some twice.
    pub(crate) fn take_unreplicated(
        &mut self,
        registry: &Registry,
        bodies: &BodyStore,
    ) -> impl Iterator<Item = Holder> + use<> {
        let written = self.take_written(Reader::Clients, registry, bodies);
        std::mem::take(&mut self.unreplicated).into_iter().chain(written.into_iter().map(Holder::Body))
    }

    pub(crate) fn forget_unreplicated(&mut self) {
        self.unreplicated.clear();
    }

    /// In no order, and some twice.
    pub(crate) fn take_unexported(&mut self, registry: &Registry, bodies: &BodyStore) -> Vec<BodyId> {
        let mut changed = self.take_written(Reader::Ghosts, registry, bodies);
        changed.extend(std::mem::take(&mut self.unexported));
        changed
    }

    /// Returns what has changed since the last call, and starts afresh.
    pub(crate) fn restart_digest(&mut self, registry: &Registry, bodies: &BodyStore) -> UndigestedComponents {
        let mut of_passes = 0_u64;
        for (&kind, flags) in &mut self.flags {
            let codec = &registry.components()[kind].codec;
            flags.take(Reader::Digest, (bodies, codec.type_id), |table, rows| {
                if !table.has::<Ghost>() {
                    of_passes = of_passes.wrapping_add((codec.digest_rows)(table, rows));
                }
            });
        }
        UndigestedComponents {
            values: self.undigested.replace(FxHashSet::default()).unwrap_or_default(),
            of_passes,
        }
    }

    pub(crate) fn on_despawn(&mut self, holder: Holder, entity: Entity) {
        self.unreplicated.remove(&holder);
        self.clear_flags(entity, None);
    }
}
