//! From a server's settings to its end.

use std::io::{self, IsTerminal, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use miette::{IntoDiagnostic, WrapErr};
use stigma_core::Error;
use stigma_core::replication::{Limits, Sessions};
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};

use super::follow::Follower;
use crate::cli::support::{StopSignals, listen_for_signals, title};
use crate::clients::Guests;
use crate::cluster::{ClusterOptions, Enrolment};
use crate::error::NodeError;
use crate::etcd::EtcdHandle;
use crate::node::{NodeOptions, ServerNode};
use crate::store::{self, Opened, StoreOptions};

pub(super) struct Launch<'a> {
    pub(super) options: NodeOptions,
    pub(super) limits: Limits,
    pub(super) scenario: Option<&'a Path>,
    pub(super) store: Option<StoreOptions>,
    pub(super) until_stdin_ends: bool,
    pub(super) start: StartGame<'a>,
}

fn signals() -> miette::Result<StopSignals> {
    listen_for_signals().into_diagnostic().wrap_err("cannot listen for signals")
}

impl Launch<'_> {
    pub(super) async fn run(&mut self, cluster_options: Option<&ClusterOptions>) -> miette::Result<()> {
        if let Some((cluster_options, settings)) =
            cluster_options.and_then(|it| Some((it, it.settings.etcd.as_ref()?)))
        {
            let etcd = EtcdHandle::start(settings, &cluster_options.name, cluster_options.is_standby)?;
            let outcome = self.run_on_etcd(cluster_options, &etcd).await;
            etcd.release().await;
            return outcome;
        }
        if let Some(controls) = &self.options.dev {
            let (follower, runtime) = Follower::start(controls, self.scenario, self.start)?;
            return tokio::select! {
                outcome = self.serve(runtime, None, None, signals()?) => outcome,
                never = follower.follow(|runtime| self.sessions(runtime)) => match never {},
            };
        }
        let (runtime, opened) = match self.store.clone() {
            Some(options) => store::open(options, self.scenario, self.start)
                .map(|(runtime, opened)| (runtime, Some(opened)))?,
            None => ((self.start)(GameSource::at(self.scenario))?, None),
        };
        if runtime.shard().is_some() && cluster_options.is_none() {
            miette::bail!(
                help = "give its settings with --config and --node",
                "this universe is one node's share of a cluster"
            );
        }
        self.serve(runtime, opened, cluster_options.map(ClusterOptions::enrol_fixed).transpose()?, signals()?)
            .await
    }

    async fn run_on_etcd(
        &mut self,
        cluster_options: &ClusterOptions,
        etcd: &EtcdHandle,
    ) -> miette::Result<()> {
        let mut signals = signals()?;
        let store = self.store.as_mut().expect("a node of a cluster stores its universe");
        let enrol = async {
            let epoch = cluster_options.claim(etcd, store, self.start).await?;
            store.data_dir = epoch.path();
            store.epoch = Some(Arc::new(epoch));
            cluster_options.enrol(etcd, store.clone(), self.scenario, self.start).await
        };
        let (runtime, opened, enrolment) = tokio::select! {
            enrolled = enrol => enrolled?,
            signal = signals.next() => {
                tracing::info!(%signal, "stopped");
                return Ok(());
            }
        };
        self.serve(runtime, Some(opened), Some(enrolment), signals).await
    }

    fn sessions(&self, runtime: GameRuntime) -> Sessions {
        let started_us = SystemTime::UNIX_EPOCH.elapsed().map_or(1, |since| since.as_micros() as u64);
        Sessions::new(runtime, self.limits, started_us)
    }

    fn title(&self, runtime: &GameRuntime, opened: Option<&Opened>) -> String {
        let scenario = title(self.scenario, runtime);
        let tick = runtime.universe().tick();
        match opened.and_then(|opened| opened.resumed.as_ref()) {
            None if runtime.shard().is_some() => "a share of the cluster's universe".into(),
            None if self.options.dev.is_some() => format!("{scenario} for development, with nothing stored"),
            None => scenario,
            Some(resumed) if resumed.has_other_scenario => {
                tracing::warn!(
                    "{scenario} is not what the stored universe began from, and is not used; `ctl apply` adds its kinds and bodies to the stored universe, --dev tries it without touching that, and --fresh begins from it"
                );
                format!(
                    "the stored universe from tick {tick}, and not {scenario}, which needs `ctl apply`, --dev or --fresh"
                )
            }
            Some(_) => format!("the stored universe from tick {tick}"),
        }
    }

    async fn serve(
        &self,
        runtime: GameRuntime,
        opened: Option<Opened>,
        enrolment: Option<Enrolment>,
        signals: StopSignals,
    ) -> miette::Result<()> {
        let title = self.title(&runtime, opened.as_ref());
        let options = &self.options;
        let bodies = runtime.universe().stats().bodies;
        let tick_rate = runtime.universe().settings().tick_rate.hz();
        let outcome = async {
            let node = ServerNode::start(self.sessions(runtime), opened, enrolment, options)?;
            let admits_guests = options.guests != Guests::Nobody;
            tracing::info!(
                bodies, tick_rate, quic = %node.quic_address, http = %node.http_address,
                certificate_sha256 = %node.certificate_sha256, guests = admits_guests, "serving"
            );
            if !admits_guests && !options.tokens.has_keys() {
                tracing::warn!(
                    "nobody can join: give --token-key FILE to take tokens, or --guests to take anyone"
                );
            }
            // A server whose output is closed is still of use.
            let _ = greet(&node, &title, admits_guests);
            stop_when_asked(node, signals, self.until_stdin_ends).await
        };
        let outcome = outcome.await;
        if let Some(NodeError::Core(Error::Panic { .. })) =
            outcome.as_ref().err().and_then(|it| it.downcast_ref())
            && let Some(Err(error)) = self.store.clone().map(|options| store::salvage(options, self.start))
        {
            tracing::error!(%error, "no checkpoint is written, so only this build can go on");
        }
        outcome
    }
}

async fn stop_when_asked(
    node: ServerNode,
    mut signals: StopSignals,
    until_stdin_ends: bool,
) -> miette::Result<()> {
    tokio::select! {
        signal = signals.next() => tracing::info!(%signal, "stopping"),
        _ = async { tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await }, if until_stdin_ends => {}
        () = node.ended() => {}
    }
    tokio::select! {
        outcome = node.stop() => outcome?,
        signal = signals.second() => miette::bail!("a second signal, {signal}, cut the stop short"),
    }
    tracing::info!("stopped");
    Ok(())
}

fn greet(node: &ServerNode, title: &str, admits_guests: bool) -> io::Result<()> {
    let address = reachable(node.http_address);
    let mut out = io::stdout().lock();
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
    let tokens = if admits_guests { "" } else { " --tokens FILE" };
    writeln!(out, "  To add bots:   stigma-client-sim http://{address} --clients 20 --duration 1m{tokens}")
}

/// An address of a listener that works from this machine.
fn reachable(listener: SocketAddr) -> SocketAddr {
    match listener {
        _ if !listener.ip().is_unspecified() => listener,
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, listener.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, listener.port()).into(),
    }
}
