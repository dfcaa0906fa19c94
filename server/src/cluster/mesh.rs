//! One QUIC connection between each two nodes, which carries their messages in order.

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::{Connection, Endpoint, EndpointConfig, RecvStream, SendStream, TokioRuntime, TransportConfig};
use rustls::pki_types::CertificateDer;
use stigma_core::cluster::NodeSlot;
use stigma_zones::shard::NodeId;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::authority::{Credentials, host_name, is_for};
use crate::net::prepare_for_quic;

const MESSAGE_BYTES_MAX: usize = 256 << 20;
/// What may wait to be sent to one node, and what may wait for the tick thread from all of them.
const WAITING_BYTES_MAX: usize = MESSAGE_BYTES_MAX + (64 << 20);
/// Each message counts for this much more than its length.
const OVERHEAD_BYTES: usize = 4096;
const IDLE_TIMEOUT_MS: u32 = 3000;
const DIAL_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a caller that our map lacks is held, in case it has had a new map before us. The caller waits for twice as
/// long.
const MAP_LAG_MAX: Duration = Duration::from_millis(500);
const REDIAL_GAP: Duration = Duration::from_millis(100);
/// How many may be under way. Anyone can begin one.
const HANDSHAKES_MAX: usize = 64;

/// What has happened on the connection to one node.
pub(crate) enum MeshEvent {
    Opened,
    Message(Vec<u8>),
    Closed,
}

/// A message, which counts against a limit for as long as it lives.
type MeteredBytes = (Vec<u8>, OwnedSemaphorePermit);

/// Which process is at one end of a connection. It is the first thing that each end sends.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) struct ProcessId {
    pub(crate) incarnation: u64,
    pub(crate) epoch: u64,
}

struct PeerConnection {
    theirs: ProcessId,
    connection: Connection,
    outgoing: mpsc::UnboundedSender<MeteredBytes>,
    room: Arc<Semaphore>,
}

enum TaskEvent {
    Opened(PeerConnection),
    Message(MeteredBytes),
    Closed,
}

/// What the tasks share.
struct MeshShared {
    ours: ProcessId,
    /// None until the mesh has been given its map.
    peers: watch::Sender<Option<BTreeMap<NodeId, NodeSlot>>>,
    /// Each with its node and its connection.
    events: mpsc::UnboundedSender<(NodeId, usize, TaskEvent)>,
    room: Arc<Semaphore>,
    wake: Box<dyn Fn() + Send + Sync>,
}

/// One node's connections to all the others. None of its methods waits.
pub(crate) struct Mesh {
    node: NodeId,
    endpoint: Endpoint,
    shared: Arc<MeshShared>,
    events: mpsc::UnboundedReceiver<(NodeId, usize, TaskEvent)>,
    connections: BTreeMap<NodeId, PeerConnection>,
    dials: BTreeMap<NodeId, AbortHandle>,
    tasks: JoinSet<()>,
    runtime: Handle,
}

impl MeshShared {
    fn peer(&self, node: NodeId) -> Option<NodeSlot> {
        self.peers.borrow().as_ref()?.get(&node).cloned()
    }

