//! A cluster in one process, for `run --nodes`. With no clock and no disk, its nodes can talk within a tick until
//! nothing is left to move, and so come to the result of one node.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stigma_protocol::wire::{decode_stored, encode_stored};
use stigma_protocol::{BodyId, I64Vec2};
use stigma_zones::share::{Frontier, Map, Move, NodeId, NodeSet, Region};

use super::{Credentials, Incident, Mesh};
use crate::game::{Charter, Consignment, Crossing, Host};
use crate::phases::{PhaseTimes, Stopwatch};

/// Only a broken loopback takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// After a step that had to be taken back, bodies move only as they must for this long. A plan would spread a pile
/// over the nodes again in each tick.
const UNPLANNED_TICKS: u64 = 48;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
/// Each with its sender and its receiver.
type Mail<T> = Vec<(NodeId, NodeId, T)>;

pub(crate) struct Lockstep {
    pub(crate) hosts: Vec<Box<dyn Host>>,
    /// Bodies that have changed nodes.
    pub(crate) handoffs: u64,
    unplanned_until_tick: u64,
    map: Map,
    frontiers: Vec<Frontier>,
    meshes: Vec<Mesh>,
    bell: Receiver<()>,
    _runtime: tokio::runtime::Runtime,
}

/// Borders at x = 0, and with four nodes at y = 0 too.
fn map_of(count: usize) -> Map {
    let region = |at: usize| {
        let is_cut = I64Vec2::new(1, (count == 4).into()).cmpeq(I64Vec2::ONE);
        let is_high = I64Vec2::new(at as i64 & 1, at as i64 >> 1).cmpeq(I64Vec2::ONE);
        Region {
            lo_mm: I64Vec2::select(is_cut & is_high, I64Vec2::ZERO, I64Vec2::MIN),
            hi_mm: I64Vec2::select(is_cut & !is_high, I64Vec2::ZERO, I64Vec2::MAX),
        }
    };
    Map::new((0..count).map(region).collect(), Map::MARGIN_MM).expect("halves and quarters cover the plane")
}

