//! Runs the cluster protocol on the tick thread, with a real clock, disk and network.

use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

use stigma_core::cluster::{ClusterProtocol, DrainState, Pacing, shard_of};
use stigma_core::replication::Sessions;
use stigma_core::runtime::GameRuntime;
use stigma_protocol::wire::{Discovery, decode_stored, encode_stored};
use stigma_zones::shard::Shard;
use tokio::sync::watch;

use super::enrolment::Enrolment;
use super::mesh::{Mesh, MeshEvent, ProcessId};
use super::regions::RegionsReport;
use crate::error::NodeError;
use crate::etcd::{EtcdHandle, EtcdView};
use crate::monitor::{ClusterFigures, EtcdFigures};
use crate::store::Store;

/// It keeps a flood from other nodes from holding off the tick.
const EVENTS_PER_POLL_MAX: usize = 4096;
/// An answer waits up to this long for a sync that an offer needs anyway.
const ANSWER_DELAY_MAX: Duration = Duration::from_millis(50);
const ARCHIVE_RETRY_PERIOD: Duration = Duration::from_secs(2);

/// Ends the tick thread's wait, when a message has come or the disk has synced.
#[derive(Clone, Default)]
pub(crate) struct TickWaker(Arc<OnceLock<Thread>>);

impl TickWaker {
    pub(crate) fn set_for_this_thread(&self) {
        let _ = self.0.set(std::thread::current());
    }

    fn wake(&self) {
        self.0.get().inspect(|thread| thread.unpark());
    }
}

pub(crate) struct ClusterDriver {
    pub(crate) protocol: ClusterProtocol,
    pub(crate) waker: TickWaker,
    /// It turns true once a drain is over.
    pub(crate) has_left: watch::Sender<bool>,
    mesh: Mesh,
    /// The revision of the map that the mesh follows, and whether this node was sealed then.
    meshed: Option<(u64, bool)>,
    etcd: Option<EtcdHandle>,
    discovery: Box<dyn Fn() -> Discovery + Send>,
    started: Instant,
    /// When it last had the journal committed.
    committed: Instant,
    /// When a drain last could not read a file of events.
    archive_failed: Option<Instant>,
}

impl ClusterDriver {
    /// It must be called inside a tokio runtime. `url` says how operators reach this node, and `discovery` how players
    /// do.
    pub(crate) fn join(
        Enrolment { config, socket, credentials, cluster_map, etcd, .. }: Enrolment,
        runtime: &mut GameRuntime,
        store: &mut Store,
        url: String,
        discovery: impl Fn() -> Discovery + Send + 'static,
    ) -> Result<Self, NodeError> {
        let node = config.node;
        let epoch = config.epoch;
        let mut protocol = ClusterProtocol::new(runtime, config, cluster_map.clone())?;
        cluster_map.iter().try_for_each(|cluster_map| protocol.handle_cluster_map(runtime, cluster_map))?;
        // The shard is made durable before any peer hears of it. Otherwise a restart would cut it out again, from a
        // state that the others never had.
        store.commit(runtime);
        store.flush();
        protocol.set_discovery(discovery());
        protocol.url = url;
        let waker = TickWaker::default();
        let for_disk = waker.clone();
        let for_mesh = waker.clone();
        store.health().on_sync(move || for_disk.wake());
        let identity = ProcessId { incarnation: shard_of(runtime).cluster_map.slot(node).incarnation, epoch };
        let mesh = Mesh::start(socket, node, identity, credentials, move || for_mesh.wake());
        let mesh = mesh.map_err(|error| NodeError::start("start QUIC for other nodes", error))?;
        let discovery = Box::new(discovery);
        let started = Instant::now();
        let has_left = watch::Sender::new(false);
        Ok(Self {
            protocol,
            waker,
            has_left,
            mesh,
            meshed: None,
            etcd,
            discovery,
            started,
            committed: started,
            archive_failed: None,
        })
    }

    /// Keeps a connection to each peer of the map. A sealed node has none, so that nobody waits for its ticks.
    fn follow_cluster_map(&mut self, runtime: &mut GameRuntime) {
        let shard = shard_of(runtime);
        let wanted = (shard.cluster_map.revision, shard.drain == DrainState::Sealed);
        if self.meshed.replace(wanted) != Some(wanted) {
            let peers = shard.peers().filter(|_| !wanted.1).map(|node| (node, shard.cluster_map.slot(node)));
            for node in self.mesh.set_peers(peers) {
                self.protocol.handle_connection(runtime, node, false);
            }
        }
    }

    /// What etcd has last said, if the cluster is on it.
    pub(crate) fn view(&self) -> Option<EtcdView> {
        self.etcd.as_ref().map(|it| it.view.borrow().clone())
    }

