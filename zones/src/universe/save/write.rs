//! From a snapshot to the bytes of its pieces. The same state always gives the same bodies in the same order.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use stigma_protocol::BodyId;
use stigma_protocol::wire::{encode_stored, encoded_bytes};

use super::capture::{Batch, PIECE_ITEMS_MAX, key_of, pieces};
use super::plain::Plain;
use super::{Extra, Material, Piece, Snapshot};
use crate::state::{Clock, State};
use crate::{Error, Holder, Packed, Registration, Rewrite};

const PIECE_BYTES: usize = 1 << 20;

type Emit<'a, E> = &'a mut dyn FnMut(Piece) -> Result<(), E>;

impl Snapshot {
    /// Gives each piece to `take`, for a [`Restorer`](super::Restorer) to have in the same order. `rewrite` first has
    /// each component, timer and signal.
    pub fn write<E: From<Error>>(
        mut self,
        mut rewrite: Option<Rewrite>,
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let emit: Emit<E> = &mut |mut piece| {
            rewrite.iter_mut().for_each(|rewrite| piece.rewrite(rewrite));
            let readings = piece.readings(&self.layouts);
            if !readings.is_empty() {
                take(&encode(&Piece::Readings(readings))?)?;
            }
            take(&encode(&piece)?)
        };
        let (stale, drafted) = &self.stale;
        for batch in &mut self.batches[..*drafted] {
            batch.rows.retain(|row| !stale.contains(&row.id));
            batch.extras.retain(|(id, _)| !stale.contains(id));
        }
        self.first.into_iter().try_for_each(&mut *emit)?;
        write_bodies(&self.batches, &self.clock, emit)?;
        self.extras.extend(self.batches.into_iter().flat_map(|batch| batch.extras));
        self.extras.sort_by_key(|(id, extra)| (*id, !matches!(extra, Extra::Traits(_))));
        pieces(self.extras, Piece::Extras).try_for_each(&mut *emit)?;
        for (kind, copied) in self.components {
            write_components(&kind, copied()?, emit)?;
        }
        self.joints.into_iter().try_for_each(&mut *emit)?;
        self.zones.sort_unstable_by_key(|zone| zone.id());
        self.zones.into_iter().try_for_each(|zone| emit(Piece::Zone(zone.seal()?)))?;
        for piece in self.last {
            match piece {
                Piece::Signals(all) => write_by_size(all, Piece::Signals, emit)?,
                Piece::Agenda(all) => write_by_size(all, Piece::Agenda, emit)?,
                other => emit(other)?,
            }
        }
        write_by_size(self.remains?, Piece::Remains, emit)
    }
}

/// For items that hold a game's values, of which a hundred could pass the limit of a piece.
fn write_by_size<T: Serialize, E>(all: Vec<T>, wrap: fn(Vec<T>) -> Piece, emit: Emit<E>) -> Result<(), E> {
    let (mut items, mut bytes) = (Vec::new(), 0_usize);
    for (left, item) in (0..all.len()).rev().zip(all) {
        bytes = bytes.saturating_add(encoded_bytes(&item));
        items.push(item);
        if left == 0 || bytes >= PIECE_BYTES {
            emit(wrap(items))?;
            (items, bytes) = (Vec::new(), 0);
        }
    }
    Ok(())
}

fn encode(piece: &Piece) -> Result<Vec<u8>, Error> {
    encode_stored(piece).map_err(Error::unreadable)
}

fn write_bodies<E>(batches: &[Batch], clock: &Clock, emit: Emit<E>) -> Result<(), E> {
    let rows = batches
        .iter()
        .zip(0_u32..)
        .flat_map(|(batch, at)| batch.rows.iter().zip(0_u32..).map(move |(row, index)| (row.id, at, index)));
    let mut order: Vec<_> = rows.collect();
    // Most are in order already, which this sort is quick to see.
    order.sort();

    let (mut numbers, mut masses_kg) = (FxHashMap::default(), Vec::new());
    let (mut new, mut bytes, mut before) = (Vec::new(), Vec::new(), BodyId(0));
    for (left, (id, at, index)) in (0..order.len()).rev().zip(order) {
        let batch = &batches[at as usize];
        let row = &batch.rows[index as usize];
        let (hull, quality) = &batch.materials[row.material as usize];
        let material = *numbers.entry(key_of(hull, quality)).or_insert_with(|| {
            let (shape, density_kg_m2) = (hull.shape.clone(), hull.plain_kg_m2);
            new.push(Material { shape, density_kg_m2, mass_kg: row.mass_kg, quality: *quality });
            masses_kg.push(row.mass_kg);
            masses_kg.len() as u32 - 1
        });
        let state = State::with_remainders(row.tick, row.motion, row.remainders).now(clock);
        let mass_kg = (row.mass_kg != masses_kg[material as usize]).then_some(row.mass_kg);
        Plain { id, material, motion: state.motion, remainders: state.remainders(), mass_kg }
            .pack(before, &mut bytes);
        before = id;
        if left == 0 || bytes.len() >= PIECE_BYTES || new.len() >= PIECE_ITEMS_MAX / 16 {
            pieces(new.drain(..), Piece::Materials).try_for_each(&mut *emit)?;
            emit(Piece::Bodies(std::mem::take(&mut bytes)))?;
        }
    }
    Ok(())
}

fn write_components<E>(kind: &Registration, mut all: Vec<(Holder, Packed)>, emit: Emit<E>) -> Result<(), E> {
    all.sort_by_key(|&(holder, _)| holder);
    let (mut values, mut bytes) = (Vec::new(), 0);
    for (left, (holder, packed)) in (0..all.len()).rev().zip(all) {
        bytes += packed.bytes().len() + size_of::<Holder>();
        values.push((holder, Arc::clone(packed.bytes())));
        if left == 0 || bytes >= PIECE_BYTES {
            emit(Piece::Components { name: kind.name.to_owned(), version: kind.version, values })?;
            (values, bytes) = (Vec::new(), 0);
        }
    }
    Ok(())
}
