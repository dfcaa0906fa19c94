//! A game with clients on it.
//!
//! A *seat* is a present player's place on this node, and outlasts a lost connection. A *session* is one connection to
//! a seat. A *turn* is a tick in which a session is sent what has changed.
//!
//! # Invariants
//!
//! - Each present player has one seat, and a seat has at most one session.
//! - The game has each input and each message once and in order, through resumes, handoffs and crashes.
//! - A client has each notice once and in order, or else is told that it has missed some.

mod effect;
mod inbox;
mod input_queue;
mod limits;
mod mailbox;
mod notice_log;
mod relay;
mod seats;
mod session;
mod spectators;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rayon::prelude::*;
use stigma_protocol::PlayerId;
use stigma_protocol::wire::{ClientMessage, CloseCode, Discovery, PAUSED_PERCENT, Report};
use stigma_zones::changes::Changes;
use stigma_zones::shard::NodeId;
use stigma_zones::{Holder, Universe};

pub use self::effect::{Dismissal, Effect};
pub use self::limits::Limits;
use self::notice_log::NoticeLog;
use self::relay::{DepartedPlayer, RelayedLink};
use self::seats::Seat;
pub use self::seats::{ClientIdentity, JoinRequest};
use self::session::{ClientSession, PublishContext};
use self::spectators::Spectator;
use super::feed::{ChangeTable, ReplicatedKinds, SnapshotCache, TickReader};
use super::interest::SharedInterest;
use crate::error::Error;
use crate::runtime::{GameRuntime, Lap};

/// The most updates a second to one client. At 1,100 bytes each, that is 24 kB/s.
const UPDATES_PER_S_MAX: u64 = 22;
/// In a crowd, each client still gets this many.
const UPDATES_PER_S_MIN: u64 = 5;
/// A view is searched afresh once in this many turns.
const TURNS_PER_LOOK: u64 = 8;
/// Fewer sessions than this are not worth another thread.
const SESSIONS_PER_TASK_MIN: usize = 12;
/// While the disk is failing, a client's message is confirmed after this long all the same, so that play goes on.
const UNDURABLE_S_MAX: u64 = 2;

/// One connection of a client. None is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkId(pub u64);

/// How many players a node has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Headcount {
    /// Those with a connection, and spectators.
    pub clients: usize,
    /// Those with a seat, connected or not.
    pub players: usize,
}

/// What a server has time for in its clients' turns.
#[derive(Clone, Copy, Debug, Default)]
pub struct TurnBudget {
    /// The fewest ticks between one client's turns.
    pub update_ticks: u64,
    /// Whether the tick is short of time, so that turns take all threads. Otherwise they take half, since each thread
    /// reads the same bodies again, and the network needs the other cores.
    pub is_pressed: bool,
}

/// A game, and all the clients that play it.
///
/// In each tick, hand in what has come from the connections with the `handle_` methods. Then call
/// [`step`](Self::step), [`publish`](Self::publish) and [`take_effects`](Self::take_effects). On a node of a cluster,
/// also call [`follow_players`](Self::follow_players) whenever the protocol has run.
pub struct Sessions {
    runtime: GameRuntime,
    limits: Limits,
    seats: BTreeMap<PlayerId, Seat>,
    clients: BTreeMap<LinkId, ClientSession>,
    /// Those of the clients that only watch.
    spectators: BTreeMap<LinkId, Spectator>,
    /// The connections whose players are on other nodes.
    relays: BTreeMap<LinkId, RelayedLink>,
    /// By the digests of their clients' keys.
    departed: BTreeMap<u64, DepartedPlayer>,
    notice_log: NoticeLog,
    /// Every tick before this is on the disk. With no store, all count as durable.
    durable_tick: u64,
    /// How players reach the other nodes that are up.
    discoveries: BTreeMap<NodeId, Discovery>,
    kinds: ReplicatedKinds,
    changes: ChangeTable,
    shared: SharedInterest,
    /// One for each thread that gives turns.
    snapshots: Vec<SnapshotCache>,
    budget: TurnBudget,
    effects: Vec<(LinkId, Effect)>,
}

impl Sessions {
    /// `process` tells this process's notices from an earlier one's. It must be higher at each start, as the time is.
    pub fn new(mut runtime: GameRuntime, limits: Limits, process: u64) -> Self {
        runtime.set_view_policy(limits.views);
        let universe = runtime.universe();
        let mut sessions = Self {
            kinds: ReplicatedKinds::new(universe),
            changes: ChangeTable::new(universe.tick()),
            runtime,
            limits,
            seats: BTreeMap::new(),
            clients: BTreeMap::new(),
            spectators: BTreeMap::new(),
            relays: BTreeMap::new(),
            departed: BTreeMap::new(),
            notice_log: NoticeLog::new(process),
            durable_tick: u64::MAX,
            discoveries: BTreeMap::new(),
            shared: SharedInterest::default(),
            snapshots: Vec::new(),
            budget: TurnBudget::default(),
            effects: Vec::new(),
        };
        sessions.restore_seats();
        sessions
    }

