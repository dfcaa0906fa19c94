//! `stigma cluster`: a whole cluster on this machine, for trying it out.

use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use miette::{IntoDiagnostic, WrapErr, bail, miette};
use stigma_config::{Argument, GameSettings, NodeSettings, parse_socket_address};
use stigma_core::os::Destination;
use stigma_core::runtime::{GameSource, StartGame};
use stigma_zones::Universe;

use super::support::{CLUSTER_DIR, listen_for_signals};
use crate::auth::{OPERATOR_TOKEN_NAME, create_secret};
use crate::cluster::issue;
use crate::store::Lock;

const SETTINGS_NAME: &str = "cluster.toml";
/// Variables that cannot hold for several nodes at once, or would undo the settings that they are given.
const KEYS_OF_ONE_NODE: [&str; 7] = [
    "HTTPS",
    "PRIVATE_HTTP",
    "PUBLIC_ADDRESS",
    "CLUSTER_LISTEN",
    "CLUSTER_ADDRESS",
    "STANDBY",
    "OPERATOR_TOKEN",
];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma cluster --nodes 3                          play at ports 8080 to 8082
  stigma cluster --listen 127.0.0.1:4433            players' QUIC on ports 4433 and 4434
  stigma cluster --scenario belt.toml --borders 0   two nodes, east and west of x = 0")]
pub(super) struct Args {
    /// How many, each with a strip of the plane
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(2..=16))]
    nodes: u8,
    /// The x of each border between them, such as "0,5 km" [default: as before, or as many bodies in each strip]
    #[arg(long, value_name = "LENGTHS", value_delimiter = ',', allow_hyphen_values = true)]
    borders: Vec<String>,
    /// The universe to begin with, if none is stored [default: the game's own]
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Where its settings, its certificates and each node's data directory go
    #[arg(long, value_name = "DIR", default_value = CLUSTER_DIR)]
    data_dir: PathBuf,
    /// The first node's HTTP listener. The others take the ports after it; port 0 is any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = parse_socket_address)]
    http: SocketAddr,
    /// Where the first node takes players' QUIC connections, on UDP, and likewise the others
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = parse_socket_address)]
    listen: SocketAddr,
    /// The UDP port on 127.0.0.1 at which the first node hears the others, and likewise for those
    #[arg(long, value_name = "PORT", default_value_t = 0)]
    cluster_port: u16,
    /// Begin from the scenario, and set aside the universe that is stored
    #[arg(long)]
    fresh: bool,
}

/// Each node's port must exist, and the two runs of UDP ports must not meet.
fn check_ports(args: &Args) -> Result<(), stigma_config::Error> {
    let nodes = u16::from(args.nodes);
    let players_port = args.listen.port();
    let refuse = |flag, port: u16, why: &str| {
        let help =
            format!("{nodes} nodes take {nodes} ports in a row; choose another, or 0 for any free ones");
        Err(Argument { flag, text: &port.to_string() }.error(why, &help))
    };
    let firsts =
        [("--http", args.http.port()), ("--listen", players_port), ("--cluster-port", args.cluster_port)];
    if let Some(&(flag, port)) = firsts.iter().find(|(_, port)| port.checked_add(nodes - 1).is_none()) {
        return refuse(flag, port, "the last node's port would be over 65535");
    }
    if players_port.min(args.cluster_port) > 0 && players_port.abs_diff(args.cluster_port) < nodes {
        return refuse("--cluster-port", args.cluster_port, "these ports overlap those of --listen");
    }
    Ok(())
}

/// The address of the node `at` places after the first.
fn nth(first: SocketAddr, at: u16) -> SocketAddr {
    SocketAddr::new(first.ip(), if first.port() == 0 { 0 } else { first.port() + at })
}

