//! Seeded cases. `STIGMA_CASES=100` runs a hundred times as many, and `STIGMA_SEED=7` only that one.

use std::f64::consts::TAU;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::{RngExt, SeedableRng};
use stigma_zones::{Angle, BodySpec, DVec2, Mass, Part, PartId, Primitive, Settings, Shape, TickRate};

use crate::kit::{mm, mm2};

pub(crate) struct Random(rand_pcg::Pcg64Mcg);

pub(crate) fn cases(count: u64, case: impl Fn(&mut Random)) {
    cases_and(count, &[], case);
}

/// `hard_seeds` lie beyond `count`, and are known to find faults that the others miss.
pub(crate) fn cases_and(count: u64, hard_seeds: &[u64], case: impl Fn(&mut Random)) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let usual =
        || (0..count * number("STIGMA_CASES").unwrap_or(1)).chain(hard_seeds.iter().copied()).collect();
    let seeds: Vec<u64> = number("STIGMA_SEED").map_or_else(usual, |seed| vec![seed]);
    let fails = |&seed: &u64| catch_unwind(AssertUnwindSafe(|| case(&mut Random::new(seed)))).is_err();
    let failed: Vec<u64> = seeds.into_iter().filter(fails).take(8).collect();
    assert!(failed.is_empty(), "failed with these values of STIGMA_SEED: {failed:?}");
}

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(rand_pcg::Pcg64Mcg::seed_from_u64(seed))
    }

    pub(crate) fn between(&mut self, range: Range<f64>) -> f64 {
        self.0.random_range(range)
    }

    /// Every order of magnitude is as likely as the next. With `libm`, a seed gives one case on every platform.
    pub(crate) fn magnitude(&mut self, range: Range<f64>) -> f64 {
        libm::exp(self.between(libm::log(range.start)..libm::log(range.end)))
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.0.random_range(0..count)
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub(crate) fn direction(&mut self) -> DVec2 {
        DVec2::from_angle(self.between(0.0..TAU))
    }

    pub(crate) fn settings(&mut self) -> Settings {
        let mut settings = Settings::default();
        let any_hz = 10 + self.below(231) as u32;
        settings.tick_rate = TickRate::new(self.pick(&[10, 60, 64, 64, 240, any_hz])).unwrap();
        settings
    }

    /// Something about `size_m` across and solid at its origin, at most `slender` times as long as wide.
    pub(crate) fn primitive(&mut self, size_m: f64, slender: f64) -> Primitive {
        let width_m = (size_m / self.magnitude(1.0..slender)).max(0.002);
        match self.below(4) {
            0 => Primitive::Circle { radius_mm: mm(size_m / 2.0) },
            1 => Primitive::Box { size_mm: mm2(DVec2::new(size_m, width_m)) },
            2 => Primitive::Capsule { length_mm: mm(size_m - width_m), radius_mm: mm(width_m / 2.0) },
            _ => loop {
                // A star, which is often concave.
                let count = 3 + self.below(6);
                let corner = |index: usize| {
                    let angle = TAU * (index as f64 + self.between(0.0..0.3)) / count as f64;
                    mm2(DVec2::from_angle(angle) * size_m * self.between(0.25..0.5))
                };
                let polygon = Primitive::Polygon { points_mm: (0..count).map(corner).collect() };
                if Shape::Primitive(polygon.clone()).validate().is_ok() {
                    break polygon;
                }
            },
        }
    }

    pub(crate) fn shape(&mut self, size_m: f64, slender: f64) -> Shape {
        if size_m < 0.05 || self.chance(0.8) {
            return self.primitive(size_m, slender).into();
        }
        let part = |id: u32| {
            let position_mm = mm2(self.direction() * if id == 0 { 0.0 } else { size_m / 4.0 });
            let mut part = Part::new(PartId(id), self.primitive(size_m / 2.0, slender), position_mm);
            part.angle = Angle::from_radians(self.between(0.0..TAU));
            part
        };
        Shape::parts((0..3).map(part))
    }

    pub(crate) fn body(&mut self, size_m: f64, slender: f64) -> BodySpec {
        let mut spec = BodySpec::new(self.shape(size_m, slender));
        spec.mass = Mass::KgPerM2(self.magnitude(100.0..1000.0));
        spec.angle = Angle::from_radians(if self.chance(0.2) { 0.0 } else { self.between(0.0..TAU) });
        spec.restitution = self.pick(&[0.0, 0.0, 0.3, 0.8, 1.0]);
        spec.friction = self.pick(&[0.0, 0.0, 0.5, 1.0]);
        spec
    }
}
