//! The command line.

mod backup;
mod certs;
mod check;
mod cluster;
mod cluster_backup;
mod ctl;
mod home;
mod init;
mod inspect;
mod json;
mod log;
mod output;
mod remote;
mod replay;
mod report;
mod run;
mod serve;
mod signals;
mod token;
mod trust;

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use stigma_protocol::wire::is_unprintable;

use crate::game::{Game, Host, Running, Source, Start};

#[derive(Parser)]
#[command(
    name = "stigma",
    version,
    after_help = "\
Examples:
  stigma serve                         play at http://127.0.0.1:8080
  stigma init moon                     a scenario and settings of your own
  stigma run belt.toml --ticks 640     simulate one with no network
  stigma help serve                    a subcommand's flags and examples"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a universe in real time, for clients on QUIC
    Serve(Box<serve::Args>),
    /// Write a commented scenario and settings to start from, with schemas for editors
    Init(init::Args),
    /// Simulate a scenario as fast as possible, with no network
    Run(run::Args),
    /// Look for mistakes in a scenario, and for a game that is not deterministic
    Check(check::Args),
    /// Sign a token with which a player can join
    Token(token::Args),
    /// Run what a server has recorded again, and check that it comes out the same
    Replay(replay::Args),
    /// Describe a save, a data directory or a cluster's backup, or export it as JSON
    Inspect(inspect::Args),
    /// Write a server's universe to one file, while it runs or not
    Backup(backup::BackupArgs),
    /// Make a backup the universe of a server or a cluster that is stopped
    Restore(backup::RestoreArgs),
    /// Run several nodes that share one universe on this machine, to try it out
    Cluster(cluster::Args),
    /// Make the certificates by which a cluster's nodes know each other
    Certs(certs::Args),
    /// Ask a running server about its nodes, zones and players, or give it an order
    Ctl(ctl::Args),
    /// Print a script with which a shell completes these commands
    #[command(after_help = "\
Examples:
  source <(stigma completions bash)
  stigma completions fish > ~/.config/fish/completions/stigma.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// A whole server program for a game: runs the subcommand that the process's arguments name.
///
/// The exit code is 0 for success, 2 for a mistake in the arguments or in a file, and 1 for any
/// other failure. The [crate's front page](crate) has an example.
pub fn main<G: Game>(game: G) -> ExitCode {
    let game = std::sync::Arc::new(game);
    dispatch(G::NAME, G::VERSION, &|source| {
        if let Source::File(path) = source {
            cluster_backup::refuse_whole(path)?;
        }
        Ok(Box::new(Running::start(game.clone(), source)?))
    })
}

fn dispatch(game: &str, version: u32, start: Start) -> ExitCode {
    let about = format!("The game {game} on Stigma, an authoritative server for 2D space games");
    let version = format!("{}, with version {version} of the game {game}", env!("CARGO_PKG_VERSION"));
    let cli = Cli::from_arg_matches(&Cli::command().about(about).version(&*version.leak()).get_matches());
    let run = || match cli.unwrap_or_else(|error| error.exit()).command {
        Command::Serve(args) => serve::main(&args, game, start),
        Command::Init(args) => init::main(&args, &program()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), program(), &mut script);
            report::printed(io::stdout().write_all(&script))
        }
        Command::Run(args) => run::main(&args, start),
        Command::Check(args) => check::main(&args, start),
        Command::Token(args) => token::main(&args, game),
        Command::Replay(args) => replay::main(&args, start),
        Command::Inspect(args) => inspect::main(&args, start),
        Command::Backup(args) => backup::backup(&args, start),
        Command::Restore(args) => backup::restore(&args, start),
        Command::Cluster(args) => cluster::main(&args, start),
        Command::Certs(args) => certs::main(&args),
        Command::Ctl(args) => ctl::main(&args),
    };
    let panicked = |_| Err(miette::miette!("a hook of the game or Stigma itself has panicked; see above"));
    let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(panicked);
    outcome.map_or_else(|error| report::failure(&error), |()| ExitCode::SUCCESS)
}

/// A game's server has a name of its own.
fn program() -> String {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    path.file_stem().map_or("stigma".into(), |name| name.to_string_lossy().into())
}

/// What to call a scenario.
fn title(path: Option<&Path>, host: &dyn Host) -> String {
    let file = |path: &Path| path.display().to_string().replace(is_unprintable, "\u{fffd}");
    path.map_or_else(|| format!("{}'s own scenario", host.game().0), file)
}

/// A flag's `TIME`. A bare number is seconds, as it is in a scenario.
fn parse_time(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_secs(36_525 * 24 * 3600);
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    };
    time.and_then(|time| if time <= CENTURY { Ok(time) } else { Err("it may be 100 years at most".into()) })
}
