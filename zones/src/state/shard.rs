//! What a universe keeps if it is one node's shard of a larger one.

use std::collections::{BTreeMap, BTreeSet};

use glam::I64Vec2;
use stigma_protocol::BodyId;

use super::coverage::Coverage;
use super::reservations::Reservations;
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
    pub coverage: Coverage,
    pub reservations: Reservations,
    /// The reserved places of late bodies that a wall has swept on. They count until the border has opened.
    pub swept_from_mm: BTreeMap<BodyId, I64Vec2>,
    /// Whether another node has [`Holder::Universe`](crate::Holder::Universe). It follows from the map, and is not saved.
    is_universe_remote: bool,
    /// The kinds of that holder's components whose changes the other nodes have not been sent.
    shared_changes: BTreeSet<usize>,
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

    #[inline]
    pub(crate) fn is_universe_remote(&self) -> bool {
        self.is_universe_remote
    }

    pub(crate) fn set_universe_remote(&mut self, is_remote: bool) {
        self.is_universe_remote = is_remote;
    }

    pub(crate) fn note_shared_change(&mut self, kind: usize) {
        if self.node.is_some() && !self.is_universe_remote {
            self.shared_changes.insert(kind);
        }
    }

    pub(crate) fn take_shared_changes(&mut self) -> BTreeSet<usize> {
        std::mem::take(&mut self.shared_changes)
    }

    pub(crate) fn ghost_hits(&self) -> &[GhostHit] {
        &self.ghost_hits
    }

    pub(crate) fn set_ghost_hits(&mut self, hits: Vec<GhostHit>) {
        self.ghost_hits = hits;
    }
}
