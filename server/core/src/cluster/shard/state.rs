//! What a node of a cluster has sent to the others, and has had from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, I64Vec2, PlayerId};
use stigma_zones::query::Filter;
use stigma_zones::shard::{NodeId, NodeSet, RegionMap, ShardMut};
use stigma_zones::versioning::Rewrite;
use stigma_zones::{Holder, Universe};

use super::channel::{PeerChannel, Transfer, UNANSWERED_BYTES_MAX, UNANSWERED_MAX};
use super::letter::PlayerLocation;
use crate::backend::DurableSignals;
use crate::cluster::map::ClusterMap;
use crate::error::Error;

/// For how many ticks a letter can follow a body that has left.
const FORWARDING_TICKS: u64 = 1024;

/// A node's part of a cluster, besides its universe. It is saved with that, and changes only by journalled inputs.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShardState {
    /// This node's number.
    pub node: NodeId,
    /// The newest map that it has.
    pub cluster_map: Arc<ClusterMap>,
    /// The regions in force. They are an earlier map's until the newest one's tick has come.
    pub regions: RegionMap,
    /// It tells this universe from any other. In a fixed cluster it is a digest of the whole universe as it was shared
    /// out.
    pub origin: u64,
    /// The peers that are up.
    pub up: NodeSet,
    /// One for each slot of the map.
    pub channels: Vec<PeerChannel>,
    /// Where the players are whom other nodes have.
    pub directory: BTreeMap<PlayerId, PlayerLocation>,
    /// Where the bodies have gone that have lately left, so that letters can follow them.
    pub(super) forwarding: BTreeMap<BodyId, Departure>,
    /// Parcels that neither end could take, and letters that this build cannot read. They are tried again at each start.
    pub stranded: Vec<Transfer>,
    /// For a new steward: the nodes that have yet to hand over their receipts and rosters.
    pub(crate) handovers_due: NodeSet,
    /// False for a newcomer, until the cluster's content has replaced that of its own scenario.
    pub(crate) has_content: bool,
    /// How far it has come in leaving.
    pub drain: DrainState,
}

/// Where a body went, and when.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Departure {
    pub(super) to: NodeId,
    pub(super) tick: u64,
}

/// How far a node has come in leaving its cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum DrainState {
    /// It can still stay.
    #[default]
    NotBegun,
    /// It has given its timers to the steward, and must go.
    HandedOver,
    /// It has nothing, waits for no answer, and takes nothing more.
    Sealed,
}

impl ShardState {
    pub(super) fn new(node: NodeId, cluster_map: Arc<ClusterMap>, origin: u64) -> Self {
        Self {
            channels: vec![PeerChannel::default(); cluster_map.slots.len()],
            node,
            regions: cluster_map.regions.clone(),
            cluster_map,
            origin,
            up: NodeSet::default(),
            directory: BTreeMap::new(),
            forwarding: BTreeMap::new(),
            stranded: Vec::new(),
            handovers_due: NodeSet::default(),
            has_content: true,
            drain: DrainState::NotBegun,
        }
    }

    /// Whether it can be used safely: each node that it names has a slot and a channel.
    pub fn is_sound(&self) -> bool {
        let named = self.directory.values().map(|it| it.node).chain(self.forwarding.values().map(|it| it.to));
        let owners = self.regions.nodes().filter(|&node| self.regions.has(node));
        self.cluster_map.is_sound()
            && self.channels.len() == self.cluster_map.slots.len()
            && self.cluster_map.members().has(self.node)
            && self.up.iter().all(|node| self.has_peer(node))
            && named.chain(owners).all(|node| usize::from(node.0) < self.channels.len())
    }

    pub(super) fn name(&self) -> &str {
        &self.cluster_map.slot(self.node).name
    }

    /// The other members of the cluster.
    pub fn peers(&self) -> impl Iterator<Item = NodeId> + use<> {
        let ours = self.node;
        self.cluster_map.members().iter().filter(move |&node| node != ours)
    }

    /// Has `rewrite` visit each component and signal in the transfers that it holds.
    pub(crate) fn rewrite(&mut self, rewrite: Rewrite) {
        self.stranded.iter_mut().for_each(|it| it.rewrite(rewrite));
        self.channels.iter_mut().flat_map(|it| &mut it.unanswered).for_each(|it| it.rewrite(rewrite));
        self.recount();
    }

    pub(crate) fn recount(&mut self) {
        self.channels.iter_mut().for_each(PeerChannel::recount);
    }

    /// Whether it has the receipts and the directory that it needs to run a request. Until a node of a fixed cluster
    /// has met another, it may be an empty stand-in for one whose disk is lost.
    pub(crate) fn can_run_requests(&self) -> bool {
        if self.cluster_map.is_fixed() {
            return self.channels.len() == 1 || self.channels.iter().any(|it| it.accepted > 0);
        }
        self.handovers_due.is_empty()
    }

