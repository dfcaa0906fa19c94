//! What a whole run came to.

use std::fmt::{self};
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Serialize, Serializer};

use super::events::EventCounts;
use super::target::RunView;
use crate::monitor::{GameMs, GameTimes, PhaseMs, PhaseTimes, TickMs};

/// A longer tick counts as this long in the percentiles: an hour.
const TICK_NS_MAX: u64 = 3_600_000_000_000;

/// The wall time of every tick, to three digits, in memory that does not grow with their number.
pub(super) struct TickTimes {
    histogram_ns: Histogram<u64>,
    total: Duration,
    longest: Duration,
    phases: PhaseTimes,
    pub(super) game: GameTimes,
}

impl TickTimes {
    pub(super) fn new() -> Self {
        let histogram_ns = Histogram::new_with_max(TICK_NS_MAX, 3).expect("the bounds are valid");
        Self {
            histogram_ns,
            total: Duration::ZERO,
            longest: Duration::ZERO,
            phases: PhaseTimes::default(),
            game: GameTimes::default(),
        }
    }

    pub(super) fn record(&mut self, tick: Duration, phases: PhaseTimes) {
        self.histogram_ns.saturating_record(tick.as_nanos().try_into().unwrap_or(u64::MAX));
        self.total += tick;
        self.longest = self.longest.max(tick);
        self.phases += phases;
    }

    fn in_ms(&self) -> TickMs {
        let ms = |ns: u128| ns as f64 / 1e6;
        // A bucket reports its upper edge, which may lie past the longest tick in it.
        let at =
            |share| ms(u128::from(self.histogram_ns.value_at_quantile(share)).min(self.longest.as_nanos()));
        let mean = ms(self.total.as_nanos() / u128::from(self.histogram_ns.len().max(1)));
        TickMs { mean, p50: at(0.5), p99: at(0.99), max: ms(self.longest.as_nanos()) }
    }
}

/// A state hash. JSON gets it as text, since many readers keep only 53 bits of a number.
pub(super) struct StateHash(pub(super) u64);

impl fmt::Display for StateHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for StateHash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Serialize)]
pub(super) struct Summary {
    pub(super) tick: u64,
    pub(super) hash: StateHash,
    pub(super) bodies: u64,
    pub(super) contacts: u64,
    pub(super) impacts: u64,
    pub(super) impacts_held: u64,
    pub(super) zones: u64,
    pub(super) zones_spawned: u64,
    pub(super) zones_merged: u64,
    pub(super) zones_split: u64,
    pub(super) zones_dissolved: u64,
    pub(super) handoffs: u64,
    pub(super) tick_ms: TickMs,
    pub(super) phase_ms: PhaseMs,
    #[serde(flatten)]
    pub(super) game_ms: GameMs,
    pub(super) zone_faults: u64,
    pub(super) events: EventCounts,
    pub(super) tick_rate: u32,
    pub(super) threads: usize,
}

impl Summary {
    pub(super) fn new(whole: &RunView, times: &TickTimes, events: EventCounts) -> Self {
        let stats = whole.stats();
        Self {
            tick: whole.tick(),
            hash: StateHash(whole.hash()),
            bodies: stats.bodies,
            contacts: stats.contacts,
            impacts: stats.impacts,
            impacts_held: stats.impacts_held,
            zones: stats.zones,
            zones_spawned: stats.zones_spawned,
            zones_merged: stats.zones_merged,
            zones_split: stats.zones_split,
            zones_dissolved: stats.zones_dissolved,
            handoffs: whole.handoffs,
            tick_ms: times.in_ms(),
            phase_ms: times.phases.mean_ms(times.histogram_ns.len()),
            game_ms: times.game.mean_ms(times.histogram_ns.len()),
            zone_faults: stats.zone_faults,
            events,
            tick_rate: whole.first().settings().tick_rate.hz(),
            threads: rayon::current_num_threads(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_right_to_three_digits() {
        let mut times = TickTimes::new();
        (1..=1000).for_each(|ms| times.record(Duration::from_millis(ms), PhaseTimes::default()));
        let TickMs { mean, p50, p99, max } = times.in_ms();
        assert_eq!((mean, max), (500.5, 1000.0));
        assert!((p50 - 500.0).abs() <= 0.5 && (p99 - 990.0).abs() <= 1.0, "{p50} {p99}");
    }
}
