//! One swept box against many, which is the innermost loop of the join and of the search for impacts.

use std::array::from_fn;
use stigma_protocol::difference_mm;

use super::aabb::{Aabb, SweptAabb};

/// An integer under 2⁵¹ that is added to this number's bits gives the bits of their sum. That converts two integers to
/// `f64` at once, for which plain x86-64 has no instruction.
const BIAS: f64 = (3_u64 << 51) as f64;
const BIAS_BITS: i64 = BIAS.to_bits() as i64;
/// A difference from a coordinate within this cannot wrap round so far that it seems small.
const PLAIN_MM_MAX: u64 = (1 << 63) - (1 << 52);
/// A gap of up to this counts as an overlap. No gap is equal to it, so no crossing is 0 / 0.
const SLACK_MM: f64 = 2.5;

/// A swept box that is compared with many others, over a part of their span.
pub(crate) struct SweptProbe {
    swept: SweptAabb,
    /// At each end, its part of the gap on each side, with the bias.
    biased: [[i64; 4]; 2],
    /// All ones if it is so near the edge of the integers that the bias is of no use.
    misfit: i64,
    first: f64,
    last: f64,
}

impl SweptProbe {
    #[inline]
    pub(crate) fn new(swept: SweptAabb, first: f64, last: f64) -> Self {
        let ends = [swept.start, swept.end];
        let biased = ends.map(|Aabb { lo_mm, hi_mm }| {
            let [below, above] = [i64::wrapping_sub, i64::wrapping_add];
            [
                below(BIAS_BITS, hi_mm.x),
                below(BIAS_BITS, hi_mm.y),
                above(BIAS_BITS, lo_mm.x),
                above(BIAS_BITS, lo_mm.y),
            ]
        });
        let mut edges_mm = ends.iter().flat_map(|it| [it.lo_mm.x, it.lo_mm.y, it.hi_mm.x, it.hi_mm.y]);
        let misfit = -i64::from(edges_mm.any(|mm| mm.unsigned_abs() > PLAIN_MM_MAX));
        Self { swept, biased, misfit, first, last }
    }

    /// Whether `other` overlaps the probe between `first` and `last`. It does not branch on where `other` is, since that
    /// could not be predicted.
    #[inline(always)]
    pub(crate) fn meets(&self, other: &SweptAabb) -> bool {
        let gaps = |ours: &[i64; 4], Aabb { lo_mm, hi_mm }: &Aabb| {
            [
                ours[0].wrapping_add(lo_mm.x),
                ours[1].wrapping_add(lo_mm.y),
                ours[2].wrapping_sub(hi_mm.x),
                ours[3].wrapping_sub(hi_mm.y),
            ]
        };
        let (starts, ends) = (gaps(&self.biased[0], &other.start), gaps(&self.biased[1], &other.end));
        let changed: [i64; 4] = from_fn(|side| (starts[side] ^ BIAS_BITS) | (ends[side] ^ BIAS_BITS));
        // A gap that is too wide for the bias has carried into its exponent.
        if ((changed[0] | changed[2]) | (changed[1] | changed[3]) | self.misfit) >> 52 != 0 {
            return self.meets_from_afar(other);
        }
        let [starts, ends] = [starts, ends].map(|gaps| gaps.map(|bits| f64::from_bits(bits as u64)));
        self.are_all_closed(from_fn(|side| starts[side] - BIAS), from_fn(|side| starts[side] - ends[side]))
    }

    #[cold]
    fn meets_from_afar(&self, other: &SweptAabb) -> bool {
        let gaps_mm = |a: &Aabb, b: &Aabb| {
            [
                difference_mm(b.lo_mm.x, a.hi_mm.x),
                difference_mm(b.lo_mm.y, a.hi_mm.y),
                difference_mm(a.lo_mm.x, b.hi_mm.x),
                difference_mm(a.lo_mm.y, b.hi_mm.y),
            ]
        };
        let (starts, ends) = (gaps_mm(&self.swept.start, &other.start), gaps_mm(&self.swept.end, &other.end));
        self.are_all_closed(starts, from_fn(|side| starts[side] - ends[side]))
    }

    /// Whether there is a time at which none of four gaps is open. Each shrinks by `closing_mm` over the span.
    #[inline(always)]
    fn are_all_closed(&self, starts_mm: [f64; 4], closing_mm: [f64; 4]) -> bool {
        let (most, least) =
            (|a: f64, b: f64| if a > b { a } else { b }, |a: f64, b: f64| if a < b { a } else { b });
        // A gap that never changes crosses zero at one infinity or the other.
        let crossings: [f64; 4] = from_fn(|side| (starts_mm[side] - SLACK_MM) / closing_mm[side]);
        let limits: [f64; 4] = from_fn(|side| f64::INFINITY.copysign(closing_mm[side]));
        let closes: [f64; 4] = from_fn(|side| least(crossings[side], limits[side]));
        let opens: [f64; 4] = from_fn(|side| most(crossings[side], limits[side]));
        let first = most(most(most(closes[0], closes[2]), most(closes[1], closes[3])), self.first);
        let last = least(least(least(opens[0], opens[2]), least(opens[1], opens[3])), self.last);
        first <= last + 1e-12
    }
}

#[cfg(test)]
mod tests {
    use glam::I64Vec2;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_bias_changes_no_answer_at_any_size_or_place() {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let mut meetings = 0;
        for _ in 0..50_000 {
            let (shift, centre_mm) =
                (random.random_range(0..60), [0, 1 << 60, i64::MAX, i64::MIN][random.random_range(0..4)]);
            let mut aabb = |centre_mm: i64| {
                let [x, y, width, height] = [(); 4].map(|()| random.random::<i64>() >> shift);
                let centre_mm = I64Vec2::new(centre_mm.saturating_add(x), y);
                Aabb::around(centre_mm, I64Vec2::new(width / 2, height / 2).abs())
            };
            let ours = SweptAabb { start: aabb(centre_mm), end: aabb(centre_mm) };
            let probe = SweptProbe::new(ours, 0.0, 1.0);
            for centre_mm in [centre_mm, !centre_mm] {
                let theirs = SweptAabb { start: aabb(centre_mm), end: aabb(centre_mm) };
                assert_eq!(probe.meets(&theirs), probe.meets_from_afar(&theirs), "{ours:?} {theirs:?}");
                assert!(probe.meets(&theirs) || shift < 3 || ours.overlap(&theirs).is_none());
                meetings += u32::from(probe.meets(&theirs));
            }
        }
        assert!((10_000..90_000).contains(&meetings), "{meetings}");
    }
}
