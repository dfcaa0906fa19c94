//! Kinematic bodies at a closed border. Nothing stops one, so its ghost flies on and is solid, unless the game steers it.

use super::update::BodyUpdate;
use super::{Shard, ShardMut};
use crate::base::NodeId;
use crate::physics::body::Mobility;
use crate::state::Reservation;
use crate::universe::{Body, Universe};

/// A wall and its ghost that are closer than this differ only by rounding.
pub(super) const SAME_PLACE_M: f64 = 0.005;

pub(super) fn is_solid_kinematic(body: &Body) -> bool {
    body.mobility() == Mobility::Kinematic && !body.is_trigger()
}

/// Whether a body sweeps its whole bounding circle, whatever is there.
pub(super) fn is_paddle(body: &Body) -> bool {
    is_solid_kinematic(body) && body.motion().spin_rad_s != 0.0
}

pub(super) fn paddle_ghosts(universe: &Universe) -> Vec<Body<'_>> {
    kinematic_ghosts(universe).filter(is_paddle).collect()
}

pub(super) fn kinematic_ghosts(universe: &Universe) -> impl Iterator<Item = Body<'_>> {
    let ghosts = universe.ghosts().into_iter().filter_map(|id| universe.body(id));
    ghosts.filter(is_solid_kinematic)
}

impl Shard<'_> {
    /// Whether a late kinematic body has taken another way than its ghost here, which has thus not cleared that way.
    pub(super) fn has_left_ghost(self, body: &Body) -> bool {
        body.mobility() == Mobility::Kinematic
            && (self.universe.shard.reservations.has(body.id())
                || self.universe.body(body.id()).is_some_and(|it| it.position_mm() != body.position_mm()))
    }
}

impl ShardMut<'_> {
    /// Reserves the place of a kinematic ghost, if an update of `tick` from beyond a closed border gives it a new velocity. The
    /// ghost then jumps, so its body must queue like any other.
    pub(super) fn reserve_if_steered(&mut self, node: NodeId, update: &BodyUpdate, tick: u64) {
        let shard = self.shard();
        let is_steered = |ghost: &Body| {
            ghost.mobility() == Mobility::Kinematic
                && ghost.motion().velocity_mm_s != update.motion.velocity_mm_s
        };
        let Some(ghost) =
            self.universe.body(update.id).filter(|it| shard.is_closed_to(node) && is_steered(it))
        else {
            return;
        };
        let place = Reservation {
            body: shard.as_queuer(update.id),
            node,
            ends_mm: [update.motion.position_mm; 2],
            radius_mm: ghost.shape().bounding_radius_mm(),
            tick,
        };
        if place.check().is_ok() && !(ghost.is_trigger() || shard.is_lasting(update.id)) {
            self.universe.shard.reservations.extend([place]);
        }
    }
}
