//! Bodies on arcs: against Kepler, against the leapfrog, and in every frame.

use std::f64::consts::TAU;

use stigma_zones::changes::Changes;
use stigma_zones::save::PreCopy;
use stigma_zones::{
    Angle, BodyId, BodySpec, Command, DVec2, GRAVITATIONAL_CONSTANT, I64Vec2, IVec2, Locks, Mass, PathEnd,
    Settings, Universe, offset_m,
};

use crate::kit::*;
use crate::random::{Random, cases};

const EARTH_M3_S2: f64 = 3.986e14;

fn world(radius_m: f64, strength_m3_s2: f64) -> BodySpec {
    ball(radius_m).kg(strength_m3_s2 / GRAVITATIONAL_CONSTANT).attracting()
}

/// A torque has a body integrated tick by tick, and does nothing else to a ball's path.
fn stepwise(spec: BodySpec) -> BodySpec {
    spec.with(|spec| spec.torque_n_m = 1e-9)
}

fn apart_m(universe: &Universe, body: BodyId, from: BodyId) -> DVec2 {
    offset_m(universe.the(body).motion().position_mm, universe.the(from).motion().position_mm)
}

fn moved(universe: &Universe) -> Vec<BodyId> {
    let mut all = Vec::new();
    Changes::of(universe).each_moved(|id| all.push(id));
    all
}

/// Kepler's answer, by the eccentric or the hyperbolic anomaly.
fn kepler_m(strength_m3_s2: f64, start_m: DVec2, start_m_s: DVec2, time_s: f64) -> DVec2 {
    let distance_m = start_m.length();
    let axis_m = 1.0 / (2.0 / distance_m - start_m_s.length_squared() / strength_m3_s2);
    let rate_rad_s = (strength_m3_s2 / axis_m.abs().powi(3)).sqrt();
    let (e_cos, e_sin) =
        (1.0 - distance_m / axis_m, start_m.dot(start_m_s) / (strength_m3_s2 * axis_m.abs()).sqrt());
    let sign = axis_m.signum();
    let turn = |angle: f64| if sign > 0.0 { angle.sin_cos() } else { (angle.sinh(), angle.cosh()) };
    let mean = |angle: f64| sign * (angle - e_cos * turn(angle).0 + e_sin * (1.0 - turn(angle).1));
    let (mut least, mut most) = (0.0, 200.0);
    for _ in 0..100 {
        let middle = f64::midpoint(least, most);
        if mean(middle) < rate_rad_s * time_s { least = middle } else { most = middle }
    }
    let (sin, cos) = turn(least);
    start_m * (1.0 - axis_m / distance_m * (1.0 - cos))
        + start_m_s * (time_s - sign * (least - sin) / rate_rad_s)
}

#[test]
fn random_orbits_and_fly_bys_are_keplers() {
    cases(60, |random| {
        let mut settings = random.settings();
        settings.gravity_cutoff_m_s2 = 0.0;
        let mut universe = Universe::new(settings).unwrap();
        // The time in which the body turns by a radian when it is nearest.
        let turn_s = random.magnitude(3e3..1e5) / f64::from(settings.tick_rate.hz());
        let nearest_m = random.magnitude(100.0..3e5 * turn_s);
        let eccentricity = [0.0, random.between(0.0..0.9), random.between(1.1..9.0)][random.below(3)];
        let strength_m3_s2 = nearest_m.powi(3) / (turn_s * turn_s * (1.0 + eccentricity));
        let (anomaly, towards) = (DVec2::from_angle(random.between(-1.5..0.0)), random.direction());
        let (parameter_m, mirror) =
            (nearest_m * (1.0 + eccentricity), DVec2::new(1.0, random.pick(&[1.0, -1.0])));
        let start_m = towards.rotate(anomaly * mirror) * (parameter_m / (1.0 + eccentricity * anomaly.x));
        let start_m_s = towards.rotate((anomaly.perp() + DVec2::Y * eccentricity) * mirror)
            * (strength_m3_s2 / parameter_m).sqrt();

        let (far_mm, drift_mm_s) = (mm2(random.direction() * 1e15), mm_s(random.direction() * 36e3));
        let [primary, probe] =
            [world(nearest_m / 4.0, strength_m3_s2), ball(0.5).at(start_m).moving(start_m_s)]
                .map(|spec| {
                    spec.with(|it| {
                        (it.position_mm, it.velocity_mm_s) =
                            (it.position_mm + far_mm, it.velocity_mm_s + drift_mm_s)
                    })
                })
                .map(|spec| universe.add(spec));
        let (start_m, start_m_s) = (apart_m(&universe, probe, primary), mm_s(start_m_s).as_dvec2() / 1e3);
        for _ in 0..4 {
            (0..5000).for_each(|_| universe.step());
            let expected_m = kepler_m(
                strength_m3_s2,
                start_m,
                start_m_s,
                universe.tick() as f64 * settings.tick_rate.period_s(),
            );
            assert_near(apart_m(&universe, probe, primary), expected_m, 0.003 + 2e-10 * nearest_m);
            assert!(universe.the(probe).is_in_free_fall() && moved(&universe).is_empty());
        }
    });
}

