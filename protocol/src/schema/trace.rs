//! Finding a type's layout from its `Deserialize`, which is all that a game has to supply.
//!
//! The type is deserialized again and again from made-up values, until every variant of every enum in
//! it has been through. The `serde-reflection` crate works the same way, but has to be told of each
//! enum that is inside another type.

use std::any::type_name;
use std::collections::BTreeMap;

use serde::de::value::U32Deserializer;
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::{DescribeError, Type, Types};

const DEPTH_MAX: usize = 128;
/// Far more than any real type takes.
const STEPS_MAX: usize = 4_000_000;

type Result<T, E = DescribeError> = std::result::Result<T, E>;

impl serde::de::Error for DescribeError {
    fn custom<T: std::fmt::Display>(complaint: T) -> Self {
        Self(complaint.to_string())
    }
}

/// The type that `run` deserializes, and the types that it names. Made-up byte strings have `byte_count` zeros.
pub(super) fn trace(
    run: impl Fn(Probe) -> Result<()>,
    known: &Types,
    byte_count: usize,
) -> Result<(Type, BTreeMap<String, Type>)> {
    let with_number = |number| {
        let (mut tracer, mut root) = (Tracer { number, byte_count, ..Tracer::default() }, Type::Opaque);
        loop {
            tracer.unfinished = 0;
            match run(Probe { tracer: &mut tracer, found: &mut root, wants_minimal: false }) {
                Err(_) if std::mem::take(&mut tracer.must_retry) => tracer.stack.clear(),
                Err(error) => return Err(error),
                Ok(()) if tracer.unfinished == 0 => return Ok(tracer.finish(root, known)),
                Ok(()) => {}
            }
        }
    };
    with_number(1).or_else(|error| with_number(0).map_err(|_| error))
}

#[derive(Default)]
struct Tracer {
    /// What every number is said to be.
    number: u8,
    byte_count: usize,
    /// By their full Rust names, which tell `Range<u8>` from `Range<f32>`.
    definitions: BTreeMap<&'static str, Definition>,
    /// The named types that are being deserialized.
    stack: Vec<&'static str>,
    /// How many enums this run has met that have variants still to go through.
    unfinished: usize,
    must_retry: bool,
    steps: usize,
}

#[derive(Default)]
struct Definition {
    name: &'static str,
    layout: Type,
    /// Each variant's name, and its fields once they have been traced in full.
    variants: Vec<(String, Option<Type>)>,
    /// A variant that is known not to recurse for ever.
    base_case: Option<usize>,
}

impl Tracer {
    /// Gives each definition a short name that no other type has.
    fn finish(self, mut root: Type, known: &Types) -> (Type, BTreeMap<String, Type>) {
        let layout_of = |definition: &Definition| match &definition.variants[..] {
            [] => definition.layout.clone(),
            all => Type::Enum(
                all.iter().map(|(name, it)| (name.clone(), it.clone().unwrap_or_default())).collect(),
            ),
        };
        let mut counts: BTreeMap<&str, usize> = self.definitions.keys().map(|&key| (key, 1)).collect();
        loop {
            let name_of = |key: &str| match (self.definitions[key].name, counts[key]) {
                (name, 1) => name.to_owned(),
                (name, count) => format!("{name}{count}"),
            };
            let mut named = BTreeMap::new();
            let clash = self.definitions.iter().find(|(key, definition)| {
                let (name, mut layout) = (name_of(key), layout_of(definition));
                rename(&mut layout, &name_of);
                known.get(&name).is_some_and(|theirs| *theirs != layout)
                    || named.insert(name, layout).is_some()
            });
            let Some((&key, _)) = clash else {
                rename(&mut root, &name_of);
                return (root, named);
            };
            *counts.entry(key).or_default() += 1;
        }
    }
}

fn rename(layout: &mut Type, name_of: &impl Fn(&str) -> String) {
    match layout {
        Type::Named(key) => *key = name_of(key),
        Type::Option(item) | Type::List(item) => rename(item, name_of),
        Type::Map(items) => items.iter_mut().for_each(|item| rename(item, name_of)),
        Type::Tuple(items) => items.iter_mut().for_each(|item| rename(item, name_of)),
        Type::Struct(items) | Type::Enum(items) => items.iter_mut().for_each(|it| rename(&mut it.1, name_of)),
        _ => {}
    }
}

