//! The index never hides a meeting, whatever a body has done before.

use stigma_zones::{Command, DVec2, Universe};

use crate::kit::*;
use crate::random::cases;

#[test]
fn a_ship_that_burns_again_after_coasting_is_stopped_by_a_wall() {
    let mut universe = Universe::default();
    let body = universe.add(ball(5.0).kg(1000.0).pushed([1e4, 0.0]));
    universe.add(block(400.0, 0.2).at([0.0, 6.0]).fixed());
    for (tick, force_n) in [(128, DVec2::ZERO), (260, DVec2::new(0.0, 1e4))] {
        universe.schedule(tick, Command::SetForce { body, force_n }).unwrap();
    }
    assert_eq!(starts(&universe.run(6.25)).len(), 1);
    assert!((universe.position_m(body).y - 0.9).abs() < 0.01, "{}", universe.position_m(body));
}

/// A universe that has just been loaded has a new index, which owes nothing to the past.
#[test]
fn bodies_that_are_pushed_on_and_off_meet_what_they_would_with_a_new_index() {
    cases(12, |random| {
        let mut kept = Universe::default();
        let bodies = [kept.add(ball(5.0)), kept.add(block(16.0, 0.5).at([0.0, 100.0]))];
        for y_m in [-8.0, 8.0, 94.0, 106.0] {
            kept.add(block(4000.0, 0.2).at([0.0, y_m]).fixed());
        }
        for body in bodies {
            let mut tick = 0;
            for burn in 0..4 {
                // The first goes along the walls.
                let force_n =
                    if burn == 0 { DVec2::X } else { random.direction() } * random.magnitude(0.1..10.0);
                let torque_n_m = random.between(-1.0..1.0) * 10.0_f64.powi(burn - 1);
                for share in [1.0, 0.0] {
                    kept.schedule(tick, Command::SetForce { body, force_n: force_n * share }).unwrap();
                    kept.schedule(tick, Command::SetTorque { body, torque_n_m: torque_n_m * share }).unwrap();
                    tick += 1 + random.below(160) as u64;
                }
            }
        }
        let mut renewed = restored(&kept);
        for tick in 0..800 {
            kept.step();
            renewed.step();
            assert_eq!(kept.hash(), renewed.hash(), "tick {tick}");
            if tick % 4 == 0 {
                renewed = restored(&renewed);
            }
        }
    });
}
