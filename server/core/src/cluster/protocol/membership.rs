//! Membership on etcd: taking each new map, proposing the next, and draining.
//!
//! A drain goes: the node proposes itself as leaving; the steward takes its region away in steps; it hands on its
//! players and then its timers, components and events; it is sealed once all is answered; and it proposes the map without itself.

use std::sync::Arc;
use std::time::Duration;

use stigma_zones::shard::{NodeId, NodeSet, RegionMap, Shard};

use super::host::{ShardHost, shard_of};
use super::message::PeerMessage;
use super::peer::PeerState;
use super::{BEHIND_TICKS_MAX, ClusterProtocol, counts};
use crate::backend::EmittedEvent;
use crate::cluster::map::{ClusterMap, MemberState};
use crate::cluster::planner::{PlanTiming, Planner, WorkSurvey};
use crate::cluster::shard::{ClusterInput, DrainState, moves_of_the_shipless};
use crate::error::{Error, superseded};
use crate::log::CLUSTER_LOG;
use crate::players::ship_of;

/// New regions come into force this many ticks after they are drawn, besides the lead.
const NOTICE_TICKS: u64 = 6;
/// The bodies that change nodes by them are taken to have left this many ticks later.
const MOVING_TICKS: u64 = 4;
/// With more transfers than this on their way to one peer, a change of regions is still under way.
const UNANSWERED_SETTLED_MAX: usize = 256;

/// A game whose own code takes less than this share of the time moves no border, since a time is noisy.
const LOGIC_SHARE_MIN: f64 = 0.1;
/// Events are handed over in letters of this size.
const EVENT_LETTER_BYTES_MAX: usize = 2 << 20;

/// What this process is in its cluster. Only the first two fields count in a fixed cluster.
#[derive(Clone, Debug, Default)]
pub struct NodeConfig {
    /// Its number.
    pub node: NodeId,
    /// How far it may step ahead of a peer that is up, if the delay between them needs no more.
    pub lead_ticks: u64,
    /// Where other nodes reach it.
    pub address: String,
    /// Its fencing token for the node's data directory.
    pub epoch: u64,
    /// How long load must be uneven before borders move.
    pub balance_after_s: u64,
    /// How far beyond a border ghosts are kept.
    pub margin_mm: i64,
}

#[derive(Default)]
pub(super) struct Membership {
    planner: Planner,
    /// The map that this node wants next, until that or another has come.
    proposal: Option<Arc<ClusterMap>>,
    /// The revision and the tick of the last survey.
    surveyed_revision: u64,
    surveyed_tick: u64,
    /// What its last survey came to.
    pub(super) work: u64,
    /// A running mean of the game's own time in a tick.
    logic: Duration,
    /// The number of the last event that has been handed over.
    events_handed_over: u64,
    /// Whether the next events to hand over are in the archive, which only the driver can read.
    awaits_archive: bool,
    wants_to_leave: bool,
    /// Whether it has handed over since anything last arrived.
    has_handed_over: bool,
    /// When a parcel last came back refused, or arrived to stay.
    returned_tick: Option<u64>,
    /// The newest map, once this node is sealed and journals no more of them.
    last: Option<Arc<ClusterMap>>,
}

impl Membership {
    pub(super) fn note_logic(&mut self, logic: Duration) {
        self.logic = (self.logic * 63 + logic) / 64;
    }

    pub(super) fn note_arrival(&mut self, tick: u64, stay_ticks: u64) {
        self.has_handed_over = false;
        self.returned_tick = (stay_ticks > 0).then_some(tick).or(self.returned_tick);
    }
}

impl ClusterProtocol {
    /// Whether a peer has sent back a parcel of this draining node's within so many seconds.
    pub fn is_being_refused(&self, host: &dyn ShardHost, seconds: u64) -> bool {
        let universe = host.universe();
        let until = |tick| tick + seconds * u64::from(universe.settings().tick_rate.hz());
        !shard_of(host).regions.has(self.config.node)
            && self.membership.returned_tick.is_some_and(|tick| universe.tick() < until(tick))
    }

    /// Whether it is sealed or a newcomer, and so may go without a step for a long time.
    pub fn is_idle(&self, host: &dyn ShardHost) -> bool {
        shard_of(host).drain == DrainState::Sealed || shard_of(host).cluster_map.is_newcomer(self.config.node)
    }

