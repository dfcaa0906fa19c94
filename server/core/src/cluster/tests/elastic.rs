//! The same faults, while nodes drain and join again by a map that each hears of late.

use super::*;
use crate::backend::{BackendRequest, RequestBody};
use crate::cluster::map::MemberState;
use crate::players::player_id;

const FAULTS_END_MS: u64 = 20_000;
const ACCOUNTS: u64 = 40;

pub(super) struct Etcd {
    cluster_map: Arc<ClusterMap>,
    /// Until when each node cannot reach it.
    cut_until_ms: [u64; NODES],
}

impl Etcd {
    /// A node that has only a fixed map cannot start without etcd.
    pub(super) fn tell_at_boot(&self, runtime: &mut GameRuntime, protocol: &mut ClusterProtocol) {
        if shard_of(runtime).cluster_map.is_fixed() {
            protocol.handle_cluster_map(runtime, &self.cluster_map).unwrap();
        }
    }
}

impl Cluster {
    pub(super) fn deal_with_etcd(&mut self, at: usize) {
        let (is_calm, Some(etcd), SimulatedNode { runtime, protocol: Some(protocol), .. }) =
            (self.is_calm(), &mut self.etcd, &mut self.nodes[at])
        else {
            return;
        };
        if !is_calm && self.random.random_bool(0.002) {
            etcd.cut_until_ms[at] = self.now_ms + self.random.random_range(0..1500);
        }
        if self.now_ms < etcd.cut_until_ms[at] {
            return;
        }
        if self.random.random_bool(0.3) && protocol.proposal(runtime).revision > etcd.cluster_map.revision {
            etcd.cluster_map =
                serde_json::from_slice(&serde_json::to_vec(protocol.proposal(runtime)).unwrap()).unwrap();
            assert!(etcd.cluster_map.is_sound());
        }
        if self.random.random_bool(0.2) {
            protocol.handle_cluster_map(runtime, &etcd.cluster_map).unwrap();
        }
        if !is_calm && self.random.random_bool(0.004) {
            let _ = protocol.drain(runtime);
        }
        if !is_calm && shard_of(runtime).drain != DrainState::Sealed && self.random.random_bool(0.05) {
            let account = Some((self.now_ms * ACCOUNTS / FAULTS_END_MS).to_string());
            runtime.apply_request(BackendRequest {
                ticket: 0,
                key: "key".into(),
                account,
                body: RequestBody::Command("0".into()),
            });
        }
        if protocol.has_left(runtime) && self.random.random_bool(0.02) {
            assert!(shard_of(runtime).is_bare(runtime.universe()));
            let mut next = etcd.cluster_map.next();
            let mut fresh = (self.start)(GameSource::BuiltIn).unwrap();
            let node = next.enrol(&at.to_string(), "", 0).unwrap();
            etcd.cluster_map = Arc::new(next);
            fresh.enlist(node, etcd.cluster_map.clone(), Some(runtime.state())).unwrap();
            self.nodes[at].runtime = fresh;
            self.nodes[at].inbox.clear();
            self.boot(at);
        }
    }

    fn check_accounts(&self) {
        for account in 0..ACCOUNTS {
            let player = player_id(Some(&account.to_string()), &[]);
            let holders = self.nodes.iter().filter(|node| node.runtime.universe().holds(player));
            assert!(holders.count() <= 1, "account {account} has two records at {} ms", self.now_ms);
        }
    }
}

/// Gives how many nodes have left.
fn simulate(seed: u64) -> u64 {
    let mut cluster = Cluster::new(game::start_long, GameSource::BuiltIn, &PLAYERS, seed, None);
    let first = cluster.nodes[0].runtime.state().first_cluster_map("0", "", 0, MARGIN_MM).unwrap();
    cluster.etcd = Some(Etcd { cluster_map: Arc::new(first), cut_until_ms: [0; NODES] });
    cluster.faults_end_ms = FAULTS_END_MS;
    (0..NODES).for_each(|at| cluster.boot(at));
    loop {
        assert!(cluster.now_ms < FAULTS_END_MS + PATIENCE_MS, "it never settles");
        cluster.advance();
        cluster.check_accounts();
        let cluster_map = &cluster.etcd.as_ref().unwrap().cluster_map;
        let serving = cluster_map.nodes_where(|slot| slot.state == MemberState::Serving);
        if cluster.is_calm()
            && serving.iter().filter(|&it| cluster_map.regions.has(it)).count() == NODES
            && cluster.is_settled()
        {
            cluster.check_nothing_is_lost();
            return cluster_map.departures;
        }
    }
}

#[test]
fn nothing_is_lost_or_doubled_while_nodes_drain_and_join_through_faults() {
    let departures = for_each_seed(40, simulate);
    println!("{} nodes left in {} runs", departures.iter().sum::<u64>(), departures.len());
    assert!(departures.iter().sum::<u64>() >= departures.len() as u64);
}
