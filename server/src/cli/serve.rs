//! `stigma serve`: from flags and files to a node that runs until it is told to stop.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use miette::{IntoDiagnostic, WrapErr};
use stigma_config::{NodeSettings, Scenario};
use tracing::level_filters::LevelFilter;

use super::signals::Signals;
use crate::arena::{Arena, ViewLimits};
use crate::node::{Node, Options};

const DEMO: &str = include_str!("demo.toml");

#[derive(clap::Args)]
pub(super) struct Args {
    /// A settings file; the other flags win over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The universe to serve [default: the built-in demo]
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Where to take QUIC connections, on UDP; port 0 is any free one [default: 127.0.0.1:4433]
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    listen: Option<SocketAddr>,
    /// Where to take HTTP requests; port 0 is any free one [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    http: Option<SocketAddr>,
    /// Where the server keeps its certificate [default: stigma-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

pub(super) fn main(args: &Args) -> miette::Result<()> {
    super::log_to_stderr(LevelFilter::INFO);
    let file = args.config.as_deref().map(NodeSettings::load).transpose()?.unwrap_or_default();
    let (scenario, title) = match args.scenario.as_ref().or(file.scenario.as_ref()) {
        Some(path) => (Scenario::load(path)?, path.display().to_string()),
        None => (Scenario::parse("demo.toml", DEMO)?, "the built-in demo".to_owned()),
    };
    let arena = Arena::new(&scenario, view_limits(&file))?;
    drop(scenario);

    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_name("stigma-network").enable_all().build();
    let runtime = runtime.into_diagnostic().wrap_err("cannot start the network threads")?;
    let outcome = runtime.block_on(serve(arena, &options(args, file), &title));
    // After a second signal the tick thread may still be running, and must not be waited for.
    runtime.shutdown_background();
    outcome
}

async fn serve(arena: Arena, options: &Options, title: &str) -> miette::Result<()> {
    let mut signals = Signals::listen().into_diagnostic().wrap_err("cannot listen for signals")?;
    let (bodies, tick_rate) = (arena.universe().stats().bodies, arena.universe().settings().tick_rate.hz());
    let node = Node::start(arena, options)?;
    tracing::info!(
        bodies, tick_rate, quic = %node.quic_address, http = %node.http_address,
        certificate_sha256 = %node.certificate_sha256, "serving"
    );
    // A server whose output is closed is still of use.
    let _ = greet(&node, title);

    tokio::select! {
        signal = signals.next() => tracing::info!(%signal, "stopping"),
        () = node.failed() => {}
    }
    tokio::select! {
        outcome = node.stop() => outcome?,
        signal = signals.next() => miette::bail!("a second signal, {signal}, cut the stop short"),
    }
    tracing::info!("stopped");
    Ok(())
}

fn greet(node: &Node, title: &str) -> io::Result<()> {
    let mut address = node.http_address;
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let mut out = io::stdout().lock();
    writeln!(out, "Serving {title}. Ctrl-C stops it.")?;
    writeln!(out, "  In a browser:  http://{address}/")?;
    writeln!(out, "  To add bots:   stigma-client-sim http://{address} --clients 20 --duration 1m")
}

fn options(args: &Args, file: NodeSettings) -> Options {
    let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    Options {
        listen: args.listen.or(file.listen).unwrap_or(loopback(4433)),
        http: args.http.or(file.http).unwrap_or(loopback(8080)),
        public_address: file.public_address,
        data_dir: args.data_dir.clone().or(file.data_dir).unwrap_or_else(|| "stigma-data".into()),
        clients_max: file.max_clients.unwrap_or(1024),
        client_timeout: Duration::from_secs(file.client_timeout_s.unwrap_or(10)),
        threads: file.threads.unwrap_or(0),
    }
}

fn view_limits(file: &NodeSettings) -> ViewLimits {
    let default = ViewLimits::default();
    ViewLimits {
        bodies: file.view_bodies.unwrap_or(default.bodies),
        range_mm: file.view_range_mm.unwrap_or(default.range_mm),
    }
}

fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:").parse().map_err(|_| {
        "write an IP address and a port: 127.0.0.1:4000 for this machine alone, or 0.0.0.0:4000 for \
         every interface"
    })
}
