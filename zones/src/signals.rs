//! Timers, and signals on their way.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::require;
use crate::{Error, Holder, Packed, digest};

const WAITING_MAX: usize = 10_000_000;

/// What waits for its tick.
#[derive(Clone)]
pub(crate) struct Waiting {
    pub signal: Packed,
    /// A timer is known by its value. Of what was sent, each copy arrives.
    pub is_timer: bool,
}

impl Waiting {
    fn digest(&self, holder: Holder, tick: u64) -> u64 {
        digest::of_words([self.signal.digest(holder), tick, self.is_timer.into()])
    }
}

/// The tick that it is due, and its place among those that were made before and after it.
type Turn = (u64, u64);

#[derive(Default)]
pub(crate) struct Signals {
    /// The order of delivery: by tick, then holder, then as they were made.
    queue: BTreeMap<(u64, Holder, u64), Waiting>,
    by_holder: BTreeSet<(Holder, Turn)>,
    timers: BTreeMap<(Holder, Packed), Turn>,
    made: u64,
    /// The sum of the digests of all that waits.
    digest: u64,
    /// The last tick in which any were asked for.
    pub served_tick: Option<u64>,
}

impl Signals {
    pub(crate) fn digest(&self) -> u64 {
        self.digest
    }

    pub(crate) fn check_room(&self, count: usize) -> Result<(), Error> {
        require(
            self.queue.len() + count <= WAITING_MAX,
            "the number of timers and signals",
            "at most 10,000,000",
        )
    }

    pub(crate) fn add(&mut self, holder: Holder, tick: u64, waiting: Waiting) {
        self.made += 1;
        if waiting.is_timer {
            self.cancel(holder, waiting.signal.clone());
            self.timers.insert((holder, waiting.signal.clone()), (tick, self.made));
        }
        self.digest = self.digest.wrapping_add(waiting.digest(holder, tick));
        self.by_holder.insert((holder, (tick, self.made)));
        self.queue.insert((tick, holder, self.made), waiting);
    }

    pub(crate) fn due_tick(&self, holder: Holder, timer: Packed) -> Option<u64> {
        self.timers.get(&(holder, timer)).map(|&(tick, _)| tick)
    }

    pub(crate) fn cancel(&mut self, holder: Holder, timer: Packed) -> bool {
        self.timers.get(&(holder, timer)).copied().map(|turn| self.take(holder, turn)).is_some()
    }

    pub(crate) fn next_due(&mut self, now: u64) -> Option<(Holder, Packed)> {
        self.served_tick = Some(now);
        let &(tick, holder, serial) = self.queue.keys().next().filter(|(tick, ..)| *tick <= now)?;
        Some((holder, self.take(holder, (tick, serial))))
    }

    /// Those of one holder, in the order of delivery, each with its tick.
    pub(crate) fn of(&self, holder: Holder) -> impl Iterator<Item = (u64, &Waiting)> {
        self.turns(holder).map(move |(tick, serial)| (tick, &self.queue[&(tick, holder, serial)]))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (Holder, u64, &Waiting)> {
        self.queue.iter().map(|(&(tick, holder, _), waiting)| (holder, tick, waiting))
    }

    pub(crate) fn forget(&mut self, holder: Holder) {
        for turn in self.turns(holder).collect::<Vec<_>>() {
            self.take(holder, turn);
        }
    }

    fn turns(&self, holder: Holder) -> impl Iterator<Item = Turn> {
        self.by_holder.range((holder, (0, 0))..=(holder, (u64::MAX, u64::MAX))).map(|&(_, turn)| turn)
    }

    fn take(&mut self, holder: Holder, (tick, serial): Turn) -> Packed {
        self.by_holder.remove(&(holder, (tick, serial)));
        let waiting = self.queue.remove(&(tick, holder, serial)).expect("the indexes list what is queued");
        self.digest = self.digest.wrapping_sub(waiting.digest(holder, tick));
        if waiting.is_timer {
            self.timers.remove(&(holder, waiting.signal.clone()));
        }
        waiting.signal
    }
}
