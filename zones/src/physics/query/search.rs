//! Gathering a query's hits in order: all of them, or the first few without looking for the rest.

use std::cell::Cell;
use std::collections::btree_map::{BTreeMap, IntoValues};

use glam::{DVec2, I64Vec2};
use smallvec::SmallVec;
use stigma_protocol::PartId;

use super::convex::PieceHit;
use super::filter::Filter;
use super::hit::{Hit, Rank};
use super::long::Long;
use super::lookup::{Finder, QueryContext, Target};
use crate::physics::body::nearest_mm;
use crate::physics::broadphase::Aabb;

/// How far a search for the first hits looks at first, and how much farther each time after. Short
/// strides repeat the way down the trees, and long ones find hits that are then beaten.
const STRIDE_M: f64 = 256.0;
const STRIDE_GROWTH: f64 = 6.0;

/// The geometry of a query.
pub(super) trait QueryShape {
    /// The least and the greatest distance of a hit on anything in the box, if there can be one.
    /// No body there reaches farther than `reach_m` from its centre of mass.
    fn span_m(&self, aabb: &Aabb, reach_m: f64) -> Option<(f64, f64)>;

    /// Gives the meeting with each piece that is met, along the world's axes from the centre of
    /// mass. Returns the length to which their distances are added, unless nothing can be met.
    fn meet(&self, target: &Target, found: &mut impl FnMut(PartId, PieceHit)) -> Option<Long>;
}

/// A box's corners as seen from `origin_mm`, moved outwards by more than any rounding.
#[inline]
pub(super) fn corners_m(aabb: &Aabb, origin_mm: I64Vec2) -> (DVec2, DVec2) {
    // Halves cannot overflow.
    let [lo_m, hi_m] = [aabb.lo_mm, aabb.hi_mm]
        .map(|corner_mm| ((corner_mm >> 1u32) - (origin_mm >> 1u32)).as_dvec2() * 2e-3);
    let slack_m = lo_m.abs().max(hi_m.abs()) * 1e-14 + 4e-3;
    (lo_m - slack_m, hi_m + slack_m)
}

/// Gives the first hit on a body, or on each of its parts.
fn hits_on(probe: &impl QueryShape, target: &Target, filter: &Filter, found: &mut impl FnMut(Hit)) {
    let mut meetings: SmallVec<[(PartId, PieceHit); 4]> = SmallVec::new();
    let Some(base) = probe.meet(target, &mut |part, meeting| meetings.push((part, meeting))) else { return };
    // One meeting for each part, though a concave one has several pieces.
    meetings.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.distance_m.total_cmp(&b.1.distance_m)));
    meetings.dedup_by_key(|(part, _)| *part);
    let hits = meetings.iter().map(|&(part, meeting)| Hit {
        body: target.id,
        part,
        point_mm: target.motion.position_mm.saturating_add(nearest_mm(meeting.point_m)),
        normal: meeting.normal,
        distance_mm: base.distance_mm(meeting.distance_m),
    });
    if filter.is_per_part {
        hits.for_each(found);
    } else if let Some(hit) = hits.min_by_key(Hit::rank) {
        found(hit);
    }
}

impl QueryContext<'_> {
    pub(super) fn all_hits(&self, probe: &impl QueryShape, filter: &Filter) -> Vec<Hit> {
        let mut hits = Vec::new();
        Finder::new(self).visit(
            &|aabb, reach_m| probe.span_m(aabb, reach_m).is_some(),
            &mut |target, props| {
                if filter.admits(target.id, props) {
                    hits_on(probe, target, filter, &mut |hit| hits.push(hit));
                }
            },
        );
        hits.sort_unstable_by_key(Hit::rank);
        hits.dedup_by_key(|hit| hit.rank());
        hits
    }

    /// The `count` nearest hits, by iterative deepening: the trees are not searched from near to far, so each
    /// round looks a stride farther.
    pub(super) fn first_hits(
        &self,
        probe: &impl QueryShape,
        count: usize,
        filter: &Filter,
    ) -> IntoValues<Rank, Hit> {
        let finder = Finder::new(self);
        let mut best: BTreeMap<Rank, Hit> = BTreeMap::new();
        // The distance of the last of them, once there are enough.
        let worst_m = Cell::new(if count == 0 { f64::NEG_INFINITY } else { f64::INFINITY });
        let (mut searched_m, mut limit_m, mut stride_m) = (f64::NEG_INFINITY, STRIDE_M, STRIDE_M);
        loop {
            // The nearest box that is put off. Empty space before it needs no strides.
            let next_m = Cell::new(f64::INFINITY);
            let test = |aabb: &Aabb, reach_m: f64| {
                probe.span_m(aabb, reach_m).is_some_and(|(near_m, far_m)| {
                    if near_m > limit_m {
                        next_m.set(next_m.get().min(near_m));
                    }
                    near_m <= limit_m.min(worst_m.get()) && far_m >= searched_m
                })
            };
            let mut keep = |hit: Hit| {
                best.insert(hit.rank(), hit);
                if best.len() > count {
                    best.pop_last();
                }
                if let Some((_, last)) = best.last_key_value().filter(|_| best.len() == count) {
                    worst_m.set(last.distance_mm as f64 / 1e3);
                }
            };
            finder.visit(&test, &mut |target, props| {
                if filter.admits(target.id, props) {
                    hits_on(probe, target, filter, &mut keep);
                }
            });
            if next_m.get() == f64::INFINITY || next_m.get() > worst_m.get() {
                return best.into_values();
            }
            stride_m *= STRIDE_GROWTH;
            (searched_m, limit_m) = (limit_m, next_m.get() + stride_m);
        }
    }
}
