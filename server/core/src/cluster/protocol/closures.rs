//! Closing the border with a node while parcels cannot cross it promptly. `reopening.rs` opens it again.

use std::collections::VecDeque;
use std::time::Duration;

use stigma_zones::Universe;
use stigma_zones::shard::{NodeId, Shard};

use super::host::{ShardHost, shard_of};
use super::message::PeerMessage;
use super::reopening::Reopening;
use super::{BEHIND_TICKS_MAX, ClusterProtocol};
use crate::cluster::shard::{ClusterInput, PeerChannel, Transfer};

/// A disk has stalled if a parcel has waited for it for this much game time.
pub(super) const STALL: Duration = Duration::from_millis(250);

/// How the border with one peer stands.
#[derive(Default)]
pub(super) struct BorderState {
    is_ours_ready: bool,
    is_theirs_ready: bool,
    pub(super) reopening: Reopening,
    /// The peer's parcels that have left before this tick must wait.
    pub(super) taken_from_tick: u64,
    /// The number and tick of each parcel that has left to meet a body, and is not yet on the disk.
    urgent: VecDeque<(u64, u64)>,
    /// Since when game time has waited for the first of those, which would otherwise miss its meeting.
    disk_wait: Option<Duration>,
}

impl BorderState {
    pub(super) fn hear_ready(&mut self, is_ready: bool) {
        self.is_theirs_ready = is_ready;
        if !is_ready {
            self.reopening.abandon();
        }
    }

    pub(super) fn note_urgent(&mut self, number: u64, tick: u64) {
        self.urgent.extend(self.reopening.is_over().then_some((number, tick)));
    }

    /// Whether this node must take no step for the border's sake.
    pub(super) fn holds_time(&self) -> bool {
        self.reopening.is_halted() || (self.reopening.is_over() && self.disk_wait.is_some())
    }

    /// For how long an urgent parcel has been overdue. So many transfers are `durable`, and those of `due_tick` should be.
    fn mind_disk(&mut self, durable: u64, due_tick: Option<u64>, time: Duration) -> Duration {
        self.urgent.retain(|&(number, _)| durable < number);
        let is_overdue = self.urgent.front().is_some_and(|&(_, left)| Some(left) <= due_tick);
        self.disk_wait = is_overdue.then(|| self.disk_wait.unwrap_or(time));
        self.disk_wait.map_or(Duration::ZERO, |since| time.saturating_sub(since))
    }
}

impl ClusterProtocol {
    /// Closes the border with a peer, or sets about opening it, and says which of its parcels may be taken now.
    pub(super) fn mind_border(&mut self, host: &mut dyn ShardHost, node: NodeId, is_up: bool) {
        let (shard, now, time) = (shard_of(host), host.universe().tick(), self.polled_time);
        let due_tick = now.checked_sub(self.sync_ticks_max(host));
        let (channel, state) = (shard.channel(node), self.peer_states.get_mut(&node).expect("it is a peer"));
        let durable = self.durable.channels.get(&node).map_or(0, |it| it.sent);
        let is_stalled = state.border.mind_disk(durable, due_tick, time) >= self.silence_max
            || has_stale_parcel(host.universe(), channel, durable);
        let (is_level, their_tick) = (state.is_in_step(now, self.lead_ticks), state.heard.map(|it| it.tick));
        let is_prompt = match (state.border.is_ours_ready, state.border.reopening.is_over()) {
            (true, true) => !state.owes_offer(channel.accepted),
            (true, false) => {
                let delay = state.heard.map_or(Duration::ZERO, |it| it.delay);
                !state.border.reopening.is_stuck(channel.answered + channel.accepted, delay, time)
            }
            (false, _) => is_level && state.has_reported() && state.border.reopening.may_begin(time),
        };
        let (border, is_ready) = (&mut state.border, is_up && is_prompt && !is_stalled);
        if std::mem::replace(&mut border.is_ours_ready, is_ready) != is_ready {
            self.outgoing.push((node, PeerMessage::Ready(is_ready)));
        }
        let are_ready = is_ready && border.is_theirs_ready;
        if !are_ready {
            border.reopening.abandon();
        }
        border.reopening.halt(are_ready && their_tick.is_some_and(|it| it <= now), time);

        let is_turn = border.reopening.is_our_turn(now, shard.node > node);
        border.taken_from_tick = match their_tick.is_some_and(|it| now < it) {
            _ if border.reopening.is_over() || is_stalled || is_turn => 0,
            // A node that is behind takes each at its tick. The first may have left a little before it fell behind.
            true => now.saturating_sub(if is_level { 0 } else { BEHIND_TICKS_MAX }),
            false => u64::MAX,
        };
        if !(border.reopening.has_opened() || Shard::of(host.universe()).is_closed_to(node)) {
            self.are_queues_stale = true;
            // The parcels on their way are to say so.
            state.offered = 0;
            let input = ClusterInput::Closed(node, state.last_tick.unwrap_or(now));
            host.apply_cluster(input).expect("it is a node of the map");
        }
    }

    /// Sends off what must not take another step, since a border has just closed or it has arrived at a queue.
    pub(super) fn join_queues(&mut self, host: &mut dyn ShardHost, now: Duration) {
        let moves = self.exporter.plan_queues(host.universe(), Self::takers(host));
        if !moves.is_empty() {
            // The walls round them may have just arrived too.
            self.report(host, now);
            let open = self.open_nodes(host);
            self.send_off(host, moves, open, 0);
        }
    }
}

/// Whether a parcel has long waited for the disk, which has so many of a channel's transfers.
fn has_stale_parcel(universe: &Universe, channel: &PeerChannel, durable: u64) -> bool {
    let mut unsynced = channel.unanswered.iter().skip(durable.saturating_sub(channel.answered) as usize);
    let stall_ticks = (STALL.as_secs_f64() / universe.settings().tick_rate.period_s()) as u64;
    unsynced.find_map(Transfer::parcel_tick).is_some_and(|tick| tick + stall_ticks < universe.tick())
}
