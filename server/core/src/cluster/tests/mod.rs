//! A deterministic simulation: three real protocols, games and journals, on a network and disks that fail by a seed.
//!
//! `STIGMA_CASES=50` runs fifty times as many seeds, and `STIGMA_SEED` one alone.

mod calm;
mod collisions;
mod elastic;
mod game;
mod lanes;
mod queues;
mod walls;

use std::collections::{BTreeMap, VecDeque};
use std::panic::{RefUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rayon::prelude::*;
use stigma_protocol::wire::{decode_stored, encode_stored};
use stigma_protocol::{BodyId, I64Vec2, PlayerId};
use stigma_zones::Holder;
use stigma_zones::shard::{NodeId, Region, RegionMap};

use self::game::{BODIES, COINS_EACH, LAST_TRADE_TICK, Ledger, Purse, Trades, start};
use super::map::ClusterMap;
use super::protocol::{ClusterProtocol, NodeConfig, Pacing, PeerMessage, Sabotage, shard_of};
use super::shard::{DrainState, ShardState};
use crate::backend::Estates;
use crate::error::Error;
use crate::players::PlayerAction;
use crate::runtime::{GameRuntime, GameSource, MemoryStore};

const NODES: usize = 3;
const PLAYERS: [PlayerId; 2] = [PlayerId(2), PlayerId(9)];
const LEAD_TICKS: u64 = 2;
/// It is tiny, so that small scenes reach beyond it.
const MARGIN_MM: i64 = 30_000;
const STEP_MS: u64 = 10;
const TICK_MS: u64 = 50;
const FAULTS_END_MS: u64 = 3500;
const PATIENCE_MS: u64 = 30_000;

enum Delivery {
    Connection(bool),
    Bytes(Vec<u8>),
}

struct SimulatedNode {
    /// After a crash, it is what the disk holds.
    runtime: GameRuntime,
    store: MemoryStore,
    /// None while it is dead.
    protocol: Option<ClusterProtocol>,
    /// Each with the number and the incarnation of the node that it is from.
    inbox: VecDeque<((NodeId, u64), Delivery)>,
    /// Until then it does nothing, dead or paused.
    awake_ms: u64,
    tick_due_ms: u64,
    sync_due_ms: u64,
    /// How long a tick keeps it busy, and how loaded it takes itself to be.
    work_ms: u64,
    load: f64,
}

#[derive(Clone, Copy, Default)]
struct Cable {
    /// Counts connections, so that nothing of one comes out of the next.
    epoch: u64,
    is_connected: bool,
    cut_until_ms: u64,
}

/// A message on its way.
struct Packet {
    due_ms: u64,
    from: usize,
    to: usize,
    /// That of its cable when it was sent.
    epoch: u64,
    bytes: Vec<u8>,
}

struct Cluster {
    random: Pcg64,
    sabotage: Option<Sabotage>,
    now_ms: u64,
    faults_end_ms: u64,
    /// Each node's shard at every tick of a backup.
    cuts: BTreeMap<u64, Vec<ShardState>>,
    nodes: Vec<SimulatedNode>,
    cables: BTreeMap<[usize; 2], Cable>,
    on_the_way: Vec<Packet>,
    /// How likely a message is to be lost, doubled or held up.
    mischief: f64,
    /// How long every message takes.
    delay_ms: u64,
    tick_ms: u64,
    /// How many turns a node has in each `STEP_MS`, and so how fast it catches up.
    turns: u32,
    /// The longest that a sound disk takes.
    sync_ms: u64,
    /// After how much silence a node is down. It is often short, so that brief faults reach that.
    silence_max: Option<Duration>,
    margin_mm: i64,
    bodies_moved: u64,
    start: fn(GameSource) -> Result<GameRuntime, Error>,
    etcd: Option<elastic::Etcd>,
}

impl SimulatedNode {
    fn identity(&self) -> (NodeId, u64) {
        self.runtime
            .shard()
            .map_or_else(Default::default, |it| (it.node, it.cluster_map.slot(it.node).incarnation))
    }

    /// Whether a real node's mesh would take a connection from that node.
    fn admits(&self, (node, incarnation): (NodeId, u64)) -> bool {
        let shard =
            self.runtime.shard().filter(|it| self.protocol.is_some() && it.drain != DrainState::Sealed);
        shard.is_some_and(|it| {
            it.peers().any(|peer| peer == node && it.cluster_map.slot(peer).incarnation == incarnation)
        })
    }
}

fn map(margin_mm: i64) -> RegionMap {
    let region = |lo: [i64; 2], hi: [i64; 2]| Region { lo_mm: I64Vec2::from(lo), hi_mm: I64Vec2::from(hi) };
    let min = i64::MIN;
    let max = i64::MAX;
    RegionMap::new(
        vec![region([min, min], [0, max]), region([0, min], [max, 0]), region([0, 0], [max, max])],
        margin_mm,
    )
    .unwrap()
}

fn pair(one: usize, other: usize) -> [usize; 2] {
    [one.min(other), one.max(other)]
}

impl Cluster {
    fn calm(source: GameSource) -> Self {
        Self { faults_end_ms: 0, ..Self::new(start, source, &[], 0, None) }
    }

    fn new(
        start: fn(GameSource) -> Result<GameRuntime, Error>,
        source: GameSource,
        players: &[PlayerId],
        seed: u64,
        sabotage: Option<Sabotage>,
    ) -> Self {
        Self::with_margin(MARGIN_MM, start, source, players, seed, sabotage)
    }

    fn with_margin(
        margin_mm: i64,
        start: fn(GameSource) -> Result<GameRuntime, Error>,
        source: GameSource,
        players: &[PlayerId],
        seed: u64,
        sabotage: Option<Sabotage>,
    ) -> Self {
        let mut random = Pcg64::seed_from_u64(seed);
        let node = |_| {
            let mut runtime = start(source).unwrap();
            for &player in players {
                runtime
                    .apply_action(player, PlayerAction::Join { name: String::new(), account: None })
                    .unwrap();
            }
            let store = MemoryStore::new(&mut runtime);
            SimulatedNode {
                runtime,
                store,
                protocol: None,
                inbox: VecDeque::new(),
                awake_ms: 0,
                tick_due_ms: 0,
                sync_due_ms: 0,
                work_ms: 0,
                load: 0.0,
            }
        };
        let mut cluster = Self {
            mischief: [0.0, 0.02, 0.2][random.random_range(0..3)],
            delay_ms: 0,
            tick_ms: TICK_MS,
            turns: 1,
            sync_ms: 60,
            silence_max: (seed % 2 == 1).then_some(Duration::from_millis(250)),
            random,
            sabotage,
            now_ms: 0,
            faults_end_ms: FAULTS_END_MS,
            cuts: BTreeMap::new(),
            nodes: (0..NODES).map(node).collect(),
            cables: [[0, 1], [0, 2], [1, 2]].map(|ends| (ends, Cable::default())).into(),
            on_the_way: Vec::new(),
            margin_mm,
            bodies_moved: 0,
            start,
            etcd: None,
        };
        (0..NODES).for_each(|at| cluster.boot(at));
        cluster
    }

    fn is_calm(&self) -> bool {
        self.now_ms >= self.faults_end_ms
    }

    fn boot(&mut self, at: usize) {
        let SimulatedNode { runtime, store, protocol, tick_due_ms, .. } = &mut self.nodes[at];
        *store = MemoryStore::new(runtime);
        if self.now_ms > 0 {
            runtime.restart(true);
        }
        let fixed =
            ClusterMap::fixed(map(self.margin_mm), (0..NODES).map(|at| (at.to_string(), String::new())));
        let node = runtime.shard().map_or(NodeId(at as u8), |it| it.node);
        let config = NodeConfig {
            node,
            lead_ticks: LEAD_TICKS,
            balance_after_s: 1,
            margin_mm: self.margin_mm,
            ..NodeConfig::default()
        };
        protocol
            .insert(
                ClusterProtocol::new(runtime, config, self.etcd.is_none().then(|| Arc::new(fixed))).unwrap(),
            )
            .sabotage = self.sabotage;
        protocol.iter_mut().for_each(|it| it.silence_max = self.silence_max.unwrap_or(it.silence_max));
        self.etcd.iter().for_each(|etcd| etcd.tell_at_boot(runtime, protocol.as_mut().unwrap()));
        store.commit(runtime);
        store.sync();
        *tick_due_ms = self.now_ms;
    }

    fn connect(&mut self, ends: [usize; 2], is_connected: bool) {
        let cable = self.cables.get_mut(&ends).unwrap();
        cable.epoch += 1;
        cable.is_connected = is_connected;
        for [ours, theirs] in [ends, [ends[1], ends[0]]] {
            let theirs = self.nodes[theirs].identity();
            self.nodes[ours].inbox.push_back((theirs, Delivery::Connection(is_connected)));
        }
    }

    fn crash(&mut self, at: usize, until_ms: u64) {
        let node = &mut self.nodes[at];
        self.bodies_moved += node.protocol.take().map_or(0, |it| it.totals.bodies_received);
        let kept_share = if self.random.random_bool(0.5) { 0.0 } else { self.random.random() };
        node.runtime = node.store.recover(kept_share, &self.start);
        node.awake_ms = until_ms;
        (1..NODES).for_each(|other| self.connect(pair(at, (at + other) % NODES), false));
        self.nodes[at].inbox.clear();
    }

    fn make_trouble(&mut self) {
        let at = self.random.random_range(0..NODES);
        let until_ms = self.now_ms + self.random.random_range(0..2500);
        let ends = pair(at, (at + 1) % NODES);
        let until_ms = until_ms.min(self.faults_end_ms);
        // Faults are rarer on etcd, since a map changes only while all nodes are up.
        match self.random.random_range(0..if self.etcd.is_some() { 3000 } else { 400 }) {
            0..4 if self.nodes[at].protocol.is_some() => self.crash(at, until_ms.min(self.now_ms + 1000)),
            4 => self.nodes[at].awake_ms = until_ms,
            5 | 6 => self.cables.get_mut(&ends).unwrap().cut_until_ms = until_ms,
            7 | 8 => self.connect(ends, false),
            9..13 => self.nodes[at].sync_due_ms = until_ms.min(self.now_ms + 800),
            _ => {}
        }
    }

    fn carry(&mut self) {
        for (ends, cable) in self.cables.clone() {
            let are_alive =
                (0..2).all(|end| self.nodes[ends[end]].admits(self.nodes[ends[1 - end]].identity()));
            if cable.is_connected && !are_alive {
                self.connect(ends, false);
            } else if !cable.is_connected
                && are_alive
                && cable.cut_until_ms <= self.now_ms
                && self.random.random_bool(0.3)
            {
                self.connect(ends, true);
            }
        }
        for Packet { from, to, epoch, bytes, .. } in
            self.on_the_way.extract_if(.., |it| it.due_ms <= self.now_ms)
        {
            if self.cables[&pair(from, to)].epoch == epoch {
                let from = self.nodes[from].identity();
                self.nodes[to].inbox.push_back((from, Delivery::Bytes(bytes)));
            }
        }
    }

    fn send(&mut self, from: usize, to: usize, message: &PeerMessage) {
        let cable = self.cables[&pair(from, to)];
        let mischief = if self.is_calm() { 0.0 } else { self.mischief };
        // A real connection keeps its order, and the protocol relies on that for these.
        let is_vital = matches!(
            message,
            PeerMessage::Hello(_) | PeerMessage::Map(_) | PeerMessage::Ready(_) | PeerMessage::Turn(_)
        );
        let mut is_hit = || !is_vital && self.random.random_bool(mischief);
        let is_lost = is_hit();
        let is_doubled = is_hit();
        let is_held = is_hit();
        let is_cut = cable.cut_until_ms > self.now_ms && !is_vital;
        for _ in (0..=u8::from(is_doubled)).filter(|_| cable.is_connected && !is_lost && !is_cut) {
            let delay_ms = if is_held || is_doubled { self.random.random_range(0..600) } else { 0 };
            self.on_the_way.push(Packet {
                due_ms: self.now_ms + self.delay_ms + delay_ms,
                from,
                to,
                epoch: cable.epoch,
                bytes: encode_stored(message).unwrap(),
            });
        }
    }

    /// What the tick loop of a real node does.
    fn run(&mut self, at: usize) {
        let now_ms = self.now_ms;
        let now = Duration::from_millis(self.now_ms);
        let SimulatedNode {
            runtime,
            store,
            protocol: Some(protocol),
            inbox,
            awake_ms,
            tick_due_ms,
            sync_due_ms,
            work_ms,
            load,
        } = &mut self.nodes[at]
        else {
            return self.boot(at);
        };

        if *sync_due_ms <= now_ms {
            store.sync();
            *sync_due_ms = now_ms + self.random.random_range(0..self.sync_ms);
            if self.random.random_bool(0.01) {
                store.checkpoint(runtime);
            }
        }
        while let Some(((from, incarnation), delivery)) = inbox.pop_front() {
            match delivery {
                _ if shard_of(runtime)
                    .cluster_map
                    .slots
                    .get(usize::from(from.0))
                    .is_none_or(|it| it.incarnation != incarnation) => {}
                Delivery::Connection(is_open) => protocol.handle_connection(runtime, from, is_open),
                Delivery::Bytes(bytes) => {
                    let outcome = protocol.handle_message(runtime, from, decode_stored(&bytes).unwrap(), now);
                    // A real node would stop here, before the check on owners had its chance.
                    assert!(
                        outcome.is_ok() || matches!(self.sabotage, Some(Sabotage::OfferBeforeSync)),
                        "{outcome:?}"
                    );
                }
            }
        }
        protocol.note_durable(store.durable_lsn);
        let pacing = protocol.poll(runtime, now);
        let has_stepped = pacing == Pacing::Hurry || (pacing == Pacing::Steady && *tick_due_ms <= now_ms);
        if has_stepped {
            runtime.step();
            protocol.after_step(runtime, *load, now);
            if let Some(shards) = self.cuts.get_mut(&runtime.universe().tick()) {
                protocol.note_cut(runtime);
                shards.extend(runtime.shard().cloned());
            }
            runtime.discard_outputs();
            let is_expected = |fault: &Error| fault.in_full().contains("is down");
            assert_eq!(runtime.take_faults().iter().find(|it| !is_expected(it)).map(Error::in_full), None);
            *awake_ms = now_ms + *work_ms;
            *tick_due_ms = now_ms + self.tick_ms;
        }
        if protocol.needs_commit(runtime, false)
            || (has_stepped && runtime.universe().tick().is_multiple_of(2))
        {
            let lsn = store.commit(runtime);
            protocol.note_commit(runtime, lsn);
        }
        assert!(
            protocol.totals.parcels_refused == 0 || self.sabotage.is_some() || self.faults_end_ms == 0,
            "a parcel was refused"
        );
        let cluster_map = shard_of(runtime).cluster_map.clone();
        for (to, message) in protocol.take_due() {
            self.send(at, cluster_map.slot(to).name.parse().unwrap(), &message);
        }
        self.deal_with_etcd(at);
    }

    fn advance(&mut self) {
        self.now_ms += STEP_MS;
        if !self.is_calm() {
            self.make_trouble();
        }
        for at in (0..self.turns).flat_map(|_| 0..NODES) {
            self.carry();
            if self.nodes[at].awake_ms <= self.now_ms {
                self.run(at);
                self.count_owned();
            }
        }
    }

    /// How many bodies and players have an owner.
    fn count_owned(&self) -> usize {
        let holders = (1..=BODIES).map(|id| BodyId(id).into()).chain(PLAYERS.map(Holder::from));
        let is_owned = |&holder: &Holder| {
            let owners = self.nodes.iter().filter(|node| node.runtime.universe().holds(holder)).count();
            assert!(owners <= 1, "{holder} has two owners at {} ms", self.now_ms);
            owners == 1
        };
        holders.filter(is_owned).count()
    }

    fn check_nothing_is_lost(&self) {
        assert_eq!(self.count_owned(), BODIES as usize + PLAYERS.len(), "something has no owner");
        let universes = || self.nodes.iter().map(|node| node.runtime.universe());
        let purses =
            universes().flat_map(|it| it.having::<Purse>().into_iter().filter_map(|body| it.get(body)));
        assert_eq!(
            purses.map(|Purse(coins)| coins).sum::<u64>(),
            BODIES * COINS_EACH,
            "a letter was lost or doubled"
        );
        assert_eq!(universes().map(|it| it.joints().len()).sum::<usize>(), 1);
        let ledgers: Vec<Ledger> = universes().map(|it| it.get(Holder::Universe).unwrap()).collect();
        assert!(ledgers.iter().all(|it| *it == ledgers[0]), "the nodes' copies differ: {ledgers:?}");
        let trades = universes().filter_map(|it| it.get(Holder::Node)).map(|Trades(count)| count);
        assert_eq!(
            trades.sum::<u64>(),
            ledgers[0].trades,
            "a node's component or a shared change was lost or doubled"
        );
    }

    fn is_settled(&self) -> bool {
        self.nodes.iter().map(|node| node.runtime.state()).all(|state| {
            let shard = state.shard().unwrap();
            let knows = |player| {
                state.universe().holds(player) || {
                    let name = shard.directory.get(&player).map(|it| &shard.cluster_map.slot(it.node).name);
                    name.is_some_and(|name| {
                        self.nodes[name.parse::<usize>().unwrap()].runtime.universe().holds(player)
                    })
                }
            };
            shard.up.iter().count() == NODES - 1
                && shard.channels.iter().all(|channel| channel.unanswered.is_empty())
                && state.universe().tick() > LAST_TRADE_TICK
                && state.universe().waiting_signals().next().is_none()
                && PLAYERS.into_iter().all(knows)
                && state.universe().peek(Holder::Universe, |Estates(all)| all.is_empty()) != Some(false)
        })
    }
}

/// Gives how many bodies changed nodes.
fn simulate(seed: u64, sabotage: Option<Sabotage>) -> u64 {
    let mut cluster = Cluster::new(start, GameSource::BuiltIn, &PLAYERS, seed, sabotage);
    while !(cluster.is_calm() && cluster.is_settled()) {
        assert!(cluster.now_ms < PATIENCE_MS, "it never settles");
        cluster.advance();
        if sabotage.is_some() && cluster.is_calm() {
            return 0;
        }
    }
    cluster.check_nothing_is_lost();
    cluster.bodies_moved
        + cluster.nodes.iter().flat_map(|it| &it.protocol).map(|it| it.totals.bodies_received).sum::<u64>()
}

/// Gives what each seed has come to.
fn for_each_seed(count: u64, simulate: fn(u64) -> u64) -> Vec<u64> {
    for_each_seed_and(&[], count, simulate)
}

/// The same, with some `rare` seeds too, whose scenes or faults the first `count` lack.
fn for_each_seed_and(rare: &[u64], count: u64, simulate: fn(u64) -> u64) -> Vec<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let all = (0..count * number("STIGMA_CASES").unwrap_or(1)).chain(rare.iter().copied());
    let seeds = number("STIGMA_SEED").map_or_else(|| all.collect(), |seed| vec![seed]);
    let outcomes: Vec<_> =
        seeds.into_par_iter().map(|seed| catch_unwind(|| simulate(seed)).map_err(|_| seed)).collect();
    let failed: Vec<_> = outcomes.iter().filter_map(|it| it.err()).collect();
    assert!(failed.is_empty(), "failed with these values of STIGMA_SEED: {failed:?}");
    outcomes.into_iter().flatten().collect()
}

/// Whether a check fails with these words, for any of a hundred seeds.
fn is_caught(words: &str, simulate: impl Fn(u64) -> u64 + RefUnwindSafe) -> bool {
    let mut panics = (0..100).filter_map(|seed| catch_unwind(|| simulate(seed)).err());
    panics.any(|panic| panic.downcast_ref::<String>().is_some_and(|it| it.contains(words)))
}

#[test]
fn no_body_ever_has_two_owners_and_once_faults_stop_each_has_one() {
    let outcomes = for_each_seed(200, |seed| simulate(seed, None));
    let moved: u64 = outcomes.iter().sum();
    println!("{moved} bodies changed nodes in {} runs", outcomes.len());
    assert!(moved > 20 * outcomes.len() as u64);
}

#[test]
fn a_node_that_does_not_wait_for_its_disk_is_caught() {
    for (sabotage, refusal) in
        [(Sabotage::OfferBeforeSync, "two owners"), (Sabotage::AnswerBeforeSync, "is older than")]
    {
        assert!(is_caught(refusal, |seed| simulate(seed, Some(sabotage))), "{sabotage:?}");
    }
}
