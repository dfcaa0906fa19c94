//! What the protocol needs of the game that it serves.

use std::collections::BTreeMap;

use stigma_zones::Universe;
use stigma_zones::shard::{GhostExporter, GhostUpdate, NodeId, NodeSet, RegionMap};

use crate::backend::Outbox;
use crate::cluster::shard::{Arrived, ClusterInput, ShardState};
use crate::error::Error;
use crate::players::{Dialects, GameId, Players};

/// A running game, as the protocol sees it. The only change that it offers is a journalled [`ClusterInput`].
pub trait ShardHost {
    /// The game's name and version.
    fn game(&self) -> GameId;
    /// This node's bodies, and its ghosts of others'.
    fn universe(&self) -> &Universe;
    /// None, while the universe is whole.
    fn shard(&self) -> Option<&ShardState>;
    /// The players whom this node has.
    fn players(&self) -> &Players;
    /// The versions of the game that this build speaks.
    fn dialects(&self) -> &Dialects;
    /// The events for its backend.
    fn outbox(&self) -> &Outbox;
    /// Journals an input and applies it. It gives the parcel that has arrived by it, if one has.
    fn apply_cluster(&mut self, input: ClusterInput) -> Result<Option<Arrived>, Error>;
    /// Begins to track which bodies other nodes need ghosts of. That is no part of the state.
    fn start_exports(&mut self, regions: RegionMap, horizon_ticks: u64) -> GhostExporter;
    /// What has changed in each listener's ghosts since the last call.
    fn export_ghosts(
        &mut self,
        exporter: &mut GhostExporter,
        listeners: NodeSet,
    ) -> BTreeMap<NodeId, GhostUpdate>;
}

/// The shard of a game that is known to be one.
///
/// # Panics
///
/// If its universe is whole.
pub fn shard_of(host: &dyn ShardHost) -> &ShardState {
    host.shard().expect("a node of a cluster has a shard")
}

/// The name of a node of a shard's cluster.
pub fn node_name(host: &dyn ShardHost, node: NodeId) -> &str {
    &shard_of(host).cluster_map.slot(node).name
}
