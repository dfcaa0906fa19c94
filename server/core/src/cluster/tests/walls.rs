//! Walls that move while a border is closed. Whatever they hold or push must stay on its side of them.

use stigma_protocol::{DVec2, offset_m};

use super::queues::FAILURES;
use super::*;

/// From kinematic to only some times heavier than what they meet.
pub(super) const SOLIDITIES: [&str; 3] = ["motion = 'kinematic'", "mass = 1e5", "mass = 300"];

pub(super) const CRATE: &str = "shape.parts = [{ shape.box = [0.4, 20.4], position = [-10, 0] }, { shape.box = [0.4, 20.4], position = [10, 0] },
                                    { shape.box = [20.4, 0.4], position = [0, -10] }, { shape.box = [20.4, 0.4], position = [0, 10] }]";

/// Runs the bodies and commands that `scene` makes through a long failure of either node.
fn run(seed: u64, scene: impl Fn(&mut Pcg64, &str) -> Vec<String>) -> Cluster {
    let mut random = Pcg64::seed_from_u64(seed);
    let (commands, bodies): (Vec<_>, Vec<_>) = scene(&mut random, SOLIDITIES[seed as usize / 4 % 3])
        .into_iter()
        .partition(|it| it.starts_with("{ tick"));
    let mut cluster = Cluster::calm_as_served(&format!(
        "universe.tick_rate = 20\nbody = [{}]\ncommand = [{}]",
        bodies.join(",\n"),
        commands.join(",\n")
    ));
    let from_ms = random.random_range(300..3500);
    cluster.run_through(
        FAILURES[seed as usize % 4],
        random.random_range(0..2),
        [from_ms, from_ms + 6000],
        bodies.len(),
    );
    cluster
}

pub(super) fn side(random: &mut Pcg64) -> i32 {
    [-1, 1][random.random_range(0..2)]
}

impl Cluster {
    pub(super) fn place_m(&self, id: BodyId, frame: BodyId) -> DVec2 {
        let [body, frame] = [id, frame].map(|id| self.bodies().find(|it| it.id() == id).unwrap().motion());
        let back = frame.angle.direction() * DVec2::new(1.0, -1.0);
        back.rotate(offset_m(body.position_mm, frame.position_mm))
    }

    /// Where the balls are, in the frame of the first body.
    fn places_m(&self) -> Vec<(BodyId, DVec2)> {
        let others = self.balls().filter(|it| it.id() != BodyId(1) && it.mass_kg() < 3.0);
        others.map(|it| (it.id(), self.place_m(it.id(), BodyId(1)))).collect()
    }

    /// The balls must be ahead of the plate, in their order and clear of each other.
    fn check_swept(&self) -> u64 {
        let (mut places_m, mut least_m) = (self.places_m(), 1.0);
        places_m.sort_by_key(|it| it.0);
        for &(id, place_m) in &places_m {
            assert!(place_m.x > least_m, "{id} has tunnelled: {places_m:?}");
            least_m = place_m.x + 1.9;
        }
        self.check_order(0)
    }

    fn check_crate(&self) -> u64 {
        for (id, place_m) in self.places_m() {
            assert!(place_m.abs().max_element() < 10.0, "{id} has tunnelled to {place_m}");
        }
        self.check_order(0)
    }
}

/// A crate with up to three balls in it, which reaches the border in some seconds.
fn crated_balls(random: &mut Pcg64, solidity: &str, x_m_s: i32, spin_rad_s: f64) -> Vec<String> {
    let x_m = -x_m_s * random.random_range(2..7);
    let mut bodies = vec![format!(
        "{{ {CRATE}, {solidity}, restitution = 0.8, position = [{x_m}, -5000], velocity = [{x_m_s}, 0], spin = {spin_rad_s} }}"
    )];
    for at in 0..random.random_range(1..4) {
        let [x_m_s, y_m_s] = [x_m_s, 0].map(|it| it + random.random_range(-15..15));
        let (x_m, y_m) = (x_m + 4 * at - 4, random.random_range(-5004..-4996));
        bodies.push(format!(
            "{{ shape.circle = 0.8, mass = 2, restitution = 0.8, position = [{x_m}, {y_m}], velocity = [{x_m_s}, {y_m_s}] }}"
        ));
    }
    bodies
}

