//! Late bodies that have gone on with the ghost of a wall, while the wall itself went elsewhere.

use std::collections::BTreeMap;

use stigma_protocol::{BodyId, Motion, offset_m};

use super::Shard;
use super::arrive::CaughtUp;
use super::catch_up::Journey;
use super::containers::ties_of;
use super::kinematics::SAME_PLACE_M;
use crate::base::Error;
use crate::physics::body::{BodyProps, nearest_mm};
use crate::physics::query::Filter;
use crate::state::Command;
use crate::universe::Universe;

/// Where a late body has first met a ghost.
pub(super) struct Landing {
    pub body: BodyId,
    pub ghost: BodyId,
    /// Of those two, at the end of that tick.
    pub motions: [Motion; 2],
}

impl Shard<'_> {
    /// Puts each body that has met the ghost of a wall at that spot of the wall itself, if the wall has been delayed or deflected
    /// since, so that the body would be on its other side. Returns those that have moved.
    pub(super) fn follow_walls(
        self,
        CaughtUp { scratch: advanced, journey: Journey { landings, .. }, .. }: &mut CaughtUp,
    ) -> Result<Vec<BodyId>, Error> {
        if landings.is_empty() {
            return Ok(Vec::new());
        }
        let (there, ties, mut places) = (Shard::of(advanced), ties_of(advanced), BTreeMap::new());
        let is_plain =
            |id| !self.universe.store().get::<BodyProps>(self.universe.store().entity(id)).is_jointed;
        for &Landing { body, ghost, motions: [ours, theirs] } in landings.iter() {
            let motion = |universe: &Universe, id| Some(universe.body(id)?.motion());
            let (Some(end), Some(ghosts_end), Some(wall)) =
                (motion(advanced, body), motion(advanced, ghost), motion(self.universe, ghost))
            else {
                continue;
            };
            let is_wall = there
                .queuer(body)
                .is_some_and(|ours| there.queuer(ghost).is_none_or(|it| it.is_wall_to(&ours)));
            let is_displaced = offset_m(wall.position_mm, ghosts_end.position_mm).length() >= SAME_PLACE_M;
            if !(is_wall && is_displaced) || places.contains_key(&body) {
                continue;
            }
            let (angle, walls_turn) =
                (ours.angle + (wall.angle - theirs.angle), (wall.angle - theirs.angle).direction());
            let arm_m = walls_turn.rotate(offset_m(ours.position_mm, theirs.position_mm));
            let spot_mm = wall.position_mm.saturating_add(nearest_mm(arm_m));
            let between =
                self.universe.physics.queries().cast_ray_all(spot_mm, end.position_mm, Filter::new());
            if between.is_ok_and(|hits| hits.iter().all(|it| it.body != ghost)) && is_plain(ghost) {
                continue;
            }
            // What is tied to the body, or inside it, keeps its place beside it.
            let group = ties.group(advanced, body).into_iter();
            for other in
                group.filter(|&id| advanced.physics.aboard(id).is_none()).filter_map(|id| advanced.body(id))
            {
                let beside_m =
                    (angle - end.angle).direction().rotate(offset_m(other.position_mm(), end.position_mm));
                let position_mm = wall.position_mm.saturating_add(nearest_mm(arm_m + beside_m));
                places.insert(other.id(), (position_mm, other.motion().angle + (angle - end.angle)));
            }
        }
        for (&body, &(position_mm, angle)) in &places {
            advanced.apply(Command::Teleport { body, position_mm, angle })?;
        }
        Ok(places.into_keys().collect())
    }
}
