//! Impacts of bodies that cannot give way in every direction.

use stigma_zones::{
    Angle, BodySpec, DVec2, Event, Locks, Part, PartId, Primitive, Reaction, Shape, Universe,
};

use crate::kit::*;

const PINNED: Locks = Locks { x: true, y: true, spin: false };

fn locked(spec: BodySpec, locks: Locks) -> BodySpec {
    spec.with(|spec| spec.locks = locks)
}

fn boxes(parts_m: &[([f64; 2], [f64; 2])]) -> BodySpec {
    let part = |(&(size_m, at_m), id): (&([f64; 2], [f64; 2]), u32)| {
        Part::new(PartId(id), Primitive::Box { size_mm: mm2(size_m.into()) }, mm2(at_m.into()))
    };
    BodySpec::new(Shape::parts(parts_m.iter().zip(0..).map(part)))
}

#[test]
fn a_body_that_slides_along_a_rooms_floor_is_stopped_by_its_wall() {
    for (slider, spin) in [(ball(0.5), false), (block(1.0, 1.0), true)] {
        let mut universe = Universe::default();
        universe.add(boxes(&[([20.0, 1.0], [0.0, -10.0]), ([1.0, 20.0], [10.0, 0.0])]).fixed());
        let body = universe
            .add(locked(slider.at([0.0, -9.0]).moving([20.0, 0.0]), Locks { x: false, y: true, spin }));
        assert!(!universe.run(1.0).iter().any(|event| matches!(event, Event::Crushed { .. })));
        assert_near(universe.position_m(body), [9.0, -9.0], 0.01);
        assert_near(universe.velocity_m_s(body), DVec2::ZERO, 0.002);
    }
}

#[test]
fn a_shot_that_cannot_give_way_vanishes_with_the_impulse_of_a_free_one() {
    let mut universe = Universe::default();
    let bolt = ball(0.1).kg(2.0).moving([100.0, 0.0]).with(|spec| spec.reaction = Reaction::Vanish);
    let bolt = universe.add(locked(bolt, PINNED));
    universe.add(block(1.0, 10.0).at([10.0, 0.0]).fixed());
    let contacts = starts(&universe.run(0.5));
    assert!(universe.body(bolt).is_none() && contacts.len() == 1);
    assert!((contacts[0].impulse_n_s - 200.0).abs() < 1e-6, "{contacts:?}");
}

#[test]
fn bars_that_wedge_each_other_into_a_fast_spin_soon_spend_their_budget() {
    let mut universe = Universe::default();
    let bar = || locked(block(3.0, 1.0), PINNED).bouncy(0.75);
    let first = bar().at([-4.0, 0.3]).moving([4.0, 0.0]).spinning(3.0).rough(0.25);
    universe.add(first.with(|spec| spec.angle = Angle::from_radians(0.2)));
    universe.add(bar().at([4.0, 0.0]).moving([-4.0, 0.0]));
    universe.run(1.5);
    // Were each counted as one, there would be over 2,000, with thousands of steps in the search for each.
    let stats = universe.stats();
    assert!(stats.impacts_held > 0 && stats.impacts < 200, "{stats:?}");
}