    pub(super) fn has_peer(&self, node: NodeId) -> bool {
        node != self.node && self.cluster_map.slots.get(usize::from(node.0)).is_some_and(|it| it.is_member())
    }

    /// Whether two shards could be of one moment: the other has accepted all that this one has had answered, and
    /// nothing that this one has not sent.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let ours = self.channel(other.node);
        let accepted = other.channel(self.node).accepted;
        self.origin == other.origin
            && self.cluster_map.keeps(other.node, &other.cluster_map)
            && (ours.answered..=ours.sent()).contains(&accepted)
    }

    /// The bodies that have left this shard for another of the same moment, and have not got there.
    pub fn bodies_bound_for(&self, other: &Self) -> Vec<BodyId> {
        let ours = self.channel(other.node);
        let taken = other.channel(self.node).accepted.saturating_sub(ours.answered);
        let parcels = ours.unanswered.iter().skip(taken as usize).filter_map(Transfer::parcel);
        parcels.flat_map(|it| Vec::from_iter(it.bodies())).collect()
    }

    /// Whether there is room to strand another transfer, without which none is accepted.
    pub(crate) fn can_accept(&self) -> bool {
        self.stranded.len() < UNANSWERED_MAX
            && self.stranded.iter().map(Transfer::memory_bytes).sum::<usize>() < UNANSWERED_BYTES_MAX
    }

    /// The channel to a node.
    pub fn channel(&self, node: NodeId) -> &PeerChannel {
        &self.channels[usize::from(node.0)]
    }

    pub(super) fn channel_mut(&mut self, node: NodeId) -> &mut PeerChannel {
        &mut self.channels[usize::from(node.0)]
    }

    /// Whether a node is this one, or a peer that is up.
    pub fn is_up(&self, node: NodeId) -> bool {
        node == self.node || self.up.has(node)
    }

    /// Puts the map's regions in force when their tick has come, and forgets old departures. Call it at the start of
    /// each tick.
    pub(super) fn begin_tick(&mut self, tick: u64) {
        if self.cluster_map.regions_tick <= tick && self.regions != self.cluster_map.regions {
            self.regions = self.cluster_map.regions.clone();
        }
        if tick.is_multiple_of(FORWARDING_TICKS / 4) {
            self.forwarding.retain(|_, left| tick < left.tick + FORWARDING_TICKS);
        }
    }

    /// Whether this node has `Holder::Universe`. A new steward does once it has heard from the old.
    pub(super) fn has_universe(&self) -> bool {
        self.cluster_map.steward() == self.node && self.handovers_due.is_empty()
    }

    /// The next node on the way to the one that has it. An old steward sends back what it is sent, behind its handover.
    pub(super) fn towards_universe(&self) -> Option<NodeId> {
        Some(self.cluster_map.steward()).filter(|&it| it != self.node).or(self.handovers_due.iter().next())
    }

    /// Tells the engine what it does not save.
    pub(crate) fn tell_standing(&self, universe: &mut Universe) {
        ShardMut::of(universe).set_standing(&self.regions, self.up, self.has_universe());
    }

    /// Whether a holder that this node lacks may be another node's.
    pub(crate) fn may_be_elsewhere(&self, universe: &Universe, holder: Holder) -> bool {
        !universe.holds(holder)
            && match holder {
                Holder::Player(player) => self.directory.contains_key(&player),
                _ => true,
            }
    }

    /// Refuses a place that belongs to a node which is down, unless something of ours is there already.
    pub(crate) fn check_reach(&self, universe: &Universe, position_mm: I64Vec2) -> Result<(), Error> {
        if self.is_up(self.regions.owner(position_mm)) {
            return Ok(());
        }
        let margin_mm = self.regions.margin_mm();
        let near = universe.nearest(position_mm, margin_mm, 16, Filter::new().partial()).unwrap_or_default();
        let is_beside = self.regions.region(self.node).grown(margin_mm).has(position_mm);
        if is_beside || near.iter().any(|hit| universe.holds(hit.body)) {
            Ok(())
        } else {
            Err(Error::RegionDown)
        }
    }

    /// Whether the node has no bodies and no players, and nothing waits for its disk or for another build.
    pub(crate) fn is_bare(&self, universe: &Universe) -> bool {
        universe.stats().bodies == 0
            && universe.players().next().is_none()
            && !DurableSignals::any_due(universe, u64::MAX)
            && self.stranded.is_empty()
    }

    /// Keeps the newer of two reports.
    pub(super) fn locate(&mut self, player: PlayerId, new: PlayerLocation) {
        let is_newer = |old: &PlayerLocation| (old.tick, old.is_confirmed) < (new.tick, new.is_confirmed);
        if self.has_peer(new.node) && self.directory.get(&player).is_none_or(is_newer) {
            self.directory.insert(player, new);
        }
    }
}
