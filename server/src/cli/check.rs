//! `stigma check`: everything that loading a scenario does, and perhaps two runs of it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use stigma_core::Error;
use stigma_core::journal::Save;
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};
use stigma_core::simulation::find_divergence;
use tracing::level_filters::LevelFilter;

use super::support::{Manifest, log, report, share_in, title};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma check belt.toml moons.toml       look for mistakes
  stigma check --determinism 640          run the game's own scenario twice, for ten seconds
  stigma check copy.save --determinism 640   try this build on a backup")]
pub(super) struct Args {
    /// Scenario files, saves or clusters' backups; the first mistake ends the check [default: the game's own]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    /// Also run each twice for this many ticks, and fail if the runs differ or a hook fails
    #[arg(long, value_name = "TICKS")]
    determinism: Option<u64>,
    /// How many guests fly about in those runs
    #[arg(long, value_name = "N", default_value_t = 2, requires = "determinism", value_parser = clap::value_parser!(u64).range(..=10_000))]
    players: u64,
}

/// Starts the game. From a save it also calls `Game::restarted`, as a server would.
fn begin(path: Option<&Path>, start: StartGame) -> Result<GameRuntime, Error> {
    let mut runtime = start(GameSource::at(path))?;
    if path.is_some_and(Save::is_at) {
        runtime.restart(false);
    }
    runtime.take_faults().into_iter().next().map_or(Ok(runtime), Err)
}

pub(super) fn main(args: &Args, start: StartGame) -> miette::Result<()> {
    log::as_text(LevelFilter::WARN);
    let mut files = Vec::new();
    for path in &args.scenarios {
        match Manifest::of(path)? {
            Some(manifest) => {
                manifest.check(path)?;
                files.extend(manifest.nodes.iter().map(|node| share_in(path, node)));
            }
            None => files.push(path.clone()),
        }
    }
    let paths = files.iter().map(|path| Some(path.as_path()));
    for path in paths.chain(args.scenarios.is_empty().then_some(None)) {
        // Only placing a field's bodies shows whether they fit.
        let begin = || begin(path, start);
        let runtime = begin()?;
        let universe = runtime.universe();
        let bodies = universe.stats().bodies;
        let hz = universe.settings().tick_rate.hz();
        let noun = if bodies == 1 { "body" } else { "bodies" };
        let mut line = format!("{}: ok, {bodies} {noun} at {hz} ticks a second", title(path, &runtime));
        if let Some(ticks) = args.determinism {
            find_divergence([runtime, begin()?], ticks, args.players)?;
            line += &format!("; two runs of {ticks} ticks agree");
        }
        report::printed(writeln!(io::stdout(), "{line}"))?;
    }
    Ok(())
}
