//! A game with clients on it.
//!
//! Joins, reports and ticks go in, and [`Effect`]s come out. Nothing here does I/O or reads a clock.

mod eye;
mod inbox;
mod mailbox;
mod pilot;
mod relay;
mod seats;
mod session;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use rayon::prelude::*;
use stigma_protocol::PlayerId;
use stigma_protocol::wire::{ClientMessage, CloseCode, Discovery, Report, ServerMessage, Update};
use stigma_zones::share::NodeId;
use stigma_zones::{Event, Holder, Universe};

use self::mailbox::NoticeLog;
use self::relay::Relay;
use self::seats::Seat;
pub(crate) use self::seats::{Applicant, Identity};
use self::session::{Round, Session};
use self::survey::Survey;
use crate::game::{Error, Host, ViewPolicy};
use crate::phases::PhaseTimes;
use crate::replication::{News, Scene, Shown};

/// The most updates a second to one client. At 1,100 bytes each, that is 24 kB/s.
const UPDATES_PER_S_MAX: u64 = 22;
/// In a crowd, each client still gets this many.
const UPDATES_PER_S_MIN: u64 = 5;
/// A view is searched afresh once in this many turns.
const TURNS_PER_LOOK: u64 = 8;
/// Fewer sessions than this are not worth another thread.
const SESSIONS_PER_TASK_MIN: usize = 32;
/// While the disk is failing, clients' messages are confirmed after this long all the same, so that play goes on.
const UNDURABLE_S_MAX: u64 = 2;
/// A reason has to fit in one packet.
const REASON_BYTES_MAX: usize = 512;

/// One connection. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LinkId(pub(crate) u64);

/// What the operator allows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) players: usize,
    pub(crate) players_per_network: usize,
    /// How many turns all clients together get in a second, besides those that answer inputs.
    pub(crate) updates_per_s: u64,
    /// How long a player keeps their seat with no connection.
    pub(crate) linger_s: u64,
    /// How many bodies come into a client's views, in all.
    pub(crate) view_bodies: usize,
    /// How many more are shared evenly among the clients that ask for them.
    pub(crate) spare_view_bodies: usize,
    pub(crate) views: ViewPolicy,
    pub(crate) bytes_per_s: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            players: 1024,
            players_per_network: usize::MAX,
            updates_per_s: 5000,
            linger_s: 30,
            view_bodies: 256,
            spare_view_bodies: 20_000,
            views: ViewPolicy::default(),
            bytes_per_s: 24_000,
        }
    }
}

/// Something to do to a connection.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "each lasts for one tick, and a box would cost an allocation")]
pub(crate) enum Effect {
    Message(ServerMessage),
    Update(Update),
    /// Its session is over, or never began.
    Dismiss(Dismissal),
}

/// Why the server ends a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dismissal {
    pub(crate) code: CloseCode,
    pub(crate) reason: String,
}

impl Dismissal {
    pub(crate) fn new(code: CloseCode, reason: impl ToString) -> Self {
        let mut reason = reason.to_string();
        reason.truncate(reason.floor_char_boundary(REASON_BYTES_MAX));
        Self { code, reason }
    }

    fn for_refused(error: &Error) -> Self {
        // A player who has gone to another node may have left it since.
        let is_relayed = matches!(error, Error::TooManyLetters | Error::Absent(_));
        Self::new(if is_relayed { CloseCode::UNAVAILABLE } else { CloseCode::BAD_MESSAGE }, error.in_full())
    }

    /// Whether it is the connection that ends, and not the player's stay.
    pub(crate) fn may_return(&self) -> bool {
        matches!(
            self.code,
            CloseCode::STALLED | CloseCode::REPLACED | CloseCode::STOPPING | CloseCode::UNAVAILABLE
        )
    }
}

pub(crate) struct Arena {
    host: Box<dyn Host>,
    limits: Limits,
    seats: BTreeMap<PlayerId, Seat>,
    sessions: BTreeMap<LinkId, Session>,
    relays: BTreeMap<LinkId, Relay>,
    /// By the digests of their clients' keys, the players who have lately left for other nodes, each with until when.
    departed: BTreeMap<u64, (PlayerId, u64)>,
    notice_log: NoticeLog,
    /// With no store, every tick counts as durable.
    pub(crate) durable_tick: u64,
    /// How players reach the other nodes that are up.
    pub(crate) doors: BTreeMap<NodeId, Discovery>,
    shown: Shown,
    news: News,
    survey: Survey,
    /// The fewest ticks between turns that there is time for.
    affordable_ticks: u64,
    effects: Vec<(LinkId, Effect)>,
}

impl Arena {
    /// `process` must be higher at each start, as the time is.
    pub(crate) fn new(mut host: Box<dyn Host>, limits: Limits, process: u64) -> Self {
        host.stage_mut().view_policy = limits.views;
        let universe = &host.stage().universe;
        let mut arena = Self {
            shown: Shown::new(universe),
            news: News::new(universe.tick()),
            host,
            limits,
            seats: BTreeMap::new(),
            sessions: BTreeMap::new(),
            relays: BTreeMap::new(),
            departed: BTreeMap::new(),
            notice_log: NoticeLog::new(process),
            durable_tick: u64::MAX,
            doors: BTreeMap::new(),
            survey: Survey::default(),
            affordable_ticks: 0,
            effects: Vec::new(),
        };
        arena.seat_the_stored();
        arena
    }

    pub(crate) fn host(&self) -> &dyn Host {
        &*self.host
    }

    /// For a store and a cluster, which deal with the game directly.
    pub(crate) fn host_mut(&mut self) -> &mut dyn Host {
        &mut *self.host
    }

