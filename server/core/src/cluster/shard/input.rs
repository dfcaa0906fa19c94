//! All that the cluster protocol does to a shard.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_zones::shard::{Arrival, GhostUpdate, Migration, NodeId, NodeSet, SightCell};
use stigma_zones::versioning::Versions;

use super::channel::Transfer;
use crate::backend::{BackendRequest, EmittedEvent, Estate};
use crate::cluster::map::ClusterMap;
use crate::players::PlayerAction;

/// One change to a shard. Journals hold these, so a change to them needs a new storage format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ClusterInput {
    /// A whole universe becomes this node's shard, or a shard gets another map.
    Map(NodeId, Arc<ClusterMap>),
    /// A peer has come up, or gone down.
    Up(NodeId, bool),
    /// A peer's next report of its ghosts.
    Ghosts(NodeId, Arc<GhostUpdate>),
    /// Bodies and players leave the universe, and become a parcel in the channel to their node.
    Depart {
        /// What goes, and where.
        moved: Arc<Migration>,
        /// The nodes that have ghosts of it.
        watchers: NodeSet,
        /// How long it is to stay there, even outside that node's region.
        stay_ticks: u64,
    },
    /// The next transfer in a peer's channel to this node.
    Accept(NodeId, Transfer),
    /// This many of our transfers are on that peer's disk, and can be forgotten.
    Answered(NodeId, u64),
    /// The first stranded transfer is tried again.
    RetryStranded,
    /// The components that a peer's build has in older versions than ours.
    PeerVersions(NodeId, Versions),
    /// A newcomer, which has nothing to step, goes straight to its cluster's tick.
    JumpToTick(u64),
    /// A draining node has no bodies left, and hands over its timers. It comes again if more has arrived since.
    HandOver,
    /// A draining node takes nothing more.
    Seal,
    /// A peer has sent ghosts of all that it has in these cells.
    Granted(NodeId, Vec<SightCell>),
    /// A draining node gives the steward events that its backend has not acknowledged.
    HandOverEvents(Vec<EmittedEvent>),
    /// Parcels can no longer pass promptly between this node and a peer, which was last heard of at this tick.
    Closed(NodeId, u64),
    /// They can again.
    Opened(NodeId),
}

impl ClusterInput {
    /// What it holds on the heap.
    pub(crate) fn heap_bytes(&self) -> usize {
        match self {
            Self::Ghosts(_, ghosts) => ghosts.memory_bytes(),
            Self::Depart { moved, .. } => 8 * (moved.bodies.len() + moved.near.len()),
            Self::Accept(_, transfer) => transfer.memory_bytes(),
            Self::HandOverEvents(events) => events.iter().map(EmittedEvent::memory_bytes).sum(),
            _ => 0,
        }
    }

    /// The other node that it concerns.
    pub(super) fn peer(&self) -> Option<NodeId> {
        match self {
            Self::Up(node, _)
            | Self::Closed(node, _)
            | Self::Opened(node)
            | Self::Ghosts(node, _)
            | Self::Granted(node, _)
            | Self::Accept(node, _)
            | Self::PeerVersions(node, _)
            | Self::Answered(node, _) => Some(*node),
            Self::Depart { moved, .. } => Some(moved.to),
            _ => None,
        }
    }
}

/// A parcel that has become part of this node's universe.
pub struct Arrived {
    pub(crate) arrival: Arrival,
    /// How long it is to stay, even outside this node's region.
    pub(crate) stay_ticks: u64,
}

/// What an input has brought that is for others to act on.
pub(crate) enum Received {
    Nothing,
    /// For the protocol, which must now export its ghosts.
    Parcel(Arrived),
    /// For the game's hooks.
    Action(PlayerId, PlayerAction),
    /// For the game's hooks, with the node that waits for the reply.
    Request(BackendRequest, NodeId),
    /// For the game's hooks, which may take from it before it is kept.
    Estate(Estate),
}
