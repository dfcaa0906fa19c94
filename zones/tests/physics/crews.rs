//! Bodies aboard others, and parts with layers of their own.

use stigma_zones::query::Filter;
use stigma_zones::*;

use crate::kit::*;

pub(crate) const FLOOR: Layer = Layer::new(1).unwrap();

pub(crate) fn slab(id: u32, size_m: [f64; 2], place_m: [f64; 2]) -> Part {
    Part::new(PartId(id), Primitive::Box { size_mm: mm2(size_m.into()) }, mm2(place_m.into()))
}

/// A floor of 20 m by 10 m, with a wall across its nose and one along its left side.
fn barge() -> BodySpec {
    let parts = [
        slab(0, [20.0, 10.0], [0.0, 0.0]).in_layer(FLOOR),
        slab(1, [0.2, 10.0], [9.9, 0.0]),
        slab(2, [20.0, 0.2], [0.0, 4.9]),
    ];
    BodySpec::new(Shape::parts(parts)).kg(1e5)
}

pub(crate) fn person() -> BodySpec {
    ball(0.3).kg(80.0).with(|it| it.ignores = FLOOR.into()).with_component(&Gait::default()).unwrap()
}

pub(crate) fn with_helms() -> Universe {
    let mut registry = Registry::new();
    registry.add::<Helm>(Audience::Nobody).add::<Handling>(Audience::Nobody);
    Universe::with_registry(Settings::default(), registry).unwrap()
}

pub(crate) fn hire(universe: &mut Universe, ship: BodyId, place_m: [f64; 2]) -> BodyId {
    let body = universe.add(person());
    universe.embark(body, ship, mm2(place_m.into()), Angle(0)).unwrap();
    body
}

/// By its place in the universe, and not by what it has stored.
pub(crate) fn place_m(universe: &Universe, body: BodyId, ship: BodyId) -> DVec2 {
    universe.the(ship).local_point_mm(universe.the(body).position_mm()).as_dvec2() / 1e3
}

fn wild() -> BodySpec {
    barge().at([1e15, -3e14]).moving([30_000.0, 7.0]).spinning(1.3).pushed([2e6, 1e6])
}

#[test]
fn a_passenger_keeps_its_place_through_burns_turns_and_crashes_and_changes_nothing() {
    let [empty, manned] = [false, true].map(|is_manned| {
        let mut universe = Universe::default();
        let ship = universe.add(wild());
        universe.add(ball(30.0).kg(1e6).at([1e15 + 120.0, -3e14 + 50.0]).moving([30_000.0, 7.0]));
        let body = is_manned.then(|| hire(&mut universe, ship, [-7.0, 3.0]));
        for _ in 0..640 {
            universe.step();
            body.into_iter().for_each(|body| assert_near(place_m(&universe, body, ship), [-7.0, 3.0], 0.003));
        }
        assert!(universe.stats().contacts > 0);
        (universe.the(ship).motion(), universe.stats())
    });
    assert_eq!((manned.0, manned.1.contacts, manned.1.impacts), (empty.0, empty.1.contacts, empty.1.impacts));
}

#[test]
fn a_walker_slides_along_walls_into_a_corner_and_does_not_move_the_ship() {
    let mut universe = with_helms();
    let ship = universe.add(barge().spinning(2.0));
    let (body, start) = (hire(&mut universe, ship, [0.0, 0.0]), universe.the(ship).motion());
    universe.insert(body, Helm::new(1.0, 0.0, 0.0)).unwrap();
    universe.run(1.0);
    assert_near(place_m(&universe, body, ship), [3.76, 0.0], 0.01);
    universe.insert(body, Helm::new(1.0, 0.5, 0.0)).unwrap();
    universe.run(5.0);
    assert_near(place_m(&universe, body, ship), [9.5, 4.5], 0.003);
    assert_eq!(universe.the(ship).motion(), start.coasted(0, universe.tick(), TickRate::default()));
}

