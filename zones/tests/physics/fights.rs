//! Joints that work against locks and contacts.

use stigma_zones::{Command, DVec2, JointKind, JointSpec, Locks, Universe};

use crate::kit::*;
use crate::random::cases;

#[test]
fn a_joint_that_pulls_against_a_lock_blows_nothing_up() {
    cases(100, |random| {
        let mut universe = Universe::new(random.settings()).unwrap();
        let hub = universe.add(ball(1.0).spinning(random.between(-2.0..2.0)).kinematic());
        let body = universe.add(random.body(1.0, 2.0).at(random.direction() * 4.0));
        let locks = Locks { x: false, y: random.chance(0.5), spin: true };
        universe.apply(Command::SetLocks { body, locks }).unwrap();
        let kind = random.pick(&[JointKind::Weld, JointKind::Hinge, JointKind::Rod]);
        universe.add_joint(JointSpec::new(kind, [hub, body])).unwrap();
        for _ in 0..200 {
            universe.step();
            // The hub carries a welded body at 8 m/s at most.
            let (speed_m_s, distance_m) =
                (universe.velocity_m_s(body).length(), universe.position_m(body).length());
            assert!(
                speed_m_s < 100.0 && distance_m < 50.0,
                "{speed_m_s} m/s at {distance_m} m, {kind:?} {locks:?}"
            );
        }
    });
}

#[test]
fn joined_bodies_that_strike_each_other_make_no_energy() {
    cases(200, |random| {
        let mut universe = Universe::new(random.settings()).unwrap();
        let ids = [-0.8, 0.8].map(|x_m| {
            let spec = random.body(1.5, 3.0).at([x_m, 0.0]).bouncy(random.pick(&[0.5, 1.0]));
            universe.add(spec.moving(random.direction() * 5.0).spinning(random.between(-10.0..10.0)))
        });
        let mut spec = JointSpec::new(random.pick(&[JointKind::Hinge, JointKind::Rod, JointKind::Rope]), ids);
        spec.anchors_mm[0] = Some(mm2(random.direction() * 0.7));
        spec.collide = true;
        universe.add_joint(spec).unwrap();
        let total_j =
            |universe: &Universe| universe.bodies().map(|body| energy_j(body, DVec2::ZERO, 0.0)).sum::<f64>();
        let before_j = total_j(&universe);
        for _ in 0..200 {
            universe.step();
            assert!(total_j(&universe) < 1.001 * before_j, "{} J from {before_j}", total_j(&universe));
        }
    });
}
