//! Likely causes of text that is not TOML. The parser says where it stopped and what it expected; this adds what the
//! writer probably meant.
//!
//! It goes by the text and the parser's position alone, never by the wording of the parser's message.

use std::ops::Range;

use toml::de::DeTable;
use toml_parser::lexer::TokenKind;

use super::units::Unit;
use crate::error::{Mistake, line_round, quoted};

pub(super) const COMMA_HELP: &str =
    "write decimals with a point and thousands with nothing or `_`, as in 1.5 and 12_000";

const SMART_QUOTES: [char; 9] = ['“', '”', '„', '‘', '’', '‚', '«', '»', '″'];

/// Deeper than anyone writes, and less deep than the parser allows.
const NESTING_USUAL_MAX: usize = 64;

pub(super) fn explain(text: &str, error: &toml::de::Error) -> Mistake {
    let Some(span) = error.span() else {
        // The parser gives no place for a key that is nested too deeply: it has the most dots.
        let dots = |line: &&str| line.split(['=', '#']).next().map(|key| key.matches('.').count());
        let line = text.lines().max_by_key(dots).unwrap_or(text);
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        return Mistake::new(start..start + line.len(), error.message(), "nest tables less deeply");
    };
    let at = text.floor_char_boundary(span.start);
    let line = line_round(text, at);
    let code = without_strings_and_comment(&text[line.clone()]);
    let cause = stray_character(&text[line.clone()], &code).or_else(|| foreign_habit(&code, at - line.start));
    if let Some(mistake) = cause {
        let span = line.start + mistake.span.start..line.start + mistake.span.end;
        return Mistake { span, ..mistake };
    }
    let help = general_help(text, &span, line, &code);
    Mistake::new(span, error.message(), help)
}

/// The mend for an error at `span`, on a `line` that has none of the known habits.
fn general_help(text: &str, span: &Range<usize>, line: Range<usize>, code: &str) -> &'static str {
    let (mut depth, mut depth_at_line, mut token_at_fault) = (0_usize, 0, "");
    for token in toml_parser::Source::new(text).lex().take_while(|token| token.span().start() <= span.start) {
        match token.kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => depth += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => depth = depth.saturating_sub(1),
            TokenKind::Newline if token.span().end() <= line.start => depth_at_line = depth,
            TokenKind::Newline | TokenKind::Eof => {}
            _ => token_at_fault = &text[token.span().start()..token.span().end()],
        }
    }
    let before = text.get(line.start..span.start).unwrap_or_default().trim_end();
    let after = text.get(span.end..line.end).unwrap_or_default().trim_start();
    // A line that is sound by itself can only clash with an earlier one.
    let repeats_earlier_line = depth_at_line == 0 && DeTable::parse(&text[line.clone()]).is_ok();
    let repeats_inline_key = !span.is_empty() && before.ends_with(',') && after.starts_with('=');
    let is_value = code.get(..span.start.saturating_sub(line.start)).is_some_and(|it| it.contains('='));
    let unsigned = token_at_fault.trim_start_matches(['+', '-']);
    let key_depth = before.rsplit(['=', ',']).next().unwrap_or_default().matches('.').count();
    if depth.max(key_depth) > NESTING_USUAL_MAX {
        "nest lists and tables less deeply"
    } else if token_at_fault.starts_with('"') && token_at_fault.contains('\\') && !repeats_earlier_line {
        "a backslash between double quotes starts an escape: use single quotes"
    } else if repeats_earlier_line && code.trim_start().starts_with('[') {
        "a [table] may appear once; one that repeats has double brackets each time, as [[body]] does"
    } else if repeats_earlier_line || repeats_inline_key {
        "remove one of the two, or add the [[header]] missing between them"
    } else if is_value && has_leading_zero(unsigned) {
        "leave out the zeros in front"
    } else if is_value && before.ends_with(['=', '[', ',']) && unsigned.starts_with(char::is_alphabetic) {
        r#"put text in double quotes, as in "rock""#
    } else if depth_at_line > 0 || code.contains(['[', '{']) {
        "check that each bracket is closed, here and just above, and that commas part the items"
    } else {
        r#"the file must be TOML: each line is a [header], a # comment, or key = value with text in "quotes""#
    }
}

/// Names a character on a line that an editor put there, and that cannot be told from its look.
fn stray_character(line: &str, code: &str) -> Option<Mistake> {
    if let Some((at, control)) = line.char_indices().find(|&(_, c)| c.is_ascii_control() && c != '\t') {
        let (message, help) = match control {
            '\0' => (
                "there is a NUL byte here, as in UTF-16 with no byte-order mark".into(),
                "save the file with the encoding UTF-8",
            ),
            '\r' => (
                "this line ends with a carriage return alone".into(),
                "save the file with LF or CRLF line ends",
            ),
            _ => (format!("this is the control character U+{:04X}", u32::from(control)), "delete it"),
        };
        return Some(Mistake::new(at..at + 1, message, help));
    }
    // The lexer drops a byte-order mark at the start of what it is given, so `code` lacks that.
    let visible = if line.starts_with('\u{feff}') { line } else { code };
    visible.char_indices().find_map(|(at, c)| explain_lookalike(c, at..at + c.len_utf8()))
}

