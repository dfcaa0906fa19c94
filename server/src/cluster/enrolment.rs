//! How a process comes to be a node of its cluster, before it begins to tick.
//!
//! In a fixed cluster the settings say it all. On etcd, `claim` waits for the node's lease and fences the data
//! directory, and then `enrol` proposes maps until one has this process in it.

use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use stigma_config::ClusterSettings;
use stigma_core::Error;
use stigma_core::cluster::{ClusterMap, DrainState, MemberState, NodeConfig, is_made_of_cuts};
use stigma_core::error::storage_error;
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};
use stigma_core::state::GameState;
use stigma_zones::shard::{NodeId, Shard};
use tokio::time::timeout;

use super::authority::Credentials;
use crate::error::NodeError;
use crate::etcd::{EtcdHandle, EtcdView};
use crate::net::bind;
use crate::store::{self, Epoch, History, Opened, StoreFolder, StoreOptions};

/// A node that has its shard waits this long for etcd, and then goes on with the map that it has stored.
const ETCD_PATIENCE: Duration = Duration::from_secs(3);

/// Which node of which cluster to be.
pub(crate) struct ClusterOptions {
    pub(crate) name: String,
    /// Where the others reach it.
    pub(crate) address: String,
    /// Where to bind, if not at that address.
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) is_standby: bool,
    pub(crate) settings: ClusterSettings,
}

/// All that a process needs to start as a node.
pub(crate) struct Enrolment {
    pub(super) config: NodeConfig,
    pub(super) socket: UdpSocket,
    /// Where the socket is bound.
    pub(crate) listener: SocketAddr,
    pub(super) credentials: Credentials,
    /// None, if etcd is out of reach.
    pub(super) cluster_map: Option<Arc<ClusterMap>>,
    pub(super) etcd: Option<EtcdHandle>,
}

/// What to do next, given the map in etcd and the stored universe.
enum EnrolStep {
    Wait,
    Propose(ClusterMap),
    /// Start as this node, with the stored shard or the whole universe.
    GoOn(NodeId),
    /// Start as this node, with an empty shard.
    Enlist(NodeId),
}

fn refusal(why: String, help: &str) -> NodeError {
    storage_error(why, help).into()
}

impl Enrolment {
    /// Where others reach one of this node's listeners. One on every interface is reached by the host that other nodes
    /// use.
    pub(crate) fn reach(&self, listener: SocketAddr) -> String {
        let host = self.config.address.rsplit_once(':').filter(|_| listener.ip().is_unspecified());
        host.map_or(listener.to_string(), |(host, _)| format!("{host}:{}", listener.port()))
    }
}

impl ClusterOptions {
    fn credentials(&self) -> Result<Credentials, NodeError> {
        Ok(Credentials::load(&self.settings.certificates, &self.name)?)
    }

    fn bind(&self) -> Result<Enrolment, NodeError> {
        let credentials = self.credentials()?;
        let address = self.listen.or_else(|| self.address.to_socket_addrs().ok()?.next());
        let address =
            address.ok_or_else(|| NodeError::start("find this node's own address", &self.address))?;
        let failed =
            |source| NodeError::Listen { protocol: "other nodes", flag: "--cluster-listen", address, source };
        let socket = bind::udp_for_nodes(address).map_err(failed)?;
        let listener = socket.local_addr().map_err(failed)?;
        let config = NodeConfig {
            address: self
                .address
                .strip_suffix(":0")
                .map_or(self.address.clone(), |host| format!("{host}:{}", listener.port())),
            lead_ticks: self.settings.lead_ticks,
            balance_after_s: self.settings.balance_after_s,
            margin_mm: self.settings.map.margin_mm(),
            ..NodeConfig::default()
        };
        Ok(Enrolment { config, socket, listener, credentials, cluster_map: None, etcd: None })
    }

    /// In a cluster whose map is in its settings.
    pub(crate) fn enrol_fixed(&self) -> Result<Enrolment, NodeError> {
        let nodes = self.settings.nodes.iter().map(|node| (node.name.clone(), node.address.clone()));
        let cluster_map = ClusterMap::fixed(self.settings.map.clone(), nodes);
        let mut enrolment = self.bind()?;
        enrolment.config.node = cluster_map.member_named(&self.name).unwrap_or_default();
        Ok(Enrolment { cluster_map: Some(Arc::new(cluster_map)), ..enrolment })
    }

