//! Exactly-once delivery: nothing is offered or answered before it is on the disk, and nothing is given up before it is
//! answered.

use std::collections::BTreeMap;
use std::time::Duration;

use stigma_zones::shard::NodeId;

use super::closures::STALL;
use super::host::{ShardHost, node_name, shard_of};
use super::message::{ChannelCounts, PeerMessage};
use super::peer::{BackupCut, PeerState};
use super::{ClusterProtocol, counts};
use crate::cluster::shard::{Arrived, ClusterInput, DrainState, ShardState};
use crate::error::Error;
use crate::log::CLUSTER_LOG;

/// The retransmission timeout: after this long with no answer, all is offered again.
const PATIENCE: Duration = Duration::from_millis(1000);
/// The most offers to one node that wait for an answer.
const OFFERS_OPEN_MAX: u64 = 512;
/// Late bodies are stepped to catch up. After about this many such steps the other offers wait, so that a backlog does
/// not silence the node.
const CATCH_UP_WORK_PER_POLL: u64 = 1 << 14;
/// A disk that has stalled is given no more commits than this.
const COMMITS_WAITING_MAX: usize = 64;

/// What peers may be told only once it is on the disk.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Commitments {
    pub(super) channels: BTreeMap<NodeId, ChannelCounts>,
    pub(super) revision: u64,
    pub(super) drain: DrainState,
}

/// Commitments that hold once the journal is durable up to `lsn`.
pub(super) struct PendingCommit {
    lsn: u64,
    time: Duration,
    pub(super) commitments: Commitments,
}

impl Commitments {
    fn of(shard: &ShardState) -> Self {
        let channels =
            shard.peers().map(|node| (node, ChannelCounts { answered: 0, ..counts(shard, node) })).collect();
        Self { channels, revision: shard.cluster_map.revision, drain: shard.drain }
    }
}

impl ClusterProtocol {
    /// Whether an offer or an answer waits for journal entries that have not been committed. No body waits for an answer,
    /// so if `answers_can_wait` those are left to share a later commit.
    pub fn needs_commit(&self, host: &dyn ShardHost, answers_can_wait: bool) -> bool {
        let (mut now, committed) = (Commitments::of(shard_of(host)), self.committed());
        for (node, counts) in now.channels.iter_mut().filter(|_| answers_can_wait) {
            counts.accepted = committed.channels.get(node).map_or(0, |it| it.accepted);
        }
        self.commits.len() < COMMITS_WAITING_MAX && now != *committed
    }

    fn committed(&self) -> &Commitments {
        self.commits.back().map_or(&self.durable, |it| &it.commitments)
    }

    /// All that has happened so far will be durable once the journal is, up to this log sequence number.
    pub fn note_commit(&mut self, host: &dyn ShardHost, lsn: u64) {
        let (time, commitments) = (self.polled_time, Commitments::of(shard_of(host)));
        self.commits.push_back(PendingCommit { lsn, time, commitments });
    }

    /// Begins a consistent cut for a backup. Call it straight after a step, when this node has been copied and the
    /// others will be at the same tick. Until a peer is past that tick, it is offered and answered nothing later, so
    /// that the copies agree.
    pub fn note_cut(&mut self, host: &dyn ShardHost) {
        for (&node, state) in &mut self.peer_states {
            let counts = state.cut.map_or(counts(shard_of(host), node), |it| it.counts);
            state.cut = Some(BackupCut { tick: host.universe().tick(), counts });
        }
    }

    /// The journal is on the disk up to this log sequence number.
    pub fn note_durable(&mut self, lsn: u64) {
        while let Some(commit) = self.commits.pop_front_if(|it| it.lsn <= lsn) {
            self.sync_time =
                (self.sync_time * 7 + self.polled_time.saturating_sub(commit.time).min(STALL)) / 8;
            self.durable = commit.commitments;
        }
    }

