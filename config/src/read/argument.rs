//! Values from a command line, read as a file's would be.

use toml::Spanned;
use toml::de::DeValue;

use super::{Value, one_of};
use crate::error::{Error, quoted};

/// A flag and the text that came with it. Its errors name the flag in place of a file.
///
/// ```
/// use stigma_config::Argument;
///
/// assert_eq!(Argument { flag: "--range", text: "6 km" }.length_mm()?, 6_000_000);
/// # Ok::<(), stigma_config::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    /// The flag, with its dashes.
    pub flag: &'a str,
    /// What the user wrote after it.
    pub text: &'a str,
}

impl Argument<'_> {
    /// Reads a length with any unit that a scenario takes. A plain number is in metres.
    pub fn length_mm(self) -> Result<i64, Error> {
        let key = Spanned::new(0..0, "LENGTH".into());
        let value = Spanned::new(0..self.text.len(), DeValue::String(self.text.into()));
        let length_mm = Value::new(&key, &value, self.text).length_mm();
        length_mm.map_err(|mistake| self.error(&mistake.message, &mistake.help))
    }

    /// The error for a text that is none of `names`, with the likeliest of them as its mend.
    pub fn unknown<'n>(self, noun: &str, names: impl Iterator<Item = &'n str> + Clone) -> Error {
        let help = one_of(self.text, names).unwrap_or_else(|| format!("check the name of the {noun}"));
        self.error(&format!("there is no {noun} called {}", quoted(self.text)), &help)
    }

    /// Any other mistake in the argument.
    pub fn error(self, message: &str, help: &str) -> Error {
        Error::of_file(self.flag, message, help)
    }
}
