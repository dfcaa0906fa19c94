//! What a player does to a game.

use serde::{Deserialize, Serialize};
use stigma_protocol::Helm;

/// What a player does. Journals hold these, so a change to them needs a new storage format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PlayerAction {
    /// They come in.
    Join {
        /// What they are called.
        name: String,
        /// None for a guest.
        account: Option<String>,
    },
    /// They go.
    Leave,
    /// Their controls are set by the server or a simulation, and not by a client.
    Input {
        /// The standard controls.
        helm: Helm,
        /// The game's own, encoded. No bytes stand for the default.
        own: Vec<u8>,
        /// How old the player's view of the world was.
        lag_ticks: u64,
    },
    /// A message of the game's own type, encoded, from a simulation or from another node.
    Message(Vec<u8>),
    /// Another client has taken their seat.
    Client {
        /// A digest of the secret by which it resumes.
        key: u64,
        /// The version of the game that it speaks.
        version: u32,
    },
    /// A client's [`Input`](Self::Input). During a handoff one may come by two ways, so a number that the game has had
    /// is dropped.
    NumberedInput {
        /// It rises with each of the player's inputs.
        number: u64,
        /// The standard controls.
        helm: Helm,
        /// The game's own, encoded.
        own: Vec<u8>,
        /// How old the client's view of the world was.
        lag_ticks: u64,
    },
    /// A client's [`Message`](Self::Message). Its number goes into the state, so that a resumed client does not repeat
    /// it.
    NumberedMessage {
        /// It counts the player's messages from 1.
        number: u64,
        /// The message, encoded.
        bytes: Vec<u8>,
    },
    /// The notices that wait for their client, on their way to another node or to the next process.
    Mailbox(Vec<u8>),
}

impl PlayerAction {
    /// What it holds on the heap.
    pub(crate) fn heap_bytes(&self) -> usize {
        match self {
            Self::Input { own: bytes, .. }
            | Self::Message(bytes)
            | Self::NumberedInput { own: bytes, .. }
            | Self::NumberedMessage { bytes, .. }
            | Self::Mailbox(bytes) => bytes.len(),
            Self::Join { name, account } => name.len() + account.as_ref().map_or(0, String::len),
            Self::Leave | Self::Client { .. } => 0,
        }
    }
}
