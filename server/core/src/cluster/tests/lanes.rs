//! Many meetings at once, each in a lane of its own. They share parcels, and what befalls one must not harm another.

use super::queues::{FAILURES, Failure};
use super::walls::{CRATE, SOLIDITIES, side};
use super::*;

const LANES: usize = 24;
const LANE_BODIES: usize = 4;
const LONG_LANE_BODIES: usize = 6;

type Lane<const N: usize> = fn(&mut Pcg64, i32) -> [String; N];

fn cluster_of<const N: usize>(random: &mut Pcg64, hz: u64, lane: Lane<N>) -> Cluster {
    let bodies = Vec::from_iter((1..=LANES as i32).flat_map(|at| lane(random, -1000 * at)));
    let scene = format!("universe.tick_rate = {hz}\nbody = [{}]", bodies.join(",\n"));
    Cluster { tick_ms: 1000 / hz, ..Cluster::calm_as_served(&scene) }
}

/// Runs a failure that begins 2 s from now or a little later. In the end there must be `count` bodies in each lane, or more.
fn run(seed: u64, count: usize, lane: Lane<LANE_BODIES>) -> Cluster {
    let mut random = Pcg64::seed_from_u64(seed);
    let mut cluster = cluster_of(&mut random, 20, lane);
    let (at, from_ms) = (random.random_range(0..2), random.random_range(2000..2600));
    // A crash then sets the node back to before the other has closed the border.
    cluster.fail(Failure::Disk, at, [from_ms - 150, from_ms + 10]);
    cluster.fail(FAILURES[seed as usize % 4], at, [from_ms, from_ms + 4000]);
    cluster.run_until(from_ms + 10_000, |it| it.bodies().count() >= count * LANES);
    cluster
}

/// The same at a higher tick rate, on nodes and disks that are quick or overloaded, and with some delay between them.
fn run_on_any_machine(seed: u64, lane: Lane<LONG_LANE_BODIES>) -> u64 {
    let mut random = Pcg64::seed_from_u64(seed);
    let mut cluster = cluster_of(&mut random, 50, lane);
    let mut pick = |all: [u64; 4]| all[random.random_range(0..4)];
    (cluster.turns, cluster.sync_ms) = (pick([1, 2, 8, 8]) as u32, pick([1, 1, 30, 100]));
    cluster.delay_ms = pick([0, 0, 0, 20]);
    cluster.nodes.iter_mut().take(2).for_each(|it| it.work_ms = pick([0, 0, 0, 30]));
    let (at, from_ms) = (random.random_range(0..2), random.random_range(2000..2600));
    cluster.fail(FAILURES[seed as usize % 4], at, [from_ms, from_ms + 4000]);
    while cluster.nodes[at].runtime.universe().tick() < 400 {
        assert!(cluster.now_ms < PATIENCE_MS, "it never settles");
        cluster.advance();
    }
    cluster.delay_ms = 0;
    cluster.nodes.iter_mut().for_each(|it| it.work_ms = 0);
    cluster.run_until(0, |it| it.bodies().count() == LONG_LANE_BODIES * LANES);
    check_lanes::<LONG_LANE_BODIES>(&cluster)
}

/// A moving target, and three shots that vanish on it by the border, the first of them 2 s from now or a little later.
fn shooting_range<const SHOT_M_S: u32>(random: &mut Pcg64, y_m: i32) -> [String; LANE_BODIES] {
    let (side, x_m_s) = (f64::from(side(random)), 10.0 * f64::from(side(random)));
    let (first_s, middle_m) =
        (random.random_range(2.0..2.5), side * [1.0, 10.0, 50.0][random.random_range(0..3)]);
    let (x_m, solidity) = (middle_m - first_s * x_m_s, SOLIDITIES[random.random_range(0..2)]);
    let target = format!(
        "{{ shape.box = [0.3, 30], {solidity}, position = [{x_m}, {y_m}], velocity = [{x_m_s}, 0] }}"
    );
    let shot_m_s = side * f64::from(SHOT_M_S);
    let shot = |(after_s, beside_m): (f64, i32)| {
        let (x_m, y_m) = (x_m + (x_m_s - shot_m_s) * (first_s + after_s), y_m + beside_m);
        format!(
            "{{ shape.circle = 0.05, mass = 0.01, reaction = 'vanish', position = [{x_m}, {y_m}], velocity = [{shot_m_s}, 0] }}"
        )
    };
    [shot((0.0, -4)), shot((0.3, 0)), shot((1.5, 4)), target]
}

