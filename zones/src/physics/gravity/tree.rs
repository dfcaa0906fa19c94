//! Many sources as a k-d tree of cells, of which a distant one pulls as a mass and a quadrupole (Barnes and Hut, 1986).
//!
//! The tree is built afresh in each tick that needs it, from the sources' offsets from each other. So its cells move
//! with the sources, and it is the same in every frame.

use std::ops::Range;

use glam::DVec2;

use super::attractor::Attractor;
use crate::base::TickClock;
use crate::physics::body::MotionState;

/// A cell pulls as one mass if its radius is under this share of its distance.
const OPENING_RATIO: f64 = 0.4;
const LEAF_SOURCES_MAX: usize = 4;

/// The most that any source of a cell differs from its centre of mass.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub radius_m: f64,
    pub speed_m_s: f64,
    pub acceleration_m_s2: f64,
}

#[derive(Clone, Default)]
#[repr(C)]
struct Cell {
    /// The first cell that is not below it.
    skip: usize,
    /// Its part of the tree's order.
    sources: Range<usize>,
    extent: Extent,
    /// It has the longest range and the largest core of its sources.
    whole: Attractor,
}

/// What a walk of the tree finds.
pub(super) enum Part<'a> {
    /// A source, by its place among all.
    Source(usize),
    /// A cell that pulls as one, or that is wholly out of range, with its offset.
    Cell(&'a Attractor, DVec2, Extent),
}

#[derive(Default)]
pub(super) struct SourceTree {
    /// Depth first.
    cells: Vec<Cell>,
    /// The sources' places, cell by cell, each with its offset from the first.
    order: Vec<(usize, DVec2)>,
}

impl SourceTree {
    /// A tree of the `sources` at `places`.
    pub(super) fn new(sources: &[Attractor], places: &[usize], clock: &TickClock) -> Self {
        let Some(&first) = places.first() else { return Self::default() };
        let locate = |&at: &usize| (at, sources[at].position.offset_m(sources[first].position, clock));
        let cells = Vec::with_capacity(places.len());
        let mut tree = Self { cells, order: places.iter().map(locate).collect() };
        tree.divide(0..places.len());
        tree.weigh(sources, clock);
        tree
    }

    fn divide(&mut self, range: Range<usize>) {
        let (at, members) = (self.cells.len(), &mut self.order[range.clone()]);
        self.cells.push(Cell { sources: range.clone(), ..Cell::default() });
        if members.len() <= LEAF_SOURCES_MAX {
            members.sort_unstable_by_key(|&(place, _)| place);
        } else {
            let (lo_m, hi_m) =
                members.iter().fold((DVec2::MAX, DVec2::MIN), |(lo, hi), &(_, it)| (lo.min(it), hi.max(it)));
            let (axis, half) = ((hi_m - lo_m).max_position(), members.len() / 2);
            members.select_nth_unstable_by(half, |a, b| a.1[axis].total_cmp(&b.1[axis]).then(a.0.cmp(&b.0)));
            self.divide(range.start..range.start + half);
            self.divide(range.start + half..range.end);
        }
        self.cells[at].skip = self.cells.len();
    }

    /// Gives each cell the mass and the path of its sources, as they now are.
    pub(super) fn weigh(&mut self, sources: &[Attractor], clock: &TickClock) {
        for at in (0..self.cells.len()).rev() {
            let members = &self.order[self.cells[at].sources.clone()];
            let (whole, extent) = if members.len() <= LEAF_SOURCES_MAX {
                combine(members.iter().map(|&(place, _)| (&sources[place], Extent::default())), clock)
            } else {
                let children = [&self.cells[at + 1], &self.cells[self.cells[at + 1].skip]];
                combine(children.into_iter().map(|cell| (&cell.whole, cell.extent)), clock)
            };
            // The sum of the children's radii is loose, and would open too many cells.
            let centre_m = members[0].1 + whole.path.0[0];
            let radius_m2 = members.iter().map(|&(_, it)| it.distance_squared(centre_m)).fold(0.0, f64::max);
            let rounding_m = 1e-15 * centre_m.abs().element_sum();
            let radius_m = extent.radius_m.min(radius_m2.sqrt() + rounding_m);
            (self.cells[at].whole, self.cells[at].extent) = (whole, Extent { radius_m, ..extent });
        }
    }

    /// Visits every source once: by itself, or in a cell that is far enough from a body.
    #[inline(always)]
    pub(super) fn walk<'a>(
        &'a self,
        state: &MotionState,
        clock: &TickClock,
        mut visit: impl FnMut(Part<'a>),
    ) {
        let mut at = 0;
        while let Some(Cell { skip, sources, extent, whole }) = self.cells.get(at) {
            let (offset_m, radius_m) = (whole.offset_m(state, clock), extent.radius_m);
            let distance_m = offset_m.length();
            let is_one_mass = radius_m < OPENING_RATIO * distance_m
                && distance_m + radius_m <= whole.range_m
                && distance_m - radius_m > whole.core_m;
            if is_one_mass || distance_m - radius_m > whole.range_m {
                visit(Part::Cell(whole, offset_m, *extent));
                at = *skip;
                continue;
            }
            if sources.len() <= LEAF_SOURCES_MAX {
                self.order[sources.clone()].iter().for_each(|&(place, _)| visit(Part::Source(place)));
            }
            at += 1;
        }
    }
}

/// The centre of mass of `parts`, on the line of the first.
fn combine<'a>(
    parts: impl Iterator<Item = (&'a Attractor, Extent)> + Clone,
    clock: &TickClock,
) -> (Attractor, Extent) {
    let (&Attractor { position, velocity_mm_s, .. }, _) =
        parts.clone().next().expect("a cell is never empty");
    let strength_m3_s2 = parts.clone().map(|(part, _)| part.strength_m3_s2).sum();
    let rebased = |part: &Attractor| {
        let mut path = part.path;
        path.0[0] += part.position.offset_m(position, clock);
        path.0[1] += (part.velocity_mm_s.as_dvec2() - velocity_mm_s.as_dvec2()) * 1e-3;
        (path, part.strength_m3_s2 / strength_m3_s2)
    };
    let mut whole = Attractor { position, velocity_mm_s, strength_m3_s2, ..Attractor::default() };
    for (path, share) in parts.clone().map(|(part, _)| rebased(part)) {
        whole.path.0.iter_mut().zip(path.0).for_each(|(sum, term)| *sum += term * share);
    }
    let mut extent = Extent::default();
    for (part, inner) in parts {
        let (path, share) = rebased(part);
        let apart = |k: usize| path.0[k].distance(whole.path.0[k]);
        let arm_m = path.0[0] - whole.path.0[0];
        whole.spread.round_m2 += (part.spread.round_m2 + arm_m.length_squared()) * share;
        whole.spread.stretch_m2 += (part.spread.stretch_m2 + arm_m.rotate(arm_m)) * share;
        whole.range_m = whole.range_m.max(part.range_m);
        whole.core_m = whole.core_m.max(part.core_m);
        extent = Extent {
            radius_m: extent.radius_m.max(inner.radius_m + apart(0)),
            speed_m_s: extent.speed_m_s.max(inner.speed_m_s + apart(1)),
            acceleration_m_s2: extent.acceleration_m_s2.max(inner.acceleration_m_s2 + 2.0 * apart(2)),
        };
    }
    (whole, extent)
}