    /// Waits until no other process is this node, and takes over its data directory.
    pub(crate) async fn claim(
        &self,
        etcd: &EtcdHandle,
        store: &StoreOptions,
        start: StartGame<'_>,
    ) -> Result<Epoch, NodeError> {
        let data_dir = &store.data_dir;
        // A standby checks its certificates and the store now, and not only when it is needed.
        self.credentials()?;
        if self.is_standby {
            let history = History::newest(&StoreFolder::in_data_dir(data_dir))?;
            let why = || {
                refusal(
                    format!("{data_dir:?} holds no universe"),
                    "give a standby the data directory of a node that has started",
                )
            };
            start(GameSource::Save(&history.ok_or_else(why)?.checkpoint))?;
        }
        let mut view = etcd.view.clone();
        let mut has_said = false;
        while timeout(ETCD_PATIENCE, view.wait_for(|it| it.has_lease)).await.is_err() {
            let is_reachable = view.borrow().is_reachable;
            if !is_reachable && !self.is_standby && Epoch::has_ended(data_dir) {
                break;
            }
            if is_reachable && !std::mem::replace(&mut has_said, true) {
                tracing::info!(node = self.name, "standing by until that node's lease ends");
            }
        }
        // The last process may only be paused, and must not be fenced out by one that cannot go on from it.
        if !store.is_fresh {
            store::preview(store, start)?;
        }
        let cluster_map = view.borrow().cluster_map.clone();
        let last = cluster_map.and_then(|it| {
            it.slots.iter().filter(|slot| slot.name == self.name).map(|slot| slot.epoch).max()
        });
        Ok(Epoch::begin(data_dir, last.unwrap_or(0))?)
    }

    /// In a cluster on etcd: goes on with the stored shard, begins the cluster, or joins it.
    pub(crate) async fn enrol(
        &self,
        etcd: &EtcdHandle,
        store: StoreOptions,
        scenario: Option<&Path>,
        start: StartGame<'_>,
    ) -> Result<(GameRuntime, Opened, Enrolment), NodeError> {
        let mut enrolment = self.bind()?;
        let mut view = etcd.view.clone();
        enrolment.config.epoch = store.epoch.as_ref().map_or(0, |it| it.number);
        let has_left = || {
            let history = History::newest(&StoreFolder::in_data_dir(&store.data_dir)).ok().flatten();
            history.and_then(|it| it.checkpoint.shard()).is_some_and(|it| it.drain == DrainState::Sealed)
        };
        let (mut runtime, mut opened) = match store::open(store.clone(), scenario, start) {
            Err(error @ Error::Save { .. }) if has_left() => {
                tracing::warn!(%error, "this node has been drained, so it joins without the components and events that it kept");
                store::open(StoreOptions { is_fresh: true, ..store.clone() }, scenario, start)?
            }
            opened => opened?,
        };
        let mut fresh = None;
        let mut has_said = false;
        loop {
            let now = view.borrow_and_update().clone();
            let step = self.step(runtime.state(), opened.resumed.is_some(), &now, &enrolment.config)?;
            if fresh.is_none() && runtime.shard().is_some() && self.is_spent(runtime.state(), &now) {
                // A new game is started before the node asks to join, since the cluster does not wait long for a
                // newcomer.
                fresh = Some(start(GameSource::at(scenario))?);
            }
            match (step, now.cluster_map) {
                (EnrolStep::Propose(cluster_map), _) => etcd.propose(&Arc::new(cluster_map)),
                (EnrolStep::GoOn(node), cluster_map) => {
                    enrolment.config.node = node;
                    return Ok((
                        runtime,
                        opened,
                        Enrolment { cluster_map, etcd: Some(etcd.clone()), ..enrolment },
                    ));
                }
                (EnrolStep::Enlist(node), Some(cluster_map)) => {
                    let former = fresh.map(|fresh| std::mem::replace(&mut runtime, fresh));
                    if runtime.state().physics() != cluster_map.physics {
                        let why =
                            "this node's scenario has other [universe] settings than the cluster's".into();
                        return Err(refusal(why, "give it the scenario that the cluster began from"));
                    }
                    runtime.enlist(node, cluster_map.clone(), former.as_ref().map(|it| it.state()))?;
                    enrolment.config.node = node;
                    opened = opened.for_newcomer(scenario, &runtime);
                    return Ok((
                        runtime,
                        opened,
                        Enrolment { cluster_map: Some(cluster_map), etcd: Some(etcd.clone()), ..enrolment },
                    ));
                }
                _ if !std::mem::replace(&mut has_said, true) => {
                    tracing::info!("waiting for a node that serves to write the map")
                }
                _ => {}
            }
            view.changed().await.map_err(|error| NodeError::start("hear from etcd", error))?;
        }
    }

