//! The client as a sans-I/O state machine: `handle_*` takes messages and the time, and `poll_*` gives what to send.
//! Nothing here waits or reads a clock.
//!
//! A session outlives its connections, which it switches make-before-break. Each is first *pending*, then *active*, and
//! after a handoff *draining*. At most one is pending and one is active, and only the active one carries inputs and
//! messages.
//!
//! | part | technique |
//! |---|---|
//! | `clock` | an estimate of the server's tick, slewed and never turned back |
//! | `inputs`, `predict` | redundant inputs, client-side prediction and server reconciliation |
//! | `solids` | conservative advancement of the predicted ship |
//! | `frame` | dead reckoning, with errors decayed exponentially |
//! | `messages`, `notices`, `doubt` | exactly-once delivery by sequence numbers, and its exceptions |
//! | `planner`, `switching`, `draining` | redirects, retries with exponential backoff and jitter, and handoffs |

mod clock;
mod doubt;
mod draining;
mod frame;
mod gaps;
mod inputs;
mod link;
mod messages;
mod notices;
mod planner;
mod predict;
mod solids;
mod status;
mod switching;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use stigma_protocol::BodyId;
use stigma_protocol::schema::Schema;
use stigma_protocol::wire::{Agreement, ClientMessage, Input, Replica, Report, SeenBody, ServerMessage};
use stigma_protocol::wire::{Numbering, Sight, Update, View, WireError};
use tokio::sync::Notify;

use self::clock::ServerClock;
use self::doubt::DoubtQueue;
use self::draining::DrainingLink;
use self::frame::Smoother;
use self::gaps::GapMeter;
use self::inputs::InputBuffer;
use self::link::{REPORT_GAP_RECEIPT, REPORT_GAP_RELAXED};
use self::messages::MessageOutbox;
use self::notices::NoticeInbox;
use self::planner::DialPlanner;
use self::predict::{Prediction, Stepper};
use crate::{Error, Login};

pub use self::doubt::Doubt;
pub use self::frame::{Drawn, DrawnJoint, Frame};
pub use self::gaps::UpdateGaps;
pub(crate) use self::link::{Link, LinkId, LinkWakers, ServerState};
pub use self::predict::Step;
pub use self::status::{Status, Traffic, Transport};
pub(crate) use self::switching::Dial;

const OUT_OF_PLACE: WireError = WireError::Invalid("a message is out of place");

/// A session as the game's thread and the connections' tasks share it.
pub(crate) struct SharedSession {
    session: Mutex<Session>,
    /// Signalled when the client has joined or failed to.
    pub(crate) settled: Condvar,
    /// If it is fetched at all, that is before the first connection.
    pub(crate) schema: OnceLock<Schema>,
}

