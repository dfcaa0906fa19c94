//! Each joint against its analytic motion.

use std::f64::consts::{FRAC_PI_2, TAU};

use stigma_zones::{
    Assembly, BodyId, BodySpec, Command, DVec2, Error, Event, I64Vec2, JointId, JointKind, JointRemoval,
    JointSpec, Motor, Universe,
};

use crate::kit::*;

/// Two bodies and a joint.
fn joined(
    specs: [BodySpec; 2],
    kind: JointKind,
    change: impl FnOnce(&mut JointSpec),
) -> (Universe, [BodyId; 2], JointId) {
    let mut universe = Universe::default();
    let ids = specs.map(|spec| universe.add(spec));
    let mut spec = JointSpec::new(kind, ids);
    change(&mut spec);
    let joint = universe.add_joint(spec).unwrap();
    (universe, ids, joint)
}

#[test]
fn a_rod_turns_steadily_in_any_frame() {
    for (origin_m, drift_m_s) in [(DVec2::ZERO, DVec2::ZERO), (DVec2::splat(1e12), DVec2::new(3e4, -2e4))] {
        let ends = [1.0, -1.0].map(|side| {
            ball(0.5).at(origin_m + DVec2::X * 50.0 * side).moving(drift_m_s + DVec2::Y * 5.0 * side)
        });
        let (mut universe, [a, b], _) = joined(ends, JointKind::Rod, |_| {});
        universe.run(20.0);
        assert_near(universe.position_m(a) - universe.position_m(b), DVec2::from_angle(2.0) * 100.0, 0.1);
        assert_close(universe.position_m(a).distance(universe.position_m(b)), 100.0, 0.002);
        assert_eq!(universe.zones().map(|zone| zone.bodies()).collect::<Vec<_>>(), [vec![a, b]]);
    }
}

#[test]
fn a_rod_pushes() {
    let (mut universe, [a, b], _) =
        joined([ball(0.5).pushed([2.0, 0.0]), ball(0.5).at([100.0, 0.0])], JointKind::Rod, |_| {});
    universe.run(4.0);
    assert_near(universe.velocity_m_s(b), [4.0, 0.0], 0.02);
    assert_near(universe.position_m(b) - universe.position_m(a), [100.0, 0.0], 0.002);
}

#[test]
fn a_weld_keeps_angular_momentum() {
    let ends = [-1.0, 1.0].map(|side| ball(1.0).kg(1000.0).at([side, 0.0]).moving([0.0, side]));
    let (mut universe, ids, _) = joined(ends, JointKind::Weld, |_| {});
    assert_eq!(universe.run(2.0), []);
    ids.iter().for_each(|&id| assert_close(spin_rad_s(&universe, id), 2.0 / 3.0, 0.005));
    assert_near(universe.position_m(ids[1]), DVec2::from_angle(4.0 / 3.0), 0.01);
}

#[test]
fn a_hinged_bar_swings_with_its_period() {
    let (length_m, swing_rad) = (2.0, 0.05);
    let down = DVec2::from_angle(swing_rad - FRAC_PI_2);
    let bar = block(length_m, 0.01)
        .at(down)
        .pushed([0.0, -10.0])
        .with(|spec| spec.angle = stigma_zones::Angle::from_radians(swing_rad - FRAC_PI_2));
    let (mut universe, [_, bar], _) =
        joined([ball(0.1).fixed(), bar], JointKind::Hinge, |spec| spec.anchors_mm[0] = Some(I64Vec2::ZERO));
    let period_s = TAU * (2.0 * length_m / 30.0).sqrt();
    for _ in 0..20 {
        universe.run(0.25);
        let expected_rad = swing_rad * (TAU * universe.tick() as f64 / 64.0 / period_s).cos();
        assert_near(universe.position_m(bar), DVec2::from_angle(expected_rad - FRAC_PI_2), 0.003);
    }
}

#[test]
fn a_hinge_motor_has_its_strength_and_stops_at_its_limit() {
    // An inertia of 4 kg·m², under 2 N·m.
    let motor =
        |spec: &mut JointSpec| (spec.motor, spec.limits) = (Some(Motor::new(1.0, 2.0)), Some([-1.0, 3.0]));
    let (mut universe, [_, wheel], joint) =
        joined([ball(0.1).fixed(), ball(2.0).kg(2.0)], JointKind::Hinge, motor);
    universe.run(1.0);
    assert_close(spin_rad_s(&universe, wheel), 0.5, 0.005);
    universe.run(2.0);
    assert_close(spin_rad_s(&universe, wheel), 1.0, 0.001);
    universe.run(3.0);
    assert_close(universe.the(wheel).motion().angle.radians(), 3.0, 0.01);
    universe.apply(Command::SetMotor { joint, motor: Some(Motor::new(-2.0, 1e6)) }).unwrap();
    universe.run(1.0);
    assert_close(universe.the(wheel).motion().angle.radians(), 1.0, 0.02);
}

