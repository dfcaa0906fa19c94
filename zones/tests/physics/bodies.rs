//! Driving a body, and changing it.

use stigma_zones::{
    Angle, Axes, BodySpec, Command, DVec2, Damping, Error, Event, I64Vec2, Load, Locks, Mass, Mobility, Part,
    PartId, Primitive, Removal, Shape, Universe,
};

use crate::kit::*;
use crate::random::cases;

#[test]
fn a_thrust_in_the_bodys_axes_turns_with_it() {
    let mut universe = Universe::default();
    let ship = universe
        .add(ball(1.0).spinning(2.0).with(|spec| spec.thrusts = vec![Load::new(DVec2::X * 4.0, Axes::Body)]));
    universe.run(1.0);
    assert_near(universe.velocity_m_s(ship), [2.0 * 2f64.sin(), 2.0 * (1.0 - 2f64.cos())], 0.001);
}

#[test]
fn a_thrust_that_turns_once_a_tick_adds_up_to_nothing() {
    let mut universe = Universe::default();
    let ship = ball(1.0).spinning(64.0 * std::f64::consts::TAU);
    let ship = universe.add(ship.with(|spec| spec.thrusts = vec![Load::new(DVec2::X * 100.0, Axes::Body)]));
    universe.run(1.0);
    assert_near(universe.velocity_m_s(ship), [0.0, 0.0], 0.0);
}

#[test]
fn forces_and_impulses_at_a_point_turn_a_body() {
    let mut universe = Universe::default();
    // An inertia of 4 kg·m².
    let body = universe
        .add(ball(2.0).kg(2.0).with(|spec| spec.angle = Angle::from_radians(std::f64::consts::FRAC_PI_2)));
    let impulse = Load::new(DVec2::X * 8.0, Axes::World).at(I64Vec2::X * 1000);
    universe.apply(Command::ImpulseAt { body, impulse }).unwrap();
    assert_near(
        [universe.velocity_m_s(body).x, universe.the(body).motion().spin_rad_s].into(),
        [4.0, -2.0],
        1e-9,
    );
    let couple =
        [1.0, -1.0].map(|side| Load::new(DVec2::Y * 3.0 * side, Axes::Body).at(mm2(DVec2::X * side)));
    universe.apply(Command::SetThrusts { body, thrusts: couple.to_vec() }).unwrap();
    universe.apply(Command::SetTorque { body, torque_n_m: 2.0 }).unwrap();
    universe.run(2.0);
    assert_near(
        [universe.velocity_m_s(body).x, universe.the(body).motion().spin_rad_s].into(),
        [4.0, 2.0],
        1e-6,
    );
}

#[test]
fn damping_and_gravity_scale_follow_their_formulas() {
    let mut universe = Universe::default();
    universe
        .add(ball(1.0).kg(1e19 / stigma_zones::GRAVITATIONAL_CONSTANT).at([0.0, -1e9]).fixed().attracting());
    let damping = Damping { linear_per_s: 0.5, angular_per_s: 2.0 };
    let body = universe.add(
        ball(1.0)
            .moving([10.0, 0.0])
            .spinning(3.0)
            .with(|spec| (spec.damping, spec.gravity_scale) = (damping, -0.5)),
    );
    universe.run(2.0);
    let left = (-1f64).exp();
    assert_near(universe.velocity_m_s(body), [10.0 * left, 10.0 * (1.0 - left)], 0.001);
    assert!((universe.the(body).motion().spin_rad_s - 3.0 * (-4f64).exp()).abs() < 1e-9);
}

#[test]
fn nothing_changes_a_locked_axis() {
    cases(60, |random| {
        let mut universe = Universe::default();
        let locks = Locks { x: random.chance(0.5), y: random.chance(0.5), spin: random.chance(0.5) };
        let id = universe.add(
            random.body(2.0, 3.0).kg(1.0).pushed(random.direction() * 0.1).with(|spec| spec.locks = locks),
        );
        for index in 0..5 {
            let outward = DVec2::from_angle(f64::from(index) * 1.25);
            universe.add(random.body(1.5, 3.0).kg(2.0).at(outward * 3.0).pushed(outward * -20.0));
        }
        assert!(!starts(&universe.run(2.0)).is_empty());
        let motion = universe.the(id).motion();
        assert!(
            (!locks.x || motion.velocity_mm_s.x == 0) && (!locks.y || motion.velocity_mm_s.y == 0),
            "{motion:?}"
        );
        assert!(!locks.spin || motion.spin_rad_s == 0.0);
        assert_eq!(universe.stats().zone_faults, 0);
    });
}

