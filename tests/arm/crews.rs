//! A scene with passengers, which no scenario file can hold.

use stigma_zones::{
    Angle, Audience, BodySpec, DVec2, Gait, Handling, Helm, Layer, Part, PartId, Primitive, Registry, Shape,
    Universe,
};

use crate::kit::*;
use crate::random::Random;

const FLOOR: Layer = Layer::new(1).unwrap();

fn slab(id: u32, size_m: [f64; 2], place_m: [f64; 2]) -> Part {
    Part::new(PartId(id), Primitive::Box { size_mm: mm2(size_m.into()) }, mm2(place_m.into()))
}

/// A barge among rocks, with a crew of six. It has no wall at its stern, so some will step off.
pub(crate) fn barge_in_orbit(random: &mut Random) -> Universe {
    let mut registry = Registry::new();
    registry.add::<Helm>(Audience::Nobody).add::<Handling>(Audience::Nobody);
    let mut universe = Universe::with_registry(random.settings(), registry).unwrap();
    universe.add(ball(600.0).kg(1.5e17).at([-2000.0, 0.0]).attracting());
    let orbit_m_s = DVec2::new(0.0, 70.0);
    let parts = [
        slab(0, [20.0, 10.0], [0.0, 0.0]).in_layer(FLOOR),
        slab(1, [0.2, 10.0], [9.9, 0.0]),
        slab(2, [20.0, 0.2], [0.0, 4.9]),
        slab(3, [20.0, 0.2], [0.0, -4.9]),
    ];
    let barge =
        BodySpec::new(Shape::parts(parts)).kg(1e5).moving(orbit_m_s).spinning(random.between(-1.0..1.0));
    let barge = universe.add(barge.with_component(&Handling::default()).unwrap());
    for at in 0..6 {
        let person = ball(0.3).kg(80.0).with(|it| it.ignores = FLOOR.into());
        let person = universe.add(person.with_component(&Gait::default()).unwrap());
        let place_m = DVec2::new(f64::from(at) * 3.0 - 8.0, random.between(-4.0..4.0));
        universe.embark(person, barge, mm2(place_m), Angle(0)).unwrap();
        let direction = random.direction();
        universe.add(random.body(4.0, 3.0).at(direction * 25.0).moving(orbit_m_s - direction * 20.0));
    }
    universe
}

/// Now and then each body's helm moves.
pub(crate) fn steer(universe: &mut Universe, random: &mut Random) {
    for body in universe.bodies().map(|body| body.id()).collect::<Vec<_>>() {
        if random.chance(0.02) {
            let [forward, left, turn] = [(); 3].map(|()| random.between(-1.0..1.0) as f32);
            universe.insert(body, Helm::new(forward, left, turn)).unwrap();
        }
    }
}