    pub(super) fn make_offers(&mut self, host: &dyn ShardHost, node: NodeId, now: Duration) {
        let channel = shard_of(host).channel(node);
        let Some(state) = self.peer_states.get_mut(&node).filter(|state| state.is_greeted) else { return };
        state.cut.take_if(|cut| state.heard.is_some_and(|heard| heard.tick >= cut.tick));
        let durable = self.durable.channels.get(&node).copied().unwrap_or_default();
        let durable = state.cut.map_or(durable, |BackupCut { counts: cut, .. }| ChannelCounts {
            sent: cut.sent.min(durable.sent),
            accepted: cut.accepted.min(durable.accepted),
            ..durable
        });
        #[cfg(test)]
        let durable = self.sabotage.map_or(durable, |it| it.durable(durable, counts(shard_of(host), node)));

        state.our_transfers = durable.sent;
        let PeerState { offered, unanswered_since: since, .. } = state;
        if since.is_some_and(|since| now.saturating_sub(since) >= PATIENCE) {
            *offered = 0;
            *since = None;
        }
        *offered = channel.answered.max(*offered);
        while *offered < durable.sent.min(channel.answered + OFFERS_OPEN_MAX) {
            let transfer = channel.unanswered[(*offered - channel.answered) as usize].clone();
            *offered += 1;
            self.outgoing.push((node, PeerMessage::Offer(*offered, transfer)));
        }
        *since = (*offered > channel.answered).then(|| since.unwrap_or(now));
        if state.told_accepted.replace(durable.accepted) != Some(durable.accepted) {
            self.outgoing.push((node, PeerMessage::Answer(durable.accepted)));
        }
    }

    pub(super) fn handle_answer(
        &mut self,
        host: &mut dyn ShardHost,
        node: NodeId,
        count: u64,
        now: Duration,
    ) {
        let state = self.peer_states.get_mut(&node).expect("the caller has found it");
        if (shard_of(host).channel(node).answered + 1..=shard_of(host).channel(node).sent()).contains(&count)
        {
            state.unanswered_since = Some(now);
            host.apply_cluster(ClusterInput::Answered(node, count)).expect("it is a node of the map");
        }
    }

    pub(super) fn accept_offers(&mut self, host: &mut dyn ShardHost, node: NodeId) {
        let mut work = 0;
        while work < CATCH_UP_WORK_PER_POLL && shard_of(host).can_accept() {
            let number = shard_of(host).channel(node).accepted + 1;
            let tick = host.universe().tick();
            let Some(offer) =
                self.peer_states.get_mut(&node).and_then(|state| state.take_offer(number, tick))
            else {
                break;
            };
            work += self.accept(host, node, ClusterInput::Accept(node, offer));
        }
    }

    /// Applies a transfer. It gives about how many steps of one body it took for a late parcel to catch up.
    pub(super) fn accept(&mut self, host: &mut dyn ShardHost, from: NodeId, input: ClusterInput) -> u64 {
        let Arrived { arrival, stay_ticks } = match host.apply_cluster(input) {
            Ok(Some(arrived)) => arrived,
            Ok(None) => return 0,
            Err(error) => {
                self.totals.parcels_refused += u64::from(matches!(error, Error::Cluster(_)));
                tracing::error!(
                    target: CLUSTER_LOG,
                    from = node_name(host, from),
                    error = error.in_full(),
                    "an offer is refused"
                );
                return 0;
            }
        };
        if arrival.zones_rebuilt > 0 {
            tracing::debug!(
                target: CLUSTER_LOG,
                from = node_name(host, from),
                zones = arrival.zones_rebuilt,
                "zones are rebuilt from their bodies"
            );
        }
        self.are_queues_stale = true;
        self.membership.note_arrival(host.universe().tick(), stay_ticks);
        self.exporter.adopt(host.universe(), &arrival, stay_ticks);
        self.totals.bodies_received += arrival.bodies.len() as u64;
        self.totals.zones_received += arrival.zones;
        let late = &mut self.totals.parcels_by_late_ticks;
        late[(arrival.late_ticks as usize).min(late.len() - 1)] += 1;
        self.note_handoff(host, [from, shard_of(host).node], &arrival.bodies);
        arrival.catch_up_work()
    }
}