#[test]
fn a_body_on_rails_bears_a_load_and_slides_along_them() {
    let mut universe = Universe::default();
    let car = universe.add(
        block(4.0, 1.0)
            .rough(1.0)
            .pushed([2.0, 0.0])
            .with(|spec| spec.locks = Locks { x: false, y: true, spin: true }),
    );
    let cargo = universe.add(block(1.0, 1.0).at([1.0, 1.0]).rough(1.0).pushed([0.0, -10.0]));
    universe.run(3.0);
    assert_near(universe.position_m(car), [4.5, 0.0], 0.05);
    assert_near(universe.position_m(cargo) - universe.position_m(car), [1.0, 1.0], 0.01);
}

#[test]
fn a_body_knows_what_it_rests_on() {
    let mut universe = Universe::default();
    let floor = universe.add(block(100.0, 1.0).at([0.0, -1.0]).fixed());
    let [low, high] = [0.0, 1.0].map(|y_m| universe.add(block(1.0, 1.0).at([0.0, y_m]).pushed([0.0, -10.0])));
    let sliding = universe.add(block(1.0, 1.0).at([5.0, 0.0]).moving([3.0, 0.0]).pushed([0.0, -10.0]));
    universe.run(1.0);
    assert_eq!(
        [floor, low, high, sliding].map(|id| universe.the(id).resting_on()),
        [None, Some(floor), Some(low), None]
    );
}

#[test]
fn a_changed_floor_is_met_anew() {
    let mut universe = Universe::default();
    let floor = universe.add(block(100.0, 2.0).at([0.0, -1.5]).fixed());
    let body = universe.add(block(1.0, 1.0).pushed([0.0, -10.0]));
    universe.run(1.0);
    universe
        .apply(Command::SetShape { body: floor, shape: Shape::rectangle(100_000, 1000), mass: Mass::Kg(9.0) })
        .unwrap();
    universe.run(2.0);
    assert_near(universe.position_m(body), [0.0, -0.5], 0.002);
    universe
        .apply(Command::Teleport { body: floor, position_mm: I64Vec2::new(0, -3000), angle: Angle(0) })
        .unwrap();
    universe.run(2.0);
    assert_near(universe.position_m(body), [0.0, -2.0], 0.002);
    universe.apply(Command::SetMobility { body: floor, mobility: Mobility::Dynamic }).unwrap();
    universe.apply(Command::SetMass { body: floor, mass: Mass::Kg(4.0) }).unwrap();
    universe.run(1.0);
    assert_near(universe.velocity_m_s(floor), [0.0, -2.0], 0.02);
}

#[test]
fn a_lifetime_ends() {
    let mut universe = Universe::default();
    let body = universe.add(ball(1.0).with(|spec| spec.lifetime_ticks = Some(2)));
    universe.step();
    assert!(universe.body(body).is_some());
    universe.step();
    assert_eq!(universe.events(), [Event::Removed { body, cause: Removal::Expired }]);
}

fn cell(id: u32, density_kg_m2: Option<f64>) -> Part {
    let mut part = Part::new(
        PartId(id),
        Primitive::Box { size_mm: I64Vec2::splat(1000) },
        I64Vec2::new(1000 * i64::from(id % 3), 1000 * i64::from(id / 3)),
    );
    part.density_kg_m2 = density_kg_m2;
    part
}

