//! A node's place in its cluster: the courier, with a real clock, disk and network.

use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Value, json};
use stigma_protocol::wire::{Discovery, decode_stored, encode_stored};
use tokio::sync::watch;

use super::{Error, Place};
use crate::arena::Arena;
use crate::cluster::{Courier, Handoff, Incident, Mesh, Pacing, Reading, Registrar, Tally, ledger, name};
use crate::game::{Host, Parting};
use crate::store::Keeper;

/// So that a flood from other nodes cannot hold off the tick.
const INCIDENTS_PER_POLL_MAX: usize = 4096;

/// Ends the tick thread's wait.
#[derive(Clone, Default)]
pub(super) struct Alarm(Arc<OnceLock<Thread>>);

impl Alarm {
    pub(super) fn set_for_this_thread(&self) {
        let _ = self.0.set(std::thread::current());
    }

    fn ring(&self) {
        self.0.get().inspect(|thread| thread.unpark());
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct ClusterFigures {
    pub(super) nodes: usize,
    pub(super) nodes_up: usize,
    pub(super) behind_ticks: u64,
    pub(super) load_percent: u16,
    pub(super) ghosts: usize,
    /// Parcels and letters that no node has yet answered for.
    pub(super) unanswered: usize,
    /// Those that are kept for another build.
    pub(super) stranded: usize,
    /// `joining`, `serving` or `leaving`.
    pub(super) standing: &'static str,
    pub(super) etcd: Option<EtcdFigures>,
    #[serde(flatten)]
    pub(super) tally: Tally,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct EtcdFigures {
    pub(super) is_reachable: bool,
    pub(super) revision: u64,
    pub(super) epoch: u64,
    pub(super) work: u64,
}

pub(super) struct Neighbours {
    pub(super) courier: Courier,
    pub(super) alarm: Alarm,
    /// It turns true once a drain is over.
    pub(super) has_left: watch::Sender<bool>,
    mesh: Mesh,
    /// The revision that the mesh follows, and whether this node was sealed then.
    meshed: Option<(u64, bool)>,
    registrar: Option<Registrar>,
    door: Box<dyn Fn() -> Discovery + Send>,
    started: Instant,
}

impl Neighbours {
    /// It must be called inside a tokio runtime. `url` says how operators reach this node, and `door` how players do.
    pub(super) fn join(
        Place { post, socket, credentials, charter, registrar, .. }: Place,
        host: &mut dyn Host,
        keeper: &mut Keeper,
        url: String,
        door: impl Fn() -> Discovery + Send + 'static,
    ) -> Result<Self, Error> {
        let (node, epoch) = (post.node, post.epoch);
        let mut courier = Courier::new(host, post, charter.clone())?;
        charter.iter().try_for_each(|charter| courier.handle_charter(host, charter))?;
        // A restart must not share the universe out again, from a state that the others never had.
        keeper.mark(host);
        keeper.flush();
        courier.set_door(door());
        courier.url = url;
        let alarm = Alarm::default();
        let (for_disk, for_mesh) = (alarm.clone(), alarm.clone());
        keeper.health().on_sync(move || for_disk.ring());
        let identity = [ledger(host).charter.slot(node).life, epoch];
        let mesh = Mesh::start(socket, node, identity, credentials, move || for_mesh.ring());
        let mesh = mesh.map_err(|error| Error::start("start QUIC for other nodes", error))?;
        let (door, started, has_left) = (Box::new(door), Instant::now(), watch::Sender::new(false));
        Ok(Self { courier, alarm, has_left, mesh, meshed: None, registrar, door, started })
    }

    /// Keeps the connections to those of the charter. A node that is sealed has none, so that nobody waits for its ticks.
    fn follow_charter(&mut self, host: &mut dyn Host) {
        let ledger = ledger(host);
        let wanted = (ledger.charter.revision, ledger.parting == Parting::Sealed);
        if self.meshed.replace(wanted) != Some(wanted) {
            let peers = ledger.peers().filter(|_| !wanted.1).map(|node| (node, ledger.charter.slot(node)));
            for node in self.mesh.set_peers(peers) {
                self.courier.handle_connection(host, node, false);
            }
        }
    }

    /// What etcd has last said, if the cluster is on it.
    pub(super) fn reading(&self) -> Option<Reading> {
        self.registrar.as_ref().map(|it| it.reading.borrow().clone())
    }

    /// Does all that is due between two steps.
    pub(super) fn poll(&mut self, arena: &mut Arena, keeper: &mut Keeper) -> Result<Pacing, Error> {
        keeper.health().check_ours()?;
        self.courier.has_clients = arena.headcount().0 > 0;
        self.courier.notices_told = arena.take_outgoing_notices();
        let (host, now) = (arena.host_mut(), self.started.elapsed());
        if let Some(charter) = self.reading().and_then(|it| it.charter) {
            self.courier.handle_charter(host, &charter)?;
        }
        for _ in 0..INCIDENTS_PER_POLL_MAX {
            self.follow_charter(host);
            match self.mesh.poll() {
                None => break,
                Some((node, Incident::Opened)) => self.courier.handle_connection(host, node, true),
                Some((node, Incident::Closed)) => self.courier.handle_connection(host, node, false),
                Some((node, Incident::Message(bytes))) => match decode_stored(&bytes) {
                    Ok(message) => self.courier.handle_message(host, node, message, now)?,
                    Err(error) => self.mesh.hang_up(node, &format!("a message cannot be read: {error}")),
                },
            }
        }
        self.courier.note_durable(keeper.durable_mark());
        let pacing = self.courier.poll(host, now);
        self.send(host, keeper);
        self.has_left.send_if_modified(|it| std::mem::replace(it, self.courier.has_left(host)) != *it);
        self.courier.notices_heard.drain(..).for_each(|(node, batch)| arena.hear_notices(node, batch));
        let doors =
            || ledger(arena.host()).up.iter().filter_map(|node| Some((node, self.courier.door_of(node)?)));
        if !doors().eq(arena.doors.iter().map(|(&node, door)| (node, door))) {
            arena.set_doors(doors().map(|(node, door)| (node, door.clone())).collect());
        }
        arena.follow_players();
        Ok(pacing)
    }

    pub(super) fn after_step(&mut self, arena: &mut Arena, keeper: &mut Keeper, load: f64) {
        if arena.universe().tick().is_multiple_of(64) {
            self.courier.set_door((self.door)());
        }
        self.courier.notices_told = arena.take_outgoing_notices();
        self.courier.after_step(arena.host_mut(), load, self.started.elapsed());
        self.send(arena.host_mut(), keeper);
        arena.follow_players();
    }

    fn send(&mut self, host: &mut dyn Host, keeper: &mut Keeper) {
        if self.courier.needs_mark(host) {
            let mark = keeper.mark(host);
            self.courier.note_mark(host, mark);
        }
        self.follow_charter(host);
        self.registrar.iter().for_each(|registrar| registrar.wish(self.courier.wish(host)));
        for (node, message) in self.courier.take_outgoing() {
            self.mesh.send(node, encode_stored(&message).expect("a message holds only plain data"));
        }
    }

    pub(super) fn figures(&self, host: &dyn Host) -> ClusterFigures {
        let ledger = ledger(host);
        let slot = ledger.charter.slot(ledger.node);
        ClusterFigures {
            nodes: ledger.peers().count() + 1,
            nodes_up: ledger.up.iter().count() + 1,
            behind_ticks: self.courier.behind_ticks(host),
            load_percent: self.courier.load_percent(),
            ghosts: host.stage().universe.ghost_count(),
            unanswered: ledger.accounts.iter().map(|account| account.owed.len()).sum(),
            stranded: ledger.stranded.len(),
            standing: slot.standing.word(),
            etcd: self.reading().map(|it| EtcdFigures {
                is_reachable: it.is_reachable,
                revision: ledger.charter.revision,
                epoch: slot.epoch,
                work: self.courier.report_on(host, ledger.node).map_or(0, |it| it.work),
            }),
            tally: self.courier.tally,
        }
    }

    /// The regions, their owners and the last handoffs, which tell where bodies are, hidden ones too.
    pub(super) fn chart(&self, host: &dyn Host) -> Value {
        let ledger = ledger(host);
        // They have more digits than many readers keep.
        let edges =
            |lo: i64, hi: i64| [lo, hi].map(|mm| (mm != i64::MIN && mm != i64::MAX).then(|| mm.to_string()));
        let node = |node| {
            let (region, door) = (ledger.map.region(node), self.courier.door_of(node));
            json!({
                "number": node,
                "name": name(host, node),
                "x_mm": ledger.map.has(node).then(|| edges(region.lo_mm.x, region.hi_mm.x)),
                "y_mm": ledger.map.has(node).then(|| edges(region.lo_mm.y, region.hi_mm.y)),
                "is_up": ledger.is_up(node),
                "quic": door.map(|door| &door.quic),
            })
        };
        let handoff = |&Handoff { tick, from, to, bodies, motion }| {
            let (position_mm, velocity_mm_s) =
                (motion.position_mm.to_array().map(|mm| mm.to_string()), motion.velocity_mm_s.to_array());
            json!({"tick": tick, "from": from, "to": to, "bodies": bodies, "position_mm": position_mm, "velocity_mm_s": velocity_mm_s})
        };
        json!({
            "node": ledger.node,
            "margin_mm": ledger.map.margin_mm().to_string(),
            "nodes": ledger.charter.members().iter().map(node).collect::<Value>(),
            "handoffs": self.courier.handoffs.iter().map(handoff).collect::<Value>(),
        })
    }
}
