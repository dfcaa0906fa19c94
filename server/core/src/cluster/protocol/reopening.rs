//! Opening a closed border. Game time stands still at one tick on both nodes, and they pass a token to and fro.
//!
//! In its turn a node takes all that the other has sent. Once both have had the other's queue, each also sends off what must soon meet
//! a body over there, until neither has any. So the border opens as if it had never been closed: nothing is on its way, and bodies that
//! are about to meet are on one node.

use std::time::Duration;

use stigma_zones::shard::{NodeId, Shard};

use super::ClusterProtocol;
use super::host::{ShardHost, shard_of};
use super::message::{PeerMessage, Turn};
use crate::cluster::shard::ClusterInput;

/// The first two turns only agree on the tick, and in the third one node takes the other's queue. In this one the other does.
const OPENING_TURN: u8 = 3;
/// A crowd may never be done with changing nodes.
const LAST_TURN: u8 = 12;
/// The longest that game time stands still while nothing is handed over, beyond a round trip.
const PATIENCE: Duration = Duration::from_secs(2);
/// Game time then runs for twice as long as it has stood, up to this, so that a disk which stalls again and again does not stop it.
const REST_MAX: Duration = Duration::from_secs(4);

/// How far the opening of one border has got.
#[derive(Default)]
pub(super) struct Reopening {
    /// Each node's last turn.
    ours: Option<Turn>,
    theirs: Option<Turn>,
    halt: Option<Halt>,
    rested_time: Duration,
}

/// A time in which this node takes no step.
struct Halt {
    since: Duration,
    /// How many transfers had been taken on both sides, and when that or the turn last changed.
    taken: u64,
    progress_time: Duration,
}

impl Reopening {
    pub(super) fn hear(&mut self, turn: Turn) {
        self.theirs = Some(turn);
    }

    pub(super) fn abandon(&mut self) {
        (self.ours, self.theirs) = (None, None);
    }

    pub(super) fn has_opened(&self) -> bool {
        self.ours.is_some_and(|it| it.number >= OPENING_TURN)
    }

    pub(super) fn is_over(&self) -> bool {
        self.has_opened() && [self.ours, self.theirs].into_iter().flatten().any(|it| it.is_last)
    }

    pub(super) fn is_halted(&self) -> bool {
        self.halt.is_some()
    }

    pub(super) fn may_begin(&self, time: Duration) -> bool {
        self.rested_time <= time
    }

    /// Stops game time if it `is_due`, until the opening is over.
    pub(super) fn halt(&mut self, is_due: bool, time: Duration) {
        if is_due && !self.is_over() {
            self.halt.get_or_insert(Halt { since: time, taken: 0, progress_time: time });
        } else if let Some(Halt { since, .. }) = self.halt.take() {
            self.rested_time = time + (2 * time.saturating_sub(since)).min(REST_MAX);
        }
    }

    /// Notes how many transfers both nodes have `taken`, and says whether that has long been so.
    pub(super) fn is_stuck(&mut self, taken: u64, delay: Duration, time: Duration) -> bool {
        let Some(halt) = &mut self.halt else { return false };
        if std::mem::replace(&mut halt.taken, taken) != taken {
            halt.progress_time = time;
        }
        halt.progress_time + PATIENCE + 2 * delay <= time
    }

    /// The number of the turn that this node may now take. The node that `goes_first` has the even ones.
    fn due_turn(&self, tick: u64, goes_first: bool) -> Option<u8> {
        let [ours, theirs] = [self.ours, self.theirs].map(|it| Some(it.filter(|it| it.tick == tick)?.number));
        match ours {
            _ if !self.is_halted() || self.is_over() => None,
            None if goes_first => Some(0),
            _ => Some(ours.map_or(1, |it| it + 2)).filter(|it| theirs == Some(it - 1)),
        }
    }

    /// Whether this node is to take the other's parcels.
    pub(super) fn is_our_turn(&self, tick: u64, goes_first: bool) -> bool {
        self.due_turn(tick, goes_first).is_some_and(|it| it >= OPENING_TURN - 1)
    }
}

impl ClusterProtocol {
    /// Ends this node's turn, if it has the token and all that a peer has sent.
    pub(super) fn take_turn(&mut self, host: &mut dyn ShardHost, node: NodeId, time: Duration) {
        let (shard, tick, reopening) =
            (shard_of(host), host.universe().tick(), &self.peer_states[&node].border.reopening);
        let Some(number) = reopening.due_turn(tick, shard.node > node) else { return };
        let mut has_sent = false;
        if reopening.is_our_turn(tick, shard.node > node) {
            if reopening.theirs.is_some_and(|it| shard.channel(node).accepted < it.last_parcel_number) {
                return;
            }
            if number >= OPENING_TURN && Shard::of(host.universe()).is_closed_to(node) {
                host.apply_cluster(ClusterInput::Opened(node)).expect("it is a node of the map");
            }
            self.report(host, time);
            if number >= OPENING_TURN && Self::takers(host).has(node) {
                let (moves, open) =
                    (self.exporter.plan_opening(host.universe(), node), self.open_nodes(host));
                has_sent = !moves.is_empty();
                self.send_off(host, moves, open, 0);
            }
        }
        let turn = Turn {
            number,
            tick,
            last_parcel_number: shard_of(host).channel(node).last_parcel_number(),
            is_last: number >= LAST_TURN || (number > OPENING_TURN && !has_sent),
        };
        self.outgoing.push((node, PeerMessage::Turn(turn)));
        let reopening = &mut self.peer_states.get_mut(&node).expect("it is a peer").border.reopening;
        reopening.ours = Some(turn);
        reopening.halt.iter_mut().for_each(|it| it.progress_time = time);
        reopening.halt(true, time);
    }
}
