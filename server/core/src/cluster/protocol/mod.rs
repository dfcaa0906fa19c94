//! One node's side of the cluster protocol. Messages, times and word from the disk go in, and messages come out.
//!
//! None of its state is saved: a node that restarts makes it again from its shard. Nodes keep in step by a bounded
//! lead, as in conservative parallel simulation: none steps further ahead of a peer that is up than the delay between them calls for.

mod closures;
mod departures;
mod greeting;
mod heartbeats;
mod host;
mod load_shedder;
mod membership;
mod message;
mod offers;
mod pace;
mod peer;
mod reopening;
#[cfg(test)]
mod sabotage;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use stigma_protocol::wire::Discovery;
use stigma_zones::shard::{GhostExporter, NodeId, NodeSet, Shard};

pub use self::departures::{Handoff, HandoffTotals};
pub use self::host::{ShardHost, node_name, shard_of};
use self::load_shedder::{LoadShedder, MoveOrder};
use self::membership::Membership;
pub use self::membership::NodeConfig;
pub use self::message::{CLUSTER_ALPN, Heartbeat, PeerHello, PeerMessage, Turn};
use self::message::{ChannelCounts, GhostReport};
use self::offers::{Commitments, PendingCommit};
use self::pace::Chase;
use self::peer::PeerState;
pub use self::peer::PeerStatus;
#[cfg(test)]
pub(crate) use self::sabotage::Sabotage;
use super::map::ClusterMap;
use super::shard::{ClusterInput, DrainState, ShardState};
use crate::error::Error;
use crate::log::CLUSTER_LOG;
use crate::players::NoticeBatch;

/// A node that has said nothing for this long is down. Until then the others wait, so a pause of 2 s changes nothing.
const SILENCE_MAX: Duration = Duration::from_millis(2250);
/// A node that is not stepping sends a heartbeat this often, so that it does not count as down.
const HEARTBEAT_PERIOD: Duration = Duration::from_millis(50);
/// A node that is further behind than this counts as down while it catches up. For a nearer one, the others wait.
const BEHIND_TICKS_MAX: u64 = 32;
/// The lead grows with the delay between nodes, up to this.
const LEAD_TICKS_MAX: u64 = 24;
/// Two bodies are brought together this many ticks before they meet, and earlier by the disk's usual sync and by two leads: one for
/// the news and one for the parcel.
const HORIZON_TICKS: u64 = 4;
/// The most subscriptions that are taken from one heartbeat.
const WANTS_MAX: usize = 8192;
/// At its start a node waits this long for the others, so that a cluster which starts together misses no meeting.
const START_PATIENCE: Duration = Duration::from_secs(2);

/// What the tick loop should do next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pacing {
    /// Another node is too far behind.
    Wait,
    /// Step when the clock says.
    Steady,
    /// Another node is ahead: step at once.
    Hurry,
}

enum Startup {
    Unpolled,
    WaitingUntil(Duration),
    Over,
}

