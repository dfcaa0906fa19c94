//! How the node is doing, as `/api/status` gives it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Serialize;
use stigma_zones::Universe;

use super::counter::EventFigures;
use super::neighbours::ClusterFigures;
use crate::phases::{PhaseMs, PhaseTimes};
use crate::store::Figures;

/// How many seconds' worth of ticks the timings cover.
const WINDOW_S: usize = 5;

/// The tick thread's newest word on itself.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Status {
    pub(super) tick: u64,
    pub(super) tick_rate: u32,
    pub(super) ticks_per_s: f64,
    pub(super) ticks_skipped: u64,
    pub(super) slowdown_percent: u8,
    pub(super) updates_per_client_s: f64,
    pub(super) tick_ms: TickMs,
    pub(super) late_ms_max: f64,
    pub(super) phase_ms: PhaseMs,
    pub(super) bodies: u64,
    pub(super) zones: u64,
    pub(super) contacts: u64,
    pub(super) impacts: u64,
    pub(super) impacts_held: u64,
    pub(super) zone_faults: u64,
    pub(super) clients: usize,
    pub(super) players: usize,
    pub(super) max_clients: usize,
    /// Filled in when it is asked for.
    pub(super) storage: Option<Figures>,
    pub(super) cluster: Option<ClusterFigures>,
    pub(super) events: EventFigures,
    #[serde(skip)]
    pub(super) made: Instant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(super) struct TickMs {
    pub(super) mean: f64,
    pub(super) p50: f64,
    pub(super) p99: f64,
    pub(super) max: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) start: Instant,
    pub(super) late: Duration,
    pub(super) length: Duration,
    pub(super) phases: PhaseTimes,
}

/// When the last ticks started and how long they took.
pub(super) struct RecentTicks {
    ticks: VecDeque<Timing>,
    count_max: usize,
}

impl RecentTicks {
    pub(super) fn new(hz: u32) -> Self {
        Self { ticks: VecDeque::new(), count_max: WINDOW_S * hz as usize }
    }

    pub(super) fn record(&mut self, timing: Timing) {
        if self.ticks.len() == self.count_max {
            self.ticks.pop_front();
        }
        self.ticks.push_back(timing);
    }

    /// The phases' times in each of the newest `count` ticks, and then the rest of the tick's.
    pub(super) fn newest_ms(&self, count: usize) -> Vec<Vec<f32>> {
        let in_ms = |Timing { length, phases, .. }: &Timing| {
            let times = phases.each().chain([length.saturating_sub(phases.each().sum())]);
            times.map(|time| time.as_micros() as f32 / 1e3).collect()
        };
        self.ticks.iter().skip(self.ticks.len().saturating_sub(count)).map(in_ms).collect()
    }

    fn per_s(&self) -> f64 {
        match (self.ticks.front(), self.ticks.back()) {
            (Some(first), Some(last)) if first.start < last.start => {
                (self.ticks.len() - 1) as f64 / (last.start - first.start).as_secs_f64()
            }
            _ => 0.0,
        }
    }

    fn phase_ms(&self) -> PhaseMs {
        self.ticks.iter().map(|tick| tick.phases).sum::<PhaseTimes>().mean_ms(self.ticks.len() as u64)
    }

    fn in_ms(&self) -> TickMs {
        let mut ms: Vec<_> = self.ticks.iter().map(|tick| tick.length.as_nanos() as f64 / 1e6).collect();
        ms.sort_unstable_by(f64::total_cmp);
        let Some(&max) = ms.last() else { return TickMs::default() };
        let percentile = |percent: usize| ms[(ms.len() * percent).div_ceil(100) - 1];
        TickMs {
            mean: ms.iter().sum::<f64>() / ms.len() as f64,
            p50: percentile(50),
            p99: percentile(99),
            max,
        }
    }
}

impl Status {
    /// The status of a node that has no clients and has skipped no ticks.
    pub(super) fn new(universe: &Universe, recent: &RecentTicks, max_clients: usize) -> Self {
        let stats = universe.stats();
        Self {
            tick: universe.tick(),
            tick_rate: universe.settings().tick_rate.hz(),
            ticks_per_s: recent.per_s(),
            ticks_skipped: 0,
            tick_ms: recent.in_ms(),
            late_ms_max: recent.ticks.iter().map(|tick| tick.late.as_secs_f64() * 1e3).fold(0.0, f64::max),
            phase_ms: recent.phase_ms(),
            bodies: stats.bodies,
            zones: stats.zones,
            contacts: stats.contacts,
            impacts: stats.impacts,
            impacts_held: stats.impacts_held,
            zone_faults: stats.zone_faults,
            clients: 0,
            players: 0,
            slowdown_percent: 0,
            updates_per_client_s: 0.0,
            max_clients,
            storage: None,
            cluster: None,
            events: EventFigures::default(),
            made: Instant::now(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timings_cover_only_the_last_seconds() {
        let (mut recent, start) = (RecentTicks::new(20), Instant::now());
        assert_eq!((recent.per_s(), recent.in_ms()), (0.0, TickMs::default()));
        for (n, ms) in (0..).zip((1..=300).rev()) {
            let (start, length) = (start + Duration::from_millis(500) * n, Duration::from_millis(ms));
            recent.record(Timing { start, late: Duration::ZERO, length, phases: PhaseTimes::default() });
        }
        assert_eq!(recent.per_s(), 2.0);
        assert_eq!(recent.in_ms(), TickMs { mean: 50.5, p50: 50.0, p99: 99.0, max: 100.0 });
    }
}
