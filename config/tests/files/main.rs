//! Scenario and settings files, read as their users would have them read.

mod components;
mod emitters;
mod encodings;
mod examples;
mod fields;
mod joints;
mod mistakes;
mod orbits;
mod repeats;
mod schemas;
mod settings;
mod toolbox;
mod values;

use miette::Diagnostic;
use stigma_config::{Error, Scenario};
use stigma_zones::Universe;

fn load(text: &str) -> Result<Universe, Error> {
    Scenario::parse("test.toml", text)?.build()
}

#[track_caller]
fn build(text: &str) -> Universe {
    match load(text) {
        Ok(universe) => universe,
        Err(error) => panic!("{}\nin\n{text}", explanation(&error)),
    }
}

/// The message and the mend.
fn explanation(error: &Error) -> String {
    format!("{error}\nhelp: {}", error.help().expect("every error has a mend"))
}

/// Checks that `text` is refused at `line`, in words that include each of `phrases`.
#[track_caller]
fn assert_refused(text: &str, line: usize, phrases: &[&str]) {
    let Err(error) = load(text) else { panic!("accepted:\n{text}") };
    let said = explanation(&error);
    assert!(said.starts_with(&format!("test.toml:{line}:")), "not line {line}: {said}\nin\n{text}");
    assert_eq!(error.line(), Some(line));
    for phrase in phrases {
        assert!(said.contains(phrase), "no {phrase:?} in: {said}\nin\n{text}");
    }
}
