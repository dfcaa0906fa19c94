//! From a snapshot to the bytes of its records. The same state always gives the same bodies in the same order.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use stigma_protocol::BodyId;
use stigma_protocol::wire::{encode_stored, encoded_bytes};

use super::body_record::BodyRecord;
use super::capture::{BodyBatch, CopiedBody, PreCopy, RECORD_ITEMS_MAX, Snapshot, records};
use super::record::{BodyExtra, Material, Record};
use crate::base::{Error, Holder, TickClock};
use crate::state::component::{Packed, Registration, Rewrite};

const RECORD_BYTES: usize = 1 << 20;

type Emit<'a, E> = &'a mut dyn FnMut(Record) -> Result<(), E>;

impl Snapshot {
    /// Gives each record to `take`, for a [`Restorer`](super::Restorer) to have in the same order. `rewrite` may
    /// first change each component, timer and signal.
    pub fn write<E: From<Error>>(
        mut self,
        mut rewrite: Option<Rewrite>,
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let emit: Emit<E> = &mut |mut record| {
            rewrite.iter_mut().for_each(|rewrite| record.rewrite(rewrite));
            let readings = record.readings(&self.layouts);
            if !readings.is_empty() {
                take(&encode(&Record::Readings(readings))?)?;
            }
            take(&encode(&record)?)
        };
        let PreCopy { mut batch, stale, .. } = self.pre_copy;
        batch.bodies.retain(|body| !stale.contains(&body.id));
        batch.extras.retain(|(id, _)| !stale.contains(id));
        let batches = [batch, self.recopied];

        emit(Record::Head(self.head))?;
        emit(Record::Layouts(self.layouts.clone()))?;
        records(self.players, Record::Players).try_for_each(&mut *emit)?;
        write_bodies(&batches, &self.clock, emit)?;
        self.extras.extend(batches.into_iter().flat_map(|batch| batch.extras));
        self.extras.sort_by_key(|(id, extra)| (*id, !matches!(extra, BodyExtra::Rare(_))));
        records(self.extras, Record::Extras).try_for_each(&mut *emit)?;
        for copies in self.components {
            write_components(copies.kind, copies.pack()?, emit)?;
        }
        self.joints.into_iter().try_for_each(&mut *emit)?;
        self.zones.sort_unstable_by_key(|zone| zone.id());
        self.zones.into_iter().try_for_each(|zone| emit(Record::Zone(zone.seal()?)))?;
        for record in self.rest {
            match record {
                Record::Signals(all) => write_by_size(all, Record::Signals, emit)?,
                Record::Schedule(all) => write_by_size(all, Record::Schedule, emit)?,
                other => emit(other)?,
            }
        }
        write_by_size(self.tombstones?, Record::Tombstones, emit)
    }
}

/// Cuts records by their bytes, for items that hold a game's values, of which a hundred could pass the limit of a record.
fn write_by_size<T: Serialize, E>(all: Vec<T>, wrap: fn(Vec<T>) -> Record, emit: Emit<E>) -> Result<(), E> {
    let (mut items, mut bytes) = (Vec::new(), 0_usize);
    for (left, item) in (0..all.len()).rev().zip(all) {
        bytes = bytes.saturating_add(encoded_bytes(&item));
        items.push(item);
        if left == 0 || bytes >= RECORD_BYTES {
            emit(wrap(items))?;
            items = Vec::new();
            bytes = 0;
        }
    }
    Ok(())
}

fn encode(record: &Record) -> Result<Vec<u8>, Error> {
    encode_stored(record).map_err(Error::unreadable)
}

/// The bodies of two batches in id order, each with its batch.
fn merged(batches: &[BodyBatch; 2]) -> impl Iterator<Item = (&BodyBatch, &CopiedBody)> {
    let mut rests = batches.each_ref().map(|batch| batch.bodies.iter().peekable());
    std::iter::from_fn(move || {
        let (_, at) = (0..2).filter_map(|at| Some((rests[at].peek()?.id, at))).min()?;
        Some((&batches[at], rests[at].next()?))
    })
}

fn write_bodies<E>(batches: &[BodyBatch; 2], clock: &TickClock, emit: Emit<E>) -> Result<(), E> {
    let count: usize = batches.iter().map(|batch| batch.bodies.len()).sum();
    let (mut numbers, mut masses_kg) = (FxHashMap::default(), Vec::new());
    let (mut new, mut bytes, mut before) = (Vec::new(), Vec::new(), BodyId(0));
    for (left, (batch, body)) in (0..count).rev().zip(merged(batches)) {
        let id = body.id;
        let (shape, props) = &batch.materials[body.material as usize];
        let material = *numbers.entry(props.key(shape)).or_insert_with(|| {
            new.push(Material::new(shape, body.mass_kg, *props));
            masses_kg.push(body.mass_kg);
            masses_kg.len() as u32 - 1
        });
        let state = if body.motion.is_falling() { body.motion.start() } else { body.motion.now(clock) };
        let arc = body.motion.arc().map(|arc| ((clock.tick - state.tick) as u16, arc.clone()));
        let mass_kg = (body.mass_kg != masses_kg[material as usize]).then_some(body.mass_kg);
        BodyRecord { id, material, motion: state.motion, remainders: state.remainders(), mass_kg, arc }
            .pack(before, &mut bytes);
        before = id;
        if left == 0 || bytes.len() >= RECORD_BYTES || new.len() >= RECORD_ITEMS_MAX / 16 {
            records(new.drain(..), Record::Materials).try_for_each(&mut *emit)?;
            emit(Record::Bodies(std::mem::take(&mut bytes)))?;
        }
    }
    Ok(())
}

fn write_components<E>(kind: Registration, mut all: Vec<(Holder, Packed)>, emit: Emit<E>) -> Result<(), E> {
    all.sort_by_key(|&(holder, _)| holder);
    let (mut values, mut bytes) = (Vec::new(), 0);
    for (left, (holder, packed)) in (0..all.len()).rev().zip(all) {
        bytes += packed.bytes().len() + size_of::<Holder>();
        values.push((holder, Arc::clone(packed.bytes())));
        if left == 0 || bytes >= RECORD_BYTES {
            emit(Record::Components { name: kind.name.to_owned(), version: kind.version, values })?;
            values = Vec::new();
            bytes = 0;
        }
    }
    Ok(())
}
