//! A cluster in one process that runs the protocol of a served one, for `run --nodes --lead` and for a game's tests.
//!
//! It is a deterministic simulation of the worst that a healthy cluster meets: every message is as late as the lead
//! allows. The clock counts ticks and the disks sync at once, so each run gives the same result.

use std::collections::VecDeque;
use std::time::Duration;

use stigma_protocol::wire::{decode_stored, encode_stored};
use stigma_zones::Universe;
use stigma_zones::shard::{NodeId, Parcel, Shard, ShardMut};

use super::lockstep::{Envelope, Lockstep, LockstepError, LockstepNetwork, cluster_map_of};
use crate::cluster::{ClusterProtocol, NodeConfig, Pacing, Transfer, shard_of};
use crate::runtime::{GameRuntime, Lap};

/// What a tick adds to the protocol's clock. At the longest lead, that is still no silence.
const TICK_TIME: Duration = Duration::from_millis(10);
/// Nodes that are not at rest after this many exchanges have a fault.
const EXCHANGES_MAX: usize = 1024;

/// Two or four shards of one game, each with a [`ClusterProtocol`].
pub struct LaggedCluster<N: ?Sized = dyn LockstepNetwork> {
    nodes: Vec<GameRuntime>,
    /// One for each node.
    protocols: Vec<ClusterProtocol>,
    network: Box<N>,
    lead_ticks: u64,
    now: Duration,
    /// Messages in the order of their sending, each with the tick at which it arrives.
    in_flight: VecDeque<(u64, Envelope<Vec<u8>>)>,
}

impl<N: LockstepNetwork + ?Sized> LaggedCluster<N> {
    /// Takes two or four copies of one game, none of which has a journal. It returns once they have greeted each other.
    pub fn new(mut nodes: Vec<GameRuntime>, network: Box<N>, lead_ticks: u64) -> Result<Self, LockstepError> {
        let (cluster_map, mut protocols) = (cluster_map_of(nodes.len()), Vec::new());
        for (runtime, node) in nodes.iter_mut().zip(cluster_map.regions.nodes()) {
            let config = NodeConfig { node, lead_ticks, ..NodeConfig::default() };
            let mut protocol = ClusterProtocol::new(runtime, config, Some(cluster_map.clone()))?;
            for peer in cluster_map.regions.nodes().filter(|&peer| peer != node) {
                protocol.handle_connection(runtime, peer, true);
            }
            protocols.push(protocol);
        }
        let (now, in_flight) = (Duration::ZERO, VecDeque::new());
        let mut cluster = Self { nodes, protocols, network, lead_ticks, now, in_flight };
        for _ in 0..EXCHANGES_MAX {
            cluster.now += TICK_TIME;
            if cluster.exchange(u64::MAX)? && cluster.in_flight.is_empty() {
                return Ok(cluster);
            }
        }
        Err("the nodes do not come into step".into())
    }

    /// Each node's game.
    pub fn nodes(&self) -> &[GameRuntime] {
        &self.nodes
    }

    /// The same, to take their outputs.
    pub fn nodes_mut(&mut self) -> &mut [GameRuntime] {
        &mut self.nodes
    }

    /// How many bodies have left a node.
    pub fn handoffs(&self) -> u64 {
        self.protocols.iter().map(|protocol| protocol.totals.bodies_sent).sum()
    }

    fn tick(&self) -> u64 {
        self.nodes[0].universe().tick()
    }

    /// Advances one tick, on the current rayon pool.
    pub fn step(&mut self, lap: &mut dyn FnMut(Lap)) -> Result<(), LockstepError> {
        self.now += TICK_TIME;
        for (runtime, protocol) in self.nodes.iter_mut().zip(&mut self.protocols) {
            runtime.step_observed(lap);
            protocol.after_step(runtime, 0.0, self.now);
        }
        if self.exchange(self.tick())? { Ok(()) } else { Err("a node waits for one that is in step".into()) }
    }

    /// Hands in the messages that are due by `due_tick`, polls each node, and sends what they have to say. Returns
    /// whether all may step.
    fn exchange(&mut self, due_tick: u64) -> Result<bool, LockstepError> {
        let due = self.in_flight.drain(..self.in_flight.partition_point(|it| it.0 <= due_tick));
        let mut arrived = self.network.exchange(due.map(|it| it.1).collect())?;
        arrived.sort_by_key(|it| (it.from, it.to));
        for Envelope { from, to, contents } in arrived {
            let at = usize::from(to.0);
            self.protocols[at].handle_message(
                &mut self.nodes[at],
                from,
                decode_stored(&contents)?,
                self.now,
            )?;
        }

        let (arrival_tick, mut may_step) = (self.tick() + self.lead_ticks, true);
        for ((runtime, protocol), from) in
            self.nodes.iter_mut().zip(&mut self.protocols).zip((0..).map(NodeId))
        {
            let mut pacing = protocol.poll(runtime, self.now);
            while protocol.needs_commit(runtime, false) {
                protocol.note_commit(runtime, 0);
                protocol.note_durable(0);
                pacing = protocol.poll(runtime, self.now);
            }
            may_step &= pacing != Pacing::Wait;
            for (to, message) in protocol.take_outgoing() {
                self.in_flight
                    .push_back((arrival_tick, Envelope { from, to, contents: encode_stored(&message)? }));
            }
        }
        Ok(may_step)
    }

    /// The bodies that are between two nodes, brought up to the present tick in universes of their own. Nothing is
    /// changed by looking.
    pub fn in_transit(&self) -> Result<Vec<Universe>, LockstepError> {
        let mut universes = Vec::new();
        for sender in self.nodes.iter().map(|runtime| shard_of(runtime)) {
            for to in sender.peers() {
                let (receiver, channel) = (&self.nodes[usize::from(to.0)], sender.channel(to));
                let accepted = shard_of(receiver).channel(sender.node).accepted - channel.answered;
                for transfer in channel.unanswered.iter().skip(accepted as usize) {
                    if let Transfer::Parcel { bytes, .. } = transfer {
                        let mut aside = Shard::of(receiver.universe()).blank()?;
                        ShardMut::of(&mut aside).arrive(Parcel::from_bytes(bytes)?)?;
                        universes.push(aside);
                    }
                }
            }
        }
        Ok(universes)
    }

    /// Delivers all that is on its way, without stepping.
    pub fn settle(&mut self) -> Result<(), LockstepError> {
        for _ in 0..EXCHANGES_MAX {
            self.exchange(u64::MAX)?;
            if self.in_flight.is_empty() {
                return Ok(());
            }
        }
        Err("the nodes do not come to rest".into())
    }
}

impl LaggedCluster {
    /// Brings everything to the first node, and gives its game, which is whole again.
    pub fn gather(mut self) -> Result<GameRuntime, LockstepError> {
        self.settle()?;
        Lockstep::of_shards(self.nodes, self.network).gather()
    }
}
