//! Where the time of a tick goes. Each part of it is in one phase.

use std::iter::Sum;
use std::ops::AddAssign;
use std::time::{Duration, Instant};

use serde::{Serialize, Serializer};
use stigma_core::runtime::Lap;
use stigma_zones::Phase;

/// A phase outside the engine.
#[derive(Clone, Copy)]
pub(crate) enum OuterPhase {
    /// The game's hooks.
    Game,
    /// Taking what clients and the backend have sent, and the hooks that it calls.
    Inputs,
    /// Ghosts, handoffs and letters, between ticks too.
    Cluster,
    /// Telling clients.
    Replication,
    /// The journal, checkpoints, replies and the status.
    Store,
}

const OUTER_NAMES: [&str; 5] = ["game", "inputs", "cluster", "replication", "store"];
const PHASES: usize = Phase::ALL.len() + OUTER_NAMES.len();

pub(crate) fn phase_names() -> impl Iterator<Item = &'static str> {
    Phase::ALL.iter().map(|phase| phase.name()).chain(OUTER_NAMES)
}

/// The wall time of each phase, in one step or summed over many.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PhaseTimes([Duration; PHASES]);

/// The mean wall time of each phase in a tick. JSON gets an object, in the order of a step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PhaseMs([f64; PHASES]);

/// Times one step.
pub(crate) struct Stopwatch {
    times: PhaseTimes,
    since: Instant,
    /// Several nodes in one process each start a step.
    is_stepping: bool,
}

impl Stopwatch {
    pub(crate) fn new() -> Self {
        Self { times: PhaseTimes::default(), since: Instant::now(), is_stepping: false }
    }

    pub(crate) fn lap(&mut self, lap: Lap) {
        match lap {
            Lap::Start => self.end(if self.is_stepping { OuterPhase::Cluster } else { OuterPhase::Inputs }),
            Lap::Engine(ended) => self
                .add_to(Phase::ALL.iter().position(|&phase| phase == ended).expect("every phase is listed")),
            Lap::Game => self.end(OuterPhase::Game),
        }
        self.is_stepping = true;
    }

    pub(crate) fn end(&mut self, phase: OuterPhase) {
        self.add_to(Phase::ALL.len() + phase as usize);
    }

    /// Begins with what has been spent on other nodes since the last tick.
    pub(crate) fn after_chores(chores: Duration) -> Self {
        let mut stopwatch = Self::new();
        stopwatch.times.0[Phase::ALL.len() + OuterPhase::Cluster as usize] = chores;
        stopwatch
    }

    pub(crate) fn times(&self) -> PhaseTimes {
        self.times
    }

    fn add_to(&mut self, index: usize) {
        let now = Instant::now();
        self.times.0[index] += now - std::mem::replace(&mut self.since, now);
    }
}

impl PhaseTimes {
    pub(crate) fn of(&self, phase: OuterPhase) -> Duration {
        self.0[Phase::ALL.len() + phase as usize]
    }

    /// In the order of [`phase_names`].
    pub(crate) fn each(&self) -> impl Iterator<Item = Duration> {
        self.0.into_iter()
    }

    /// The means, if this is a sum over `ticks`.
    pub(crate) fn mean_ms(&self, ticks: u64) -> PhaseMs {
        PhaseMs(self.0.map(|total| (total.as_nanos() / u128::from(ticks.max(1))) as f64 / 1e6))
    }
}

impl AddAssign for PhaseTimes {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(total, time)| *total += time);
    }
}

impl Sum for PhaseTimes {
    fn sum<I: Iterator<Item = Self>>(steps: I) -> Self {
        let mut total = Self::default();
        steps.for_each(|step| total += step);
        total
    }
}

impl PhaseMs {
    pub(crate) fn named(&self) -> impl Iterator<Item = (&'static str, f64)> {
        phase_names().zip(self.0)
    }
}

impl Serialize for PhaseMs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.named())
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn each_phase_has_its_own_mean() {
        let step =
            |factor: u64| PhaseTimes(std::array::from_fn(|n| Duration::from_millis(factor * n as u64)));
        let means = [step(1), step(2), step(6)].into_iter().sum::<PhaseTimes>().mean_ms(3);
        let json = serde_json::to_value(means).unwrap();
        for (n, phase) in Phase::ALL.iter().enumerate() {
            assert_eq!(json[phase.name()], 3.0 * n as f64);
        }
        assert!(PhaseTimes::default().mean_ms(0).named().all(|(_, ms)| ms == 0.0));
    }
}
