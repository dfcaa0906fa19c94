//! Bounds on decoding a type that a game chose.
//!
//! bincode limits bytes alone. A recursive type would still overflow the stack, and a list of items
//! that take no bytes would never end. This wraps each of serde's traits to count both.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, Error, Visitor};

/// How deeply values may be nested.
pub(crate) const DEPTH_MAX: usize = 128;
/// How many items of lists and maps may take no bytes.
const EMPTY_ITEMS_MAX: usize = 1024;

/// What one value may still use.
pub(super) struct DecodeBudget {
    items: Cell<usize>,
    must_be_finite: bool,
    /// A digest of the primitive types that have been asked for, in their order.
    pub(super) type_digest: Cell<u64>,
}

impl DecodeBudget {
    pub(super) fn new(bytes: usize, must_be_finite: bool) -> Self {
        Self { items: Cell::new(bytes + EMPTY_ITEMS_MAX), must_be_finite, type_digest: Cell::new(1) }
    }

    pub(super) fn guard<T>(&self, inner: T) -> Guard<'_, T> {
        Guard { inner, budget: self, depth: 0, is_list: false }
    }
}

pub(super) struct Guard<'a, T> {
    inner: T,
    budget: &'a DecodeBudget,
    depth: usize,
    /// Whether the bytes, and not the type, say how many items there are.
    is_list: bool,
}

impl<'a, T> Guard<'a, T> {
    fn wrap<U>(&self, inner: U) -> Guard<'a, U> {
        Guard { inner, budget: self.budget, depth: self.depth, is_list: false }
    }

    fn wrap_nested<U, E: Error>(&self, inner: U) -> Result<Guard<'a, U>, E> {
        if self.depth == DEPTH_MAX {
            return Err(E::custom("it is nested more than 128 deep"));
        }
        Ok(Guard { depth: self.depth + 1, ..self.wrap(inner) })
    }

    fn spend<E: Error>(&self, items: Option<usize>) -> Result<(), E> {
        let left = self.budget.items.get().checked_sub(items.filter(|_| self.is_list).unwrap_or(0));
        self.budget.items.set(left.ok_or_else(|| E::custom("a list is longer than its bytes"))?);
        Ok(())
    }

    fn check_finite<E: Error>(&self, is_finite: bool) -> Result<(), E> {
        if is_finite || !self.budget.must_be_finite {
            Ok(())
        } else {
            Err(E::custom("a number is not finite"))
        }
    }
}

macro_rules! forward_deserialize {
    ($is_list:literal: $($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            let visitor = Guard { is_list: $is_list, ..self.wrap(visitor) };
            self.inner.$method($($name,)* visitor)
        }
    )*};
}

macro_rules! forward_primitives {
    ($($method:ident = $code:literal)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            // FNV-1a.
            self.budget.type_digest.update(|it| (it ^ $code).wrapping_mul(0x100_0000_01b3));
            let visitor = self.wrap(visitor);
            self.inner.$method(visitor)
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Guard<'_, D> {
    type Error = D::Error;

    // Digests of these codes are stored, so they cannot change.
    forward_primitives!(
        deserialize_bool = 2 deserialize_char = 3 deserialize_f32 = 4 deserialize_f64 = 5
        deserialize_i8 = 6 deserialize_i16 = 7 deserialize_i32 = 8 deserialize_i64 = 9 deserialize_i128 = 10
        deserialize_u8 = 11 deserialize_u16 = 12 deserialize_u32 = 13 deserialize_u64 = 14 deserialize_u128 = 15
        deserialize_str = 16 deserialize_string = 16 deserialize_bytes = 17 deserialize_byte_buf = 17
    );
    forward_deserialize!(true: deserialize_seq() deserialize_map());
    forward_deserialize!(false:
        deserialize_any() deserialize_option() deserialize_unit() deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    );

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

macro_rules! forward_visit {
    ($($method:ident($($name:ident: $type:ty)?))*) => {$(
        fn $method<E: Error>(self $(, $name: $type)?) -> Result<V::Value, E> {
            self.inner.$method($($name)?)
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Guard<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.inner.expecting(f)
    }

    forward_visit!(
        visit_bool(v: bool) visit_char(v: char) visit_none() visit_unit()
        visit_i8(v: i8) visit_i16(v: i16) visit_i32(v: i32) visit_i64(v: i64) visit_i128(v: i128)
        visit_u8(v: u8) visit_u16(v: u16) visit_u32(v: u32) visit_u64(v: u64) visit_u128(v: u128)
        visit_str(v: &str) visit_borrowed_str(v: &'de str) visit_string(v: String)
        visit_bytes(v: &[u8]) visit_borrowed_bytes(v: &'de [u8]) visit_byte_buf(v: Vec<u8>)
    );

    fn visit_f32<E: Error>(self, number: f32) -> Result<V::Value, E> {
        self.check_finite(number.is_finite())?;
        self.inner.visit_f32(number)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<V::Value, E> {
        self.check_finite(number.is_finite())?;
        self.inner.visit_f64(number)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        let inner = self.wrap_nested(inner)?;
        self.inner.visit_some(inner)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        let inner = self.wrap_nested(inner)?;
        self.inner.visit_newtype_struct(inner)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.spend(items.size_hint())?;
        let items = self.wrap_nested(items)?;
        self.inner.visit_seq(items)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.spend(entries.size_hint())?;
        let entries = self.wrap_nested(entries)?;
        self.inner.visit_map(entries)
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, choice: A) -> Result<V::Value, A::Error> {
        let choice = self.wrap_nested(choice)?;
        self.inner.visit_enum(choice)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Guard<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        let deserializer = self.wrap(deserializer);
        self.inner.deserialize(deserializer)
    }
}

impl<'de, A: de::SeqAccess<'de>> de::SeqAccess<'de> for Guard<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_element_seed(self.wrap(seed))
    }

    fn size_hint(&self) -> Option<usize> {
        self.inner.size_hint()
    }
}

impl<'de, A: de::MapAccess<'de>> de::MapAccess<'de> for Guard<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_key_seed(self.wrap(seed))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(self.wrap(seed))
    }

    fn size_hint(&self) -> Option<usize> {
        self.inner.size_hint()
    }
}

impl<'a, 'de, A: de::EnumAccess<'de>> de::EnumAccess<'de> for Guard<'a, A> {
    type Error = A::Error;
    type Variant = Guard<'a, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant), A::Error> {
        let Self { inner, budget, depth, is_list } = self;
        inner.variant_seed(seed).map(|(tag, inner)| (tag, Guard { inner, budget, depth, is_list }))
    }
}

impl<'de, A: de::VariantAccess<'de>> de::VariantAccess<'de> for Guard<'_, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.inner.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        let seed = self.wrap(seed);
        self.inner.newtype_variant_seed(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, A::Error> {
        let visitor = self.wrap(visitor);
        self.inner.tuple_variant(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        let visitor = self.wrap(visitor);
        self.inner.struct_variant(fields, visitor)
    }
}