/// Makes up one value, and notes what was asked for.
pub(super) struct Probe<'a> {
    tracer: &'a mut Tracer,
    found: &'a mut Type,
    /// Whether the value is needed only to get past it, and should be as small as can be.
    wants_minimal: bool,
}

impl Probe<'_> {
    fn inner<T>(&mut self, visit: impl FnOnce(Probe) -> Result<T>) -> Result<(T, Type)> {
        self.tracer.steps += 1;
        if self.tracer.steps > STEPS_MAX || self.tracer.stack.len() > DEPTH_MAX {
            return Err(DescribeError("it is too large, or has no value that ends".into()));
        }
        let mut found = Type::Unit;
        let value =
            visit(Probe { tracer: self.tracer, found: &mut found, wants_minimal: self.wants_minimal })?;
        Ok((value, found))
    }

    /// Offers `count` values in a row, and gives the types of those that were taken.
    fn sequence<T>(
        &mut self,
        count: usize,
        visit: impl FnOnce(&mut SequenceAccess) -> Result<T>,
    ) -> Result<(T, Vec<Type>)> {
        let probe = Probe { tracer: self.tracer, found: &mut Type::Unit, wants_minimal: self.wants_minimal };
        let mut sequence = SequenceAccess { probe, count, types: Vec::new() };
        Ok((visit(&mut sequence)?, sequence.types))
    }

    fn fields<'de, V: Visitor<'de>>(mut self, names: &[&str], visitor: V) -> Result<V::Value> {
        let (value, types) = self.sequence(names.len(), |sequence| visitor.visit_seq(sequence))?;
        // Aliases are listed among the names, and then nothing says which name is whose.
        *self.found = if types.len() == names.len() {
            Type::Struct(names.iter().map(|&name| name.to_owned()).zip(types).collect())
        } else {
            Type::Tuple(types)
        };
        Ok(value)
    }

    fn named<T>(mut self, name: &'static str, visit: impl FnOnce(Probe) -> Result<T>) -> Result<T> {
        let key = type_name::<T>();
        self.wants_minimal |= self.tracer.stack.contains(&key);
        self.tracer.definitions.entry(key).or_default().name = name;
        self.tracer.stack.push(key);
        let (value, layout) = self.inner(visit)?;
        self.tracer.stack.pop();
        if !self.wants_minimal {
            self.tracer.definitions.entry(key).or_default().layout = layout;
        }
        *self.found = Type::Named(key.to_owned());
        Ok(value)
    }

    fn choose<'de, V: Visitor<'de>>(mut self, names: &[&str], visitor: V) -> Result<V::Value> {
        let key = type_name::<V::Value>();
        let depth = self.tracer.stack.iter().filter(|&&other| other == key).count();
        let Definition { variants, base_case, .. } = self.tracer.definitions.entry(key).or_default();
        if variants.is_empty() {
            *variants = names.iter().map(|&name| (name.to_owned(), None)).collect();
        }
        let open = variants.iter().position(|(_, fields)| fields.is_none()).filter(|_| !self.wants_minimal);
        // Inside a recursive enum, each level tries the next variant, until one is a base case.
        let index = open.or(*base_case).or((depth - 1).checked_rem(variants.len()));
        let index = index.ok_or_else(|| DescribeError("an enum has no variants".into()))?;
        self.wants_minimal = open.is_none();

        let unfinished = self.tracer.unfinished;
        let (value, fields) = self.inner(|probe| visitor.visit_enum(VariantChoice { probe, key, index }))?;
        let is_whole = self.tracer.unfinished == unfinished;
        let Definition { variants, base_case, .. } = self.tracer.definitions.entry(key).or_default();
        base_case.get_or_insert(index);
        if let Some(index) = open {
            variants[index].1 = is_whole.then_some(fields);
            self.tracer.unfinished += usize::from(variants.iter().any(|(_, fields)| fields.is_none()));
        }
        Ok(value)
    }
}

