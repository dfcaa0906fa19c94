//! Which node to connect to next, and when.

use std::time::{Duration, Instant};

use stigma_protocol::wire::{CloseCode, Discovery};

use crate::{Error, Login};

/// The waits between tries at resuming double from the first to the second.
const RETRY_GAPS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];
/// The most nodes in a row that may point to another in place of a welcome.
const HOPS_MAX: u32 = 8;
/// More than this many mean that the player is between two nodes, each of which points to the other.
const HOPS_AT_ONCE_MAX: u32 = 2;
/// It is odd, so that the tries between are at the last node and at home in turn.
const ASKS_IN_A_ROW: u32 = 9;
const HOP_GAP: Duration = Duration::from_millis(50);

/// In here a node of `None` is *home*: the address at which the client first joined.
pub(crate) struct Route {
    /// Where the player was last heard to be.
    known: Option<Discovery>,
    /// Nodes that will know where they are, of which the last is asked.
    others: Vec<Discovery>,
    is_asking: bool,
    /// The next try, unless one is under way or none is needed.
    due: Option<(Instant, Option<Discovery>)>,
    hops: u32,
    failures: u32,
    /// Whether any node has pointed to another.
    pub(crate) is_cluster: bool,
    /// When the last connection that played was lost.
    lost: Option<Instant>,
    resume_for: Duration,
    /// From 0.5 to 1.5, so that clients that were cut off together come back apart.
    spread: f64,
}

impl Route {
    pub(crate) fn new(login: &Login, now: Instant) -> Self {
        Self {
            known: None,
            others: Vec::new(),
            is_asking: false,
            due: Some((now, None)),
            hops: 0,
            failures: 0,
            is_cluster: false,
            lost: None,
            resume_for: login.resume_for,
            spread: f64::from(login.hello.key[0]) / 255.0 + 0.5,
        }
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        self.due.as_ref().map(|(time, _)| *time)
    }

    /// The node to try now, if it is time.
    pub(crate) fn poll(&mut self, now: Instant) -> Option<Option<Discovery>> {
        self.due.take_if(|(time, _)| *time <= now).map(|(_, node)| node)
    }

    pub(crate) fn know_of(&mut self, others: Vec<Discovery>) {
        (self.others, self.is_cluster) = (others, true);
    }

    /// Takes word from a connection that plays.
    pub(crate) fn follow(&mut self, node: Discovery, now: Instant) {
        (self.hops, self.failures) = (0, 0);
        self.head_for(node, now);
    }

    /// Takes word that came in place of a welcome.
    pub(crate) fn hop(&mut self, node: Discovery, now: Instant) -> Result<(), Error> {
        self.hops += 1;
        if self.hops > HOPS_MAX {
            let reason = format!("{HOPS_MAX} redirects in a row have not led to the player");
            return Err(Error::Closed { code: CloseCode::UNAVAILABLE, reason });
        }
        self.head_for(node, now + HOP_GAP * self.hops.saturating_sub(HOPS_AT_ONCE_MAX));
        Ok(())
    }

    fn head_for(&mut self, node: Discovery, time: Instant) {
        (self.known, self.due, self.is_cluster) = (Some(node.clone()), Some((time, Some(node))), true);
        self.is_asking = false;
    }

    /// The client plays on `node`, and needs no other.
    pub(crate) fn settle(&mut self, node: Option<Discovery>) {
        (self.known, self.due, self.hops, self.failures, self.lost) = (node, None, 0, 0, None);
        self.is_asking = false;
    }

    /// No connection plays any more.
    pub(crate) fn lose(&mut self, now: Instant) {
        (self.lost, self.failures) = (Some(now), 0);
    }

    /// Plans another try after a failure, and says whether there is time for one.
    pub(crate) fn retry(&mut self, was_answered: bool, now: Instant) -> bool {
        if self.is_asking && !was_answered {
            self.others.pop();
        }
        let gap = RETRY_GAPS[0].saturating_mul(2_u32.saturating_pow(self.failures)).min(RETRY_GAPS[1]);
        // The last node may be gone for good, or be back with another certificate. Home will know.
        let tries_home = self.lost.is_some() && !self.failures.is_multiple_of(2);
        // Another node answers at once, where one that has failed would be waited for. But it may be cut off itself.
        let other = self
            .others
            .last()
            .filter(|_| self.lost.is_some() && self.failures % ASKS_IN_A_ROW != ASKS_IN_A_ROW - 1);
        self.is_asking = other.is_some();
        let node = other.or(self.known.as_ref().filter(|_| !tries_home)).cloned();
        self.due = Some((now + gap.mul_f64(self.spread), node));
        (self.hops, self.failures) = (0, self.failures.saturating_add(1));
        self.lost.is_none_or(|lost| now.saturating_duration_since(lost) < self.resume_for)
    }
}