#[test]
fn a_low_orbit_is_within_three_millimetres_of_kepler_after_a_lap() {
    for speed_m_s in [7672.0, 9000.0] {
        let mut universe = Universe::default();
        let (start_m, start_m_s) = (DVec2::new(6.771e6, 0.0), DVec2::new(0.0, speed_m_s));
        let [earth, probe] =
            [world(6.371e6, EARTH_M3_S2), ball(1.0).at(start_m).moving(start_m_s)].map(|it| universe.add(it));
        universe.run(5550.0);
        assert_near(
            apart_m(&universe, probe, earth),
            kepler_m(EARTH_M3_S2, start_m, start_m_s, 5550.0),
            0.003,
        );
    }
}

/// A small star with planets and moons, whose orbits take from a minute to a quarter of an hour, and many probes.
fn system(random: &mut Random, probes: usize, rubble: usize) -> Vec<BodySpec> {
    let circling = |random: &mut Random, round: &BodySpec, distance_m: f64, spec: BodySpec| {
        let (Mass::Kg(mass_kg), out) = (round.mass, random.direction()) else { unreachable!() };
        let speed_m_s = (GRAVITATIONAL_CONSTANT * mass_kg / distance_m).sqrt() * random.between(0.95..1.05);
        spec.with(|it| {
            it.position_mm = round.position_mm + mm2(out * distance_m);
            it.velocity_mm_s = round.velocity_mm_s + mm_s(out.perp() * speed_m_s);
        })
    };
    let mut all = vec![world(2e4, 1e13)];
    for distance_m in [2e5, 6e5] {
        let planet = circling(random, &all[0], distance_m, world(1000.0, 1e10));
        all.extend([circling(random, &planet, 6000.0, world(100.0, 1e7)), planet]);
    }
    for at in 0..probes + rubble {
        let round = random.pick(&[0, 2, 4]);
        let distance_m = if round == 0 { random.between(3e5..5e5) } else { random.between(3000.0..4500.0) };
        let spec =
            if at < probes { ball(2.0).spinning(0.3) } else { world(5.0, random.magnitude(0.1..10.0)) };
        all.push(circling(random, &all[round], distance_m, spec));
    }
    all
}

/// Does one of all the things that can be done to a source.
fn meddle(random: &mut Random, universe: &mut Universe) {
    let body = BodyId(1 + random.below(5) as u64);
    let Some(it) = universe.body(body) else { return };
    let (motion, mass_kg, nudge) =
        (it.motion(), it.mass_kg(), random.direction() * random.magnitude(1e-4..3.0));
    let command = match random.below(7) {
        0 => Command::SetForce { body, force_n: nudge * (mass_kg / 10.0) },
        1 => Command::SetMass { body, mass: Mass::Kg(mass_kg * (1.0 + nudge.x / 30.0)) },
        2 => {
            Command::Teleport { body, position_mm: motion.position_mm + mm2(nudge * 100.0), angle: Angle(0) }
        }
        3 if body.0.is_multiple_of(2) => Command::Despawn { body },
        4 => Command::Spawn(Box::new(world(10.0, 1e6).with(|spec| {
            spec.position_mm = motion.position_mm + mm2(nudge.normalize() * 4e4);
            spec.velocity_mm_s = motion.velocity_mm_s + mm_s(nudge.normalize().perp() * 900.0);
        }))),
        _ => Command::Impulse { body, impulse_n_s: nudge * mass_kg },
    };
    universe.apply(command).unwrap();
}

