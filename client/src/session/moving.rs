//! From one connection to the next: joining, resuming, and following a ship to another node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use stigma_protocol::wire::{CloseCode, Discovery, Update, Welcome};

use super::Session;
use crate::doubt::Doubt;
use crate::former::Former;
use crate::frame::Smoother;
use crate::link::{Bells, Link, LinkId};
use crate::{Error, Status};

/// How long a new connection may lack the ship that the old one shows. It may have been destroyed.
const SHIP_WAIT_MAX: Duration = Duration::from_millis(500);
/// If the old connection ends first, the new one has this long before the player is told of a loss.
const GRACE: Duration = Duration::from_secs(2);
/// Twice as long as a node keeps a player who has gone. If it still plays by then, they have come back.
const FOLLOW_MAX: Duration = Duration::from_secs(10);
const FORMERS_MAX: usize = 3;
const MOVED_REASON: &str = "the player is on another node";

/// A connection that is to be made.
#[derive(Debug)]
pub(crate) struct Dial {
    pub(crate) id: LinkId,
    pub(crate) bells: Arc<Bells>,
    /// With none it is the address at which the client first joined.
    pub(crate) node: Option<Discovery>,
    pub(crate) is_resuming: bool,
    /// The number of the node at which the player last played.
    pub(crate) last_node: Option<u8>,
    /// Whether that address is worth asking for again.
    pub(crate) is_home_doubted: bool,
    pub(crate) is_cluster: bool,
}

impl Session {
    /// When [`poll_dial`](Self::poll_dial) is next to be called, unless its bell rings before.
    pub(crate) fn dial_due(&self) -> Option<Instant> {
        self.route.due().into_iter().chain(self.grace_ends).min()
    }

    pub(crate) fn poll_dial(&mut self, now: Instant) -> Option<Dial> {
        if self.grace_ends.take_if(|time| *time <= now).is_some() {
            self.status = Status::Resuming;
        }
        let node = self.route.poll(now).filter(|_| self.status != Status::Ended)?;
        self.links_made += 1;
        let (id, has_views) = (LinkId(self.links_made), self.views.is_empty());
        let link = Link { id, node: node.clone(), has_views, ..Link::default() };
        let (bells, is_cluster) = (link.bells.clone(), self.route.is_cluster);
        assert!(self.next.replace(link).is_none(), "one connection is made at a time");
        let is_home_doubted = std::mem::take(&mut self.is_certificate_doubted) || is_cluster;
        let last_node = self.present.told.as_ref().map(|told| told.welcome.node);
        Some(Dial { id, bells, node, is_resuming: self.has_joined, last_node, is_home_doubted, is_cluster })
    }

    pub(super) fn handle_elsewhere(&mut self, id: LinkId, node: Discovery, now: Instant) {
        self.dial_bell.notify_one();
        if id == self.present.id {
            self.present.elsewhere = Some((node.clone(), now));
            self.gaps.begin_handoff();
            // A node that has welcomed the player will say for itself where they have gone.
            if !self
                .next
                .as_ref()
                .is_some_and(|next| next.told.is_some() || next.node.as_ref() == Some(&node))
            {
                self.abandon_next();
                self.route.follow(node, now);
            }
        } else if let Some(next) = self.next.as_mut().filter(|next| next.id == id) {
            if next.told.is_some() {
                // It has longer to live than the present one, so it is taken up before this is followed.
                next.elsewhere = Some((node, now));
            } else {
                self.abandon_next();
                if let Err(error) = self.route.hop(node, now) {
                    self.fail(error, now);
                }
            }
        }
    }

    fn abandon_next(&mut self) {
        if let Some(mut next) = self.next.take() {
            next.close(CloseCode::STALLED, MOVED_REASON, &mut self.traffic);
        }
    }

    /// Whether `update` has made the next connection as good as the present one.
    pub(super) fn is_ready(&self, id: LinkId, update: &Update, now: Instant) -> bool {
        let Some(next) = self.next.as_ref().filter(|next| next.id == id) else { return false };
        let Some(waited) = next.sighted.map(|time| now.saturating_duration_since(time)) else { return false };
        let has_ship = |link: &Link| link.replica().is_some_and(|replica| replica.ship().is_some());
        // A server corrects nothing until it has heard that its sight has arrived.
        let is_corrected = !update.corrections.is_empty() || waited > next.round_trip;
        is_corrected && (has_ship(next) || !has_ship(&self.present) || waited >= SHIP_WAIT_MAX)
    }

