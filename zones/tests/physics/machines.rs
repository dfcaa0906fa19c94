//! Joints under loads that an iterative solver cannot hold, at the default tick rate.

use std::f64::consts::TAU;

use stigma_zones::{
    BodyId, Command, DVec2, Event, GRAVITATIONAL_CONSTANT, JointId, JointKind, JointRemoval, JointSpec,
    Layer, Layers, Motor, Universe,
};

use crate::kit::*;
use crate::random::cases;

const GRAVITY_M_S2: f64 = 10.0;

/// `count` links of 1 kg and 1 m that run from a post along `direction`, and a load at their end. All weigh, and none
/// touch. Returns the post, the links and the load.
fn chain(
    universe: &mut Universe,
    kind: JointKind,
    count: u32,
    load_kg: f64,
    direction: DVec2,
) -> Vec<BodyId> {
    let mut ids = vec![universe.add(ball(0.2).fixed())];
    for index in 0..=count {
        let (spec, mass_kg) = if index == count { (ball(0.5), load_kg) } else { (block(1.0, 0.2), 1.0) };
        let spec = spec.kg(mass_kg).at(direction * (f64::from(index) + 0.5));
        let link = universe.add(spec.pushed([0.0, -GRAVITY_M_S2 * mass_kg]).with(|spec| {
            spec.angle = stigma_zones::Angle::from_radians(direction.to_angle());
            spec.ignores = Layers::from(Layer::default());
        }));
        let mut joint = JointSpec::new(kind, [ids[ids.len() - 1], link]);
        if kind == JointKind::Hinge {
            joint.anchors_mm[1] = Some(mm2(DVec2::NEG_X / 2.0));
        }
        universe.add_joint(joint).unwrap();
        ids.push(link);
    }
    ids
}

fn broken(events: &[Event]) -> Vec<JointId> {
    let id = |event: &Event| match *event {
        Event::JointRemoved { joint, cause: JointRemoval::Broken } => Some(joint),
        _ => None,
    };
    events.iter().filter_map(id).collect()
}

#[test]
fn fifty_links_hold_forty_thousand_times_their_mass() {
    for kind in [JointKind::Hinge, JointKind::Rod, JointKind::Rope, JointKind::Weld] {
        let mut universe = Universe::default();
        let ids = chain(&mut universe, kind, 50, 40_000.0, DVec2::NEG_Y);
        for _ in 0..10 {
            universe.run(0.5);
            assert_near(universe.position_m(ids[51]), [0.0, -50.5], 0.002);
            ids.iter().for_each(|&id| assert_near(universe.velocity_m_s(id), [0.0, 0.0], 0.002));
        }
    }
}

#[test]
fn such_a_load_swings_with_the_energy_that_it_had() {
    for kind in [JointKind::Hinge, JointKind::Rod, JointKind::Rope] {
        let mut universe = Universe::default();
        let ids = chain(&mut universe, kind, 50, 40_000.0, DVec2::X);
        let mut fastest_m_s = 0.0f64;
        for _ in 0..640 {
            universe.step();
            let potential_j =
                |body: stigma_zones::Body| body.mass_kg() * GRAVITY_M_S2 * universe.position_m(body.id()).y;
            let total_j: f64 =
                dynamic(&universe).map(|it| energy_j(it, DVec2::ZERO, 0.0) + potential_j(it)).sum();
            let height_m = total_j / (40_000.0 * GRAVITY_M_S2);
            assert!((-0.5..0.005).contains(&height_m), "{kind:?} has gained {height_m} m");
            assert!(universe.position_m(ids[51]).length() < 50.51, "{kind:?} has stretched");
            fastest_m_s = fastest_m_s.max(universe.velocity_m_s(ids[51]).length());
        }
        assert_close(fastest_m_s, (2.0 * GRAVITY_M_S2 * 50.5).sqrt(), 0.15);
    }
}

#[test]
fn a_welded_beam_does_not_sag() {
    let mut universe = Universe::default();
    let ids = chain(&mut universe, JointKind::Weld, 50, 40_000.0, DVec2::X);
    universe.run(3.0);
    assert_near(universe.position_m(ids[51]), [50.5, 0.0], 0.002);
}

