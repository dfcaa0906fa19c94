//! How a type that is read through serde says what is wrong with a value, and how to mend it.

use std::fmt;

use super::Value;
use crate::error::Mistake;

/// Parts the fields in the text. Serde escapes control characters in what it quotes from a file.
const SEPARATOR: char = '\u{1f}';

/// A [`Mistake`] that does not know its place yet.
///
/// Serde's errors carry only text, so it travels as its `Display`, and the deserializer puts it together again with
/// [`Refusal::locate`].
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    /// Whether `text` says what the value must be, and not what is wrong with it.
    is_expectation: bool,
    /// The dotted keys and indices that lead from the value that is being read to the one at fault.
    path: String,
    text: String,
    help: String,
}

impl Refusal {
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { is_expectation: false, path: String::new(), text: message.into(), help: help.into() }
    }

    /// It is shown as "`key` must be `what`, not `value`".
    pub(crate) fn expected(what: impl Into<String>, help: impl Into<String>) -> Self {
        Self { is_expectation: true, ..Self::new(what, help) }
    }

    /// The same, pointing at a value within a table, such as `node.1.name`.
    pub(crate) fn at(self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self }
    }

    pub(crate) fn into_error<E: serde::de::Error>(self) -> E {
        E::custom(self)
    }

    /// The mistake in `value`, if the text of serde's error holds a refusal.
    pub(super) fn locate(error: &str, value: Value) -> Option<Mistake> {
        let [_, is_expectation, path, text, help] = error.split(SEPARATOR).collect::<Vec<_>>()[..] else {
            return None;
        };
        let value = path.split_terminator('.').try_fold(value, Value::child).unwrap_or(value);
        Some(if is_expectation.parse().ok()? {
            value.expected(text, help)
        } else {
            value.mistake(text, help)
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { is_expectation, path, text, help } = self;
        write!(f, "{SEPARATOR}{is_expectation}{SEPARATOR}{path}{SEPARATOR}{text}{SEPARATOR}{help}")
    }
}
