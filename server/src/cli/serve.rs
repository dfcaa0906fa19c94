//! `stigma serve`: from flags and files to a node that runs until it is told to stop.

use std::io::{self, IsTerminal, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use miette::{IntoDiagnostic, WrapErr};
use stigma_config::{Argument, NodeSettings, is_host_and_port, parse_node_name, parse_origin};
use tracing::level_filters::LevelFilter;

use super::signals::Signals;
use super::{Start, log};
use crate::arena::{Arena, Limits};
use crate::cluster::Registry;
use crate::game::{Host, Source};
use crate::node::{CertificateSource, Error as NodeError, Membership, Node, OperatorToken, Options, Place};
use crate::store::{self, Consent, Remedy};
use crate::token::Verifier;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma serve                                     the game's own universe, on this machine alone
  stigma serve --scenario belt.toml --fresh        begin again from a scenario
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
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    listen: Option<SocketAddr>,
    /// Where to take HTTP requests; port 0 is any free one [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    http: Option<SocketAddr>,
    /// Where to take the same over TLS, which browsers need away from localhost
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    https: Option<SocketAddr>,
    /// Where to serve metrics, status and operators' routes, and nowhere else
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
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
    /// A secret or a public key that signs join tokens; it may be given several times
    #[arg(long, value_name = "FILE")]
    token_key: Vec<PathBuf>,
    /// Whether players with no token may join [default: only if --listen is on loopback]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    guests: Option<bool>,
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
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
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

pub(super) fn main(args: &Args, game: &str, start: Start) -> miette::Result<()> {
    let file = super::settings(args.config.as_deref())?;
    let begin_log = if args.log_json.or(file.log_json) == Some(true) { log::as_json } else { log::as_text };
    begin_log(LevelFilter::INFO);
    let (options, membership) = (options(args, &file, game)?, membership(args, &file)?);
    // The other half of the cores are the tick's.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime =
        runtime.worker_threads(cores().div_ceil(2)).thread_name("stigma-network").enable_all().build();
    let runtime = runtime.into_diagnostic().wrap_err("cannot start the network threads")?;
    let scenario = args.scenario.as_deref().or(file.scenario.as_deref());
    let mut launch =
        Launch { args, file: &file, options, scenario, store: store_options(args, &file), start };
    let outcome = runtime.block_on(launch.run(membership.as_ref()));
    // After a second signal the tick thread may still be running, and must not be waited for.
    runtime.shutdown_background();
    outcome
}

struct Launch<'a> {
    args: &'a Args,
    file: &'a NodeSettings,
    options: Options,
    scenario: Option<&'a Path>,
    store: Option<store::Options>,
    start: Start<'a>,
}

fn signals() -> miette::Result<Signals> {
    Signals::listen().into_diagnostic().wrap_err("cannot listen for signals")
}

impl Launch<'_> {
    async fn run(&mut self, membership: Option<&Membership>) -> miette::Result<()> {
        if let Some((membership, etcd)) = membership.and_then(|it| Some((it, it.settings.etcd.as_ref()?))) {
            let registry = Registry::start(etcd, &membership.name, membership.is_standby)?;
            let outcome = self.run_on_etcd(membership, &registry).await;
            registry.release().await;
            return outcome;
        }
        let (host, opened) = match self.store.clone() {
            Some(options) => {
                store::open(options, self.scenario, self.start).map(|(host, opened)| (host, Some(opened)))?
            }
            None => ((self.start)(Source::at(self.scenario))?, None),
        };
        if host.stage().ledger.is_some() && membership.is_none() {
            miette::bail!(
                help = "give its settings with --config and --node",
                "this universe is one node's share of a cluster"
            );
        }
        self.serve(host, opened, membership.map(Membership::take_fixed_place).transpose()?, signals()?).await
    }

    async fn run_on_etcd(&mut self, membership: &Membership, registry: &Registry) -> miette::Result<()> {
        let (mut signals, store) =
            (signals()?, self.store.as_mut().expect("a node of a cluster stores its universe"));
        let enrol = async {
            let epoch = membership.claim(registry, store, self.start).await?;
            (store.data_dir, store.epoch) = (epoch.path(), Some(Arc::new(epoch)));
            membership.enrol(registry, store.clone(), self.scenario, self.start).await
        };
        let (host, opened, place) = tokio::select! {
            enrolled = enrol => enrolled?,
            signal = signals.next() => {
                tracing::info!(%signal, "stopped");
                return Ok(());
            }
        };
        self.serve(host, Some(opened), Some(place), signals).await
    }

    fn title(&self, host: &dyn Host, opened: Option<&store::Opened>) -> String {
        let (scenario, tick) = (super::title(self.scenario, host), host.stage().universe.tick());
        match opened.and_then(|opened| opened.resumed.as_ref()) {
            None if host.stage().ledger.is_some() => "a share of the cluster's universe".into(),
            None => scenario,
            Some(resumed) if resumed.has_other_scenario => {
                tracing::warn!(
                    "{scenario} is not what the stored universe began from, and is not used; --fresh begins from it"
                );
                format!("the stored universe from tick {tick}, and not {scenario}, which needs --fresh")
            }
            Some(_) => format!("the stored universe from tick {tick}"),
        }
    }

    async fn serve(
        &self,
        host: Box<dyn Host>,
        opened: Option<store::Opened>,
        place: Option<Place>,
        signals: Signals,
    ) -> miette::Result<()> {
        let (title, options) = (self.title(&*host, opened.as_ref()), &self.options);
        let (bodies, tick_rate) =
            (host.stage().universe.stats().bodies, host.stage().universe.settings().tick_rate.hz());
        let outcome = async {
            let node = Node::start(Arena::new(host, limits(self.file)), opened, place, options)?;
            tracing::info!(
                bodies, tick_rate, quic = %node.quic_address, http = %node.http_address,
                certificate_sha256 = %node.certificate_sha256, guests = options.admits_guests, "serving"
            );
            if !options.admits_guests && !options.tokens.has_keys() {
                tracing::warn!(
                    "nobody can join: give --token-key FILE to take tokens, or --guests to take anyone"
                );
            }
            // A server whose output is closed is still of use.
            let _ = greet(&node, &title);
            stop_when_asked(node, signals, self.args.until_stdin_ends).await
        };
        let outcome = outcome.await;
        if let Some(NodeError::Store(crate::Error::Panic { .. })) =
            outcome.as_ref().err().and_then(|it| it.downcast_ref())
            && let Some(Err(error)) = self.store.clone().map(|options| store::salvage(options, self.start))
        {
            tracing::error!(%error, "no checkpoint is written, so only this build can go on");
        }
        outcome
    }
}

