//! An error as plain text, for a terminal, a log or an answer over HTTP.

use miette::Report;

/// One line for the error and one for each aid, unwrapped, so that editors and `grep` can read it.
pub(crate) fn explain(error: &Report) -> String {
    let causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    let mut text = format!("error: {}\n", causes.join(": "));
    for label in error.labels().into_iter().flatten() {
        let Some(Ok(excerpt)) = error.source_code().map(|code| code.read_span(label.inner(), 0, 0)) else {
            continue;
        };
        let line = String::from_utf8_lossy(excerpt.data());
        let start = label.offset().saturating_sub(excerpt.span().offset());
        let width = |from, to| line.get(from..to).map_or(0, |part: &str| part.chars().count());
        let indent = " ".repeat(width(0, start));
        let carets = "^".repeat(width(start, start + label.len()).max(1));
        text += &format!("{:>6} | {line}\n{:>6} | {indent}{carets}\n", excerpt.line() + 1, "");
    }
    if let Some(help) = error.help() {
        text += &format!("help: {help}\n");
    }
    text
}
