//! A file's text, whichever editor saved it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toml::de::DeTable;
use toml_parser::lexer::TokenKind;

use super::{Table, syntax};
use crate::error::{Error, Mistake, Result};

/// Room for over half a million bodies. Parsing takes about 40 times a file's size in memory.
const FILE_BYTES_MAX: usize = 64 << 20;
/// A table costs the parser hundreds of bytes and can be written in two, so size alone is no bound.
const TABLES_MAX: usize = 2_000_000;

/// A named text with plain line ends and spaces. Lines and columns are those of the file.
pub(crate) struct Source {
    name: String,
    text: String,
}

impl Source {
    pub(crate) fn load(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| {
                Error::of_file(&name, &format!("cannot read the file: {error}"), &read_help(path, &error))
            })?;
        Self::of_bytes(&name, &bytes)
    }

    pub(crate) fn of_bytes(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        check_size(name, bytes.len())?;
        Ok(Self { name: name.to_owned(), text: tidy(&decode(bytes)) })
    }

    pub(crate) fn new(name: &str, text: &str) -> Result<Self, Error> {
        check_size(name, text.len())?;
        Ok(Self { name: name.to_owned(), text: tidy(text) })
    }

    /// Parses the text and hands its top level to `reader`.
    pub(crate) fn read<T>(&self, reader: impl FnOnce(Table) -> Result<T>) -> Result<T, Error> {
        let read = || {
            survey(&self.text)?;
            let document = DeTable::parse(&self.text).map_err(|error| syntax::explain(&self.text, &error))?;
            reader(Table::root(document.get_ref(), &self.text))
        };
        read().map_err(|mistake| self.error(mistake))
    }

    pub(crate) fn error(&self, mistake: Mistake) -> Error {
        Error::in_text(&self.name, &self.text, mistake)
    }
}

fn read_help(path: &Path, error: &io::Error) -> String {
    // Notepad adds `.txt`, and Explorer hides it.
    let mut extended = ["toml", "txt"].into_iter().map(|extension| path.with_added_extension(extension));
    match error.kind() {
        io::ErrorKind::NotFound => match extended.find(|path| path.is_file()) {
            Some(path) => format!("did you mean {}?", path.display()),
            None => "check the path and its spelling".to_owned(),
        },
        io::ErrorKind::IsADirectory => "name a .toml file, not its folder".to_owned(),
        _ => "check that this user may read it".to_owned(),
    }
}

fn check_size(name: &str, bytes: usize) -> Result<(), Error> {
    if bytes <= FILE_BYTES_MAX {
        return Ok(());
    }
    let message = format!("the file is larger than the limit of {} MiB", FILE_BYTES_MAX >> 20);
    Err(Error::of_file(name, &message, "a [[field]] makes millions of bodies from a few lines"))
}

/// UTF-8 or UTF-16. Other bytes become U+FFFD, which [`survey`] lets stand in comments only.
fn decode(bytes: &[u8]) -> String {
    let unit = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => u16::from_be_bytes,
        _ => return String::from_utf8_lossy(bytes).into_owned(),
    };
    let units = bytes.as_chunks().0.iter().map(|&pair| unit(pair));
    char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// Undoes what editors and web pages do to text, but leaves strings as they were written.
fn tidy(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.is_ascii() {
        return text;
    }
    let mut tidied = String::with_capacity(text.len());
    for token in toml_parser::Source::new(&text).lex() {
        let written = &text[token.span().start()..token.span().end()];
        match token.kind() {
            TokenKind::Atom => tidied.extend(written.chars().map(plain)),
            _ => tidied.push_str(written),
        }
    }
    tidied
}

/// The ASCII character for which a typographic space or minus sign stands.
pub(super) fn plain(c: char) -> char {
    match c {
        '\u{2010}'..='\u{2013}' | '\u{2212}' => '-',
        '\u{200b}' | '\u{2060}' | '\u{feff}' => ' ',
        _ if c.is_whitespace() => ' ',
        _ => c,
    }
}

/// Refuses, in constant memory, what should not reach the parser.
fn survey(text: &str) -> Result<()> {
    let is_damaged = text.contains(char::REPLACEMENT_CHARACTER);
    let (mut tables, mut dots, mut depth) = (0, 0, 0_usize);
    let (mut in_value, mut in_header) = (false, false);
    for token in toml_parser::Source::new(text).lex() {
        let span = token.span().start()..token.span().end();
        match token.kind() {
            TokenKind::Comment => continue,
            TokenKind::Dot if in_header => tables += 1,
            TokenKind::Dot => dots += 1,
            TokenKind::Equals => (tables, dots, in_value) = (tables + dots, 0, true),
            TokenKind::Comma => dots = 0,
            TokenKind::LeftCurlyBracket => (tables, depth) = (tables + 1, depth + 1),
            TokenKind::LeftSquareBracket if in_value => depth += 1,
            TokenKind::LeftSquareBracket if !in_header => (tables, in_header) = (tables + 1, true),
            TokenKind::RightCurlyBracket | TokenKind::RightSquareBracket => depth = depth.saturating_sub(1),
            TokenKind::Newline => (dots, in_value, in_header) = (0, depth > 0, false),
            _ => {}
        }
        if is_damaged && let Some(at) = text[span.clone()].find(char::REPLACEMENT_CHARACTER) {
            let span = span.start + at..span.start + at + char::REPLACEMENT_CHARACTER.len_utf8();
            return Err(Mistake::new(
                span,
                "this is not UTF-8 text",
                "save the file with the encoding UTF-8",
            ));
        }
        if tables > TABLES_MAX {
            let message = format!("the file has more than the limit of {TABLES_MAX} tables");
            return Err(Mistake::new(span, message, "put what bodies share in a [kind], or use a [[field]]"));
        }
    }
    Ok(())
}