#[test]
fn balls_stay_in_a_crate_that_tumbles_across_or_lingers_on_the_border() {
    for_each_seed(48, |seed| {
        run(seed, |random, solidity| {
            let (x_m_s, turns) =
                ([1, 20][random.random_range(0..2)] * side(random), random.random_range(-1..2));
            crated_balls(random, solidity, x_m_s, 0.6 * f64::from(turns))
        })
        .check_crate()
    });
}

#[test]
fn balls_stay_in_a_crate_that_rams_a_block_at_the_border() {
    for_each_seed_and(&[1169], 36, |seed| {
        run(seed, |random, solidity| {
            let x_m_s = 20 * side(random);
            let block = format!(
                "{{ shape.box = [20, 20], mass = 300, restitution = 1, position = [{}, -5000], velocity = [{}, 0] }}",
                x_m_s * random.random_range(2..7),
                -x_m_s
            );
            crated_balls(random, solidity, x_m_s, 0.0).into_iter().chain([block]).collect()
        })
        .check_crate()
    });
}

#[test]
fn a_ball_stays_between_two_plates_that_close_in_on_it() {
    for_each_seed(36, |seed| {
        run(seed, |random, _| {
            let [west, east] = [-1, 1].map(|side| {
                let (x_m, x_m_s) = (side * random.random_range(60..130), -20 * side);
                format!("{{ shape.box = [0.5, 12], mass = 1e5, restitution = 1, position = [{x_m}, -5000], velocity = [{x_m_s}, 0] }}")
            });
            let [x_m, x_m_s] = [0; 2].map(|_| random.random_range(-15..15));
            let ball = format!("{{ shape.circle = 0.5, mass = 2, restitution = 0, position = [{x_m}, -5000], velocity = [{x_m_s}, 0] }}");
            vec![west, ball, east]
        })
        .check_order(3)
    });
}

/// Up to three balls at rest across the border, in the order in which a plate that goes towards `side` reaches them.
fn row_of_balls(random: &mut Pcg64, side: i32, y_m: i32) -> Vec<String> {
    let ball = |x_m: i32| {
        format!(
            "{{ shape.circle = 1, mass = 2, restitution = 0, locks = ['y'], position = [{}, {y_m}] }}",
            side * x_m
        )
    };
    [-30, 15, 60].into_iter().skip(random.random_range(0..3)).map(ball).collect()
}

#[test]
fn a_plate_sweeps_up_every_ball_in_its_way() {
    for_each_seed(48, |seed| {
        let cluster = run(seed, |random, solidity| {
            let side = side(random);
            let (x_m, x_m_s, angle_rad) =
                (-side * random.random_range(60..240), side * 40, f64::from(side).acos());
            let plate = format!(
                "{{ shape.box = [0.5, 12], {solidity}, restitution = 0, position = [{x_m}, -5000], velocity = [{x_m_s}, 0], angle = {angle_rad} }}"
            );
            // A light plate would be spun away by a ball that is off its line.
            let y_m = if solidity == SOLIDITIES[2] { -5000 } else { random.random_range(-5004..-4996) };
            [plate].into_iter().chain(row_of_balls(random, side, y_m)).collect()
        });
        cluster.check_swept()
    });
}

#[test]
fn a_piston_that_changes_speed_during_a_failure_passes_no_ball() {
    for_each_seed_and(&[339], 48, |seed| {
        run(seed, |random, _| {
            let (side, tick) = (side(random), random.random_range(10..150));
            let [before_m_s, after_m_s] = [[0, 40], [10, 40], [30, 10], [20, -20]][random.random_range(0..4)].map(|it| side * it);
            let (x_m, angle_rad) = (-side * random.random_range(40..120), f64::from(side).acos());
            let piston = format!(
                "{{ shape.box = [0.5, 12], motion = 'kinematic', restitution = 0, position = [{x_m}, -5000], velocity = [{before_m_s}, 0], angle = {angle_rad} }}"
            );
            let command = format!("{{ tick = {tick}, body = '#1', velocity = [{after_m_s}, 0] }}");
            [piston, command].into_iter().chain(row_of_balls(random, side, -5000)).collect()
        })
        .check_swept()
    });
}

