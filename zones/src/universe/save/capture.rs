//! Copying a universe between two ticks. This is all that a tick has to wait for, so it does as little as it
//! can, and leaves the sorting and encoding to [`Snapshot::write`].

use std::sync::Arc;

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use stigma_protocol::{BodyId, Motion};

use super::{Extra, Head, Piece, Quality, SavedJoint, SavedRemains};
use crate::component::{Copied, Layouts};
use crate::drive::Drive;
use crate::geometry::Hull;
use crate::matter::{Matter, Presence};
use crate::signals::Waiting;
use crate::state::{Clock, State};
use crate::universe::share::Ghost;
use crate::zone::CopiedZone;
use crate::{Error, Registration, Universe};

const BATCH_BODIES: usize = 2048;
/// The most small items in one piece.
pub(super) const PIECE_ITEMS_MAX: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub id: BodyId,
    /// That of its motion, from which it has coasted.
    pub tick: u64,
    pub motion: Motion,
    pub remainders: [i32; 4],
    pub mass_kg: f64,
    /// Among those of its batch.
    pub material: u32,
}

pub(super) struct Batch {
    pub rows: Vec<Row>,
    pub materials: Vec<(Arc<Hull>, Quality)>,
    pub extras: Vec<(BodyId, Extra)>,
}

/// Bodies that are copied ahead of a [`Snapshot`], a slice in each tick, so that no tick waits for them all.
/// Most only coast, and their copies stay right.
#[derive(Default)]
pub struct Draft {
    batches: Vec<Batch>,
    /// The highest id that has been copied.
    last_id: u64,
    /// Those whose copies have become wrong.
    stale: FxHashSet<BodyId>,
}

impl Draft {
    /// Copies up to `count` more bodies, and says whether that was the last. It must be called after every step.
    pub fn extend(&mut self, universe: &Universe, count: usize) -> bool {
        let mut rest = universe.entries.range(BodyId(self.last_id + 1)..);
        let slice: Vec<_> = rest.by_ref().take(count).map(|(&id, entry)| (id, entry.entity)).collect();
        self.last_id = slice.last().map_or(self.last_id, |(id, _)| id.0);
        self.batches.extend(universe.copy_bodies(&slice));
        self.note_changes(universe);
        rest.next().is_none()
    }

    fn note_changes(&mut self, universe: &Universe) {
        let mut note = |id: BodyId| _ = id.0 <= self.last_id && self.stale.insert(id);
        universe.each_stray(&mut note);
        universe.newcomers().chain(universe.fresh.iter().filter_map(|&it| universe.copy(it))).for_each(note);
    }
}

/// All of a universe at one tick, apart from it.
pub struct Snapshot {
    pub(super) clock: Clock,
    pub(super) layouts: Layouts,
    /// What comes before the bodies, and what comes after the zones.
    pub(super) first: Vec<Piece>,
    pub(super) last: Vec<Piece>,
    pub(super) batches: Vec<Batch>,
    /// Bodies that count only from this batch on.
    pub(super) stale: (FxHashSet<BodyId>, usize),
    pub(super) extras: Vec<(BodyId, Extra)>,
    pub(super) components: Vec<(Registration, Copied)>,
    pub(super) joints: Vec<Piece>,
    pub(super) zones: Vec<CopiedZone>,
    pub(super) remains: Result<Vec<SavedRemains>, Error>,
}

pub(super) fn pieces<T>(
    items: impl IntoIterator<Item = T>,
    wrap: fn(Vec<T>) -> Piece,
) -> impl Iterator<Item = Piece> {
    let mut items = items.into_iter();
    let chunks = std::iter::repeat_with(move || items.by_ref().take(PIECE_ITEMS_MAX).collect::<Vec<T>>());
    chunks.take_while(|chunk| !chunk.is_empty()).map(wrap)
}

/// Equal only for materials that are the same to the bit.
pub(super) fn key_of(hull: &Arc<Hull>, quality: &Quality) -> [u64; 4] {
    let Quality { restitution, friction, mobility, layer, is_source, is_trigger, is_fresh } = *quality;
    let flags =
        [mobility as u8, layer.number(), is_source.into(), is_trigger.into(), is_fresh.into(), 0, 0, 0];
    [Arc::as_ptr(hull).addr() as u64, restitution.to_bits(), friction.to_bits(), u64::from_le_bytes(flags)]
}

