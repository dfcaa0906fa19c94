//! The Taylor series of a body's fall, by automatic differentiation (Steffensen, 1956; Jorba and Zou, 2005).
//!
//! Each term of the body's path gives the next term of its offset from each attractor, of that offset's squared
//! length, and of that to the power −3/2. Their product is the term of the pull, and so the path's term two higher.

use glam::DVec2;
use stigma_protocol::BodyId;

use super::attractor::Attractor;
use super::field::{Field, Kind};
use super::tree::Extent;
use crate::base::{Powers, TickClock};
use crate::physics::body::{ARC_TICKS_MAX, DEGREE, MotionState, Polynomial, SPEED_M_S_MAX};

/// How many terms of the pull make a whole path.
const ORDERS: usize = DEGREE - 1;
/// At an arc's end, its last term and the one before may be these shares of the first that bends it. In a circular
/// orbit both allow about a hundredth of a lap. Two are asked, since symmetry can make either vanish.
const TAIL_SHARES: [f64; 2] = [2e-10, 4e-8];
/// Where an arc would be shorter than this, the leapfrog is cheaper.
const ARC_TICKS_MIN: u64 = 4;

/// How a body on which only gravity acts goes on.
pub(crate) enum Fall {
    /// No source is in range.
    Unpulled,
    /// Its pull changes too quickly for an arc, or its speed is at the limit.
    Stepwise,
    /// It follows `path` for up to `ticks_max`, which is a power of two.
    Arc { path: Polynomial, ticks_max: u64 },
}

/// Memory that one series after another uses.
#[derive(Default)]
pub(crate) struct SeriesScratch {
    pulling: Vec<(Approach, InverseCube)>,
    out_of_range: Vec<Approach>,
    /// The sum of the cells' quadrupole terms. It is small and changes slowly, so an arc takes it as steady.
    steady_m_s2: DVec2,
}

/// An attractor as a body sees it, and how far they may move against each other within an arc.
struct Approach {
    /// The terms of its offset.
    offset: [DVec2; ORDERS],
    distance_m: f64,
    extent: Extent,
    /// Beyond this it could come near, which the last terms need not show.
    travel_m_max: f64,
    /// Beyond this change of distance the law of its pull changes, at its range or its core.
    climb_m_max: f64,
}

/// The terms of an offset's squared length, and of the attractor's strength over the cube of its length.
struct InverseCube {
    square: [f64; ORDERS],
    power: [f64; ORDERS],
    /// One over the first term of `square`. It is zero inside a core, where the power is constant.
    inverse_per_m2: f64,
}

impl Approach {
    #[inline(always)]
    fn of(attractor: &Attractor, kind: Kind, state: &MotionState, clock: &TickClock) -> Self {
        let mut offset: [DVec2; ORDERS] = std::array::from_fn(|k| attractor.path.0[k]);
        (offset[0], offset[1]) = (attractor.offset_m(state, clock), attractor.drift_m_s(state));
        let distance_m = offset[0].length();
        let extent = if let Kind::Cell(extent, _) = kind { extent } else { Extent::default() };
        let gap_m = distance_m - extent.radius_m;
        let (beyond_range_m, above_core_m) = (gap_m - attractor.range_m, distance_m - attractor.core_m);
        let near_m = if above_core_m < 0.0 { attractor.core_m } else { distance_m / 2.0 };
        // Light sources cross their ranges unnoticed, which errs by less than the tree does.
        let (travel_m_max, climb_m_max) = match (kind, beyond_range_m > 0.0) {
            (Kind::Heavy, true) => (f64::INFINITY, beyond_range_m),
            (Kind::Heavy, false) => (near_m, above_core_m.abs().min(-beyond_range_m)),
            (_, true) => (beyond_range_m.max(gap_m / 2.0), f64::INFINITY),
            (Kind::Light, false) => (near_m, above_core_m.abs()),
            (Kind::Cell(..), false) => (gap_m / 4.0, f64::INFINITY),
        };
        Self { offset, distance_m, extent, travel_m_max, climb_m_max }
    }

    /// Whether it keeps within both limits for `span_s`.
    #[inline]
    fn is_clear(&self, span_s: f64) -> bool {
        let terms = self.offset[2..].iter().rev();
        let bend_m = terms.fold(0.0, |sum, term| sum * span_s + term.abs().element_sum()) * span_s * span_s;
        let scatter_m = (self.extent.speed_m_s + self.extent.acceleration_m_s2 * span_s / 2.0) * span_s;
        let travel_m = self.offset[1].abs().element_sum() * span_s + bend_m + scatter_m;
        // Travel across the line of sight changes the distance only in the second order.
        let climb_m =
            || (self.offset[0].dot(self.offset[1]).abs() * span_s + travel_m * travel_m) / self.distance_m;
        travel_m <= self.travel_m_max
            && (travel_m <= self.climb_m_max
                || (travel_m <= self.distance_m / 2.0 && climb_m() + bend_m <= self.climb_m_max))
    }
}

impl InverseCube {
    #[inline(always)]
    fn of(attractor: &Attractor, offset_m: DVec2) -> Self {
        let (square_m2, core_m2) = (offset_m.length_squared(), attractor.core_m.squared());
        let inverse_per_m2 = 1.0 / square_m2.max(core_m2);
        let mut power = [0.0; ORDERS];
        power[0] = attractor.strength_m3_s2 * inverse_per_m2 * inverse_per_m2.sqrt();
        Self {
            square: [0.0; ORDERS],
            power,
            inverse_per_m2: if square_m2 < core_m2 { 0.0 } else { inverse_per_m2 },
        }
    }

