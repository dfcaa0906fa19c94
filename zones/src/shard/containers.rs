//! Hollow bodies, and what may be inside them. At a closed border the two go together, or one would be delayed without the other.

use stigma_protocol::{BodyId, offset_m};

use super::Shard;
use crate::physics::body::{BodyProps, Mobility};

impl Shard<'_> {
    /// If this is a hollow body of this node's that can move, its other bodies that are within its bounding circle and to which
    /// it is a wall.
    pub(super) fn contents(self, id: BodyId) -> Vec<BodyId> {
        let (universe, store) = (self.universe, self.universe.store());
        let is_hollow = || store.get::<BodyProps>(store.entity(id)).shape.pieces.len() > 1;
        let is_container = store.is_own(id) && is_hollow() && !self.is_lasting(id);
        let Some(container) = universe
            .body(id)
            .filter(|it| is_container && it.mobility() != Mobility::Static && !it.is_trigger())
        else {
            return Vec::new();
        };
        let (centre_mm, radius_mm, wall) =
            (container.position_mm(), container.shape().bounding_radius_mm(), self.queuer(id));
        let is_inside = |&other: &BodyId| {
            store.is_own(other)
                && self.queuer(other).is_some_and(|it| wall.is_none_or(|wall| wall.may_have_inside(&it)))
                && universe
                    .body(other)
                    .is_some_and(|it| offset_m(it.position_mm(), centre_mm).length() * 1e3 < radius_mm as f64)
        };
        universe.physics.queries().bodies_within(centre_mm, radius_mm).into_iter().filter(is_inside).collect()
    }
}
