//! Notices: what a game tells clients that is not state.

use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, PlayerId, wire};

use crate::error::Error;

/// Who is told a notice. A [`PlayerId`] or a `Vec` of them will do.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Recipients {
    /// Every player who is present.
    Everyone,
    /// Those of these who are present, once each.
    Players(Vec<PlayerId>),
    /// The players whose clients have this body, even if it has just been removed. In a
    /// [`Simulation`](crate::Simulation), that is all from whom the game does not hide it.
    Seeing(BodyId),
}

impl From<PlayerId> for Recipients {
    fn from(player: PlayerId) -> Self {
        Self::Players(vec![player])
    }
}

impl From<Vec<PlayerId>> for Recipients {
    fn from(players: Vec<PlayerId>) -> Self {
        Self::Players(players)
    }
}

/// A notice of any game, encoded, with whom it is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PackedNotice {
    pub(crate) to: Recipients,
    /// The version of the game that its bytes are in.
    pub(crate) version: u32,
    pub(crate) bytes: std::sync::Arc<[u8]>,
}

/// The notices of one tick on one node. Each process counts its batches, so that a gap or a repeat shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NoticeBatch {
    /// When the process started, in microseconds since 1970.
    pub(crate) process: u64,
    /// How many batches the process had sent before this one.
    pub(crate) count_before: u64,
    /// One more than that, unless the game gave no notices in this tick.
    pub(crate) count_after: u64,
    pub(crate) notices: Vec<PackedNotice>,
}

impl NoticeBatch {
    /// Takes the notices. What is left only gives the count, which later heartbeats repeat.
    pub(crate) fn take(&mut self) -> Self {
        let count = Self {
            process: self.process,
            count_before: self.count_after,
            count_after: self.count_after,
            notices: Vec::new(),
        };
        std::mem::replace(self, count)
    }
}

pub(crate) fn encode_within(
    value: &impl Serialize,
    what: &'static str,
    bytes_max: usize,
) -> Result<Vec<u8>, Error> {
    wire::encode_within(value, bytes_max).map_err(|source| Error::Payload { what, source })
}
