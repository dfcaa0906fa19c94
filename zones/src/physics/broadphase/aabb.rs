//! Swept AABBs: integer boxes that move in a straight line.

use glam::I64Vec2;

/// An axis-aligned box that includes its edges.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Aabb {
    pub lo_mm: I64Vec2,
    pub hi_mm: I64Vec2,
}

impl Aabb {
    #[inline]
    pub(crate) fn around(centre_mm: I64Vec2, half_mm: I64Vec2) -> Self {
        Self { lo_mm: centre_mm.saturating_sub(half_mm), hi_mm: centre_mm.saturating_add(half_mm) }
    }

    #[inline]
    pub(crate) fn centre_mm(&self) -> I64Vec2 {
        (self.lo_mm >> 1) + (self.hi_mm >> 1)
    }

    #[inline]
    fn union(&self, other: &Self) -> Self {
        Self { lo_mm: self.lo_mm.min(other.lo_mm), hi_mm: self.hi_mm.max(other.hi_mm) }
    }

    /// What the two have in common.
    #[inline]
    pub(crate) fn meet(&self, other: &Self) -> Option<Self> {
        let (lo_mm, hi_mm) = (self.lo_mm.max(other.lo_mm), self.hi_mm.min(other.hi_mm));
        lo_mm.cmple(hi_mm).all().then_some(Self { lo_mm, hi_mm })
    }

    #[inline]
    pub(crate) fn holds(&self, other: &Self) -> bool {
        self.lo_mm.cmple(other.lo_mm).all() && self.hi_mm.cmpge(other.hi_mm).all()
    }
}

/// A box at both ends of a span of time, whose edges move steadily in between.
///
/// One box round the whole sweep would grow with the scene's common velocity, and a convoy would
/// be all candidates. Two moving boxes are compared by their relative motion alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SweptAabb {
    pub start: Aabb,
    pub end: Aabb,
}

impl SweptAabb {
    #[inline]
    pub(crate) fn still(aabb: Aabb) -> Self {
        Self { start: aabb, end: aabb }
    }

    /// The still box round all of its way.
    pub(crate) fn hull(&self) -> Self {
        Self::still(self.start.union(&self.end))
    }

    #[inline]
    pub(crate) fn union(&self, other: &Self) -> Self {
        Self { start: self.start.union(&other.start), end: self.end.union(&other.end) }
    }

    #[inline]
    pub(crate) fn holds(&self, other: &Self) -> bool {
        self.start.holds(&other.start) && self.end.holds(&other.end)
    }

    /// The separating axis test: whether one side parts the two boxes at both ends of the span, and so
    /// throughout it.
    #[inline]
    pub(crate) fn is_apart(&self, other: &Self) -> bool {
        let before = |a: &Self, b: &Self| {
            ((a.start.hi_mm.x < b.start.lo_mm.x) & (a.end.hi_mm.x < b.end.lo_mm.x))
                | ((a.start.hi_mm.y < b.start.lo_mm.y) & (a.end.hi_mm.y < b.end.lo_mm.y))
        };
        before(self, other) | before(other, self)
    }

    /// The part of the span, from 0 to 1, in which the two overlap.
    #[inline]
    pub(crate) fn overlap(&self, other: &Self) -> Option<(f64, f64)> {
        if self.is_apart(other) {
            return None;
        }
        let (mut first, mut last) = (0.0f64, 1.0f64);
        for (a, b) in [(self, other), (other, self)] {
            for axis in 0..2 {
                let start_gap_mm = b.start.lo_mm[axis].saturating_sub(a.start.hi_mm[axis]);
                let end_gap_mm = b.end.lo_mm[axis].saturating_sub(a.end.hi_mm[axis]);
                if start_gap_mm > 0 || end_gap_mm > 0 {
                    let crossing = start_gap_mm as f64 / (start_gap_mm as f64 - end_gap_mm as f64);
                    if start_gap_mm > 0 { first = first.max(crossing) } else { last = last.min(crossing) }
                }
            }
        }
        (first <= last + 1e-12).then_some((first, last))
    }

    /// The part from tick `from` to tick `to`, of a box that is swept over `1 << span_log2` ticks.
    #[inline]
    pub(super) fn stretch(&self, from: i64, to: i64, span_log2: u32) -> Self {
        let (lo_travel, hi_retreat) = (self.end.lo_mm - self.start.lo_mm, self.start.hi_mm - self.end.hi_mm);
        // Shifts round down, so both edges round outwards.
        let at = |tick: i64| Aabb {
            lo_mm: self.start.lo_mm + ((lo_travel * tick) >> span_log2),
            hi_mm: self.start.hi_mm - ((hi_retreat * tick) >> span_log2),
        };
        Self { start: at(from), end: at(to) }
    }

    /// An eighth of the perimeter at the end, as a measure of how much it covers.
    #[inline]
    pub(super) fn half_perimeter_mm(&self) -> i64 {
        (self.end.hi_mm / 4 - self.end.lo_mm / 4).element_sum()
    }
}
