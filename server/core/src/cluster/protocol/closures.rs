//! Closing the border with a node while parcels cannot cross it promptly, and opening it again.
//!
//! Both nodes then have a queue for the other. If each took the other's at once, two bodies that face each other would change
//! nodes and still be apart. So one node goes first, and sends back what is blocked. The other then takes all together.
//! Game time stands still meanwhile, or the bodies would queue again and cross on their way.

use std::time::Duration;

use stigma_zones::shard::{NodeId, Shard};

use super::host::{ShardHost, shard_of};
use super::message::PeerMessage;
use super::peer::PeerState;
use super::{ClusterProtocol, Startup};
use crate::cluster::shard::{ClusterInput, Transfer};

/// A disk has stalled if a parcel has waited for it for this much game time.
const STALL: Duration = Duration::from_millis(250);

/// The longest that game time stands still for a border to open, once the queues get no shorter.
const SETTLING_MAX: Duration = Duration::from_secs(2);

/// How the border with one peer stands. It is open while both ends are ready.
#[derive(Default)]
pub(super) struct BorderState {
    is_ours_ready: bool,
    is_told_ready: bool,
    pub(super) is_theirs_ready: bool,
    /// Our queue, as the number of transfers that the peer must answer for.
    queued: u64,
    /// Whether the peer's parcels wait until it has gone first.
    pub(super) goes_second: bool,
    /// It is set when the peer comes into step.
    settling_until: Option<Duration>,
    /// How many transfers had been taken on both sides, at the last look.
    taken: u64,
    /// Whether this node takes no step, while the two exchange their queues.
    pub(super) is_settling: bool,
}

impl ClusterProtocol {
    pub(super) fn mind_border(&mut self, host: &mut dyn ShardHost, node: NodeId, is_up: bool) {
        let (shard, now, is_stalled) = (shard_of(host), host.universe().tick(), self.is_stalled(host, node));
        let (channel, state) = (shard.channel(node), self.peer_states.get_mut(&node).expect("it is a peer"));
        let is_ahead = state.heard.is_none_or(|it| it.tick < now);
        let is_level = is_up && state.is_in_step(now, self.lead_ticks);
        let (has_reported, has_all) = (state.has_reported(), !state.has_backlog(channel.accepted));
        let is_passable = is_up && !is_stalled && !state.owes_offer(channel.accepted);
        let is_reached = state.heard.is_some_and(|it| it.tick <= now);
        // What is sent back does not count, or it could go to and fro for ever.
        let has_waited = |it: &Transfer| it.parcel_tick().is_some_and(|tick| tick + self.lead_ticks < now);
        let taken = channel.answered + channel.accepted;
        let is_shortening = std::mem::replace(&mut state.border.taken, taken) != taken
            && state.border.is_settling
            && channel.unanswered.iter().chain(state.offers.values()).any(has_waited);
        let border = &mut state.border;
        let settling_until = border.settling_until.filter(|_| !is_shortening);
        border.settling_until = is_level.then(|| settling_until.unwrap_or(self.polled_time + SETTLING_MAX));
        let may_settle = !is_stalled && border.settling_until.is_some_and(|it| self.polled_time < it);
        // The node that goes first has yet to send back what is blocked.
        let may_send_back =
            may_settle && shard.node > node && self.are_queues_stale && matches!(self.startup, Startup::Over);
        if is_stalled || may_settle || !(is_level && has_reported) {
            border.queued = channel.last_parcel_number();
        }

        let is_taken = channel.answered >= border.queued;
        let was_ready = border.is_ours_ready;
        border.is_ours_ready =
            is_passable && (was_ready || (is_level && has_reported && is_taken && has_all && !may_send_back));
        self.must_report |= border.is_ours_ready && !was_ready;
        let is_closed = !(border.is_ours_ready && border.is_theirs_ready);
        border.is_settling = is_closed && may_settle && is_reached;
        // A node that is catching up must take each parcel at its tick.
        let is_second = if is_level { shard.node < node && !is_taken } else { is_ahead };
        border.goes_second = is_closed && is_second && !is_stalled;
        if Shard::of(host.universe()).is_closed_to(node) != is_closed {
            self.are_queues_stale = true;
            if is_closed {
                // The parcels on their way are to say so.
                state.offered = 0;
            }
            let their_tick = state.last_tick.unwrap_or(now);
            let input =
                if is_closed { ClusterInput::Closed(node, their_tick) } else { ClusterInput::Opened(node) };
            host.apply_cluster(input).expect("it is a node of the map");
        }
    }

    /// Call it after any report, so that a peer has the ghosts of all that has arrived before it opens the border.
    pub(super) fn tell_readiness(&mut self) {
        for (&node, PeerState { border, .. }) in &mut self.peer_states {
            if std::mem::replace(&mut border.is_told_ready, border.is_ours_ready) != border.is_ours_ready {
                self.outgoing.push((node, PeerMessage::Ready(border.is_ours_ready)));
            }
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

    /// Whether a parcel for a node has long waited for this one's disk.
    fn is_stalled(&self, host: &dyn ShardHost, node: NodeId) -> bool {
        let (channel, universe) = (shard_of(host).channel(node), host.universe());
        let durable = self.durable.channels.get(&node).map_or(0, |it| it.sent);
        let mut unsynced = channel.unanswered.iter().skip(durable.saturating_sub(channel.answered) as usize);
        let stall_ticks = (STALL.as_secs_f64() / universe.settings().tick_rate.period_s()) as u64;
        unsynced.find_map(Transfer::parcel_tick).is_some_and(|tick| tick + stall_ticks < universe.tick())
    }
}
