//! Which bodies of a late parcel must share their fate, since they are tied together, have touched, or are in each other's way.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use stigma_protocol::BodyId;

use super::Shard;
use super::arrive::CaughtUp;
use super::colocation::Colocation;
use super::containers::ties_of;
use super::forecast::Forecast;
use crate::physics::broadphase::Bvh;
use crate::universe::Universe;

/// The straight ways of a parcel's bodies, and the ties between them.
pub(super) struct Ways<'a> {
    held: &'a Universe,
    advanced: &'a Universe,
    held_tick: u64,
    ties: Colocation,
    /// Those that each has touched on its way.
    touched: FxHashMap<BodyId, Vec<BodyId>>,
    tree: Bvh<BodyId>,
}

impl<'a> Ways<'a> {
    pub(super) fn new(held: &'a Universe, held_tick: u64, caught_up: &'a CaughtUp) -> Self {
        let advanced = &caught_up.scratch;
        let mut ways = Self {
            held,
            advanced,
            held_tick,
            ties: ties_of(held),
            touched: FxHashMap::default(),
            tree: Bvh::default(),
        };
        for (id, other) in caught_up.contacts().flat_map(|[one, other]| [(one, other), (other, one)]) {
            ways.touched.entry(id).or_default().push(other);
        }
        ways.tree =
            held.bodies().filter_map(|it| Some((ways.of(it.id())?.swept().hull(), it.id()))).collect();
        ways
    }

    /// One that has been removed on its way may have got as far as it would have coasted.
    fn of(&self, id: BodyId) -> Option<Forecast> {
        let (start, rate) = (self.held.body(id)?, self.held.settings().tick_rate);
        let coasted = || start.motion().coasted(self.held_tick, self.advanced.tick(), rate).position_mm;
        Some(Forecast::towards(&start, self.advanced.body(id).map_or_else(coasted, |it| it.position_mm())))
    }

    /// These bodies, with all that they are tied to, have been deflected by or run over the place of, and so on.
    pub(super) fn with_overrun(&self, bodies: Vec<BodyId>) -> BTreeSet<BodyId> {
        let is_deflected = |id| Shard::of(self.held).queuer(id).is_some();
        self.spread(bodies, Forecast::runs_over, is_deflected, &BTreeSet::new())
    }

    /// These bodies, with all that they are tied to, have touched or have crossed the way of, and so on, apart from those in `except`.
    pub(super) fn with_entangled(&self, bodies: Vec<BodyId>, except: &BTreeSet<BodyId>) -> BTreeSet<BodyId> {
        self.spread(bodies, Forecast::crosses, |_| true, except)
    }

    fn spread(
        &self,
        mut open: Vec<BodyId>,
        affects: impl Fn(&Forecast, &Forecast) -> bool,
        minds_touches: impl Fn(BodyId) -> bool,
        except: &BTreeSet<BodyId>,
    ) -> BTreeSet<BodyId> {
        let mut found = BTreeSet::new();
        while let Some(id) = open.pop() {
            if except.contains(&id) || found.contains(&id) || !self.held.holds(id) {
                continue;
            }
            let group = self.ties.group(self.held, id);
            found.extend(group.iter().copied());
            open.extend(
                group.iter().filter(|&&id| minds_touches(id)).filter_map(|id| self.touched.get(id)).flatten(),
            );
            for way in group.into_iter().filter_map(|id| self.of(id)) {
                let hull = way.swept().hull();
                self.tree.search(&|it| !it.is_apart(&hull), &mut |other| {
                    let is_affected =
                        !found.contains(&other) && self.of(other).is_some_and(|it| affects(&way, &it));
                    open.extend(is_affected.then_some(other))
                });
            }
        }
        found
    }
}
