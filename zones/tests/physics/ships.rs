//! Built ships: splitting, thrusters and whole assemblies.

use serde::{Deserialize, Serialize};
use stigma_zones::*;

use crate::crews::{FLOOR, hire, place_m, slab, with_helms};
use crate::kit::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Ore(u32);

impl Component for Ore {
    const NAME: &str = "ore";
}

/// Floors of 2 m, numbered in this order.
fn cells(places: impl IntoIterator<Item = [i32; 2]>) -> BodySpec {
    let cell = |(place, id): ([i32; 2], u32)| {
        slab(id, [2.0; 2], place.map(|it| 2.0 * f64::from(it))).in_layer(FLOOR)
    };
    BodySpec::new(Shape::parts(places.into_iter().zip(0..).map(cell)))
}

fn part_ids(universe: &Universe, id: BodyId) -> Vec<u32> {
    universe.the(id).shape().to_parts().iter().map(|it| it.id.0).collect()
}

#[test]
fn a_ship_that_is_cut_in_two_splits_and_all_that_is_on_it_goes_with_its_part() {
    let mut registry = Registry::new();
    registry.add_for_parts::<Ore>(Audience::Nobody);
    let mut universe = Universe::with_registry(Settings::default(), registry).unwrap();
    let thrusts = [0, 4, 12].map(|x_m| Load::new(DVec2::X * 1e-3, Axes::Body).at(I64Vec2::X * x_m * 1000));
    let hull = cells((0..7).map(|x| [x, 0])).kg(1000.0).spinning(0.1).with(|it| it.thrusts = thrusts.into());
    let ship = universe.add(hull.with_component(&Splits).unwrap());
    (0..7).for_each(|at| universe.insert_part(ship, PartId(at), Ore(at)).unwrap());
    let crew = [0.0, 4.0, 12.0].map(|x_m| hire(&mut universe, ship, [x_m, 0.0]));
    let turrets = [0.0, 4.0, 12.0].map(|x_m| universe.add(ball(0.2).kg(1.0).at([x_m, 1.5])));
    let joints = turrets.map(|it| universe.add_joint(JointSpec::new(JointKind::Weld, [it, ship])).unwrap());
    universe.run(1.0);

    let stern_m_s =
        universe.the(ship).velocity_at_mm_s(universe.the(ship).world_point_mm(I64Vec2::X * 1000)).as_dvec2()
            / 1e3;
    universe.apply(Command::RemoveParts { body: ship, parts: vec![PartId(2)] }).unwrap();
    let stern = BodyId(universe.next_body_id().0 - 1);
    assert_near(universe.velocity_m_s(stern), stern_m_s, 0.002);
    let events = universe.run(3.0);
    assert!(events.contains(&Event::BrokeOff { body: stern, from: ship }));
    assert!(events.contains(&Event::SteppedOff { body: crew[1], from: ship }));
    assert_eq!(universe.joint(joints[1]), None);

    for (piece, parts, at, x_m) in [(stern, 0..2, 0, 0.0), (ship, 3..7, 2, 12.0)] {
        assert_eq!(part_ids(&universe, piece), Vec::from_iter(parts.clone()));
        assert_eq!(universe.get(piece), Some(ByPart::from_iter(parts.map(|it| (PartId(it), Ore(it))))));
        assert_eq!(universe.the(piece).thrusts(), [thrusts[at]]);
        assert_eq!(universe.joint(joints[at]).unwrap().bodies, [turrets[at], piece]);
        assert_near(place_m(&universe, turrets[at], piece), [x_m, 1.5], 0.005);
        assert_near(place_m(&universe, crew[at], piece), [x_m, 0.0], 0.003);
        assert!(universe.has::<Splits>(piece));
    }
}

#[test]
fn parts_hold_by_an_edge_an_overlap_or_a_curve_but_not_corner_to_corner() {
    let pieces = |other: Part| {
        let mut universe = Universe::default();
        let ship = universe.add(BodySpec::new(Shape::parts([slab(0, [2.0; 2], [0.0; 2]), other])));
        universe.split(ship).unwrap().len()
    };
    let disc = Part::new(PartId(1), Primitive::Circle { radius_mm: 1000 }, I64Vec2::X * 2000);
    assert_eq!([[2.0, 0.0], [2.002, 1.9], [1.0, 1.0]].map(|it| pieces(slab(1, [2.0; 2], it))), [0; 3]);
    assert_eq!([[2.0, 2.0], [-2.0, 2.0], [2.01, 0.0]].map(|it| pieces(slab(1, [2.0; 2], it))), [1; 3]);
    assert_eq!(pieces(disc), 0);
}

