//! What is left of a connection once the player has followed their ship to another node.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use stigma_protocol::BodyId;
use stigma_protocol::wire::{Replica, SeenBody};

use super::link::Link;

/// When the new node has brought none of the missing bodies for this long, it is not going to.
const CATCH_UP_PAUSE_MAX: Duration = Duration::from_secs(1);
/// Enough for the largest view at the default budget.
const CATCH_UP_MAX: Duration = Duration::from_secs(20);

/// A new connection starts from nothing, and a large view takes seconds to arrive. So the old one goes on
/// showing the bodies that the new one lacks.
pub(crate) struct DrainingLink {
    pub(crate) link: Link,
    /// When it stopped being the active connection.
    replaced_at: Instant,
    /// The bodies that no later connection has brought.
    missing: HashSet<BodyId>,
    /// When a body that any draining link was showing last came.
    progressed_at: Instant,
}

impl DrainingLink {
    pub(crate) fn new(link: Link, now: Instant) -> Self {
        let missing = link.replica().into_iter().flat_map(Replica::ids).collect();
        Self { link, replaced_at: now, missing, progressed_at: now }
    }

    /// Stops showing the bodies that have arrived on the active connection. Any arrival gives every draining link more
    /// time, since the nearest bodies come first and an older link's may yet follow.
    pub(crate) fn handle_arrivals(draining: &mut [Self], ids: impl Iterator<Item = BodyId>, now: Instant) {
        let count = ids.filter(|id| draining.iter_mut().any(|it| it.missing.remove(id))).count();
        if count > 0 {
            draining.iter_mut().for_each(|it| it.progressed_at = now);
        }
    }

    fn is_shown(&self, now: Instant) -> bool {
        !self.missing.is_empty()
            && now < (self.progressed_at + CATCH_UP_PAUSE_MAX).min(self.replaced_at + CATCH_UP_MAX)
    }

    /// Stops showing bodies when their time is up, and says whether it is still of any use.
    pub(crate) fn keep_showing(&mut self, now: Instant) -> bool {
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
