//! From the bytes of a file to typed values that remember where they stand.
//!
//! The document is walked by hand, not through serde, to keep each number's exact digits and to
//! let every message speak of the value at fault. Only a game's own types go through serde.

mod argument;
mod decimal;
mod deserialize;
mod quantity;
mod source;
mod suggest;
mod syntax;
mod table;
mod units;
mod value;

pub use argument::Argument;
pub(crate) use source::Source;
pub(crate) use suggest::one_of;
pub(crate) use table::{Key, Table, names, set};
pub(crate) use value::Value;