    /// Takes a map from etcd or from a peer, if it is newer. An error means that this node must not go on.
    pub fn handle_cluster_map(
        &mut self,
        host: &mut dyn ShardHost,
        cluster_map: &Arc<ClusterMap>,
    ) -> Result<(), Error> {
        let ours = shard_of(host);
        let old = shard_of(host).cluster_map.clone();
        if cluster_map.origin != ours.origin
            || cluster_map.revision <= self.membership.last.as_ref().unwrap_or(&old).revision
        {
            return Ok(());
        }
        self.membership.proposal.take_if(|it| it.revision <= cluster_map.revision);
        if ours.drain == DrainState::Sealed {
            self.membership.last = Some(cluster_map.clone());
            return Ok(());
        }
        ours.check_successor(cluster_map)?;
        if cluster_map.slot(ours.node).epoch > self.config.epoch {
            return Err(superseded());
        }
        let stranded = ours.stranded.len();
        host.apply_cluster(ClusterInput::Map(ours.node, cluster_map.clone()))?;
        for node in old.members().iter().filter(|&node| !cluster_map.keeps(node, &old)) {
            self.peer_states.remove(&node);
            self.outgoing.retain(|it| it.0 != node);
            for commitments in
                self.commits.iter_mut().map(|it| &mut it.commitments).chain([&mut self.durable])
            {
                commitments.channels.remove(&node);
            }
        }
        for node in shard_of(host).peers() {
            self.peer_states.entry(node).or_insert_with(|| PeerState::new(counts(shard_of(host), node)));
            self.outgoing.push((node, PeerMessage::Map(cluster_map.clone())));
        }
        for _ in stranded..shard_of(host).stranded.len() {
            self.accept(host, self.config.node, ClusterInput::RetryStranded);
        }
        for (at, slot) in cluster_map.slots.iter().enumerate() {
            if old.slots.get(at).map_or("gone", |it| it.state.name()) != slot.state.name() {
                tracing::info!(
                    target: CLUSTER_LOG,
                    node = slot.name,
                    revision = cluster_map.revision,
                    "a node is {}",
                    slot.state.name()
                );
            }
        }
        self.follow_map(host);
        Ok(())
    }

    pub(super) fn follow_map(&mut self, host: &dyn ShardHost) {
        self.exporter.set_map(&shard_of(host).regions, shard_of(host).peers().collect());
    }

    /// What etcd should hold, unless it has a later revision.
    pub fn proposal<'a>(&'a self, host: &'a dyn ShardHost) -> &'a Arc<ClusterMap> {
        self.membership.proposal.as_ref().unwrap_or(&shard_of(host).cluster_map)
    }

