//! When each body last changed, roughly, so that a feed can pass over those that have not.

use stigma_protocol::BodyId;

/// Ids are mostly consecutive, so up to this many bodies rarely share a bucket. It takes 1 MiB.
const BUCKETS: usize = 1 << 17;

/// A table that every feed reads and none writes, so that a quiet body costs each of them one load.
///
/// Bodies share buckets and ticks are kept modulo 2³². Either can only raise a false alarm, which
/// costs a look at the body itself.
pub(crate) struct ChangeTable(Box<[Stamps]>);

/// The ticks of the last change to a motion, and to a shape or a component.
#[derive(Clone, Copy)]
struct Stamps {
    moved: u32,
    altered: u32,
}

/// How many ticks ago a body may last have changed.
#[derive(Clone, Copy)]
pub(super) struct Ages {
    /// Its motion, or whether it exists.
    pub(super) moved_ticks: u64,
    /// Its shape or its components.
    pub(super) altered_ticks: u64,
}

impl ChangeTable {
    pub(crate) fn new(tick: u64) -> Self {
        Self(vec![Stamps { moved: tick as u32, altered: tick as u32 }; BUCKETS].into())
    }

    pub(crate) fn note_moved(&mut self, body: BodyId, tick: u64) {
        self.0[body.0 as usize % BUCKETS].moved = tick as u32;
    }

    pub(crate) fn note_altered(&mut self, body: BodyId, tick: u64) {
        self.0[body.0 as usize % BUCKETS].altered = tick as u32;
    }

    #[inline]
    pub(super) fn ages(&self, body: BodyId, now: u64) -> Ages {
        let Stamps { moved, altered } = self.0[body.0 as usize % BUCKETS];
        let age = |stamp: u32| u64::from((now as u32).wrapping_sub(stamp));
        Ages { moved_ticks: age(moved), altered_ticks: age(altered) }
    }
}
