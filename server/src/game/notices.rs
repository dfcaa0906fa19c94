//! What a game tells clients that is not state.

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{self, NOTICE_BYTES_MAX};
use stigma_protocol::{BodyId, PlayerId};

use super::{Error, Game, World};

const NOTICES_MAX: usize = 65_536;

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Notice {
    pub(crate) to: Recipients,
    /// That of the game, which its bytes are in.
    pub(crate) version: u32,
    pub(crate) bytes: std::sync::Arc<[u8]>,
}

/// The notices of one tick on one node. Each process counts its batches, so that a gap or a repeat shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct NoticeBatch {
    /// When the process started, in microseconds since 1970.
    pub(crate) process: u64,
    /// How many batches it had told before this, and with it. With no notices at all, those are equal.
    pub(crate) counts: [u64; 2],
    pub(crate) notices: Vec<Notice>,
}

impl NoticeBatch {
    /// Leaves a batch that only gives the count.
    pub(crate) fn take(&mut self) -> Self {
        let count = Self { process: self.process, counts: [self.counts[1]; 2], notices: Vec::new() };
        std::mem::replace(self, count)
    }
}

/// # Notices
impl<G: Game> World<G> {
    /// Tells clients something that is not state: a blast, a line of chat. It arrives once and in
    /// order at each who keeps their seat, through lost connections and handoffs.
    ///
    /// Notices count against each client's budget, and one that falls 1 MiB behind is cut off and told that it
    /// has missed some. So limit
    /// how much any player can have others told.
    pub fn tell(&mut self, to: impl Into<Recipients>, notice: &G::Notice) -> Result<(), Error> {
        let bytes = encode_within(notice, "notice", NOTICE_BYTES_MAX)?;
        if self.stage.notices.len() == NOTICES_MAX {
            return Err(Error::TooManyNotices);
        }
        let mut to = to.into();
        if let Recipients::Players(players) = &mut to {
            players.sort_unstable();
            players.dedup();
        }
        self.stage.notices.push(Notice { to, version: G::VERSION, bytes: bytes.into() });
        Ok(())
    }
}

pub(super) fn encode_within(
    value: &impl Serialize,
    what: &'static str,
    bytes_max: usize,
) -> Result<Vec<u8>, Error> {
    wire::encode_within(value, bytes_max).map_err(|source| Error::Payload { what, source })
}