    pub(crate) fn universe(&self) -> &Universe {
        &self.host.stage().universe
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    /// How many players have a connection, and how many have a seat.
    pub(crate) fn headcount(&self) -> (usize, usize) {
        (self.sessions.len(), self.seats.len())
    }

    pub(crate) fn handle_report(&mut self, link: LinkId, report: Report) {
        let (tick, rate) = (self.universe().tick(), self.universe().settings().tick_rate);
        let Some(session) = self.sessions.get_mut(&link) else { return };
        match session.feed.handle_receipt(report.receipt) {
            Ok(()) => {
                let mailbox = self.seats.get_mut(&session.player).and_then(|seat| seat.mailbox.as_mut());
                if let Some((mailbox, reached)) = mailbox.zip(session.feed.notices_confirmed()) {
                    mailbox.queue.confirm(reached);
                }
                session.pilot.handle_report(report, tick, rate);
            }
            Err(error) => self.dismiss(link, Dismissal::new(CloseCode::BAD_MESSAGE, error)),
        }
    }

    pub(crate) fn handle_message(&mut self, link: LinkId, message: ClientMessage) {
        let Some(session) = self.sessions.get_mut(&link) else { return };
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
    pub(crate) fn step(&mut self) -> PhaseTimes {
        self.take_mailboxes();
        self.replace_lost_mailboxes();
        let (tick, mut refused) = (self.universe().tick(), Vec::new());
        for (&link, session) in &mut self.sessions {
            let mut inputs = std::iter::from_fn(|| session.pilot.poll(tick));
            let outcome = inputs.try_for_each(|input| self.host.handle(session.player, input));
            refused.extend(outcome.err().map(|error| (link, error)));
        }
        for (link, error) in refused {
            self.dismiss(link, Dismissal::for_refused(&error));
        }
        self.unseat_the_lost();
        let times = self.host.step();
        self.unseat_the_dismissed();
        self.spread_notices();
        times
    }

    /// Tells the clients whose turn it is what has changed. Call it once after each step.
    pub(crate) fn publish(&mut self, slowdown_percent: u8) {
        self.spread_news();
        if self.sessions.is_empty() {
            return;
        }
        let (update_ticks, tick) = (self.update_ticks(), self.universe().tick());
        self.survey.renew(&self.host.stage().universe, 3 * update_ticks, &mut self.news);
        let (look_ticks, update_ticks_min) = (TURNS_PER_LOOK * update_ticks, self.update_ticks_min());
        let askers = self.sessions.values().filter(|it| it.wanted_bodies > self.limits.view_bodies).count();
        let round = Round {
            spare_bodies_each: self.limits.spare_view_bodies / askers.max(1),
            survey: &self.survey,
            limits: self.limits,
            update_ticks,
            update_ticks_min,
            look_ticks,
            slowdown_percent,
            durable_tick: self.durable_tick.max(tick.saturating_sub(UNDURABLE_S_MAX * self.hz())),
        };
        let mut due: Vec<_> = self.sessions.iter_mut().filter(|(_, it)| it.is_due(tick, &round)).collect();
        due.par_iter_mut().with_min_len(SESSIONS_PER_TASK_MIN).for_each_init(
            || Scene::new(&*self.host, &self.news, &self.shown),
            |scene, (link, session)| {
                let seat = self.seats.get(&session.player).filter(|seat| seat.link == Some(**link));
                session.take_turn(scene, &round, seat.and_then(|it| it.mailbox.as_ref()).map(|it| &it.queue));
            },
        );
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

    /// What has piled up since the last call, oldest first.
    pub(crate) fn take_effects(&mut self) -> Vec<(LinkId, Effect)> {
        std::mem::take(&mut self.effects)
    }

    /// What the game's hooks have returned since the last call.
    pub(crate) fn take_faults(&mut self) -> Vec<Error> {
        self.host.take_faults()
    }

    fn spread_news(&mut self) {
        let universe = &mut self.host.stage_mut().universe;
        let (tick, changes) = (universe.tick(), universe.take_changes());
        if self.sessions.is_empty() {
            return;
        }
        universe.each_stray(|body| self.news.note_moved(body, tick));
        for event in universe.events() {
            if let Event::Reshaped { body } = *event {
                self.news.note_dressed(body, tick);
            }
        }
        let mut has_node_changed = false;
        for (holder, _) in changes {
            match holder {
                Holder::Body(body) => self.news.note_dressed(body, tick),
                Holder::Player(player) => {
                    let link = self.seats.get(&player).and_then(|seat| seat.link);
                    link.and_then(|link| self.sessions.get_mut(&link))
                        .into_iter()
                        .for_each(|it| it.feed.note_state_changed());
                }
                _ => has_node_changed = true,
            }
        }
        if has_node_changed {
            self.sessions.values_mut().for_each(|session| session.feed.note_state_changed());
        }
    }

    fn hz(&self) -> u64 {
        self.universe().settings().tick_rate.hz().into()
    }

    pub(crate) fn afford(&mut self, update_ticks: u64) {
        self.affordable_ticks = update_ticks;
    }

    /// The usual time between one client's turns.
    pub(crate) fn update_ticks(&self) -> u64 {
        let (hz, clients) = (self.hz(), self.sessions.len() as u64);
        (clients * hz)
            .div_ceil(self.limits.updates_per_s)
            .max(self.affordable_ticks)
            .clamp(self.update_ticks_min(), hz / UPDATES_PER_S_MIN)
    }

    fn update_ticks_min(&self) -> u64 {
        self.hz().div_ceil(UPDATES_PER_S_MAX)
    }
}
