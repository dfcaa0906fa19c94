//! From one connection to the next: joining, resuming, and following a ship to another node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use stigma_protocol::wire::{CloseCode, Discovery, Update, Welcome};

use super::doubt::Doubt;
use super::draining::DrainingLink;
use super::frame::Smoother;
use super::link::{Link, LinkId, LinkWakers, Redirect};
use super::{Session, Status, Transport};
use crate::Error;

/// How long a new connection may lack the ship that the old one shows. It may have been destroyed.
const SHIP_WAIT_MAX: Duration = Duration::from_millis(500);
/// If the old connection ends first, the new one has this long before the player is told of a loss.
const GRACE: Duration = Duration::from_secs(2);
/// When a redirect that cannot be followed is dropped. A node serves a player who has gone for half as long, so if it
/// still does by then, they have come back to it.
const FOLLOW_MAX: Duration = Duration::from_secs(10);
const DRAINING_MAX: usize = 3;
const MOVED_REASON: &str = "the player is on another node";

/// A connection that is to be made.
#[derive(Debug)]
pub(crate) struct Dial {
    pub(crate) id: LinkId,
    pub(crate) wakers: Arc<LinkWakers>,
    /// Where to. With none it is *home*: the address at which the client first joined.
    pub(crate) node: Option<Discovery>,
    pub(crate) is_resuming: bool,
    /// The number of the node at which the player last played.
    pub(crate) last_node: Option<u8>,
    /// Whether to discover home again, since its address or certificate may have changed.
    pub(crate) must_rediscover: bool,
    pub(crate) is_cluster: bool,
    pub(crate) preferred: Transport,
}

impl Session {
    /// When [`poll_dial`](Self::poll_dial) is next to be called, unless `dial_waker` is notified before.
    pub(crate) fn dial_due(&self) -> Option<Instant> {
        self.planner.due().into_iter().chain(self.grace_ends).min()
    }

    pub(crate) fn poll_dial(&mut self, now: Instant) -> Option<Dial> {
        if self.grace_ends.take_if(|time| *time <= now).is_some() {
            self.status = Status::Resuming;
        }
        let node = self.planner.poll(now).filter(|_| self.status != Status::Ended)?;
        self.links_made += 1;
        let (id, has_views) = (LinkId(self.links_made), self.views.is_empty());
        let link = Link { id, node: node.clone(), has_views, ..Link::default() };
        let (wakers, is_cluster) = (link.wakers.clone(), self.planner.is_cluster);
        assert!(self.pending.replace(link).is_none(), "one connection is made at a time");
        let must_rediscover = std::mem::take(&mut self.has_certificate_changed) || is_cluster;
        let last_node = self.active.remote.as_ref().map(|remote| remote.welcome.node);
        Some(Dial {
            id,
            wakers,
            node,
            is_resuming: self.has_joined,
            last_node,
            must_rediscover,
            is_cluster,
            preferred: self.preferred,
        })
    }

    pub(super) fn handle_elsewhere(&mut self, id: LinkId, node: Discovery, now: Instant) {
        self.dial_waker.notify_one();
        if id == self.active.id {
            self.active.redirect = Some(Redirect { node: node.clone(), heard_at: now });
            self.gaps.begin_handoff();
            // A node that has welcomed the player will say for itself where they have gone.
            if !self
                .pending
                .as_ref()
                .is_some_and(|pending| pending.remote.is_some() || pending.node.as_ref() == Some(&node))
            {
                self.abandon_pending();
                self.planner.follow(node, now);
            }
        } else if let Some(pending) = self.pending.as_mut().filter(|pending| pending.id == id) {
            if pending.remote.is_some() {
                // The pending connection will outlast the active one, so it is promoted first, and then redirected.
                pending.redirect = Some(Redirect { node, heard_at: now });
            } else {
                self.abandon_pending();
                if let Err(error) = self.planner.hop(node, now) {
                    self.fail(error, now);
                }
            }
        }
    }

    fn abandon_pending(&mut self) {
        if let Some(mut pending) = self.pending.take() {
            pending.close(CloseCode::STALLED, MOVED_REASON, &mut self.traffic);
        }
    }

    /// Whether `update` has made the pending connection as good as the active one.
    pub(super) fn is_ready(&self, id: LinkId, update: &Update, now: Instant) -> bool {
        let Some(pending) = self.pending.as_ref().filter(|pending| pending.id == id) else { return false };
        let Some(waited) = pending.first_sight_at.map(|time| now.saturating_duration_since(time)) else {
            return false;
        };
        let has_ship = |link: &Link| link.replica().is_some_and(|replica| replica.ship().is_some());
        // A server corrects nothing until it has heard that its sight has arrived.
        let is_corrected = update.correction_count() > 0 || waited > pending.round_trip;
        is_corrected && (has_ship(pending) || !has_ship(&self.active) || waited >= SHIP_WAIT_MAX)
    }

