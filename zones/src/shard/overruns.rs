//! Bodies that have run over a lighter ghost just before a border closed. Each must queue at once, or the two would never meet.

use rustc_hash::FxHashMap;
use stigma_protocol::BodyId;

use super::Shard;
use super::closed_border::runs_into;
use super::exporter::GhostExporter;
use super::forecast::Forecast;
use crate::base::NodeId;
use crate::physics::toi::GhostHit;
use crate::universe::Universe;

/// A parcel that has not come in this long is held up by a closed border.
const OVERRUN_TICKS: u64 = 32;

/// This node's bodies that have lately run into a lighter ghost, each with the tick and the ghost.
///
/// They have not waited, since that one's body is pushed ahead of them as it catches up. That ends when the border closes.
#[derive(Default)]
pub(super) struct Overruns(FxHashMap<BodyId, (u64, BodyId)>);

impl Overruns {
    pub(super) fn renew(&mut self, universe: &Universe) {
        let (shard, now) = (Shard::of(universe), universe.tick());
        let is_overrun = |it: &&GhostHit| {
            let are_alike = || Some(shard.queuer(it.body)?.queues_with(&shard.queuer(it.ghost)?));
            !it.is_waiting
                && shard.node_of(it.ghost).is_some_and(|it| !shard.is_closed_to(it))
                && are_alike() == Some(true)
        };
        self.0.extend(
            universe.shard.ghost_hits().iter().filter(is_overrun).map(|it| (it.body, (now, it.ghost))),
        );
        self.0.retain(|&body, &mut (tick, ghost)| {
            now < tick + OVERRUN_TICKS && universe.holds(body) && universe.store().is_ghost(ghost)
        });
    }
}

impl GhostExporter {
    /// The node beyond a closed border whose body one of ours has run over.
    pub(super) fn overrun_node(&self, universe: &Universe, id: BodyId) -> Option<NodeId> {
        let shard = Shard::of(universe);
        let here = self.overruns.0.get(&id).and_then(|it| shard.node_of(it.1));
        here.or_else(|| self.sender_that_overran(universe, id)).filter(|&node| shard.is_closed_to(node))
    }

    /// The node from which a body has come in this tick, if it has come through a place that was reserved here while that node
    /// still took the border to be open.
    fn sender_that_overran(&self, universe: &Universe, id: BodyId) -> Option<NodeId> {
        let (now, rate) = (universe.tick(), universe.settings().tick_rate);
        let (sender, _) =
            self.arrivals.get(&id)?.wait.filter(|it| it.1.is_queued && it.1.from_tick == now)?;
        let (queuer, body) = Shard::of(universe).queuer(id).zip(universe.body(id))?;
        let way_back = |tick| Forecast {
            ends_mm: [now, tick].map(|it| body.motion().coasted(now, it, rate).position_mm),
            radius_mm: body.shape().bounding_radius_mm(),
        };
        let first_tick = now.saturating_sub(OVERRUN_TICKS);
        let has_overrun = universe.shard.reservations.any(&way_back(first_tick).swept(), |it| {
            it.node == sender && it.tick >= first_tick && runs_into(&queuer, &way_back(it.tick), it)
        });
        has_overrun.then_some(sender)
    }
}
