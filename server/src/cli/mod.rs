//! The command line.

mod check;
mod report;
mod run;
mod serve;
mod signals;
mod token;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use stigma_config::Scenario;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use crate::game::{Error, Game, Host, Running, Source};

/// Starts the game in a scenario file, or else in its own scenario.
type Start<'a> = &'a (dyn Fn(Option<&Path>) -> Result<(Box<dyn Host>, Scenario), Error> + Sync);

#[derive(Parser)]
#[command(name = "stigma", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a universe in real time, for clients on QUIC
    Serve(Box<serve::Args>),
    /// Simulate a scenario as fast as possible, with no network
    Run(run::Args),
    /// Look for mistakes in a scenario, and for a game that is not deterministic
    Check(check::Args),
    /// Sign a token with which a player can join
    Token(token::Args),
}

/// A whole server program for a game: runs the subcommand that the process's arguments name.
///
/// The exit code is 0 for success, 2 for a mistake in the arguments or in a file, and 1 for any
/// other failure. The [crate's front page](crate) has an example.
pub fn main<G: Game>(game: G) -> ExitCode {
    let game = std::sync::Arc::new(game);
    dispatch(G::NAME, G::VERSION, &|path| {
        let (running, scenario) = Running::start(game.clone(), path.map_or(Source::BuiltIn, Source::File))?;
        Ok((Box::new(running), scenario))
    })
}

fn dispatch(game: &str, version: u32, start: Start) -> ExitCode {
    let about = format!("The game {game} on Stigma, an authoritative server for 2D space games");
    let version = format!("{}, with version {version} of the game {game}", env!("CARGO_PKG_VERSION"));
    let cli = Cli::from_arg_matches(&Cli::command().about(about).version(&*version.leak()).get_matches());
    let outcome = match cli.unwrap_or_else(|error| error.exit()).command {
        Command::Serve(args) => serve::main(&args, start),
        Command::Run(args) => run::main(&args, start),
        Command::Check(args) => check::main(&args, start),
        Command::Token(args) => token::main(&args),
    };
    outcome.map_or_else(|error| report::failure(&error), |()| ExitCode::SUCCESS)
}

/// What to call a scenario.
fn title(path: Option<&Path>, host: &dyn Host) -> String {
    let file = |path: &Path| path.display().to_string().replace(char::is_control, "\u{fffd}");
    path.map_or_else(|| format!("{}'s own scenario", host.game().0), file)
}

/// Sends `tracing` events of `level` and above to standard error, unless `RUST_LOG` asks for others.
fn log_to_stderr(level: LevelFilter) {
    let filter = EnvFilter::builder().with_default_directive(level.into()).from_env_lossy();
    // That crate warns of each odd thing that a client sends, so anyone could fill the log.
    let filter = filter.add_directive("web_transport_quinn=error".parse().expect("it is a directive"));
    // A game that has installed its own subscriber keeps it.
    let _ = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(stderr_takes_colour())
        .try_init();
}

fn stderr_takes_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