#[test]
fn a_ship_that_shatters_keeps_its_mass_and_momentum() {
    let mut universe = Universe::default();
    let ship = universe.add(
        cells((0..1800).filter(|it| (it / 60 + it) % 2 == 0).map(|it| [it % 60, it / 60]))
            .moving([3.0, 4.0])
            .spinning(0.2),
    );
    let (mass_kg, before_n_s) = (universe.the(ship).mass_kg(), momentum_n_s(&universe));
    assert_eq!(universe.split(ship).unwrap().len(), 899);
    assert_close(universe.bodies().map(|it| it.mass_kg()).sum(), mass_kg, 1e-6 * mass_kg);
    assert_near(momentum_n_s(&universe) / mass_kg, before_n_s / mass_kg, 0.001);
}

/// Ten tonnes, with two engines of 40 kN that lie unevenly about its middle, and four thrusters that turn it.
fn lopsided(universe: &mut Universe) -> BodyId {
    let all = [
        (0, 1, 4e4, 0.0),
        (0, -3, 4e4, 0.0),
        (8, 0, 0.0, 1e4),
        (8, 0, 0.0, -1e4),
        (2, 0, 0.0, 1e4),
        (2, 0, 0.0, -1e4),
    ];
    let thruster = |((x_m, y_m, x_n, y_n), id)| {
        (PartId(id), Thruster::new(I64Vec2::new(x_m, y_m) * 1000, DVec2::new(x_n, y_n)))
    };
    let thrusters: ByPart<Thruster> = all.into_iter().zip(0..).map(thruster).collect();
    let hull = cells((0..6).map(|x| [x, 0])).kg(1e4);
    universe.add(hull.with_component(&thrusters).unwrap().with_component(&Handling::default()).unwrap())
}

#[test]
fn the_helm_gets_what_the_thrusters_can_give_and_no_more() {
    let fly = |helm: Helm, lost: &[u32]| {
        let mut universe = with_helms();
        let ship = lopsided(&mut universe);
        lost.iter()
            .for_each(|&it| _ = universe.get_mut::<ByPart<Thruster>>(ship).unwrap().0.remove(&PartId(it)));
        universe.insert(ship, helm).unwrap();
        universe.run(1.0);
        universe.velocity_m_s(ship).extend(spin_rad_s(&universe, ship))
    };
    for (helm, lost, expected) in [
        // The engines' 80 kN·m is more than the 60 that the others can take back, so one is throttled down.
        ([1.0, 0.0, 0.0], &[][..], [7.33, 0.0, 0.0]),
        ([0.5, 0.0, 0.0], &[], [4.03, 0.0, 0.0]),
        ([-1.0, 0.0, 0.0], &[], [0.0, 0.0, 0.0]),
        ([0.0, 1.0, 0.0], &[], [0.0, 2.0, 0.0]),
        ([0.0, 0.0, 1.0], &[], [0.0, 0.0, 0.486]),
        ([1.0, 0.0, 0.0], &[1], [4.0, 0.0, 0.0]),
        ([1.0, 1.0, 1.0], &[0, 1, 2, 3, 4, 5], [0.0, 0.0, 0.0]),
    ] {
        let found = fly(Helm::new(helm[0], helm[1], helm[2]), lost);
        assert_near(found.truncate(), [expected[0], expected[1]], 0.3);
        assert_close(found.z, expected[2], 0.02);
    }
}

#[test]
fn a_thruster_of_over_1e30_newtons_is_refused() {
    let mut universe = Universe::default();
    let ship = universe.add(cells([[0, 0], [1, 0]]));
    let thruster = |y_n| Thruster::new(I64Vec2::ZERO, DVec2::new(0.0, y_n));
    universe.insert_part(ship, PartId(0), thruster(-1e30)).unwrap();
    for y_n in [1.1e30, -1.1e30, f64::NAN] {
        let error = universe.insert_part(ship, PartId(0), thruster(y_n)).unwrap_err().to_string();
        assert!(error.contains("at most 1e30 N"), "{error}");
    }
}

