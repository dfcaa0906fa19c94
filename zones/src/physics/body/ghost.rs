//! What marks a body as a ghost: a read-only copy of another node's body.

use serde::{Deserialize, Serialize};

use crate::base::NodeId;

/// Whether a body is this node's own, or a copy of another node's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Residency {
    Own,
    Ghost,
    /// A ghost from beyond a closed border, whose body comes to meet nothing.
    OrphanedGhost,
}

/// The hecs component of a ghost.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Ghost {
    /// The node that owned the body when it was last heard of.
    pub node: NodeId,
    pub heard_tick: u64,
    /// The logarithm of the number of bodies in its zone on that node.
    pub zone_size_log2: u8,
}
