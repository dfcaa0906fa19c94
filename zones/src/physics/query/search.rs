//! Gathering a query's hits in order: all of them, or the first few without looking for the rest.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use stigma_protocol::{Part, PartId};

use super::convex::PieceHit;
use super::filter::Filter;
use super::hit::Hit;
use super::long::Long;
use super::lookup::{QueryContext, Repeats};
use super::target::Target;
use crate::physics::body::nearest_mm;
use crate::physics::broadphase::{Probe, Search};

/// The exact geometry of a query.
pub(super) trait QueryShape: Probe {
    /// Gives the meeting with each piece that is met, along the world's axes from the centre of
    /// mass. Returns the length to which their distances are added, unless nothing can be met.
    fn meet(&self, target: &Target, found: &mut impl FnMut(PartId, PieceHit)) -> Option<Long>;

    /// The same, but it may leave out pieces that are met later than another by more than rounding.
    fn meet_first(&self, target: &Target, found: &mut impl FnMut(PartId, PieceHit)) -> Option<Long> {
        self.meet(target, found)
    }
}

/// Gives the first hit on a body, or on each of its parts.
fn hits_on(probe: &impl QueryShape, target: &Target, filter: &Filter, found: &mut impl FnMut(Hit)) {
    let mut meetings: SmallVec<[(PartId, PieceHit); 4]> = SmallVec::new();
    let passes_parts = target.shape.part_layers.0 & filter.passed_parts.0 != 0;
    let keep = &mut |part, meeting| meetings.push((part, meeting));
    let base = if passes_parts || filter.is_per_part {
        probe.meet(target, keep)
    } else {
        probe.meet_first(target, keep)
    };
    let Some(base) = base else { return };
    if passes_parts {
        let is_passed = |part: &&Part| part.layer.is_some_and(|layer| filter.passed_parts.contains(layer));
        let passed: FxHashSet<_> =
            target.shape.source.to_parts().iter().filter(is_passed).map(|it| it.id).collect();
        meetings.retain(|(part, _)| !passed.contains(part));
    }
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

/// Leaves the nearest `count` in order, each once.
fn keep_first(hits: &mut Vec<Hit>, count: usize) {
    if hits.len() > 1 {
        hits.sort_by_key(Hit::rank);
        hits.dedup_by_key(|hit| hit.rank());
    }
    hits.truncate(count);
}

impl QueryContext<'_> {
    pub(super) fn all_hits(&self, probe: &impl QueryShape, filter: &Filter) -> Vec<Hit> {
        self.first_hits(probe, usize::MAX, filter)
    }

    /// The `count` nearest hits. Once it has that many, it looks no farther than the last of them.
    pub(super) fn first_hits(&self, probe: &impl QueryShape, count: usize, filter: &Filter) -> Vec<Hit> {
        let (search, mut hits) = (Search::new(probe), Vec::new());
        if count == 0 {
            return hits;
        }
        let mut keep = |hit: Hit| {
            hits.push(hit);
            // A long list is sorted only when it has grown by a share, or the cost would be its square.
            if hits.len() >= count.saturating_add(count / 8) {
                keep_first(&mut hits, count);
                if let Some(last) = hits.get(count - 1) {
                    search.limit_m.set(last.distance_mm as f64 / 1e3);
                }
            }
        };
        self.search(&search, filter.layers, Repeats::Harmless, &mut |target| {
            if filter.admits(target) {
                hits_on(probe, target, filter, &mut keep);
            }
        });
        keep_first(&mut hits, count);
        hits
    }
}