macro_rules! primitives {
    ($($method:ident => $layout:ident, $visit:ident($($value:expr)?);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            *self.found = Type::$layout;
            visitor.$visit($($value)?)
        }
    )*};
}

macro_rules! numbers {
    ($($method:ident => $layout:ident, $visit:ident;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            *self.found = Type::$layout;
            visitor.$visit((self.tracer.number == 1).into())
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = DescribeError;

    primitives! {
        deserialize_unit => Unit, visit_unit();
        deserialize_char => Char, visit_char('a');
        deserialize_str => Text, visit_str("");
        deserialize_string => Text, visit_str("");
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        *self.found = Type::Bytes;
        visitor.visit_bytes(&vec![0; self.tracer.byte_count])
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    numbers! {
        deserialize_bool => Bool, visit_bool;
        deserialize_u8 => U8, visit_u8;
        deserialize_u16 => U16, visit_u16;
        deserialize_u32 => U32, visit_u32;
        deserialize_u64 => U64, visit_u64;
        deserialize_u128 => U128, visit_u128;
        deserialize_i8 => I8, visit_i8;
        deserialize_i16 => I16, visit_i16;
        deserialize_i32 => I32, visit_i32;
        deserialize_i64 => I64, visit_i64;
        deserialize_i128 => I128, visit_i128;
        deserialize_f32 => F32, visit_f32;
        deserialize_f64 => F64, visit_f64;
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(DescribeError("it needs field names, as `flatten`, `untagged` and `tag` do".into()))
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        if self.wants_minimal {
            return visitor.visit_none();
        }
        let (value, item) = self.inner(|probe| visitor.visit_some(probe))?;
        *self.found = Type::Option(Box::new(item));
        Ok(value)
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        let (value, mut types) =
            self.sequence(usize::from(!self.wants_minimal), |sequence| visitor.visit_seq(sequence))?;
        *self.found = Type::List(Box::new(types.pop().unwrap_or_default()));
        Ok(value)
    }

    fn deserialize_map<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        let (value, types) =
            self.sequence(2 * usize::from(!self.wants_minimal), |sequence| visitor.visit_map(sequence))?;
        *self.found = types.try_into().map_or(Type::Opaque, Type::Map);
        Ok(value)
    }

    fn deserialize_tuple<V: Visitor<'de>>(mut self, count: usize, visitor: V) -> Result<V::Value> {
        let (value, types) = self.sequence(count, |sequence| visitor.visit_seq(sequence))?;
        *self.found = Type::Tuple(types);
        Ok(value)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        self.named(name, |probe| visitor.visit_newtype_struct(probe))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        count: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.named(name, |probe| probe.deserialize_tuple(count, visitor))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.named(name, |probe| probe.fields(fields, visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.named(name, |probe| probe.choose(variants, visitor))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct SequenceAccess<'a> {
    probe: Probe<'a>,
    count: usize,
    types: Vec<Type>,
}

impl<'de> SeqAccess<'de> for SequenceAccess<'_> {
    type Error = DescribeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        (self.types.len() < self.count).then(|| self.next_value_seed(seed)).transpose()
    }
}

impl<'de> MapAccess<'de> for SequenceAccess<'_> {
    type Error = DescribeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (value, found) = self.probe.inner(|probe| seed.deserialize(probe))?;
        self.types.push(found);
        Ok(value)
    }
}

struct VariantChoice<'a> {
    probe: Probe<'a>,
    key: &'static str,
    index: usize,
}

impl<'de, 'a> EnumAccess<'de> for VariantChoice<'a> {
    type Error = DescribeError;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Probe<'a>)> {
        let outcome = seed.deserialize(U32Deserializer::new(self.index as u32));
        if outcome.is_err() && self.index > 0 {
            // There were aliases among the names, so the variants can only be numbered.
            let variants = &mut self.probe.tracer.definitions.entry(self.key).or_default().variants;
            variants.truncate(self.index);
            variants.iter_mut().enumerate().for_each(|(index, (name, _))| *name = index.to_string());
            self.probe.tracer.must_retry = true;
        }
        Ok((outcome?, self.probe))
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = DescribeError;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, count: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(count, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.fields(names, visitor)
    }
}
