//! The constants of one universe.

use serde::{Deserialize, Serialize};
use stigma_protocol::TickRate;

use super::error::{Error, require};

/// The constants of one universe.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// Ticks in a second of game time.
    pub tick_rate: TickRate,
    /// The root of all randomness.
    pub seed: u64,
    /// A body this many tiers larger than another, and heavy enough, is immovable to it. The
    /// default of 16 is 16 times the size; 256 turns the rule off.
    pub immovable_tier_gap: u16,
    /// How many times heavier it must be. The default is 100.
    pub immovable_mass_ratio: f64,
    /// A source whose pull on a body is weaker than this is left out, so that a far body just
    /// coasts. The default of 10⁻⁷ m/s² would take nearly three hours to add 1 mm/s.
    pub gravity_cutoff_m_s2: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tick_rate: TickRate::default(),
            seed: 0,
            immovable_tier_gap: 16,
            immovable_mass_ratio: 100.0,
            gravity_cutoff_m_s2: 1e-7,
        }
    }
}

impl Settings {
    /// Checks every value, as [`Universe::new`](crate::Universe::new) does.
    pub fn validate(&self) -> Result<(), Error> {
        require((1..=256).contains(&self.immovable_tier_gap), "immovable_tier_gap", "from 1 to 256")?;
        require((1.0..=f64::MAX).contains(&self.immovable_mass_ratio), "immovable_mass_ratio", "at least 1")?;
        require((0.0..=f64::MAX).contains(&self.gravity_cutoff_m_s2), "gravity_cutoff", "zero or more")
    }
}
