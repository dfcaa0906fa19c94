//! Small forms of the scenes that are hardest on the engine. Their work is counted, so the machine does not matter.
//!
//! Each limit is about a quarter above the count. Lower one when the count falls.

use std::f64::consts::TAU;

use stigma_zones::debug::{DebugView, Work};
use stigma_zones::{Angle, BodySpec, DVec2, I64Vec2, Layer, Part, PartId, Primitive, Shape, Universe};

use crate::kit::*;
use crate::random::Random;

/// A contact takes about as long to solve as this many tests do.
const TESTS_PER_CONTACT: u64 = 32;

/// The work of the mean tick and of the worst. `between` is called before each.
fn work_with(mut universe: Universe, ticks: u64, between: impl Fn(&mut Universe)) -> [u64; 2] {
    let total = |universe: &Universe| {
        let Work { broadphase_tests, impact_tests, solved_contacts } = DebugView::of(universe).work();
        broadphase_tests + impact_tests + TESTS_PER_CONTACT * solved_contacts
    };
    let mut worst = 0;
    for _ in 0..ticks {
        let before = total(&universe);
        between(&mut universe);
        universe.step();
        worst = worst.max(total(&universe) - before);
    }
    [total(&universe) / ticks, worst]
}

fn work(universe: Universe, ticks: u64) -> [u64; 2] {
    work_with(universe, ticks, |_| {})
}

#[track_caller]
fn assert_within(found: [u64; 2], limits: [u64; 2]) {
    assert!(found[0] <= limits[0] && found[1] <= limits[1], "{found:?} is over {limits:?}");
}

/// Bodies on a shaken grid of `side` by `side` round the origin.
fn scatter(universe: &mut Universe, side: u32, pitch_m: f64, speed_m_s: f64, spec: &BodySpec) {
    let mut random = Random::new(universe.bodies().len() as u64);
    let middle = f64::from(side - 1) / 2.0;
    for at in 0..side * side {
        let place = DVec2::new(f64::from(at % side), f64::from(at / side)) - middle;
        let jitter_m = random.direction() * random.between(0.0..pitch_m / 2.0 - 1.1);
        universe.add(spec.clone().with(|it| {
            it.position_mm += mm2(place * pitch_m + jitter_m);
            it.velocity_mm_s += mm_s(random.direction() * speed_m_s);
            it.angle = Angle::from_radians(random.between(0.0..TAU));
        }));
    }
}

fn rock() -> BodySpec {
    let corners_mm = [[1000, 0], [500, 800], [-600, 700], [-1000, -100], [-300, -900], [700, -700]];
    BodySpec::new(Shape::polygon(corners_mm.map(I64Vec2::from))).kg(5000.0).bouncy(0.3).rough(0.6)
}

#[test]
fn a_hull_ploughs_into_rocks() {
    let mut universe = Universe::default();
    universe.add(block(20.0, 45.0).kg(1e9).at([-34.0, 0.0]).moving([200.0, 0.0]));
    scatter(&mut universe, 14, 3.2, 0.0, &rock());
    assert_within(work(universe, 32), [310_000, 670_000]);
}

#[test]
fn a_moon_crosses_a_thin_field() {
    let mut universe = Universe::default();
    universe.add(ball(250.0).kg(1e12).at([-501.0, 0.0]).moving([1000.0, 0.0]));
    scatter(&mut universe, 22, 22.0, 0.0, &rock());
    assert_within(work(universe, 32), [26_000, 80_000]);
}