#[test]
fn a_shot_stays_between_two_loose_walls_on_either_side_of_the_border() {
    for_each_seed(48, |seed| {
        run(seed, |random, _| {
            let wall = |x_m: f64| format!("{{ shape.box = [0.05, 10], mass = 1e5, restitution = 1, position = [{x_m}, -5000] }}");
            let [west, east] = [-1.0, 1.0].map(|side| wall(side * [1.0, 1.5, 3.0, 9.0][random.random_range(0..4)]));
            let x_m_s = [30, 200, 1000][random.random_range(0..3)];
            let shot = format!("{{ shape.circle = 0.1, mass = 0.01, restitution = 1, position = [0.3, -5000], velocity = [{x_m_s}, 0] }}");
            vec![west, shot, east]
        })
        .check_order(3)
    });
}

/// A paddle that spins in a round pen, with a ball on each side of it.
fn paddle_in_a_pen(random: &mut Pcg64) -> Vec<String> {
    let x_m = f64::from(side(random)) * [0.5, 4.0, 9.0][random.random_range(0..3)];
    let spin_rad_s = f64::from(side(random)) * [0.3, 1.0, 2.5][random.random_range(0..3)];
    let plank = |at: u32| {
        let angle_rad = f64::from(at) * std::f64::consts::TAU / 16.0;
        let DVec2 { x, y } = 15.0 * DVec2::from_angle(angle_rad);
        format!("{{ shape.box = [0.4, 6.2], position = [{x:.3}, {y:.3}], angle = {angle_rad} }}")
    };
    let planks = Vec::from_iter((0..16).map(plank)).join(",");
    let place = format!("restitution = 0.3, position = [{x_m}, -5000]");
    let paddle = format!("{{ shape.box = [34, 0.4], motion = 'kinematic', spin = {spin_rad_s}, {place} }}");
    let pen = format!("{{ shape.parts = [{planks}], motion = 'static', {place} }}");
    let [north, south] = [-4994, -5006].map(|y_m| {
        let [x_m, x_m_s, y_m_s] = [x_m, 0.0, 0.0].map(|it| it + f64::from(random.random_range(-6..6)));
        format!("{{ shape.circle = 0.8, mass = 2, restitution = 0.3, position = [{x_m}, {y_m}], velocity = [{x_m_s}, {y_m_s}] }}")
    });
    vec![paddle, north, south, pen]
}

fn check_pen(cluster: &Cluster) -> u64 {
    for (id, place_m) in cluster.places_m().into_iter().filter(|it| it.0 < BodyId(4)) {
        let is_on_its_side = (place_m.y > 0.0) == (id == BodyId(2));
        assert!(is_on_its_side && place_m.length() < 15.3, "{id} has tunnelled to {place_m}");
    }
    0
}

#[test]
fn balls_stay_on_their_sides_of_a_paddle_that_spins_in_a_round_pen() {
    for_each_seed(36, |seed| check_pen(&run(seed, |random, _| paddle_in_a_pen(random))));
}

#[test]
fn balls_stay_on_their_sides_of_a_paddle_whose_spin_the_game_changes() {
    for_each_seed_and(&[46, 54, 228, 661], 36, |seed| {
        check_pen(&run(seed, |random, _| {
            let mut scene = paddle_in_a_pen(random);
            // It stops for a while, since its balls can leave without it only then.
            let [stop_tick, start_tick] = [random.random_range(1..100), random.random_range(100..200)];
            for (tick, spin_rad_s) in [(stop_tick, 0), (start_tick, random.random_range(-2..=2))] {
                scene.push(format!("{{ tick = {tick}, body = '#1', spin = {spin_rad_s} }}"));
            }
            scene
        }))
    });
}

