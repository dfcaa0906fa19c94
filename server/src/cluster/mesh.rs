//! One QUIC connection between each two nodes, which carries their messages in order.

use std::collections::BTreeMap;
use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::time::Duration;

use quinn::{Connection, Endpoint, EndpointConfig, RecvStream, SendStream, TokioRuntime, TransportConfig};
use rustls::pki_types::CertificateDer;
use stigma_zones::share::NodeId;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::authority::{Credentials, host_name, is_for};
use crate::game::Slot;

const MESSAGE_BYTES_MAX: usize = 256 << 20;
/// What may wait to be sent to one node, and what may wait for the tick from all. Each message counts this much more.
const WAITING_BYTES_MAX: usize = MESSAGE_BYTES_MAX + (64 << 20);
const OVERHEAD_BYTES: usize = 4096;
const IDLE_TIMEOUT_MS: u32 = 3000;
const DIAL_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a caller that the map lacks is held, in case it has had a new map first. The caller waits for twice as long.
const MAP_LAG_MAX: Duration = Duration::from_millis(500);
const REDIAL_GAP: Duration = Duration::from_millis(100);
/// Handshakes that are under way. Anyone can begin one.
const STRANGERS_MAX: usize = 64;

pub(crate) enum Incident {
    Opened,
    Message(Vec<u8>),
    Closed,
}

/// Its bytes count against a limit for as long as it lives.
type Counted = (Vec<u8>, OwnedSemaphorePermit);

/// Which process is at one end: a node's life, and its epoch. It is the first thing that each end sends.
type Identity = [u64; 2];

struct Wire {
    theirs: Identity,
    connection: Connection,
    outgoing: mpsc::UnboundedSender<Counted>,
    room: Arc<Semaphore>,
}

enum Event {
    Opened(Wire),
    Message(Counted),
    Closed,
}

/// What the tasks share.
struct Switchboard {
    ours: Identity,
    /// None until the mesh has been given its map.
    peers: watch::Sender<Option<BTreeMap<NodeId, Slot>>>,
    /// Each with its node and its connection.
    events: mpsc::UnboundedSender<(NodeId, usize, Event)>,
    room: Arc<Semaphore>,
    wake: Box<dyn Fn() + Send + Sync>,
}

/// None of its methods waits.
pub(crate) struct Mesh {
    node: NodeId,
    endpoint: Endpoint,
    board: Arc<Switchboard>,
    events: mpsc::UnboundedReceiver<(NodeId, usize, Event)>,
    wires: BTreeMap<NodeId, Wire>,
    dials: BTreeMap<NodeId, AbortHandle>,
    tasks: JoinSet<()>,
    runtime: Handle,
}

impl Switchboard {
    fn peer(&self, node: NodeId) -> Option<Slot> {
        self.peers.borrow().as_ref()?.get(&node).cloned()
    }

