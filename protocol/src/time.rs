//! The tick rate.

use serde::{Deserialize, Serialize};

/// Ticks in a second of game time: 10 to 240, and 64 by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct TickRate(u32);

/// A tick rate outside the supported range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the tick rate must be from 10 to 240, not {0}")]
pub struct TickRateError(u32);

impl TickRate {
    /// A rate of `hz` ticks a second.
    pub fn new(hz: u32) -> Result<Self, TickRateError> {
        if (10..=240).contains(&hz) { Ok(Self(hz)) } else { Err(TickRateError(hz)) }
    }

    /// Ticks in a second.
    #[inline]
    pub fn hz(self) -> u32 {
        self.0
    }

    /// The length of one tick.
    #[inline]
    pub fn period_s(self) -> f64 {
        1.0 / f64::from(self.0)
    }
}

impl Default for TickRate {
    fn default() -> Self {
        Self(64)
    }
}

impl TryFrom<u32> for TickRate {
    type Error = TickRateError;

    fn try_from(hz: u32) -> Result<Self, TickRateError> {
        Self::new(hz)
    }
}

impl From<TickRate> for u32 {
    fn from(rate: TickRate) -> u32 {
        rate.0
    }
}
