//! Game time. The engine never reads real time.

use stigma_protocol::TickRate;

/// A millimetre has `rate << POSITION_BITS` subs, so one tick of whole mm/s is whole subs.
pub(crate) const POSITION_BITS: u32 = 21;

/// The tick being stepped, with the constants that follow from the rate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TickClock {
    pub tick: u64,
    pub rate: TickRate,
    pub dt_s: f64,
    /// How many units of a position's remainder make a millimetre.
    pub subs_per_mm: i64,
    pub mm_per_sub: f64,
}

impl TickClock {
    pub(crate) fn new(rate: TickRate) -> Self {
        let subs_per_mm = i64::from(rate.hz()) << POSITION_BITS;
        Self { tick: 0, rate, dt_s: rate.period_s(), subs_per_mm, mm_per_sub: 1.0 / subs_per_mm as f64 }
    }

    #[inline]
    pub(crate) fn next(&self) -> Self {
        self.at(self.tick + 1)
    }

    #[inline]
    pub(crate) fn at(&self, tick: u64) -> Self {
        Self { tick, ..*self }
    }
}
