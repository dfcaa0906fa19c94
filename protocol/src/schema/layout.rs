//! A stored type's layout, and whether another build's type reads its bytes as the same values.
//!
//! Bytes carry no types, so a `u64` that is read as an `i64` silently comes out as another number.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Type, Types, parts};

/// A path to a field is cut to this in a message.
const PATH_BYTES_MAX: usize = 200;

/// How the bytes of one type are laid out. It is stored beside them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    root: Type,
    types: Types,
}

/// The fields of a tuple or a struct, or the variants of an enum. A tuple's have no names.
type Members<'a> = Vec<(Option<&'a str>, &'a Type)>;

impl Layout {
    /// That of `T`. A part of it that refuses made-up values is left [`Type::Opaque`].
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut types = Types::default();
        Self { root: parts::describe::<T>(&mut types), types }
    }

    /// Says how `now` would misread what was stored in this layout, if it would.
    ///
    /// Types, fields and variants may be renamed, and an enum may gain or lose variants at its end. A name
    /// that has moved to another place counts as a difference.
    ///
    /// ```
    /// use stigma_protocol::schema::Layout;
    ///
    /// let stored = Layout::of::<(bool, u64)>();
    /// assert_eq!(stored.difference(&Layout::of::<(bool, i64)>()).unwrap(), "`1` was u64 and is now i64");
    /// assert_eq!(stored.difference(&stored), None);
    /// ```
    pub fn difference(&self, now: &Self) -> Option<String> {
        // A type may hold itself, so each pair is compared once.
        let (mut pending, mut compared) = (vec![(String::new(), &self.root, &now.root)], BTreeSet::new());
        while let Some((path, stored, ours)) = pending.pop() {
            let (stored, ours) = (self.resolve(stored), now.resolve(ours));
            if !compared.insert([stored, ours].map(std::ptr::from_ref)) {
                continue;
            }
            let subject = if path.is_empty() { "it".into() } else { format!("`{}`", path.escape_debug()) };
            let members = match (stored, ours, fields(stored), fields(ours)) {
                (Type::Opaque, ..) | (_, Type::Opaque, ..) => continue,
                (.., Some(stored), Some(ours)) if stored.len() != ours.len() => {
                    return Some(format!("{subject} had {} fields and now has {}", stored.len(), ours.len()));
                }
                (.., Some(stored), Some(ours)) => [stored, ours],
                // A wrapper round one value adds no bytes.
                (.., Some(only), None) if only.len() == 1 => [only, vec![(None, ours)]],
                (.., None, Some(only)) if only.len() == 1 => [vec![(None, stored)], only],
                (Type::Enum(stored), Type::Enum(ours), ..) => [named(stored), named(ours)],
                (Type::Map(stored), Type::Map(ours), ..) => {
                    [stored, ours].map(|it| vec![(Some("key"), &it[0]), (Some("value"), &it[1])])
                }
                (Type::Option(stored), Type::Option(ours), ..)
                | (Type::List(stored), Type::List(ours), ..) => {
                    pending.push((path, stored, ours));
                    continue;
                }
                _ if stored == ours => continue,
                _ => return Some(format!("{subject} was {} and is now {}", word(stored), word(ours))),
            };
            if let Some(name) = moved(&members) {
                return Some(format!("`{}` has moved to another place in {subject}", name.escape_debug()));
            }
            let [stored, ours] = members;
            for (at, ((old_name, stored), (name, ours))) in stored.into_iter().zip(ours).enumerate().rev() {
                let name = name.or(old_name).map_or(at.to_string(), str::to_owned);
                let mut path = if path.is_empty() { name } else { format!("{path}.{name}") };
                path.truncate(path.floor_char_boundary(PATH_BYTES_MAX));
                pending.push((path, stored, ours));
            }
        }
        None
    }

    /// What a name stands for. In damaged bytes, names may lead nowhere or round in a circle.
    fn resolve<'a>(&'a self, start: &'a Type) -> &'a Type {
        self.types.resolve(start).unwrap_or(&Type::Opaque)
    }
}

fn named(all: &[(String, Type)]) -> Members<'_> {
    all.iter().map(|(name, it)| (Some(name.as_str()), it)).collect()
}

fn fields(row: &Type) -> Option<Members<'_>> {
    match row {
        Type::Unit => Some(Vec::new()),
        Type::Tuple(all) => Some(all.iter().map(|it| (None, it)).collect()),
        Type::Struct(all) => Some(named(all)),
        _ => None,
    }
}

/// A name that both lists have, at different places.
fn moved<'a>([stored, ours]: &[Members<'a>; 2]) -> Option<&'a str> {
    let has_moved = |at, name| ours.iter().position(|it| it.0 == Some(name)).is_some_and(|now| now != at);
    stored.iter().enumerate().find_map(|(at, it)| it.0.filter(|&name| has_moved(at, name)))
}

fn word(kind: &Type) -> String {
    match kind {
        Type::Option(_) => "an option".into(),
        Type::List(_) => "a list".into(),
        Type::Map(_) => "a map".into(),
        Type::Tuple(_) => "a tuple".into(),
        Type::Struct(_) => "a struct".into(),
        Type::Enum(_) => "an enum".into(),
        Type::Unit => "empty".into(),
        plain => format!("{plain:?}").to_lowercase(),
    }
}
