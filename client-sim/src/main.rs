//! The `stigma-client-sim` program.

mod interrupt;

use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::{CommandFactory, Parser, ValueEnum};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use stigma_client::{Client, Error, Transport};
use stigma_client_sim::{Converger, Dogfighter, Impairment, Plan, Report, Shuttler, Thresholds, Wanderer};
use stigma_platform::open_files::raise_open_files_limit;
use stigma_platform::text::decode_secret;

/// Room for 100,000 tokens of the usual length.
const TOKENS_BYTES_MAX: u64 = 128 << 20;
const OPERATOR_TOKEN_BYTES_MAX: u64 = 64 << 10;
/// No time that is asked for may be longer: a year.
const TIME_MAX: Duration = Duration::from_secs(365 * 24 * 3600);

/// Flies headless bots on a Stigma server, and measures what they get.
///
/// It exits 1 if a threshold is missed or the flight is interrupted, and 2 for a mistake in the arguments.
#[derive(Parser)]
#[command(
    name = "stigma-client-sim",
    version,
    after_help = "\
Examples:
  stigma-client-sim localhost:8080 --clients 200 --ramp 10s --duration 1m --max-latency-ms 100
  stigma-client-sim localhost:8080 --clients 50 --behaviour dogfight --loss 5% --delay 50ms --jitter 20ms"
)]
struct Args {
    /// The server's HTTP address, such as http://127.0.0.1:8080
    #[allow(rustdoc::bare_urls)]
    #[arg(required_unless_present = "completions", default_value = "", hide_default_value = true)]
    url: String,
    /// Print a script with which a shell completes these flags
    #[arg(long, value_name = "SHELL", exclusive = true)]
    completions: Option<clap_complete::Shell>,
    /// How many bots
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    clients: u32,
    /// How long they are measured once all have joined, such as 500ms, 10s or 5m
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    duration: Duration,
    /// The time over which they join
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = duration)]
    ramp: Duration,
    /// What they do
    #[arg(long, alias = "behavior", value_name = "WHAT", default_value = "cruise")]
    behaviour: Behaviour,
    /// How long each stays, on average, before another takes its place [default: 5s for churn]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    stay: Option<Duration>,
    /// What carries their connections
    #[arg(long, value_name = "WHICH", default_value = "quic")]
    transport: TransportChoice,
    /// The share of packets that is lost each way, such as 5% or 0.05
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = share)]
    loss: f64,
    /// How long each packet is held back, each way
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = duration)]
    delay: Duration,
    /// The most that a packet is held back beyond that
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = duration)]
    jitter: Duration,
    /// A file with a join token on each line, one for each bot [default: they are guests]
    #[arg(long, value_name = "FILE", value_parser = tokens)]
    tokens: Option<Tokens>,
    /// A file with the operator's token, without which a public server does not tell of its ticks
    #[arg(long, value_name = "FILE", value_parser = operator_token)]
    operator_token: Option<String>,
    /// Decides the bots' moves and the network's faults
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Print the report as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    thresholds: ThresholdArgs,
}

// Apart from `Thresholds`, so that clap is no part of the library's API.
#[derive(clap::Args)]
#[command(next_help_heading = "Thresholds, which make it exit 1")]
struct ThresholdArgs {
    /// The most clients that may fail to join or lose their connection
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_drops: usize,
    /// The most that the 99th percentile of input latency may be
    #[arg(long, value_name = "MS", value_parser = not_negative)]
    max_latency_ms: Option<f64>,
    /// The longest that a client may wait for an update while it follows its ship to another node
    #[arg(long, value_name = "MS", value_parser = not_negative)]
    max_handoff_gap_ms: Option<f64>,
    /// The most bytes that a client may receive in a second, on average
    #[arg(long, value_name = "BYTES", value_parser = not_negative)]
    max_bytes_per_s: Option<f64>,
    /// The most that the 99th percentile of the server's tick time may be
    #[arg(long, value_name = "MS", value_parser = not_negative)]
    max_tick_ms: Option<f64>,
    /// The fewest ticks that the server may make in a second
    #[arg(long, value_name = "N", value_parser = not_negative)]
    min_ticks_per_s: Option<f64>,
}