#[test]
fn a_long_or_hollow_shape_costs_only_where_something_is_near_it() {
    let among_discs = |walls: Vec<BodySpec>| {
        let mut universe = Universe::default();
        walls.into_iter().for_each(|wall| _ = universe.add(wall));
        scatter(&mut universe, 50, 100.0, 0.5, &ball(1.0));
        work(universe, 64)
    };
    let wall = |at: u32| {
        let wall = block(100_000.0, 2.0).fixed().at([f64::from(at) * 300.0 - 3000.0, 0.0]);
        wall.with(|it| it.angle = Angle(1 << 61))
    };
    assert_within(among_discs((0..20).map(wall).collect()), [4_000, 14_500]);

    let plank = |at: u16| {
        let (angle, size_mm) = (Angle(u64::from(at) << 58), I64Vec2::new(10_000, 400_000));
        let mut part =
            Part::new(PartId(at.into()), Primitive::Box { size_mm }, mm2(angle.direction() * 4000.0));
        part.angle = angle;
        part
    };
    let (ring, open) = (BodySpec::new(Shape::parts((0..64).map(plank))), among_discs(Vec::new()));
    for ring in [ring.clone().fixed(), ring.kinematic().spinning(1.0)] {
        assert_within(among_discs(vec![ring]), open.map(|it| it + it / 10));
    }
}

#[test]
fn two_fields_cross() {
    let [small, large] = [22, 70].map(|side| {
        let mut universe = Universe::default();
        scatter(&mut universe, side, 177.0, 20.0, &ball(1.0));
        scatter(&mut universe, side, 177.0, 20.0, &ball(1.0).moving([3e4, 3e4]));
        work(universe, 2)
    });
    assert_within(large, small.map(|it| 15 * it));
    assert_within(large, [620_000, 1_120_000]);
}

#[test]
fn bodies_in_one_place_cost_no_square() {
    let ship = BodySpec::new(Shape::polygon(
        [[6000, 0], [-4000, 4000], [-2000, 0], [-4000, -4000]].map(I64Vec2::from),
    ));
    let layer = Layer::new(1).unwrap();
    let phantom = ball(1.0).with(|it| (it.layer, it.ignores) = (layer, layer.into()));
    let trigger = ball(1.0).with(|it| it.trigger = true);
    for spec in [ship, ball(1.0), phantom, trigger, ball(1.0).fixed()] {
        let mut universe = Universe::default();
        for at in 0..2000 {
            universe.add(spec.clone().with(|it| it.angle = Angle(at << 57)));
        }
        assert_within(work(universe, 4), [8_000, 16_000]);
    }
    let trickle = |universe: &mut Universe| (0..4).for_each(|_| _ = universe.add(ball(1.0)));
    assert_within(work_with(Universe::default(), 128, trickle), [35_000, 78_000]);
}

#[test]
fn a_field_drifts() {
    let mut universe = Universe::default();
    scatter(&mut universe, 100, 300.0, 50.0, &ball(3.0));
    assert_within(work(universe, 512), [950, 60_000]);
}

#[test]
fn a_block_smashes_a_wall() {
    let mut universe = Universe::default();
    universe.add(block(3.0, 3.0).kg(72.0).at([-4.0, 0.0]).moving([40.0, 0.0]));
    for at in 0..600 {
        universe
            .add(block(0.4, 0.4).kg(0.16).at(DVec2::new(f64::from(at % 30), f64::from(at / 30) - 9.5) * 0.4));
    }
    assert_within(work(universe, 48), [83_000, 530_000]);
}

#[test]
fn a_crowd_tumbles_in_a_drum() {
    let plank = |at: u16| {
        let (angle, size_mm) = (Angle(u64::from(at) << 61), I64Vec2::new(1000, 15_000));
        let mut part =
            Part::new(PartId(at.into()), Primitive::Box { size_mm }, mm2(angle.direction() * 17.0));
        part.angle = angle;
        part
    };
    let mut universe = Universe::default();
    universe.add(BodySpec::new(Shape::parts((0..8).map(plank))).kinematic().spinning(0.3));
    scatter(&mut universe, 8, 2.4, 0.0, &ball(1.0).kg(1.0).pushed([0.0, -10.0]));
    assert_within(work(universe, 256), [3_600, 12_500]);
}
