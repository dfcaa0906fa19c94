//! Lengths that keep their millimetres across the universe, where one `f64` step is two metres.
//!
//! Each is estimated in `f64`, and what the estimate leaves over is found in integers. That is
//! small, so it comes out right even where the products wrap.

use glam::{DVec2, I64Vec2};

use crate::physics::body::nearest;

/// Conversions of `i128` are calls into a library, and those of `i64` are one instruction.
#[inline]
fn rough(mm: i128) -> f64 {
    i64::try_from(mm).map_or_else(|_| far_rough(mm), |mm| mm as f64)
}

#[cold]
fn far_rough(mm: i128) -> f64 {
    mm as f64
}

#[inline]
fn whole(mm: f64) -> i128 {
    if mm.abs() < 9e18 { (mm as i64).into() } else { far_whole(mm) }
}

#[cold]
fn far_whole(mm: f64) -> i128 {
    mm as i128
}

/// A signed length: the sum of its two fields.
#[derive(Clone, Copy, Debug)]
pub(super) struct Long {
    whole_mm: i128,
    rest_mm: f64,
}

impl Long {
    pub(super) fn of_mm(mm: i64) -> Self {
        Self { whole_mm: mm.into(), rest_mm: 0.0 }
    }

    #[inline]
    pub(super) fn m(self) -> f64 {
        (rough(self.whole_mm) + self.rest_mm) / 1e3
    }

    #[inline]
    pub(super) fn minus(self, other: Self) -> Self {
        Self { whole_mm: self.whole_mm - other.whole_mm, rest_mm: self.rest_mm - other.rest_mm }
    }

    /// The nearest whole distance to this length and `more_m`.
    #[inline]
    pub(super) fn distance_mm(self, more_m: f64) -> i64 {
        let sum_mm = self.whole_mm + i128::from(nearest(self.rest_mm + more_m * 1e3));
        sum_mm.clamp(0, i64::MAX.into()) as i64
    }
}

/// The vector between any two points.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offset {
    exact_mm: [i128; 2],
    pub rough_mm: DVec2,
}

impl Offset {
    #[inline]
    pub(super) fn between(from_mm: I64Vec2, to_mm: I64Vec2) -> Self {
        let exact_mm = [0, 1].map(|axis| i128::from(to_mm[axis]) - i128::from(from_mm[axis]));
        Self { exact_mm, rough_mm: exact_mm.map(rough).into() }
    }

    /// A quarter turn anticlockwise.
    #[inline]
    pub(super) fn perp(self) -> Self {
        Self { exact_mm: [-self.exact_mm[1], self.exact_mm[0]], rough_mm: self.rough_mm.perp() }
    }

    #[inline]
    fn wrapping_dot(self, other: Self) -> i128 {
        let [x, y] = [0, 1].map(|axis| self.exact_mm[axis].wrapping_mul(other.exact_mm[axis]));
        x.wrapping_add(y)
    }

    #[inline]
    pub(super) fn length(self) -> Long {
        let rough_mm = self.rough_mm.length();
        let whole_mm = whole(rough_mm);
        let left_mm2 = self.wrapping_dot(self).wrapping_sub(whole_mm.wrapping_mul(whole_mm));
        Long { whole_mm, rest_mm: rough(left_mm2) / (rough_mm + rough(whole_mm)).max(1.0) }
    }

    /// How far it goes along `axis`, which has this `length` and is not zero.
    #[inline]
    pub(super) fn along(self, axis: Self, length: Long) -> Long {
        let length_mm = axis.rough_mm.length();
        let rough_mm = (self.rough_mm.dot(axis.rough_mm) / length_mm).trunc();
        let whole_mm = whole(rough_mm);
        let left_mm2 = self.wrapping_dot(axis).wrapping_sub(whole_mm.wrapping_mul(length.whole_mm));
        Long { whole_mm, rest_mm: (rough(left_mm2) - rough_mm * length.rest_mm) / length_mm }
    }
}
