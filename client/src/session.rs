//! What a game's thread and its connections' tasks share. Nothing here waits or reads a clock.

mod moving;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use stigma_protocol::BodyId;
use stigma_protocol::wire::{Agreement, ClientMessage, Input, Replica, Report, SeenBody, ServerMessage};
use stigma_protocol::wire::{Numbering, Sight, Update, View, WireError};
use tokio::sync::Notify;

use crate::clock::Clock;
use crate::doubt::Doubts;
use crate::former::Former;
use crate::frame::Smoother;
use crate::gaps::GapMeter;
use crate::inputs::Inputs;
use crate::link::{Link, LinkId, REPORT_GAP_EASY, REPORT_GAP_RECEIPT, Told};
use crate::messages::Messages;
use crate::notices::Notices;
use crate::predict::{Forecast, Stepper};
use crate::route::Route;
use crate::{Error, Frame, Login, Status, Traffic};

pub(crate) use moving::Dial;

const OUT_OF_PLACE: WireError = WireError::Invalid("a message is out of place");

pub(crate) struct Shared {
    session: Mutex<Session>,
    /// Signalled when the client has joined or failed to.
    pub(crate) settled: Condvar,
}

impl Shared {
    pub(crate) fn new(session: Session) -> Self {
        Self { session: Mutex::new(session), settled: Condvar::new() }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One player's stay. Each connection is first `next`, then `present`, and after a handoff one of `formers`.
pub(crate) struct Session {
    pub(crate) status: Status,
    pub(crate) has_joined: bool,
    pub(crate) error: Option<Error>,
    /// The connection that plays, or that last did.
    pub(crate) present: Link,
    next: Option<Link>,
    /// Oldest first.
    formers: Vec<Former>,
    links_made: u64,
    route: Route,
    /// Rung when [`poll_dial`](Self::poll_dial) may have something new to say.
    pub(crate) dial_bell: Arc<Notify>,
    /// When the player is to be told of a loss, if `next` has not made up for it by then.
    grace_ends: Option<Instant>,
    is_certificate_doubted: bool,
    pub(crate) inputs: Inputs,
    pub(crate) stepper: Option<Stepper>,
    /// With QUIC's counts of the closed connections alone.
    pub(crate) traffic: Traffic,
    pub(crate) gaps: GapMeter,
    pub(crate) agreement: Option<Agreement>,
    wants_audit: bool,
    smoother: Smoother,
    views: Vec<View>,
    view_bodies: u16,
    messages: Messages,
    pub(crate) notices: Notices,
    pub(crate) doubts: Doubts,
}

impl Session {
    pub(crate) fn new(login: &Login, now: Instant) -> Self {
        Self {
            status: Status::Joining,
            has_joined: false,
            error: None,
            present: Link { is_closed: true, ..Link::default() },
            next: None,
            formers: Vec::new(),
            links_made: 0,
            route: Route::new(login, now),
            dial_bell: Arc::default(),
            grace_ends: None,
            is_certificate_doubted: false,
            inputs: Inputs::default(),
            stepper: None,
            traffic: Traffic::default(),
            gaps: GapMeter::default(),
            agreement: None,
            wants_audit: false,
            smoother: Smoother::default(),
            views: Vec::new(),
            view_bodies: 0,
            messages: Messages::default(),
            notices: Notices::default(),
            doubts: Doubts::default(),
        }
    }

    fn links(&mut self) -> impl Iterator<Item = &mut Link> {
        let formers = self.formers.iter_mut().map(|former| &mut former.link);
        std::iter::once(&mut self.present).chain(&mut self.next).chain(formers)
    }

    /// The connection with this id, unless it is closed.
    pub(crate) fn link(&mut self, id: LinkId) -> Option<&mut Link> {
        self.links().find(|link| link.id == id && !link.is_closed)
    }

    pub(crate) fn traffic(&mut self) -> Traffic {
        let closed = Traffic {
            round_trip: self.present.round_trip,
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
        let is_present = id == self.present.id;
        let Some(link) = self.link(id) else { return Ok(()) };
        match (message, &link.told) {
            (ServerMessage::Welcome(welcome), None) => {
                let clock = Clock::new(welcome.tick_rate.hz(), welcome.tick, link.round_trip, now);
                link.told = Some(Told { replica: Replica::new(&welcome), welcome, clock, numbering: None });
            }
            (ServerMessage::Elsewhere(node), _) => self.handle_elsewhere(id, node, now),
            (ServerMessage::Others(nodes), Some(_)) => self.route.know_of(nodes),
            (ServerMessage::Sight(sight), Some(_)) => self.handle_sight(id, sight, now)?,
            (ServerMessage::Audit(audit), Some(told)) if is_present => {
                link.owes_audit = false;
                self.agreement = Some(told.replica.check(&audit));
            }
            // The new node has been asked instead.
            (ServerMessage::Audit(_), Some(_)) => {}
            _ => return Err(OUT_OF_PLACE),
        }
        Ok(())
    }

    fn handle_sight(&mut self, id: LinkId, sight: Sight, now: Instant) -> Result<(), WireError> {
        if id == self.present.id {
            Former::give_up(&mut self.formers, sight.entered.iter().map(|entry| entry.body), now);
        }
        let link = self.link(id).ok_or(OUT_OF_PLACE)?;
        // New bodies get no corrections until the server hears that they have arrived.
        link.hurry(match (sight.ship, &sight.entered[..]) {
            (Some(_), _) => Duration::ZERO,
            (None, [_, ..]) => REPORT_GAP_RECEIPT,
            (None, []) => REPORT_GAP_EASY,
        });
        link.sighted.get_or_insert(now);
        let told = link.told.as_mut().ok_or(OUT_OF_PLACE)?;
        let (tick, confirmed, start) =
            (sight.tick, sight.messages_confirmed, sight.numbering.or(told.numbering));
        let (stay, notices) = (told.welcome.progress.stay, told.replica.handle_sight(sight)?);
        told.numbering =
            start.map(|it| Numbering { next: it.next.saturating_add(notices.len() as u64), ..it });
        match start {
            Some(start) => self.notices.handle(id, tick, start, notices, &mut self.doubts),
            None if notices.is_empty() => {}
            None => return Err(WireError::Invalid("notices have come with no numbering")),
        }
        if self.present.is_closed {
            self.take_up_next(now);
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
        let Some(told) = link.told.as_mut().filter(|told| update.number > told.replica.receipt().update)
        else {
            return Ok(());
        };
        told.clock.hear(update.tick, update.slowdown_percent, link.round_trip, now);
        told.replica.handle_update(update)?;
        let has_missed = told.replica.receipt().missed & 0xff != 0;
        self.traffic.corrections += update.corrections.len() as u64;
        if self.is_ready(id, update, now) {
            self.take_up_next(now);
        }
        if id == self.present.id {
            self.gaps.handle_update(now);
            self.inputs.confirm(update.input_number, now);
            if self.inputs.on_the_way().len() == 0 {
                self.present.handle_all_confirmed();
            }
            self.drop_spent_formers(now);
        }
        if let Some(link) = self.link(id) {
            link.hurry(if has_missed { REPORT_GAP_RECEIPT } else { REPORT_GAP_EASY });
        }
        Ok(())
    }

    /// Moves the controls, from the tick at which the server can have heard of it.
    pub(crate) fn move_controls(&mut self, now: Instant, change: impl FnOnce(&mut Input)) {
        let mut input = self.inputs.latest().clone();
        change(&mut input);
        if let Some(told) = &mut self.present.told {
            input.tick = told.clock.ahead(now).ceil() as u64;
            input.lag_ticks = input.tick.saturating_sub(told.replica.tick()).try_into().unwrap_or(u16::MAX);
        }
        if self.inputs.push(input, now) {
            self.present.handle_new_input();
        }
    }

    /// Only the connection that plays carries inputs.
    pub(crate) fn poll_report(&mut self, id: LinkId) -> Option<Report> {
        if id == self.present.id {
            return Some(self.present.poll_report(&self.inputs));
        }
        self.link(id).map(|link| link.poll_report(&Inputs::default()))
    }

    pub(crate) fn set_views(&mut self, views: &[View]) {
        if self.views != views {
            self.views = views.to_vec();
            for link in std::iter::once(&mut self.present).chain(&mut self.next) {
                link.has_views = false;
                link.bells.request.notify_one();
            }
        }
    }

    pub(crate) fn set_view_bodies(&mut self, count: u16) {
        self.view_bodies = count;
        std::iter::once(&self.present).chain(&self.next).for_each(|link| link.bells.request.notify_one());
    }

    pub(crate) fn queue_message(&mut self, bytes: Vec<u8>) -> Result<(), Error> {
        self.error.clone().map_or(Ok(()), Err)?;
        self.messages.push(bytes)?;
        self.present.bells.request.notify_one();
        Ok(())
    }

    pub(crate) fn request_audit(&mut self) {
        self.wants_audit = true;
        self.present.bells.request.notify_one();
    }

    /// What is next for a stream. Views wait unless `may_send_views`, since they change on every
    /// frame of a pan and only the newest matter.
    pub(crate) fn poll_request(&mut self, id: LinkId, may_send_views: bool) -> Option<ClientMessage> {
        if self.formers.iter().any(|former| former.link.id == id) {
            return None;
        }
        // First, since a view that moves always has news.
        let count = self.view_bodies;
        if may_send_views && std::mem::replace(&mut self.link(id)?.view_bodies, count) != count {
            return Some(ClientMessage::ViewBodies(count));
        }
        if may_send_views && !std::mem::replace(&mut self.link(id)?.has_views, true) {
            return Some(ClientMessage::Views(self.views.clone()));
        }
        if id != self.present.id || self.present.is_closed {
            return None;
        }
        if let Some(message) = self.messages.poll() {
            return Some(message);
        }
        self.present.owes_audit |= self.wants_audit;
        std::mem::take(&mut self.wants_audit).then_some(ClientMessage::Audit)
    }

    pub(crate) fn bodies_at(&self, tick: u64) -> impl Iterator<Item = SeenBody> {
        let present = self.present.replica().into_iter().flat_map(move |replica| replica.bodies_at(tick));
        present.chain(self.formers.iter().flat_map(move |former| former.bodies_at(tick)))
    }

    pub(crate) fn body_at(&self, id: BodyId, tick: u64) -> Option<SeenBody> {
        let former = || self.formers.iter().find_map(|former| former.body_at(id, tick));
        self.present.replica()?.body_at(id, tick).or_else(former)
    }

    pub(crate) fn frame(&mut self, now: Instant) -> Frame {
        let Some(Told { replica, clock, .. }) = &mut self.present.told else { return Frame::default() };
        let time_ticks = clock.ahead(now);
        let until_tick = (time_ticks as u64).saturating_add(1);
        let forecast = Forecast::new(replica, &self.inputs, self.stepper.as_ref(), until_tick);
        let missing = self.formers.iter().flat_map(|former| former.bodies_at(time_ticks as u64));
        self.smoother.frame(replica, missing, forecast.as_ref(), time_ticks)
    }
}

#[cfg(test)]
mod tests;
