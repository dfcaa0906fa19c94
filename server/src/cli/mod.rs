//! The command line. `docs/cli.md` is the manual.
//!
//! Each subcommand has a file or a folder, with its flags and a `main`. None is generic: each starts the game through a
//! [`StartGame`], so that a game's own crate compiles little of this. Comments on flags are the text of `--help`.

mod backup;
mod certs;
mod check;
mod cluster;
mod ctl;
mod init;
mod inspect;
mod replay;
mod run;
mod serve;
mod support;
mod token;

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use stigma_core::Game;
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};

use self::support::{refuse_whole, report};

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
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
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
        if let GameSource::File(path) = source {
            refuse_whole(path)?;
        }
        GameRuntime::start(game.clone(), source)
    })
}

fn dispatch(game: &str, version: u32, start: StartGame) -> ExitCode {
    let about = format!("The game {game} on Stigma, an authoritative server for 2D space games");
    let version = format!("{}, with version {version} of the game {game}", env!("CARGO_PKG_VERSION"));
    let cli = Cli::from_arg_matches(&Cli::command().about(about).version(&*version.leak()).get_matches());
    let run = || match cli.unwrap_or_else(|error| error.exit()).command {
        CliCommand::Serve(args) => serve::main(&args, game, start),
        CliCommand::Init(args) => init::main(&args, &program()),
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), program(), &mut script);
            report::printed(io::stdout().write_all(&script))
        }
        CliCommand::Run(args) => run::main(&args, start),
        CliCommand::Check(args) => check::main(&args, start),
        CliCommand::Token(args) => token::main(&args, game),
        CliCommand::Replay(args) => replay::main(&args, start),
        CliCommand::Inspect(args) => inspect::main(&args, start),
        CliCommand::Backup(args) => backup::backup(&args, start),
        CliCommand::Restore(args) => backup::restore(&args, start),
        CliCommand::Cluster(args) => cluster::main(&args, start),
        CliCommand::Certs(args) => certs::main(&args),
        CliCommand::Ctl(args) => ctl::main(&args),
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
