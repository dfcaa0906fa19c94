//! The `stigma-client-sim` program.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use stigma_client::Error;
use stigma_client_sim::{Plan, Report, Wanderer};

/// Flies headless bots on a Stigma server, and measures what they get.
///
/// It exits 1 if a client failed to connect or was dropped, and 2 for a mistake in the arguments.
#[derive(Parser)]
#[command(name = "stigma-client-sim", version)]
struct Args {
    /// The server's HTTP address, such as http://127.0.0.1:8080
    #[allow(rustdoc::bare_urls)]
    url: String,
    /// How many bots
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    clients: u32,
    /// How long they fly once all have joined, such as 500ms, 10s or 5m
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    duration: Duration,
    /// Decides the bots' moves
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Print the report as one line of JSON
    #[arg(long)]
    json: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let plan = Plan::new(&args.url, args.clients as usize, args.duration);
    let report = match plan.fly(|number| Wanderer::new(u64::from(args.seed) << 32 | number as u64)) {
        Ok(report) => report,
        Err(error) => return fail(&error, if matches!(error, Error::Url { .. }) { 2 } else { 1 }),
    };
    match print(&report, args.json) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail(&error, 1),
        _ => ExitCode::from(u8::from(!report.is_success())),
    }
}

fn print(report: &Report, as_json: bool) -> io::Result<()> {
    let text = if as_json { serde_json::to_string(report)? } else { report.to_string() };
    writeln!(io::stdout(), "{text}")
}

fn fail(error: &dyn std::error::Error, code: u8) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::from(code)
}

/// A bare number is seconds, as it is in a scenario.
fn duration(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    }
}
