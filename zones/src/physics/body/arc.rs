//! The arc of a body in free fall.

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::polynomial::{DEGREE, Polynomial};
use crate::base::{Error, digest, require};

/// The longest arc. It is a power of two, as are the lengths that arcs aim for.
pub(crate) const ARC_TICKS_MAX: u64 = 1 << 14;
/// No term of an arc that the engine makes is larger, and none this large overflows.
const TERM_MAX: f64 = 1e30;

/// How a falling body's path bends away from the line on which it began, for as long as that holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FallArc {
    /// The terms of its Taylor series, from the second on.
    pub terms: [DVec2; DEGREE - 1],
    pub length_ticks: u16,
    /// A body's arcs end when the tick plus this is a multiple of their length. It differs from body to body,
    /// which spreads their renewals over the ticks.
    pub phase: u16,
}

impl FallArc {
    /// The arc that follows `path` from `tick`, for at most `ticks_max`, which is a power of two.
    pub(crate) fn new(path: &Polynomial, tick: u64, ticks_max: u64, phase: u16) -> Self {
        let length_ticks = (ticks_max - (tick + u64::from(phase)) % ticks_max) as u16;
        Self { terms: std::array::from_fn(|k| path.0[k + 2]), length_ticks, phase }
    }

    /// The phase of a body whose first arc follows `path`. The pull is the same in every frame and on every node,
    /// which ids and coordinates are not.
    pub(crate) fn phase_of(path: &Polynomial) -> u16 {
        digest::of_words(path.0[2].to_array().map(bits)) as u16
    }

    /// The whole path, of a body that began it with `residual_m_s` beyond its whole mm/s.
    #[inline]
    pub(super) fn path(&self, residual_m_s: DVec2) -> Polynomial {
        let mut path = Polynomial::default();
        path.0[1] = residual_m_s;
        path.0[2..].copy_from_slice(&self.terms);
        path
    }

    /// Refuses an arc from a save or a peer that the engine could not have made, `age_ticks` before `tick`.
    pub(crate) fn check(&self, age_ticks: u16, tick: u64) -> Result<(), Error> {
        let is_sound = (1..=ARC_TICKS_MAX).contains(&self.length_ticks.into())
            && u64::from(age_ticks) <= tick.min(self.length_ticks.into())
            && self.terms.iter().all(|term| term.abs().cmple(DVec2::splat(TERM_MAX)).all());
        require(is_sound, "an arc", "finite, under way, and from 1 to 16,384 ticks long")
    }

    pub(super) fn words(&self) -> impl Iterator<Item = u64> {
        let terms = self.terms.iter().flat_map(|term| term.to_array().map(bits));
        terms.chain([self.length_ticks.into(), self.phase.into()])
    }
}

/// Adding zero turns -0.0 into 0.0, so that both count alike.
fn bits(real: f64) -> u64 {
    (real + 0.0).to_bits()
}