#[test]
fn a_spring_keeps_ringing_up_to_a_quarter_of_the_tick_rate() {
    for hz in [1.0, 4.0, 11.0, 16.0] {
        let mut universe = Universe::default();
        let bodies = [-1.0, 1.0]
            .map(|side| universe.add(ball(0.5).kg(2.0).at([5.0 * side, 0.0]).moving([5.0 * side, 0.0])));
        let stiffness_n_m = (TAU * hz).powi(2);
        universe
            .add_joint(JointSpec::new(JointKind::Spring { stiffness_n_m, damping_n_s_m: 0.0 }, bodies))
            .unwrap();
        let (mut turns, mut last_m_s) = (0.0, 5.0);
        for _ in 0..640 {
            universe.step();
            let (stretch_m, speed_m_s) =
                (2.0 * universe.position_m(bodies[1]).x - 10.0, universe.velocity_m_s(bodies[1]).x);
            assert_close(2.0 * speed_m_s.powi(2) + stiffness_n_m * stretch_m.powi(2) / 2.0, 50.0, 1.1);
            turns += f64::from((speed_m_s > 0.0) != (last_m_s > 0.0));
            last_m_s = speed_m_s;
        }
        assert_close(turns / 20.0, hz, 0.01 * hz);
    }
}

#[test]
fn a_joint_in_a_chain_breaks_at_its_rating() {
    for kind in [JointKind::Hinge, JointKind::Rod, JointKind::Rope, JointKind::Weld] {
        for (share, breaks) in [(0.99, true), (1.01, false)] {
            let mut universe = Universe::default();
            let ids = chain(&mut universe, kind, 20, 1e4, DVec2::NEG_Y);
            universe.apply(Command::Release { joint: JointId(11) }).unwrap();
            let mut weak = JointSpec::new(kind, [ids[10], ids[11]]);
            weak.breaking_force_n = Some(share * GRAVITY_M_S2 * 10_010.0);
            let weak = universe.add_joint(weak).unwrap();
            assert_eq!(broken(&universe.run(2.0)), &[weak][..usize::from(breaks)], "{kind:?}");
        }
    }
}

#[test]
fn a_joint_breaks_at_its_torque() {
    let slider = JointKind::Slider { axis: DVec2::X };
    for kind in [JointKind::Weld, JointKind::Hinge, slider] {
        for (weight_n, breaks) in [(99.0, false), (101.0, true)] {
            let mut universe = Universe::default();
            let bodies = [ball(0.2).fixed(), ball(0.5).at([5.0, 0.0]).pushed([0.0, -weight_n])];
            let mut spec = JointSpec::new(kind, bodies.map(|spec| universe.add(spec)));
            spec.anchors_mm[0] = Some(mm2(DVec2::ZERO));
            spec.motor = (kind == JointKind::Hinge).then_some(Motor::new(0.0, 1e6));
            spec.breaking_torque_n_m = Some(500.0);
            let joint = universe.add_joint(spec).unwrap();
            assert_eq!(broken(&universe.run(1.0)), &[joint][..usize::from(breaks)], "{kind:?}");
        }
    }
}

#[test]
fn a_rope_that_snaps_taut_adds_no_energy() {
    for speed_m_s in [3.0, 60.0, 900.0] {
        let mut universe = Universe::default();
        let post = universe.add(ball(0.2).fixed());
        let ship = universe.add(ball(1.0).kg(1e3).at([-10.0, 30.0]).moving([speed_m_s, 0.0]));
        let mut rope = JointSpec::new(JointKind::Rope, [post, ship]);
        rope.length_mm = Some(50_000);
        universe.add_joint(rope).unwrap();
        universe.run(50.0 / speed_m_s + 5.0);
        // The rope takes the part of the velocity that is along it.
        assert_close(universe.velocity_m_s(ship).length(), 0.6 * speed_m_s, 0.01 * speed_m_s);
        assert_close(universe.position_m(ship).length(), 50.0, 0.002);
        assert_eq!(spin_rad_s(&universe, ship), 0.0);
    }
}

#[test]
fn a_damper_lets_its_load_go_at_the_force_over_its_strength() {
    for damping_n_s_m in [3e3, 3e4, 3e5, 1e7] {
        let mut universe = Universe::default();
        let bodies = [ball(0.2).fixed(), ball(0.5).kg(100.0).at([5.0, 0.0]).pushed([damping_n_s_m, 0.0])];
        let bodies = bodies.map(|spec| universe.add(spec));
        universe
            .add_joint(JointSpec::new(JointKind::Spring { stiffness_n_m: 1e-6, damping_n_s_m }, bodies))
            .unwrap();
        universe.run(4.0);
        assert_near(universe.velocity_m_s(bodies[1]), [1.0, 0.0], 0.001);
        assert_near(universe.position_m(bodies[1]), [9.0 - 100.0 / damping_n_s_m, 0.0], 0.005);
    }
}

/// Changes a joint's length by `step_mm` before each of `ticks` steps.
fn reel(universe: &mut Universe, joint: JointId, from_mm: i64, step_mm: i64, ticks: i64) -> Vec<Event> {
    let step = |tick| {
        _ = universe.apply(Command::SetLength { joint, length_mm: from_mm + step_mm * tick });
        universe.run(1.0 / 64.0)
    };
    (1..=ticks).flat_map(step).collect()
}

