//! How a subcommand's failure reaches its user.

use std::io::{self, Write};
use std::process::ExitCode;

use miette::{GraphicalReportHandler, GraphicalTheme, IntoDiagnostic, Report, WrapErr};
use stigma_core::Error;
use stigma_core::error::explain;

use super::log;
use crate::auth::KeyError;

/// Explains `error` on standard error, and picks the exit code.
pub(crate) fn failure(error: &Report) -> ExitCode {
    if log::is_json() {
        tracing::error!("{}", explain(error).trim_start_matches("error: ").trim_end());
    } else {
        let text = if log::takes_colour() { coloured(error) } else { explain(error) };
        // There is nowhere left to report a failure to report.
        let _ = io::stderr().write_all(text.as_bytes());
    }
    let is_bad_input = error.is::<stigma_config::Error>()
        || error.is::<KeyError>()
        || matches!(error.downcast_ref(), Some(Error::Scenario(_) | Error::Save { .. }));
    ExitCode::from(if is_bad_input { 2 } else { 1 })
}

/// A count with the form of its noun that fits it.
pub(crate) fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", indicatif::HumanCount(count), if count == 1 { one } else { many })
}

/// Judges a write to standard output. A reader that has seen enough, as `head` does, is no failure.
pub(crate) fn printed(result: io::Result<()>) -> miette::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.into_diagnostic().wrap_err("cannot write to standard output"),
    }
}

fn coloured(error: &Report) -> String {
    let handler = GraphicalReportHandler::new_themed(GraphicalTheme::unicode()).with_wrap_lines(false);
    let mut text = String::new();
    handler.render_report(&mut text, error.as_ref()).map_or_else(|_| explain(error), |()| text)
}
