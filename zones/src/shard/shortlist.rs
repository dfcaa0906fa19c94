//! Of the many bodies along a long border, the few that may cross it or meet another in the next ticks.

use rustc_hash::FxHashSet;
use stigma_protocol::BodyId;

use super::encounters::{CHAIN_IMPACTS_MAX, Traveller, meetings};
use super::forecast::Forecast;
use super::survey::Borders;
use crate::physics::broadphase::{Bvh, SweptAabb};
use crate::universe::Universe;

/// When a body leaves the path that was forecast for it, all that it could now come to disturb is added.
pub(super) struct Shortlist {
    /// Some may be gone.
    pub ids: FxHashSet<BodyId>,
    /// Every body at the borders, with all the room that it takes until `until_tick`.
    all: Bvh<BodyId>,
    until_tick: u64,
    /// The longest way and the largest radius of any body.
    travel_mm_max: i64,
    radius_mm_max: i64,
}

fn room(path: &Forecast) -> SweptAabb {
    let SweptAabb { start, end } = path.swept();
    SweptAabb::still(start).union(&SweptAabb::still(end))
}

impl Shortlist {
    pub(super) fn new(universe: &Universe, borders: &Borders, at_borders: Vec<BodyId>, ticks: u64) -> Self {
        let all = Traveller::all(universe, at_borders, ticks);
        let meeting = meetings(universe, &all, ticks).into_iter().flat_map(|pair| [pair.0, pair.1]);
        let mut list = Self {
            ids: borders.outsiders(universe, all.iter()).chain(meeting).collect(),
            all: all.iter().map(|it| (room(&it.path), it.id)).collect(),
            until_tick: universe.tick() + ticks,
            travel_mm_max: 0,
            radius_mm_max: 0,
        };
        list.measure(&all);
        list
    }

    fn measure(&mut self, bodies: &[Traveller]) {
        for Traveller { path, .. } in bodies {
            self.travel_mm_max = self.travel_mm_max.max(path.travel_mm());
            self.radius_mm_max = self.radius_mm_max.max(path.radius_mm);
        }
    }

    /// Lists bodies that have been written to, and all that a chain of impacts with one could reach.
    pub(super) fn take_in(&mut self, universe: &Universe, written: &FxHashSet<BodyId>) {
        let ticks = self.until_tick.saturating_sub(universe.tick());
        let changed = Traveller::all(universe, written.iter().copied().collect(), ticks);
        self.measure(&changed);
        // Two bodies close at up to twice the highest speed. Each impact may double that, and adds a body's width.
        let widths_mm = self.radius_mm_max.saturating_mul(2 * CHAIN_IMPACTS_MAX as i64);
        let reach_mm = self.travel_mm_max.saturating_mul(2 << CHAIN_IMPACTS_MAX).saturating_add(widths_mm);
        // In a scene where that reaches far, a search for each body would cost more than it saves.
        let mut found = 0;
        for near in changed.iter().map(|it| room(&it.path.grown(reach_mm))) {
            if found > self.all.len() {
                self.ids.extend(self.all.entries().map(|(_, id)| id));
                break;
            }
            self.all.search(&|it| !it.is_apart(&near), &mut |id| {
                self.ids.insert(id);
                found += 1;
            });
        }
        self.ids.extend(written);
    }
}