#[test]
fn falls_are_the_same_to_the_bit_in_any_frame_on_any_threads_and_through_saves() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    cases(4, |random| {
        let rubble = random.pick(&[0, 300]);
        let (specs, seed) = (system(random, 200, rubble), random.below(1000) as u64);
        let frames = [(I64Vec2::ZERO, IVec2::ZERO), (I64Vec2::new(1 << 60, -77), IVec2::new(36_000_001, -5))];
        let [mut plain, mut far] = frames.map(|(far_mm, drift_mm_s)| {
            let mut universe = Universe::default();
            for spec in specs.clone() {
                universe.add(spec.with(|it| {
                    (it.position_mm, it.velocity_mm_s) =
                        (it.position_mm + far_mm, it.velocity_mm_s + drift_mm_s)
                }));
            }
            universe
        });
        let (mut saved, mut draft, mut compared) = (restored(&plain), PreCopy::default(), 0);
        for second in 0..12 {
            for universe in [&mut plain, &mut far, &mut saved] {
                meddle(&mut Random::new(seed + second), universe);
            }
            for _ in 0..64 {
                if draft.extend(&saved, 20) {
                    saved = saved_and_loaded(&saved, std::mem::take(&mut draft));
                    draft.extend(&saved, 20);
                }
                plain.step();
                saved.step();
                pool.install(|| far.step());
            }
            assert_eq!(saved.differences(&plain), []);
            for body in plain.bodies().filter(|it| it.is_in_free_fall()) {
                let (ours, theirs) = (body.motion(), far.the(body.id()).motion());
                let moved_mm = frames[1].0 + frames[1].1.as_i64vec2() * (second as i64 + 1);
                assert!((theirs.position_mm - moved_mm - ours.position_mm).abs().max_element() <= 1);
                assert_eq!(far.the(body.id()).gravity_m_s2(), body.gravity_m_s2());
                compared += 1;
            }
        }
        // While a source keeps leaving its path, many wait for an arc.
        assert!(compared > 12 * 50, "{compared}");
    });
}

#[test]
fn arcs_follow_a_source_that_is_hit_driven_moved_made_or_removed() {
    cases(16, |random| {
        let mut settings = Settings::default();
        // Some cutoffs put the edges of the planets' ranges among the probes.
        settings.gravity_cutoff_m_s2 = random.pick(&[0.0, 1e-7, 0.1]);
        settings.tick_rate = stigma_zones::TickRate::new(240).unwrap();
        let (mut universe, mut pairs) = (Universe::new(settings).unwrap(), Vec::new());
        for spec in system(random, 30, 0) {
            if spec.gravity {
                universe.add(spec);
            } else {
                // Triggers pass through each other.
                let spec = spec.with(|it| it.trigger = true);
                pairs.push([stepwise(spec.clone()), spec].map(|it| universe.add(it)));
            }
        }
        // The leapfrog is itself off by a few centimetres beside a planet, and by far less between the planets.
        let tolerances_m: Vec<f64> = pairs
            .iter()
            .map(|it| if universe.the(it[0]).orbit().unwrap().primary == BodyId(1) { 0.003 } else { 0.1 })
            .collect();
        for _ in 0..6 {
            universe.run(2.0);
            meddle(random, &mut universe);
        }
        universe.run(4.0);
        for ([stepped, falling], tolerance_m) in pairs.into_iter().zip(tolerances_m) {
            assert_near(apart_m(&universe, falling, stepped), DVec2::ZERO, tolerance_m);
        }
    });
}

