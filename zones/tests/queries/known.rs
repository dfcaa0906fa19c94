//! Cases that random scenes never make: ties, exact touches and impossible values.

use stigma_zones::query::{Filter, Hit, Sensor};
use stigma_zones::{
    Angle, BodyId, BodySpec, DVec2, Error, I64Vec2, Part, PartId, Primitive, Shape, Universe,
};

use crate::kit::{Lab, Spec, assert_near, ball, block};

const ALL: Filter = Filter::new();
const LEVEL: Angle = Angle(0);

fn at(x_mm: i64, y_mm: i64) -> I64Vec2 {
    I64Vec2::new(x_mm, y_mm)
}

fn ids(hits: Result<Vec<Hit>, Error>) -> Vec<BodyId> {
    hits.unwrap().iter().map(|hit| hit.body).collect()
}

/// Three squares of a metre in a row along x, with the ids 7, 5 and 9.
fn row() -> Shape {
    let square = Primitive::Box { size_mm: at(1000, 1000) };
    let part = |(id, x_mm)| Part::new(PartId(id), square.clone(), at(x_mm, 0));
    Shape::parts([(7, -1000), (5, 0), (9, 1000)].map(part))
}

#[test]
fn bodies_that_are_as_near_come_in_id_order() {
    let mut universe = Universe::default();
    let ring = [[30.0, 40.0], [-50.0, 0.0], [40.0, -30.0], [0.0, 50.0], [-14.0, -48.0]]
        .map(|place_m| universe.add(ball(1.0).at(place_m)));
    for _ in 0..2 {
        for count in 1..=5 {
            assert_eq!(ids(universe.nearest(at(0, 0), 49_000, count, ALL)), ring[..count]);
        }
        assert_eq!(ids(universe.nearest(at(0, 0), 48_999, 5, ALL)), []);
        universe.step();
    }
}

#[test]
fn a_ray_names_the_parts_that_it_passes_through() {
    let mut universe = Universe::default();
    universe.add(BodySpec::new(row()));
    let parts = |from_mm: I64Vec2, to_mm, filter| -> Vec<(u32, i64)> {
        let hits = universe.cast_ray_all(from_mm, to_mm, filter).unwrap();
        hits.iter().map(|hit| (hit.part.0, hit.distance_mm)).collect()
    };
    assert_eq!(parts(at(5000, 0), at(-5000, 0), ALL), [(9, 3500)]);
    assert_eq!(parts(at(5000, 0), at(-5000, 0), ALL.per_part()), [(9, 3500), (5, 4500), (7, 5500)]);
    // Along a seam, along an edge, and a millimetre above it.
    assert_eq!(parts(at(-500, 3000), at(-500, -3000), ALL), [(5, 2500)]);
    assert_eq!(parts(at(-5000, 500), at(5000, 500), ALL), [(7, 3500)]);
    assert_eq!(parts(at(-5000, 501), at(5000, 501), ALL), []);
}

#[test]
fn both_ends_of_a_ray_count() {
    let mut universe = Universe::default();
    universe.add(block(2.0, 2.0));
    let cast = |from_x_mm, to_x_mm| {
        let hit = universe.cast_ray(at(from_x_mm, 100), at(to_x_mm, 100), ALL).unwrap();
        hit.inspect(|hit| assert_near(hit.normal, DVec2::X, 1e-12))
            .map(|hit| (hit.distance_mm, hit.point_mm.x))
    };
    assert_eq!([cast(3000, 1000), cast(3000, 1001)], [Some((2000, 1000)), None]);
    assert_eq!([cast(1000, 3000), cast(1001, 3000)], [Some((0, 1000)), None]);
    assert_eq!([cast(700, -3000), cast(700, 700), cast(1001, 1001)], [Some((0, 700)), Some((0, 700)), None]);
}

