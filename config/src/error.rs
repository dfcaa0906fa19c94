//! Mistakes, and how they are shown.

use std::fmt::{self, Display};
use std::iter;
use std::ops::Range;

use miette::{
    Diagnostic, LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents,
};
use stigma_protocol::wire::is_unprintable;

/// How much of a long line is shown on each side of a mistake's start.
const EXCERPT_CHARS: usize = 80;
/// How much of a user's word a message repeats.
const QUOTE_CHARS_MAX: usize = 60;

const NOT_SHOWN: &str = "(not shown, as it may hold a password)";

/// What is wrong at some bytes of a text. It becomes an [`Error`] once the file is known.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub(crate) span: Range<usize>,
    pub(crate) message: String,
    pub(crate) help: String,
}

pub(crate) type Result<T, E = Mistake> = std::result::Result<T, E>;

impl Mistake {
    pub(crate) fn new(span: Range<usize>, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: help.into() }
    }
}

/// A file that cannot be read, or a mistake in one.
///
/// It displays as `file:line:column: what is wrong`. As a [`Diagnostic`] it also holds the line and
/// a likely mend. Control characters from the file are replaced, so all of it is safe to print.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    file: String,
    message: String,
    help: String,
    excerpt: Option<Excerpt>,
}

/// The part of one line that lies round a mistake.
#[derive(Clone, Debug)]
struct Excerpt {
    line: usize,
    column: usize,
    text: String,
    marked: Range<usize>,
}

impl Error {
    /// A fault of the file as a whole.
    pub(crate) fn of_file(file: &str, message: &str, help: &str) -> Self {
        let (file, message, help) = (printable(file), printable(message), printable(help));
        Self(Box::new(Details { file, message, help, excerpt: None }))
    }

    pub(crate) fn in_text(file: &str, text: &str, mistake: Mistake) -> Self {
        let mut error = Self::of_file(file, &mistake.message, &mistake.help);
        error.0.excerpt = Some(Excerpt::new(text, mistake.span));
        error
    }

    /// The line of the mistake, counted from 1, unless the fault is with the whole file.
    pub fn line(&self) -> Option<usize> {
        self.0.excerpt.as_ref().map(|excerpt| excerpt.line)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { file, message, excerpt, .. } = &*self.0;
        match excerpt {
            Some(Excerpt { line, column, .. }) => write!(f, "{file}:{line}:{column}: {message}"),
            None => write!(f, "{file}: {message}"),
        }
    }
}

impl std::error::Error for Error {}

impl Diagnostic for Error {
    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(&self.0.help))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.0.excerpt.as_ref()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(iter::once(LabeledSpan::underline(self.0.excerpt.as_ref()?.marked.clone()))))
    }
}

impl Excerpt {
    fn new(text: &str, span: Range<usize>) -> Self {
        let start = text.floor_char_boundary(span.start);
        let line = line_round(text, start);
        let (before, after) = (&text[line.start..start], &text[start..line.end]);
        let (line, column) = (line_number(text, start), before.chars().count() + 1);
        if may_hold_password(&text[start - before.len()..start + after.len()]) {
            return Self { line, column, text: NOT_SHOWN.into(), marked: 0..NOT_SHOWN.len() };
        }
        let skipped = before.chars().rev().skip(EXCERPT_CHARS).map(char::len_utf8).sum();
        let kept = after.chars().take(EXCERPT_CHARS).map(char::len_utf8).sum();
        let (marked, rest) = after[..kept].split_at(after.floor_char_boundary(span.len().min(kept)));
        let dots = |is_cut| if is_cut { "..." } else { "" };
        let lead = format!("{}{}", dots(skipped > 0), printable(&before[skipped..]));
        let marked = printable(marked);
        Self {
            line,
            column,
            text: format!("{lead}{marked}{}{}", printable(rest), dots(kept < after.len())),
            marked: lead.len()..lead.len() + marked.len(),
        }
    }
}

impl SourceCode for Excerpt {
    fn read_span(
        &self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'_> + '_>, MietteError> {
        let whole = (0..self.text.len()).into();
        Ok(Box::new(MietteSpanContents::new(self.text.as_bytes(), whole, self.line - 1, 0, 1)))
    }
}

/// The bytes of the line that holds the character at `offset`, without the line's end.
pub(crate) fn line_round(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    start..text[offset..].find('\n').map_or(text.len(), |length| offset + length)
}

pub(crate) fn line_number(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// A user's word in backticks, cut short if it is long.
pub(crate) fn quoted(word: &str) -> String {
    match word.char_indices().nth(QUOTE_CHARS_MAX) {
        _ if may_hold_password(word) => NOT_SHOWN.into(),
        Some((end, _)) => format!("`{}...`", &word[..end]),
        None => format!("`{word}`"),
    }
}

/// Settings name files and hold no secret, but someone may write one in all the same, and errors go to logs.
fn may_hold_password(text: &str) -> bool {
    let is_assigned = |rest: &str| rest.trim_start_matches([' ', '"', '\'']).starts_with(['=', ':']);
    text.split("password").skip(1).any(is_assigned)
        || text.split_once("://").is_some_and(|it| it.1.contains('@'))
}

fn printable(text: &str) -> String {
    let shown = |c| match c {
        '\t' | '\n' => ' ',
        _ if is_unprintable(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(shown).collect()
}
