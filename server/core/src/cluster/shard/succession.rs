//! What a shard does when nodes come and go, itself among them.

use std::sync::Arc;

use stigma_zones::Holder;
use stigma_zones::shard::{Handover, NodeId, ShardMut};

use super::ShardEditor;
use super::channel::{PeerChannel, Transfer};
use super::letter::{Letter, StewardState};
use super::state::{DrainState, ShardState};
use crate::cluster::map::{ClusterMap, MemberState};
use crate::error::{Error, storage_error};

/// The refusal to go on from a copy of this node's store that is too old.
fn outdated(why: String) -> Error {
    let help =
        "put its own newest files back. After restoring every node, delete the cluster's keys from etcd";
    storage_error(why, help)
}

impl ShardState {
    /// The empty shard of a node that joins a running cluster. It is sent the cluster's content later.
    pub(crate) fn of_newcomer(node: NodeId, cluster_map: Arc<ClusterMap>) -> Self {
        let origin = cluster_map.origin;
        Self { has_content: false, ..Self::new(node, cluster_map, origin) }
    }

    /// The refusal of settings that make this shard another node, or one of more or fewer.
    pub(super) fn wrong_node(&self) -> Error {
        let node = self.node.0 + 1;
        let count = self.channels.len();
        Error::Cluster(format!("the stored universe is the share of node {node} of {count}"))
    }

    /// How many of our transfers a node had accepted when it left. None, if this shard is too old to know of them all.
    fn accepted_by(&self, node: NodeId, cluster_map: &ClusterMap) -> Option<u64> {
        let slot = cluster_map.slots.get(usize::from(node.0))?;
        let channel = self.channel(node);
        match &slot.state {
            // Nothing that is sent to or by a newcomer needs to arrive.
            _ if self.cluster_map.is_newcomer(self.node) => Some(channel.sent()),
            MemberState::Gone(accepted) if slot.incarnation == self.cluster_map.slot(node).incarnation => {
                Some(accepted.get(usize::from(self.node.0)).copied().unwrap_or(0))
                    .filter(|&it| it <= channel.sent())
            }
            _ => None,
        }
    }

    /// Refuses a map that cannot follow from this shard's own.
    pub(crate) fn check_successor(&self, cluster_map: &ClusterMap) -> Result<(), Error> {
        if !cluster_map.is_sound()
            || cluster_map.slots.len() < self.cluster_map.slots.len() && !cluster_map.is_fixed()
        {
            return Err(Error::Cluster("the cluster's map is malformed".into()));
        }
        if cluster_map.is_fixed()
            && (!self.cluster_map.is_fixed() || cluster_map.slots.len() != self.channels.len())
        {
            return Err(if self.cluster_map.is_fixed() {
                self.wrong_node()
            } else {
                Error::Cluster(
                    "the stored universe is a share of a cluster on etcd, and needs [cluster.etcd]".into(),
                )
            });
        }
        if !cluster_map.keeps(self.node, &self.cluster_map) {
            if self.cluster_map.is_newcomer(self.node) {
                let why = "this node has been struck off, since it took too long to join".into();
                return Err(storage_error(
                    why,
                    "see that it and the others reach each other, and start it again",
                ));
            }
            return Err(outdated("this node's universe is from before it left the cluster".into()));
        }
        let mut gone = self.peers().filter(|&node| !cluster_map.keeps(node, &self.cluster_map));
        gone.find(|&node| self.accepted_by(node, cluster_map).is_none()).map_or(Ok(()), |node| {
            let name = &self.cluster_map.slot(node).name;
            Err(outdated(format!(
                "this node's universe is older than what the node {name} had seen of it when it left"
            )))
        })
    }

    /// The next map after `cluster_map`, with this node gone. Call it once the shard is sealed.
    pub fn without_self(
        &self,
        cluster_map: &ClusterMap,
        last_ids: stigma_zones::shard::LastIds,
    ) -> ClusterMap {
        let mut next = cluster_map.next();
        let accepted = |(channel, number): (&PeerChannel, u8)| {
            if cluster_map.keeps(NodeId(number), &self.cluster_map) { channel.accepted } else { 0 }
        };
        next.release(self.node, self.channels.iter().zip(0..).map(accepted).collect());
        next.slot_mut(self.node).last_ids = last_ids;
        next
    }

