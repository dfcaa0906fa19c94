//! Random values of a game's own types, as the bytes that a client would send.

use serde::Serialize;
use stigma_protocol::schema::{Type, Types};
use stigma_protocol::wire::{MESSAGE_BYTES_MAX, encode_value};
use stigma_zones::Random;

/// A type that contains itself could otherwise go on for ever.
const PARTS_MAX: usize = 256;

/// A value of `root`, unless that has a part which is not described, or it has come out too large. Whole numbers are
/// mostly small, or below `ids` so that they may name a body.
pub(super) fn made_up(root: &Type, types: &Types, ids: u64, random: &mut Random) -> Option<Vec<u8>> {
    let mut maker = Maker { types, ids, random, parts_left: PARTS_MAX, bytes: Vec::new() };
    maker.add(root)?;
    Some(maker.bytes).filter(|it| it.len() <= MESSAGE_BYTES_MAX)
}

struct Maker<'a> {
    types: &'a Types,
    ids: u64,
    random: &'a mut Random,
    parts_left: usize,
    bytes: Vec<u8>,
}

impl Maker<'_> {
    fn put(&mut self, value: &impl Serialize) -> Option<()> {
        encode_value(value).ok().map(|bytes| self.bytes.extend(bytes))
    }

    /// Writes a number below `bound` as a length, a variant or a flag is written.
    fn choose(&mut self, bound: usize) -> Option<usize> {
        let choice = self.random.below(bound as u64);
        self.put(&choice).map(|()| choice as usize)
    }

    fn add(&mut self, of: &Type) -> Option<()> {
        self.parts_left = self.parts_left.checked_sub(1)?;
        let bound = *self.random.choose(&[4, 100, self.ids])?;
        let whole = self.random.below(bound);
        let signed = if self.random.chance(0.5) { whole as i64 } else { -(whole as i64) };
        let real = self.random.between(-1.0..1.0) * self.random.choose(&[1.0, 1.0, 1000.0])?;
        match of {
            Type::Unit => Some(()),
            Type::Bool => self.choose(2).map(drop),
            Type::U8 => self.put(&(whole as u8)),
            Type::U16 => self.put(&(whole as u16)),
            Type::U32 => self.put(&(whole as u32)),
            Type::U64 | Type::U128 => self.put(&whole),
            Type::I8 => self.put(&(signed as i8)),
            Type::I16 => self.put(&(signed as i16)),
            Type::I32 => self.put(&(signed as i32)),
            Type::I64 | Type::I128 => self.put(&signed),
            Type::F32 => self.put(&(real as f32)),
            Type::F64 => self.put(&real),
            Type::Char => self.put(&char::from(b'a' + (whole % 26) as u8)),
            Type::Text | Type::Bytes => self.put(&["", "a", "Ada", "Zoë"][whole as usize % 4]),
            Type::Named(name) => self.add(self.types.get(name)?),
            Type::Option(item) => (0..self.choose(2)?).try_for_each(|_| self.add(item)),
            Type::List(item) => (0..self.choose(4)?).try_for_each(|_| self.add(item)),
            Type::Map(entry) => {
                (0..self.choose(4)?).try_for_each(|_| entry.iter().try_for_each(|it| self.add(it)))
            }
            Type::Tuple(items) => items.iter().try_for_each(|it| self.add(it)),
            Type::Struct(fields) => fields.iter().try_for_each(|(_, it)| self.add(it)),
            Type::Enum(variants) => {
                let (_, chosen) = variants.get(self.choose(variants.len())?)?;
                self.add(chosen)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use stigma_protocol::wire::decode_value;

    use super::*;

    #[derive(serde::Deserialize)]
    #[expect(dead_code, reason = "only its decoding counts")]
    enum Order {
        Stop,
        Go { to: [i64; 2], speed: f32, is_quiet: bool },
        Say(String, char, Option<i8>),
        Trade(BTreeMap<u16, u128>),
        All(Vec<Order>),
    }

    #[test]
    fn every_value_decodes_and_every_variant_comes() {
        let (mut types, mut random, mut variants) =
            (Types::default(), Random::from_key([1]), BTreeSet::new());
        let root = types.describe::<Order>().unwrap();
        for _ in 0..200 {
            let bytes = made_up(&root, &types, 100_000, &mut random).unwrap();
            decode_value::<Order>(&bytes).unwrap();
            variants.insert(bytes[0]);
        }
        assert_eq!(variants.len(), 5);
    }
}
