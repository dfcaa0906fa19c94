//! Kinematic bodies whose spin the game has changed at a closed border, so that their ghosts have turned otherwise.
//!
//! What has kept to one side of the ghost may then be on the other side of the body. It is turned along with the ghost.

use stigma_protocol::{BodyId, Motion, offset_m};

use super::kinematics::{SAME_PLACE_M, is_solid_kinematic};
use super::{Shard, ShardMut};
use crate::physics::body::nearest_mm;
use crate::state::Command;
use crate::universe::Body;

/// A solid kinematic body, and the motion that it was taken to have.
#[derive(Clone, Copy)]
pub(super) struct BelievedWall {
    id: BodyId,
    motion: Motion,
}

impl Shard<'_> {
    /// Those of `ids` that are solid kinematic bodies or ghosts here.
    pub(super) fn believed_walls(self, ids: impl IntoIterator<Item = BodyId>) -> Vec<BelievedWall> {
        let bodies = ids.into_iter().filter_map(|id| self.universe.body(id));
        let walls = bodies.filter(is_solid_kinematic);
        walls.map(|it| BelievedWall { id: it.id(), motion: it.motion() }).collect()
    }

    /// The teleports that keep bodies on their sides of a wall which is in its believed place, but at another angle.
    fn turns_with(self, believed: BelievedWall, was_misled: impl Fn(BodyId) -> bool) -> Vec<Command> {
        let Some(wall) = self.universe.body(believed.id) else { return Vec::new() };
        let (centre_mm, turn) = (wall.position_mm(), wall.motion().angle - believed.motion.angle);
        let radius_mm = wall.shape().bounding_radius_mm();
        if offset_m(centre_mm, believed.motion.position_mm).length() >= SAME_PLACE_M
            || turn.radians().abs() * (radius_mm as f64 / 1e3) < SAME_PLACE_M
        {
            return Vec::new();
        }
        let spot_mm = |body: &Body| {
            centre_mm
                .saturating_add(nearest_mm(turn.direction().rotate(offset_m(body.position_mm(), centre_mm))))
        };
        let is_passed = |body: &Body| {
            let hits = |ours| self.hits_of(ours, body, [spot_mm(body), body.position_mm()]);
            self.queuer(body.id()).is_some_and(|ours| hits(ours).iter().any(|it| it.body == believed.id))
        };
        let near = self.universe.physics.queries().bodies_within(centre_mm, radius_mm).into_iter();
        let misled = near.filter(|&id| {
            self.universe.holds(id) && was_misled(id) && !self.universe.physics.is_tethered(id)
        });
        let passed = misled.filter_map(|id| self.universe.body(id)).filter(is_passed);
        let with_contents = passed.flat_map(|it| self.contents(it.id()).into_iter().chain([it.id()]));
        let teleport = |body: Body| Command::Teleport {
            body: body.id(),
            position_mm: spot_mm(&body),
            angle: body.motion().angle + turn,
        };
        with_contents.filter_map(|id| self.universe.body(id)).map(teleport).collect()
    }
}

impl ShardMut<'_> {
    /// Call it once the true motions of `walls` are known here. Each body that `was_misled` by them stays on its side.
    pub(super) fn follow_turns(&mut self, walls: Vec<BelievedWall>, was_misled: impl Fn(BodyId) -> bool) {
        for wall in walls {
            for command in self.shard().turns_with(wall, &was_misled) {
                // One that would leave the universe stays.
                _ = self.universe.apply(command);
            }
        }
    }
}