    /// The game.
    pub fn runtime(&self) -> &GameRuntime {
        &self.runtime
    }

    /// The game, for the store and the cluster, which give it inputs of their own.
    pub fn runtime_mut(&mut self) -> &mut GameRuntime {
        &mut self.runtime
    }

    /// The game's universe.
    pub fn universe(&self) -> &Universe {
        self.runtime.universe()
    }

    /// What it was made with.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// How many players have a connection, and how many have a seat.
    pub fn headcount(&self) -> Headcount {
        Headcount { clients: self.clients.len(), players: self.seats.len() }
    }

    /// Takes a client's datagram, which has its receipts and its newest inputs.
    pub fn handle_report(&mut self, link: LinkId, report: Report) {
        let tick = self.universe().tick();
        let rate = self.universe().settings().tick_rate;
        let Some(session) = self.clients.get_mut(&link) else { return };
        match session.feed.handle_receipt(report.receipt) {
            Ok(()) => {
                let mailbox = self.seats.get_mut(&session.player).and_then(|seat| seat.mailbox.as_mut());
                let mailbox = mailbox.or_else(|| self.spectators.get_mut(&link).map(|it| &mut it.mailbox));
                if let Some((mailbox, reached)) = mailbox.zip(session.feed.notices_confirmed()) {
                    mailbox.queue.confirm(reached);
                }
                session.inputs.handle_report(report, tick, rate);
            }
            Err(error) => self.dismiss(link, Dismissal::new(CloseCode::BAD_MESSAGE, error)),
        }
    }

    /// Takes a message from a client's stream.
    pub fn handle_message(&mut self, link: LinkId, message: ClientMessage) {
        let Some(session) = self.clients.get_mut(&link) else { return };
        match message {
            ClientMessage::Game { number, bytes } => self.handle_game_message(link, number, bytes),
            // Its connection has checked the token.
            ClientMessage::Operator(_) => session.admit_operator(),
            ClientMessage::Views(views) => session.set_views(views, self.limits),
            ClientMessage::ViewBodies(count) => session.set_view_bodies(count.into()),
            ClientMessage::Audit => session.wants_audit = true,
            _ => self.dismiss(link, Dismissal::new(CloseCode::BAD_MESSAGE, "a message is unknown")),
        }
    }

    /// Gives the game its inputs and advances it by one tick, on the current rayon pool.
    pub fn step(&mut self, lap: &mut dyn FnMut(Lap)) {
        self.take_mailboxes();
        self.replace_lost_mailboxes();
        self.apply_inputs();
        self.expire_seats();
        self.runtime.step_observed(lap);
        self.unseat_the_dismissed();
        self.broadcast_notices();
    }

    fn apply_inputs(&mut self) {
        let tick = self.universe().tick();
        let mut refused = Vec::new();
        for (&link, session) in &mut self.clients {
            let mut due = std::iter::from_fn(|| session.inputs.poll(tick));
            if self.spectators.contains_key(&link) {
                due.for_each(drop);
                continue;
            }
            let outcome = due.try_for_each(|input| self.runtime.apply_action(session.player, input));
            refused.extend(outcome.err().map(|error| (link, error)));
        }
        for (link, error) in refused {
            self.dismiss(link, Dismissal::for_refused(&error));
        }
    }

    /// Tells the clients whose turn it is what has changed, in parallel. Call it once after each step.
    ///
    /// Once `is_step_due` says so, the turns that can wait are put off, so that they do not hold up the game.
    pub fn publish(&mut self, slowdown_percent: i16, is_step_due: &(dyn Fn() -> bool + Sync)) {
        self.collect_changes();
        // Changes are not noted while there is no client, and the snapshots of bodies that have gone must not pile up.
        if self.clients.is_empty() || self.universe().tick().is_multiple_of(self.hz()) {
            self.snapshots.clear();
        }
        if self.clients.is_empty() {
            return;
        }
        let period_ticks = (3 * self.update_ticks()).max(self.hz() / UPDATES_PER_S_MIN + 1);
        self.shared.renew(self.runtime.universe(), period_ticks, &mut self.changes);
        self.give_turns(slowdown_percent, is_step_due);
    }

    /// Gives every client a turn although no step has been made for `paused_time`, so that they can join a paused
    /// universe and look round in it.
    pub fn publish_paused(&mut self, paused_time: Duration) {
        self.apply_inputs();
        self.unseat_the_dismissed();
        self.collect_changes();
        // A snapshot knows only the tick of a change, and that stands still.
        self.snapshots.clear();
        let universe = self.runtime.universe();
        self.shared.survey(universe, &mut self.changes);
        self.clients.values_mut().for_each(|session| session.pass_paused(universe.tick(), paused_time));
        self.give_turns(PAUSED_PERCENT, &|| false);
    }