    /// Whether the stored shard has left the cluster, or has been struck off before it was given anything.
    fn is_spent(&self, state: &GameState, view: &EtcdView) -> bool {
        state.shard().is_some_and(|shard| {
            let is_out = |it: &Arc<ClusterMap>| {
                it.revision > shard.cluster_map.revision && !it.keeps(shard.node, &shard.cluster_map)
            };
            shard.drain == DrainState::Sealed
                || (shard.cluster_map.is_newcomer(shard.node)
                    && view.cluster_map.as_ref().is_some_and(is_out))
        })
    }

    fn step(
        &self,
        state: &GameState,
        is_stored: bool,
        view: &EtcdView,
        config: &NodeConfig,
    ) -> Result<EnrolStep, NodeError> {
        let name = &self.name;
        let cluster_map = view.cluster_map.as_deref();
        let first = || state.first_cluster_map(name, &config.address, config.epoch, config.margin_mm);
        let anew = "to begin another universe, choose another `prefix` and start each node with --fresh";
        if let Some(shard) = state.shard() {
            let node = shard.node;
            let stored = &*shard.cluster_map;
            if stored.slot(node).name != *name {
                let why = format!("the stored universe is the share of the node {}", stored.slot(node).name);
                return Err(refusal(why, "give that name, or another --data-dir"));
            }
            if cluster_map.is_some_and(|it| it.origin != shard.origin) {
                return Err(refusal("etcd has the map of another universe than the stored one".into(), anew));
            }
            if stored.is_fixed() && !is_made_of_cuts(&stored.regions) {
                let why = "no straight line parts this cluster's regions, so they could never change".into();
                return Err(refusal(why, "give it strips first, with its old settings"));
            }
            match cluster_map {
                None if stored.is_fixed() => {
                    return Ok(if view.has_lease { EnrolStep::Propose(first()?) } else { EnrolStep::Wait });
                }
                _ if !self.is_spent(state, view) => return Ok(EnrolStep::GoOn(node)),
                // It was stopped just before it could say that it had gone.
                Some(it) if it.revision >= stored.revision && it.keeps(node, stored) => {
                    return Ok(EnrolStep::Propose(
                        shard.without_self(it, Shard::of(state.universe()).last_ids()),
                    ));
                }
                Some(it) if it.revision >= stored.revision => {}
                _ => return Ok(EnrolStep::Wait),
            }
        }
        if !view.has_lease {
            return Ok(EnrolStep::Wait);
        }
        let Some(cluster_map) = cluster_map else { return Ok(EnrolStep::Propose(first()?)) };
        let mut next = cluster_map.next();
        let own = cluster_map.member_named(name);
        match own.map(|node| (node, cluster_map.slot(node))) {
            Some((node, slot)) if slot.state == MemberState::Joining && slot.epoch == config.epoch => {
                return Ok(if node == cluster_map.steward() {
                    EnrolStep::GoOn(node)
                } else {
                    EnrolStep::Enlist(node)
                });
            }
            Some((node, _)) if cluster_map.is_newcomer(node) => next.release(node, Vec::new()),
            Some((_, slot)) if slot.state == MemberState::Joining => {
                return Ok(EnrolStep::Propose(ClusterMap { revision: next.revision, ..first()? }));
            }
            Some(_) => {
                let why =
                    format!("the cluster has a node {name}, and this data directory does not hold its share");
                return Err(refusal(why, &format!("put its files back, or restore every node; {anew}")));
            }
            None if cluster_map.slot(cluster_map.steward()).state == MemberState::Joining => {
                return Ok(EnrolStep::Wait);
            }
            None => {}
        }
        if is_stored && state.shard().is_none() {
            let why = "this data directory holds a universe of its own, and a node joins a cluster with none"
                .into();
            return Err(refusal(why, "--fresh sets it aside"));
        }
        match next.enrol(name, &config.address, config.epoch) {
            Some(_) => Ok(EnrolStep::Propose(next)),
            None => Err(refusal("the cluster has 64 nodes already".into(), "drain one first")),
        }
    }
}