#[test]
fn a_box_fits_through_a_gate_that_is_wider_than_it() {
    let mut universe = Universe::default();
    let posts = [2.0, -2.0].map(|y_m| universe.add(block(2.0, 2.0).at([10.0, y_m])));
    let cast = |width_mm| {
        universe.cast_shape_all(&Shape::rectangle(4000, width_mm), LEVEL, at(0, 0), at(20_000, 0), ALL)
    };
    assert_eq!(ids(cast(1999)), []);
    assert_eq!(ids(cast(2000)), posts);
    for hit in cast(3000).unwrap() {
        assert_eq!((hit.distance_mm, hit.point_mm.x, hit.normal), (7000, 9000, DVec2::NEG_X));
    }
}

#[test]
fn an_overlap_gives_a_point_of_both_whichever_holds_the_other() {
    for (body_m, probe_mm) in [(100.0, 1000), (1.0, 100_000)] {
        let mut universe = Universe::default();
        universe.add(ball(body_m));
        let hits = universe.overlaps(&Shape::circle(probe_mm), LEVEL, at(0, 30_000), ALL).unwrap();
        let point_mm = hits[0].point_mm.as_dvec2();
        assert!(point_mm.length() <= body_m * 1e3, "{hits:?}");
        assert!(point_mm.distance(DVec2::Y * 30_000.0) <= probe_mm as f64, "{hits:?}");
        assert_eq!((hits.len(), hits[0].distance_mm, hits[0].normal), (1, 0, DVec2::Y));
    }
}

#[test]
fn a_sensor_sees_a_far_planet_and_a_near_pebble_but_no_far_pebble() {
    let mut universe = Universe::default();
    let planet = universe.add(ball(6e6).at([0.0, 5e9]));
    // These are 1.024 m across, the least of their tier.
    let [pebble, _] = [1024.512, -1024.513].map(|x_m| universe.add(ball(0.512).at([x_m, 0.0])));
    // A speck, though its tier is that of a circle of 10 km round its origin.
    let speck = Part::new(PartId(0), Primitive::Circle { radius_mm: 5 }, at(0, 5_000_000));
    universe.add(BodySpec::new(Shape::parts([speck])));
    for _ in 0..2 {
        assert_eq!(ids(universe.sense(Sensor::new(at(0, 0), i64::MAX, 1e-3), ALL)), [pebble, planet]);
        universe.step();
    }
}

#[test]
fn the_densities_of_a_cast_shape_mean_nothing() {
    let mut universe = Universe::default();
    universe.add(ball(1.0).at([20.0, 0.0]));
    let mut part = Part::new(PartId(0), Primitive::Circle { radius_mm: 2000 }, at(5000, 0));
    part.density_kg_m2 = Some(f64::MAX);
    let shape = Shape::parts([Part::new(PartId(1), part.shape.clone(), at(0, 0)), part]);
    let hit = universe.cast_shape(&shape, LEVEL, at(0, 0), at(50_000, 0), ALL).unwrap();
    assert_eq!(hit.unwrap().distance_mm, 12_000);
}

#[test]
fn impossible_values_are_errors() {
    let (universe, origin, outside, edge) =
        (Universe::default(), at(0, 0), at(0, i64::MIN), at(9e18 as i64, 0));
    let sense = |resolution_rad| universe.sense(Sensor::new(origin, 1, resolution_rad), ALL).err();
    for (error, phrase) in [
        (universe.cast_ray(outside, origin, ALL).err(), "position"),
        (universe.cast_ray_all(origin, outside, ALL).err(), "position"),
        (universe.cast_ray(-edge, edge, ALL).err(), "length"),
        (universe.cast_shape(&Shape::circle(0), LEVEL, origin, edge, ALL).err(), "radius"),
        (universe.overlaps(&Shape::parts([]), LEVEL, origin, ALL).err(), "parts"),
        (universe.overlaps(&row(), LEVEL, outside, ALL).err(), "position"),
        (universe.nearest(outside, 1, 1, ALL).err(), "position"),
        (universe.nearest(origin, -1, 1, ALL).err(), "range"),
        (sense(-0.1), "resolution"),
        (sense(f64::NAN), "resolution"),
        (sense(f64::INFINITY), "resolution"),
    ] {
        assert!(
            error.as_ref().is_some_and(|error| error.to_string().contains(phrase)),
            "{phrase}: {error:?}"
        );
    }
    assert_eq!(universe.cast_ray(origin, edge, ALL), Ok(None));
}