fn check_shots(cluster: &Cluster) -> u64 {
    for body in cluster.bodies() {
        assert!(body.mass_kg() > 0.1, "{} has tunnelled", body.id());
    }
    0
}

#[test]
fn every_shot_vanishes_on_its_target_as_a_failure_begins() {
    for_each_seed_and(&[16, 18, 61], 12, |seed| check_shots(&run(seed, 1, shooting_range::<500>)));
}

#[test]
fn faster_shots_vanish_on_their_targets_too() {
    for_each_seed_and(&[15, 59, 119], 8, |seed| check_shots(&run(seed, 1, shooting_range::<1000>)));
}

/// Balls and plates of any mass and speed on one line, which close in on a point by the border. One may be static or kinematic.
fn medley(random: &mut Pcg64, y_m: i32) -> [String; LANE_BODIES] {
    let (middle_m, time_s) = (random.random_range(-60.0..60.0), random.random_range(2.0..5.0));
    let (fixed_at, restitution) =
        (random.random_range(0..2 * LANE_BODIES), [0.0, 0.5, 1.0][random.random_range(0..3)]);
    let mut speeds_m_s = [0; LANE_BODIES]
        .map(|_| random.random_range(-1.0..1.0) * [5.0, 40.0, 40.0, 400.0][random.random_range(0..4)]);
    speeds_m_s.sort_by(|one: &f64, other| other.total_cmp(one));
    std::array::from_fn(|at| {
        let (x_m, x_m_s) = (middle_m + 25.0 * (at as f64 - 1.5) - speeds_m_s[at] * time_s, speeds_m_s[at]);
        let shape =
            ["shape.circle = 1", "shape.circle = 3", "shape.box = [0.4, 12]"][random.random_range(0..3)];
        let mass_kg = [1, 3, 10, 100][random.random_range(0..4)];
        let kind = match (at == fixed_at, x_m_s.abs() < 3.0) {
            (true, true) => "motion = 'static'".into(),
            (true, false) => format!("motion = 'kinematic', velocity = [{x_m_s}, 0]"),
            _ => format!("mass = {mass_kg}, locks = ['y', 'spin'], velocity = [{x_m_s}, 0]"),
        };
        format!("{{ {shape}, {kind}, restitution = {restitution}, position = [{x_m}, {y_m}] }}")
    })
}

fn check_lanes<const N: usize>(cluster: &Cluster) -> u64 {
    let mut all = Vec::from_iter(cluster.bodies().map(|it| (it.id(), it.position_mm().x)));
    all.sort_unstable();
    for lane in all.chunks(N) {
        assert!(
            lane.is_sorted_by_key(|it| it.1),
            "{} has tunnelled, or one of its lane: {lane:?}",
            lane[0].0
        );
    }
    0
}

#[test]
fn bodies_of_every_kind_keep_their_order_through_a_long_failure() {
    for_each_seed_and(
        &[
            16, 24, 25, 76, 78, 100, 112, 151, 203, 304, 327, 338, 350, 552, 595, 656, 862, 986, 1481, 1550,
            1902, 1986,
        ],
        12,
        |seed| check_lanes::<LANE_BODIES>(&run(seed, LANE_BODIES, medley)),
    );
}

#[test]
fn bodies_of_all_kinds_keep_their_order_at_an_open_border_with_a_delay() {
    for_each_seed_and(&[606], 12, |seed| {
        let mut random = Pcg64::seed_from_u64(seed);
        let mut cluster = cluster_of(&mut random, 20, medley);
        cluster.delay_ms = random.random_range(0..100);
        cluster.run_until(8000, |_| true);
        cluster.delay_ms = 0;
        cluster.run_until(0, |it| it.bodies().count() == LANES * LANE_BODIES);
        check_lanes::<LANE_BODIES>(&cluster)
    });
}

