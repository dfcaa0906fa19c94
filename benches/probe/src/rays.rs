//! Rays that both engines cast through a scene as it runs.

use std::f64::consts::TAU;
use std::io;

use serde::{Deserialize, Serialize};
use stigma_protocol::{Angle, DVec2, I64Vec2};

use crate::{Lap, Outcome, Subject};

const RAYS_PER_TICK: usize = 1000;
/// The reach of a gun or a lidar. In `field`, about half of such rays hit something.
const LENGTH_MM: f64 = 10_000_000.0;

/// The box in which rays start.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Range {
    /// Its lowest corner.
    pub lo_mm: I64Vec2,
    /// Its highest.
    pub hi_mm: I64Vec2,
}

/// An engine that casts rays.
pub trait Caster: Subject {
    /// The distance to each ray's first hit, for those that have one. A ray is its two ends.
    fn cast_m(&self, rays: &[[I64Vec2; 2]]) -> io::Result<Vec<f64>>;
}

/// A subject whose steps are not timed, and whose ticks are volleys of rays.
#[derive(Debug)]
pub struct Volleys<C> {
    caster: C,
    range: Range,
    seed: u64,
    rays: Vec<[I64Vec2; 2]>,
    cast: u64,
    hits: u64,
    total_m: f64,
}

impl<C> Volleys<C> {
    /// The rays depend on `range` alone.
    pub fn new(caster: C, range: Range) -> Self {
        Self { caster, range, seed: 1, rays: Vec::new(), cast: 0, hits: 0, total_m: 0.0 }
    }

    /// From 0 to 1, by the high bits of a linear congruential generator.
    fn random(&mut self) -> f64 {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.seed >> 32) as f64 / (1u64 << 32) as f64
    }

    fn ray(&mut self) -> [I64Vec2; 2] {
        let Range { lo_mm, hi_mm } = self.range;
        let from_mm =
            lo_mm + ((hi_mm - lo_mm).as_dvec2() * DVec2::new(self.random(), self.random())).as_i64vec2();
        [from_mm, from_mm + (Angle::from_radians(self.random() * TAU).direction() * LENGTH_MM).as_i64vec2()]
    }
}

impl<C: Caster> Subject for Volleys<C> {
    fn prepare(&mut self) -> io::Result<()> {
        self.rays = (0..RAYS_PER_TICK).map(|_| self.ray()).collect();
        self.caster.prepare()?;
        self.caster.tick(&mut |_| {})
    }

    fn tick(&mut self, lap: Lap) -> io::Result<()> {
        let distances_m = self.caster.cast_m(&self.rays)?;
        self.cast += self.rays.len() as u64;
        self.hits += distances_m.len() as u64;
        self.total_m += distances_m.iter().sum::<f64>();
        lap("rays");
        Ok(())
    }

    fn outcome(&self) -> Outcome {
        let mean_m = (self.total_m / self.hits.max(1) as f64).round() as u64;
        let counts = [("rays", self.cast), ("hits", self.hits), ("mean metres to a hit", mean_m)];
        Outcome {
            counts: counts.map(|(name, count)| (name.to_owned(), count)).into(),
            ..self.caster.outcome()
        }
    }
}
