//! Small forms of the scenes that are hardest on the engine.

use std::f64::consts::TAU;

use stigma_zones::{Angle, BodySpec, DVec2, I64Vec2, Part, PartId, Primitive, Shape, Universe};

use crate::kit::*;
use crate::random::Random;

/// Bodies on a shaken grid of `side` by `side` round the origin.
pub(crate) fn scatter(universe: &mut Universe, side: u32, pitch_m: f64, speed_m_s: f64, spec: &BodySpec) {
    let mut random = Random::new(universe.bodies().len() as u64);
    let middle = f64::from(side - 1) / 2.0;
    for at in 0..side * side {
        let place = DVec2::new(f64::from(at % side), f64::from(at / side)) - middle;
        let jitter_m = random.direction() * random.between(0.0..pitch_m / 2.0 - 1.1);
        universe.add(spec.clone().with(|it| {
            it.position_mm += mm2(place * pitch_m + jitter_m);
            it.velocity_mm_s += mm_s(random.direction() * speed_m_s);
            it.angle = Angle::from_radians(random.between(0.0..TAU));
        }));
    }
}

fn rock() -> BodySpec {
    let corners_mm = [[1000, 0], [500, 800], [-600, 700], [-1000, -100], [-300, -900], [700, -700]];
    BodySpec::new(Shape::polygon(corners_mm.map(I64Vec2::from))).kg(5000.0).bouncy(0.3).rough(0.6)
}

/// A ring of `1 << parts_log2` planks.
pub(crate) fn ring(radius_m: f64, parts_log2: u32, plank_m: [f64; 2]) -> BodySpec {
    let plank = |at: u32| {
        let (angle, size_mm) = (Angle(u64::from(at) << (64 - parts_log2)), mm2(plank_m.into()));
        let mut part = Part::new(PartId(at), Primitive::Box { size_mm }, mm2(angle.direction() * radius_m));
        part.angle = angle;
        part
    };
    BodySpec::new(Shape::parts((0..1 << parts_log2).map(plank)))
}

pub(crate) fn of(specs: impl IntoIterator<Item = BodySpec>) -> Universe {
    let mut universe = Universe::default();
    specs.into_iter().for_each(|spec| _ = universe.add(spec));
    universe
}

pub(crate) fn plough() -> Universe {
    let mut universe = of([block(20.0, 45.0).kg(1e9).at([-34.0, 0.0]).moving([200.0, 0.0])]);
    scatter(&mut universe, 14, 3.2, 0.0, &rock());
    universe
}

pub(crate) fn sweep() -> Universe {
    let mut universe = of([ball(250.0).kg(1e12).at([-501.0, 0.0]).moving([1000.0, 0.0])]);
    scatter(&mut universe, 22, 22.0, 0.0, &rock());
    universe
}

pub(crate) fn among_discs(walls: impl IntoIterator<Item = BodySpec>) -> Universe {
    let mut universe = of(walls);
    scatter(&mut universe, 50, 100.0, 0.5, &ball(1.0));
    universe
}

pub(crate) fn slanted(length_m: f64, x_m: f64) -> BodySpec {
    block(length_m, 2.0).at([x_m, 0.0]).with(|it| it.angle = Angle(1 << 61))
}

pub(crate) fn walls() -> Universe {
    among_discs((0..20).map(|at| slanted(100_000.0, f64::from(at) * 300.0 - 3000.0).fixed()))
}

pub(crate) fn crossing(side: u32) -> Universe {
    let mut universe = Universe::default();
    scatter(&mut universe, side, 177.0, 20.0, &ball(1.0));
    scatter(&mut universe, side, 177.0, 20.0, &ball(1.0).moving([3e4, 3e4]));
    universe
}

pub(crate) fn stack(spec: &BodySpec) -> Universe {
    of((0..2000).map(|at| spec.clone().with(|it| it.angle = Angle(at << 57))))
}

pub(crate) fn field(side: u32) -> Universe {
    let mut universe = Universe::default();
    scatter(&mut universe, side, 300.0, 50.0, &ball(3.0));
    universe
}

pub(crate) fn smash() -> Universe {
    let place_m = |at: u32| DVec2::new(f64::from(at % 30), f64::from(at / 30) - 9.5) * 0.4;
    let wall = (0..600).map(|at| block(0.4, 0.4).kg(0.16).at(place_m(at)));
    of([block(3.0, 3.0).kg(72.0).at([-4.0, 0.0]).moving([40.0, 0.0])].into_iter().chain(wall))
}

pub(crate) fn drum() -> Universe {
    let mut universe = of([ring(17.0, 3, [1.0, 15.0]).kinematic().spinning(0.3)]);
    scatter(&mut universe, 8, 2.4, 0.0, &ball(1.0).kg(1.0).pushed([0.0, -10.0]));
    universe
}
