//! A cluster in one process, for `run --nodes`.
//!
//! It does not use the cluster protocol. With no clock and no disk, its nodes can execute each step optimistically, and
//! roll it back if bodies of two nodes turn out to meet. They then move those bodies together and try again, and so
//! come to the result of one node.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stigma_protocol::wire::{decode_stored, encode_stored};
use stigma_protocol::{BodyId, I64Vec2};
use stigma_zones::shard::{GhostExporter, Migration, NodeId, NodeSet, Region, RegionMap, Shard, ShardMut};
use stigma_zones::{Phase, Universe};

use crate::cluster::{ClusterInput, ClusterMap, ShardHost, add_players, shard_of};
use crate::runtime::{GameRuntime, Lap};

/// After a step that was rolled back, bodies move only as they must for this long. A plan would spread a pile over the
/// nodes again in each tick.
const UNPLANNED_TICKS: u64 = 48;

/// Why nodes in lockstep cannot go on.
pub type LockstepError = Box<dyn std::error::Error>;

/// A message between two nodes in lockstep.
pub struct Envelope<T> {
    /// Its sender.
    pub from: NodeId,
    /// Its receiver.
    pub to: NodeId,
    /// What it says.
    pub contents: T,
}

/// What carries the messages of nodes in lockstep.
pub trait LockstepNetwork {
    /// Sends all of these, and gives them as they have arrived. Those between two nodes must keep their order.
    fn exchange(&mut self, mail: Vec<Envelope<Vec<u8>>>) -> Result<Vec<Envelope<Vec<u8>>>, LockstepError>;
}

/// Two or four shards of one game, which step together.
pub struct Lockstep {
    nodes: Vec<GameRuntime>,
    /// One for each node.
    exporters: Vec<GhostExporter>,
    regions: RegionMap,
    network: Box<dyn LockstepNetwork>,
    handoffs: u64,
    unplanned_until_tick: u64,
}

/// Borders at x = 0, and with four nodes at y = 0 too.
pub(super) fn cluster_map_of(count: usize) -> Arc<ClusterMap> {
    let region = |at: usize| {
        let is_cut = I64Vec2::new(1, (count == 4).into()).cmpeq(I64Vec2::ONE);
        let is_high = I64Vec2::new(at as i64 & 1, at as i64 >> 1).cmpeq(I64Vec2::ONE);
        Region {
            lo_mm: I64Vec2::select(is_cut & is_high, I64Vec2::ZERO, I64Vec2::MIN),
            hi_mm: I64Vec2::select(is_cut & !is_high, I64Vec2::ZERO, I64Vec2::MAX),
        }
    };
    let regions = RegionMap::new((0..count).map(region).collect(), RegionMap::MARGIN_MM)
        .expect("halves and quarters cover the plane");
    Arc::new(ClusterMap::fixed(regions, (0..count).map(|node| (format!("n{node}"), String::new()))))
}

fn universe_mut(runtime: &mut GameRuntime) -> &mut Universe {
    runtime.unjournalled().state_mut().universe_mut()
}

impl Lockstep {
    /// Takes two or four copies of one game, none of which has a journal.
    pub fn new(
        mut nodes: Vec<GameRuntime>,
        network: Box<dyn LockstepNetwork>,
    ) -> Result<Self, LockstepError> {
        let cluster_map = cluster_map_of(nodes.len());
        for (runtime, node) in nodes.iter_mut().zip(cluster_map.regions.nodes()) {
            runtime.apply_cluster(ClusterInput::Map(node, cluster_map.clone()))?;
            for other in cluster_map.regions.nodes().filter(|&other| other != node) {
                runtime.apply_cluster(ClusterInput::Up(other, true))?;
            }
        }
        Ok(Self::of_shards(nodes, network))
    }

    /// Takes games that are shards of one cluster already.
    pub(super) fn of_shards(mut nodes: Vec<GameRuntime>, network: Box<dyn LockstepNetwork>) -> Self {
        let regions = shard_of(&nodes[0]).regions.clone();
        let exporters = nodes.iter_mut().map(|runtime| runtime.start_exports(regions.clone(), 2)).collect();
        Self { nodes, exporters, regions, network, handoffs: 0, unplanned_until_tick: 0 }
    }

    /// Each node's game.
    pub fn nodes(&self) -> &[GameRuntime] {
        &self.nodes
    }

    /// The same, to take their outputs.
    pub fn nodes_mut(&mut self) -> &mut [GameRuntime] {
        &mut self.nodes
    }

