//! A file's text, and the limits on its size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use stigma_platform::text::Text;
use toml::de::DeTable;
use toml_parser::lexer::TokenKind;

use super::{Table, syntax};
use crate::error::{Error, Mistake, Result};

/// Room for over half a million bodies. Parsing takes about 40 times a file's size in memory.
const FILE_BYTES_MAX: usize = 64 << 20;
/// A table costs the parser hundreds of bytes and can be written in two, so size alone is no bound.
const TABLES_MAX: usize = 2_000_000;

/// A text, and the name by which errors call it.
pub(crate) struct SourceFile {
    name: String,
    text: String,
}

impl SourceFile {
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
        // TOML keeps a CRLF in a multi-line string, and a state hash must not depend on a checkout's line ends.
        Ok(Self { name: name.to_owned(), text: Text::decode(bytes).lossy().replace("\r\n", "\n") })
    }

    pub(crate) fn new(name: &str, text: &str) -> Result<Self, Error> {
        Self::of_bytes(name, text.as_bytes())
    }

    /// Parses the text and hands its top level to `reader`.
    pub(crate) fn read<T>(&self, reader: impl FnOnce(Table) -> Result<T>) -> Result<T, Error> {
        let read = || {
            check_before_parsing(&self.text)?;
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
        // Windows says only that access is denied.
        _ if path.is_dir() => "name a .toml file, not its folder".to_owned(),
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

/// Refuses too many tables, and malformed bytes outside comments. It only lexes, so it takes constant memory.
fn check_before_parsing(text: &str) -> Result<()> {
    let is_damaged = text.contains(char::REPLACEMENT_CHARACTER);
    let (mut tables, mut dots, mut depth) = (0, 0, 0_usize);
    let (mut in_value, mut in_header) = (false, false);
    for token in toml_parser::Source::new(text).lex() {
        let span = token.span().start()..token.span().end();
        match token.kind() {
            TokenKind::Comment => continue,
            TokenKind::Dot if in_header => tables += 1,
            TokenKind::Dot => dots += 1,
            TokenKind::Equals => {
                // Each dot of a dotted key makes a table.
                tables += std::mem::take(&mut dots);
                in_value = true;
            }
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