/// A kinematic plate, and a row of balls that it meets by the border and that bounce on ahead of it.
fn bouncing_row<const N: usize>(random: &mut Pcg64, y_m: i32) -> [String; N] {
    let (side, middle_m, time_s) =
        (f64::from(side(random)), random.random_range(-25.0..25.0), random.random_range(2.0..6.0));
    let mut pick = |all: [f64; 3]| all[random.random_range(0..3)];
    let (plate_m_s, balls_m_s) = (pick([5.0, 20.0, 60.0]), pick([0.0, 0.0, -20.0]));
    let (gap_m, restitution) = (pick([1.1, 3.0, 10.0]), pick([0.0, 0.5, 1.0]));
    let mut bodies = std::array::from_fn(|at| {
        let (kind, x_m_s) = match at {
            0 => ("shape.box = [0.4, 10], motion = 'kinematic'".into(), plate_m_s),
            _ => (format!("shape.circle = 0.5, mass = {}, locks = ['y']", pick([1.0, 1.0, 10.0])), balls_m_s),
        };
        let (x_m, x_m_s) = (middle_m + side * (gap_m * (at as f64 - 2.0) - x_m_s * time_s), side * x_m_s);
        format!(
            "{{ {kind}, restitution = {restitution}, position = [{x_m}, {y_m}], velocity = [{x_m_s}, 0] }}"
        )
    });
    if side < 0.0 {
        bodies.reverse();
    }
    bodies
}

#[test]
fn balls_that_bounce_on_ahead_of_a_plate_keep_their_order() {
    for_each_seed_and(
        &[16, 62, 107, 122, 176, 219, 245, 292, 347, 363, 364, 373, 402, 494, 821],
        8,
        |seed| check_lanes::<LANE_BODIES>(&run(seed, LANE_BODIES, bouncing_row)),
    );
}

#[test]
fn a_long_row_keeps_its_order_ahead_of_a_plate_on_any_machine() {
    for_each_seed_and(&[15, 59, 67, 135, 175, 366, 612, 705], 4, |seed| {
        run_on_any_machine(seed, bouncing_row)
    });
}

/// Balls that close in on each other, and would all meet by the border within a second.
fn pile_up<const N: usize>(random: &mut Pcg64, y_m: i32) -> [String; N] {
    let (middle_m, time_s) = (
        random.random_range(-1.0..1.0) * [1.0, 10.0, 60.0][random.random_range(0..3)],
        random.random_range(2.0..6.0),
    );
    let restitution = [0.0, 0.5, 1.0][random.random_range(0..3)];
    let mut speeds_m_s = [0; N].map(|_| random.random_range(-60.0..60.0));
    speeds_m_s.sort_by(|one: &f64, other| other.total_cmp(one));
    std::array::from_fn(|at| {
        let (x_m, x_m_s) = (middle_m + 6.0 * (at as f64 - 2.5) - speeds_m_s[at] * time_s, speeds_m_s[at]);
        let mass_kg = [1, 5, 50][random.random_range(0..3)];
        format!(
            "{{ shape.circle = 0.5, mass = {mass_kg}, restitution = {restitution}, position = [{x_m}, {y_m}], velocity = [{x_m_s}, 0] }}"
        )
    })
}

#[test]
fn balls_that_pile_up_keep_their_order_on_any_machine() {
    for_each_seed_and(&[5, 8, 17, 31, 55, 199, 355], 4, |seed| run_on_any_machine(seed, pile_up));
}

/// Balls that are so fast that they change nodes far ahead of the border, and that catch up with each other near it.
fn chase(random: &mut Pcg64, y_m: i32) -> [String; LANE_BODIES] {
    let (side, time_s) = (f64::from(side(random)), random.random_range(2.0..6.0));
    let (middle_m, restitution) = (
        random.random_range(-1.0..1.0) * [50.0, 500.0, 3000.0][random.random_range(0..3)],
        [0.0, 0.5, 1.0][random.random_range(0..3)],
    );
    let spread_m_s = [20.0, 300.0, 1500.0][random.random_range(0..3)];
    let mut speeds_m_s = [0; LANE_BODIES].map(|_| side * (700.0 + random.random_range(0.0..spread_m_s)));
    speeds_m_s.sort_by(|one: &f64, other| other.total_cmp(one));
    std::array::from_fn(|at| {
        let (x_m, x_m_s) = (middle_m + 10.0 * at as f64 - speeds_m_s[at] * time_s, speeds_m_s[at]);
        let mass_kg = [1, 5, 50][random.random_range(0..3)];
        format!(
            "{{ shape.circle = 1, mass = {mass_kg}, locks = ['y'], restitution = {restitution}, position = [{x_m}, {y_m}], velocity = [{x_m_s}, 0] }}"
        )
    })
}