#[test]
fn two_crates_that_collide_at_the_border_keep_their_balls() {
    // In these, the ghost of one's ball is inside the other, or a light crate overlaps the ghost of a heavy one.
    for_each_seed_and(&[133, 285, 354], 48, |seed| {
        let cluster = run(seed, |random, _| {
            let (middle_m, time_s) = (random.random_range(-15.0..15.0), random.random_range(1.0..6.0));
            let sides = [-1.0, 1.0].map(|side: f64| {
                let (x_m, y_m, x_m_s) =
                    (middle_m + side * (20.0 * time_s + 10.0), side - 5000.0, -20.0 * side);
                let mass_kg = [100, 300, 100_000][random.random_range(0..3)];
                let place = format!("restitution = 1, position = [{x_m}, {y_m}]");
                let [balls_x_m_s, y_m_s] = [x_m_s, 0.0].map(|it| it + random.random_range(-8.0..8.0));
                [
                    format!("{{ {CRATE}, mass = {mass_kg}, {place}, velocity = [{x_m_s}, 0] }}"),
                    format!(
                        "{{ shape.circle = 0.8, mass = 2, {place}, velocity = [{balls_x_m_s}, {y_m_s}] }}"
                    ),
                ]
            });
            sides.concat()
        });
        for [frame, ball] in [[1, 2], [3, 4]].map(|it| it.map(BodyId)) {
            let place_m = cluster.place_m(ball, frame);
            assert!(place_m.abs().max_element() < 10.0, "{ball} has tunnelled to {place_m}");
        }
        let apart_m = cluster.place_m(BodyId(3), BodyId(1));
        assert!(apart_m.length() > 20.0, "one crate has tunnelled into the other");
        0
    });
}

#[test]
fn a_lift_that_stops_short_of_a_wall_pushes_no_crate_through_it() {
    for_each_seed(32, |seed| {
        let cluster = run(seed, |random, _| {
            let (side, time_s) = (side(random), random.random_range(1..6));
            let body = |kind: &str, x_m: f64, x_m_s: i32| {
                format!(
                    "{{ {kind}, restitution = 0, position = [{}, -5000], velocity = [{}, 0] }}",
                    f64::from(side) * x_m,
                    side * x_m_s
                )
            };
            let x_m = -10.0 * f64::from(time_s);
            vec![
                body("shape.box = [0.5, 12], motion = 'kinematic'", x_m, 10),
                body("shape.box = [2, 2], mass = 50", x_m + 1.26, 10),
                body("shape.box = [0.5, 40], motion = 'static'", 30.0, 0),
                format!("{{ tick = {}, body = '#1', velocity = [0, 0] }}", 20 * (time_s + 2)),
            ]
        });
        let [to_lift_m, to_wall_m] = [1, 3].map(|id| cluster.place_m(BodyId(id), BodyId(2)).x);
        assert!(
            to_lift_m * to_wall_m < 0.0,
            "the crate has tunnelled: {to_lift_m} m to the lift, {to_wall_m} m to the wall"
        );
        0
    });
}

#[test]
fn two_thin_plates_do_not_pass_though_each_leaves_with_a_wall_that_cannot_be_delayed() {
    for_each_seed(48, |seed| {
        run(seed, |random, _| {
            let (middle_m, time_s) = (random.random_range(-40.0..40.0), random.random_range(1.0..7.0));
            let plate = |(side, y_m, solidity): (f64, i32, &str)| {
                let (x_m, x_m_s) = (middle_m + side * 20.0 * time_s, -20.0 * side);
                format!("{{ shape.box = [0.5, 12], {solidity}, restitution = 1, position = [{x_m}, {y_m}], velocity = [{x_m_s}, 0] }}")
            };
            let [fixed, loose, _] = SOLIDITIES;
            [(-1.0, -5000, loose), (1.0, -5000, loose), (-1.0, -6000, fixed), (1.0, -7000, fixed)].map(plate).into()
        })
        .check_order(2)
    });
}

