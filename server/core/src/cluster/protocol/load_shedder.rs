//! Load shedding: handing zones to another node when ticks take too long.

use stigma_protocol::BodyId;
use stigma_zones::Universe;
use stigma_zones::shard::{GhostExporter, NodeId};

/// A node sheds zones above this load.
const OVERLOADED_PERCENT: u16 = 90;
/// It gives them only to a node below this one. The gap is hysteresis, and keeps zones from going to and fro.
const IDLE_PERCENT: u16 = 60;
/// The highest load that shedding may give the other node.
const FILLED_PERCENT: u16 = 75;
/// The load is an exponential mean over about this many ticks.
const MEAN_TICKS: f64 = 32.0;
/// A node must be overloaded for this long, at first and again after shedding, so that both nodes' means have settled.
const PATIENCE_TICKS: u64 = 128;
/// What is shed stays away for this long, in seconds. Then it goes home, unless it is needed where it is.
const STAY_S: u64 = 60;

/// A handoff that the borders do not call for, ordered by an operator or by load shedding.
pub(super) struct MoveOrder {
    /// Each takes along all that it is tied to.
    pub(super) bodies: Vec<BodyId>,
    pub(super) to: NodeId,
    /// How long they stay there before they may go home.
    pub(super) stay_ticks: u64,
}

#[derive(Default)]
pub(super) struct LoadShedder {
    load: f64,
    overloaded_ticks: u64,
}

impl LoadShedder {
    pub(super) fn load_percent(&self) -> u16 {
        (self.load * 100.0) as u16
    }

    /// Takes one tick's load, and gives the zones that should go, by one body of each. `others` are the peers' loads.
    pub(super) fn consider(
        &mut self,
        exporter: &GhostExporter,
        universe: &Universe,
        load: f64,
        others: impl Iterator<Item = (NodeId, u16)>,
    ) -> Option<MoveOrder> {
        // One long tick, as when the broadphase is first built, is no overload.
        self.load += (load.min(2.0 * self.load + 1.0) - self.load) / MEAN_TICKS;
        let ours = self.load_percent();
        self.overloaded_ticks = if ours > OVERLOADED_PERCENT { self.overloaded_ticks + 1 } else { 0 };
        let (to, theirs) = others.min_by_key(|it| it.1).filter(|it| it.1 < IDLE_PERCENT)?;
        if self.overloaded_ticks < PATIENCE_TICKS {
            return None;
        }
        self.overloaded_ticks = 0;
        let zones = exporter.busy_zones(universe);
        // This counts zones as all of the load, so that too little goes rather than too much.
        let share = f64::from(((ours - theirs) / 2).min(FILLED_PERCENT - theirs)) / f64::from(ours);
        let mut room = (zones.iter().map(|it| it.1).sum::<usize>() as f64 * share) as usize;
        let fits = |&(_, cost): &(BodyId, usize)| room.checked_sub(cost).map(|left| room = left).is_some();
        let bodies: Vec<_> = zones.into_iter().filter(fits).map(|it| it.0).collect();
        let stay_ticks = STAY_S * u64::from(universe.settings().tick_rate.hz());
        (!bodies.is_empty()).then_some(MoveOrder { bodies, to, stay_ticks })
    }
}
