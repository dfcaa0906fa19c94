//! All that a game takes from outside. With a save, a list of entries decides a whole run.
//!
//! Journals hold these types, so a change to them needs a new storage format.

use serde::{Deserialize, Serialize};
use stigma_protocol::{Helm, PlayerId};

/// What a player does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Happening {
    Join {
        name: String,
        account: Option<String>,
    },
    Leave,
    Input {
        helm: Helm,
        own: Vec<u8>,
        lag_ticks: u64,
    },
    Message(Vec<u8>),
    /// Another client has taken their seat.
    Client {
        /// A digest of the secret by which it resumes.
        key: u64,
        /// That of the game.
        version: u32,
    },
    /// These two are a client's. They may come by two ways at a handoff, and the game has each number once.
    NumberedInput {
        number: u64,
        helm: Helm,
        own: Vec<u8>,
        lag_ticks: u64,
    },
    NumberedMessage {
        number: u64,
        bytes: Vec<u8>,
    },
    /// The notices that wait for their client, on their way to another node or to the next process.
    Mailbox(Vec<u8>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Entry {
    Step,
    Happening(PlayerId, Happening),
    /// The game was told that this tick is on the disk.
    Durable(u64),
    /// A server went on from here.
    Restart {
        was_cut_short: bool,
    },
    /// The state hash here.
    Hash(u64),
    /// A weaker check, which only format 1 has. It is not compared.
    Pulse(u64),
    /// The server stopped cleanly.
    Stop,
    Crossing(super::Crossing),
    Petition(super::Petition),
    /// What the entry before it made the game emit.
    Emitted(Vec<super::Emitted>),
    Skip(super::Call),
    /// A digest of all that has changed since the last of these. One ends each batch.
    Changes(u64),
}

impl Entry {
    pub(crate) fn changes_state(&self) -> bool {
        !matches!(self, Self::Hash(_) | Self::Pulse(_) | Self::Changes(_) | Self::Stop)
    }

    pub(crate) fn is_check(&self) -> bool {
        matches!(self, Self::Hash(_) | Self::Changes(_))
    }

    /// The tick that it leads to from `tick`.
    pub(crate) fn tick_after(&self, tick: u64) -> u64 {
        match self {
            Self::Step => tick + 1,
            Self::Crossing(super::Crossing::Leap(tick)) => *tick,
            _ => tick,
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Happening(
                    _,
                    Happening::Input { own: bytes, .. }
                    | Happening::Message(bytes)
                    | Happening::NumberedInput { own: bytes, .. }
                    | Happening::NumberedMessage { bytes, .. }
                    | Happening::Mailbox(bytes),
                ) => bytes.len(),
                Self::Happening(_, Happening::Join { name, account }) => {
                    name.len() + account.as_ref().map_or(0, String::len)
                }
                Self::Crossing(crossing) => crossing.memory_bytes(),
                Self::Petition(petition) => petition.bytes().len(),
                Self::Emitted(all) => all.iter().map(super::Emitted::memory_bytes).sum(),
                _ => 0,
            }
    }
}