/// One node's side of the cluster protocol.
///
/// A driver calls it in this order:
///
/// 1. [`handle_connection`](Self::handle_connection), [`handle_message`](Self::handle_message),
///    [`handle_cluster_map`](Self::handle_cluster_map) and [`note_durable`](Self::note_durable), as those come.
/// 2. [`poll`](Self::poll), which says whether to step.
/// 3. If it has stepped the game, [`after_step`](Self::after_step).
/// 4. If it [`needs_commit`](Self::needs_commit), commit the journal and [`note_commit`](Self::note_commit).
/// 5. [`take_due`](Self::take_due) or [`take_outgoing`](Self::take_outgoing), and the [`proposal`](Self::proposal)
///    for etcd.
pub struct ClusterProtocol {
    config: NodeConfig,
    /// That of the settings, or more if the delay to a peer needs it.
    lead_ticks: u64,
    /// Whether all nodes keep pace, and would with news that is a tick older.
    has_spare_lead: bool,
    /// Tests shorten it.
    pub(crate) silence_max: Duration,
    /// The driver sets it: how long the game's own code took in the last tick.
    pub logic_time: Duration,
    membership: Membership,
    /// It knows which bodies are near a border.
    exporter: GhostExporter,
    peer_states: BTreeMap<NodeId, PeerState>,
    shedder: LoadShedder,
    /// The moves that an operator has asked for.
    orders: Vec<MoveOrder>,
    /// Those that are not yet durable, oldest first.
    commits: VecDeque<PendingCommit>,
    /// What peers may be told.
    durable: Commitments,
    /// A moving average of how long a commit takes to become durable.
    sync_time: Duration,
    /// The driver sets it. A draining node is not sealed while it has clients.
    pub has_clients: bool,
    /// The driver puts the game's notices here, and they go with the next heartbeat.
    pub notices_told: NoticeBatch,
    /// The notices that have come with peers' heartbeats, until the driver takes them.
    pub notices_heard: Vec<(NodeId, NoticeBatch)>,
    /// How players reach this node.
    discovery: Option<Discovery>,
    /// Where operators reach this node.
    pub url: String,
    heartbeat_time: Duration,
    startup: Startup,
    /// Whether a peer needs word of ghosts before the next step.
    must_report: bool,
    /// Whether a border has closed or opened, or a parcel has come or gone, since the queues were last seen to.
    are_queues_stale: bool,
    polled_time: Duration,
    outgoing: Vec<(NodeId, PeerMessage)>,
    /// What this process has handed off and taken in.
    pub totals: HandoffTotals,
    /// The latest handoffs, oldest first, for operators.
    pub handoffs: VecDeque<Handoff>,
    #[cfg(test)]
    pub(crate) sabotage: Option<Sabotage>,
}

fn counts(shard: &ShardState, node: NodeId) -> ChannelCounts {
    let channel = shard.channel(node);
    ChannelCounts { sent: channel.sent(), answered: channel.answered, accepted: channel.accepted }
}

impl ClusterProtocol {
    /// Goes on with a shard, or makes a whole game one by `cluster_map`. A fixed map replaces the shard's own, so that
    /// its borders can be changed in the settings.
    pub fn new(
        host: &mut dyn ShardHost,
        config: NodeConfig,
        cluster_map: Option<Arc<ClusterMap>>,
    ) -> Result<Self, Error> {
        let node = config.node;
        let stored = host.shard();
        let is_new = |cluster_map: &Arc<ClusterMap>| {
            stored
                .is_none_or(|it| cluster_map.is_fixed() && (it.node, &it.cluster_map) != (node, cluster_map))
        };
        if let Some(cluster_map) = cluster_map.filter(is_new) {
            host.apply_cluster(ClusterInput::Map(node, cluster_map))?;
        }
        let map = shard_of(host).regions.clone();
        let mut protocol = Self {
            exporter: host.start_exports(map, 2 * config.lead_ticks + HORIZON_TICKS),
            lead_ticks: config.lead_ticks,
            has_spare_lead: false,
            silence_max: SILENCE_MAX,
            logic_time: Duration::ZERO,
            config,
            membership: Membership::default(),
            peer_states: shard_of(host)
                .peers()
                .map(|peer| (peer, PeerState::new(counts(shard_of(host), peer))))
                .collect(),
            shedder: LoadShedder::default(),
            orders: Vec::new(),
            commits: VecDeque::new(),
            durable: Commitments::default(),
            sync_time: Duration::ZERO,
            has_clients: false,
            notices_told: NoticeBatch::default(),
            notices_heard: Vec::new(),
            discovery: None,
            url: String::new(),
            heartbeat_time: Duration::ZERO,
            startup: Startup::Unpolled,
            must_report: false,
            are_queues_stale: true,
            polled_time: Duration::ZERO,
            outgoing: Vec::new(),
            totals: HandoffTotals::default(),
            handoffs: VecDeque::new(),
            #[cfg(test)]
            sabotage: None,
        };
        protocol.follow_map(host);
        for peer in shard_of(host).up.iter() {
            protocol.mind_border(host, peer, false);
            host.apply_cluster(ClusterInput::Up(peer, false))?;
        }
        for _ in 0..shard_of(host).stranded.len() {
            protocol.accept(host, node, ClusterInput::RetryStranded);
        }
        Ok(protocol)
    }

