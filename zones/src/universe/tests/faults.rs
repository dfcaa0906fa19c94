//! A zone whose numbers go non-finite.

use std::io::{Read, pipe};
use std::sync::Arc;

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, Shape};

use crate::state::BodySpec;
use crate::universe::Universe;

/// Two boxes, the first pushing the second at 1 m/s².
fn tug(universe: &mut Universe, y_mm: i64) -> [BodyId; 2] {
    [(0, 2.0), (1000, 0.0)].map(|(x_mm, force_n)| {
        let mut spec = BodySpec::new(Shape::rectangle(1000, 1000));
        (spec.position_mm, spec.force_n) = (I64Vec2::new(5_000_000 + x_mm, y_mm), DVec2::X * force_n);
        universe.spawn(spec).unwrap()
    })
}

#[test]
fn a_fault_is_contained_logged_and_counted() {
    let [mut sound, mut faulty] = [(); 2].map(|()| Universe::default());
    let [_, [ours, theirs]] = [&mut sound, &mut faulty].map(|universe| {
        let tugs = [0, 90_000].map(|y_mm| tug(universe, y_mm));
        (0..64).for_each(|_| universe.step());
        tugs
    });

    let (mut reader, writer) = pipe().unwrap();
    let subscriber = tracing_subscriber::fmt().with_ansi(false).with_writer(Arc::new(writer)).finish();
    tracing::subscriber::with_default(subscriber, || {
        for tick in 0..64 {
            if tick < 3 {
                faulty.physics.poison_zone_of(ours[0]);
            }
            sound.step();
            faulty.step();
        }
    });

    let mut log = String::new();
    reader.read_to_string(&mut log).unwrap();
    assert_eq!(log.matches("no finite result").count(), 1, "{log}");
    // A fault throws the rapier world away, so the second tick has none to poison.
    assert_eq!((sound.stats().zone_faults, faulty.stats().zone_faults), (0, 2));
    let motions = |id: BodyId| [&sound, &faulty].map(|universe| universe.body(id).unwrap().motion());
    assert!(theirs.map(motions).iter().all(|[expected, found]| expected == found));
    for [expected, found] in ours.map(motions) {
        assert!((found.position_mm - expected.position_mm).abs().max_element() <= 2, "{found:?}");
        assert!((found.velocity_mm_s - expected.velocity_mm_s).abs().max_element() <= 2, "{found:?}");
    }
}
