//! What a journal records: all that a game took from outside, and checks of its state.

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;

use crate::backend::{BackendRequest, EmittedEvent};
use crate::cluster::ClusterInput;
use crate::players::PlayerAction;
use crate::state::HookCall;

/// One record of a journal. The order of the variants is part of the storage format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum JournalEntry {
    /// The game advanced by one tick.
    Step,
    /// A player did something.
    Player(PlayerId, PlayerAction),
    /// The game was told that every tick before this one is on the disk.
    Durable(u64),
    /// A server went on from here.
    Restart {
        /// Whether the server before it had not stopped cleanly.
        was_cut_short: bool,
    },
    /// A check: the hash of the whole state here.
    Hash(u64),
    /// A weaker check, which only format 1 has. It is not compared.
    Pulse(u64),
    /// The server stopped cleanly.
    Stop,
    /// The cluster protocol changed the shard.
    Cluster(ClusterInput),
    /// The backend or an operator sent a request.
    Backend(BackendRequest),
    /// What the entry before this one made the game emit.
    Emitted(Vec<EmittedEvent>),
    /// An operator had a call of a hook left out.
    Skip(HookCall),
    /// A check: a digest of all that has changed since the last of these. One ends each batch.
    Changes(u64),
}

impl JournalEntry {
    /// Whether a replay has anything to do for it.
    pub fn changes_state(&self) -> bool {
        !matches!(self, Self::Hash(_) | Self::Pulse(_) | Self::Changes(_) | Self::Stop)
    }

    /// Whether a replay compares the state with it.
    pub fn is_check(&self) -> bool {
        matches!(self, Self::Hash(_) | Self::Changes(_))
    }

    /// The game's tick after it, if that was `tick` before.
    pub fn tick_after(&self, tick: u64) -> u64 {
        match self {
            Self::Step => tick + 1,
            Self::Cluster(ClusterInput::JumpToTick(tick)) => *tick,
            _ => tick,
        }
    }

    /// About how much memory it takes, to bound what waits for the disk.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Player(_, action) => action.heap_bytes(),
                Self::Cluster(input) => input.heap_bytes(),
                Self::Backend(request) => request.bytes().len(),
                Self::Emitted(all) => all.iter().map(EmittedEvent::memory_bytes).sum(),
                _ => 0,
            }
    }
}