#[test]
fn no_push_takes_a_passenger_through_a_wall_or_another_or_a_gap_that_is_too_narrow() {
    for (push_m_s, others_m, end_m) in
        [(2e5, &[][..], 9.5), (15.0, &[[2.0, 0.0]], 1.4), (15.0, &[[2.0, 0.55], [2.0, -0.55]], 1.76)]
    {
        let mut universe = Universe::default();
        let ship = universe.add(barge());
        let body = hire(&mut universe, ship, [0.0, 0.0]);
        others_m.iter().for_each(|&it| _ = hire(&mut universe, ship, it));
        universe.apply(Command::Impulse { body, impulse_n_s: DVec2::X * 80.0 * push_m_s }).unwrap();
        universe.run(2.0);
        assert_near(place_m(&universe, body, ship), [end_m, 0.0], 0.2);
        assert_eq!(universe.the(body).motion_aboard().unwrap().velocity_mm_s, IVec2::ZERO);
    }
}

#[test]
fn where_the_floor_ends_it_steps_off_with_its_velocity() {
    let mut universe = with_helms();
    let ship = universe.add(barge().moving([100.0, 0.0]));
    let body = hire(&mut universe, ship, [-9.0, 0.0]);
    universe.insert(body, Helm::new(-1.0, 0.0, 0.0)).unwrap();
    assert_eq!(universe.run(2.0), [Event::SteppedOff { body, from: ship }]);
    assert_eq!((universe.the(body).carrier(), universe.the(body).mobility()), (None, Mobility::Dynamic));
    assert_near(universe.velocity_m_s(body), [96.0, 0.0], 0.001);
}

#[test]
fn it_steps_off_when_its_floor_or_its_ship_is_gone() {
    for is_sunk in [false, true] {
        let mut universe = Universe::default();
        let ship = universe.add(barge().spinning(1.0));
        let body = hire(&mut universe, ship, [-5.0, 0.0]);
        universe.step();
        let before_m_s = universe.velocity_m_s(body);
        let loss = if is_sunk {
            Command::Despawn { body: ship }
        } else {
            Command::RemoveParts { body: ship, parts: vec![PartId(0)] }
        };
        universe.apply(loss).unwrap();
        assert!(universe.run(0.1).contains(&Event::SteppedOff { body, from: ship }));
        assert_near(universe.velocity_m_s(body), before_m_s, 0.3);
    }
}

#[test]
fn it_goes_along_through_teleports_stowing_and_saves() {
    let mut universe = Universe::default();
    let ship = universe.add(wild());
    let body = hire(&mut universe, ship, [3.0, -2.0]);
    universe.run(1.0);
    universe
        .apply(Command::Teleport { body: ship, position_mm: I64Vec2::splat(-1 << 50), angle: Angle(1 << 61) })
        .unwrap();
    assert_near(place_m(&universe, body, ship), [3.0, -2.0], 0.003);
    assert_eq!(universe.bodies_within(universe.the(ship).position_mm(), 20_000), [ship, body]);

    universe.apply(Command::Impulse { body, impulse_n_s: DVec2::X * 400.0 }).unwrap();
    universe.step();
    let mut copy = restored(&universe);
    assert_eq!(universe.run(1.0), copy.run(1.0));
    assert_eq!(copy.hash(), universe.hash());

    let (before_m, stowed) = (place_m(&universe, body, ship), universe.stow(ship).unwrap());
    assert_eq!(universe.stats().bodies, 0);
    let back = universe.unstow(&stowed, Placement::new(I64Vec2::ZERO, IVec2::X, Angle(5 << 60))).unwrap();
    universe.run(1.0);
    assert_near(place_m(&universe, back.bodies[&body], back.body), before_m, 0.005);

    let alone = universe.stow(back.bodies[&body]).unwrap();
    let back =
        universe.unstow(&alone, Placement::new(I64Vec2::splat(1 << 30), IVec2::ZERO, Angle(0))).unwrap();
    assert_eq!(
        (universe.the(back.body).carrier(), universe.the(back.body).mobility()),
        (None, Mobility::Dynamic)
    );
}

