//! What the engine can do with a component whose type it does not know.

use std::any::TypeId;

use hecs::{Archetype, Entity, EntityBuilder, EntityRef, World};
use rayon::prelude::*;
use stigma_protocol::schema::{DescribeError, Type, Types};
use stigma_protocol::wire::encode_value;
use stigma_protocol::{BodyId, Component};

use super::Packed;
use crate::base::{Error, Holder, digest};

type Visit<'a> = &'a mut dyn FnMut(Holder, Result<Packed, Error>);
type Read = fn(&mut dyn erased_serde::Deserializer) -> Result<Packed, erased_serde::Error>;
type Show = fn(&Packed) -> Result<Box<dyn erased_serde::Serialize>, Error>;
/// Copies of all the values of one type, which give their bytes when called.
pub(crate) type CopiedComponents = Box<dyn FnOnce() -> Result<Vec<(Holder, Packed)>, Error> + Send>;

#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub type_id: TypeId,
    /// A digest of the values in these rows of a table of bodies, whatever their order.
    pub digest_rows: fn(&Archetype, &[usize]) -> u64,
    pub pack: fn(EntityRef) -> Option<Result<Packed, Error>>,
    /// Visits every value of the type, in no promised order.
    pub pack_all: fn(&World, Visit),
    pub copy_all: fn(&World) -> CopiedComponents,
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
            copy_all: |world| {
                let mut all = Vec::new();
                each::<T>(world, |holder, value| all.push((holder, value.clone())));
                // A save that cannot be loaded would take the place of one that can.
                Box::new(move || {
                    all.iter()
                        .map(|(holder, it)| Ok((*holder, Packed::unchecked(it)?.readable::<T>()?)))
                        .collect()
                })
            },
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
