//! Random numbers that no platform or library upgrade changes.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;
use stigma_protocol::DVec2;

/// Each purpose has its own stream, so that changing `scatter` moves no body.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Sizes = 0,
    Places = 1,
    Velocities = 2,
    Emissions = 3,
}

/// The generator's bits are fixed for good and `rand`'s distributions are not, so these are ours.
pub(super) struct Random(Pcg64Mcg);

impl Random {
    pub(super) fn new(seed: u64, field: u64, purpose: Purpose) -> Self {
        Self::keyed([seed, field, purpose as u64])
    }

    pub(super) fn of_emitter(seed: u64, emitter: u64, tick: u64) -> Self {
        Self::keyed([seed, emitter, Purpose::Emissions as u64, tick])
    }

    fn keyed<const WORDS: usize>(key: [u64; WORDS]) -> Self {
        Self(Pcg64Mcg::new(xxhash_rust::xxh3::xxh3_128(key.map(u64::to_le_bytes).as_flattened())))
    }

    /// From 0 up to `bound`.
    pub(super) fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    /// From `-limit` to `limit`, both included.
    pub(super) fn within(&mut self, limit: i32) -> i64 {
        self.below(2 * u64::from(limit.unsigned_abs()) + 1) as i64 - i64::from(limit)
    }

    /// From 0 up to 1.
    pub(super) fn fraction(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A point of the box that reaches `half` from the origin.
    pub(super) fn in_box(&mut self, half: DVec2) -> DVec2 {
        (DVec2::new(self.fraction(), self.fraction()) * 2.0 - 1.0) * half
    }
}