#[test]
fn a_floor_stops_shots_from_outside_and_lets_those_that_ignore_it_reach_the_crew() {
    for ignores in [Layers::NONE, FLOOR.into()] {
        let mut universe = Universe::default();
        let ship = universe.add(barge().moving([0.0, 500.0]).pushed([0.0, 1e5]));
        let body = hire(&mut universe, ship, [2.0, 0.0]);
        universe.run(5.0);
        let (from_mm, to_mm) =
            (universe.the(body).position_mm() - I64Vec2::X * 30_000, universe.the(body).position_mm());
        let struck = if ignores == Layers::NONE { ship } else { body };
        assert_eq!(
            universe.cast_ray(from_mm, to_mm, Filter::new().over_parts(ignores)).unwrap().unwrap().body,
            struck
        );

        let shot = ball(0.02).kg(0.1).moving(universe.velocity_m_s(ship) + DVec2::X * 4000.0);
        universe.add(
            shot.with(|it| (it.position_mm, it.ignores, it.reaction) = (from_mm, ignores, Reaction::Vanish)),
        );
        assert_eq!(Vec::from_iter(starts(&universe.run(1.0)).iter().map(|it| it.a)), [struck]);
        // A blow of 400 N·s gives it 5 m/s, which the floor takes away within 42 cm.
        assert_near(place_m(&universe, body, ship), [if struck == body { 2.38 } else { 2.0 }, 0.0], 0.05);
    }
}

#[test]
fn a_free_body_that_ignores_a_floor_floats_over_it_and_rests_against_a_wall() {
    for ship in [barge().fixed(), barge().kg(1000.0)] {
        let mut universe = Universe::default();
        let ship = universe.add(ship);
        let body = universe.add(person().at([-12.0, 1.0]).pushed([300.0, 0.0]));
        let contacts = starts(&universe.run(6.0));
        assert!(!contacts.is_empty() && contacts.iter().all(|it| it.part_a != PartId(0)), "{contacts:?}");
        assert_close(place_m(&universe, body, ship).x, 9.5, 0.02);
    }
}

#[test]
fn a_passenger_does_not_stop_what_is_heavier() {
    let mut universe = Universe::default();
    let ship = universe.add(barge());
    hire(&mut universe, ship, [0.0, 0.0]);
    let rover = universe.add(
        block(2.0, 2.0).kg(2000.0).at([-15.0, 0.0]).moving([10.0, 0.0]).with(|it| it.ignores = FLOOR.into()),
    );
    universe.run(2.0);
    assert_near(universe.position_m(rover), [5.0, 0.0], 0.001);
}

#[test]
fn what_cannot_go_aboard_is_refused() {
    let mut universe = Universe::default();
    let [ship, other] =
        [0.0, 100.0].map(|x_m| universe.add(barge().at([x_m, 0.0]).with(|it| it.ignores = FLOOR.into())));
    let body = hire(&mut universe, ship, [0.0, 0.0]);
    let [solid, post] = [ball(1.0), person().fixed()].map(|it| universe.add(it.at([0.0, 50.0])));
    let before = universe.hash();
    for (body, carrier, x_m) in [
        (body, ship, -11.0),
        (solid, ship, 0.0),
        (post, ship, 0.0),
        (ship, other, 0.0),
        (other, body, 0.0),
        (other, other, 0.0),
    ] {
        assert!(universe.embark(body, carrier, I64Vec2::X * mm(x_m), Angle(0)).is_err());
    }
    assert!(universe.add_joint(JointSpec::new(JointKind::Rope, [body, other])).is_err());
    assert!(universe.apply(Command::SetMobility { body, mobility: Mobility::Dynamic }).is_err());
    assert!(universe.apply(Command::Disembark { body: solid }).is_err());
    assert_eq!(universe.hash(), before);

    (1..1024).for_each(|_| _ = hire(&mut universe, ship, [1.0, 1.0]));
    let last = universe.add(person());
    assert!(universe.embark(last, ship, I64Vec2::ZERO, Angle(0)).unwrap_err().to_string().contains("1,024"));
}
