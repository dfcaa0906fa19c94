//! Sending off what must go to another node: what the engine plans, what an operator orders, and load that is shed.

use std::sync::Arc;

use stigma_protocol::{BodyId, Motion};
use stigma_zones::shard::{Migration, NodeId, NodeSet};

use super::ClusterProtocol;
use super::host::{ShardHost, shard_of};
use super::load_shedder::MoveOrder;
use crate::cluster::shard::{ClusterInput, add_players, split_move};
use crate::log::CLUSTER_LOG;

/// A move that cannot be packed is halved at most this often in a tick. It is enough to find one body among millions.
const SPLITS_MAX: usize = 24;
/// What cannot be packed is tried again after this many seconds.
const REPACK_S: u64 = 10;
/// How many of the latest handoffs operators are shown.
const HANDOFFS_KEPT: usize = 64;

/// A parcel that has left or arrived.
#[derive(Clone, Copy, Debug)]
pub struct Handoff {
    /// When it did so here.
    pub tick: u64,
    /// Its sender.
    pub from: NodeId,
    /// Its receiver.
    pub to: NodeId,
    /// How many it has.
    pub bodies: usize,
    /// The motion of one of them, to show where it crossed.
    pub motion: Motion,
}

/// Totals since this process started. The fields' names are keys of `/api/status`.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct HandoffTotals {
    /// Bodies handed to other nodes.
    pub bodies_sent: u64,
    /// Bodies taken from other nodes.
    pub bodies_received: u64,
    pub(crate) zones_received: u64,
    /// Parcels and letters that this build could not take.
    pub parcels_refused: u64,
    /// How many parcels have arrived 0 ticks late, 1, and so on. The last counts all that were later.
    pub(crate) parcels_by_late_ticks: [u64; 8],
}

impl ClusterProtocol {
    /// The peers that can be sent what must go to them: they have a region, and room in their channels. What is sent to
    /// one that is down waits there.
    pub(super) fn takers(host: &dyn ShardHost) -> NodeSet {
        let shard = shard_of(host);
        let may_take = |&node: &NodeId| {
            shard.regions.has(node)
                && shard.channel(node).has_room()
                && !shard.cluster_map.is_newcomer(node)
                && !shard.cluster_map.is_newcomer(shard.node)
        };
        shard.peers().filter(may_take).collect()
    }

    /// Those of them that are up and in step, and so can be sent anything.
    pub fn open_nodes(&self, host: &dyn ShardHost) -> NodeSet {
        let is_open = |&node: &NodeId| {
            shard_of(host).up.has(node)
                && self.peer_states[&node].is_in_step(host.universe().tick(), self.lead_ticks)
        };
        Self::takers(host).iter().filter(is_open).collect()
    }

    /// Has a body go to a node after the next step, with all that it is tied to.
    pub fn order_move(&mut self, body: BodyId, to: NodeId, stay_ticks: u64) {
        self.orders.push(MoveOrder { bodies: vec![body], to, stay_ticks });
    }

    /// Sends off all that is to go after this step.
    pub(super) fn hand_off(&mut self, host: &mut dyn ShardHost, open: NodeSet, load: f64) {
        let loads = open.iter().filter_map(|node| Some((node, self.peer_states[&node].heard?.load_percent)));
        let shed = self.shedder.consider(&self.exporter, host.universe(), load, loads);
        let orders = std::mem::take(&mut self.orders).into_iter().chain(shed);
        for MoveOrder { bodies, to, stay_ticks } in orders.filter(|it| open.has(it.to)) {
            let moved = self.exporter.migration_of(host.universe(), bodies, to);
            self.send_off(
                host,
                Vec::from_iter((!moved.bodies.is_empty()).then_some(moved)),
                open,
                stay_ticks,
            );
        }
        let moves = self.exporter.plan(host.universe(), Self::takers(host));
        self.send_off(host, moves, open, 0);
    }

    pub(super) fn send_off(
        &mut self,
        host: &mut dyn ShardHost,
        mut moves: Vec<Migration>,
        open: NodeSet,
        stay_ticks: u64,
    ) {
        self.are_queues_stale |= !moves.is_empty();
        add_players(host.universe(), host.players(), &mut moves, open);
        moves.into_iter().for_each(|moved| self.depart(host, moved, stay_ticks));
    }

    /// A move that is refused is tried in halves: it may be too large, or have one thing in it that cannot be packed.
    pub(super) fn depart(&mut self, host: &mut dyn ShardHost, moved: Migration, stay_ticks: u64) {
        let mut parts = vec![moved];
        let mut refusals = 0;
        while let Some(moved) = parts.pop_if(|it| refusals == 0 || shard_of(host).channel(it.to).has_room()) {
            let watchers = self.exporter.watchers_of(&moved);
            let moved = Arc::new(moved);
            let Err(error) =
                host.apply_cluster(ClusterInput::Depart { moved: moved.clone(), watchers, stay_ticks })
            else {
                self.exporter.release(&moved);
                if let Some(state) = self.peer_states.get_mut(&moved.to).filter(|_| !moved.near.is_empty()) {
                    state.border.note_urgent(shard_of(host).channel(moved.to).sent(), host.universe().tick());
                }
                self.totals.bodies_sent += moved.bodies.len() as u64;
                self.note_handoff(host, [shard_of(host).node, moved.to], &moved.bodies);
                continue;
            };
            refusals += 1;
            if let Some(halves) =
                (refusals < SPLITS_MAX).then(|| split_move(host.universe(), &moved)).flatten()
            {
                parts.extend(halves);
                continue;
            }
            let universe = host.universe();
            let wait_ticks = REPACK_S * u64::from(universe.settings().tick_rate.hz());
            self.exporter.keep(&moved.bodies, universe.tick() + wait_ticks);
            tracing::debug!(target: CLUSTER_LOG, %error, "something cannot be packed, and stays");
        }
    }

    pub(super) fn note_handoff(&mut self, host: &dyn ShardHost, [from, to]: [NodeId; 2], bodies: &[BodyId]) {
        let universe = host.universe();
        if let Some(motion) = bodies.iter().find_map(|&id| Some(universe.body(id)?.motion())) {
            if self.handoffs.len() == HANDOFFS_KEPT {
                self.handoffs.pop_front();
            }
            self.handoffs.push_back(Handoff {
                tick: universe.tick(),
                from,
                to,
                bodies: bodies.len(),
                motion,
            });
        }
    }
}