#[test]
fn a_ship_with_thrusters_flies_as_predicted_and_stops_turning_exactly() {
    let mut universe = with_helms();
    let ship = lopsided(&mut universe);
    universe.apply(Command::RemoveParts { body: ship, parts: vec![PartId(1)] }).unwrap();
    let (thrusters, body) = (universe.get::<ByPart<Thruster>>(ship).unwrap(), universe.the(ship));
    assert_eq!(thrusters.0.len(), 5);
    let propulsion =
        Propulsion::new(thrusters.0.values(), body.centre_of_mass_m(), body.mass_kg(), body.inertia_kg_m2());
    for helm in [Helm::new(1.0, 0.0, 0.1), Helm::new(0.3, -0.5, -0.05), Helm::default(), Helm::default()] {
        universe.insert(ship, helm).unwrap();
        let (rate, now) = (TickRate::default(), universe.tick());
        let step =
            |it, tick| propulsion.response(helm, &it, &Handling::default(), rate).step(&it, tick, rate);
        let predicted = (now..now + 32).fold(universe.the(ship).motion(), step);
        universe.run(0.5);
        assert_near(universe.position_m(ship), predicted.position_mm.as_dvec2() / 1e3, 0.02);
    }
    assert_eq!(spin_rad_s(&universe, ship), 0.0);
}

/// A hull with a turret on a hinge, a gun that is welded to that, and a passenger.
fn gunship(universe: &mut Universe) -> [BodyId; 4] {
    let hull = universe.add(cells((0..3).map(|x| [x, 0])).kg(1000.0));
    let [turret, gun] = [2.0, 4.0].map(|y_m| universe.add(ball(0.5).kg(200.0).at([0.0, y_m])));
    universe.add_joint(JointSpec::new(JointKind::Hinge, [hull, turret])).unwrap();
    universe.add_joint(JointSpec::new(JointKind::Weld, [turret, gun])).unwrap();
    [hull, turret, gun, hire(universe, hull, [0.0, 0.0])]
}

#[test]
fn an_assembly_is_listed_and_placed_as_one() {
    let mut universe = Universe::default();
    let all @ [body, .., gun, _] = gunship(&mut universe);
    universe.run(0.5);
    assert_eq!(universe.assembly(gun), all);

    universe.apply(Command::SetAssemblyVelocity { body, velocity_mm_s: IVec2::new(300_000, 0) }).unwrap();
    universe.run(1.0);
    for id in all {
        assert_near(universe.velocity_m_s(id), [300.0, 0.0], 0.001);
        assert_close(spin_rad_s(&universe, id), 0.0, 1e-6);
    }

    let (position_mm, angle, velocity_mm_s) = (I64Vec2::splat(1 << 55), Angle(1 << 62), IVec2::new(0, -7000));
    universe
        .apply(Command::PlaceAssembly { body, position_mm, angle, velocity_mm_s, spin_rad_s: 0.5 })
        .unwrap();
    assert_eq!(
        (universe.the(body).position_mm(), universe.the(body).motion().velocity_mm_s),
        (position_mm, velocity_mm_s)
    );
    for id in all {
        let rigid_mm_s = universe.the(body).velocity_at_mm_s(universe.the(id).motion().position_mm);
        assert_near(universe.velocity_m_s(id), rigid_mm_s.as_dvec2() / 1e3, 0.002);
        assert_close(spin_rad_s(&universe, id), 0.5, 1e-12);
    }
    assert_near(place_m(&universe, gun, body), [0.0, 4.0], 0.005);
}

#[test]
fn a_shot_can_pass_through_all_of_its_shooters_assembly_and_no_other() {
    for spares in [false, true] {
        let mut universe = Universe::default();
        let [_, turret, gun, _] = gunship(&mut universe);
        let other = universe.add(ball(1.0).at([0.0, -20.0]));
        let shot = ball(0.05)
            .kg(0.1)
            .at([0.0, 4.0])
            .moving([0.0, -300.0])
            .with(|it| (it.parent, it.reaction) = (Some(gun), Reaction::Vanish));
        universe.add(if spares { shot.with_component(&SparesAssembly).unwrap() } else { shot });
        assert_eq!(
            Vec::from_iter(starts(&universe.run(1.0)).iter().map(|it| it.a)),
            [if spares { other } else { turret }]
        );
    }
}
