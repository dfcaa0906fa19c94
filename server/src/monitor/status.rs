//! How the node is doing, as `/api/status` gives it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Serialize;
use stigma_core::cluster::HandoffTotals;
use stigma_zones::Universe;

use super::game_times::{GameMs, GameTimes};
use super::phases::{PhaseMs, PhaseTimes};
use crate::store::StoreFigures;

/// How many seconds' worth of ticks the timings cover.
const WINDOW_S: usize = 5;

/// How the node stood at the end of a recent tick.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct NodeStatus {
    pub(crate) tick: u64,
    pub(crate) tick_rate: u32,
    pub(crate) ticks_per_s: f64,
    pub(crate) ticks_skipped: u64,
    pub(crate) slowdown_percent: u8,
    pub(crate) updates_per_client_s: f64,
    pub(crate) tick_ms: TickMs,
    pub(crate) late_ms_max: f64,
    pub(crate) phase_ms: PhaseMs,
    #[serde(flatten)]
    pub(crate) game_ms: GameMs,
    pub(crate) bodies: u64,
    pub(crate) zones: u64,
    pub(crate) contacts: u64,
    pub(crate) impacts: u64,
    pub(crate) impacts_held: u64,
    pub(crate) zone_faults: u64,
    pub(crate) clients: usize,
    pub(crate) players: usize,
    pub(crate) max_clients: usize,
    /// It is filled in for each request, so that a stalled disk shows even while no tick ends.
    pub(crate) storage: Option<StoreFigures>,
    pub(crate) cluster: Option<ClusterFigures>,
    pub(crate) events: EventFigures,
    #[serde(skip)]
    pub(crate) made: Instant,
}

/// The wall time of whole ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct TickMs {
    pub(crate) mean: f64,
    pub(crate) p50: f64,
    pub(crate) p99: f64,
    pub(crate) max: f64,
}

pub(crate) struct TickTiming {
    pub(crate) start: Instant,
    pub(crate) late: Duration,
    pub(crate) length: Duration,
    pub(crate) phases: PhaseTimes,
    pub(crate) game: GameTimes,
}

/// When the last ticks started and how long they took.
pub(crate) struct RecentTicks {
    ticks: VecDeque<TickTiming>,
    count_max: usize,
}

impl RecentTicks {
    pub(crate) fn new(hz: u32) -> Self {
        Self { ticks: VecDeque::new(), count_max: WINDOW_S * hz as usize }
    }

    pub(crate) fn record(&mut self, timing: TickTiming) {
        if self.ticks.len() == self.count_max {
            self.ticks.pop_front();
        }
        self.ticks.push_back(timing);
    }

    /// The phases' times in each of the newest `count` ticks.
    pub(crate) fn newest_ms(&self, count: usize) -> Vec<Vec<f32>> {
        let in_ms =
            |tick: &TickTiming| tick.phases.each().map(|time| time.as_micros() as f32 / 1e3).collect();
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

    pub(crate) fn game_ms(&self) -> GameMs {
        let mut total = GameTimes::default();
        self.ticks.iter().for_each(|tick| total.add(&tick.game));
        total.mean_ms(self.ticks.len() as u64)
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

impl NodeStatus {
    /// The status of a node that has no clients and has skipped no ticks.
    pub(crate) fn new(universe: &Universe, recent: &RecentTicks, max_clients: usize) -> Self {
        let stats = universe.stats();
        Self {
            tick: universe.tick(),
            tick_rate: universe.settings().tick_rate.hz(),
            ticks_per_s: recent.per_s(),
            ticks_skipped: 0,
            tick_ms: recent.in_ms(),
            late_ms_max: recent.ticks.iter().map(|tick| tick.late.as_secs_f64() * 1e3).fold(0.0, f64::max),
            phase_ms: recent.phase_ms(),
            game_ms: recent.game_ms(),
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

/// How the events that wait for the backend stand.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct EventFigures {
    pub(crate) last: u64,
    pub(crate) acknowledged: u64,
    pub(crate) unacknowledged_bytes: u64,
    pub(crate) bytes_max: u64,
    /// How many have been dropped unacknowledged since the start, for want of room.
    pub(crate) dropped: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct ClusterFigures {
    pub(crate) nodes: usize,
    pub(crate) nodes_up: usize,
    pub(crate) behind_ticks: u64,
    /// The longest that a message takes to a node which is up.
    pub(crate) delay_ms: f64,
    pub(crate) lead_ticks: u64,
    pub(crate) load_percent: u16,
    pub(crate) ghosts: usize,
    /// Parcels and letters that no node has yet answered for.
    pub(crate) unanswered: usize,
    /// Parcels and letters that are kept for another build.
    pub(crate) stranded: usize,
    /// `joining`, `serving` or `leaving`.
    pub(crate) standing: &'static str,
    pub(crate) etcd: Option<EtcdFigures>,
    #[serde(flatten)]
    pub(crate) totals: HandoffTotals,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct EtcdFigures {
    pub(crate) is_reachable: bool,
    pub(crate) revision: u64,
    pub(crate) epoch: u64,
    pub(crate) work: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timings_cover_only_the_last_seconds() {
        let mut recent = RecentTicks::new(20);
        let start = Instant::now();
        assert_eq!((recent.per_s(), recent.in_ms()), (0.0, TickMs::default()));
        for (n, ms) in (0..).zip((1..=300).rev()) {
            let start = start + Duration::from_millis(500) * n;
            let length = Duration::from_millis(ms);
            let (phases, game) = Default::default();
            recent.record(TickTiming { start, late: Duration::ZERO, length, phases, game });
        }
        assert_eq!(recent.per_s(), 2.0);
        assert_eq!(recent.in_ms(), TickMs { mean: 50.5, p50: 50.0, p99: 99.0, max: 100.0 });
    }
}
