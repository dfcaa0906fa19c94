//! Keeps in their order the bodies that a wall has swept up on both sides of a closed border.
//!
//! A late body that a wall pushes cannot be delayed, and others may be on its way by now. But the reserved places were in the right
//! order. So such a body keeps its place as a key, and each body whose key is further on is shoved ahead of it.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, offset_m};

use super::clearance::{TOUCH_MM, is_head_on};
use super::forecast::Forecast;
use super::{Shard, ShardMut};
use crate::physics::body::nearest_mm;
use crate::physics::broadphase::Bvh;
use crate::physics::query::{Filter, Hit};
use crate::state::Command;
use crate::universe::Body;

/// One shove of a body, and of all that this pushes on.
struct Shove {
    distances_mm: BTreeMap<BodyId, i64>,
    /// By how much all must go less far, since one meets what cannot move.
    lacking_mm: i64,
}

impl ShardMut<'_> {
    /// Call it once the bodies of a parcel have `arrived`.
    pub(super) fn restore_order(&mut self, arrived: &[BodyId]) {
        if self.universe.shard.swept_from_mm.is_empty() {
            return;
        }
        let place = |&id: &BodyId| {
            self.universe.body(id).map(|it| (Forecast::since(it.position_mm(), &it).swept(), ()))
        };
        let places: Bvh<()> = arrived.iter().filter_map(place).collect();
        let mut moved = BTreeSet::from_iter(arrived.iter().copied());
        for (id, heading) in self.shard().swept_from_the_rear() {
            let way =
                self.universe.body(id).map(|it| Forecast::since(self.shard().key_mm(id), &it).swept().hull());
            if !(moved.contains(&id)
                || way.is_some_and(|way| places.any(&|it| !it.is_apart(&way), |()| true)))
            {
                continue;
            }
            for other in self.shard().overtaken_by(id, heading) {
                if !(moved.contains(&id) || moved.contains(&other)) {
                    continue;
                }
                let distance_mm = self.shard().distance_to_lead_mm([other, id], heading).unwrap_or(0);
                let lacking_mm = self.shove(other, heading, distance_mm, &mut moved);
                self.shove(id, -heading, lacking_mm, &mut moved);
            }
        }
    }

    /// Returns how much of the distance is left.
    fn shove(&mut self, id: BodyId, heading: DVec2, distance_mm: i64, moved: &mut BTreeSet<BodyId>) -> i64 {
        let Shove { distances_mm, lacking_mm } = self.shard().plan_shove(id, heading, distance_mm);
        let teleport = |(body, distance_mm): (BodyId, i64)| {
            let motion = self.universe.body(body).filter(|_| distance_mm > lacking_mm)?.motion();
            let position_mm = along(motion.position_mm, heading, distance_mm - lacking_mm);
            moved.insert(body);
            Some(Command::Teleport { body, position_mm, angle: motion.angle })
        };
        for command in Vec::from_iter(distances_mm.into_iter().filter_map(teleport)) {
            // One that would leave the universe stays.
            _ = self.universe.apply(command);
        }
        lacking_mm
    }
}

