//! Random numbers that no platform or library upgrade changes.

use std::ops::Range;

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;
use rustc_hash::FxHashMap;
use stigma_protocol::Angle;
use xxhash_rust::xxh3::xxh3_128;

use crate::base::Holder;

/// A stream of random numbers, from [`Universe::random`](crate::Universe::random).
///
/// A key gives the same numbers on every platform and in every release. They are not secret enough
/// for keys or tokens.
#[derive(Clone, Debug)]
pub struct Random(Pcg64Mcg);

// The generator's bits are fixed for good and `rand`'s distributions are not, so these are ours.
impl Random {
    /// The stream of this key.
    pub fn from_key<const WORDS: usize>(key: [u64; WORDS]) -> Self {
        Self(Pcg64Mcg::new(xxh3_128(key.map(u64::to_le_bytes).as_flattened())))
    }

    /// Any 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A whole number from 0 up to `bound`, which is left out. A bound of 0 gives 0.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.bits()) * u128::from(bound)) >> 64) as u64
    }

    /// A number from 0 up to 1, which is left out.
    pub fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A number from the start of `range` to its end.
    pub fn between(&mut self, range: Range<f64>) -> f64 {
        range.start + (range.end - range.start) * self.fraction()
    }

    /// True with this probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    /// Any angle.
    pub fn angle(&mut self) -> Angle {
        Angle(self.bits())
    }

    /// One of `items`, unless there are none.
    pub fn choose<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len() as u64) as usize)
    }
}

/// How many streams each holder has had in this tick. It is a counter-based generator: a stream follows from its
/// key alone, so there is no other state.
#[derive(Default)]
pub(crate) struct RandomDraws(FxHashMap<Holder, u64>);

impl RandomDraws {
    /// Counts one more stream for `holder`, and returns its number.
    pub(crate) fn next(&mut self, holder: Holder) -> u64 {
        let count = self.0.entry(holder).or_default();
        *count += 1;
        *count
    }

    pub(crate) fn count(&self, holder: Holder) -> Option<u64> {
        self.0.get(&holder).copied()
    }

    /// In the order of the holders.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Holder, u64)> {
        let mut all: Vec<_> = self.0.iter().map(|(&holder, &count)| (holder, count)).collect();
        all.sort_unstable();
        all.into_iter()
    }

    pub(crate) fn restore(&mut self, counts: impl IntoIterator<Item = (Holder, u64)>) {
        self.0.extend(counts);
    }

    /// Forgets a holder that is no longer this node's.
    pub(crate) fn forget(&mut self, holder: Holder) {
        self.0.remove(&holder);
    }

    /// Starts a new tick.
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}
