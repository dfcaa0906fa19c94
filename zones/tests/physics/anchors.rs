//! Bodies that others cannot move.

use stigma_zones::{Command, DVec2, Event, Universe};

use crate::kit::*;
use crate::random::cases;

#[test]
fn a_wall_ties_no_zones_together() {
    let mut universe = Universe::default();
    let wall = universe.add(block(10.0, 1.0).moving([3.0, 0.0]).kinematic().rough(1.0));
    let ids = [1.0, -1.0]
        .map(|side| universe.add(block(1.0, 1.0).at([0.0, side]).pushed([0.0, -10.0 * side]).rough(1.0)));
    universe.run(2.0);
    assert_eq!(universe.zones().map(|zone| zone.bodies()).collect::<Vec<_>>(), ids.map(|id| vec![id]));
    assert_near(universe.velocity_m_s(ids[0]), [3.0, 0.0], 0.001);
    universe.apply(Command::Despawn { body: wall }).unwrap();
    let ends = universe.run(0.1).iter().filter(|event| matches!(event, Event::ContactEnd { .. })).count();
    assert_eq!((ends, universe.zones().len()), (2, 0));
}

#[test]
fn a_giant_without_recoil_is_immovable_even_in_the_same_zone() {
    let mut universe = Universe::default();
    // The plank is a peer of both, and lies against the two.
    let giant = universe.add(block(40.0, 40.0).kg(1000.0).with(|spec| spec.recoil = false));
    let plank = universe.add(block(6.0, 1.0).kg(50.0).at([0.0, 20.5]));
    let pebble = universe.add(block(1.0, 1.0).at([3.5, 20.5]).pushed([0.0, -100.0]));
    universe.run(2.0);
    let zone = universe.the(giant).zone();
    assert!(zone.is_some() && [plank, pebble].iter().all(|&id| universe.the(id).zone() == zone));
    assert_near(universe.position_m(giant), [0.0, 0.0], 0.0);
    assert_near(universe.position_m(pebble), [3.5, 20.5], 0.003);
}

#[test]
fn cargo_rides_a_barge_that_a_tug_pushes() {
    let mut universe = Universe::default();
    let barge = universe.add(block(100.0, 20.0).kg(1e6).rough(1.0));
    universe.add(block(20.0, 20.0).kg(1e6).at([-60.0, 0.0]).pushed([4e6, 0.0]));
    let cargo = universe.add(block(1.0, 1.0).at([10.0, 10.5]).pushed([0.0, -10.0]).rough(1.0));
    assert_eq!(starts(&universe.run(30.0)).len(), 2);
    assert_near(universe.position_m(barge), [900.0, 0.0], 0.05);
    // The cargo's weight is off the centre, and has turned the barge a little.
    let place_m = universe.the(barge).motion().angle.direction().rotate(DVec2::new(10.0, 10.5));
    assert_near(universe.position_m(cargo) - universe.position_m(barge), place_m, 0.01);
    assert_eq!(universe.zones().len(), 2);
}

#[test]
fn a_body_caught_between_two_giants_is_crushed_and_gains_no_speed() {
    cases(40, |random| {
        let (mut universe, speed_m_s) =
            (Universe::new(random.settings()).unwrap(), random.magnitude(0.5..5000.0));
        let restitution = random.pick(&[0.0, 0.5]);
        universe.add(block(100.0, 100.0).at([-51.0, 0.0]).fixed().bouncy(restitution));
        universe.add(
            block(100.0, 100.0).at([51.0, 0.0]).moving([-speed_m_s, 0.0]).kinematic().bouncy(restitution),
        );
        let victim =
            universe.add(if random.chance(0.5) { ball(0.5) } else { block(1.0, 1.0) }.bouncy(restitution));
        let mut crushed = false;
        for _ in 0..2 + (4.0 / speed_m_s / universe.settings().tick_rate.period_s()) as u32 {
            universe.step();
            crushed |= universe
                .events()
                .iter()
                .any(|event| matches!(event, Event::Crushed { body, .. } if *body == victim));
            let found_m_s = universe.velocity_m_s(victim).length();
            assert!(
                found_m_s <= 3.0 * speed_m_s,
                "{found_m_s} m/s from {speed_m_s} at tick {}",
                universe.tick()
            );
        }
        assert!(crushed);
        assert_near(universe.position_m(victim) * DVec2::Y, [0.0, 0.0], 0.5);
    });
}

#[test]
fn a_body_made_inside_a_planet_is_eased_out() {
    let mut universe = Universe::default();
    universe.add(ball(1e6).kg(1e22));
    let ship = universe.add(block(2.0, 2.0).at([0.0, 1e6 - 30.0]));
    assert_eq!(starts(&universe.run(15.0)).len(), 1);
    assert_near(universe.position_m(ship), [0.0, 1e6 + 1.0], 0.05);
    assert_near(universe.velocity_m_s(ship), [0.0, 0.0], 0.001);
}
