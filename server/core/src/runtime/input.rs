//! All that a game takes from outside.

use stigma_protocol::PlayerId;
use stigma_zones::Phase;

use crate::backend::BackendRequest;
use crate::cluster::ClusterInput;
use crate::journal::JournalEntry;
use crate::players::PlayerAction;
use crate::state::HookCall;

/// One thing from outside. With the first state, the list of these decides a whole run.
pub enum RuntimeInput<'a> {
    /// Advance by one tick, on the current rayon pool. The function is told as each part of the step ends.
    Step(&'a mut dyn FnMut(Lap)),
    /// A player has done something.
    Player(PlayerId, PlayerAction),
    /// The backend or an operator has sent a request.
    Backend(BackendRequest),
    /// The cluster protocol changes the shard.
    Cluster(ClusterInput),
    /// Every tick before this one is on the disk.
    Durable(u64),
    /// A server has gone on from its store.
    Restart {
        /// Whether the server before it had not stopped cleanly.
        was_cut_short: bool,
    },
    /// An operator wants the next such call of a hook left out.
    Skip(HookCall),
}

/// A point in a step, for a caller that has a clock and wants to know where the time goes.
#[derive(Clone, Copy, Debug)]
pub enum Lap {
    /// The step begins.
    Start,
    /// A phase of the engine has ended.
    Engine(Phase),
    /// A run of the game's hooks has ended.
    Game,
}

impl RuntimeInput<'_> {
    pub(super) fn to_entry(&self) -> JournalEntry {
        match self {
            Self::Step(_) => JournalEntry::Step,
            Self::Player(player, action) => JournalEntry::Player(*player, action.clone()),
            Self::Backend(request) => JournalEntry::Backend(request.clone()),
            Self::Cluster(input) => JournalEntry::Cluster(input.clone()),
            Self::Durable(tick) => JournalEntry::Durable(*tick),
            &Self::Restart { was_cut_short } => JournalEntry::Restart { was_cut_short },
            Self::Skip(call) => JournalEntry::Skip(call.clone()),
        }
    }
}