    /// A node's tick and load as it last told them, or this node's own.
    pub fn status_of(&self, host: &dyn ShardHost, node: NodeId) -> Option<PeerStatus> {
        let tick = host.universe().tick();
        let load_percent = self.load_percent();
        let own = PeerStatus {
            time: self.heartbeat_time,
            tick,
            load_percent,
            work: self.membership.work,
            delay: Duration::ZERO,
        };
        self.peer_states.get(&node).map_or(Some(own), |state| state.heard)
    }

    /// How players reach a node.
    pub fn discovery_of(&self, node: NodeId) -> Option<&Discovery> {
        self.peer_states.get(&node).map_or(self.discovery.as_ref(), |state| state.discovery.as_ref())
    }

    /// Where operators reach a node.
    pub fn url_of(&self, node: NodeId) -> Option<&str> {
        self.peer_states.get(&node).map_or(Some(&self.url), |state| state.url.as_deref())
    }

    /// The share of its time that this node's ticks have lately taken.
    pub fn load_percent(&self) -> u16 {
        self.shedder.load_percent()
    }

    /// How far this node may now step ahead of a peer.
    pub fn lead_ticks(&self) -> u64 {
        self.lead_ticks
    }

    /// The longest that a message takes to a peer which is up.
    pub fn delay(&self, host: &dyn ShardHost) -> Duration {
        let heard = shard_of(host).up.iter().filter_map(|node| self.peer_states.get(&node)?.heard);
        heard.map(|it| it.delay).max().unwrap_or_default()
    }

    /// For how long a parcel can wait for the disk, and still be in time for its meeting.
    fn sync_ticks_max(&self, host: &dyn ShardHost) -> u64 {
        let period_s = host.universe().settings().tick_rate.period_s();
        HORIZON_TICKS - 1 + (self.sync_time.as_secs_f64() / period_s) as u64
    }

    /// Lets the lead cover the delay. Returns whether that has been measured, and leaves a tick to spare.
    fn follow_delay(&mut self, host: &dyn ShardHost) -> bool {
        let (delay, rate) = (self.delay(host), host.universe().settings().tick_rate);
        let needed_ticks = (delay.as_secs_f64() / rate.period_s()).ceil() as u64;
        let lead_ticks = needed_ticks.min(LEAD_TICKS_MAX).max(self.config.lead_ticks);
        if std::mem::replace(&mut self.lead_ticks, lead_ticks) < lead_ticks && lead_ticks == LEAD_TICKS_MAX {
            tracing::warn!(
                target: CLUSTER_LOG,
                delay_ms = delay.as_millis() as u64,
                lead_ticks,
                "the delay to another node needs the longest lead; with any more, game time slows"
            );
        }
        self.exporter.set_horizon(2 * lead_ticks + self.sync_ticks_max(host) + 1);
        (1..lead_ticks).contains(&needed_ticks)
    }

    /// Says how players reach this node.
    pub fn set_discovery(&mut self, discovery: Discovery) {
        if self.discovery.as_ref() != Some(&discovery) {
            self.outgoing.extend(
                self.peer_states.keys().map(|&node| (node, PeerMessage::Discovery(discovery.clone()))),
            );
            self.discovery = Some(discovery);
        }
    }

    /// The messages to send, oldest first. One that cannot be sent may be dropped.
    pub fn take_outgoing(&mut self) -> Vec<(NodeId, PeerMessage)> {
        std::mem::take(&mut self.outgoing)
    }