    /// Which node has this certificate, or else what to tell the caller. Only nodes with lower numbers than `ours`
    /// call it.
    async fn identify(&self, certificate: &CertificateDer<'_>, ours: NodeId) -> Result<NodeId, &'static str> {
        let find = |peers: &Option<BTreeMap<NodeId, NodeSlot>>| match peers {
            None => Err("it is still starting"),
            Some(peers) if peers.is_empty() => Err("it is leaving, or its map has no other node"),
            Some(peers) => {
                let caller = peers.range(..ours).find(|(_, peer)| is_for(certificate, &peer.name));
                caller.map(|(&node, _)| node).ok_or("the map has no such node before this one")
            }
        };
        let mut peers = self.peers.subscribe();
        let _ = timeout(MAP_LAG_MAX, peers.wait_for(|peers| find(peers).is_ok())).await;
        find(&peers.borrow())
    }

    /// Whether a process is the node that has this number now, and has not been superseded.
    fn admits(&self, node: NodeId, ProcessId { incarnation, epoch }: ProcessId) -> bool {
        self.peer(node).is_some_and(|peer| peer.incarnation == incarnation && peer.epoch <= epoch)
    }
}

impl Mesh {
    /// It must be called inside a tokio runtime. `wake` is called whenever there is something to [`poll`](Self::poll).
    pub(crate) fn start(
        socket: UdpSocket,
        node: NodeId,
        ours: ProcessId,
        credentials: Credentials,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> io::Result<Self> {
        prepare_for_quic(&socket);
        let mut server = quinn::ServerConfig::with_crypto(credentials.server);
        let mut client = quinn::ClientConfig::new(credentials.client);
        server.transport_config(transport()).max_incoming(HANDSHAKES_MAX);
        client.transport_config(transport());
        let mut endpoint =
            Endpoint::new(EndpointConfig::default(), Some(server), socket, Arc::new(TokioRuntime))?;
        endpoint.set_default_client_config(client);

        let (sender, events) = mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        let room = Arc::new(Semaphore::new(WAITING_BYTES_MAX));
        let shared = Arc::new(MeshShared {
            ours,
            peers: watch::Sender::new(None),
            events: sender,
            room,
            wake: Box::new(wake),
        });
        tasks.spawn(accept_calls(endpoint.clone(), node, shared.clone()));

        Ok(Self {
            node,
            endpoint,
            shared,
            events,
            connections: BTreeMap::new(),
            dials: BTreeMap::new(),
            tasks,
            runtime: Handle::current(),
        })
    }

    /// Says whom to be connected to. It gives the nodes whose connections that has ended, of which nothing more comes.
    pub(crate) fn set_peers<'a>(
        &mut self,
        peers: impl Iterator<Item = (NodeId, &'a NodeSlot)>,
    ) -> Vec<NodeId> {
        let new: BTreeMap<_, _> = peers.map(|(node, slot)| (node, slot.clone())).collect();
        let old = self.shared.peers.send_replace(Some(new.clone())).unwrap_or_default();
        let ended: Vec<_> =
            self.connections.extract_if(.., |&node, peer| !self.shared.admits(node, peer.theirs)).collect();
        ended.iter().for_each(|(_, peer)| peer.connection.close(0_u32.into(), b"the map no longer has it"));
        // A call that has got through goes on, and looks up the address again when it ends.
        let has_moved = |node| {
            old.get(node)
                .zip(new.get(node))
                .is_none_or(|(old, new)| (old.incarnation, &old.address) != (new.incarnation, &new.address))
        };
        let stale: Vec<_> = self
            .dials
            .keys()
            .filter(|node| has_moved(node) && !self.connections.contains_key(node))
            .copied()
            .collect();
        stale.iter().filter_map(|node| self.dials.remove(node)).for_each(|dial| dial.abort());
        while self.tasks.try_join_next().is_some() {}
        // The earlier node of two calls the later.
        for &node in new.keys().filter(|&&node| node > self.node) {
            let call = || dial(self.endpoint.clone(), node, self.shared.clone());
            self.dials.entry(node).or_insert_with(|| self.tasks.spawn_on(call(), &self.runtime));
        }
        ended.into_iter().map(|it| it.0).collect()
    }

    /// The next thing that has happened. Once a node has a new connection, nothing more comes of its old one.
    pub(crate) fn poll(&mut self) -> Option<(NodeId, MeshEvent)> {
        loop {
            let (node, id, event) = self.events.try_recv().ok()?;
            let is_current =
                self.connections.get(&node).is_some_and(|peer| peer.connection.stable_id() == id);
            let event = match event {
                TaskEvent::Opened(peer)
                    if !self.shared.admits(node, peer.theirs)
                        || self.connections.get(&node).is_some_and(|it| it.theirs > peer.theirs) =>
                {
                    peer.connection.close(0_u32.into(), b"another has taken its place");
                    continue;
                }
                TaskEvent::Opened(peer) => {
                    self.connections
                        .insert(node, peer)
                        .inspect(|old| old.connection.close(0_u32.into(), b"replaced"));
                    MeshEvent::Opened
                }
                _ if !is_current => continue,
                TaskEvent::Message((bytes, _)) => MeshEvent::Message(bytes),
                TaskEvent::Closed => {
                    self.connections.remove(&node);
                    MeshEvent::Closed
                }
            };
            return Some((node, event));
        }
    }

    /// With no connection the message is dropped. A connection that has too much waiting is closed.
    pub(crate) fn send(&self, node: NodeId, bytes: Vec<u8>) {
        let Some(peer) = self.connections.get(&node) else { return };
        let cost = (bytes.len().min(MESSAGE_BYTES_MAX) + OVERHEAD_BYTES) as u32;
        match peer.room.clone().try_acquire_many_owned(cost).ok().filter(|_| bytes.len() <= MESSAGE_BYTES_MAX)
        {
            Some(permit) => drop(peer.outgoing.send((bytes, permit))),
            None => self.hang_up(node, "too much is waiting to be sent"),
        }
    }

    pub(crate) fn hang_up(&self, node: NodeId, reason: &str) {
        self.connections.get(&node).inspect(|peer| peer.connection.close(0_u32.into(), reason.as_bytes()));
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        self.endpoint.close(0_u32.into(), b"the node is stopping");
    }
}

fn transport() -> Arc<TransportConfig> {
    let mut transport = TransportConfig::default();
    let mut congestion = quinn::congestion::CubicConfig::default();
    // A parcel with a whole zone should cross in one round trip.
    congestion.initial_window(1 << 20);
    // The next heartbeat carries an acknowledgement that waits, which spares it a packet of its own.
    let mut acks = quinn::AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(8_u32.into());
    transport
        .ack_frequency_config(Some(acks))
        .congestion_controller_factory(Arc::new(congestion))
        .initial_rtt(Duration::from_millis(20))
        .max_idle_timeout(Some(quinn::VarInt::from_u32(IDLE_TIMEOUT_MS).into()))
        .keep_alive_interval(Some(Duration::from_millis(500)))
        .max_concurrent_bidi_streams(0_u32.into())
        .max_concurrent_uni_streams(1_u32.into())
        .stream_receive_window((8_u32 << 20).into())
        .datagram_receive_buffer_size(None);
    Arc::new(transport)
}

/// Which of a peer's addresses to dial from a socket at `ours`. One on `[::]` reaches IPv4 too.
fn reachable(ours: SocketAddr, theirs: impl Iterator<Item = SocketAddr>) -> Option<SocketAddr> {
    let reaches_both = ours.is_ipv6() && ours.ip().is_unspecified();
    let is_foreign = |it: &SocketAddr| it.is_ipv4() != ours.is_ipv4();
    theirs.filter(|it| reaches_both || !is_foreign(it)).min_by_key(is_foreign)
}

async fn dial(endpoint: Endpoint, node: NodeId, shared: Arc<MeshShared>) {
    let mut complaint = String::new();
    loop {
        let peer = shared.peer(node);
        let Some(NodeSlot { name, address, .. }) = &peer else { return };
        let call = async {
            let found = reachable(endpoint.local_addr()?, tokio::net::lookup_host(address).await?);
            let connecting =
                endpoint.connect(found.ok_or("its name has no address of our kind")?, &host_name(name))?;
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(connecting.await?)
        };
        let why = match timeout(DIAL_TIMEOUT, call).await {
            Ok(Ok(connection)) => carry(connection, node, &shared).await,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it does not answer".into(),
        };
        if why != complaint {
            tracing::info!(node = name, address, why, "there is no connection to a node");
            complaint = why;
        }
        sleep(REDIAL_GAP).await;
    }
}

async fn accept_calls(endpoint: Endpoint, ours: NodeId, shared: Arc<MeshShared>) {
    let handshakes = Arc::new(Semaphore::new(HANDSHAKES_MAX));
    let mut calls = JoinSet::new();
    while let Some(incoming) = endpoint.accept().await {
        while calls.try_join_next().is_some() {}
        if !incoming.remote_address_validated() {
            let _ = incoming.retry();
        } else if let Ok(place) = handshakes.clone().try_acquire_owned() {
            let shared = shared.clone();
            let address = incoming.remote_address();
            calls.spawn(async move {
                let connection = match timeout(DIAL_TIMEOUT, incoming).await {
                    Ok(Ok(connection)) => connection,
                    other => return tracing::debug!(%address, outcome = ?other.map(Result::err), "a caller is no node"),
                };
                let chain = connection.peer_identity().and_then(|it| it.downcast::<Vec<CertificateDer>>().ok());
                let Some(certificate) = chain.as_ref().and_then(|it| it.first()) else { return };
                let caller = shared.identify(certificate, ours).await;
                drop(place);
                match caller {
                    Ok(node) => drop(carry(connection, node, &shared).await),
                    Err(why) => connection.close(0_u32.into(), why.as_bytes()),
                }
            });
        }
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

async fn introduce(
    connection: &Connection,
    ours: ProcessId,
) -> io::Result<(SendStream, RecvStream, ProcessId)> {
    let mut sending = connection.open_uni().await?;
    let mut theirs = [[0; 8]; 2];
    sending.write_all([ours.incarnation, ours.epoch].map(u64::to_le_bytes).as_flattened()).await?;
    let mut receiving = connection.accept_uni().await?;
    receiving.read_exact(theirs.as_flattened_mut()).await.map_err(io::Error::other)?;
    let [incarnation, epoch] = theirs.map(u64::from_le_bytes);
    Ok((sending, receiving, ProcessId { incarnation, epoch }))
}

/// Runs a connection until it ends, and gives why it did.
async fn carry(connection: Connection, node: NodeId, shared: &MeshShared) -> String {
    let Ok(Ok((mut sending, mut receiving, theirs))) =
        timeout(DIAL_TIMEOUT, introduce(&connection, shared.ours)).await
    else {
        return connection.close_reason().map_or("it does not say who it is".into(), |it| it.to_string());
    };
    let tell = |event| {
        let _ = shared.events.send((node, connection.stable_id(), event));
        (shared.wake)();
    };
    // The guard runs however this ends, even by its task being aborted.
    let _closing = OnDrop(|| {
        connection.close(0_u32.into(), b"");
        tell(TaskEvent::Closed);
    });
    let (outgoing, mut queue) = mpsc::unbounded_channel::<MeteredBytes>();
    tell(TaskEvent::Opened(PeerConnection {
        theirs,
        connection: connection.clone(),
        outgoing,
        room: Arc::new(Semaphore::new(WAITING_BYTES_MAX)),
    }));
    let write = async {
        while let Some((bytes, _permit)) = queue.recv().await {
            sending.write_all(&(bytes.len() as u32).to_le_bytes()).await?;
            sending.write_all(&bytes).await?;
        }
        Ok::<_, io::Error>(())
    };
    let read = async {
        let mut prefix = [0; 4];
        loop {
            receiving.read_exact(&mut prefix).await.map_err(io::Error::other)?;
            let length = u32::from_le_bytes(prefix) as usize;
            if length > MESSAGE_BYTES_MAX {
                return Err(io::Error::other("a message is over 256 MiB"));
            }
            let permit = shared.room.clone().acquire_many_owned((length + OVERHEAD_BYTES) as u32).await;
            let mut bytes = vec![0; length];
            receiving.read_exact(&mut bytes).await.map_err(io::Error::other)?;
            tell(TaskEvent::Message((bytes, permit.map_err(io::Error::other)?)));
        }
    };
    let outcome = tokio::select! { outcome = write => outcome, outcome = read => outcome };
    let why = connection.close_reason().map(|it| it.to_string()).or(outcome.err().map(|it| it.to_string()));
    connection.close(0_u32.into(), why.as_deref().unwrap_or_default().as_bytes());
    why.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use stigma_core::cluster::MemberState;
    use stigma_zones::shard::LastIds;

    use super::*;

    /// What west hears when it calls east, whose map has these nodes before the call and these once it is through.
    async fn call(before: Option<&[&str]>, after: Option<&[&str]>) -> Result<(), String> {
        let names = ["west", "east"].map(String::from);
        let mut meshes =
            Credentials::throwaway(&names).unwrap().into_iter().zip(0..).map(|(credentials, node)| {
                Mesh::start(
                    UdpSocket::bind("127.0.0.1:0").unwrap(),
                    NodeId(node),
                    ProcessId::default(),
                    credentials,
                    || (),
                )
                .unwrap()
            });
        let west = meshes.next().unwrap();
        let mut east = meshes.next().unwrap();
        let address = east.endpoint.local_addr().unwrap();
        let mut give = |names: Option<&[&str]>| {
            let Some(names) = names else { return };
            let slot = |name: &&str| NodeSlot {
                name: (*name).into(),
                address: address.to_string(),
                incarnation: 0,
                epoch: 0,
                state: MemberState::Serving,
                last_ids: LastIds::first(NodeId(0)),
            };
            east.set_peers(names.iter().map(slot).collect::<Vec<_>>().iter().map(|slot| (NodeId(0), slot)));
        };
        give(before);
        let connection = west.endpoint.connect(address, &host_name("east")).unwrap().await.unwrap();
        // Time for a refusal that does not wait for the map.
        let _ = timeout(MAP_LAG_MAX / 10, connection.closed()).await;
        give(after);
        connection.accept_uni().await.map(drop).map_err(|error| error.to_string())
    }

    #[test]
    fn a_peer_is_dialled_in_our_family_or_else_in_one_that_the_socket_reaches() {
        let [v4, v6, any_v4, any_v6] =
            ["127.0.0.1:1", "[::1]:1", "0.0.0.0:2", "[::]:2"].map(|it| it.parse::<SocketAddr>().unwrap());
        for (ours, theirs, expected) in [
            (any_v6, &[v4, v6][..], Some(v6)),
            (any_v6, &[v4], Some(v4)),
            (any_v4, &[v6, v4], Some(v4)),
            (any_v4, &[v6], None),
            (v6, &[v4], None),
        ] {
            assert_eq!(reachable(ours, theirs.iter().copied()), expected);
        }
    }

    #[tokio::test]
    async fn a_call_that_comes_before_the_map_is_taken_and_only_a_wrong_map_is_blamed() {
        assert_eq!(call(None, Some(&["west"])).await, Ok(()));
        assert_eq!(call(Some(&["north"]), Some(&["west"])).await, Ok(()));
        assert!(call(None, None).await.unwrap_err().contains("still starting"));
        assert!(call(Some(&[]), None).await.unwrap_err().contains("leaving"));
        assert!(call(Some(&["north"]), None).await.unwrap_err().contains("the map has no such node"));
    }
}
