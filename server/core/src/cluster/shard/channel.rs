//! The reliable, ordered channel from this shard to one other: sequence numbers and a retransmission queue.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_zones::shard::Parcel;
use stigma_zones::versioning::{Rewrite, Versions};

use super::letter::Letter;

/// With this much unanswered, or this many transfers, nothing new is sent to a peer.
pub(super) const UNANSWERED_BYTES_MAX: usize = 64 << 20;

pub(super) const UNANSWERED_MAX: usize = 65_536;

/// Something that must reach another node exactly once. Those to one node are numbered from 1, and arrive in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Transfer {
    /// Bodies and players that change nodes.
    Parcel {
        /// When they left. A receiver that is further on steps them to catch up.
        tick: u64,
        /// The engine's encoding of them.
        bytes: Arc<[u8]>,
        /// How long they are to stay, even outside the receiver's region.
        stay_ticks: u64,
        /// Whether they are on their way back from a node that has refused them.
        is_returned: bool,
    },
    /// Anything else.
    Letter(Letter),
}

impl Transfer {
    pub(crate) fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Parcel { bytes, .. } => bytes.len(),
                Self::Letter(letter) => stigma_protocol::wire::encoded_bytes(letter),
            }
    }

    /// When it left, if it is a parcel.
    pub(crate) fn parcel_tick(&self) -> Option<u64> {
        if let Self::Parcel { tick, .. } = *self { Some(tick) } else { None }
    }

    pub(crate) fn parcel(&self) -> Option<Parcel> {
        if let Self::Parcel { bytes, .. } = self { Parcel::from_bytes(bytes).ok() } else { None }
    }

    fn edit_parcel(&mut self, edit: impl FnOnce(&mut Parcel)) {
        if let (Some(mut parcel), Self::Parcel { bytes, .. }) = (self.parcel(), self) {
            edit(&mut parcel);
            *bytes = parcel.to_bytes().expect("it has been encoded before").into();
        }
    }

    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::Parcel { .. } => self.edit_parcel(|it| it.rewrite(rewrite)),
            Self::Letter(letter) => letter.rewrite(rewrite),
        }
    }
}

/// Both directions of the channel to one peer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PeerChannel {
    /// How many of our transfers the peer has on its disk.
    pub(crate) answered: u64,
    /// The transfers that the peer has not answered for, oldest first.
    pub unanswered: VecDeque<Transfer>,
    /// What those take in memory. It depends on the build, so a load counts it again.
    #[serde(skip)]
    unanswered_bytes: usize,
    /// How many of the peer's transfers we have applied.
    pub(crate) accepted: u64,
    /// The components that the peer's build has in older versions than ours.
    pub(crate) versions: Versions,
}

impl PeerChannel {
    pub(crate) fn sent(&self) -> u64 {
        self.answered + self.unanswered.len() as u64
    }

    pub(crate) fn has_room(&self) -> bool {
        self.unanswered.len() < UNANSWERED_MAX && self.unanswered_bytes < UNANSWERED_BYTES_MAX
    }

    /// The number of the last parcel that has not been answered, or else 0.
    pub(crate) fn last_parcel_number(&self) -> u64 {
        let last = self.unanswered.iter().rposition(|it| it.parcel_tick().is_some());
        last.map_or(0, |at| self.answered + at as u64 + 1)
    }

    pub(super) fn send(&mut self, transfer: Transfer) {
        self.unanswered_bytes += transfer.memory_bytes();
        self.unanswered.push_back(transfer);
    }

    /// Notes in each parcel on its way that the border has closed at this tick.
    pub(super) fn overtake(&mut self, tick: u64) {
        self.unanswered.iter_mut().for_each(|it| it.edit_parcel(|parcel| parcel.overtake(tick)));
        self.recount();
    }

    /// Call it after a load or a rewrite, either of which may change the sizes.
    pub(super) fn recount(&mut self) {
        self.unanswered_bytes = self.unanswered.iter().map(Transfer::memory_bytes).sum();
    }

    /// Forgets our transfers up to this number.
    pub(super) fn settle(&mut self, answered: u64) {
        while self.answered < answered
            && let Some(transfer) = self.unanswered.pop_front()
        {
            self.answered += 1;
            self.unanswered_bytes = self.unanswered_bytes.saturating_sub(transfer.memory_bytes());
        }
    }
}
