//! A small game's types.

use serde::{Deserialize, Serialize};
use stigma_zones::save::{PreCopy, Restorer, Snapshot};
use stigma_zones::*;

pub(crate) const ADA: PlayerId = PlayerId(7);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Health(pub(crate) i32);

impl Component for Health {
    const NAME: &str = "health";

    fn validate(&self) -> Result<(), String> {
        if self.0 >= 0 { Ok(()) } else { Err("it must not be negative".into()) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bell(pub(crate) u8);

impl Component for Bell {
    const NAME: &str = "bell";
}

pub(crate) fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.add::<Health>(Audience::Everyone).add::<Bell>(Audience::Nobody);
    registry
}

pub(crate) fn with(registry: Registry) -> Universe {
    let mut universe = Universe::with_registry(Settings::default(), registry).unwrap();
    universe.add_player(ADA);
    universe
}

pub(crate) fn universe() -> Universe {
    with(registry())
}

pub(crate) fn ball(x_m: i64) -> BodySpec {
    let mut spec = BodySpec::new(Shape::circle(500));
    spec.position_mm.x = x_m * 1000;
    spec
}

/// Steps, and gives each signal with the tick at which it came.
pub(crate) fn ring(universe: &mut Universe, ticks: u64) -> Vec<(u64, Holder, u8)> {
    let mut rung = Vec::new();
    for _ in 0..ticks {
        universe.step();
        while let Some((holder, signal)) = universe.next_signal() {
            rung.push((universe.tick(), holder, signal.unpack::<Bell>().unwrap().0));
        }
    }
    rung
}

/// The pieces of a save that has copied `draft` beforehand.
pub(crate) fn saved(universe: &Universe, draft: PreCopy) -> Result<Vec<Vec<u8>>, Error> {
    let mut pieces = Vec::new();
    let keep = |piece: &[u8]| {
        pieces.push(piece.to_vec());
        Ok::<(), Error>(())
    };
    Snapshot::take(universe, draft).write(None, keep)?;
    Ok(pieces)
}

pub(crate) fn loaded(registry: Registry, pieces: &[Vec<u8>]) -> Result<Universe, Error> {
    let mut restorer = Restorer::new(registry, &pieces[0]).unwrap();
    pieces[1..].iter().try_for_each(|piece| restorer.take(piece))?;
    Ok(restorer.finish()?.universe)
}
