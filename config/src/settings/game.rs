//! A game's own settings: the `[game]` table, and the flags that go over it.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeOwned, IntoDeserializer, Visitor, value};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use crate::error::Error;
use crate::read::SourceFile;

/// The `[game]` table, which only the game can check. It displays as one line of TOML.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct GameSettings(toml::Table);

/// One field of a game's settings.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GameKey {
    /// Its name in the table.
    pub name: &'static str,
    /// Whether it is true or false.
    pub is_switch: bool,
    is_text: bool,
}

impl GameSettings {
    /// The keys of a struct of settings. Serde does not tell those of one that flattens another.
    pub fn keys_of<S: DeserializeOwned>() -> Vec<GameKey> {
        let ask = |key: Option<&'static str>| {
            let asked = Cell::new(Asked::Other);
            let _ = S::deserialize(Probe { key, asked: &asked });
            asked.get()
        };
        let Asked::Fields(names) = ask(None) else { return Vec::new() };
        let key = |&name| {
            let asked = ask(Some(name));
            GameKey { name, is_switch: asked == Asked::Switch, is_text: asked == Asked::Text }
        };
        names.iter().map(key).collect()
    }

    /// Sets each key in `flags` from its text, which needs no quotes, and reads the whole as an `S`.
    pub fn read<S: DeserializeOwned>(&mut self, flags: &[(GameKey, &str)]) -> Result<S, Error> {
        for &(key, text) in flags {
            let value = text.parse().ok().filter(|_| !key.is_text);
            self.0.insert(key.name.into(), value.unwrap_or_else(|| text.into()));
        }
        let source =
            SourceFile::new("the game's flags, over STIGMA_GAME or [game]", &format!("game = {self}"))?;
        source
            .read(|root| root.get("game").expect("it was just written").deserialize(|it| S::deserialize(it)))
    }
}

impl fmt::Display for GameSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        toml::Value::Table(self.0.clone()).fmt(f)
    }
}

/// What a type asks a deserializer for.
#[derive(Clone, Copy, PartialEq)]
enum Asked {
    Fields(&'static [&'static str]),
    Switch,
    Text,
    Other,
}

/// Notes what a type asks for, or what its field `key` does, and then fails.
struct Probe<'a> {
    key: Option<&'static str>,
    asked: &'a Cell<Asked>,
}

impl Probe<'_> {
    fn note<T>(self, asked: Asked) -> Result<T, value::Error> {
        self.asked.set(asked);
        Err(serde::de::Error::custom("only its type is wanted"))
    }
}

impl<'de> IntoDeserializer<'de> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        self.note(Asked::Other)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        self.note(Asked::Switch)
    }

    fn deserialize_string<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        self.note(Asked::Text)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_some(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        match self.key {
            Some(key) => visitor
                .visit_map(value::MapDeserializer::new([(key, Self { key: None, ..self })].into_iter())),
            None => self.note(Asked::Fields(fields)),
        }
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
