//! A serde `Deserializer` over parsed TOML, for the settings and for a game's own types.
//!
//! Unlike toml's own, it refuses unknown keys in any struct, suggests the likely one, takes `1e3` for a whole number,
//! and reads lengths from their exact digits.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::de::{EnumAccess, VariantAccess};
use serde::{Deserialize, forward_to_deserialize_any};
use toml::de::DeValue;

use super::{Refusal, Table, Value, one_of};
use crate::error::{Mistake, Result, quoted};

/// A length with any unit. The deserializer knows it by its name, as toml's knows a date.
#[derive(Deserialize)]
#[serde(rename = "$stigma::LengthMm")]
pub(crate) struct LengthMm(pub(crate) i64);

/// Two such lengths, of which either may be infinite.
#[derive(Deserialize)]
#[serde(rename = "$stigma::IntervalMm")]
pub(crate) struct IntervalMm(pub(crate) [i64; 2]);

/// What serde reports. Unknown and missing keys are told apart, since each has a mend of its own.
#[derive(Debug)]
pub(crate) enum Error {
    UnknownKey { known: &'static [&'static str] },
    MissingKey(&'static str),
    Other(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey { known } => write!(f, "unknown field, expected one of {}", known.join(", ")),
            Self::MissingKey(key) => write!(f, "missing field `{key}`"),
            Self::Other(text) => f.write_str(text),
        }
    }
}

impl std::error::Error for Error {}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(text: T) -> Self {
        Self::Other(text.to_string())
    }

    fn unknown_field(_: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownKey { known }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::MissingKey(key)
    }
}

/// What the deserializers of all the values in one read share.
struct Context {
    /// The first mistake, which is the innermost. A game's types are behind `erased_serde`, which would lose its span.
    mistake: RefCell<Option<Mistake>>,
    /// The mend for an error that brings none.
    help: &'static str,
}

impl Context {
    fn fail(&self, mistake: Mistake) -> Error {
        let error = Error::custom(&mistake.message);
        self.mistake.borrow_mut().get_or_insert(mistake);
        error
    }

    fn locate(&self, error: &Error, value: Value) -> Mistake {
        let text = error.to_string();
        let help = if matches!(error, Error::MissingKey(_)) { "add that key" } else { self.help };
        Refusal::locate(&text, value)
            .unwrap_or_else(|| value.mistake(format!("in {}: {text}", quoted(value.key())), help))
    }
}

impl Value<'_> {
    /// What `read` makes of this value, which is of a game's own type.
    pub(crate) fn deserialize<T>(
        self,
        read: impl FnOnce(ValueDeserializer) -> Result<T, Error>,
    ) -> Result<T> {
        let context = Context { mistake: RefCell::default(), help: "the game says what this value may be" };
        let outcome = read(ValueDeserializer { value: self, context: &context });
        outcome.map_err(|error| context.mistake.take().unwrap_or_else(|| context.locate(&error, self)))
    }
}

impl Table<'_> {
    /// The whole table as a `T`, with `help` as the mend for an error that brings none.
    pub(crate) fn deserialize<T: serde::de::DeserializeOwned>(self, help: &'static str) -> Result<T> {
        let context = Context { mistake: RefCell::default(), help };
        let outcome = T::deserialize(MapAccessDeserializer::new(entries(self, &context)));
        outcome
            .map_err(|error| context.mistake.take().unwrap_or_else(|| self.mistake(error.to_string(), help)))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ValueDeserializer<'a> {
    value: Value<'a>,
    context: &'a Context,
}

impl<'a> ValueDeserializer<'a> {
    fn fail(self, mistake: Mistake) -> Error {
        self.context.fail(mistake)
    }

    /// Puts an error down to this value, unless one within it has been blamed already.
    fn blame<T>(self, outcome: Result<T, Error>) -> Result<T, Error> {
        outcome.map_err(|error| self.fail(self.context.locate(&error, self.value)))
    }

    fn entries(self) -> Result<Entries<'a, impl Iterator<Item = Value<'a>>>, Error> {
        let table = self.value.table("{ key = value }").map_err(|mistake| self.fail(mistake))?;
        Ok(entries(table, self.context))
    }

    fn whole<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let whole = self.value.whole(i128::from(i64::MIN)..=u64::MAX.into()).map_err(|it| self.fail(it))?;
        self.blame(match u64::try_from(whole) {
            Ok(whole) => visitor.visit_u64(whole),
            Err(_) => visitor.visit_i64(whole as i64),
        })
    }

    fn real<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.blame(visitor.visit_f64(self.value.number().map_err(|mistake| self.fail(mistake))?))
    }
}

fn edge_mm(value: Value) -> Result<i64> {
    match value.infinity() {
        Some(is_positive) => Ok(if is_positive { i64::MAX } else { i64::MIN }),
        None => value.length_mm(),
    }
}

