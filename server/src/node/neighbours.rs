//! A node's place in its cluster: the courier, with a real clock, disk and network.

use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Value, json};
use stigma_config::ClusterSettings;
use stigma_protocol::wire::{Discovery, decode_stored, encode_stored};
use stigma_zones::share::NodeId;

use super::Error;
use crate::arena::Arena;
use crate::cluster::{Courier, Credentials, Handoff, Incident, Mesh, Pacing, Peer, Tally, ledger};
use crate::game::Host;
use crate::store::Keeper;

/// So that a flood from other nodes cannot hold off the tick.
const INCIDENTS_PER_POLL_MAX: usize = 4096;

/// Which node of which cluster to be.
pub(crate) struct Membership {
    pub(crate) node: NodeId,
    pub(crate) settings: ClusterSettings,
    /// Where to bind, if not at the address by which the others know it.
    pub(crate) listen: Option<SocketAddr>,
}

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
    #[serde(flatten)]
    pub(super) tally: Tally,
}

pub(super) struct Neighbours {
    pub(super) courier: Courier,
    pub(super) alarm: Alarm,
    mesh: Mesh,
    door: Box<dyn Fn() -> Discovery + Send>,
    started: Instant,
}

impl Membership {
    pub(super) fn name(&self) -> &str {
        &self.settings.nodes[usize::from(self.node.0)].0
    }

    pub(super) fn address(&self) -> &str {
        &self.settings.nodes[usize::from(self.node.0)].1
    }

    /// A listener on every interface is reached by the host that other nodes use.
    pub(super) fn reach(&self, listener: SocketAddr) -> String {
        let host = self.address().rsplit_once(':').filter(|_| listener.ip().is_unspecified());
        host.map_or(listener.to_string(), |(host, _)| format!("{host}:{}", listener.port()))
    }

    pub(super) fn bind(&self) -> Result<(UdpSocket, Credentials), Error> {
        let credentials = Credentials::load(&self.settings.certificates, self.name())?;
        let address = self.listen.or_else(|| self.address().to_socket_addrs().ok()?.next());
        let address = address.ok_or_else(|| Error::start("find this node's own address", self.address()))?;
        let failed =
            |source| Error::Listen { protocol: "other nodes", flag: "--cluster-listen", address, source };
        Ok((UdpSocket::bind(address).map_err(failed)?, credentials))
    }
}

impl Neighbours {
    /// It must be called inside a tokio runtime. `url` says how operators reach this node, and `door` how players do.
    pub(super) fn join(
        Membership { node, settings, .. }: &Membership,
        (socket, credentials): (UdpSocket, Credentials),
        host: &mut dyn Host,
        keeper: &mut Keeper,
        url: String,
        door: impl Fn() -> Discovery + Send + 'static,
    ) -> Result<Self, Error> {
        let names = settings.nodes.iter().map(|it| it.0.clone()).collect();
        let mut courier = Courier::new(host, *node, &settings.map, names, settings.lead_ticks)?;
        // A restart must not share the universe out again, from a state that the others never had.
        keeper.mark(host);
        keeper.flush();
        courier.set_door(door());
        courier.url = url;
        let peers = settings.nodes.iter().cloned().map(|(name, address)| Peer { name, address }).collect();
        let alarm = Alarm::default();
        let (for_disk, for_mesh) = (alarm.clone(), alarm.clone());
        keeper.health().on_sync(move || for_disk.ring());
        let mesh = Mesh::start(socket, *node, peers, credentials, move || for_mesh.ring());
        let mesh = mesh.map_err(|error| Error::start("start QUIC for other nodes", error))?;
        Ok(Self { courier, alarm, mesh, door: Box::new(door), started: Instant::now() })
    }

    /// Does all that is due between two steps.
    pub(super) fn poll(&mut self, arena: &mut Arena, keeper: &mut Keeper) -> Result<Pacing, Error> {
        let (host, now) = (arena.host_mut(), self.started.elapsed());
        for _ in 0..INCIDENTS_PER_POLL_MAX {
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
        for node in ledger(arena.host_mut()).peers() {
            if let Some(door) =
                self.courier.report_on(node).1.filter(|&door| arena.doors.get(&node) != Some(door))
            {
                arena.doors.insert(node, door.clone());
            }
        }
        arena.follow_players();
        Ok(pacing)
    }

    pub(super) fn after_step(&mut self, arena: &mut Arena, keeper: &mut Keeper, load: f64) {
        if arena.universe().tick().is_multiple_of(64) {
            self.courier.set_door((self.door)());
        }
        self.courier.after_step(arena.host_mut(), load, self.started.elapsed());
        self.send(arena.host_mut(), keeper);
        arena.follow_players();
    }

    fn send(&mut self, host: &mut dyn Host, keeper: &mut Keeper) {
        if self.courier.needs_mark(host) {
            let mark = keeper.mark(host);
            self.courier.note_mark(host, mark);
        }
        for (node, message) in self.courier.take_outgoing() {
            self.mesh.send(node, encode_stored(&message).expect("a message holds only plain data"));
        }
    }

    pub(super) fn figures(&self, host: &dyn Host) -> ClusterFigures {
        let ledger = ledger(host);
        ClusterFigures {
            nodes: ledger.accounts.len(),
            nodes_up: ledger.up.iter().count() + 1,
            behind_ticks: self.courier.behind_ticks(host),
            load_percent: self.courier.load_percent(),
            ghosts: host.stage().universe.ghost_count(),
            unanswered: ledger.accounts.iter().map(|account| account.owed.len()).sum(),
            stranded: ledger.stranded.len(),
            tally: self.courier.tally,
        }
    }

    /// The regions, their owners and the last handoffs, for anyone to draw.
    pub(super) fn chart(&self, host: &dyn Host) -> Value {
        let ledger = ledger(host);
        // They have more digits than many readers keep.
        let edges =
            |lo: i64, hi: i64| [lo, hi].map(|mm| (mm != i64::MIN && mm != i64::MAX).then(|| mm.to_string()));
        let node = |node| {
            let (region, door) = (ledger.map.region(node), self.courier.report_on(node).1);
            json!({
                "name": self.courier.name(node),
                "x_mm": edges(region.lo_mm.x, region.hi_mm.x),
                "y_mm": edges(region.lo_mm.y, region.hi_mm.y),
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
            "nodes": ledger.map.nodes().map(node).collect::<Value>(),
            "handoffs": self.courier.handoffs.iter().map(handoff).collect::<Value>(),
        })
    }
}
