//! Many bodies that are made in one place.

use stigma_zones::{Angle, BodyId, BodySpec, DVec2, I64Vec2, IVec2, JointKind, JointSpec, Layer, Universe};

use crate::kit::*;
use crate::oracle::gap_between_m;

fn stack(universe: &mut Universe, count: u32, spec: impl Fn(u32) -> BodySpec) {
    (0..count).for_each(|at| _ = universe.add(spec(at)));
}

fn closed_room(half_m: f64) -> Universe {
    let mut universe = Universe::default();
    for side in [-half_m, half_m] {
        universe.add(block(0.2, 2.0 * half_m).at([side, 0.0]).fixed());
        universe.add(block(2.0 * half_m, 0.2).at([0.0, side]).fixed());
    }
    universe
}

fn deepest_overlap_m(universe: &Universe) -> f64 {
    let bodies: Vec<_> = dynamic(universe).collect();
    let pairs =
        bodies.iter().enumerate().flat_map(|(at, &one)| bodies[..at].iter().map(move |&other| (one, other)));
    pairs.map(|(one, other)| -gap_between_m(one, other)).fold(0.0, f64::max)
}

#[test]
fn they_are_moved_to_free_places_nearby_and_keep_their_velocity() {
    let outcomes =
        [(I64Vec2::ZERO, IVec2::ZERO), (I64Vec2::new(1 << 60, -12_345), IVec2::new(30_000_001, 7))].map(
            |(far_mm, drift_mm_s)| {
                let mut universe = Universe::default();
                let shifted = |spec: BodySpec| {
                    spec.with(|it| (it.position_mm, it.velocity_mm_s) = (it.position_mm + far_mm, drift_mm_s))
                };
                let bystander = universe.add(shifted(ball(1.0).at([6.0, 0.0])));
                stack(&mut universe, 300, |at| {
                    shifted(block(2.0, 1.0).with(|it| it.angle = Angle(u64::from(at) << 58)))
                });
                assert_eq!(universe.run(1.0), []);
                assert_eq!(deepest_overlap_m(&universe), 0.0);
                assert!(universe.bodies().all(|it| it.motion().velocity_mm_s == drift_mm_s));
                let origin_mm = universe.the(bystander).position_mm();
                Vec::from_iter(universe.bodies().map(|it| it.position_mm() - origin_mm))
            },
        );
    assert!(outcomes[0].iter().all(|it| it.as_dvec2().length() < 50_000.0));
    assert_eq!(outcomes[0], outcomes[1]);
}

#[test]
fn none_is_moved_out_of_a_closed_room_however_small() {
    for half_m in [4.0, 30.0] {
        let mut universe = closed_room(half_m);
        stack(&mut universe, 200, |_| ball(0.5).at([half_m - 1.0, 1.0]));
        universe.step();
        assert!(dynamic(&universe).all(|it| universe.position_m(it.id()).abs().max_element() < half_m));
        assert!(half_m < 10.0 || deepest_overlap_m(&universe) == 0.0);
    }
}

#[test]
fn no_body_of_an_assembly_is_carried_out_of_a_closed_room() {
    for half_m in [8.0, 15.0, 60.0] {
        let mut universe = closed_room(half_m);
        for _ in 0..40 {
            let pair = [0.0, 3.0].map(|x_m| universe.add(ball(0.5).at([x_m, 0.0])));
            universe.add_joint(JointSpec::new(JointKind::Rod, pair)).unwrap();
        }
        universe.step();
        assert!(dynamic(&universe).all(|it| universe.position_m(it.id()).abs().max_element() < half_m));
        assert!(half_m < 60.0 || deepest_overlap_m(&universe) == 0.0);
    }
}

#[test]
fn debris_is_moved_the_way_that_it_flies() {
    let mut universe = Universe::default();
    stack(&mut universe, 40, |at| {
        ball(0.5).moving(DVec2::from_angle(f64::from(at) * 0.157) * 30.0 + DVec2::X * 500.0)
    });
    universe.step();
    for body in universe.bodies() {
        let heading = (velocity_m_s(body) - DVec2::X * 500.0).normalize();
        assert!((universe.position_m(body.id()) - DVec2::X * 500.0 / 64.0).dot(heading) > 0.0);
    }
}

#[test]
fn a_few_are_eased_apart_and_those_that_pass_through_each_other_stay() {
    let mut universe = Universe::default();
    let layer = Layer::new(1).unwrap();
    stack(&mut universe, 16, |_| ball(1.0));
    stack(&mut universe, 100, |_| {
        ball(1.0).at([100.0, 0.0]).with(|it| (it.layer, it.ignores) = (layer, layer.into()))
    });
    universe.step();
    for body in universe.bodies() {
        let (place_m, range_m) = if body.layer() == layer { ([100.0, 0.0], 0.0) } else { ([0.0; 2], 1.0) };
        assert_near(universe.position_m(body.id()), place_m, range_m);
    }
}

#[test]
fn an_assembly_is_moved_whole() {
    let mut universe = Universe::default();
    let pairs: Vec<[BodyId; 2]> =
        (0..40).map(|_| [0.0, 3.0].map(|x_m| universe.add(ball(1.0).at([x_m, 0.0])))).collect();
    pairs.iter().for_each(|&pair| _ = universe.add_joint(JointSpec::new(JointKind::Rod, pair)).unwrap());
    assert_eq!(starts(&universe.run(0.5)), []);
    for [one, other] in pairs {
        assert_near(universe.position_m(other) - universe.position_m(one), [3.0, 0.0], 1e-9);
    }
}
