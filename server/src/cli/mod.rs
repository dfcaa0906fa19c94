//! The command line. `docs/cli.md` is the manual.
//!
//! Each subcommand has a file or a folder, with its flags and a `main`. None is generic: each starts the game through a
//! [`StartGame`](stigma_core::runtime::StartGame), so that a game's own crate compiles little of this. Comments on flags are the text of `--help`.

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
mod types;

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use miette::miette;
use serde::de::DeserializeOwned;
use stigma_config::{GameKey, GameSettings};
use stigma_core::Game;
use stigma_core::runtime::{GameRuntime, GameSource};

use self::support::{own_settings, refuse_whole, report};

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
    /// Run a universe in real time, for clients on QUIC or WebSocket
    Serve(Box<serve::Args>),
    /// Write a commented scenario and settings to start from, with schemas for editors
    Init(init::Args),
    /// Simulate a scenario as fast as possible, with no network
    Run(run::Args),
    /// Look for mistakes in a scenario, and for a game that is not deterministic
    Check(check::Args),
    /// Write the game's types as TypeScript or C#, for its clients
    Types(types::Args),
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
    #[derive(serde::Deserialize)]
    struct NoSettings {}

    main_with(|NoSettings {}| Ok(game))
}

/// As [`main`], for a game that is made from settings of its own.
///
/// They are a struct that serde reads from the `[game]` table of the settings file. Each field also has a flag, such as
/// `--drone-count 8`, which wins over that. They are constants of the game, as its code is, so give the same ones to
/// each node of a cluster, to a replay, and to a server that goes on after a crash.
///
/// ```no_run
/// # use stigma_server::prelude::*;
/// #[derive(Default, serde::Deserialize)]
/// #[serde(default)]
/// struct Rules {
///     drone_count: u32,
///     friendly_fire: bool,
/// }
///
/// struct Arena(Rules);
/// # impl Game for Arena { const NAME: &str = "arena"; type Input = (); type Message = (); type Notice = (); type Signal = (); }
///
/// fn main() -> std::process::ExitCode {
///     stigma_server::main_with(|rules: Rules| Ok(Arena(rules)))
/// }
/// ```
pub fn main_with<S: DeserializeOwned, G: Game>(
    make: impl FnOnce(S) -> Result<G, Box<dyn std::error::Error + Send + Sync>>,
) -> ExitCode {
    let keys = GameSettings::keys_of::<S>();
    let keys = (size_of::<S>() > 0).then_some(&keys[..]);
    let prepare = |matches: &ArgMatches| {
        let (settings, table) = own_settings::read(matches, keys)?;
        let game = Arc::new(make(settings).map_err(|error| miette!("cannot make the game: {error}"))?);
        let start = move |source: GameSource| {
            if let GameSource::File(path) = source {
                refuse_whole(path)?;
            }
            GameRuntime::start(game.clone(), source)
        };
        Ok(Prepared { start: Box::new(start), settings: table })
    };
    dispatch(G::NAME, G::VERSION, keys, Box::new(prepare))
}

type Start = dyn Fn(GameSource) -> Result<GameRuntime, stigma_core::Error> + Sync;
/// Makes the game, for a subcommand that needs it.
type Prepare<'a> = Box<dyn FnOnce(&ArgMatches) -> miette::Result<Prepared> + 'a>;

struct Prepared {
    start: Box<Start>,
    settings: GameSettings,
}

fn dispatch(game: &str, version: u32, keys: Option<&[GameKey]>, prepare: Prepare) -> ExitCode {
    let about = format!("The game {game} on Stigma, an authoritative server for 2D space games");
    let version = format!("{}, with version {version} of the game {game}", env!("CARGO_PKG_VERSION"));
    let command = || own_settings::add_flags(Cli::command(), keys);
    let matches = command().about(about).version(&*version.leak()).get_matches();
    let prepared = || prepare(&matches);
    let run = || match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        CliCommand::Serve(args) => serve::main(&args, game, &prepared()?.start),
        CliCommand::Init(args) => init::main(&args, &program()),
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), program(), &mut script);
            report::printed(io::stdout().write_all(&script))
        }
        CliCommand::Run(args) => run::main(&args, &prepared()?.start),
        CliCommand::Check(args) => check::main(&args, &prepared()?.start),
        CliCommand::Types(args) => types::main(&args, &prepared()?.start),
        CliCommand::Token(args) => token::main(&args, game),
        CliCommand::Replay(args) => replay::main(&args, &prepared()?.start),
        CliCommand::Inspect(args) => inspect::main(&args, &prepared()?.start),
        CliCommand::Backup(args) => backup::backup(&args, &prepared()?.start),
        CliCommand::Restore(args) => backup::restore(&args, &prepared()?.start),
        CliCommand::Cluster(args) => prepared().and_then(|it| cluster::main(&args, &it.settings, &it.start)),
        CliCommand::Certs(args) => certs::main(&args),
        CliCommand::Ctl(args) => ctl::main(&args),
    };
    let panicked = |_| Err(miette!("a hook of the game or Stigma itself has panicked; see above"));
    let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(panicked);
    outcome.map_or_else(|error| report::failure(&error), |()| ExitCode::SUCCESS)
}

/// A game's server has a name of its own.
fn program() -> String {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    path.file_stem().map_or("stigma".into(), |name| name.to_string_lossy().into())
}
