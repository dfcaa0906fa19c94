//! Describing a type part by part, when some part of it refuses the tracer's made-up values.
//!
//! A struct's fields can be offered by number and in any order, so each field can be reached and traced
//! without a value for the others.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Deserialize;
use serde::de::value::{U32Deserializer, U64Deserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error as _, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::trace::{Probe, trace};
use super::{DescribeError, Type, Types};

/// Bounds the walk, since a recursive type has no end of parts.
const DEPTH_MAX: usize = 8;
const PARTS_DESCRIBED_MAX: usize = 4096;
/// The lengths of made-up byte strings that are tried: none, and that of a UUID.
const BYTE_COUNTS: [usize; 2] = [0, 16];

type Result<T> = std::result::Result<T, DescribeError>;

pub(super) fn describe<T: DeserializeOwned>(types: &mut Types) -> Type {
    let mut parts_left = PARTS_DESCRIBED_MAX;
    describe_at::<T>(&[], types, &mut parts_left)
}

/// `path` has the number of the field or variant to take at each step from `T` to the part.
fn describe_at<T: DeserializeOwned>(path: &[usize], types: &mut Types, parts_left: &mut usize) -> Type {
    if path.len() > DEPTH_MAX || *parts_left == 0 {
        return Type::Opaque;
    }
    *parts_left -= 1;
    let run = |probe: Probe| {
        let goal = RefCell::new(Goal::Trace(Some(probe), Err(stop())));
        walk::<T>(path, &goal);
        if let Goal::Trace(_, outcome) = goal.into_inner() { outcome } else { Err(stop()) }
    };
    if let Some((whole, found)) = BYTE_COUNTS.iter().find_map(|&count| trace(run, types, count).ok()) {
        types.0.extend(found);
        return whole;
    }
    let goal = RefCell::new(Goal::Outline(Type::Opaque));
    walk::<T>(path, &goal);
    let Goal::Outline(mut outline) = goal.into_inner() else { return Type::Opaque };
    let is_wrapper = matches!(outline, Type::Named(_));
    let parts = match &mut outline {
        Type::Struct(all) | Type::Enum(all) => all.iter_mut().map(|it| &mut it.1).collect(),
        Type::Option(item) | Type::List(item) => vec![&mut **item],
        whole if is_wrapper => vec![whole],
        _ => Vec::new(),
    };
    for (at, part) in parts.into_iter().enumerate() {
        *part = describe_at::<T>(&[path, &[at]].concat(), types, parts_left);
    }
    outline
}

/// A game's own `Deserialize` may panic at a value that it has never been given before.
fn walk<T: DeserializeOwned>(path: &[usize], goal: &RefCell<Goal>) {
    let walker = Walker { path, goal };
    let _ = catch_unwind(AssertUnwindSafe(|| walker.step(std::marker::PhantomData::<T>).is_ok()));
}

/// No value is wanted, so each walk ends with an error.
fn stop() -> DescribeError {
    DescribeError::custom("the walk is over")
}

/// What to do at the end of a path.
enum Goal<'p> {
    Trace(Option<Probe<'p>>, Result<()>),
    /// Note what kind of type is there, with its parts opaque.
    Outline(Type),
}

#[derive(Clone, Copy)]
struct Walker<'a, 'p> {
    path: &'a [usize],
    goal: &'a RefCell<Goal<'p>>,
}

impl<'a, 'p> Walker<'a, 'p> {
    /// Traces what `visit` deserializes, if the path ends here and that is the goal.
    fn trace_here<T>(self, visit: impl FnOnce(Probe<'p>) -> Result<T>) -> Result<T> {
        if let Goal::Trace(probe, outcome) = &mut *self.goal.borrow_mut() {
            *outcome = probe.take().ok_or_else(stop).and_then(visit).map(drop);
        }
        Err(stop())
    }

    fn must_trace(self) -> bool {
        self.path.is_empty() && matches!(*self.goal.borrow(), Goal::Trace(..))
    }

    fn step<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        if self.must_trace() {
            self.trace_here(|probe| seed.deserialize(probe))
        } else {
            seed.deserialize(self)
        }
    }

    /// Takes the next number off the path, or else notes the outline and stops.
    fn enter(self, outline: impl FnOnce() -> Type) -> Result<PartAccess<'a, 'p>> {
        let Some((&number, path)) = self.path.split_first() else {
            *self.goal.borrow_mut() = Goal::Outline(outline());
            return Err(stop());
        };
        Ok(PartAccess { number, walker: Self { path, ..self } })
    }
}

fn opaque(names: &[&str]) -> Vec<(String, Type)> {
    names.iter().map(|&name| (name.to_owned(), Type::Opaque)).collect()
}

impl<'de> Deserializer<'de> for Walker<'_, '_> {
    type Error = DescribeError;

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple tuple_struct map identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(stop())
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let walker = self.enter(|| Type::Option(Box::default()))?.walker;
        if walker.must_trace() {
            walker.trace_here(|it| visitor.visit_some(it))
        } else {
            visitor.visit_some(walker)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        let walker = self.enter(|| Type::Named(String::new()))?.walker;
        if walker.must_trace() {
            walker.trace_here(|probe| visitor.visit_newtype_struct(probe))
        } else {
            visitor.visit_newtype_struct(walker)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.enter(|| Type::List(Box::default()))?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_map(self.enter(|| Type::Struct(opaque(fields)))?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(self.enter(|| Type::Enum(opaque(variants)))?)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// Offers one field, item or variant, by its number.
struct PartAccess<'a, 'p> {
    number: usize,
    walker: Walker<'a, 'p>,
}

impl<'de> SeqAccess<'de> for PartAccess<'_, '_> {
    type Error = DescribeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.walker.step(seed).map(Some)
    }
}

impl<'de> MapAccess<'de> for PartAccess<'_, '_> {
    type Error = DescribeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        seed.deserialize(U64Deserializer::new(self.number as u64)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.walker.step(seed)
    }
}

impl<'de, 'a, 'p> EnumAccess<'de> for PartAccess<'a, 'p> {
    type Error = DescribeError;
    type Variant = Walker<'a, 'p>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant)> {
        Ok((seed.deserialize(U32Deserializer::new(self.number as u32))?, self.walker))
    }
}

impl<'de> VariantAccess<'de> for Walker<'_, '_> {
    type Error = DescribeError;

    fn unit_variant(self) -> Result<()> {
        self.trace_here(<()>::deserialize)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.step(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, count: usize, visitor: V) -> Result<V::Value> {
        self.trace_here(|probe| probe.tuple_variant(count, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.must_trace() {
            return self.trace_here(|probe| probe.struct_variant(fields, visitor));
        }
        self.deserialize_struct("", fields, visitor)
    }
}