    /// Closes the channel to a node that has gone. It gives the transfers that it never accepted and that must still
    /// arrive somewhere.
    fn close_channel(&mut self, node: NodeId, accepted: u64) -> impl Iterator<Item = Transfer> + use<> {
        let mut channel = std::mem::take(self.channel_mut(node));
        channel.settle(accepted);
        let taken_back = channel.unanswered.into_iter().filter_map(|mut transfer| {
            match &mut transfer {
                Transfer::Parcel { is_returned, .. } => *is_returned = true,
                Transfer::Letter(
                    Letter::For { .. }
                    | Letter::Request { .. }
                    | Letter::Handover(_)
                    | Letter::UniverseTimers(_)
                    | Letter::Estate(_)
                    | Letter::Events(..),
                ) => {}
                Transfer::Letter(_) => return None,
            }
            Some(transfer)
        });
        self.up.set(node, false);
        self.forwarding.retain(|_, it| it.to != node);
        // It has told us where its own players went. Those who never reached it are on their way back to their
        // senders.
        self.directory.retain(|_, it| it.node != node || !it.is_confirmed);
        taken_back
    }
}

impl ShardEditor<'_> {
    /// Takes the next map.
    pub(super) fn follow(&mut self, cluster_map: Arc<ClusterMap>) -> Result<(), Error> {
        let shard = &mut *self.shard;
        shard.check_successor(&cluster_map)?;
        let mut taken_back = Vec::new();
        for node in shard.peers() {
            if let Some(accepted) =
                shard.accepted_by(node, &cluster_map).filter(|_| !cluster_map.keeps(node, &shard.cluster_map))
            {
                taken_back.extend(shard.close_channel(node, accepted));
                ShardMut::of(self.universe).on_node_left(node);
            }
        }
        // These are the next to be retried. Parcels go first, since a letter may be for a body in any of them.
        taken_back.sort_by_key(|it| matches!(it, Transfer::Letter(_)));
        shard.stranded.splice(..0, taken_back);
        shard.channels.resize_with(cluster_map.slots.len(), PeerChannel::default);
        let old = std::mem::replace(&mut shard.cluster_map, cluster_map.clone());
        shard.begin_tick(self.universe.tick());
        if old.homes() != cluster_map.homes() {
            self.change_steward(&old);
        }
        Ok(())
    }

    /// The new steward waits to hear from each node that made accounts' records under the `old` map.
    fn change_steward(&mut self, old: &ClusterMap) {
        let node = self.shard.node;
        let steward = self.shard.cluster_map.steward();
        if node == steward {
            self.shard.handovers_due = old.homes().iter().filter(|&it| it != node).collect();
            self.shard.up.iter().for_each(|newcomer| self.send_content(newcomer));
        } else if old.homes().has(node) {
            if old.steward() == node {
                let components = ShardMut::of(self.universe).take_node_components();
                self.send_letter(steward, Letter::NodeComponents(components));
                self.share_all(steward);
            }
            let state = StewardState { receipts: self.universe.remove(Holder::Node), roster: self.roster() };
            self.send_letter(steward, Letter::Steward(state));
            let timers = ShardMut::of(self.universe).take_timers(Holder::Universe);
            self.send_letter(steward, Letter::UniverseTimers(timers));
        }
    }

    pub(super) fn take_stewardship(
        &mut self,
        from: NodeId,
        StewardState { receipts, roster }: StewardState,
    ) -> Result<(), Error> {
        self.locate_all(roster);
        self.shard.handovers_due.set(from, false);
        if self.shard.has_universe() {
            self.shard.up.iter().for_each(|node| self.share_all(node));
        }
        // Its roster may name players who have been forgotten since.
        self.announce(&Letter::RosterRequest);
        Ok(receipts.map_or(Ok(()), |it| self.universe.insert(Holder::Node, it))?)
    }

    /// For a draining node: tells every node where its players have gone, and gives the steward its timers and
    /// its components.
    pub(super) fn hand_over(&mut self) {
        self.shard.drain = DrainState::HandedOver;
        self.shard.peers().for_each(|node| self.send_roster(node));
        self.leave_estate();
        let handover = ShardMut::of(self.universe).hand_over();
        self.send_letter(self.shard.cluster_map.steward(), Letter::Handover(handover));
    }

    /// A node that has handed over its own timers passes these on too.
    pub(super) fn take_handover(&mut self, handover: Handover) -> Result<(), Error> {
        if self.shard.drain != DrainState::NotBegun {
            self.send_letter(self.shard.cluster_map.steward(), Letter::Handover(handover));
            return Ok(());
        }
        Ok(ShardMut::of(self.universe).take_over(Holder::Node, handover)?)
    }
}