    /// Which of the nodes before `ours` has this certificate, or else what to tell the caller.
    async fn identify(&self, certificate: &CertificateDer<'_>, ours: NodeId) -> Result<NodeId, &'static str> {
        let find = |peers: &Option<BTreeMap<NodeId, Slot>>| match peers {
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

    /// Whether it is the node that has this number now, and no process whose place another has taken.
    fn admits(&self, node: NodeId, [life, epoch]: Identity) -> bool {
        self.peer(node).is_some_and(|peer| peer.life == life && peer.epoch <= epoch)
    }
}

impl Mesh {
    /// It must be called inside a tokio runtime. `wake` is called whenever there is something to [`poll`](Self::poll).
    pub(crate) fn start(
        socket: UdpSocket,
        node: NodeId,
        ours: Identity,
        credentials: Credentials,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> io::Result<Self> {
        crate::udp::widen_buffers(&socket);
        let (mut server, mut client) = (
            quinn::ServerConfig::with_crypto(credentials.server),
            quinn::ClientConfig::new(credentials.client),
        );
        server.transport_config(transport()).max_incoming(STRANGERS_MAX);
        client.transport_config(transport());
        let mut endpoint =
            Endpoint::new(EndpointConfig::default(), Some(server), socket, Arc::new(TokioRuntime))?;
        endpoint.set_default_client_config(client);

        let ((sender, events), mut tasks) = (mpsc::unbounded_channel(), JoinSet::new());
        let room = Arc::new(Semaphore::new(WAITING_BYTES_MAX));
        let board = Arc::new(Switchboard {
            ours,
            peers: watch::Sender::new(None),
            events: sender,
            room,
            wake: Box::new(wake),
        });
        tasks.spawn(answer(endpoint.clone(), node, board.clone()));
        let (wires, dials) = Default::default();
        Ok(Self { node, endpoint, board, events, wires, dials, tasks, runtime: Handle::current() })
    }

    /// Says whom to be connected to. It gives the nodes whose connections that has ended, of which nothing more comes.
    pub(crate) fn set_peers<'a>(&mut self, peers: impl Iterator<Item = (NodeId, &'a Slot)>) -> Vec<NodeId> {
        let new: BTreeMap<_, _> = peers.map(|(node, slot)| (node, slot.clone())).collect();
        let old = self.board.peers.send_replace(Some(new.clone())).unwrap_or_default();
        let ended: Vec<_> =
            self.wires.extract_if(.., |&node, wire| !self.board.admits(node, wire.theirs)).collect();
        ended.iter().for_each(|(_, wire)| wire.connection.close(0_u32.into(), b"the map no longer has it"));
        // A call that has got through goes on, and looks up the address again when it ends.
        let has_moved = |node| {
            old.get(node)
                .zip(new.get(node))
                .is_none_or(|(old, new)| (old.life, &old.address) != (new.life, &new.address))
        };
        let stale: Vec<_> = self
            .dials
            .keys()
            .filter(|node| has_moved(node) && !self.wires.contains_key(node))
            .copied()
            .collect();
        stale.iter().filter_map(|node| self.dials.remove(node)).for_each(|dial| dial.abort());
        while self.tasks.try_join_next().is_some() {}
        // The earlier node of two calls the later.
        for &node in new.keys().filter(|&&node| node > self.node) {
            let call = || dial(self.endpoint.clone(), node, self.board.clone());
            self.dials.entry(node).or_insert_with(|| self.tasks.spawn_on(call(), &self.runtime));
        }
        ended.into_iter().map(|it| it.0).collect()
    }

    /// The next thing that has happened. Once a node has a new connection, nothing more comes of its old one.
    pub(crate) fn poll(&mut self) -> Option<(NodeId, Incident)> {
        loop {
            let (node, id, event) = self.events.try_recv().ok()?;
            let is_current = self.wires.get(&node).is_some_and(|wire| wire.connection.stable_id() == id);
            let incident = match event {
                Event::Opened(wire)
                    if !self.board.admits(node, wire.theirs)
                        || self.wires.get(&node).is_some_and(|it| it.theirs > wire.theirs) =>
                {
                    wire.connection.close(0_u32.into(), b"another has taken its place");
                    continue;
                }
                Event::Opened(wire) => {
                    self.wires
                        .insert(node, wire)
                        .inspect(|old| old.connection.close(0_u32.into(), b"replaced"));
                    Incident::Opened
                }
                _ if !is_current => continue,
                Event::Message((bytes, _)) => Incident::Message(bytes),
                Event::Closed => {
                    self.wires.remove(&node);
                    Incident::Closed
                }
            };
            return Some((node, incident));
        }
    }

    /// With no connection it is dropped. One that is too far behind to take it is closed.
    pub(crate) fn send(&self, node: NodeId, bytes: Vec<u8>) {
        let Some(wire) = self.wires.get(&node) else { return };
        let cost = (bytes.len().min(MESSAGE_BYTES_MAX) + OVERHEAD_BYTES) as u32;
        match wire.room.clone().try_acquire_many_owned(cost).ok().filter(|_| bytes.len() <= MESSAGE_BYTES_MAX)
        {
            Some(permit) => drop(wire.outgoing.send((bytes, permit))),
            None => self.hang_up(node, "too much is waiting to be sent"),
        }
    }

    pub(crate) fn hang_up(&self, node: NodeId, reason: &str) {
        self.wires.get(&node).inspect(|wire| wire.connection.close(0_u32.into(), reason.as_bytes()));
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        self.endpoint.close(0_u32.into(), b"the node is stopping");
    }
}

fn transport() -> Arc<TransportConfig> {
    let (mut transport, mut congestion) =
        (TransportConfig::default(), quinn::congestion::CubicConfig::default());
    // A zone should cross in one flight.
    congestion.initial_window(1 << 20);
    transport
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

async fn dial(endpoint: Endpoint, node: NodeId, board: Arc<Switchboard>) {
    let mut complaint = String::new();
    loop {
        let peer = board.peer(node);
        let Some(Slot { name, address, .. }) = &peer else { return };
        let call = async {
            let is_ipv4 = endpoint.local_addr()?.is_ipv4();
            let found = tokio::net::lookup_host(address).await?.find(|it| it.is_ipv4() == is_ipv4);
            let connecting =
                endpoint.connect(found.ok_or("its name has no address of our kind")?, &host_name(name))?;
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(connecting.await?)
        };
        let why = match timeout(DIAL_TIMEOUT, call).await {
            Ok(Ok(connection)) => carry(connection, node, &board).await,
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

async fn answer(endpoint: Endpoint, ours: NodeId, board: Arc<Switchboard>) {
    let (strangers, mut calls) = (Arc::new(Semaphore::new(STRANGERS_MAX)), JoinSet::new());
    while let Some(incoming) = endpoint.accept().await {
        while calls.try_join_next().is_some() {}
        if !incoming.remote_address_validated() {
            let _ = incoming.retry();
        } else if let Ok(place) = strangers.clone().try_acquire_owned() {
            let (board, address) = (board.clone(), incoming.remote_address());
            calls.spawn(async move {
                let connection = match timeout(DIAL_TIMEOUT, incoming).await {
                    Ok(Ok(connection)) => connection,
                    other => return tracing::debug!(%address, outcome = ?other.map(Result::err), "a caller is no node"),
                };
                let chain = connection.peer_identity().and_then(|it| it.downcast::<Vec<CertificateDer>>().ok());
                let Some(certificate) = chain.as_ref().and_then(|it| it.first()) else { return };
                let caller = board.identify(certificate, ours).await;
                drop(place);
                match caller {
                    Ok(node) => drop(carry(connection, node, &board).await),
                    Err(why) => connection.close(0_u32.into(), why.as_bytes()),
                }
            });
        }
    }
}

struct Closing<F: Fn()>(F);

impl<F: Fn()> Drop for Closing<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

async fn introduce(
    connection: &Connection,
    ours: Identity,
) -> io::Result<(SendStream, RecvStream, Identity)> {
    let (mut sending, mut theirs) = (connection.open_uni().await?, [[0; 8]; 2]);
    sending.write_all(ours.map(u64::to_le_bytes).as_flattened()).await?;
    let mut receiving = connection.accept_uni().await?;
    receiving.read_exact(theirs.as_flattened_mut()).await.map_err(io::Error::other)?;
    Ok((sending, receiving, theirs.map(u64::from_le_bytes)))
}

/// Gives why it ended.
async fn carry(connection: Connection, node: NodeId, board: &Switchboard) -> String {
    let Ok(Ok((mut sending, mut receiving, theirs))) =
        timeout(DIAL_TIMEOUT, introduce(&connection, board.ours)).await
    else {
        return connection.close_reason().map_or("it does not say who it is".into(), |it| it.to_string());
    };
    let tell = |event| {
        let _ = board.events.send((node, connection.stable_id(), event));
        (board.wake)();
    };
    // However this ends, even by its task being aborted.
    let _closing = Closing(|| {
        connection.close(0_u32.into(), b"");
        tell(Event::Closed);
    });
    let (outgoing, mut queue) = mpsc::unbounded_channel::<Counted>();
    tell(Event::Opened(Wire {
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
            let permit = board.room.clone().acquire_many_owned((length + OVERHEAD_BYTES) as u32).await;
            let mut bytes = vec![0; length];
            receiving.read_exact(&mut bytes).await.map_err(io::Error::other)?;
            tell(Event::Message((bytes, permit.map_err(io::Error::other)?)));
        }
    };
    let outcome = tokio::select! { outcome = write => outcome, outcome = read => outcome };
    let why = connection.close_reason().map(|it| it.to_string()).or(outcome.err().map(|it| it.to_string()));
    connection.close(0_u32.into(), why.as_deref().unwrap_or_default().as_bytes());
    why.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use stigma_zones::share::LastIds;

    use super::*;
    use crate::game::Standing;

    /// What west hears when it calls east, whose map has these nodes before the call and these once it is through.
    async fn call(before: Option<&[&str]>, after: Option<&[&str]>) -> Result<(), String> {
        let names = ["west", "east"].map(String::from);
        let mut meshes =
            Credentials::throwaway(&names).unwrap().into_iter().zip(0..).map(|(credentials, node)| {
                Mesh::start(UdpSocket::bind("127.0.0.1:0").unwrap(), NodeId(node), [0; 2], credentials, || ())
                    .unwrap()
            });
        let (west, mut east) = (meshes.next().unwrap(), meshes.next().unwrap());
        let address = east.endpoint.local_addr().unwrap();
        let mut give = |names: Option<&[&str]>| {
            let Some(names) = names else { return };
            let slot = |name: &&str| Slot {
                name: (*name).into(),
                address: address.to_string(),
                life: 0,
                epoch: 0,
                standing: Standing::Serving,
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

    #[tokio::test]
    async fn a_call_that_comes_before_the_map_is_taken_and_only_a_wrong_map_is_blamed() {
        assert_eq!(call(None, Some(&["west"])).await, Ok(()));
        assert_eq!(call(Some(&["north"]), Some(&["west"])).await, Ok(()));
        assert!(call(None, None).await.unwrap_err().contains("still starting"));
        assert!(call(Some(&[]), None).await.unwrap_err().contains("leaving"));
        assert!(call(Some(&["north"]), None).await.unwrap_err().contains("the map has no such node"));
    }
}