#[test]
fn fast_bodies_that_chase_each_other_keep_their_order() {
    for_each_seed_and(&[15, 16, 39, 43, 59, 139, 171, 183, 290, 371, 410, 493], 8, |seed| {
        check_lanes::<LANE_BODIES>(&run(seed, LANE_BODIES, chase))
    });
}

/// A heavy or kinematic wedge or crate, two balls that fly with it, and a block by the border that it knocks aside.
fn glancing_blow(random: &mut Pcg64, y_m: i32) -> [String; LANE_BODIES] {
    let (side, middle_m) = (f64::from(side(random)), random.random_range(-8.0..8.0));
    let (x_m_s, time_s) = (side * [20.0, 60.0][random.random_range(0..2)], random.random_range(2.0..6.0));
    let kind = ["shape.box = [8, 8], angle = 0.6", "shape.box = [8, 8], spin = 0.5", CRATE]
        [random.random_range(0..3)];
    let solidity = [SOLIDITIES[0], SOLIDITIES[1], "mass = 1e9"][random.random_range(0..3)];
    let flier = |kind: &str, behind_m: f64, beside_m: i32| {
        let (x_m, y_m) = (middle_m - x_m_s * time_s - side * behind_m, y_m + beside_m);
        format!("{{ {kind}, position = [{x_m}, {y_m}], velocity = [{x_m_s}, 0] }}")
    };
    [
        format!("{{ shape.box = [4, 6], mass = 1e5, position = [{middle_m}, {y_m}] }}"),
        flier(&format!("{kind}, {solidity}"), 0.0, 1),
        flier("shape.circle = 0.4, mass = 2", 7.0, 0),
        flier("shape.circle = 0.4, mass = 2", 15.0, 2),
    ]
}

#[test]
fn a_glancing_blow_knocks_aside_what_waits_in_its_way() {
    for_each_seed(8, |seed| {
        for block in
            run(seed, LANE_BODIES, glancing_blow).bodies().filter(|it| it.id().0 % LANE_BODIES as u64 == 1)
        {
            assert!(
                block.motion().velocity_mm_s.as_dvec2().length() > 1000.0,
                "{} has tunnelled",
                block.id()
            );
        }
        0
    });
}

/// A crate with two balls in it, and a block that it hits by the border.
fn collision_of_a_crate(random: &mut Pcg64, y_m: i32) -> [String; LANE_BODIES] {
    let (side, middle_m, time_s) =
        (f64::from(side(random)), random.random_range(-60.0..60.0), random.random_range(2.0..6.0));
    let (x_m_s, solidity) =
        (side * [3.0, 20.0, 150.0][random.random_range(0..3)], SOLIDITIES[random.random_range(0..3)]);
    let (x_m, spin_rad_s) = (middle_m - x_m_s * time_s, [0.0, 0.6][random.random_range(0..2)]);
    let body = |kind: &str, x_m: f64, [x_m_s, y_m_s]: [f64; 2]| {
        format!("{{ {kind}, restitution = 0.8, position = [{x_m}, {y_m}], velocity = [{x_m_s}, {y_m_s}] }}")
    };
    let [west, east] = [-4.0, 4.0].map(|beside_m| {
        body(
            "shape.circle = 0.8, mass = 2",
            x_m + beside_m,
            [x_m_s, 0.0].map(|it| it + random.random_range(-15.0..15.0)),
        )
    });
    let blocks_x_m_s = random.random_range(-20.0..20.0_f64).min(x_m_s.abs()) * side;
    let block = body(
        "shape.box = [8, 8], mass = 100",
        middle_m + 25.0 * side - blocks_x_m_s * time_s,
        [blocks_x_m_s, 0.0],
    );
    [body(&format!("{CRATE}, {solidity}, spin = {spin_rad_s}"), x_m, [x_m_s, 0.0]), west, east, block]
}

#[test]
fn crates_keep_their_balls_in_and_the_blocks_that_they_hit_out() {
    for_each_seed_and(&[65, 117], 8, |seed| {
        let cluster = run(seed, LANE_BODIES, collision_of_a_crate);
        for lane in 0..LANES as u64 {
            let [frame, others @ ..] = [1, 2, 3, 4].map(|at| BodyId(LANE_BODIES as u64 * lane + at));
            let are_inside = others.map(|id| cluster.place_m(id, frame).abs().max_element() < 10.0);
            assert_eq!(are_inside, [true, true, false], "{frame} has tunnelled, or one of its lane");
        }
        0
    });
}
