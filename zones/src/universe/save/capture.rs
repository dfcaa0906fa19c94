//! Copying a universe between two ticks. This is all that a tick has to wait for, so it does as little as it
//! can, and leaves the sorting and encoding to [`Snapshot::write`].

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use stigma_protocol::{BodyId, Motion};

use super::{Extra, Head, Piece, Quality, SavedJoint, SavedRemains};
use crate::component::Copied;
use crate::drive::Drive;
use crate::geometry::Hull;
use crate::matter::Matter;
use crate::signals::Waiting;
use crate::state::{Clock, State};
use crate::zone::CopiedZone;
use crate::{Error, Registration, Universe};

const BATCH_BODIES: usize = 1 << 16;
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

/// Memory for a [`Snapshot`]. The system takes longer to hand out fresh pages than a copy takes to fill
/// them, so get it on a thread that nothing waits for.
#[derive(Default)]
pub struct Room(Vec<Vec<Row>>);

impl Room {
    /// For about this many bodies. Too little is no error.
    pub fn for_bodies(count: usize) -> Self {
        // All zeros could be had without touching a page.
        let filler = Row {
            id: BodyId(1),
            tick: 0,
            motion: Motion::default(),
            remainders: [0; 4],
            mass_kg: 1.0,
            material: 0,
        };
        let rows = |at: usize| vec![filler; (count - at).min(BATCH_BODIES)];
        Self((0..count).step_by(BATCH_BODIES).map(rows).collect())
    }
}

/// All of a universe at one tick, apart from it.
pub struct Snapshot {
    pub(super) clock: Clock,
    /// What comes before the bodies, and what comes after the zones.
    pub(super) first: Vec<Piece>,
    pub(super) last: Vec<Piece>,
    pub(super) batches: Vec<Batch>,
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
    /// Copies the whole state, on the current rayon pool.
    #[doc(hidden)]
    pub fn snapshot(&self, room: Room) -> Snapshot {
        let head = Head {
            engine: super::engine(),
            settings: self.settings,
            tick: self.clock.tick,
            last_body_id: self.last_id,
            last_joint_id: self.joints.last_id,
            last_zone_id: self.last_zone_id,
            served_tick: self.signals.served_tick,
            stats: self.stats(),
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

        let joints = self.joints.all.iter().map(|(&id, joint)| SavedJoint {
            id,
            spec: joint.spec.clone(),
            points_m: joint.points_m,
            turn: joint.turn,
            length_m: joint.length_m,
            members: joint.members,
            revision: joint.revision,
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
            first: [Piece::Head(head)].into_iter().chain(pieces(self.players(), Piece::Players)).collect(),
            batches: self.copy_bodies(room),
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
                .collect(),
            remains: self.remains.save(&self.registry),
        }
    }

    fn copy_bodies(&self, Room(room): Room) -> Vec<Batch> {
        let mut query = self.world.query::<(&BodyId, &State, &Matter)>();
        let buffers = room.into_iter().chain(std::iter::repeat_with(Vec::new));
        let batches: Vec<_> = query.iter_batched(BATCH_BODIES as u32).zip(buffers).collect();
        let copy = |(bodies, mut rows): (hecs::Batch<(&BodyId, &State, &Matter)>, Vec<Row>)| {
            let (mut places, mut materials, mut extras) = (FxHashMap::default(), Vec::new(), Vec::new());
            rows.clear();
            for (&id, state, matter) in bodies {
                let Matter {
                    restitution, friction, mobility, layer, is_source, is_trigger, is_fresh, ..
                } = *matter;
                let quality =
                    Quality { restitution, friction, mobility, layer, is_source, is_trigger, is_fresh };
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
        batches.into_par_iter().with_max_len(1).map(copy).collect()
    }
}