    /// Makes the pending connection the active one, if it has had a sight.
    pub(super) fn promote_pending(&mut self, now: Instant) {
        let Some(pending) = self.pending.take_if(|pending| pending.first_sight_at.is_some()) else { return };
        let mut old = std::mem::replace(&mut self.active, pending);
        let remote = self.active.remote.as_mut().expect("a sight follows a welcome");
        let is_handoff = self.status == Status::Playing;
        self.traffic.handoffs += u64::from(is_handoff);
        self.traffic.resumes += u64::from(self.status == Status::Resuming);
        self.wants_audit |= old.awaits_audit;
        let progress = remote.welcome.progress;
        self.messages.handle_switch(progress, is_handoff, &mut self.doubts);
        if remote.welcome.is_resumed && !self.has_joined {
            self.doubts.push(Doubt::SeatTakenOver);
        }
        let is_same_stay = old.remote.as_ref().is_some_and(|it| it.welcome.progress.stay == progress.stay);
        let is_alike = |it: &Welcome| is_same_stay && it.tick_rate == remote.welcome.tick_rate;
        match old.remote.as_mut().filter(|it| is_handoff && is_alike(&it.welcome)) {
            Some(before) => {
                // Nodes count the same ticks, and the clock takes out what little they differ by.
                std::mem::swap(&mut before.clock, &mut remote.clock);
                self.inputs.hand_over(progress.input_number, remote.clock.ahead(now).ceil() as u64, now);
                self.draining.push(DrainingLink::new(old, now));
                DrainingLink::handle_arrivals(&mut self.draining, remote.replica.ids(), now);
            }
            None => {
                let tick = remote.clock.ahead(now).ceil() as u64;
                self.inputs.restart(progress.input_number, is_same_stay, tick, now);
                self.smoother = Smoother::default();
                old.close(CloseCode::STALLED, MOVED_REASON, &mut self.traffic);
                self.close_draining(|_, _| true);
            }
        }
        self.status = Status::Playing;
        self.has_joined = true;
        self.preferred = self.active.transport.unwrap_or_default();
        self.stop = None;
        self.grace_ends = None;
        self.active.handle_new_input();
        self.active.wakers.request.notify_one();
        self.gaps.end_handoff(now);
        self.planner.settle(self.active.node.clone());
        if let Some(Redirect { node, .. }) = self.active.redirect.take() {
            self.handle_elsewhere(self.active.id, node, now);
        }
    }

    pub(super) fn close_spent_draining(&mut self, now: Instant) {
        self.close_draining(|old, newer| !old.keep_showing(now) || newer >= DRAINING_MAX);
    }

    /// Closes the draining links that `is_spent` picks. It is given each, and how many are newer than it.
    fn close_draining(&mut self, mut is_spent: impl FnMut(&mut DrainingLink, usize) -> bool) {
        let mut newer = self.draining.len();
        for mut old in self.draining.extract_if(.., |old| {
            newer -= 1;
            is_spent(old, newer)
        }) {
            // `LEFT` would take the player out of the game.
            old.link.close(CloseCode::STALLED, MOVED_REASON, &mut self.traffic);
        }
    }

    /// Takes the end of a connection, or the failure to make it.
    pub(crate) fn handle_end(&mut self, id: LinkId, error: Error, now: Instant) {
        let code = match error {
            Error::Protocol(_) => CloseCode::BAD_MESSAGE,
            _ if self.has_joined => CloseCode::STALLED,
            _ => CloseCode::LEFT,
        };
        let mut traffic = self.traffic;
        let Some(link) = self.link(id) else { return };
        link.close(code, &error.to_string(), &mut traffic);
        // Some networks pass a handshake and a stream, and drop datagrams.
        if matches!(error, Error::Lost(_)) && link.replica().is_some_and(|it| it.receipt().update == 0) {
            self.preferred = Transport::WebSocket;
        }
        if matches!(error, Error::Closed { code: CloseCode::STOPPING, .. }) {
            self.stop = Some(error.clone());
        }
        self.traffic = traffic;
        self.dial_waker.notify_one();
        if self.pending.take_if(|pending| pending.id == id).is_some() {
            self.fail(error, now);
        } else if id == self.active.id {
            self.planner.lose(now);
            // A node that has redirected the player may close with any code, and the stay goes on.
            if self.active.redirect.is_some() && !matches!(error, Error::Protocol(_)) {
                self.grace_ends = Some(now + GRACE);
                self.promote_pending(now);
            } else {
                self.fail(error, now);
            }
        }
    }

    /// Tries again after `error`, or ends the stay.
    pub(crate) fn fail(&mut self, error: Error, now: Instant) {
        self.has_certificate_changed = error == Error::Certificate;
        if !self.has_joined
            || !error.is_transient()
            || !self.planner.retry(matches!(error, Error::Closed { .. }), now)
        {
            let code = if self.has_joined { CloseCode::STALLED } else { CloseCode::LEFT };
            self.close_all(code, &error.to_string());
            self.messages.give_up(&mut self.doubts);
            self.status = Status::Ended;
            self.error = Some(self.stop.take().filter(|_| error.is_transient()).unwrap_or(error));
            self.grace_ends = None;
        } else if self.active.is_closed {
            self.status = Status::Resuming;
            self.grace_ends = None;
        } else if self.active.redirect.take_if(|it| now >= it.heard_at + FOLLOW_MAX).is_some() {
            self.planner.settle(self.active.node.clone());
            self.gaps.end_handoff(now);
        }
    }

    pub(crate) fn close_all(&mut self, code: CloseCode, reason: &str) {
        let mut traffic = self.traffic;
        self.links().for_each(|link| link.close(code, reason, &mut traffic));
        self.traffic = traffic;
    }
}
