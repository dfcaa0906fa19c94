//! Keeps in their order the bodies that a wall has swept up on both sides of a closed border.
//!
//! A late body that a wall pushes cannot be delayed, and others may be on its way by now. But the reserved places were in the right
//! order. So such a body keeps its place as a key, and each body whose key is further on is shoved ahead of it.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, offset_m};

use super::clearance::{TOUCH_MM, is_head_on};
use super::containers::is_within;
use super::forecast::Forecast;
use super::kinematics::paddle_ghosts;
use super::{Shard, ShardMut};
use crate::base::NodeId;
use crate::physics::body::{Queuer, nearest_mm};
use crate::physics::broadphase::Bvh;
use crate::physics::query::{Filter, Hit};
use crate::state::Command;
use crate::universe::Body;

/// One shove of a body, and of all that this pushes on.
pub(super) struct Shove {
    heading: DVec2,
    distances_mm: BTreeMap<BodyId, i64>,
    /// By how much all must go less far, since one meets what cannot move.
    lacking_mm: i64,
}

impl ShardMut<'_> {
    /// Gives keys to the bodies of a parcel that have been `forced` through what is in their way, or have a wall behind them on the
    /// way from their `starts`. Two that are on each other's way have keys both or neither. The way of one by a paddle is far from
    /// straight.
    pub(super) fn note_swept(&mut self, receiver: Shard, starts: &[Body], forced: Vec<BodyId>) {
        let (shard, paddles) = (self.shard(), paddle_ghosts(self.universe));
        let (mut open, mut on_ways, mut places_mm) = (forced, BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for start in starts.iter().filter(|start| !paddles.iter().any(|it| is_within(start, 1, it))) {
            let Some(end) = self.universe.body(start.id()) else { continue };
            let (id, way) = (end.id(), Forecast::since(start.position_mm(), &end));
            places_mm.insert(id, start.position_mm());
            for there in [shard, receiver] {
                let hits = there.hits_of(shard.as_queuer(id), &end, way.ends_mm);
                for hit in hits.iter().filter(|it| it.distance_mm + TOUCH_MM < way.travel_mm()) {
                    if there.sweeps(hit.body, &shard.as_queuer(id)) {
                        open.push(id);
                    } else {
                        on_ways.entry(hit.body).or_default().push(id);
                        on_ways
                            .entry(id)
                            .or_default()
                            .extend(there.universe.holds(hit.body).then_some(hit.body));
                    }
                }
            }
        }
        drop(paddles);
        while let Some(id) = open.pop() {
            if let Some(place_mm) = places_mm.remove(&id) {
                self.universe.shard.swept_from_mm.entry(id).or_insert(place_mm);
                open.extend(on_ways.remove(&id).into_iter().flatten());
            }
        }
    }

    /// Takes a body back to a point of its way, or as far towards that as the wall behind it allows.
    pub(super) fn pull_back(&mut self, id: BodyId, to_mm: I64Vec2) {
        let Some(body) = self.universe.body(id).filter(|_| self.shard().queuer(id).is_some()) else { return };
        let back_m = offset_m(to_mm, body.position_mm());
        // It may have been pushed back already, by one that was ahead of it.
        if back_m.dot(body.motion().velocity_mm_s.as_dvec2()) < 0.0 {
            self.shove(self.shard().plan_shove(
                id,
                back_m.normalize(),
                (back_m.length() * 1e3) as i64,
                &BTreeSet::new(),
            ));
        }
    }

    /// Call it once the bodies of a parcel have `arrived`. If they `are_in_order` among themselves, their keys say nothing of that:
    /// one may since have pushed another back over its key.
    pub(super) fn restore_order(&mut self, arrived: &[BodyId], are_in_order: bool) {
        let status = &self.universe.shard;
        if status.swept_from_mm.is_empty()
            || status.reservations.open_ticks(self.universe.tick()).all(|it| it > 0)
        {
            return;
        }
        let place = |&id: &BodyId| {
            self.universe.body(id).map(|it| (Forecast::since(it.position_mm(), &it).swept(), ()))
        };
        let places: Bvh<()> = arrived.iter().filter_map(place).collect();
        let mut moved = BTreeSet::from_iter(arrived.iter().copied());
        let in_order = if are_in_order { moved.clone() } else { BTreeSet::new() };
        for (id, heading) in self.shard().swept_from_the_rear() {
            let way =
                self.universe.body(id).map(|it| Forecast::since(self.shard().key_mm(id), &it).swept().hull());
            if !(moved.contains(&id)
                || way.is_some_and(|way| places.any(&|it| !it.is_apart(&way), |()| true)))
            {
                continue;
            }
            for (other, walls) in self.shard().overtaken_by(id, heading) {
                if ![id, other].iter().any(|it| moved.contains(it))
                    || [id, other].iter().all(|it| in_order.contains(it))
                {
                    continue;
                }
                let shove = self.shard().plan_lead([other, id], heading, &walls);
                for id in shove.distances_mm.keys().copied() {
                    let key_mm = self.shard().key_mm(id);
                    self.universe.shard.swept_from_mm.insert(id, key_mm);
                }
                moved.extend(self.shove_apart(shove, id));
            }
        }
    }

    /// Makes a shove, and moves `rear` back by what that lacks. Returns the bodies that it has moved.
    pub(super) fn shove_apart(&mut self, shove: Shove, rear: BodyId) -> Vec<BodyId> {
        let (back, lacking_mm) = (-shove.heading, shove.lacking_mm);
        let mut moved = self.shove(shove);
        moved.extend(self.shove(self.shard().plan_shove(rear, back, lacking_mm, &BTreeSet::new())));
        moved
    }

    /// Returns the bodies that it has moved.
    fn shove(&mut self, Shove { heading, mut distances_mm, lacking_mm }: Shove) -> Vec<BodyId> {
        distances_mm.retain(|_, it| *it > lacking_mm);
        let teleport = |(&body, &distance_mm): (&BodyId, &i64)| {
            let motion = self.universe.body(body)?.motion();
            let position_mm = along(motion.position_mm, heading, distance_mm - lacking_mm);
            Some(Command::Teleport { body, position_mm, angle: motion.angle })
        };
        for command in Vec::from_iter(distances_mm.iter().filter_map(teleport)) {
            // One that would leave the universe stays.
            _ = self.universe.apply(command);
        }
        distances_mm.into_keys().collect()
    }
}

