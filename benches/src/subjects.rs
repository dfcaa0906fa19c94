//! What is measured in this program: Stigma, and the least that moving its bodies could cost.

use std::io;

use rayon::prelude::*;
use stigma_bench_probe::rays::{Caster, Range};
use stigma_bench_probe::{Lap, Outcome, Subject};
use stigma_config::{Error, Scenario};
use stigma_server::{Game, Simulation};
use stigma_zones::query::Filter;
use stigma_zones::{I64Vec2, IVec2, Universe};

/// Long enough that handing a chunk to a thread costs nothing beside adding it.
const CHUNK_BODIES: usize = 1 << 14;

/// The engine alone.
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
        self.scenario
            .emitters()
            .iter()
            .try_for_each(|emitter| emitter.emit(&mut self.universe))
            .map_err(io::Error::other)?;
        self.universe.step_observed(&mut |phase| lap(phase.name()));
        Ok(())
    }

    fn outcome(&self) -> Outcome {
        outcome_of(&self.universe)
    }
}

/// A game whose hooks do nothing.
pub(crate) struct Idle;

impl Game for Idle {
    const NAME: &str = "idle";
    type Input = ();
    type Message = ();
    type Notice = ();
    type Signal = ();
}

/// The engine within a game.
pub(crate) struct Hosted<G>(pub(crate) Simulation<G>);

impl<G: Game> Subject for Hosted<G> {
    fn tick(&mut self, _: Lap) -> io::Result<()> {
        self.0.step().map_err(io::Error::other)
    }

    fn outcome(&self) -> Outcome {
        outcome_of(self.0.world())
    }
}

fn outcome_of(universe: &Universe) -> Outcome {
    let stats = universe.stats();
    let counts = [
        ("impacts", stats.impacts),
        ("held", stats.impacts_held),
        ("zones", stats.zones),
        ("zone faults", stats.zone_faults),
    ];
    Outcome {
        bodies: stats.bodies,
        contacts: stats.contacts,
        hash: universe.hash(),
        counts: counts.map(|(name, count)| (name.to_owned(), count)).into(),
    }
}

impl Caster for Stigma {
    fn cast_m(&self, rays: &[[I64Vec2; 2]]) -> io::Result<Vec<f64>> {
        let cast = |&[from_mm, to_mm]: &[I64Vec2; 2]| self.universe.cast_ray(from_mm, to_mm, Filter::new());
        let hits = rays.par_iter().filter_map(|ray| cast(ray).transpose());
        hits.map(|hit| Ok(hit.map_err(io::Error::other)?.distance_mm as f64 / 1e3)).collect()
    }
}

/// The box round the origin and the places where a scenario's bodies start.
pub(crate) fn range_of(scenario: &Scenario) -> Result<Range, Error> {
    let mut range = Range { lo_mm: I64Vec2::ZERO, hi_mm: I64Vec2::ZERO };
    for body in scenario.bodies()? {
        let position_mm = body?.position_mm;
        range = Range { lo_mm: range.lo_mm.min(position_mm), hi_mm: range.hi_mm.max(position_mm) };
    }
    Ok(range)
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