impl Universe {
    /// Copies the whole state but for what `draft` has, on the current rayon pool.
    #[doc(hidden)]
    pub fn snapshot(&self, mut draft: Draft) -> Snapshot {
        draft.extend(self, usize::MAX);
        let again = draft.stale.iter().filter_map(|&id| Some((id, self.any_entity(id).ok()?)));
        let (drafted, mut batches) = (draft.batches.len(), draft.batches);
        batches.extend(self.copy_bodies(&again.collect::<Vec<_>>()));
        let head = Head {
            engine: super::engine(),
            settings: self.settings,
            tick: self.clock.tick,
            last_body_id: self.last_id,
            last_joint_id: self.joints.last_id,
            last_zone_id: self.last_zone_id,
            served_tick: self.signals.served_tick,
            counts: self.stats().counts_mut().map(|count| *count).into(),
            reactions: self.registry.own_reactions().iter().map(|&name| name.to_owned()).collect(),
        };
        let mut extras: Vec<_> =
            self.names.iter().map(|(&id, name)| (id, Extra::Name(name.clone()))).collect();
        let mut driven = self.world.query::<(&BodyId, &Drive)>();
        extras.extend(driven.iter().map(|(&id, drive)| (id, Extra::Drive(drive.clone()))));
        for (&id, player) in &self.players {
            extras.extend(player.bodies.iter().map(|&body| (body, Extra::Owner(id))));
        }
        extras.extend(self.expiries.iter().map(|&(tick, id)| (id, Extra::ExpiryTick(tick))));

        let joints = self.joints.all.iter().map(|(&id, joint)| SavedJoint::of(id, joint));
        let share = self.node().map(|node| {
            let mut ghosts = self.world.query::<(&BodyId, &Ghost, &Matter)>();
            let ghosts =
                ghosts.iter().map(|(&id, &ghost, matter)| (id, ghost, matter.presence == Presence::Lapsed));
            let players = self.players.iter().filter(|(_, player)| player.is_ghost).map(|(&id, _)| id);
            Piece::Share(node, players.collect(), ghosts.collect())
        });
        let signals = self.signals.all();
        let signals = signals
            .map(|(holder, tick, Waiting { signal, is_timer })| (holder, tick, *is_timer, signal.clone()));
        let agenda = self.scheduled().map(|(tick, command)| (tick, command.clone()));
        let events = [(true, &self.events), (false, &self.pending)];
        let events = events.into_iter().flat_map(|(is, all)| all.iter().map(move |it| (is, it.clone())));
        let zones: Vec<_> = self.zones.iter().map(|(_, zone)| zone).collect();
        let kinds = self.registry.components().iter();
        Snapshot {
            clock: self.clock,
            layouts: self.registry.layouts().clone(),
            first: [Piece::Head(head), Piece::Layouts(self.registry.layouts().clone())]
                .into_iter()
                .chain(pieces(self.players.keys().copied(), Piece::Players))
                .collect(),
            batches,
            stale: (draft.stale, drafted),
            extras,
            components: kinds.map(|kind| (*kind, (kind.codec.copy_all)(&self.world))).collect(),
            joints: pieces(joints, Piece::Joints)
                .chain(pieces(self.joints.loose.iter().copied(), Piece::LooseJoints))
                .collect(),
            zones: zones.into_par_iter().with_min_len(8).map(|zone| zone.copy()).collect(),
            last: pieces(self.passages.iter().map(|(&pair, &(_, exit))| (pair, exit)), Piece::Passages)
                .chain(pieces(signals, Piece::Signals))
                .chain(pieces(self.draws.iter().map(|(&holder, &count)| (holder, count)), Piece::Draws))
                .chain(pieces(agenda, Piece::Agenda))
                .chain(pieces(events, Piece::Events))
                .chain(share)
                .chain(pieces(self.sharing.unreadable.iter().copied(), Piece::Unreadable))
                .collect(),
            remains: self.remains.save(&self.registry),
        }
    }

    fn copy_bodies(&self, bodies: &[(BodyId, Entity)]) -> Vec<Batch> {
        let view = self.world.view::<(&State, &Matter)>();
        let copy = |bodies: &[(BodyId, Entity)]| {
            let (mut places, mut materials, mut extras) = (FxHashMap::default(), Vec::new(), Vec::new());
            let mut rows = Vec::with_capacity(bodies.len());
            for &(id, entity) in bodies {
                let (state, matter) = view.get(entity).expect("every body has these");
                let quality = Quality::of(matter);
                let material = *places.entry(key_of(&matter.hull, &quality)).or_insert_with(|| {
                    materials.push((matter.hull.clone(), quality));
                    materials.len() as u32 - 1
                });
                let state = if state.push.is_zero() { state } else { &state.now(&self.clock) };
                let (tick, motion, remainders) = (state.tick, state.motion, state.remainders());
                rows.push(Row { id, tick, motion, remainders, mass_kg: matter.mass_kg, material });
                if let Some(traits) = &matter.traits {
                    extras.push((id, Extra::Traits(**traits)));
                }
            }
            Batch { rows, materials, extras }
        };
        bodies.par_chunks(BATCH_BODIES).map(copy).collect()
    }
}