#[test]
fn a_slider_runs_down_its_line_to_its_limit() {
    let slider = JointKind::Slider { axis: DVec2::new(3.0, -4.0) };
    let (mut universe, [_, car], _) =
        joined([ball(0.1).fixed(), block(1.0, 1.0).pushed([0.0, -10.0])], slider, |spec| {
            spec.limits = Some([0.0, 10.0])
        });
    universe.run(1.0);
    assert_near(universe.position_m(car), [2.4, -3.2], 0.02);
    assert_near(universe.velocity_m_s(car), [4.8, -6.4], 0.005);
    universe.run(2.0);
    assert_near(universe.position_m(car), [6.0, -8.0], 0.003);
}

#[test]
fn a_slider_motor_pushes_both_bodies() {
    let slider = JointKind::Slider { axis: DVec2::Y };
    let (mut universe, [a, b], _) = joined([block(1.0, 1.0).kg(3.0), block(1.0, 1.0)], slider, |spec| {
        spec.motor = Some(Motor::new(8.0, 3.0))
    });
    universe.run(1.0);
    assert_near(universe.velocity_m_s(b), [0.0, 3.0], 0.02);
    universe.run(3.0);
    assert_near(universe.velocity_m_s(a), [0.0, -2.0], 0.005);
}

#[test]
fn a_rope_is_slack_until_it_is_taut_and_can_be_wound_in() {
    let ends = [ball(0.5).kg(3.0), ball(0.5).at([2.0, 0.0]).moving([4.0, 0.0])];
    let (mut universe, [a, b], joint) = joined(ends, JointKind::Rope, |spec| spec.length_mm = Some(10_000));
    universe.run(1.5);
    assert_near(universe.position_m(b), [8.0, 0.0], 0.002);
    universe.run(2.0);
    [a, b].iter().for_each(|&id| assert_near(universe.velocity_m_s(id), [1.0, 0.0], 0.005));
    assert_near(universe.position_m(b) - universe.position_m(a), [10.0, 0.0], 0.01);
    for length_mm in (9000..10_000).rev().step_by(10) {
        universe.apply(Command::SetLength { joint, length_mm }).unwrap();
        universe.step();
    }
    assert_near(universe.position_m(b) - universe.position_m(a), [9.0, 0.0], 0.05);
}

#[test]
fn a_pair_whirls_twice_as_fast_on_half_the_rope() {
    let ends = [-1.0, 1.0].map(|side| ball(0.5).kg(1.0).at([10.0 * side, 0.0]).moving([0.0, 5.0 * side]));
    let (mut universe, [a, _], joint) = joined(ends, JointKind::Rope, |_| {});
    universe.step();
    for length_mm in (10_000..20_000).rev().step_by(50) {
        universe.apply(Command::SetLength { joint, length_mm }).unwrap();
        universe.step();
    }
    universe.run(0.5);
    assert_close(universe.velocity_m_s(a).length(), 10.0, 0.2);
}

#[test]
fn a_spring_rings_as_its_stiffness_and_damping_say() {
    for damping_n_s_m in [0.0, 0.6] {
        // A reduced mass of 1 kg.
        let spring = JointKind::Spring { stiffness_n_m: 25.0, damping_n_s_m };
        let (mut universe, [a, b], _) =
            joined([ball(0.5).kg(2.0), ball(0.5).kg(2.0).at([6.0, 0.0])], spring, |spec| {
                spec.length_mm = Some(5000)
            });
        let (decay, rad_s) = (damping_n_s_m / 2.0, (25.0 - damping_n_s_m * damping_n_s_m / 4.0).sqrt());
        for step in 1..=40 {
            universe.run(0.25);
            let time_s = f64::from(step) / 4.0;
            let stretch_m =
                (-decay * time_s).exp() * ((rad_s * time_s).cos() + decay / rad_s * (rad_s * time_s).sin());
            assert_near(universe.position_m(b) - universe.position_m(a), [5.0 + stretch_m, 0.0], 0.02);
        }
    }
}