#[test]
fn shots_stay_on_their_side_of_a_thin_target_that_moves() {
    for_each_seed(48, |seed| {
        let cluster = run(seed, |random, solidity| {
            let (side, x_m_s, time_s) = (side(random), 10 * side(random), random.random_range(1..6));
            let (middle_m, angle_rad) =
                (side * [1, 10, 50][random.random_range(0..3)], f64::from(-side).acos());
            let x_m = middle_m - x_m_s * time_s;
            let target = format!(
                "{{ shape.box = [0.3, 30], {solidity}, restitution = 0, position = [{x_m}, -5000], velocity = [{x_m_s}, 0], angle = {angle_rad} }}"
            );
            let shot = |at: i32| {
                let (x_m, y_m) = (middle_m - side * (500 * time_s + 200 * at - 100), 4 * at - 5008);
                format!(
                    "{{ shape.circle = 0.05, mass = 1e-4, restitution = 0, locks = ['y'], position = [{x_m}, {y_m}], velocity = [{}, 0] }}",
                    500 * side
                )
            };
            [target].into_iter().chain((0..4).map(shot)).collect()
        });
        for (id, place_m) in cluster.places_m() {
            assert!(place_m.x > 0.0, "{id} has tunnelled to {place_m}");
        }
        0
    });
}

#[test]
fn a_body_that_is_delayed_is_not_carried_off_by_a_distant_planet() {
    for_each_seed(16, |seed| {
        let cluster = run(seed, |random, _| {
            let x_m = random.random_range(40..120);
            let ball = |side: i32| {
                format!(
                    "{{ shape.circle = 3, restitution = 1, position = [{}, -5000], velocity = [{}, 0] }}",
                    side * x_m,
                    -20 * side
                )
            };
            let planet = "{ shape.circle = 900, mass = 1e9, gravity = true, position = [9e5, -9e5], velocity = [0, -300] }";
            vec![ball(-1), ball(1), planet.into()]
        });
        for ball in cluster.balls().filter(|it| it.id() < BodyId(3)) {
            assert!((ball.position_mm().y + 5_000_000).abs() < 100, "{:?}", ball.motion());
        }
        cluster.check_order(2)
    });
}

#[test]
fn rocks_that_fall_on_a_small_planet_across_the_border_do_not_sink_in() {
    for_each_seed(24, |seed| {
        let mut random = Pcg64::seed_from_u64(seed);
        let rock = |at: u32| {
            let DVec2 { x, y } =
                random.random_range(320.0..370.0) * DVec2::from_angle(1.55 + 0.06 * f64::from(at));
            format!(
                "{{ shape.circle = 2, mass = 1e4, restitution = 0.6, position = [{}, {}] }}",
                x + 40.0,
                y - 5000.0
            )
        };
        let rocks = Vec::from_iter((0..5).map(rock)).join(",\n");
        let mut cluster = Cluster::calm_as_served(&format!(
            "universe.tick_rate = 20
             body = [{{ shape.circle = 300, mass = 2.7e16, gravity = true, position = [40, -5000] }}, {rocks}]"
        ));
        let from_ms = random.random_range(300..2000);
        cluster.fail(FAILURES[seed as usize % 4], random.random_range(0..2), [from_ms, from_ms + 6000]);
        while cluster.now_ms < from_ms + 9000 {
            cluster.advance();
            for rock in cluster.balls().filter(|it| it.id() != BodyId(1)) {
                let distance_m = offset_m(rock.position_mm(), I64Vec2::new(40_000, -5_000_000)).length();
                assert!(distance_m > 301.5, "{} has sunk to {distance_m} m", rock.id());
            }
        }
        cluster.check_order(0)
    });
}

#[test]
fn balls_that_fly_at_a_kinematic_plate_from_both_sides_of_the_border_keep_their_order() {
    for_each_seed_and(&[187, 388], 48, |seed| {
        run(seed, |random, _| {
            let (side, restitution) = (side(random), [0.0, 0.5, 1.0][random.random_range(0..3)]);
            let (x_m, x_m_s, angle_rad) = (-side * random.random_range(100..240), side * 40, f64::from(side).acos());
            let plate = format!(
                "{{ shape.box = [0.5, 12], motion = 'kinematic', restitution = {restitution}, position = [{x_m}, -5000], velocity = [{x_m_s}, 0], angle = {angle_rad} }}"
            );
            let balls = [-45, -20, 15, 60].map(|x_m| {
                let (x_m, x_m_s) = (side * x_m, side * random.random_range(-20..10));
                format!(
                    "{{ shape.circle = 1, mass = 2, restitution = {restitution}, locks = ['y'], position = [{x_m}, -5000], velocity = [{x_m_s}, 0] }}"
                )
            });
            [plate].into_iter().chain(balls).collect()
        })
        .check_swept()
    });
}
