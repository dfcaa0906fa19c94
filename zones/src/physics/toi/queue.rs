//! An island's priority queue: its impacts, and its searches that have paused.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hecs::Entity;
use slab::Slab;

use super::Impact;
use super::advancement::Progress;
use crate::physics::body::BodyPair;

/// A search for the next impact of a body of the island with another.
#[derive(Clone, Copy)]
pub(super) struct Prediction {
    /// The body's place in the island.
    pub body: usize,
    pub other: Entity,
    /// How often each had been deflected when the search began.
    pub versions: [u32; 2],
    pub is_exact: bool,
    pub progress: Progress,
}

pub(super) enum Due {
    Impact(Impact),
    Paused(Prediction),
}

/// In order of time, and then of ids.
#[derive(Default)]
pub(super) struct Queue {
    /// The bits of a time that is not negative are in its order. The last field is a place in `items`.
    heap: BinaryHeap<Reverse<(u64, BodyPair, usize)>>,
    items: Slab<Due>,
}

impl Queue {
    pub(super) fn push(&mut self, ids: BodyPair, due: Due) {
        let time_s = match &due {
            Due::Impact(impact) => impact.toi.time_s,
            Due::Paused(prediction) => prediction.progress.clear_s,
        };
        self.heap.push(Reverse(((time_s + 0.0).to_bits(), ids, self.items.insert(due))));
    }

    pub(super) fn pop(&mut self) -> Option<Due> {
        self.heap.pop().map(|Reverse((.., place))| self.items.remove(place))
    }
}