/// The mistake of writing `c` at `span`, if it is a word processor's form of a quote, a minus sign or a space.
pub(super) fn explain_lookalike(c: char, span: Range<usize>) -> Option<Mistake> {
    let code = u32::from(c);
    let (message, help) = match c {
        _ if SMART_QUOTES.contains(&c) => (
            format!("{c} is a smart quote, which TOML does not read as a quote"),
            r#"use straight quotes: "like this""#,
        ),
        '\u{2010}'..='\u{2014}' | '\u{2212}' => (
            format!("{c} is a typographic dash (U+{code:04X}), not a minus sign"),
            "type a plain - in its place",
        ),
        '\u{200b}' | '\u{2060}' | '\u{feff}' => {
            (format!("there is a zero-width space or a byte-order mark (U+{code:04X}) here"), "delete it")
        }
        _ if c.is_whitespace() && !c.is_ascii() => (
            format!("there is a no-break or typographic space (U+{code:04X}) here"),
            "type a plain space in its place",
        ),
        _ => return None,
    };
    Some(Mistake::new(span, message, help))
}

/// `line` with every byte in its place, but its strings filled with quotes and its comment gone.
fn without_strings_and_comment(line: &str) -> String {
    let mut code = String::with_capacity(line.len());
    for token in toml_parser::Source::new(line).lex() {
        let written = &line[token.span().start()..token.span().end()];
        match token.kind() {
            TokenKind::Comment => break,
            // A string that a smart quote fails to close must keep the evidence.
            _ if written.starts_with(['"', '\'']) && written.ends_with(['"', '\'']) => {
                code.extend(std::iter::repeat_n('"', written.len()));
            }
            _ => code.push_str(written),
        }
    }
    code
}

/// Looks in one line, on which the parser stopped at byte `at`, for the habits of other formats.
fn foreign_habit(code: &str, at: usize) -> Option<Mistake> {
    let start = code.len() - code.trim_start().len();
    if code[start..].starts_with([';', '/']) || code.get(at..).is_some_and(|rest| rest.starts_with("//")) {
        return Some(Mistake::new(
            at..at + 1,
            "this is not how TOML writes a comment",
            "start comments with #",
        ));
    }
    if code[start..].starts_with("```") {
        let help = "remove this line, and its twin at the end";
        return Some(Mistake::new(start..code.len(), "this is a Markdown code fence", help));
    }
    if code[start..].starts_with('{') && !code.contains('=') {
        return Some(Mistake::new(start..start + 1, "this looks like JSON", "write the file as TOML"));
    }
    if let Some(span) = word_round(code, at, |c| c.is_ascii_digit() || c == ',' || c == '.')
        && has_comma_in_number(&code[span.clone()])
        && !is_in_list(&code[..span.start], &code[span.clone()])
    {
        let number = code[span.clone()].trim_end_matches(',');
        let message = format!("{} has a decimal comma or a thousands separator", quoted(number));
        return Some(Mistake::new(span.start..span.start + number.len(), message, COMMA_HELP));
    }
    if let Some(colon) = code.find(':')
        && !code[..colon].rsplit('{').next().is_some_and(|key| key.contains(['=', '[']))
    {
        return Some(Mistake::new(
            colon..colon + 1,
            "a colon does not set a key in TOML",
            "write key = value",
        ));
    }
    if let Some(semicolon) = code.find(';') {
        let help = "part the items of a list with commas, and start comments with #";
        return Some(Mistake::new(semicolon..semicolon + 1, "TOML has no semicolons", help));
    }
    let span =
        word_round(code, at, |c| !"=,[]{}\"".contains(c)).filter(|span| code[..span.start].contains('='))?;
    bare_value(&code[span.clone()]).map(|(message, help)| Mistake::new(span, message, help))
}

fn bare_value(word: &str) -> Option<(String, String)> {
    let lower = word.to_lowercase();
    if let Some(boolean) =
        [["true", "yes", "on"], ["false", "no", "off"]].iter().find(|words| words.contains(&&*lower))
    {
        return Some((
            format!("{} is not how TOML writes it", quoted(word)),
            format!("write {}", boolean[0]),
        ));
    }
    let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || "+-._eE ".contains(c));
    if unit.len() < word.len() && Unit::named(unit).is_some() {
        return Some((
            "a number with a unit needs quotes".into(),
            format!("write {}", quoted(&format!("\"{word}\""))),
        ));
    }
    let has_bare_point = word.trim_start_matches(['+', '-']).starts_with('.') || word.ends_with('.');
    let number = word.parse::<f64>().ok().filter(|_| has_bare_point)?;
    Some(("a decimal point needs a digit on each side".into(), format!("write {number:?}")))
}

/// Whether commas in `number` are more likely to part a list's items than to be decimal commas.
fn is_in_list(before: &str, number: &str) -> bool {
    !before.trim_end_matches([' ', '\t', '-', '+']).ends_with('=')
        && !number.split(',').skip(1).any(has_leading_zero)
}

fn has_leading_zero(number: &str) -> bool {
    number.strip_prefix('0').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

pub(super) fn has_comma_in_number(text: &str) -> bool {
    text.as_bytes().windows(3).any(|w| w[0].is_ascii_digit() && w[1] == b',' && w[2].is_ascii_digit())
}

/// The run of characters that `belong` at or just before `at`, without spaces at its ends.
fn word_round(code: &str, at: usize, belongs: impl Fn(char) -> bool + Copy) -> Option<Range<usize>> {
    let (before, after) = code.split_at_checked(at.min(code.len()))?;
    let before = if after.starts_with(belongs) { before } else { before.trim_end() };
    let start = before.trim_end_matches(belongs).len();
    let rest = code[start..].trim_start();
    let word = rest.split(|c| !belongs(c)).next()?.trim_end();
    let start = code.len() - rest.len();
    (!word.is_empty()).then(|| start..start + word.len())
}
