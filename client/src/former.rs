//! What is left of a connection once the player has followed their ship to another node.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use stigma_protocol::BodyId;
use stigma_protocol::wire::{Replica, SeenBody};

use crate::link::Link;

/// When the new node has brought none of the missing bodies for this long, it is not going to.
const CATCH_UP_PAUSE_MAX: Duration = Duration::from_secs(1);
/// Enough for the largest view at the default budget.
const CATCH_UP_MAX: Duration = Duration::from_secs(20);
/// How long a node takes to pass a message on, about.
const PASSING_ON: Duration = Duration::from_millis(50);
/// The longest that new messages wait for those on the old connection.
const HOLD_MAX: Duration = Duration::from_secs(1);
/// A node leaves a ping unanswered while it has other things to send.
const PING_GAP: Duration = Duration::from_millis(100);

/// A new connection starts from nothing, and a large view takes seconds to arrive. So the old one goes on
/// showing the bodies that the new one lacks. It also stays open until the node has read all its messages.
pub(crate) struct Former {
    pub(crate) link: Link,
    left: Instant,
    /// The bodies that no later connection has brought.
    missing: HashSet<BodyId>,
    /// When a body that any former was showing last came.
    progressed: Instant,
    /// When its messages will have reached the new node, once that is known.
    drained: Option<Instant>,
    ping_due: Instant,
}

impl Former {
    pub(crate) fn new(link: Link, now: Instant) -> Self {
        let missing = link.replica().into_iter().flat_map(Replica::ids).collect();
        let drained = (!link.has_carried_messages).then_some(now);
        Self { link, left: now, missing, progressed: now, drained, ping_due: now }
    }

    /// Takes the bodies that have come on the connection that now plays. The nearest come first, so while a newer
    /// former's are arriving, an older one's may yet follow.
    pub(crate) fn give_up(formers: &mut [Self], ids: impl Iterator<Item = BodyId>, now: Instant) {
        let count = ids.filter(|id| formers.iter_mut().any(|former| former.missing.remove(id))).count();
        if count > 0 {
            formers.iter_mut().for_each(|former| former.progressed = now);
        }
    }

    /// A node reads its stream in order, so the answer to a ping vouches for all that went before.
    pub(crate) fn poll_ping(&mut self, now: Instant) -> bool {
        let is_due = self.is_draining() && now >= self.ping_due;
        if is_due {
            self.ping_due = now + self.link.round_trip + PING_GAP;
        }
        is_due
    }

    pub(crate) fn handle_pong(&mut self, now: Instant) {
        self.drained.get_or_insert(now + PASSING_ON);
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.drained.is_none() && !self.link.is_closed
    }

    /// Whether a message on the new connection might overtake one on this.
    pub(crate) fn holds_messages(&self, now: Instant) -> bool {
        now < self.left + HOLD_MAX && self.drained.map_or(!self.link.is_closed, |drained| now < drained)
    }

    fn is_shown(&self, now: Instant) -> bool {
        !self.missing.is_empty() && now < (self.progressed + CATCH_UP_PAUSE_MAX).min(self.left + CATCH_UP_MAX)
    }

    /// Stops showing bodies when their time is up, and says whether it is still of any use.
    pub(crate) fn lasts(&mut self, now: Instant) -> bool {
        if !self.is_shown(now) {
            self.missing.clear();
        }
        !self.missing.is_empty() || self.is_draining() || self.holds_messages(now)
    }

    pub(crate) fn bodies_at(&self, tick: u64) -> impl Iterator<Item = SeenBody> {
        let bodies = self.link.replica().into_iter().flat_map(move |replica| replica.bodies_at(tick));
        bodies.filter(|body| self.missing.contains(&body.id))
    }

    pub(crate) fn body_at(&self, id: BodyId, tick: u64) -> Option<SeenBody> {
        self.link.replica().filter(|_| self.missing.contains(&id))?.body_at(id, tick)
    }
}
