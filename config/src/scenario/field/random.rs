//! The random streams of fields and emitters.

use stigma_protocol::DVec2;

/// Each use has a random stream of its own, so that changing `scatter` moves no body.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Sizes = 0,
    Places = 1,
    Velocities = 2,
    Emissions = 3,
}

pub(super) struct FieldRng(stigma_zones::Random);

impl FieldRng {
    pub(super) fn new(seed: u64, field: u64, stream: Stream) -> Self {
        Self(stigma_zones::Random::from_key([seed, field, stream as u64]))
    }

    pub(super) fn of_emitter(seed: u64, emitter: u64, tick: u64) -> Self {
        Self(stigma_zones::Random::from_key([seed, emitter, Stream::Emissions as u64, tick]))
    }

    /// From 0 up to `bound`.
    pub(super) fn below(&mut self, bound: u64) -> u64 {
        self.0.below(bound)
    }

    /// From `-limit` to `limit`, both included.
    pub(super) fn within(&mut self, limit: i32) -> i64 {
        self.below(2 * u64::from(limit.unsigned_abs()) + 1) as i64 - i64::from(limit)
    }

    /// From 0 up to 1.
    pub(super) fn fraction(&mut self) -> f64 {
        self.0.fraction()
    }

    /// A point of the box that reaches `half` from the origin.
    pub(super) fn in_box(&mut self, half: DVec2) -> DVec2 {
        (DVec2::new(self.fraction(), self.fraction()) * 2.0 - 1.0) * half
    }
}
