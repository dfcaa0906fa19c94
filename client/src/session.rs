//! What a game's thread and its connection's task share. Nothing here does I/O or reads a clock.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use stigma_protocol::wire::{Agreement, ClientMessage, Input, Replica, Report, ServerMessage};
use stigma_protocol::wire::{Update, View, Welcome, WireError};
use tokio::sync::Notify;

use crate::clock::Clock;
use crate::frame::Smoother;
use crate::inputs::Inputs;
use crate::predict::{Forecast, Stepper};
use crate::{Error, Frame, Status, Traffic};

/// How soon an unconfirmed input is first repeated, on a link that loses packets and on one that
/// does not. Then the gap doubles, so that clients do not bury a server that is slow to answer.
const REPEAT_GAPS: [Duration; 2] = [Duration::from_millis(30), Duration::from_millis(120)];
/// How long a receipt may wait for company while the server is waiting for it.
const REPORT_GAP_RECEIPT: Duration = Duration::from_millis(80);
/// The same while all is arriving, when it only lets later corrections be shorter.
const REPORT_GAP_EASY: Duration = Duration::from_millis(300);
/// The gap when there is nothing to say. These reports also keep the connection alive.
const REPORT_GAP_MAX: Duration = Duration::from_millis(500);
/// What the notices that the game has not taken may come to, with [`NOTICE_OVERHEAD_BYTES`] for each.
const NOTICES_BYTES_MAX: usize = 4 << 20;
const NOTICE_OVERHEAD_BYTES: usize = 32;
const MESSAGES_WAITING_MAX: usize = 256;

#[derive(Default)]
pub(crate) struct Shared {
    session: Mutex<Session>,
    /// Signalled when the client has joined or failed to.
    pub(crate) settled: Condvar,
    /// Signalled when the next report has come forward.
    pub(crate) to_report: Notify,
    /// Signalled when there is something for the stream.
    pub(crate) to_request: Notify,
}

impl Shared {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the session, and wakes the sender of reports if one is now due sooner.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Session) -> T) -> T {
        let mut session = self.lock();
        let (gap, outcome) = (session.report_gap, change(&mut session));
        if session.report_gap < gap {
            self.to_report.notify_one();
        }
        outcome
    }
}

/// What one connection has been told. It stays until the next is welcomed.
pub(crate) struct Link {
    pub(crate) welcome: Welcome,
    pub(crate) replica: Replica,
    pub(crate) clock: Clock,
}

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) connection: Option<quinn::Connection>,
    pub(crate) status: Status,
    pub(crate) has_joined: bool,
    pub(crate) error: Option<Error>,
    pub(crate) link: Option<Link>,
    /// Whether `link` is that of the present connection.
    pub(crate) is_welcomed: bool,
    pub(crate) inputs: Inputs,
    pub(crate) stepper: Option<Stepper>,
    /// With QUIC's counts of the earlier connections alone.
    pub(crate) traffic: Traffic,
    pub(crate) agreement: Option<Agreement>,
    pub(crate) wants_audit: bool,
    /// How long after the last report the next is due.
    pub(crate) report_gap: Duration,
    /// The gap that an unconfirmed input last asked for.
    repeat_gap: Option<Duration>,
    smoother: Smoother,
    /// The views, and whether the server has them.
    views: (Vec<View>, bool),
    messages: VecDeque<Vec<u8>>,
    notices: VecDeque<Arc<[u8]>>,
    notices_bytes: usize,
}

impl Session {
    pub(crate) fn handle_message(&mut self, message: ServerMessage, now: Instant) -> Result<(), WireError> {
        match (message, self.link.as_mut().filter(|_| self.is_welcomed)) {
            (ServerMessage::Welcome(welcome), None) => self.handle_welcome(welcome, now),
            (ServerMessage::Sight(sight), Some(link)) => {
                // New bodies get no corrections until the server hears that they have arrived.
                let gap = match (sight.ship, &sight.entered[..]) {
                    (Some(_), _) => Duration::ZERO,
                    (None, [_, ..]) => REPORT_GAP_RECEIPT,
                    (None, []) => REPORT_GAP_EASY,
                };
                link.replica.handle_sight(sight)?.into_iter().for_each(|notice| self.keep(notice));
                self.traffic.resumes += u64::from(self.status == Status::Resuming);
                (self.status, self.has_joined, self.report_gap) =
                    (Status::Playing, true, self.report_gap.min(gap));
            }
            (ServerMessage::Audit(audit), Some(link)) => self.agreement = Some(link.replica.check(&audit)),
            _ => return Err(WireError::Invalid("a message is out of place")),
        }
        Ok(())
    }

