//! Tables of keys.

use std::ops::Range;

use toml::de::DeTable;

use super::{Value, one_of};
use crate::error::{Mistake, Result, quoted};

/// A key's name, and how its value changes a `T`.
pub(crate) type Key<T> = (&'static str, fn(&mut T, Value) -> Result<()>);

pub(crate) fn names<T>(keys: &'static [Key<T>]) -> impl Iterator<Item = &'static str> + Clone {
    keys.iter().map(|&(name, _)| name)
}

/// Stores what a key's reader gave, unless that is a mistake.
pub(crate) fn set<T>(place: &mut impl From<T>, value: Result<T>) -> Result<()> {
    *place = value?.into();
    Ok(())
}

/// A table, and where it stands.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    entries: &'a DeTable<'a>,
    text: &'a str,
    /// This table as a value of its parent. The top level has none.
    value: Option<Value<'a>>,
}

impl<'a> Table<'a> {
    pub(super) fn root(entries: &'a DeTable<'a>, text: &'a str) -> Self {
        Self { entries, text, value: None }
    }

    pub(super) fn nested(entries: &'a DeTable<'a>, text: &'a str, value: Value<'a>) -> Self {
        Self { entries, text, value: Some(value) }
    }

    /// The table's header, or all of it if it is inline.
    pub(crate) fn span(&self) -> Range<usize> {
        self.value.map_or(0..0, |value| value.span())
    }

    pub(crate) fn mistake(&self, message: impl Into<String>, help: impl Into<String>) -> Mistake {
        Mistake::new(self.span(), message, help)
    }

    /// The values, in file order.
    pub(crate) fn values(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let text = self.text;
        self.entries.iter().map(move |(key, value)| Value::new(key, value, text))
    }

    pub(crate) fn get(&self, key: &str) -> Option<Value<'a>> {
        self.entries.get_key_value(key).map(|(key, value)| Value::new(key, value, self.text))
    }

    /// The value of a key that has no default.
    pub(crate) fn require(&self, key: &str, example: &str) -> Result<Value<'a>> {
        self.get(key).ok_or_else(|| {
            let owner = self.value.map_or("file", |value| value.key());
            self.mistake(
                format!("this {owner} has no `{key}`"),
                format!("add one, such as `{key} = {example}`"),
            )
        })
    }

    /// Refuses every key but these. It comes first, since a misspelt key is also a missing one.
    pub(crate) fn allow(&self, keys: impl Iterator<Item = &'static str> + Clone) -> Result<()> {
        let Some(unknown) = self.values().find(|value| !keys.clone().any(|key| key == value.key())) else {
            return Ok(());
        };
        let place =
            self.value.map_or("at the top level".to_owned(), |value| format!("in {}", quoted(value.key())));
        let help = one_of(unknown.key(), keys).unwrap_or_else(|| "remove it".to_owned());
        Err(Mistake::new(unknown.key_span(), format!("unknown key {} {place}", quoted(unknown.key())), help))
    }

    /// Applies those of `keys` that the table has, in file order.
    pub(crate) fn read<T>(&self, keys: &[Key<T>], target: &mut T) -> Result<()> {
        self.values().try_for_each(|value| match keys.iter().find(|(name, _)| *name == value.key()) {
            Some((_, apply)) => apply(target, value),
            None => Ok(()),
        })
    }
}
