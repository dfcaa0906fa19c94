//! Conics, orbital elements and paths, each against the others.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_protocol::wire::*;
use stigma_protocol::*;

const EARTH_M3_S2: f64 = 3.986e14;

fn mass(id: u64, gravity_m3_s2: f64, position_m: [f64; 2], velocity_m_s: [f64; 2]) -> PointMass {
    let mut mass = PointMass::new(BodyId(id), &Motion::default());
    mass.position_mm = (DVec2::from(position_m) * 1e3).as_i64vec2();
    (mass.gravity_m3_s2, mass.velocity_m_s) = (gravity_m3_s2, velocity_m_s.into());
    mass
}

fn course_of(probe: &PointMass) -> Course {
    let motion = Motion { position_mm: probe.position_mm, ..Motion::default() };
    Course::falling(motion, probe.velocity_m_s, Some(Primary { body: BodyId(1), gravity_m3_s2: EARTH_M3_S2 }))
}

#[test]
fn a_conic_reaches_the_periapsis_that_the_elements_give_by_the_path_that_is_integrated() {
    let (mut rng, rate) = (Pcg64::seed_from_u64(3), TickRate::new(240).unwrap());
    let sources = Sources::new([mass(1, EARTH_M3_S2, [0.0; 2], [0.0; 2])], 0.0);
    for round in 0..300 {
        let escape_m_s = (2.0 * EARTH_M3_S2 / 1e7).sqrt();
        let share = [1.0, rng.random_range(0.4..0.9), rng.random_range(1.01..3.0)][round % 3];
        let out = DVec2::from_angle(rng.random_range(0.0..TAU));
        let heading = DVec2::from_angle(rng.random_range(0.5..2.6) * if rng.random() { 1.0 } else { -1.0 });
        let probe = mass(2, 0.0, (out * 1e7).into(), (out.rotate(heading) * escape_m_s * share).into());
        let orbit = sources.orbit_of(&probe).unwrap();
        assert_eq!(orbit.is_clockwise, heading.y < 0.0);
        let way = if orbit.is_clockwise { DVec2::new(1.0, -1.0) } else { DVec2::ONE };
        assert!(
            orbit.periapsis_angle.direction().rotate(orbit.true_anomaly.direction() * way).distance(out)
                < 1e-9
        );

        let (start, ticks) = (1 << 30, (orbit.time_to_periapsis_s * 240.0).round());
        let nearest = course_of(&probe).at(start, start.saturating_add_signed(ticks as i64), rate);
        let nearest_m = nearest.motion.position_mm.as_dvec2() / 1e3;
        let late_m = nearest.velocity_m_s() * (ticks / 240.0 - orbit.time_to_periapsis_s);
        let off_m = (nearest_m - late_m).distance(orbit.periapsis_angle.direction() * orbit.periapsis_m);
        assert!(off_m < 3.0, "{off_m} m: {orbit:?}");

        let path = sources.path_of(&probe, 3000.0);
        for time_s in [0, 1234, 3000] {
            let conic_mm = course_of(&probe).at(0, time_s * 240, rate).motion.position_mm;
            let off_m = offset_m(path.at(time_s as f64).unwrap().position_mm, conic_mm).length();
            assert!(off_m < 30.0, "{off_m} m: {orbit:?}");
        }
    }
}

#[test]
fn a_primary_is_the_source_whose_sphere_of_influence_a_body_is_in() {
    let worlds = [
        mass(1, 1.327e20, [0.0; 2], [0.0; 2]),
        mass(2, EARTH_M3_S2, [1.496e11, 0.0], [0.0, 29785.0]),
        mass(3, 4.9e12, [1.496e11, 3.84e8], [-1020.0, 29785.0]),
    ];
    let sources = Sources::new(worlds, 1e-7);
    let primary = |body: &PointMass| sources.primary_of(body).map(|it| it.id.0);
    assert_eq!(worlds.each_ref().map(primary), [None, Some(1), Some(2)]);
    let probes = [7e6, 3.4e8, -6e8, -1.5e9, 1e15].map(|y_m| mass(9, 0.0, [1.496e11, y_m], [0.0; 2]));
    assert_eq!(probes.each_ref().map(primary), [Some(2), Some(3), Some(2), Some(1), None]);
}

#[test]
fn any_course_and_any_path_ends() {
    let mut rng = Pcg64::seed_from_u64(4);
    for _ in 0..2000 {
        let position_mm = I64Vec2::from([(); 2].map(|()| rng.random::<i64>() >> rng.random_range(0..64)));
        let velocity_mm_s = IVec2::from([(); 2].map(|()| rng.random::<i32>() >> rng.random_range(0..32)));
        let primary =
            Some(Primary { body: BodyId(1), gravity_m3_s2: 10f64.powi(rng.random_range(-300..=40)) });
        let fall = Some(Fall { primary, fraction: rng.random() });
        let course = Course {
            motion: Motion { position_mm, velocity_mm_s, ..Motion::default() },
            fall,
            ..Course::default()
        };
        let [from, to] = [(); 2].map(|()| rng.random::<u64>() >> rng.random_range(0..64));
        assert_eq!(course.at(from, to, TickRate::default()).primary(), primary);
    }
    let sources = Sources::new([mass(1, EARTH_M3_S2, [0.0; 2], [0.0; 2])], 0.0);
    let ends = [f64::NAN, -1.0, f64::INFINITY]
        .map(|it| sources.path_of(&mass(2, 0.0, [7e6, 0.0], [0.0, 7500.0]), it));
    assert_eq!(
        ends.map(|it| (it.end, it.points.len())),
        [(PathEnd::Complete, 1), (PathEnd::Complete, 1), (PathEnd::TooLong, 16_385)]
    );
}

