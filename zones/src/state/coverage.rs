//! Where a shard's queries find all that there is, and what it asks of other nodes so that they do.
//!
//! A node knows its region and the margin round it. A query that reaches farther subscribes to the cells of a grid that it
//! covers. Their owners send ghosts of what is in them, and then *grant* them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use glam::{DVec2, I64Vec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::offset_m;

use super::lookout::Lookout;
use crate::base::{Layers, NodeId};
use crate::physics::broadphase::Aabb;
use crate::physics::shape::nearest_on_segment;

/// About 500 m.
const CELL_LOG2_MIN: u32 = 19;
const CELL_LOG2_MAX: u32 = 61;
/// A ray is covered by about this many cells in a row.
const CELLS_ALONG_MAX: f64 = 16.0;
/// The most cells that are subscribed to at once.
const WANTED_MAX: usize = 4096;
/// A subscription is renewed this often, and a grant holds for three times as long.
const RENEWAL_TICKS: u64 = 16;
const GRANT_TICKS: u64 = 3 * RENEWAL_TICKS;

/// A square of a grid, with the kinds of bodies in it that are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SightCell {
    width_log2: u8,
    place: [i64; 2],
    /// Smaller bodies than two to this power, in millimetres, are not wanted.
    size_log2: u8,
    layers: u64,
}

impl SightCell {
    pub(crate) fn bounds(&self) -> Aabb {
        let width_mm = I64Vec2::splat(1 << u32::from(self.width_log2).min(CELL_LOG2_MAX));
        let lo_mm = I64Vec2::from(self.place).saturating_mul(width_mm);
        Aabb { lo_mm, hi_mm: lo_mm.saturating_add(width_mm) }
    }

    /// That of the circle round it.
    pub(crate) fn radius_m(&self) -> f64 {
        let Aabb { lo_mm, hi_mm } = self.bounds();
        offset_m(hi_mm, lo_mm).length() / 2.0
    }

    pub(crate) fn size_m_min(&self) -> f64 {
        ((1_u64 << self.size_log2.min(63)) - 1) as f64 / 1e3
    }

    pub(crate) fn layers(&self) -> Layers {
        Layers(self.layers)
    }
}

/// All that a query could find lies within `radius_mm` of a segment.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub ends_mm: [I64Vec2; 2],
    pub radius_mm: i64,
    pub size_mm_min: u64,
    pub layers: Layers,
}

impl Footprint {
    fn bounds(&self, more_mm: i64) -> Aabb {
        let ([from_mm, to_mm], by_mm) =
            (self.ends_mm, I64Vec2::splat(self.radius_mm.saturating_add(more_mm)));
        Aabb {
            lo_mm: from_mm.min(to_mm).saturating_sub(by_mm),
            hi_mm: from_mm.max(to_mm).saturating_add(by_mm),
        }
    }

