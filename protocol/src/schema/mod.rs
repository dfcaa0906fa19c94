//! A description of a game's own types: for clients that cannot share its Rust code, and for later builds.
//!
//! It is reflection by tracing, as in `serde-reflection`: a type is deserialized from made-up values, and what it asks
//! for is noted. What cannot be traced is [`Type::Opaque`], never a guess. A [`Schema`] is served to clients, and a
//! [`Layout`] is stored beside a component's bytes. A client reads and writes a [`Value`] by the schema.

mod layout;
mod parts;
mod trace;
mod value;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::layout::Layout;
pub use self::value::{UnfitError, Value};
use crate::wire::Label;

/// Where a server's HTTP listener gives its [`Schema`], as JSON.
pub const SCHEMA_PATH: &str = "/api/schema";

/// All of a game's types that cross the wire.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Schema {
    /// The game.
    pub game: Label,
    /// Its own controls.
    pub input: Type,
    /// What a client asks for.
    pub message: Type,
    /// What the game tells clients.
    pub notice: Type,
    /// The components that clients are sent, in the order of the welcome's list.
    pub components: Vec<Described>,
    /// What each [`Type::Named`] stands for.
    pub types: Types,
}

/// One component of a [`Schema`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Described {
    /// Its name and version.
    #[serde(flatten)]
    pub label: Label,
    /// Its type.
    pub r#type: Type,
}

impl Described {
    /// A component of this type.
    pub fn new(label: Label, r#type: Type) -> Self {
        Self { label, r#type }
    }
}

/// How a value's bytes are laid out. `docs/protocol.md` gives the bytes of each kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the numbers are Rust's own")]
pub enum Type {
    /// A whole value that could not be described. A client has only its bytes.
    #[default]
    Opaque,
    /// No bytes.
    Unit,
    Bool,
    U8,
    U16,
    U32,
    U64,
    U128,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    Char,
    /// A string.
    Text,
    /// A string of bytes.
    Bytes,
    /// One of [`Schema::types`], which is how a type can hold itself.
    Named(String),
    /// A value or none.
    Option(Box<Type>),
    /// Any number of values.
    List(Box<Type>),
    /// Any number of keys, each with a value.
    Map(Box<[Type; 2]>),
    /// A fixed number of values.
    Tuple(Vec<Type>),
    /// The same, with names.
    Struct(Vec<(String, Type)>),
    /// One of these.
    Enum(Vec<(String, Type)>),
}

/// The structs and enums that have been described, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Types(BTreeMap<String, Type>);

/// Why a type cannot be described.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DescribeError(String);

impl Types {
    /// Describes `T` by watching it deserialize made-up values, and keeps the types that it names.
    ///
    /// It fails, and changes nothing, if `T` refuses those values: every number 1 or every number 0,
    /// empty text, and lists of one item.
    ///
    /// ```
    /// use stigma_protocol::schema::{Type, Types};
    ///
    /// assert_eq!(Types::default().describe::<Vec<u8>>(), Ok(Type::List(Box::new(Type::U8))));
    /// ```
    pub fn describe<T: DeserializeOwned>(&mut self) -> Result<Type, DescribeError> {
        let (root, found) = trace::trace(|probe| T::deserialize(probe).map(drop), self, 0)?;
        self.0.extend(found);
        Ok(root)
    }

    /// What a name stands for.
    pub fn get(&self, name: &str) -> Option<&Type> {
        self.0.get(name)
    }

    /// Each name with what it stands for, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.0.iter().map(|(name, it)| (name.as_str(), it))
    }
}

impl Schema {
    /// That of a game with no components, whose other types are still [`Type::Opaque`].
    pub fn new(game: Label) -> Self {
        let [input, message, notice] = [const { Type::Opaque }; 3];
        Self { game, input, message, notice, components: Vec::new(), types: Types::default() }
    }
}
