//! What nodes say to each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::Discovery;
use stigma_zones::shard::{GhostUpdate, SightCell, Want};
use stigma_zones::versioning::{Layouts, Versions};

use crate::cluster::map::ClusterMap;
use crate::cluster::planner::WorkSurvey;
use crate::cluster::shard::Transfer;
use crate::players::NoticeBatch;

/// The version of the protocol between nodes. Any change to the messages or what they hold needs a new number. A build
/// then offers both, so that nodes can be upgraded one by one.
pub const CLUSTER_ALPN: &[u8] = b"stigma-cluster/2";

/// What one node says to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PeerMessage {
    /// The first on each connection.
    Hello(Box<PeerHello>),
    /// After each step, and now and then while waiting.
    Heartbeat(Heartbeat),
    /// A transfer with its number. It and all before it are on the sender's disk. It may come any number of times.
    Offer(u64, Transfer),
    /// A cumulative acknowledgement: this many of the receiver's offers are on the sender's disk.
    Answer(u64),
    /// How players reach the sender.
    Discovery(Discovery),
    /// A new map. It comes before all that the sender does by it, so no node is handed anything by a later map than
    /// its own.
    Map(Arc<ClusterMap>),
    /// For the steward.
    WorkSurvey(WorkSurvey),
    /// Whether the sender is ready for the border between the two to be open. On a new connection it is not.
    Ready(bool),
    /// The token that two nodes which are ready pass to and fro, to open their border.
    Turn(Turn),
}

/// The end of one node's turn in opening a border. It follows that node's word of its ghosts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub(super) number: u8,
    /// Where the sender's game time stands.
    pub(super) tick: u64,
    /// The receiver takes all transfers up to this one, before it ends its own turn.
    pub(super) last_parcel_number: u64,
    pub(super) is_last: bool,
}

/// What two nodes compare before they take each other for peers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeerHello {
    pub(super) game: String,
    pub(super) origin: u64,
    pub(super) cluster_map: Arc<ClusterMap>,
    pub(super) counts: ChannelCounts,
    pub(super) game_version: u32,
    /// The version of each of its components.
    pub(super) versions: Versions,
    pub(super) layouts: Layouts,
    /// Where operators reach it.
    pub(super) url: String,
}

/// How many transfers have passed each way on one channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ChannelCounts {
    pub(super) sent: u64,
    pub(super) answered: u64,
    pub(super) accepted: u64,
}

impl ChannelCounts {
    /// Whether the node that has these has lost what the other has seen of it.
    pub(super) fn are_behind(&self, other: &Self) -> bool {
        self.sent < other.accepted || self.accepted < other.answered
    }
}

/// Where a ghost report belongs. The first of a series is complete, and each later one is a delta.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct ReportNumber {
    pub(super) series: u64,
    pub(super) index: u64,
}

/// What has changed in the receiver's ghosts, and the cells in which it then has all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct GhostReport {
    pub(super) update: Arc<GhostUpdate>,
    pub(super) granted: Vec<SightCell>,
}

/// A node's progress, with what has changed near its borders.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub(super) tick: u64,
    /// The share of its time that its ticks take.
    pub(super) load_percent: u16,
    /// What its last survey came to.
    pub(super) work: u64,
    /// The series of ghost reports that it wants. A higher number asks for everything afresh.
    pub(super) series: u64,
    pub(super) wants_ghosts: bool,
    /// How many transfers it has ready for the receiver, answered ones included.
    pub(super) transfers: u64,
    /// The number of its next ghost report to the receiver, which shows a gap at once. If there is one here, it is that.
    pub(super) report_number: Option<ReportNumber>,
    pub(super) ghosts: Option<GhostReport>,
    /// What it wants ghosts of beyond its margin.
    pub(super) wants: Vec<Want>,
    /// The time on its own clock, and the last that it has heard from the receiver's, moved on to now.
    pub(super) sent_us: u64,
    pub(super) echo_us: Option<u64>,
    pub(super) notices: NoticeBatch,
}

impl Heartbeat {
    /// Whether it says no more than that its node has stepped, and how ghosts now move.
    pub(super) fn is_routine(&self) -> bool {
        self.notices.notices.is_empty()
            && self.wants.is_empty()
            && self.ghosts.as_ref().is_none_or(|it| it.granted.is_empty() && it.update.is_only_motion())
    }
}
