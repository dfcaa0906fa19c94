//! `stigma check`: everything that loading a scenario does, and no more.

use std::io::{self, Write};
use std::path::PathBuf;

use stigma_config::Scenario;
use tracing::level_filters::LevelFilter;

use super::report;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The scenario files; the first mistake ends the check
    #[arg(value_name = "SCENARIO", required = true)]
    scenarios: Vec<PathBuf>,
}

pub(super) fn main(args: &Args) -> miette::Result<()> {
    super::log_to_stderr(LevelFilter::WARN);
    for path in &args.scenarios {
        // Only placing a field's bodies shows whether they fit.
        let universe = Scenario::load(path)?.build()?;
        let bodies = universe.stats().bodies;
        let noun = if bodies == 1 { "body" } else { "bodies" };
        let hz = universe.settings().tick_rate.hz();
        let file = path.display().to_string().replace(char::is_control, "\u{fffd}");
        report::printed(writeln!(io::stdout(), "{file}: ok, {bodies} {noun} at {hz} ticks a second"))?;
    }
    Ok(())
}