    /// The same, but while the lead has a tick to spare, every second routine heartbeat waits for the next, to share its
    /// packet. Two nodes take turns, so that each packet also acknowledges the other's last.
    pub fn take_due(&mut self) -> Vec<(NodeId, PeerMessage)> {
        let (mut seen, mut due) = (NodeSet::default(), NodeSet::default());
        for &(to, ref message) in &self.outgoing {
            let turn = u64::from(self.config.node < to);
            let can_wait =
                matches!(message, PeerMessage::Heartbeat(it) if it.tick % 2 != turn && it.is_routine());
            due.set(to, seen.has(to) || !(can_wait && self.has_spare_lead));
            seen.set(to, true);
        }
        self.outgoing.extract_if(.., |(to, _)| due.has(*to)).collect()
    }

    /// Takes a peer's message. `now` counts from any fixed time. An error means that this node must not go on.
    pub fn handle_message(
        &mut self,
        host: &mut dyn ShardHost,
        node: NodeId,
        message: PeerMessage,
        now: Duration,
    ) -> Result<(), Error> {
        let Some(state) =
            self.peer_states.get_mut(&node).filter(|_| shard_of(host).drain != DrainState::Sealed)
        else {
            return Ok(());
        };
        match message {
            PeerMessage::Hello(hello) => return self.handle_hello(host, node, &hello),
            _ if !state.is_greeted => {}
            PeerMessage::Heartbeat(heartbeat) => {
                if state.handle_heartbeat(&heartbeat, now) {
                    self.exporter.resend_all(node);
                    self.must_report = true;
                }
                if shard_of(host).up.has(node) {
                    let wants = &heartbeat.wants[..heartbeat.wants.len().min(WANTS_MAX)];
                    self.exporter.subscribe(host.universe(), node, wants);
                }
                // A sender with no sessions, as in `run --nodes`, leaves its process id at 0.
                self.notices_heard
                    .extend((heartbeat.notices.process != 0).then_some((node, heartbeat.notices)));
            }
            PeerMessage::Offer(number, transfer) => {
                state.hold_offer(number, transfer, shard_of(host).channel(node).accepted)
            }
            PeerMessage::Answer(count) => self.handle_answer(host, node, count, now),
            PeerMessage::Ready(is_ready) => state.border.hear_ready(is_ready),
            PeerMessage::Turn(turn) => state.border.reopening.hear(turn),
            PeerMessage::Discovery(discovery) => state.discovery = Some(discovery),
            PeerMessage::Map(cluster_map) => return self.handle_cluster_map(host, &cluster_map),
            PeerMessage::WorkSurvey(survey) => self.handle_survey(node, survey),
        }
        Ok(())
    }

    fn set_up(&mut self, host: &mut dyn ShardHost, node: NodeId, is_up: bool) {
        // It comes first, since a node that goes down loses the ghosts whose places are to be reserved.
        self.mind_border(host, node, is_up);
        if shard_of(host).up.has(node) != is_up {
            tracing::info!(
                target: CLUSTER_LOG,
                node = node_name(host, node),
                tick = host.universe().tick(),
                "a node is {}",
                if is_up { "up" } else { "down" }
            );
            host.apply_cluster(ClusterInput::Up(node, is_up)).expect("it is a node of the map");
            self.peer_states.entry(node).and_modify(|state| state.want_ghosts(is_up));
        }
    }

