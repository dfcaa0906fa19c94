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

/// A new connection starts from nothing, and a large view takes seconds to arrive. So the old one goes on
/// showing the bodies that the new one lacks.
pub(crate) struct Former {
    pub(crate) link: Link,
    left: Instant,
    /// The bodies that no later connection has brought.
    missing: HashSet<BodyId>,
    /// When a body that any former was showing last came.
    progressed: Instant,
}

impl Former {
    pub(crate) fn new(link: Link, now: Instant) -> Self {
        let missing = link.replica().into_iter().flat_map(Replica::ids).collect();
        Self { link, left: now, missing, progressed: now }
    }

    /// Takes the bodies that have come on the connection that now plays. The nearest come first, so while a newer
    /// former's are arriving, an older one's may yet follow.
    pub(crate) fn give_up(formers: &mut [Self], ids: impl Iterator<Item = BodyId>, now: Instant) {
        let count = ids.filter(|id| formers.iter_mut().any(|former| former.missing.remove(id))).count();
        if count > 0 {
            formers.iter_mut().for_each(|former| former.progressed = now);
        }
    }

    fn is_shown(&self, now: Instant) -> bool {
        !self.missing.is_empty() && now < (self.progressed + CATCH_UP_PAUSE_MAX).min(self.left + CATCH_UP_MAX)
    }

    /// Stops showing bodies when their time is up, and says whether it is still of any use.
    pub(crate) fn lasts(&mut self, now: Instant) -> bool {
        if !self.is_shown(now) {
            self.missing.clear();
        }
        !self.missing.is_empty()
    }

    pub(crate) fn bodies_at(&self, tick: u64) -> impl Iterator<Item = SeenBody> {
        let bodies = self.link.replica().into_iter().flat_map(move |replica| replica.bodies_at(tick));
        bodies.filter(|body| self.missing.contains(&body.id))
    }

    pub(crate) fn body_at(&self, id: BodyId, tick: u64) -> Option<SeenBody> {
        self.link.replica().filter(|_| self.missing.contains(&id))?.body_at(id, tick)
    }
}
