//! What a game can ask about its place in a cluster.

use stigma_protocol::I64Vec2;

use super::Game;
use super::world::World;

/// # In a cluster
///
/// Each node runs the game for its own bodies and players. `docs/cluster.md` says what that means for a game.
impl<G: Game> World<G> {
    /// Whether a point is in this node's region. Exactly one node says so, which makes it the one to do what belongs
    /// to a place.
    pub fn is_in_region(&self, point_mm: I64Vec2) -> bool {
        self.state.shard().is_none_or(|shard| shard.regions.owner(point_mm) == shard.node)
    }
}
