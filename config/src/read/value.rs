//! Text, booleans, lists and tables. Numbers are in `quantity`.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeString, DeValue};

use super::syntax::{COMMA_HELP, has_comma_in_number};
use super::{Table, one_of};
use crate::error::{Mistake, Result, line_number, quoted};

/// A value, and where it stands. An item of a list has the list's key.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    key: &'a Spanned<DeString<'a>>,
    value: &'a Spanned<DeValue<'a>>,
    text: &'a str,
}

impl<'a> Value<'a> {
    pub(super) fn new(
        key: &'a Spanned<DeString<'a>>,
        value: &'a Spanned<DeValue<'a>>,
        text: &'a str,
    ) -> Self {
        Self { key, value, text }
    }

    pub(crate) fn key(self) -> &'a str {
        self.key.get_ref()
    }

    pub(crate) fn key_span(self) -> Range<usize> {
        self.key.span()
    }

    pub(crate) fn span(self) -> Range<usize> {
        self.value.span()
    }

    pub(crate) fn line(self) -> usize {
        line_number(self.text, self.span().start)
    }

    pub(super) fn parsed(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    /// The value as the file spells it.
    pub(super) fn written(self) -> &'a str {
        self.text.get(self.span()).unwrap_or_default()
    }

    pub(crate) fn mistake(self, message: impl Into<String>, help: impl Into<String>) -> Mistake {
        Mistake::new(self.span(), message, help)
    }

    pub(crate) fn expected(self, what: &str, help: impl Into<String>) -> Mistake {
        let found = match self.parsed() {
            DeValue::Table(_) => "a table".to_owned(),
            DeValue::Array(items) => format!("a list of {}", items.len()),
            _ => quoted(self.written()),
        };
        self.mistake(format!("{} must be {what}, not {found}", quoted(self.key())), help)
    }

    /// The value under a table's key, or at a list's index.
    pub(super) fn child(self, step: &str) -> Option<Self> {
        match step.parse() {
            Ok(index) => self.list("").ok()?.nth(index),
            Err(_) => self.table("").ok()?.get(step),
        }
    }

    /// `Some(true)` for `inf`, and `Some(false)` for `-inf`.
    pub(super) fn infinity(self) -> Option<bool> {
        let text = self.text.get(self.span())?.trim_matches(['"', '\'']);
        matches!(text, "inf" | "+inf" | "-inf").then(|| !text.starts_with('-'))
    }

    pub(crate) fn is_list(self) -> bool {
        self.parsed().is_array()
    }

    pub(crate) fn text(self) -> Result<&'a str> {
        self.parsed()
            .as_str()
            .ok_or_else(|| self.expected("text", r#"put it in double quotes, as in "rock""#))
    }

    pub(crate) fn boolean(self) -> Result<bool> {
        self.parsed()
            .as_bool()
            .ok_or_else(|| self.expected("true or false", "write true or false, with no quotes"))
    }

    /// What the word in this value stands for.
    pub(crate) fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let word = self.text().unwrap_or_default();
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let names = choices.iter().map(|&(name, _)| name);
            let listed = names.clone().map(|name| format!("\"{name}\"")).collect::<Vec<_>>().join(", ");
            self.expected(&format!("one of {listed}"), one_of(word, names).unwrap_or_default())
        })
    }

    /// This value as a table, of which `form` is an example.
    pub(crate) fn table(self, form: &str) -> Result<Table<'a>> {
        let entries =
            self.parsed().as_table().ok_or_else(|| self.expected("a table", format!("write {form}")))?;
        Ok(Table::nested(entries, self.text, self))
    }

    /// The items of a list, of which `form` is an example.
    pub(crate) fn list(self, form: &str) -> Result<impl ExactSizeIterator<Item = Self> + use<'a>> {
        let items =
            self.parsed().as_array().ok_or_else(|| self.expected("a list", format!("write {form}")))?;
        Ok(items.iter().map(move |value| Self { value, ..self }))
    }

    /// The two items of a list such as `[x, y]`, each read by `item`.
    pub(crate) fn pair<T>(self, form: &str, item: impl Fn(Self) -> Result<T>) -> Result<[T; 2]> {
        let items = self.parsed().as_array().map_or(&[][..], |items| &items[..]);
        if let [first, second] = items {
            return Ok([item(Self { value: first, ..self })?, item(Self { value: second, ..self })?]);
        }
        let mut mistake = self.expected(&format!("two values, {form}"), format!("write {form}"));
        // In `[1,2,3]` every comma is alike, and a third axis is the likelier cause.
        let is_3d = items.len() == 3 && !self.written().contains(", ");
        if items.len() > 2 && has_comma_in_number(self.written()) && !is_3d {
            mistake.message += ": is there a decimal comma or a thousands separator?";
            mistake.help = COMMA_HELP.to_owned();
        } else if items.len() == 3 {
            mistake.help += ": the universe has two dimensions";
        }
        Err(mistake)
    }
}