impl Lockstep {
    /// Takes two or four copies of one game.
    pub(crate) fn new(mut hosts: Vec<Box<dyn Host>>) -> Outcome<Self> {
        let (map, mut frontiers) = (map_of(hosts.len()), Vec::new());
        let names: Vec<_> = map.nodes().map(|node| format!("n{node}")).collect();
        let sockets =
            map.nodes().map(|_| UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))).collect::<Result<Vec<_>, _>>()?;
        let addresses =
            sockets.iter().map(|it| Ok(it.local_addr()?.to_string())).collect::<Outcome<Vec<_>>>()?;
        let charter = Arc::new(Charter::fixed(map.clone(), names.iter().cloned().zip(addresses)));
        for (host, node) in hosts.iter_mut().zip(map.nodes()) {
            host.cross(Crossing::Charter(node, charter.clone()))?;
            for other in map.nodes().filter(|&other| other != node) {
                host.cross(Crossing::Up(other, true))?;
            }
            frontiers.push(Frontier::new(&mut host.stage_mut().universe, map.clone(), 2));
        }
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let ((ring, bell), mut meshes) = (mpsc::sync_channel(1), Vec::new());
        for ((socket, credentials), node) in
            sockets.into_iter().zip(Credentials::throwaway(&names)?).zip(map.nodes())
        {
            let (ring, _inside) = (ring.clone(), runtime.enter());
            let mut mesh = Mesh::start(socket, node, [0; 2], credentials, move || _ = ring.try_send(()))?;
            mesh.set_peers(
                map.nodes().filter(|&other| other != node).map(|other| (other, charter.slot(other))),
            );
            meshes.push(mesh);
        }
        let mut cluster = Self {
            hosts,
            handoffs: 0,
            unplanned_until_tick: 0,
            map,
            frontiers,
            meshes,
            bell,
            _runtime: runtime,
        };
        cluster.await_incidents(names.len() * (names.len() - 1))?;
        Ok(cluster)
    }

    fn await_incidents(&mut self, count: usize) -> Outcome<Mail<Vec<u8>>> {
        let mut mail = Vec::new();
        loop {
            for (mesh, to) in self.meshes.iter_mut().zip(self.map.nodes()) {
                while let Some((from, incident)) = mesh.poll() {
                    mail.push(match incident {
                        Incident::Opened => (from, to, Vec::new()),
                        Incident::Message(bytes) => (from, to, bytes),
                        Incident::Closed => return Err("a connection on loopback has ended".into()),
                    });
                }
            }
            if mail.len() >= count {
                mail.sort_by_key(|&(from, to, _)| (from, to));
                return Ok(mail);
            }
            self.bell.recv_timeout(PATIENCE)?;
        }
    }

    /// Sends each item over QUIC, and gives them as they have come out.
    fn exchange<T: Serialize + DeserializeOwned>(&mut self, mail: Mail<T>) -> Outcome<Mail<T>> {
        for (from, to, item) in &mail {
            self.meshes[usize::from(from.0)].send(*to, encode_stored(item)?);
        }
        let arrived = if mail.is_empty() { Vec::new() } else { self.await_incidents(mail.len())? };
        arrived.into_iter().map(|(from, to, bytes)| Ok((from, to, decode_stored(&bytes)?))).collect()
    }

    fn others(&self, node: NodeId) -> NodeSet {
        self.map.nodes().filter(|&other| other != node).collect()
    }

    fn share_ghosts(&mut self) -> Outcome {
        let mut mail = Vec::new();
        for from in self.map.nodes() {
            let (at, others) = (usize::from(from.0), self.others(from));
            let reports = self.frontiers[at].report(&mut self.hosts[at].stage_mut().universe, others);
            mail.extend(reports.into_iter().filter(|(_, it)| !it.is_empty()).map(|(to, it)| (from, to, it)));
        }
        for (from, to, ghosts) in self.exchange(mail)? {
            self.hosts[usize::from(to.0)].cross(Crossing::Ghosts(from, Arc::new(ghosts)))?;
        }
        Ok(())
    }

    fn send_off(&mut self, from: NodeId, mut moves: Vec<Move>) -> Outcome {
        let (at, others) = (usize::from(from.0), self.others(from));
        self.hosts[at].stage().add_players(&mut moves, others);
        for moved in moves {
            self.handoffs += moved.bodies.len() as u64;
            let watchers = self.frontiers[at].watchers_of(&moved);
            self.frontiers[at].release(&moved);
            self.hosts[at].cross(Crossing::Depart { moved: Arc::new(moved), watchers, stay_ticks: 0 })?;
        }
        Ok(())
    }

    /// Delivers all parcels and letters, and says whether there were any.
    fn deliver(&mut self) -> Outcome<bool> {
        let mut mail: Mail<Consignment> = Vec::new();
        for (host, from) in self.hosts.iter_mut().zip(self.map.nodes()) {
            for to in self.map.nodes().filter(|&to| to != from) {
                let account = host.stage().ledger.as_ref().expect("it has been shared out").account(to);
                mail.extend(account.owed.iter().map(|it| (from, to, it.clone())));
                if let Some(sent) = (!account.owed.is_empty()).then(|| account.sent()) {
                    host.cross(Crossing::Answered(to, sent))?;
                }
            }
        }
        let mail = self.exchange(mail)?;
        let has_any = !mail.is_empty();
        for (from, to, consignment) in mail {
            let at = usize::from(to.0);
            if let Some((arrival, _)) = self.hosts[at].cross(Crossing::Accept(from, consignment))?.arrival {
                self.frontiers[at].adopt(&self.hosts[at].stage().universe, &arrival, 0);
            }
        }
        if has_any {
            // A letter may have further to go.
            self.deliver()?;
        }
        Ok(has_any)
    }

    /// Advances one tick, on the current rayon pool.
    pub(crate) fn step(&mut self) -> Outcome<PhaseTimes> {
        let mut watch = Stopwatch::start();
        self.share_ghosts()?;
        let tick = self.hosts[0].stage().universe.tick();
        let is_planned = self.unplanned_until_tick <= tick;
        for (at, node) in self.map.nodes().enumerate().filter(|_| is_planned) {
            let moves = self.frontiers[at].plan(&self.hosts[at].stage().universe, self.others(node));
            self.send_off(node, moves)?;
        }
        self.deliver()?;
        for host in &mut self.hosts {
            host.begin_step(&mut watch);
            host.stage_mut().universe.prepare_step();
        }
        while !self.try_step(&mut watch)? {
            if is_planned {
                self.unplanned_until_tick = tick + UNPLANNED_TICKS;
            }
        }
        self.hosts.iter_mut().for_each(|host| host.end_step(&mut watch));
        Ok(watch.times())
    }

    /// Says whether the step stands. If not, something has moved to a node of a lower number, so this cannot go on for ever.
    fn try_step(&mut self, watch: &mut Stopwatch) -> Outcome<bool> {
        self.share_ghosts()?;
        let rehearse =
            |host: &mut Box<dyn Host>| host.stage_mut().universe.rehearse(&mut |phase| watch.lap(phase));
        let (rehearsals, mut mail): (Vec<_>, _) = (self.hosts.iter_mut().map(rehearse).collect(), Vec::new());
        for (at, from) in self.map.nodes().enumerate() {
            let traces = self.frontiers[at].traces(&self.hosts[at].stage().universe, &rehearsals[at]);
            mail.extend(
                self.others(from).iter().filter(|_| !traces.is_empty()).map(|to| (from, to, traces.clone())),
            );
        }
        let (mut traces, mut leaving) = (self.exchange(mail)?, BTreeMap::<_, Vec<(NodeId, BodyId)>>::new());
        let mut requests = BTreeMap::<_, Vec<BodyId>>::new();
        for (at, node) in self.map.nodes().enumerate() {
            let theirs: Vec<_> =
                traces.extract_if(.., |it| it.1 == node).map(|(from, _, all)| (from, all)).collect();
            for claim in self.frontiers[at].claims(&self.hosts[at].stage().universe, &rehearsals[at], &theirs)
            {
                if node > claim.node {
                    leaving.entry(node).or_default().push((claim.node, claim.ours));
                } else {
                    requests.entry((node, claim.node)).or_default().push(claim.theirs);
                }
            }
        }
        for (from, to, bodies) in
            self.exchange(requests.into_iter().map(|((from, to), it)| (from, to, it)).collect())?
        {
            leaving.entry(to).or_default().extend(bodies.into_iter().map(|body| (from, body)));
        }
        if leaving.is_empty() {
            self.hosts
                .iter_mut()
                .zip(rehearsals)
                .for_each(|(host, it)| host.stage_mut().universe.perform(it));
            watch.lap(stigma_zones::Phase::Regroup);
            return Ok(true);
        }
        for (rehearsal, node) in rehearsals.into_iter().zip(self.map.nodes()) {
            let universe = &mut self.hosts[usize::from(node.0)].stage_mut().universe;
            let moves = universe.take_back(rehearsal, leaving.remove(&node).unwrap_or_default());
            self.send_off(node, moves)?;
        }
        if self.deliver()? { Ok(false) } else { Err("two nodes disagree on who has a body".into()) }
    }

    /// Brings everything to the first node, and gives its game, which is whole again.
    pub(crate) fn gather(mut self) -> Outcome<Box<dyn Host>> {
        self.deliver()?;
        for (at, node) in self.map.nodes().enumerate().skip(1) {
            let universe = &self.hosts[at].stage().universe;
            let moved = self.frontiers[at].move_of(universe, universe.bodies().map(|it| it.id()), NodeId(0));
            let moved = Arc::new(Move { players: universe.players().collect(), ..moved });
            let watchers = self.others(node);
            self.hosts[at].cross(Crossing::Depart { moved, watchers, stay_ticks: 0 })?;
            self.deliver()?;
        }
        let mut host = self.hosts.remove(0);
        let others: Vec<_> = self.hosts.iter().map(|host| &host.stage().universe).collect();
        host.stage_mut().universe.end_sharing(&others);
        host.stage_mut().ledger = None;
        Ok(host)
    }
}
