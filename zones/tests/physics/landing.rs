//! Ships on planets and long hulls.

use std::f64::consts::{FRAC_PI_2, TAU};

use stigma_zones::{
    Angle, BodyId, BodySpec, Command, DVec2, Event, GRAVITATIONAL_CONSTANT, I64Vec2, Part, PartId, Primitive,
    Shape, Universe,
};

use crate::kit::*;
use crate::oracle::gap_between_m;

const RADIUS_M: f64 = 6.371e6;
const EARTH_KG: f64 = 5.972e24;
const SPIN_RAD_S: f64 = 7.292e-5;
const ORBIT_M: f64 = 1.496e11;

/// A sun, and a turning planet in orbit round it.
fn planet(shape: Shape) -> (Universe, BodyId) {
    let (mut universe, sun_kg) = (Universe::default(), 1.989e30);
    universe.add(ball(7e8).kg(sun_kg).attracting());
    let planet = BodySpec::new(shape).kg(EARTH_KG).attracting().rough(1.0).spinning(SPIN_RAD_S);
    let id = universe
        .add(planet.at([ORBIT_M, 0.0]).moving([0.0, (GRAVITATIONAL_CONSTANT * sun_kg / ORBIT_M).sqrt()]));
    (universe, id)
}

/// Sets `ship` upright at `arm_m` from the planet's centre, moving with the ground.
fn hover(universe: &mut Universe, planet: BodyId, ship: BodySpec, arm_m: DVec2) -> BodyId {
    let ship = ship
        .at(universe.position_m(planet) + arm_m)
        .moving(universe.velocity_m_s(planet) + arm_m.perp() * SPIN_RAD_S);
    universe.add(
        ship.kg(1000.0)
            .rough(1.0)
            .spinning(SPIN_RAD_S)
            .with(|spec| spec.angle = Angle::from_radians(arm_m.to_angle() - FRAC_PI_2)),
    )
}

/// Where `id` is in the axes of `ground`.
fn spot_m(universe: &Universe, ground: BodyId, id: BodyId) -> DVec2 {
    let [ground, ship] = [ground, id].map(|id| universe.the(id).motion());
    (Angle(0) - ground.angle).direction().rotate((ship.position_mm - ground.position_mm).as_dvec2() / 1e3)
}

fn ships() -> Vec<BodySpec> {
    let leg =
        |id, x_mm| Part::new(PartId(id), Primitive::Circle { radius_mm: 200 }, I64Vec2::new(x_mm, -800));
    let cabin = Part::new(PartId(0), Primitive::Box { size_mm: I64Vec2::new(3000, 1400) }, I64Vec2::ZERO);
    let arch =
        [[-2000, -1000], [-1000, -1000], [0, 0], [1000, -1000], [2000, -1000], [0, 1500]].map(I64Vec2::from);
    let shapes = [
        Shape::rectangle(3000, 2000),
        Shape::capsule(3000, 1000),
        Shape::polygon(arch),
        Shape::parts([cabin, leg(1, -1200), leg(2, 1200)]),
    ];
    shapes.map(BodySpec::new).to_vec()
}

/// Each has level ground at `RADIUS_M` straight above its centre.
fn worlds() -> Vec<Shape> {
    let radius_mm = mm(RADIUS_M);
    let corner =
        |index: i32| mm2(DVec2::from_angle(TAU * f64::from(index) / 6.0) * RADIUS_M / (TAU / 12.0).cos());
    let core = Part::new(PartId(0), Primitive::Circle { radius_mm }, I64Vec2::ZERO);
    let belt = Part::new(
        PartId(1),
        Primitive::Box { size_mm: I64Vec2::new(3 * radius_mm, radius_mm) },
        I64Vec2::ZERO,
    );
    let square = Shape::rectangle(2 * radius_mm, 2 * radius_mm);
    vec![
        Shape::circle(radius_mm),
        square,
        Shape::capsule(radius_mm, radius_mm),
        Shape::polygon((0..6).map(corner)),
        Shape::parts([core, belt]),
    ]
}

#[test]
fn every_ship_lands_on_every_planet_rests_and_takes_off() {
    for (world, spec) in
        worlds().into_iter().flat_map(|world| ships().into_iter().map(move |ship| (world.clone(), ship)))
    {
        let (mut universe, planet) = planet(world);
        let ship = hover(&mut universe, planet, spec, DVec2::new(12.3, RADIUS_M + 3.0));
        assert!(!starts(&universe.run(3.0)).is_empty());
        let landed_m = spot_m(&universe, planet, ship);
        assert_eq!(universe.run(120.0), []);
        assert_near(spot_m(&universe, planet, ship), landed_m, 0.0025);
        let gap_m = gap_between_m(universe.the(ship), universe.the(planet));
        assert!(gap_m.abs() < 0.002, "{gap_m}");
        assert!(universe.zones().all(|zone| zone.is_resting()) && universe.zones().len() == 1);

        let up = (universe.position_m(ship) - universe.position_m(planet)).normalize();
        universe.apply(Command::SetForce { body: ship, force_n: up * 20_000.0 }).unwrap();
        assert_eq!(universe.run(2.0), [Event::ContactEnd { a: planet, b: ship }]);
        let weight_m_s2 =
            GRAVITATIONAL_CONSTANT * EARTH_KG / RADIUS_M.powi(2) - RADIUS_M * SPIN_RAD_S.powi(2);
        assert_near(spot_m(&universe, planet, ship) - landed_m, [0.0, 2.0 * (20.0 - weight_m_s2)], 0.02);
    }
}