async fn stop_when_asked(node: Node, mut signals: Signals, until_stdin_ends: bool) -> miette::Result<()> {
    tokio::select! {
        signal = signals.next() => tracing::info!(%signal, "stopping"),
        _ = async { tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await }, if until_stdin_ends => {}
        () = node.ended() => {}
    }
    tokio::select! {
        outcome = node.stop() => outcome?,
        signal = signals.next() => miette::bail!("a second signal, {signal}, cut the stop short"),
    }
    tracing::info!("stopped");
    Ok(())
}

fn greet(node: &Node, title: &str) -> io::Result<()> {
    let (address, mut out) = (reachable(node.http_address), io::stdout().lock());
    writeln!(out, "Serving {title}. Ctrl-C stops it.")?;
    writeln!(out, "  In a browser:  http://{address}/")?;
    if let Some(address) = node.https_address {
        writeln!(out, "  Over TLS:      https://{}/", reachable(address))?;
    }
    let viewer = format!("http://{}/viewer", node.private_address.map_or(address, reachable));
    // Any other output may end up in a log.
    if out.is_terminal() && node.operator_token.secret.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        writeln!(out, "  To inspect:    {viewer}#operator={}", node.operator_token.secret)?;
    } else {
        writeln!(out, "  To inspect:    {viewer} with the token in {:?}", node.operator_token.path)?;
    }
    writeln!(out, "  To add bots:   stigma-client-sim http://{address} --clients 20 --duration 1m")
}

/// An address of a listener that works from this machine.
fn reachable(listener: SocketAddr) -> SocketAddr {
    match listener {
        _ if !listener.ip().is_unspecified() => listener,
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, listener.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, listener.port()).into(),
    }
}

fn options(args: &Args, file: &NodeSettings, game: &str) -> miette::Result<Options> {
    let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let listen = args.listen.or(file.listen).unwrap_or(loopback(4433));
    // A public address means that strangers come in through a proxy.
    let is_private = listen.ip().to_canonical().is_loopback() && file.public_address.is_none();
    let data_dir = super::data_dir(args.data_dir.as_deref(), file);
    let files = match &args.certificate {
        Some(chain) => Some((chain, &args.private_key)),
        None => file.certificate.as_ref().map(|chain| (chain, &file.private_key)),
    };
    let token_keys = if args.token_key.is_empty() { &file.token_keys } else { &args.token_key };
    let operator_token = args.operator_token.as_ref().or(file.operator_token.as_ref());
    let backend_token = args.backend_token.as_ref().or(file.backend_token.as_ref());
    let files = files.map(|(chain, key)| (chain, key.as_ref().unwrap_or(chain)));
    let origins = if args.allow_origin.is_empty() { &file.allowed_origins } else { &args.allow_origin };
    let etcd = file.cluster.as_ref().and_then(|it| it.etcd.as_ref());
    let secrets = token_keys
        .iter()
        .chain(operator_token)
        .chain(backend_token)
        .chain(files.map(|(_, key)| key))
        .chain([&data_dir])
        .chain(file.cluster.as_ref().map(|it| &it.certificates))
        .chain(
            etcd.into_iter().flat_map(|it| [&it.certificate, &it.private_key, &it.password_file]).flatten(),
        );
    Ok(Options {
        listen,
        http: args.http.or(file.http).unwrap_or(loopback(8080)),
        https: args.https.or(file.https),
        private_http: args.private_http.or(file.private_http),
        public_address: file.public_address.clone(),
        certificate: files
            .map(|(chain, key)| CertificateSource::Files { chain: chain.clone(), key: key.clone() }),
        operator_token: operator_token.map(|path| OperatorToken::load(path)).transpose()?,
        backend_token: backend_token.map(|path| crate::token::read_password(path)).transpose()?,
        page: args.page.clone().or(file.page.clone()),
        secrets: secrets.cloned().collect(),
        data_dir,
        allowed_origins: origins.clone(),
        tokens: Verifier::load(token_keys, game)?,
        admits_guests: args.guests.or(file.guests).unwrap_or(is_private),
        client_timeout: Duration::from_secs(file.client_timeout_s.unwrap_or(10)),
        threads: file.threads.unwrap_or(0),
    })
}