impl Shard<'_> {
    /// Where a body has been swept from, or else where it is.
    pub(super) fn key_mm(self, id: BodyId) -> I64Vec2 {
        let place_mm = self.universe.shard.swept_from_mm.get(&id).copied();
        place_mm.or_else(|| Some(self.universe.body(id)?.position_mm())).unwrap_or_default()
    }

    /// The keys of the late bodies whose `ways` cross that of a swept one, or of another such, and so on. Each is the start of its way.
    pub(super) fn keys_among_swept(self, ways: &[(BodyId, Forecast)]) -> Vec<(BodyId, I64Vec2)> {
        let way =
            |(&id, &key_mm): (&BodyId, &I64Vec2)| Some(Forecast::since(key_mm, &self.universe.body(id)?));
        let mut open = Vec::from_iter(self.universe.shard.swept_from_mm.iter().filter_map(way));
        let tree: Bvh<usize> = ways.iter().map(|(_, it)| it.swept().hull()).zip(0..).collect();
        let mut found = BTreeSet::new();
        while let Some(swept) = open.pop() {
            let hull = swept.swept().hull();
            tree.search(&|it| !it.is_apart(&hull), &mut |at| {
                open.extend(Some(ways[at].1).filter(|it| swept.crosses(it) && found.insert(at)))
            });
        }
        found.into_iter().map(|at| (ways[at].0, ways[at].1.ends_mm[0])).collect()
    }

    /// This node's swept bodies that have a ghost of `node`'s on their way, with which they would queue.
    pub(super) fn swept_past(self, node: NodeId) -> impl Iterator<Item = BodyId> {
        self.swept_from_the_rear().into_iter().map(|it| it.0).filter(move |&id| {
            let Some((body, ours)) = self.universe.body(id).zip(self.queuer(id)) else { return false };
            let is_theirs = |it: &Hit| {
                self.node_of(it.body) == Some(node)
                    && self.queuer(it.body).is_some_and(|it| it.queues_with(&ours))
            };
            self.hits_of(ours, &body, [body.position_mm(), self.key_mm(id)]).iter().any(is_theirs)
        })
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

    /// The bodies that belong ahead of a swept one, but overlap it or are on its way. Each comes with the walls between the two,
    /// which have passed it. Behind those, a body with no key is a stranger.
    fn overtaken_by(self, id: BodyId, heading: DVec2) -> Vec<(BodyId, BTreeSet<BodyId>)> {
        let Some(body) = self.universe.body(id) else { return Vec::new() };
        let (mut walls, mut overtaken) = (Vec::new(), Vec::new());
        for hit in self.hits_along(&body, -heading, Forecast::since(self.key_mm(id), &body).travel_mm()) {
            let has_key = self.universe.shard.swept_from_mm.contains_key(&hit.body);
            if self.sweeps(hit.body, &self.as_queuer(id)) && is_head_on(&hit, -heading) {
                walls.push((hit.body, hit.distance_mm));
            } else if self.must_lead([id, hit.body], heading) {
                let between =
                    BTreeSet::from_iter(walls.iter().filter(|it| it.1 < hit.distance_mm).map(|it| it.0));
                overtaken.extend((has_key || between.is_empty()).then_some((hit.body, between)));
            }
        }
        overtaken
    }

    /// The shove that takes the first of two bodies to just ahead of the second, through those that it has `passed`.
    pub(super) fn plan_lead(self, pair: [BodyId; 2], heading: DVec2, passed: &BTreeSet<BodyId>) -> Shove {
        self.plan_shove(pair[0], heading, self.distance_to_lead_mm(pair, heading).unwrap_or(0), passed)
    }

    /// How far the first of two bodies must go to be just ahead of the second. It is found by bringing it back from well ahead.
    fn distance_to_lead_mm(self, [id, rear]: [BodyId; 2], heading: DVec2) -> Option<i64> {
        let (body, rear) = self.universe.body(id).zip(self.universe.body(rear))?;
        let way = Forecast::towards(&body, rear.position_mm());
        let far_mm = way.travel_mm() + way.radius_mm + rear.shape().bounding_radius_mm();
        let hits = self.hits_of(
            self.as_queuer(id),
            &body,
            [along(body.position_mm(), heading, far_mm), body.position_mm()],
        );
        Some(far_mm - hits.iter().find(|it| it.body == rear.id())?.distance_mm).filter(|&it| it > TOUCH_MM)
    }

    /// As in Dijkstra's algorithm, the longest shove that each body gets is found first.
    fn plan_shove(self, id: BodyId, heading: DVec2, distance_mm: i64, passed: &BTreeSet<BodyId>) -> Shove {
        let mut shove = Shove { heading, distances_mm: BTreeMap::new(), lacking_mm: 0 };
        let mut open = BinaryHeap::from([(distance_mm, id)]);
        while let Some((distance_mm, id)) = open.pop().filter(|it| it.0 > 0) {
            let Some(body) = self.universe.body(id).filter(|_| !shove.distances_mm.contains_key(&id)) else {
                continue;
            };
            shove.distances_mm.insert(id, distance_mm);
            if self.universe.physics.is_tethered(id) {
                shove.lacking_mm = shove.lacking_mm.max(distance_mm);
            }
            let tied = self.universe.physics.assembly_of(id).into_iter().chain(self.contents(id));
            open.extend(tied.filter(|it| !shove.distances_mm.contains_key(it)).map(|it| (distance_mm, it)));
            for hit in self
                .hits_along(&body, heading, distance_mm)
                .into_iter()
                .filter(|it| !passed.contains(&it.body))
            {
                let rest_mm = distance_mm - hit.distance_mm;
                if self.must_lead([id, hit.body], heading) {
                    open.extend(is_head_on(&hit, heading).then_some((rest_mm, hit.body)));
                } else if self.is_fixed_for(hit.body, &self.as_queuer(id)) && is_head_on(&hit, heading) {
                    shove.lacking_mm = shove.lacking_mm.max(rest_mm);
                }
            }
        }
        shove
    }

    fn hits_along(self, body: &Body, heading: DVec2, distance_mm: i64) -> Vec<Hit> {
        self.hits_of(
            self.as_queuer(body.id()),
            body,
            [body.position_mm(), along(body.position_mm(), heading, distance_mm)],
        )
    }

    /// What a body of this kind and shape would hit if it were moved from one point to another, nearest first.
    pub(super) fn hits_of(self, kind: Queuer, body: &Body, [from_mm, to_mm]: [I64Vec2; 2]) -> Vec<Hit> {
        let queries = self.universe.physics.queries();
        let hits = queries.cast_shape_all(body.shape(), body.motion().angle, from_mm, to_mm, Filter::new());
        hits.into_iter().flatten().filter(|it| kind.collides_with(&self.as_queuer(it.body))).collect()
    }
}

fn along(from_mm: I64Vec2, heading: DVec2, distance_mm: i64) -> I64Vec2 {
    from_mm.saturating_add(nearest_mm(heading * (distance_mm as f64 / 1e3)))
}
