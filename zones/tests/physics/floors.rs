//! Sliding and rolling over floors of one piece and of many.

use stigma_zones::{BodySpec, DVec2, Part, PartId, Primitive, Shape, Universe};

use crate::kit::*;
use crate::oracle::gap_between_m;
use crate::random::{cases, cases_and};

const WEIGHT_N: [f64; 2] = [0.0, -9.81];

fn paving(tiles: u32, width_m: f64) -> BodySpec {
    let tile = |index: u32| {
        let size_mm = mm2(DVec2::new(width_m, 1.0));
        Part::new(
            PartId(index),
            Primitive::Box { size_mm },
            mm2(DVec2::new(width_m * f64::from(index), -0.5)),
        )
    };
    BodySpec::new(Shape::parts((0..tiles).map(tile)))
}

#[test]
fn nothing_trips_on_a_flush_seam_or_gains_speed_from_it() {
    cases_and(60, &[174], |random| {
        let (mut universe, speed_m_s) = (Universe::default(), random.magnitude(0.05..30.0));
        let tiles = 2 + (1.5 * speed_m_s) as u32 + 3;
        if random.chance(0.5) {
            universe.add(paving(tiles, 2.0).fixed());
        } else {
            (0..tiles).for_each(|index| {
                _ = universe.add(block(2.0, 1.0).at([2.0 * f64::from(index), -0.5]).fixed())
            });
        }
        let shape =
            [ball(0.5), block(1.0, 1.0), BodySpec::new(Shape::capsule(1000, 500))][random.below(3)].clone();
        let id = universe.add(shape.at([0.0, 0.5]).moving([speed_m_s, 0.0]).pushed(WEIGHT_N));
        universe.run((4.0 / speed_m_s).max(3.0));
        assert_near(universe.velocity_m_s(id), [speed_m_s, 0.0], 0.002 + 0.002 * speed_m_s);
        assert_near(universe.position_m(id) * DVec2::Y, [0.0, 0.5], 0.002);
    });
}

#[test]
fn a_crate_slides_over_the_seams_of_a_peer() {
    let mut universe = Universe::default();
    let deck = universe.add(paving(5, 2.0).kg(1e5));
    let cargo = universe.add(block(1.0, 1.0).at([0.0, 0.5]).moving([2.0, 0.0]).pushed(WEIGHT_N));
    universe.run(4.0);
    assert_eq!(universe.the(deck).zone(), universe.the(cargo).zone());
    assert_near(universe.velocity_m_s(cargo), [2.0, 0.0], 0.005);
}

#[test]
fn a_step_of_a_centimetre_stops_a_crate() {
    let mut universe = Universe::default();
    universe.add(block(10.0, 1.0).at([0.0, -0.5]).fixed());
    universe.add(block(10.0, 1.0).at([10.0, -0.49]).fixed());
    let cargo = universe.add(block(2.0, 0.5).at([3.0, 0.25]).moving([0.5, 0.0]).pushed(WEIGHT_N));
    universe.run(4.0);
    assert!(universe.position_m(cargo).x < 4.01, "{:?}", universe.the(cargo));
}

#[test]
fn a_wheel_rolls_on_at_any_speed() {
    cases(40, |random| {
        let (radius_m, speed_m_s) =
            (0.01 * random.magnitude(10.0..300.0).round(), random.magnitude(0.5..100.0));
        let mut universe = Universe::new(random.settings()).unwrap();
        universe.add(block(4000.0, 10.0).at([0.0, -5.0]).fixed().rough(0.8));
        let wheel =
            ball(radius_m).at([0.0, radius_m]).moving([speed_m_s, 0.0]).spinning(-speed_m_s / radius_m);
        let wheel = universe.add(wheel.rough(0.8).pushed(WEIGHT_N));
        assert_eq!(universe.run(5.0).len(), 1);
        assert_near(universe.velocity_m_s(wheel), [speed_m_s, 0.0], 0.005 + 0.001 * speed_m_s);
        assert_near(universe.position_m(wheel) * DVec2::Y, [0.0, radius_m], 0.002);
    });
}

#[test]
fn a_spinning_disc_ends_up_rolling_at_a_third_of_its_rim_speed() {
    for spin_rad_s in [2.0, 20.0, 200.0] {
        let mut universe = Universe::default();
        universe.add(block(4000.0, 10.0).at([0.0, -5.0]).fixed().rough(0.8));
        let wheel = universe.add(ball(0.3).at([0.0, 0.3]).spinning(-spin_rad_s).rough(0.8).pushed(WEIGHT_N));
        universe.run(5.0);
        assert_near(universe.velocity_m_s(wheel), [0.1 * spin_rad_s, 0.0], 0.001 * spin_rad_s);
    }
}

#[test]
fn bodies_of_several_pieces_that_are_made_inside_each_other_part_gently() {
    cases(60, |random| {
        let mut universe = Universe::default();
        let mut built = || loop {
            if let shape @ (Shape::Parts(_) | Shape::Primitive(Primitive::Polygon { .. })) =
                random.shape(4.0, 3.0)
            {
                break BodySpec::new(shape);
            }
        };
        let (first, second) = (built(), built());
        let (outer, inner) = match random.below(3) {
            0 => (first.clone(), first),
            1 => (first, second),
            _ => (paving(2, 10.0).at([-5.0, 0.5]).fixed(), ball(0.2).at([random.between(-0.1..0.1), 0.1])),
        };
        let ids = [outer, inner].map(|spec| universe.add(spec));
        universe.run(6.0);
        assert!(ids.iter().all(|&id| universe.velocity_m_s(id).length() < 0.01));
        let gap_m = gap_between_m(universe.the(ids[0]), universe.the(ids[1]));
        assert!((-0.005..0.2).contains(&gap_m), "{gap_m}");
    });
}