#[test]
fn a_thousand_parked_ships_are_resting_zones_until_one_is_hit() {
    let (mut universe, planet) = planet(Shape::circle(mm(RADIUS_M)));
    let arm_m = |index: u32| DVec2::from_angle(TAU * f64::from(index) / 1000.0) * (RADIUS_M + 1.05);
    let fleet: Vec<BodyId> =
        (0..1000).map(|index| hover(&mut universe, planet, block(3.0, 2.0), arm_m(index))).collect();
    universe.run(1.5);
    assert_eq!(universe.zones().filter(|zone| zone.is_resting() && zone.bodies().len() == 1).count(), 1000);

    let before_m = spot_m(&universe, planet, fleet[0]);
    let shot = ball(0.2).kg(100.0).at(universe.position_m(fleet[0]) - DVec2::Y * 3.0);
    universe.add(shot.moving(universe.velocity_m_s(fleet[0]) + DVec2::Y * 55.0));
    universe.run(0.25);
    assert_eq!(universe.zones().filter(|zone| zone.is_resting()).count(), 999);
    universe.run(3.0);
    // 5 m/s, with a friction of 1.
    assert_near(spot_m(&universe, planet, fleet[0]) - before_m, [0.0, 1.35], 0.2);
}

#[test]
fn a_crate_slides_to_a_halt_where_friction_says() {
    for speed_m_s in [3.0, 30.0, 100.0] {
        let (mut universe, planet) = planet(Shape::circle(mm(RADIUS_M)));
        let cargo = hover(&mut universe, planet, block(4.0, 1.0), DVec2::Y * (RADIUS_M + 0.5));
        universe.run(1.0);
        universe.apply(Command::Impulse { body: cargo, impulse_n_s: DVec2::X * 1000.0 * speed_m_s }).unwrap();
        assert_eq!(universe.run(12.0), []);
        let expected_m = speed_m_s * speed_m_s / (2.0 * 9.79);
        let slid_m = spot_m(&universe, planet, cargo).x;
        assert!((slid_m / expected_m - 1.0).abs() < 0.02, "{slid_m} for {expected_m}");
    }
}

#[test]
fn a_stack_stands_and_falls_when_its_foot_is_removed() {
    let (mut universe, planet) = planet(Shape::circle(mm(RADIUS_M)));
    let level = |index: u32| DVec2::Y * (RADIUS_M + 0.5 + f64::from(index));
    let stack: Vec<BodyId> =
        (0..8).map(|index| hover(&mut universe, planet, block(1.0, 1.0), level(index))).collect();
    universe.run(20.0);
    assert_near(spot_m(&universe, planet, stack[7]), level(7), 0.02);
    assert!(universe.zones().all(|zone| zone.is_resting()) && universe.zones().len() == 1);
    universe.apply(Command::Despawn { body: stack[0] }).unwrap();
    universe.run(3.0);
    assert_near(spot_m(&universe, planet, stack[7]), level(6), 0.05);
}

#[test]
fn the_far_end_of_a_long_hull_is_as_exact_as_the_middle() {
    for hull in [Shape::rectangle(mm(2e6), mm(10.0)), Shape::capsule(mm(2e6), mm(5.0))] {
        let mut universe = Universe::default();
        let angle = Angle::from_radians(0.7);
        let hull = universe.add(BodySpec::new(hull).kg(1e12).rough(1.0).with(|spec| spec.angle = angle));
        let cargo = block(0.5, 0.5)
            .at(angle.direction().rotate(DVec2::new(999_000.0, 5.5)))
            .pushed(angle.direction().perp() * -5.0);
        let cargo = universe.add(cargo.rough(1.0).with(|spec| spec.angle = angle));
        universe.run(30.0);
        assert_near(spot_m(&universe, hull, cargo), [999_000.0, 5.25], 0.002);
    }
}

#[test]
fn a_crate_rides_the_floor_of_a_spinning_station() {
    let floor = |index: u32| {
        let angle = Angle::from_radians(TAU * f64::from(index) / 32.0);
        let mut part = Part::new(
            PartId(index),
            Primitive::Box { size_mm: I64Vec2::new(2000, 20_500) },
            mm2(angle.direction() * 101.0),
        );
        part.angle = angle;
        part
    };
    let mut universe = Universe::default();
    let station =
        universe.add(BodySpec::new(Shape::parts((0..32).map(floor))).kg(1e8).spinning(0.3).rough(1.0));
    let cargo = universe.add(block(1.0, 1.0).at([99.5, 0.0]).moving([0.0, 29.85]).spinning(0.3).rough(1.0));
    assert_eq!(starts(&universe.run(60.0)).len(), 1);
    assert_near(spot_m(&universe, station, cargo), [99.5, 0.0], 0.005);
    assert!(universe.zones().all(|zone| zone.is_resting()));
}

#[test]
fn a_ball_does_not_park_on_a_slope_in_weak_gravity() {
    let mut universe = Universe::default();
    universe.add(block(1000.0, 2.0).at([0.0, -1.0]).fixed());
    let ball = universe.add(ball(0.5).at([0.0, 0.5]).pushed([1e-4, -1e-3]));
    universe.run(100.0);
    assert_near(universe.position_m(ball), [0.5, 0.5], 0.01);
}