    fn handle_welcome(&mut self, welcome: Welcome, now: Instant) {
        let mut clock = Clock::new(welcome.tick_rate.hz(), welcome.tick, self.traffic.round_trip, now);
        self.inputs.start_again(clock.ahead(now).ceil() as u64, now);
        self.link = Some(Link { replica: Replica::new(&welcome), welcome, clock });
        (self.is_welcomed, self.views.1, self.smoother) =
            (true, self.views.0.is_empty(), Smoother::default());
    }

    pub(crate) fn handle_update(&mut self, update: &Update, now: Instant) -> Result<(), WireError> {
        // A datagram can overtake the welcome.
        let Some(link) = self.link.as_mut().filter(|_| self.is_welcomed) else { return Ok(()) };
        if update.number > link.replica.receipt().update {
            link.clock.hear(update.tick, update.slowdown_percent, self.traffic.round_trip, now);
        }
        link.replica.handle_update(update)?;
        self.inputs.confirm(link.replica.input(), now);
        if self.inputs.on_the_way().len() == 0 && self.repeat_gap.take() == Some(self.report_gap) {
            self.report_gap = REPORT_GAP_EASY;
        }
        self.traffic.corrections += update.corrections.len() as u64;
        let has_missed = link.replica.receipt().missed & 0xff != 0;
        self.report_gap = self.report_gap.min(if has_missed { REPORT_GAP_RECEIPT } else { REPORT_GAP_EASY });
        Ok(())
    }

    /// Moves the controls, from the tick at which the server can have heard of it.
    pub(crate) fn move_controls(&mut self, now: Instant, change: impl FnOnce(&mut Input)) {
        let mut input = self.inputs.latest().clone();
        change(&mut input);
        if let Some(link) = &mut self.link {
            input.tick = link.clock.ahead(now).ceil() as u64;
            input.lag_ticks = input.tick.saturating_sub(link.replica.tick()).try_into().unwrap_or(u16::MAX);
        }
        if self.inputs.push(input, now) {
            (self.report_gap, self.repeat_gap) = (Duration::ZERO, None);
        }
    }

    pub(crate) fn poll_report(&mut self) -> Report {
        let link = self.link.as_ref().filter(|_| self.is_welcomed);
        let report = link.map(|link| self.inputs.report(link.replica.receipt())).unwrap_or_default();
        let first_gap = REPEAT_GAPS[usize::from(report.receipt.missed == 0)];
        let repeat_gap = self.repeat_gap.map_or(first_gap, |gap| (2 * gap).min(REPORT_GAP_EASY));
        self.repeat_gap = (!report.inputs.is_empty()).then_some(repeat_gap);
        self.report_gap = self.repeat_gap.unwrap_or(REPORT_GAP_MAX);
        report
    }

    pub(crate) fn set_views(&mut self, views: &[View]) {
        if self.views.0 != views {
            self.views = (views.to_vec(), false);
        }
    }

    pub(crate) fn queue_message(&mut self, bytes: Vec<u8>) -> Result<(), Error> {
        if self.messages.len() == MESSAGES_WAITING_MAX {
            return Err(Error::Busy);
        }
        self.messages.push_back(bytes);
        Ok(())
    }

    /// What is next for the stream. Views wait unless `may_send_views`, since they change on every
    /// frame of a pan and only the newest matter.
    pub(crate) fn poll_request(&mut self, may_send_views: bool) -> Option<ClientMessage> {
        if may_send_views && !std::mem::replace(&mut self.views.1, true) {
            return Some(ClientMessage::Views(self.views.0.clone()));
        }
        let message = self.messages.pop_front().map(ClientMessage::Game);
        message.or_else(|| std::mem::take(&mut self.wants_audit).then_some(ClientMessage::Audit))
    }

    pub(crate) fn take_notices(&mut self) -> VecDeque<Arc<[u8]>> {
        self.notices_bytes = 0;
        std::mem::take(&mut self.notices)
    }

    fn keep(&mut self, notice: Arc<[u8]>) {
        self.notices_bytes += notice.len() + NOTICE_OVERHEAD_BYTES;
        self.notices.push_back(notice);
        while self.notices_bytes > NOTICES_BYTES_MAX
            && let Some(oldest) = self.notices.pop_front()
        {
            self.notices_bytes -= oldest.len() + NOTICE_OVERHEAD_BYTES;
            self.traffic.notices_dropped += 1;
        }
    }

    pub(crate) fn frame(&mut self, now: Instant) -> Frame {
        let Some(Link { replica, clock, .. }) = &mut self.link else { return Frame::default() };
        let time_ticks = clock.ahead(now);
        let until_tick = (time_ticks as u64).saturating_add(1);
        let forecast = Forecast::new(replica, &self.inputs, self.stepper.as_ref(), until_tick);
        self.smoother.frame(replica, forecast.as_ref(), time_ticks)
    }
}

#[cfg(test)]
mod tests;