#[test]
fn a_push_on_a_small_source_ends_only_the_arcs_near_it() {
    let mut settings = Settings::default();
    settings.gravity_cutoff_m_s2 = 0.0;
    let mut universe = Universe::new(settings).unwrap();
    universe.add(world(7e8, 1.3e20));
    let [rock, near, _far] = [(world(500.0, 1e5), 0.0), (ball(1.0), 3e4), (ball(1.0), 3e9)]
        .map(|(spec, y_m)| universe.add(spec.at([3e11, y_m]).moving([0.0, 2e4])));
    universe.run(1.0);
    universe
        .apply(Command::SetVelocity { body: rock, velocity_mm_s: IVec2::new(20_000, 20_000_000) })
        .unwrap();
    universe.step();
    let mut ids = moved(&universe);
    ids.sort();
    ids.dedup();
    assert_eq!(ids, [rock, near]);
}

#[test]
fn a_turn_or_a_command_that_changes_nothing_leaves_a_fall_as_it_is() {
    let [mut quiet, mut busy] = [(); 2].map(|()| Universe::default());
    for universe in [&mut quiet, &mut busy] {
        universe.add(world(6e6, EARTH_M3_S2));
        universe.add(ball(1.0).at([7e6, 0.0]).moving([0.0, 7500.0]));
        universe.run(1.0);
    }
    let body = BodyId(2);
    busy.apply(Command::SetSpin { body, spin_rad_s: 0.5 }).unwrap();
    busy.apply(Command::SetForce { body, force_n: DVec2::ZERO }).unwrap();
    assert!(busy.the(body).is_in_free_fall());
    [&mut quiet, &mut busy].into_iter().for_each(|it| _ = it.run(2.0));
    assert_eq!(busy.the(body).point_mass(), quiet.the(body).point_mass());
    assert_close(busy.the(body).motion().angle.radians(), 1.0, 1e-12);
}

#[test]
fn a_factor_on_gravity_and_a_locked_axis_hold_on_an_arc() {
    let mut universe = Universe::default();
    universe.add(world(6e6, EARTH_M3_S2));
    let probe = ball(1.0).at([5e6, 5e6]).moving([300.0, 0.0]).with(|it| it.trigger = true);
    let specs = [
        probe.clone().with(|it| it.gravity_scale = -0.5),
        probe.clone().with(|it| it.locks = Locks { x: true, ..Locks::default() }),
    ];
    let pairs = specs.map(|spec| [stepwise(spec.clone()), spec].map(|it| universe.add(it)));
    let weightless = universe.add(probe.with(|it| it.gravity_scale = 0.0));
    universe.run(100.0);
    for [stepped, falling] in pairs {
        assert!(restored(&universe).the(falling).is_in_free_fall());
        assert_near(apart_m(&universe, falling, stepped), DVec2::ZERO, 0.002);
    }
    assert_eq!(universe.position_m(weightless), DVec2::new(5.03e6, 5e6));
}

#[test]
fn a_crowd_of_sources_pulls_within_its_stated_error_and_keeps_its_momentum() {
    let (mut universe, mut random) = (Universe::default(), Random::new(5));
    for at in 0..2000 {
        // A sunflower's pattern, so that no two touch.
        let place_m = DVec2::from_angle(2.399_963 * f64::from(at)) * 3000.0 * f64::from(at).sqrt();
        universe.add(world(100.0, random.magnitude(1e6..1e7)).at(place_m + random.direction() * 1000.0));
    }
    let exact_m_s2 = |universe: &Universe| {
        let sources = universe.sources();
        Vec::from_iter(sources.all().iter().map(|it| sources.pull_m_s2(it.position_mm)))
    };
    let first = exact_m_s2(&universe);
    let [middle, last] = [(); 2].map(|()| {
        universe.run(2.0);
        exact_m_s2(&universe)
    });
    let (mut errors, mut net, mut gross) = (Vec::new(), DVec2::ZERO, 0.0);
    for (at, was) in universe.sources().all().iter().enumerate() {
        // Simpson's rule, since the pull between close neighbours grows as they fall.
        let (pull_m_s2, exact_m_s2) =
            (was.velocity_m_s / 4.0, (first[at] + 4.0 * middle[at] + last[at]) / 6.0);
        errors.push((pull_m_s2.distance_squared(exact_m_s2), exact_m_s2.length_squared()));
        net += pull_m_s2 * was.gravity_m3_s2;
        gross += pull_m_s2.length() * was.gravity_m3_s2;
    }
    let error =
        (errors.iter().map(|it| it.0).sum::<f64>() / errors.iter().map(|it| it.1).sum::<f64>()).sqrt();
    assert!(
        error < 0.005 && net.length() < 0.001 * gross,
        "{error} in force, {} in momentum",
        net.length() / gross
    );
    assert!(universe.bodies().filter(|it| it.is_in_free_fall()).count() > 1900);
}

