//! Shocks and loads that pass through bodies in contact.

use stigma_zones::{BodyId, Command, DVec2, Universe};

use crate::kit::*;
use crate::random::cases_and;

fn row(universe: &mut Universe, count: u32, restitution: f64) -> Vec<BodyId> {
    (0..count)
        .map(|index| universe.add(block(1.0, 1.0).at([f64::from(index), 0.0]).bouncy(restitution)))
        .collect()
}

#[test]
fn a_row_with_no_restitution_leaves_as_one() {
    for count in [2, 3, 9, 25] {
        let mut universe = Universe::default();
        let mut ids = row(&mut universe, count, 0.0);
        ids.push(universe.add(block(1.0, 1.0).at([-4.0, 0.0]).moving([f64::from(count + 1), 0.0])));
        universe.run(3.0);
        ids.iter().for_each(|&id| assert_near(universe.velocity_m_s(id), [1.0, 0.0], 0.002));
        assert_eq!(universe.zones().len(), 1);
    }
}

#[test]
fn a_slow_shock_crosses_an_elastic_row_in_one_tick() {
    for speed_m_s in [0.01, 0.2, 30.0] {
        let mut universe = Universe::default();
        let ids = row(&mut universe, 5, 1.0);
        universe.step();
        universe.apply(Command::Impulse { body: ids[0], impulse_n_s: DVec2::X * speed_m_s }).unwrap();
        universe.step();
        assert_near(universe.velocity_m_s(ids[4]), [speed_m_s, 0.0], 0.001);
    }
}

#[test]
fn a_light_body_stops_two_heavy_ones_that_ram_it() {
    cases_and(60, &[316, 363, 412, 483], |random| {
        let (mass_kg, speed_m_s) = (random.magnitude(1e3..1e8), random.magnitude(1.0..1000.0));
        let (mut universe, restitution, has_wall) =
            (Universe::default(), random.pick(&[0.0, 0.2]), random.chance(0.5));
        let heavy = block(4.0, 4.0).kg(mass_kg).bouncy(restitution);
        let far = heavy.clone().at([2.75, 0.0]);
        let ids = [
            heavy.at([-2.75, 0.0]).moving([speed_m_s, 0.0]),
            block(1.0, 1.0).bouncy(restitution),
            if has_wall { far.fixed() } else { far.moving([-speed_m_s, 0.0]) },
        ]
        .map(|spec| universe.add(spec));
        assert!(starts(&universe.run(1.0)).len() < 100);
        for (id, x_m) in ids.into_iter().zip([-2.5, 0.0, 2.5]) {
            assert_near(universe.velocity_m_s(id), [0.0, 0.0], 0.002 + 2e-5 * speed_m_s);
            assert_near(universe.position_m(id), [x_m + if has_wall { 0.25 } else { 0.0 }, 0.0], 0.02);
        }
    });
}

#[test]
fn a_row_too_long_for_exact_impacts_stops_two_heavy_bodies_where_it_lies() {
    let mut universe = Universe::default();
    row(&mut universe, 60, 0.0);
    let ids = [(-3.0, 100.0), (62.0, -100.0)].map(|(x_m, speed_m_s)| {
        universe.add(block(4.0, 4.0).kg(1e6).at([x_m, 0.0]).moving([speed_m_s, 0.0]))
    });
    universe.run(0.5);
    assert_near((universe.position_m(ids[0]) + universe.position_m(ids[1])) / 2.0, [29.5, 0.0], 0.3);
    assert!(
        ids.iter().all(|&id| universe.velocity_m_s(id).length() < 5.0),
        "{:?}",
        ids.map(|id| universe.the(id))
    );
}

#[test]
fn a_heavy_box_rests_on_a_light_one() {
    for mass_kg in [10.0, 100.0, 2000.0, 1e5, 1e8] {
        let mut universe = Universe::default();
        universe.add(block(10.0, 1.0).at([0.0, -0.5]).fixed());
        let low = universe.add(block(1.0, 1.0).at([0.0, 0.5]).pushed([0.0, -10.0]).rough(0.5));
        let top = universe
            .add(block(1.0, 1.0).at([0.0, 1.5]).kg(mass_kg).pushed([0.0, -10.0 * mass_kg]).rough(0.5));
        universe.run(5.0);
        // Two contacts, each of which gives 0.2 mm for each multiple of the light mass, up to 50.
        assert_near(universe.position_m(top), [0.0, 1.5], 0.001 + 4e-4 * f64::min(mass_kg, 50.0));
        assert_near(universe.velocity_m_s(top), [0.0, 0.0], 0.001);
        assert!(universe.zones().all(|zone| zone.is_resting()), "{mass_kg} kg");

        universe.apply(Command::Despawn { body: top }).unwrap();
        universe.run(0.25);
        assert_near(universe.position_m(low), [0.0, 0.5], 0.002);
    }
}
