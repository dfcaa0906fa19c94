//! Finds a free place for each body of a stack, by a walk outwards that turns at walls.

use glam::{DVec2, I64Vec2};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use stigma_protocol::{Angle, BodyId, offset_m};

use super::Cell;
use super::find::Stacked;
use crate::physics::body::{BodyReader, BodyView, nearest_mm};
use crate::physics::broadphase::{Aabb, Bvh, SweptAabb};
use crate::physics::query::QueryContext;
use crate::physics::shape::unrotate;

/// The golden angle, whose multiples are as evenly spread as any can be.
const GOLDEN_ANGLE: Angle = Angle(0x61C8_8646_80B5_83EB);
/// A body is left with this many times its reach to itself.
const ROOM_RATIO: f64 = 1.1;
/// A walk goes round what reaches this many times as far as the walker, and over the rest.
const BARRIER_RATIO: f64 = 2.0;

/// A body where it starts the tick.
struct PlacedBody<'a> {
    view: BodyView<'a>,
    position_mm: I64Vec2,
    direction: DVec2,
}

impl<'a> PlacedBody<'a> {
    fn of(id: BodyId, bodies: &'a BodyReader, queries: &QueryContext) -> Self {
        let view = bodies.ballistic(queries.bodies.entity(id), queries.clock);
        let position_mm = view.trajectory.point_mm(DVec2::ZERO, 0.0, queries.clock);
        Self { view, position_mm, direction: view.trajectory.angle(0.0).direction() }
    }

    /// The radius of the part of it that no wall may pass through.
    fn core_m(&self) -> f64 {
        self.view.props.shape.thickness_m / 4.0
    }

    /// Whether a segment, which is given from `origin_mm`, comes within `range_m` of it.
    fn is_near(&self, origin_mm: I64Vec2, ends_m: [DVec2; 2], range_m: f64) -> bool {
        let [from_m, to_m] =
            ends_m.map(|it| unrotate(self.direction, offset_m(origin_mm, self.position_mm) + it));
        self.view.props.shape.clip(from_m, to_m, range_m).next().is_some()
    }
}

struct Surroundings<'a> {
    /// The bodies that are in no stack.
    obstacles: Vec<PlacedBody<'a>>,
    tree: Bvh<usize>,
    /// The place and the room of each body that has been given one.
    taken: FxHashMap<Cell, SmallVec<[(I64Vec2, f64); 2]>>,
    /// A walk ends after this many steps, free or not. A closed room may be too small for all.
    steps_max: usize,
}

/// How far to move each of the bodies.
pub(crate) fn spread(stacked: &[Stacked], bodies: &BodyReader, queries: &QueryContext) -> Vec<I64Vec2> {
    let mut surroundings = Surroundings::of(stacked, bodies, queries);
    let mut turn = Angle::default();
    let place = |it: &Stacked| {
        turn = turn + GOLDEN_ANGLE;
        let walkers: SmallVec<[PlacedBody; 1]> =
            it.bodies.iter().map(|&id| PlacedBody::of(id, bodies, queries)).collect();
        surroundings.place(&walkers, it.reach_m, it.outward.normalize_or(turn.direction()), turn)
    };
    stacked.iter().map(place).collect()
}

impl<'a> Surroundings<'a> {
    fn of(stacked: &[Stacked], bodies: &'a BodyReader, queries: &QueryContext) -> Self {
        let (clock, steps_max) = (queries.clock, 32 + 2 * stacked.len().isqrt());
        // One query serves all the walks that start in a square as wide as the longest of them.
        let (mut asked, mut near) = (FxHashSet::default(), FxHashSet::<BodyId>::default());
        for it in stacked {
            let position_mm = bodies.ballistic(it.entity, clock).trajectory.point_mm(DVec2::ZERO, 0.0, clock);
            let cell = Cell::of(position_mm, (steps_max + 1) as f64 * ROOM_RATIO * it.reach_m);
            if asked.insert(cell) {
                near.extend(queries.bodies_within(position_mm, 3 << cell.size_log2.min(61)));
            }
        }
        stacked.iter().flat_map(|it| &it.bodies).for_each(|id| _ = near.remove(id));
        let near = near.into_iter().map(|id| PlacedBody::of(id, bodies, queries));
        let obstacles: Vec<_> = near.filter(|it| !it.view.props.is_trigger).collect();
        let bounds =
            |it: &PlacedBody| around(it.position_mm, it.view.props.shape.half_extents_m(it.direction, 0.0));
        Self {
            tree: obstacles.iter().map(bounds).zip(0..).collect(),
            obstacles,
            taken: FxHashMap::default(),
            steps_max,
        }
    }