impl SharedSession {
    pub(crate) fn new(session: Session) -> Self {
        Self { session: Mutex::new(session), settled: Condvar::new(), schema: OnceLock::new() }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One player's stay, over any number of connections.
pub(crate) struct Session {
    pub(crate) status: Status,
    pub(crate) has_joined: bool,
    pub(crate) error: Option<Error>,
    /// The connection that plays, or that last did.
    pub(crate) active: Link,
    /// The connection that is being made to replace it.
    pending: Option<Link>,
    /// Connections that a handoff has replaced, oldest first.
    draining: Vec<DrainingLink>,
    links_made: u64,
    planner: DialPlanner,
    /// Notified when [`poll_dial`](Self::poll_dial) may have something new to say.
    pub(crate) dial_waker: Arc<Notify>,
    /// When the player is to be told of a loss, if `pending` has not made up for it by then.
    grace_ends: Option<Instant>,
    has_certificate_changed: bool,
    /// The transport that gets a head start when the next connection is made.
    pub(crate) preferred: Transport,
    /// The server's word that it is stopping, until it is back. If it stays away, this is why the stay ends.
    stop: Option<Error>,
    is_spectator: bool,
    pub(crate) inputs: InputBuffer,
    pub(crate) stepper: Option<Stepper>,
    /// Its counts of all bytes sent and received cover closed connections only. [`traffic`](Self::traffic) adds the open ones.
    pub(crate) traffic: Traffic,
    pub(crate) gaps: GapMeter,
    pub(crate) agreement: Option<Agreement>,
    wants_audit: bool,
    smoother: Smoother,
    views: Vec<View>,
    view_bodies: u16,
    messages: MessageOutbox,
    pub(crate) notices: NoticeInbox,
    pub(crate) doubts: DoubtQueue,
}

impl Session {
    pub(crate) fn new(login: &Login, now: Instant) -> Self {
        Self {
            status: Status::Joining,
            has_joined: false,
            error: None,
            active: Link { is_closed: true, ..Link::default() },
            pending: None,
            draining: Vec::new(),
            links_made: 0,
            planner: DialPlanner::new(login, now),
            dial_waker: Arc::default(),
            grace_ends: None,
            has_certificate_changed: false,
            preferred: Transport::Quic,
            stop: None,
            is_spectator: login.hello.is_spectator,
            inputs: InputBuffer::default(),
            stepper: None,
            traffic: Traffic::default(),
            gaps: GapMeter::default(),
            agreement: None,
            wants_audit: false,
            smoother: Smoother::default(),
            views: Vec::new(),
            view_bodies: 0,
            messages: MessageOutbox::default(),
            notices: NoticeInbox::default(),
            doubts: DoubtQueue::default(),
        }
    }

    fn links(&mut self) -> impl Iterator<Item = &mut Link> {
        let draining = self.draining.iter_mut().map(|old| &mut old.link);
        std::iter::once(&mut self.active).chain(&mut self.pending).chain(draining)
    }

    /// The connection with this id, unless it is closed.
    pub(crate) fn link(&mut self, id: LinkId) -> Option<&mut Link> {
        self.links().find(|link| link.id == id && !link.is_closed)
    }

    pub(crate) fn traffic(&mut self) -> Traffic {
        let closed = Traffic {
            round_trip: self.active.round_trip,
            notices_dropped: self.notices.dropped,
            ..self.traffic
        };
        self.links().filter_map(|link| link.connection.as_ref()).fold(closed, Traffic::with)
    }

    pub(crate) fn handle_message(
        &mut self,
        id: LinkId,
        message: ServerMessage,
        now: Instant,
    ) -> Result<(), WireError> {
        let is_active = id == self.active.id;
        let Some(link) = self.link(id) else { return Ok(()) };
        match (message, &link.remote) {
            (ServerMessage::Welcome(welcome), None) => {
                let clock = ServerClock::new(welcome.tick_rate.hz(), welcome.tick, link.round_trip, now);
                link.remote =
                    Some(ServerState { replica: Replica::new(&welcome), welcome, clock, numbering: None });
            }
            (ServerMessage::Elsewhere(node), _) => self.handle_elsewhere(id, node, now),
            (ServerMessage::Pong { round_trip_us }, _) => {
                link.round_trip = Duration::from_micros(round_trip_us.into())
            }
            (ServerMessage::Others(nodes), Some(_)) => self.planner.set_fallbacks(nodes),
            (ServerMessage::Sight(sight), Some(_)) => self.handle_sight(id, sight, now)?,
            (ServerMessage::Audit(audit), Some(remote)) if is_active => {
                link.awaits_audit = false;
                self.agreement = Some(remote.replica.check(&audit));
            }
            // After a handoff the audit is asked of the new node, so this answer is stale.
            (ServerMessage::Audit(_), Some(_)) => {}
            _ => return Err(OUT_OF_PLACE),
        }
        Ok(())
    }

    fn handle_sight(&mut self, id: LinkId, sight: Sight, now: Instant) -> Result<(), WireError> {
        if id == self.active.id {
            DrainingLink::handle_arrivals(
                &mut self.draining,
                sight.entered.iter().map(|entry| entry.body),
                now,
            );
        }
        let link = self.link(id).ok_or(OUT_OF_PLACE)?;
        // New bodies get no corrections until the server hears that they have arrived.
        link.expedite_report(match (sight.ship, &sight.entered[..]) {
            (Some(_), _) => Duration::ZERO,
            (None, [_, ..]) => REPORT_GAP_RECEIPT,
            (None, []) => REPORT_GAP_RELAXED,
        });
        link.first_sight_at.get_or_insert(now);
        let remote = link.remote.as_mut().ok_or(OUT_OF_PLACE)?;
        let (tick, confirmed, start) =
            (sight.tick, sight.messages_confirmed, sight.numbering.or(remote.numbering));
        let (stay, notices) = (remote.welcome.progress.stay, remote.replica.handle_sight(sight)?);
        remote.numbering =
            start.map(|it| Numbering { next: it.next.saturating_add(notices.len() as u64), ..it });
        match start {
            Some(start) => self.notices.handle(id, tick, start, notices, &mut self.doubts),
            None if notices.is_empty() => {}
            None => return Err(WireError::Invalid("notices have come with no numbering")),
        }
        if self.active.is_closed {
            self.promote_pending(now);
        }
        confirmed.into_iter().for_each(|number| self.messages.handle_confirmation(stay, number));
        Ok(())
    }

    pub(crate) fn handle_update(
        &mut self,
        id: LinkId,
        update: &Update,
        now: Instant,
    ) -> Result<(), WireError> {
        let Some(link) = self.link(id) else { return Ok(()) };
        // A datagram can overtake the welcome, or another datagram.
        let Some(remote) =
            link.remote.as_mut().filter(|remote| update.number > remote.replica.receipt().update)
        else {
            return Ok(());
        };
        remote.clock.handle_update(update.tick, update.slowdown_percent, link.round_trip, now);
        remote.replica.handle_update(update)?;
        let has_missed = remote.replica.receipt().missed & 0xff != 0;
        self.traffic.corrections += update.correction_count() as u64;
        if self.is_ready(id, update, now) {
            self.promote_pending(now);
        }
        if id == self.active.id {
            self.gaps.handle_update(now);
            self.inputs.confirm(update.input_number, now);
            if self.inputs.unconfirmed().len() == 0 {
                self.active.handle_all_confirmed();
            }
            self.close_spent_draining(now);
        }
        if let Some(link) = self.link(id) {
            link.expedite_report(if has_missed { REPORT_GAP_RECEIPT } else { REPORT_GAP_RELAXED });
        }
        Ok(())
    }

    /// Moves the controls, from the tick at which the server can have heard of it.
    pub(crate) fn move_controls(&mut self, now: Instant, change: impl FnOnce(&mut Input)) {
        let mut input = self.inputs.latest().clone();
        change(&mut input);
        if let Some(remote) = &mut self.active.remote {
            input.tick = remote.clock.ahead(now).ceil() as u64;
            input.lag_ticks = input.tick.saturating_sub(remote.replica.tick()).try_into().unwrap_or(u16::MAX);
        }
        if self.inputs.push(input, now) {
            self.active.handle_new_input();
        }
    }

    /// Only the connection that plays carries inputs.
    pub(crate) fn poll_report(&mut self, id: LinkId) -> Option<Report> {
        if id == self.active.id {
            return Some(self.active.poll_report(&self.inputs));
        }
        self.link(id).map(|link| link.poll_report(&InputBuffer::default()))
    }

    pub(crate) fn set_views(&mut self, views: &[View]) {
        if self.views != views {
            self.views = views.to_vec();
            for link in std::iter::once(&mut self.active).chain(&mut self.pending) {
                link.has_views = false;
                link.wakers.request.notify_one();
            }
        }
    }

    pub(crate) fn set_view_bodies(&mut self, count: u16) {
        self.view_bodies = count;
        std::iter::once(&self.active).chain(&self.pending).for_each(|link| link.wakers.request.notify_one());
    }

    pub(crate) fn queue_message(&mut self, bytes: Vec<u8>) -> Result<(), Error> {
        self.error.clone().map_or(Ok(()), Err)?;
        if self.is_spectator {
            return Err(Error::Unsendable(WireError::Invalid("a spectator cannot send messages")));
        }
        self.messages.push(bytes)?;
        self.active.wakers.request.notify_one();
        Ok(())
    }

    pub(crate) fn request_audit(&mut self) {
        self.wants_audit = true;
        self.active.wakers.request.notify_one();
    }

    /// What is next for a stream. Views wait unless `may_send_views`, since they change on every
    /// frame of a pan and only the newest matter.
    pub(crate) fn poll_request(&mut self, id: LinkId, may_send_views: bool) -> Option<ClientMessage> {
        if self.draining.iter().any(|old| old.link.id == id) {
            return None;
        }
        // The count goes first, or a view that keeps moving would starve it.
        let count = self.view_bodies;
        if may_send_views && std::mem::replace(&mut self.link(id)?.view_bodies, count) != count {
            return Some(ClientMessage::ViewBodies(count));
        }
        if may_send_views && !std::mem::replace(&mut self.link(id)?.has_views, true) {
            return Some(ClientMessage::Views(self.views.clone()));
        }
        if id != self.active.id || self.active.is_closed {
            return None;
        }
        if let Some(message) = self.messages.poll() {
            return Some(message);
        }
        self.active.awaits_audit |= self.wants_audit;
        std::mem::take(&mut self.wants_audit).then_some(ClientMessage::Audit)
    }

    pub(crate) fn bodies_at(&self, tick: u64) -> impl Iterator<Item = SeenBody> {
        let active = self.active.replica().into_iter().flat_map(move |replica| replica.bodies_at(tick));
        active.chain(self.draining.iter().flat_map(move |old| old.bodies_at(tick)))
    }

    pub(crate) fn body_at(&self, id: BodyId, tick: u64) -> Option<SeenBody> {
        let old = || self.draining.iter().find_map(|old| old.body_at(id, tick));
        self.active.replica()?.body_at(id, tick).or_else(old)
    }

    pub(crate) fn frame(&mut self, now: Instant) -> Frame {
        let Some(ServerState { replica, clock, .. }) = &mut self.active.remote else {
            return Frame::default();
        };
        let time_ticks = clock.ahead(now);
        let until_tick = (time_ticks as u64).saturating_add(1);
        let prediction = Prediction::new(replica, &self.inputs, self.stepper.as_ref(), until_tick);
        let missing = self.draining.iter().flat_map(|old| old.bodies_at(time_ticks as u64));
        self.smoother.is_paused = clock.speed() == 0.0;
        self.smoother.frame(replica, missing, prediction.as_ref(), time_ticks)
    }
}

#[cfg(test)]
mod tests;
