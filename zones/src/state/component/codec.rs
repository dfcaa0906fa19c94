//! What the engine can do with a component whose type it does not know.

use std::any::TypeId;

use hecs::{Archetype, Entity, EntityBuilder, EntityRef, World};
use rayon::prelude::*;
use stigma_protocol::schema::{DescribeError, Type, Types};
use stigma_protocol::wire::{encode_value, encoded_bytes};
use stigma_protocol::{BodyId, Component};

use super::Packed;
use crate::base::{Error, Holder, digest};

type Visit<'a> = &'a mut dyn FnMut(Holder, Result<Packed, Error>);
type Read = fn(&mut dyn erased_serde::Deserializer) -> Result<Packed, erased_serde::Error>;
type Show = fn(&Packed) -> Result<Box<dyn erased_serde::Serialize>, Error>;
/// Copies of some values of one type. When called, it gives the bytes of those whose entities' indexes are wanted.
pub(crate) type CopiedComponents =
    Box<dyn FnOnce(&dyn Fn(u32) -> bool) -> Result<Vec<(Holder, Packed)>, Error> + Send>;
/// Copies the values in some rows of a table. It takes what they cost from a budget of bytes, if there is one, and
/// stops when that is spent.
type CopyRows = fn(&Archetype, &mut dyn Iterator<Item = usize>, Option<&mut usize>) -> CopiedComponents;

/// Copying any value takes about as long as copying this many bytes.
const VALUE_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub type_id: TypeId,
    /// A digest of the values in these rows of a table of bodies, whatever their order.
    pub digest_rows: fn(&Archetype, &[usize]) -> u64,
    pub pack: fn(EntityRef) -> Option<Result<Packed, Error>>,
    /// Visits every value of the type, in no promised order.
    pub pack_all: fn(&World, Visit),
    pub copy_rows: CopyRows,
    pub readable: fn(Packed) -> Result<Packed, Error>,
    pub unpack: fn(&Packed, &mut EntityBuilder) -> Result<(), Error>,
    pub remove: fn(&mut World, Entity) -> bool,
    pub read: Read,
    pub show: Show,
    pub describe: fn(&mut Types) -> Result<Type, DescribeError>,
}

impl Codec {
    pub(super) fn of<T: Component>() -> Self {
        Self {
            type_id: TypeId::of::<T>(),
            digest_rows: digest_rows::<T>,
            pack: |entity| entity.get::<&T>().map(|value| Packed::unchecked(&*value)),
            pack_all: |world, visit| {
                each::<T>(world, |holder, value| visit(holder, Packed::unchecked(value)))
            },
            copy_rows: copy_rows::<T>,
            readable: Packed::readable::<T>,
            unpack: |packed, builder| packed.unpack::<T>().map(|value| _ = builder.add(value)),
            remove: |world, entity| world.remove_one::<T>(entity).is_ok(),
            read: |from| {
                Packed::new(&erased_serde::deserialize::<T>(from)?).map_err(serde::de::Error::custom)
            },
            show: |packed| Ok(Box::new(packed.unpack::<T>()?)),
            describe: Types::describe::<T>,
        }
    }
}

fn copy_rows<T: Component>(
    table: &Archetype,
    rows: &mut dyn Iterator<Item = usize>,
    mut budget_bytes: Option<&mut usize>,
) -> CopiedComponents {
    let values = table.get::<&T>().expect("the caller has chosen the table");
    let (bodies, holders, mut copies) = (table.get::<&BodyId>(), table.get::<&Holder>(), Vec::new());
    while budget_bytes.as_deref() != Some(&0)
        && let Some(row) = rows.next()
    {
        let holder = bodies.as_ref().map(|ids| Holder::Body(ids[row])).or(holders.as_ref().map(|it| it[row]));
        copies.extend(holder.map(|holder| (table.ids()[row], holder, values[row].clone())));
        if let Some(left_bytes) = &mut budget_bytes {
            let bytes =
                if std::mem::needs_drop::<T>() { encoded_bytes(&values[row]) } else { size_of::<T>() };
            **left_bytes = left_bytes.saturating_sub(bytes.saturating_add(VALUE_BYTES));
        }
    }
    Box::new(move |is_wanted| {
        let wanted = copies.iter().filter(|(index, ..)| is_wanted(*index));
        // A save that cannot be loaded would take the place of one that can.
        wanted.map(|(_, holder, it)| Ok((*holder, Packed::unchecked(it)?.readable::<T>()?))).collect()
    })
}

fn digest_rows<T: Component>(table: &Archetype, rows: &[usize]) -> u64 {
    let Some((ids, values)) = table.get::<&BodyId>().zip(table.get::<&T>()) else { return 0 };
    let (ids, values, name) = (&*ids, &*values, digest::of_bytes(T::NAME.as_bytes()));
    let digest = |&row: &usize| {
        digest::of_words([
            name,
            ids[row].0,
            digest::of_bytes(&encode_value(&values[row]).unwrap_or_default()),
        ])
    };
    rows.par_iter().with_min_len(1024).map(digest).reduce(|| 0, u64::wrapping_add)
}

fn each<T: Component>(world: &World, mut visit: impl FnMut(Holder, &T)) {
    world.query::<(&T, &BodyId)>().iter().for_each(|(value, &body)| visit(Holder::Body(body), value));
    world.query::<(&T, &Holder)>().iter().for_each(|(value, &holder)| visit(holder, value));
}
