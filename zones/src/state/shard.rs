//! What a universe keeps if it is one node's shard of a larger one.

use std::collections::BTreeSet;

use stigma_protocol::BodyId;

use crate::base::NodeId;
use crate::physics::toi::GhostHit;

/// It is empty in a whole universe.
#[derive(Default)]
pub(crate) struct ShardStatus {
    node: Option<NodeId>,
    /// The ghosts that lack a component, because only another build can read it.
    unreadable: BTreeSet<BodyId>,
    /// The bodies that reached a ghost in the last step, or wait to be joined to one.
    ghost_hits: Vec<GhostHit>,
}

impl ShardStatus {
    /// The node whose shard the universe is.
    #[inline]
    pub(crate) fn node(&self) -> Option<NodeId> {
        self.node
    }

    pub(crate) fn set_node(&mut self, node: Option<NodeId>) {
        self.node = node;
    }

    #[inline]
    pub(crate) fn unreadable(&self) -> &BTreeSet<BodyId> {
        &self.unreadable
    }

    pub(crate) fn set_unreadable(&mut self, id: BodyId, is_unreadable: bool) {
        _ = if is_unreadable { self.unreadable.insert(id) } else { self.unreadable.remove(&id) };
    }

    pub(crate) fn ghost_hits(&self) -> &[GhostHit] {
        &self.ghost_hits
    }

    pub(crate) fn set_ghost_hits(&mut self, hits: Vec<GhostHit>) {
        self.ghost_hits = hits;
    }
}
