//! The command line.

mod check;
mod report;
mod run;
mod serve;
mod signals;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

/// An authoritative server for 2D space games.
#[derive(Parser)]
#[command(name = "stigma", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a universe in real time, for clients on QUIC
    Serve(serve::Args),
    /// Simulate a scenario as fast as possible, with no network
    Run(run::Args),
    /// Look for mistakes in a scenario, without simulating it
    Check(check::Args),
}

/// Runs the subcommand that the process's arguments name.
///
/// The exit code is 0 for success, 2 for a mistake in the arguments or in a file, and 1 for any
/// other failure.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(args) => serve::main(&args),
        Command::Run(args) => run::main(&args),
        Command::Check(args) => check::main(&args),
    };
    outcome.map_or_else(|error| report::failure(&error), |()| ExitCode::SUCCESS)
}

/// Sends `tracing` events of `level` and above to standard error, unless `RUST_LOG` asks for others.
fn log_to_stderr(level: LevelFilter) {
    let filter = EnvFilter::builder().with_default_directive(level.into()).from_env_lossy();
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