/// Free addresses at which the nodes can hear each other.
fn node_addresses(args: &Args) -> miette::Result<Vec<SocketAddr>> {
    let bind = |at| {
        let address = nth((Ipv4Addr::LOCALHOST, args.cluster_port).into(), at);
        let help = "stop what has that port, or choose another with --cluster-port";
        UdpSocket::bind(address)
            .map_err(|error| miette!(help = help, "cannot listen for nodes on {address}: {error}"))
    };
    let sockets = (0..args.nodes.into()).map(bind).collect::<miette::Result<Vec<_>>>()?;
    sockets.iter().map(|socket| socket.local_addr().into_diagnostic()).collect()
}

/// On whole metres, and at least 100 m apart.
fn even_borders_mm(universe: &Universe, nodes: usize) -> Vec<i64> {
    let mut places_mm: Vec<_> = universe.bodies().map(|body| body.position_mm().x).collect();
    places_mm.sort_unstable();
    let quantile = |at: usize| places_mm.get(places_mm.len() * at / nodes).map_or(0, |mm| mm / 1000 * 1000);
    let apart = |last: &mut i64, mm: i64| {
        *last = mm.max(*last + 100_000);
        Some(*last)
    };
    (1..nodes).map(quantile).scan(i64::MIN, apart).collect()
}

fn borders_mm(args: &Args, start: StartGame) -> miette::Result<Vec<i64>> {
    let is_stored = !args.fresh && args.data_dir.join("n1").is_dir();
    let settings = is_stored.then(|| NodeSettings::load(&args.data_dir.join(SETTINGS_NAME)).ok()).flatten();
    let usual_mm = if let Some(stored) = settings.and_then(|it| it.cluster) {
        let count = stored.nodes.len();
        if count != usize::from(args.nodes) {
            let help = format!("give --nodes {count}, or begin anew with --fresh");
            let argument = Argument { flag: "--nodes", text: &args.nodes.to_string() };
            Err(argument.error(&format!("the stored cluster has {count} nodes"), &help))?;
        }
        stored.map.nodes().skip(1).map(|node| stored.map.region(node).lo_mm.x).collect()
    } else {
        // The scenario is loaded even if borders are given, so that a mistake in it shows before a stored cluster's
        // settings are replaced.
        even_borders_mm(start(GameSource::at(args.scenario.as_deref()))?.universe(), args.nodes.into())
    };
    if args.borders.is_empty() {
        return Ok(usual_mm);
    }
    let all = args
        .borders
        .iter()
        .map(|text| Argument { flag: "--borders", text }.length_mm())
        .collect::<Result<Vec<_>, _>>()?;
    if all.len() + 1 != usize::from(args.nodes) || !all.is_sorted_by(|a, b| a < b) {
        let help = format!("{} nodes need {}, in rising order", args.nodes, args.nodes - 1);
        Err(Argument { flag: "--borders", text: &args.borders.join(",") }
            .error("these borders do not fit", &help))?;
    }
    Ok(all)
}

/// Writes the settings that all nodes share.
fn write_settings(
    path: &Path,
    names: &[String],
    addresses: &[SocketAddr],
    borders_mm: &[i64],
) -> io::Result<()> {
    let mut text = format!(
        "# `cluster` writes this anew at each start.\noperator_token = \"{OPERATOR_TOKEN_NAME}\"\n\n[cluster]\ncertificates = \"certs\"\n"
    );
    let edge = |at: Option<usize>, none: &str| {
        at.and_then(|at| borders_mm.get(at)).map_or(none.into(), |mm| format!("\"{mm} mm\""))
    };
    for (at, (name, address)) in names.iter().zip(addresses).enumerate() {
        let least = edge(at.checked_sub(1), "-inf");
        let most = edge(Some(at), "inf");
        let _ = write!(
            text,
            "\n[[cluster.node]]\nname = \"{name}\"\naddress = \"{address}\"\nx = [{least}, {most}]\n"
        );
    }
    Destination::File(path.into()).write_with(|out| out.write_all(text.as_bytes()))
}

