//! How a game becomes a shard, and how it reaches its shard once it is one. On a whole universe most of this does
//! nothing.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use stigma_protocol::wire::encode_stored;
use stigma_protocol::{I64Vec2, PlayerId};
use stigma_zones::shard::{NodeId, Region, RegionMap, Shard, ShardMut};
use stigma_zones::{Holder, Universe};
use xxhash_rust::xxh3::xxh3_64;

use super::GameState;
use crate::backend::{Backend, Estate, Receipts};
use crate::cluster::{
    ClusterInput, ClusterMap, Letter, LetterRoute, MemberState, Received, RemoteOp, ShardEditor, ShardState,
};
use crate::error::Error;

impl GameState {
    pub(super) fn shard_mut(&mut self) -> Option<ShardEditor<'_>> {
        let Self { shard, universe, players, content, backend, .. } = self;
        Some(ShardEditor { shard: shard.as_mut()?, universe, players, content, backend })
    }

    /// A whole universe takes only the map that makes it a shard.
    pub(crate) fn apply_cluster(&mut self, input: ClusterInput) -> Result<Received, Error> {
        if let Some(mut shard) = self.shard_mut() {
            let received = shard.apply(input);
            self.note_standing();
            return received;
        }
        match input {
            ClusterInput::Map(node, cluster_map)
                if cluster_map.is_sound() && cluster_map.members().has(node) =>
            {
                let origin = if cluster_map.is_fixed() { self.origin() } else { cluster_map.origin };
                self.shard = Some(ShardState::cut_out(
                    &mut self.universe,
                    &mut self.players,
                    node,
                    cluster_map,
                    origin,
                ));
                self.note_standing();
                Ok(Received::Nothing)
            }
            _ => Err(Error::Cluster("this universe is no node's share".into())),
        }
    }

    /// Tells the engine what it does not save: the map, who is up, and who has the universe's components.
    pub(super) fn note_standing(&mut self) {
        self.shard.iter().for_each(|shard| shard.tell_standing(&mut self.universe));
    }

    /// Sends the other nodes what has changed of the universe's components.
    pub(crate) fn share_changes(&mut self) {
        if let Some(mut shard) = self.shard_mut() {
            shard.share_changes();
        }
    }

    /// Takes what the game has left of an estate.
    pub(crate) fn settle_estate(&mut self, estate: Estate) -> Result<(), Error> {
        self.shard_mut().map_or(Ok(()), |mut shard| shard.settle_estate(estate))
    }

    /// Whether a holder that this node lacks may be another node's.
    pub(crate) fn may_be_elsewhere(&self, holder: Holder) -> bool {
        self.shard().is_some_and(|shard| shard.may_be_elsewhere(&self.universe, holder))
    }

    /// Refuses a place that belongs to a node which is down, unless something of ours is there already.
    pub(crate) fn check_reach(&self, position_mm: I64Vec2) -> Result<(), Error> {
        self.shard().map_or(Ok(()), |shard| shard.check_reach(&self.universe, position_mm))
    }

    /// Lets a body be given to a player whom another node has.
    pub(crate) fn know_owner(&mut self, owner: Option<PlayerId>) {
        if let Some(mut shard) = self.shard_mut() {
            shard.know_owner(owner);
        }
    }

    /// Sends an operation to whichever node has `holder`.
    pub(crate) fn post(&mut self, holder: Holder, op: RemoteOp) -> Result<(), Error> {
        self.letters_digest =
            xxh3_64(&encode_stored(&(self.letters_digest, holder, &op)).unwrap_or_default());
        self.shard_mut().map_or(Ok(()), |mut shard| shard.forward(holder, op, LetterRoute::default()))
    }

    /// Sends the recoil that this node's bodies have given to ghosts to their owners.
    pub(crate) fn send_recoils(&mut self) {
        let Some(shard) = &self.shard else { return };
        // Recoil adds up on the ghost while its owner is down, and so fills no channel.
        let open = shard.up.iter().filter(|&node| shard.channel(node).has_room()).collect();
        for (body, command) in ShardMut::of(&mut self.universe).take_recoils(open) {
            self.post(body.into(), RemoteOp::Command(command)).ok();
        }
    }

    pub(super) fn announce(&mut self, letter: &Letter) {
        if let Some(mut shard) = self.shard_mut() {
            shard.announce(letter);
        }
    }

    pub(super) fn announce_here(&mut self, player: PlayerId) {
        if let Some(mut shard) = self.shard_mut() {
            shard.announce_here(&[player]);
        }
    }

    /// A digest of the whole universe and its content, on which all nodes of a fixed cluster agree.
    fn origin(&self) -> u64 {
        xxh3_64(
            &encode_stored(&(self.universe.hash(), self.universe.settings(), &self.content))
                .unwrap_or_default(),
        )
    }

    /// A digest of the `[universe]` settings, which every node of a cluster must share.
    ///
    /// Maps in etcd keep it, so a setting that is added later may count only where it is not at its default.
    pub fn physics(&self) -> u64 {
        let it = self.universe.settings();
        let values = (
            it.tick_rate.hz(),
            it.seed,
            it.immovable_tier_gap,
            it.immovable_mass_ratio,
            it.gravity_cutoff_m_s2,
        );
        xxh3_64(&encode_stored(&values).unwrap_or_default())
    }

    /// The first map to put in etcd: that of a fixed cluster's shard, or else of one node with this whole universe.
    pub fn first_cluster_map(
        &self,
        name: &str,
        address: &str,
        epoch: u64,
        margin_mm: i64,
    ) -> Result<ClusterMap, Error> {
        let cluster_map = match &self.shard {
            Some(shard) => ClusterMap { origin: shard.origin, ..shard.cluster_map.next() },
            None => {
                let mut alone = ClusterMap::fixed(
                    RegionMap::new(vec![Region::ALL], margin_mm)?,
                    [(name.into(), address.into())],
                );
                // It counts as joining until its store is written, so that it can still begin again.
                alone.slots[0].state = MemberState::Joining;
                alone.slots[0].epoch = epoch;
                // Random, since one scenario may begin many clusters.
                let origin = RandomState::new().hash_one(self.origin());
                ClusterMap { origin, regions_tick: self.universe.tick(), ..alone.next() }
            }
        };
        Ok(ClusterMap { steward: Some(NodeId(0)), physics: self.physics(), ..cluster_map })
    }

    /// Makes a game that has just begun a newcomer's empty shard. `former` is the shard with which it has left before.
    pub(crate) fn enlist(
        &mut self,
        node: NodeId,
        cluster_map: Arc<ClusterMap>,
        former: Option<&Self>,
    ) -> Result<(), Error> {
        self.universe = Shard::of(&self.universe).emptied(
            node,
            cluster_map.regions_tick,
            cluster_map.slot(node).last_ids,
        )?;
        self.universe.remove::<Receipts>(Holder::Node);
        self.discard_outputs();
        self.players.clear_present();
        self.backend = Backend::new(former.map(|it| it.outbox().clone()).unwrap_or_default());
        former.map(|it| ShardMut::of(&mut self.universe).copy_node_components(&it.universe)).transpose()?;
        self.shard = Some(ShardState::of_newcomer(node, cluster_map));
        self.note_standing();
        Ok(())
    }

    /// Makes the shard that has been handed every body whole again.
    pub(crate) fn end_sharding(&mut self, others: &[&Universe]) {
        ShardMut::of(&mut self.universe).make_whole(others);
        self.shard = None;
    }
}