    /// How many bodies have changed nodes.
    pub fn handoffs(&self) -> u64 {
        self.handoffs
    }

    /// Sends each message through its bytes and the network, and gives them in order of sender and receiver.
    fn exchange<T: Serialize + DeserializeOwned>(
        &mut self,
        mail: Vec<Envelope<T>>,
    ) -> Result<Vec<Envelope<T>>, LockstepError> {
        if mail.is_empty() {
            return Ok(mail);
        }
        let encode = |Envelope { from, to, contents }: Envelope<T>| {
            Ok(Envelope { from, to, contents: encode_stored(&contents)? })
        };
        let mut arrived =
            self.network.exchange(mail.into_iter().map(encode).collect::<Result<_, LockstepError>>()?)?;
        arrived.sort_by_key(|it| (it.from, it.to));
        arrived
            .into_iter()
            .map(|it| Ok(Envelope { from: it.from, to: it.to, contents: decode_stored(&it.contents)? }))
            .collect()
    }

    fn others(&self, node: NodeId) -> NodeSet {
        self.regions.nodes().filter(|&other| other != node).collect()
    }

    fn share_ghosts(&mut self) -> Result<(), LockstepError> {
        let mut mail = Vec::new();
        for (at, from) in self.regions.nodes().enumerate() {
            let others = self.others(from);
            let reports = self.nodes[at].export_ghosts(&mut self.exporters[at], others);
            for to in others.iter() {
                let granted = self.exporters[at].take_grants(to);
                self.nodes[usize::from(to.0)].apply_cluster(ClusterInput::Granted(from, granted))?;
            }
            mail.extend(
                reports.into_iter().filter(|(_, it)| !it.is_empty()).map(|(to, contents)| Envelope {
                    from,
                    to,
                    contents,
                }),
            );
        }
        for Envelope { from, to, contents } in self.exchange(mail)? {
            self.nodes[usize::from(to.0)].apply_cluster(ClusterInput::Ghosts(from, Arc::new(contents)))?;
        }
        for (at, node) in self.regions.nodes().enumerate() {
            for (owner, wants) in Shard::of(self.nodes[at].universe()).take_wants() {
                let owner_at = usize::from(owner.0);
                self.exporters[owner_at].subscribe(self.nodes[owner_at].universe(), node, &wants);
            }
        }
        Ok(())
    }

    fn send_off(&mut self, from: NodeId, mut moves: Vec<Migration>) -> Result<(), LockstepError> {
        let at = usize::from(from.0);
        add_players(self.nodes[at].universe(), self.nodes[at].players(), &mut moves, self.others(from));
        for moved in moves {
            self.handoffs += moved.bodies.len() as u64;
            let watchers = self.exporters[at].watchers_of(&moved);
            self.exporters[at].release(&moved);
            self.nodes[at].apply_cluster(ClusterInput::Depart {
                moved: Arc::new(moved),
                watchers,
                stay_ticks: 0,
            })?;
        }
        Ok(())
    }

    /// Delivers all parcels and letters, and says whether there were any.
    fn deliver(&mut self) -> Result<bool, LockstepError> {
        let mut mail = Vec::new();
        for (runtime, from) in self.nodes.iter_mut().zip(self.regions.nodes()) {
            for to in self.regions.nodes().filter(|&to| to != from) {
                let channel = shard_of(runtime).channel(to);
                mail.extend(channel.unanswered.iter().map(|it| Envelope { from, to, contents: it.clone() }));
                if let Some(sent) = (!channel.unanswered.is_empty()).then(|| channel.sent()) {
                    runtime.apply_cluster(ClusterInput::Answered(to, sent))?;
                }
            }
        }
        let mail = self.exchange(mail)?;
        let has_any = !mail.is_empty();
        for Envelope { from, to, contents } in mail {
            let at = usize::from(to.0);
            if let Some(arrived) = self.nodes[at].apply_cluster(ClusterInput::Accept(from, contents))? {
                self.exporters[at].adopt(self.nodes[at].universe(), &arrived.arrival, 0);
            }
        }
        if has_any {
            // A letter may have further to go.
            self.deliver()?;
        }
        Ok(has_any)
    }

