//! The network of `run --nodes`: real QUIC connections between the nodes of one process.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use stigma_core::cluster::NodeSlot;
use stigma_core::simulation::{Envelope, LockstepError, LockstepNetwork};
use stigma_zones::shard::NodeId;
use tokio::sync::{Mutex, Notify};
use tokio::time::timeout;

use super::authority::Credentials;
use super::mesh::{Mesh, MeshEvent, ProcessId};

/// Only a broken loopback takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// One [`Mesh`] for each node, all connected on 127.0.0.1.
pub(crate) struct LoopbackNetwork {
    ends: Arc<Mutex<Ends>>,
    tasks: tokio::runtime::Runtime,
}

struct Ends {
    meshes: Vec<Mesh>,
    /// It is notified whenever a mesh has something to poll.
    woken: Arc<Notify>,
}

type Mail = Vec<Envelope<Vec<u8>>>;

impl LoopbackNetwork {
    /// Returns once every node is connected to every other.
    pub(crate) fn start(count: usize) -> Result<Self, LockstepError> {
        let nodes = || (0..count as u8).map(NodeId);
        let names: Vec<_> = nodes().map(|node| format!("n{node}")).collect();
        let mut sockets = Vec::new();
        let mut slots = Vec::new();
        for (node, name) in nodes().zip(&names) {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
            slots.push(NodeSlot::fixed(node, name.clone(), socket.local_addr()?.to_string()));
            sockets.push(socket);
        }

        let tasks = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let woken = Arc::new(Notify::new());
        let mut meshes = Vec::new();
        for ((socket, credentials), node) in
            sockets.into_iter().zip(Credentials::throwaway(&names)?).zip(nodes())
        {
            let _inside = tasks.enter();
            let wake = woken.clone();
            let mut mesh =
                Mesh::start(socket, node, ProcessId::default(), credentials, move || wake.notify_one())?;
            mesh.set_peers(nodes().zip(&slots).filter(|&(other, _)| other != node));
            meshes.push(mesh);
        }
        let mut ends = Ends { meshes, woken };
        tasks.block_on(ends.receive(count * (count - 1)))?;
        Ok(Self { ends: Arc::new(ends.into()), tasks })
    }
}

impl Ends {
    /// Waits for this many messages. A connection that opens counts as an empty one.
    async fn receive(&mut self, count: usize) -> io::Result<Mail> {
        let mut arrived = Vec::new();
        loop {
            for (mesh, to) in self.meshes.iter_mut().zip((0..).map(NodeId)) {
                while let Some((from, event)) = mesh.poll() {
                    let contents = match event {
                        MeshEvent::Opened => Vec::new(),
                        MeshEvent::Message(bytes) => bytes,
                        MeshEvent::Closed => {
                            return Err(io::Error::other("a connection on loopback has ended"));
                        }
                    };
                    arrived.push(Envelope { from, to, contents });
                }
            }
            if arrived.len() >= count {
                return Ok(arrived);
            }
            timeout(PATIENCE, self.woken.notified()).await?;
        }
    }
}

impl LockstepNetwork for LoopbackNetwork {
    /// It runs on the network's own thread, so that messages share packets and none has to wake another thread.
    fn exchange(&mut self, mail: Mail) -> Result<Mail, LockstepError> {
        if mail.is_empty() {
            return Ok(mail);
        }
        let ends = self.ends.clone();
        let task = self.tasks.spawn(async move {
            let (mut ends, count) = (ends.lock().await, mail.len());
            for Envelope { from, to, contents } in mail {
                ends.meshes[usize::from(from.0)].send(to, contents);
            }
            ends.receive(count).await
        });
        Ok(self.tasks.block_on(task)??)
    }
}