fn membership(args: &Args, file: &NodeSettings) -> Result<Option<Membership>, stigma_config::Error> {
    let name = args.node.as_ref().or(file.node.as_ref());
    let argument = Argument { flag: "--node", text: name.map_or("", String::as_str) };
    let (address, is_standby) = (
        args.cluster_address.as_ref().or(file.cluster_address.as_ref()),
        args.standby.or(file.standby) == Some(true),
    );
    let for_address = Argument { flag: "--cluster-address", text: address.map_or("", String::as_str) };
    if file.cluster.as_ref().is_none_or(|it| it.etcd.is_none()) && (is_standby || address.is_some()) {
        let argument = if is_standby { Argument { flag: "--standby", text: "true" } } else { for_address };
        return Err(
            argument.error("this is for a cluster on etcd", "give --config a file with [cluster.etcd]")
        );
    }
    let Some(settings) = file.cluster.clone() else {
        return name.map_or(Ok(None), |_| {
            Err(argument.error("there is no cluster", "give --config a file with [cluster]"))
        });
    };
    let names = || settings.nodes.iter().map(|node| node.0.as_str());
    let Some(name) = name.cloned() else {
        let help = match settings.etcd {
            Some(_) => "give a name that `certs` has made a certificate for".into(),
            None => format!("give one of {}", names().collect::<Vec<_>>().join(", ")),
        };
        return Err(argument.error("a node of a cluster must say which it is", &help));
    };
    if !args.store.or(file.store).unwrap_or(true) {
        return Err(
            argument.error("a node of a cluster must store its universe", "leave out `store = false`")
        );
    }
    let address = if settings.etcd.is_some() {
        parse_node_name(&name).map_err(|help| argument.error("this is no node's name", help))?;
        let is_sound = |it: &&String| {
            is_host_and_port(it) && !it.parse::<SocketAddr>().is_ok_and(|it| it.ip().is_unspecified())
        };
        let help = "give a host and a UDP port, such as 10.0.0.1:4434";
        address
            .filter(is_sound)
            .ok_or_else(|| for_address.error("a node must say where the others reach it", help))?
    } else {
        &settings.nodes.iter().find(|it| it.0 == name).ok_or_else(|| argument.unknown("node", names()))?.1
    };
    let (address, listen) = (address.clone(), args.cluster_listen.or(file.cluster_listen));
    Ok(Some(Membership { name, address, listen, is_standby, settings }))
}

fn store_options(args: &Args, file: &NodeSettings) -> Option<store::Options> {
    args.store.or(file.store).unwrap_or(true).then(|| store::Options {
        data_dir: super::data_dir(args.data_dir.as_deref(), file),
        checkpoint_period: Duration::from_secs(file.checkpoint_s.unwrap_or(30)),
        checkpoints_kept: file.checkpoints_kept.unwrap_or(3),
        hashes_every_tick: args.hash_every_tick,
        is_fresh: args.fresh,
        remedy: args.after_panic,
        epoch: None,
        consent: Consent { replays_anyway: args.replay_anyway, accepts_loss: args.accept_loss },
    })
}

fn limits(file: &NodeSettings) -> Limits {
    let default = Limits::default();
    Limits {
        players: file.max_clients.unwrap_or(default.players),
        players_per_network: file.max_clients_per_address.unwrap_or(default.players_per_network),
        updates_per_s: file.updates_per_s.unwrap_or(default.updates_per_s * cores() as u64 / 2),
        linger_s: file.linger_s.unwrap_or(default.linger_s),
        view_bodies: file.view_bodies.unwrap_or(default.view_bodies),
        spare_view_bodies: file.spare_view_bodies.unwrap_or(default.spare_view_bodies),
        view_range_mm: file.view_range_mm.unwrap_or(default.view_range_mm),
        bytes_per_s: file.client_bytes_per_s.unwrap_or(default.bytes_per_s),
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(super) fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:").parse().map_err(|_| {
        "write an IP address and a port: 127.0.0.1:4000 for this machine alone, or 0.0.0.0:4000 for \
         every interface"
    })
}
