//! `stigma serve`: from flags and files to a node that runs until it is told to stop.

mod follow;
mod launch;
mod settings;

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use miette::{IntoDiagnostic, WrapErr};
use stigma_config::{parse_origin, parse_socket_address};
use stigma_core::runtime::StartGame;
use tracing::level_filters::LevelFilter;

use self::launch::Launch;
use self::settings::{cluster_options, limits, options, store_options};
use super::support::{home, log};
use crate::store::Remedy;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma serve                                     the game's own universe, on this machine alone
  stigma serve --scenario belt.toml --fresh        begin again from a scenario
  stigma serve --scenario belt.toml --dev          begin again whenever that file is saved
  stigma serve --config stigma.toml                with the settings that `init` writes
  stigma serve --listen 0.0.0.0:4433 --https 0.0.0.0:8443 --guests     for anyone on the network")]
pub(super) struct Args {
    /// A settings file; STIGMA_* variables win over it, and the other flags over those [default: $STIGMA_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The universe to begin with, if none is stored [default: the game's own]
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Where to take QUIC connections, on UDP; port 0 is any free one [default: 127.0.0.1:4433]
    #[arg(long, value_name = "ADDR", value_parser = parse_socket_address)]
    listen: Option<SocketAddr>,
    /// Where to take HTTP requests; port 0 is any free one [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR", value_parser = parse_socket_address)]
    http: Option<SocketAddr>,
    /// Where to take the same over TLS, which browsers need for WebTransport away from localhost
    #[arg(long, value_name = "ADDR", value_parser = parse_socket_address)]
    https: Option<SocketAddr>,
    /// Where to serve metrics, status and operators' routes, and nowhere else
    #[arg(long, value_name = "ADDR", value_parser = parse_socket_address)]
    private_http: Option<SocketAddr>,
    /// A folder with the game's own page, to serve at / [default: the viewer]
    #[arg(long, value_name = "DIR")]
    page: Option<PathBuf>,
    /// Another site whose pages may connect, such as https://play.example; it may be given several times
    #[arg(long, value_name = "ORIGIN", value_parser = parse_origin)]
    allow_origin: Vec<String>,
    /// A file with the secret by which operators are known [default: made in the data directory]
    #[arg(long, value_name = "FILE")]
    operator_token: Option<PathBuf>,
    /// A file with the secret by which the game's backend is known [default: only the operator's is taken]
    #[arg(long, value_name = "FILE")]
    backend_token: Option<PathBuf>,
    /// Where the server keeps its universe and its certificate [default: stigma-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Whether to keep the universe there, and go on from it at the next start [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    store: Option<bool>,
    /// Begin from the scenario, and set aside the universe that is stored
    #[arg(long, conflicts_with_all = ["accept_loss", "replay_anyway"])]
    fresh: bool,
    /// Follow the scenario file as it is edited, and let the page pause, step and restart; it neither reads nor writes a stored universe
    #[arg(long, conflicts_with_all = ["store", "fresh", "accept_loss", "replay_anyway", "after_panic", "node"])]
    dev: bool,
    /// If the journal cannot be replayed to its end, go on from as far as it can
    #[arg(long)]
    accept_loss: bool,
    /// Replay a journal that another build wrote, whether or not it comes out the same
    #[arg(long)]
    replay_anyway: bool,
    /// What to do about the last panic; it is needed once the same build has had two
    #[arg(long, value_name = "REMEDY", conflicts_with = "fresh")]
    after_panic: Option<Remedy>,
    /// Record the hash of the whole state in every tick, whatever that costs
    #[arg(long)]
    hash_every_tick: bool,
    /// A file with a secret, public keys or a JWKS that sign join tokens, or the URL of a JWKS; it may be given several times
    #[arg(long, value_name = "FILE|URL")]
    token_key: Vec<PathBuf>,
    /// What a token's `aud` must be or include; it may be given several times [default: the game's name]
    #[arg(long, value_name = "AUD", value_parser = NonEmptyStringValueParser::new())]
    token_audience: Vec<String>,
    /// What a token's `iss` must be [default: anything]
    #[arg(long, value_name = "ISS", value_parser = NonEmptyStringValueParser::new())]
    token_issuer: Option<String>,
    /// The claim with a player's account [default: sub]
    #[arg(long, value_name = "CLAIM", value_parser = NonEmptyStringValueParser::new())]
    token_account_claim: Option<String>,
    /// The claim with a player's name [default: name]
    #[arg(long, value_name = "CLAIM", value_parser = NonEmptyStringValueParser::new())]
    token_name_claim: Option<String>,
    /// Whether players with no token may join [default: only those on this machine, if --listen is on loopback]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    guests: Option<bool>,
    /// Whether players may centre views anywhere and at any range, where the game does not say otherwise [default: false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    open_views: Option<bool>,
    /// How much disk the events that the backend has not acknowledged may take [default: 4096]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u64).range(64..=16_777_216))]
    events_mib: Option<u64>,
    /// A certificate chain in PEM, which is read again when it changes [default: a self-signed one]
    #[arg(long, value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// Its key, in PEM [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "certificate")]
    private_key: Option<PathBuf>,
    /// Which node of the settings file's [cluster] to be
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Where to take other nodes' connections, on UDP [default: its address in the cluster]
    #[arg(long, value_name = "ADDR", value_parser = parse_socket_address)]
    cluster_listen: Option<SocketAddr>,
    /// Where other nodes reach this one, in a cluster on etcd; port 0 is any free one
    #[arg(long, value_name = "HOST:PORT")]
    cluster_address: Option<String>,
    /// Whether only to take the node's place when its lease ends, and never to begin or join a cluster [default: false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    standby: Option<bool>,
    /// Whether to log one JSON object on each line [default: false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    log_json: Option<bool>,
    /// Stop when standard input ends, as the nodes of `cluster` do
    #[arg(long, hide = true)]
    until_stdin_ends: bool,
}

pub(super) fn main(args: &Args, game: &str, start: StartGame) -> miette::Result<()> {
    let file = home::settings(args.config.as_deref())?;
    let begin_log = if args.log_json.or(file.log_json) == Some(true) { log::as_json } else { log::as_text };
    begin_log(LevelFilter::INFO);
    let options = options(args, &file, game)?;
    let cluster_options = cluster_options(args, &file)?;
    // The other half of the cores are the tick's.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime =
        runtime.worker_threads(cores().div_ceil(2)).thread_name("stigma-network").enable_all().build();
    let runtime = runtime.into_diagnostic().wrap_err("cannot start the network threads")?;
    let scenario = args.scenario.as_deref().or(file.scenario.as_deref());
    let mut launch = Launch {
        options,
        limits: limits(args, &file),
        scenario,
        store: store_options(args, &file),
        until_stdin_ends: args.until_stdin_ends,
        start,
    };
    let outcome = runtime.block_on(launch.run(cluster_options.as_ref()));
    // After a second signal the tick thread may still be running, and must not be waited for.
    runtime.shutdown_background();
    outcome
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
