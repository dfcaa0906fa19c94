//! Which bodies a copy of the universe would now have wrong, so that replication need not look at
//! the rest.

use stigma_protocol::BodyId;

use super::Universe;
use super::watch::Watch;
use crate::state::State;

/// Items from before and after the end of the last step.
pub(super) struct Recent<T> {
    pub(super) pending: Vec<T>,
    published: Vec<T>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { pending: Vec::new(), published: Vec::new() }
    }
}

impl<T: Copy> Recent<T> {
    pub(super) fn published(&self) -> &[T] {
        &self.published
    }

    pub(super) fn publish(&mut self) {
        std::mem::swap(&mut self.pending, &mut self.published);
        self.pending.clear();
        self.pending.shrink_to(4 * self.published.len() + 1024);
        self.published.shrink_to(4 * self.published.len() + 1024);
    }

    pub(super) fn all(&self) -> impl Iterator<Item = T> {
        self.published.iter().chain(&self.pending).copied()
    }
}

impl Universe {
    /// Visits each body that has not simply coasted since the end of the step before the last: what
    /// was pushed, hit, changed or removed. It may visit others too, and some twice, in any order.
    #[doc(hidden)]
    pub fn each_stray(&self, mut visit: impl FnMut(BodyId)) {
        self.strays.all().for_each(&mut visit);
        for (&id, state) in self.world.query::<(&BodyId, &State)>().with::<&Watch>().iter() {
            if !state.push.is_zero() {
                visit(id);
            }
        }
    }

    /// The bodies that were made or teleported since the end of the step before the last, in that
    /// order. Some may be gone.
    #[doc(hidden)]
    pub fn newcomers(&self) -> impl Iterator<Item = BodyId> {
        self.newcomers.all()
    }
}
