//! A node's durable part of the cluster protocol: its [`ShardState`], and each change to it.
//!
//! All of it is deterministic, and runs again in a replay. `ShardEditor::apply` takes each [`ClusterInput`]:
//!
//! | file | job |
//! |---|---|
//! | `handoff.rs` | packs bodies into a parcel, and unpacks one |
//! | `mail.rs` | sends, forwards and opens letters |
//! | `shared.rs` | keeps every node's copy of the universe's components |
//! | `estates.rs` | hands on the components and events of a node that drains |
//! | `succession.rs` | follows a new map, when nodes come and go or the steward changes |
//!
//! # Invariants
//!
//! - Each body is in exactly one place: a node's universe, a parcel that its receiver has not accepted, or a node's
//!   stranded transfers.
//! - Nothing is dropped because a build cannot read it. A parcel goes back to its sender, and a letter is stranded
//!   until a later build starts.

mod channel;
mod estates;
mod handoff;
mod input;
mod letter;
mod mail;
mod shared;
mod state;
mod succession;

use stigma_zones::Universe;
use stigma_zones::shard::{NodeId, Shard, ShardMut};

pub use self::channel::{PeerChannel, Transfer};
pub(crate) use self::handoff::{add_players, moves_of_the_shipless, split_move};
pub(crate) use self::input::Received;
pub use self::input::{Arrived, ClusterInput};
pub use self::letter::{Letter, LetterRoute, PlayerLocation, RemoteOp, StewardState};
pub use self::state::{DrainState, ShardState};
use crate::backend::Backend;
use crate::content::Content;
use crate::error::Error;
use crate::players::Players;

/// How often orphans and estates are looked over.
const UPKEEP_TICKS: u64 = 16;

/// A shard's state, with the other parts of the game that a change to it reaches.
pub(crate) struct ShardEditor<'a> {
    pub(crate) shard: &'a mut ShardState,
    pub(crate) universe: &'a mut Universe,
    pub(crate) players: &'a mut Players,
    pub(crate) content: &'a mut Content,
    pub(crate) backend: &'a mut Backend,
}

impl ShardEditor<'_> {
    /// An error means that something was refused, and says what. Nothing is lost by it.
    pub(crate) fn apply(&mut self, input: ClusterInput) -> Result<Received, Error> {
        if input.peer().is_some_and(|node| !self.shard.has_peer(node)) {
            return Err(Error::Cluster("there is no such other node".into()));
        }
        match input {
            ClusterInput::Map(node, cluster_map) if node == self.shard.node => self.follow(cluster_map)?,
            ClusterInput::Map(..) => return Err(self.shard.wrong_node()),
            ClusterInput::Up(node, is_up) => {
                self.shard.up.set(node, is_up);
                if is_up {
                    self.send_roster(node);
                    self.send_content(node);
                    self.share_again(node);
                } else {
                    ShardMut::of(self.universe).on_node_silent(node, &self.shard.regions);
                }
            }
            ClusterInput::Closed(node, their_tick) => {
                self.shard.channel_mut(node).overtake(self.universe.tick());
                let sent = self.shard.channel(node).unanswered.iter().filter_map(Transfer::parcel);
                ShardMut::of(self.universe).close_border(node, their_tick, sent, &self.shard.regions)
            }
            ClusterInput::Opened(node) => ShardMut::of(self.universe).open_border(node),
            ClusterInput::Ghosts(node, ghosts) => {
                ShardMut::of(self.universe).update_ghosts(node, &ghosts, &self.shard.regions)?
            }
            ClusterInput::Depart { moved, watchers, stay_ticks } => {
                self.depart(&moved, watchers, stay_ticks)?
            }
            ClusterInput::Accept(node, transfer) => {
                self.shard.channel_mut(node).accepted += 1;
                return self.accept(node, transfer);
            }
            ClusterInput::Granted(node, cells) => ShardMut::of(self.universe).grant(node, &cells),
            ClusterInput::Answered(node, count) => {
                let was_full = !self.shard.channel(node).has_room();
                self.shard.channel_mut(node).settle(count);
                if was_full && self.shard.channel(node).has_room() {
                    self.share_again(node);
                }
            }
            ClusterInput::HandOverEvents(events) => self.hand_over_events(events),
            ClusterInput::PeerVersions(node, versions) => self.shard.channel_mut(node).versions = versions,
            ClusterInput::JumpToTick(tick) => {
                *self.universe = Shard::of(self.universe).emptied(
                    self.shard.node,
                    tick,
                    Shard::of(self.universe).last_ids(),
                )?;
            }
            ClusterInput::HandOver => self.hand_over(),
            ClusterInput::Seal => self.shard.drain = DrainState::Sealed,
            ClusterInput::RetryStranded if self.shard.stranded.is_empty() => {}
            ClusterInput::RetryStranded => {
                let transfer = self.shard.stranded.remove(0);
                return self.accept(self.shard.node, transfer);
            }
        }
        Ok(Received::Nothing)
    }

    /// What a step does before anything else.
    pub(crate) fn begin_tick(&mut self) {
        let tick = self.universe.tick();
        self.shard.begin_tick(tick);
        self.shard.tell_standing(self.universe);
        if ShardMut::of(self.universe).mind_closures() {
            // At a closed border a player can change nodes twice in a tick, and others cannot tell which report is the later.
            self.announce_here(&Vec::from_iter(self.universe.players()));
        }
        if tick.is_multiple_of(UPKEEP_TICKS) {
            for node in self.shard.peers().filter(|&node| !self.shard.up.has(node)) {
                ShardMut::of(self.universe).drop_stale_orphans(node, &self.shard.regions);
            }
            self.return_estates();
        }
    }

    fn accept(&mut self, from: NodeId, transfer: Transfer) -> Result<Received, Error> {
        match transfer {
            Transfer::Parcel { tick, bytes, stay_ticks, is_returned } => match self.arrive(from, &bytes) {
                Ok(arrival) => Ok(Received::Parcel(Arrived { arrival, stay_ticks })),
                Err(why) => Err(self.refuse_parcel(from, tick, bytes, is_returned, &why)),
            },
            Transfer::Letter(letter) => self.open_letter(from, letter),
        }
    }
}