impl Shard<'_> {
    /// Where a body has been swept from, or else where it is.
    fn key_mm(self, id: BodyId) -> I64Vec2 {
        let place_mm = self.universe.shard.swept_from_mm.get(&id).copied();
        place_mm.or_else(|| Some(self.universe.body(id)?.position_mm())).unwrap_or_default()
    }

    /// Whether the second of two bodies is this node's, and belongs ahead of the first.
    fn must_lead(self, [rear, front]: [BodyId; 2], heading: DVec2) -> bool {
        self.universe.holds(front)
            && self.queuer(rear).zip(self.queuer(front)).is_some_and(|(one, other)| one.queues_with(&other))
            && offset_m(self.key_mm(front), self.key_mm(rear)).dot(heading) > 0.0
    }

    /// This node's swept bodies with their headings. Of two on one line, the one that belongs behind comes first.
    fn swept_from_the_rear(self) -> Vec<(BodyId, DVec2)> {
        let swept = |(&id, &place_mm): (&BodyId, &I64Vec2)| {
            let body = self.universe.body(id).filter(|_| self.universe.holds(id))?;
            Some((id, offset_m(body.position_mm(), place_mm).try_normalize()?))
        };
        let mut all: Vec<_> = self.universe.shard.swept_from_mm.iter().filter_map(swept).collect();
        let origin_mm = all.first().map_or(I64Vec2::ZERO, |it| self.key_mm(it.0));
        let progress_m = |&(id, heading): &(BodyId, DVec2)| offset_m(self.key_mm(id), origin_mm).dot(heading);
        all.sort_by(|one, other| progress_m(one).total_cmp(&progress_m(other)));
        all
    }

    /// The bodies that belong ahead of a swept one, but overlap it or are on its way since the wall.
    fn overtaken_by(self, id: BodyId, heading: DVec2) -> Vec<BodyId> {
        let Some(body) = self.universe.body(id) else { return Vec::new() };
        let hits = self.hits_along(&body, -heading, Forecast::since(self.key_mm(id), &body).travel_mm());
        let wall = hits.iter().find(|it| self.queuer(it.body).is_none() && is_head_on(it, -heading));
        let free_mm = wall.map_or(i64::MAX, |it| it.distance_mm);
        let passed = hits.iter().filter(|it| it.distance_mm <= free_mm).map(|it| it.body);
        passed.filter(|&other| self.must_lead([id, other], heading)).collect()
    }

    /// How far the first of two bodies must go to be just ahead of the second. It is found by bringing it back from well ahead.
    fn distance_to_lead_mm(self, [id, rear]: [BodyId; 2], heading: DVec2) -> Option<i64> {
        let (body, rear) = self.universe.body(id).zip(self.universe.body(rear))?;
        let way = Forecast::towards(&body, rear.position_mm());
        let far_mm = way.travel_mm() + way.radius_mm + rear.shape().bounding_radius_mm();
        let hits = self.hits_between(&body, [along(body.position_mm(), heading, far_mm), body.position_mm()]);
        Some(far_mm - hits.iter().find(|it| it.body == rear.id())?.distance_mm).filter(|&it| it > TOUCH_MM)
    }

    /// As in Dijkstra's algorithm, the longest shove that each body gets is found first.
    fn plan_shove(self, id: BodyId, heading: DVec2, distance_mm: i64) -> Shove {
        let mut shove = Shove { distances_mm: BTreeMap::new(), lacking_mm: 0 };
        let mut open = BinaryHeap::from([(distance_mm, id)]);
        while let Some((distance_mm, id)) = open.pop().filter(|it| it.0 > 0) {
            let Some(body) = self.universe.body(id).filter(|_| !shove.distances_mm.contains_key(&id)) else {
                continue;
            };
            shove.distances_mm.insert(id, distance_mm);
            let tied = self.universe.physics.assembly_of(id).into_iter().chain(self.contents(id));
            open.extend(tied.filter(|it| !shove.distances_mm.contains_key(it)).map(|it| (distance_mm, it)));
            for hit in self.hits_along(&body, heading, distance_mm) {
                let rest_mm = distance_mm - hit.distance_mm;
                if self.must_lead([id, hit.body], heading) {
                    open.extend(is_head_on(&hit, heading).then_some((rest_mm, hit.body)));
                } else if self.is_fixed_for(id, hit.body) && is_head_on(&hit, heading) {
                    shove.lacking_mm = shove.lacking_mm.max(rest_mm);
                }
            }
        }
        shove
    }

    /// Whether `other` does not queue, or may have this body inside it.
    fn is_fixed_for(self, id: BodyId, other: BodyId) -> bool {
        self.queuer(other).is_none_or(|it| it.may_have_inside(&self.as_queuer(id)))
    }

    fn hits_along(self, body: &Body, heading: DVec2, distance_mm: i64) -> Vec<Hit> {
        self.hits_between(body, [body.position_mm(), along(body.position_mm(), heading, distance_mm)])
    }

    /// What a body would hit if it were moved from one point to another, nearest first.
    fn hits_between(self, body: &Body, [from_mm, to_mm]: [I64Vec2; 2]) -> Vec<Hit> {
        let (ours, queries) = (self.as_queuer(body.id()), self.universe.physics.queries());
        let hits = queries.cast_shape_all(body.shape(), body.motion().angle, from_mm, to_mm, Filter::new());
        hits.into_iter().flatten().filter(|it| ours.collides_with(&self.as_queuer(it.body))).collect()
    }
}

fn along(from_mm: I64Vec2, heading: DVec2, distance_mm: i64) -> I64Vec2 {
    from_mm.saturating_add(nearest_mm(heading * (distance_mm as f64 / 1e3)))
}
