//! A game's own settings: the `[game]` table, and the flags that go over it.

use std::fmt;

use serde::de::{DeserializeOwned, Visitor, value};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use crate::error::Error;
use crate::read::SourceFile;

/// The `[game]` table, which only the game can check. It displays as one line of TOML.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct GameSettings(toml::Table);

impl GameSettings {
    /// The keys of a struct of settings.
    pub fn keys_of<S: DeserializeOwned>() -> &'static [&'static str] {
        let mut keys = &[][..];
        let _ = S::deserialize(KeyFinder(&mut keys));
        keys
    }

    /// Sets each key in `flags` from its text, which needs no quotes, and reads the whole as an `S`.
    pub fn read<S: DeserializeOwned>(&mut self, flags: &[(&str, &str)]) -> Result<S, Error> {
        let with_text_at = |text_at: Option<usize>| {
            let mut all = self.clone();
            for (at, &(key, text)) in flags.iter().enumerate() {
                let value = text.parse().ok().filter(|_| text_at != Some(at));
                all.0.insert(key.into(), value.unwrap_or_else(|| text.into()));
            }
            all.typed().map(|typed| (typed, all))
        };
        // A name may look like a number.
        let as_text = |error| (0..flags.len()).find_map(|at| with_text_at(Some(at)).ok()).ok_or(error);
        let (typed, all) = with_text_at(None).or_else(as_text)?;
        *self = all;
        Ok(typed)
    }

    fn typed<S: DeserializeOwned>(&self) -> Result<S, Error> {
        let source = SourceFile::new("the game's settings", &format!("game = {self}"))?;
        source
            .read(|root| root.get("game").expect("it was just written").deserialize(|it| S::deserialize(it)))
    }
}

impl fmt::Display for GameSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        toml::Value::Table(self.0.clone()).fmt(f)
    }
}

/// Notes the fields that a struct asks for, and then fails.
struct KeyFinder<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for KeyFinder<'_> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(serde::de::Error::custom("only its keys are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
