//! Two pieces of the fleet's logic by themselves, each beside what a game could write by hand. All run on one thread.

use std::collections::HashMap;
use std::io;

use stigma_bench_probe::{Lap, Outcome, Subject};
use stigma_server::prelude::{Filter, I64Vec2, Layer, Simulation};

use crate::fleet::{self, Captain, Fleet, Ore, SIGHT_MM, Vein};

fn counted(bodies: usize, name: &str, count: u64) -> Outcome {
    Outcome { bodies: bodies as u64, counts: vec![(name.to_owned(), count)], ..Outcome::default() }
}

/// The system that regrows ore, with no physics.
pub(crate) struct Regrowth(pub(crate) Simulation<Fleet>);

impl Subject for Regrowth {
    fn tick(&mut self, _: Lap) -> io::Result<()> {
        fleet::regrow(self.0.world_mut()).map_err(io::Error::other)
    }

    fn outcome(&self) -> Outcome {
        let (world, rocks) = (self.0.world(), self.0.world().having::<Ore>());
        let kg = rocks.iter().filter_map(|&rock| world.get(rock)).map(|Ore { kg }| kg as u64).sum();
        counted(rocks.len(), "kg of ore", kg)
    }
}

/// The same sums, by a query of a hecs world that has nothing else.
pub(crate) struct BareQuery(hecs::World);

impl BareQuery {
    pub(crate) fn new(game: &Simulation<Fleet>) -> Self {
        let veins =
            game.world().having::<Vein>().into_iter().filter_map(|rock| game.world().get::<Vein>(rock));
        Self(veins.map(|vein| (vein, Ore { kg: 0.0 })).collect())
    }
}

impl Subject for BareQuery {
    fn tick(&mut self, _: Lap) -> io::Result<()> {
        for (vein, ore) in self.0.query_mut::<(&Vein, &mut Ore)>() {
            ore.kg += vein.kg_per_tick;
        }
        Ok(())
    }

    fn outcome(&self) -> Outcome {
        counted(
            self.0.len() as usize,
            "kg of ore",
            self.0.query::<&Ore>().iter().map(|ore| ore.kg as u64).sum(),
        )
    }
}

/// Each ship's search for its nearest foe, between steps that are not timed.
pub(crate) struct Lookouts {
    game: Simulation<Fleet>,
    has_own_grid: bool,
    /// Where each ship is, and the layer of its foes.
    askers: Vec<(I64Vec2, Layer)>,
    found: u64,
}

impl Lookouts {
    pub(crate) fn new(game: Simulation<Fleet>, has_own_grid: bool) -> Self {
        Self { game, has_own_grid, askers: Vec::new(), found: 0 }
    }

    fn ask_stigma(&self) -> Result<usize, stigma_zones::Error> {
        let ask = |&(at_mm, foes): &(I64Vec2, Layer)| {
            Ok(self.game.world().nearest(at_mm, SIGHT_MM, 1, Filter::new().in_layers(foes))?.len())
        };
        self.askers.iter().map(ask).sum()
    }

    /// A hash map of cells as wide as a ship's sight, of which each search looks in nine.
    fn ask_own_grid(&self) -> usize {
        let (world, cell_of) =
            (self.game.world(), |at_mm: I64Vec2| at_mm.div_euclid(I64Vec2::splat(SIGHT_MM)));
        let mut grid: HashMap<I64Vec2, Vec<(I64Vec2, Layer)>> = HashMap::new();
        for ship in world.having::<Captain>().into_iter().filter_map(|id| world.body(id)) {
            let at_mm = ship.motion().position_mm;
            grid.entry(cell_of(at_mm)).or_default().push((at_mm, ship.layer()));
        }
        let nearest_mm2 = |&(at_mm, foes): &(I64Vec2, Layer)| {
            let cells = (-1..=1).flat_map(|x| (-1..=1).map(move |y| cell_of(at_mm) + I64Vec2::new(x, y)));
            let near = cells.filter_map(|cell| grid.get(&cell)).flatten().filter(|it| it.1 == foes);
            near.map(|it| it.0.distance_squared(at_mm)).min().filter(|&mm2| mm2 <= SIGHT_MM * SIGHT_MM)
        };
        self.askers.iter().filter_map(nearest_mm2).count()
    }
}

impl Subject for Lookouts {
    fn prepare(&mut self) -> io::Result<()> {
        self.game.step().map_err(io::Error::other)?;
        self.askers.clear();
        let ships = self.game.world_mut().system::<&Captain>("askers").for_each_in_order(|me, captain, _| {
            self.askers.push((me.motion().position_mm, captain.foes));
            Ok(())
        });
        ships.map_err(io::Error::other)
    }

    fn tick(&mut self, _: Lap) -> io::Result<()> {
        let found = if self.has_own_grid {
            self.ask_own_grid()
        } else {
            self.ask_stigma().map_err(io::Error::other)?
        };
        self.found += found as u64;
        Ok(())
    }

    fn outcome(&self) -> Outcome {
        counted(self.game.world().bodies().len(), "foes found", self.found)
    }
}
