//! The network of `run --nodes`: real QUIC connections between the nodes of one process.

use std::net::{Ipv4Addr, UdpSocket};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use stigma_core::cluster::NodeSlot;
use stigma_core::simulation::{Envelope, LockstepError, LockstepNetwork};
use stigma_zones::shard::NodeId;

use super::authority::Credentials;
use super::mesh::{Mesh, MeshEvent, ProcessId};

/// Only a broken loopback takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// One [`Mesh`] for each node, all connected on 127.0.0.1.
pub(crate) struct LoopbackNetwork {
    meshes: Vec<Mesh>,
    /// It gets a value whenever a mesh has something to poll.
    woken: Receiver<()>,
    _tasks: tokio::runtime::Runtime,
}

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
        let (wake, woken) = mpsc::sync_channel(1);
        let mut meshes = Vec::new();
        for ((socket, credentials), node) in
            sockets.into_iter().zip(Credentials::throwaway(&names)?).zip(nodes())
        {
            let _inside = tasks.enter();
            let wake = wake.clone();
            let mut mesh =
                Mesh::start(socket, node, ProcessId::default(), credentials, move || _ = wake.try_send(()))?;
            mesh.set_peers(nodes().zip(&slots).filter(|&(other, _)| other != node));
            meshes.push(mesh);
        }
        let mut network = Self { meshes, woken, _tasks: tasks };
        network.receive(count * (count - 1))?;
        Ok(network)
    }

    /// Waits for this many messages. A connection that opens counts as an empty one.
    fn receive(&mut self, count: usize) -> Result<Vec<Envelope<Vec<u8>>>, LockstepError> {
        let mut arrived = Vec::new();
        loop {
            for (mesh, to) in self.meshes.iter_mut().zip((0..).map(NodeId)) {
                while let Some((from, event)) = mesh.poll() {
                    let contents = match event {
                        MeshEvent::Opened => Vec::new(),
                        MeshEvent::Message(bytes) => bytes,
                        MeshEvent::Closed => return Err("a connection on loopback has ended".into()),
                    };
                    arrived.push(Envelope { from, to, contents });
                }
            }
            if arrived.len() >= count {
                return Ok(arrived);
            }
            self.woken.recv_timeout(PATIENCE)?;
        }
    }
}

impl LockstepNetwork for LoopbackNetwork {
    fn exchange(&mut self, mail: Vec<Envelope<Vec<u8>>>) -> Result<Vec<Envelope<Vec<u8>>>, LockstepError> {
        let count = mail.len();
        for Envelope { from, to, contents } in mail {
            self.meshes[usize::from(from.0)].send(to, contents);
        }
        self.receive(count)
    }
}
