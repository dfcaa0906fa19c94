//! Which bodies and impacts are kept when there are too many.

use std::collections::BTreeMap;

use stigma_zones::Body;

/// A body's claim to a place, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TrackRank {
    Centre,
    Source,
    Named,
    Struck,
    Plain,
}

impl TrackRank {
    pub(super) fn of(body: &Body) -> Self {
        match body.name() {
            _ if body.is_gravity_source() => Self::Source,
            Some(_) => Self::Named,
            None => Self::Plain,
        }
    }
}

/// Keeps the values with the lowest keys of all that it is offered.
pub(super) struct Shortlist<K, V> {
    kept: BTreeMap<K, V>,
    count_max: usize,
}

impl<K: Ord, V> Shortlist<K, V> {
    pub(super) fn new(count_max: usize) -> Self {
        Self { kept: BTreeMap::new(), count_max }
    }

    pub(super) fn has_room_for(&self, key: &K) -> bool {
        self.kept.len() < self.count_max || self.kept.last_key_value().is_some_and(|(last, _)| key < last)
    }

    /// Gives the value that lost its place, if one did.
    pub(super) fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.kept.insert(key, value);
        if self.kept.len() > self.count_max { self.kept.pop_last().map(|(_, value)| value) } else { None }
    }

    pub(super) fn remove(&mut self, key: &K) {
        self.kept.remove(key);
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = V> {
        self.kept.into_values()
    }
}

/// Fibonacci hashing: the lowest lots of any run of numbers are spread evenly over it, and no two lots are the same.
pub(super) fn lot(number: u64) -> u64 {
    // 2^64 over the golden ratio.
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