#[test]
fn what_is_reeled_in_has_that_speed_and_can_break_the_rope() {
    for (breaking_force_n, step_mm, expected_m_s) in [(1e6, -50, -3.2), (1e3, -50, 0.0), (1e3, -900, 0.0)] {
        let mut universe = Universe::default();
        let bodies = [ball(0.2).fixed(), ball(1.0).kg(1e3).at([100.0, 0.0])].map(|spec| universe.add(spec));
        let mut rope = JointSpec::new(JointKind::Rope, bodies);
        rope.breaking_force_n = Some(breaking_force_n);
        let joint = universe.add_joint(rope).unwrap();
        let events = reel(&mut universe, joint, 100_000, step_mm, 64);
        assert_eq!(broken(&events).len(), usize::from(expected_m_s == 0.0));
        assert_near(universe.velocity_m_s(bodies[1]), [expected_m_s, 0.0], 0.01);
        assert_near(universe.position_m(bodies[1]), [100.0 + expected_m_s, 0.0], 0.01);
    }
}

#[test]
fn a_new_length_keeps_angular_momentum_and_gives_no_spin() {
    let changes = [(20_000, 1), (-10_000, 1), (-30, 320), (60, 320)];
    for (kind, (step_mm, ticks)) in
        [JointKind::Rod, JointKind::Rope].into_iter().flat_map(|kind| changes.map(|it| (kind, it)))
    {
        let mut universe = Universe::default();
        let pods = [-1.0, 1.0]
            .map(|side| universe.add(ball(1.0).kg(100.0).at([10.0 * side, 0.0]).moving([0.0, side])));
        let joint = universe.add_joint(JointSpec::new(kind, pods)).unwrap();
        reel(&mut universe, joint, 20_000, step_mm, ticks);
        universe.run(1.0);
        assert_close(universe.position_m(pods[1]).perp_dot(universe.velocity_m_s(pods[1])), 10.0, 0.02);
        assert_eq!(spin_rad_s(&universe, pods[1]), 0.0, "{kind:?} by {step_mm} mm");
    }
}

#[test]
fn a_box_comes_to_rest_on_a_moon_of_any_size_with_or_without_a_joint() {
    for (radius_m, is_jointed) in
        [500.0, 2e3, 5e3, 2e4, 1e5, 6e6].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let mut universe = Universe::default();
        let mass_kg = GRAVITY_M_S2 * radius_m * radius_m / GRAVITATIONAL_CONSTANT;
        universe.add(ball(radius_m).kg(mass_kg).at([0.0, -radius_m]).attracting().rough(0.6));
        let ids =
            [block(2.0, 2.0).kg(100.0).at([0.0, 1.05]).spinning(0.1), ball(0.3).kg(20.0).at([0.2, 1.5])];
        let ids: Vec<_> =
            ids.into_iter().take(1 + usize::from(is_jointed)).map(|it| universe.add(it.rough(0.6))).collect();
        if is_jointed {
            universe.add_joint(JointSpec::new(JointKind::Weld, [ids[0], ids[1]])).unwrap();
        }
        universe.run(3.0);
        assert!(universe.zones().all(|zone| zone.is_resting()), "{radius_m} m, {is_jointed}");
        assert_close(universe.position_m(ids[0]).y, 1.0, 0.002);
    }
}

#[test]
fn a_winch_stalls_when_its_load_has_come_home() {
    for offset_m in [0.0, 1.5] {
        let mut universe = Universe::default();
        let ship = universe.add(block(10.0, 6.0).kg(1e5).rough(0.5));
        let load = universe.add(block(4.0, 4.0).kg(2e4).at([20.0, offset_m]).rough(0.5));
        let mut rope = JointSpec::new(JointKind::Rope, [ship, load]);
        rope.collide = true;
        let joint = universe.add_joint(rope).unwrap();
        for length_mm in (1000..20_000).rev().step_by(50) {
            universe.apply(Command::SetLength { joint, length_mm }).unwrap();
            universe.step();
        }
        universe.run(2.0);
        assert_close(universe.position_m(load).distance(universe.position_m(ship)), 7.0, 0.05);
        [ship, load].iter().for_each(|&id| assert_near(universe.velocity_m_s(id), [0.0, 0.0], 0.02));
    }
}

