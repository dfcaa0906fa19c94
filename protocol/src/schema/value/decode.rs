//! From bytes to a [`Value`], by a type's description. Both may come from a stranger.

use std::cell::Cell;
use std::fmt;

use serde::Deserialize;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::{Type, Types, Value};
use crate::wire::{WireError, decode_seeded};

/// What a decoded value may take, besides its own text and bytes. Units take no bytes, so the bytes do not bound it.
const MEMORY_BYTES_MAX: usize = 64 << 20;

impl Types {
    /// The value of this type that fills `bytes` exactly. Any type and any bytes are safe to pass.
    pub fn decode(&self, of: &Type, bytes: &[u8]) -> Result<Value, WireError> {
        self.decode_checked(of, bytes, false)
    }

    /// As [`decode`](Self::decode), but a number that is not finite is an error, as it is in what a client sends.
    pub fn decode_finite(&self, of: &Type, bytes: &[u8]) -> Result<Value, WireError> {
        self.decode_checked(of, bytes, true)
    }

    fn decode_checked(&self, of: &Type, bytes: &[u8], must_be_finite: bool) -> Result<Value, WireError> {
        if *of == Type::Opaque {
            return Ok(Value::Bytes(bytes.to_vec()));
        }
        let memory_bytes_left = &Cell::new(MEMORY_BYTES_MAX);
        decode_seeded(bytes, must_be_finite, Seed { types: self, of, memory_bytes_left })
    }
}

#[derive(Clone, Copy)]
struct Seed<'a> {
    types: &'a Types,
    of: &'a Type,
    memory_bytes_left: &'a Cell<usize>,
}

impl<'a> Seed<'a> {
    fn inner(self, of: &'a Type) -> Self {
        Self { of, ..self }
    }

    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.memory_bytes_left.get().checked_sub(bytes);
        left.map(|left| self.memory_bytes_left.set(left))
            .ok_or_else(|| E::custom("it would take over 64 MiB"))
    }

    fn name<E: Error>(self, name: &str) -> Result<String, E> {
        self.spend(size_of::<String>() + name.len()).map(|()| name.to_owned())
    }

    fn next<'de, A: SeqAccess<'de>>(self, row: &mut A) -> Result<Value, A::Error> {
        row.next_element_seed(self)?.ok_or_else(|| A::Error::custom("it ends too soon"))
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        self.spend(size_of::<Value>())?;
        let seed = self.inner(self.types.resolve(self.of).unwrap_or(&Type::Opaque));
        Ok(match seed.of {
            Type::Opaque | Type::Named(_) => return Err(D::Error::custom("its schema lacks a type")),
            Type::Unit => Value::Null,
            Type::Bool => Value::Bool(bool::deserialize(from)?),
            Type::U8 => Value::Unsigned(u8::deserialize(from)?.into()),
            Type::U16 => Value::Unsigned(u16::deserialize(from)?.into()),
            Type::U32 => Value::Unsigned(u32::deserialize(from)?.into()),
            Type::U64 => Value::Unsigned(u64::deserialize(from)?),
            Type::U128 => Value::Text(u128::deserialize(from)?.to_string()),
            Type::I8 => Value::Signed(i8::deserialize(from)?.into()),
            Type::I16 => Value::Signed(i16::deserialize(from)?.into()),
            Type::I32 => Value::Signed(i32::deserialize(from)?.into()),
            Type::I64 => Value::Signed(i64::deserialize(from)?),
            Type::I128 => Value::Text(i128::deserialize(from)?.to_string()),
            Type::F32 => Value::Float(f32::deserialize(from)?.into()),
            Type::F64 => Value::Float(f64::deserialize(from)?),
            Type::Char => Value::Text(char::deserialize(from)?.into()),
            Type::Text => Value::Text(String::deserialize(from)?),
            Type::Bytes => from.deserialize_byte_buf(seed)?,
            Type::Option(item) => from.deserialize_option(seed.inner(item))?,
            Type::List(_) => from.deserialize_seq(seed)?,
            Type::Map(_) => from.deserialize_map(seed)?,
            Type::Tuple(items) => from.deserialize_tuple(items.len(), seed)?,
            Type::Struct(fields) => from.deserialize_tuple(fields.len(), seed)?,
            Type::Enum(_) => from.deserialize_enum("", &[], seed)?,
        })
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value of the schema's type")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(Value::Bytes(bytes.to_vec()))
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        self.deserialize(from)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut row: A) -> Result<Value, A::Error> {
        match self.of {
            Type::List(item) => std::iter::from_fn(|| row.next_element_seed(self.inner(item)).transpose())
                .collect::<Result<_, _>>()
                .map(Value::List),
            Type::Tuple(items) => items
                .iter()
                .map(|it| self.inner(it).next(&mut row))
                .collect::<Result<_, _>>()
                .map(Value::List),
            Type::Struct(fields) => fields
                .iter()
                .map(|(name, it)| Ok((self.name(name)?, self.inner(it).next(&mut row)?)))
                .collect::<Result<_, _>>()
                .map(Value::Record),
            _ => Err(A::Error::custom("it is not a row of values")),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let Type::Map(pair) = self.of else { return Err(A::Error::custom("it is not a map")) };
        std::iter::from_fn(|| map.next_entry_seed(self.inner(&pair[0]), self.inner(&pair[1])).transpose())
            .collect::<Result<_, _>>()
            .map(Value::Map)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, choice: A) -> Result<Value, A::Error> {
        let Type::Enum(variants) = self.of else { return Err(A::Error::custom("it is not an enum")) };
        let (index, rest) = choice.variant::<u32>()?;
        match variants
            .get(index as usize)
            .ok_or_else(|| A::Error::custom("a variant is not in its schema"))?
        {
            (name, Type::Unit) => Ok(Value::Text(self.name(name)?)),
            (name, fields) => {
                Ok(Value::Record(vec![(self.name(name)?, rest.newtype_variant_seed(self.inner(fields))?)]))
            }
        }
    }
}