#[test]
fn a_joint_breaks_at_its_force() {
    for kind in [
        JointKind::Rod,
        JointKind::Weld,
        JointKind::Hinge,
        JointKind::Rope,
        JointKind::Slider { axis: DVec2::Y },
    ] {
        for (force_n, breaks) in [(180.0, false), (220.0, true)] {
            let ends = [ball(0.5).kg(10.0), ball(0.5).kg(10.0).at([3.0, 0.0]).pushed([force_n, 0.0])];
            let (mut universe, _, joint) = joined(ends, kind, |spec| spec.breaking_force_n = Some(100.0));
            let broke =
                universe.run(1.0).contains(&Event::JointRemoved { joint, cause: JointRemoval::Broken });
            assert_eq!(
                (broke, universe.zones().len()),
                (breaks, usize::from(!breaks)),
                "{kind:?} under {force_n} N"
            );
        }
    }
}

#[test]
fn a_blow_moves_a_whole_assembly_at_once_unless_it_snaps_the_joint() {
    for (breaking_force_n, expected_m_s) in [(None, [500.0, 500.0]), (Some(1000.0), [1000.0, 0.0])] {
        let ends = [ball(0.5).bouncy(1.0), ball(0.5).at([-5.0, 0.0])];
        let (mut universe, [a, b], _) =
            joined(ends, JointKind::Weld, |spec| spec.breaking_force_n = breaking_force_n);
        universe.step();
        let kg = if breaking_force_n.is_some() { 1.0 } else { 2.0 };
        let speed_m_s = expected_m_s[0];
        // From between the two, so that the one that is struck pulls on the joint.
        let shot = universe.add(
            ball(0.5)
                .kg(kg)
                .bouncy(1.0)
                .at([-2.0, 0.0])
                .moving([speed_m_s, 0.0])
                .with(|spec| spec.parent = Some(b)),
        );
        universe.step();
        assert_near(universe.velocity_m_s(shot), [0.0, 0.0], 0.01);
        universe.run(0.1);
        assert_near(DVec2::new(universe.velocity_m_s(a).x, universe.velocity_m_s(b).x), expected_m_s, 0.01);
        assert_eq!(universe.joints().len(), usize::from(breaking_force_n.is_none()));
    }
}

#[test]
fn docking_to_a_turning_station_in_orbit_is_calm() {
    for station_m in [20.0, 5000.0] {
        let mut universe = Universe::default();
        universe.add(ball(6.371e6).kg(5.972e24).attracting());
        let (centre_m, orbit_m_s, turn_rad_s) = (DVec2::X * 7e6, DVec2::Y * 7546.0, 0.01);
        let station = universe.add(
            block(station_m, station_m)
                .kg(1e4 * station_m * station_m)
                .at(centre_m)
                .moving(orbit_m_s)
                .spinning(turn_rad_s),
        );
        let arm_m = DVec2::X * (station_m / 2.0 + 5.0);
        let ship = universe.add(
            block(10.0, 4.0)
                .kg(1e4)
                .at(centre_m + arm_m)
                .moving(orbit_m_s + arm_m.perp() * turn_rad_s + DVec2::splat(-0.3)),
        );
        let joint = universe.add_joint(JointSpec::new(JointKind::Weld, [station, ship])).unwrap();
        let motions = |universe: &Universe| {
            let turned_m = universe.the(station).motion().angle.direction().rotate(arm_m);
            let slip_m_s = universe.velocity_m_s(ship)
                - universe.velocity_m_s(station)
                - turned_m.perp() * spin_rad_s(universe, station);
            (universe.position_m(ship) - universe.position_m(station) - turned_m, slip_m_s)
        };
        for _ in 0..60 {
            assert_eq!(universe.run(0.5), []);
            assert_near(motions(&universe).0, [0.0, 0.0], 0.003);
            assert_near(motions(&universe).1, [0.0, 0.0], 0.006);
        }
        universe.apply(Command::Release { joint }).unwrap();
        universe.run(0.25);
        assert_near(motions(&universe).1, [0.0, 0.0], 0.08);
    }
}

#[test]
fn joined_bodies_collide_only_if_asked() {
    for (collide, x_m) in [(true, 1.0), (false, -2.0)] {
        let ends = [ball(0.5).fixed(), ball(0.5).at([3.0, 0.0]).moving([-5.0, 0.0])];
        let (mut universe, [_, b], _) = joined(ends, JointKind::Rope, |spec| spec.collide = collide);
        universe.run(1.0);
        assert_near(universe.position_m(b), [x_m, 0.0], 0.005);
    }
}