macro_rules! forward {
    ($to:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            self.$to(visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for ValueDeserializer<'a> {
    type Error = Error;

    forward!(real: deserialize_f32 deserialize_f64);
    forward!(whole:
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    );
    forward_to_deserialize_any! {
        <V: Visitor<'a>> char str string bytes byte_buf seq tuple tuple_struct map identifier ignored_any
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.blame(visitor.visit_bool(self.value.boolean().map_err(|mistake| self.fail(mistake))?))
    }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.blame(match self.value.parsed() {
            DeValue::Integer(_) => self.whole(visitor),
            DeValue::Float(_) => self.real(visitor),
            DeValue::Boolean(boolean) => visitor.visit_bool(*boolean),
            DeValue::String(text) => visitor.visit_str(text),
            DeValue::Datetime(_) => visitor.visit_str(self.value.written()),
            DeValue::Table(_) => visitor.visit_map(self.entries()?),
            DeValue::Array(_) => {
                let rest = self.value.list("").map_err(|mistake| self.fail(mistake))?;
                let mut items = Items { context: self.context, rest };
                visitor.visit_seq(&mut items).and_then(|value| match items.rest.len() {
                    0 => Ok(value),
                    extra => Err(Error::custom(format!("the list has {extra} too many"))),
                })
            }
        })
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value.parsed() {
            DeValue::Table(table) if table.is_empty() => visitor.visit_unit(),
            _ => Err(self.fail(self.value.expected("empty", "write {}: it has no values"))),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &str, visitor: V) -> Result<V::Value, Error> {
        let fail = |mistake| self.fail(mistake);
        match name {
            "$stigma::LengthMm" => {
                visitor.visit_newtype_struct(self.value.length_mm().map_err(fail)?.into_deserializer())
            }
            "$stigma::IntervalMm" => {
                let edges_mm = self.value.pair("[least, most]", edge_mm).map_err(fail)?;
                visitor.visit_newtype_struct(edges_mm.to_vec().into_deserializer())
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let form = format!("{{ {} = ... }}", fields.first().unwrap_or(&"key"));
        let allowed = self.value.table(&form).and_then(|table| table.allow(fields.iter().copied()));
        allowed.map_err(|mistake| self.fail(mistake))?;
        self.blame(visitor.visit_map(self.entries()?))
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let word = match self.value.parsed() {
            DeValue::String(word) => word,
            DeValue::Table(table) if table.len() == 1 => {
                return self.blame(visitor.visit_enum(self.entries()?));
            }
            _ => "",
        };
        if variants.contains(&word) {
            return self.blame(visitor.visit_enum(word.into_deserializer()));
        }
        let help = one_of(word, variants.iter().copied()).unwrap_or_default();
        Err(self.fail(self.value.expected(&format!("one of {}", variants.join(", ")), help)))
    }
}

/// The items of a list that have not been read yet.
struct Items<'a, I> {
    context: &'a Context,
    rest: I,
}

impl<'a, I: Iterator<Item = Value<'a>>> SeqAccess<'a> for Items<'a, I> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let item = self.rest.next().map(|value| ValueDeserializer { value, context: self.context });
        item.map(|item| item.blame(seed.deserialize(item))).transpose()
    }
}

/// The entries of a table that have not been read yet.
struct Entries<'a, I> {
    table: Table<'a>,
    context: &'a Context,
    /// The value of the key that was just given.
    current: Option<ValueDeserializer<'a>>,
    rest: I,
}

fn entries<'a>(table: Table<'a>, context: &'a Context) -> Entries<'a, impl Iterator<Item = Value<'a>>> {
    Entries { table, context, current: None, rest: table.values() }
}

impl<'a, I: Iterator<Item = Value<'a>>> MapAccess<'a> for Entries<'a, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(value) = self.rest.next() else { return Ok(None) };
        let current = *self.current.insert(ValueDeserializer { value, context: self.context });
        let key = seed.deserialize(KeyDeserializer(value.key()));
        if let Err(Error::UnknownKey { known }) = key {
            self.table.allow(known.iter().copied()).map_err(|mistake| current.fail(mistake))?;
        }
        current.blame(key).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let current = self.current.ok_or_else(|| Error::custom("a value was asked for before its key"))?;
        current.blame(seed.deserialize(current))
    }
}

impl<'a, I: Iterator<Item = Value<'a>>> EnumAccess<'a> for Entries<'a, I> {
    type Error = Error;
    type Variant = ValueDeserializer<'a>;

    fn variant_seed<S: DeserializeSeed<'a>>(mut self, seed: S) -> Result<(S::Value, Self::Variant), Error> {
        self.next_key_seed(seed)?.zip(self.current).ok_or_else(|| Error::custom("it names no variant"))
    }
}

impl<'a> VariantAccess<'a> for ValueDeserializer<'a> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        serde::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_struct("", fields, visitor)
    }
}

/// TOML's keys are all text, and a map's need not be.
struct KeyDeserializer<'a>(&'a str);

impl<'a> KeyDeserializer<'a> {
    fn whole<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match (self.0.parse(), self.0.parse()) {
            (Ok(whole), _) => visitor.visit_u64(whole),
            (_, Ok(whole)) => visitor.visit_i64(whole),
            _ => visitor.visit_str(self.0),
        }
    }
}

impl<'a> Deserializer<'a> for KeyDeserializer<'a> {
    type Error = Error;

    forward!(whole:
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    );
    forward_to_deserialize_any! {
        <V: Visitor<'a>> bool char str string bytes byte_buf seq tuple tuple_struct map identifier ignored_any
        f32 f64 option unit unit_struct struct
    }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }
}
