//! Letters: what one node tells another, or asks of it, that is not a parcel of bodies.
//!
//! Journals and saves hold these types, so a change to them needs a new storage format.

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_zones::shard::{Handover, NodeId, NodeSet, SharedUpdate};
use stigma_zones::versioning::Rewrite;
use stigma_zones::{Command, Holder, Packed};

use crate::backend::{BackendReply, BackendRequest, EmittedEvent, Estate, Receipts};
use crate::content::{AddedKinds, Content};
use crate::players::PlayerAction;

/// How often a letter may be forwarded: twice round the largest cluster.
pub(super) const HOPS_MAX: u8 = 128;

/// Something to do to a body or a player that another node has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RemoteOp {
    /// From `World::send`.
    Signal(Packed),
    /// From `World::apply`.
    Command(Command),
    /// From a client that has yet to follow its player, or else the player's mailbox.
    Action(PlayerAction),
    /// From `World::dismiss`, with the reason.
    Dismiss(String),
}

/// A message between shards that arrives once and in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Letter {
    /// It is forwarded from node to node until it finds its holder, or has been everywhere.
    For {
        /// The body or player that it is for.
        holder: Holder,
        /// What to do to them.
        op: RemoteOp,
        /// Where it has looked.
        route: LetterRoute,
    },
    /// The sender has had these players since this tick.
    Here(Vec<PlayerId>, u64),
    /// The sender has forgotten this player.
    Gone(PlayerId),
    /// Where every player is, as far as the sender knows. It is for a node that has been down.
    Roster(Vec<(PlayerId, PlayerLocation)>),
    /// It says nothing, and is sent each second to raise the channel's counts. A node that is restored from an old copy
    /// then shows by its lower ones.
    Watermark,
    /// A backend's request, on its way to the node that has its account.
    Request {
        /// What the backend sent.
        request: BackendRequest,
        /// The node that waits for the reply.
        asker: NodeId,
        /// How often it has been forwarded.
        hops: u8,
    },
    /// The reply to a request, with that request's ticket.
    Reply(u64, BackendReply),
    /// What `ctl apply` has added.
    Kinds(AddedKinds),
    /// All the cluster's content, for a newcomer, with the name of each spec's reaction.
    Content(Box<Content>, Vec<String>),
    /// For a new steward, from a node whose duties it takes over.
    Steward(StewardState),
    /// The old steward's components of `Holder::Node`, which commands with no account work on.
    NodeComponents(Vec<Packed>),
    /// It asks for a [`Roster`](Self::Roster).
    RosterRequest,
    /// For the steward: the timers and scheduled commands of a node that is leaving.
    Handover(Handover),
    /// The sender's game has removed a space.
    SpaceRemoved(stigma_zones::Space),
    /// The components of `Holder::Universe`, from the node that has it or has just given it up.
    Shared(SharedUpdate),
    /// For a new steward: the timers and signals of `Holder::Universe`.
    UniverseTimers(Handover),
    /// The components of `Holder::Node` of a node that leaves, for the steward to keep, or for that node again.
    Estate(Estate),
    /// For the steward: the unacknowledged events of the node with this name.
    Events(String, Vec<EmittedEvent>),
}

/// Where a letter has looked for its holder.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LetterRoute {
    pub(super) visited: NodeSet,
    pub(super) hops: u8,
    /// How many nodes had left the cluster. One that leaves forgets where its bodies went, so the search then begins again.
    pub(super) departures: u64,
}

/// Where a player was last known to be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlayerLocation {
    /// The node that has them, or that they were sent to.
    pub node: NodeId,
    /// When that was so. Of two reports the later counts.
    pub(super) tick: u64,
    /// Whether that node has said so. Otherwise they may still be on their way.
    pub(crate) is_confirmed: bool,
}

/// What a new steward needs of the old.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StewardState {
    /// Those of requests that name no account.
    pub(super) receipts: Option<Receipts>,
    pub(super) roster: Vec<(PlayerId, PlayerLocation)>,
}

impl Letter {
    /// Has `rewrite` visit each component and signal in it.
    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::For { op, .. } => op.rewrite(rewrite),
            Self::Kinds(kinds) => kinds.rewrite(rewrite),
            Self::Content(content, _) => content.specs().for_each(|spec| spec.rewrite(rewrite)),
            Self::Handover(handover) | Self::UniverseTimers(handover) => handover.rewrite(rewrite),
            Self::Shared(update) => update.rewrite(rewrite),
            Self::Estate(estate) => estate.rewrite(rewrite),
            Self::NodeComponents(components) => components.iter_mut().for_each(rewrite),
            _ => {}
        }
    }
}

impl RemoteOp {
    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::Signal(signal) => rewrite(signal),
            Self::Command(command) => command.rewrite(rewrite),
            Self::Action(_) | Self::Dismiss(_) => {}
        }
    }
}