#[test]
fn joints_survive_merges_and_splits() {
    let mut universe = Universe::default();
    let pairs = [-1.0, 1.0].map(|side| {
        let ids =
            [3.0, 13.0].map(|x_m| universe.add(block(1.0, 1.0).at([side * x_m, 0.0]).moving([-side, 0.0])));
        universe.add_joint(JointSpec::new(JointKind::Weld, ids)).unwrap();
        ids
    });
    universe.run(4.0);
    assert_eq!(universe.zones().map(|zone| zone.bodies().len()).collect::<Vec<_>>(), [4]);
    universe.apply(Command::SetForce { body: pairs[1][1], force_n: DVec2::X * 2.0 }).unwrap();
    universe.run(2.0);
    assert_eq!(universe.zones().len(), 2);
    assert_near(universe.position_m(pairs[1][0]), [2.5, 0.0], 0.02);
    assert_near(universe.position_m(pairs[0][1]), [-10.5, 0.0], 0.02);
}

#[test]
fn an_assembly_is_made_moved_and_removed_as_one() {
    let mut universe = Universe::default();
    let mut chain = Assembly::default();
    chain.bodies = (0..4).map(|index| ball(0.5).at([3.0 * f64::from(index), 0.0])).collect();
    chain.joints = (0..4).map(|index| JointSpec::new(JointKind::Rod, [index, index + 1])).collect();
    assert!(universe.spawn_assembly(chain.clone()).is_err() && universe.bodies().len() == 0);
    chain.joints.pop();
    let (bodies, joints) = universe.spawn_assembly(chain).unwrap();
    let post = universe.add(ball(0.5).at([0.0, 3.0]).fixed());
    let mooring = universe.add_joint(JointSpec::new(JointKind::Rope, [post, bodies[0]])).unwrap();
    universe.step();

    let angle = stigma_zones::Angle::from_radians(FRAC_PI_2);
    universe
        .apply(Command::Teleport { body: bodies[1], position_mm: I64Vec2::splat(1_000_000_000_000), angle })
        .unwrap();
    assert_eq!(universe.run(1.0), [Event::JointRemoved { joint: mooring, cause: JointRemoval::Released }]);
    assert_near(universe.position_m(bodies[3]), [1e9, 1e9 + 6.0], 0.002);

    universe.apply(Command::Despawn { body: bodies[0] }).unwrap();
    assert_eq!(universe.apply(Command::Release { joint: joints[0] }), Err(Error::NoSuchJoint(joints[0])));
    universe.apply(Command::DespawnAssembly { body: bodies[3] }).unwrap();
    universe.step();
    assert_eq!((universe.bodies().len(), universe.joints().len(), universe.zones().len()), (1, 0, 0));
}

#[test]
fn a_chain_bears_a_heavy_load() {
    for (kind, load_kg) in
        [(JointKind::Hinge, 30.0), (JointKind::Rod, 30.0), (JointKind::Weld, 1e4), (JointKind::Hinge, 1e4)]
    {
        let mut universe = Universe::default();
        let mut last = universe.add(ball(0.2).fixed());
        for index in 1..=8 {
            let mass_kg = if index == 8 { load_kg } else { 1.0 };
            let link = universe
                .add(block(0.2, 0.8).kg(mass_kg).at([0.0, -f64::from(index)]).pushed([0.0, -10.0 * mass_kg]));
            universe.add_joint(JointSpec::new(kind, [last, link])).unwrap();
            last = link;
        }
        universe.run(5.0);
        assert_near(universe.position_m(last), [0.0, -8.0], 0.015);
        assert_near(universe.velocity_m_s(last), [0.0, 0.0], 0.005);
    }
}

#[test]
fn a_spinning_assembly_keeps_its_spin() {
    for kind in [JointKind::Weld, JointKind::Hinge, JointKind::Rod] {
        for spin_rad_s in [1.0, 5.0, 20.0] {
            let ends = [-1.0, 1.0]
                .map(|side| ball(0.5).at([side, 0.0]).moving([0.0, side * spin_rad_s]).spinning(spin_rad_s));
            let (mut universe, [a, b], _) = joined(ends, kind, |_| {});
            universe.run(10.0);
            let speed_m_s = universe.velocity_m_s(b).distance(universe.velocity_m_s(a)) / 2.0;
            let turning = |id| {
                universe.position_m(id).perp_dot(universe.velocity_m_s(id))
                    + 0.125 * universe.the(id).motion().spin_rad_s
            };
            assert_close(turning(a) + turning(b), 2.25 * spin_rad_s, 0.004 * spin_rad_s);
            // A hinge at the centre of a disc lets that take some of it.
            if kind != JointKind::Hinge {
                assert_close(speed_m_s, spin_rad_s, 0.003 * spin_rad_s);
            }
        }
    }
}

