//! Sight beyond the margin: a node subscribes to what its players and its queries look at, and is sent ghosts of that.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use glam::I64Vec2;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::map::{NodeSet, RegionMap};
use super::{Shard, ShardMut};
use crate::base::NodeId;
use crate::physics::broadphase::Aabb;
use crate::physics::query::Blip;
use crate::state::{Lookout, OtherRegion, SightCell};
use crate::universe::Universe;

/// A cell is subscribed to for this long after a query last needed it.
const LINGER_S: u64 = 10;
/// A body is exported for this long after a subscription last found it. A view is renewed at least twice a second.
const SIGHTED_S: u64 = 4;
/// A cell with more bodies than this is never granted.
const CELL_BODIES_MAX: usize = 16_384;
/// What is this near to a cell is sent too, since it may enter before the next renewal.
const CELL_SLACK_M: f64 = 1000.0;
/// A view is sent more than it has places for, since the game may hide some.
const VIEW_SURPLUS: usize = 2;
const VIEW_BODIES_MAX: usize = 1 << 16;

/// What one node asks another to send ghosts of.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Want {
    /// All that a query could find.
    Cell(SightCell),
    /// As many bodies of the lowest ranks as a player's view shows.
    View(Lookout, u32),
}

/// Who has subscribed to each of this node's bodies.
#[derive(Default)]
pub(super) struct Subscribers {
    /// Each with the tick at which that ends.
    sighted: FxHashMap<BodyId, (NodeSet, u64)>,
    grants: BTreeMap<NodeId, Vec<SightCell>>,
}

impl Subscribers {
    #[inline]
    pub(super) fn of(&self, id: BodyId) -> NodeSet {
        self.sighted.get(&id).map(|it| it.0).unwrap_or_default()
    }

    /// Adds the bodies that the node did not have to `new`.
    pub(super) fn add(&mut self, universe: &Universe, node: NodeId, want: &Want, new: &mut Vec<BodyId>) {
        let found = match *want {
            Want::Cell(cell) => {
                let found = bodies_in(universe, &cell);
                self.grants.entry(node).or_default().extend(found.is_some().then_some(cell));
                found.unwrap_or_default()
            }
            Want::View(mut lookout, count) => {
                let count = (count as usize * VIEW_SURPLUS).min(VIEW_BODIES_MAX);
                lookout.rank_cutoff *= 1.25;
                let found = Shard::of(universe).look(&mut lookout, count, |id| universe.store().is_own(id));
                found.into_iter().map(|(_, blip)| blip.body).collect()
            }
        };
        let until_tick = universe.tick() + SIGHTED_S * u64::from(universe.settings().tick_rate.hz().max(32));
        for id in found {
            let (nodes, until) = self.sighted.entry(id).or_default();
            new.extend((!nodes.has(node)).then_some(id));
            nodes.set(node, true);
            *until = until_tick;
        }
    }

    /// Adds the bodies that nobody wants any longer to `ended`.
    pub(super) fn expire(&mut self, now: u64, ended: &mut Vec<BodyId>) {
        ended.extend(self.sighted.extract_if(|_, it| it.1 <= now).map(|(id, _)| id));
    }

    pub(super) fn take_grants(&mut self, node: NodeId) -> Vec<SightCell> {
        self.grants.remove(&node).unwrap_or_default()
    }
}

/// Nothing, if there are too many.
fn bodies_in(universe: &Universe, cell: &SightCell) -> Option<Vec<BodyId>> {
    let (range_m, size_m_min, mut found) = (cell.radius_m() + CELL_SLACK_M, cell.size_m_min(), Vec::new());
    let sight_m = |size_m| if size_m >= size_m_min { range_m } else { -1.0 };
    universe.physics.queries().scan(cell.bounds().centre_mm(), cell.layers(), sight_m, |blip| {
        found.extend(universe.store().is_own(blip.body).then_some(blip.body));
        if found.len() > CELL_BODIES_MAX { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    (found.len() <= CELL_BODIES_MAX).then_some(found)
}

impl Shard<'_> {
    /// Up to `count` bodies of the lowest ranks, each with its rank. The lookout's cutoff falls as more than that are
    /// found, so the search narrows while it goes.
    pub fn look(
        self,
        lookout: &mut Lookout,
        count: usize,
        shows: impl Fn(BodyId) -> bool,
    ) -> Vec<(f64, Blip)> {
        let (narrowed, mut found) = (Cell::new(*lookout), Vec::with_capacity(2 * count.min(1024) + 1));
        let trim = |found: &mut Vec<(f64, Blip)>| {
            // No rank is below zero, so its bits are in the same order.
            let &mut (rank_cutoff, _) =
                found.select_nth_unstable_by_key(count, |it| (it.0.to_bits(), it.1.body)).1;
            narrowed.set(Lookout { rank_cutoff: rank_cutoff.max(Lookout::RANK_CUTOFF_MIN), ..*lookout });
            found.truncate(count);
        };
        let sight_m = |size_m| narrowed.get().sight_m(size_m, Lookout::KEPT_RANGE);
        self.universe.scan(lookout.position_mm, sight_m, |blip| {
            found.extend(shows(blip.body).then(|| (Lookout::rank(&blip), blip)));
            if found.len() > 2 * count {
                trim(&mut found);
            }
            ControlFlow::Continue(())
        });
        if found.len() > count {
            trim(&mut found);
        }
        *lookout = narrowed.get();
        found
    }

    /// Has the other nodes send what a view with so many places would show of their bodies.
    pub fn subscribe_view(self, lookout: Lookout, count: usize) {
        let reach_mm = I64Vec2::splat((lookout.range_m * Lookout::KEPT_RANGE * 1e3) as i64);
        let bounds = Aabb::around(lookout.position_mm, reach_mm);
        self.universe.shard.coverage.want_view(&bounds, lookout, count as u32);
    }

    /// What to ask of each node now. Call it after every step.
    pub fn take_wants(self) -> BTreeMap<NodeId, Vec<Want>> {
        let (coverage, hz) = (&self.universe.shard.coverage, self.universe.settings().tick_rate.hz());
        let cells = coverage.take_due(self.universe.tick(), LINGER_S * u64::from(hz));
        let cells = cells.into_iter().map(|(cell, node)| (node, Want::Cell(cell)));
        let views = coverage
            .take_views()
            .into_iter()
            .map(|(node, lookout, count)| (node, Want::View(lookout, count)));
        let mut wants = BTreeMap::<_, Vec<_>>::new();
        cells.chain(views).for_each(|(node, want)| wants.entry(node).or_default().push(want));
        wants
    }
}

impl ShardMut<'_> {
    /// Says what the map and the state of the cluster mean for this shard. None of it is saved, so call it after a load too.
    pub fn set_standing(&mut self, map: &RegionMap, up: NodeSet, has_universe: bool) {
        let (node, shard) = (self.universe.shard.node().unwrap_or_default(), &mut self.universe.shard);
        let other = |node| OtherRegion { node, bounds: map.region(node).bounds(), is_up: up.has(node) };
        shard.coverage.known = map.has(node).then(|| map.region(node).grown(map.margin_mm()).bounds());
        shard.coverage.others = map.nodes().filter(|&it| it != node && map.has(it)).map(other).collect();
        shard.set_universe_remote(!has_universe);
    }

    /// Notes that `node` has sent ghosts of all that it has in these cells.
    pub fn grant(&mut self, node: NodeId, cells: &[SightCell]) {
        let now = self.universe.tick();
        self.universe.shard.coverage.grant(node, cells, now);
    }
}