    /// Advances one tick, on the current rayon pool.
    pub fn step(&mut self, lap: &mut dyn FnMut(Lap)) -> Result<(), LockstepError> {
        lap(Lap::Start);
        self.share_ghosts()?;
        let tick = self.nodes[0].universe().tick();
        let is_planned = self.unplanned_until_tick <= tick;
        for (at, node) in self.regions.nodes().enumerate().filter(|_| is_planned) {
            let moves = self.exporters[at].plan(self.nodes[at].universe(), self.others(node));
            self.send_off(node, moves)?;
        }
        self.deliver()?;

        for runtime in &mut self.nodes {
            runtime.unjournalled().begin_step(lap);
            ShardMut::of(universe_mut(runtime)).begin_step();
        }
        while !self.try_step(lap)? {
            if is_planned {
                self.unplanned_until_tick = tick + UNPLANNED_TICKS;
            }
        }
        self.nodes.iter_mut().for_each(|runtime| runtime.unjournalled().end_step(false, lap));
        Ok(())
    }

    /// Says whether the step stands. If not, a body has moved to a node with a lower number, so the tries must end.
    fn try_step(&mut self, lap: &mut dyn FnMut(Lap)) -> Result<bool, LockstepError> {
        self.share_ghosts()?;
        let try_one =
            |runtime| ShardMut::of(universe_mut(runtime)).try_step(&mut |phase| lap(Lap::Engine(phase)));
        let trials: Vec<_> = self.nodes.iter_mut().map(try_one).collect();

        // Each node tells the others where its bodies went.
        let mut mail = Vec::new();
        for (at, from) in self.regions.nodes().enumerate() {
            let traces = self.exporters[at].swept_paths(self.nodes[at].universe(), &trials[at]);
            mail.extend(self.others(from).iter().filter(|_| !traces.is_empty()).map(|to| Envelope {
                from,
                to,
                contents: traces.clone(),
            }));
        }
        let mut traces = self.exchange(mail)?;

        // Of two bodies whose paths cross, the one on the higher node goes to the lower.
        let mut leaving = BTreeMap::<_, Vec<(NodeId, BodyId)>>::new();
        let mut requests = BTreeMap::<_, Vec<BodyId>>::new();
        for (at, node) in self.regions.nodes().enumerate() {
            let theirs: Vec<_> =
                traces.extract_if(.., |it| it.to == node).map(|it| (it.from, it.contents)).collect();
            for claim in self.exporters[at].conflicts(self.nodes[at].universe(), &trials[at], &theirs) {
                if node > claim.node {
                    leaving.entry(node).or_default().push((claim.node, claim.ours));
                } else {
                    requests.entry((node, claim.node)).or_default().push(claim.theirs);
                }
            }
        }
        let requests = requests.into_iter().map(|((from, to), contents)| Envelope { from, to, contents });
        for Envelope { from, to, contents } in self.exchange(requests.collect())? {
            leaving.entry(to).or_default().extend(contents.into_iter().map(|body| (from, body)));
        }

        if leaving.is_empty() {
            self.nodes
                .iter_mut()
                .zip(trials)
                .for_each(|(runtime, trial)| ShardMut::of(universe_mut(runtime)).commit_step(trial));
            lap(Lap::Engine(Phase::Regroup));
            return Ok(true);
        }
        for (trial, node) in trials.into_iter().zip(self.regions.nodes()) {
            let universe = universe_mut(&mut self.nodes[usize::from(node.0)]);
            let moves = ShardMut::of(universe).roll_back(trial, leaving.remove(&node).unwrap_or_default());
            self.send_off(node, moves)?;
        }
        if self.deliver()? { Ok(false) } else { Err("two nodes disagree on who has a body".into()) }
    }

    /// Brings everything to the first node, and gives its game, which is whole again.
    pub fn gather(mut self) -> Result<GameRuntime, LockstepError> {
        self.deliver()?;
        for (at, node) in self.regions.nodes().enumerate().skip(1) {
            let universe = self.nodes[at].universe();
            let moved =
                self.exporters[at].migration_of(universe, universe.bodies().map(|it| it.id()), NodeId(0));
            let moved = Arc::new(Migration { players: universe.players().collect(), ..moved });
            let watchers = self.others(node);
            self.nodes[at].apply_cluster(ClusterInput::Depart { moved, watchers, stay_ticks: 0 })?;
            self.deliver()?;
        }
        let mut first = self.nodes.remove(0);
        let others: Vec<_> = self.nodes.iter().map(GameRuntime::universe).collect();
        first.unjournalled().state_mut().end_sharding(&others);
        Ok(first)
    }
}
