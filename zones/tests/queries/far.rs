//! Queries keep their millimetres over distances at which an `f64` has lost them.

use stigma_zones::query::{Filter, Hit};
use stigma_zones::{Angle, I64Vec2, Shape, Universe};

use crate::kit::{Lab, Spec, ball, mm2};
use crate::oracle::{outline_of, support_m};
use crate::random::cases;
use crate::scene::as_it_changes;

const EDGE_MM: i64 = 9_200_000_000_000_000_000;

/// Rounded down.
fn length_mm(vector_mm: I64Vec2) -> i64 {
    let [x, y] = vector_mm.to_array().map(|mm| u128::from(mm.unsigned_abs()));
    (x * x + y * y).isqrt() as i64
}

#[test]
fn a_cast_from_across_the_universe_hits_what_a_short_one_does() {
    cases(6, |random| {
        let mut hits = 0;
        as_it_changes(random, |scene, random| {
            // Both ends lie outside the scene, on a line through a point of it.
            let (aim_mm, half_mm) = (scene.point_mm(random), mm2(random.direction() * 1e5));
            let [back, on] = [(); 2].map(|()| random.magnitude(1e8..4e10) as i64);
            let (shape, filter) = (random.shape(5.0, 10.0), Filter::new());
            let is_ray = random.chance(0.5);
            let cast = |back: i64, on: i64| -> (Option<Hit>, Vec<Hit>) {
                let (from_mm, to_mm) = (aim_mm - half_mm * back, aim_mm + half_mm * on);
                let (universe, angle) = (&scene.universe, Angle::default());
                if is_ray {
                    let first = universe.cast_ray(from_mm, to_mm, filter);
                    (first.unwrap(), universe.cast_ray_all(from_mm, to_mm, filter).unwrap())
                } else {
                    let first = universe.cast_shape(&shape, angle, from_mm, to_mm, filter);
                    (first.unwrap(), universe.cast_shape_all(&shape, angle, from_mm, to_mm, filter).unwrap())
                }
            };
            let ((_, short), (first, long)) = (cast(1, 1), cast(back, on));
            assert_eq!((first.as_ref(), short.len()), (long.first(), long.len()));
            for near in &short {
                let far = long.iter().find(|far| far.body == near.body).unwrap();
                let gained_mm = far.distance_mm - near.distance_mm - length_mm(half_mm * (back - 1));
                assert!((0..=1).contains(&gained_mm), "{near:?} against {far:?}");
                // A face that is met flat has more than one first point.
                assert!(!is_ray || (far.point_mm - near.point_mm).abs().max_element() <= 1);
                assert!(far.normal.distance(near.normal) < 1e-6, "{near:?} against {far:?}");
            }
            hits += short.len();
        });
        assert!(hits > 10, "{hits}");
    });
}

#[test]
fn from_across_the_universe_the_nearest_is_what_reaches_farthest_this_way() {
    cases(3, |random| {
        as_it_changes(random, |scene, random| {
            let (middle_mm, away_mm) =
                (scene.middle_mm(), mm2(random.direction() * random.magnitude(1e13..8e15)));
            let nearest = |count| {
                scene.universe.nearest(middle_mm + away_mm, i64::MAX, count, Filter::new().with_triggers())
            };
            let hits = nearest(usize::MAX).unwrap();
            assert_eq!(hits.len(), scene.universe.bodies().len());
            assert_eq!(nearest(3).unwrap(), hits[..3]);
            for hit in hits {
                let blobs = outline_of(scene.universe.the(hit.body), middle_mm);
                let reach_mm = support_m(&blobs, away_mm.as_dvec2().normalize()) * 1e3;
                let excess_mm = (hit.distance_mm - length_mm(away_mm)) as f64 + reach_mm;
                assert!((-0.51..1.51).contains(&excess_mm), "{hit:?} is out by {excess_mm}");
            }
        });
    });
}

#[test]
fn a_millimetre_decides_a_hit_from_the_edge_of_the_universe() {
    let mut universe = Universe::default();
    let (from_mm, step_mm) = (I64Vec2::splat(-EDGE_MM), I64Vec2::new(3, 4));
    let steps = EDGE_MM / 5;
    // Each lies 5 mm to the side of the ray, a little short of its end.
    let [missed, grazed, behind] = [(4, 300), (5, 200), (6, -2)].map(|(radius_mm, short)| {
        universe.add(ball(1.0).with(|spec| {
            spec.shape = Shape::circle(radius_mm);
            spec.position_mm = from_mm + step_mm * (steps - short) + step_mm.perp();
        }))
    });
    for _ in 0..2 {
        let hits = universe.cast_ray_all(from_mm, from_mm + step_mm * steps, Filter::new()).unwrap();
        let [hit] = hits[..] else { panic!("{hits:?} with {missed} and {behind}") };
        assert_eq!((hit.body, hit.distance_mm), (grazed, EDGE_MM - 1000));
        assert_eq!(hit.point_mm, from_mm + step_mm * (steps - 200));
        universe.step();
    }
}

#[test]
fn opposite_corners_of_the_universe_are_out_of_each_other_s_range() {
    let mut universe = Universe::default();
    let [here, _] = [1, -1]
        .map(|sign| universe.add(ball(1e12).with(|spec| spec.position_mm = I64Vec2::splat(sign * EDGE_MM))));
    for _ in 0..2 {
        let hits = universe.nearest(I64Vec2::splat(EDGE_MM), i64::MAX, 9, Filter::new()).unwrap();
        assert_eq!(hits.iter().map(|hit| (hit.body, hit.distance_mm)).collect::<Vec<_>>(), [(here, 0)]);
        assert_eq!(universe.bodies_within(I64Vec2::MAX, i64::MAX), [here]);
        universe.step();
    }
}

#[test]
fn a_ray_from_the_surface_of_a_giant_never_falls_through_it() {
    cases(200, |random| {
        let (mut universe, fifth_mm) = (Universe::default(), random.magnitude(1e6..2e14) as i64);
        let giant = universe.add(ball(1.0).with(|spec| spec.shape = Shape::circle(5 * fifth_mm)));
        let from_mm = I64Vec2::new(3, 4) * fifth_mm;
        let to_mm = mm2(random.direction() * fifth_mm as f64 / 1e3);
        let hit = universe.cast_ray(from_mm, to_mm, Filter::new()).unwrap().unwrap();
        assert!(hit.body == giant && hit.distance_mm <= 1, "{hit:?}");
    });
}