    /// Walks a body and all that is joined to it to a place, and returns how far that is. `turn` varies from walk to walk.
    fn place(
        &mut self,
        walkers: &[PlacedBody],
        reach_m: f64,
        mut heading: DVec2,
        mut turn: Angle,
    ) -> I64Vec2 {
        let (lead, room_m) = (&walkers[0], ROOM_RATIO * reach_m);
        let meets =
            |walker: &PlacedBody, ends_m: [DVec2; 2], range_m: f64, counts: &dyn Fn(&PlacedBody) -> bool| {
                let origin_mm = walker.position_mm;
                let half_m = (ends_m[1] - ends_m[0]).abs() / 2.0 + range_m;
                let bounds =
                    around(origin_mm.saturating_add(nearest_mm((ends_m[0] + ends_m[1]) / 2.0)), half_m);
                self.tree.any(&|it| !it.is_apart(&bounds), |at| {
                    let obstacle = &self.obstacles[at];
                    counts(obstacle)
                        && !walker.view.ignores(&obstacle.view)
                        && obstacle.is_near(origin_mm, ends_m, range_m)
                })
            };
        let is_large = |it: &PlacedBody| {
            !it.view.props.is_dynamic() || it.view.props.shape.reach_m > BARRIER_RATIO * reach_m
        };
        // A body that starts inside something large is eased out of it afterwards.
        let is_outside = |walker: &PlacedBody, it: &PlacedBody| {
            !it.is_near(walker.position_mm, [DVec2::ZERO; 2], walker.core_m())
        };

        let mut place_m = DVec2::ZERO;
        for _ in 0..self.steps_max {
            let is_free = !self.is_taken(lead.position_mm.saturating_add(nearest_mm(place_m)), reach_m)
                && !meets(lead, [place_m; 2], room_m, &|it| !is_large(it) || is_outside(lead, it));
            if is_free {
                break;
            }
            // The waver keeps bodies with one heading from forming a line.
            turn = turn + GOLDEN_ANGLE;
            let next_m = place_m + (heading + turn.direction() / 2.0).normalize() * (2.0 * room_m);
            let is_barred = |walker: &PlacedBody| {
                meets(walker, [place_m, next_m], walker.core_m(), &|it| {
                    is_large(it) && is_outside(walker, it)
                })
            };
            if walkers.iter().any(is_barred) {
                heading = turn.direction();
            } else {
                place_m = next_m;
            }
        }
        let position_mm = lead.position_mm.saturating_add(nearest_mm(place_m));
        self.taken.entry(Cell::of(position_mm, room_m)).or_default().push((position_mm, room_m));
        nearest_mm(place_m)
    }

    fn is_taken(&self, position_mm: I64Vec2, reach_m: f64) -> bool {
        let room_m = ROOM_RATIO * reach_m;
        let cell = Cell::of(position_mm, room_m);
        let cells = [4, 0, 1, 2, 3, 5, 6, 7, 8].into_iter().map(|at| cell.moved(at % 3 - 1, at / 3 - 1));
        let mut near = cells.filter_map(|cell| self.taken.get(&cell)).flatten();
        near.any(|&(other_mm, other_m)| offset_m(other_mm, position_mm).length() < room_m + other_m)
    }
}

fn around(centre_mm: I64Vec2, half_m: DVec2) -> SweptAabb {
    SweptAabb::still(Aabb::around(centre_mm, nearest_mm(half_m + 0.002)))
}