impl From<&ThresholdArgs> for Thresholds {
    fn from(args: &ThresholdArgs) -> Self {
        let mut thresholds = Self::default();
        thresholds.max_drops = args.max_drops;
        thresholds.max_latency_ms = args.max_latency_ms;
        thresholds.max_handoff_gap_ms = args.max_handoff_gap_ms;
        thresholds.max_bytes_per_s = args.max_bytes_per_s;
        thresholds.max_tick_ms = args.max_tick_ms;
        thresholds.min_ticks_per_s = args.min_ticks_per_s;
        thresholds
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Behaviour {
    /// Move the helm at random
    Cruise,
    /// Chase the nearest ship; in the sample game, shoot at it
    Dogfight,
    /// All fly to one point
    Converge,
    /// Fly to and fro across x = 0, about 150 m to each side
    Shuttle,
    /// Cruise, leave and join again
    Churn,
    /// Only watch
    Idle,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum TransportChoice {
    /// QUIC alone
    Quic,
    /// A WebSocket alone
    Websocket,
    /// QUIC, and a WebSocket if that does not answer, as players do
    Auto,
}

#[derive(Clone)]
struct Tokens(Vec<String>);

#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    report: &'a Report,
    missed: &'a [String],
}

fn main() -> ExitCode {
    let args = Args::parse();
    if let Some(shell) = args.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Args::command(), env!("CARGO_BIN_NAME"), &mut script);
        return ExitCode::from(u8::from(io::stdout().write_all(&script).is_err()));
    }
    if let Some(Tokens(tokens)) = args.tokens.as_ref().filter(|it| it.0.len() < args.clients as usize) {
        let why = format!(
            "each bot needs a token: --tokens has {}, and --clients is {}",
            tokens.len(),
            args.clients
        );
        return fail(&why, 2);
    }
    let is_impaired = Impairment::new(args.loss, args.delay, args.jitter) != Impairment::default();
    if is_impaired && args.transport != TransportChoice::Quic {
        return fail(&"--loss, --delay and --jitter need --transport quic", 2);
    }
    // Each WebSocket is an open file.
    raise_open_files_limit();
    let interrupt = match interrupt::listen() {
        Ok(flag) => flag,
        Err(error) => return fail(&format!("cannot listen for signals: {error}"), 1),
    };
    let report = match fly(&args, &interrupt) {
        Ok(report) => report,
        Err(error) => return fail(&error, if matches!(error, Error::Url { .. }) { 2 } else { 1 }),
    };
    let missed = Thresholds::from(&args.thresholds).missed_by(&report);
    match print(&Outcome { report: &report, missed: &missed }, args.json) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail(&error, 1),
        _ => ExitCode::from(u8::from(!missed.is_empty())),
    }
}

fn fly(args: &Args, interrupt: &AtomicBool) -> Result<Report, Error> {
    let mut plan = Plan::new(&args.url, args.clients as usize, args.duration);
    (plan.ramp, plan.seed) = (args.ramp, args.seed.into());
    plan.stay = args.stay.or((args.behaviour == Behaviour::Churn).then_some(Duration::from_secs(5)));
    plan.network = Impairment::new(args.loss, args.delay, args.jitter);
    plan.transport = match args.transport {
        TransportChoice::Quic => Some(Transport::Quic),
        TransportChoice::Websocket => Some(Transport::WebSocket),
        TransportChoice::Auto => None,
    };
    plan.tokens = args.tokens.clone().map(|Tokens(tokens)| tokens).unwrap_or_default();
    plan.operator_token.clone_from(&args.operator_token);

    // Drawn on standard error, and only if that is a terminal.
    let style = ProgressStyle::with_template("{bar:40} {percent}%\n{msg}").expect("the template is valid");
    let bar = ProgressBar::new(1000).with_style(style).with_finish(ProgressFinish::AndClear);
    let watch = |report: &Report| {
        bar.set_position((report.duration_s / args.duration.as_secs_f64() * 1e3) as u64);
        bar.set_message(report.to_string());
    };
    let seed = |number: usize| u64::from(args.seed) << 32 | number as u64;
    match args.behaviour {
        Behaviour::Cruise | Behaviour::Churn => {
            plan.fly_until(|number| Wanderer::new(seed(number)), watch, interrupt)
        }
        Behaviour::Dogfight => {
            plan.fly_until(|number| Dogfighter::new(seed(number), pull_trigger), watch, interrupt)
        }
        Behaviour::Converge => plan.fly_until(Converger::flock(seed(0)), watch, interrupt),
        Behaviour::Shuttle => plan.fly_until(|number| Shuttler::new(seed(number)), watch, interrupt),
        Behaviour::Idle => plan.fly_until(|_| |_: &Client, _: Duration| {}, watch, interrupt),
    }
}

/// The sample game's input is one `bool`. Any other game's is unknown here.
fn pull_trigger(client: &Client, is_pulled: bool) {
    if client.game().is_some_and(|game| game.name == "ember") {
        client.set_input(&is_pulled).expect("a bool takes one byte");
    }
}

fn print(outcome: &Outcome, as_json: bool) -> io::Result<()> {
    if as_json {
        return writeln!(io::stdout(), "{}", serde_json::to_string(outcome)?);
    }
    writeln!(io::stdout(), "{}", outcome.report)?;
    outcome.missed.iter().try_for_each(|line| writeln!(io::stdout(), "missed         {line}"))
}

fn fail(error: &dyn std::fmt::Display, code: u8) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::from(code)
}

/// A bare number is seconds, as it is in a scenario.
fn duration(text: &str) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    };
    time.and_then(|time| if time <= TIME_MAX { Ok(time) } else { Err("it may be a year at most".into()) })
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| (0.0..=f64::MAX).contains(number))
        .ok_or("write a number that is zero or more")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("write from 0% to 100%, or from 0 to 1")
}

fn read_at_most(path: &str, bytes_max: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(bytes_max + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > bytes_max {
        return Err(io::Error::other(format!("it is larger than {}", HumanBytes(bytes_max))));
    }
    Ok(bytes)
}

fn tokens(path: &str) -> io::Result<Tokens> {
    let bytes = read_at_most(path, TOKENS_BYTES_MAX)?;
    Ok(Tokens(decode_secret(&bytes)?.split_whitespace().map(str::to_owned).collect()))
}

fn operator_token(path: &str) -> io::Result<String> {
    let bytes = read_at_most(path, OPERATOR_TOKEN_BYTES_MAX)?;
    let token = decode_secret(&bytes)?.trim().to_owned();
    let is_word = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    if is_word { Ok(token) } else { Err(io::Error::other("it must hold one word of ASCII")) }
}
