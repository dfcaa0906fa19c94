//! What a backend or an operator asks for, and the reply.
//!
//! Each request has one *holder*: the account that it names, or else the steward. It runs on the node that has that
//! holder. Journals hold these types, so a change to them needs a new storage format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_zones::Holder;

use crate::players::player_id;

/// Something to be done once, however often it is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackendRequest {
    /// The node that was asked matches the reply to the request by this.
    pub ticket: u64,
    /// Its idempotency key.
    pub key: String,
    /// The account that it is for, if any.
    pub account: Option<String>,
    /// What is asked.
    pub body: RequestBody,
}

/// What a request asks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RequestBody {
    /// One of the game's own commands, in JSON.
    Command(Arc<str>),
    /// Content to add: a scenario's name and bytes.
    Content(String, Arc<[u8]>),
}

/// What a request has come to. Only one that is settled leaves a receipt, and the others can be sent again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum BackendReply {
    /// It has been run, now or before.
    Settled {
        /// When.
        tick: u64,
        /// Whether this reply comes from its receipt.
        is_repeat: bool,
        /// What the game made of it.
        outcome: CommandOutcome,
    },
    /// It could not be read, for this reason.
    Mistaken(String),
    /// Its key has been used for another request.
    KeyReused,
    /// Its holder has no room for another receipt.
    NoRoom,
    /// A node that it needs is down.
    NodeDown,
}

/// What the game made of a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CommandOutcome {
    /// It succeeded, with this answer in JSON.
    Done(String),
    /// The hook returned this error, and had changed nothing.
    Refused(String),
    /// The hook returned this error after it had changed something, which stays changed.
    HalfDone(String),
}

impl CommandOutcome {
    pub(super) fn text(&self) -> &str {
        let (Self::Done(text) | Self::Refused(text) | Self::HalfDone(text)) = self;
        text
    }
}

impl std::fmt::Display for BackendReply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Settled { outcome, .. } => outcome.text().trim_end(),
            Self::Mistaken(text) => text.trim_end(),
            Self::KeyReused => "this key has been used for something else",
            Self::NoRoom => "the receipts of the last day fill the room for them; try again later",
            Self::NodeDown => "a node that this needs is down; try again with the same key",
        })
    }
}

impl BackendRequest {
    pub(crate) fn player(&self) -> Option<PlayerId> {
        self.account.as_deref().map(|account| player_id(Some(account), &[]))
    }

    pub(super) fn holder(&self) -> Holder {
        self.player().map_or(Holder::Node, Holder::Player)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.body {
            RequestBody::Command(json) => json.as_bytes(),
            RequestBody::Content(_, bytes) => bytes,
        }
    }
}