    /// Does all that is due between two steps. Call it whenever anything has been handed in, and every few
    /// milliseconds.
    pub fn poll(&mut self, host: &mut dyn ShardHost, now: Duration) -> Pacing {
        if shard_of(host).drain == DrainState::Sealed {
            self.ask_for_release(host);
            return Pacing::Wait;
        }
        self.polled_time = now;
        self.amend_own_slot(host);
        let has_spare_lead = self.follow_delay(host);
        let is_adrift = shard_of(host).cluster_map.is_newcomer(self.config.node) && !self.find_tick(host);
        let tick = host.universe().tick();
        let mut pacing = Pacing::Steady;
        for node in shard_of(host).peers() {
            let heard = self.peer_states[&node]
                .heard
                .filter(|heard| now.saturating_sub(heard.time) < self.silence_max);
            let apart_ticks_max = BEHIND_TICKS_MAX * if shard_of(host).up.has(node) { 2 } else { 1 };
            let is_up = heard.is_some_and(|heard| heard.tick.abs_diff(tick) <= apart_ticks_max);
            self.set_up(host, node, is_up);
            // A newcomer jumps to the cluster's tick.
            let straggler =
                heard.filter(|it| !is_up && it.tick < tick && !shard_of(host).cluster_map.is_newcomer(node));
            let PeerState { chase, reported_tick, .. } =
                self.peer_states.get_mut(&node).expect("each peer has a state");
            *chase = straggler.map(|it| chase.unwrap_or(Chase { our_tick: tick, their_tick: it.tick }));
            match heard {
                // It waits for the peer's ghosts as well as for its steps, or bodies would pass through what it has not heard of.
                Some(_) if is_up && *reported_tick + self.lead_ticks < tick => pacing = Pacing::Wait,
                Some(heard) if chase.is_some_and(|it| it.must_wait(tick, heard.tick)) => {
                    pacing = Pacing::Wait
                }
                Some(heard) if heard.tick > tick && pacing == Pacing::Steady => pacing = Pacing::Hurry,
                _ => {}
            }
            while let Some(GhostReport { update, granted }) =
                self.peer_states.get_mut(&node).and_then(|state| state.next_ghosts(tick))
            {
                let granted = (!granted.is_empty()).then_some(ClusterInput::Granted(node, granted));
                let mut inputs = [ClusterInput::Ghosts(node, update)].into_iter().chain(granted);
                if let Err(error) = inputs.try_for_each(|input| host.apply_cluster(input).map(drop)) {
                    tracing::debug!(
                        target: CLUSTER_LOG,
                        node = node_name(host, node),
                        %error,
                        "a ghost is refused"
                    );
                }
            }
            self.accept_offers(host, node);
            self.take_turn(host, node, now);
            self.make_offers(host, node, now);
            // A node that catches up must not outrun what has waited for it, or that would be late.
            if heard.is_some_and(|it| it.tick > tick + self.lead_ticks + 1)
                && self.peer_states[&node].owes_offer(shard_of(host).channel(node).accepted)
            {
                pacing = Pacing::Wait;
            }
        }
        if self.must_report {
            self.report(host, now);
        } else if now.saturating_sub(self.heartbeat_time) >= HEARTBEAT_PERIOD {
            self.heartbeat(host, BTreeMap::new(), now);
        }
        match self.startup {
            Startup::Unpolled => self.startup = Startup::WaitingUntil(now + START_PATIENCE),
            Startup::WaitingUntil(time)
                if now < time
                    && pacing != Pacing::Hurry
                    && shard_of(host).peers().any(|it| Shard::of(host.universe()).is_closed_to(it)) => {}
            _ => self.startup = Startup::Over,
        }
        let is_held = self.peer_states.values().any(|it| it.border.holds_time());
        if is_held || is_adrift || !matches!(self.startup, Startup::Over) {
            pacing = Pacing::Wait;
        } else if std::mem::take(&mut self.are_queues_stale) {
            self.join_queues(host, now);
        }
        self.has_spare_lead = has_spare_lead && pacing != Pacing::Wait;
        pacing
    }

    /// By how many ticks the foremost node is ahead.
    pub fn behind_ticks(&self, host: &dyn ShardHost) -> u64 {
        let foremost =
            self.peer_states.values().filter_map(|state| state.heard).map(|heard| heard.tick).max();
        foremost.unwrap_or(0).saturating_sub(host.universe().tick())
    }

    /// Reports ghosts, hands off what must go, and sees to the map. `load` is the share of a tick's period that the
    /// last tick took.
    pub fn after_step(&mut self, host: &mut dyn ShardHost, load: f64, now: Duration) {
        self.follow_map(host);
        self.report(host, now);
        self.membership.note_logic(self.logic_time);

        let open = self.open_nodes(host);
        self.hand_off(host, open, load);
        self.maintain_cluster_map(host, open);
    }
}
