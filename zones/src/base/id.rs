//! The ids that the engine gives out or is given, besides those of the protocol.

use std::fmt;

use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, PlayerId};

/// A zone's identity, never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ZoneId(pub u64);

/// A node's place in the map.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u8);

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What components, timers and random numbers belong to. A [`BodyId`] or a [`PlayerId`] will do
/// wherever one is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Holder {
    /// The universe itself, for state with no body or player, such as a scoreboard.
    Node,
    /// A player, whatever bodies they have.
    Player(PlayerId),
    /// A body.
    Body(BodyId),
    /// The universe as a whole. In a cluster one node has it, and every node can read its components.
    Universe,
}

impl Holder {
    pub(crate) fn words(self) -> [u64; 2] {
        match self {
            Self::Node => [0, 0],
            Self::Player(player) => [1, player.0],
            Self::Body(body) => [2, body.0],
            Self::Universe => [3, 0],
        }
    }
}

impl From<BodyId> for Holder {
    fn from(body: BodyId) -> Self {
        Self::Body(body)
    }
}

impl From<PlayerId> for Holder {
    fn from(player: PlayerId) -> Self {
        Self::Player(player)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node => f.write_str("the node"),
            Self::Player(player) => write!(f, "player {player}"),
            Self::Body(body) => write!(f, "body {body}"),
            Self::Universe => f.write_str("the universe"),
        }
    }
}

/// The last id that a universe has given out, of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct IdCounters {
    pub body: u64,
    pub zone: u64,
    pub joint: u64,
}

impl IdCounters {
    /// Combines each counter with the same one of `other`.
    pub(crate) fn zip_with(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            body: combine(self.body, other.body),
            zone: combine(self.zone, other.zone),
            joint: combine(self.joint, other.joint),
        }
    }
}

/// Whether a counter that stands at `last_id` has yet to give out `id`. Other nodes' ids are much farther off.
pub(crate) fn is_to_come(id: u64, last_id: u64) -> bool {
    id.checked_sub(last_id).is_some_and(|ahead| (1..=1 << 32).contains(&ahead))
}
