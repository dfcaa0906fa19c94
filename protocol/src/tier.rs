//! Scale tiers.

use serde::{Deserialize, Serialize};

/// A size class: `floor(4·log2(diameter in mm))`. Four tiers double the size, and the 256 of them
/// reach from 1 mm to the whole universe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tier(pub u8);

impl Tier {
    /// The tier of something `diameter_mm` across.
    ///
    /// ```
    /// use stigma_protocol::Tier;
    ///
    /// assert_eq!(Tier::of_diameter(1023), Tier(39));
    /// assert_eq!(Tier::of_diameter(1024), Tier(40));
    /// ```
    pub fn of_diameter(diameter_mm: u64) -> Self {
        Self::of_diameter_squared(u128::from(diameter_mm).pow(2))
    }

    /// The same from the diameter's square, which is a whole number for a box too.
    pub(crate) fn of_diameter_squared(mm2: u128) -> Self {
        /// `floor(√2 · 2¹²⁷)`.
        const ROOT_TWO: u128 = 0xB504_F333_F9DE_6484_597D_89B3_754A_BE9F;
        let Some(octave) = mm2.checked_ilog2() else { return Self(0) };
        Self(2 * octave as u8 + u8::from(mm2 << (127 - octave) > ROOT_TWO))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiers_equal_the_logarithm_of_the_fourth_power() {
        for diameter_mm in (1..100_000).chain((1..4_000_000_000).step_by(99_991)) {
            let expected = u128::from(diameter_mm).pow(4).ilog2();
            assert_eq!(u32::from(Tier::of_diameter(diameter_mm).0), expected, "{diameter_mm}");
        }
        assert_eq!(Tier::of_diameter(0), Tier(0));
        assert_eq!(Tier::of_diameter(u64::MAX), Tier(255));
    }
}
