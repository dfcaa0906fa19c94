//! Bodies that are far outside their owner's region.
//!
//! A node is sure of all that lies in its margin, whatever fails. Beyond that it relies on fresh word from the others, so a
//! body goes there only to meet what must be there: a large body, a long assembly, or a zone that was moved on purpose.

use glam::I64Vec2;
use stigma_protocol::BodyId;

use super::Shard;
use super::forecast::Forecast;
use super::survey::Borders;
use crate::base::NodeId;
use crate::universe::Universe;

/// A group goes home once its lead body is outside the region by this many of its radii, and this much more.
const HYSTERESIS_RADII: i64 = 4;
pub(super) const HYSTERESIS_MM: i64 = 2000;

/// How far a body of this radius may be outside its owner's region.
pub(super) fn hysteresis_mm(radius_mm: i64) -> i64 {
    radius_mm.saturating_mul(HYSTERESIS_RADII).saturating_add(HYSTERESIS_MM)
}

/// Where a body is, as far as borders go.
#[derive(Clone, Copy)]
pub(super) struct Whereabouts {
    pub now_mm: I64Vec2,
    /// For a body that outruns the margin within the horizon, where it is by then. It goes there early, so that it meets
    /// what is really in its way.
    pub ahead_mm: Option<I64Vec2>,
    pub hysteresis_mm: i64,
}

impl Whereabouts {
    pub(super) fn place_mm(&self) -> I64Vec2 {
        self.ahead_mm.unwrap_or(self.now_mm)
    }
}

impl Borders {
    pub(super) fn whereabouts(&self, universe: &Universe, id: BodyId) -> Whereabouts {
        let (store, clock) = (universe.store(), universe.physics.clock());
        let (entity, radius_mm) =
            (store.entity(id), universe.body(id).map(|it| it.shape().bounding_radius_mm()));
        let path = Forecast::of(store.motion(entity), &store.get(entity), self.horizon_ticks, clock);
        Whereabouts {
            now_mm: path.ends_mm[0],
            ahead_mm: (path.travel_mm() > self.map.margin_mm()).then_some(path.ends_mm[1]),
            hysteresis_mm: hysteresis_mm(radius_mm.unwrap_or(0)),
        }
    }

    /// Whether a body is beyond the inner half of a node's margin.
    pub(super) fn is_astray(&self, node: NodeId, body: &Whereabouts) -> bool {
        !self.map.has(node) || {
            let reach = self.map.region(node).grown(body.hysteresis_mm.max(self.map.margin_mm() / 2));
            !reach.has(body.now_mm) && !reach.has(body.place_mm())
        }
    }

    /// Whether others must follow a body beyond its node's margin, since it cannot come to each of them.
    pub(super) fn is_outpost(&self, universe: &Universe, id: BodyId) -> bool {
        let (shard, body) = (Shard::of(universe), self.whereabouts(universe, id));
        body.hysteresis_mm > self.map.margin_mm()
            || (shard.rank(id).is_in_zone() && self.is_astray(shard.node_of(id).unwrap_or(self.node), &body))
    }

    /// Whether a body would be astray on the node of one that it must meet, which should therefore come to it.
    pub(super) fn is_pinned(&self, universe: &Universe, id: BodyId, other: BodyId) -> bool {
        let node = Shard::of(universe).node_of(other).unwrap_or(self.node);
        self.is_astray(node, &self.whereabouts(universe, id)) && !self.is_outpost(universe, other)
    }
}