    fn give_turns(&mut self, slowdown_percent: i16, is_step_due: &(dyn Fn() -> bool + Sync)) {
        let (update_ticks, update_ticks_max) = (self.update_ticks(), self.hz() / UPDATES_PER_S_MIN);
        let tick = self.universe().tick();
        let look_ticks = TURNS_PER_LOOK * update_ticks;
        let update_ticks_min = self.update_ticks_min();
        let askers = self.clients.values().filter(|it| it.wanted_bodies > self.limits.view_bodies).count();
        let context = PublishContext {
            spare_bodies_each: self.limits.spare_view_bodies / askers.max(1),
            shared: &self.shared,
            limits: self.limits,
            update_ticks,
            update_ticks_min,
            look_ticks,
            slowdown_percent,
            durable_tick: self.durable_tick.max(tick.saturating_sub(UNDURABLE_S_MAX * self.hz())),
        };
        let mut due: Vec<_> = self.clients.iter_mut().filter(|(_, it)| it.is_due(tick, &context)).collect();
        due.sort_by_key(|(_, it)| std::cmp::Reverse(it.overdue_ticks(tick)));
        // Each thread keeps one reader, whose cache serves all its turns, and takes the most overdue that is left.
        let threads = rayon::current_num_threads().div_ceil(if self.budget.is_pressed { 1 } else { 2 });
        let threads = threads.min(due.len().div_ceil(SESSIONS_PER_TASK_MIN));
        let queue = Mutex::new(due.iter_mut());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        self.snapshots.resize_with(threads.max(self.snapshots.len()), SnapshotCache::default);
        self.snapshots[..threads].par_iter_mut().for_each(|snapshots| {
            let mut reader =
                TickReader::new(&self.runtime, &self.changes, &self.kinds, &self.shared.landmarks, snapshots);
            for (link, session) in std::iter::from_fn(next) {
                if !session.has_input()
                    && update_ticks + session.overdue_ticks(tick) < update_ticks_max
                    && is_step_due()
                {
                    continue;
                }
                let seat = self.seats.get(&session.player).filter(|seat| seat.link == Some(**link));
                let mailbox = seat.and_then(|it| it.mailbox.as_ref());
                let mailbox = mailbox.or_else(|| self.spectators.get(link).map(|it| &it.mailbox));
                session.take_turn(&mut reader, &context, mailbox.map(|it| &it.queue));
            }
        });
        let mut dismissals = Vec::new();
        for (&link, session) in due {
            for effect in session.effects.drain(..) {
                match effect {
                    Effect::Dismiss(dismissal) => dismissals.push((link, dismissal)),
                    other => self.effects.push((link, other)),
                }
            }
        }
        dismissals.into_iter().for_each(|(link, dismissal)| self.dismiss(link, dismissal));
    }

    /// What is to be done to the connections, oldest first.
    pub fn take_effects(&mut self) -> Vec<(LinkId, Effect)> {
        std::mem::take(&mut self.effects)
    }

    /// The errors that the game's hooks have returned since the last call.
    pub fn take_faults(&mut self) -> Vec<Error> {
        self.runtime.take_faults()
    }

    /// Notes what the last step has changed, for the feeds to read.
    fn collect_changes(&mut self) {
        let changed = self.runtime.take_component_changes();
        let universe = self.runtime.universe();
        let tick = universe.tick();
        if self.clients.is_empty() {
            return;
        }
        Changes::of(universe).each_moved(|body| self.changes.note_moved(body, tick));
        Changes::of(universe).altered().for_each(|body| self.changes.note_altered(body, tick));
        // A ghost may come back changed, under an id of which there is still a snapshot.
        Changes::of(universe).appeared().for_each(|body| self.changes.note_altered(body, tick));
        let mut has_node_changed = false;
        for holder in changed {
            match holder {
                Holder::Body(body) => self.changes.note_altered(body, tick),
                Holder::Player(player) => {
                    let link = self.seats.get(&player).and_then(|seat| seat.link);
                    link.and_then(|link| self.clients.get_mut(&link))
                        .into_iter()
                        .for_each(|it| it.feed.note_state_changed());
                }
                _ => has_node_changed = true,
            }
        }
        if has_node_changed {
            self.clients.values_mut().for_each(|session| session.feed.note_state_changed());
        }
    }

    fn hz(&self) -> u64 {
        self.universe().settings().tick_rate.hz().into()
    }

    /// Says that every tick before this one is on the disk, so that clients' messages up to it can be confirmed.
    pub fn set_durable_tick(&mut self, tick: u64) {
        self.durable_tick = tick;
    }

    /// Says what the server has time for.
    pub fn set_budget(&mut self, budget: TurnBudget) {
        self.budget = budget;
    }

    /// The usual time between one client's turns.
    pub fn update_ticks(&self) -> u64 {
        let hz = self.hz();
        let clients = self.clients.len() as u64;
        (clients * hz)
            .div_ceil(self.limits.updates_per_s)
            .max(self.budget.update_ticks)
            .clamp(self.update_ticks_min(), hz / UPDATES_PER_S_MIN)
    }

    fn update_ticks_min(&self) -> u64 {
        self.hz().div_ceil(UPDATES_PER_S_MAX)
    }
}
