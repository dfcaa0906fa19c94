//! The ticks at which bodies with a lifetime are removed.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use stigma_protocol::BodyId;

use crate::base::{Error, require};

/// The same expiries by tick and by body.
#[derive(Default)]
pub(crate) struct Lifetimes {
    by_tick: BTreeSet<(u64, BodyId)>,
    by_body: FxHashMap<BodyId, u64>,
}

impl Lifetimes {
    pub(crate) fn expiry_tick(&self, id: BodyId) -> Option<u64> {
        self.by_body.get(&id).copied()
    }

    /// Gives an expiry to a body that has none.
    pub(crate) fn add(&mut self, id: BodyId, tick: u64) -> Result<(), Error> {
        require(self.expiry_tick(id).is_none(), "a lifetime", "given once")?;
        self.by_body.insert(id, tick);
        self.by_tick.insert((tick, id));
        Ok(())
    }

    /// Each tick with its body, the soonest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, BodyId)> {
        self.by_tick.iter().copied()
    }

    /// The first body whose time is up at `now`.
    pub(crate) fn first_expired(&self, now: u64) -> Option<BodyId> {
        self.iter().next().filter(|&(tick, _)| tick <= now).map(|(_, id)| id)
    }

    pub(crate) fn on_despawn(&mut self, id: BodyId) {
        if let Some(tick) = self.by_body.remove(&id) {
            self.by_tick.remove(&(tick, id));
        }
    }
}