    /// Begins to give everything to the other nodes. It is refused, with the reason, if none can take it.
    pub fn drain(&mut self, host: &dyn ShardHost) -> Result<(), &'static str> {
        let cluster_map = &shard_of(host).cluster_map;
        let node = self.config.node;
        let others = cluster_map
            .nodes_where(|slot| slot.state == MemberState::Serving)
            .iter()
            .filter(|&it| it != node);
        match cluster_map.slot(node).state {
            _ if cluster_map.is_fixed() => return Err("only a node of a cluster on etcd can be drained"),
            MemberState::Joining => return Err("this node is still joining, and can simply be stopped"),
            MemberState::Serving if others.count() == 0 => return Err("no other node is there to take over"),
            _ => self.membership.wants_to_leave = true,
        }
        Ok(())
    }

    /// Whether it is out of the map, and so has nothing more to do.
    pub fn has_left(&self, host: &dyn ShardHost) -> bool {
        self.membership
            .last
            .as_ref()
            .is_some_and(|last| !last.keeps(self.config.node, &shard_of(host).cluster_map))
    }

    /// For a sealed node: proposes the map without it, once the seal is durable.
    pub(super) fn ask_for_release(&mut self, host: &dyn ShardHost) {
        if self.durable.drain == DrainState::Sealed
            && self.membership.proposal.is_none()
            && !self.has_left(host)
        {
            let newest = self.membership.last.as_ref().unwrap_or(&shard_of(host).cluster_map);
            self.membership.proposal =
                Some(Arc::new(shard_of(host).without_self(newest, Shard::of(host.universe()).last_ids())));
        }
    }

    /// Proposes a map with this process's address and epoch, and with whether it is leaving. So a restart calls a
    /// drain off.
    pub(super) fn amend_own_slot(&mut self, host: &dyn ShardHost) {
        let shard = shard_of(host);
        let NodeConfig { node, address, epoch, .. } = self.config.clone();
        if shard.cluster_map.is_fixed() || self.membership.proposal.is_some() {
            return;
        }
        // Another node may have begun to leave meanwhile, and been the last that could take over.
        self.membership.wants_to_leave = (self.membership.wants_to_leave
            || shard.drain != DrainState::NotBegun)
            && self.drain(host).is_ok();
        let slot = shard.cluster_map.slot(node);
        let state = match slot.state {
            MemberState::Joining => MemberState::Joining,
            _ if self.membership.wants_to_leave => MemberState::Leaving,
            _ => MemberState::Serving,
        };
        if (&slot.address, slot.epoch, &slot.state) != (&address, epoch, &state) {
            let mut next = shard.cluster_map.next();
            let slot = next.slot_mut(node);
            slot.address = address;
            slot.epoch = epoch;
            slot.state = state;
            self.membership.proposal = Some(Arc::new(next));
        }
    }

    /// Has a newcomer jump to its cluster's tick, and says whether it is in step with a peer.
    pub(super) fn find_tick(&mut self, host: &mut dyn ShardHost) -> bool {
        let behind_ticks = self.behind_ticks(host);
        if behind_ticks > BEHIND_TICKS_MAX && shard_of(host).up.is_empty() {
            let _ = host.apply_cluster(ClusterInput::JumpToTick(host.universe().tick() + behind_ticks));
        }
        !shard_of(host).up.is_empty()
    }

    pub(super) fn handle_survey(&mut self, node: NodeId, mut survey: WorkSurvey) {
        // The bounds keep the planner's sums from overflowing.
        survey.samples.truncate(1 << 12);
        survey.samples.iter_mut().for_each(|it| {
            it.work = it.work.min(1 << 32);
            it.bodies = it.bodies.min(1 << 32);
        });
        self.membership.planner.take_survey(node, WorkSurvey { tick: survey.tick.min(1 << 62), ..survey });
    }

    /// Sends a survey, plans the next map if this is the steward, and takes a drain further. Call it after each step's
    /// handoffs.
    pub(super) fn maintain_cluster_map(&mut self, host: &mut dyn ShardHost, open: NodeSet) {
        let cluster_map = shard_of(host).cluster_map.clone();
        let node = self.config.node;
        if cluster_map.is_fixed() {
            return;
        }
        let now = host.universe().tick();
        let second = host.universe().settings().tick_rate.hz().into();
        self.survey(host, now, second);
        if cluster_map.steward() == node && self.membership.proposal.is_none() {
            let mut up = shard_of(host).up;
            let notice = self.lead_ticks + NOTICE_TICKS;
            up.set(node, true);
            let timing = PlanTiming {
                now_tick: now,
                second_ticks: second,
                patience_ticks: self.config.balance_after_s * second,
                notice_ticks: notice,
            };
            self.membership.proposal = self.membership.planner.plan(&cluster_map, up, &timing).map(Arc::new);
            if self.membership.proposal.is_none() && cluster_map.regions.margin_mm() != self.config.margin_mm
            {
                let map = RegionMap::new(
                    cluster_map.regions.nodes().map(|it| *cluster_map.regions.region(it)).collect(),
                    self.config.margin_mm,
                );
                self.membership.proposal = map.ok().map(|map| {
                    Arc::new(ClusterMap { regions: map, regions_tick: now + notice, ..cluster_map.next() })
                });
            }
        }
        let has_nothing = !cluster_map.regions.has(node)
            && !shard_of(host).regions.has(node)
            && cluster_map.steward() != node;
        // A proposal may be one that calls an earlier drain off.
        let is_leaving =
            cluster_map.slot(node).state == MemberState::Leaving && self.membership.proposal.is_none();
        if self.membership.wants_to_leave && is_leaving && has_nothing {
            self.advance_drain(host, open);
        }
    }

    fn survey(&mut self, host: &dyn ShardHost, now: u64, second: u64) {
        let shard = shard_of(host);
        let revision = shard.cluster_map.revision;
        let is_settled = self.durable.revision == revision
            && now >= shard.cluster_map.regions_tick + self.lead_ticks + MOVING_TICKS
            && shard.has_content
            && shard.can_run_requests()
            && shard.up.iter().all(|node| shard.channel(node).unanswered.len() <= UNANSWERED_SETTLED_MAX);
        if !is_settled
            || (self.membership.surveyed_revision == revision
                && self.membership.surveyed_tick / second == now / second)
        {
            return;
        }
        let universe = host.universe();
        let ships = host.players().present().iter().filter_map(|&it| Some(ship_of(universe, it)?.body));
        let is_heavy = self.membership.logic.as_secs_f64() * second as f64 >= LOGIC_SHARE_MIN;
        let samples = Shard::of(universe).sample_work(ships, self.membership.logic * u32::from(is_heavy));
        self.membership.surveyed_revision = revision;
        self.membership.surveyed_tick = now;
        self.membership.work = samples.iter().map(|it| it.work).sum();
        match (shard.cluster_map.steward(), WorkSurvey { revision, tick: now, samples }) {
            (steward, survey) if steward == shard.node => self.handle_survey(steward, survey),
            (steward, survey) => self.outgoing.push((steward, PeerMessage::WorkSurvey(survey))),
        }
    }

    /// The number of the last event that the backend has acknowledged, or that has been handed over.
    fn events_cursor(&self, host: &dyn ShardHost) -> u64 {
        host.outbox().acknowledged_number().max(self.membership.events_handed_over)
    }

    /// The number after which a draining node needs events that are no longer in memory. The driver answers with
    /// [`hand_over_events`](Self::hand_over_events).
    pub fn archive_cursor(&self, host: &dyn ShardHost) -> Option<u64> {
        self.membership.awaits_archive.then(|| self.events_cursor(host))
    }

    /// Gives the steward the next events. They are all that are kept, up to `last_number`.
    pub fn hand_over_events(
        &mut self,
        host: &mut dyn ShardHost,
        mut events: Vec<EmittedEvent>,
        last_number: u64,
    ) {
        (self.membership.events_handed_over, self.membership.awaits_archive) = (last_number, false);
        events.retain(|it| !it.is_leap());
        if !events.is_empty() {
            host.apply_cluster(ClusterInput::HandOverEvents(events)).expect("it is a shard");
        }
    }

    /// The next events to hand over, if they are in memory.
    fn unread_events(&self, host: &dyn ShardHost) -> Vec<EmittedEvent> {
        let (unread, mut bytes) = (host.outbox().after(self.events_cursor(host)), 0);
        let fits = |event: &&EmittedEvent| {
            bytes += event.memory_bytes();
            bytes <= EVENT_LETTER_BYTES_MAX
        };
        unread.take_while(fits).cloned().collect()
    }

    /// The last steps of a drain, for a node that has no region and is not the steward.
    fn advance_drain(&mut self, host: &mut dyn ShardHost, open: NodeSet) {
        let open = if self.is_being_refused(host, 1) { NodeSet::default() } else { open };
        for moved in moves_of_the_shipless(host.universe(), shard_of(host), open) {
            self.depart(host, moved, 0);
        }
        let shard = shard_of(host);
        let is_owing = shard
            .peers()
            .any(|node| !shard.cluster_map.is_newcomer(node) && !shard.channel(node).unanswered.is_empty());
        if !shard.is_bare(host.universe()) {
            self.membership.has_handed_over = false;
        } else if is_owing {
            // A parcel may yet come back, and a node that has handed over can no longer stay.
        } else if !std::mem::replace(&mut self.membership.has_handed_over, true) {
            host.apply_cluster(ClusterInput::HandOver).expect("it is a shard");
        } else if self.events_cursor(host) < host.outbox().dropped_number() {
            self.membership.awaits_archive = true;
        } else if let events @ [.., last] = &self.unread_events(host)[..] {
            self.hand_over_events(host, events.to_vec(), last.number);
        } else if !self.has_clients {
            host.apply_cluster(ClusterInput::Seal).expect("it is a shard");
            self.outgoing.clear();
        }
    }
}
