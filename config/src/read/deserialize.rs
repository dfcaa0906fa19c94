//! A value as serde sees it, for the types that a game chooses.

use std::cell::RefCell;

use serde::de::value::{BorrowedStrDeserializer, Error};
use serde::de::{DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::de::{EnumAccess, VariantAccess};
use serde::forward_to_deserialize_any;
use toml::de::DeValue;

use super::{Value, one_of};
use crate::error::{Mistake, Result, quoted};

/// Unlike toml's own, it refuses unknown keys, and remembers which value was at fault.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    value: Value<'a>,
    /// The first mistake, which is the innermost. On its way out serde keeps only its text.
    mistake: &'a RefCell<Option<Mistake>>,
}

impl Value<'_> {
    /// What `read` makes of this value.
    pub(crate) fn deserialize<T>(self, read: impl FnOnce(Reader) -> Result<T, Error>) -> Result<T> {
        let mistake = RefCell::new(None);
        let outcome = read(Reader { value: self, mistake: &mistake });
        outcome.map_err(|error| mistake.into_inner().unwrap_or_else(|| refusal(self, &error)))
    }
}

fn refusal(value: Value, error: &Error) -> Mistake {
    value.mistake(format!("in {}: {error}", quoted(value.key())), "the game says what this value may be")
}

impl<'a> Reader<'a> {
    fn fail(self, mistake: Mistake) -> Error {
        let error = Error::custom(&mistake.message);
        self.mistake.borrow_mut().get_or_insert(mistake);
        error
    }

    fn blame<T>(self, outcome: Result<T, Error>) -> Result<T, Error> {
        outcome.map_err(|error| self.fail(refusal(self.value, &error)))
    }

    fn entries(self) -> Result<Entries<'a, impl Iterator<Item = Value<'a>>>, Error> {
        let table = self.value.table("{ key = value }").map_err(|mistake| self.fail(mistake))?;
        Ok(Entries { reader: self, rest: table.values() })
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

macro_rules! forward {
    ($to:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            self.$to(visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = Error;

    forward!(real: deserialize_f32 deserialize_f64);
    forward!(whole:
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    );
    forward_to_deserialize_any! {
        <V: Visitor<'a>> bool char str string bytes byte_buf seq tuple tuple_struct map identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.blame(match self.value.parsed() {
            DeValue::Integer(_) => self.whole(visitor),
            DeValue::Float(_) => self.real(visitor),
            DeValue::Boolean(truth) => visitor.visit_bool(*truth),
            DeValue::String(text) => visitor.visit_str(text),
            DeValue::Datetime(_) => visitor.visit_str(self.value.written()),
            DeValue::Table(_) => visitor.visit_map(self.entries()?),
            DeValue::Array(_) => {
                let rest = self.value.list("").map_err(|mistake| self.fail(mistake))?;
                let mut items = Entries { reader: self, rest };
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

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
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

/// The rest of a table or a list.
struct Entries<'a, I> {
    /// In a table, that of the key that was just given.
    reader: Reader<'a>,
    rest: I,
}

impl<'a, I: Iterator<Item = Value<'a>>> SeqAccess<'a> for Entries<'a, I> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.rest.next().map(|value| seed.deserialize(Reader { value, ..self.reader })).transpose()
    }
}

impl<'a, I: Iterator<Item = Value<'a>>> MapAccess<'a> for Entries<'a, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(value) = self.rest.next() else { return Ok(None) };
        self.reader.value = value;
        self.reader.blame(seed.deserialize(KeyReader(value.key()))).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.reader.blame(seed.deserialize(self.reader))
    }
}

impl<'a, I: Iterator<Item = Value<'a>>> EnumAccess<'a> for Entries<'a, I> {
    type Error = Error;
    type Variant = Reader<'a>;

    fn variant_seed<S: DeserializeSeed<'a>>(mut self, seed: S) -> Result<(S::Value, Reader<'a>), Error> {
        let variant = self.next_key_seed(seed)?.ok_or_else(|| Error::custom("it names no variant"))?;
        Ok((variant, self.reader))
    }
}

impl<'a> VariantAccess<'a> for Reader<'a> {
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
struct KeyReader<'a>(&'a str);

impl<'a> KeyReader<'a> {
    fn whole<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match (self.0.parse(), self.0.parse()) {
            (Ok(whole), _) => visitor.visit_u64(whole),
            (_, Ok(whole)) => visitor.visit_i64(whole),
            _ => visitor.visit_str(self.0),
        }
    }
}

impl<'a> Deserializer<'a> for KeyReader<'a> {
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
