//! Dense piles and long chains.

use stigma_zones::{BodyId, DVec2, Universe};

use crate::kit::*;
use crate::oracle::gap_between_m;
use crate::random::cases;

fn wall_of_bricks(universe: &mut Universe, columns: u32, rows: u32, restitution: f64) -> Vec<BodyId> {
    let place = |index: u32| [f64::from(index / rows), f64::from(index % rows) - f64::from(rows - 1) / 2.0];
    (0..columns * rows)
        .map(|index| universe.add(block(1.0, 1.0).at(place(index)).bouncy(restitution).rough(0.3)))
        .collect()
}

#[test]
fn a_shot_does_not_tunnel_through_a_dense_pile_and_the_work_is_bounded() {
    cases(10, |random| {
        let (mut universe, speed_m_s) = (Universe::default(), random.magnitude(100.0..5e5));
        let bricks = wall_of_bricks(&mut universe, 12, 12, random.pick(&[0.0, 0.5, 1.0]));
        universe.step();
        let shot =
            universe.add(ball(0.1).kg(0.5).at([-2.0, random.between(-1.0..1.0)]).moving([speed_m_s, 0.0]));
        let before_j = energy_j(universe.the(shot), DVec2::ZERO, 0.0);
        for _ in 0..6 {
            let impacts = universe.stats().impacts;
            universe.step();
            assert!(universe.stats().impacts - impacts < 4000, "{:?}", universe.stats());
            assert!(
                bricks.iter().all(|&brick| gap_between_m(universe.the(shot), universe.the(brick)) > -0.06)
            );
        }
        assert!(universe.velocity_m_s(shot).x < 0.5 * speed_m_s);
        assert_near(momentum_n_s(&universe), [0.5 * speed_m_s, 0.0], 0.15);
        assert!(
            universe.bodies().map(|body| energy_j(body, DVec2::ZERO, 0.001)).sum::<f64>() <= 1.001 * before_j
        );
    });
}

#[test]
fn a_pile_that_nothing_disturbs_rests() {
    let mut universe = Universe::default();
    let bricks = wall_of_bricks(&mut universe, 10, 10, 0.0);
    universe.run(1.0);
    assert!(universe.zones().all(|zone| zone.is_resting()) && universe.zones().len() == 1);
    assert_near(universe.position_m(bricks[0]), [0.0, -4.5], 0.0);
}

#[test]
fn a_crowd_made_at_one_point_parts_gently() {
    let mut universe = Universe::default();
    let ids: Vec<BodyId> =
        (0..60).map(|index| universe.add(ball(0.5).at(DVec2::from_angle(f64::from(index)) * 0.01))).collect();
    for _ in 0..640 {
        universe.step();
        assert!(ids.iter().all(|&id| universe.velocity_m_s(id).length() < 0.01));
    }
    for (at, &one) in ids.iter().enumerate() {
        assert!(ids[..at].iter().all(|&other| gap_between_m(universe.the(one), universe.the(other)) > -0.02));
    }
}

#[test]
fn a_pushed_chain_a_kilometre_long_keeps_its_spacing() {
    let mut universe = Universe::default();
    let links: Vec<BodyId> = (0..100)
        .map(|index| universe.add(block(10.0, 10.0).rough(0.5).at([10.0 * f64::from(index), 0.0])))
        .collect();
    universe.apply(stigma_zones::Command::SetForce { body: links[0], force_n: DVec2::X * 100.0 }).unwrap();
    universe.run(20.0);
    assert_near(momentum_n_s(&universe) / 100.0, [20.0, 0.0], 0.001);
    for pair in links.windows(2) {
        assert_near(universe.position_m(pair[1]) - universe.position_m(pair[0]), [10.0, 0.0], 0.01);
    }
}

#[test]
fn grains_and_moons_press_on_their_own_kind_alike() {
    for (size_m, mass_kg) in [(0.01, 1e-6), (1.0, 1.0), (1e3, 1e12), (1e6, 1e24), (1e9, 1e33)] {
        let mut universe = Universe::default();
        let rear = universe.add(ball(size_m).kg(mass_kg).pushed([2.0 * mass_kg, 0.0]));
        let front = universe.add(ball(size_m).kg(mass_kg).at([2.0 * size_m, 0.0]));
        assert_eq!(universe.run(10.0).len(), 1);
        assert_near(universe.velocity_m_s(front), [10.0, 0.0], 0.01);
        assert_near(
            universe.position_m(front) - universe.position_m(rear),
            [2.0 * size_m, 0.0],
            0.002 + 1e-6 * size_m,
        );
    }
}

/// Enough go at once that their contacts are found by an index, and not by scans.
#[test]
fn removing_most_of_a_pile_and_its_floor_ends_each_of_their_contacts_once() {
    let mut universe = Universe::default();
    let tiles = (0..60).map(|x| block(1.0, 1.0).fixed().at([f64::from(x), -1.0]));
    let crates = (0..600).map(|at| block(1.0, 1.0).at([f64::from(at % 60), f64::from(at / 60)]));
    let ids: Vec<_> = tiles.chain(crates).map(|spec| universe.add(spec)).collect();
    universe.step();
    let is_gone = |id: stigma_zones::BodyId| !id.0.is_multiple_of(7);
    let started = starts(universe.events()).into_iter().map(|it| (it.a, it.b));
    let mut expected: Vec<_> = started.filter(|&(a, b)| is_gone(a) || is_gone(b)).collect();
    for body in ids.into_iter().filter(|&id| is_gone(id)) {
        universe.apply(stigma_zones::Command::Despawn { body }).unwrap();
    }
    universe.step();
    let ended = |event: &stigma_zones::Event| {
        if let stigma_zones::Event::ContactEnd { a, b } = *event { Some((a, b)) } else { None }
    };
    let mut found: Vec<_> = universe.events().iter().filter_map(ended).collect();
    [&mut found, &mut expected].into_iter().for_each(|it| it.sort_unstable());
    assert!(found == expected && found.len() > 1000);
}

#[test]
fn a_wall_that_nothing_presses_needs_no_solver() {
    let mut universe = Universe::default();
    for at in 0..900 {
        universe.add(block(0.4, 0.4).at([f64::from(at % 30) * 0.4, f64::from(at / 30) * 0.4]));
    }
    universe.run(0.1);
    let (work, contacts) = (
        |it: &Universe| stigma_zones::debug::DebugView::of(it).work().solved_contacts,
        universe.stats().contacts,
    );
    let before = work(&universe);
    universe.run(0.5);
    assert!(work(&universe) == before && universe.stats().contacts == contacts && contacts > 1000);
}
