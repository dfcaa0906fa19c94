//! Gravity, and where it is cut off.

use stigma_zones::{Command, DVec2, GRAVITATIONAL_CONSTANT, Universe};

use crate::kit::*;
use crate::random::Random;

#[test]
fn thousands_of_sources_pull_as_the_rule_says() {
    let (mut universe, mut random) = (Universe::default(), Random::new(1));
    let mut somewhere =
        |range_m: f64| (random.direction() * random.between(0.0..1.0).sqrt() * range_m).round();
    let sources: Vec<(DVec2, f64)> =
        (0..3000).map(|index| (somewhere(3e8), 1e17 * f64::from(1 + index % 50))).collect();
    for &(position_m, mass_kg) in &sources {
        universe.add(ball(1000.0).kg(mass_kg).at(position_m).fixed().attracting());
    }
    let probes: Vec<_> = (0..40)
        .map(|index| sources[index].0 + DVec2::X * 2e5)
        .map(|start_m| (start_m, universe.add(ball(1.0).at(start_m))))
        .collect();
    universe.run(4.0);
    for (start_m, probe) in probes {
        let pulls = sources.iter().map(|&(position_m, mass_kg)| {
            (position_m - start_m).normalize() * GRAVITATIONAL_CONSTANT * mass_kg
                / position_m.distance_squared(start_m)
        });
        let expected_m_s2: DVec2 = pulls.filter(|pull| pull.length() >= 1e-7).sum();
        assert_near(universe.position_m(probe) - start_m, expected_m_s2 * 8.0, 0.001);
    }
}

#[test]
fn a_far_body_coasts_until_a_source_comes_within_range() {
    let mut universe = Universe::default();
    let strength_m3_s2 = GRAVITATIONAL_CONSTANT * 1e20;
    let range_m = (strength_m3_s2 / 1e-7).sqrt();
    universe.add(ball(1e3).kg(1e20).at([-range_m - 2e7, 1e6]).moving([2e6, 0.0]).kinematic().attracting());
    let probe = universe.add(ball(1.0));
    let mut twin = Universe::default();
    twin.add(ball(1e3).kg(1e20).at([-range_m - 2e7, 1e6]).moving([2e6, 0.0]).kinematic().attracting());
    twin.add(ball(1.0).kinematic());
    universe.run(9.0);
    twin.run(9.0);
    assert_eq!(universe.the(probe).motion(), twin.the(probe).motion());
    universe.run(2.0 * range_m / 2e6 + 2.0);
    // The impulse approximation of a fast fly-by.
    assert_near(universe.velocity_m_s(probe), [0.0, 2.0 * strength_m3_s2 / (1e6 * 2e6)], 0.001);
}

#[test]
fn a_source_pulls_from_when_it_is_made_until_it_is_removed() {
    let mut universe = Universe::default();
    let probe = universe.add(ball(1.0));
    universe.run(1.0);
    let source = universe.add(ball(1e3).kg(1e12 / GRAVITATIONAL_CONSTANT).at([1e6, 0.0]).attracting());
    universe.run(2.0);
    universe.apply(Command::Despawn { body: source }).unwrap();
    universe.run(10.0);
    assert_near(universe.velocity_m_s(probe), [2.0, 0.0], 0.001);
    assert_near(universe.position_m(probe), [22.0, 0.0], 0.002);
}

#[test]
fn two_sources_circle_each_other() {
    let mut universe = Universe::default();
    // Each goes round in 20 s, at 1 km from the middle.
    let speed_m_s = std::f64::consts::TAU * 1000.0 / 20.0;
    let mass_kg = 4000.0 * speed_m_s * speed_m_s / GRAVITATIONAL_CONSTANT;
    let ids = [1.0, -1.0].map(|side| {
        universe
            .add(ball(10.0).kg(mass_kg).at([1000.0 * side, 0.0]).moving([0.0, speed_m_s * side]).attracting())
    });
    universe.run(20.0);
    assert_near(universe.position_m(ids[0]), [1000.0, 0.0], 0.1);
    assert_near(momentum_n_s(&universe), [0.0, 0.0], 0.0);
}

#[test]
fn among_many_sources_one_still_pulls_from_across_the_universe() {
    let gain_m_s = |others: u32| {
        let mut settings = stigma_zones::Settings::default();
        settings.gravity_cutoff_m_s2 = 0.0;
        let mut universe = Universe::new(settings).unwrap();
        let probe = universe.add(ball(1.0).at([5e15, 0.0]));
        universe.add(ball(1e9).kg(1e42).at([-5e15, 0.0]).fixed().attracting());
        (0..others)
            .for_each(|at| _ = universe.add(ball(1.0).at([0.0, 9.0 * f64::from(at)]).fixed().attracting()));
        universe.run(1.0);
        universe.velocity_m_s(probe)
    };
    assert_near(gain_m_s(0), [-0.667, 0.0], 0.002);
    assert_eq!(gain_m_s(20), gain_m_s(0));
}