#[test]
fn joints_that_contradict_each_other_are_met_halfway() {
    for kind in [JointKind::Rod, JointKind::Rope, JointKind::Hinge, JointKind::Weld] {
        let mut universe = Universe::default();
        let body = universe.add(block(2.0, 1.0).kg(100.0));
        for side in [-1.0, 1.0] {
            let post = universe.add(ball(0.2).at([5.0 * side, 0.0]).moving([side, 0.0]).kinematic());
            let mut spec = JointSpec::new(kind, [post, body]);
            spec.anchors_mm[1] = Some(mm2(DVec2::new(side, 0.3)));
            universe.add_joint(spec).unwrap();
        }
        for _ in 0..320 {
            universe.step();
            assert_near(universe.position_m(body), [0.0, 0.0], 0.5);
            // A rod that is pulled straight flicks its end aside.
            assert_near(universe.velocity_m_s(body), [0.0, 0.0], 30.0);
        }
        assert_near(universe.velocity_m_s(body), [0.0, 0.0], 0.1);
    }
}

#[test]
fn a_pile_with_a_rope_in_it_comes_to_rest() {
    let mut universe = Universe::default();
    universe.add(block(200.0, 2.0).at([0.0, -1.0]).fixed().rough(0.6));
    let mut crates = Vec::new();
    for (row, column) in (0..14).flat_map(|row| (0..14 - row).map(move |column| (row, column))) {
        let at_m = [1.1 * (f64::from(column) + f64::from(row) / 2.0), f64::from(row) + 0.5];
        crates.push((universe.add(block(1.0, 1.0).at(at_m).pushed([0.0, -GRAVITY_M_S2]).rough(0.6)), at_m));
    }
    universe.add_joint(JointSpec::new(JointKind::Rope, [crates[0].0, crates[40].0])).unwrap();
    universe.run(6.0);
    crates.iter().for_each(|&(id, at_m)| assert_near(universe.position_m(id), at_m, 0.03));
    assert!(universe.zones().all(|zone| zone.is_resting()));
}

#[test]
fn chains_that_are_dropped_in_a_heap_come_to_rest() {
    cases(3, |random| {
        let mut universe = Universe::default();
        universe.add(block(40.0, 1.0).at([0.0, -0.5]).fixed().rough(0.5));
        // Light chains under heavy ones go on trembling.
        let (link_kg, rest_m_s) = random.pick(&[([2.0; 2], 0.05), ([1.0, 40.0], 1.0)]);
        for row in 0..10 {
            let (left_m, mass_kg) = (random.between(-5.0..-1.0), link_kg[row % 2]);
            let links = [0, 1, 2, 3, 4, 5].map(|at| {
                let link = block(1.0, 0.3).kg(mass_kg).at([left_m + f64::from(at), 1.0 + row as f64]);
                universe.add(link.pushed([0.0, -GRAVITY_M_S2 * mass_kg]).rough(0.5))
            });
            for pair in links.windows(2) {
                let mut hinge = JointSpec::new(JointKind::Hinge, [pair[0], pair[1]]);
                hinge.anchors_mm[0] = Some(mm2(DVec2::X / 2.0));
                universe.add_joint(hinge).unwrap();
            }
        }
        let fastest_m_s =
            |universe: &Universe| dynamic(universe).map(|it| velocity_m_s(it).length()).fold(0.0, f64::max);
        for _ in 0..448 {
            universe.step();
            // A link may sink by its depth, which is a quarter of its thickness.
            assert!(fastest_m_s(&universe) < 40.0 && dynamic(&universe).all(|it| it.position_mm().y >= 70));
        }
        assert!(fastest_m_s(&universe) < rest_m_s, "{} m/s", fastest_m_s(&universe));
        assert!(dynamic(&universe).all(|link| link.position_mm().y >= 140));
    });
}

#[test]
fn a_rover_drives_on_its_wheels() {
    let mut universe = Universe::default();
    universe.add(block(2000.0, 2.0).at([0.0, -1.0]).fixed().rough(1.0));
    let weighing =
        |spec: stigma_zones::BodySpec, kg: f64| spec.kg(kg).pushed([0.0, -GRAVITY_M_S2 * kg]).rough(1.0);
    let body = universe.add(weighing(block(4.0, 0.5).at([0.0, 1.0]), 2000.0));
    for x_m in [-1.5, 1.5] {
        let wheel = universe.add(weighing(ball(0.5).at([x_m, 0.5]), 10.0));
        let mut axle = JointSpec::new(JointKind::Hinge, [body, wheel]);
        axle.motor = Some(Motor::new(-40.0, 2000.0));
        universe.add_joint(axle).unwrap();
    }
    universe.run(2.0);
    assert_near(universe.velocity_m_s(body), [2.0 * 8000.0 / 2030.0, 0.0], 0.02);
    universe.run(6.0);
    assert_near(universe.velocity_m_s(body), [20.0, 0.0], 0.02);
    assert_close(universe.position_m(body).y, 1.0, 0.005);
}