    /// Does all that is due between two steps.
    pub(crate) fn poll(&mut self, sessions: &mut Sessions, store: &mut Store) -> Result<Pacing, NodeError> {
        store.health().check_ours()?;
        self.protocol.has_clients = sessions.headcount().clients > 0;
        self.protocol.notices_told = sessions.take_outgoing_notices();
        let runtime = sessions.runtime_mut();
        let now = self.started.elapsed();
        if let Some(cluster_map) = self.view().and_then(|it| it.cluster_map) {
            self.protocol.handle_cluster_map(runtime, &cluster_map)?;
        }
        for _ in 0..EVENTS_PER_POLL_MAX {
            self.follow_cluster_map(runtime);
            match self.mesh.poll() {
                None => break,
                Some((node, MeshEvent::Opened)) => self.protocol.handle_connection(runtime, node, true),
                Some((node, MeshEvent::Closed)) => self.protocol.handle_connection(runtime, node, false),
                Some((node, MeshEvent::Message(bytes))) => match decode_stored(&bytes) {
                    Ok(message) => self.protocol.handle_message(runtime, node, message, now)?,
                    Err(error) => self.mesh.hang_up(node, &format!("a message cannot be read: {error}")),
                },
            }
        }
        self.protocol.note_durable(store.durable_lsn());
        let pacing = self.protocol.poll(runtime, now);
        self.send(runtime, store);
        self.has_left.send_if_modified(|it| std::mem::replace(it, self.protocol.has_left(runtime)) != *it);
        self.protocol.notices_heard.drain(..).for_each(|(node, batch)| sessions.hear_notices(node, batch));
        let discoveries = || {
            shard_of(sessions.runtime())
                .up
                .iter()
                .filter_map(|node| Some((node, self.protocol.discovery_of(node)?)))
        };
        if !discoveries().eq(sessions.discoveries().iter().map(|(&node, discovery)| (node, discovery))) {
            sessions
                .set_discoveries(discoveries().map(|(node, discovery)| (node, discovery.clone())).collect());
        }
        sessions.follow_players();
        Ok(pacing)
    }

    pub(crate) fn after_step(&mut self, sessions: &mut Sessions, store: &mut Store, load: f64) {
        if sessions.universe().tick().is_multiple_of(64) {
            self.protocol.set_discovery((self.discovery)());
        }
        self.protocol.notices_told = sessions.take_outgoing_notices();
        self.protocol.after_step(sessions.runtime_mut(), load, self.started.elapsed());
        self.hand_over_archive(sessions.runtime_mut(), store);
        self.send(sessions.runtime_mut(), store);
        sessions.follow_players();
    }

    /// Gives a drain the archived events that it waits for.
    fn hand_over_archive(&mut self, runtime: &mut GameRuntime, store: &Store) {
        let may_read = self.archive_failed.is_none_or(|time| time.elapsed() >= ARCHIVE_RETRY_PERIOD);
        let Some(cursor) = self.protocol.archive_cursor(runtime).filter(|_| may_read) else { return };
        match store.archive().read_after(cursor, runtime.state().outbox().dropped_number()) {
            Ok((events, last_number)) => self.protocol.hand_over_events(runtime, events, last_number),
            Err(why) => {
                self.archive_failed = Some(Instant::now());
                tracing::error!(%why, "the drain waits for a file of events; mend it, or remove it to go on without them");
            }
        }
    }

    fn send(&mut self, runtime: &mut GameRuntime, store: &mut Store) {
        if self.protocol.needs_commit(runtime, self.committed.elapsed() < ANSWER_DELAY_MAX) {
            self.committed = Instant::now();
            let lsn = store.commit(runtime);
            self.protocol.note_commit(runtime, lsn);
        }
        self.follow_cluster_map(runtime);
        self.etcd.iter().for_each(|etcd| etcd.propose(self.protocol.proposal(runtime)));
        for (node, message) in self.protocol.take_due() {
            self.mesh.send(node, encode_stored(&message).expect("a message holds only plain data"));
        }
    }

    pub(crate) fn figures(&self, runtime: &GameRuntime) -> ClusterFigures {
        let shard = shard_of(runtime);
        let slot = shard.cluster_map.slot(shard.node);
        ClusterFigures {
            nodes: shard.peers().count() + 1,
            nodes_up: shard.up.iter().count() + 1,
            behind_ticks: self.protocol.behind_ticks(runtime),
            delay_ms: self.protocol.delay(runtime).as_micros() as f64 / 1e3,
            lead_ticks: self.protocol.lead_ticks(),
            load_percent: self.protocol.load_percent(),
            ghosts: Shard::of(runtime.universe()).ghost_count(),
            unanswered: shard.channels.iter().map(|channel| channel.unanswered.len()).sum(),
            stranded: shard.stranded.len(),
            standing: slot.state.name(),
            etcd: self.view().map(|it| EtcdFigures {
                is_reachable: it.is_reachable,
                revision: shard.cluster_map.revision,
                epoch: slot.epoch,
                work: self.protocol.status_of(runtime, shard.node).map_or(0, |it| it.work),
            }),
            totals: self.protocol.totals,
        }
    }

    pub(crate) fn regions(&self, runtime: &GameRuntime) -> RegionsReport {
        RegionsReport::of(&self.protocol, runtime)
    }
}
