//! From the bytes of a TOML file to typed values that remember where they stand.
//!
//! [`SourceFile`] decodes and parses. [`Table`] and [`Value`] are views of the parsed document that carry spans, so
//! that every error points at the value at fault. Numbers are read from their written digits and never through an
//! `f64`, so a position is exact to the millimetre anywhere in the universe.
//!
//! Scenarios walk those views directly. Settings and a game's own types go through serde, by the `Deserializer` in
//! `deserialize`.

mod argument;
mod decimal;
mod deserialize;
mod quantity;
mod refusal;
mod source;
mod suggest;
mod syntax;
mod table;
mod units;
mod value;

pub use argument::Argument;
pub(crate) use deserialize::{IntervalMm, LengthMm};
pub(crate) use refusal::Refusal;
pub(crate) use source::SourceFile;
pub(crate) use suggest::one_of;
pub(crate) use table::{Key, Table, names, set};
pub(crate) use value::Value;
