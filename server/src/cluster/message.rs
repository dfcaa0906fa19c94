//! What nodes say to each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::Discovery;
use stigma_zones::share::Ghosts;
use stigma_zones::{Layouts, Versions};

use super::planner::Survey;
use crate::game::{Charter, Consignment, NoticeBatch};

/// Any change to these types or what they hold needs a new number. A build then offers both, so that nodes can be
/// upgraded one by one.
pub(super) const ALPN: &[u8] = b"stigma-cluster/2";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    Hello(Box<Hello>),
    Beat(Beat),
    /// Its number and all before it are on the sender's disk. It may come any number of times.
    Offer(u64, Consignment),
    /// That many offers are on the disk of the node that they were made to.
    Answer(u64),
    /// How players reach the sender.
    Door(Discovery),
    /// It comes before all that the sender does by it, so no node is ever handed anything from a later map than its own.
    Charter(Arc<Charter>),
    Survey(Survey),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(super) game: String,
    pub(super) origin: u64,
    pub(super) charter: Arc<Charter>,
    pub(super) counts: Counts,
    /// Those of its game, and of its components.
    pub(super) game_version: u32,
    pub(super) versions: Versions,
    pub(super) layouts: Layouts,
    /// Where operators reach it.
    pub(super) url: String,
}

/// One node's account with another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Counts {
    pub(super) sent: u64,
    pub(super) answered: u64,
    pub(super) accepted: u64,
}

impl Counts {
    /// Whether the node that has these has lost what the other has seen of it.
    pub(super) fn are_behind(&self, other: &Self) -> bool {
        self.sent < other.accepted || self.accepted < other.answered
    }
}

/// Sent after each step, and now and then while waiting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Beat {
    pub(super) tick: u64,
    /// The share of its time that its ticks take.
    pub(super) load_percent: u16,
    /// What its last census came to.
    pub(super) work: u64,
    /// The series of ghost reports that it wants. A new number asks for everything afresh.
    pub(super) wanted_series: Option<u64>,
    /// With its series, and its place in that.
    pub(super) ghosts: Option<((u64, u64), Arc<Ghosts>)>,
    pub(super) notices: NoticeBatch,
}
