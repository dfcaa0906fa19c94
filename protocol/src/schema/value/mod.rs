//! Values of a game's types, for a client that knows those only by their [`Schema`](super::Schema).

mod decode;
mod encode;
mod json;
#[cfg(test)]
mod tests;

use super::{Type, Types};
use crate::wire::DEPTH_MAX;

/// A value of any [`Type`].
///
/// | type | value |
/// |---|---|
/// | a unit, or an option with nothing | `Null` |
/// | an integer of 128 bits | `Text`, in decimal |
/// | a tuple | `List` |
/// | a struct | `Record` |
/// | an enum | the variant's name as `Text` if it has no fields, and otherwise a `Record` with that one name |
/// | an opaque type | `Bytes` |
///
/// With serde it has the form of JSON, in which a map is a list of pairs.
///
/// ```
/// use stigma_protocol::schema::{Types, Value};
///
/// let mut types = Types::default();
/// let pair = types.describe::<(bool, u16)>()?;
/// let value = Value::List(vec![Value::Bool(true), Value::Unsigned(7)]);
/// assert_eq!(types.encode(&pair, &value)?, [1, 7]);
/// assert_eq!(types.decode(&pair, &[1, 7])?, value);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Nothing.
    Null,
    /// True or false.
    Bool(bool),
    /// An integer of a signed type.
    Signed(i64),
    /// An integer of an unsigned type.
    Unsigned(u64),
    /// An integer from a language that has no unsigned ones. A `u64` takes its bits, and any other type its value.
    /// Decoding never gives it.
    Word(i64),
    /// A number of either width.
    Float(f64),
    /// A string or a character.
    Text(String),
    /// A string of bytes.
    Bytes(Vec<u8>),
    /// Values in a row.
    List(Vec<Value>),
    /// Keys, each with a value.
    Map(Vec<(Value, Value)>),
    /// Names, each with a value.
    Record(Vec<(String, Value)>),
}

/// Why a [`Value`] is not of a type. It names the part that does not fit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the value{path} must be {wanted}")]
pub struct UnfitError {
    path: String,
    wanted: String,
}

impl Types {
    /// What a type is, behind any names. There is none if they lead nowhere, or round in a circle.
    pub fn resolve<'a>(&'a self, start: &'a Type) -> Option<&'a Type> {
        let next = |it: &&'a Type| if let Type::Named(name) = it { self.get(name) } else { None };
        let last = std::iter::successors(Some(start), next).take(DEPTH_MAX).last();
        last.filter(|it| !matches!(it, Type::Named(_)))
    }
}