    /// The cells that it covers or will if it moves a little, each with whether it does now.
    fn cells(&self) -> impl Iterator<Item = (SightCell, bool)> {
        let (span_m, radius_m) = (offset_m(self.ends_mm[1], self.ends_mm[0]), self.radius_mm as f64 / 1e3);
        let width_mm = (radius_m.max(span_m.length() / CELLS_ALONG_MAX) * 1e3) as u64;
        let width_log2 = (width_mm.max(1).ilog2() + 1).clamp(CELL_LOG2_MIN, CELL_LOG2_MAX);
        let Aabb { lo_mm, hi_mm } = self.bounds(1 << (width_log2 - 2));
        let (lo, hi) = (lo_mm >> width_log2, hi_mm >> width_log2);
        (lo.x..=hi.x).flat_map(move |x| (lo.y..=hi.y).map(move |y| [x, y])).filter_map(move |place| {
            let size_log2 = self.size_mm_min.max(1).ilog2() as u8;
            let cell = SightCell { width_log2: width_log2 as u8, place, size_log2, layers: self.layers.0 };
            let centre_m = offset_m(cell.bounds().centre_mm(), self.ends_mm[0]);
            let gap_m = nearest_on_segment(DVec2::ZERO, span_m, centre_m).distance(centre_m) - radius_m;
            let is_covered = gap_m <= cell.radius_m() && cell.bounds().meet(&self.bounds(0)).is_some();
            (gap_m <= 1.5 * cell.radius_m()).then_some((cell, is_covered))
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct OtherRegion {
    pub node: NodeId,
    pub bounds: Aabb,
    pub is_up: bool,
}

/// A node's word that this one has ghosts of all its bodies in a cell, until a tick.
pub(crate) type Grant = ((SightCell, NodeId), u64);

#[derive(Clone, Copy)]
struct Subscription {
    asked_tick: u64,
    renewal_tick: u64,
}

/// It is empty in a whole universe.
#[derive(Default)]
pub(crate) struct Coverage {
    /// This node's region with its margin. Like `others` it follows from the map, and is not saved.
    pub known: Option<Aabb>,
    pub others: Vec<OtherRegion>,
    granted: BTreeMap<(SightCell, NodeId), u64>,
    /// No result depends on it, so queries may add to it in any order.
    wanted: Mutex<BTreeMap<(SightCell, NodeId), Subscription>>,
    /// The views that have looked since they were last taken, each with the node to ask and its count of places.
    views: Mutex<Vec<(NodeId, Lookout, u32)>>,
}

impl Coverage {
    /// Whether a part of `bounds` is another node's, and beyond the margin.
    fn is_beyond(&self, bounds: &Aabb, other: &OtherRegion) -> bool {
        bounds.meet(&other.bounds).is_some_and(|part| !self.known.is_some_and(|known| known.holds(&part)))
    }

    /// Whether this node has all that a query could find. It subscribes to whatever lies beyond the margin.
    pub(crate) fn ask(&self, footprint: &Footprint, now: u64) -> bool {
        let (bounds, mut is_covered) = (footprint.bounds(0), true);
        for other in &self.others {
            if !other.is_up {
                is_covered &= bounds.meet(&other.bounds).is_none();
            } else if self.is_beyond(&bounds, other) {
                let mut wanted = self.wanted();
                for (cell, is_needed) in footprint.cells().filter(|it| self.is_beyond(&it.0.bounds(), other))
                {
                    let key = (cell, other.node);
                    is_covered &= !is_needed || self.granted.get(&key).is_some_and(|&until| now < until);
                    if wanted.len() < WANTED_MAX || wanted.contains_key(&key) {
                        wanted
                            .entry(key)
                            .or_insert(Subscription { asked_tick: now, renewal_tick: now })
                            .asked_tick = now;
                    }
                }
            }
        }
        is_covered
    }

    fn wanted(&self) -> MutexGuard<'_, BTreeMap<(SightCell, NodeId), Subscription>> {
        self.wanted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The subscriptions to send now. One ends when no query has needed it for `linger_ticks`.
    pub(crate) fn take_due(&self, now: u64, linger_ticks: u64) -> Vec<(SightCell, NodeId)> {
        let mut wanted = self.wanted();
        wanted.retain(|_, it| now <= it.asked_tick + linger_ticks);
        let due = wanted.iter_mut().filter(|(_, it)| it.renewal_tick <= now);
        due.map(|(&key, it)| {
            it.renewal_tick = now + RENEWAL_TICKS;
            key
        })
        .collect()
    }

    pub(crate) fn want_view(&self, bounds: &Aabb, lookout: Lookout, count: u32) {
        for other in self.others.iter().filter(|other| other.is_up && self.is_beyond(bounds, other)) {
            let mut views = self.views.lock().unwrap_or_else(PoisonError::into_inner);
            if views.len() < WANTED_MAX {
                views.push((other.node, lookout, count));
            }
        }
    }

    pub(crate) fn take_views(&self) -> Vec<(NodeId, Lookout, u32)> {
        std::mem::take(&mut self.views.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn grant(&mut self, node: NodeId, cells: &[SightCell], now: u64) {
        self.granted.retain(|_, &mut until| now < until);
        self.granted.extend(cells.iter().map(|&cell| ((cell, node), now + GRANT_TICKS)));
    }

    pub(crate) fn revoke(&mut self, node: NodeId) {
        self.granted.retain(|key, _| key.1 != node);
    }

    pub(crate) fn grants(&self) -> impl Iterator<Item = Grant> {
        self.granted.iter().map(|(&key, &until)| (key, until))
    }

    pub(crate) fn restore(&mut self, grants: Vec<Grant>) {
        self.granted.extend(grants);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_cells_and_views_are_asked_of_other_nodes() {
        let around = |x_mm, radius_mm| Aabb::around(I64Vec2::X * x_mm, I64Vec2::splat(radius_mm));
        let others = vec![OtherRegion { node: NodeId(1), bounds: around(1 << 50, 1 << 49), is_up: true }];
        let coverage = Coverage { known: Some(around(0, 1000)), others, ..Coverage::default() };
        for x_mm in (0..=WANTED_MAX as i64).map(|at| (1 << 50) + (at << 30)) {
            let position_mm = I64Vec2::X * x_mm;
            coverage.want_view(&around(x_mm, 1), Lookout { position_mm, range_m: 1.0, rank_cutoff: 1.0 }, 1);
            let footprint =
                Footprint { ends_mm: [position_mm; 2], radius_mm: 1, size_mm_min: 0, layers: Layers(1) };
            assert!(!coverage.ask(&footprint, 0));
        }
        assert_eq!([coverage.take_views().len(), coverage.take_due(0, 1).len()], [WANTED_MAX; 2]);
    }
}