#[test]
fn breaking_off_parts_keeps_mass_and_both_momenta() {
    cases(200, |random| {
        let (mut universe, share) = (Universe::default(), random.pick(&[0.0, 0.5, 1.0]));
        let parts: Vec<Part> =
            (0..9).map(|id| cell(id, random.chance(share).then(|| random.magnitude(1.0..100.0)))).collect();
        let mass = random.pick(&[Mass::Kg(50.0), Mass::Kg(5000.0), Mass::KgPerM2(20.0)]);
        let ship = BodySpec::new(Shape::parts(parts))
            .moving(random.direction() * 3e4)
            .spinning(random.between(-9.0..9.0));
        let ship =
            universe.add(ship.with(|spec| {
                (spec.mass, spec.angle) = (mass, Angle::from_radians(random.between(0.0..6.0)))
            }));
        let (centre_m, velocity_m_s) = (universe.position_m(ship), universe.velocity_m_s(ship));
        let totals = |universe: &Universe| {
            let turning = |body: stigma_zones::Body| {
                let orbit = (universe.position_m(body.id()) - centre_m)
                    .perp_dot(universe.velocity_m_s(body.id()) - velocity_m_s);
                body.inertia_kg_m2() * body.motion().spin_rad_s + body.mass_kg() * orbit
            };
            let mass_kg: f64 = universe.bodies().map(|body| body.mass_kg()).sum();
            (mass_kg, momentum_n_s(universe) / mass_kg, universe.bodies().map(turning).sum::<f64>() / mass_kg)
        };
        let (before, origin_mm) = (totals(&universe), universe.the(ship).position_mm());
        let ids: Vec<PartId> = (0..8).filter(|&id| id == 2 || random.chance(0.3)).map(PartId).collect();
        let piece = universe.break_off(ship, &ids).unwrap();
        let after = totals(&universe);
        assert!(
            (after.0 / before.0 - 1.0).abs() < 1e-9 && (after.2 - before.2).abs() < 0.02,
            "{before:?} became {after:?}"
        );
        assert_near(after.1, before.1, 0.002);
        for id in [ship, piece] {
            assert_near((universe.the(id).position_mm() - origin_mm).as_dvec2(), [0.0, 0.0], 2.9);
        }
    });
}

#[test]
fn parts_keep_their_ids_and_contacts_name_them() {
    let mut universe = Universe::default();
    let body = universe.add(block(1.0, 1.0).kg(10.0).moving([5.0, 0.0]));
    universe.apply(Command::AddPart { body, part: cell(1, None) }).unwrap();
    universe.apply(Command::AddPart { body, part: cell(2, Some(30.0)) }).unwrap();
    assert!((universe.the(body).mass_kg() - 50.0).abs() < 1e-9);
    universe.apply(Command::RemoveParts { body, parts: vec![PartId(0)] }).unwrap();
    assert_near(universe.position_m(body), [1.75, 0.0], 0.0);

    let hash = universe.hash();
    let remove =
        |ids: &[u32]| Command::RemoveParts { body, parts: ids.iter().copied().map(PartId).collect() };
    assert_eq!(universe.apply(remove(&[0])), Err(Error::NoSuchPart { body, part: PartId(0) }));
    for command in [remove(&[]), remove(&[1, 2]), Command::AddPart { body, part: cell(2, None) }] {
        assert!(universe.apply(command).is_err() && universe.hash() == hash);
    }
    universe.add(ball(0.1).at([2.0, 3.0]).moving([5.0, -100.0]));
    assert_eq!(starts(&universe.run(0.1))[0].part_a, PartId(2));
}

#[test]
fn points_and_vectors_go_between_a_bodys_axes_and_the_worlds() {
    use stigma_zones::{Angle, DVec2, I64Vec2, IVec2, Shape};

    let (mut universe, far_mm) = (Universe::default(), I64Vec2::new(1 << 62, 0));
    // Its centre of mass is a metre along each axis.
    let mut spec =
        stigma_zones::BodySpec::new(Shape::polygon([[0, 0], [3000, 0], [0, 3000]].map(I64Vec2::from)));
    (spec.position_mm, spec.angle, spec.spin_rad_s) = (far_mm, Angle(1 << 62), 2.0);
    let id = universe.add(spec);
    let (body, nose_mm) = (universe.the(id), far_mm + I64Vec2::new(0, 3000));
    assert_eq!(
        (body.world_point_mm([3000, 0].into()), body.local_point_mm(nose_mm)),
        (nose_mm, [3000, 0].into())
    );
    assert_near(body.world_vector(DVec2::X), DVec2::Y, 1e-12);
    assert_near(body.local_vector(DVec2::X), -DVec2::Y, 1e-12);
    assert_eq!(body.velocity_at_mm_s(nose_mm), IVec2::new(-4000, 2000));
}
