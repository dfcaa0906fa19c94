//! The same faults, while nodes drain and join again by a charter that each hears of late.

use super::*;
use crate::cluster::ledger;
use crate::game::{Petition, Standing, Wish, player_id};

const FAULTS_END_MS: u64 = 20_000;
const ACCOUNTS: u64 = 40;

pub(super) struct Etcd {
    charter: Arc<Charter>,
    /// Until when each node cannot reach it.
    cut_until_ms: [u64; NODES],
}

impl Etcd {
    /// A node that has only a fixed map cannot start without it.
    pub(super) fn tell_at_boot(&self, host: &mut dyn Host, courier: &mut Courier) {
        if ledger(host).charter.is_fixed() {
            courier.handle_charter(host, &self.charter).unwrap();
        }
    }
}

impl Cluster {
    pub(super) fn deal_with_etcd(&mut self, at: usize) {
        let (is_calm, Some(etcd), Node { host, courier: Some(courier), .. }) =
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
        if self.random.random_bool(0.3) && courier.wish(&**host).revision > etcd.charter.revision {
            etcd.charter =
                serde_json::from_slice(&serde_json::to_vec(courier.wish(&**host)).unwrap()).unwrap();
            assert!(etcd.charter.is_sound());
        }
        if self.random.random_bool(0.2) {
            courier.handle_charter(&mut **host, &etcd.charter).unwrap();
        }
        if !is_calm && self.random.random_bool(0.004) {
            let _ = courier.drain(&**host);
        }
        if !is_calm && ledger(&**host).parting != Parting::Sealed && self.random.random_bool(0.05) {
            let account = Some((self.now_ms * ACCOUNTS / FAULTS_END_MS).to_string());
            host.petition(Petition {
                ticket: 0,
                key: "key".into(),
                account,
                wish: Wish::Command("0".into()),
            });
        }
        if courier.has_left(&**host) && self.random.random_bool(0.02) {
            assert!(host.stage().is_bare());
            let (mut next, mut fresh) = (etcd.charter.next(), (self.start)(Source::BuiltIn).unwrap());
            let node = next.enrol(&at.to_string(), "", 0).unwrap();
            etcd.charter = Arc::new(next);
            fresh.stage_mut().enlist(node, etcd.charter.clone(), Some(host.stage())).unwrap();
            self.nodes[at].host = fresh;
            self.nodes[at].inbox.clear();
            self.boot(at);
        }
    }

    fn check_accounts(&self) {
        for account in 0..ACCOUNTS {
            let player = player_id(Some(&account.to_string()), &[]);
            let holders = self.nodes.iter().filter(|node| node.host.stage().universe.holds(player));
            assert!(holders.count() <= 1, "account {account} has two records at {} ms", self.now_ms);
        }
    }
}

/// Gives how many nodes have left.
fn simulate(seed: u64) -> u64 {
    let mut cluster = Cluster::new(game::start_long, Source::BuiltIn, &PLAYERS, seed, None);
    let first = cluster.nodes[0].host.stage().first_charter("0", "", 0, map().margin_mm()).unwrap();
    cluster.etcd = Some(Etcd { charter: Arc::new(first), cut_until_ms: [0; NODES] });
    cluster.faults_end_ms = FAULTS_END_MS;
    (0..NODES).for_each(|at| cluster.boot(at));
    loop {
        assert!(cluster.now_ms < FAULTS_END_MS + PATIENCE_MS, "it never settles");
        cluster.advance();
        cluster.check_accounts();
        let charter = &cluster.etcd.as_ref().unwrap().charter;
        let serving = charter.nodes_where(|slot| slot.standing == Standing::Serving);
        if cluster.is_calm()
            && serving.iter().filter(|&it| charter.map.has(it)).count() == NODES
            && cluster.is_settled()
        {
            cluster.check_nothing_is_lost();
            return charter.departures;
        }
    }
}

#[test]
fn nothing_is_lost_or_doubled_while_nodes_drain_and_join_through_faults() {
    let departures = for_each_seed(40, simulate);
    println!("{} nodes left in {} runs", departures.iter().sum::<u64>(), departures.len());
    assert!(departures.iter().sum::<u64>() >= departures.len() as u64);
}
