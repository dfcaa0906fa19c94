//! What is measured in this program: Stigma, and the least that moving its bodies could cost.

use std::io;

use rayon::prelude::*;
use stigma_bench_probe::{Lap, Outcome, Subject};
use stigma_config::{Error, Scenario};
use stigma_zones::{I64Vec2, IVec2, Universe};

/// Long enough that handing a chunk to a thread costs nothing beside adding it.
const CHUNK_BODIES: usize = 1 << 14;

/// A tick as `stigma run` makes it.
pub(crate) struct Stigma {
    scenario: Scenario,
    universe: Universe,
}

impl Stigma {
    pub(crate) fn load(scenario: Scenario) -> Result<Self, Error> {
        Ok(Self { universe: scenario.build()?, scenario })
    }
}

impl Subject for Stigma {
    fn tick(&mut self, lap: Lap) -> io::Result<()> {
        self.scenario.emitters().iter().for_each(|emitter| emitter.emit(&mut self.universe));
        self.universe.step_observed(&mut |phase| lap(phase.name()));
        Ok(())
    }

    fn outcome(&self) -> Outcome {
        let stats = self.universe.stats();
        let counts = [
            ("impacts", stats.impacts),
            ("held", stats.impacts_held),
            ("zones", stats.zones),
            ("zone faults", stats.zone_faults),
        ];
        Outcome {
            bodies: stats.bodies,
            contacts: stats.contacts,
            hash: self.universe.hash(),
            counts: counts.map(|(name, count)| (name.to_owned(), count)).into(),
        }
    }
}

/// Two arrays of the engine's types, of which one is added to the other on every thread.
#[derive(Default)]
pub(crate) struct BareAdd {
    positions_mm: Vec<I64Vec2>,
    steps_mm: Vec<IVec2>,
}

impl BareAdd {
    pub(crate) fn load(scenario: &Scenario) -> Result<Self, Error> {
        let (mut arrays, hz) = (Self::default(), scenario.settings().tick_rate.hz() as i32);
        for body in scenario.bodies()? {
            let body = body?;
            arrays.positions_mm.push(body.position_mm);
            arrays.steps_mm.push(body.velocity_mm_s / hz);
        }
        Ok(arrays)
    }
}

impl Subject for BareAdd {
    fn tick(&mut self, _: Lap) -> io::Result<()> {
        let chunks =
            self.positions_mm.par_chunks_mut(CHUNK_BODIES).zip(self.steps_mm.par_chunks(CHUNK_BODIES));
        chunks.for_each(|(positions_mm, steps_mm)| {
            for (position_mm, step_mm) in positions_mm.iter_mut().zip(steps_mm) {
                *position_mm = position_mm.wrapping_add(step_mm.as_i64vec2());
            }
        });
        Ok(())
    }

    /// Reading the sums keeps the compiler from dropping them.
    fn outcome(&self) -> Outcome {
        let hash =
            self.positions_mm.iter().fold(0, |hash: u64, at| hash.rotate_left(7) ^ (at.x ^ at.y) as u64);
        Outcome { bodies: self.positions_mm.len() as u64, hash, ..Outcome::default() }
    }
}
