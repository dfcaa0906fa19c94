//! Handing zones to another node when ticks take too long.

use stigma_protocol::BodyId;
use stigma_zones::Universe;
use stigma_zones::share::{Frontier, NodeId};

/// A node is overloaded above the first, and takes no more above the second. The gap keeps zones from going to and fro.
const OVERLOADED_PERCENT: u16 = 90;
const IDLE_PERCENT: u16 = 60;
/// The most that shedding takes the other node to.
const FILLED_PERCENT: u16 = 75;
/// The load is a mean over about this many ticks.
const MEAN_TICKS: f64 = 32.0;
/// It must be overloaded for this long, at first and again after shedding, so that both means have settled.
const PATIENCE_TICKS: u64 = 128;
/// What is shed stays away for this long, in seconds. Then it goes home, unless it is needed where it is.
const STAY_S: u64 = 60;

#[derive(Default)]
pub(super) struct Relief {
    load: f64,
    overloaded_ticks: u64,
}

impl Relief {
    pub(super) fn load_percent(&self) -> u16 {
        (self.load * 100.0) as u16
    }

    /// Gives a body of each zone that should go, where to, and for how many ticks.
    pub(super) fn consider(
        &mut self,
        frontier: &Frontier,
        universe: &Universe,
        load: f64,
        others: impl Iterator<Item = (NodeId, u16)>,
    ) -> Option<(Vec<BodyId>, NodeId, u64)> {
        // One long tick, as when the index is first built, is no overload.
        self.load += (load.min(2.0 * self.load + 1.0) - self.load) / MEAN_TICKS;
        let ours = self.load_percent();
        self.overloaded_ticks = if ours > OVERLOADED_PERCENT { self.overloaded_ticks + 1 } else { 0 };
        let (to, theirs) = others.min_by_key(|it| it.1).filter(|it| it.1 < IDLE_PERCENT)?;
        if self.overloaded_ticks < PATIENCE_TICKS {
            return None;
        }
        self.overloaded_ticks = 0;
        let zones = frontier.busy_zones(universe);
        // As if zones were all of the load, so that too little goes rather than too much.
        let share = f64::from(((ours - theirs) / 2).min(FILLED_PERCENT - theirs)) / f64::from(ours);
        let mut room = (zones.iter().map(|it| it.1).sum::<usize>() as f64 * share) as usize;
        let fits = |&(_, cost): &(BodyId, usize)| room.checked_sub(cost).map(|left| room = left).is_some();
        let bodies: Vec<_> = zones.into_iter().filter(fits).map(|it| it.0).collect();
        (!bodies.is_empty()).then(|| (bodies, to, STAY_S * u64::from(universe.settings().tick_rate.hz())))
    }
}