#[test]
fn a_bodys_path_and_elements_foretell_where_it_goes() {
    cases(6, |random| {
        let mut universe = Universe::default();
        let ids: Vec<_> = system(random, 8, 0)
            .into_iter()
            .map(|it| universe.add(it.with(|it| it.trigger = !it.gravity)))
            .collect();
        universe.run(1.0);
        let paths: Vec<_> = ids.iter().map(|&id| universe.the(id).path(20.0)).collect();
        for second in [7.0, 20.0] {
            universe.run(second + 1.0 - universe.tick() as f64 / 64.0);
            for (&id, path) in ids.iter().zip(&paths) {
                let Some(point) = path.at(second) else { continue };
                assert_near(
                    offset_m(point.position_mm, universe.the(id).motion().position_mm),
                    DVec2::ZERO,
                    0.5,
                );
                let from_m = path.primary.map_or(point.offset_m, |primary| apart_m(&universe, id, primary));
                assert_near(point.offset_m, from_m, 0.5);
            }
        }
        assert!(paths.iter().filter(|it| it.end == PathEnd::Complete).count() > 10);
    });

    let mut universe = Universe::default();
    let earth = universe.add(world(6e6, EARTH_M3_S2));
    let [high, low] = [9000.0, 3000.0].map(|speed_m_s| {
        universe.add(ball(1.0).at([0.0, speed_m_s * 3000.0 - 2e6]).moving([speed_m_s / 2.0, 0.0]))
    });
    let (orbit, fall) = (universe.the(high).orbit().unwrap(), universe.the(low).path(1e4));
    assert_eq!((orbit.primary, orbit.is_clockwise, orbit.periapsis_m.round()), (earth, true, 2.5e7));
    assert_close(orbit.periapsis_angle.radians(), TAU / 4.0, 1e-9);
    assert_eq!((universe.the(earth).orbit(), fall.end), (None, PathEnd::Reaches(earth)));
    assert!(starts(&universe.run(fall.last().time_s - 0.5)).is_empty());
    assert_eq!(starts(&universe.run(1.0)).len(), 1);
}

#[test]
fn a_source_that_keeps_leaving_its_path_has_few_arcs_begun_and_then_all_again() {
    let mut universe = Universe::default();
    let earth = universe.add(world(6.371e6, EARTH_M3_S2));
    for at in 0..256 {
        let out = DVec2::from_angle(f64::from(at));
        universe.add(ball(1.0).at(out * 7e6).moving(out.perp() * 7546.0));
    }
    let falling = |universe: &Universe| universe.bodies().filter(|it| it.is_in_free_fall()).count();
    let mut begun = 0;
    for tick in 0..128 {
        let mass = Mass::Kg(EARTH_M3_S2 / GRAVITATIONAL_CONSTANT * (1.0 + 1e-8 * f64::from(tick)));
        universe.apply(Command::SetMass { body: earth, mass }).unwrap();
        universe.step();
        begun += if tick >= 2 { falling(&universe) } else { 0 };
    }
    assert!(begun < 3 * 256, "{begun}");

    let mut copy = restored(&universe);
    [&mut universe, &mut copy].into_iter().for_each(|it| _ = it.run(1.1));
    assert_eq!((falling(&universe), universe.hash()), (256, copy.hash()));
}
