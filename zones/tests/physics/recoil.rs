//! A dynamic giant takes back what it gives.

use stigma_zones::{BodyId, BodySpec, Command, DVec2, JointKind, JointSpec, Universe};

use crate::kit::*;

fn rock(mass_kg: f64) -> BodySpec {
    ball(100.0).kg(mass_kg)
}

/// A tug of 1 t that touches the left of a rock at the origin.
fn tug(force_n: f64) -> BodySpec {
    block(2.0, 2.0).kg(1e3).at([-101.0, 0.0]).pushed([force_n, 0.0]).rough(0.5)
}

#[test]
fn a_tug_moves_a_rock_of_any_mass_by_pushing_or_towing() {
    for (mass_kg, is_towing) in [1e5, 1e6, 1e7, 1e8, 1e9].into_iter().flat_map(|kg| [(kg, false), (kg, true)])
    {
        let mut universe = Universe::default();
        let force_n = if is_towing { -2e5 } else { 2e5 };
        let ids = [rock(mass_kg), tug(force_n)].map(|spec| universe.add(spec));
        if is_towing {
            universe.add_joint(JointSpec::new(JointKind::Rope, ids)).unwrap();
        }
        universe.run(60.0);
        let acceleration_m_s2 = force_n / (mass_kg + 1e3);
        assert_near(universe.velocity_m_s(ids[0]), [acceleration_m_s2 * 60.0, 0.0], 0.002);
        // A tug that is far lighter than the rock may hear of its recoil a tick late.
        assert_near(universe.velocity_m_s(ids[1]), universe.velocity_m_s(ids[0]), 0.004);
        let gone_m = acceleration_m_s2 * 1800.0;
        assert_near(universe.position_m(ids[0]), [gone_m, 0.0], 0.03);
        assert_near(universe.position_m(ids[1]) - universe.position_m(ids[0]), [-101.0, 0.0], 0.02);
    }
}

#[test]
fn a_giant_without_recoil_takes_nothing_back_until_it_is_given_it() {
    let mut universe = Universe::default();
    let body = universe.add(rock(1e6).with(|spec| spec.recoil = false));
    universe.add(tug(1e5));
    universe.add(ball(0.5).kg(100.0).at([0.0, 110.0]).moving([0.0, -500.0]));
    universe.run(2.0);
    assert_near(universe.velocity_m_s(body), [0.0, 0.0], 0.0);
    universe.apply(Command::SetRecoil { body, recoil: true }).unwrap();
    universe.run(2.0);
    assert_near(universe.velocity_m_s(body), [0.2, 0.0], 0.002);
}

#[test]
fn a_shot_off_the_centre_turns_a_giant() {
    let mut universe = Universe::default();
    let hull = universe.add(block(20.0, 200.0).kg(1e6));
    let shot = universe.add(ball(0.2).kg(100.0).at([-20.0, 80.0]).moving([2000.0, 0.0]));
    universe.run(0.02);
    let impulse_n_s = 100.0 * (2000.0 - universe.velocity_m_s(shot).x);
    assert_close(impulse_n_s, 2e5, 100.0);
    assert_near(universe.velocity_m_s(hull), [impulse_n_s / 1e6, 0.0], 0.001);
    assert_close(spin_rad_s(&universe, hull), -80.0 * impulse_n_s / universe.the(hull).inertia_kg_m2(), 1e-6);
}

#[test]
fn a_spacer_between_two_giants_passes_on_a_push() {
    let mut universe = Universe::default();
    let ids = [
        block(100.0, 100.0).kg(1e7).at([-50.5, 0.0]).pushed([2e7, 0.0]),
        block(1.0, 1.0).kg(10.0),
        block(100.0, 100.0).kg(1e7).at([50.5, 0.0]),
    ]
    .map(|spec| universe.add(spec));
    universe.run(5.0);
    ids.iter().for_each(|&id| assert_near(universe.velocity_m_s(id), [5.0, 0.0], 0.005));
}

/// A moonlet with 0.2 m/s² at its surface, and `count` ships of 100 t on one side of it.
fn parked(count: u32) -> (Universe, BodyId) {
    let mut universe = Universe::default();
    let moonlet = universe.add(ball(1000.0).kg(3e15).attracting().rough(0.8));
    for index in 0..count {
        let up = DVec2::from_angle(f64::from(index) * 0.01);
        let turned = |spec: &mut BodySpec| spec.angle = stigma_zones::Angle::from_radians(up.to_angle());
        universe.add(block(2.0, 4.0).kg(1e5).at(up * 1001.0).rough(0.8).with(turned));
    }
    (universe, moonlet)
}

#[test]
fn parked_ships_are_no_thrusters_and_stay_parked_in_zones_of_their_own() {
    let (mut universe, moonlet) = parked(100);
    universe.run(5.0);
    let before = universe.the(moonlet).motion();
    assert_eq!(universe.run(60.0), []);
    assert_eq!(universe.the(moonlet).motion(), before);
    assert_eq!(universe.zones().filter(|zone| zone.is_resting()).count(), 100);
}

#[test]
fn many_tugs_that_are_each_too_light_to_matter_push_steadily_together() {
    let mut universe = Universe::default();
    let hull = universe.add(block(100.0, 2000.0).kg(1e6));
    let tugs: Vec<_> =
        (-150..=150).map(|at| universe.add(tug(1e4).at([-51.0, 6.0 * f64::from(at)]))).collect();
    universe.run(3.0);
    for id in tugs.into_iter().chain([hull]) {
        assert_near(universe.velocity_m_s(id), [3.0 * 301e4 / 1.301e6, 0.0], 0.01);
    }
}

#[test]
fn recoil_that_does_not_show_yet_outlasts_a_save() {
    let mut universe = Universe::default();
    let body = universe.add(rock(1e10));
    universe.add(tug(1e6));
    universe.run(3.0);
    let mut copy = restored(&universe);
    for universe in [&mut universe, &mut copy] {
        universe.run(27.0);
        assert_near(universe.velocity_m_s(body), [0.003, 0.0], 0.0);
    }
    assert_eq!(universe.hash(), copy.hash());
}
