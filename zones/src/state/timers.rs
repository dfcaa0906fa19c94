//! Timers, and signals on their way: one priority queue, ordered by tick.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::{Error, Holder, digest, require};
use crate::state::component::Packed;

const PENDING_MAX: usize = 10_000_000;

/// A timer or a signal that waits for its tick.
#[derive(Clone)]
pub(crate) struct PendingSignal {
    pub signal: Packed,
    /// A timer is known by its value, so an equal one replaces it. Of signals that were sent, each copy
    /// arrives.
    pub is_timer: bool,
}

impl PendingSignal {
    fn digest(&self, holder: Holder, tick: u64) -> u64 {
        digest::of_words([self.signal.digest(holder), tick, self.is_timer.into()])
    }
}

/// The tick at which a signal is due, and its serial number.
type Turn = (u64, u64);

/// A signal with its time, as saves, parcels and stowed assemblies have it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TimedSignal {
    /// The tick that it is due, or in a stowed assembly the ticks that it has to go.
    pub tick: u64,
    pub is_timer: bool,
    pub signal: Packed,
}

impl TimedSignal {
    pub(crate) fn of(tick: u64, pending: &PendingSignal) -> Self {
        Self { tick, is_timer: pending.is_timer, signal: pending.signal.clone() }
    }
}

/// Every timer and signal of a universe.
#[derive(Default)]
pub(crate) struct Timers {
    /// The order of delivery: by tick, then holder, then as they were made.
    queue: BTreeMap<(u64, Holder, u64), PendingSignal>,
    by_holder: BTreeSet<(Holder, Turn)>,
    timers: BTreeMap<(Holder, Packed), Turn>,
    made: u64,
    /// The sum of the digests of all that is queued.
    digest: u64,
    /// The last tick in which signals were asked for.
    served_tick: Option<u64>,
}

impl Timers {
    pub(crate) fn served_tick(&self) -> Option<u64> {
        self.served_tick
    }

    pub(crate) fn set_served_tick(&mut self, tick: Option<u64>) {
        self.served_tick = tick;
    }

    /// The tick of the next round of deliveries: `now`, unless that has been served.
    pub(crate) fn next_round_tick(&self, now: u64) -> u64 {
        now + u64::from(self.served_tick == Some(now))
    }

    pub(crate) fn count(&self) -> usize {
        self.queue.len()
    }

    pub(crate) fn digest(&self) -> u64 {
        self.digest
    }

    pub(crate) fn check_room(&self, count: usize) -> Result<(), Error> {
        require(
            self.queue.len() + count <= PENDING_MAX,
            "the number of timers and signals",
            "at most 10,000,000",
        )
    }

    pub(crate) fn add(&mut self, holder: Holder, tick: u64, pending: PendingSignal) {
        self.made += 1;
        if pending.is_timer {
            self.cancel(holder, pending.signal.clone());
            self.timers.insert((holder, pending.signal.clone()), (tick, self.made));
        }
        self.digest = self.digest.wrapping_add(pending.digest(holder, tick));
        self.by_holder.insert((holder, (tick, self.made)));
        self.queue.insert((tick, holder, self.made), pending);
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

    /// The signals of one holder, in the order of delivery, each with its tick.
    pub(crate) fn of(&self, holder: Holder) -> impl Iterator<Item = (u64, &PendingSignal)> {
        self.turns(holder).map(move |(tick, serial)| (tick, &self.queue[&(tick, holder, serial)]))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (Holder, u64, &PendingSignal)> {
        self.queue.iter().map(|(&(tick, holder, _), pending)| (holder, tick, pending))
    }

    pub(crate) fn on_despawn(&mut self, holder: Holder) {
        for turn in self.turns(holder).collect::<Vec<_>>() {
            self.take(holder, turn);
        }
    }

    fn turns(&self, holder: Holder) -> impl Iterator<Item = Turn> {
        self.by_holder.range((holder, (0, 0))..=(holder, (u64::MAX, u64::MAX))).map(|&(_, turn)| turn)
    }

    fn take(&mut self, holder: Holder, (tick, serial): Turn) -> Packed {
        self.by_holder.remove(&(holder, (tick, serial)));
        let pending = self.queue.remove(&(tick, holder, serial)).expect("the indexes list what is queued");
        self.digest = self.digest.wrapping_sub(pending.digest(holder, tick));
        if pending.is_timer {
            self.timers.remove(&(holder, pending.signal.clone()));
        }
        pending.signal
    }
}
