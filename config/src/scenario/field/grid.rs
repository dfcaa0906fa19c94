//! The bodies of one field that have been placed, found by place.

use stigma_protocol::{DVec2, I64Vec2};

use super::Field;
use super::size::Footprint;

const NONE: u32 = u32::MAX;

/// Where one body of a field goes: 24 bytes, since ten million are held at once.
#[derive(Clone, Copy)]
pub(in crate::scenario) struct Placement {
    pub(super) position_mm: I64Vec2,
    /// Which of the field's sizes it has.
    pub(super) size: u16,
    /// The placement before it in its bucket.
    previous: u32,
}

/// A spatial hash, because a thin ring leaves nearly all of its bounding box empty.
pub(super) struct Grid {
    centre_mm: I64Vec2,
    half_mm: DVec2,
    cells_per_mm: DVec2,
    /// The footprint of each of the field's sizes, padded by its share of the gap between bodies.
    footprints: Vec<Footprint>,
    /// The half size of the largest footprint.
    reach_mm: DVec2,
    /// The latest placement of each bucket. The length is a power of two.
    buckets: Vec<u32>,
    placements: Vec<Placement>,
}

impl Grid {
    pub(super) fn new(field: &Field) -> Self {
        let footprints: Vec<_> = field.sizes.iter().map(|size| size.footprint.padded()).collect();
        let reach_mm = footprints.iter().map(|footprint| footprint.half_mm).fold(DVec2::ZERO, DVec2::max);
        // Cells of half a body each, on average, keep most searches of a sparse field to one cell.
        let share_mm = (field.area.area_mm2() / (2.0 * f64::from(field.count.max(1)))).sqrt();
        Self {
            centre_mm: field.centre_mm(),
            half_mm: field.area.half_size_mm(),
            cells_per_mm: (2.0 * reach_mm).max(DVec2::splat(share_mm)).recip(),
            footprints,
            reach_mm,
            buckets: vec![NONE; (2 * field.count as usize).next_power_of_two()],
            placements: Vec::with_capacity(field.count as usize),
        }
    }

    pub(super) fn footprint(&self, size: u16) -> Footprint {
        self.footprints[usize::from(size)]
    }

    pub(super) fn insert(&mut self, position_mm: I64Vec2, size: u16) {
        let bucket = self.bucket(self.cell(offset_mm(position_mm, self.centre_mm)));
        self.placements.push(Placement { position_mm, size, previous: self.buckets[bucket] });
        self.buckets[bucket] = self.placements.len() as u32 - 1;
    }

    pub(super) fn clear(&mut self) {
        self.buckets.fill(NONE);
        self.placements.clear();
    }

    /// Whether this grid's field and `other`'s come near each other.
    pub(super) fn is_near(&self, other: &Self) -> bool {
        let reach_mm = self.half_mm + self.reach_mm + other.half_mm + other.reach_mm;
        offset_mm(self.centre_mm, other.centre_mm).abs().cmple(reach_mm).all()
    }

    /// Whether a body at `position_mm` would overlap one that is here.
    pub(super) fn blocks(&self, position_mm: I64Vec2, body: &Footprint) -> bool {
        let at_mm = offset_mm(position_mm, self.centre_mm);
        let reach_mm = body.half_mm + self.reach_mm + at_mm.abs() * f64::EPSILON;
        let (low_mm, high_mm) = ((at_mm - reach_mm).max(-self.half_mm), (at_mm + reach_mm).min(self.half_mm));
        if low_mm.cmpgt(high_mm).any() {
            return false;
        }
        let overlaps = |placement: &Placement| {
            body.overlaps(&self.footprint(placement.size), offset_mm(placement.position_mm, position_mm))
        };
        let (low, high) = (self.cell(low_mm), self.cell(high_mm));
        if (high - low).as_dvec2().element_product() > self.placements.len() as f64 {
            return self.placements.iter().any(overlaps);
        }
        (low.y..=high.y).any(|y| (low.x..=high.x).any(|x| self.in_bucket(I64Vec2::new(x, y)).any(overlaps)))
    }

    /// The placements, row by row: bodies that are near in space are then near in the engine's memory.
    pub(super) fn into_placements(mut self) -> Vec<Placement> {
        let mut placements = std::mem::take(&mut self.placements);
        for placement in &mut placements {
            let above_bottom_mm = offset_mm(placement.position_mm, self.centre_mm).y + self.half_mm.y;
            // The links are done with, so their field holds the row.
            placement.previous = (above_bottom_mm * self.cells_per_mm.y / 4.0) as u32;
        }
        // No two placements coincide, so the order is the same whatever the sorting algorithm.
        placements.sort_unstable_by_key(|placement| {
            (placement.previous, placement.position_mm.x, placement.position_mm.y)
        });
        placements
    }

    fn in_bucket(&self, cell: I64Vec2) -> impl Iterator<Item = &Placement> {
        let placement = |index: u32| self.placements.get(index as usize);
        std::iter::successors(placement(self.buckets[self.bucket(cell)]), move |last| {
            placement(last.previous)
        })
    }

    fn cell(&self, at_mm: DVec2) -> I64Vec2 {
        ((at_mm + self.half_mm) * self.cells_per_mm).as_i64vec2()
    }

    /// Rows are scattered, but the cells of a row stay side by side and share cache lines.
    fn bucket(&self, cell: I64Vec2) -> usize {
        let stretch = (cell.y as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ (cell.x >> 6) as u64;
        let start = stretch.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32;
        (start.wrapping_add(cell.x as u64) & (self.buckets.len() as u64 - 1)) as usize
    }
}

/// The vector from `origin_mm` to `position_mm`, exact wherever it is short.
pub(super) fn offset_mm(position_mm: I64Vec2, origin_mm: I64Vec2) -> DVec2 {
    let axis = |a: i64, b: i64| a.checked_sub(b).map_or_else(|| a as f64 - b as f64, |mm| mm as f64);
    DVec2::new(axis(position_mm.x, origin_mm.x), axis(position_mm.y, origin_mm.y))
}
