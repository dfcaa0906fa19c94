//! What a game can ask about its place in a cluster.

use stigma_protocol::I64Vec2;

use super::Game;
use super::world::World;

/// # In a cluster
///
/// Each node runs the game for its own bodies and players. `docs/cluster.md` says what that means for a game.
impl<G: Game> World<G> {
    /// Whether queries are exact within `range_mm` of a point: it is all within this node's region and the
    /// ghost margin round it, and each node that has a part of it is up. On one node it always is.
    pub fn knows_all_within(&self, centre_mm: I64Vec2, range_mm: i64) -> bool {
        let Some(shard) = self.state.shard() else { return true };
        let is_near = |node, by_mm: i64| shard.regions.region(node).grown(by_mm).has(centre_mm);
        is_near(shard.node, shard.regions.margin_mm().saturating_sub(range_mm))
            && shard.peers().all(|node| shard.is_up(node) || !is_near(node, range_mm))
    }

    /// Whether a point is in this node's region. Exactly one node says so, which makes it the one to do what belongs
    /// to a place.
    pub fn is_in_region(&self, point_mm: I64Vec2) -> bool {
        self.state.shard().is_none_or(|shard| shard.regions.owner(point_mm) == shard.node)
    }
}