/// Starts a node's process, and the thread that passes on its log.
fn spawn(
    args: &Args,
    settings: &Path,
    game: &GameSettings,
    name: &str,
    at: u16,
) -> io::Result<(Child, JoinHandle<()>)> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["serve", "--until-stdin-ends", "--node", name, "--config"]).arg(settings);
    command.arg("--data-dir").arg(args.data_dir.join(name));
    command.args(["--listen", &nth(args.listen, at).to_string(), "--http", &nth(args.http, at).to_string()]);
    command.args(args.scenario.iter().flat_map(|path| [Path::new("--scenario"), path]));
    command.env("STIGMA_GAME", game.to_string());
    for key in KEYS_OF_ONE_NODE {
        command.env_remove(format!("STIGMA_{key}"));
    }
    // The terminal's signals are for this process, which then stops the nodes together.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    {
        /// A process in a group of its own gets no Ctrl-C.
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NEW_PROCESS_GROUP);
    }
    command.args(args.fresh.then_some("--fresh")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let name = name.to_owned();
    let lines =
        child.stderr.take().into_iter().flat_map(|log| BufReader::new(log).lines().map_while(Result::ok));
    let label = move || {
        lines.chain(["it has exited".into()]).for_each(|line| _ = writeln!(io::stderr(), "{name} | {line}"));
    };
    Ok((child, thread::Builder::new().spawn(label)?))
}

/// The nodes' processes, each with the thread that passes on its log. A node stops when its input is closed.
struct Nodes(Vec<(Child, JoinHandle<()>)>);

impl Nodes {
    /// Says whether all have ended well.
    fn stop(&mut self) -> bool {
        self.0.iter_mut().for_each(|(node, _)| node.stdin = None);
        let has_failed = |(mut node, log): (Child, JoinHandle<()>)| {
            !(log.join().is_ok() & node.wait().is_ok_and(|it| it.success()))
        };
        self.0.drain(..).map(has_failed).filter(|&it| it).count() == 0
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        self.stop();
    }
}

pub(super) fn main(args: &Args, game: &GameSettings, start: StartGame) -> miette::Result<()> {
    check_ports(args)?;
    let names = (1..=args.nodes).map(|n| format!("n{n}")).collect::<Vec<_>>();
    let borders_mm = borders_mm(args, start)?;
    let settings = args.data_dir.join(SETTINGS_NAME);
    let token = args.data_dir.join(OPERATOR_TOKEN_NAME);
    // The lock keeps the settings of a cluster that is running from being replaced.
    let _lock = Lock::take(&args.data_dir)?;
    let addresses = node_addresses(args)?;
    issue(&args.data_dir.join("certs"), &names)?;
    let written =
        create_secret(&token).and_then(|_| write_settings(&settings, &names, &addresses, &borders_mm));
    written.into_diagnostic().wrap_err_with(|| format!("cannot write in {:?}", args.data_dir))?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().into_diagnostic()?;
    let mut signals = runtime.block_on(async { listen_for_signals() }).into_diagnostic()?;
    let mut nodes = Nodes(Vec::new());
    for (name, at) in names.iter().zip(0..) {
        nodes
            .0
            .push(spawn(args, &settings, game, name, at).into_diagnostic().wrap_err("cannot start a node")?);
    }
    let mut text = format!("Serving on {} nodes. Ctrl-C stops them.\n", args.nodes);
    let mut first_url = None;
    for ((node, _), name) in nodes.0.iter_mut().zip(&names) {
        let mut lines =
            node.stdout.iter_mut().flat_map(|out| BufReader::new(out).lines().map_while(Result::ok));
        let Some(url) = lines.find_map(|line| Some(line[line.find("http://")?..].to_owned())) else {
            bail!("the node {name} did not start; its message is above");
        };
        drop(lines);
        let _ = writeln!(text, "  {name}: {url} (process {})", node.id());
        first_url.get_or_insert(url);
    }
    let token = path::absolute(&token).unwrap_or(token);
    let url = first_url.unwrap_or_default();
    let _ = writeln!(
        text,
        "Join at any of them. To look inside: stigma ctl nodes --url {url} --operator-token {token:?}"
    );
    let _ = io::stdout().write_all(text.as_bytes());
    runtime.block_on(signals.next());
    if nodes.stop() { Ok(()) } else { bail!("a node has not ended well; its message is above") }
}