    /// Plays on the next connection from now on, if it has had a sight.
    pub(super) fn take_up_next(&mut self, now: Instant) {
        let Some(next) = self.next.take_if(|next| next.sighted.is_some()) else { return };
        let mut old = std::mem::replace(&mut self.present, next);
        let told = self.present.told.as_mut().expect("a sight follows a welcome");
        let is_handoff = self.status == Status::Playing;
        self.traffic.handoffs += u64::from(is_handoff);
        self.traffic.resumes += u64::from(self.status == Status::Resuming);
        self.wants_audit |= old.owes_audit;
        let progress = told.welcome.progress;
        self.messages.take_up(progress, is_handoff, &mut self.doubts);
        if told.welcome.is_resumed && !self.has_joined {
            self.doubts.push(Doubt::SeatTakenOver);
        }
        let is_same_stay = old.told.as_ref().is_some_and(|it| it.welcome.progress.stay == progress.stay);
        let is_alike = |it: &Welcome| is_same_stay && it.tick_rate == told.welcome.tick_rate;
        match old.told.as_mut().filter(|it| is_handoff && is_alike(&it.welcome)) {
            Some(before) => {
                // Nodes count the same ticks, and the clock takes out what little they differ by.
                std::mem::swap(&mut before.clock, &mut told.clock);
                self.inputs.carry_over(progress.input_number, told.clock.ahead(now).ceil() as u64, now);
                self.formers.push(Former::new(old, now));
                Former::give_up(&mut self.formers, told.replica.ids(), now);
            }
            None => {
                let tick = told.clock.ahead(now).ceil() as u64;
                self.inputs.start_again(progress.input_number, is_same_stay, tick, now);
                self.smoother = Smoother::default();
                old.close(CloseCode::STALLED, MOVED_REASON, &mut self.traffic);
                self.drop_formers(|_, _| true);
            }
        }
        (self.status, self.has_joined, self.grace_ends) = (Status::Playing, true, None);
        self.present.handle_new_input();
        self.present.bells.request.notify_one();
        self.gaps.end_handoff(now);
        self.route.settle(self.present.node.clone());
        if let Some((node, _)) = self.present.elsewhere.take() {
            self.handle_elsewhere(self.present.id, node, now);
        }
    }

    pub(super) fn drop_spent_formers(&mut self, now: Instant) {
        self.drop_formers(|former, newer| !former.lasts(now) || newer >= FORMERS_MAX);
    }

    /// `is_spent` is also told how many are newer.
    fn drop_formers(&mut self, mut is_spent: impl FnMut(&mut Former, usize) -> bool) {
        let mut newer = self.formers.len();
        for mut former in self.formers.extract_if(.., |former| {
            newer -= 1;
            is_spent(former, newer)
        }) {
            // `LEFT` would take the player out of the game.
            former.link.close(CloseCode::STALLED, MOVED_REASON, &mut self.traffic);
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
        self.traffic = traffic;
        self.dial_bell.notify_one();
        if self.next.take_if(|next| next.id == id).is_some() {
            self.fail(error, now);
        } else if id == self.present.id {
            self.route.lose(now);
            // However a node parts with a player that it no longer has, that does not end their stay.
            if self.present.elsewhere.is_some() && !matches!(error, Error::Protocol(_)) {
                self.grace_ends = Some(now + GRACE);
                self.take_up_next(now);
            } else {
                self.fail(error, now);
            }
        }
    }

    /// Tries again after `error`, or ends the stay.
    fn fail(&mut self, error: Error, now: Instant) {
        self.is_certificate_doubted = error == Error::Certificate;
        if !self.has_joined
            || !error.may_pass()
            || !self.route.retry(matches!(error, Error::Closed { .. }), now)
        {
            let code = if self.has_joined { CloseCode::STALLED } else { CloseCode::LEFT };
            self.close_all(code, &error.to_string());
            self.messages.give_up(&mut self.doubts);
            (self.status, self.error, self.grace_ends) = (Status::Ended, Some(error), None);
        } else if self.present.is_closed {
            (self.status, self.grace_ends) = (Status::Resuming, None);
        } else if self.present.elsewhere.take_if(|(_, heard)| now >= *heard + FOLLOW_MAX).is_some() {
            self.route.settle(self.present.node.clone());
            self.gaps.end_handoff(now);
        }
    }

    pub(crate) fn close_all(&mut self, code: CloseCode, reason: &str) {
        let mut traffic = self.traffic;
        self.links().for_each(|link| link.close(code, reason, &mut traffic));
        self.traffic = traffic;
    }
}