#[test]
fn a_scheduled_joint_keeps_its_id_when_an_earlier_one_fails() {
    let mut universe = Universe::default();
    let [a, b] = [0.0, 5.0].map(|x_m| universe.add(ball(0.5).at([x_m, 0.0])));
    for other in [BodyId(9), b] {
        universe
            .schedule(0, Command::AddJoint(Box::new(JointSpec::new(JointKind::Rod, [a, other]))))
            .unwrap();
    }
    universe.step();
    assert_eq!(universe.events()[1], Event::JointAdded { joint: JointId(2) });
}

#[test]
fn a_weak_rope_or_limit_snaps_without_stopping_the_body() {
    for kind in [JointKind::Rope, JointKind::Slider { axis: DVec2::X }] {
        let ends = [ball(0.1).fixed(), ball(0.5).kg(1000.0).at([1.0, 0.0]).moving([20.0, 0.0])];
        let (mut universe, [_, body], _) = joined(ends, kind, |spec| {
            spec.breaking_force_n = Some(10.0);
            if kind == JointKind::Rope {
                spec.length_mm = Some(4000)
            } else {
                spec.limits = Some([-3.0, 3.0])
            }
        });
        universe.run(1.0);
        assert_near(universe.velocity_m_s(body), [20.0, 0.0], 0.001);
    }
}

#[test]
fn a_rope_or_limit_stops_a_body_that_is_fast_or_shot() {
    for (kind, is_shot) in [JointKind::Rope, JointKind::Slider { axis: DVec2::X }]
        .into_iter()
        .flat_map(|kind| [(kind, false), (kind, true)])
    {
        let ends =
            [ball(0.1).fixed(), ball(0.5).at([2.0, 0.0]).moving([if is_shot { 0.0 } else { 500.0 }, 0.0])];
        let (mut universe, [_, body], _) = joined(ends, kind, |spec| {
            if kind == JointKind::Rope {
                spec.length_mm = Some(4000)
            } else {
                spec.limits = Some([-2.0, 2.0])
            }
        });
        if is_shot {
            universe.add(
                ball(0.1)
                    .at([1.0, 0.0])
                    .moving([2000.0, 0.0])
                    .with(|spec| spec.reaction = stigma_zones::Reaction::Vanish),
            );
        }
        for _ in 0..8 {
            universe.step();
            assert_near(universe.position_m(body), [4.0, 0.0], 0.05);
        }
        assert_near(universe.velocity_m_s(body), [0.0, 0.0], 0.01);
    }
}

#[test]
fn a_welded_pair_rests_on_a_floor() {
    for mass_kg in [1.0, 10.0, 1000.0, 1e4] {
        let ends = [(0.5, 1.0), (1.5, mass_kg)]
            .map(|(y_m, kg)| block(1.0, 1.0).kg(kg).at([0.0, y_m]).pushed([0.0, -10.0 * kg]).rough(0.5));
        let (mut universe, [_, top], _) = joined(ends, JointKind::Weld, |_| {});
        universe.add(block(100.0, 1.0).at([0.0, -0.5]).fixed().rough(0.5));
        universe.run(5.0);
        assert_near(universe.position_m(top), [0.0, 1.5], 0.015);
        assert!(universe.zones().all(|zone| zone.is_resting()), "{mass_kg} kg");
    }
}

#[test]
fn a_ship_carries_a_trigger_of_any_size() {
    let ends = [ball(0.5).pushed([200.0, 0.0]), ball(50.0).kg(199.0).with(|spec| spec.trigger = true)];
    let (mut universe, [ship, _], _) = joined(ends, JointKind::Weld, |_| {});
    universe.run(1.0);
    assert_near(universe.velocity_m_s(ship), [1.0, 0.0], 0.005);
}

#[test]
fn a_spring_far_too_weak_for_its_load_is_no_rod() {
    for mass_kg in [1e9, 1e11, 2e13, 1e15, 1e22] {
        let mut universe = Universe::default();
        let bodies = [
            universe.add(ball(8.0).kg(mass_kg).moving([-5.0, 0.0])),
            universe.add(ball(5.0).at([400.0, 0.0]).fixed()),
        ];
        universe
            .add_joint(JointSpec::new(JointKind::Spring { stiffness_n_m: 10.0, damping_n_s_m: 0.0 }, bodies))
            .unwrap();
        universe.run(2.0);
        assert_near(universe.velocity_m_s(bodies[0]), [-5.0, 0.0], 0.002);
        assert_eq!(universe.stats().zone_faults, 0);
    }
}
