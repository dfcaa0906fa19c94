//! Of the many bodies along a long border, the few that may cross it or meet another in the next ticks.

use rustc_hash::FxHashSet;
use stigma_protocol::BodyId;

use super::encounters::{Traveller, foresee};
use super::survey::Borders;
use crate::universe::Universe;

/// It holds for as long as no body at a border leaves the path that was forecast for it.
pub(super) struct Shortlist {
    /// Some may be gone, or listed twice.
    pub ids: Vec<BodyId>,
    /// Every body at the borders, with its path from `from_tick` for so many `ticks`.
    all: Vec<Traveller>,
    from_tick: u64,
    ticks: u64,
}

impl Shortlist {
    pub(super) fn new(universe: &Universe, borders: &Borders, at_borders: Vec<BodyId>, ticks: u64) -> Self {
        let all = Traveller::all(universe, at_borders, ticks);
        let meeting = foresee(universe, &all, ticks).into_iter().flat_map(|pair| [pair.0, pair.1]);
        let ids = borders.outsiders(universe, all.iter()).chain(meeting).collect();
        Self { ids, all, from_tick: universe.tick(), ticks }
    }

    /// Lists bodies that have been written to, and says whether all are still on their paths. One that has only changed
    /// nodes is.
    pub(super) fn take_in(&mut self, universe: &Universe, written: &FxHashSet<BodyId>) -> bool {
        let gone_ticks = (universe.tick() - self.from_tick).min(self.ticks);
        self.ids.extend(written);
        Traveller::all(universe, written.iter().copied().collect(), self.ticks - gone_ticks).iter().all(
            |now| {
                let at = self.all.binary_search_by_key(&now.id, |it| it.id);
                at.is_ok_and(|at| {
                    self.all[at].path.ends_with(&now.path, gone_ticks as f64 / self.ticks as f64)
                })
            },
        )
    }
}