#[test]
fn a_path_among_many_sources_has_fewer_steps_and_uses_only_64() {
    let pebble = |id| mass(id, 1.0, [id as f64 * 1e13, 0.0], [0.0; 2]);
    // The steps are 4,000,000 over the square of the number of bodies, which is at most 65.
    for (sources, points) in [(39, 2501), (99, 947)] {
        let all = std::iter::once(mass(1, EARTH_M3_S2, [0.0; 2], [0.0; 2])).chain((2..=sources).map(pebble));
        let path = Sources::new(all, 0.0).path_of(&mass(100, 0.0, [7e6, 0.0], [0.0, 7500.0]), f64::INFINITY);
        assert_eq!((path.end, path.points.len()), (PathEnd::TooLong, points));
    }
}

#[test]
fn a_body_whose_primary_is_missing_or_falls_round_it_coasts_from_where_it_was() {
    let entry = |id: u64, x_mm: i64, primary: Option<u64>| {
        let mut appearance = Appearance::new(Shape::circle(1));
        appearance.gravity_m3_s2 = Some(1e-30);
        let primary = primary.map(|id| Primary { body: BodyId(id), gravity_m3_s2: 1e-30 });
        let motion = Delta { position_mm: I64Vec2::new(x_mm, 0), ..Delta::default() };
        let fall = Some(Fall { primary, fraction: [0; 2] });
        Entry {
            slot: Slot(id as u16),
            body: BodyId(id),
            appearance: appearance.into(),
            motion,
            fall,
            components: [].into(),
        }
    };
    let mut replica = Replica::new(&Welcome::new(TickRate::default(), 0, PlayerId(1)));
    let x_mm = |replica: &Replica| replica.body_at(BodyId(2), 9).unwrap().motion.position_mm.x;
    assert!(
        replica
            .clone()
            .handle_sight(Sight { entered: vec![entry(2, 7, Some(1))], ..Sight::default() })
            .is_err()
    );
    replica
        .handle_sight(Sight { entered: vec![entry(1, 500, None), entry(2, 7, Some(1))], ..Sight::default() })
        .unwrap();
    assert_eq!(x_mm(&replica), 507);

    let turn_to = |slot: u16, primary: u64| {
        let correction = Correction { slot: Slot(slot), baseline: Baseline::Zero, delta: Delta::default() };
        let primary = Some(Some(Primary { body: BodyId(primary), gravity_m3_s2: 1e-30 }));
        Update {
            number: 1,
            tick: 1,
            falls: vec![FallCorrection { correction, primary, fraction: [0; 2] }],
            ..Update::default()
        }
    };
    let (mut early, mut circular) = (replica.clone(), replica.clone());
    early.handle_update(&turn_to(2, 8)).unwrap();
    circular.handle_update(&turn_to(1, 2)).unwrap();
    replica.handle_sight(Sight { tick: 2, left: vec![Slot(1)], ..Sight::default() }).unwrap();
    assert_eq!((x_mm(&early), x_mm(&replica), circular.bodies_at(9).count()), (507, 507, 2));
}

#[test]
fn a_path_that_only_grazes_a_world_ends_on_its_surface() {
    let mut earth = mass(1, EARTH_M3_S2, [0.0; 2], [0.0; 2]);
    earth.radius_m = 6e6;
    for apoapsis_m in (0..20).map(|at| 8e6 + 5e4 * f64::from(at)) {
        for periapsis_m in [6e6 - 20.0, 6e6 + 20.0] {
            let speed_m_s =
                (2.0 * EARTH_M3_S2 * periapsis_m / (apoapsis_m * (apoapsis_m + periapsis_m))).sqrt();
            let path = Sources::new([earth], 0.0)
                .path_of(&mass(2, 0.0, [apoapsis_m, 0.0], [0.0, speed_m_s]), 5000.0);
            assert_eq!(path.end == PathEnd::Reaches(earth.id), periapsis_m < 6e6);
            assert!(periapsis_m > 6e6 || (path.last().offset_m.length() - 6e6).abs() < 0.01);
        }
    }
}

#[test]
fn a_long_source_pulls_as_a_point_down_to_half_its_least_width() {
    let triangle = Shape::polygon([[0, 0], [400_000, 0], [0, 300_000]].map(I64Vec2::from));
    for (shape, core_m) in [(Shape::rectangle(1_000_000, 100_000), 50.0), (triangle, 120.0)] {
        let mut appearance = Appearance::new(shape);
        appearance.gravity_m3_s2 = Some(4e4);
        let source = appearance.point_mass(BodyId(1), &Motion::default(), 1.0);
        assert_eq!(source.core_m, core_m);
        assert_eq!(Sources::new([source], 0.0).pull_m_s2(I64Vec2::new(0, 200_000)), DVec2::new(0.0, -1.0));
    }
}