    /// Term `K` of the pull, once the offset's terms are known up to that one.
    #[inline(always)]
    fn pull<const K: usize>(&mut self, offset: &[DVec2; ORDERS]) -> DVec2 {
        if K > 0 {
            self.square[K] = (0..=K).map(|j| offset[j].dot(offset[K - j])).sum();
            let weighted = |j: usize| (-1.5 * (K - j) as f64 - j as f64) * self.square[K - j] * self.power[j];
            self.power[K] = (0..K).map(weighted).sum::<f64>() * self.inverse_per_m2 * (1.0 / K as f64);
        }
        (0..=K).map(|j| offset[j] * self.power[K - j]).sum()
    }
}

impl SeriesScratch {
    /// Adds the path's term `K + 2`.
    #[inline(always)]
    fn extend<const K: usize>(&mut self, path: &mut Polynomial, factor: DVec2) {
        let own = if K >= 2 { path.0[K] } else { DVec2::ZERO };
        let mut pull = if K == 0 { self.steady_m_s2 } else { DVec2::ZERO };
        for (approach, cube) in &mut self.pulling {
            approach.offset[K] -= own;
            pull += cube.pull::<K>(&approach.offset);
        }
        self.out_of_range.iter_mut().for_each(|approach| approach.offset[K] -= own);
        path.0[K + 2] = pull * factor / ((K + 1) * (K + 2)) as f64;
    }

    /// The path of a body that feels gravity times `factor`, relative to its line. None, if nothing pulls it.
    pub(super) fn path(
        &mut self,
        field: &Field,
        id: BodyId,
        state: &MotionState,
        factor: DVec2,
        clock: &TickClock,
    ) -> Option<Polynomial> {
        self.pulling.clear();
        self.out_of_range.clear();
        self.steady_m_s2 = DVec2::ZERO;
        field.visit(id, state, clock, |attractor, kind| {
            let approach = Approach::of(attractor, kind, state, clock);
            if approach.distance_m > attractor.range_m {
                return self.out_of_range.push(approach);
            }
            if let Kind::Cell(_, quadrupole_m_s2) = kind {
                self.steady_m_s2 += quadrupole_m_s2;
            }
            let cube = InverseCube::of(attractor, approach.offset[0]);
            self.pulling.push((approach, cube));
        });
        if self.pulling.is_empty() {
            return None;
        }
        let mut path = Polynomial::default();
        path.0[1] = state.residual_m_s();
        self.extend::<0>(&mut path, factor);
        self.extend::<1>(&mut path, factor);
        self.extend::<2>(&mut path, factor);
        self.extend::<3>(&mut path, factor);
        self.extend::<4>(&mut path, factor);
        self.extend::<{ ORDERS - 1 }>(&mut path, factor);
        Some(path)
    }

    /// How a body goes on that feels gravity times `factor`.
    pub(crate) fn fall(
        &mut self,
        field: &Field,
        id: BodyId,
        state: &MotionState,
        factor: DVec2,
        clock: &TickClock,
    ) -> Fall {
        if factor == DVec2::ZERO {
            return Fall::Unpulled;
        }
        let Some(path) = self.path(field, id, state, factor, clock) else {
            // A source may come into range by the middle of the tick, where the leapfrog samples it.
            return if field.pull_m_s2(id, state, clock) == DVec2::ZERO {
                Fall::Unpulled
            } else {
                Fall::Stepwise
            };
        };
        // Pulls that cancel still set the scale of what is small.
        let pulls_m_s2 = self.pulling.iter().map(|(approach, cube)| approach.distance_m * cube.power[0]);
        let scale_m_s2 = pulls_m_s2.sum::<f64>() * factor.abs().max_element() / 2.0;
        let sizes = path.0.map(|term| term.length());
        let room_m_s = SPEED_M_S_MAX - state.motion.velocity_mm_s.as_dvec2().abs().max_element() * 1e-3;
        let converges = |span_s: f64| {
            let gain_m_s = (2..=DEGREE).rev().fold(0.0, |sum, k| (sum + sizes[k] * k as f64) * span_s);
            let fourth = (span_s * span_s) * (span_s * span_s);
            sizes[DEGREE] * fourth * span_s <= TAIL_SHARES[0] * scale_m_s2
                && sizes[DEGREE - 1] * fourth <= TAIL_SHARES[1] * scale_m_s2
                && gain_m_s < room_m_s
        };
        let mut ticks_max = ARC_TICKS_MAX;
        let mut shorten_until = |holds: &dyn Fn(f64) -> bool| {
            while ticks_max >= ARC_TICKS_MIN && !holds(ticks_max as f64 * clock.dt_s) {
                ticks_max /= 2;
            }
        };
        shorten_until(&converges);
        for approach in self.pulling.iter().map(|(approach, _)| approach).chain(&self.out_of_range) {
            shorten_until(&|span_s| approach.is_clear(span_s));
        }
        if ticks_max < ARC_TICKS_MIN { Fall::Stepwise } else { Fall::Arc { path, ticks_max } }
    }
}
