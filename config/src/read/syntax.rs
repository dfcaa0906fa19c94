//! Likely causes of text that is not TOML. The parser says what it expected; these say what the
//! writer meant.

use std::ops::Range;

use toml_parser::lexer::TokenKind;

use super::units::Unit;
use crate::error::{Mistake, line_round, quoted};

pub(super) const COMMA_HELP: &str =
    "write decimals with a point and thousands with nothing or `_`, as in 1.5 and 12_000";

const SMART_QUOTES: [char; 9] = ['“', '”', '„', '‘', '’', '‚', '«', '»', '″'];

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
    if let Some(mistake) = foreign_habit(&code, at - line.start) {
        let span = line.start + mistake.span.start..line.start + mistake.span.end;
        return Mistake { span, ..mistake };
    }
    let message = error.message();
    let help = match code.trim_start() {
        code if message.contains("duplicate") && code.starts_with('[') => {
            "a [table] may appear once; one that repeats has double brackets each time, as [[body]] does"
        }
        _ if message.contains("duplicate") => {
            "remove one of the two, or add the [[header]] missing between them"
        }
        _ if message.contains("recurs") => "nest lists and tables less deeply",
        _ if message.contains("escape") || message.contains("unicode") => {
            "a backslash between double quotes starts an escape: use single quotes"
        }
        _ if message.contains("must be quoted") => r#"put text in double quotes, as in "rock""#,
        _ if message.contains("leading zero") => "leave out the zeros in front",
        code if message.contains("array") || code.contains('[') || code.contains('{') => {
            "check that each bracket is closed, here and just above, and that commas part the items"
        }
        _ => {
            r#"the file must be TOML: each line is a [header], a # comment, or key = value with text in "quotes""#
        }
    };
    Mistake::new(span, message, help)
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
    if let Some((start, quote)) = code.match_indices(SMART_QUOTES).next() {
        let message = format!("{quote} is a smart quote, which TOML does not read as a quote");
        return Some(Mistake::new(
            start..start + quote.len(),
            message,
            r#"use straight quotes: "like this""#,
        ));
    }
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
    if let Some(truth) =
        [["true", "yes", "on"], ["false", "no", "off"]].iter().find(|words| words.contains(&&*lower))
    {
        return Some((format!("{} is not how TOML writes it", quoted(word)), format!("write {}", truth[0])));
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
    let has_leading_zero =
        |item: &str| item.starts_with('0') && item[1..].starts_with(|c: char| c.is_ascii_digit());
    !before.trim_end_matches([' ', '\t', '-', '+']).ends_with('=')
        && !number.split(',').skip(1).any(has_leading_zero)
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
