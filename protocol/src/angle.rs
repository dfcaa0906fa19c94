//! Angles as fractions of a turn.

use std::f64::consts::TAU;
use std::ops::{Add, Sub};

use glam::DVec2;
use serde::{Deserialize, Serialize};

const STEPS_PER_TURN: f64 = 18_446_744_073_709_551_616.0;

/// An anticlockwise angle in units of 2⁻⁶⁴ turn.
///
/// At a planet's surface one `f32` step of angle is metres, and a running `f64` sum depends on
/// how often it was rounded. An integer wraps exactly, so steady spin has a closed form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Angle(pub u64);

impl Angle {
    /// The angle nearest to `radians`. What is not finite gives zero.
    #[inline]
    pub fn from_radians(radians: f64) -> Self {
        let mut turns = radians / TAU;
        if turns.abs() >= 0.5 {
            turns -= libm::round(turns);
        }
        Self((turns * STEPS_PER_TURN) as i64 as u64)
    }

    /// The angle from −π to π.
    #[inline]
    pub fn radians(self) -> f64 {
        self.0 as i64 as f64 / STEPS_PER_TURN * TAU
    }

    /// The unit vector at this angle from the x axis, the same on every platform.
    #[inline]
    pub fn direction(self) -> DVec2 {
        if self.0 == 0 {
            return DVec2::X;
        }
        let (sin, cos) = libm::sincos(self.radians());
        DVec2::new(cos, sin)
    }
}

impl Add for Angle {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl Sub for Angle {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn radians_come_back_within_half_a_turn() {
        for (given, expected) in [(0.7, 0.7), (-0.7, -0.7), (3.9, 3.9 - TAU), (100.0, 100.0 - 16.0 * TAU)] {
            assert!((Angle::from_radians(given).radians() - expected).abs() < 1e-13, "{given}");
        }
    }

    #[test]
    fn what_is_not_finite_is_zero() {
        assert_eq!(Angle::from_radians(f64::NAN), Angle(0));
        assert_eq!(Angle::from_radians(f64::INFINITY), Angle(0));
    }
}
