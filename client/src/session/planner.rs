//! Which node to connect to next, and when.

use std::time::{Duration, Instant};

use stigma_protocol::wire::{CloseCode, Discovery};

use crate::{Error, Login};

/// The bounds of the exponential backoff between tries at resuming.
const RETRY_GAP_MIN: Duration = Duration::from_millis(100);
const RETRY_GAP_MAX: Duration = Duration::from_secs(2);
/// The most nodes in a row that may point to another in place of a welcome.
const HOPS_MAX: u32 = 8;
/// More than this many mean that the player is between two nodes, each of which points to the other.
const HOPS_AT_ONCE_MAX: u32 = 2;
/// One try in this many skips the fallback nodes. It is odd, so that those tries go to the last node and home in turn.
const FALLBACK_CYCLE: u32 = 9;
const HOP_GAP: Duration = Duration::from_millis(50);

struct PlannedDial {
    at: Instant,
    node: Option<Discovery>,
}

/// Plans connections. In here a node of `None` is *home*: the address at which the client first joined.
pub(crate) struct DialPlanner {
    /// Where the player was last heard to be.
    last_node: Option<Discovery>,
    /// Nodes that can redirect to the player if theirs fails. The last is tried first.
    fallbacks: Vec<Discovery>,
    /// Whether the present try is at one of those.
    is_trying_fallback: bool,
    /// The next try, unless one is under way or none is needed.
    due: Option<PlannedDial>,
    hops: u32,
    failures: u32,
    /// Whether any node has pointed to another.
    pub(crate) is_cluster: bool,
    /// When the last connection that played was lost.
    lost_at: Option<Instant>,
    resume_for: Duration,
    /// From 0.5 to 1.5, so that clients that were cut off together come back apart.
    jitter: f64,
}

impl DialPlanner {
    pub(crate) fn new(login: &Login, now: Instant) -> Self {
        Self {
            last_node: None,
            fallbacks: Vec::new(),
            is_trying_fallback: false,
            due: Some(PlannedDial { at: now, node: None }),
            hops: 0,
            failures: 0,
            is_cluster: false,
            lost_at: None,
            resume_for: login.resume_for,
            jitter: f64::from(login.hello.key[0]) / 255.0 + 0.5,
        }
    }

    pub(crate) fn due(&self) -> Option<Instant> {
        self.due.as_ref().map(|it| it.at)
    }

    /// The node to try now, if it is time.
    pub(crate) fn poll(&mut self, now: Instant) -> Option<Option<Discovery>> {
        self.due.take_if(|it| it.at <= now).map(|it| it.node)
    }

    pub(crate) fn set_fallbacks(&mut self, fallbacks: Vec<Discovery>) {
        self.fallbacks = fallbacks;
        self.is_cluster = true;
    }

    /// Takes a redirect from the active connection.
    pub(crate) fn follow(&mut self, node: Discovery, now: Instant) {
        (self.hops, self.failures) = (0, 0);
        self.head_for(node, now);
    }

    /// Takes a redirect that came in place of a welcome.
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
        self.last_node = Some(node.clone());
        self.due = Some(PlannedDial { at: time, node: Some(node) });
        self.is_cluster = true;
        self.is_trying_fallback = false;
    }

    /// The client plays on `node`, and needs no other.
    pub(crate) fn settle(&mut self, node: Option<Discovery>) {
        self.last_node = node;
        self.due = None;
        self.lost_at = None;
        (self.hops, self.failures) = (0, 0);
        self.is_trying_fallback = false;
    }

    /// No connection plays any more.
    pub(crate) fn lose(&mut self, now: Instant) {
        self.lost_at = Some(now);
        self.failures = 0;
    }

    /// Plans another try after a failure, and says whether there is time for one.
    pub(crate) fn retry(&mut self, was_answered: bool, now: Instant) -> bool {
        if self.is_trying_fallback && !was_answered {
            self.fallbacks.pop();
        }
        let gap = RETRY_GAP_MIN.saturating_mul(2_u32.saturating_pow(self.failures)).min(RETRY_GAP_MAX);
        // The last node may be gone for good, or be back with another certificate. Home will know.
        let tries_home = self.lost_at.is_some() && !self.failures.is_multiple_of(2);
        // Another node answers at once, where one that has failed would be waited for. But it may be cut off itself.
        let fallback = self
            .fallbacks
            .last()
            .filter(|_| self.lost_at.is_some() && self.failures % FALLBACK_CYCLE != FALLBACK_CYCLE - 1);
        self.is_trying_fallback = fallback.is_some();
        let node = fallback.or(self.last_node.as_ref().filter(|_| !tries_home)).cloned();
        self.due = Some(PlannedDial { at: now + gap.mul_f64(self.jitter), node });
        self.hops = 0;
        self.failures = self.failures.saturating_add(1);
        self.lost_at.is_none_or(|lost_at| now.saturating_duration_since(lost_at) < self.resume_for)
    }
}
